"""Which benchmarks a run should have had, and when benchmarks went missing."""

import polars as pl

from speedstats.history.frames import History
from speedstats.stats.jobs import RETIRED_AFTER_DAYS
from speedstats.stats.replay import MAX_UNMEASURED_MERGES

MIN_OUTAGE_RUNS = 5

_RETIREMENT = pl.duration(days=RETIRED_AFTER_DAYS)
_RECENT, _REGULAR = 10, 9  # a job is regular if this many of the latest merged patches had it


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
    ordered = runs.filter(pl.col("suite_id").is_not_null(), ~pl.col("only_changes")).select(
        "run_id", "patch", "run", "suite_id", "branch", "sorted_at", "at", "step", "step_at",
        nth=pl.int_range(pl.len()).over("suite_id"),
    )  # fmt: skip
    return (
        families.select("run_id", "family")
        .unique(maintain_order=True)
        .join(ordered, on="run_id", maintain_order="left")
        .sort("nth", maintain_order=True)
    )


def expectations(seen: pl.DataFrame) -> pl.DataFrame:
    """A row for each period in which a family was expected: from when a branch has it until it drops it.

    That is when it has been unseen for half a year, or in so many measured merges that it has no baseline.
    """
    # A suite that no merge has had yet is known by its other runs.
    merged = pl.col("step").is_not_null()
    seen = seen.filter(merged | ~merged.any().over("suite_id", "branch")).sort("step", maintain_order=True)
    steps = seen.drop_nulls("step").group_by("branch", "step", maintain_order=True).agg(pl.max("step_at"))
    dropped = steps.select("step", dropped=pl.col("step_at").shift(-MAX_UNMEASURED_MERGES).over("branch"))
    family = "branch", "family"
    return (
        seen.join(dropped, on="step", how="left", maintain_order="left")
        .with_columns(until=pl.min_horizontal("dropped", pl.col("at") + _RETIREMENT))
        .with_columns(period=(pl.col("at") > pl.col("until").shift()).fill_null(False).cum_sum().over(family))
        .group_by("suite_id", *family, "period", maintain_order=True)
        .agg(pl.max("until"), since=pl.min("at"))
    )


def missing_of(history: History, patch: str, *, whole_matrix: bool = True) -> tuple[list[str], list[str]]:
    """The families that a patch's latest runs should have, and those that they lack.

    A job that nearly every merge before it had is expected too, so a lost shard does not pass.
    """
    runs = history.runs.filter(patch=patch)
    latest = runs.drop_nulls("suite_id").filter(pl.col("run") == pl.max("run").over("job_id"))
    due = latest if len(latest) else runs.tail(1)
    if whole_matrix and len(latest):
        due = pl.concat([latest, _lost_jobs(history.runs, latest)])
    expected = expected_in(due, history.expectations)
    found = history.measurements.filter(pl.col("run_id").is_in(latest["run_id"].implode())).join(
        history.benchmarks.select("benchmark", "family"), on="benchmark"
    )
    missing = expected.join(found, on=["run_id", "family"], how="anti", maintain_order="left")
    return list(dict.fromkeys(expected["family"])), list(dict.fromkeys(missing["family"]))


def _lost_jobs(runs: pl.DataFrame, latest: pl.DataFrame) -> pl.DataFrame:
    """For each regular job that is not among `latest`, one of its runs, as if posted with them."""
    last = latest.row(-1, named=True)
    merged = runs.filter(pl.col("merge").is_not_null())["patch"]
    before = runs.filter(
        pl.col("patch").is_in(merged.implode()) & (pl.col("patch") != last["patch"]),
        pl.col("place") < last["place"],
        pl.col("branch").eq_missing(last["branch"]),
        on_branch=last["on_branch"],
    ).drop_nulls("job_id")
    recent = before.filter(
        pl.col("patch").is_in(pl.col("patch").unique(maintain_order=True).tail(_RECENT).implode())
    )
    return (
        recent.filter(
            pl.col("patch").n_unique().over("job_id") >= _REGULAR,
            ~pl.col("job_id").is_in(latest["job_id"].implode()),
        )
        .unique("job_id", keep="last", maintain_order=True)
        .with_columns(sorted_at=pl.lit(last["sorted_at"], runs.schema["sorted_at"]))
    )


def expected_in(runs: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """A row for each of `runs` and each family that it should have. An empty run should have them all."""
    at = pl.col("sorted_at").fill_null(pl.max("since"))
    return (
        runs.filter(~pl.col("only_changes"))
        .join(periods, on="branch", nulls_equal=True, suffix="_expected", maintain_order="left_right")
        .filter(
            at.is_between(pl.col("since"), pl.col("until")),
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
