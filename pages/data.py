"""The rows behind everything, in and out."""

import streamlit as st

from ingest.text import counted
from speedstats.export import changes_table, comparisons_table
from speedstats.notes import notes_table
from speedstats.ui import display, filters, ingestion, router, text

FORMATS = {"csv": "CSV", "json": "JSON", "parquet": "Parquet"}
SHOWN = 20_000  # rows on the page; a download has them all

context = router.begin(needs_runs=False)
history = context.history
text.title("Data")

if len(history.runs):
    selection = filters.filter_bar(history)
    name = st.segmented_control(
        "Table", ["comparisons", "changes"], default="comparisons", required=True, key="table", bind="query-params", label_visibility="collapsed"
    )  # fmt: skip
    rows, as_table = (
        (selection.changes(history), changes_table)
        if name == "changes"
        else (selection.comparisons(history), comparisons_table)
    )
    if rows.is_empty():
        text.callout(f"There are no {name} for these filters. Widen them, or bring in more history below.")
    else:
        more = f" The table has the last {SHOWN:,}; a download has them all." if len(rows) > SHOWN else ""
        text.caption(f"{counted(len(rows), 'row')}.{more}")
        table = as_table(history, rows.tail(SHOWN)).drop(
            "repo", "subject", "reference", "model", strict=False
        )
        display.table(history, table.select(column for column in table.columns if table[column].count()))
    with st.container(horizontal=True):
        for file_format, label in FORMATS.items():
            display.download(f"Download {label}", lambda: as_table(history, rows), name, file_format)
        if context.notes:
            display.download("Download notes", lambda: notes_table(context.db, [history.repo]), "notes")

ingestion.state(history)
ingestion.uploads(context)
