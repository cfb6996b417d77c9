"""Compare one run with another, in place of its baseline."""

import math

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.text import counted
from speedstats.history.frames import History
from speedstats.stats.noise import BEYOND_NOISE, MIN_CHANGE
from speedstats.words.quantities import NO_RUNNER, signed


def run_of(history: History, pr: int, run: int | None) -> pl.DataFrame:
    """The comparisons of a run; with None, of the PR's latest that has any."""
    rows = history.comparisons.filter(pr=pr)
    rows = rows.filter(pl.col("run") == (pl.max("run") if run is None else run))
    if rows.is_empty():
        what = f"#{pr} has no run with results" if run is None else f"Run {run} of #{pr} has no results"
        raise SpeedstatsError(f"{what}. Choose another.")
    return rows


def against(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """`rows` with the times of `other` as their baseline. Two runs prove little, so there is no verdict."""
    theirs = other.group_by("benchmark").agg(
        baseline_ms=pl.median("subject_ms"), reference_baseline_ms=pl.median("reference_ms")
    )
    shared = rows.drop("baseline_ms", "reference_baseline_ms").join(
        theirs, on="benchmark", maintain_order="left"
    )
    if shared.is_empty():
        raise SpeedstatsError("Those two runs have no benchmark in common. Choose another.")
    return shared.with_columns(
        change_pct=100 * (pl.col("subject_ms") / pl.col("baseline_ms") - 1),
        reference_change_pct=100 * (pl.col("reference_ms") / pl.col("reference_baseline_ms") - 1),
        verdict=pl.lit(None, pl.String),
    )


def difference(compared: pl.DataFrame, other: pl.DataFrame) -> str:
    """What `against` found, in a sentence or two."""
    ours, theirs = compared.row(0, named=True), other.row(0, named=True)
    low, high = compared.select(low=pl.min("change_pct"), high=pl.max("change_pct")).row(0)
    text = (
        f"Run {ours['run']} against run {theirs['run']} of #{theirs['pr']}: "
        f"from {signed(low)} to {signed(high)} "
        f"in {counted(len(compared), 'benchmark')}"
    )
    if ours["runner"] != theirs["runner"]:
        runners = " and ".join(row["runner"] or NO_RUNNER for row in (ours, theirs))
        return f"{text}. They ran on different machines ({runners}), so this says little about the code."
    known = compared.drop_nulls("noise_pct")
    limit = (BEYOND_NOISE * math.sqrt(2) * pl.col("noise_pct")).clip(100 * MIN_CHANGE)
    beyond = len(known.filter(pl.col("change_pct").abs() > limit))
    return f"{text}; {beyond} beyond the noise of two runs." if len(known) else f"{text}."
