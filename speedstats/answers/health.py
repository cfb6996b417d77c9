"""Whether the benchmarks themselves can be trusted: gaps, noise, runners and gates."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, StrEnum, auto

import polars as pl

from speedstats.answers.facts import kept, with_facts
from speedstats.answers.selection import Selection
from speedstats.history.coverage import is_recent
from speedstats.history.frames import History, Row, Verdict
from speedstats.stats.arrays import BEYOND_NOISE, MIN_CHANGE

GATE_RUNS = 50  # a gate is judged by this many of the latest runs
MIN_GATE_RUNS = 5

_ALWAYS_RED, _OFTEN_RED, _OFTEN_EMPTY = 0.95, 0.25, 0.1  # shares of those runs
_OFTEN_MISSING, _FLAKY_GAPS = 0.2, 3  # a flaky benchmark misses that share, and came back so many times
_NORMAL_MAD = 1.4826


class Gate(StrEnum):
    TIME = "Time"
    SPEED = "Relative speed"


class GateState(StrEnum):
    """The least useful first."""

    ALWAYS_RED = "always red"
    OFTEN_RED = "often red"
    ABSENT = "absent"
    MOSTLY_GREEN = "mostly green"
    TOO_FEW_RUNS = "too few runs"


class Trouble(Enum):
    """Each with the `facts` that its problem has."""

    OUTAGE = auto()  # a row of `History.outages`
    RETIRED = auto()  # the same
    FLAKY = auto()  # its `families`, and the `count` of runs that lack them `among` the latest
    RED_GATE = auto()  # a row of `gate_table`
    NEW_RUNNER = auto()  # its first run
    EMPTY_RUNS = auto()  # the last such run, and their `count` `among` the latest
    UNREAD_LINES = auto()  # the same


@dataclass(frozen=True)
class Problem:
    trouble: Trouble
    since: datetime | None
    is_current: bool
    facts: Row


_MARKS = {Gate.TIME: "time_gate", Gate.SPEED: "speed_gate"}


def noise_table(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each benchmark on each runner: its latest baseline and noise, and what runs can detect."""
    return (
        rows.select("benchmark", "runner", "place", "placed_at", "baseline", "noise_pct")
        .filter(is_recent())
        .drop_nulls("noise_pct")
        .group_by("benchmark", "runner", maintain_order=True)
        .agg(pl.col("baseline", "noise_pct").get(pl.col("place").arg_max()))
        .pipe(lambda latest: with_facts(history, latest, "metric", "one_run_pct", "two_runs_pct"))
        .sort("noise_pct", descending=True, maintain_order=True)
    )


