"""Whether the benchmarks themselves can be trusted: gaps, noise, runners and CI's own limits."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from ingest.text import counted
from speedstats.answers.facts import bare, once_per_history, retired_families, with_facts
from speedstats.answers.names import NO_RUNNER, describe, named
from speedstats.answers.quantities import day, figure_of, on_day
from speedstats.answers.selection import Selection
from speedstats.history.frames import History, Row, Verdict
from speedstats.history.missing import is_recent, missing_of

LATEST_RUNS = 50  # of each job, by which its health is judged

_FEWEST_CHECKS, _ALWAYS_FAILS = 5, 0.95  # a limit is useless if it fails that share of at least so many runs
_OFTEN_EMPTY = 5  # of the latest runs
_OFTEN_MISSING, _FLAKY_GAPS = 0.2, 3  # a flaky benchmark misses that share, and came back so many times
_LIMIT_MADS, _LEAST_MARGIN = 4.5, 0.01  # how far a suggested limit lies from the usual figure
_LIMITS = {"Time": ("time_gate", "value"), "Relative speed": ("speed_gate", "relative_speed")}
_JOB = "suite_id", "runner"


@dataclass(frozen=True)
class Problem:
    text: str
    since: datetime | None
    is_current: bool  # it holds at the end of the chosen period
    key: str  # the same for as long as it lasts. Digests store it, so its form must not change.


def latest_rows(history: History, selection: Selection) -> pl.DataFrame:
    """Return the selected measurements of each job's latest runs, leaving out jobs that ended long ago.

    `age` counts a job's runs backwards: its newest has age 0.
    """
    runs = selection.runs(history).drop_nulls("suite_id").filter(is_recent().any().over(_JOB))
    runs = runs.with_columns(age=pl.int_range(pl.len()).reverse().over(_JOB))
    runs = runs.filter(pl.col("age") < LATEST_RUNS)
    rows = selection.narrow(history.measurements_of(runs), history, "placed_at")
    return rows.join(runs.select("run_id", "age"), on="run_id", maintain_order="left")


def _on_busiest_runner(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("runner").eq_missing(pl.col("runner").mode().sort().first().over("benchmark")))


def noise_table(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each benchmark, with its latest baseline, its noise, and what runs can detect in it."""
    latest = _on_busiest_runner(rows.drop_nulls("noise_pct")).sort("place").unique("benchmark", keep="last")
    latest = latest.select("benchmark", "runner", "baseline", "noise_pct")
    latest = with_facts(history, latest, "family", "metric", "unit", "rate")
    latest = with_facts(history, latest, "next_noise_pct", "one_run_pct", "two_runs_pct")
    latest = latest.with_columns(noise_pct=pl.coalesce("next_noise_pct", "noise_pct"))
    is_retired = pl.col("family").is_in(retired_families(history, rows.select(pl.max("placed_at")).item()))
    return latest.filter(~is_retired).drop("family").sort(-pl.col("noise_pct"), "benchmark")


def tell_detectable(noise: pl.DataFrame) -> str:
    """Say what runs of a typical benchmark can detect, from the rows of `noise_table`."""
    is_time = pl.col("metric") == "time"  # counts that never vary would flatter the times beside them
    one, two = noise.filter(is_time | ~is_time.any()).select(pl.median("one_run_pct", "two_runs_pct")).row(0)
    if one is None or two is None:
        return "There are too few runs to say how small a slowdown can be detected."
    return f"A typical benchmark must get {one:,.1f}% slower to be caught in one run, or {two:,.1f}% in two."


