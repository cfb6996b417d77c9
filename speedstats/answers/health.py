"""Whether the benchmarks themselves can be trusted: gaps, noise, runners and gates."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from ingest.text import counted
from speedstats.history.frames import History, Row
from speedstats.history.coverage import is_recent
from speedstats.stats.noise import BEYOND_NOISE, MIN_CHANGE
from speedstats.words.names import describe
from speedstats.words.quantities import NO_RUNNER, day, duration

GATE_RUNS = 50  # a gate is judged by this many of the latest runs
MIN_GATE_RUNS = 5

_ALWAYS = 0.95
_OFTEN_RED = 0.25
_OFTEN_EMPTY = 0.1
_NORMAL_MAD = 1.4826


@dataclass(frozen=True)
class Problem:
    key: str  # the same for as long as the problem lasts
    since: datetime | None
    text: str
    is_current: bool


def noise_table(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each benchmark on each runner: its latest baseline, noise, and least detectable change."""
    return (
        rows.select("benchmark", "runner", "place", "placed_at", "baseline_ms", "noise_pct")
        .filter(is_recent())
        .drop_nulls("noise_pct")
        .group_by("benchmark", "runner", maintain_order=True)
        .agg(pl.col("baseline_ms", "noise_pct").get(pl.col("place").arg_max()))
        .with_columns(detectable_pct=(BEYOND_NOISE * pl.col("noise_pct")).clip(100 * MIN_CHANGE))
        .sort("noise_pct", descending=True, maintain_order=True)
    )


