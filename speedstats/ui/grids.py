"""Tables under a reader's headings, with times in a unit that suits them."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl
import streamlit as st

from speedstats.answers.inbox import KINDS
from speedstats.history.frames import History
from speedstats.ui import prose
from speedstats.words.escaping import anchor, to_html
from speedstats.words.quantities import MODES, VERDICTS, capitalised, day, duration, signed, unit_for

_WORDS: dict[str, Mapping[str, str]] = {"verdict": VERDICTS, "mode": MODES, "kind": KINDS}


def table(history: History, rows: pl.DataFrame, most: int = 150) -> None:
    """Plain HTML, which loads far sooner than a grid and can link to pull requests."""
    total, rows = len(rows), _worded(rows.head(most))
    looks = [_look(name, kind) for name, kind in rows.schema.items()]
    writers = [_writer(name, kind) for name, kind in rows.schema.items()]
    head = "".join(
        f"<th {look}>{to_html(_heading(history, name))}</th>"
        for name, look in zip(rows.columns, looks, strict=True)
    )
    body = "".join(
        "<tr>"
        + "".join(
            f"<td {look}>{'' if value is None else write(value)}</td>"
            for value, look, write in zip(row, looks, writers, strict=True)
        )
        + "</tr>"
        for row in rows.iter_rows()
    )
    prose.prose(f'<div class="table" tabindex="0"><table><tr>{head}</tr>{body}</table></div>')
    if total > len(rows):
        prose.caption(f"The first {len(rows)} of {total:,} rows. Narrow the filters, or download them all.")


def grid(history: History, rows: pl.DataFrame) -> None:
    """For many rows, which can be sorted and searched."""
    rows = _worded(rows)
    times = [name for name in rows.columns if name.endswith("_ms")]
    size, unit = unit_for(rows.select(pl.coalesce(times).median()).item())
    config: dict[str, Any] = {}
    for name, kind in rows.schema.items():
        label = _heading(history, name)
        if name == "url":
            config[name] = st.column_config.LinkColumn(label, display_text="open")
        elif kind == pl.Datetime:
            config[name] = st.column_config.DatetimeColumn(f"{label} (UTC)", format="YYYY-MM-DD HH:mm")
        elif kind.is_float():
            pattern = f"%.2f {unit}" if name in times else "%+.1f%%" if name.endswith("_pct") else "%.2f"
            config[name] = st.column_config.NumberColumn(label, format=pattern)
        else:
            config[name] = st.column_config.Column(label, width="medium" if name == "title" else None)
    st.dataframe(
        rows.with_columns(pl.col(times) / size), column_config=config, hide_index=True, placeholder=""
    )


def _worded(rows: pl.DataFrame) -> pl.DataFrame:
    """Less the empty columns, and with a reader's words for ours."""
    return rows.select(
        pl.col(name).replace(_WORDS[name]) if name in _WORDS else name
        for name in rows.columns
        if rows[name].count()
    )


def _look(name: str, kind: pl.DataType) -> str:
    if name in ("benchmark", "title", "line", "reason"):
        return 'class="long"'
    return 'class="figure"' if kind.is_numeric() else ""


def _writer(name: str, kind: pl.DataType) -> Callable[[Any], str]:
    if name in ("pr", "recovered_by"):
        return lambda pr: anchor(f"#{pr}", prose.pr_url(pr))
    if name.endswith("_ms"):
        return duration
    if name.endswith("_pct"):
        return signed if "change" in name else "{:.1f}%".format
    if kind == pl.Datetime:
        return day
    return "{:.2f}".format if kind.is_float() else lambda value: to_html(str(value))


def _heading(history: History, column: str) -> str:
    reference = capitalised(history.reference or "reference")
    headings = {
        "pr": "PR",
        "posted_at": "Posted",
        "merged_at": "Merged",
        "url": "On GitHub",
        "num_workers": "Workers",
        "subject_ms": history.subject,
        "reference_ms": reference,
        "reference_change_pct": f"{reference}'s change",
        "noise_pct": "Usual noise",
        "detectable_pct": "Smallest detectable change",
        "chance": "Chance that it is this PR",
        "line_number": "Line no.",
    }
    return headings.get(column) or capitalised(
        column.removesuffix("_ms").removesuffix("_pct").replace("_", " ")
    )
