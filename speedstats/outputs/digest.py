"""The news of a period: changes of the default branch, slower pull requests, and new health problems."""

import hashlib
import html
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.settings import Settings
from ingest.text import printable
from speedstats.answers.facts import bare
from speedstats.answers.findings import Finding, Topic, culprit, details, diff_link, findings, gist, kind_of
from speedstats.answers.health import problems
from speedstats.answers.moves import dated_merges
from speedstats.answers.names import address, label_of
from speedstats.answers.quantities import day, on_day
from speedstats.answers.statuses import tell_note
from speedstats.history.frames import History
from speedstats.history.json_file import JsonFile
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


_PER_MESSAGE = 10  # Slack splits messages of more than 4,000 characters
_TIMEOUT_S = 20
_PACE_S = 1.0  # Slack takes one message a second
_TRIES, _MOST_WAIT_S = 3, 60  # where it answers 429
_KEPT = "The news is kept for next time."
_SLACK_SIGNS = re.compile(r"[@*_~`]|:(?=//|[\w+-]+:)")


@dataclass
class _Channel:
    """What one address has had of one repository, and is still to get, by the items' keys."""

    sent: dict[str, str]  # when
    waiting: dict[str, tuple[str, str, str | None]]  # section, text and link


def deliver(db: Path, url: str, history: History, items: list[Item], since: datetime) -> int:
    """Send the items that this address has not had, and count them.

    Items are recorded as they are taken on, and only those that were delivered stay recorded as sent,
    so a failed delivery is tried again next time even if its period has passed by then.
    """
    file = JsonFile(db.with_name(f"{db.name}.sent.json"), _Channel)
    # The address is a secret, so only its digest is stored.
    address = f"{hashlib.sha256(url.encode(errors='replace')).hexdigest()[:16]} False"  # as format 1 has it
    channel = f"{address} {history.repo}"
    names = {f"{address} {name}".casefold() for name in (history.repo, *history.source.former_names)}
    with file.editing() as entries:
        state = _Channel({}, {})
        for earlier in [entries.pop(key) for key in list(entries) if key.casefold() in names]:
            state.sent |= earlier.sent
            state.waiting |= earlier.waiting
        entries[channel] = state
        for item in items:
            if not any(key in state.sent for key in item.keys):
                state.waiting = {key: kept for key, kept in state.waiting.items() if key not in item.keys}
                state.waiting[item.keys[0]] = item.section, item.text, item.url
    count = 0
    while True:
        with file.editing() as entries:  # held while sending, so that two jobs cannot both send
            state = entries[channel]
            batch = [
                Item(section, [key], text, link) for key, (section, text, link) in state.waiting.items()
            ][:_PER_MESSAGE]
            if not batch:
                return count
            _post(url, render_digest(history, batch, since, escape=_for_slack, bold="*{}*", link=_slack_link))
            for item in batch:
                del state.waiting[item.keys[0]]
                state.sent[item.keys[0]] = datetime.now(UTC).isoformat(timespec="seconds")
            count += len(batch)
        time.sleep(_PACE_S)


def _for_slack(text: str) -> str:
    """Slack has no escapes but entities. A joiner on both sides keeps a sign from acting."""
    return html.escape(_SLACK_SIGNS.sub("\u2060\\g<0>\u2060", " ".join(printable(text).split())), quote=False)


def _slack_link(url: str) -> str:
    return f"<{quote(url, safe=':/?#&=%+@,;')}|Open>"


def _post(url: str, text: str) -> None:
    import requests

    for tries_left in reversed(range(_TRIES)):
        # Messages leave the address out, and so the library's own, which would repeat it.
        try:
            reply = requests.post(url, json={"text": text}, timeout=_TIMEOUT_S, allow_redirects=False)
        except (requests.RequestException, ValueError):
            raise SpeedstatsError(f"The webhook could not be reached. Check its address. {_KEPT}") from None
        if 200 <= reply.status_code < 300:
            return
        if reply.status_code != 429:
            advice = "Try again later." if reply.status_code >= 500 else "Check its address."
            raise SpeedstatsError(f"The webhook answered {reply.status_code}. {advice} {_KEPT}")
        asked = reply.headers.get("Retry-After", "").strip()
        wait_s = float(asked) if asked.isdecimal() else _PACE_S
        if wait_s > _MOST_WAIT_S or not tries_left:
            raise SpeedstatsError(f"The webhook is taking no more messages for now. Try again later. {_KEPT}")
        time.sleep(wait_s)
