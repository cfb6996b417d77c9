"""The rows behind everything, in and out."""

import streamlit as st

from ingest.text import counted
from speedstats.answers.public import changes_table, comparisons_table, drifts_table
from speedstats.history.notes import notes_table
from speedstats.outputs.elements import callout, quiet
from speedstats.ui import display, filters, grids, ingestion, query, router

FORMATS = {"csv": "CSV", "json": "JSON", "parquet": "Parquet"}
SHOWN = 50_000  # rows on the page; a download has them all

context = router.begin(needs_runs=False)
history = context.history
selection = filters.heading(history, "Data")

if len(history.runs):
    tables = {
        "comparisons": (selection.measurements, comparisons_table),
        "changes": (selection.changes, changes_table),
        "drifts": (selection.drifts, drifts_table),
    }
    name, others = query.switch("table", {name: name.capitalize() for name in tables})
    display.controls(others)
    rows, as_table = tables[name][0](history), tables[name][1]
    if rows.is_empty():
        display.show(
            callout(f"There are no {name} for these filters. Widen them, or bring in more history below.")
        )
    else:
        table = as_table(history, rows.tail(SHOWN))
        count = counted(len(table), "row")
        display.show(
            quiet(f"The last {count}; a download has them all." if len(rows) > SHOWN else f"{count}.")
        )
        grids.grid(history, table)
    with st.container(horizontal=True, gap="xsmall"):
        for file_format, label in FORMATS.items():
            display.download(f"Download {label}", lambda: as_table(history, rows), name, file_format)
        if context.notes:
            display.download("Download notes", lambda: notes_table(context.db, [history.source]), "notes")

ingestion.uploads(context)
ingestion.state(context)
