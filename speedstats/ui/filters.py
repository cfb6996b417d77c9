"""The filter bar. Its values live in the URL, so every view is a permalink and carries across pages."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NoReturn, TypeVar

import polars as pl
import streamlit as st

from ingest.model import MAX_PR
from speedstats.answers.selection import NO_RUNNER, Selection
from speedstats.charts.heat import MAX_ROWS
from speedstats.history.frames import History
from speedstats.ui import prose
from speedstats.words.names import MODES, families_of, with_kinds

_Option = TypeVar("_Option")
_BOUND: dict[str, Any] = {"bind": "query-params", "label_visibility": "collapsed"}
_EMPTY: dict[str, Any] = {"search": "", "first_pr": None, "last_pr": None, "dates": ()}


def filter_bar(history: History) -> Selection:
    """Offers only the choices that this history has."""
    benchmarks = history.benchmarks
    families = families_of(with_kinds(benchmarks))["family"].to_list()
    models = benchmarks["model"].unique(maintain_order=True).to_list()
    modes = {label: mode for mode, label in MODES.items() if mode in benchmarks["mode"]}
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        search = ""
        if len(families) > MAX_ROWS:
            search = st.text_input(
                "Search benchmarks",
                key="search",
                placeholder="Search benchmarks",
                icon=":material/search:",
                width=230,
                **_BOUND,
            )
        chosen_models = _choice("Model", "model", models if len(models) < len(families) else [], 140)
        chosen_modes = _choice("Mode", "mode", list(modes), 140)
        batch_sizes = _choice(
            "Batch size", "batch", benchmarks["batch_size"].drop_nulls().unique().sort().to_list(), 140
        )
        chosen_families = _choice("Benchmark", "benchmark", families, 175)
        runners = _choice("Runner", "runner", [runner or NO_RUNNER for runner in history.runners], 150)
        first_pr, last_pr = (
            st.number_input(label, 1, MAX_PR, None, key=key, placeholder=label, width=100, **_BOUND)
            for label, key in (("From PR", "first_pr"), ("To PR", "last_pr"))
        )
        days: Sequence[date] = ()
        if history.newest_at:
            days = st.date_input(
                "Dates",
                [],
                date(2000, 1, 1),
                date(2100, 1, 1),
                key="dates",
                format="YYYY-MM-DD",
                width=250,
                **_BOUND,
            )
        selection = Selection(
            models=chosen_models,
            modes=tuple(modes[label] for label in chosen_modes),
            batch_sizes=batch_sizes,
            families=chosen_families,
            search=search,
            runners=runners,
            first_pr=first_pr,
            last_pr=last_pr,
            since=days[0] if days else None,
            until=days[1] if len(days) > 1 else None,
        )
        if selection != Selection():
            st.button("Clear", on_click=_clear, type="tertiary", icon=":material/filter_alt_off:")
    return selection


def stop_if_empty(rows: pl.DataFrame, history: History) -> None:
    if rows.is_empty():
        nothing_selected(history)


def nothing_selected(history: History) -> NoReturn:
    prose.callout(
        "No run has a result that could be read. The Health page lists what was wrong with them."
        if history.measurements.is_empty()
        else "No results match these filters. Widen them, or press Clear."
    )
    st.stop()


def _choice(label: str, key: str, options: list[_Option], width: int) -> tuple[_Option, ...]:
    if len(options) < 2:
        return ()
    return tuple(
        st.multiselect(label, options, key=key, placeholder=label, width=width, wrap=False, **_BOUND)
    )


def _clear() -> None:
    for key in prose.FILTERS:
        if key != "repo" and key in st.session_state:
            st.session_state[key] = _EMPTY.get(key, [])
