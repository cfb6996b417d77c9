"""Records how far a repository's lists have been read, so that the next fetch resumes there.

A walk through a list is a generator of pages. It moves the cursor just before it yields the page that
justifies the move, and the two are stored together, so the cursor is never ahead of the data.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Self

import msgspec

from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub
from ingest.model import Listing, Record

Walk = Iterator[Sequence[Record] | Listing]

# GitHub may show a change a little after its timestamp, so each fetch starts before the last one ended.
OVERLAP = timedelta(minutes=5)


class Cursor(msgspec.Struct, forbid_unknown_fields=True):
    """Every time here comes from GitHub's data, never from our clock. It is stored as JSON in `repos`."""

    floor_at: datetime | None = None  # with --since: what is older was never asked for
    pulls_at: datetime | None = None
    pulls_page: int | None = None  # while the first walk through all pull requests is unfinished
    comments_at: datetime | None = None
    reviews_at: datetime | None = None
    reviews_below: int | None = None  # the reviews of pull requests with lower numbers are still unread
    releases_at: datetime | None = None
    # While comments are read one pull request at a time: the last one done, and when that began.
    threads_after: int | None = None
    threads_at: datetime | None = None

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        try:
            return msgspec.json.decode(text or "{}", type=cls)
        except msgspec.DecodeError as error:
            problem = f"Cannot tell where the last fetch ended ({error})"
            raise SpeedstatsError(f"{problem}. Start again with --full.") from error


def not_ahead(hub: GitHub, moment: datetime) -> datetime:
    """Holds back a time to resume from, so that a record dated in the future hides no earlier one."""
    return min(moment, hub.started_at - OVERLAP) if hub.started_at else moment
