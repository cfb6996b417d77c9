"""Which changes and pull requests need a person, worst first?"""

import streamlit as st

from speedstats.answers.findings import KINDS, tally
from speedstats.answers.inbox import findings, findings_table
from speedstats.history.notes import STATUSES, notes_table
from speedstats.outputs import cards
from speedstats.outputs.elements import callout, section
from speedstats.ui import display, filters, query, router, triage

PER_PAGE = 8

context = router.begin()
history = context.history
found = findings(history, context.notes, filters.asked(history))
filters.heading(history, "Regressions", tally(found))
kinds, kind_links = query.several("kind", list(KINDS.values()))
statuses, status_links = query.several("status", STATUSES)
display.controls(kind_links, status_links)
found = [f for f in found if KINDS[f.kind] in kinds and (f.note.status in statuses or statuses == STATUSES)]
if not found:
    display.show(callout("No change of the main line and no slower pull request matches. Widen any filters."))
    st.stop()

waiting, pages = query.paged([finding for finding in found if finding.is_open], PER_PAGE)
if waiting:
    display.show(section("Open, the worst first"))
for index, finding in enumerate(waiting):
    with display.card(f"finding-{index}"):
        display.show(cards.full(history, finding))
        triage.actions(context, finding)
display.controls(pages)

display.show(cards.listing(history, "Not open", [finding for finding in found if not finding.is_open]))
with st.container(horizontal=True):
    display.download("Download CSV", lambda: findings_table(history, found), "regressions")
    display.download("Download notes", lambda: notes_table(context.db, [history.source]), "notes")
