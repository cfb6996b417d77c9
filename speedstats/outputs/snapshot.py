"""The overview, the trends and the findings as one HTML file that needs no server and no network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.resources import files

import polars as pl
from jinja2 import Template
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from ingest.errors import SpeedstatsError
from speedstats.answers.findings import findings, open_findings
from speedstats.answers.names import patch_address, short
from speedstats.answers.quantities import listed
from speedstats.answers.selection import FILTERS, read_selection
from speedstats.answers.summary import summarise
from speedstats.charts.heat import overview_map
from speedstats.charts.panels import MAX_PANELS
from speedstats.charts.sizes import versus_by_size
from speedstats.charts.style import Chart
from speedstats.charts.trend_rows import Show, View
from speedstats.charts.trends import trends
from speedstats.history.frames import History
from speedstats.history.notes import Note
from speedstats.outputs import cards, overview
from speedstats.outputs.elements import chart_heading
from speedstats.outputs.tables import MAX_ROWS

_WIDTHS = (330, 700, 1000, 1280)  # each chart is laid out for these, and the page picks one


def render_snapshot(history: History, notes: Mapping[str, Note], query: Mapping[str, Sequence[str]]) -> str:
    """Write the page for the filters in `query`, which are those of the dashboard's addresses."""
    selection, unknown = read_selection(history, query)
    if unknown:
        raise SpeedstatsError(f"The filter {'='.join(unknown[0])[:100]} matches nothing. Check its value.")
    if query and query.keys().isdisjoint(FILTERS):
        raise SpeedstatsError(f"There is no such filter. Choose from {listed(FILTERS, len(FILTERS))}.")
    summary = summarise(history, selection).still_running()
    if summary.rows.is_empty():
        raise SpeedstatsError("There are no results to show. Widen any filters, or bring in some runs first.")
    found, waiting = findings(history, notes, selection), open_findings(history, notes, selection)
    largest = replace(summary, rows=summary.largest_first().head(MAX_PANELS))
    views = (View(show=show, by_date=not history.is_short) for show in (Show.VALUE, Show.RELATIVE))
    drawers: list[Callable[[int], Chart | None]] = [
        partial(versus_by_size, history, summary),
        partial(overview_map, history, summary),
        *(partial(trends, largest, selection, view, notes) for view in views),
    ]
    charts = [drawn for draw in drawers if (drawn := list(filter(None, map(draw, _WIDTHS))))]
    urls = history.patches.filter(pl.col("url").str.starts_with("http"))["patch", "url"].rows()
    benchmarks = overview.benchmark_list(summary, summary.rows)
    page: Template = Template(_asset("outputs/snapshot.html"), autoescape=True)
    return page.render(
        title=overview.overview_title(history),
        source=overview.source_line(history, live=False),
        filters=list(selection.describe().values()),
        tiles=overview.headline_tiles(summary, waiting),
        attention=overview.attention(selection, summary, waiting),
        headings=[chart_heading(drawn[-1]) for drawn in charts],
        lists=[benchmarks, cards.listing(history, "All findings", found, most=MAX_ROWS)],
        figures=[[chart.figure for chart in drawn] for drawn in charts],
        urls={patch_address(name): url for patch, url in urls for name in (patch, short(patch))},
        style=_asset("outputs/style.css"),
        script=_asset("outputs/page.js"),
        plotly=Markup(get_plotlyjs()),
    )


def _asset(path: str) -> Markup:
    return Markup(files("speedstats").joinpath(path).read_text(encoding="utf-8"))