def gate_table(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each gate of each benchmark, printed or not; the useless ones first.

    The suggested limit passes the busiest runner's ordinary runs, and stops one beyond their noise.
    """
    recent = (
        rows.select(
            "benchmark",
            "runner",
            "place",
            "placed_at",
            "verdict",
            "subject_ms",
            "relative_speed",
            "time_gate",
            "speed_gate",
        )
        .filter(pl.col("place").rank("ordinal", descending=True).over("benchmark") <= GATE_RUNS)
        .with_columns(
            busiest=pl.col("runner").eq_missing(pl.col("runner").mode().sort().first().over("benchmark"))
        )
        .join(history.benchmarks.select("benchmark"), on="benchmark", maintain_order="right_left")
    )
    gates = [
        _gates(recent, "Time", "time_gate", "subject_ms", 1),
        _gates(recent, "Relative speed", "speed_gate", "relative_speed", -1),
    ]
    share = pl.col("failed") / pl.col("checked")
    state = (
        pl.when(pl.col("checked") == 0).then(pl.lit("absent"))
        .when(pl.col("checked") < MIN_GATE_RUNS).then(pl.lit("too few runs"))
        .when(share >= _ALWAYS).then(pl.lit("always red"))
        .when(share >= _OFTEN_RED).then(pl.lit("often red"))
        .otherwise(pl.lit("mostly green"))
    )  # fmt: skip
    order = pl.Enum(["always red", "often red", "absent", "mostly green", "too few runs"])
    return pl.concat(gates).with_columns(state=state).sort(pl.col("state").cast(order), maintain_order=True)


def _gates(recent: pl.DataFrame, name: str, gate: str, value: str, direction: int) -> pl.DataFrame:
    usual = (
        pl.col(value)
        .filter("busiest", is_recent(), ~pl.col("verdict").is_in(["regressed", "suspect", "environment"]))
        .log()
    )
    noise = _NORMAL_MAD * (usual - usual.median()).abs().median()
    limit = (usual.median() + direction * (BEYOND_NOISE * noise).clip(MIN_CHANGE)).exp()
    return (
        recent.drop_nulls(value)
        .group_by("benchmark", maintain_order=True)
        .agg(
            pl.col("runner").filter("busiest").first(),
            gate=pl.lit(name),
            checked=pl.col(gate).count(),
            failed=(pl.col(gate) == "fail").sum(),
            usual=usual.median().exp(),
            limit=pl.when(usual.len() >= MIN_GATE_RUNS).then(limit),
        )
    )


def suggested_limit(gate: Row) -> str:
    if gate["limit"] is None:
        return "too few runs"
    return f"at most {duration(gate['limit'])}" if gate["gate"] == "Time" else f"at least {gate['limit']:.2f}"


def outage_table(history: History) -> pl.DataFrame:
    """`History.outages` with the times at which each began and ended."""
    outages = history.outages
    for end in ("since", "until"):
        times = history.runs.select(
            pl.col("pr", "run").name.prefix(f"{end}_"), pl.col("sorted_at").alias(end)
        )
        outages = outages.join(times, on=[f"{end}_pr", f"{end}_run"], how="left", maintain_order="left")
    return outages


def problems(history: History, rows: pl.DataFrame) -> list[Problem]:
    """What is or was wrong with the benchmarks of `rows`, current problems first."""
    found = [*_outages(history, set(rows["family"].unique())), *_red_gates(history, rows), *_of_runs(history)]
    return sorted(found, key=lambda problem: not problem.is_current)


def _outages(history: History, families: set[str]) -> list[Problem]:
    found = []
    for outage in outage_table(history).iter_rows(named=True):
        if lacking := families.intersection(outage["families"]):
            names = describe(history.benchmarks.filter(pl.col("family").is_in(lacking)))
            start = f"#{outage['since_pr']} ({day(outage['since'])})"
            runs = counted(outage["runs"], "run")
            ongoing = outage["until_pr"] is None
            text = (
                f"Missing since {start}, for {runs}: {names}."
                if ongoing
                else (
                    f"Missing for {runs}, from {start} until run {outage['until_run']} "
                    f"of #{outage['until_pr']}: {names}."
                )
            )
            found.append(
                Problem(f"missing {outage['since_pr']} {outage['since_run']}", outage["since"], text, ongoing)
            )
    return found


def _red_gates(history: History, rows: pl.DataFrame) -> list[Problem]:
    found = []
    for gate in gate_table(history, rows).filter(state="always red").iter_rows(named=True):
        marks = rows.filter(benchmark=gate["benchmark"]).select(
            "place", "placed_at", mark="time_gate" if gate["gate"] == "Time" else "speed_gate"
        )
        last_pass = pl.col("place").filter(pl.col("mark") == "pass").max().fill_null(-1)
        since = marks.filter(pl.col("place") > last_pass, mark="fail").select(pl.min("placed_at")).item()
        text = (
            f"The {gate['gate'].lower()} gate of {gate['benchmark']} is red in {gate['failed']} of its last "
            f"{gate['checked']} runs, so it tells nobody anything. Suggested limit: {suggested_limit(gate)}."
        )
        found.append(Problem(f"red {gate['gate']} {gate['benchmark']}", since, text, True))
    return found


def _of_runs(history: History) -> list[Problem]:
    """Runners that joined later, and what went wrong in the latest runs."""
    found = []
    firsts = history.runs.drop_nulls("suite").unique("runner", keep="first", maintain_order=True)
    for run in firsts[1:].iter_rows(named=True):
        runner = run["runner"] or NO_RUNNER
        text = (
            f"Another runner, {runner}, first appears in run {run['run']} of #{run['pr']}. It has a baseline "
            "of its own; if it is the same machine, give it an alias in the settings."
        )
        found.append(Problem(f"runner {runner}", run["sorted_at"], text, False))
    latest = history.runs.tail(GATE_RUNS)
    troubles = {
        "are empty": (latest.filter(pl.col("suite").is_null()), _OFTEN_EMPTY * GATE_RUNS),
        "have lines that could not be read": (latest.join(history.warnings, on=["pr", "run"], how="semi"), 1),
    }
    for what, (runs, least) in troubles.items():
        if len(runs) >= least:
            last = runs.sort("place").row(-1, named=True)
            text = (
                f"{len(runs)} of the last {len(latest)} runs {what}, "
                f"most recently run {last['run']} of #{last['pr']}."
            )
            found.append(Problem(f"{what} {day(last['sorted_at'])[:7]}", last["sorted_at"], text, True))
    return found
