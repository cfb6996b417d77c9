"""The news of a period: changes of the default branch, slower pull requests, and new health problems."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from ingest.settings import Settings
from speedstats.answers.addresses import address
from speedstats.answers.facts import bare
from speedstats.answers.findings import Finding, Topic, culprit, details, diff_link, findings, gist, kind_of
from speedstats.answers.health import problems
from speedstats.answers.moves import dated_merges
from speedstats.answers.names import label_of
from speedstats.answers.quantities import day, on_day
from speedstats.answers.statuses import tell_note
from speedstats.history.frames import History
from speedstats.history.missing import MIN_OUTAGE_RUNS
from speedstats.history.notes import Note, Status
from speedstats.outputs import markdown as md

CHANGES, SLOWER, HEALTH = "Lasting changes", "Slower in their own runs", "Problems with the benchmarks"

_DRIFT_NAMES = 20  # a drift is known again by one of the benchmarks that it moved most


@dataclass(frozen=True)
class Item:
    """One piece of news. As a culprit can change, it may have been sent under any of several `keys`."""

    section: str
    keys: list[str]
    text: str
    url: str | None = None


def news(
    history: History, notes: Mapping[str, Note], since: datetime, settings: Settings | None
) -> list[Item]:
    items, merged_at, source = [], dated_merges(history)["at"], history.source
    for finding in findings(history, notes):
        is_new = bool(finding.at and finding.at >= since)
        if finding.kind == Topic.SLOWER:
            if finding.is_open and (is_new or finding.state == "open"):
                items.append(_item(history, SLOWER, finding, settings))
        elif is_new or finding.reopened or (finding.is_open and _showed_since(since, finding.at, merged_at)):
            items.append(_item(history, CHANGES, finding, settings))
    for problem in problems(history):
        is_late = problem.is_current and _showed_since(since, problem.since, history.runs["sorted_at"])
        if is_late or (problem.since and problem.since >= since):
            items.append(Item(HEALTH, [problem.key], problem.text))
    if source.complete is False:  # or a failed fetch would read as a quiet week
        text = f"The history is incomplete. {source.problem or ''}".strip()
        items.append(Item(HEALTH, [f"incomplete {day(source.fetched_at)}"], text))
    return items


def _item(history: History, section: str, finding: Finding, settings: Settings | None) -> Item:
    said = [
        f"{kind_of(finding)}, {culprit(finding, 100)}:",
        gist(history, finding),
        *details(history, finding),
    ]
    if finding.note.status != Status.NEW:
        said.append(tell_note(finding.note, finding.reopened))
    page, diff = address("regressions", finding=finding.key), diff_link(history, finding)
    url = md.on_dashboard(settings, history, page) or (diff[1] if diff else None)
    return Item(section, _keys(finding), " ".join(said), url)


def _showed_since(since: datetime, began: datetime | None, times: pl.Series) -> bool:
    """A change or a gap takes a few runs to show, which in a slow week come in the next period."""
    return began is not None and bool((times.filter(times >= began).sort()[:MIN_OUTAGE_RUNS] >= since).any())


def _keys(finding: Finding) -> list[str]:
    """Name a finding as the record of sent news does. It is news again each time that it reopens."""
    saved_at = finding.note.saved_at
    again = f" after {saved_at:%Y-%m-%dT%H:%M:%S}" if finding.reopened and saved_at else ""
    drifts = [f"drift {finding.way} {name}" for name in finding.benchmarks[:_DRIFT_NAMES]]
    kinds = drifts if finding.kind == Topic.DRIFT else [finding.kind]
    return [f"{kind} {bare(patch)}{again}" for kind in kinds for patch in finding.candidates]


def render_digest(
    history: History,
    items: list[Item],
    since: datetime,
    *,
    escape: Callable[[str], str],
    bold: str,
    link: Callable[[str], str],
) -> str:
    """Write news in some markup, where `bold` is the pattern for a heading and `link` writes an address."""
    label = f" ({label_of(history)})" if label_of(history) else ""
    lines = [bold.format(escape(f"{history.repo}{label}, since {day(since)}"))]
    # News that an earlier release could not deliver may have another section.
    for section in dict.fromkeys([CHANGES, SLOWER, HEALTH, *(item.section for item in items)]):
        if own := [item for item in items if item.section == section]:
            lines += ["", bold.format(section)]
            lines += [f"- {escape(item.text)} {link(item.url) if item.url else ''}".rstrip() for item in own]
    if not items:
        latest = f"The latest run was{on_day(history.newest_at) or ' not dated'}."
        lines += ["", f"No news. {latest if len(history.runs) else 'No run is stored.'}"]
    return "\n".join(lines) + "\n"
