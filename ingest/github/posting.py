"""Keeps exactly one report on a pull request, as a comment that is updated in place."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from ingest.errors import SpeedstatsError
from ingest.github.client import RETRY_WAITS_S, GitHub, RefusedError, UnavailableError, connect
from ingest.github.comments import read_thread
from ingest.model import REPORT_MARKER, Comment, repo_name

Posted = Literal["created", "updated", "unchanged"]
Rewrite = Callable[[str], str]


def post_report(repo: str, pr: int, body: str, api_url: str) -> Posted:
    """Posts a report that starts with `REPORT_MARKER`, which is how its comment is found again."""
    with connect(api_url) as hub:
        if not hub.token:
            raise SpeedstatsError("Posting needs a token. Put one in GH_TOKEN, or run `gh auth login`.")
        return update_report(hub, repo_name(repo), pr, lambda _: body)


def update_report(hub: GitHub, repo: str, pr: int, rewrite: Rewrite) -> Posted:
    """Replaces the report with what `rewrite` makes of its present text, which is empty at first."""
    try:
        return _post(hub, repo, pr, rewrite)
    except RefusedError as error:
        if "locked" in str(error).lower():
            problem = f"#{pr} is locked, so it takes no comment. Unlock it first."
        elif error.status == 403:
            problem = f"{error} Grant the token `pull-requests: write`, which a fork's job never has."
        elif error.status == 404:
            problem = f"{repo} has no pull request #{pr} that this token may comment on. Check the number."
        else:
            raise
        raise SpeedstatsError(problem) from error


def _post(hub: GitHub, repo: str, pr: int, rewrite: Rewrite) -> Posted:
    waits, tried = list(RETRY_WAITS_S), False
    # A POST that fails may still have landed, so it is never repeated without looking first.
    while not (ours := _our_comments(hub, repo, pr)):
        try:
            hub.object(f"/repos/{repo}/issues/{pr}/comments", "POST", {"body": rewrite("")}, retry=False)
            return "created"
        except UnavailableError as error:
            if not waits:
                raise
            hub.wait(waits.pop(0), error.reason)
            tried = True
    body = rewrite("\n".join(comment.body for comment in ours))
    kept, *duplicates = ours
    for duplicate in duplicates:  # two jobs posted at the same moment
        with suppress(RefusedError, UnavailableError):
            hub.object(f"/repos/{repo}/issues/comments/{duplicate.github_id}", "DELETE", retry=False)
    if kept.body.strip().splitlines() == body.strip().splitlines():
        return "created" if tried else "unchanged"
    hub.object(f"/repos/{repo}/issues/comments/{kept.github_id}", "PATCH", {"body": body})
    return "updated"


def _our_comments(hub: GitHub, repo: str, pr: int) -> list[Comment]:
    """Finds the reports by their marker and their author, since anyone can paste the marker."""
    comments = read_thread(hub, repo, pr) or []
    marked = [comment for comment in comments if comment.body.lstrip().startswith(REPORT_MARKER)]
    if not marked:
        return []
    try:
        login = hub.object("/user").get("login")
    except RefusedError as error:
        if error.status == 401:
            raise
        # The token of Actions or of an app may not ask who it is, but it always posts as a bot.
        return [comment for comment in marked if (comment.author or "").endswith("[bot]")]
    return [comment for comment in marked if comment.author == login]
