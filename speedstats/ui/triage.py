"""Findings as a page shows them, and the form for a status and a note."""

import polars as pl
import streamlit as st
from markupsafe import Markup

from ingest.errors import SpeedstatsError
from speedstats.answers.facts import bare
from speedstats.answers.inbox import Finding, Topic
from speedstats.answers.statuses import mark
from speedstats.history.notes import MAX_NOTE_LENGTH, STATUSES, Note
from speedstats.ui import prose
from speedstats.ui.context import Context
from speedstats.words.escaping import anchor
from speedstats.words.findings import KINDS, culprit, explain
from speedstats.words.quantities import signed

_MAX_LINKED = 12  # benchmarks in the address of a trend
_TONES: dict[str, prose.Tone] = {
    Topic.REGRESSION: "bad",
    Topic.DRIFT: "bad",
    Topic.SLOWER: "warn",
    Topic.IMPROVEMENT: "good",
    Topic.ENVIRONMENT: "plain",
}


def heading(finding: Finding) -> Markup:
    """Its kind and size, and who is blamed."""
    tone = _TONES[finding.kind] if finding.is_open or finding.kind == Topic.IMPROVEMENT else "plain"
    name = culprit(finding, 90)
    who = anchor(name, prose.patch_url(finding.patch)) if finding.blames else prose.sentence(name)
    return prose.tag(f"{KINDS[finding.kind]} {signed(finding.change_pct)}", tone) + who


def story(context: Context, finding: Finding) -> Markup:
    """What happened, and a link to the evidence."""
    moved = context.history.benchmarks.filter(pl.col("benchmark").is_in(finding.benchmarks[:_MAX_LINKED]))
    trend = prose.page_url("trends", benchmark=moved["family"].unique(maintain_order=True).to_list())
    return prose.sentence(explain(context.history, finding), ("See the trend", trend))


def note_line(note: Note) -> str:
    return prose.element("p", prose.tag(note.status), note.note) if note.saved_at else ""


def note_form(context: Context, patch: str, key: str) -> None:
    if context.read_only:
        return
    note = context.notes.get(patch) or Note(patch)
    key = f"note-{context.history.repo}-{bare(patch)}-{key}-{note.saved_at}"
    with (
        st.popover("Status and note", icon=":material/edit_note:", key=f"open-{key}"),
        st.form(key, border=False),
    ):
        status = st.radio(
            "Status",
            STATUSES,
            STATUSES.index(note.status) if note.status in STATUSES else 0,
            horizontal=True,
            key=f"{key}-status",
        )
        words = st.text_area("Note", note.note, max_chars=MAX_NOTE_LENGTH, key=f"{key}-text")
        if st.form_submit_button("Save", type="primary"):
            try:
                mark(context.db, context.history, patch, status, words)
            except SpeedstatsError as error:
                prose.callout(str(error), "bad")
            else:
                st.rerun()
