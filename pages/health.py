"""Can the benchmarks themselves be trusted?"""

import polars as pl
import streamlit as st

from ingest.text import counted
from speedstats.answers import health
from speedstats.answers.facts import with_facts
from speedstats.answers.public import published
from speedstats.charts.small import runs_by_runner
from speedstats.ui import display, filters, grids, prose, router
from speedstats.words.problems import gate_figure, suggested_limit, tell_problem
from speedstats.words.quantities import listed

context = router.begin()
history = context.history
top = st.container()
selection = filters.filter_bar(history)
rows, runs = selection.measurements(history), selection.runs(history)
filters.stop_if_empty(runs, history)

problems = health.problems(history, selection)
current = [tell_problem(history, problem) for problem in problems if problem.is_current]
with top:
    prose.title("Health")
lead = (
    f"{counted(len(current), 'problem')} with the benchmarks now."
    if current
    else "Nothing is wrong with the benchmarks now."
)
prose.callout(lead, "warn" if current else "good", current[:8])
if past := [tell_problem(history, problem) for problem in problems if not problem.is_current]:
    prose.section("Earlier", items=past[:8])

empty = runs.filter(pl.col("suite_id").is_null()).reverse()
latest = f", most recently on {listed(empty['patch'].unique(maintain_order=True)[:3])}" if len(empty) else ""
prose.section(
    "Runners and empty runs", f"{len(empty):,} of {counted(len(runs), 'run')} gave no result{latest}."
)
display.chart(runs_by_runner(history, runs), wide=True)

gates = health.gate_table(history, rows)
if gates["checked"].sum():
    prose.section(
        "Gates",
        f"By each benchmark's last {health.GATE_RUNS} runs. A suggested limit passes "
        "its ordinary runs and stops one beyond their noise.",
    )
    listing = [
        {
            "benchmark": gate["benchmark"],
            "gate": gate["gate"],
            "state": gate["state"],
            "red": f"{gate['failed']} of {gate['checked']}" if gate["checked"] else None,
            "usually": gate["usual"] and gate_figure(gate, "usual"),
            "suggested_limit": suggested_limit(gate),
            "runner": gate["runner"],
        }
        for gate in with_facts(history, gates, "unit", "rate").iter_rows(named=True)
    ]
    grids.table(history, pl.DataFrame(listing, infer_schema_length=None))
    display.download("Download gates", lambda: gates.with_columns(repo=pl.lit(history.repo)), "gates")
else:
    prose.section("Gates", "The bot prints no gates. `speedstats report --check` can serve as one.")

noise = health.noise_table(rows)
prose.section(
    "Noise",
    "One run of one benchmark stands out from this size on. "
    "Several benchmarks or runs together can show less."
    if len(noise)
    else (
        "No benchmark has a baseline yet, so its noise is unknown. More merged pull requests will bring one."
    ),
)
if len(noise):
    grids.table(history, noise)
    display.download("Download CSV", lambda: published(history, noise), "noise")

warnings = history.warnings.join(runs.select("run_id", "patch", "run"), on="run_id", maintain_order="left")
prose.section(
    "Unreadable lines", f"{counted(len(warnings), 'line')} looked like a result and could not be read."
)
if len(warnings):
    grids.table(history, warnings.select("patch", "run", "line_number", "reason", "line").reverse())
