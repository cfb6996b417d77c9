"""Findings as a page shows them: in a line or two, in full, or as a table; and one as an issue to file."""

import json
import math

import polars as pl
from markupsafe import Markup

from ingest.settings import Settings
from ingest.text import printable, shortened
from speedstats.answers.facts import own_rows
from speedstats.answers.findings import Finding, Topic, rows_of
from speedstats.answers.levels import Period, evidence_address, runs_of, series_of
from speedstats.answers.names import address, describe, named, patch_address
from speedstats.answers.quantities import capitalised, change_of, day, moved
from speedstats.answers.statuses import tell_note
from speedstats.charts.style import KIND_COLOURS
from speedstats.history.frames import History, Kind, Row, Verdict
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

_AROUND = 15  # runs on each side of a finding, in its picture


def brief(finding: Finding) -> Markup:
    words = element("div", _heading(finding, 48), element("p", sentence(finding.gist)), _status(finding))
    return element("div", words, _picture(finding), look="finding")


def full(finding: Finding) -> Markup:
    links = [link("Runs" if finding.kind == Topic.SLOWER else "Chart", finding.evidence)]
    if diff := finding.diff:
        links.append(link(*diff, target="_blank"))
    if len(finding.benchmarks) > 1:
        links.append(link(f"Its {len(finding.benchmarks):,} benchmarks", _page_of(finding)))
    if finding.direction == Kind.REGRESSION and (command := finding.bisect_line):
        code = element("code", Markup.escape(printable(command)), look="whole")
        links.append(folded("Find the commit", code))
    gist, details = element("p", sentence(finding.gist)), quiet(" ".join(finding.details()))
    words = element("div", _heading(finding, 110), gist, details, _status(finding, *links))
    return element("div", words, _picture(finding), look="finding full")


def listing(
    history: History, heading: str, found: list[Finding], *, by_date: bool = True, most: int = 100
) -> Markup:
    """Show findings as a table, the latest first or else in their given order. With none, it is empty."""
    if by_date:
        found = sorted(found, key=lambda f: (f.at.timestamp() if f.at else 0, f.merge or 0), reverse=True)
    table = tables.Table(
        [_listed(finding) for finding in found[:most]] + [finding.row for finding in found[most:]],
        tables.date("Date", "at"),
        tables.words("Finding", "finding"),
        tables.words("Cause", "cause", "long"),
        tables.benchmark(heading="Largest change in"),
        tables.change(),
        tables.number("Benchmarks", "count"),
        tables.words("Status", "status", "long"),
        most=most,
    )
    return card(section(heading), table.html()) if found else Markup()


def _listed(finding: Finding) -> Row:
    """Make a finding's row of the `listing`: its own fields, and the cells that hold links."""
    outcome = quiet(finding.outcome if finding.direction == Kind.REGRESSION else "")
    return finding.row | {
        "finding": link(finding.label, _page_of(finding)),
        "cause": _cause(finding, 70),
        "address": finding.evidence,
        "tone": _tone(finding),
        "count": len(finding.benchmarks) if finding.benchmarks[1:] else None,
        "status": outcome + _status(finding),
    }


def moves_table(history: History, rows: pl.DataFrame, most: int = 25) -> tables.Table:
    """Tabulate some `rows_of` a finding. Each benchmark links to its own chart."""
    charts = [evidence_address(history, row) if n < most else None for n, row in enumerate(rows.to_dicts())]
    return tables.Table(
        rows.with_columns(address=pl.Series(charts, dtype=pl.String)),
        tables.benchmark(),
        tables.figure("Before", "before"),
        tables.figure("After", "after"),
        tables.change(),
        tables.figure("Typical now", "now"),
        most=most,
        history=history,
    )


def status_line(note: Note, subject: str, *beside: str, reopened: bool = False) -> Markup:
    """Show a status and its note, with the button that the page's script opens a form for."""
    facts = {"key": note.key, "subject": subject, "status": note.status, "text": note.note}
    label = "Edit status" if note.saved_at else "Set status"
    button = element("button", label, look="edit", data_note=json.dumps(facts))
    said = element("span", tell_note(note, reopened), look="quiet"), " ", note.note
    noted = element("p", *said, look="note") if note.saved_at else Markup()
    return noted + element("div", button, *beside, look="actions")


