"""The switches above a trend."""

import polars as pl

from speedstats.answers.names import reference_name
from speedstats.answers.quantities import capitalised
from speedstats.answers.scaling import has_batches
from speedstats.charts.trend_rows import Scale, Show, View
from speedstats.charts.trends import figure_name
from speedstats.history.frames import History
from speedstats.ui import display, query


def chosen_view(history: History, benchmarks: pl.DataFrame, *more: str, large: bool) -> View:
    """Offer the views that some rows of `History.benchmarks` have, beside `more` controls."""
    shows = {Show.VALUE: figure_name(benchmarks)}
    shows |= {Show.THROUGHPUT: "Images per second"} if has_batches(benchmarks) else {}
    shows |= (
        {Show.RELATIVE: f"Against {reference_name(history)}"} if benchmarks["has_reference"].any() else {}
    )
    axes = {"Date": "By date", "Merge order": "By commit"}
    show, show_links = query.switch("show", shows)
    axis, axis_links = query.switch("axis", dict(reversed(axes.items())) if history.is_short else axes)
    scale, scale_links = query.switch("scale", list(Scale))
    branches, branches_link = query.toggle("branches", "Show unmerged runs")
    has_branches = large and not history.is_short and history.runs["merge"].has_nulls()
    # These three are set in an address only. Their switches appear then, so that they can be undone.
    reference, reference_link = query.toggle("reference", capitalised(reference_name(history)), default=True)
    runs, runs_link = query.toggle("runs", "Runs")
    steady, steady_link = query.toggle("steady", "Remove runner noise")
    display.controls(
        show_links,
        axis_links,
        scale_links,
        branches_link if has_branches or branches else "",
        "" if reference else reference_link,
        runs_link if runs else "",
        steady_link if steady else "",
        *more,
    )
    return View(
        is_large=large, show=show, scale=scale, by_date=axis == "Date", runs=runs, branches=branches,
        reference=reference, steady=steady,
    )  # fmt: skip
