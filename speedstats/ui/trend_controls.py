"""The switches above a trend."""

import polars as pl

from speedstats.answers.captions import value_name
from speedstats.answers.course import machines_vary
from speedstats.answers.names import reference_name
from speedstats.answers.quantities import capitalised
from speedstats.answers.scaling import has_batches
from speedstats.charts.trend_rows import Scale, Show, View
from speedstats.history.frames import History
from speedstats.ui import display, query


def chosen_view(history: History, benchmarks: pl.DataFrame, *, large: bool) -> View:
    """Offers what those rows of `History.benchmarks` have."""
    has_reference = benchmarks["has_reference"].any()
    shows = {Show.VALUE: value_name(benchmarks)}
    shows |= {Show.THROUGHPUT: "Images per second"} if has_batches(benchmarks) else {}
    shows |= {Show.RELATIVE: f"Against {reference_name(history)}"} if has_reference else {}
    show, shows_links = query.switch("show", shows)
    axis, axes = query.switch("axis", ["Merge order", "Date"][:: 1 if history.is_short else -1])
    scale, scales = query.switch("scale", list(Scale))
    reference, reference_link = query.toggle("reference", capitalised(reference_name(history)), default=True)
    runs, runs_link = query.toggle("runs", "Runs")
    branches, branches_link = query.toggle("branches", "Branch runs")
    steady, steady_link = query.toggle("steady", "Take out the machine")
    varies = large and show != Show.RELATIVE and machines_vary(history, benchmarks)
    display.controls(
        shows_links,
        axes,
        scales,
        reference_link * (has_reference and show != Show.RELATIVE),
        runs_link * (not large and not history.is_short),
        branches_link * (not history.is_short and history.runs["merge"].has_nulls()),
        steady_link * varies,
    )
    return View(
        show=show,
        scale=scale,
        by_date=axis == "Date",
        runs=runs,
        branches=branches,
        reference=reference,
        machine=not (steady and varies),
    )
