"""Show one run in place of those that decide a verdict, against its baseline or against any other run."""

import math
from dataclasses import dataclass

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.text import counted
from speedstats.answers.assessment import worst_first
from speedstats.answers.facts import own_rows, with_facts
from speedstats.answers.names import named, runner_name
from speedstats.answers.quantities import agreeing
from speedstats.history.frames import History

_BEYOND_NOISE = 3 * math.sqrt(2)  # three standard deviations of the difference between two runs
_LEAST_CHANGE_PCT = 1


@dataclass(frozen=True)
class ChosenRun:
    rows: pl.DataFrame  # against another run, they have that as their baseline, and an `outcome` and `tone`
    text: str


def run_of(history: History, patch: str, run: int | None) -> pl.DataFrame:
    """Return the measurements of a run; with None, of the patch's latest that has any."""
    rows = own_rows(history, patch).filter(pl.col("run") == (pl.max("run") if run is None else run))
    if rows.is_empty():
        what = "No run" if run is None else f"No run {run}"
        raise SpeedstatsError(f"{what} of {named(patch)} has results. Choose another.")
    return with_facts(history, rows, "worse", "unit", "rate")


def against_baseline(rows: pl.DataFrame) -> ChosenRun:
    return ChosenRun(worst_first(rows), f"{_run_name(rows)} against its baseline.")


def against_run(rows: pl.DataFrame, other: pl.DataFrame) -> ChosenRun:
    """Compare two runs. They prove little, so each benchmark gets an `outcome` and no verdict."""
    theirs = other.select(
        "benchmark", baseline="value", reference_baseline="reference", other_runner="runner"
    )
    shared = rows.drop("baseline", "reference_baseline").join(theirs, on="benchmark", maintain_order="left")
    if shared.is_empty():
        raise SpeedstatsError("Those two runs have no benchmark in common. Choose another.")
    # Where one comment holds the jobs of several runners, each meets its like.
    alike = pl.col("runner").eq_missing(pl.col("other_runner"))
    value, baseline = pl.col("value"), pl.col("baseline")
    limit = (_BEYOND_NOISE * pl.col("noise_pct")).clip(_LEAST_CHANGE_PCT)
    outcome = (
        pl.when(~alike | limit.is_null() | pl.col("worse").is_null()).then(pl.lit("not judged"))
        .when((value - baseline).abs() <= baseline * limit / 100).then(pl.lit("within noise"))
        .when((value - baseline) * pl.col("worse") > 0).then(pl.lit("worse"))
        .otherwise(pl.lit("better"))
    )  # fmt: skip
    shared = shared.filter(alike | ~alike.any().over("benchmark")).with_columns(
        change_pct=pl.when(baseline != 0).then(100 * (value / baseline - 1)),
        reference_change_pct=100 * (pl.col("reference") / pl.col("reference_baseline") - 1),
        outcome=outcome,
        tone=outcome.replace_strict({"worse": "bad", "better": "good"}, default="plain"),
    )
    shared = shared.sort(pl.col("change_pct").abs(), descending=True, nulls_last=True)
    said = [f"{_run_name(rows)} against run {other['run'][0]} of {named(other['patch'][0])}."]
    if judged := len(shared.filter(pl.col("outcome") != "not judged")):
        beyond = (shared["tone"] != "plain").sum()
        said.append(f"Beyond the noise: {beyond:,} of {counted(judged, 'benchmark')}.")
    if len(apart := shared.filter(~alike)):
        runners = " and ".join(map(runner_name, apart.select("runner", "other_runner").row(0)))
        said.append(f"They ran on different runners ({runners}), so this says little about the code.")
    elif unjudged := len(shared) - judged:
        said.append(
            f"{agreeing(unjudged, 'benchmark')} not judged, with too little history to know the noise."
        )
    if unshared := len({*rows["benchmark"]} ^ {*other["benchmark"]}):
        said.append(f"{agreeing(unshared, 'benchmark')} in only one of the two runs.")
    return ChosenRun(shared, " ".join(said))


def _run_name(rows: pl.DataFrame) -> str:
    return f"Run {rows['run'][0]} of {named(rows['patch'][0])}"
