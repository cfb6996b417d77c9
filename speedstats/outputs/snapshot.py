"""The overview, the trends and the changes as one HTML file that needs no server and no network."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import plotly.io
from jinja2 import Template
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from speedstats.answers.inbox import Finding, findings, latest_shift
from speedstats.answers.selection import Selection
from speedstats.answers.versus import position
from speedstats.charts.heat import overview_map
from speedstats.charts.style import Chart
from speedstats.charts.trend_rows import View
from speedstats.charts.trends import trends
from speedstats.history.frames import History
from speedstats.history.notes import Note
from speedstats.words.claims import claims, tell_position
from speedstats.words.escaping import to_html
from speedstats.words.findings import KINDS, culprit, explain, tally, tell_shift
from speedstats.words.names import label_of
from speedstats.words.quantities import day, signed

_MAX_FINDINGS = 500


def render_snapshot(history: History, notes: Mapping[str, Note]) -> str:
    urls = dict(history.patches.select("patch", "url").drop_nulls().iter_rows())

    found, standing = findings(history, notes), position(history, history.measurements)
    views = {
        "Latency": View(by_date=not history.is_short),
        "Relative speed": View(relative=True, by_date=not history.is_short),
    }
    drawn = {title: trends(history, Selection(), view, notes) for title, view in views.items()}
    page: Template = Template(
        Path(__file__).with_name("snapshot.html").read_text(encoding="utf-8"),
        autoescape=True,
        finalize=lambda text: to_html(text, urls.get),
    )
    return page.render(
        history=history,
        label=label_of(history),
        dates=f"runs up to {day(history.newest_at)} · saved {day(datetime.now(UTC))}",
        headline=tell_position(history, standing) if standing else tally(found),
        claims=list(claims(history, standing)) if standing else [],
        overview=len(history.measurements) and _chart(overview_map(history, history.measurements)),
        shift=tell_shift(history, latest_shift(history, found)),
        trends={title: _chart(trend.chart) for title, trend in drawn.items() if trend},
        tally=tally(found),
        rows=[_cells(history, finding) for finding in found[:_MAX_FINDINGS]],
        findings=len(found),
        plotly=Markup(get_plotlyjs()),
        urls=urls,
    )


def _cells(history: History, finding: Finding) -> list[str]:
    note = f"{finding.note.status} {finding.note.note}" if finding.note.saved_at else ""
    return [
        KINDS[finding.kind],
        signed(finding.change_pct),
        culprit(finding),
        explain(history, finding),
        note,
    ]


def _chart(chart: Chart) -> Markup:
    config = {"displaylogo": False}
    return Markup(
        plotly.io.to_html(chart.figure, config, include_plotlyjs=False, full_html=False, validate=False)
    )
