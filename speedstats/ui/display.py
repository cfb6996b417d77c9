"""Charts, tables and downloads, as every page shows them."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import polars as pl
import streamlit as st

from speedstats.charts.style import Chart
from speedstats.export import MEDIA_TYPES, encode
from speedstats.history import History
from speedstats.inbox import KINDS
from speedstats.ui import text
from speedstats.wording import MODES, VERDICTS, capitalised, unit_for

_CONFIG = {"displayModeBar": False, "doubleClick": False}
_TABLE_ROWS = 12
_ROW_PX = 33


def chart(shown: Chart | None, note: str = "", *, clickable: bool = False, rows: bool = True) -> None:
    """With `clickable`, a click on a point opens its pull request."""
    if shown is None:
        return
    name, here = shown.name.replace(" ", "-"), st.query_params.get("pr")
    if clickable:
        event = st.plotly_chart(
            shown.figure,
            key=f"chart-{name}-{here}",
            on_select="rerun",
            selection_mode="points",
            config=_CONFIG,
            alt=shown.name,
        )
        for point in event["selection"]["points"]:
            if str(point.get("customdata", here)) != str(here):
                _open_pr(point["customdata"])
    else:
        st.plotly_chart(shown.figure, key=f"chart-{name}", config=_CONFIG, alt=shown.name)
    if rows:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            text.caption(note)
            download("Chart data", shown.rows, name, quiet=True)


def _open_pr(pr: int) -> NoReturn:
    st.switch_page("pages/pull_request.py", query_params={"pr": str(pr)})


def download(
    label: str, rows: Callable[[], pl.DataFrame], name: str, file_format: str = "csv", *, quiet: bool = False
) -> None:
    """The file is made only on a click."""
    st.download_button(
        label,
        lambda: encode(rows(), file_format),
        file_name=f"{name}.{file_format}",
        mime=MEDIA_TYPES[file_format],
        key=f"download-{label}-{name}",
        on_click="ignore",
        type="tertiary" if quiet else "secondary",
        icon=":material/download:",
    )


def table(history: History, rows: pl.DataFrame, *, most_rows: int = _TABLE_ROWS) -> None:
    """Rows under a reader's headings, with times in a unit that suits them, less the empty columns."""
    rows = rows.select(name for name in rows.columns if rows[name].count())
    times = [name for name in rows.columns if name.endswith("_ms")]
    size, unit = unit_for(rows.select(pl.coalesce(times).median()).item() or 1) if times else (1, "ms")
    words: dict[str, Mapping[str, str]] = {"verdict": VERDICTS, "mode": MODES, "kind": KINDS}
    rows = rows.with_columns(
        pl.col(times) / size,
        *(pl.col(name).replace(labels) for name, labels in words.items() if name in rows.columns),
    )
    labels = _headings(history)
    config: dict[str, Any] = {}
    for name, kind in rows.schema.items():
        label = labels.get(name) or capitalised(name.replace("_", " "))
        if name == "url":
            config[name] = st.column_config.LinkColumn(label, display_text="open")
        elif kind == pl.Datetime:
            config[name] = st.column_config.DatetimeColumn(label, format="YYYY-MM-DD HH:mm")
        elif kind.is_float():
            pattern = (
                f"%.2f {unit}"
                if name in times
                else "%+.1f%%"
                if "change" in name
                else "%.1f%%"
                if name.endswith("_pct")
                else "%.2f"
            )
            config[name] = st.column_config.NumberColumn(label, format=pattern)
        else:
            config[name] = st.column_config.Column(label, width="medium" if name == "title" else None)
    height = _ROW_PX * (min(len(rows), most_rows) + 1) + 3
    st.dataframe(
        rows, column_config=config, hide_index=True, placeholder="", height=height, row_height=_ROW_PX
    )


def _headings(history: History) -> dict[str, str]:
    reference = capitalised(history.reference or "reference")
    return {
        "pr": "PR",
        "posted_at": "Posted (UTC)",
        "merged_at": "Merged (UTC)",
        "saved_at": "Saved (UTC)",
        "url": "On GitHub",
        "num_workers": "Workers",
        "subject_ms": history.subject,
        "reference_ms": reference,
        "baseline_ms": "Baseline",
        "before_ms": "Before",
        "after_ms": "After",
        "change_pct": "Change",
        "reference_change_pct": f"{reference}'s change",
        "noise_pct": "Usual noise",
        "detectable_pct": "Smallest detectable change",
        "chance": "Chance that it is this PR",
        "line_number": "Line no.",
    }
