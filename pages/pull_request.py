"""Is this pull request slower as it stands, than what, and can that be trusted?"""

import polars as pl
import streamlit as st

from ingest.store.reading import read_bodies
from speedstats.answers.assessment import assess, worst_first
from speedstats.answers.facts import bare, with_facts
from speedstats.answers.inbox import Topic, findings
from speedstats.answers.public import comparisons_table
from speedstats.answers.selection import Selection
from speedstats.charts import pull as charts
from speedstats.charts.heat import coverage_map
from speedstats.history.frames import Standing
from speedstats.outputs.report import render_report
from speedstats.ui import display, grids, prose, pull_choice, router, triage
from speedstats.words.names import reference_name, subject_name
from speedstats.words.quantities import day, listed
from speedstats.words.reasons import headline, reasons

TONES: dict[str, prose.Tone] = {
    Standing.SLOWER: "bad",
    Standing.MIXED: "bad",
    Standing.FASTER: "good",
    Standing.RUN_AGAIN: "warn",
}
COLUMNS = (
    "benchmark", "verdict", "baseline", "value", "change_pct", "noise_pct", "reference",
    "reference_change_pct", "relative_speed", "time_gate", "speed_gate",
)  # fmt: skip

context = router.begin()
history = context.history
patch = pull_choice.chosen_patch(history)
verdict = assess(history, patch)
pull, own, runs = (
    verdict.patch,
    history.measurements.filter(patch=patch),
    history.runs.filter(patch=patch).sort("run"),
)

state = f"merged {day(pull['merged_at'])}" if pull["merged_at"] else pull["state"]
facts = [state, pull["author"] and f"by {pull['author']}", f"{len(runs)} run{'s' * (len(runs) != 1)}"]
prose.title(f"{patch} {pull['title'] or ''}", " · ".join(filter(None, facts)))
prose.callout(headline(history, verdict), TONES.get(verdict.standing, "plain"), reasons(history, verdict))
for finding in findings(history, context.notes, Selection(first_pr=pull["pr"], last_pr=pull["pr"])):
    if finding.kind != Topic.SLOWER:
        prose.prose(prose.element("p", prose.tag("On the main line"), triage.story(context, finding)))
if patch in context.notes:
    prose.prose(triage.note_line(context.notes[patch]))

with st.container(horizontal=True):
    if pull["url"]:
        st.link_button("Open on GitHub", pull["url"], icon=":material/open_in_new:")
    display.download("Download CSV", lambda: comparisons_table(history, own), f"pr-{bare(patch)}")
    with st.popover("Report to copy", icon=":material/content_copy:"):
        report = render_report(history, verdict, context.notes.get(patch), context.settings)
        st.code(report, language=None, height=360, width=640)
    triage.note_form(context, patch, "page")

if len(own):
    # Only the open tab is drawn, which keeps the verdict quick.
    views = ["What changed", "Run by run"] + ["Against batch size"] * (
        with_facts(history, own, "batch_size")["batch_size"].drop_nulls().n_unique() > 1
    )
    changed, by_run, *by_size = st.tabs(views, key="view", bind="query-params", on_change="rerun")
    if by_run.open:
        with by_run:
            note = "Grey points are other pull requests of those days; click one to open it."
            display.chart(charts.run_by_run(history, own, context.notes), note, clickable=True, wide=True)
    elif by_size and by_size[0].open:
        with by_size[0]:
            display.chart(charts.by_batch_size(history, pull_choice.chosen_run(history, patch)), wide=True)
    else:
        with changed:
            rows, difference = pull_choice.chosen_comparison(history, patch)
            if difference:
                prose.callout(difference)
            with st.container(horizontal=True, gap="medium"):
                if grid := charts.change_map(history, rows):
                    with st.container(key="half-map"):
                        display.chart(
                            grid,
                            f"Change in {subject_name(history)}'s time. "
                            "Pale is within noise; n/a has no baseline.",
                        )
                if bars := charts.change_bars(history, rows):
                    with st.container(key="half-bars"):
                        control = (
                            f"It was the machine if {reference_name(history)} follows in most benchmarks."
                        )
                        display.chart(bars, control if history.has_reference else "")
            grids.table(history, worst_first(rows).select(COLUMNS))

empty = runs.filter(pl.col("suite_id").is_null())["run"]
prose.section("Did everything run?", f"Empty: run {listed(map(str, empty), 12)}." if len(empty) else "")
display.chart(
    coverage_map(history, patch),
    "Runs go across. ● is measured, ✕ is missing, and ? could not be read.",
    wide=True,
)
if len(warnings := history.warnings.join(runs, on="run_id", maintain_order="left")):
    grids.table(history, warnings.select("run", "line_number", "reason", "line"))
if len(notices := history.notices.filter(pl.col("pr") == pull["pr"])):
    failures = (
        f"{job} failed after run {run}." if run else f"{job} failed before the first run."
        for job, run in notices.select("job", "after_run").iter_rows()
    )
    prose.section("CI failures that the bot reported", items=failures)

if len(runs):
    prose.section("Raw comments")
    run = st.selectbox(
        "Comment of run",
        runs["run"],
        None,
        placeholder="Choose a run",
        key="comment",
        bind="query-params",
        width=200,
    )
    if run:
        run_id = runs.filter(run=run)["run_id"][0]
        bodies = read_bodies(context.db, context.settings, history.repo, [run_id])
        st.code(bodies.get(run_id, ""), language=None)
