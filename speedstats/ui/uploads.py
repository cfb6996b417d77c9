"""Where the data came from, and the forms that bring more or take some back."""

import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.jobs.explaining import survey
from ingest.jobs.forgetting import forget
from ingest.jobs.importing import import_files
from ingest.model import MAX_PR
from ingest.store.queries import read_imports
from speedstats.outputs.elements import Tone, bullets, callout, card, section
from speedstats.ui import display
from speedstats.ui.router import Context, is_read_only

_MOST_IMPORTS, _MOST_LINES = 10, 50  # listed
_FIELDS = {"repo": "Repository", "pr": "Pull request", "commit": "Commit", "date": "Date", "runner": "Runner"}
_FLAG = re.compile(rf"--({'|'.join(_FIELDS)})\b")  # of `speedstats import`, whose messages these are
_WRITER = ThreadPoolExecutor(1)


@dataclass
class _Writes:
    """One viewer's imports and forgets. They run in a thread, since any click stops a page's script."""

    running: Future[str] | None = None
    message: str = ""  # the progress of the latest, and then its outcome, as HTML
    undo: int | None = None  # the import that it made
    uploaded: int = 0  # how many uploads succeeded; each gets a new, empty form

    def start(self, work: Callable[[], str]) -> None:
        if self.running is None:  # or it is the second half of a double click
            self.message, self.undo = callout("Working…"), None
            self.running = _WRITER.submit(work)

    def report(self, progress: str) -> None:
        self.message = callout(progress)

    def show(self) -> None:
        """Follow the work that is running, and then draw the page again with its outcome."""
        with st.empty():
            while self.running and wait([self.running], timeout=0.3).not_done:
                display.show(self.message)
            if finished := self.running:
                self.running = None
                try:
                    self.message = finished.result()
                except SpeedstatsError as error:
                    self.message = callout(_in_form_words(str(error)), "bad")
                st.rerun()
            display.show(self.message)


def upload_form(context: Context) -> None:
    if why := _why_no_uploads(context):
        display.show(card(section("Uploads are off", why)))
        return
    writes: _Writes = st.session_state.setdefault("_writes", _Writes())
    keys = {name: f"its-{name}-{writes.uploaded}" for name in ("files", *_FIELDS)}
    kinds = "A data.js, a table of results, a benchmark tool's own output, saved pages or GitHub's JSON."
    with display.card("upload"):
        display.show(section("Upload", f"{kinds} Importing twice changes nothing."))
        with st.form("upload", border=False):
            st.file_uploader("Files", None, True, keys["files"], label_visibility="collapsed")
            st.caption("Only for what a file does not say itself:")
            with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
                hint, since = _shown_repo(context) or "OWNER/REPO", date(2000, 1, 1)
                st.text_input(_FIELDS["repo"], key=keys["repo"], placeholder=hint, width=230)
                st.number_input(_FIELDS["pr"], 1, MAX_PR, None, key=keys["pr"], width=110)
                st.text_input(_FIELDS["commit"], key=keys["commit"], width=150)
                st.date_input(_FIELDS["date"], None, since, key=keys["date"], format="YYYY-MM-DD", width=150)
                st.text_input(_FIELDS["runner"], key=keys["runner"], width=150)
                arguments = context, writes, writes.uploaded, keys
                st.form_submit_button("Import", type="primary", on_click=_import, args=arguments)
        writes.show()
        if writes.undo is not None:
            st.button("Undo this upload", on_click=_forget, args=(context, writes.undo))


def import_list(context: Context) -> None:
    """Say where the data came from, and offer to forget any import."""
    history, source = context.history, context.history.source
    imports = [] if is_read_only() else read_imports(context.db)  # they name local files
    told = {each.id: str(each) for each in reversed(imports) if each.repo == history.repo}
    facts = _first(list(told.values()), _MOST_IMPORTS)
    if source.fetched_at:
        facts.insert(0, f"Last fetched from GitHub on {source.fetched_at:%Y-%m-%d at %H:%M} UTC.")
    if not facts:
        return
    with display.card("imports"):
        display.show(section("Where it came from"), bullets(facts))
        if history.runs.is_empty() and (found := list(survey(context.db, context.settings, history.repo))):
            st.code("\n".join(found), language=None, wrap_lines=True)
        if told and not _why_no_uploads(context):
            chosen = st.selectbox("Forget an import", told, None, told.__getitem__, width=560)
            if chosen is not None:
                display.show(callout(_preview(context, source.version, chosen), "warn"))
                st.button("Forget it", type="primary", on_click=_forget, args=(context, chosen))


def _why_no_uploads(context: Context) -> str | None:
    if context.history.source.origin == "simulated":
        return "Real data is kept out of the simulated history."
    return "This dashboard is read-only." if is_read_only() else None


def _shown_repo(context: Context) -> str | None:
    return None if context.history.source.origin == "sample" else context.history.repo


def _in_form_words(message: str) -> str:
    return _FLAG.sub(lambda flag: f"“{_FIELDS[flag[1]]}”", message)


def _first(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"And {len(lines) - most:,} more."]


def _import(context: Context, writes: _Writes, uploaded: int, keys: dict[str, str]) -> None:
    def work() -> str:
        if not form["files"]:
            return callout("Choose a file first.", "warn")
        files = [(file.name, file.getvalue()) for file in form["files"]]
        given: dict[str, Any] = {name: form[name].strip() or None for name in ("repo", "commit", "runner")}
        given |= {"pr": form["pr"], "date": form["date"] and datetime.combine(form["date"], time(), UTC)}
        given |= {"shown_repo": _shown_repo(context), "progress": writes.report}
        result = import_files(context.db, context.settings, files, **given)
        writes.uploaded, writes.undo = uploaded + (not result.errors), result.import_id
        tone: Tone = "bad" if result.errors else "good" if result.new_runs and not result.warnings else "warn"
        lines = [_in_form_words(line) for line in result.errors + result.warnings]
        return callout(result.summary or "Nothing was imported.", tone, bullets(_first(lines, _MOST_LINES)))

    if uploaded == writes.uploaded:  # or that form was imported already
        form = {name: st.session_state[key] for name, key in keys.items()}
        writes.start(work)


@st.cache_data(max_entries=8, show_spinner="Working out what would go…")
def _preview(_context: Context, version: str, import_id: int) -> str:
    """Say what forgetting would remove, once for each `version` of the data, as that copies the database."""
    return forget(_context.db, _context.settings, import_id=import_id, preview=True)


def _forget(context: Context, import_id: int) -> None:
    db, settings, writes = context.db, context.settings, st.session_state["_writes"]
    writes.start(lambda: callout(forget(db, settings, import_id=import_id, progress=writes.report), "good"))
