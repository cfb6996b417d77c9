"""Whether the benchmarks themselves can be trusted: gaps, noise, runners and CI's own limits."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from ingest.text import counted
from speedstats.answers.facts import bare, kept, retired_families, with_facts
from speedstats.answers.names import describe_families, name_of, named
from speedstats.answers.quantities import day, figure_of, on_day
from speedstats.answers.selection import NO_RUNNER, Selection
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
    """Return the selected measurements of each job's latest runs."""
    return selection.narrow(history.measurements_of(_latest_runs(history, selection)), history, "placed_at")


def _latest_runs(history: History, selection: Selection) -> pl.DataFrame:
    runs = selection.runs(history).drop_nulls("suite_id").filter(is_recent().any().over(_JOB))
    runs = runs.with_columns(age=pl.int_range(pl.len()).reverse().over(_JOB))
    return runs.filter(pl.col("age") < LATEST_RUNS)


def _on_busiest_runner(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("runner").eq_missing(pl.col("runner").mode().sort().first().over("benchmark")))


def noise_table(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Give each benchmark's latest baseline and noise, and the slowdown that one run and two can confirm."""
    latest = _on_busiest_runner(rows.drop_nulls("noise_pct")).sort("place").unique("benchmark", keep="last")
    latest = latest.select("benchmark", "runner", "baseline", "noise_pct")
    latest = with_facts(history, latest, "family", "metric", "unit", "rate", "one_run_pct", "two_runs_pct")
    is_retired = pl.col("family").is_in(retired_families(history, rows["placed_at"].sort().last()))
    return latest.filter(~is_retired).drop("family").sort(-pl.col("noise_pct"), "benchmark")


def tell_detectable(noise: pl.DataFrame) -> str:
    """Say what runs of a typical benchmark can confirm, from the rows of `noise_table`."""
    is_time = pl.col("metric") == "time"  # counts that never vary would flatter the times beside them
    one, two = noise.filter(is_time | ~is_time.any()).select(pl.median("one_run_pct", "two_runs_pct")).row(0)
    if one is None or two is None:
        return "There are too few runs to say how small a slowdown can be detected."
    return f"In a typical benchmark that moves alone, two runs detect {two:,.1f}%, and one run {one:,.1f}%."


def limit_table(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Count how often each limit that the bot prints has failed, the worst first.

    The suggested `limit` passes the busiest runner's ordinary runs, and stops one beyond their noise.
    """
    rows, tables = with_facts(history, _on_busiest_runner(rows), "worse"), []
    for name, (mark, figure) in _LIMITS.items():
        is_usual = ~pl.col("verdict").is_in([Verdict.REGRESSED, Verdict.SUSPECT, Verdict.ENVIRONMENT])
        logs = pl.col(figure).filter(is_usual).log()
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
    limits = pl.concat(tables).sort(
        pl.col("failed") / pl.col("checked"), descending=True, maintain_order=True
    )
    return with_facts(history, limits, "unit", "rate")


def suggested_limit(row: Row) -> str:
    """Write the `limit` of a row of `limit_table`."""
    if row["gate"] != "Time":
        return f"at least {row['limit']:.2f}"
    is_ceiling = (row["limit"] > row["usual"]) != bool(row["rate"])
    return f"at {'most' if is_ceiling else 'least'} {figure_of(row, 'limit')}"


def problems(history: History, selection: Selection | None = None) -> list[Problem]:
    """List what is or was wrong with the selected benchmarks in the selected period, current ones first."""
    return _problems(history, selection) if selection and selection != Selection() else _all_problems(history)


@kept
def _all_problems(history: History) -> list[Problem]:
    return _problems(history, Selection())


def _problems(history: History, selection: Selection) -> list[Problem]:
    runs, rows = selection.runs(history), latest_rows(history, selection)
    if runs.is_empty():
        return []
    flaky = _flaky(history, _latest_runs(history, selection), rows)
    found = [
        *_missing(history, runs, set(selection.benchmarks(history)["family"]), set(flaky["family"])),
        *_flaky_problems(history, flaky),
        *_useless_limits(history, rows),
        *_of_runs(history, runs),
        *(Problem(text, None, True, text) for text in history.unmatched_rules),
    ]
    return sorted(found, key=lambda problem: not problem.is_current)


def _missing(history: History, runs: pl.DataFrame, chosen: set[str], flaky: set[str]) -> Iterator[Problem]:
    """Find the outages that touch some runs, and what else their latest lacks."""
    first_at, last_at = runs["sorted_at"][0], runs["sorted_at"][-1]
    dropped, told = retired_families(history, last_at), set(flaky)
    touches = (
        ((pl.col("since") <= last_at) & (pl.col("until") >= first_at)).fill_null(True) if last_at else True
    )
    for outage in history.outages.filter(touches).iter_rows(named=True):
        goes_on = not outage["until_patch"] or bool(last_at and outage["until"] and outage["until"] > last_at)
        lacking = [name for name in outage["families"] if name in chosen]
        retired = [name for name in lacking if not outage["until_patch"] and name in dropped]
        start = named(outage["since_patch"]) + on_day(outage["since"])
        key = f"missing {bare(outage['since_patch'])} {outage['since_run']}"
        if missing := [name for name in lacking if name not in retired]:
            end = f"until {named(outage['until_patch'])}" if outage["until_patch"] else "until now"
            text = f"Missing for {counted(outage['runs'], 'run')}, from {start} {end}"
            yield Problem(f"{text}: {describe_families(history, missing)}.", outage["since"], goes_on, key)
            told |= set(missing) if goes_on else set()
        if retired:
            text = f"No longer run since {start}: {describe_families(history, retired)}."
            yield Problem(text, outage["since"], False, key)
    # A gap of a few runs is no outage yet. A pull request may lack a benchmark on purpose, so merges count.
    latest = runs.sort(pl.col("merge").is_not_null(), "place").row(-1, named=True)
    if lacking := [name for name in missing_of(history, latest["patch"])[1] if name in chosen - told]:
        names = describe_families(history, lacking)
        text = f"Missing from the latest run, of {named(latest['patch'])}: {names}."
        yield Problem(text, latest["sorted_at"], True, f"lacks {min(lacking)} {_month(latest['sorted_at'])}")


def _flaky(history: History, runs: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Find the benchmarks that come and go, each missing from a `count` of runs `among` its job's latest."""
    runs = runs.filter(~pl.col("only_changes")).select("run_id", "age", "sorted_at", *_JOB)
    seen = with_facts(history, rows.select("run_id", "benchmark").join(runs, on="run_id"), "family")
    age = pl.col("age").unique().sort()
    return (
        seen.group_by(*_JOB, "family")
        .agg(
            gaps=(age.diff() > 1).sum(),
            among=age.max() + 1,
            count=age.max() + 1 - age.len(),
            at=pl.max("sorted_at"),
        )
        .filter(pl.col("gaps") >= _FLAKY_GAPS, pl.col("count") >= _OFTEN_MISSING * pl.col("among"))
        .sort("count", "family", descending=[True, False])
        .unique("family", keep="first", maintain_order=True)
    )


def _flaky_problems(history: History, flaky: pl.DataFrame) -> Iterator[Problem]:
    for (count, among), group in flaky.group_by("count", "among", maintain_order=True):
        families, at = group["family"].to_list(), group["at"][0]
        names = describe_families(history, families)
        text = f"Missing on and off, from {count} of the last {among} runs: {names}."
        yield Problem(text, at, True, f"flaky {min(families)} {_month(at)}")


def _useless_limits(history: History, rows: pl.DataFrame) -> Iterator[Problem]:
    checked, failed = pl.col("checked"), pl.col("failed")
    useless = limit_table(history, rows).filter(checked >= _FEWEST_CHECKS, failed >= _ALWAYS_FAILS * checked)
    for limit in useless.iter_rows(named=True):
        mark = pl.col(_LIMITS[limit["gate"]][0])
        last_pass = pl.col("place").filter(mark == "pass").max().fill_null(-1)
        own = history.measurements.filter(benchmark=limit["benchmark"])
        since = own.filter(pl.col("place") > last_pass, mark == "fail").select(pl.min("placed_at")).item()
        text = (
            f"CI's {limit['gate'].lower()} limit for {name_of(history, limit['benchmark'])} failed in "
            f"{limit['failed']} of its last {limit['checked']} runs, so it cannot catch a slowdown."
        )
        advice = f" Suggested limit: {suggested_limit(limit)}." if limit["limit"] else ""
        yield Problem(text + advice, since, True, f"red {limit['gate']} {limit['benchmark']}")


def _of_runs(history: History, runs: pl.DataFrame) -> Iterator[Problem]:
    """Find the runners that joined later, and what went wrong in the latest runs."""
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
            yield Problem(text, last["sorted_at"], True, f"{key} {_month(last['sorted_at'])}")


def _month(moment: datetime | None) -> str:
    return day(moment)[:7]
