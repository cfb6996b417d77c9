"""What the pages of one benchmark and of many share: the switches, the chart, and the changes below it."""

import polars as pl

from speedstats.answers.findings import Topic, findings
from speedstats.answers.names import reference_name
from speedstats.answers.quantities import capitalised
from speedstats.answers.scaling import has_batches
from speedstats.answers.selection import Selection
from speedstats.answers.summary import Summary
from speedstats.charts.trend_rows import Scale, Show, View
from speedstats.charts.trends import figure_name, trends
from speedstats.history.frames import History
from speedstats.outputs import cards
from speedstats.ui import display, filters, query
from speedstats.ui.router import Context


def show_trends(context: Context, summary: Summary, selection: Selection, *, large: bool, pages: str) -> None:
    """Draw the trends of a summary's rows. `pages` is the HTML of the links to the other pages of rows."""
    history = context.history
    view, switches = _chosen_view(history, selection.benchmarks(history), large)
    display.controls(*switches, filters.runner_switch(summary), pages)
    chart = trends(summary, selection, view, context.notes, display.chart_px())
    display.chart(chart or filters.nothing_selected(history))
    display.controls(pages)
    changes = [each for each in findings(history, context.notes, selection) if each.kind != Topic.SLOWER]
    display.show(cards.listing(history, "Changes in this period", changes, most=100 if large else 20))


def _chosen_view(history: History, benchmarks: pl.DataFrame, large: bool) -> tuple[View, list[str]]:
    """Read the view from the URL, and make the controls that apply to these benchmarks."""
    theirs = reference_name(history)
    shows = {Show.VALUE: figure_name(benchmarks)}
    if has_batches(benchmarks):
        shows[Show.THROUGHPUT] = "Images per second"
    if benchmarks["has_reference"].any():
        shows[Show.RELATIVE] = f"Against {theirs}"
    axes = {"Date": "By date", "Merge order": "By commit"}
    if history.is_short:
        axes = dict(reversed(axes.items()))  # the first is the default

    show, show_links = query.switch("show", shows)
    axis, axis_links = query.switch("axis", axes)
    scale, scale_links = query.switch("scale", {scale: scale for scale in Scale})
    has_unmerged = large and not history.is_short and history.runs["merge"].has_nulls()
    branches, branches_link = query.toggle("branches", "Show unmerged runs", offered=has_unmerged)
    reference, reference_link = query.toggle("reference", capitalised(theirs), default=True, offered=False)
    runs, runs_link = query.toggle("runs", "Runs", offered=False)
    steady, steady_link = query.toggle("steady", "Remove runner noise", offered=False)
    view = View(large, show, scale, axis == "Date", runs, branches, reference, steady)
    return view, [show_links, axis_links, scale_links, branches_link, reference_link, runs_link, steady_link]
