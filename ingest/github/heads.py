"""The head commits of pull requests: whose they are, and the status that speedstats sets on them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from urllib.parse import quote

from ingest.errors import SpeedstatsError
from ingest.github.actions import Trigger
from ingest.github.client import CAPPED, GONE, PAGE_SIZE, GitHub, RefusedError

CONTEXT = "speedstats"
_MAX_DESCRIPTION = 140


@dataclass(frozen=True)
class CommitStatus:
    state: Literal["pending", "success", "failure", "error"]
    description: str


def open_pulls_at(hub: GitHub, repo: str, commit: str) -> dict[int, list[str]]:
    """Each with its labels. An event names no pull request for a fork, so they are found by the commit."""
    pages = hub.pages(hub.url(f"/repos/{repo}/pulls", state="open", per_page=PAGE_SIZE))
    return {
        item["number"]: [label["name"] for label in item.get("labels") or ()]
        for page in pages
        for item in page.items
        if item["head"].get("sha") == commit
    }


def labelled_at(hub: GitHub, repo: str, pr: int, label: str) -> datetime | None:
    """When it last got the label. None if that was too lately for GitHub to list it."""
    pages = hub.pages(hub.url(f"/repos/{repo}/issues/{pr}/events", per_page=PAGE_SIZE))
    events = (item for page in pages for item in page.items if item["event"] == "labeled")
    times = [item["created_at"] for item in events if item["label"]["name"] == label]
    return max(map(datetime.fromisoformat, times), default=None)


def is_test_merge(hub: GitHub, repo: str, commit: str, head: str) -> bool:
    """Whether `commit` is `head` merged into a base, which is what a `pull_request` job checks out."""
    try:
        parents = hub.object(f"/repos/{repo}/commits/{quote(commit, safe='')}").get("parents") or []
    except RefusedError as error:
        if error.status not in (CAPPED, *GONE):  # 422 is also how it says that there is no such commit
            raise
        return False
    return [parent["sha"] for parent in parents[1:]] == [head]


def status_of(hub: GitHub, repo: str, commit: str) -> CommitStatus | None:
    pages = hub.pages(hub.url(f"/repos/{repo}/commits/{commit}/statuses", per_page=PAGE_SIZE))
    newest = next((item for page in pages for item in page.items if item["context"] == CONTEXT), None)
    return CommitStatus(newest["state"], newest["description"] or "") if newest else None


def set_status(hub: GitHub, trigger: Trigger, status: CommitStatus) -> None:
    text = "".join(each for each in status.description if each <= "\uffff")  # GitHub refuses emoji here
    text = text if len(text) <= _MAX_DESCRIPTION else text[: _MAX_DESCRIPTION - 1] + "…"
    body = {"context": CONTEXT, "state": status.state, "description": text, "target_url": trigger.job_url}
    try:
        hub.object(f"/repos/{trigger.repo}/statuses/{trigger.commit}", "POST", body)
    except RefusedError as error:
        if error.status in (403, 404):
            raise SpeedstatsError(f"{error} To set a status, grant the job `statuses: write`.") from error
        raise
