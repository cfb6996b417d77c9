"""Is this pull request or commit slower, than what, and what is to be done?"""

import re

import polars as pl
import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.store.reading import read_bodies
from ingest.text import counted
from speedstats.answers.assessment import assess, with_lasting_changes
from speedstats.answers.facts import bare, is_commit, own_rows, patch_of, with_facts
from speedstats.answers.findings import Topic, findings, note_of
from speedstats.answers.names import patch_heading
from speedstats.answers.public import comparisons_table
from speedstats.answers.scaling import has_batches, of_run
from speedstats.answers.two_runs import ChosenRun, against_baseline, against_run, run_of
from speedstats.charts.heat import coverage_map
from speedstats.charts.panels import MAX_PANELS
from speedstats.charts.runs import run_by_run
from speedstats.charts.sizes import by_size
from speedstats.history.frames import pr_patch
from speedstats.outputs import checkup, report, tables
from speedstats.outputs.elements import callout, card, choice, field, section
from speedstats.ui import display, query, router

NUMBER = re.compile(r"(?:^#|/pull/)(\d{1,10})\b|^(\d{1,10})$", re.ASCII)
COMMIT = re.compile(r"(?:^|/commit/)([0-9a-fA-F]{7,64})$")
OF_ONE_PATCH = "pr commit run against against_run comment coverage"  # parameters that a search drops
PER_PAGE = 50

context = router.begin()
history = context.history


def matching(words: str) -> pl.DataFrame:
    """Find the patches that a number, an address or a hash names, else those with all the words."""
    patches = history.patches.reverse()
    if (number := NUMBER.search(words)) and len(named := patches.filter(pr=int(number[1] or number[2]))):
        return named
    if (commit := COMMIT.search(words)) and len(named := patches.filter(is_commit(commit[1]))):
        return named
    text = pl.concat_str("patch", "title", "author", separator=" ", ignore_nulls=True).str.to_lowercase()
    return patches.filter(text.str.contains(word, literal=True) for word in words.lower().split())


def chosen_patch() -> str:
    """Return the patch that the address names, else the latest. Or list several matches, and stop."""
    if words := query.text("find"):
        if len(matches := matching(words)) == 1:
            return str(matches["patch"][0])
        shown, pages = query.paged(matches.sort("merged_at", descending=True, maintain_order=True), PER_PAGE)
        columns = [tables.patch(patch_heading(history)), tables.words("Title", "title", "long")]
        columns += [tables.words("Author", "author"), tables.date("Merged", "merged_at")]
        advice = "" if len(matches) else "Nothing has those words. Try fewer, or the number."
        table = tables.Table(shown, *columns)
        display.show(card(section(counted(len(matches), "result"), advice), table.html()))
        display.controls(pages)
        st.stop()
    if commit := query.text("commit"):
        return patch_of(history, commit[:64])
    if (pr := query.number("pr")) is not None:
        return pr_patch(pr)
    if asked := query.text("pr"):
        raise SpeedstatsError(f"“{asked[:40]}” is not the number of a pull request. Search for one above.")
    return str(history.runs["patch"][-1])


def chosen_comparison() -> ChosenRun | None:
    """Return the run and the comparison that the address asks for, if it asks for any."""
    if not against and other_run is None:
        return None if run is None else against_baseline(run_of(history, patch, run))
    if len(others) != 1:
        raise SpeedstatsError(f"“{against[:40]}” names no single pull request. Give a number or a hash.")
    return against_run(run_of(history, patch, run), run_of(history, others[0], other_run))


def run_list(name: str, label: str, rows: pl.DataFrame, default: str, fewest: int = 2) -> str:
    """Offer the runs of some rows, if there are enough to choose from."""
    runs, asked = [str(run) for run in rows["run"].unique().sort(descending=True)], query.text(name)
    options = {"": default} | {run: run for run in [*runs, asked] if run}
    return choice(name, asked, label, options) if len(runs) >= fewest or asked else ""


def report_text() -> str:
    if chosen:
        return report.render_chosen_run(verdict, chosen, context.settings)
    return report.render_report(verdict, note, context.settings)


with st.container(horizontal=True):
    heading, label = display.filling("title"), "Find by number, title, author or commit"
    display.controls(field("find", query.text("find"), label, replaces=OF_ONE_PATCH, width=310), fit=True)
patch = chosen_patch()
verdict, runs = assess(history, patch), history.runs.filter(patch=patch)
note = note_of(history, context.notes, patch)
run = query.number("run") if query.number("run") in set(verdict.own["run"]) else None
against, other_run = query.text("against"), query.number("against_run")
others = matching(against)["patch"].to_list() if against else [patch]
try:
    chosen, refusal = chosen_comparison(), ""
except SpeedstatsError as error:
    chosen, refusal = None, callout(str(error), "warn")

with heading:
    display.show(report.heading(verdict))
display.show(report.verdict_box(verdict, note))

with display.row():
    views = {"What changed": "Largest changes", "Run by run": "Every benchmark"}
    if has_batches(with_facts(history, verdict.own, "batch_size", "metric")):
        views["Against batch size"] = "By batch size"
    view, view_links = query.switch("view", views)
    with display.filling("views"):
        display.controls(view_links if len(verdict.rows) else "")
    display.to_copy("Report to copy", report_text, patch)
    file_name = f"pr-{bare(patch)}"
    display.download("Download CSV", lambda: comparisons_table(history, own_rows(history, patch)), file_name)

if len(verdict.rows) and view == "Against batch size":
    for workload in of_run(history, run_of(history, patch, run)):
        display.chart(by_size(history, workload, display.chart_px()))
elif len(verdict.rows):
    most, rows = MAX_PANELS if view == "Run by run" else 3, with_lasting_changes(verdict)
    display.chart(run_by_run(history, rows, context.notes, display.chart_px(), most))

if len(verdict.rows) or verdict.aftermath.caused:
    with display.card("changes"):
        display.show(section("What changed"))
        theirs = own_rows(history, others[0]) if len(others) == 1 else verdict.own.clear()
        display.controls(
            run_list("run", "Run", verdict.own, "Latest"),
            field("against", against, "Against", "PR or commit", replaces="against_run", width=130),
            run_list("against_run", "Against run", theirs, "Latest" if against else "None"),
        )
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
display.controls(run_list("comment", "Show the raw text of run", comments, "None", fewest=1))
for run_id in runs.filter(run=query.number("comment") or 0)["run_id"][:1]:
    bodies = read_bodies(context.db, context.settings, history.repo, [run_id])
    st.code(bodies.get(run_id, "This run came from a file of results, and has no text."), language=None)