def render_issue(finding: Finding, settings: Settings | None) -> tuple[str, str]:
    """Write a finding as an issue: its title as plain text, and its body as Markdown."""
    history, said, urls = finding.history, list(finding.details()), md.patch_urls(finding.history)
    where = f"{'in' if finding.kind == Topic.SLOWER else 'since'} {named(finding.patch)}"
    name = shortened(describe(history, finding.benchmark), md.MAX_NAME)
    title = f"{name} is {moved(finding.row)} {where if finding.blames else finding.cause()}"
    if finding.note.saved_at:
        said.append(f"{tell_note(finding.note, finding.reopened)} {finding.note.note}")
    return printable(title), md.document(
        f"**{finding.label}:** {md.text(finding.cause(300), urls=urls)}",
        md.text(finding.gist),
        md.caveats(history),
        moves_table(history, rows_of(finding)).markdown(),
        md.bullets(said, urls),
        md.command("To find the commit:", finding.bisect_line),
        md.links(finding.diff, ("Chart", md.on_dashboard(settings, history, finding.evidence))),
    )


def _page_of(finding: Finding) -> str:
    return address("regressions", finding=finding.key)


def _tone(finding: Finding) -> Tone:
    return "good" if finding.direction == Kind.IMPROVEMENT else "bad" if finding.is_open else "plain"


def _status(finding: Finding, *beside: str) -> Markup:
    subject = f"{finding.label}, {finding.cause(60)}"
    return status_line(finding.note, subject, *beside, reopened=finding.reopened)


def _cause(finding: Finding, most: int) -> Markup:
    """Link to the culprit's page, or if nobody is blamed, to the commits that may be the cause."""
    words = capitalised(finding.cause(most))
    if finding.blames:
        return link(words, patch_address(finding.patch))
    return link(words, diff[1], target="_blank") if (diff := finding.diff) else sentence(words)


def _heading(finding: Finding, most: int) -> Markup:
    size = change_of(finding.row) if math.isfinite(finding.change_pct) else ""
    when = element("span", day(finding.at), look="quiet date") if finding.at else ""
    return element("h3", tag(f"{finding.label} {size}", _tone(finding)), _cause(finding, most), " ", when)


def _picture(finding: Finding) -> Markup:
    """Draw the runs before a finding, and then those after it, or the patch's latest slow ones."""
    history, merge = finding.history, pl.col("merge")
    runs = runs_of(history, series_of(history, finding.row), Period())
    if finding.kind == Topic.SLOWER:
        own = own_rows(history, finding.patch).filter(pl.col("runner").eq_missing(finding.runner))
        is_slow = pl.col("verdict").is_in([Verdict.REGRESSED, Verdict.SUSPECT])
        own = own.filter(benchmark=finding.benchmark).sort("run").with_columns(streak=is_slow.rle_id())
        after = own.filter(pl.col("streak") == pl.col("streak").filter(is_slow).max())
        others = runs.filter(pl.col("patch") != finding.patch, pl.col("place") < own["place"].min())
        own_earlier = own.filter(pl.col("run") < after["run"][0])
        before, after = pl.concat([others.select("value"), own_earlier.select("value")]), after.tail(_AROUND)
    elif finding.kind == Topic.DRIFT:
        before = runs.filter(merge <= finding.first_merge)
        after = runs.filter(merge > finding.first_merge, merge <= finding.last_merge)
        after = after.gather_every(len(after) // (2 * _AROUND) + 1)
    else:
        before, after = runs.filter(merge < finding.merge), runs.filter(merge >= finding.merge).head(_AROUND)
    low, high = sorted((finding.before, finding.after))
    value = pl.col("value").clip(max(2 * low - high, low / 2), 2 * high - low)  # outliers would flatten it
    shown = 1 / value.filter(value > 0) if finding.rate else value
    earlier, later = (side.select(shown).to_series().to_list() for side in (before.tail(_AROUND), after))
    picture = before_and_after(earlier, later, KIND_COLOURS[finding.direction])
    return link(picture, finding.evidence, title="Its runs before and after. Click for the chart.")
