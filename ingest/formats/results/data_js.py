"""Reads one run of a history, in the shape of an entry of github-action-benchmark's data.js."""

import re
from datetime import UTC, datetime
from typing import Any

import msgspec

from ingest.formats.results.rows import Row, run_of
from ingest.formats.units import HIGHER, LOWER
from ingest.model import Commit, Run
from ingest.text import shortened

_DEFAULT_SUITE = "Benchmark"
_WORSE = {"customSmallerIsBetter": HIGHER, "customBiggerIsBetter": LOWER}
# As GitHub's merges, bors, and GitHub's squashes name the pull request.
_MERGE = re.compile(r"(?:Merge pull request|Auto merge of|Merge) #(\d{1,9})\b(?: from ([\w-]{1,39})/)?")
_SQUASH = re.compile(r" ?\(#(\d{1,9})\)$")


class _Person(msgspec.Struct):
    username: str | None = None
    name: str | None = None


class EntryCommit(msgspec.Struct):
    id: str | None = None
    message: str | None = None
    timestamp: str | None = None
    url: str | None = None
    author: _Person | None = None
    pr: int | None = None  # that a table says it merged


class _Entry(msgspec.Struct):
    """The action's fields, then those that are added where a history is split."""

    benches: list[Row]
    commit: EntryCommit | None = None
    date: float | str | None = None
    tool: str | None = None
    suite: str | None = None
    runner: str | None = None
    subject: str | None = None
    reference: str | None = None


def read_entry(data: Any, _runner: str | None) -> Run:
    entry = msgspec.convert(data, _Entry, strict=False)
    for row in entry.benches if entry.tool else ():
        row.unit = row.unit or "value"  # the action takes an empty unit
    return run_of(
        entry.benches,
        _WORSE.get(entry.tool or ""),
        suite=None if entry.suite == _DEFAULT_SUITE else entry.suite and shortened(entry.suite),
        commit=_commit(entry.commit) if entry.commit else None,
        measured_at=moment(entry.date),
        runner=entry.runner,
        subject=entry.subject,
        reference=entry.reference,
    )


def _commit(said: EntryCommit) -> Commit | None:
    title, *rest = [line.strip() for line in (said.message or "").split("\n", 3) if line.strip()] or [""]
    author, pr = said.author and (said.author.username or said.author.name), said.pr
    if merge := _MERGE.match(title):
        # Its author pressed the button. The pull request's title comes next, and a fork names its author.
        pr, title = int(merge[1]), rest[0].partition("\n")[0] if rest else title
        author = merge[2] if merge[2] and f"/{merge[2]}/" not in (said.url or "") else author
    elif squash := _SQUASH.search(title):
        pr, title = int(squash[1]), title[: squash.start()]
    if not said.id:
        return None
    pr = pr if pr and 0 < pr < 10**9 else None
    return Commit(said.id, pr, shortened(title) or None, author or None, moment(said.timestamp), said.url)


def moment(said: float | str | None) -> datetime | None:
    """From ISO 8601, as UTC if it has no zone, or from seconds or milliseconds since 1970."""
    try:
        if isinstance(said, str):
            found = datetime.fromisoformat(said)
            found = found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
        else:
            found = datetime.fromtimestamp(said / 1000 if said and said > 1e10 else said or 0, UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return found if 1970 < found.year < 2200 else None
