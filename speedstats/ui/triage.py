"""What a person can do with findings: list them, hand one over, and give it a status and a note."""

import streamlit as st

from ingest.errors import SpeedstatsError
from speedstats.answers.findings import SAMPLE_NOTES
from speedstats.answers.inbox import Finding
from speedstats.answers.statuses import mark
from speedstats.history.notes import MAX_NOTE_LENGTH, STATUSES, Note
from speedstats.outputs.elements import quiet
from speedstats.outputs.issue import render_issue
from speedstats.ui import display
from speedstats.ui.context import Context


def actions(context: Context, finding: Finding, *, with_note: bool = True) -> None:
    def issue() -> str:
        return "\n\n".join(render_issue(context.history, finding, context.settings))

    place = f"{finding.key}-{finding.kind}-{finding.way}"
    with st.container(horizontal=True, gap="medium"):
        if with_note:
            note_form(context, finding.key, finding.note, place, bare=True)
        display.to_copy("Copy as an issue", issue, place, bare=True)


def note_form(context: Context, key: str, note: Note | None, place: str, *, bare: bool = False) -> None:
    """`key` is what the note hangs on."""
    if context.read_only:
        return
    note = note or Note(key)
    name = f"note-{context.history.repo}-{key}-{place}-{hash((note.saved_at, note.status, note.note))}"
    with (
        st.popover(
            "Status and note",
            type="tertiary" if bare else "secondary",
            icon=":material/edit_note:",
            key=f"open-{name}",
        ),
        st.form(name, border=False),
    ):
        status, text = st.session_state.get("_drafts", {}).get(key, (note.status, note.note))
        st.radio(
            "Status",
            STATUSES,
            STATUSES.index(status) if status in STATUSES else 0,
            horizontal=True,
            key=f"{name}-status",
        )
        st.text_area("Note", text, max_chars=MAX_NOTE_LENGTH, key=f"{name}-text")
        if context.history.source.origin == "sample":
            display.show(quiet(SAMPLE_NOTES))
        st.form_submit_button("Save", type="primary", on_click=_save, args=(context, key, note, name))


def _save(context: Context, key: str, seen: Note, name: str) -> None:
    """A callback, so that it runs even where another person's note has since replaced the form."""
    status, text = st.session_state[f"{name}-status"], st.session_state[f"{name}-text"]
    try:
        mark(context.db, context.history, key, status, text, over=seen)
    except SpeedstatsError as error:
        st.session_state.update(
            _drafts={key: (status, text)}, _refused=f"{error} Your text is still in the form."
        )
    else:
        st.session_state.update(_drafts={}, _saved=True)
