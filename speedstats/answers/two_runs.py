"""Compare one run with another, in place of its baseline."""

import math
from dataclasses import dataclass
from enum import StrEnum

import polars as pl

from ingest.errors import SpeedstatsError
from speedstats.answers.facts import with_facts
from speedstats.history.frames import History, Row, Verdict
from speedstats.stats.arrays import BEYOND_NOISE, MIN_CHANGE


class Outcome(StrEnum):
    """What two runs say of one benchmark. They prove little, so this is no verdict."""

    WORSE = "worse"
    BETTER = "better"
    WITHIN_NOISE = "within noise"
    UNTESTED = "untested"  # its noise or its direction is unknown, or the machines differ


@dataclass(frozen=True)
class Difference:
    rows: pl.DataFrame  # with the other run as their baseline, and an `outcome` in place of a verdict
    other: Row  # one of the other run's measurements
    unshared: int  # benchmarks that only one of the two has


def run_of(history: History, patch: str, run: int | None) -> pl.DataFrame:
    """The measurements of a run; with None, of the patch's latest that has any."""
    rows = history.measurements.filter(patch=patch)
    rows = rows.filter(pl.col("run") == (pl.max("run") if run is None else run))
    if rows.is_empty():
        what = f"{patch} has no run with results" if run is None else f"Run {run} of {patch} has no results"
        raise SpeedstatsError(f"{what}. Choose another.")
    return rows


def against(history: History, rows: pl.DataFrame, other: pl.DataFrame) -> Difference:
    theirs = other.select(
        "benchmark", baseline="value", reference_baseline="reference", other_runner="runner"
    )
    shared = rows.drop("baseline", "reference_baseline").join(theirs, on="benchmark", maintain_order="left")
    if shared.is_empty():
        raise SpeedstatsError("Those two runs have no benchmark in common. Choose another.")
    # Where one comment holds the jobs of several runners, each meets its like.
    alike = pl.col("runner").eq_missing(pl.col("other_runner"))
    shared = with_facts(
        history, shared.filter(alike | ~alike.any().over("benchmark")), "worse", "metric", "unit", "rate"
    )
    value, baseline = pl.col("value"), pl.col("baseline")
    limit = (BEYOND_NOISE * math.sqrt(2) * pl.col("noise_pct")).clip(100 * MIN_CHANGE)
    outcome = (
        pl.when(~alike | limit.is_null() | pl.col("worse").is_null()).then(pl.lit(Outcome.UNTESTED))
        .when((value - baseline).abs() <= baseline * limit / 100).then(pl.lit(Outcome.WITHIN_NOISE))
        .when((value - baseline) * pl.col("worse") > 0).then(pl.lit(Outcome.WORSE))
        .otherwise(pl.lit(Outcome.BETTER))
    )  # fmt: skip
    shared = shared.with_columns(
        change_pct=pl.when(baseline != 0).then(100 * (value / baseline - 1)),
        reference_change_pct=100 * (pl.col("reference") / pl.col("reference_baseline") - 1),
        verdict=pl.lit(None, pl.Enum(Verdict)),
        outcome=outcome.cast(pl.Enum(Outcome)),
    )
    return Difference(shared, other.row(0, named=True), len({*rows["benchmark"]} ^ {*other["benchmark"]}))
