"""The news of a period: changes of the main line, slower open pull requests, and new health problems."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from ingest.text import shortened
from speedstats.answers.health import problems
from speedstats.answers.inbox import KINDS, Finding, explain, findings
from speedstats.history.frames import History
from speedstats.history.notes import Note
from speedstats.outputs.report import pr_page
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
    history: History, notes: Mapping[int, Note], since: datetime, dashboard_url: str | None
) -> list[Item]:
    def item(section: str, finding: Finding) -> Item:
        who = (
            f"#{finding.pr} {shortened(finding.title or '', 100)}".strip()
            if finding.blames
            else f"around #{finding.pr}"
        )
        marked = f" Marked {finding.note.status}." if finding.note.status != "new" else ""
        url = (
            pr_page(dashboard_url, history.repo, finding.pr)
            if dashboard_url
            else (history.pull(finding.pr) or {}).get("url")
        )
        keys = [f"{finding.kind} {pr}" for pr in finding.candidates]
        return Item(section, keys, f"{KINDS[finding.kind]}, {who}: {explain(history, finding)}{marked}", url)

    found = findings(history, notes)
    items = [item(CHANGES, f) for f in found if f.kind != "slower" and f.at and f.at >= since]
    items += [item(SLOWER, f) for f in found if f.kind == "slower" and f.state == "open" and f.is_open]
    items += [
        Item(HEALTH, [p.key], p.text)
        for p in problems(history, history.comparisons)
        if p.since and p.since >= since
    ]
    source = history.source.row(0, named=True)
    if source["complete"] is False:  # or a failed fetch would read as a quiet week
        items.append(
            Item(
                HEALTH,
                [f"incomplete {day(source['fetched_at'])}"],
                f"The history is incomplete. {source['problem'] or ''}",
            )
        )
    return items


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
    label = f" ({history.label})" if history.label else ""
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
