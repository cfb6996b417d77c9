"""What stands around every page: its data, the menu, and the script that runs in the browser."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from urllib.parse import parse_qs

import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.locations import database_path
from ingest.settings import Settings, load_settings
from speedstats.answers.findings import set_status
from speedstats.answers.names import address
from speedstats.answers.scaling import has_batches
from speedstats.answers.selection import FILTERS
from speedstats.answers.statuses import SAMPLE_NOTES
from speedstats.history.frames import History
from speedstats.history.latest import is_updating, newest
from speedstats.history.notes import STATUSES, Note, read_notes
from speedstats.launch import READ_ONLY_VARIABLE
from speedstats.outputs.elements import callout, choice, element, link
from speedstats.outputs.overview import source_line
from speedstats.ui import display

_PAGES = "overview trends benchmark scaling regressions pull_request compare health data"  # in pages/
_TITLES = {name: name.replace("_", " ").capitalize() for name in _PAGES.split()}
_WATCH_EVERY_S = 5


def _assets(*paths: str) -> str:
    return "\n".join(files("speedstats").joinpath(path).read_text(encoding="utf-8") for path in paths)


_STYLE = _assets("outputs/style.css", "ui/streamlit.css")
_SCRIPT = _assets("outputs/page.js", "ui/status.js", "ui/navigation.js")


@dataclass(frozen=True)
class Context:
    """The data behind a page. All viewers share the history of each `version` of the database."""

    db: Path
    settings: Settings | None
    history: History
    notes: dict[str, Note]
    repos: list[str]
    version: str


def is_read_only() -> bool:
    return os.environ.get(READ_ONLY_VARIABLE, "0") not in ("", "0") or "--read-only" in sys.argv


def route() -> None:
    """Draw the page that the address names, under the menu. An expected failure takes its place."""
    st.set_page_config(layout="wide", page_icon="⏱️")
    page = _navigation()
    st.html(f"<style>{_STYLE}</style>")
    _run_script()
    top, context = st.container(gap="xsmall"), None
    try:
        try:
            context = st.session_state["_context"] = st.session_state["_shown"] = _load_context()
        finally:
            with top:
                _menu(page.url_path, context)
                st.session_state["_watching"] = False  # the first call is part of drawing the page
                st.fragment(_watch, run_every=1 if _is_behind() else _WATCH_EVERY_S)(context)
        if remark := st.session_state.pop("_remark", None):  # from a callback, which cannot draw in place
            display.show(element("div", remark, look="toast"))
        page.run()
    except SpeedstatsError as error:
        display.show(callout(str(error), "bad"))


def begin(*, needs_runs: bool = True) -> Context:
    """Give a page its data. This must be its first call."""
    context: Context | None = st.session_state.pop("_context", None)
    if context is None:
        # On a cold server, Streamlit runs a file in pages/ by itself until it has seen a navigation.
        _navigation()
        st.rerun()
    if needs_runs and context.history.runs.is_empty():
        raise SpeedstatsError(
            "The database has no runs yet. Fetch some with `speedstats ingest`, or upload a file on the Data "
            "page. That page also names any bot whose comments were fetched and could not be read."
        )
    return context


def _navigation() -> st.Page:
    pages = [st.Page(f"pages/{name}.py", title=title) for name, title in _TITLES.items()]
    return st.navigation(pages, position="hidden")


def _load_context() -> Context:
    """Load the repository that the address names, else that of the settings, else the first."""
    db, settings, place = database_path(), load_settings(), st.empty()

    def show_progress(text: str, done: float | None) -> None:
        with place:
            display.show(callout(text, "plain", element("progress", value=done)))

    version, analysis = newest(show_progress)
    place.empty()
    histories = {name.casefold(): history for name, history in analysis.result().items()}
    repos = [history.repo for history in histories.values()]
    # An upload may add a repository before the first, which must not take its place on an open page.
    first = st.session_state.setdefault("_first_repo", repos[0])
    wanted = filter(None, [st.query_params.get("repo"), settings.repo if settings else None, first, repos[0]])
    history = next(histories[name] for name in map(str.casefold, wanted) if name in histories)
    try:
        notes = read_notes(db, history.source)
    except SpeedstatsError as error:
        notes = {}
        display.show(callout(str(error), "warn"))
    return Context(db, settings, history, notes, repos, version)


def _run_script() -> None:
    """Run navigation.js, which reports the page's width, each link that is followed, and each note."""
    state = st.session_state

    def resized() -> None:
        state["_width"] = state["script"]["width"] or display.PAGE_PX

    def followed() -> None:
        st.query_params.from_dict(parse_qs((state["script"]["query"] or "").removeprefix("?")))

    def noted() -> None:
        state["_remark"] = save_status(state["_shown"], state["script"]["note"])

    state["_drawing"] = state.get("_drawing", 0) + 1
    data = {
        "filters": FILTERS,
        "width": display.page_px(),
        "drawing": state["_drawing"],
        "statuses": [] if is_read_only() else STATUSES,
        "saved": state.pop("_saved", None),
    }
    script = st.components.v2.component("navigation", js=_SCRIPT)
    script(key="script", data=data, on_width_change=resized, on_query_change=followed, on_note_change=noted)


def save_status(context: Context, form: Mapping[str, str]) -> str:
    """Save what the form of status.js sent, and say how it went. The browser keeps the text until then."""
    db, history = context.db, context.history
    try:
        if is_read_only() or form["status"] not in STATUSES:
            raise SpeedstatsError("This dashboard does not take that status.")
        note = set_status(db, history, form["key"], form["status"], form["text"], form["shown"])
    except SpeedstatsError as error:
        return callout(f"Not saved: {error} Your text is kept in the form.", "bad")
    st.session_state["_saved"] = form["id"]
    if note.note != form["text"].strip():
        return callout("Someone else wrote a note meanwhile. Both texts are kept.", "warn")
    said = f"Its status is now “{note.status}”. {SAMPLE_NOTES if history.source.origin == 'sample' else ''}"
    others = address("regressions", status=note.status)
    return callout(said, "plain", link("See all with this status", others))


def _menu(path: str, context: Context | None) -> None:
    """Draw the menu. One benchmark is reached from the others, and stands under Trends."""
    has_scaling = context and has_batches(context.history.benchmarks)
    current = {"": "overview", "benchmark": "trends"}.get(path, path)
    pages = (
        link(title, address(name.replace("overview", "")), aria_current="page" if name == current else None)
        for name, title in _TITLES.items()
        if name != "benchmark" and (name != "scaling" or has_scaling)
    )
    brand = link("speedstats", address(""), "brand")
    display.show(element("nav", brand, element("div", *pages), data_width=display.page_px()))
    if context and len(context.repos) > 1:
        names = {name: name for name in context.repos}
        filters = " ".join(st.query_params)  # which would mean nothing in another repository
        display.controls(choice("repo", context.history.repo, "Repository", names, replaces=filters))


def _is_behind() -> bool:
    with suppress(SpeedstatsError):  # the page says what is wrong
        return is_updating()
    return False


def _watch(context: Context | None) -> None:
    """Keep the age of the data true, and draw the page again when there is more, or an error has passed."""
    if context:
        updating = element("p", "The data has changed. Updating…", look="updating") if _is_behind() else ""
        display.show(source_line(context.history), updating)
    with suppress(SpeedstatsError):  # the page says what is wrong
        if st.session_state["_watching"]:
            version, analysis = newest()
            has_news = version != context.version if context else not analysis.exception()
            if has_news:
                st.rerun()
    st.session_state["_watching"] = True
