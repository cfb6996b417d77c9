"""The rows behind everything, in and out."""

import streamlit as st

from ingest.text import counted
from speedstats.answers.public import TABLES, selected
from speedstats.history.notes import notes_table
from speedstats.outputs.elements import callout, quiet
from speedstats.ui import display, filters, ingestion, query, router

LABELS = {"comparisons": "Measurements", "changes": "Changes", "drifts": "Gradual changes"}
FORMATS = {"csv": "CSV", "json": "JSON", "parquet": "Parquet"}
SHOWN = 20_000  # rows on the page; a download has them all

context = router.begin(needs_runs=False)
history = context.history
selection = filters.heading(history, "Data")

if len(history.runs):
    name, others = query.switch("table", LABELS)
    display.controls(others)
    rows, as_table = selected(history, selection, name), TABLES[name]
    if rows.is_empty():
        advice = " for these filters. Widen them" if selection.describe() else ""
        display.show(callout(f"There are no {LABELS[name].lower()}{advice}."))
    else:
        table = as_table(history, rows.tail(SHOWN))
        count = counted(len(table), "row")
        said = f"The last {count}; a download has them all." if len(rows) > SHOWN else f"{count}."
        rates = " As in a download, a rate is given as the time for one operation, and so is its change."
        display.show(quiet(said, rates if history.benchmarks["rate"].count() else ""))
        display.grid(table.reverse())
    with st.container(horizontal=True, gap="xsmall"):
        for file_format, label in FORMATS.items():
            display.download(f"Download {label}", lambda: as_table(history, rows), name, file_format)
        if context.notes:
            display.download("Download notes", lambda: notes_table(context.db, [history.source]), "notes")

ingestion.uploads(context)
ingestion.imports(context)
