"""What needs a person, and what costs most?"""

from dataclasses import replace

import streamlit as st

from ingest.errors import SpeedstatsError
from speedstats.answers.findings import (
    Finding,
    Topic,
    findings,
    findings_table,
    open_findings,
    rows_of,
    tally,
)
from speedstats.answers.names import address, branch_name
from speedstats.answers.public import published
from speedstats.answers.selection import Selection
from speedstats.history.notes import STATUSES, notes_table
from speedstats.outputs import cards
from speedstats.outputs.elements import callout, choice, field, link, quiet, section
from speedstats.ui import display, filters, query, router

CARDS, ROWS = 8, 25  # on a page

context = router.begin()
history = context.history
words = query.text("find")


def show_alone(finding: Finding) -> None:
    """Show a finding above those of its benchmarks that the search finds."""
    display.title("One finding", link("All findings", address("regressions")))
    display.finding_card(finding, context.settings)
    rows = Selection(search=words).narrow(rows_of(finding), history, "at")
    shown, pages = query.paged(rows, ROWS)
    with display.card("benchmarks"):
        display.show(section("Its benchmarks", "" if len(rows) else "None has those words."))
        display.controls(field("find", words, "Search its benchmarks"), pages)
        display.show(cards.moves_table(history, shown, ROWS).html())
        figures = rows.select("benchmark", "runner", "before", "after", "change_pct")
        display.download("Download CSV", lambda: published(history, figures), "finding")


if key := st.query_params.get("finding"):
    if not (matches := [finding for finding in findings(history, context.notes) if finding.key == key]):
        raise SpeedstatsError("Later runs have moved or cleared that finding. Regressions lists today's.")
    show_alone(matches[0])
    st.stop()

kinds = {  # each as an address has it, and in words
    Topic.REGRESSION: ("regression", f"Regressions on {branch_name(history)}"),
    Topic.SLOWER: ("slower pr", "In pull requests, or just merged"),
    Topic.DRIFT: ("drift", "Gradual changes"),
    Topic.IMPROVEMENT: ("improvement", "Improvements"),
    Topic.ENVIRONMENT: ("machine", "Runner changes"),
}
options = {"kind": dict(kinds.values()), "status": {s: s.capitalize() for s in ["open", "closed", *STATUSES]}}
asked = {
    name: [v for v in map(str.lower, st.query_params.get_all(name)) if v in options[name]] for name in options
}


def is_wanted(finding: Finding) -> bool:
    own = {kinds[finding.kind][0], finding.note.status, "open" if finding.is_open else "closed"}
    return finding.mentions(words) and all(own.intersection(values) for values in asked.values() if values)


selection, _ = filters.asked(history)
benchmarks, waiting = selection.benchmarks(history), open_findings(history, context.notes, selection)
filters.heading(history, "Regressions", tally(history, waiting) if len(benchmarks) else "", search=False)
filters.stop_if_empty(benchmarks, history)
order, orders = query.switch("order", {"cost": "Costliest first", "date": "Newest first"})
display.controls(
    field("find", words, "Search by benchmark, commit, author or note", width=330),
    *(choice(name, next(iter(asked[name]), ""), name.title(), {"": "Any"} | options[name]) for name in asked),
    orders,
)
narrowed = replace(selection, search=f"{selection.search} {words}".strip())
if words and len(narrowed.benchmarks(history)):  # so that each card is about a benchmark that was asked for
    selection, waiting = narrowed, open_findings(history, context.notes, narrowed)
waiting = list(filter(is_wanted, waiting))
closed = [f for f in findings(history, context.notes, selection) if not f.is_open and is_wanted(f)]
if not waiting and not closed:
    is_filtered = words or any(asked.values()) or selection.describe()
    display.show(callout("No finding matches. Widen the filters." if is_filtered else "Nothing was found."))
    st.stop()

listed = waiting + closed if asked["status"] else waiting
if order == "date":
    listed = sorted(listed, key=lambda finding: -finding.at.timestamp() if finding.at else 0)
shown, pages = query.paged(listed, CARDS)
display.show(quiet("Open findings show whatever the period." if waiting and selection.since else ""))
for finding in shown:
    display.finding_card(finding, context.settings)
display.controls(pages)
if not asked["status"]:
    more = link(f"All {len(closed):,} closed findings", query.here(status="closed"))
    display.show(cards.listing(history, "Closed", closed, most=ROWS), more if len(closed) > ROWS else "")
with display.row():
    display.download("Download CSV", lambda: findings_table(history, waiting + closed), "regressions")
    display.download("Download notes", lambda: notes_table(context.db, [history.source]), "notes")
