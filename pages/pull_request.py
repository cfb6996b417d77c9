"""Is this pull request or commit slower as it stands, than what, and what is to be done?"""

import polars as pl
import streamlit as st

from ingest.store.reading import read_bodies
from speedstats.answers.assessment import assess, worst_first
from speedstats.answers.facts import bare, with_facts
from speedstats.answers.inbox import Topic, findings_in
from speedstats.answers.moves import moves
from speedstats.answers.public import comparisons_table
from speedstats.answers.scaling import has_batches, of_run
from speedstats.charts.heat import coverage_map
from speedstats.charts.runs import run_by_run
from speedstats.charts.sizes import by_size
from speedstats.outputs import cards, verdicts
from speedstats.outputs.elements import callout
from speedstats.outputs.report import render_report
from speedstats.ui import display, pull_choice, query, router, triage

context = router.begin()
history = context.history
with st.container(horizontal=True):
    heading, words = display.filling("title"), pull_choice.search_box()
if words:
    pull_choice.show_matches(history, words)
patch = pull_choice.chosen_patch(history)
verdict, note = assess(history, patch), context.notes.get(patch)
own, runs = history.measurements.filter(patch=patch), history.runs.filter(patch=patch).sort("run")
with heading:
    display.show(verdicts.heading(verdict))
display.show(verdicts.verdict_box(history, verdict, note))

with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    views = {"What changed": "What changed", "Run by run": "Every benchmark"}
    if has_batches(with_facts(history, own, "batch_size", "metric")):
        views["Against batch size"] = "By batch size"
    view, others = query.switch("view", views)
    with display.filling("views"):
        display.controls(others * bool(len(own)))
    display.to_copy("Report to copy", lambda: render_report(history, verdict, note, context.settings), patch)
    triage.note_form(context, patch, note, "page")
    display.download("Download CSV", lambda: comparisons_table(history, own), f"pr-{bare(patch)}")

if len(verdict.rows):
    if view == "Against batch size":
        for sized in of_run(history, pull_choice.chosen_run(history, patch)):
            display.chart(by_size(history, sized, display.chart_px()))
    else:
        display.chart(
            run_by_run(history, verdict.rows, context.notes, display.chart_px(), every=view == "Run by run")
        )
    with display.card("changes"):
        rows, difference = pull_choice.chosen_comparison(history, verdict)
        display.show(callout(difference) if difference else "", verdicts.changes(history, worst_first(rows)))

for finding in findings_in(history, context.notes, moves(history).filter(patch=patch)):
    if finding.kind not in (Topic.SLOWER, Topic.DRIFT):
        with display.card(f"finding-{finding.kind}"):
            display.show(cards.full(history, finding))
            triage.actions(context, finding, with_note=False)

each_run, offer = query.toggle("coverage", "What each run measured")
display.show(verdicts.coverage(history, verdict, offer))
display.chart(coverage_map(history, patch, display.chart_px()) if each_run else None)

if len(runs):
    numbers = runs["run"].unique(maintain_order=True).to_list()
    if run := query.select(
        "comment", "The raw text of a run", numbers, placeholder="Choose a run", width=200
    ):
        run_id = runs.filter(pl.col("run") == run)["run_id"][0]
        bodies = read_bodies(context.db, context.settings, history.repo, [run_id])
        st.code(bodies.get(run_id, "This run came from a file of results, and has no text."), language=None)
