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
from speedstats.outputs.elements import callout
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


def load_context() -> Context:
    """Of the repository that the address names, else the settings, else the first."""
    db, settings = database_path(), load_settings()
    with st.spinner("Judging the history…"):
        version, analysis = newest()
    histories = analysis.result()
    wanted = [name.casefold() for name in (settings and settings.repo, st.query_params.get("repo")) if name]
    repo = max(histories, key=lambda name: [name.casefold() == each for each in reversed(wanted)])
    try:
        notes = read_notes(db, histories[repo].source)
    except SpeedstatsError as error:
        notes = {}
        display.show(callout(str(error), "warn"))
    read_only = os.environ.get(READ_ONLY_VARIABLE, "0") not in ("", "0") or "--read-only" in sys.argv
    return Context(db, settings, histories[repo], notes, read_only, list(histories), version)
