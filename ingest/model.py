"""The two records that every source gives: a pull request's facts and a comment."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from ingest.errors import SpeedstatsError

DEFAULT_REPO = "Oneflow-Inc/oneflow"
REPORT_MARKER = "<!-- speedstats:report -->"
MAX_PR = 2**31 - 1

_REPO = re.compile(r"(?:https?://[^/\s]+/)?(\w[\w.-]{0,99}/(?!\.+/?$)[\w.-]{1,100}?)(?:\.git)?/?", re.ASCII)


@dataclass(frozen=True, kw_only=True, slots=True)
class PullRequest:
    """What one source says about a pull request. `state` is open, closed (unmerged) or merged."""

    repo: str
    pr: int
    title: str | None = None
    author: str | None = None
    state: str | None = None
    base_branch: str | None = None
    default_branch: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    closed_at: datetime | None = None
    merged_at: datetime | None = None
    merge_commit: str | None = None
    url: str | None = None
    from_page: bool = False  # read off a saved page, so it yields to what GitHub's data says


@dataclass(frozen=True, kw_only=True, slots=True)
class Comment:
    """One copy of a comment. With neither an author nor an id, it is text that the user pasted."""

    repo: str
    pr: int
    body: str
    author: str | None = None
    github_id: int | None = None
    posted_at: datetime | None = None
    updated_at: datetime | None = None
    url: str | None = None
    hour_only: bool = False  # the source gave no minutes for `posted_at`

    @property
    def pasted(self) -> bool:
        return self.author is None and self.github_id is None


def repo_name(text: str) -> str:
    """OWNER/REPO, from that or from the repository's address."""
    found = _REPO.fullmatch(text.strip())
    if not found:
        raise SpeedstatsError(f"{text!r} is not a repository. Write OWNER/REPO, such as {DEFAULT_REPO}.")
    return found[1]


@lru_cache(maxsize=1024)
def account(login: str) -> str:
    """One spelling for a bot that REST calls `x[bot]`, and `gh` calls `x` or `app/x`."""
    return login.casefold().removeprefix("@").removeprefix("app/").removesuffix("[bot]")
