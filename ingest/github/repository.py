"""What can be asked of a repository: its name now, some pull requests, or everything new."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from msgspec import structs

from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub, RefusedError
from ingest.github.comments import reviews, thread, walk_comments, walk_reviews
from ingest.github.pulls import one_pull, walk_pulls
from ingest.github.releases import walk_releases
from ingest.github.stages import Cursor, Step
from ingest.model import repo_name


def chosen_pulls(hub: GitHub, repo: str, prs: Sequence[int], with_reviews: bool) -> Iterator[Step]:
    missing = []
    for pr in dict.fromkeys(prs):
        if pull := one_pull(hub, repo, pr):
            yield replace(thread(hub, repo, pr, Cursor()), pulls=[pull])
            yield Step(Cursor(), comments=reviews(hub, repo, pr) if with_reviews else ())
        else:
            missing.append(f"#{pr}")
    if missing:
        raise SpeedstatsError(f"{repo} has no pull request {', '.join(missing)}. Check the number.")


def everything_new(
    hub: GitHub, repo: str, cursor: Cursor, updated: dict[int, datetime], with_reviews: bool
) -> Iterator[Step]:
    """`updated` has the pull requests that are stored, and when each last changed."""

    def walks() -> Iterator[Step]:
        reached = yield from walk_pulls(hub, repo, cursor)
        reached = yield from walk_comments(hub, repo, reached, updated)
        reached = yield from walk_releases(hub, repo, reached)
        if with_reviews:
            reached = yield from walk_reviews(hub, repo, reached, updated)
        elif reached.reviews_below:  # no longer wanted, so no longer missing
            reached = structs.replace(reached, reviews_at=None, reviews_below=None)
        yield Step(reached)

    for step in walks():
        updated.update((pull.pr, pull.updated_at) for pull in step.pulls if pull.updated_at)
        yield step


def look_up(hub: GitHub, asked: str) -> tuple[str, int | None, str | None]:
    """The name that the repository has now, its id and its default branch."""
    try:
        found = hub.object(f"/repos/{asked}")
    except RefusedError as error:
        if error.status != 404:
            raise
        raise RefusedError(
            404,
            f"{asked} was not found at {hub.api_url}: check the name, and that the token may read it.",
        ) from error
    github_id, branch = found.get("id"), found.get("default_branch")
    return (
        repo_name(str(found.get("full_name", asked))),
        github_id if isinstance(github_id, int) else None,
        branch if isinstance(branch, str) else None,
    )


def leads_to(hub: GitHub, old: str, name: str) -> bool:
    """Equal ids are not proof, because each Enterprise server counts its own."""
    try:
        return look_up(hub, old)[0] == name
    except RefusedError:
        return False
