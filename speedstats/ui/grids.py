"""A public table as a grid that can be sorted and searched, with each row in its own unit."""

from typing import Any

import polars as pl
import polars.selectors as cs
import streamlit as st

from speedstats.answers.quantities import shown_pct
from speedstats.charts.axes import in_own_unit
from speedstats.history.frames import History

_FIGURES = ("value", "reference_value", "baseline", "base_value", "before", "after")
_LEADING = ("pr", "title", "run", "benchmark", "verdict", "kind", "change_pct", *_FIGURES, "unit")


def grid(history: History, table: pl.DataFrame) -> None:
    """No heading names a unit that its figures do not have, so the grid's own download is true."""
    named = table.rename({"reference_ms": "reference_value", "baseline_ms": "baseline"}, strict=False)
    named = named.drop(cs.ends_with("_ms"), "repo", "subject", "reference", strict=False).with_row_index()
    figures = [name for name in _FIGURES if name in named.columns]
    parts = []
    for own in named.join(history.benchmarks.select("benchmark", "rate"), on="benchmark").partition_by(
        "benchmark"
    ):
        rows, unit = in_own_unit(own, *figures)
        changes = (
            [pct and shown_pct(pct, own["rate"][0]) for pct in own["change_pct"]]
            if own["rate"][0]
            else own["change_pct"]
        )
        parts.append(rows.with_columns(unit=pl.lit(unit), change_pct=pl.Series(changes, dtype=pl.Float64)))
    rows = pl.concat(parts).sort("index", descending=True).drop("index", "rate")
    rows = rows.select(cs.by_name(_LEADING, require_all=False), cs.exclude(_LEADING))
    rows = rows.select(name for name in rows.columns if rows[name].count())
    rows = rows.drop("mode", strict=False) if history.benchmarks["mode"].n_unique() == 1 else rows
    config: dict[str, Any] = {
        "url": st.column_config.LinkColumn(display_text="open"),
        "title": st.column_config.Column(width="medium"),
        "change_pct": st.column_config.NumberColumn(format="%+.1f%%"),
    }
    for name in rows.select(cs.datetime()).columns:
        config[name] = st.column_config.DatetimeColumn(f"{name} (UTC)", format="YYYY-MM-DD HH:mm")
    st.dataframe(
        rows.with_columns(cs.float().round_sig_figs(5)), column_config=config, hide_index=True, placeholder=""
    )
