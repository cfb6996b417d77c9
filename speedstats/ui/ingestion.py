"""Where the data came from, and the forms that bring more or take some back."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, time

import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.jobs.forgetting import forget
from ingest.jobs.importing import import_files
from ingest.jobs.status import tell_import
from ingest.jobs.survey import survey
from ingest.model import MAX_PR
from ingest.store.imports import read_imports
from ingest.text import counted
from speedstats.outputs.elements import Tone, bullets, callout, card, section
from speedstats.ui import display
from speedstats.ui.context import Context

_MOST_IMPORTS, _MOST_LINES = 10, 50  # listed
_EVERY_S = 1
_FIELDS = {"repo": "Repository", "pr": "Pull request", "commit": "Commit", "date": "Date", "runner": "Runner"}
_FLAG = re.compile(rf"--({'|'.join(_FIELDS)})\b")  # of `speedstats import`, whose messages these are


@dataclass
class _Uploads:
    """Streamlit may stop a script at any use of its state, but not of an object that is kept there."""

    done: int = 0  # how many imports had no error
    told: list[str] = field(default_factory=list)  # what they and the others said


def uploads(context: Context) -> None:
    if why := _why_not(context):
        display.show(card(section("Uploads are off", why)))
        return
    with display.card("upload"):
        kinds = "A data.js, a table of results, a benchmark tool's own output, saved pages or GitHub's JSON."
        display.show(section("Upload", f"{kinds} Importing twice changes nothing."))
        # A form that clears itself loses its files to a double click, so each import gets a new one.
        turn = _uploads().done
        keys = {name: f"its-{name}-{turn}" for name in ("files", *_FIELDS)}
        with st.form("upload", border=False):
            st.file_uploader(
                "Files", accept_multiple_files=True, key=keys["files"], label_visibility="collapsed"
            )
            st.caption("Only for what a file does not say itself:")
            with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
                hint, earliest = _repo(context) or "OWNER/REPO", datetime(2000, 1, 1, tzinfo=UTC)
                st.text_input(_FIELDS["repo"], key=keys["repo"], placeholder=hint, width=230)
                st.number_input(_FIELDS["pr"], 1, MAX_PR, None, key=keys["pr"], width=110)
                st.text_input(_FIELDS["commit"], key=keys["commit"], width=150)
                st.date_input(
                    _FIELDS["date"], None, earliest, key=keys["date"], format="YYYY-MM-DD", width=150
                )
                st.text_input(_FIELDS["runner"], key=keys["runner"], width=150)
                st.form_submit_button("Import", type="primary", on_click=_import, args=(context, turn, keys))
        _outcomes()


def state(context: Context) -> None:
    history, source = context.history, context.history.source
    facts = [f"{counted(len(history.runs), 'run')} and {counted(len(history.warnings), 'unreadable line')}."]
    if source.fetched_at:
        facts.append(f"Last fetched from GitHub on {source.fetched_at:%Y-%m-%d at %H:%M} UTC.")
    if source.complete is None:
        facts.append("It was never fetched from GitHub. `speedstats ingest OWNER/REPO` gets a whole history.")
    else:
        facts.append("The history is complete." if source.complete else f"Incomplete. {source.problem or ''}")
    imports = {
        each.id: tell_import(each) for each in reversed(read_imports(context.db)) if each.repo == history.repo
    }
    imports = {} if context.read_only else imports  # they name files of this machine
    facts += list(imports.values())[:_MOST_IMPORTS]
    if len(imports) > _MOST_IMPORTS:
        facts.append(f"{counted(len(imports) - _MOST_IMPORTS, 'earlier import')}.")
    with display.card("imports"):
        display.show(section("Where it came from"), bullets(facts))
        if history.runs.is_empty() and (found := list(survey(context.db, context.settings, history.repo))):
            st.code("\n".join(found), language=None, wrap_lines=True)
        if imports and not _why_not(context):
            _offer_to_forget(context, imports)


def _why_not(context: Context) -> str | None:
    if context.read_only:
        return "This dashboard is read-only."
    return (
        "Real data is kept out of the simulated history."
        if context.history.source.origin == "simulated"
        else None
    )


def _repo(context: Context) -> str | None:
    return None if context.history.source.origin == "sample" else context.history.repo


def _uploads() -> _Uploads:
    state: _Uploads = st.session_state.setdefault("_uploads", _Uploads())
    return state


def _import(context: Context, turn: int, keys: dict[str, str]) -> None:
    state = _uploads()
    if turn < state.done:
        return
    told, form = state.told, {name: st.session_state[key] for name, key in keys.items()}
    if not form["files"]:
        told += [] if told else [callout("Choose a file first.", "warn")]
        return
    state.done = turn + 1  # already, since a second click runs beside the first
    try:
        result = import_files(
            context.db,
            context.settings,
            [(file.name, file.getvalue()) for file in form["files"]],
            repo=form["repo"].strip() or _repo(context),
            pr=form["pr"],
            commit=form["commit"].strip() or None,
            date=form["date"] and datetime.combine(form["date"], time(), UTC),
            runner=form["runner"].strip() or None,
        )
    except SpeedstatsError as error:
        state.done = turn
        told.append(callout(str(error), "bad"))
        return
    state.done = turn + (not result.errors)
    tone: Tone = "bad" if result.errors else "warn" if result.warnings else "good"
    lines = [
        _FLAG.sub(lambda flag: f"“{_FIELDS[flag[1]]}”", line) for line in result.errors + result.warnings
    ]
    rest = [f"And {len(lines) - _MOST_LINES:,} more."] * (len(lines) > _MOST_LINES)
    told.append(callout(result.summary or "Nothing was imported.", tone, bullets(lines[:_MOST_LINES] + rest)))


@st.fragment(run_every=_EVERY_S)
def _outcomes() -> None:
    """An import can outlast the drawing that began it. What it says stays until it is dismissed."""
    if told := _uploads().told:
        display.show(*told)
        st.button("Dismiss", on_click=told.clear, type="tertiary")


def _offer_to_forget(context: Context, imports: dict[int, str]) -> None:
    chosen = st.selectbox(
        "Forget an import", imports, None, imports.__getitem__, placeholder="Choose one", width=560
    )
    if chosen is not None:
        display.show(callout(_preview(context, context.history.source.version, chosen), "warn"))
        st.button("Forget it", type="primary", on_click=_forget, args=(context, chosen))


@st.cache_data(max_entries=8, show_spinner=False)
def _preview(_context: Context, version: str, import_id: int) -> str:
    """Once for each `version` of the data, since it takes the write lock and copies the database."""
    return forget(_context.db, _context.settings, import_id=import_id, preview=True)


def _forget(context: Context, import_id: int) -> None:
    told = _uploads().told
    try:
        told.append(callout(forget(context.db, context.settings, import_id=import_id), "good"))
    except SpeedstatsError as error:
        told.append(callout(str(error), "bad"))
