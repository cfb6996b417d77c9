"""Which changes and pull requests need a person, worst first?"""

import polars as pl
import streamlit as st

from speedstats.answers.inbox import findings, findings_table
from speedstats.charts.small import before_and_after
from speedstats.history.notes import STATUSES, notes_table
from speedstats.ui import display, filters, prose, router, triage
from speedstats.words.findings import KINDS, tally

PER_PAGE = 8

context = router.begin()
history = context.history
top = st.container()
found = findings(history, context.notes, filters.filter_bar(history))
with top:
    prose.title("Regressions", f"{tally(found)} Open ones come first, and then the largest.")

with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    kinds, statuses = (
        st.pills(
            key.title(),
            options,
            selection_mode="multi",
            key=key,
            bind="query-params",
            label_visibility="collapsed",
        )
        for key, options in (("kind", list(KINDS.values())), ("status", list(STATUSES)))
    )
found = [
    f for f in found if (not kinds or KINDS[f.kind] in kinds) and (not statuses or f.note.status in statuses)
]
if not found:
    prose.callout(
        "Nothing here: no change of the main line and no slower pull request matches. Widen any filters.",
        "good",
    )
    st.stop()

cards = st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    pages, page = -(-len(found) // PER_PAGE), 1
    if pages > 1:
        page = st.number_input(f"Page, of {pages}", 1, pages, key="page", bind="query-params", width=140)
    shown = [
        (finding, before_and_after(history, finding)) for finding in found[(page - 1) * PER_PAGE :][:PER_PAGE]
    ]
    display.download("Download CSV", lambda: findings_table(history, found), "regressions")
    display.download("Download notes", lambda: notes_table(context.db, [history.source]), "notes")
    display.download(
        "Chart data", lambda: pl.concat(chart.rows() for _, chart in shown), "before-and-after", quiet=True
    )

for finding, chart in shown:
    with cards.container(border=True):
        words, picture = st.columns([5, 3], vertical_alignment="center")
        with words:
            prose.prose(
                prose.element("h3", triage.heading(finding)),
                prose.element("p", triage.story(context, finding)),
                triage.note_line(finding.note),
            )
            triage.note_form(context, finding.patch, finding.kind)
        with picture:
            display.plot(chart, clickable=True)
