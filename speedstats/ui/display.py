"""Charts and downloads, as every page shows them."""

from collections.abc import Callable
from typing import Any

import plotly.graph_objects as go
import polars as pl
import streamlit as st

from speedstats.answers.facts import bare
from speedstats.charts.style import Chart, Spec
from speedstats.outputs.export import MEDIA_TYPES, encode
from speedstats.ui import prose

_PAGE_PX = 1340  # as in style.css
_CONFIG = {"displayModeBar": False, "doubleClick": False}


class _Built(go.Figure):  # type: ignore[misc]
    """Hands Streamlit a figure as it is. Checking and copying its traces would take longer than drawing."""

    def __init__(self, figure: Spec) -> None:
        super().__init__(layout={"height": figure["layout"]["height"]})
        self._figure = figure

    def to_dict(self) -> Spec:
        return self._figure


def chart(shown: Chart | None, note: str = "", *, clickable: bool = False, wide: bool = False) -> None:
    """A chart with its note and its download. A `wide` one spans the page."""
    if shown is not None:
        plot(shown, clickable=clickable, wide=wide)
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            prose.caption(note)
            download("Chart data", shown.rows, shown.name.replace(" ", "-"), quiet=True)


def plot(shown: Chart, *, clickable: bool, wide: bool = False) -> None:
    """With `clickable`, a click on a point opens its pull request."""
    # A figure with no width is drawn twice, the first time unseen. On a large screen we know the width.
    layout = shown.figure["layout"] | ({"width": _PAGE_PX} if wide else {})
    figure, here = _Built(shown.figure | {"layout": layout}), st.query_params.get("pr")
    options: dict[str, Any] = {
        "key": f"chart-{shown.name}-{here}",
        "config": _CONFIG,
        "theme": None,
        "alt": shown.name,
    }
    if not clickable:
        st.plotly_chart(figure, **options)
        return
    event = st.plotly_chart(figure, on_select="rerun", selection_mode="points", **options)
    for point in event["selection"]["points"]:
        if (patch := point.get("customdata")) and bare(patch) != here:
            st.switch_page("pages/pull_request.py", query_params={"pr": bare(patch)})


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
