"""Asks GitHub for a repository's name, its releases, some of its pull requests, or all that is new."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice

from msgspec import structs

from ingest import payloads
from ingest.errors import SpeedstatsError
from ingest.github.client import CAPPED, GONE, PAGE_SIZE, GitHub, RefusedError
from ingest.github.comments import reviews, thread, walk_comments, walk_reviews
from ingest.github.pulls import one_pull, walk_pulls
from ingest.github.stages import Cursor, Step, Walk
from ingest.model import Release, repo_name

_GLANCE = 5  # a release comes with all its notes and assets, so a full page can be megabytes
_MOST_PAGES = 10  # GitHub ends the list at 1,000 releases, and some repositories tag every CI run


def chosen_pulls(hub: GitHub, repo: str, prs: Sequence[int], with_reviews: bool) -> Iterator[Step]:
    missing = []
    for pr in dict.fromkeys(prs):
        if pull := one_pull(hub, repo, pr):
            yield replace(thread(hub, repo, pr, Cursor()), pulls=[pull])
            yield Step(Cursor(), comments=reviews(hub, repo, pr) if with_reviews else ())
        else:
            missing.append(f"#{pr}")
    if missing:
        raise SpeedstatsError(f"{repo} has no pull request {', '.join(missing)}. Check the number.")


def everything_new(
    hub: GitHub, repo: str, cursor: Cursor, updated: dict[int, datetime], with_reviews: bool
) -> Iterator[Step]:
    """Walks all that changed since the cursor. `updated` says when each stored pull request last did."""

    def walks() -> Iterator[Step]:
        reached = yield from walk_pulls(hub, repo, cursor)
        reached = yield from walk_comments(hub, repo, reached, updated)
        reached = yield from _walk_releases(hub, repo, reached)
        if with_reviews:
            reached = yield from walk_reviews(hub, repo, reached, updated)
        elif reached.reviews_below:  # no longer wanted, so no longer missing
            reached = structs.replace(reached, reviews_at=None, reviews_below=None)
        yield Step(reached)

    for step in walks():
        updated.update((pull.pr, pull.updated_at) for pull in step.pulls if pull.updated_at)
        yield step


def _walk_releases(hub: GitHub, repo: str, cursor: Cursor) -> Walk:
    """When no release is new, this costs one small request."""
    mark, found = cursor.releases_at, []
    try:
        pages = hub.pages(hub.url(f"/repos/{repo}/releases", per_page=_GLANCE if mark else PAGE_SIZE))
        for page in pages:
            published = [each for item in page.items if (each := payloads.release(item, repo))]
            new = [(at, release) for at, release in published if not mark or at > mark]
            found += new
            if len(new) < len(published):
                break
    except RefusedError as error:
        if error.status not in (403, CAPPED, *GONE):
            raise
        if error.status == 403:  # no verdict rests on releases, so the fetch goes on
            yield Step(cursor, remark="Releases were not fetched: the token needs to read `contents`.")
    if found:
        cursor = structs.replace(cursor, releases_at=hub.not_ahead(max(at for at, _ in found)))
        yield Step(cursor, releases=_with_commits(hub, repo, [release for _, release in found]))
    return cursor


def _with_commits(hub: GitHub, repo: str, releases: list[Release]) -> list[Release]:
    """A release names its tag, and only the list of tags has the commit."""
    commits: dict[str | None, str | None] = {}
    with suppress(RefusedError):
        for page in islice(hub.pages(hub.url(f"/repos/{repo}/tags", per_page=PAGE_SIZE)), _MOST_PAGES):
            commits.update(map(payloads.tag, page.items))
            if all(release.tag in commits for release in releases):
                break
    return [replace(release, commit=commits.get(release.tag)) for release in releases]


def look_up(hub: GitHub, asked: str) -> tuple[str, int | None, str | None]:
    """Gives the name that the repository has now, its id and its default branch."""
    try:
        found = hub.object(f"/repos/{asked}")
    except RefusedError as error:
        if error.status != 404:
            raise
        raise RefusedError(
            404,
            f"{asked} was not found at {hub.api_url}: check the name, and that the token may read it.",
        ) from error
    github_id, branch = found.get("id"), found.get("default_branch")
    return (
        repo_name(str(found.get("full_name", asked))),
        github_id if isinstance(github_id, int) else None,
        branch if isinstance(branch, str) else None,
    )


def leads_to(hub: GitHub, old: str, name: str) -> bool:
    """Says whether the old name redirects to the new. Equal ids are no proof: each server counts its own."""
    try:
        return look_up(hub, old)[0] == name
    except RefusedError:
        return False
