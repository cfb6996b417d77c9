"""Navigation, and what stands on every page."""

from datetime import UTC, datetime
from pathlib import Path

import humanize
import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.text import counted
from speedstats.history.frames import History
from speedstats.ui import prose
from speedstats.ui.context import Context, load_context, watch_for_new_data
from speedstats.words.quantities import day

_PAGES = {
    "overview": "Overview",
    "trends": "Trends",
    "pull_request": "Pull request",
    "regressions": "Regressions",
    "health": "Health",
    "data": "Data",
}
_LABELS = {
    "sample": (
        "Bundled sample: real runs from five pull requests. Run `speedstats ingest` for the whole history."
    ),
    "simulated": "Simulated data: nothing here was measured, and none of these pull requests exists.",
}


def route() -> None:
    st.set_page_config(layout="wide", page_icon="⏱️")
    page = _navigation()
    st.html(Path(__file__).with_name("style.css"))
    with st.container(key="watcher"):
        watch_for_new_data()
    try:
        context = load_context()
        _source_line(context.history)
        st.session_state["_context"] = context
        page.run()
    except SpeedstatsError as error:
        prose.callout(str(error), "bad")


def begin(*, needs_runs: bool = True) -> Context:
    """The first call of every page."""
    context: Context | None = st.session_state.pop("_context", None)
    if context is None:
        # On a cold server, Streamlit runs a file in pages/ by itself until it has seen a navigation.
        _navigation()
        st.rerun()
    if needs_runs and context.history.runs.is_empty():
        raise SpeedstatsError(
            "The database has no runs yet. Fetch some with `speedstats ingest`, or upload a file on the Data "
            "page. If comments were fetched, `speedstats try --pr N` shows why none counts as a run."
        )
    return context


def _navigation() -> st.Page:
    pages = [
        st.Page(f"pages/{name}.py", title=title, default=name == "overview") for name, title in _PAGES.items()
    ]
    return st.navigation(pages, position="top")


def _source_line(history: History) -> None:
    source = history.source
    facts = [
        history.repo,
        f"{counted(len(history.runs), 'run')} of {counted(history.runs['patch'].n_unique(), 'PR')}",
    ]
    if history.newest_at:
        facts.append(f"up to {day(history.newest_at)}")
    if source.fetched_at:
        facts.append(f"last fetched {humanize.naturaltime(datetime.now(UTC) - source.fetched_at)}")
    elif source.origin == "files":
        facts.append("imported from files")
    prose.source_line(_LABELS.get(source.origin), " · ".join(filter(None, facts)))
    if source.complete is False:
        prose.callout(f"This history is incomplete. {source.problem or ''}", "warn")
