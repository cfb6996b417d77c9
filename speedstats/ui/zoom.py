"""Turn a zoom in the browser into a date filter, so that the server sends that period in full."""

import streamlit as st

from speedstats.charts.axes import TimeAxis

# Streamlit passes on Plotly's selections but not its zooms. It also replaces the chart's element
# whenever the figure changes, so the listener is attached when the pointer goes down on one.
_LISTENER = """
export default function ({ setTriggerValue }) {
  const attach = ({ target }) => {
    const chart = target.closest?.(".js-plotly-plot");
    if (!chart) return;
    if (chart.reportZoom) chart.removeListener("plotly_relayout", chart.reportZoom);
    chart.reportZoom = (moved) => {
      const end = (n) => Object.entries(moved).find(([name]) => name.endsWith(`.range[${n}]`));
      if (end(0) && end(1)) setTriggerValue("range", [end(0)[1], end(1)[1]]);
    };
    chart.on("plotly_relayout", chart.reportZoom);
  };
  document.addEventListener("pointerdown", attach, true);
  return () => document.removeEventListener("pointerdown", attach, true);
}
"""


def refilter_on_zoom(axis: TimeAxis) -> None:
    def narrow() -> None:
        ends = st.session_state["zoom"]["range"]
        if ends and (days := axis.period(*ends)):
            st.session_state["dates"] = days

    st.components.v2.component("zoom_listener", js=_LISTENER)(key="zoom", on_range_change=narrow, height=0)
