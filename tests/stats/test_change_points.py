import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.errors import SpeedstatsError
from speedstats import change_points


def noisy(levels, length=60, noise=0.01, seed=0):
    values = np.repeat(levels, length)
    return values * np.random.default_rng(seed).normal(1, noise, len(values))


@pytest.mark.parametrize("seed", range(5))
def test_planted_steps_are_found_where_they_are(seed):
    assert change_points(noisy([100, 108, 95, 130], seed=seed)) == [60, 120, 180]


@pytest.mark.parametrize("seed", range(5))
def test_noise_and_spikes_are_no_steps(seed):
    values = noisy([100], 1000, seed=seed)
    values[[0, 200, 201, 640, 999]] *= 1.6
    assert change_points(values) == []


def test_slow_drift_is_no_step():
    assert change_points(noisy([100], 2000) * np.linspace(1, 1.1, 2000)) == []


def test_without_noise_a_step_must_still_matter():
    assert change_points([100] * 20 + [100.2] * 20 + [103] * 20) == [40]


def test_a_short_series_can_have_a_step():
    assert change_points([10, 10.1, 9.9, 10, 15, 15.1, 14.9, 15]) == [4]


def test_gaps_are_skipped_and_still_counted():
    assert change_points([1.0] * 10 + [math.nan, None, math.inf] + [2.0] * 10) == [13]


def test_numbers_need_not_be_positive():
    assert change_points(noisy([100, 120]) - 110) == [60]


@pytest.mark.parametrize("unit", [1e-6, 1e3])
def test_the_unit_does_not_matter(unit):
    assert change_points(noisy([100, 106]) * unit) == [60]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.floats(), max_size=40))
def test_any_numbers_give_ordered_indices_of_real_points(values):
    starts = change_points(values)
    assert starts == sorted(set(starts))
    assert all(type(start) is int and start > 0 and math.isfinite(values[start]) for start in starts)


@pytest.mark.parametrize("shift", [0, -500])
def test_a_zero_and_a_spike_do_not_hide_a_step(shift):
    values = [100] * 3 + [0, 100, 100, 2000] + [100] * 3 + [110] * 10
    assert change_points(value + shift for value in values) == [10]


def test_a_ramp_has_no_step():
    assert change_points(range(100, 200)) == []


@pytest.mark.parametrize("values", [None, 3, ["fast"], [[1, 2], [3, 4]]])
def test_what_is_no_series_gets_our_own_error(values):
    with pytest.raises(SpeedstatsError, match="one series of numbers"):
        change_points(values)
