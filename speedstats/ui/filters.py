"""A page's title with its filters: quick periods, a form for the rest, and a chip for each that is set."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any, NoReturn

import polars as pl
import streamlit as st

from ingest.model import MAX_PR
from ingest.text import counted
from speedstats.answers.names import MODES, NO_RUNNER, branch_name, families_of, with_kinds
from speedstats.answers.selection import FILTERS, Selection, read_selection
from speedstats.answers.summary import Summary
from speedstats.charts.panels import MAX_PANELS
from speedstats.charts.trends import selected_table
from speedstats.history.frames import History
from speedstats.outputs.elements import callout, field, link
from speedstats.ui import display, query

OF_BENCHMARKS = ("model", "mode", "batch", "benchmark", "search")
OF_PERIOD = ("first_pr", "last_pr", "dates")
MOST_CHOICES = 300  # more benchmarks than this are searched, not picked from a list

_MOST_RUNNERS = 4  # that get a switch
_PERIODS = {"1M": 30, "3M": 91, "1Y": 365}


def asked(history: History, names: Sequence[str] = FILTERS) -> tuple[Selection, list[tuple[str, str]]]:
    """Read some filters from the address. Also return each one that means nothing in this history."""
    return read_selection(history, {name: st.query_params.get_all(name) for name in names})


def heading(
    history: History,
    title: str,
    below: str = "",
    *,
    without: Sequence[str] = (),
    search: bool = True,
    download: bool = False,
) -> Selection:
    """Draw a page's title with its filters, `without` those that do not apply, and return the selection."""
    names = [name for name in FILTERS if name not in without]
    selection, unknown = asked(history, names)
    days = history.runs["placed_at"].dt.date().drop_nulls().sort()
    span = [days[0], days[-1]] if len(days) and "dates" in names else []
    has_search = search and "search" in names and history.benchmarks["family"].n_unique() > MAX_PANELS
    with display.row():
        with display.filling("title"):
            display.title(title, below)
        with display.row(width="content"):
            box = field("search", selection.search, "Search benchmarks") if has_search else ""
            display.controls(box, _periods(history, selection, span), fit=True)
            _form(history, selection, names, span)
            if download:
                display.download("Download CSV", lambda: selected_table(history, selection), "measurements")
    display.controls(*_chips(selection))
    for name, value in unknown:
        others = [each for each in st.query_params.get_all(name) if each != value]
        remove = link("Remove it", query.here(**{name: others}))
        display.show(callout(f"“{name}={value[:60]}” means nothing here, and is ignored.", "warn", remove))
    if selection.since and (undated := len(history.runs) - len(days)):
        display.show(callout(f"A period leaves out the {counted(undated, 'run')} with no date.", "warn"))
    return selection


def runner_switch(summary: Summary) -> str:
    """Offer the other runners, if the summary's benchmarks ran on several or one was asked for."""
    ran = set(summary.every_runner["runner"].fill_null(NO_RUNNER))
    names = [name or NO_RUNNER for name in summary.history.runners]
    offered = [name for name in names if name in ran or "runner" in st.query_params][:_MOST_RUNNERS]
    return query.links([(name, query.here(runner=name), summary.runners == [name]) for name in offered], 2)


def stop_if_empty(rows: pl.DataFrame, history: History) -> None:
    if rows.is_empty():
        nothing_selected(history)


def nothing_selected(history: History) -> NoReturn:
    """Say why there is nothing to show, and end the page."""
    selection = asked(history)[0]
    if history.measurements.is_empty():
        why = "No run has a result that could be read. The Health page lists what was wrong with them."
    elif len(selection.measurements(history).drop_nulls("merge").filter(pl.col("level").is_null())):
        why = "This period has too few runs to give a typical figure. Choose a longer one."
    elif selection.describe():
        why = "No results match these filters. Widen them, or remove one above."
    else:
        why = f"No run of {branch_name(history)} has such results yet."
    display.show(callout(why))
    st.stop()


def _periods(history: History, selection: Selection, span: list[date]) -> str:
    if history.is_short or not span:
        return ""
    starts = {name: span[1] - timedelta(days) for name, days in _PERIODS.items()}
    offered = {name: since for name, since in starts.items() if since > span[0]} | {"All": None}
    chosen = selection.since, selection.until
    each = [(name, query.here(dates=since), chosen == (since, None)) for name, since in offered.items()]
    return query.links(each, 2)


def _form(history: History, selection: Selection, names: Sequence[str], span: list[date]) -> None:
    """Offer the filters that this history has, behind a button. Its `span` is its first day and its last."""
    # With keys that follow the address and the data, it closes once applied and holds no stale values.
    prefix, state = f"filter{query.here()} {span} ", st.session_state

    def apply() -> None:
        chosen = {name: state[prefix + name] for name in names if prefix + name in state}
        if len(days := chosen.get("dates", ())) > 1 and days[1] >= span[1]:
            chosen["dates"] = days[0]  # so that later runs belong to it too
        query.update(**chosen)

    popover = st.popover("Filter", icon=":material/filter_list:", key=prefix + "form")
    with popover.container(key="filters").form(prefix + "fields", border=False), display.row():
        for name, (label, options, chosen) in _lists(history, selection).items():
            if name in names and 1 < len(options) <= MOST_CHOICES:
                offered, chosen = list(dict.fromkeys([*options, *chosen])), list(dict.fromkeys(chosen))
                st.multiselect(label, offered, chosen, key=prefix + name, placeholder="All", width=255)
        # These values go in as state, since a default could not be emptied.
        for name, label in (("first_pr", "From PR"), ("last_pr", "To PR")):
            if name in names and history.patches["pr"].count():
                state.setdefault(prefix + name, getattr(selection, name))
                st.number_input(label, 1, MAX_PR, None, width=123, key=prefix + name)
        if span:
            since = selection.since
            days = [since, selection.until or max(span[1], since)] if since else []
            state.setdefault(prefix + "dates", days)
            limits = min(span + days), max(span + days)
            st.date_input("Dates", [], *limits, key=prefix + "dates", format="YYYY-MM-DD", width=255)
        st.form_submit_button("Apply", type="primary", on_click=apply, width=520)


def _lists(history: History, selection: Selection) -> dict[str, tuple[str, Sequence[Any], Sequence[Any]]]:
    """Give each filter that is picked from a list: its label, its options and those that are chosen."""
    known = history.benchmarks
    families = families_of(with_kinds(known))["family"].to_list()
    models = known["model"].unique(maintain_order=True).to_list()
    modes = [label for mode, label in MODES.items() if mode in known["mode"]]
    return {
        "model": ("Model", models if len(models) < len(families) else [], selection.models),
        "mode": ("Mode", modes, [MODES[mode] for mode in selection.modes]),
        "batch": ("Batch size", sorted(set(known["batch_size"].drop_nulls())), selection.batch_sizes),
        "benchmark": ("Benchmark", families, selection.families),
        "runner": ("Runner", [name or NO_RUNNER for name in history.runners], selection.runners),
    }


def _chips(selection: Selection) -> Iterator[str]:
    told = selection.describe()
    for name, words in told.items():
        yield link(f"{words} ✕", query.here(**{name: None}), "chip", title="Remove this filter")
    if len(told) > 1:
        yield link("Clear all", query.here(**dict.fromkeys(told)))
