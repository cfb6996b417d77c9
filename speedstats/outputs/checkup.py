"""The health of the benchmarks themselves: problems, noise, CI's limits and unreadable lines."""

import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.health import LATEST_RUNS, Problem, suggested_limit
from speedstats.answers.names import named, patch_heading
from speedstats.answers.quantities import listed
from speedstats.history.frames import History
from speedstats.outputs import tables
from speedstats.outputs.elements import bullets, callout, card, folded, section
from speedstats.outputs.tables import Table

_MOST_LINES = 100


def problems(found: list[Problem]) -> Markup:
    current = [problem.text for problem in found if problem.is_current]
    past = [problem.text for problem in found if not problem.is_current]
    earlier = folded(f"{len(past):,} earlier", bullets(past)) if past else ""
    if current:
        return callout(
            f"{counted(len(current), 'problem')} in the latest runs.", "warn", bullets(current), earlier
        )
    return callout("No problem was found in the latest runs.", "good", earlier)


def empty_runs(runs: pl.DataFrame) -> str:
    empty = runs.filter(pl.col("suite_id").is_null()).reverse()
    latest = listed(map(named, empty["patch"].unique(maintain_order=True)[:3]))
    said = f"{len(empty):,} of {counted(len(runs), 'run')} gave no result"
    return f"{said}, most recently on {latest}." if latest else ""


def noise(rows: pl.DataFrame) -> Markup:
    return Table(
        rows,
        tables.benchmark(),
        tables.figure("Baseline", "baseline"),
        tables.number("Noise", "noise_pct", "{:,.1f}%"),
        tables.number("Two runs detect", "two_runs_pct", "{:,.1f}%"),
        tables.number("One run detects", "one_run_pct", "{:,.1f}%"),
    ).html()


def limits(rows: pl.DataFrame) -> Markup:
    said = f"The bot's own pass and fail marks in the last {LATEST_RUNS} runs."
    table = Table(
        rows,
        tables.benchmark(),
        tables.words("Limit on", "gate"),
        tables.custom("Failed", "failed", lambda row: f"{row['failed']} of {row['checked']}", "figure"),
        tables.custom("Suggested limit", "limit", suggested_limit, "figure"),
    )
    return section("CI limits", f"{said} A suggested limit fails only a run beyond the noise.") + table.html()


def unreadable(history: History, runs: pl.DataFrame) -> Markup:
    """List the lines of some runs that could not be read, if there are any."""
    lines = history.warnings.join(runs.select("run_id", "patch", "run"), on="run_id", maintain_order="left")
    said = f"{counted(len(lines), 'line')} looked like a result and could not be read."
    table = Table(
        lines.reverse(),
        tables.patch(patch_heading(history)),
        tables.number("Run", "run"),
        tables.number("Line", "line_number"),
        tables.words("Why", "reason", "long"),
        tables.words("Text", "line", "long"),
        most=_MOST_LINES,
    )
    return card(section("Unreadable lines", said), table.html()) if len(lines) else Markup()
