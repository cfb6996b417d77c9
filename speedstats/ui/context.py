"""The data behind a page, loaded once for each version and shared by all viewers."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.locations import database_path
from ingest.settings import Settings, load_settings
from speedstats.history.frames import History
from speedstats.history.latest import newest
from speedstats.history.notes import Note, read_notes
from speedstats.launch import READ_ONLY_VARIABLE
from speedstats.ui import prose

_WATCH_EVERY_S = 5


@dataclass(frozen=True)
class Context:
    db: Path
    settings: Settings | None
    history: History
    notes: dict[str, Note]
    read_only: bool


def load_context() -> Context:
    """Draws the choice of repository, if there is one to make."""
    st.session_state["_version"] = None
    db, settings = database_path(), load_settings()
    with st.spinner("Judging the history…"):
        version, analysis = newest()
    histories = analysis.result()
    st.session_state["_version"] = version  # only now, so that a page that shows an error tries again
    preferred = settings.repo.casefold() if settings and settings.repo else None
    repos = sorted(histories, key=lambda repo: repo.casefold() != preferred)
    repo = repos[0]
    if len(repos) > 1:
        repo = st.selectbox(
            "Repository", repos, key="repo", bind="query-params", width=320, label_visibility="collapsed"
        )
    try:
        notes = read_notes(db, histories[repo].source)
    except SpeedstatsError as error:
        notes = {}
        prose.callout(str(error), "warn")
    read_only = os.environ.get(READ_ONLY_VARIABLE, "0") not in ("", "0") or "--read-only" in sys.argv
    return Context(db, settings, histories[repo], notes, read_only)


def watch_for_new_data() -> None:
    st.session_state["_watching"] = False  # this first call is part of drawing the page
    _watch()


@st.fragment(run_every=_WATCH_EVERY_S)
def _watch() -> None:
    with suppress(SpeedstatsError):  # the page says what is wrong, and is drawn again when it is mended
        if st.session_state["_watching"] and newest()[0] != st.session_state.get("_version"):
            st.rerun()
    st.session_state["_watching"] = True
