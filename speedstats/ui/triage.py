"""What a person can do with a finding: hand it over, and give it a status and a note."""

from collections.abc import Mapping

import streamlit as st

from ingest.errors import SpeedstatsError
from speedstats.answers.findings import Finding, set_status
from speedstats.history.notes import STATUSES
from speedstats.outputs import cards
from speedstats.ui import display
from speedstats.ui.context import Context


def finding_card(context: Context, finding: Finding) -> None:
    def issue() -> str:
        return "\n\n".join(cards.render_issue(context.history, finding, context.settings))

    with display.card(f"finding-{finding.number}"):
        display.show(cards.full(context.history, finding))
        display.to_copy("Copy as an issue", issue, str(finding.number), bare=True)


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
        st.session_state["_remark"] = (
            "Someone else wrote a note on this meanwhile. Both texts are kept.",
            "warn",
        )
