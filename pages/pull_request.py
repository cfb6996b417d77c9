"""Is this pull request slower as it stands, than what, and can that be trusted?"""

import polars as pl
import streamlit as st

from ingest.reading import read_bodies
from speedstats.assessment import assess, worst_first
from speedstats.charts import pull as charts
from speedstats.charts.heat import coverage_map
from speedstats.export import comparisons_table
from speedstats.inbox import findings
from speedstats.report import render_report
from speedstats.selection import Selection
from speedstats.ui import display, pull_choice, router, tables, text, triage
from speedstats.wording import day, listed

TONES: dict[str, text.Tone] = {"slower": "bad", "mixed": "bad", "faster": "good", "run again": "warn"}
COLUMNS = (
    "benchmark", "verdict", "baseline_ms", "subject_ms", "change_pct", "noise_pct", "reference_ms",
    "reference_change_pct", "relative_speed", "time_gate", "speed_gate",
)  # fmt: skip

context = router.begin()
history = context.history
pr = pull_choice.chosen_pr(history)
verdict = assess(history, pr)
pull, own, runs = verdict.pull, history.comparisons.filter(pr=pr), history.runs.filter(pr=pr).sort("run")

state = f"merged {day(pull['merged_at'])}" if pull["merged_at"] else pull["state"]
facts = [state, pull["author"] and f"by {pull['author']}", f"{len(runs)} run{'s' * (len(runs) != 1)}"]
text.title(f"#{pr} {pull['title'] or ''}", " · ".join(filter(None, facts)))
text.callout(verdict.headline, TONES.get(verdict.standing, "plain"), verdict.reasons)
for finding in findings(history, context.notes, Selection(first_pr=pr, last_pr=pr)):
    if finding.kind != "slower":
        text.prose(f"<p>{text.tag('On the main line')}{triage.story(context, finding)}</p>")
if pr in context.notes:
    text.prose(triage.note_line(context.notes[pr]))

with st.container(horizontal=True):
    if pull["url"]:
        st.link_button("Open on GitHub", pull["url"], icon=":material/open_in_new:")
    display.download("Download CSV", lambda: comparisons_table(history, own), f"pr-{pr}")
    with st.popover("Report to copy", icon=":material/content_copy:"):
        report = render_report(history, verdict, context.notes.get(pr), context.settings)
        st.code(report, language=None, height=360, width=640)
    triage.note_form(context, pr, "page")

if len(own):
    # Only the open tab is drawn, which keeps the verdict quick.
    views = ["What changed", "Run by run"] + ["Against batch size"] * (
        own["batch_size"].drop_nulls().n_unique() > 1
    )
    changed, by_run, *by_size = st.tabs(views, key="view", bind="query-params", on_change="rerun")
    if by_run.open:
        with by_run:
            note = "Grey points are other pull requests of those days; click one to open it."
            display.chart(charts.run_by_run(history, own, context.notes), note, clickable=True, wide=True)
    elif by_size and by_size[0].open:
        with by_size[0]:
            display.chart(charts.by_batch_size(history, pull_choice.chosen_run(history, pr)), wide=True)
    else:
        with changed:
            rows, difference = pull_choice.chosen_comparison(history, pr)
            if difference:
                text.callout(difference)
            with st.container(horizontal=True, gap="medium"):
                if grid := charts.change_map(history, rows):
                    with st.container(key="half-map"):
                        display.chart(
                            grid,
                            f"Change in {history.subject}'s time. Pale is within noise; n/a has no baseline.",
                        )
                if bars := charts.change_bars(history, rows):
                    with st.container(key="half-bars"):
                        control = f"It was the machine if {history.reference} follows in most benchmarks."
                        display.chart(bars, control if history.reference else "")
            tables.table(history, worst_first(rows).select(COLUMNS))

empty = runs.filter(pl.col("suite").is_null())["run"]
text.section("Did everything run?", f"Empty: run {listed(map(str, empty), 12)}." if len(empty) else "")
display.chart(
    coverage_map(history, pr),
    "Runs go across. ● is measured, ✕ is missing, and ? could not be read.",
    wide=True,
)
if len(warnings := history.warnings.filter(pr=pr)):
    tables.table(history, warnings.select("run", "line_number", "reason", "line"))
if len(notices := history.notices.filter(pr=pr)):
    failures = (
        f"{job} failed after run {run}." if run else f"{job} failed before the first run."
        for job, run in notices.select("job", "after_run").iter_rows()
    )
    text.section("CI failures that the bot reported", items=map(text.sentence, failures))

if len(runs):
    text.section("Raw comments")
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
        st.code(read_bodies(context.db, context.settings, history.repo, pr).get(run, ""), language=None)
