"""Walks a repository's comments: by its one list of them all, or else pull request by pull request."""

from collections import deque
from collections.abc import Collection
from datetime import datetime

from msgspec.structs import replace

from ingest import payloads
from ingest.github.client import GONE, PAGE_SIZE, GitHub, RefusedError
from ingest.github.comment_list import CommentList, ListError
from ingest.github.stages import OVERLAP, Cursor, Step, Walk
from ingest.model import Comment, Listing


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
    """All the comments of one pull request. If GitHub denies that it exists, nothing counts as deleted."""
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


def listed(hub: GitHub, path: str, repo: str, pr: int) -> list[Comment] | None:
    try:
        pages = hub.pages(hub.url(f"/repos/{repo}/{path}", per_page=PAGE_SIZE))
        return [payloads.comment(item, repo, pr) for page in pages for item in page.items]
    except RefusedError as error:
        if error.status in GONE:
            hub.object(f"/repos/{repo}")  # a token that has lost its access also gets 404
            return None
        raise
