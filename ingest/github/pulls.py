"""Walks a repository's pull requests: all of them once, and after that the ones that changed."""

from collections.abc import Iterator

from msgspec.structs import replace

from ingest import payloads
from ingest.github.client import CAPPED, GONE, PAGE_SIZE, GitHub, Page, RefusedError
from ingest.github.stages import OVERLAP, Cursor, Step, Walk
from ingest.model import PullRequest


def walk_pulls(hub: GitHub, repo: str, cursor: Cursor) -> Walk:
    since = cursor.pulls_at or cursor.floor_at
    newest, highest, caught_up = None, 0, False
    for pulls, is_last in _pages(hub, repo, sort="updated", direction="desc"):
        yield Step(cursor, pulls)
        times = [pull.updated_at for pull in pulls if pull.updated_at]
        newest = newest or max(times, default=None)
        highest = max([highest, *(pull.pr for pull in pulls)])
        # One page of overlap is enough where hundreds changed at once, as when a label is renamed.
        caught_up = is_last or bool(since and times and (times[-1] < since - OVERLAP or times[0] <= since))
        if caught_up or since is None:
            break
    # The mark is from the first page, so whatever changes during the walk is newer than it.
    first_page = cursor.pulls_page or (None if caught_up else 1)
    cursor = replace(cursor, pulls_at=hub.not_ahead(newest) if newest else since, pulls_page=first_page)
    if cursor.pulls_page:
        cursor = yield from _walk_all(hub, repo, cursor, highest)
    return cursor


def one_pull(hub: GitHub, repo: str, pr: int) -> PullRequest | None:
    """Reads a pull request, or gives None if the number is an issue's or unused."""
    try:
        return payloads.pull(hub.object(f"/repos/{repo}/pulls/{pr}"), repo, pr)
    except RefusedError as error:
        if error.status in GONE:
            return None
        raise


def _walk_all(hub: GitHub, repo: str, cursor: Cursor, highest: int) -> Walk:
    """Walks in order of creation, which no edit disturbs. The list must reach the number `highest`."""
    reached = read = 0
    start = cursor.pulls_page or 1
    for pulls, _ in _pages(hub, repo, sort="created", direction="asc", page=start):
        reached = max([reached, *(pull.pr for pull in pulls)])
        if pulls:
            cursor = replace(cursor, pulls_page=start + read // PAGE_SIZE)
            read += len(pulls)
            yield Step(cursor, pulls)
    if reached < highest:  # the list was capped: come from its other end, and ask for the rest by number
        lowest = highest + 1
        for pulls, _ in _pages(hub, repo, sort="created", direction="desc"):
            yield Step(cursor, pulls)
            lowest = min([lowest, *(pull.pr for pull in pulls)])
            if lowest <= reached:
                break
        for pr in range(reached + 1, lowest):
            if pull := one_pull(hub, repo, pr):
                yield Step(cursor, [pull])
    return replace(cursor, pulls_page=None)


def _pages(hub: GitHub, repo: str, **query: object) -> Iterator[tuple[list[PullRequest], bool]]:
    """Gives each page, and whether it is surely the last: a cap can end the list without saying so."""
    url = hub.url(f"/repos/{repo}/pulls", state="all", per_page=PAGE_SIZE, **query)
    try:
        for number, page in enumerate(hub.pages(url)):
            is_short = len(page.items) < page.size and bool(page.items or not number)
            yield _records(page, repo), is_short and not page.next_url
    except RefusedError as error:
        if error.status != CAPPED:
            raise


def _records(page: Page, repo: str) -> list[PullRequest]:
    return [pull for item in page.items if (pull := payloads.pull(item, repo)).pr]
