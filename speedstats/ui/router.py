"""Navigation, and what stands on every page."""

from contextlib import suppress
from importlib.resources import files
from urllib.parse import parse_qs

import streamlit as st

from ingest.errors import SpeedstatsError
from speedstats.answers.names import address
from speedstats.answers.scaling import has_batches
from speedstats.answers.selection import FILTERS
from speedstats.history.latest import is_updating, newest
from speedstats.history.notes import STATUSES
from speedstats.outputs.elements import callout, choice, element, link
from speedstats.outputs.overview import source_line
from speedstats.ui import display, triage
from speedstats.ui.context import Context, is_read_only, load_context

_PAGES = {
    "overview": "Overview",
    "trends": "Trends",
    "benchmark": "Benchmark",
    "scaling": "Scaling",
    "regressions": "Regressions",
    "pull_request": "Pull request",
    "compare": "Compare",
    "health": "Health",
    "data": "Data",
}
_WATCH_EVERY_S = 5
_NARROWEST_PX = 280


def _assets(*paths: str) -> str:
    return "\n".join(files("speedstats").joinpath(path).read_text(encoding="utf-8") for path in paths)


_STYLE = _assets("outputs/style.css", "ui/streamlit.css")
_SCRIPT = _assets("outputs/page.js", "ui/status.js", "ui/navigation.js")


def route() -> None:
    st.set_page_config(layout="wide", page_icon="⏱️")
    page = _navigation()
    st.html(f"<style>{_STYLE}</style>")
    _run_script()
    top, context = st.container(gap="xsmall"), None
    try:
        try:
            context = st.session_state["_context"] = st.session_state["_shown"] = load_context()
        finally:
            with top:
                _menu(page.url_path, context)
                st.session_state["_watching"] = False  # the first call is part of drawing the page
                st.fragment(_watch, run_every=1 if _is_behind() else _WATCH_EVERY_S)(context)
        if remark := st.session_state.pop("_remark", None):  # from a callback, which cannot draw in place
            display.show(element("div", callout(*remark), look="toast"))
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
    pages = [
        st.Page(f"pages/{name}.py", title=title, default=name == "overview") for name, title in _PAGES.items()
    ]
    return st.navigation(pages, position="hidden")


def _run_script() -> None:
    def resized() -> None:
        width = st.session_state["script"]["width"] or display.PAGE_PX
        st.session_state["_width"] = max(_NARROWEST_PX, min(width, display.PAGE_PX))

    def followed() -> None:
        st.query_params.from_dict(parse_qs((st.session_state["script"]["query"] or "").removeprefix("?")))

    def noted() -> None:
        triage.save_status(st.session_state["_shown"], st.session_state["script"]["note"])

    drawing = st.session_state["_drawing"] = st.session_state.get("_drawing", 0) + 1
    data = {
        "filters": FILTERS,
        "width": display.page_px(),
        "drawing": drawing,
        "statuses": [] if is_read_only() else STATUSES,
        "saved": st.session_state.pop("_saved", None),
    }
    script = st.components.v2.component("navigation", js=_SCRIPT)
    script(key="script", data=data, on_width_change=resized, on_query_change=followed, on_note_change=noted)


def _menu(path: str, context: Context | None) -> None:
    """Draw the menu. One benchmark is reached from the others, and stands under Trends."""
    has_scaling = context and has_batches(context.history.benchmarks)
    hidden = {"benchmark"} if has_scaling else {"benchmark", "scaling"}
    current = {"": "overview", "benchmark": "trends"}.get(path, path)
    pages = (
        link(title, address(name.replace("overview", "")), aria_current="page" if name == current else None)
        for name, title in _PAGES.items()
        if name not in hidden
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
            if version != (context and context.version) and (context or not analysis.exception()):
                st.rerun()
    st.session_state["_watching"] = True
