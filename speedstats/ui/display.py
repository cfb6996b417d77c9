"""Views, charts and downloads, as every page shows them."""

import re
from collections.abc import Callable
from threading import Timer
from typing import Literal
from uuid import uuid4

import plotly.graph_objects as go
import polars as pl
import streamlit as st
from streamlit import runtime
from streamlit.delta_generator import DeltaGenerator

from speedstats.answers.public import MEDIA_TYPES, encode
from speedstats.charts.style import Chart, Spec
from speedstats.outputs.elements import chart_heading, element, quiet

PAGE_PX = 1340  # this and the next two are as in streamlit.css

_CARD_PX, _NARROW_CARD_PX = 34, 22
_GAP_PX = 15
_HELD_S = 120  # how long a browser has to begin a download
_SIDE_BY_SIDE_PX = 1050
_GRID_FIRST = "pr", "benchmark", "verdict", "kind", "change_pct", "value", "before", "after", "unit"
_NOT_IN_GRID = "repo", "subject", "reference", "subject_ms", "before_ms", "after_ms"  # said elsewhere
_GRID_HEADINGS = {"pr": "PR", "on_main_line": "On the default branch", "num_workers": "Workers"}
_CONFIG = {"displayModeBar": False, "doubleClick": "reset", "showTips": False, "showAxisDragHandles": False}


class _Built(go.Figure):  # type: ignore[misc]
    """Hands Streamlit a figure as it is. Checking and copying its traces would take longer than drawing."""

    def __init__(self, figure: Spec) -> None:
        super().__init__(layout={"height": figure["layout"]["height"]})
        self._figure = figure

    def to_dict(self) -> Spec:
        return self._figure


def page_px() -> int:
    return int(st.session_state.get("_width", PAGE_PX))


def chart_px(share: float = 1) -> int:
    """Give the width of a chart in a card that has this share of a wide page."""
    page = page_px()
    card = share * page - _GAP_PX / 2 if share < 1 and page >= _SIDE_BY_SIDE_PX else page
    return round(card) - (_CARD_PX if page > 600 else _NARROW_CARD_PX)


def beside(share: float) -> list[DeltaGenerator]:
    """Make two places, the first with this share of the width; on a narrow page, one under the other."""
    return (
        st.columns([share, 1 - share]) if page_px() >= _SIDE_BY_SIDE_PX else [st.container(), st.container()]
    )


def show(*content: str, fit: bool = False) -> None:
    """Show HTML. With `fit`, it is no wider than it needs."""
    if any(content):
        st.html(element("div", *content, look="view"), width="content" if fit else "stretch")


def title(text: str, *below: str) -> None:
    show(element("h1", text), quiet(*below))


def controls(*content: str, fit: bool = False) -> None:
    if any(content):
        show(element("div", *content, look="controls"), fit=fit)


def filling(name: str) -> DeltaGenerator:
    """Make a place that takes the room that its row leaves, or else a line of its own."""
    return st.container(key=f"filling-{name}")


def card(name: str) -> DeltaGenerator:
    """Make a card for widgets. One of HTML alone is `elements.card`."""
    return st.container(key=f"card-{name}", gap="xsmall")


def chart(shown: Chart | None) -> None:
    """Show a chart in a card, with its title, its note and its downloads."""
    if shown is not None:
        name = re.sub(r"\W+", "-", shown.name.lower()).strip("-")
        with st.container(key=f"chart-frame-{name}", gap="xsmall"):
            show(chart_heading(shown))
            st.plotly_chart(_Built(shown.figure), config=_CONFIG, theme=None, alt=shown.title)
            download("CSV", shown.rows, name, bare=True)


def grid(table: pl.DataFrame) -> None:
    """Show a public table with the figures of its download, under plain headings."""
    shown = [name for name in table.columns if table[name].count() and name not in _NOT_IN_GRID]
    shown.sort(key=lambda name: _GRID_FIRST.index(name) if name in _GRID_FIRST else len(_GRID_FIRST))
    config = {}
    for name in shown:
        words = name.replace("_ms", " (ms)").replace("_pct", " (%)").replace("_", " ").capitalize()
        label, hint = _GRID_HEADINGS.get(name, words), f"In a download: `{name}`"
        if name == "url":
            config[name] = st.column_config.LinkColumn("Link", help=hint, display_text="open")
        elif table.schema[name].is_temporal():
            config[name] = st.column_config.DatetimeColumn(
                f"{label} (UTC)", help=hint, format="YYYY-MM-DD HH:mm"
            )
        else:
            config[name] = st.column_config.Column(label, help=hint)
    rows = table.select(shown).with_columns(pl.selectors.float().round_sig_figs(5))
    st.dataframe(rows, column_config=config, hide_index=True, placeholder="")


def download(
    label: str, rows: Callable[[], pl.DataFrame], name: str, file_format: str = "csv", *, bare: bool = False
) -> None:
    """Offer rows as a file, which is made only on a click."""
    file_name, media_type = f"{name}.{file_format}", MEDIA_TYPES[file_format]

    def make() -> bytes:
        # Streamlit drops a file that no page refers to after any two script runs, of any viewer. On a slow
        # link those come before the browser has asked for it, so we refer to it ourselves for a while.
        data, files, place = encode(rows(), file_format), runtime.get_instance().media_file_mgr, uuid4().hex
        files.add(data, media_type, place, file_name, is_for_static_download=True)
        release = Timer(_HELD_S, files.add, (b"", media_type, place))
        release.daemon = True
        release.start()
        return data

    st.download_button(
        label,
        make,
        file_name=file_name,
        mime=media_type,
        key=f"download-{label}-{name}",
        on_click="ignore",
        type="tertiary" if bare else "secondary",
        icon=None if bare else ":material/download:",
    )


def to_copy(label: str, text: Callable[[], str], key: str, *, bare: bool = False) -> None:
    """Offer a text to copy, which is made only when it is opened."""

    @st.fragment
    def box() -> None:
        kind: Literal["tertiary", "secondary"] = "tertiary" if bare else "secondary"
        opened = st.popover(
            label, type=kind, icon=":material/content_copy:", key=f"copy-{key}", on_change="rerun"
        )
        if opened.open:
            opened.code(text(), language=None, height=360, width=min(640, page_px() - 40), wrap_lines=True)

    with st.container(width="content"):
        box()
