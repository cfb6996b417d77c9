"""The ingestion job: brings a database up to date with a repository on GitHub."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub
from ingest.github.repository import chosen_pulls, everything_new, leads_to, look_up
from ingest.github.stages import Cursor, Step
from ingest.limits import MIB
from ingest.store.repos import Repo
from ingest.store.writer import Writer

# `kill -9` loses one period's pages. Publishing copies the whole file, so it gets rarer as the file grows.
_PERIOD_S, _PERIOD_S_PER_MB = 8.0, 0.04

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
        steps = everything_new(hub, name, cursor, writer.stored_prs(name), with_reviews)

    writer.repos[name], anything = during, False
    try:
        for step in _publishing(steps, hub, writer):
            writer.add(step.pulls, step.comments, origin="github")
            if step.listing and request.full:
                writer.retire_others(step.listing)
            if not request.prs:
                writer.repos[name] = replace(writer.repos[name], cursor=step.cursor.to_json())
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


def _publishing(steps: Iterator[Step], hub: GitHub, writer: Writer) -> Iterator[Step]:
    """The steps. What the caller stores of them is published now and then, and before a long wait."""
    wait, due, unpublished = hub.wait, time.monotonic() + _PERIOD_S, False

    def publish_if_due(within_s: float) -> None:
        nonlocal due, unpublished
        if unpublished and time.monotonic() + within_s >= due:
            writer.publish()
            due = time.monotonic() + _PERIOD_S + _PERIOD_S_PER_MB * writer.db.stat().st_size / MIB
            unpublished = False

    def publish_and_wait(seconds: float, reason: str) -> None:
        publish_if_due(seconds)
        wait(seconds, reason)

    hub.wait = publish_and_wait
    for step in steps:
        yield step
        unpublished = True
        publish_if_due(0)


def _start(repo: Repo, request: Request) -> Cursor:
    """The saved cursor, if it covers what is asked for and has not fallen behind it."""
    if request.full:
        return Cursor(floor_at=request.since)
    saved, since = Cursor.from_json(repo.cursor), request.since
    covers = saved.floor_at is None or (since is not None and saved.floor_at <= since)
    begun = (
        since is None or repo.complete or saved.floor_at or (saved.comments_at and saved.comments_at >= since)
    )
    return saved if covers and begun else Cursor(floor_at=since)


def _marked(repo: Repo, now: datetime, problem: str | None) -> Repo:
    return replace(repo, fetched_at=now, complete=problem is None, problem=problem)


def _identify(hub: GitHub, writer: Writer, asked: str) -> Repo:
    """The repository's row, under the name that GitHub has for it now."""
    name, github_id, default_branch = look_up(hub, asked)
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
            named or (stored.github_id == github_id and leads_to(hub, stored.repo, name))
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
