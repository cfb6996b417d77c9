"""Which patch a page shows, and which of its runs against what."""

import polars as pl
import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.model import MAX_PR
from ingest.text import counted
from speedstats.answers import two_runs
from speedstats.answers.assessment import Assessment
from speedstats.answers.differences import tell_difference
from speedstats.answers.facts import bare, patch_of
from speedstats.answers.searching import matching
from speedstats.history.frames import History, pr_patch
from speedstats.outputs.elements import card, section
from speedstats.outputs.tables import table
from speedstats.ui import display, query


def chosen_patch(history: History) -> str:
    """The address's, else that with the latest run."""
    if commit := st.query_params.get("commit", "").strip():
        return patch_of(history, commit[:64])
    if not (asked := st.query_params.get("pr", "").strip()):
        return str(history.runs["patch"][-1])
    if (pr := query.number("pr")) is None:
        raise SpeedstatsError(f"“{asked[:40]}” is not the number of a pull request. Search for one above.")
    return pr_patch(pr)


def search_box() -> str:
    words = st.text_input(
        "Find a pull request",
        st.query_params.get("find", ""),
        placeholder="Find by number, title, author or commit",
        icon=":material/search:",
        label_visibility="collapsed",
        width=330,
    ).strip()
    if words != st.query_params.get("find", ""):
        query.go(find=words)
    return words


def show_matches(history: History, words: str) -> None:
    """In place of the page. A single match is opened."""
    matches = matching(history, words)
    if len(matches) == 1:
        patch = matches["patch"][0]
        others = dict.fromkeys(("find", "pr", "commit", "run", "against", "against_run", "comment"))
        query.go(**others | {"pr" if patch.startswith("#") else "commit": bare(patch)})
    if matches.is_empty():
        display.show(card(section("No match", "Nothing has those words. Try fewer, or the number.")))
    else:
        listing = table(history, matches, "patch title author? merged_at? standing")
        display.show(card(section(counted(len(matches), "result")), listing))
    st.stop()


def chosen_run(history: History, patch: str) -> pl.DataFrame:
    """One run's measurements."""
    runs = _runs(history, patch)
    return two_runs.run_of(history, patch, query.number("run") if query.number("run") in runs else None)


def chosen_comparison(history: History, verdict: Assessment) -> tuple[pl.DataFrame, str | None]:
    """What decides the verdict, or a chosen run; against another run if asked, and then with a sentence."""
    patch = verdict.patch["patch"]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        with display.filling("changes"):
            display.show(section("What changed"))
        run = _run(history, patch)
        other_pr, other_run = (
            _number(*each) for each in (("against", "Against PR"), ("against_run", "Against run"))
        )
    if other_pr is None and other_run is None:
        return verdict.rows if run is None else two_runs.run_of(history, patch, run), None
    rows = two_runs.run_of(history, patch, run)
    try:
        other = two_runs.run_of(history, pr_patch(other_pr) if other_pr else patch, other_run)
        compared = two_runs.against(history, rows, other)
    except SpeedstatsError as error:
        return rows, f"{error} Until then, this is against the baseline."
    return compared.rows, tell_difference(history, compared)


def _runs(history: History, patch: str) -> list[int]:
    return history.measurements.filter(patch=patch)["run"].unique().sort(descending=True).to_list()


def _run(history: History, patch: str) -> int | None:
    if len(runs := _runs(history, patch)) < 2:
        return None
    look = {"placeholder": "Latest run", "width": 120, "label_visibility": "collapsed"}
    return query.select("run", "Run", runs, format_func="Run {}".format, **look)


def _number(name: str, label: str) -> int | None:
    asked = min(query.number(name) or 0, MAX_PR) or None
    given = st.number_input(
        label, 1, MAX_PR, asked, placeholder=label, width=110, label_visibility="collapsed"
    )
    if given != asked:
        query.go(**{name: given})
    return asked
