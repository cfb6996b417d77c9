"""Pairs of runs, one on each of two versions of the code, and what they show about each benchmark."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import median

import numpy as np

from ingest.model import Run
from speedstats.stats.sequential import MARGIN, paired_test

_NEARLY_ZERO = 1e-30  # stands in for a count of zero, which has no logarithm


@dataclass(frozen=True)
class Observation:
    """One benchmark's figure in one run. The fields are those of a `Measurement` and its `Benchmark`."""

    value: float
    unit: str = "ms"
    rate: str | None = None
    worse: int | None = 1
    resolution: float = 0.0
    model: str = ""  # its name without parameters or metric


Observations = dict[str, Observation]  # one run's figures, by the benchmark's name
Pair = tuple[Observations, Observations]  # the older version's, then the newer one's


class Outcome(StrEnum):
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


@dataclass
class Estimate:
    """One benchmark's change. `after` is `before` times the paired change, so that the two agree."""

    benchmark: str
    outcome: Outcome
    unit: str
    rate: str | None
    worse: int | None
    before: float | None
    after: float | None
    log_change: float = 0.0
    change_pct: float | None = None
    interval_pct: tuple[float, float] | None = None
    tolerated_pct: float = 0.0  # by the team's rules


def observations_of(run: Run) -> Observations:
    """Gives each benchmark of a run one figure: the median, if the tool repeated it."""
    repeats = defaultdict(list)
    for each in run.measurements:
        version = each.benchmark.version  # asv's: with another one, it is another benchmark
        repeats[each.benchmark.name + (f", version {version[:7]}" if version else "")].append(each)
    found = {}
    for name, measurements in repeats.items():
        value, kind = median(each.value for each in measurements), measurements[0].benchmark
        resolution = measurements[0].resolution or 0.0
        found[name] = Observation(value, kind.unit, kind.rate, kind.worse, resolution, kind.model)
    return found


def run_pair(number: int, older: Callable[[], Observations], newer: Callable[[], Observations]) -> Pair:
    """Runs both versions. Consecutive numbers give the order AB BA, so that warming up favours neither."""
    if number % 2 == 0:
        return older(), newer()
    first = newer()
    return older(), first


def log_ratio(pair: Pair, name: str) -> float:
    """Returns the logarithm of a benchmark's newer figure over its older one."""
    older, newer = (max(abs(side[name].value), _NEARLY_ZERO) for side in pair)
    return math.log(newer) - math.log(older)


def estimates(pairs: Sequence[Pair], margin: float = MARGIN) -> list[Estimate]:
    """Estimates every benchmark's change, from the pairs in which both sides have it."""
    older = {name: figure for side, _ in pairs for name, figure in side.items()}
    newer = {name: figure for _, side in pairs for name, figure in side.items()}
    found = []
    measured_together = defaultdict(list)  # by the numbers of the pairs that have them
    for name, figure in (older | newer).items():
        before, after = (side[name].value if name in side else None for side in (older, newer))
        outcome = Outcome.NEW if before is None else Outcome.MISSING if after is None else Outcome.UNDECIDED
        found.append(Estimate(name, outcome, figure.unit, figure.rate, figure.worse, before, after))
        if numbers := tuple(at for at, (old, new) in enumerate(pairs) if name in old and name in new):
            measured_together[numbers].append(found[-1])
    for numbers, group in measured_together.items():
        _fill_in(group, [pairs[number] for number in numbers], margin)
    return found


def _fill_in(group: Sequence[Estimate], pairs: Sequence[Pair], margin: float) -> None:
    """Tests benchmarks that are in all of these pairs, and completes their estimates."""
    names = [estimate.benchmark for estimate in group]
    ratios = np.array([[log_ratio(pair, name) for name in names] for pair in pairs])
    befores = [median(old[name].value for old, _ in pairs) for name in names]
    resolutions = np.array([min(old[name].resolution for old, _ in pairs) for name in names])
    test = paired_test(ratios, resolutions / np.maximum(np.abs(befores), _NEARLY_ZERO), margin)
    for column, (estimate, before) in enumerate(zip(group, befores, strict=True)):
        change, after = float(test.change[column]), median(new[names[column]].value for _, new in pairs)
        if test.changed[column]:
            harm = change * (estimate.worse or 0)
            estimate.outcome = Outcome.WORSE if harm > 0 else Outcome.BETTER if harm < 0 else Outcome.CHANGED
        elif test.within_margin[column]:
            estimate.outcome = Outcome.UNCHANGED
        if before and after:
            estimate.change_pct, after = _per_cent(change), before * (1 + _per_cent(change) / 100)
            if math.isfinite(test.low[column]):
                estimate.interval_pct = _per_cent(test.low[column]), _per_cent(test.high[column])
        else:
            estimate.change_pct = -100.0 if before else math.inf if after else 0.0
        estimate.before, estimate.after, estimate.log_change = before, after, change


def _per_cent(log_change: float) -> float:
    return 100 * math.expm1(min(log_change, 50))  # a count that is sometimes zero would overflow
