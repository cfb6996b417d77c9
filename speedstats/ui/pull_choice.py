"""Which patch a page shows, and which of its runs against what."""

import re

import polars as pl
import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.text import counted
from speedstats.answers import two_runs
from speedstats.answers.assessment import Assessment
from speedstats.answers.facts import is_commit, own_rows, patch_of
from speedstats.answers.names import patch_heading
from speedstats.history.frames import History, pr_patch
from speedstats.outputs import tables
from speedstats.outputs.elements import card, choice, field, section
from speedstats.outputs.tables import Table
from speedstats.ui import display, query

_NUMBER = re.compile(r"(?:^#|/pull/)(\d{1,10})\b|^(\d{1,10})$", re.ASCII)
_COMMIT = re.compile(r"(?:^|/commit/)([0-9a-fA-F]{7,64})$")
_OF_ONE_PATCH = "pr commit run against against_run comment coverage"  # parameters that a search drops
_PER_PAGE = 50


def search_box() -> None:
    words = st.query_params.get("find", "")
    label = "Find by number, title, author or commit"
    display.controls(field("find", words, label, replaces=_OF_ONE_PATCH, width=310), fit=True)


def chosen_patch(history: History) -> str:
    """Return the patch that the address names or finds, else that with the latest run.

    A search with no match, or several, shows those in place of the page.
    """
    if words := st.query_params.get("find", "").strip():
        if len(matches := _matching(history, words)) != 1:
            _show_matches(history, matches)
            st.stop()
        return str(matches["patch"][0])
    if commit := st.query_params.get("commit", "").strip():
        return patch_of(history, commit[:64])
    if not (asked := st.query_params.get("pr", "").strip()):
        return str(history.runs["patch"][-1])
    if (pr := query.number("pr")) is None:
        raise SpeedstatsError(f"“{asked[:40]}” is not the number of a pull request. Search for one above.")
    return pr_patch(pr)


def _matching(history: History, words: str) -> pl.DataFrame:
    """Find the patches that a number, an address or a hash names, else those with all the words."""
    patches = history.patches.reverse()
    if (number := _NUMBER.search(words)) and len(named := patches.filter(pr=int(number[1] or number[2]))):
        return named
    if (commit := _COMMIT.search(words)) and len(named := patches.filter(is_commit(commit[1]))):
        return named
    text = pl.concat_str("patch", "title", "author", separator=" ", ignore_nulls=True).str.to_lowercase()
    return patches.filter(text.str.contains(word, literal=True) for word in words.lower().split())


def _show_matches(history: History, matches: pl.DataFrame) -> None:
    shown, pages = query.paged(matches.sort("merged_at", descending=True, maintain_order=True), _PER_PAGE)
    columns = (
        tables.words("Title", "title", "long"),
        tables.words("Author", "author"),
        tables.date("Merged", "merged_at"),
    )
    advice = "" if len(matches) else "Nothing has those words. Try fewer, or the number."
    table = Table(shown, tables.patch(patch_heading(history)), *columns)
    display.show(card(section(counted(len(matches), "result"), advice), table.html()))
    display.controls(pages)


def chosen_run(verdict: Assessment) -> int | None:
    return run if (run := query.number("run")) in set(verdict.own["run"]) else None


def chosen_comparison(history: History, verdict: Assessment) -> two_runs.ChosenRun | None:
    """Return the run and the comparison that the address asks for, if it asks for any."""
    run, other, other_run = chosen_run(verdict), _other_patch(history, verdict), query.number("against_run")
    is_against = other_run is not None or bool(st.query_params.get("against"))
    if run is None and not is_against:
        return None
    rows = two_runs.run_of(history, verdict.patch["patch"], run)
    if not is_against:
        return two_runs.against_baseline(rows)
    if other is None:
        asked = st.query_params["against"][:40]
        raise SpeedstatsError(f"“{asked}” names no single pull request or commit. Give its number or hash.")
    return two_runs.against_run(rows, two_runs.run_of(history, other, other_run))


def comparison_controls(history: History, verdict: Assessment) -> list[str]:
    against, other = st.query_params.get("against", ""), _other_patch(history, verdict)
    theirs = own_rows(history, other) if other else verdict.own.clear()
    return [
        run_choice("run", "Run", verdict.own, "Latest"),
        field("against", against, "Against", "PR or commit", replaces="against_run", width=130),
        run_choice("against_run", "Against run", theirs, "Latest" if against else "None"),
    ]


def run_choice(name: str, label: str, rows: pl.DataFrame, default: str, fewest: int = 2) -> str:
    runs = [str(run) for run in rows["run"].unique().sort(descending=True)]
    asked = st.query_params.get(name, "")
    options = {"": default} | {run: run for run in [*runs, asked] if run}
    return choice(name, asked, label, options) if len(runs) >= fewest or asked else ""


def _other_patch(history: History, verdict: Assessment) -> str | None:
    if not (words := st.query_params.get("against", "").strip()):
        return str(verdict.patch["patch"])
    matches = _matching(history, words)["patch"]
    return str(matches[0]) if len(matches) == 1 else None
