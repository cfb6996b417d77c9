"""What a person can do with a finding: look into it, hand it over, and give it a status and a note."""

from collections.abc import Mapping

import streamlit as st

from ingest.errors import SpeedstatsError
from speedstats.answers.findings import Finding, findings, rows_of, set_status
from speedstats.answers.names import address
from speedstats.answers.public import published
from speedstats.answers.selection import Selection
from speedstats.answers.statuses import SAMPLE_NOTES
from speedstats.history.notes import STATUSES
from speedstats.outputs import cards
from speedstats.outputs.elements import field, link, section
from speedstats.ui import display, query
from speedstats.ui.context import Context

_PER_PAGE = 25


def finding_card(context: Context, finding: Finding) -> None:
    def issue() -> str:
        return "\n\n".join(cards.render_issue(finding, context.settings))

    with display.card(f"finding-{finding.number}"):
        display.show(cards.full(finding))
        display.to_copy("Copy as an issue", issue, str(finding.number), bare=True)


def one_finding(context: Context, key: str, words: str) -> None:
    """Show a finding by itself, above those of its benchmarks that have all the `words`."""
    history = context.history
    finding = next((each for each in findings(history, context.notes) if each.key == key), None)
    if finding is None:
        raise SpeedstatsError("Later runs have moved or cleared that finding. Regressions lists today's.")
    display.title("One finding", link("All findings", address("regressions")))
    finding_card(context, finding)
    rows = Selection(search=words).narrow(rows_of(finding), history, "at")
    shown, pages = query.paged(rows, _PER_PAGE)
    with display.card("benchmarks"):
        display.show(section("Its benchmarks", "" if len(rows) else "None has those words."))
        display.controls(field("find", words, "Search its benchmarks"), pages)
        display.show(cards.moves_table(history, shown, _PER_PAGE).html())
        figures = rows.select("benchmark", "runner", "before", "after", "change_pct")
        display.download("Download CSV", lambda: published(history, figures), "finding")


def save_status(context: Context, form: Mapping[str, str]) -> None:
    """Save what the form of navigation.js sent. The browser keeps the text until it hears of that."""
    try:
        if context.read_only or form["status"] not in STATUSES:
            raise SpeedstatsError("This dashboard does not take that status.")
        note = set_status(
            context.db, context.history, form["key"], form["status"], form["text"], form["shown"]
        )
    except SpeedstatsError as error:
        st.session_state["_remark"] = f"Not saved: {error} Your text is kept in the form.", "bad"
        return
    st.session_state["_saved"] = form["id"]
    if note.note != form["text"].strip():
        st.session_state["_remark"] = "Someone else wrote a note meanwhile. Both texts are kept.", "warn"
    elif context.history.source.origin == "sample":
        st.session_state["_remark"] = SAMPLE_NOTES, "plain"
