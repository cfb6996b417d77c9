"""The overview, the trends and the changes as one HTML file that needs no server and no network."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from string import Template

import plotly.io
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

    def tag(name: str, text: str) -> str:
        return f"<{name}>{to_html(text, urls.get)}</{name}>"

    def bullets(texts: Iterable[str]) -> str:
        return f"<ul>{''.join(tag('li', text) for text in texts)}</ul>"

    def row(finding: Finding) -> str:
        note = f"{finding.note.status} {finding.note.note}" if finding.note.saved_at else ""
        cells = (
            KINDS[finding.kind],
            signed(finding.change_pct),
            culprit(finding),
            explain(history, finding),
            note,
        )
        return f"<tr>{''.join(tag('td', cell) for cell in cells)}</tr>"

    found, standing = findings(history, notes), position(history, history.measurements)
    body = [tag("mark", label)] if (label := label_of(history)) else []
    if history.source.complete is False:
        body.append(tag("mark", "This history is incomplete."))
    body.append(
        tag("p", f"{history.repo} · runs up to {day(history.newest_at)} · saved {day(datetime.now(UTC))}")
    )
    body.append(tag("h1", tell_position(history, standing) if standing else tally(found)))
    if standing:
        body.append(bullets(claim.text for claim in claims(history, standing)))
    if len(history.measurements):
        body.append(_chart(overview_map(history, history.measurements)))
    body += [tag("h2", "Trends"), tag("p", tell_shift(history, latest_shift(history, found)))]
    for title, relative in (("Latency", False), ("Relative speed", True)):
        if drawn := trends(
            history, Selection(), View(relative=relative, by_date=not history.is_short), notes
        ):
            body += [tag("h3", title), _chart(drawn.chart)]
    body += [tag("h2", "Changes"), tag("p", tally(found))]
    if found:
        headings = "".join(
            tag("th", name) for name in ("Kind", "Size", "Pull request", "What happened", "Note")
        )
        body.append(f"<table><tr>{headings}</tr>{''.join(map(row, found[:_MAX_FINDINGS]))}</table>")
    if len(found) > _MAX_FINDINGS:
        body.append(tag("p", f"These are the worst {_MAX_FINDINGS} of {len(found):,}."))
    return Template(Path(__file__).with_name("snapshot.html").read_text(encoding="utf-8")).substitute(
        title=to_html(history.repo),
        plotly=get_plotlyjs(),
        body="\n".join(body),
        urls=json.dumps(urls).replace("<", "\\u003c"),
    )


def _chart(chart: Chart) -> str:
    return str(
        plotly.io.to_html(
            chart.figure,
            config={"displaylogo": False},
            include_plotlyjs=False,
            full_html=False,
            validate=False,
        )
    )
