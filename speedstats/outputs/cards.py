"""Findings as a page shows them: in a line or two, in full, or as a table."""

import math

import polars as pl
from markupsafe import Markup

from speedstats.answers.addresses import benchmark_address, patch_address
from speedstats.answers.course import main_rows
from speedstats.answers.findings import culprit, details, gist, kind_of, tell_note
from speedstats.answers.inbox import Finding, Topic
from speedstats.answers.names import byline
from speedstats.answers.quantities import day, extent
from speedstats.charts.style import KIND_COLOURS
from speedstats.history.frames import History, Kind
from speedstats.history.notes import Note
from speedstats.outputs.elements import Tone, card, element, link, quiet, section, sentence, tag
from speedstats.outputs.sparklines import before_and_after
from speedstats.outputs.tables import table

_AROUND = 15  # runs on each side of a finding
_UNBLAMED = {Topic.DRIFT: "drift", Topic.ENVIRONMENT: "machine"}  # in place of a culprit
_FACTS = "benchmark", "before", "after", "change_pct", "at", "recovered_by"


def brief(history: History, finding: Finding) -> Markup:
    when = (
        element("span", "· " * bool(finding.blames and finding.author), day(finding.at), look="quiet date")
        if finding.at
        else ""
    )
    doubt = "A new machine would look the same." * (finding.like_machine and finding.way != Kind.ENVIRONMENT)
    words = element(
        "div",
        element("h3", _heading(finding, 48), " ", when),
        element("p", sentence(gist(history, finding))),
        quiet(doubt),
    )
    return element("div", words, _picture(history, finding), look="finding")


def full(history: History, finding: Finding) -> Markup:
    words = element(
        "div",
        element("h3", _heading(finding, 110)),
        element("p", sentence(gist(history, finding)), " ", link("See the evidence", _evidence(finding))),
        quiet(" ".join(details(history, finding))),
        note_line(finding.note, reopened=finding.reopened),
    )
    return element("div", words, _picture(history, finding), look="finding full")


def listing(
    history: History, heading: str, found: list[Finding], *, by_date: bool = True, most: int = 100
) -> Markup:
    """The latest first, or else the largest. Nothing if there are none."""
    if not found:
        return Markup()
    rows = pl.DataFrame(
        [
            {name: getattr(f, name) for name in _FACTS}
            | {
                "kind": f.way.value,
                "what": kind_of(f),
                "merge": f.merge,
                "unblamed": _UNBLAMED.get(f.kind, "unknown"),
            }
            | {"patch": f.patch if f.blames else None, "author": f.author if f.blames else None}
            | {
                "title": _title(f),
                "note": f"{tell_note(f.note, f.reopened)} {f.note.note}" if f.note.saved_at else None,
            }
            for f in found
        ],
        infer_schema_length=None,
    )
    rows = rows.sort(
        ["at", "merge"] if by_date else pl.col("change_pct").abs(), descending=True, nulls_last=True
    )
    names = (
        "title? author?? benchmark" if rows["benchmark"].n_unique() > 1 or len(rows) == 1 else "title author?"
    )
    columns = f"at? change_pct what?? patch {names} before?? after?? recovered_by?? note??"
    headings = {"at": "Date", "what": "Kind", "benchmark": "Moved most"}
    return card(section(heading), table(history, rows, columns, headings, most))


def _title(finding: Finding) -> str | None:
    if finding.way == Kind.ENVIRONMENT:
        return f"The machine{f' {finding.runner}' if finding.runner else ''} changed"
    return finding.title if finding.blames else f"{kind_of(finding)} {culprit(finding)}"


def note_line(note: Note, *, reopened: bool = False) -> str:
    return (
        element("p", element("span", tell_note(note, reopened), look="quiet"), " ", note.note, look="note")
        if note.saved_at
        else ""
    )


def _heading(finding: Finding, most: int) -> Markup:
    tone: Tone = "good" if finding.way == Kind.IMPROVEMENT else "bad" if finding.is_open else "plain"
    name, size = culprit(finding, most), extent(finding.row) if -100 < finding.change_pct < math.inf else ""
    who = sentence(name)
    if finding.blames:
        who = link(byline(finding.row | {"author": None}, most), patch_address(finding.patch))
        who += " " + element("span", f"by {finding.author}", look="quiet date") if finding.author else ""
    return tag(f"{kind_of(finding)} {size}", tone) + who


def _evidence(finding: Finding) -> str:
    """A slower patch is on no trend: its own runs are the evidence."""
    return (
        patch_address(finding.patch) if finding.kind == Topic.SLOWER else benchmark_address(finding.benchmark)
    )


def _picture(history: History, finding: Finding) -> Markup:
    """The main line before a finding; then the main line after it, or the slower patch's own runs."""
    is_its = (pl.col("benchmark") == finding.benchmark) & pl.col("runner").eq_missing(finding.runner)
    shown = pl.col("level") if finding.kind == Topic.DRIFT else pl.col("value") / pl.col("luck")
    main = main_rows(history).filter(is_its)
    if finding.kind == Topic.SLOWER:
        after = history.measurements.filter(patch=finding.patch).filter(is_its).sort("place").tail(_AROUND)
        earlier = history.measurements.filter(is_its).sort("place") if history.is_short else main
        before = earlier.filter(pl.col("place") < after["place"][-1], pl.col("patch") != finding.patch)
    elif finding.kind == Topic.DRIFT and finding.since:
        before = main.filter(pl.col("placed_at") < finding.since)
        after = main.filter(pl.col("placed_at").is_between(finding.since, finding.at))
        after = after.gather_every(len(after) // (2 * _AROUND) + 1)
    else:
        is_before = pl.col("merge") < finding.merge
        before, after = main.filter(is_before), main.filter(~is_before).head(_AROUND)
    sides = (
        rows.select(1 / shown if finding.rate else shown).to_series().drop_nulls()
        for rows in (before.tail(_AROUND), after)
    )
    earlier_values, later_values = (side.filter(side.is_finite()).to_list() for side in sides)
    picture = before_and_after(earlier_values, later_values, KIND_COLOURS[finding.way])
    return link(picture, _evidence(finding), title="Before and after. Click for the evidence.")
