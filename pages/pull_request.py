"""Is this pull request or commit slower, than what, and what is to be done?"""

import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.store.reading import read_bodies
from speedstats.answers.assessment import assess, with_lasting_changes
from speedstats.answers.facts import bare, own_rows, with_facts
from speedstats.answers.findings import Topic, findings, note_of
from speedstats.answers.public import comparisons_table
from speedstats.answers.scaling import has_batches, of_run
from speedstats.answers.two_runs import run_of
from speedstats.charts.heat import coverage_map
from speedstats.charts.panels import MAX_PANELS
from speedstats.charts.runs import run_by_run
from speedstats.charts.sizes import by_size
from speedstats.outputs import checkup, report
from speedstats.outputs.elements import callout, section
from speedstats.ui import display, pull_choice, query, router

context = router.begin()
history = context.history
with st.container(horizontal=True):
    heading = display.filling("title")
    pull_choice.search_box()
patch = pull_choice.chosen_patch(history)
verdict, runs = assess(history, patch), history.runs.filter(patch=patch)
note = note_of(history, context.notes, patch)
try:
    chosen, refusal = pull_choice.chosen_comparison(history, verdict), ""
except SpeedstatsError as error:
    chosen, refusal = None, callout(str(error), "warn")


def report_text() -> str:
    if chosen:
        return report.render_chosen_run(verdict, chosen, context.settings)
    return report.render_report(verdict, note, context.settings)


with heading:
    display.show(report.heading(verdict))
display.show(report.verdict_box(verdict, note))

with display.row():
    views = {"What changed": "Largest changes", "Run by run": "Every benchmark"}
    if has_batches(with_facts(history, verdict.own, "batch_size", "metric")):
        views["Against batch size"] = "By batch size"
    view, others = query.switch("view", views)
    with display.filling("views"):
        display.controls(others if len(verdict.rows) else "")
    display.to_copy("Report to copy", report_text, patch)
    file_name = f"pr-{bare(patch)}"
    display.download("Download CSV", lambda: comparisons_table(history, own_rows(history, patch)), file_name)

if len(verdict.rows) and view == "Against batch size":
    for workload in of_run(history, run_of(history, patch, pull_choice.chosen_run(verdict))):
        display.chart(by_size(history, workload, display.chart_px()))
elif len(verdict.rows):
    most, rows = MAX_PANELS if view == "Run by run" else 3, with_lasting_changes(verdict)
    display.chart(run_by_run(history, rows, context.notes, display.chart_px(), most))

if len(verdict.rows) or verdict.aftermath.caused:
    with display.card("changes"):
        display.show(section("What changed"))
        display.controls(*pull_choice.comparison_controls(history, verdict))
        if chosen:
            display.show(callout(chosen.text), report.measured(history, chosen.rows))
        else:
            display.show(refusal, report.what_changed(verdict))

for finding in findings(history, context.notes):
    if finding.patch == patch and finding.kind not in (Topic.DRIFT, Topic.SLOWER):
        display.finding_card(finding, context.settings)

each_run, offer = query.toggle("coverage", "What each run measured")
display.show(report.coverage(verdict, offer), checkup.unreadable(history, runs))
display.chart(coverage_map(history, patch, display.chart_px()) if each_run else None)

comments = runs.filter(from_file=False)
display.controls(pull_choice.run_choice("comment", "Show the raw text of run", comments, "None", fewest=1))
for run_id in runs.filter(run=query.number("comment") or 0)["run_id"][:1]:
    bodies = read_bodies(context.db, context.settings, history.repo, [run_id])
    st.code(bodies.get(run_id, "This run came from a file of results, and has no text."), language=None)
