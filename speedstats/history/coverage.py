"""Which benchmarks a run should have had, and when benchmarks went missing."""

import polars as pl

from speedstats.history.frames import History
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


def with_suites(runs: pl.DataFrame, families: pl.DataFrame) -> pl.DataFrame:
    """Add `suite_id`, which runs share if they ever have a family in common.

    A repository with two bots has two suites, and a run of one does not lack the other's benchmarks.
    """
    suites = families.select("run_id", "family", suite_id=pl.col("family").rank("dense").cast(pl.Int64))
    while True:
        joined = suites.with_columns(pl.min("suite_id").over("run_id"))
        joined = joined.with_columns(pl.min("suite_id").over("family"))
        if joined["suite_id"].equals(suites["suite_id"]):
            of_runs = suites.group_by("run_id").agg(pl.first("suite_id"))
            return runs.join(of_runs, on="run_id", how="left", maintain_order="left")
        suites = joined


def sightings(runs: pl.DataFrame, families: pl.DataFrame) -> pl.DataFrame:
    """A row for each family of benchmarks in each run, in time order. `nth` counts the suite's runs."""
    ordered = (
        runs.with_columns(at=_TIME)
        .drop_nulls("suite_id")
        .select(
            "run_id",
            "patch",
            "run",
            "suite_id",
            "sorted_at",
            "at",
            nth=pl.int_range(pl.len()).over("suite_id"),
        )
    )
    return (
        families.select("run_id", "family")
        .unique(maintain_order=True)
        .join(ordered, on="run_id", maintain_order="left")
        .sort("nth", maintain_order=True)
    )


def expectations(seen: pl.DataFrame) -> pl.DataFrame:
    """A row for each period in which a family was expected: until it has been unseen for half a year."""
    return (
        seen.with_columns(
            period=(pl.col("at").diff() > _RETIREMENT).fill_null(False).cum_sum().over("family")
        )
        .group_by("suite_id", "family", "period", maintain_order=True)
        .agg(since=pl.min("at"), until=pl.max("at") + _RETIREMENT)
        .drop("period")
    )


def missing_of(history: History, patch: str) -> tuple[list[str], list[str]]:
    """The families that a patch's latest runs should have, and those that they lack."""
    runs = history.runs.filter(patch=patch)
    latest = runs.drop_nulls("suite_id").filter(pl.col("run") == pl.max("run").over("suite_id"))
    expected = expected_in(latest if len(latest) else runs.tail(1), history.expectations)["family"]
    measured = history.measurements.filter(pl.col("run_id").is_in(latest["run_id"].to_list()))
    found = set(history.benchmarks.join(measured, on="benchmark", how="semi")["family"])
    families = expected.unique(maintain_order=True).to_list()
    return families, [family for family in families if family not in found]


def expected_in(runs: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """A row for each of `runs` and each family that it should have. An empty run should have them all."""
    return (
        runs.select("run_id", "suite_id", at=_TIME)
        .join(periods, how="cross", suffix="_expected", maintain_order="left_right")
        .filter(
            pl.col("at").is_between(pl.col("since"), pl.col("until"))
            | pl.lit(runs["sorted_at"].is_null().all()),
            pl.col("suite_id").is_null() | (pl.col("suite_id") == pl.col("suite_id_expected")),
        )
        .select("run_id", "family")
        .unique(maintain_order=True)
    )


def outages(seen: pl.DataFrame) -> pl.DataFrame:
    """A row for each stretch of runs that lacked the same families, the latest first."""
    runs = seen.unique(["suite_id", "nth"])

    def end(name: str, nth: str) -> pl.DataFrame:
        named = pl.col("patch", "run").name.prefix(f"{name}_"), pl.col("sorted_at").alias(name)
        return runs.select("suite_id", pl.col("nth").alias(nth), *named)

    following = pl.col("nth").shift(-1).over("family").fill_null(pl.max("nth").over("suite_id") + 1)
    return (
        seen.select("suite_id", "family", first=pl.col("nth") + 1, end=following)
        .filter(pl.col("end") - pl.col("first") >= MIN_OUTAGE_RUNS)
        .group_by("suite_id", "first", "end", maintain_order=True)
        .agg(families="family")
        .join(end("since", "first"), on=["suite_id", "first"])
        .join(end("until", "end"), on=["suite_id", "end"], how="left")
        .sort("end", "first", descending=True)
        .with_columns(runs=pl.col("end") - pl.col("first"))
    )
