"""Walks a repository's releases. When none is new, that costs one small request."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from msgspec import structs

from ingest import payloads
from ingest.github.client import CAPPED, GONE, PAGE_SIZE, GitHub, RefusedError
from ingest.github.stages import Cursor, Step, Walk
from ingest.model import Release

_GLANCE = 5  # a release comes with all its notes and assets, so a full page can be megabytes
_MOST_PAGES = 10  # GitHub ends the list at 1,000 releases, and some repositories tag every CI run


def walk_releases(hub: GitHub, repo: str, cursor: Cursor) -> Walk:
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
