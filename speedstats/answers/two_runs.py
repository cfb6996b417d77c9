"""Compare one run with another, in place of its baseline."""

import math
from dataclasses import dataclass

import polars as pl

from ingest.errors import SpeedstatsError
from speedstats.history.frames import History, Row, Verdict
from speedstats.stats.noise import BEYOND_NOISE, MIN_CHANGE


@dataclass(frozen=True)
class Difference:
    rows: pl.DataFrame  # with the other run as their baseline. Two runs prove little, so they have no verdict
    other: Row  # one of the other run's measurements
    beyond_noise: int | None  # how many of `rows`; None if their noise is unknown


def run_of(history: History, patch: str, run: int | None) -> pl.DataFrame:
    """The measurements of a run; with None, of the patch's latest that has any."""
    rows = history.measurements.filter(patch=patch)
    rows = rows.filter(pl.col("run") == (pl.max("run") if run is None else run))
    if rows.is_empty():
        what = f"{patch} has no run with results" if run is None else f"Run {run} of {patch} has no results"
        raise SpeedstatsError(f"{what}. Choose another.")
    return rows


def against(rows: pl.DataFrame, other: pl.DataFrame) -> Difference:
    theirs = other.select("benchmark", baseline="value", reference_baseline="reference")
    shared = rows.drop("baseline", "reference_baseline").join(theirs, on="benchmark", maintain_order="left")
    if shared.is_empty():
        raise SpeedstatsError("Those two runs have no benchmark in common. Choose another.")
    shared = shared.with_columns(
        change_pct=100 * (pl.col("value") / pl.col("baseline") - 1),
        reference_change_pct=100 * (pl.col("reference") / pl.col("reference_baseline") - 1),
        verdict=pl.lit(None, pl.Enum(Verdict)),
    )
    limit = (BEYOND_NOISE * math.sqrt(2) * pl.col("noise_pct")).clip(100 * MIN_CHANGE)
    beyond = len(shared.filter(pl.col("change_pct").abs() > limit))
    return Difference(shared, other.row(0, named=True), beyond if shared["noise_pct"].count() else None)
