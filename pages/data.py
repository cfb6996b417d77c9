"""The rows behind everything, in and out."""

import polars as pl
import streamlit as st

from ingest.text import counted
from speedstats.answers.public import TABLES, selected
from speedstats.history.notes import notes_table
from speedstats.outputs.elements import callout, quiet
from speedstats.ui import display, filters, query, router, uploads

LABELS = {"comparisons": "Measurements", "changes": "Changes", "drifts": "Gradual changes"}
FORMATS = {"csv": "CSV", "json": "JSON", "parquet": "Parquet"}
SHOWN = 20_000  # rows on the page; a download has them all
FIRST = "pr", "benchmark", "verdict", "kind", "change_pct", "value", "before", "after", "unit"
SAID_ELSEWHERE = "repo", "subject", "reference", "subject_ms", "before_ms", "after_ms"
HEADINGS = {"pr": "PR", "on_main_line": "On the default branch", "num_workers": "Workers"}


def show_grid(table: pl.DataFrame) -> None:
    """Show a public table with the figures of its download, under plain headings."""
    config = {}
    for name in dict.fromkeys([*FIRST, *table.columns]):
        if name in table.columns and name not in SAID_ELSEWHERE and table[name].count():
            words = name.replace("_ms", " (ms)").replace("_pct", " (%)").replace("_", " ").capitalize()
            label = HEADINGS.get(name, words) + (" (UTC)" if table.schema[name].is_temporal() else "")
            config[name] = st.column_config.Column(label, help=f"In a download: `{name}`")
    dates = pl.selectors.datetime().dt.strftime("%F %H:%M")
    rows = table.select(*config).with_columns(pl.selectors.float().round_sig_figs(5), dates)
    config["url"] = st.column_config.LinkColumn("Link", display_text="open")
    st.dataframe(rows, column_config=config, hide_index=True, placeholder="")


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
        show_grid(table.reverse())
    with display.row():
        for file_format, label in FORMATS.items():
            display.download(f"Download {label}", lambda: as_table(history, rows), name, file_format)
        if context.notes:
            display.download("Download notes", lambda: notes_table(context.db, [history.source]), "notes")

uploads.upload_form(context)
uploads.import_list(context)
