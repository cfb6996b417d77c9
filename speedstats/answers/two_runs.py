"""One run in place of those that decide a verdict, against its baseline or against any other run."""

from dataclasses import dataclass

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.text import counted
from speedstats.answers.assessment import worst_first
from speedstats.answers.facts import own_rows, with_facts
from speedstats.answers.levels import change_pct
from speedstats.answers.names import named, runner_name
from speedstats.history.frames import History


@dataclass(frozen=True)
class ChosenRun:
    rows: pl.DataFrame  # measurements; against another run, that is their baseline, and they have no verdict
    text: str


def run_of(history: History, patch: str, run: int | None) -> pl.DataFrame:
    """Return the measurements of a run; with None, of the patch's latest that has any."""
    rows = own_rows(history, patch).filter(pl.col("run") == (pl.max("run") if run is None else run))
    if rows.is_empty():
        what = "No run" if run is None else f"No run {run}"
        raise SpeedstatsError(f"{what} of {named(patch)} has results. Choose another.")
    return with_facts(history, rows, "worse", "unit", "rate")


def against_baseline(rows: pl.DataFrame) -> ChosenRun:
    return ChosenRun(worst_first(rows), f"Run {_which(rows)} against its baseline.")


def against_run(rows: pl.DataFrame, other: pl.DataFrame) -> ChosenRun:
    """Compare two runs. They prove too little for a verdict."""
    theirs = other.select("benchmark", other_runner="runner", baseline="value", other_reference="reference")
    shared = rows.drop("baseline").join(theirs, on="benchmark")
    if shared.is_empty():
        raise SpeedstatsError("Those two runs have no benchmark in common. Choose another.")
    # Where one comment holds the jobs of several runners, each is compared with the same runner's.
    is_alike = pl.col("runner").eq_missing(pl.col("other_runner"))
    shared = shared.filter(is_alike | ~is_alike.any().over("benchmark")).with_columns(
        change_pct=change_pct(pl.col("baseline"), pl.col("value")),
        reference_change_pct=change_pct(pl.col("other_reference"), pl.col("reference")),
        verdict=None,
    )
    said = [f"Run {_which(rows)} against run {_which(other)}. Two single runs get no verdict."]
    if len(apart := shared.filter(~is_alike)):
        runners = " and ".join(map(runner_name, apart.select("runner", "other_runner").row(0)))
        said.append(f"They ran on different runners ({runners}), so this says little about the code.")
    if unshared := len({*rows["benchmark"]} ^ {*other["benchmark"]}):
        said.append(f"{counted(unshared, 'benchmark')} ran in only one of them.")
    return ChosenRun(shared.sort(-pl.col("change_pct").abs(), "benchmark"), " ".join(said))


def _which(rows: pl.DataFrame) -> str:
    return f"{rows['run'][0]} of {named(rows['patch'][0])}"
