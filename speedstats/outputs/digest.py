"""The news of a period: changes of the main line, slower open pull requests, and new health problems."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from speedstats.answers.facts import bare
from speedstats.answers.health import Problem, Trouble, problems
from speedstats.answers.inbox import Finding, Topic, findings
from speedstats.answers.selection import NO_RUNNER
from speedstats.history.frames import History
from speedstats.history.notes import Note, Status
from speedstats.outputs.report import patch_page
from speedstats.words.findings import KINDS, culprit, explain
from speedstats.words.names import label_of
from speedstats.words.problems import tell_problem
from speedstats.words.quantities import day

CHANGES, SLOWER, HEALTH = (
    "Changes of the main line",
    "Open pull requests that are slower",
    "New health problems",
)


@dataclass(frozen=True)
class Item:
    """`keys` are all the names that it may have been sent under, since a culprit can change."""

    section: str
    keys: list[str]
    text: str
    url: str | None = None


def news(
    history: History, notes: Mapping[str, Note], since: datetime, dashboard_url: str | None
) -> list[Item]:
    def item(section: str, finding: Finding) -> Item:
        marked = f" Marked {finding.note.status}." if finding.note.status != Status.NEW else ""
        url = (
            patch_page(dashboard_url, history.repo, finding.patch)
            if dashboard_url
            else (history.patch(finding.patch) or {}).get("url")
        )
        keys = [f"{finding.kind} {bare(patch)}" for patch in finding.candidates]
        return Item(
            section,
            keys,
            f"{KINDS[finding.kind]}, {culprit(finding, 100)}: {explain(history, finding)}{marked}",
            url,
        )

    found = findings(history, notes)
    items = [item(CHANGES, f) for f in found if f.kind != Topic.SLOWER and f.at and f.at >= since]
    items += [item(SLOWER, f) for f in found if f.kind == Topic.SLOWER and f.state == "open" and f.is_open]
    items += [
        Item(HEALTH, [_key(p)], tell_problem(history, p))
        for p in problems(history, history.measurements)
        if p.since and p.since >= since
    ]
    source = history.source
    if source.complete is False:  # or a failed fetch would read as a quiet week
        items.append(
            Item(
                HEALTH,
                [f"incomplete {day(source.fetched_at)}"],
                f"The history is incomplete. {source.problem or ''}",
            )
        )
    return items


def _key(problem: Problem) -> str:
    """The same for as long as the problem lasts. Keys are stored, so they must not change."""
    facts, month = problem.facts, day(problem.since)[:7]
    match problem.trouble:
        case Trouble.OUTAGE:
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
    link: str,
) -> str:
    """`bold` and `link` are the patterns of the markup, with one place each."""
    label = f" ({label_of(history)})" if label_of(history) else ""
    lines = [bold.format(escape(f"{history.repo}{label}, since {day(since)}"))]
    for section in (CHANGES, SLOWER, HEALTH):
        if own := [item for item in items if item.section == section]:
            lines += ["", bold.format(section)]
            lines += [
                f"- {escape(item.text)} {link.format(item.url) if item.url else ''}".rstrip() for item in own
            ]
    if not items:
        lines += ["", f"No news. The latest run is of {day(history.newest_at)}."]
    return "\n".join(lines) + "\n"
