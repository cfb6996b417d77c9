"""The news of a period, as Markdown or sent to a Slack-compatible webhook, each item once."""

import hashlib
import html
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.settings import Settings
from ingest.text import printable
from speedstats.answers.facts import bare, dated_merges
from speedstats.answers.findings import Finding, Topic, findings
from speedstats.answers.health import problems
from speedstats.answers.names import address, label_of
from speedstats.answers.quantities import day, on_day
from speedstats.answers.statuses import tell_note
from speedstats.history.frames import History
from speedstats.history.json_file import JsonFile
from speedstats.history.missing import MIN_OUTAGE_RUNS
from speedstats.history.notes import Note, Status
from speedstats.outputs import markdown as md

CHANGES, SLOWER, HEALTH = "Lasting changes", "Slower in their own runs", "Problems with the benchmarks"

_DRIFT_NAMES = 20  # a drift is recognised by any of the benchmarks that it moved most
_PER_MESSAGE = 10  # Slack splits messages of more than 4,000 characters
_TIMEOUT_S, _PACE_S = 20, 1.0  # Slack takes one message a second
_TRIES, _MOST_WAIT_S = 3, 60  # where it answers 429
_KEPT = "The news is kept for next time."
_SLACK_SIGNS = re.compile(r"[@*_~`]|:(?=//|[\w+-]+:)")


@dataclass(frozen=True)
class Item:
    """One piece of news. As a culprit can change, it may have been sent under any of several `keys`."""

    section: str
    keys: list[str]
    text: str
    url: str | None = None


@dataclass
class _Channel:
    """What one webhook has had of one repository, and is still to get, by the items' keys."""

    sent: dict[str, str]  # when
    waiting: dict[str, tuple[str, str, str | None]]  # section, text and link


def news(
    history: History, notes: Mapping[str, Note], since: datetime, settings: Settings | None
) -> list[Item]:
    """List the changes of the default branch, the slower pull requests and the new problems since a time."""
    items, merged_at, source = [], dated_merges(history)["at"], history.source
    for finding in findings(history, notes):
        is_new = bool(finding.at and finding.at >= since)
        if finding.kind == Topic.SLOWER:
            if finding.is_open and (is_new or finding.state == "open"):
                items.append(_item(SLOWER, finding, settings))
        elif is_new or finding.reopened or (finding.is_open and _showed_since(since, finding.at, merged_at)):
            items.append(_item(CHANGES, finding, settings))
    for problem in problems(history):
        is_late = problem.is_current and _showed_since(since, problem.since, history.runs["sorted_at"])
        if is_late or (problem.since and problem.since >= since):
            items.append(Item(HEALTH, [problem.key], problem.text))
    if source.complete is False:  # or a failed fetch would read as a quiet week
        text = f"The history is incomplete. {source.problem or ''}".strip()
        items.append(Item(HEALTH, [f"incomplete {day(source.fetched_at)}"], text))
    return items


def _showed_since(since: datetime, began: datetime | None, times: pl.Series) -> bool:
    """Tell whether something that began earlier showed only in this period, since it takes a few runs."""
    return began is not None and bool((times.filter(times >= began).sort()[:MIN_OUTAGE_RUNS] >= since).any())


def _item(section: str, finding: Finding, settings: Settings | None) -> Item:
    note, text = finding.note, f"{finding.label}, {finding.paragraph}"
    if note.status != Status.NEW:
        text += f" {tell_note(note, finding.reopened)}"
    page, diff = address("regressions", finding=finding.key), finding.diff
    url = md.on_dashboard(settings, finding.history, page) or (diff[1] if diff else None)
    # The keys are stored, so their form must not change. A finding is news again each time that it reopens.
    again = f" after {note.saved_at:%Y-%m-%dT%H:%M:%S}" if finding.reopened and note.saved_at else ""
    drifts = [f"drift {finding.direction} {name}" for name in finding.benchmarks[:_DRIFT_NAMES]]
    kinds = drifts if finding.kind == Topic.DRIFT else [finding.kind]
    keys = [f"{kind} {bare(patch)}{again}" for kind in kinds for patch in finding.candidates]
    return Item(section, keys, text, url)


