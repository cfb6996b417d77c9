"""Walks a repository's comments, by its one list of them or else thread by thread, and its reviews."""

from collections import deque
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from ingest import payloads
from ingest.github.client import GONE, PAGE_SIZE, GitHub, RefusedError
from ingest.github.comment_list import CommentList, ListError
from ingest.github.stages import OVERLAP, Cursor, Step, Walk
from ingest.model import Comment, Listing

# A review can be edited without its pull request counting as updated, but only while CI runs after a push.
_REVIEW_OVERLAP = timedelta(days=1)


def walk_comments(hub: GitHub, repo: str, cursor: Cursor, prs: Collection[int]) -> Walk:
    if cursor.threads_after is not None:
        cursor = yield from _walk_threads(hub, repo, cursor, prs)
    from_the_start = cursor.comments_at is None and cursor.floor_at is None
    github_ids: set[int] = set()
    latest: deque[datetime] = deque(maxlen=PAGE_SIZE)
    try:
        for comments in CommentList(hub, repo).pages(cursor.comments_at or cursor.floor_at):
            github_ids.update(comment.github_id for comment in comments if comment.github_id)
            latest.extend(comment.updated_at for comment in comments if comment.updated_at)
            if latest:
                # The overlap is at most a page, so that a busy last minute does not make every fetch dear.
                marks = [
                    latest[-1] - OVERLAP,
                    latest[0] if len(latest) == PAGE_SIZE else None,
                    cursor.comments_at,
                ]
                cursor = replace(cursor, comments_at=hub.not_ahead(max(filter(None, marks))))
            yield Step(cursor, comments=[comment for comment in comments if comment.pr])
    except ListError:
        return (yield from _walk_threads(hub, repo, replace(cursor, threads_at=cursor.pulls_at), prs))
    if from_the_start:
        yield Step(cursor, listing=Listing(repo, None, github_ids))
    return cursor


def thread(hub: GitHub, repo: str, pr: int, cursor: Cursor) -> Step:
    """Reads all of a pull request's comments. If GitHub denies that it exists, none counts as deleted."""
    comments = listed(hub, f"issues/{pr}/comments", repo, pr)
    if comments is None:
        return Step(cursor)
    return Step(cursor, comments=comments, listing=Listing(repo, pr, {c.github_id or 0 for c in comments}))


def _walk_threads(hub: GitHub, repo: str, cursor: Cursor, prs: Collection[int]) -> Walk:
    for pr in sorted(prs):
        if pr > (cursor.threads_after or 0):
            yield thread(hub, repo, pr, replace(cursor, threads_after=pr))
    mark = cursor.threads_at and cursor.threads_at - OVERLAP
    return replace(cursor, comments_at=mark, threads_after=None, threads_at=None)


def walk_reviews(hub: GitHub, repo: str, cursor: Cursor, updated: Mapping[int, datetime]) -> Walk:
    """Reads those of the pull requests that changed, then the backlog, newest first. Each costs a request."""
    changed = []
    if cursor.reviews_at is None:
        cursor = replace(cursor, reviews_at=cursor.pulls_at, reviews_below=max(updated, default=0) + 1)
    else:
        changed = sorted((at, pr) for pr, at in updated.items() if at >= cursor.reviews_at - _REVIEW_OVERLAP)
    for at, pr in changed:
        cursor = replace(cursor, reviews_at=hub.not_ahead(max(cursor.reviews_at or at, at)))
        yield Step(cursor, comments=reviews(hub, repo, pr))
    backlog = (
        pr for pr, at in updated.items() if pr < (cursor.reviews_below or 0) and at >= (cursor.floor_at or at)
    )
    for pr in sorted(backlog, reverse=True):
        cursor = replace(cursor, reviews_below=pr)
        yield Step(cursor, comments=reviews(hub, repo, pr))
    return replace(cursor, reviews_below=None)


def reviews(hub: GitHub, repo: str, pr: int) -> list[Comment]:
    return [each for each in listed(hub, f"pulls/{pr}/reviews", repo, pr) or () if each.body]


def listed(hub: GitHub, path: str, repo: str, pr: int) -> list[Comment] | None:
    try:
        pages = hub.pages(hub.url(f"/repos/{repo}/{path}", per_page=PAGE_SIZE))
        return [payloads.comment(item, repo, pr) for page in pages for item in page.items]
    except RefusedError as error:
        if error.status in GONE:
            hub.object(f"/repos/{repo}")  # a token that has lost its access also gets 404
            return None
        raise
