"""Send news to a Slack-compatible endpoint, each item once."""

import hashlib
import html
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import requests

from ingest.errors import SpeedstatsError
from ingest.text import printable
from speedstats.history.frames import History
from speedstats.history.sidecar import Sidecar
from speedstats.outputs.digest import Item, render_digest

_PER_MESSAGE = 10  # Slack splits messages of more than 4,000 characters
_TIMEOUT_S = 20
_LIVE = re.compile(r"[@*_~`]|:(?=\S)")


@dataclass
class _Channel:
    """What one address has had of one repository, and is still to get, by the items' keys."""

    sent: dict[str, str]  # when
    waiting: dict[str, tuple[str, str, str | None]]  # section, text and link


def deliver(db: Path, url: str, history: History, items: list[Item], since: datetime) -> int:
    """Sends the items that this address has not had, and says how many those were.

    Items are recorded as they are taken on, and only those that were delivered stay recorded as sent,
    so a failed delivery is tried again next time even if its period has passed by then.
    """
    file = Sidecar(db.with_name(f"{db.name}.sent.json"), _Channel)
    # The address is a secret, so only its digest is stored.
    channel = (
        f"{hashlib.sha256(url.encode()).hexdigest()[:16]} "
        f"{history.source.origin[0] == 'sample'} {history.repo}"
    )
    with file.editing() as entries:
        state = entries.setdefault(channel, _Channel({}, {}))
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
            _post(url, render_digest(history, batch, since, escape=_for_slack, bold="*{}*", link="<{}|Open>"))
            for item in batch:
                del state.waiting[item.keys[0]]
                state.sent[item.keys[0]] = datetime.now(UTC).isoformat(timespec="seconds")
            count += len(batch)


def _for_slack(text: str) -> str:
    """Slack has no escapes but entities. A joiner on both sides keeps a sign from acting."""
    return html.escape(_LIVE.sub("\u2060\\g<0>\u2060", " ".join(printable(text).split())), quote=False)


def _post(url: str, text: str) -> None:
    # Messages leave the address out, and so the library's own, which would repeat it.
    try:
        reply = requests.post(url, json={"text": text}, timeout=_TIMEOUT_S, allow_redirects=False)
    except (requests.RequestException, ValueError):
        raise SpeedstatsError(
            "The webhook could not be reached. Check its address; the news is kept for next time."
        ) from None
    if not 200 <= reply.status_code < 300:
        raise SpeedstatsError(
            f"The webhook answered {reply.status_code}. Check its address; the news is kept for next time."
        )