def render_digest(history: History, items: list[Item], since: datetime, *, for_slack: bool = False) -> str:
    """Write news as Markdown, or in Slack's own markup."""
    escape = _for_slack if for_slack else md.to_markdown
    bold, link = ("*{}*", "<{}|Open>") if for_slack else ("**{}**", "[Open]({})")
    label = f" ({label_of(history)})" if label_of(history) else ""
    lines = [bold.format(escape(f"{history.repo}{label}, since {day(since)}"))]
    # News that an earlier release could not deliver may have another section.
    for section in dict.fromkeys([CHANGES, SLOWER, HEALTH, *(item.section for item in items)]):
        own = [item for item in items if item.section == section]
        lines += ["", bold.format(section)] if own else []
        for item in own:
            opener = link.format(quote(item.url, safe=md.URL_SIGNS)) if item.url else ""
            lines.append(f"- {escape(item.text)} {opener}".rstrip())
    if not items:
        latest = f"The latest run was{on_day(history.newest_at) or ' not dated'}."
        lines += ["", f"No news. {latest if len(history.runs) else 'No run is stored.'}"]
    return "\n".join(lines) + "\n"


def _for_slack(text: str) -> str:
    """Escape text for Slack, which has no escapes but entities: word joiners keep its signs from acting."""
    return html.escape(_SLACK_SIGNS.sub("\u2060\\g<0>\u2060", " ".join(printable(text).split())), quote=False)


def deliver(db: Path, url: str, history: History, items: list[Item], since: datetime) -> int:
    """Send the items that this webhook has not had, and count them.

    Items are first stored as waiting, so a failed delivery is tried again even once its period has passed.
    """
    file = JsonFile(db.with_name(f"{db.name}.sent.json"), _Channel)
    # The address is a secret, so only its hash is stored.
    webhook = f"{hashlib.sha256(url.encode(errors='replace')).hexdigest()[:16]} False"  # as format 1 has it
    name = f"{webhook} {history.repo}"
    all_names = {f"{webhook} {repo}".casefold() for repo in (history.repo, *history.source.former_names)}
    with file.editing() as channels:
        channel = _Channel({}, {})
        for earlier in [channels.pop(key) for key in list(channels) if key.casefold() in all_names]:
            channel.sent |= earlier.sent
            channel.waiting |= earlier.waiting
        channels[name] = channel
        for item in items:
            if channel.sent.keys().isdisjoint(item.keys):
                channel.waiting = {key: kept for key, kept in channel.waiting.items() if key not in item.keys}
                channel.waiting[item.keys[0]] = item.section, item.text, item.url
    count = 0
    while True:
        with file.editing() as channels:  # held while sending, so that two jobs cannot both send
            channel = channels[name]
            batch = {key: channel.waiting[key] for key in islice(channel.waiting, _PER_MESSAGE)}
            if not batch:
                return count
            items = [Item(section, [key], text, link) for key, (section, text, link) in batch.items()]
            _post(url, render_digest(history, items, since, for_slack=True))
            channel.waiting = {key: kept for key, kept in channel.waiting.items() if key not in batch}
            channel.sent |= dict.fromkeys(batch, datetime.now(UTC).isoformat(timespec="seconds"))
            count += len(batch)
        time.sleep(_PACE_S)


def _post(url: str, text: str) -> None:
    """Send one message. No error repeats the address, which is a secret."""
    import requests  # slow to load, and seldom needed

    for tries_left in reversed(range(_TRIES)):
        try:
            reply = requests.post(url, json={"text": text}, timeout=_TIMEOUT_S, allow_redirects=False)
        except (requests.RequestException, ValueError):
            raise SpeedstatsError(f"The webhook could not be reached. Check its address. {_KEPT}") from None
        status, asked = reply.status_code, reply.headers.get("Retry-After", "").strip()
        if 200 <= status < 300:
            return
        wait_s = float(asked) if asked.isdecimal() else _PACE_S
        if status != 429 or wait_s > _MOST_WAIT_S or not tries_left:
            advice = "Try again later." if status == 429 or status >= 500 else "Check its address."
            raise SpeedstatsError(f"The webhook answered {status}. {advice} {_KEPT}")
        time.sleep(wait_s)
