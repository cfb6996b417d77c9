"""The data behind a page, loaded once for each version and shared by all viewers."""

import os
import sys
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
from speedstats.outputs.elements import callout, element
from speedstats.ui import display


@dataclass(frozen=True)
class Context:
    db: Path
    settings: Settings | None
    history: History
    notes: dict[str, Note]
    read_only: bool
    repos: list[str]
    version: str


def is_read_only() -> bool:
    return os.environ.get(READ_ONLY_VARIABLE, "0") not in ("", "0") or "--read-only" in sys.argv


def load_context() -> Context:
    """Load the repository that the address names, else that of the settings, else the first."""
    db, settings, place = database_path(), load_settings(), st.empty()

    def show_progress(text: str, done: float | None) -> None:
        with place:
            display.show(callout(text, "plain", element("progress", value=done)))

    version, analysis = newest(show_progress)
    place.empty()
    histories = analysis.result()
    known = {name.casefold(): name for name in histories}
    # An upload may add a repository before the first, which must not take its place on an open page.
    first = st.session_state.setdefault("_first_repo", next(iter(histories)))
    wanted = (
        name.casefold() for name in (st.query_params.get("repo"), settings and settings.repo, first) if name
    )
    repo = next((known[name] for name in wanted if name in known), next(iter(histories)))
    try:
        notes = read_notes(db, histories[repo].source)
    except SpeedstatsError as error:
        notes = {}
        display.show(callout(str(error), "warn"))
    return Context(db, settings, histories[repo], notes, is_read_only(), list(histories), version)
