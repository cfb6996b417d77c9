"""Reads a repository's comments and reviews, and their earlier texts.

Following `next` through the list of all comments loses some in two ways: the list ends at about 30,000, and
an edit or a deletion pulls an unread comment onto a page that was already read. So the list is sorted by
update, and after each page it is asked for afresh, from the time that the page ended at. Where even that
fails, the comments are read one pull request at a time.
"""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from ingest import payloads
from ingest.errors import SpeedstatsError
from ingest.github.client import CAPPED, GONE, PAGE_SIZE, GitHub, Page, RefusedError, UnavailableError
from ingest.github.cursor import OVERLAP, Cursor, Walk, not_ahead
from ingest.model import Comment, Listing

_SECOND = timedelta(seconds=1)  # GitHub's docs have said both "after" and "at or after" of `since`
_MAX_PASSES = 5
# A review can be edited without its pull request counting as updated, but only while CI runs after a push.
_REVIEW_OVERLAP = timedelta(days=1)
_EDITS_AT_ONCE = 50
# Despite its name, `diff` is a revision's whole text. The original is among the revisions.
_EDITS_QUERY = """query($ids: [ID!]!) { nodes(ids: $ids) {
  ... on Comment { userContentEdits(first: 100) { nodes { editedAt deletedAt diff } } }
} }"""


def walk_comments(hub: GitHub, repo: str, cursor: Cursor, prs: Collection[int]) -> Walk:
    """Yields the comments that changed since the cursor. `prs` has all the repository's pull requests."""
    if cursor.threads_after is not None:
        yield from _walk_threads(hub, repo, cursor, prs)
    try:
        yield from _walk_list(hub, repo, cursor)
    except (RefusedError, UnavailableError) as error:
        is_the_lists_fault = error.status == CAPPED if isinstance(error, RefusedError) else error.answered
        if not is_the_lists_fault:
            raise
        cursor.threads_at = cursor.pulls_at
        yield from _walk_threads(hub, repo, cursor, prs)


def _walk_list(hub: GitHub, repo: str, cursor: Cursor) -> Walk:
    start = cursor.comments_at or cursor.floor_at
    github_ids: set[int] = set()
    latest: deque[datetime] = deque(maxlen=PAGE_SIZE)
    for comments in _by_update(hub, repo, start and start - _SECOND):
        github_ids.update(comment.github_id or 0 for comment in comments)
        latest.extend(comment.updated_at for comment in comments if comment.updated_at)
        if latest:
            # The overlap is at most a page, so that a busy last minute does not make every fetch dear.
            a_page_ago = latest[0] if len(latest) == PAGE_SIZE else None
            resume_at = max(filter(None, [latest[-1] - OVERLAP, a_page_ago, cursor.comments_at]))
            cursor.comments_at = not_ahead(hub, resume_at)
            hub.progress(f"Fetched {len(github_ids):,} comments, up to {latest[-1]:%Y-%m-%d}")
        yield [comment for comment in comments if comment.pr]
    if start is None:
        yield Listing(repo, None, github_ids)


def _by_update(hub: GitHub, repo: str, since: datetime | None) -> Iterator[list[Comment]]:
    """Yields the comments from `since` on, least recently updated first. Some come twice."""
    size = PAGE_SIZE
    while True:
        page = next(_list_pages(hub, repo, since, size))
        comments, size = _comments(page, repo), page.size
        is_last = not comments or (not page.next_url and len(page.items) < size)
        if not is_last and not _next_since(comments, since):
            comments = _past_ties(hub, repo, since, size)
        yield comments
        if is_last or not (since := _next_since(comments, since)):
            return


def _next_since(comments: list[Comment], since: datetime | None) -> datetime | None:
    """Returns the `since` that continues after these comments, or None if it would repeat them."""
    last = comments[-1].updated_at if comments else None
    return last - _SECOND if last and (since is None or last - _SECOND > since) else None


def _past_ties(hub: GitHub, repo: str, since: datetime | None, size: int) -> list[Comment]:
    """Follows `next` past more than a page of comments with one timestamp, until a pass finds no more."""
    seen: dict[Comment, None] = {}
    for _ in range(_MAX_PASSES):
        seen_before, is_past = len(seen), False
        for page in _list_pages(hub, repo, since, size):
            seen |= dict.fromkeys(comments := _comments(page, repo))
            if is_past := bool(_next_since(comments, since)):
                break
        if len(seen) == seen_before:
            # A cap may end the list without saying so. The list's other end tells.
            newest = [] if is_past else _comments(next(_list_pages(hub, repo, since, size, "desc")), repo)
            if all(comment in seen for comment in newest):
                return sorted(seen, key=lambda each: each.updated_at.timestamp() if each.updated_at else 0)
            break
    raise RefusedError(CAPPED, "GitHub's list of comments cannot be read to its end.")


