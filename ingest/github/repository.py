"""Asks GitHub for a repository's name, for some of its pull requests, or for all that is new in it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice

from ingest import payloads
from ingest.errors import SpeedstatsError
from ingest.github.client import CAPPED, GONE, PAGE_SIZE, GitHub, RefusedError
from ingest.github.comments import read_reviews, walk_comments, walk_reviews, walk_thread
from ingest.github.cursor import OVERLAP, Cursor, Walk, not_ahead
from ingest.model import PullRequest, Release, repo_name

_FEW_RELEASES = 5  # a release comes with all its notes and assets, so a full page can be megabytes
_MAX_TAG_PAGES = 10  # GitHub ends the list at 1,000 releases, and some repositories tag every CI run


def look_up(hub: GitHub, asked: str) -> tuple[str, int | None, str | None]:
    """Returns the name that the repository has now, its id and its default branch."""
    try:
        found = hub.object(f"/repos/{asked}")
    except RefusedError as error:
        if error.status != 404:
            raise
        problem = f"{asked} was not found at {hub.api_url}: check the name, and that the token may read it."
        raise RefusedError(404, problem) from error
    github_id, branch = found.get("id"), found.get("default_branch")
    name = repo_name(str(found.get("full_name", asked)))
    return name, github_id if isinstance(github_id, int) else None, str(branch) if branch else None


def chosen_pulls(hub: GitHub, repo: str, prs: Sequence[int], with_reviews: bool) -> Walk:
    missing = []
    for pr in dict.fromkeys(prs):
        if pull := one_pull(hub, repo, pr):
            yield [pull]
            yield from walk_thread(hub, repo, pr)
            yield read_reviews(hub, repo, pr) if with_reviews else []
        else:
            missing.append(f"#{pr}")
    if missing:
        raise SpeedstatsError(f"{repo} has no pull request {', '.join(missing)}. Check the number.")


def everything_new(
    hub: GitHub,
    repo: str,
    cursor: Cursor,
    updated: dict[int, datetime],
    with_reviews: bool,
    warn: Callable[[str], None],
) -> Walk:
    """Yields all that changed since the cursor, and notes in `updated` when each pull request last did."""
    for pulls in walk_pulls(hub, repo, cursor):
        updated |= {pull.pr: pull.updated_at for pull in pulls if pull.updated_at}
        yield pulls
    yield from walk_comments(hub, repo, cursor, updated)
    yield _new_releases(hub, repo, cursor, warn)
    if with_reviews:
        yield from walk_reviews(hub, repo, cursor, updated)
    elif cursor.reviews_below:  # reviews were turned off, so their unfinished walk is dropped
        cursor.reviews_at = cursor.reviews_below = None
    yield []  # so that the final cursor is stored


def walk_pulls(hub: GitHub, repo: str, cursor: Cursor) -> Iterator[list[PullRequest]]:
    """Yields the pull requests that changed since the cursor, and on the first fetch all of them."""
    since = cursor.pulls_at or cursor.floor_at
    newest, highest, caught_up = None, 0, False
    for pulls, is_last in _pull_pages(hub, repo, sort="updated", direction="desc"):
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
        yield from _walk_all_pulls(hub, repo, cursor, highest)


def one_pull(hub: GitHub, repo: str, pr: int) -> PullRequest | None:
    """Reads a pull request, or returns None if the number is an issue's or unused."""
    try:
        return payloads.pull(hub.object(f"/repos/{repo}/pulls/{pr}"), repo, pr)
    except RefusedError as error:
        if error.status not in GONE:
            raise
        return None


def _walk_all_pulls(hub: GitHub, repo: str, cursor: Cursor, highest: int) -> Iterator[list[PullRequest]]:
    """Yields every pull request up to the number `highest`, oldest first.

    It goes by the time of creation, so an edit during the walk cannot move a row to another page.
    """
    reached, read, first_page = 0, 0, cursor.pulls_page or 1
    for pulls, _ in _pull_pages(hub, repo, sort="created", direction="asc", page=first_page):
        if pulls:
            cursor.pulls_page = first_page + read // PAGE_SIZE
            reached, read = max(reached, *(pull.pr for pull in pulls)), read + len(pulls)
            hub.progress(f"Fetched pull requests up to #{reached} of {highest}")
            yield pulls
    if reached < highest:
        # GitHub capped the list. Read it newest first too, and ask for those in between one by one.
        cursor.pulls_page, lowest = cursor.pulls_page or first_page, highest + 1
        for pulls, _ in _pull_pages(hub, repo, sort="created", direction="desc"):
            yield pulls
            lowest = min([lowest, *(pull.pr for pull in pulls)])
            if lowest <= reached:
                break
        yield from ([pull] for pr in range(reached + 1, lowest) if (pull := one_pull(hub, repo, pr)))
    cursor.pulls_page = None


def _pull_pages(hub: GitHub, repo: str, **query: object) -> Iterator[tuple[list[PullRequest], bool]]:
    """Yields each page of pull requests, and whether it is certainly the last one.

    GitHub caps long lists, sometimes silently. So a full page with no next link may not be the end, and nor
    may an empty page that follows others.
    """
    url = hub.url(f"/repos/{repo}/pulls", state="all", per_page=PAGE_SIZE, **query)
    try:
        for index, page in enumerate(hub.pages(url)):
            pulls = [pull for item in page.items if (pull := payloads.pull(item, repo)).pr]
            may_be_capped = len(page.items) >= page.size or (index > 0 and not page.items)
            yield pulls, not page.next_url and not may_be_capped
    except RefusedError as error:
        if error.status != CAPPED:
            raise


def _new_releases(hub: GitHub, repo: str, cursor: Cursor, warn: Callable[[str], None]) -> list[Release]:
    """Returns the releases since the cursor. When there is none, this costs one small request."""
    since, found = cursor.releases_at, []
    url = hub.url(f"/repos/{repo}/releases", per_page=_FEW_RELEASES if since else PAGE_SIZE)
    try:
        for page in hub.pages(url):
            published = [each for item in page.items if (each := payloads.release(item, repo))]
            found += (new := [(at, release) for at, release in published if not since or at > since])
            if len(new) < len(published):
                break
    except RefusedError as error:
        if error.status == 403:  # no verdict rests on releases, so the fetch goes on
            warn("Releases were not fetched: the token needs to read `contents`.")
        elif error.status not in (CAPPED, *GONE):
            raise
    if not found:
        return []
    commits: dict[str | None, str | None] = {}  # a release names its tag, and only the tag has the commit
    with suppress(RefusedError):
        for page in islice(hub.pages(hub.url(f"/repos/{repo}/tags", per_page=PAGE_SIZE)), _MAX_TAG_PAGES):
            commits.update(map(payloads.tag, page.items))
            if all(release.tag in commits for _, release in found):
                break
    cursor.releases_at = not_ahead(hub, max(at for at, _ in found))
    return [replace(release, commit=commits.get(release.tag)) for _, release in found]
