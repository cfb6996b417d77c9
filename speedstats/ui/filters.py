"""A page's title with its filters: quick periods, a form for the rest, and a chip for each that is set."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import Any, NoReturn

import polars as pl
import streamlit as st

from ingest.errors import SpeedstatsError
from ingest.model import MAX_PR
from ingest.text import counted
from speedstats.answers.names import MODES, branch_name, families_of, with_kinds
from speedstats.answers.selection import FILTERS, NO_RUNNER, Selection, read_selection
from speedstats.answers.summary import Summary
from speedstats.charts.panels import MAX_PANELS
from speedstats.history.frames import History
from speedstats.outputs.elements import callout, field, link
from speedstats.ui import display, query

MOST_CHOICES = 300  # more benchmarks than this are searched, not picked from a list
_MOST_RUNNERS = 4  # that get a switch
_PERIODS = {"1M": 30, "3M": 91, "1Y": 365}
_OF_BENCHMARKS = ("model", "mode", "batch", "benchmark", "search")
_OF_PERIOD = ("first_pr", "last_pr", "dates")


def asked(history: History) -> Selection:
    return _read(history, FILTERS)[0]


def one_family(history: History) -> str | None:
    selection, unknown = _read(history, ["benchmark"])
    if unknown:
        raise SpeedstatsError(f"There is no benchmark “{unknown[0][1][:100]}”. The Overview lists them all.")
    return next(iter(selection.families), None)


def heading(
    history: History,
    title: str,
    *below: str,
    benchmarks: bool = True,
    period: bool = True,
    search: bool = True,
    download: Callable[[History, Selection], pl.DataFrame] | None = None,
) -> Selection:
    """Draw a page's title with the filters that apply to it, and return what they select."""
    off = (*(() if benchmarks else _OF_BENCHMARKS), *(() if period else _OF_PERIOD))
    selection, unknown = _read(history, [name for name in FILTERS if name not in off])
    is_many = benchmarks and history.benchmarks["family"].n_unique() > MAX_PANELS
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        with display.filling("title"):
            display.title(title, *below)
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", width="content"):
            box = field("search", selection.search, "Search benchmarks") if search and is_many else ""
            display.controls(box, _periods(history, selection) if period else "", fit=True)
            _form(history, selection, benchmarks=benchmarks, period=period)
            if download:
                display.download("Download CSV", lambda: download(history, selection), "measurements")
    display.controls(*_chips(selection))
    for name, value in unknown:
        without = query.here(**{name: [each for each in st.query_params.get_all(name) if each != value]})
        display.show(
            callout(
                f"“{name}={value[:60]}” means nothing here, so it is not applied.",
                "warn",
                link("Remove it", without),
            )
        )
    if (selection.since or selection.until) and (undated := history.runs["placed_at"].null_count()):
        display.show(callout(f"A period leaves out the {counted(undated, 'run')} with no date.", "warn"))
    return selection


def runner_switch(history: History, summary: Summary) -> str:
    """Offer the other runners, if the summary's benchmarks ran on several or one was asked for."""
    ran = set(summary.every_runner["runner"].fill_null(NO_RUNNER))
    names = [name or NO_RUNNER for name in history.runners]
    offered = [name for name in names if name in ran or "runner" in st.query_params][:_MOST_RUNNERS]
    each = [(name, query.here(runner=name), summary.runners == [name]) for name in offered]
    return query.links(each) if len(each) > 1 else ""


def stop_if_empty(rows: pl.DataFrame, history: History) -> None:
    if rows.is_empty():
        nothing_selected(history)


def nothing_selected(history: History) -> NoReturn:
    display.show(
        callout(
            "No run has a result that could be read. The Health page lists what was wrong with them."
            if history.measurements.is_empty()
            else "No results match these filters. Widen them, or remove one above."
            if asked(history).describe()
            else f"No run of {branch_name(history)} has such results yet."
        )
    )
    st.stop()


def _read(history: History, names: Sequence[str]) -> tuple[Selection, list[tuple[str, str]]]:
    return read_selection(history, {name: st.query_params.get_all(name) for name in names})