def _list_pages(
    hub: GitHub, repo: str, since: datetime | None, size: int, direction: str = "asc"
) -> Iterator[Page]:
    query = {"sort": "updated", "direction": direction, "per_page": size}
    path = f"/repos/{repo}/issues/comments"
    return hub.pages(hub.url(path, since=since and f"{since:%Y-%m-%dT%H:%M:%SZ}", **query))


def _comments(page: Page, repo: str) -> list[Comment]:
    return [payloads.comment(item, repo) for item in page.items]


def _walk_threads(hub: GitHub, repo: str, cursor: Cursor, prs: Collection[int]) -> Walk:
    for pr in sorted(pr for pr in prs if pr > (cursor.threads_after or 0)):
        hub.progress(f"Fetching the comments of #{pr}")
        yield from walk_thread(hub, repo, pr)
        cursor.threads_after = pr
    cursor.comments_at = cursor.threads_at and cursor.threads_at - OVERLAP
    cursor.threads_after = cursor.threads_at = None


def walk_thread(hub: GitHub, repo: str, pr: int) -> Walk:
    """Yields a pull request's comments. If GitHub denies that it exists, none counts as deleted."""
    if (comments := read_thread(hub, repo, pr)) is not None:
        yield comments
        yield Listing(repo, pr, {comment.github_id or 0 for comment in comments})


def read_thread(hub: GitHub, repo: str, pr: int, path: str = "issues/{}/comments") -> list[Comment] | None:
    """Returns all of a pull request's comments, or None if it is gone."""
    try:
        pages = hub.pages(hub.url(f"/repos/{repo}/{path.format(pr)}", per_page=PAGE_SIZE))
        return [payloads.comment(item, repo, pr) for page in pages for item in page.items]
    except RefusedError as error:
        if error.status not in GONE:
            raise
        hub.object(f"/repos/{repo}")  # this raises if the token has lost its access, which also gives 404
        return None


def read_reviews(hub: GitHub, repo: str, pr: int) -> list[Comment]:
    hub.progress(f"Fetching the reviews of #{pr}")
    return [review for review in read_thread(hub, repo, pr, "pulls/{}/reviews") or () if review.body]


def walk_reviews(hub: GitHub, repo: str, cursor: Cursor, updated: Mapping[int, datetime]) -> Walk:
    """Yields the reviews of the pull requests that changed, and then those never read, newest first."""
    if (last_read := cursor.reviews_at) is None:
        cursor.reviews_at, cursor.reviews_below = cursor.pulls_at, max(updated, default=0) + 1
    else:
        for at, pr in sorted((at, pr) for pr, at in updated.items() if at >= last_read - _REVIEW_OVERLAP):
            cursor.reviews_at = not_ahead(hub, max(last_read, at))
            yield read_reviews(hub, repo, pr)
    wanted = [pr for pr, at in updated.items() if at >= (cursor.floor_at or at)]
    for pr in sorted((pr for pr in wanted if pr < (cursor.reviews_below or 0)), reverse=True):
        cursor.reviews_below = pr
        yield read_reviews(hub, repo, pr)
    cursor.reviews_below = None


def walk_edits(hub: GitHub, comments: Sequence[Comment]) -> Walk:
    """Yields these comments marked as read, with each of their earlier texts, which only GraphQL serves."""
    if not hub.token:
        raise SpeedstatsError("GitHub shows them only to a token. Put one in GH_TOKEN.")
    size = _EDITS_AT_ONCE
    while batch := [replace(comment, edits_read=True) for comment in comments[:size]]:
        hub.progress(f"Fetching earlier texts, with {len(comments):,} comments to go")
        try:
            nodes = hub.nodes(_EDITS_QUERY, [each.node_id or "" for each in batch], size == _EDITS_AT_ONCE)
        except UnavailableError as error:
            if len(batch) == 1 or not error.answered:
                raise
            size = len(batch) // 4 or 1  # long histories can take GitHub more than its ten seconds
            continue
        yield [*batch, *(text for texts in map(payloads.revisions, nodes, batch) for text in texts)]
        comments = comments[size:]
