"""The ingestion job: brings a database up to date with a repository on GitHub."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub, RefusedError
from ingest.github.comments import reviews, thread, walk_comments, walk_reviews
from ingest.github.pulls import one_pull, walk_pulls
from ingest.github.recorder import recording
from ingest.github.stages import Cursor, Step
from ingest.model import repo_name
from ingest.store.repos import Repo
from ingest.store.writer import Writer

_UNFINISHED = "A fetch is under way, or was stopped before it finished."
_ONLY_RECENT = "Only what changed since {:%Y-%m-%d} was fetched, with --since."
_ONLY_CHOSEN = "Only some pull requests were fetched, with --pr."


@dataclass(frozen=True)
class Request:
    """What to fetch. With none of the options, whatever is new."""

    repo: str
    prs: Sequence[int] = ()
    since: datetime | None = None
    full: bool = False


def sync(hub: GitHub, writer: Writer, request: Request, report: Callable[[Step], None]) -> Repo:
    """Whatever stops it, what was fetched is published, with the reason that the history is incomplete."""
    before = _identify(hub, writer, request.repo)
    name, now = before.repo, datetime.now(UTC)
    with_reviews = writer.parser.settings.need_reviews
    if request.prs:
        # A few pull requests make the rest of a history neither fresher nor more complete.
        during = after = before if before.fetched_at else _marked(before, now, _ONLY_CHOSEN)
        steps = chosen_pulls(hub, name, request.prs, with_reviews)
    else:
        cursor = _start(before, request)
        floor = _ONLY_RECENT.format(cursor.floor_at) if cursor.floor_at else None
        during, after = _marked(before, now, _UNFINISHED), _marked(before, now, floor)
        steps = _everything_new(hub, name, cursor, writer.stored_prs(name), with_reviews)

    writer.repos[name], anything = during, False
    try:
        with recording(writer, name, keep_cursor=not request.prs) as record:
            for step in steps:
                record(step if request.full else replace(step, listing=None))
                report(step)
                anything = True
    except (SpeedstatsError, KeyboardInterrupt) as error:
        reason = str(error) or "Interrupted."
        if not anything and not before.fetched_at:
            raise
        if request.prs:
            writer.publish()
            raise
        writer.repos[name] = replace(writer.repos[name], problem=f"The last fetch stopped early: {reason}")
        writer.publish()
        raise SpeedstatsError(
            f"{reason} The fetch is incomplete. What it got is kept, and the next run continues from there."
        ) from error
    writer.repos[name] = replace(after, cursor=writer.repos[name].cursor)
    writer.publish()
    return writer.repos[name]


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


def _everything_new(
    hub: GitHub, repo: str, cursor: Cursor, prs: set[int], with_reviews: bool
) -> Iterator[Step]:
    def walks() -> Iterator[Step]:
        reached = yield from walk_pulls(hub, repo, cursor)
        reached = yield from walk_comments(hub, repo, reached, prs)
        if with_reviews:
            reached = yield from walk_reviews(hub, repo, reached)
        yield Step(reached)

    for step in walks():
        prs.update(pull.pr for pull in step.pulls)
        yield step


def _start(repo: Repo, request: Request) -> Cursor:
    """The saved cursor, if it covers what is asked for and has not fallen behind it."""
    saved, since = Cursor.from_json(repo.cursor), request.since
    covers = saved.floor_at is None or (since is not None and saved.floor_at <= since)
    begun = (
        since is None or repo.complete or saved.floor_at or (saved.comments_at and saved.comments_at >= since)
    )
    return saved if covers and begun and not request.full else Cursor(floor_at=since)


def _marked(repo: Repo, now: datetime, problem: str | None) -> Repo:
    return replace(repo, fetched_at=now, complete=problem is None, problem=problem)


def _identify(hub: GitHub, writer: Writer, asked: str) -> Repo:
    """The repository's row, under the name that GitHub has for it now."""
    name, github_id, default_branch = _look_up(hub, asked)
    for stored in list(writer.repos.values()):
        named = stored.repo.casefold() in (asked.casefold(), name.casefold())
        if named and stored.origin == "simulated":
            raise SpeedstatsError(f"This database holds a simulated {stored.repo}. Choose another with --db.")
        if named and stored.github_id not in (None, github_id):
            raise SpeedstatsError(
                f"The {stored.repo} in this database is another repository than the one at {hub.api_url}. "
                "Check --api-url, or choose another database with --db."
            )
        if stored.repo != name and (
            named or (stored.github_id == github_id and _leads_to(hub, stored.repo, name))
        ):
            writer.rename(stored.repo, name)
            writer.publish()
    repo = writer.repos.get(name, Repo(name, "github"))
    former = {*repo.former_names, asked.casefold()} - {name.casefold()}
    return replace(
        repo,
        origin="github",
        github_id=github_id,
        default_branch=default_branch,
        former_names=tuple(sorted(former)),
    )


def _look_up(hub: GitHub, asked: str) -> tuple[str, int | None, str | None]:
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


def _leads_to(hub: GitHub, old: str, name: str) -> bool:
    """Equal ids are not proof, because each Enterprise server counts its own."""
    try:
        return _look_up(hub, old)[0] == name
    except RefusedError:
        return False
