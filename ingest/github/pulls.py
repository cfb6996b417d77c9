"""Reads a repository's pull requests: all of them once, and after that the ones that changed."""

from collections.abc import Iterator

from ingest import payloads
from ingest.github.client import CAPPED, GONE, PAGE_SIZE, GitHub, RefusedError
from ingest.github.cursor import OVERLAP, Cursor, not_ahead
from ingest.model import PullRequest


def walk_pulls(hub: GitHub, repo: str, cursor: Cursor) -> Iterator[list[PullRequest]]:
    since = cursor.pulls_at or cursor.floor_at
    newest, highest, caught_up = None, 0, False
    for pulls, is_last in _pages(hub, repo, sort="updated", direction="desc"):
        yield pulls
        times = [pull.updated_at for pull in pulls if pull.updated_at]
        newest = newest or max(times, default=None)
        highest = max([highest, *(pull.pr for pull in pulls)])
        # One page of overlap is enough where hundreds changed at once, as when a label is renamed.
        caught_up = is_last or bool(since and times and (times[-1] < since - OVERLAP or times[0] <= since))
        if caught_up or since is None:
            break
    # The time is from the first page, so whatever changes during the walk is newer than it.
    cursor.pulls_at = not_ahead(hub, newest) if newest else since
    if cursor.pulls_page or not caught_up:
        yield from _walk_all(hub, repo, cursor, highest)


def one_pull(hub: GitHub, repo: str, pr: int) -> PullRequest | None:
    """Reads a pull request, or returns None if the number is an issue's or unused."""
    try:
        return payloads.pull(hub.object(f"/repos/{repo}/pulls/{pr}"), repo, pr)
    except RefusedError as error:
        if error.status not in GONE:
            raise
        return None


def _walk_all(hub: GitHub, repo: str, cursor: Cursor, highest: int) -> Iterator[list[PullRequest]]:
    """Walks in order of creation, which no edit disturbs, up to the number `highest`."""
    reached, read, first_page = 0, 0, cursor.pulls_page or 1
    for pulls, _ in _pages(hub, repo, sort="created", direction="asc", page=first_page):
        if pulls:
            cursor.pulls_page = first_page + read // PAGE_SIZE
            reached, read = max(reached, *(pull.pr for pull in pulls)), read + len(pulls)
            hub.progress(f"Fetched pull requests up to #{reached} of {highest}")
            yield pulls
    if reached < highest:  # the list was capped: come from its other end, and ask for the rest by number
        cursor.pulls_page, lowest = cursor.pulls_page or first_page, highest + 1
        for pulls, _ in _pages(hub, repo, sort="created", direction="desc"):
            yield pulls
            lowest = min([lowest, *(pull.pr for pull in pulls)])
            if lowest <= reached:
                break
        yield from ([pull] for pr in range(reached + 1, lowest) if (pull := one_pull(hub, repo, pr)))
    cursor.pulls_page = None


def _pages(hub: GitHub, repo: str, **query: object) -> Iterator[tuple[list[PullRequest], bool]]:
    """Yields each page, and whether it is surely the last: a cap can end the list without saying so."""
    url = hub.url(f"/repos/{repo}/pulls", state="all", per_page=PAGE_SIZE, **query)
    try:
        for number, page in enumerate(hub.pages(url)):
            pulls = [pull for item in page.items if (pull := payloads.pull(item, repo)).pr]
            is_short = len(page.items) < page.size and bool(page.items or not number)
            yield pulls, is_short and not page.next_url
    except RefusedError as error:
        if error.status != CAPPED:
            raise
