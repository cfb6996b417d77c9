"""Steps and drifts of a main line: a row for each merge, and a column for each benchmark."""

from dataclasses import replace

import numpy as np
import pytest

from speedstats.stats.courses import Figures, Residue
from speedstats.stats.hindsight import find_changes
from speedstats.stats.steady import luck_of, measure
from tests.stats.made import course_of, moved, noise

MERGES = np.arange(120)


def step(merge, size, *members):
    return (merge <= MERGES)[:, None] * moved(size, *members)


def look_back(*courses):
    residues = [Residue(course) for course in courses]
    return residues[0], find_changes(residues, [[] for _ in courses], np.full(len(MERGES), True))


def told(changes):
    return [(change.merge, change.twins.tolist()) for change in changes]


@pytest.mark.parametrize("seed", range(3))
def test_steps_far_smaller_than_the_machines_differences_are_found_and_sized(seed):
    scores = noise(120, machine=0.15, seed=seed) + step(40, 0.06, 3, 4, 5) + step(80, -0.08, 8)
    residue, changes = look_back(course_of(scores))
    assert told(changes) == [(40, [3, 4, 5]), (80, [8])]
    assert [change.size for change in changes] == pytest.approx([0.06, -0.08], abs=0.012)
    assert measure(residue, luck_of(residue, changes, 0), changes, 0)[1] == []


@pytest.mark.parametrize("seed", range(3))
def test_machines_and_spikes_of_groups_are_no_steps(seed):
    scores = noise(120, machine=0.15, seed=seed)
    scores[[10, 50, 51, 90, 119], 2:6] += 0.4
    assert look_back(course_of(scores))[1] == []


def test_a_steep_slope_is_a_drift_and_no_step():
    slope = np.interp(MERGES, [20, 100], [0, 0.4])[:, None] * moved(1, 3)
    residue, changes = look_back(course_of(noise(120) + slope))
    _, creeps = measure(residue, luck_of(residue, changes, 0), changes, 0)
    assert changes == []
    assert [(span.column, span.size) for span in creeps] == [(3, pytest.approx(0.37, abs=0.04))]


def test_two_jobs_that_each_miss_merges_name_the_culprit_together():
    first, second = (
        course_of((noise(120, seed=seed) + step(61, 0.1, 3, 4))[seed::2], MERGES[seed::2]) for seed in (0, 1)
    )
    (alone,), (together,) = look_back(first)[1], look_back(first, second)[1]
    assert alone.suspects() == pytest.approx({61: 0.5, 62: 0.5}, abs=0.02)
    assert together.suspects()[61] > 0.95


def test_an_earlier_run_that_shows_the_step_points_to_its_own_patch():
    change, measured = step(61, 0.1, 3, 4), MERGES[::2]
    own = Figures(np.array([58]), np.array([61]), noise(1, seed=1) + change[-1])
    (found,) = look_back(replace(course_of((noise(120) + change)[measured], measured), branches=own))[1]
    assert found.suspects()[61] > 0.9


def measured(scores):
    residue, changes = look_back(course_of(scores))
    luck = luck_of(residue, changes, 0)
    steps, creeps = measure(residue, luck, changes, 0)
    return {(change.merge, span.column): span.size for change, span in steps}, creeps, luck


def test_a_few_that_rise_by_unlike_sizes_are_not_a_fall_of_the_others():
    sizes = {0: 0.9, 3: 0.25, 7: 0.5, 11: 0.1}
    scores = noise(120, machine=0.05) + sum(step(60, size, column) for column, size in sizes.items())
    steps, creeps, _ = measured(scores)
    assert steps == pytest.approx({(60, column): size for column, size in sizes.items()}, abs=0.03)
    assert creeps == []


def test_a_new_fleet_is_one_step_of_everything_and_bends_neither_side():
    fleet = np.where(MERGES[:, None] < 90, noise(120, machine=0.1), noise(120) - np.linspace(0.3, 0.5, 12))
    steps, creeps, luck = measured(fleet)
    assert (steps.keys(), creeps) == ({(90, column) for column in range(12)}, [])
    assert np.abs(luck[90:]).max() < 0.02
