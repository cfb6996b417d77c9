"""The news of a period: changes of the main line, slower open pull requests, and new health problems."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from ingest.settings import Settings
from speedstats.answers import headings
from speedstats.answers.facts import bare
from speedstats.answers.findings import culprit, explain, kind_of, tell_note
from speedstats.answers.headings import CHANGES, HEALTH, SLOWER
from speedstats.answers.health import Problem, Trouble, problems
from speedstats.answers.inbox import Finding, findings, still_open
from speedstats.answers.moves import Topic, dated_merges
from speedstats.answers.problems import tell_problem
from speedstats.answers.quantities import day
from speedstats.answers.selection import NO_RUNNER
from speedstats.history.coverage import MIN_OUTAGE_RUNS
from speedstats.history.frames import History
from speedstats.history.notes import Note, Status
from speedstats.outputs.issue import link_of

_DRIFT_NAMES = 20  # a drift is known again by one of the benchmarks that it moved most


@dataclass(frozen=True)
class Item:
    """`keys` are all the names that it may have been sent under, since a culprit can change."""

    section: str
    keys: list[str]
    text: str
    url: str | None = None


def news(
    history: History, notes: Mapping[str, Note], since: datetime, settings: Settings | None
) -> list[Item]:
    def item(section: str, finding: Finding) -> Item:
        marked = f" {tell_note(finding.note, finding.reopened)}" if finding.note.status != Status.NEW else ""
        text = f"{kind_of(finding)}, {culprit(finding, 100)}: {explain(history, finding)}{marked}"
        return Item(section, _keys(finding), text, link_of(history, finding, settings))

    found, source = findings(history, notes), history.source
    lately = [f for f in found if f.at and f.at >= since]
    merged_at = dated_merges(history)["at"]
    late = [f for f in found if f.is_open and _showed_since(since, f.at, merged_at)]
    changes = (f for f in found if f.kind != Topic.SLOWER)
    items = [item(CHANGES, f) for f in changes if f.reopened or f in lately or f in late]
    items += [item(SLOWER, f) for f in still_open(found, Topic.SLOWER) if f.state == "open" or f in lately]
    for problem in problems(history):
        is_late = problem.is_current and _showed_since(since, problem.since, history.runs["sorted_at"])
        if is_late or (problem.since and problem.since >= since):
            items.append(Item(HEALTH, [_key(problem)], tell_problem(history, problem)))
    if source.complete is False:  # or a failed fetch would read as a quiet week
        items.append(
            Item(HEALTH, [f"incomplete {day(source.fetched_at)}"], headings.tell_incomplete(history))
        )
    return items


def _showed_since(since: datetime, began: datetime | None, times: pl.Series) -> bool:
    """A step or a gap takes a few merges or runs to show, which in a slow week come in the next period."""
    return began is not None and bool((times.filter(times >= began).sort()[:MIN_OUTAGE_RUNS] >= since).any())


def _keys(finding: Finding) -> list[str]:
    """A finding that has outgrown its status is news again, once for each status."""
    again = (
        f" after {finding.note.saved_at:%Y-%m-%dT%H:%M:%S}"
        if finding.reopened and finding.note.saved_at
        else ""
    )
    kinds = (
        [f"drift {finding.way} {name}" for name in finding.benchmarks[:_DRIFT_NAMES]]
        if finding.kind == Topic.DRIFT
        else [finding.kind]
    )
    return [f"{kind} {bare(patch)}{again}" for kind in kinds for patch in finding.candidates]


def _key(problem: Problem) -> str:
    """The same for as long as the problem lasts. Keys are stored, so they must not change."""
    facts, month = problem.facts, day(problem.since)[:7]
    match problem.trouble:
        case Trouble.FLAKY:
            return f"flaky {min(facts['families'])} {month}"
        case Trouble.OUTAGE | Trouble.RETIRED:
            return f"missing {bare(facts['since_patch'])} {facts['since_run']}"
        case Trouble.RED_GATE:
            return f"red {facts['gate']} {facts['benchmark']}"
        case Trouble.NEW_RUNNER:
            return f"runner {facts['runner'] or NO_RUNNER}"
        case Trouble.EMPTY_RUNS:
            return f"are empty {month}"
        case Trouble.UNREAD_LINES:
            return f"have lines that could not be read {month}"


def render_digest(
    history: History,
    items: list[Item],
    since: datetime,
    *,
    escape: Callable[[str], str],
    bold: str,
    link: Callable[[str], str],
) -> str:
    """`bold` is the markup's pattern for a heading, and `link` writes an address."""
    lines = [bold.format(escape(headings.digest_title(history, since)))]
    # News that an earlier release could not deliver may have another section.
    for section in dict.fromkeys([CHANGES, SLOWER, HEALTH, *(item.section for item in items)]):
        if own := [item for item in items if item.section == section]:
            lines += ["", bold.format(section)]
            lines += [f"- {escape(item.text)} {link(item.url) if item.url else ''}".rstrip() for item in own]
    if not items:
        lines += ["", headings.no_news(history)]
    return "\n".join(lines) + "\n"
