"""The changes and drifts of the main line as frames, and what kind each is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from speedstats.history.frames import Kind
from speedstats.history.scores import per_cent, value_of
from speedstats.history.tracks import Track
from speedstats.stats import tuning
from speedstats.stats.arrays import Floats
from speedstats.stats.controls import rival_moved_too
from speedstats.stats.courses import Residue
from speedstats.stats.hindsight import BUSIER, Change, find_changes
from speedstats.stats.steady import Span, is_proven, luck_of, measure

_NEARLY_ALL = 0.8  # the share of a job's benchmarks from which a step is one of everything

_SPAN: dict[str, Any] = {
    "kind": pl.String, "runner": pl.String, "benchmark": pl.String, "worse": pl.Int8,
    "before": pl.Float64, "after": pl.Float64, "noise": pl.Float64, "rival": pl.Float64,
}  # fmt: skip
_CHANGE: dict[str, Any] = {
    "merge": pl.Int64,
    "candidates": pl.List(pl.Int64),
    "chance": pl.Float64,
    "like_machine": pl.Boolean,
}
_DRIFT = {"first_merge": pl.Int64, "last_merge": pl.Int64}
_LUCK = {"run_id": pl.Int64, "benchmark": pl.String, "luck": pl.Float64}

Moved = list[tuple[Track, Span]]


@dataclass(frozen=True)
class Hindsight:
    changes: pl.DataFrame
    drifts: pl.DataFrame
    luck: pl.DataFrame  # the factor by which the machine that it drew moved each point of the main line


def look_back(tracks: Sequence[Track], merges: pl.DataFrame) -> Hindsight:
    """`merges` are those of the default branch, with whether each was `measured`."""
    residues = [Residue(track.course) for track in tracks]
    changes = find_changes(residues, [track.convicted for track in tracks], merges["measured"].to_numpy())
    moved: dict[Change, Moved] = {change: [] for change in changes}
    drifts, lucks = [], [pl.DataFrame(schema=_LUCK)]
    for index, (track, residue) in enumerate(zip(tracks, residues, strict=True)):
        luck = luck_of(residue, changes, index)
        steps, creeps = measure(residue, luck, changes, index)
        for change, step in steps:
            moved[change].append((track, step))
        # A seldom runner cannot tell a drift from several changes, and would only repeat a real one.
        busier = [other.course.twins for other in tracks if len(other.run_ids) > BUSIER * len(track.run_ids)]
        twins = track.course.twins
        drifts += [
            _drift_row(track, span)
            for span in creeps
            if not any(twins[span.column] in each for each in busier)
        ]
        lucks.append(_luck_frame(track, luck))
    rows = [
        row
        for change in changes
        if is_proven(span for _, span in moved[change])
        for row in _rows(change, moved[change])
    ]
    patch = pl.element().replace_strict(merges["merge"], merges["patch"], return_dtype=pl.String)
    merged_at = pl.lit(merges["merged_at"])
    return Hindsight(
        _in_values(pl.DataFrame(rows, _CHANGE | _SPAN, orient="row"))
        .with_columns(pl.col("candidates").list.eval(patch))
        .join(merges, on="merge", maintain_order="left"),
        _in_values(pl.DataFrame(drifts, _DRIFT | _SPAN, orient="row"))
        .with_columns(first_at=merged_at.gather("first_merge"), last_at=merged_at.gather("last_merge"))
        .sort("last_merge", maintain_order=True),
        pl.concat(lucks),
    )


def _luck_frame(track: Track, luck: Floats) -> pl.DataFrame:
    rows, columns = np.isfinite(track.course.points.scores).nonzero()
    factors = np.exp(luck * track.benchmarks["worse"].to_numpy())[rows, columns]
    names = track.benchmarks["benchmark"].gather(columns)
    return pl.DataFrame({"run_id": track.run_ids[rows], "benchmark": names, "luck": factors})


def _drift_row(track: Track, span: Span) -> tuple[object, ...]:
    first, last = track.course.points.merges[[span.first, span.last]].clip(0).tolist()
    return first, last, *_cells(track, span, machine=span.rival / span.size > 0.5)


def _rows(change: Change, moved: Moved) -> list[tuple[object, ...]]:
    first, step = moved[0]
    sizes, rivals, errors = np.array([(s.size, s.rival, s.rival_error) for _, s in moved]).T
    measured = np.isfinite(first.course.points.scores[step.last]).sum()
    everything = first.timed and sum(track is first for track, _ in moved) >= _NEARLY_ALL * measured
    like_machine, chances = False, change.suspects()
    if change.denied and first.timed:
        machine = change.support() < tuning.OWN_RUNS / 4
    elif np.isfinite(rivals).any():
        machine = change.support() < tuning.OWN_RUNS and rival_moved_too(sizes, rivals, errors)
    elif first.course.paired:  # a change of the code shows against the base
        machine = everything and change.support() < 0
    else:
        machine, like_machine = False, everything
    facts = change.merge, list(chances), chances[change.merge], like_machine
    return [(*facts, *_cells(track, span, machine=machine)) for track, span in moved]


def _cells(track: Track, span: Span, *, machine: bool) -> tuple[object, ...]:
    kind = Kind.ENVIRONMENT if machine else Kind.REGRESSION if span.after > span.before else Kind.IMPROVEMENT
    benchmark, worse = track.benchmarks.select("benchmark", "worse").row(span.column)
    return kind.value, track.runner, benchmark, worse, span.before, span.after, span.noise, span.rival


def _in_values(spans: pl.DataFrame) -> pl.DataFrame:
    return spans.with_columns(
        before=value_of(pl.col("before")),
        after=value_of(pl.col("after")),
        size=pl.col("after") - pl.col("before"),
        noise_pct=100 * pl.col("noise"),
        reference_change_pct=100 * ((pl.col("worse") * pl.col("rival").fill_nan(None)).exp() - 1),
    ).with_columns(change_pct=per_cent(pl.col("after"), pl.col("before")))
