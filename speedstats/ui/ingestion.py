"""Where the data came from, and the forms that bring more or take some back."""

import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import UTC, datetime, time

import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.jobs.explaining import survey
from ingest.jobs.forgetting import forget
from ingest.jobs.importing import import_files
from ingest.model import MAX_PR
from ingest.store.queries import read_imports
from ingest.text import counted
from speedstats.outputs.elements import Tone, bullets, callout, card, section
from speedstats.ui import display
from speedstats.ui.context import Context

_MOST_IMPORTS, _MOST_LINES = 10, 50  # listed
_FIELDS = {"repo": "Repository", "pr": "Pull request", "commit": "Commit", "date": "Date", "runner": "Runner"}
_FLAG = re.compile(rf"--({'|'.join(_FIELDS)})\b")  # of `speedstats import`, whose messages these are
_WRITER = ThreadPoolExecutor(1)


@dataclass
class _Writes:
    """One viewer's imports and forgets. They run in a thread, since any click stops a page's script."""

    running: Future[None] | None = None
    progress: str = ""
    outcome: str = ""  # of the latest, as HTML
    undo: int | None = None  # the import that it made
    uploaded: int = 0  # how many uploads succeeded; each gets a new, empty form

    def start(self, work: Callable[[], str]) -> None:
        def run() -> None:
            try:
                self.outcome = work()
            except SpeedstatsError as error:
                self.outcome = callout(_in_form_words(str(error)), "bad")

        if self.running is None:  # or it is the second half of a double click
            self.progress, self.outcome, self.undo = "Working…", "", None
            self.running = _WRITER.submit(run)

    def report(self, progress: str) -> None:
        self.progress = progress


def uploads(context: Context) -> None:
    if why := _why_not(context):
        display.show(card(section("Uploads are off", why)))
        return
    writes: _Writes = st.session_state.setdefault("_writes", _Writes())
    with display.card("upload"):
        kinds = "A data.js, a table of results, a benchmark tool's own output, saved pages or GitHub's JSON."
        display.show(section("Upload", f"{kinds} Importing twice changes nothing."))
        keys = {name: f"its-{name}-{writes.uploaded}" for name in ("files", *_FIELDS)}
        with st.form("upload", border=False):
            st.file_uploader(
                "Files", accept_multiple_files=True, key=keys["files"], label_visibility="collapsed"
            )
            st.caption("Only for what a file does not say itself:")
            with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
                hint, earliest = _shown_repo(context) or "OWNER/REPO", datetime(2000, 1, 1, tzinfo=UTC)
                st.text_input(_FIELDS["repo"], key=keys["repo"], placeholder=hint, width=230)
                st.number_input(_FIELDS["pr"], 1, MAX_PR, None, key=keys["pr"], width=110)
                st.text_input(_FIELDS["commit"], key=keys["commit"], width=150)
                st.date_input(
                    _FIELDS["date"], None, earliest, key=keys["date"], format="YYYY-MM-DD", width=150
                )
                st.text_input(_FIELDS["runner"], key=keys["runner"], width=150)
                arguments = context, writes, writes.uploaded, keys
                st.form_submit_button("Import", type="primary", on_click=_import, args=arguments)
        _show_outcome(context, writes)


def _show_outcome(context: Context, writes: _Writes) -> None:
    if running := writes.running:
        place = st.empty()
        while wait([running], timeout=0.3).not_done:
            with place:
                display.show(callout(writes.progress))
        writes.running = None
        running.result()
        st.rerun()
    display.show(writes.outcome)
    if writes.undo is not None:
        st.button("Undo this upload", on_click=_forget, args=(context, writes, writes.undo))


def imports(context: Context) -> None:
    history, source = context.history, context.history.source
    facts = []
    if source.fetched_at:
        facts.append(f"Last fetched from GitHub on {source.fetched_at:%Y-%m-%d at %H:%M} UTC.")
    if source.origin == "sample":
        facts.append("This is the bundled sample. `speedstats ingest OWNER/REPO` gets a whole history.")
    own = [each for each in reversed(read_imports(context.db)) if each.repo == history.repo]
    told = {} if context.read_only else {each.id: str(each) for each in own}  # they name local files
    facts += list(told.values())[:_MOST_IMPORTS]
    if len(told) > _MOST_IMPORTS:
        facts.append(f"{counted(len(told) - _MOST_IMPORTS, 'earlier import')}.")
    if not facts:
        return
    with display.card("imports"):
        display.show(section("Where it came from"), bullets(facts))
        if history.runs.is_empty() and (found := list(survey(context.db, context.settings, history.repo))):
            st.code("\n".join(found), language=None, wrap_lines=True)
        if told and not _why_not(context):
            chosen = st.selectbox(
                "Forget an import", told, None, told.__getitem__, placeholder="Choose one", width=560
            )
            if chosen is not None:
                display.show(callout(_preview(context, source.version, chosen), "warn"))
                arguments = context, st.session_state["_writes"], chosen
                st.button("Forget it", type="primary", on_click=_forget, args=arguments)


def _why_not(context: Context) -> str | None:
    if context.history.source.origin == "simulated":
        return "Real data is kept out of the simulated history."
    return "This dashboard is read-only." if context.read_only else None


def _shown_repo(context: Context) -> str | None:
    return None if context.history.source.origin == "sample" else context.history.repo


def _in_form_words(message: str) -> str:
    return _FLAG.sub(lambda flag: f"“{_FIELDS[flag[1]]}”", message)


def _import(context: Context, writes: _Writes, uploaded: int, keys: dict[str, str]) -> None:
    def work() -> str:
        if not form["files"]:
            return callout("Choose a file first.", "warn")
        result = import_files(
            context.db,
            context.settings,
            [(file.name, file.getvalue()) for file in form["files"]],
            repo=form["repo"].strip() or None,
            shown_repo=_shown_repo(context),
            pr=form["pr"],
            commit=form["commit"].strip() or None,
            date=form["date"] and datetime.combine(form["date"], time(), UTC),
            runner=form["runner"].strip() or None,
            progress=writes.report,
        )
        writes.uploaded, writes.undo = uploaded + (not result.errors), result.import_id
        tone: Tone = "bad" if result.errors else "good" if result.new_runs and not result.warnings else "warn"
        lines = [_in_form_words(line) for line in result.errors + result.warnings]
        rest = [f"And {len(lines) - _MOST_LINES:,} more."] if len(lines) > _MOST_LINES else []
        return callout(result.summary or "Nothing was imported.", tone, bullets(lines[:_MOST_LINES] + rest))

    if uploaded == writes.uploaded:  # or that form was imported already
        form = {name: st.session_state[key] for name, key in keys.items()}
        writes.start(work)


@st.cache_data(max_entries=8, show_spinner="Working out what would go…")
def _preview(_context: Context, version: str, import_id: int) -> str:
    """Say what forgetting would remove, once for each `version` of the data, as that copies the database."""
    return forget(_context.db, _context.settings, import_id=import_id, preview=True)


def _forget(context: Context, writes: _Writes, import_id: int) -> None:
    def work() -> str:
        return callout(
            forget(context.db, context.settings, import_id=import_id, progress=writes.report), "good"
        )

    writes.start(work)
