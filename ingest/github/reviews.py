"""Walks a repository's reviews. They have no list of their own, so each pull request costs a request."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from ingest.github.client import GitHub
from ingest.github.comments import listed
from ingest.github.stages import Cursor, Step, Walk
from ingest.model import Comment

# A review can be edited without its pull request counting as updated, but only while CI runs after a push.
_OVERLAP = timedelta(days=1)


def walk_reviews(hub: GitHub, repo: str, cursor: Cursor, updated: Mapping[int, datetime]) -> Walk:
    """Those of the pull requests that changed, then the backlog, newest first, while the quota allows."""
    changed = []
    if cursor.reviews_at is None:
        cursor = replace(cursor, reviews_at=cursor.pulls_at, reviews_below=max(updated, default=0) + 1)
    else:
        changed = sorted((at, pr) for pr, at in updated.items() if at >= cursor.reviews_at - _OVERLAP)
    for at, pr in changed:
        cursor = replace(cursor, reviews_at=hub.not_ahead(max(cursor.reviews_at or at, at)))
        yield Step(cursor, comments=reviews(hub, repo, pr))
    backlog = (
        pr for pr, at in updated.items() if pr < (cursor.reviews_below or 0) and at >= (cursor.floor_at or at)
    )
    for pr in sorted(backlog, reverse=True):
        if hub.has_token and hub.quota_is_low:
            return cursor
        cursor = replace(cursor, reviews_below=pr)
        yield Step(cursor, comments=reviews(hub, repo, pr))
    return replace(cursor, reviews_below=None)


def reviews(hub: GitHub, repo: str, pr: int) -> list[Comment]:
    return [each for each in listed(hub, f"pulls/{pr}/reviews", repo, pr) or () if each.body]
