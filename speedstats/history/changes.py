"""Join the steps of single series into changes of the main line, and say what kind each is."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from speedstats.history.culprits import suspects
from speedstats.history.series import Series, Step, main_series, steps_of
from speedstats.history.timeline import Timeline
from speedstats.stats.noise import Floats, Ints, median, reference_moved_too, series_noise

_SAME_PLACE = 6.0  # log odds: what a step may lose by moving to where the others are
_SAME_SIZE = 9.0  # and what more, if it is of just their size
_ELSEWHERE = 20.0  # the most that one series can hold against a place
# Log odds that a change must gather, after each of its steps has paid for what chance gives.
_MIN_STRENGTH, _STRENGTH_BY_CHANCE = 9.0, 2.5
_MIN_SHARPNESS, _SHARPNESS_BY_CHANCE = 0.0, 2.2
_CLEAR = 2.5  # in units of noise: one step of a change must be this large, or it is drift
_CLEAR_ALONE = 6.0  # the same, where a busier runner saw nothing
_RECOVERED = 0.75  # the share of a regression that must be won back

_SCHEMA: dict[str, Any] = {
    "patch": pl.String,
    "candidates": pl.List(pl.String),
    "chance": pl.Float64,
    "kind": pl.String,
    "runner": pl.String,
    "benchmark": pl.String,
    "before": pl.Float64,
    "after": pl.Float64,
    "noise_pct": pl.Float64,
    "reference_change_pct": pl.Float64,
}


@dataclass
class _Cluster:
    """Steps in one direction that may share a merge."""

    steps: list[Step]
    merges: Ints
    scores: Floats

    def welcome(self, step: Step) -> float:
        """The log odds that `step` belongs here: what a like size is worth, less what the place costs."""
        first, last = step.reach
        if last < self.merges[0] or first > self.merges[-1]:
            return -math.inf
        if any(other.series is step.series for other in self.steps):
            return -math.inf
        loss = float(self.scores.max() - (self.scores + step.profile(self.merges)).max())
        unlike = abs(math.log(step.size / self.steps[0].size))
        return _SAME_PLACE + _SAME_SIZE * max(1 - unlike / math.log(2), 0) - loss


def find_changes(timeline: Timeline, judged: pl.DataFrame) -> pl.DataFrame:
    """A row for each benchmark on each runner that a change moved. `judged` is from `judge`."""
    positions = timeline.measurements["order"]
    verdicts = judged["verdict"]
    all_series = main_series(timeline, positions.filter(verdicts == "environment").unique().to_numpy())
    flagged = set(positions.filter(verdicts.is_in(["regressed", "improved"])))
    expected = [index for index, merge in enumerate(timeline.merges) if merge.last_run in flagged]
    # The second pass finds the benchmarks that moved too little to be believed alone.
    for _ in range(2):
        steps = [step for series in all_series for step in steps_of(series, expected)]
        found = [
            (steps, suspects(timeline, steps)) for steps in _clusters(steps) if _is_real(steps, all_series)
        ]
        expected += [next(iter(chances)) for _, chances in found]
    found.sort(key=lambda change: next(iter(change[1])))
    rows = [row for steps, chances in found for row in _rows(timeline, steps, chances, all_series)]
    return _with_recoveries(pl.DataFrame(rows, schema=_SCHEMA))


def _with_recoveries(changes: pl.DataFrame) -> pl.DataFrame:
    """Add `change_pct`, and `recovered_by`: the first later PR with which the time was back."""
    ratio = pl.col("after") / pl.col("before")
    changes = changes.with_row_index().with_columns(change_pct=100 * (ratio - 1), like_machine=False)
    code = changes.filter(pl.col("kind") != "environment").select(
        "index",
        "patch",
        "kind",
        "runner",
        "benchmark",
        size=ratio.log(),
        total=ratio.log().cum_sum().over("runner", "benchmark"),
    )
    recoveries = (
        code.filter(kind="regression")
        .join(code, on=["runner", "benchmark"], nulls_equal=True, suffix="_later")
        .filter(
            pl.col("index_later") > pl.col("index"),
            pl.col("total") - pl.col("total_later") >= _RECOVERED * pl.col("size"),
        )
        .group_by("index")
        .agg(recovered_by=pl.col("patch_later").sort_by("index_later").first())
    )
    return changes.join(recoveries, on="index", how="left").sort("index").drop("index")


def _clusters(steps: list[Step]) -> list[list[Step]]:
    """Steps that are well placed come first, and the vaguer ones join them."""
    strong_first = sorted(steps, key=lambda step: -step.strength / np.sqrt(_gap(step)))
    clusters: dict[bool, list[_Cluster]] = {True: [], False: []}
    for step in strong_first:
        alike = clusters[step.size > 0]
        welcomes = [cluster.welcome(step) for cluster in alike]
        if max(welcomes, default=0) > 0:
            best = alike[welcomes.index(max(welcomes))]
            best.steps.append(step)
            best.scores += np.maximum(step.profile(best.merges), -_ELSEWHERE)
        else:
            merges = np.arange(step.reach[0], step.reach[1] + 1)
            alike.append(_Cluster([step], merges, np.maximum(step.profile(merges), -_ELSEWHERE)))
    return [cluster.steps for alike in clusters.values() for cluster in alike]


def _gap(step: Step) -> int:
    return int(step.series.merges[step.after.start] - step.series.merges[step.before.stop - 1])


def _is_real(steps: list[Step], all_series: list[Series]) -> bool:
    if sum(max(step.strength - _STRENGTH_BY_CHANCE, 0) for step in steps) < _MIN_STRENGTH:
        return False
    if sum(step.sharpness - _SHARPNESS_BY_CHANCE for step in steps) < _MIN_SHARPNESS:
        return False
    clear = _CLEAR_ALONE if _is_denied(steps, all_series) else _CLEAR
    return any(abs(step.size) > clear * step.series.noise and step.lasts for step in steps)


def _is_denied(steps: list[Step], all_series: list[Series]) -> bool:
    """Whether each step was missed by another runner that measured the benchmark more often then."""
    moved = {(step.series.runner, step.series.benchmark) for step in steps}

    def denies(other: Series, step: Step) -> bool:
        if other.benchmark != step.series.benchmark or (other.runner, other.benchmark) in moved:
            return False
        first, last = step.reach
        start, middle, end = np.searchsorted(
            other.merges, [first, step.series.merges[step.after.start], last]
        )
        return bool(middle - start > step.points[0] and end - middle > step.points[1])

    return all(any(denies(other, step) for other in all_series) for step in steps)


def _reference_step(step: Step) -> tuple[float, float]:
    """How far the reference moved across the step, and the noise of that figure; NaN without one."""
    before, after = (step.series.reference[side] for side in (step.before, step.after))
    before, after = before[np.isfinite(before)], after[np.isfinite(after)]
    if not len(before) or not len(after):
        return np.nan, np.nan
    noise = series_noise(np.concatenate([before, after]))
    return median(after) - median(before), 1.25 * noise * np.sqrt(1 / len(before) + 1 / len(after))


def _rows(
    timeline: Timeline, steps: list[Step], chances: dict[int, float], all_series: list[Series]
) -> list[dict[str, object]]:
    culprit, chance = next(iter(chances.items()))
    reference, reference_noise = np.array([_reference_step(step) for step in steps]).T
    if np.isfinite(reference).any():
        machine = reference_moved_too(np.array([step.size for step in steps]), reference, reference_noise)
    else:
        machine = _is_denied(steps, all_series)
    return [
        {
            "patch": timeline.patches[timeline.merges[culprit].patch],
            "candidates": [timeline.patches[timeline.merges[merge].patch] for merge in chances],
            "chance": chance,
            "kind": "environment" if machine else "regression" if step.size > 0 else "improvement",
            "runner": step.series.runner,
            "benchmark": step.series.benchmark,
            "before": np.exp(step.level_before),
            "after": np.exp(step.level_after),
            "noise_pct": 100 * step.series.noise,
            "reference_change_pct": 100 * np.expm1(moved) if np.isfinite(moved) else None,
        }
        for step, moved in zip(steps, reference, strict=True)
    ]
