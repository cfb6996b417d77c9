"""When did the main line shift, and who did it?"""

import streamlit as st

from speedstats.answers.facts import with_facts
from speedstats.answers.inbox import findings, latest_shift
from speedstats.answers.public import changes_table
from speedstats.charts.style import BAND
from speedstats.charts.trend_rows import View
from speedstats.charts.trends import trends
from speedstats.ui import display, filters, grids, prose, router, zoom
from speedstats.words.findings import tell_shift

SCALES = {"Linear": "linear", "Log": "log", "Per cent": "percent"}

context = router.begin()
history = context.history
top = st.container()
selection = filters.filter_bar(history)
with top:
    prose.title(
        "Trends", tell_shift(history, latest_shift(history, findings(history, context.notes, selection)))
    )


def switch(label: str, key: str, options: list[str]) -> str:
    return st.segmented_control(
        label,
        options,
        default=options[0],
        required=True,
        key=key,
        bind="query-params",
        label_visibility="collapsed",
    )


with st.container(horizontal=True, vertical_alignment="center"):
    relative = (
        bool(history.has_reference) and switch("Show", "show", ["Latency", "Relative speed"]) != "Latency"
    )
    axes = ["Merge order", "Date"] if history.is_short else ["Date", "Merge order"]
    by_date = switch("Axis", "axis", axes) == "Date"
    scale = SCALES[switch("Scale", "scale", list(SCALES))]
    branches = not history.is_short and st.toggle("Branch runs", key="branches", bind="query-params")

drawn = trends(
    history,
    selection,
    View(relative=relative, by_date=by_date, scale=scale, branches=branches),
    context.notes,
)
if drawn is None:
    filters.nothing_selected(history)

notes = ["Click a point to open its pull request; drag across a panel to zoom."]
if not history.is_short:
    notes.append(f"The line is the main line's level, and the band is {BAND} times its noise.")
if drawn.drawn < drawn.total:
    notes.append(
        f"{drawn.drawn:,} of {drawn.total:,} points are drawn, among them all that are slower or faster."
    )
if drawn.panels < selection.benchmarks(history)["family"].n_unique():
    notes.append(
        f"These are the {drawn.panels} benchmarks with data that moved most; filter or search for others."
    )
if history.runs["sorted_at"].has_nulls():
    notes.append("Pull requests with no known date are in the order of their numbers.")
elif history.runs["posted_at"].has_nulls():
    notes.append("A run with no date stands at its pull request's merge or last known activity.")
display.chart(drawn.chart, " ".join(notes), clickable=True, wide=True)
zoom.refilter_on_zoom(drawn.axis)

changes = selection.changes(history).sort("merge", descending=True, maintain_order=True)
if len(changes):
    prose.section("Steps of the main line")
    columns = "patch", "title", "kind", "benchmark", "runner", "before", "after", "change_pct", "recovered_by"
    grids.table(history, with_facts(history, changes, "title").select("merged_at", *columns), most=30)
    display.download("Download CSV", lambda: changes_table(history, changes), "changes")
