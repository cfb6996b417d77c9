"""Which benchmarks a run should have had, and when benchmarks went missing."""

import polars as pl

from speedstats.history.timeline import RETIRED_AFTER_DAYS

MIN_OUTAGE_RUNS = 5

_RETIREMENT = pl.duration(days=RETIRED_AFTER_DAYS)
# With no dates at all, everything counts as one moment.
_TIME = (
    pl.col("sorted_at")
    .fill_null(pl.col("sorted_at").max())
    .fill_null(pl.datetime(1970, 1, 1, time_zone="UTC"))
)


def is_recent() -> pl.Expr:
    """Whether a row is from the half-year before the latest one. An undated row is."""
    return (pl.max("placed_at") - pl.col("placed_at") < _RETIREMENT).fill_null(True)


def with_suites(comparisons: pl.DataFrame) -> pl.DataFrame:
    """Add `suite`, which benchmarks share if they are ever reported in the same comment.

    A repository with two bots has two suites, and a run of one does not lack the other's benchmarks.
    """
    suites = comparisons.select("pr", "run", "family", suite=pl.col("family").rank("dense").cast(pl.Int64))
    while True:
        joined = suites.with_columns(pl.min("suite").over("pr", "run")).with_columns(
            pl.min("suite").over("family")
        )
        if joined["suite"].equals(suites["suite"]):
            return comparisons.with_columns(suites["suite"])
        suites = joined


def sightings(runs: pl.DataFrame, comparisons: pl.DataFrame) -> pl.DataFrame:
    """A row for each family of benchmarks in each run, in time order. `nth` counts the suite's runs."""
    ordered = (
        runs.with_columns(at=_TIME).drop_nulls("suite").with_columns(nth=pl.int_range(pl.len()).over("suite"))
    )
    return (
        comparisons.select("pr", "run", "family")
        .unique(maintain_order=True)
        .join(ordered.select("pr", "run", "suite", "at", "nth"), on=["pr", "run"], maintain_order="left")
        .sort("nth", maintain_order=True)
    )


def expectations(seen: pl.DataFrame) -> pl.DataFrame:
    """A row for each period in which a family was expected: until it has been unseen for half a year."""
    return (
        seen.with_columns(
            period=(pl.col("at").diff() > _RETIREMENT).fill_null(False).cum_sum().over("family")
        )
        .group_by("suite", "family", "period", maintain_order=True)
        .agg(since=pl.min("at"), until=pl.max("at") + _RETIREMENT)
        .drop("period")
    )


def expected_in(runs: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """A row for each of `runs` and each family that it should have. An empty run should have them all."""
    return (
        runs.select("pr", "run", "suite", at=_TIME)
        .join(periods, how="cross", suffix="_expected", maintain_order="left_right")
        .filter(
            pl.col("at").is_between(pl.col("since"), pl.col("until"))
            | pl.lit(runs["sorted_at"].is_null().all()),
            pl.col("suite").is_null() | (pl.col("suite") == pl.col("suite_expected")),
        )
        .select("pr", "run", "family")
        .unique(maintain_order=True)
    )


def outages(seen: pl.DataFrame) -> pl.DataFrame:
    """A row for each stretch of runs that lacked the same families, the latest first.

    `until_pr` is the PR that had them again, or null while they are still missing.
    """
    runs = seen.select("suite", "nth", "pr", "run").unique(["suite", "nth"])
    following = pl.col("nth").shift(-1).over("family").fill_null(pl.max("nth").over("suite") + 1)
    return (
        seen.select("suite", "family", first=pl.col("nth") + 1, end=following)
        .filter(pl.col("end") - pl.col("first") >= MIN_OUTAGE_RUNS)
        .group_by("suite", "first", "end", maintain_order=True)
        .agg(families="family")
        .join(runs.rename({"nth": "first", "pr": "since_pr", "run": "since_run"}), on=["suite", "first"])
        .join(
            runs.rename({"nth": "end", "pr": "until_pr", "run": "until_run"}), on=["suite", "end"], how="left"
        )
        .sort("end", "first", descending=True)
        .select(
            "families", "since_pr", "since_run", "until_pr", "until_run", runs=pl.col("end") - pl.col("first")
        )
    )
