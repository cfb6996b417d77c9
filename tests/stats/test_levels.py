import numpy as np
import pytest

from speedstats.stats.drift import drifts
from speedstats.stats.levels import Levels


def follow(values, stepped=None):
    """The last level of one series with a noise of 1, and the points at which it jumped."""
    levels, series = Levels.of(1), np.array([0])
    jumps = [
        index
        for index, value in enumerate(values)
        if levels.add(series, np.array([float(value)]), np.ones(1), np.array([index == stepped]))[0]
    ]
    return levels.level[0], jumps


@pytest.mark.parametrize("values", [[0] * 20 + [100], [100] + [0] * 5, [0] * 20 + [100, -100] * 3])
def test_spikes_hardly_move_a_level(values):
    assert follow(values) == (pytest.approx(0, abs=0.3), [])


def test_a_level_jumps_after_a_streak_on_one_side():
    assert follow([0] * 20 + [10] * 3) == (10, [22])


def test_and_at_once_where_a_step_is_vouched_for():
    assert follow([0] * 20 + [10], stepped=20) == (10, [20])


def test_a_level_forgets_and_so_follows_a_small_move():
    assert follow([0] * 200 + [1] * 30) == (pytest.approx(1, abs=0.1), [])


def test_a_rise_and_a_fall_are_two_drifts_with_their_dates():
    level = np.interp(np.arange(400), [50, 150, 250, 350], [0, 0.2, 0.2, 0.1])
    assert np.array(drifts(level, 0.05)).tolist() == [
        [pytest.approx(60, abs=2), pytest.approx(140, abs=2), pytest.approx(0.2, abs=0.015)],
        [pytest.approx(260, abs=2), pytest.approx(340, abs=2), pytest.approx(-0.1, abs=0.015)],
    ]


def test_a_wobble_is_no_drift_and_does_not_split_one():
    wobble = 0.02 * np.sin(np.arange(400) / 5)
    assert drifts(wobble, 0.05) == []
    assert len(drifts(wobble + np.linspace(0, 0.3, 400), 0.05)) == 1
