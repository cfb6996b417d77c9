"""Which group moved in a run, and what the rules make of it."""

from dataclasses import replace
from math import comb

import numpy as np
import pytest

from speedstats.stats import rules
from speedstats.stats.baselines import of_base, of_main_line
from speedstats.stats.evidence import Sample, strongest
from speedstats.stats.groups import related, scattered
from speedstats.stats.replay import Replay
from speedstats.stats.rules import REGRESSED, SUSPECT, UNCHANGED
from tests.stats.made import SIZE, UNKNOWN, moved, noise, precision, run_of


def sample(deviations):
    return Sample(np.arange(SIZE), deviations, precision(0.1))


def claim(deviations, *witnesses):
    groups = related(UNKNOWN)
    return strongest(
        sample(deviations), groups, groups.information(precision(0.1)), [*map(sample, witnesses)]
    )


def costs(groups, size):
    rows = groups.members(np.arange(len(groups.cost)), size)
    return {tuple(row.nonzero()[0].tolist()): cost for row, cost in zip(rows, groups.cost, strict=True)}


@pytest.fixture(scope="module")
def job():
    replay = Replay()
    for key, row in enumerate(noise(60)):
        replay.merge(str(key), "", key, 3600.0 * key, [run_of(key, row)], [])
    return replay.lines["line"].jobs["job"]


def test_costs_are_prior_chances_and_a_short_stretch_is_likelier_than_the_rest():
    groups = related(UNKNOWN)
    cost = costs(groups, SIZE)
    assert 0.8 < np.exp(-groups.cost).sum() <= 1
    assert cost[0, 1] + 1.5 < cost[tuple(range(2, SIZE))]
    assert len(related(np.full(5000, np.nan)).cost) < 40 * 5000


def test_benchmarks_of_a_like_size_are_a_group_though_printed_apart():
    assert (0, 3) in costs(related(np.array([1.0, 8, 16, 1, 8, 16])), 6)
    assert (0, 3) not in costs(related(UNKNOWN[:6]), 6)


def test_a_scattering_pays_for_all_the_ways_to_choose_it():
    cost = costs(scattered(moved(1.0, 1, 5, 9)), SIZE)
    assert cost[1, 5, 9] > np.log(comb(SIZE, 3))


@pytest.mark.parametrize("members", [(4,), (3, 4, 5), (1, 5, 9)])
def test_the_group_that_moved_is_found_on_a_slow_machine(members):
    found = claim(noise(1)[0] + 0.15 + moved(0.1, *members))
    assert tuple(found.members.nonzero()[0]) == members
    assert found.move == pytest.approx(0.1, abs=0.015)


def test_one_huge_spike_is_less_spikeless_evidence_than_a_small_move_of_several():
    spike, several = (claim(noise(1)[0] + change) for change in (moved(1, 4), moved(0.06, 3, 4, 5, 6)))
    assert spike.spikeless + 3 < several.spikeless


def test_a_witness_bears_a_move_out_or_speaks_against_it_on_any_machine():
    first, second = noise(2, machine=0.1)
    change = moved(0.06, 3, 4)
    assert claim(first + change).witnessed == 0
    assert claim(first + change, second + change).witnessed > 3
    assert claim(first + change, second).witnessed < -1


def test_one_benchmark_is_convicted_only_with_a_witness(job):
    first, second = noise(2, seed=5) + moved(0.3, 4)
    baseline = of_main_line(job, run_of(60, first), np.full(SIZE, True))
    alone, witnessed = (
        rules.judge(sample(first), UNKNOWN, baseline, witnesses).codes for witnesses in ([], [sample(second)])
    )
    assert (alone[4], witnessed[4]) == (SUSPECT, REGRESSED)
    assert set(np.delete(witnessed, 4)) == {UNCHANGED}


def test_a_move_that_the_latest_merges_show_is_inherited(job):
    change = moved(0.1, 3, 4)
    first, second, *points = noise(4, seed=5) + change
    baseline = of_main_line(job, run_of(60, first), np.full(SIZE, True))
    own, inherited = (
        rules.judge(sample(first), UNKNOWN, replace(baseline, recent=recent), [sample(second)])
        for recent in (baseline.recent, np.array([*points, *baseline.recent[:-2]]))
    )
    assert own.codes[3] == REGRESSED
    assert set(inherited.codes) == {UNCHANGED}
    assert inherited.inherited == pytest.approx(change, abs=0.02)


def test_a_wide_printed_spread_makes_a_figure_noisier_and_its_table_too(job):
    def noises(spread):
        run = run_of(60, np.zeros(SIZE), base=np.zeros(SIZE), spread=spread)
        return of_base(job, run).precision.weights ** -0.5

    ratios = noises(0.02 + moved(0.3, 0, 1, 2)) / noises(np.full(SIZE, 0.02))
    assert ratios[0] > 1.4 * ratios[5]
    assert ratios[5] > 1.1
