"""The search, on commits that are only numbers."""

import math
import random
from statistics import fmean

import pytest

from ingest.errors import SpeedstatsError
from speedstats.experiments.bisecting import bisect
from speedstats.experiments.pairs import Observation
from speedstats.experiments.workspace import UnmeasurableError


def search(steps, count=40, broken=(), noise=0.025, seed=0, benchmark=None, other=1.0):
    """`steps` has the factor by which some commits change `a`. Commit 5 changes `b` by `other`."""
    rng, machine = random.Random(seed), 0.0

    def noisy(level):
        spike = rng.uniform(0.2, 1) if rng.random() < noise else 0
        return Observation(level * math.exp(machine + rng.gauss(0, noise) + spike))

    def run(position):
        nonlocal machine
        machine += rng.gauss(0, noise / 2)
        if position in broken:
            raise UnmeasurableError("It does not build.")
        level = math.prod(factor for at, factor in steps.items() if at <= position)
        return {"a": noisy(level), "b": noisy(other if position >= 5 else 1)}

    return bisect(count, run, benchmark, lambda _line: None)


@pytest.mark.parametrize(("count", "factor"), [(2, 1.2), (40, 1.2), (40, 0.8), (40, 30), (500, 1.25)])
def test_it_finds_the_commit_in_noise(count, factor):
    culprits = [1, count - 1, *random.Random(1).choices(range(1, count), k=13)]
    found = [search({at: factor}, count, seed=seed) for seed, at in enumerate(culprits)]
    assert [each.step and each.span for each in found] == [(at - 1, at) for at in culprits]
    assert fmean(each.runs for each in found) <= 40


def test_it_gets_past_a_row_of_broken_commits_without_trying_each():
    found = search({27: 1.2}, broken=range(8, 25))
    assert found.span == (26, 27)
    assert 0 < len(found.skipped) < 8


def test_broken_commits_before_the_culprit_remain_candidates():
    found = search({20: 1.2}, broken=(18, 19))
    assert (found.span, found.skipped.keys()) == ((17, 20), {18, 19})


def test_it_follows_the_largest_change_unless_told_otherwise():
    assert search({20: 1.5}, other=1.2).span == (19, 20)
    assert search({20: 1.5}, other=1.2, benchmark="b").span == (4, 5)
    assert search({20: 1.5}, other=1.2, benchmark="b, Linux").span == (4, 5)
    with pytest.raises(SpeedstatsError, match=r"must have 'c'\. They share a and b"):
        search({20: 1.5}, benchmark="c")


def test_of_two_steps_it_names_the_larger_with_its_own_size():
    found = search({9: 1.08, 30: 1.3}, noise=0.005)
    assert found.span == (29, 30)
    assert (found.step.change_pct, found.overall.change_pct) == pytest.approx((30, 40), abs=2.5)


def test_a_gradual_change_has_no_culprit():
    found = search(dict.fromkeys(range(1, 40), 1.01), noise=0.005)
    assert found.step is None
    assert found.span[1] - found.span[0] > 1


def test_ends_that_do_not_differ_or_cannot_be_measured_are_an_error():
    with pytest.raises(SpeedstatsError, match=r"do not clearly differ.*Check the range"):
        search({}, noise=0.005)
    with pytest.raises(SpeedstatsError, match=r"do not clearly differ.*noise could hide"):
        search({20: 1.05}, noise=0.3)
    with pytest.raises(SpeedstatsError, match="does not build"):
        search({20: 1.2}, broken=[0])
