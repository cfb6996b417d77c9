"""Findings as a page shows them: in a line or two, in full, or as a table; and one as an issue to file."""

import json
import math

import polars as pl
from markupsafe import Markup

from ingest.settings import Settings
from ingest.text import printable, shortened
from speedstats.answers.facts import own_rows
from speedstats.answers.findings import (
    Finding,
    Topic,
    bisect_line,
    culprit,
    details,
    diff_link,
    gist,
    kind_of,
    outcome,
    rows_of,
)
from speedstats.answers.levels import Period, evidence_address, level_index, runs_of
from speedstats.answers.names import address, name_of, named, patch_address
from speedstats.answers.quantities import change_of, day, moved
from speedstats.answers.statuses import tell_note
from speedstats.charts.style import KIND_COLOURS
from speedstats.history.frames import History, Kind, Row
from speedstats.history.notes import Note
from speedstats.outputs import markdown as md
from speedstats.outputs import tables
from speedstats.outputs.elements import (
    Tone,
    before_and_after,
    card,
    element,
    folded,
    link,
    quiet,
    section,
    sentence,
    tag,
)
from speedstats.outputs.markdown import markdown_link
from speedstats.outputs.tables import Table

_AROUND = 15  # runs on each side of a finding, in its picture
_ISSUE_ROWS = 25


def brief(history: History, finding: Finding) -> Markup:
    words = _heading(finding, 48), element("p", sentence(gist(history, finding))), _status(finding)
    return element("div", element("div", *words), _picture(history, finding), look="finding")


def full(finding: Finding) -> Markup:
    history = finding.history
    links = [link("Runs" if finding.kind == Topic.SLOWER else "Chart", _evidence(history, finding))]
    if diff := diff_link(history, finding):
        links.append(link(*diff, target="_blank"))
    if len(finding.benchmarks) > 1:
        links.append(link(f"Its {len(finding.benchmarks):,} benchmarks", _page_of(finding)))
    if finding.way == Kind.REGRESSION and (command := bisect_line(history, finding)):
        links.append(
            folded("Find the commit", element("code", Markup.escape(printable(command)), look="whole"))
        )
    words = element(
        "div",
        _heading(finding, 110),
        element("p", sentence(gist(history, finding))),
        quiet(" ".join(details(history, finding))),
        _status(finding, *links),
    )
    return element("div", words, _picture(history, finding), look="finding full")


def listing(
    history: History, heading: str, found: list[Finding], *, by_date: bool = True, most: int = 100
) -> Markup:
    """Show findings as a table, the latest first or else in their given order. Nothing if there are none."""
    if by_date:
        found = sorted(found, key=lambda f: (f.at.timestamp() if f.at else 0, f.merge or 0), reverse=True)
    rows = [
        finding.row | {"finding": finding, "tone": _tone(finding), "count": len(finding.benchmarks)}
        for finding in found
    ]
    for row in rows[:most]:
        row["address"] = _evidence(history, row["finding"])

    def what(row: Row) -> tables.Cell:
        return tables.Cell(kind_of(row["finding"]), address=_page_of(row["finding"]))

    def status(row: Row) -> Markup:
        is_regression = row["way"] == Kind.REGRESSION
        return quiet(outcome(history, row["finding"]) if is_regression else "") + _status(row["finding"])

    table = Table(
        rows,
        tables.date("Date", "at"),
        tables.custom("Finding", "finding", what),
        tables.custom("Cause", "finding", lambda row: _cause(history, row["finding"], 70), "long"),
        tables.benchmark(heading="Largest change in"),
        tables.change(),
        tables.number("Benchmarks", "count"),
        tables.custom("Status", "finding", status, "long"),
        most=most,
    )
    return card(section(heading), table.html()) if found else Markup()


def moves_table(history: History, rows: pl.DataFrame, most: int = _ISSUE_ROWS) -> Table:
    """Tabulate some `rows_of` a finding. Each benchmark links to its own chart."""
    linked = rows.to_dicts()
    for row in linked[:most]:
        if row["topic"] != Topic.SLOWER:
            ends = row["first_merge"], row["last_merge"]
            row["address"] = evidence_address(history, row["benchmark"], row["runner"], *ends)
    figures = tables.figure("Before", "before"), tables.figure("After", "after"), tables.change()
    return Table(linked, tables.benchmark(), *figures, tables.figure("Latest", "now"), most=most)


