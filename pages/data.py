"""The rows behind everything, in and out."""

import polars.selectors as cs
import streamlit as st

from ingest.text import counted
from speedstats.answers.public import changes_table, comparisons_table
from speedstats.history.notes import notes_table
from speedstats.ui import display, filters, grids, ingestion, prose, router

FORMATS = {"csv": "CSV", "json": "JSON", "parquet": "Parquet"}
LEADING = ["pr", "title", "run", "benchmark", "verdict", "kind", "change_pct", "subject_ms", "reference_ms"]
SHOWN = 50_000  # rows on the page; a download has them all

context = router.begin(needs_runs=False)
history = context.history
prose.title("Data")

if len(history.runs):
    selection = filters.filter_bar(history)
    name = st.segmented_control(
        "Table",
        ["comparisons", "changes"],
        default="comparisons",
        required=True,
        key="table",
        bind="query-params",
        label_visibility="collapsed",
    )
    rows, as_table = (
        (selection.changes(history), changes_table)
        if name == "changes"
        else (selection.measurements(history), comparisons_table)
    )
    if rows.is_empty():
        prose.callout(f"There are no {name} for these filters. Widen them, or bring in more history below.")
    else:
        more = f" The table has the last {SHOWN:,}; a download has them all." if len(rows) > SHOWN else ""
        prose.caption(f"{counted(len(rows), 'row')}.{more}")
        table = as_table(history, rows.tail(SHOWN)).drop("repo", "subject", "reference", strict=False)
        if history.benchmarks["mode"].n_unique() == 1:
            table = table.drop("mode", strict=False)
        table = table.select(cs.by_name(LEADING, require_all=False), cs.exclude(LEADING))
        grids.grid(history, table.sort("pr", descending=True, maintain_order=True))
    with st.container(horizontal=True):
        for file_format, label in FORMATS.items():
            display.download(f"Download {label}", lambda: as_table(history, rows), name, file_format)
        if context.notes:
            display.download("Download notes", lambda: notes_table(context.db, [history.source]), "notes")

ingestion.state(history)
ingestion.uploads(context)
