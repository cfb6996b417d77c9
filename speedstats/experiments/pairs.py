"""Pairs of calls, one on each of two versions, and what they show about each benchmark."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import median

import numpy as np

from ingest.model import Run
from speedstats.stats.sequential import LEAST_PAIRS, MARGIN, paired_test

_NEARLY_ZERO = 1e-30  # stands in for a count of zero, which has no logarithm


@dataclass(frozen=True)
class Observation:
    """One benchmark's figure in one call. The fields are those of a `Measurement` and its `Benchmark`."""

    value: float
    unit: str = "ms"
    rate: str | None = None
    worse: int | None = 1
    version: str | None = None
    resolution: float = 0.0
    model: str = ""  # its name without parameters or metric

    def is_comparable(self, other: "Observation") -> bool:
        return (self.unit, self.version) == (other.unit, other.version)

    def log_ratio_to(self, other: "Observation") -> float:
        return math.log(max(abs(self.value), _NEARLY_ZERO)) - math.log(max(abs(other.value), _NEARLY_ZERO))


Observations = dict[str, Observation]  # one call's figures, by the benchmark's name
Pair = tuple[Observations, Observations]  # the older version's, then the newer one's


class Conclusion(StrEnum):
    """What the pairs show about a benchmark, in the order of a report."""

    WORSE = "worse"
    UNDECIDED = "undecided"
    MISSING = "missing"
    TOLERATED = "tolerated"
    CHANGED = "changed"  # in a metric that has no known better direction
    BETTER = "better"
    UNCHANGED = "unchanged"
    IGNORED = "ignored"
    NEW = "new"
    REDEFINED = "redefined"


@dataclass(frozen=True)
class Estimate:
    """One benchmark's change. `after` is `before` times the paired change, so that the two agree."""

    benchmark: str
    conclusion: Conclusion
    unit: str
    rate: str | None
    before: float | None = None
    after: float | None = None
    log_change: float = 0.0
    change_pct: float | None = None
    interval_pct: tuple[float, float] | None = None
    tolerated_pct: float = 0.0  # by the team's rules


def observations_of(run: Run) -> Observations:
    """Gives each benchmark of a run one figure: the median, if the tool repeated it."""
    repeats = defaultdict(list)
    for each in run.measurements:
        repeats[each.benchmark.name].append(each)
    found = {}
    for name, measurements in repeats.items():
        value, kind = median(each.value for each in measurements), measurements[0].benchmark
        resolution = measurements[0].resolution or 0.0
        found[name] = Observation(
            value, kind.unit, kind.rate, kind.worse, kind.version, resolution, kind.model
        )
    return found


def time_pair(number: int, older: Callable[[], Observations], newer: Callable[[], Observations]) -> Pair:
    """Calls both versions. Consecutive numbers give the order AB BA, so that warming up favours neither."""
    if number % 2 == 0:
        return older(), newer()
    first = newer()
    return older(), first


def estimates(pairs: Sequence[Pair], margin: float = MARGIN) -> list[Estimate]:
    """Estimates every benchmark's change, from the pairs in which both sides have it."""
    older = {name: figure for side, _ in pairs for name, figure in side.items()}
    newer = {name: figure for _, side in pairs for name, figure in side.items()}
    found = []
    measured_together = defaultdict(list)
    for name, figure in (older | newer).items():
        usable = tuple(number for number, (old, new) in enumerate(pairs) if name in old and name in new)
        blank = Estimate(name, Conclusion.UNDECIDED, figure.unit, figure.rate)
        if name not in newer:
            found.append(replace(blank, conclusion=Conclusion.MISSING, before=figure.value))
        elif name not in older:
            found.append(replace(blank, conclusion=Conclusion.NEW, after=figure.value))
        elif not figure.is_comparable(older[name]):
            found.append(replace(blank, conclusion=Conclusion.REDEFINED, after=figure.value))
        elif not usable:
            found.append(blank)
        else:
            measured_together[usable].append(name)
    for usable, names in measured_together.items():
        found += _tested([pairs[number] for number in usable], names, margin)
    return found


def _tested(pairs: Sequence[Pair], names: Sequence[str], margin: float) -> list[Estimate]:
    ratios = np.array([[new[name].log_ratio_to(old[name]) for name in names] for old, new in pairs])
    befores = [median(old[name].value for old, _ in pairs) for name in names]
    resolutions = [min(old[name].resolution for old, _ in pairs) for name in names]
    shares = np.array(resolutions) / np.maximum(np.abs(befores), _NEARLY_ZERO)
    test = paired_test(ratios, shares, margin) if len(pairs) >= LEAST_PAIRS else None
    found = []
    for column, (name, before) in enumerate(zip(names, befores, strict=True)):
        figure, after = pairs[0][1][name], median(new[name].value for _, new in pairs)
        change = float(test.change[column] if test else np.median(ratios[:, column]))
        conclusion, interval = Conclusion.UNDECIDED, None
        if test and test.changed[column]:
            direction = np.sign(change) * (figure.worse or 0)
            conclusion = {1: Conclusion.WORSE, -1: Conclusion.BETTER, 0: Conclusion.CHANGED}[direction]
        elif test and test.within_margin[column]:
            conclusion = Conclusion.UNCHANGED
        if before and after:
            change_pct, after = _per_cent(change), before * (1 + _per_cent(change) / 100)
            interval = (_per_cent(test.low[column]), _per_cent(test.high[column])) if test else None
        else:
            change_pct = -100.0 if before else math.inf if after else 0.0
        found.append(
            Estimate(name, conclusion, figure.unit, figure.rate, before, after, change, change_pct, interval)
        )
    return found


def _per_cent(log_ratio: float) -> float:
    return 100 * math.expm1(min(log_ratio, 50))  # a count that is sometimes zero would overflow