def gate_table(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each gate of each benchmark, printed or not; the useless ones first.

    The suggested limit passes the busiest runner's ordinary runs, and stops one beyond their noise.
    """
    columns = "benchmark", "runner", "place", "placed_at", "verdict", "value", "relative_speed"
    busiest = pl.col("runner").mode().sort().first().over("benchmark")
    recent = (
        rows.select(*columns, *_MARKS.values())
        .filter(pl.col("place").rank("ordinal", descending=True).over("benchmark") <= GATE_RUNS)
        .with_columns(busiest=pl.col("runner").eq_missing(busiest))
        .join(history.benchmarks.select("benchmark", "worse"), on="benchmark", maintain_order="right_left")
    )
    gates = [
        _gates(recent, Gate.TIME, "value", pl.first("worse")),
        _gates(recent, Gate.SPEED, "relative_speed", pl.lit(-1)),
    ]
    share = pl.col("failed") / pl.col("checked")
    state = (
        pl.when(pl.col("checked") == 0).then(pl.lit(GateState.ABSENT))
        .when(pl.col("checked") < MIN_GATE_RUNS).then(pl.lit(GateState.TOO_FEW_RUNS))
        .when(share >= _ALWAYS_RED).then(pl.lit(GateState.ALWAYS_RED))
        .when(share >= _OFTEN_RED).then(pl.lit(GateState.OFTEN_RED))
        .otherwise(pl.lit(GateState.MOSTLY_GREEN))
    )  # fmt: skip
    return (
        pl.concat(gates).with_columns(state=state.cast(pl.Enum(GateState))).sort("state", maintain_order=True)
    )


def _gates(recent: pl.DataFrame, gate: Gate, value: str, worse: pl.Expr) -> pl.DataFrame:
    unusual = pl.col("verdict").is_in([Verdict.REGRESSED, Verdict.SUSPECT, Verdict.ENVIRONMENT])
    usual = pl.col(value).filter("busiest", is_recent(), ~unusual).log()
    noise = _NORMAL_MAD * (usual - usual.median()).abs().median()
    limit = (usual.median() + worse * (BEYOND_NOISE * noise).clip(MIN_CHANGE)).exp()
    return (
        recent.drop_nulls(value)
        .group_by("benchmark", maintain_order=True)
        .agg(
            pl.col("runner").filter("busiest").first(),
            gate=pl.lit(gate.value),
            checked=pl.col(_MARKS[gate]).count(),
            failed=(pl.col(_MARKS[gate]) == "fail").sum(),
            usual=usual.median().exp(),
            limit=pl.when(usual.len() >= MIN_GATE_RUNS).then(limit),
        )
    )


def problems(history: History, selection: Selection | None = None) -> list[Problem]:
    """What is or was wrong with the chosen benchmarks, current problems first.

    They are facts of the whole history, whatever period is chosen: a run that lacks a benchmark has no row.
    """
    selection = (selection or Selection()).at_any_time()
    return _all_problems(history) if selection == Selection() else _problems(history, selection)


@kept
def _all_problems(history: History) -> list[Problem]:
    return _problems(history, Selection())


def _problems(history: History, selection: Selection) -> list[Problem]:
    families, rows = set(selection.benchmarks(history)["family"]), selection.measurements(history)
    found = [
        *_outages(history, families),
        *_flaky(history, selection.runs(history), rows),
        *_red_gates(history, rows),
        *_of_runs(history),
    ]
    return sorted(found, key=lambda problem: not problem.is_current)


def _outages(history: History, families: set[str]) -> Iterator[Problem]:
    """One that goes on is a retirement, and no problem, once runs are no longer expected to have it."""
    periods = history.expectations
    expected = set(
        periods.filter(pl.col("until") >= history.newest_at if history.newest_at else True)["family"]
    )
    for outage in history.outages.iter_rows(named=True):
        lacking, goes_on = (
            [name for name in outage["families"] if name in families],
            not outage["until_patch"],
        )
        retired = [name for name in lacking if goes_on and name not in expected]
        if missing := [name for name in lacking if not goes_on or name in expected]:
            yield Problem(Trouble.OUTAGE, outage["since"], goes_on, outage | {"families": missing})
        if retired:
            yield Problem(Trouble.RETIRED, outage["since"], False, outage | {"families": retired})


def _flaky(history: History, runs: pl.DataFrame, rows: pl.DataFrame) -> Iterator[Problem]:
    """Benchmarks that come and go in the latest runs of their job."""
    job = "suite_id", "runner"
    latest = (
        runs.filter(pl.col("suite_id").is_not_null(), ~pl.col("only_changes"), is_recent())
        .select("run_id", *job, "sorted_at", nth=pl.int_range(pl.len()).over(job), total=pl.len().over(job))
        .filter(pl.col("nth") >= pl.col("total") - GATE_RUNS)
    )
    seen = with_facts(history, rows.select("run_id", "benchmark").join(latest, on="run_id"), "family")
    counts = (
        seen.unique(["run_id", "family"])
        .sort("nth")
        .group_by(*job, "family", maintain_order=True)
        .agg(
            gaps=(pl.col("nth").diff() > 1).sum(),
            among=pl.first("total") - pl.min("nth"),
            count=pl.first("total") - pl.min("nth") - pl.len(),
            at=pl.max("sorted_at"),
        )
        .filter(pl.col("gaps") >= _FLAKY_GAPS, pl.col("count") >= _OFTEN_MISSING * pl.col("among"))
        .sort("count", "family", descending=[True, False])
        .unique("family", keep="first", maintain_order=True)
    )
    for group in counts.partition_by("count", "among"):
        facts: Row = group.row(0, named=True) | {"families": group["family"].to_list()}
        yield Problem(Trouble.FLAKY, facts["at"], True, facts)


def _red_gates(history: History, rows: pl.DataFrame) -> Iterator[Problem]:
    red = gate_table(history, rows).filter(state=GateState.ALWAYS_RED)
    for gate in with_facts(history, red, "unit", "rate").iter_rows(named=True):
        mark = pl.col(_MARKS[gate["gate"]])
        last_pass = pl.col("place").filter(mark == "pass").max().fill_null(-1)
        failed = rows.filter(benchmark=gate["benchmark"]).filter(pl.col("place") > last_pass, mark == "fail")
        yield Problem(Trouble.RED_GATE, failed.select(pl.min("placed_at")).item(), True, gate)


def _of_runs(history: History) -> Iterator[Problem]:
    """Runners that joined later, and what went wrong in the latest runs."""
    firsts = history.runs.drop_nulls("suite_id").unique("runner", keep="first", maintain_order=True)
    for run in firsts.filter(pl.col("patch") != pl.first("patch")).iter_rows(named=True):
        yield Problem(Trouble.NEW_RUNNER, run["sorted_at"], False, run)
    latest = history.runs.tail(GATE_RUNS)
    troubles = {
        Trouble.EMPTY_RUNS: (
            latest.filter(pl.col("suite_id").is_null(), only_changes=False),
            min(_OFTEN_EMPTY * GATE_RUNS, len(latest) // 2 + 1),
        ),
        Trouble.UNREAD_LINES: (latest.join(history.warnings, on="run_id", how="semi"), 1),
    }
    for trouble, (runs, least) in troubles.items():
        if len(runs) >= least:
            last = runs.sort("place").row(-1, named=True)
            yield Problem(trouble, last["sorted_at"], True, last | {"count": len(runs), "among": len(latest)})
