"""The Health page's parts: problems, noise, CI's limits and unreadable lines."""

import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.health import LATEST_RUNS, Problem, suggested_limit
from speedstats.answers.names import named, patch_heading
from speedstats.answers.quantities import listed
from speedstats.history.frames import History, Row
from speedstats.outputs import tables
from speedstats.outputs.elements import bullets, callout, card, folded, section

_HOPELESS_PCT = 10_000


def problems(found: list[Problem]) -> Markup:
    current = [problem.text for problem in found if problem.is_current]
    past = [problem.text for problem in found if not problem.is_current]
    count = counted(len(current), "problem") if current else "No problem was found"
    earlier = folded(f"{len(past):,} earlier", bullets(past))
    return callout(f"{count} in the latest runs.", "warn" if current else "good", bullets(current), earlier)


def empty_runs(runs: pl.DataFrame) -> str:
    empty = runs.filter(pl.col("suite_id").is_null()).reverse()
    latest = listed(map(named, empty["patch"].unique(maintain_order=True)[:3]))
    said = f"{len(empty):,} of {counted(len(runs), 'run')} gave no result"
    return f"{said}, most recently on {latest}." if latest else ""


def noise(history: History, rows: pl.DataFrame) -> Markup:
    def least(heading: str, field: str) -> tables.Column:
        def write(row: Row) -> str:
            return f"{row[field]:,.1f}%" if row[field] < _HOPELESS_PCT else "too noisy"

        return tables.custom(heading, field, write, "figure")

    return tables.Table(
        rows,
        tables.benchmark(),
        tables.figure("Baseline", "baseline"),
        tables.number("Noise", "noise_pct", "{:,.1f}%"),
        least("Least slowdown caught in two runs", "two_runs_pct"),
        least("In one run", "one_run_pct"),
        history=history,
    ).html()


def limits(history: History, rows: pl.DataFrame) -> Markup:
    said = f"The bot's own pass and fail marks in the last {LATEST_RUNS} runs."
    table = tables.Table(
        rows,
        tables.benchmark(),
        tables.words("Limit on", "gate"),
        tables.custom("Failed", "failed", lambda row: f"{row['failed']} of {row['checked']}", "figure"),
        tables.custom("Suggested limit", "limit", suggested_limit, "figure"),
        history=history,
    )
    return section("CI limits", f"{said} A suggested limit fails only a run beyond the noise.") + table.html()


def unreadable(history: History, runs: pl.DataFrame) -> Markup:
    """List the lines of some runs that could not be read, if there are any."""
    lines = history.warnings.join(runs, on="run_id", how="semi", maintain_order="left")
    said = f"{counted(len(lines), 'line')} looked like a result and could not be read."
    table = tables.Table(
        lines.reverse(),
        tables.patch(patch_heading(history)),
        tables.number("Run", "run"),
        tables.number("Line", "line_number"),
        tables.words("Why", "reason", "long"),
        tables.words("Text", "line", "long"),
        most=100,
        history=history,
    )
    return card(section("Unreadable lines", said), table.html()) if len(lines) else Markup()
