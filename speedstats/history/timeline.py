"""One repository's runs and merges in time order, as arrays for the statistics."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from speedstats.stats.noise import Floats, Ints

DAY = 86_400.0
RETIRED_AFTER_DAYS = 183  # a benchmark unseen for this long is not expected, and has no baseline


@dataclass(frozen=True, slots=True)
class Run:
    """A run with results. Times are seconds since 1970, and timings are logarithms."""

    patch: int
    runner: str | None
    at: float
    opened_at: float
    rows: slice  # of Timeline.measurements
    benchmarks: Ints  # rows of Timeline.benchmarks
    subject: Floats
    reference: Floats


@dataclass(frozen=True, slots=True)
class Merge:
    """A PR merged into the default branch. Runs are positions in Timeline.runs."""

    patch: int
    at: float
    runs: list[int]  # those with results, oldest first
    last_run: int | None  # None where the last run is empty, since an earlier one may be stale
    known_run: int | None  # the same, as it looked at the merge: runs can be posted after it


@dataclass(frozen=True)
class Timeline:
    runs: list[Run]
    run_times: Floats
    merges: list[Merge]
    benchmarks: pl.DataFrame  # a row for each benchmark, with its parameters
    measurements: pl.DataFrame  # a row for each benchmark of each run; repeats count as their median
    patches: pl.Series  # their names; `patch` is a position in it


def build_timeline(
    patches: pl.DataFrame,
    merges: pl.DataFrame,
    line: pl.DataFrame,
    runs: pl.DataFrame,
    measurements: pl.DataFrame,
    benchmarks: pl.DataFrame,
) -> Timeline:
    """Arrange the `runs` of one suite. `line` is from `main_line`."""
    at = _seconds("sorted_at")
    ids = patches.select("patch", id=pl.int_range(pl.len()), opened_at=_seconds("created_at"))
    runs = runs.join(ids, on="patch", maintain_order="left").with_columns(
        at=at.fill_null(at.max()).fill_null(0), order=pl.int_range(pl.len())
    )
    measurements = measurements.join(
        runs.select("run_id", "order", "runner"), on="run_id", maintain_order="left"
    )
    benchmarks = benchmarks.join(
        measurements, on="benchmark", how="semi", maintain_order="left"
    ).with_row_index("column")
    measurements = (
        measurements.join(benchmarks.select("benchmark", "column"), on="benchmark", maintain_order="left")
        .with_columns(subject=pl.col("value").log(), reference=pl.col("reference").log())
        .sort("order", maintain_order=True)
    )
    runs = runs.join(
        measurements.group_by("order").len("size"), on="order", maintain_order="left"
    ).with_columns(pl.col("opened_at").fill_null(pl.min("at").over("patch")))
    order = pl.col("order")
    by_merge = (
        line.join(runs.select("run_id", "order"), on="run_id", maintain_order="left")
        .group_by("merge")
        .agg(order, final=order.filter("final").last(), at_merge=order.filter("at_merge").last())
    )
    rows = (
        merges.join(ids, on="patch", maintain_order="left")
        .join(by_merge, on="merge", how="left", maintain_order="left")
        .select("id", _seconds("merged_at"), order.fill_null([]), "final", "at_merge")
    )
    steps = [Merge(*row) for row in rows.iter_rows()]
    return Timeline(
        _runs(runs, measurements), runs["at"].to_numpy(), steps, benchmarks, measurements, ids["patch"]
    )


def _seconds(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("ms") / 1000


def _runs(runs: pl.DataFrame, measurements: pl.DataFrame) -> list[Run]:
    columns = measurements["column"].to_numpy().astype(np.int64)
    subject, reference = measurements["subject"].to_numpy(), measurements["reference"].to_numpy()
    spans = runs.select("id", "runner", "at", "opened_at", "size", end=pl.col("size").cum_sum())
    result = []
    for patch, runner, at, opened_at, size, end in spans.iter_rows():
        rows = slice(end - size, end)
        result.append(Run(patch, runner, at, opened_at, rows, columns[rows], subject[rows], reference[rows]))
    return result
