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

    pr: int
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

    pr: int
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


def with_sort_time(runs: pl.DataFrame, pulls: pl.DataFrame) -> pl.DataFrame:
    """Add `sorted_at`: when a run was posted, else its PR's merge or last known activity, else null."""
    activity = pulls.select("pr", activity=pl.coalesce("merged_at", "updated_at", "created_at"))
    return (
        runs.join(activity, on="pr", how="left")
        .with_columns(sorted_at=pl.coalesce("posted_at", "activity"))
        .sort("pr", "run")
        # An undated run is no later than a dated one that follows it on the page.
        .with_columns(pl.col("sorted_at").cum_min(reverse=True).over("pr"))
        .drop("activity")
        .sort("sorted_at", "pr", "run", nulls_last=True)
    )


def build_timeline(pulls: pl.DataFrame, runs: pl.DataFrame, comparisons: pl.DataFrame) -> Timeline:
    """Arrange one repository's tables. `runs` has been through `with_sort_time`."""
    benchmarks = (
        comparisons.select("benchmark", "model", "mode", "qualifiers", "batch_size", "num_workers")
        .unique("benchmark", maintain_order=True)
        .with_row_index("column")
    )
    at = _seconds("sorted_at")
    runs = runs.with_row_index("order").with_columns(at=at.fill_null(at.max()).fill_null(0))
    measurements = (
        comparisons.group_by("pr", "run", "benchmark", maintain_order=True)
        .agg(subject=pl.median("subject_ms").log(), reference=pl.median("reference_ms").log())
        .join(runs.select("pr", "run", "order"), on=["pr", "run"], maintain_order="left")
        .join(benchmarks.select("benchmark", "column"), on="benchmark", maintain_order="left")
        .sort("order", maintain_order=True)
    )
    runs = (
        runs.join(measurements.group_by("order").len("size"), on="order", how="left")
        .join(pulls.select("pr", opened_at=_seconds("created_at")), on="pr", how="left")
        .sort("order")
        .with_columns(
            pl.col("size").fill_null(0),
            pl.col("opened_at").fill_null(pl.min("at").over("pr")),
            position=pl.when(pl.col("size") > 0).then(pl.col("size").cum_count() - 1),
        )
    )
    measurements = measurements.join(
        runs.select("order", "runner", pl.col("position").cast(pl.Int64)), on="order", maintain_order="left"
    )
    run_times = runs.filter(pl.col("size") > 0)["at"].to_numpy()
    return Timeline(_runs(runs, measurements), run_times, _merges(pulls, runs), benchmarks, measurements)


def _seconds(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("ms") / 1000


def _runs(runs: pl.DataFrame, measurements: pl.DataFrame) -> list[Run]:
    columns = measurements["column"].to_numpy().astype(np.int64)
    subject, reference = measurements["subject"].to_numpy(), measurements["reference"].to_numpy()
    spans = runs.filter(pl.col("size") > 0).select(
        "pr", "runner", "at", "opened_at", "size", end=pl.col("size").cum_sum()
    )
    result = []
    for pr, runner, at, opened_at, size, end in spans.iter_rows():
        rows = slice(end - size, end)
        result.append(Run(pr, runner, at, opened_at, rows, columns[rows], subject[rows], reference[rows]))
    return result


def _merges(pulls: pl.DataFrame, runs: pl.DataFrame) -> list[Merge]:
    merged = pulls.filter(pl.col("merged_at").is_not_null(), "on_default_branch").select(
        "pr", merged=_seconds("merged_at")
    )
    position, in_time = pl.col("position"), pl.col("at") <= pl.col("merged")
    by_pull = (
        runs.join(merged, on="pr")
        .sort("order")
        .group_by("pr")
        .agg(
            runs=position.drop_nulls(),
            last_run=position.last(),
            known_run=pl.when(in_time.any())
            .then(position.filter(in_time).last())
            .otherwise(position.first()),
        )
    )
    rows = merged.join(by_pull, on="pr", how="left").sort("merged", "pr").iter_rows()
    return [Merge(pr, at, runs or [], last_run, known_run) for pr, at, runs, last_run, known_run in rows]
