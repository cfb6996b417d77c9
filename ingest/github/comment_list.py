"""Reads the list of all of a repository's comments without losing one.

Following `next` loses them in two ways: the list ends at about 30,000, and an edit or a deletion pulls an
unread comment onto a page that was already read. So the list is sorted by update, and after each page it
is asked for afresh, from the time that the page ended at.
"""

from collections.abc import Generator, Iterator
from datetime import datetime, timedelta

from ingest import payloads
from ingest.github.client import CAPPED, PAGE_SIZE, GitHub, Page, RefusedError, UnavailableError
from ingest.model import Comment

_SECOND = timedelta(seconds=1)
_SMALLEST_PAGE = 25
_MAX_SLIPS = 5


class ListError(Exception):
    """This list cannot give the rest of the comments, though each pull request's own list may."""


class CommentList:
    def __init__(self, hub: GitHub, repo: str) -> None:
        self._hub, self._repo = hub, repo
        self._size = PAGE_SIZE
        self._inclusive = False  # GitHub's docs have said both "after" and "at or after" of `since`

    def pages(self, start: datetime | None) -> Iterator[list[Comment]]:
        """Gives the comments updated at or after `start`, least recently updated first. Some come twice."""
        since = start and start - _SECOND
        while True:
            page = self._first_page(since)
            comments = self._records(page)
            yield comments
            if not comments or (not page.next_url and len(page.items) < self._size):
                return
            self._inclusive |= comments[0].updated_at == since
            later = self._after(comments, since)
            since = later or (yield from self._through_ties(since, page))
            if since is None:
                return

    def _after(self, comments: list[Comment], since: datetime | None) -> datetime | None:
        """Gives the `since` that continues from these comments, or None if it would repeat the page."""
        last = comments[-1].updated_at if comments else None
        later = last and (last if self._inclusive else last - _SECOND)
        return later if later and (since is None or later > since) else None

    def _first_page(self, since: datetime | None) -> Page:
        """On a big repository an old `since` can time out every time, and a smaller page may not."""
        retry = True
        while True:
            try:
                return self._get(self._url(since, self._size), retry)
            except UnavailableError as error:
                if not error.answered:
                    raise
                if self._size <= _SMALLEST_PAGE:
                    raise ListError from error
                self._size, retry = self._size // 2, False

    def _through_ties(
        self, since: datetime | None, page: Page
    ) -> Generator[list[Comment], None, datetime | None]:
        """Pages by offset past more than a page of comments with one timestamp, and gives the next `since`.

        Each page is cut to begin with a comment already seen. If it does not, the list has slipped.
        """
        size = offset = len(page.items)
        seen, slips = set(self._records(page)), 0
        while True:
            length, number = _overlapping_page(offset, size)
            by_cursor = (
                page.next_url if "after=" in (page.next_url or "") else None
            )  # such a link cannot slip
            try:
                page = self._get(by_cursor or self._url(since, length, page=number))
            except UnavailableError as error:
                raise ListError from error
            comments = self._records(page)
            if not by_cursor and length * (number - 1) < offset and comments and comments[0] not in seen:
                offset, slips = max(0, offset - size), slips + 1
                if slips > _MAX_SLIPS:
                    raise ListError
                continue
            yield comments
            if later := self._after(comments, since):
                return later
            is_repeat = seen.issuperset(comments) and not slips
            seen.update(comments)
            offset = length * number
            if not page.next_url or not comments or is_repeat:
                # The end, or a cap that does not say so? The list's other end tells.
                if seen.issuperset(self._records(self._get(self._url(since, size, direction="desc")))):
                    return None
                raise ListError

    def _url(self, since: datetime | None, size: int, direction: str = "asc", page: int | None = None) -> str:
        query = {"sort": "updated", "direction": direction, "per_page": size, "page": page}
        path = f"/repos/{self._repo}/issues/comments"
        return self._hub.url(path, since=since and f"{since:%Y-%m-%dT%H:%M:%SZ}", **query)

    def _get(self, url: str, retry: bool = True) -> Page:
        try:
            return self._hub.page(url, retry)
        except RefusedError as error:
            if error.status == CAPPED:
                raise ListError from error
            raise

    def _records(self, page: Page) -> list[Comment]:
        return [payloads.comment(item, self._repo) for item in page.items]


def _overlapping_page(offset: int, size: int) -> tuple[int, int]:
    """Gives the length and number of the page that starts before `offset` and reaches furthest past it."""
    choices = [(length, (offset - 1) // length + 1) for length in range(size, 0, -1)]
    length, number = max(choices, key=lambda choice: choice[0] * choice[1])
    return (length, number) if length * number > offset else (size, offset // size + 1)
