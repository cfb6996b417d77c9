"""What a walk through GitHub's lists hands over after each page: its records, and where to resume."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import msgspec

from ingest.errors import SpeedstatsError
from ingest.model import Comment, Listing, PullRequest, Release

# GitHub may show a change a little after its timestamp, so each fetch starts before the last one ended.
OVERLAP = timedelta(minutes=5)


class Cursor(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How far a repository has been read. Every time here is from GitHub's data, never from our clock."""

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
            raise SpeedstatsError(
                f"Cannot tell where the last fetch ended ({error}). Start again with --full."
            ) from error


@dataclass(frozen=True)
class Step:
    """The records and the cursor are stored together, so the cursor is never ahead of the data."""

    cursor: Cursor
    pulls: Sequence[PullRequest] = ()
    comments: Sequence[Comment] = ()
    listing: Listing | None = None
    releases: Sequence[Release] = ()
    remark: str | None = None  # what the user should know was left out


Walk = Generator[Step, None, Cursor]
