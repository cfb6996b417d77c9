"""What needs a person, and what costs most?"""

import streamlit as st

from speedstats.answers.findings import Finding, Topic, findings, findings_table, open_findings, tally
from speedstats.answers.names import branch_name
from speedstats.history.notes import STATUSES, notes_table
from speedstats.outputs import cards
from speedstats.outputs.elements import callout, choice, field, link, quiet
from speedstats.ui import display, filters, query, router, triage

CARDS, ROWS = 8, 25  # on a page

context = router.begin()
history = context.history
words = st.query_params.get("find", "")
if key := st.query_params.get("finding"):
    triage.one_finding(context, key, words)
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


selection = filters.asked(history)
waiting = open_findings(history, context.notes, selection)
filters.heading(history, "Regressions", tally(history, waiting), search=False)
display.controls(
    field("find", words, "Search by benchmark, commit, author or note", width=330),
    *(choice(name, next(iter(asked[name]), ""), name.title(), {"": "Any"} | options[name]) for name in asked),
)
waiting = list(filter(is_wanted, waiting))
closed = [f for f in findings(history, context.notes, selection) if not f.is_open and is_wanted(f)]
if not waiting and not closed:
    is_filtered = words or any(asked.values()) or selection.describe()
    display.show(callout("No finding matches. Widen the filters." if is_filtered else "Nothing was found."))
    st.stop()

shown, pages = query.paged(waiting + closed if asked["status"] else waiting, CARDS)
if waiting:
    display.show(quiet("Open in any period. What costs most today comes first, and pull requests last."))
for finding in shown:
    triage.finding_card(context, finding)
display.controls(pages)
if not asked["status"]:
    more = link(f"All {len(closed):,} closed findings", query.here(status="closed"))
    display.show(cards.listing(history, "Closed", closed, most=ROWS), more if len(closed) > ROWS else "")
with st.container(horizontal=True):
    display.download("Download CSV", lambda: findings_table(history, waiting + closed), "regressions")
    display.download("Download notes", lambda: notes_table(context.db, [history.source]), "notes")
