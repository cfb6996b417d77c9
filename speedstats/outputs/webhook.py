"""Send news to a Slack-compatible endpoint, each item once."""

import hashlib
import html
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import requests

from ingest.errors import SpeedstatsError
from ingest.text import printable
from speedstats.history.frames import History
from speedstats.history.json_file import JsonFile
from speedstats.outputs.digest import Item, render_digest

_PER_MESSAGE = 10  # Slack splits messages of more than 4,000 characters
_TIMEOUT_S = 20
_PACE_S = 1.0  # Slack takes one message a second
_TRIES, _MOST_WAIT_S = 3, 60  # where it answers 429
_KEPT = "The news is kept for next time."
_LIVE = re.compile(r"[@*_~`]|:(?=//|[\w+-]+:)")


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
    return html.escape(_LIVE.sub("\u2060\\g<0>\u2060", " ".join(printable(text).split())), quote=False)


def _slack_link(url: str) -> str:
    return f"<{quote(url, safe=':/?#&=%+@,;')}|Open>"


def _post(url: str, text: str) -> None:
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
