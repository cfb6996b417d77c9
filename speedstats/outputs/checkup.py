"""The health of the benchmarks themselves: problems, noise, gates and unreadable lines."""

import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.facts import with_facts
from speedstats.answers.health import GATE_RUNS, Problem
from speedstats.answers.names import named
from speedstats.answers.problems import gate_figure, suggested_limit, tell_detectable, tell_problem
from speedstats.answers.quantities import listed
from speedstats.history.frames import History
from speedstats.outputs.elements import bullets, callout, card, folded, section
from speedstats.outputs.tables import table


def problems(history: History, found: list[Problem]) -> Markup:
    current = [tell_problem(history, problem) for problem in found if problem.is_current]
    past = [tell_problem(history, problem) for problem in found if not problem.is_current]
    earlier = folded(f"{len(past):,} earlier", bullets(past)) if past else ""
    if current:
        return callout(
            f"{counted(len(current), 'problem')} with the benchmarks now.", "warn", bullets(current), earlier
        )
    return callout("No problem with these benchmarks was found in their latest runs.", "good", earlier)


def empty_runs(runs: pl.DataFrame) -> str:
    empty = runs.filter(pl.col("suite_id").is_null()).reverse()
    latest = listed(map(named, empty["patch"].unique(maintain_order=True)[:3]))
    said = f"{len(empty):,} of {counted(len(runs), 'run')} gave no result"
    return f"{said}, most recently on {latest}." if latest else f"{said}."


def noise(history: History, rows: pl.DataFrame) -> Markup:
    if rows.is_empty():
        return section(
            "Noise", "No benchmark has a baseline yet, so its noise is unknown. More merges will bring one."
        )
    columns = "benchmark two_runs_pct one_run_pct? noise_pct baseline? runner"
    headings = {"two_runs_pct": "Two runs detect", "one_run_pct": "One run detects"}
    return section("Noise", tell_detectable(rows)) + table(history, rows, columns, headings)


def gates(history: History, rows: pl.DataFrame) -> Markup:
    if not rows["checked"].sum():
        return section(
            "Gates", "These benchmarks have no gates. `speedstats report --check` can serve as one."
        )
    listing = [
        gate
        | {
            "red": f"{gate['failed']} of {gate['checked']}" if gate["checked"] else None,
            "usually": gate["usual"] and gate_figure(gate, "usual"),
            "suggested_limit": suggested_limit(gate),
        }
        for gate in with_facts(history, rows, "unit", "rate").iter_rows(named=True)
    ]
    said = f"By the last {GATE_RUNS} runs. A suggested limit stops only a run beyond the noise."
    columns = "benchmark gate state red? usually?? suggested_limit? runner"
    worded, is_absent = pl.DataFrame(listing, infer_schema_length=None), pl.col("checked") == 0
    absent = worded.filter(is_absent)
    rest = (
        folded(f"{len(absent):,} more that could be set", table(history, absent, columns))
        if len(absent)
        else ""
    )
    return section("Gates", said) + table(history, worded.filter(~is_absent), columns) + rest


def unreadable(history: History, runs: pl.DataFrame) -> Markup:
    """Nothing if every line of `runs` was read."""
    lines = history.warnings.join(runs.select("run_id", "patch", "run"), on="run_id", maintain_order="left")
    if lines.is_empty():
        return Markup()
    said = f"{counted(len(lines), 'line')} looked like a result and could not be read."
    return card(
        section("Unreadable lines", said),
        table(history, lines.reverse(), "patch run? line_number?? reason line"),
    )