def _span(history: History) -> list[date]:
    """Give the first day and the last, or nothing if no run has one."""
    days = history.runs.select(first=pl.min("placed_at").dt.date(), last=pl.max("placed_at").dt.date())
    return [day for day in days.row(0) if day]


def _periods(history: History, selection: Selection) -> str:
    if history.is_short or not (span := _span(history)):
        return ""
    starts = {name: span[1] - timedelta(days) for name, days in _PERIODS.items()}
    offered = {name: since for name, since in starts.items() if since > span[0]} | {"All": None}
    chosen = selection.since, selection.until
    each = [(name, query.here(dates=since), chosen == (since, None)) for name, since in offered.items()]
    return query.links(each) if each[1:] else ""


def _form(history: History, selection: Selection, *, benchmarks: bool, period: bool) -> None:
    """Offer the filters that this history has, behind a button."""
    # With keys that follow the address and the data, it closes once applied and holds no stale values.
    prefix = f"filter{query.here()} {_span(history)} "
    box = st.popover("Filter", icon=":material/filter_list:", key=prefix + "form")
    with box.container(key="filters").form(prefix + "fields", border=False):
        if benchmarks:
            _benchmark_fields(history, selection, prefix)
        _choice(
            prefix + "runner", "Runner", [name or NO_RUNNER for name in history.runners], selection.runners
        )
        if period:
            _period_fields(history, selection, prefix)
        st.form_submit_button("Apply", type="primary", on_click=_apply, args=(prefix, _span(history)))


def _apply(prefix: str, span: list[date]) -> None:
    """Put the form's values in the address, before the page is drawn."""
    chosen = {name: st.session_state[prefix + name] for name in FILTERS if prefix + name in st.session_state}
    if len(days := chosen.get("dates", ())) > 1 and days[1] >= span[1]:
        chosen["dates"] = days[0]  # so that later runs belong to it too
    query.update(**chosen)


def _benchmark_fields(history: History, selection: Selection, prefix: str) -> None:
    known = history.benchmarks
    families = families_of(with_kinds(known))["family"].to_list()
    models = known["model"].unique(maintain_order=True).to_list()
    modes = [label for mode, label in MODES.items() if mode in known["mode"]]
    _choice(prefix + "model", "Model", models if len(models) < len(families) else [], selection.models)
    with st.container(horizontal=True):
        _choice(prefix + "mode", "Mode", modes, [MODES[mode] for mode in selection.modes])
        _choice(
            prefix + "batch",
            "Batch size",
            sorted(set(known["batch_size"].drop_nulls())),
            selection.batch_sizes,
        )
    _choice(prefix + "benchmark", "Benchmark", families, selection.families)


def _period_fields(history: History, selection: Selection, prefix: str) -> None:
    """Offer pull requests and dates. Their values go in as state, since a default could not be emptied."""
    with st.container(horizontal=True):
        if history.patches["pr"].count():
            for name, label in (("first_pr", "From PR"), ("last_pr", "To PR")):
                st.session_state.setdefault(prefix + name, getattr(selection, name))
                st.number_input(label, 1, MAX_PR, None, width=110, key=prefix + name)
        if span := _span(history):
            since = selection.since
            days = [since, selection.until or max(span[1], since)] if since else []
            st.session_state.setdefault(prefix + "dates", days)
            earliest, latest = min(span + days), max(span + days)
            st.date_input("Dates", [], earliest, latest, prefix + "dates", format="YYYY-MM-DD", width=260)


def _choice(key: str, label: str, options: Sequence[Any], chosen: Sequence[Any]) -> None:
    if 1 < len(options) <= MOST_CHOICES:
        offered = list(dict.fromkeys([*options, *chosen]))
        st.multiselect(label, offered, list(dict.fromkeys(chosen)), key=key, placeholder="All")


def _chips(selection: Selection) -> Iterator[str]:
    told = selection.describe()
    for name, words in told.items():
        yield link(f"{words} ✕", query.here(**{name: None}), "chip", title="Remove this filter")
    if len(told) > 1:
        yield link("Clear all", query.here(**dict.fromkeys(told)))
