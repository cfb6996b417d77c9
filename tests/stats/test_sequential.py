import math

import numpy as np
import pytest

from speedstats.stats.sequential import LEAST_PAIRS, culprit_chances, paired_test

# Benchmarks; their own noise; how unequal it is; the noise that they share; how often a figure spikes.
RUNNERS = {
    "one benchmark": (1, 0.03, 0.0, 0.0, 0.02),
    "one noisy benchmark": (1, 0.04, 0.0, 0.0, 0.04),
    "a wide suite": (60, 0.02, 0.0, 0.01, 0.02),
    "unequal noise": (12, 0.015, 0.6, 0.01, 0.02),
    "shared noise": (12, 0.005, 0.0, 0.05, 0.01),
    "many spikes": (4, 0.02, 0.0, 0.01, 0.1),
}


def noise(rng, benchmarks, own, unequal, shared, spikes, pairs=30):
    shape = (2, pairs, benchmarks)
    sides = rng.normal(0, own, shape) * np.exp(rng.normal(0, unequal, benchmarks))
    sides += rng.normal(0, shared, (2, pairs, 1)) + (rng.random(shape) < spikes) * rng.uniform(0.1, 1, shape)
    return sides[1] - sides[0]


def looked_until_decided(ratios):
    for pairs in range(LEAST_PAIRS, len(ratios) + 1):
        test = paired_test(ratios[:pairs])
        if (test.changed | test.within_margin).all():
            break
    return test


@pytest.mark.parametrize("runner", RUNNERS)
def test_repeated_looks_catch_ten_per_cent_and_rarely_cry_wolf(runner):
    rng, alarms, caught, cleared, covered = np.random.default_rng(7), 0, 0, 0, 0
    for _ in range(100):
        alarms += looked_until_decided(noise(rng, *RUNNERS[runner])).changed.any()
        ratios = noise(rng, *RUNNERS[runner])
        ratios[:, 0] += math.log(1.1)
        test = looked_until_decided(ratios)
        caught += test.changed[0]
        cleared += test.within_margin[0]
        covered += test.low[0] <= math.log(1.1) <= test.high[0]
    assert alarms <= 4
    assert caught >= 90
    assert cleared <= 3
    assert covered >= 88


def test_a_runner_with_two_speeds_rarely_raises_an_alarm():
    rng = np.random.default_rng(7)
    sides = 0.5 * rng.integers(2, size=(2, 300, 8, 1)) + rng.normal(0, 0.01, (2, 300, 8, 1))
    assert np.mean([looked_until_decided(ratios).changed[0] for ratios in sides[1] - sides[0]]) <= 0.03


def test_a_spike_neither_makes_a_change_nor_hides_one():
    quiet = np.array([0.01, -0.01, 2.3, 0.0, 0.005, -0.005])
    test = paired_test(np.column_stack([quiet, 0.2 - quiet]))
    assert test.change == pytest.approx([0, 0.2], abs=0.005)
    assert (test.changed.tolist(), test.within_margin.tolist()) == ([False, True], [True, False])


def test_a_small_change_that_leans_one_way_is_measured_further():
    ratios = np.tile([0.035, 0.04, 0.045], 3)[:, None]
    early, late = paired_test(ratios[:3]), paired_test(ratios)
    assert not early.within_margin[0] and early.high[0] < math.log(1.1)
    assert late.changed[0]


def test_a_certain_change_that_two_checkouts_could_cause_is_none():
    assert paired_test(np.full((5, 1), 0.01)).within_margin[0]


def test_figures_with_one_digit_rule_nothing_out():
    equal = np.zeros((30, 2))
    assert paired_test(equal, resolution=np.array([0.5, 0.01])).within_margin.tolist() == [False, True]


def test_later_pairs_overrule_a_spike_that_sent_the_search_the_wrong_way():
    ends, spike = [((0, 9), 0.2), ((0, 9), 0.21), ((0, 9), 0.19)], [((0, 4), 0.22)]
    later = [((0, 2), 0.0), ((3, 4), 0.01), ((2, 3), 0.0), ((0, 6), -0.01), ((6, 7), 0.2), ((6, 7), 0.19)]

    def chances(timed):
        spans, ratios = zip(*timed, strict=True)
        return culprit_chances(10, np.array(spans), np.array(ratios), 0.2)

    assert chances(ends)[1:] == pytest.approx(1 / 9)
    assert chances(ends + spike)[:5].sum() > 0.9
    assert chances(ends + spike + later)[7] > 0.99
