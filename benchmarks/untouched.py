"""Hold findings and verdicts against the plain figures of a real history, in which nothing was planted.

Nobody knows the truth about such a history, so the figures themselves are the judge:

- A step is evident if the ten points before it and the ten after lie 15% apart, with none in between.
- A blamed commit is borne out if, in one of its benchmarks, the medians of five points on each side show half
  of the step that is claimed, and so do those of ten.
- A commit that was called slower is a false alarm if the next five points show under a third of its move.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from speedstats.history.frames import SERIES, History, Kind, Verdict
from speedstats.stats.arrays import Floats, Ints

WARM_UP = 30  # commits whose verdicts are not counted
_SIDE, _NEXT, _EVIDENT = 10, 5, np.log(1.15)
_ASV_THRESHOLD = np.log(1.05)  # asv lists no smaller regression by default

Key = tuple[str | None, str]  # of a series
Claims = dict[Key, list[tuple[int, float]]]  # the merge and the size of each step that a detector reports


@dataclass(frozen=True)
class PlainSeries:
    merges: Ints
    logs: Floats
    verdicts: list[str | None]

    def shown(self, merge: int, side: int) -> float:
        """Measure the step at a merge, between the medians of so many points on each side."""
        at = int(self.merges.searchsorted(merge).clip(1, len(self.logs) - 1))
        return float(np.median(self.logs[at : at + side]) - np.median(self.logs[max(at - side, 0) : at]))

    def evident_steps(self) -> Ints:
        """Find the first point after each. The gap must beat the scatter too, which rules out slopes."""
        low, lower, upper, high = np.quantile(
            sliding_window_view(self.logs, _SIDE), [0, 0.25, 0.75, 1], axis=1
        )
        gap = np.maximum(low[_SIDE:] - high[:-_SIDE], low[:-_SIDE] - high[_SIDE:])
        scatter = np.maximum((upper - lower)[_SIDE:], (upper - lower)[:-_SIDE])
        return np.flatnonzero(gap > np.maximum(scatter, _EVIDENT)) + _SIDE


def plain_series(history: History) -> dict[Key, PlainSeries]:
    """Take each series that has a direction and enough points. Several runs of a commit give their median."""
    judged = history.benchmarks.drop_nulls("worse")["benchmark"].implode()
    rows = (
        history.measurements.filter(
            pl.col("merge") >= 0, pl.col("value") > 0, pl.col("benchmark").is_in(judged)
        )
        .group_by(*SERIES, "merge")
        .agg(pl.median("value").log(), pl.first("verdict"))
        .sort("merge")
        .group_by(SERIES)
        .agg("merge", "value", "verdict")
    )
    return {
        (runner, benchmark): PlainSeries(np.array(merges), np.array(logs), verdicts)
        for runner, benchmark, merges, logs, verdicts in rows.iter_rows()
        if len(merges) > 2 * _SIDE
    }


def our_claims(history: History) -> tuple[Claims, Claims]:
    """Return all steps that were reported, and those of them that were blamed on the code."""
    reported: Claims = defaultdict(list)
    blamed: Claims = defaultdict(list)
    rows = history.changes.filter(pl.col("before") > 0, pl.col("after") > 0)
    for runner, benchmark, merge, before, after, kind in rows.select(
        *SERIES, "merge", "before", "after", "kind"
    ).iter_rows():
        for claims in (reported,) if kind == Kind.ENVIRONMENT else (reported, blamed):
            claims[runner, benchmark].append((merge, np.log(after / before)))
    return reported, blamed


def asv_claims(all_series: dict[Key, PlainSeries]) -> Claims:
    from asv.step_detect import detect_steps

    def steps_of(series: PlainSeries) -> Iterator[tuple[int, float]]:
        segments = detect_steps(np.exp(series.logs).tolist())
        for (_, _, before, *_), (start, _, after, *_) in pairwise(segments):
            if abs(size := np.log(after / before)) > _ASV_THRESHOLD:
                yield int(series.merges[start]), size

    return {key: list(steps_of(series)) for key, series in all_series.items()}


def count_findings(all_series: dict[Key, PlainSeries], reported: Claims, blamed: Claims) -> Counter[str]:
    """Count by commit. An evident step is named if most of its benchmarks are, at most one point off."""
    named: dict[int, list[bool]] = defaultdict(list)
    borne_out: dict[int, list[bool]] = defaultdict(list)
    for key, series in all_series.items():
        places = series.merges.searchsorted([merge for merge, _ in reported.get(key, [])])
        for at in series.evident_steps():
            named[series.merges[at]].append(bool((abs(places - at) <= 1).any()))
        for merge, size in blamed.get(key, []):
            borne_out[merge].append(all(series.shown(merge, side) / size >= 0.5 for side in (_NEXT, _SIDE)))
    return Counter(
        evident=len(named),
        evident_named=sum(2 * sum(each) > len(each) for each in named.values()),
        blamed=len(borne_out),
        borne_out=sum(map(any, borne_out.values())),
    )


def count_verdicts(all_series: dict[Key, PlainSeries]) -> Counter[str]:
    commits: set[int] = set()
    suspect: set[int] = set()
    lasted: dict[int, list[bool]] = defaultdict(list)
    for series in all_series.values():
        for at in range(WARM_UP, len(series.logs) - _NEXT):
            commits.add(merge := series.merges[at])
            if series.verdicts[at] == Verdict.SUSPECT:
                suspect.add(merge)
            elif series.verdicts[at] == Verdict.REGRESSED:
                before, after = (
                    np.median(series.logs[at - _SIDE : at]),
                    np.median(series.logs[at + 1 :][:_NEXT]),
                )
                lasted[merge].append((after - before) / (series.logs[at] - before) >= 1 / 3)
    return Counter(
        commits=len(commits),
        commit_alarms=sum(not any(each) for each in lasted.values()),
        commits_again=len(suspect - lasted.keys()),
    )
