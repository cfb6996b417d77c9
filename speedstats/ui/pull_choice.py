"""Which pull request a page shows, and which of its runs against what."""

import polars as pl
import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.model import MAX_PR
from speedstats.answers import two_runs
from speedstats.answers.facts import bare
from speedstats.history.frames import History, pr_patch
from speedstats.ui import prose
from speedstats.words.differences import tell_difference
from speedstats.words.escaping import anchor

_MATCHES = 10


def chosen_patch(history: History) -> str:
    """The PR that was searched for, else the URL's, else the one with the latest run."""
    query = st.text_input(
        "Find a pull request",
        key="find",
        placeholder="Find a pull request by number or title",
        on_change=_open_if_unique,
        args=(history,),
        icon=":material/search:",
        label_visibility="collapsed",
        width=420,
    )
    if query.strip():
        matches = _matches(history, query)
        links = [
            anchor(f"{patch} {title or ''}", prose.patch_url(patch))
            for patch, title in matches.head(_MATCHES).iter_rows()
        ]
        more = f"The latest {_MATCHES} of {len(matches):,}." if len(matches) > _MATCHES else ""
        prose.section(
            "Matches", more if links else "No title has those words. Try fewer, or the number.", links
        )
    asked = st.query_params.get("pr", "").strip().removeprefix("#")
    if not asked:
        st.query_params["pr"] = asked = bare(history.runs["patch"][-1])
    if not _is_number(asked):
        raise SpeedstatsError(f"“{asked[:40]}” is not the number of a pull request. Search for one above.")
    if st.session_state.get("_pr", asked) != asked:  # a choice of runs belongs to one PR
        st.session_state.update(run=None, against=None, against_run=None, comment=None)
    st.session_state["_pr"] = asked
    return pr_patch(int(asked))


def chosen_run(history: History, patch: str) -> pl.DataFrame:
    """One run's measurements."""
    runs = history.measurements.filter(patch=patch)["run"].unique().sort(descending=True).to_list()
    run = st.selectbox(
        "Run", runs, None, key="run", placeholder=f"{runs[0]} (latest)", bind="query-params", width=130
    )
    return two_runs.run_of(history, patch, run)


def chosen_comparison(history: History, patch: str) -> tuple[pl.DataFrame, str | None]:
    """`chosen_run`; against another run if one is chosen, and then with a sentence on the two."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        rows = chosen_run(history, patch)
        other_pr = st.number_input(
            "Against PR",
            1,
            MAX_PR,
            None,
            key="against",
            placeholder="the baseline",
            bind="query-params",
            width=150,
        )
        other_run = st.number_input(
            "Against its run",
            1,
            MAX_PR,
            None,
            key="against_run",
            placeholder="latest",
            bind="query-params",
            width=150,
        )
    if other_pr is None and other_run is None:
        return rows, None
    try:
        other = two_runs.run_of(history, pr_patch(other_pr) if other_pr else patch, other_run)
        compared = two_runs.against(history, rows, other)
    except SpeedstatsError as error:
        return rows, f"{error} Until then, this is against the baseline."
    return compared.rows, tell_difference(history, compared)


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= len(str(MAX_PR))


def _matches(history: History, query: str) -> pl.DataFrame:
    title = pl.col("title").str.to_lowercase()
    has_words = [title.str.contains(word, literal=True) for word in query.lower().split()]
    return history.patches.filter(True, *has_words).select("patch", "title").reverse()


def _open_if_unique(history: History) -> None:
    query = st.session_state["find"].strip()
    number = query.removeprefix("#")
    found = [number] if _is_number(number) else _matches(history, query)["patch"].to_list()
    if query and len(found) == 1:
        st.query_params["pr"] = bare(found[0])
        st.session_state["find"] = ""
