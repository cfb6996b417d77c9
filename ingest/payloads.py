"""Turns GitHub's JSON into records, whether REST or `gh --json` shaped it.

Any field may be missing or null. Where an object does not say which repository or pull request it belongs
to, its record has `UNKNOWN_REPO` or `UNKNOWN_PR`, for the caller to fill in.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ingest.errors import SpeedstatsError
from ingest.limits import MAX_COMMENT_CHARS, check_size
from ingest.model import MAX_PR, Comment, PullRequest, Release

Json = dict[str, Any]

UNKNOWN_REPO, UNKNOWN_PR = "", 0
GHOST = "ghost"  # GitHub's name for a deleted account

_THREAD = re.compile(r"/([\w.-]++/[\w.-]++)/(?:pulls?|issues)/(\d{1,9})(?:[/#?]|$)", re.ASCII)
_COMMENT_ID = re.compile(r"#issuecomment-(\d{1,18})$")
_REVIEW_ID = re.compile(r"#pullrequestreview-(\d{1,18})$")
_WEB_ADDRESS = re.compile(r"https?://[!#-;=?-~]{1,500}")
_POSTED = ("created_at", "createdAt", "submitted_at", "submittedAt")
_HOUR_ONLY = re.compile(r"\d{4}-\d\d-\d\dT\d\dZ")


def records(item: Json) -> Iterator[PullRequest | Comment]:
    """Reads an exported object: a comment, a pull request, or a pull request with its comments."""
    threads = [item[key] for key in ("comments", "reviews") if isinstance(item.get(key), list)]
    if threads or "number" in item or "title" in item:
        inner = [entry for thread in threads for entry in thread if isinstance(entry, dict)]
        facts = pull(item, *next(filter(None, map(_thread, [item, *inner])), (UNKNOWN_REPO, UNKNOWN_PR)))
        if "/issues/" not in (facts.url or "") or "pull_request" in item:
            yield facts
            yield from (comment(entry, facts.repo, facts.pr) for entry in inner)
    elif "body" in item and "diff_hunk" not in item:  # a remark on a line of code is no run
        yield comment(item)


def pull(item: Json, repo: str, pr: int = UNKNOWN_PR) -> PullRequest:
    merged_at = _time(item, "merged_at", "mergedAt") or _time(_child(item, "pull_request"), "merged_at")
    state = "merged" if merged_at else (_text(item, "state") or "").lower()
    # Before a merge, this is the id of a throwaway test merge.
    merge_commit = _text(item, "merge_commit_sha") or _text(_child(item, "mergeCommit"), "oid")
    base = _child(item, "base")
    return PullRequest(
        repo=repo,
        pr=_number(item.get("number"), MAX_PR) or pr,
        title=_text(item, "title"),
        author=_author(item),
        state=state if state in ("open", "closed", "merged") else None,
        base_branch=_text(base, "ref") or _text(item, "baseRefName"),
        default_branch=_text(_child(base, "repo"), "default_branch"),
        created_at=_time(item, "created_at", "createdAt"),
        updated_at=_time(item, "updated_at", "updatedAt"),
        closed_at=_time(item, "closed_at", "closedAt"),
        merged_at=merged_at,
        merge_commit=merge_commit if state == "merged" else None,
        url=_web_address(item),
        head_commit=_text(_child(item, "head"), "sha") or _text(item, "headRefOid"),
    )


def comment(item: Json, repo: str = UNKNOWN_REPO, pr: int = UNKNOWN_PR) -> Comment:
    """Reads a comment. `repo` and `pr`, where given, go before what the object's addresses say."""
    said_repo, said_pr = _thread(item) or (UNKNOWN_REPO, UNKNOWN_PR)
    body, url = _text(item, "body") or "", _web_address(item)
    check_size(len(body), MAX_COMMENT_CHARS, "a comment")
    return Comment(
        repo=repo or said_repo,
        pr=pr or said_pr,
        body=body,
        author=_author(item),
        github_id=_github_id(item, url or ""),
        posted_at=_time(item, *_POSTED),
        updated_at=_time(item, "updated_at", "updatedAt"),
        url=url,
        hour_only=bool(_HOUR_ONLY.fullmatch(_text(item, *_POSTED) or "")),
        node_id=_text(item, "node_id", "id"),  # `gh` gives it as `id`
        commit=_text(item, "commit_id") or _text(_child(item, "commit"), "oid"),
    )


def revisions(node: Json, edited: Comment) -> Iterator[Comment]:
    """Yields each text that GraphQL says a comment has had, oldest first."""
    for edit in reversed(_child(node, "userContentEdits").get("nodes") or ()):
        if edit and not edit.get("deletedAt") and (at := _time(edit, "editedAt")):
            yield replace(edited, body=_text(edit, "diff") or "", updated_at=at)


def release(item: Json, repo: str) -> tuple[datetime, Release] | None:
    """Returns the time of publication and the release, or None for a draft. `created_at` dates its commit."""
    name, published_at = _text(item, "tag_name"), _time(item, "published_at")
    if not name or not published_at:
        return None
    released_at = _time(item, "created_at") or published_at
    return published_at, Release(repo=repo, tag=name, released_at=released_at, url=_web_address(item))


def tag(item: Json) -> tuple[str | None, str | None]:
    """Returns a tag's name and its commit."""
    return _text(item, "name"), _text(_child(item, "commit"), "sha")


def _github_id(item: Json, url: str) -> int | None:
    """Reviews are numbered apart from comments, so a review's id is stored negated."""
    if review := _REVIEW_ID.search(url):
        return -int(review[1])
    if number := _number(item.get("id"), 2**63 - 1):
        return -number if "submitted_at" in item else number
    found = _COMMENT_ID.search(url)
    return int(found[1]) if found else None


def _thread(item: Json) -> tuple[str, int] | None:
    """Reads the repository and the number of a pull request or issue from an item's URLs."""
    for key in ("issue_url", "html_url", "url"):
        if found := _THREAD.search((_text(item, key) or "")[:500]):
            # /repositories/ID/issues/N names no repository.
            repo = UNKNOWN_REPO if found[1].startswith("repositories/") else found[1]
            return repo, int(found[2])
    return None


def _web_address(item: Json) -> str | None:
    url = _text(item, "html_url", "url") or ""
    is_api = "html_url" not in item and "/repos/" in url
    return url if _WEB_ADDRESS.fullmatch(url) and not is_api else None


def _author(item: Json) -> str | None:
    for key in ("user", "author"):
        if key in item:
            return _text(item, key) or _text(_child(item, key), "login") or GHOST
    return None


def _child(item: Json, key: str) -> Json:
    value = item.get(key)
    return value if isinstance(value, dict) else {}


def _number(value: object, most: int) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,19}", value):
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 < value <= most else None


def _text(item: Json, *keys: str) -> str | None:
    """Returns the first of these fields that holds text, less any half of a surrogate pair."""
    for key in keys:
        if (value := item.get(key)) and isinstance(value, str):
            return value if value.isascii() else value.encode(errors="replace").decode()
    return None


def _time(item: Json, *keys: str) -> datetime | None:
    text = _text(item, *keys)
    if text is None or text.startswith("0001-"):  # how `gh` writes "never"
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise SpeedstatsError(f"{text[:40]!r} is not a time as GitHub writes it (ISO 8601).") from error
