"""What needs a person, and what costs most?"""

import polars as pl
import streamlit as st

from ingest.errors import SpeedstatsError
from speedstats.answers.addresses import address
from speedstats.answers.findings import (
    Finding,
    Topic,
    findings,
    findings_table,
    open_findings,
    rows_of,
    tally,
)
from speedstats.answers.names import branch_name
from speedstats.answers.public import published
from speedstats.history.notes import STATUSES, notes_table
from speedstats.outputs import cards
from speedstats.outputs.elements import callout, choice, field, link, quiet, section
from speedstats.ui import display, filters, query, router, triage

CARDS, ROWS = 8, 25  # on a page
COLUMNS = "benchmark", "runner", "before", "after", "change_pct"

context = router.begin()
history = context.history
words = st.query_params.get("find", "")

if key := st.query_params.get("finding"):
    finding = next((each for each in findings(history, context.notes) if each.key == key), None)
    if finding is None:
        raise SpeedstatsError("Later runs have moved or cleared that finding. Regressions lists today's.")
    display.title("One finding", link("All findings", address("regressions")))
    triage.finding_card(context, finding)
    name = pl.col("benchmark").str.to_lowercase()
    rows = rows_of(history, finding).filter(
        True, *(name.str.contains(w, literal=True) for w in words.lower().split())
    )
    shown, pages = query.paged(rows, ROWS)
    with display.card("benchmarks"):
        display.show(section("Its benchmarks", "" if len(rows) else "None has those words."))
        display.controls(field("find", words, "Search its benchmarks"), pages)
        display.show(cards.moves_table(history, shown, ROWS).html())
        display.download("Download CSV", lambda: published(history, rows.select(COLUMNS)), "finding")
    st.stop()

# The names on the left are those of released addresses.
KINDS = {
    Topic.REGRESSION: ("Regression", f"Regressions on {branch_name(history)}"),
    Topic.SLOWER: ("Slower PR", "Regressions before they are confirmed"),
    Topic.DRIFT: ("Drift", "Gradual changes"),
    Topic.IMPROVEMENT: ("Improvement", "Improvements"),
    Topic.ENVIRONMENT: ("Machine", "Runner changes"),
}
kinds, statuses = (
    [value.casefold() for value in st.query_params.get_all(name)] for name in ("kind", "status")
)


def is_wanted(finding: Finding) -> bool:
    text = " ".join(
        [
            *finding.candidates,
            finding.title or "",
            finding.author or "",
            finding.note.note,
            *finding.benchmarks,
        ]
    )
    return (
        (not kinds or KINDS[finding.kind][0].casefold() in kinds)
        and (
            not statuses
            or finding.note.status in statuses
            or ("open" if finding.is_open else "closed") in statuses
        )
        and all(word in text.lower() for word in words.lower().split())
    )


selection = filters.asked(history)
waiting = open_findings(history, context.notes, selection)
filters.heading(history, "Regressions", tally(history, waiting), search=False)
display.controls(
    field("find", words, "Search by benchmark, commit, author or note", width=330),
    choice(
        "kind",
        next(iter(kinds), ""),
        "Kind",
        {"": "Any"} | {v.casefold(): text for v, text in KINDS.values()},
    ),
    choice(
        "status",
        next(iter(statuses), ""),
        "Status",
        {"": "Any"} | {s: s.capitalize() for s in ["open", "closed", *STATUSES]},
    ),
)
waiting = list(filter(is_wanted, waiting))
closed = [f for f in findings(history, context.notes, selection) if not f.is_open and is_wanted(f)]

as_cards = waiting + closed if statuses else waiting
if not waiting and not closed:
    is_filtered = words or kinds or statuses or selection.describe()
    display.show(
        callout("No finding matches. Widen the filters." if is_filtered else "Nothing has been found.")
    )
    st.stop()
page_of_cards, pages = query.paged(as_cards, CARDS)
if waiting:
    display.show(
        quiet("Open ones come first, whatever the period, ranked by how much they still cost today.")
    )
for finding in page_of_cards:
    triage.finding_card(context, finding)
display.controls(pages)
if not statuses:
    more = (
        link(f"All {len(closed):,} closed findings", query.here(status="closed"))
        if len(closed) > ROWS
        else ""
    )
    display.show(cards.listing(history, "Closed", closed, most=ROWS), more)
with st.container(horizontal=True):
    display.download("Download CSV", lambda: findings_table(history, waiting + closed), "regressions")
    display.download("Download notes", lambda: notes_table(context.db, [history.source]), "notes")
