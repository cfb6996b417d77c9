"""Asks GitHub about the head commits of pull requests."""

from datetime import datetime
from urllib.parse import quote

from ingest.github.client import CAPPED, GONE, PAGE_SIZE, GitHub, RefusedError

Pulls = dict[int, list[str]]  # the labels of each pull request, by its number


def open_pulls_at(hub: GitHub, repo: str, commit: str) -> Pulls:
    """Finds the pull requests by their head commit, since an event names none for a fork."""
    pages = hub.pages(hub.url(f"/repos/{repo}/pulls", state="open", per_page=PAGE_SIZE))
    return {
        item["number"]: [label["name"] for label in item.get("labels") or ()]
        for page in pages
        for item in page.items
        if item["head"].get("sha") == commit
    }


def labelled_at(hub: GitHub, repo: str, pr: int, label: str) -> datetime | None:
    """Returns when the label was last added, or None if that was too recently for GitHub to list it."""
    pages = hub.pages(hub.url(f"/repos/{repo}/issues/{pr}/events", per_page=PAGE_SIZE))
    events = (item for page in pages for item in page.items if item["event"] == "labeled")
    times = [item["created_at"] for item in events if item["label"]["name"] == label]
    return max(map(datetime.fromisoformat, times), default=None)


def is_test_merge(hub: GitHub, repo: str, commit: str, head: str) -> bool:
    """Says whether `commit` is `head` merged into a base, which is what a `pull_request` job checks out."""
    try:
        parents = hub.object(f"/repos/{repo}/commits/{quote(commit, safe='')}").get("parents") or []
    except RefusedError as error:
        if error.status not in (CAPPED, *GONE):  # 422 is also how it says that there is no such commit
            raise
        return False
    return [parent["sha"] for parent in parents[1:]] == [head]