def status_line(note: Note, subject: str, *beside: str, reopened: bool = False) -> Markup:
    """Show a status and its note, with the button that navigation.js opens a form for."""
    facts = {"key": note.key, "subject": subject, "status": note.status, "text": note.note}
    label = "Edit status" if note.saved_at else "Set status"
    button = element("button", label, look="edit", data_note=json.dumps(facts))
    said = element("span", tell_note(note, reopened), look="quiet"), " ", note.note
    noted = element("p", *said, look="note") if note.saved_at else Markup()
    return noted + element("div", button, *beside, look="actions")


def render_issue(finding: Finding, settings: Settings | None) -> tuple[str, str]:
    """Write a finding as an issue: its title as plain text, and its body as Markdown."""
    history = finding.history
    cause = f"{'in' if finding.kind == Topic.SLOWER else 'since'} {named(finding.patch)}"
    name = shortened(name_of(history, finding.benchmark), md.MAX_NAME)
    title = f"{name} is {moved(finding.row)} {cause if finding.blames else culprit(finding)}"
    said, links = details(history, finding), md.github_links(history)
    if finding.note.saved_at:
        said.append(f"{tell_note(finding.note, finding.reopened)} {finding.note.note}")
    chart = md.on_dashboard(settings, history, _evidence(history, finding))
    places = filter(None, [diff_link(history, finding), chart and ("Chart", chart)])
    return printable(title), md.document(
        f"**{kind_of(finding)}:** {md.text(culprit(finding), links=links)}",
        md.text(gist(history, finding)),
        md.caveats(history),
        moves_table(history, rows_of(finding)).markdown(),
        md.bullets(said, links),
        md.command("To find the commit:", bisect_line(history, finding)),
        " · ".join(markdown_link(md.text(words), url) for words, url in places),
    )


def _page_of(finding: Finding) -> str:
    return address("regressions", finding=finding.key)


def _tone(finding: Finding) -> Tone:
    return "good" if finding.way == Kind.IMPROVEMENT else "bad" if finding.is_open else "plain"


def _status(finding: Finding, *beside: str) -> Markup:
    subject = f"{kind_of(finding)}, {culprit(finding, 60)}"
    return status_line(finding.note, subject, *beside, reopened=finding.reopened)


def _cause(history: History, finding: Finding, most: int) -> Markup:
    if finding.blames:
        return link(culprit(finding, most), patch_address(finding.patch))
    diff = diff_link(history, finding)
    return link(culprit(finding), diff[1], target="_blank") if diff else sentence(culprit(finding))


def _heading(finding: Finding, most: int) -> Markup:
    size = change_of(finding.row) if math.isfinite(finding.change_pct) else ""
    words = culprit(finding, most)
    who = link(words, patch_address(finding.patch)) if finding.blames else sentence(words)
    when = element("span", day(finding.at), look="quiet date") if finding.at else ""
    return element("h3", tag(f"{kind_of(finding)} {size}", _tone(finding)), who, " ", when)


def _evidence(history: History, finding: Finding) -> str:
    """Link to the chart around a finding. A slower patch is on no trend: its own runs are the evidence."""
    if finding.first_merge is None or finding.last_merge is None:
        return patch_address(finding.patch)
    return evidence_address(
        history, finding.benchmark, finding.runner, finding.first_merge, finding.last_merge
    )


def _picture(history: History, finding: Finding) -> Markup:
    """Draw the runs before a finding, and then those after it, or the slower patch's own."""
    is_its = (pl.col("benchmark") == finding.benchmark) & pl.col("runner").eq_missing(finding.runner)
    series = level_index(history).series.filter(is_its)["series"]
    runs = runs_of(history, series, Period(-1, len(history.merges) + len(history.runs)))
    if finding.kind == Topic.SLOWER:
        after = own_rows(history, finding.patch).filter(is_its).sort("place").tail(_AROUND)
        before = runs.filter(pl.col("place") < after["place"][-1], pl.col("patch") != finding.patch)
    elif finding.kind == Topic.DRIFT:
        before = runs.filter(pl.col("merge") <= finding.first_merge)
        after = runs.filter(pl.col("merge").is_between(finding.first_merge, finding.last_merge, "right"))
        after = after.gather_every(len(after) // (2 * _AROUND) + 1)
    else:
        before = runs.filter(pl.col("merge") < finding.merge)
        after = runs.filter(pl.col("merge") >= finding.merge).head(_AROUND)
    earlier, later = (
        [1 / value if finding.rate else value for value in side["value"] if value or not finding.rate]
        for side in (before.tail(_AROUND), after)
    )
    picture = before_and_after(earlier, later, KIND_COLOURS[finding.way])
    return link(picture, _evidence(history, finding), title="Its runs before and after. Click for the chart.")
