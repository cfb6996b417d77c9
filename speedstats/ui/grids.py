"""Tables under a reader's headings, with times in a unit that suits them."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl
import streamlit as st
from jinja2 import Template
from markupsafe import Markup

from speedstats.answers.facts import with_facts
from speedstats.history.frames import History, Row
from speedstats.ui import prose
from speedstats.words.escaping import anchor, to_html
from speedstats.words.findings import KINDS
from speedstats.words.names import MODES, VERDICTS, reference_name, subject_name
from speedstats.words.quantities import capitalised, day, figure_of, ratio, scale_for, signed

_WORDS: dict[str, Mapping[str, str]] = {"verdict": VERDICTS, "mode": MODES, "kind": KINDS}
_TABLE = Template(
    """<div class="table" tabindex="0"><table>
    <tr>{% for name, look in looks.items() %}<th class="{{ look }}">{{ heading(name) }}</th>{% endfor %}</tr>
    {% for row in rows %}<tr>
      {%- for name, look in looks.items() %}<td class="{{ look }}">{{ written(row, name) }}</td>{% endfor -%}
    </tr>{% endfor %}
    </table></div>""",
    autoescape=True,
    finalize=to_html,
)


def table(history: History, rows: pl.DataFrame, most: int = 150) -> None:
    """Plain HTML, which loads far sooner than a grid and can link to pull requests."""
    total, rows = len(rows), _worded(rows.head(most))
    cells = with_facts(history, rows, "unit", "rate").iter_rows(named=True)
    looks = {name: _look(name, kind) for name, kind in rows.schema.items()}
    prose.prose(
        Markup(_TABLE.render(rows=cells, looks=looks, heading=partial(_heading, history), written=_written))
    )
    if total > len(rows):
        prose.caption(f"The first {len(rows)} of {total:,} rows. Narrow the filters, or download them all.")


def grid(history: History, rows: pl.DataFrame) -> None:
    """For many rows of a public table, which can be sorted and searched."""
    rows = _worded(rows)
    times = [name for name in rows.columns if name.endswith("_ms")]
    size, unit = scale_for(rows.select(pl.coalesce(times).median()).item(), "ms")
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
        pl.col(name).cast(pl.String).replace(_WORDS[name]) if name in _WORDS else name
        for name in rows.columns
        if rows[name].count()
    )


def _look(name: str, kind: pl.DataType) -> str:
    if name in ("benchmark", "title", "line", "reason"):
        return "long"
    return "figure" if kind.is_numeric() else ""


def _written(row: Row, name: str) -> str:
    if (value := row[name]) is None:
        return ""
    if name in ("patch", "recovered_by"):
        return anchor(value, prose.patch_url(value))
    if name in ("value", "reference", "baseline", "before", "after"):
        return figure_of(row, name)
    if name.endswith("_pct"):
        return signed(value) if "change" in name else f"{value:.1f}%"
    if isinstance(value, datetime):
        return day(value)
    return ratio(value) if isinstance(value, float) else str(value)


def _heading(history: History, column: str) -> str:
    reference = capitalised(reference_name(history))
    headings = {
        "pr": "PR",
        "patch": "PR",
        "value": subject_name(history),
        "subject": subject_name(history),
        "reference": reference,
        "reference_change": f"{reference}'s change",
        "posted_at": "Posted",
        "merged_at": "Merged",
        "url": "On GitHub",
        "num_workers": "Workers",
        "noise": "Usual noise",
        "detectable": "Smallest detectable change",
        "chance": "Chance that it is this PR",
        "line_number": "Line no.",
    }
    name = column.removesuffix("_ms").removesuffix("_pct")
    return headings.get(name) or capitalised(name.replace("_", " "))