def limit_table(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each limit that the bot prints, with how often it failed, the worst first.

    The suggested `limit` passes the busiest runner's ordinary runs, and stops one beyond their noise.
    """
    rows, tables = with_facts(history, _on_busiest_runner(rows), "worse"), []
    is_ordinary = ~pl.col("verdict").is_in([Verdict.REGRESSED, Verdict.SUSPECT, Verdict.ENVIRONMENT])
    for name, (mark, figure) in _LIMITS.items():
        logs = pl.col(figure).filter(is_ordinary).log()
        margin = (_LIMIT_MADS * (logs - logs.median()).abs().median()).clip(_LEAST_MARGIN)
        worse = pl.first("worse") if figure == "value" else -1
        table = rows.drop_nulls([mark, figure]).group_by("benchmark", "runner", maintain_order=True).agg(
            gate=pl.lit(name),
            checked=pl.len(),
            failed=(pl.col(mark) == "fail").sum(),
            usual=logs.median().exp(),
            limit=pl.when(logs.len() >= _FEWEST_CHECKS).then((logs.median() + worse * margin).exp()),
        )  # fmt: skip
        tables.append(table)
    limits = with_facts(history, pl.concat(tables), "unit", "rate")
    return limits.sort(pl.col("failed") / pl.col("checked"), descending=True, maintain_order=True)


def suggested_limit(row: Row) -> str:
    """Write the `limit` of a row of `limit_table`."""
    if row["gate"] != "Time":
        return f"at least {row['limit']:.2f}"
    is_ceiling = (row["limit"] > row["usual"]) != bool(row["rate"])
    return f"at {'most' if is_ceiling else 'least'} {figure_of(row, 'limit')}"


def problems(history: History, selection: Selection | None = None) -> list[Problem]:
    """List what is or was wrong with the selected benchmarks in the selected period, current ones first."""
    return _problems(history, selection) if selection and selection != Selection() else _all_problems(history)


@once_per_history
def _all_problems(history: History) -> list[Problem]:
    return _problems(history, Selection())


def _problems(history: History, selection: Selection) -> list[Problem]:
    runs, rows = selection.runs(history), latest_rows(history, selection)
    if runs.is_empty():
        return []
    found = [
        *_missing(history, selection, _flaky(history, rows)),
        *_useless_limits(history, rows),
        *_of_runs(history, runs),
        *(Problem(text, None, True, text) for text in history.unmatched_rules),
    ]
    return sorted(found, key=lambda problem: not problem.is_current)


def _missing(history: History, selection: Selection, flaky: pl.DataFrame) -> Iterator[Problem]:
    """Find the outages of the selected period, what else its latest run lacks, and what comes and goes."""
    runs, chosen = selection.runs(history), set(selection.benchmarks(history)["family"])
    first_at, last_at = runs["sorted_at"][0], runs["sorted_at"][-1]
    retired_now, told = retired_families(history, last_at), set(flaky["family"])
    touches = (pl.col("since") <= last_at) & (pl.col("until") >= first_at) if last_at else pl.lit(True)
    for outage in history.outages.filter(touches.fill_null(True)).iter_rows(named=True):
        goes_on = not outage["until_patch"] or bool(last_at and outage["until"] and outage["until"] > last_at)
        lacking = chosen.intersection(outage["families"])
        retired = set() if outage["until_patch"] else lacking & retired_now
        start = named(outage["since_patch"]) + on_day(outage["since"])
        key = f"missing {bare(outage['since_patch'])} {outage['since_run']}"
        if missing := lacking - retired:
            end = named(outage["until_patch"]) if outage["until_patch"] else "now"
            text = f"Missing for {counted(outage['runs'], 'run')}, from {start} until {end}"
            yield Problem(f"{text}: {describe(history, *missing)}.", outage["since"], goes_on, key)
            told |= missing if goes_on else set()
        if retired:
            text = f"No longer run since {start}: {describe(history, *retired)}."
            yield Problem(text, outage["since"], False, key)
    # A gap of a few runs is no outage yet. A pull request may lack a benchmark on purpose, so merges count.
    latest = runs.sort(pl.col("merge").is_not_null(), "place").row(-1, named=True)
    if lacking := chosen.intersection(missing_of(history, latest["patch"])[1]) - told:
        text = f"Missing from the latest run, of {named(latest['patch'])}: {describe(history, *lacking)}."
        yield _monthly(text, latest["sorted_at"], f"lacks {min(lacking)}")
    for (absent, among), group in flaky.group_by("absent", "among", maintain_order=True):
        text = f"Missing on and off, from {absent} of the last {among} runs"
        names = group["family"].to_list()
        yield _monthly(f"{text}: {describe(history, *names)}.", group["sorted_at"][0], f"flaky {min(names)}")


def _flaky(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each family that comes and goes. It was missing from `absent` of the last `among` runs.

    `rows` are those of `latest_rows`. A family that is flaky in several jobs gets the row of the worst.
    """
    facts = "family", "only_changes", "sorted_at", *_JOB
    seen = with_facts(history, rows.select("run_id", "benchmark", "age"), *facts).filter(only_changes=False)
    ages = pl.col("age").unique().sort()  # of the runs that had the family
    runs_since_first = ages.max() + 1
    counts = seen.group_by(*_JOB, "family").agg(
        pl.max("sorted_at"),
        gaps=(ages.diff() > 1).sum(),
        among=runs_since_first,
        absent=runs_since_first - ages.len(),
    )
    flaky = counts.filter(pl.col("gaps") >= _FLAKY_GAPS, pl.col("absent") >= _OFTEN_MISSING * pl.col("among"))
    return flaky.sort(-pl.col("absent"), "family").unique("family", keep="first", maintain_order=True)


def _useless_limits(history: History, rows: pl.DataFrame) -> Iterator[Problem]:
    checked, failed = pl.col("checked"), pl.col("failed")
    useless = limit_table(history, rows).filter(checked >= _FEWEST_CHECKS, failed >= _ALWAYS_FAILS * checked)
    for limit in useless.iter_rows(named=True):
        mark = pl.col(_LIMITS[limit["gate"]][0])
        last_pass = pl.col("place").filter(mark == "pass").max().fill_null(-1)
        own = history.measurements.filter(benchmark=limit["benchmark"])
        since = own.filter(pl.col("place") > last_pass, mark == "fail").select(pl.min("placed_at")).item()
        what = f"CI's {limit['gate'].lower()} limit for {describe(history, limit['benchmark'])}"
        text = f"{what} failed in {limit['failed']} of its last {limit['checked']} runs, so it is useless."
        advice = f" Suggested limit: {suggested_limit(limit)}." if limit["limit"] else ""
        yield Problem(text + advice, since, True, f"red {limit['gate']} {limit['benchmark']}")


def _of_runs(history: History, runs: pl.DataFrame) -> Iterator[Problem]:
    """Find the runners that joined later, and whether the latest runs were empty or could not be read."""
    firsts = history.runs.drop_nulls("suite_id").unique("runner", keep="first", maintain_order=True)
    joined = firsts.filter(pl.col("patch") != pl.first("patch")).join(runs, on="run_id", how="semi")
    for run in joined.iter_rows(named=True):
        runner = run["runner"] or NO_RUNNER
        text = f"A new runner first ran on {named(run['patch'])}: {runner}."
        advice = " If it is an old one under a new name, add it to runner_aliases in the settings."
        yield Problem(text + advice, run["sorted_at"], False, f"runner {runner}")
    latest = runs.tail(LATEST_RUNS)
    empty = latest.filter(pl.col("suite_id").is_null(), only_changes=False)
    unread = latest.join(history.warnings, on="run_id", how="semi", maintain_order="left")
    for troubled, least, what, key in (
        (empty, min(_OFTEN_EMPTY, len(latest) // 2 + 1), "no result", "are empty"),
        (unread, 1, "lines that could not be read", "have lines that could not be read"),
    ):
        if len(troubled) >= least:
            last = troubled.row(-1, named=True)
            when = f"most recently run {last['run']} of {named(last['patch'])}"
            text = f"{len(troubled)} of the last {len(latest)} runs had {what}, {when}."
            yield _monthly(text, last["sorted_at"], key)


def _monthly(text: str, at: datetime | None, key: str) -> Problem:
    """Make a current problem with no clear start, which a digest tells once a month."""
    return Problem(text, at, True, f"{key} {day(at)[:7]}")
