"""HTML, charts, findings and downloads, as every page shows them."""

import re
from collections.abc import Callable
from threading import Timer
from typing import Any
from uuid import uuid4

import plotly.graph_objects as go
import polars as pl
import streamlit as st
from streamlit import runtime
from streamlit.delta_generator import DeltaGenerator

from ingest.settings import Settings
from speedstats.answers.findings import Finding
from speedstats.answers.public import MEDIA_TYPES, encode
from speedstats.charts.style import Chart, Spec
from speedstats.outputs import cards
from speedstats.outputs.elements import chart_heading, element, quiet

PAGE_PX = 1340  # this and the padding of a card are as in streamlit.css

_CARD_PADDING_PX, _PHONE_PADDING_PX = 34, 22
_NARROWEST_PX, _PHONE_PX = 280, 600
_HELD_S = 120  # how long a browser has to begin a download
_COPY_ICON = ":material/content_copy:"
_CONFIG = {"displayModeBar": False, "doubleClick": "reset", "showTips": False, "showAxisDragHandles": False}


class _Built(go.Figure):  # type: ignore[misc]
    """Hands Streamlit a figure as it is. Checking and copying its traces would take longer than drawing."""

    def __init__(self, figure: Spec) -> None:
        super().__init__(layout={"height": figure["layout"]["height"]})
        self._figure = figure

    def to_dict(self) -> Spec:
        return self._figure


def page_px() -> int:
    return int(max(_NARROWEST_PX, min(st.session_state.get("_width", PAGE_PX), PAGE_PX)))


def chart_px(share: float = 1) -> int:
    """Give the width of a chart in a card that has this share of the page."""
    return round(share * page_px()) - (_CARD_PADDING_PX if page_px() > _PHONE_PX else _PHONE_PADDING_PX)


def show(*content: str, fit: bool = False) -> None:
    """Show HTML. With `fit`, it is no wider than it needs."""
    if any(content):
        st.html(element("div", *content, look="view"), width="content" if fit else "stretch")


def title(text: str, *below: str) -> None:
    show(element("h1", text), quiet(*below))


def controls(*content: str, fit: bool = False) -> None:
    if any(content):
        show(element("div", *content, look="controls"), fit=fit)


def row(**options: Any) -> DeltaGenerator:
    """Make a container whose elements stand side by side."""
    return st.container(horizontal=True, vertical_alignment="center", gap="xsmall", **options)


def filling(name: str) -> DeltaGenerator:
    """Make a container that fills the rest of its row, or wraps to a line of its own."""
    return st.container(key=f"filling-{name}")


def card(name: str) -> DeltaGenerator:
    """Make a card that can hold Streamlit's widgets. For a card with only HTML, use `elements.card`."""
    return st.container(key=f"card-{name}", gap="xsmall")


def chart(shown: Chart | None) -> None:
    """Show a chart in a card, with its title, its note and its downloads."""
    if shown is not None:
        name = re.sub(r"\W+", "-", shown.name.lower()).strip("-")
        with st.container(key=f"chart-frame-{name}", gap="xsmall"):
            show(chart_heading(shown))
            st.plotly_chart(_Built(shown.figure), config=_CONFIG, theme=None, alt=shown.title)
            download("CSV", shown.rows, name, type="tertiary", icon=None)


def finding_card(finding: Finding, settings: Settings | None) -> None:
    def issue() -> str:
        return "\n\n".join(cards.render_issue(finding, settings))

    with card(f"finding-{finding.number}"):
        show(cards.full(finding))
        to_copy("Copy as an issue", issue, finding.number, type="tertiary")


def download(
    label: str, rows: Callable[[], pl.DataFrame], name: str, file_format: str = "csv", **look: Any
) -> None:
    """Offer rows as a file, which is made only on a click."""
    file_name, media_type = f"{name}.{file_format}", MEDIA_TYPES[file_format]

    def make() -> bytes:
        data = encode(rows(), file_format)
        _keep_available(data, media_type, file_name)
        return data

    look = {"icon": ":material/download:", "key": f"download-{label}-{name}"} | look
    st.download_button(label, make, file_name, media_type, on_click="ignore", **look)


def _keep_available(data: bytes, media_type: str, file_name: str) -> None:
    """Stop Streamlit from dropping a download before the browser has asked for it.

    Streamlit drops a file that no page refers to after two script runs, whichever viewer caused them. On a
    slow connection that can be too soon, so we hold a reference of our own for `_HELD_S` seconds.
    """
    files = runtime.get_instance().media_file_mgr
    slot = uuid4().hex
    files.add(data, media_type, slot, file_name, is_for_static_download=True)
    # Putting an empty file in the same slot gives up our reference.
    release = Timer(_HELD_S, files.add, (b"", media_type, slot))
    release.daemon = True
    release.start()


def to_copy(label: str, text: Callable[[], str], key: object, **look: Any) -> None:
    """Offer a text to copy, which is made only when it is opened."""

    @st.fragment
    def box() -> None:
        popover = st.popover(label, icon=_COPY_ICON, key=f"copy-{key}", on_change="rerun", **look)
        if popover.open:
            popover.code(text(), language=None, height=360, width=min(640, page_px() - 40), wrap_lines=True)

    with st.container(width="content"):
        box()
