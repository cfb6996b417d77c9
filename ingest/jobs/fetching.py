"""Brings a database up to date with a repository on GitHub."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub, ReserveError
from ingest.github.comments import reviews
from ingest.github.edits import earlier_texts
from ingest.github.repository import chosen_pulls, everything_new, leads_to, look_up
from ingest.github.stages import Cursor, Step
from ingest.limits import MIB
from ingest.model import Reading
from ingest.store.queries import maybe_edited, pull_updates, run_sources
from ingest.store.repos import Repo
from ingest.store.writer import Writer
from ingest.text import counted

# A fetch stores what it has while it downloads more, so `kill -9` loses one period's pages. Publishing
# copies the whole file, so it gets rarer as the file grows.
_PERIOD_S, _PERIOD_S_PER_MB = 2.0, 0.1
_SWITCH_INTERVAL_S = 0.0005  # how long the storing thread may keep the downloading one waiting
_EVERYDAY_REQUESTS = 8  # a fetch may always make these, so that a busy hour does not stop the news

_UNFINISHED = "A fetch is under way, or was stopped before it finished."
_ONLY_RECENT = "Only what changed since {:%Y-%m-%d} was fetched, with --since."
_ONLY_CHOSEN = "Only some pull requests were fetched, with --pr."
PAUSED = "The fetch paused, to leave a quarter of this hour's quota to other jobs. The next `ingest` goes on."
_NEWEST_ONLY = (
    "Earlier texts of {} were not recovered. {} The newest text is kept, and an edited review has the date "
    "of its first. The next `ingest` tries again."
)
_PROBED_PULLS = 10


@dataclass(frozen=True)
class Request:
    """What to fetch. With none of the options, whatever is new."""

    repo: str
    prs: Sequence[int] = ()
    since: datetime | None = None
    full: bool = False


@dataclass(frozen=True)
class Fetched:
    repo: str  # as GitHub names it now
    remarks: list[str]  # what was left out, and why
    paused: bool  # to leave some of the quota


def fetch(hub: GitHub, writer: Writer, request: Request) -> Fetched:
    """Fetches and stores. Whatever stops it, what it got is published with the reason that it is not all."""
    usual_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    hub.spare_reserve_after = None if request.prs else hub.requests + _EVERYDAY_REQUESTS
    try:
        return _fetch(hub, writer, request, lambda _: None)
    finally:
        hub.spare_reserve_after = None
        sys.setswitchinterval(usual_interval)


def _fetch(hub: GitHub, writer: Writer, request: Request, report: Callable[[Step], None]) -> Fetched:
    before = _identify(hub, writer, request.repo)
    name, settings = before.repo, writer.parser.settings
    known = pull_updates(writer.db, name)
    posted_in = set() if settings.formats else run_sources(writer.db, name)
    changed: set[int] = set()
    remarks: list[str] = []

    def watch(step: Step) -> None:
        changed.update(pull.pr for pull in step.pulls if request.prs or pull.updated_at != known.get(pull.pr))
        remarks.extend(filter(None, [step.remark]))
        report(step)

    with_reviews = settings.need_reviews or "reviews" in posted_in
    if request.prs:
        steps = chosen_pulls(hub, name, request.prs, with_reviews)
    else:
        steps = everything_new(hub, name, _start(before, request), dict(known), with_reviews)
    try:
        _store(_publishing(steps, hub, writer), writer, before, request, watch)
    except ReserveError:
        return Fetched(name, remarks, paused=True)
    knows_where = settings.formats or posted_in
    with suppress(ReserveError):
        if changed and not knows_where and _finds_runs_in_reviews(hub, writer, name, changed):
            return _fetch(hub, writer, replace(request, full=False), report)
    return Fetched(name, remarks + _recover_edits(hub, writer, name, request.prs), paused=False)


def _store(
    steps: Iterator[Step], writer: Writer, before: Repo, request: Request, report: Callable[[Step], None]
) -> None:
    name, now, cursor = before.repo, datetime.now(UTC), None
    # A few pull requests, or a fetch that stops early, make the rest of a history no fresher.
    if request.prs:
        writer.repos[name] = before if before.fetched_at else _marked(before, now, _ONLY_CHOSEN)
    else:
        writer.repos[name] = _marked(before, before.fetched_at or now, _UNFINISHED)
    try:
        for step in steps:
            writer.add(step.pulls, step.comments, step.releases, origin="github")
            if step.listing and request.full:
                writer.batch.listings.append(step.listing)
            cursor = step.cursor
            if not request.prs:
                writer.repos[name] = replace(writer.repos[name], cursor=cursor.to_json())
            report(step)
    except ReserveError:
        writer.repos[name] = replace(writer.repos[name], problem=PAUSED)
        writer.publish()
        raise
    except (SpeedstatsError, KeyboardInterrupt) as error:
        reason = str(error) or "Interrupted."
        if cursor is None and not before.fetched_at:
            raise
        if request.prs:
            writer.publish()
            raise
        writer.repos[name] = replace(writer.repos[name], problem=f"The last fetch stopped early: {reason}")
        writer.publish()
        raise SpeedstatsError(
            f"{reason} The fetch is incomplete. What it got is kept, and the next run continues from there."
        ) from error
    if cursor and not request.prs:
        floor = _ONLY_RECENT.format(cursor.floor_at) if cursor.floor_at else None
        writer.repos[name] = _marked(writer.repos[name], now, floor)
    writer.publish()


def _finds_runs_in_reviews(hub: GitHub, writer: Writer, repo: str, changed: set[int]) -> bool:
    """Where no comment holds a run, looks at the reviews of a few pull requests, and stores any runs."""
    if run_sources(writer.db, repo):
        return False
    probed = (review for pr in sorted(changed)[-_PROBED_PULLS:] for review in reviews(hub, repo, pr))
    if not (found := [review for review in probed if isinstance(writer.parser(review), Reading)]):
        return False
    writer.add(found, origin="github")
    writer.publish()
    return bool(run_sources(writer.db, repo))


def _recover_edits(hub: GitHub, writer: Writer, repo: str, prs: Sequence[int]) -> list[str]:
    """For bots that edit one comment, each earlier text is a run. A failure costs only those runs."""
    read = ((each, writer.parser(each)) for each in maybe_edited(writer.db, repo, prs))
    # A text with no figures, such as "Running…", may have replaced some.
    wanted = [each for each, run in read if not isinstance(run, Reading) or run.edited_in_place]
    if not wanted:
        return []
    steps = (Step(Cursor(), comments=texts) for texts in earlier_texts(hub, wanted))
    left = {each.github_id for each in wanted}
    try:
        for step in _publishing(steps, hub, writer):
            writer.add(step.comments, origin="github")
            left -= {each.github_id for each in step.comments}
    except SpeedstatsError as error:
        return [_NEWEST_ONLY.format(counted(len(left), "comment"), error)]
    finally:
        writer.publish()
    return []


def _publishing(steps: Iterator[Step], hub: GitHub, writer: Writer) -> Iterator[Step]:
    """Passes the steps on. What the caller adds of them is published now and then, and before a long wait."""
    wait, due = hub.wait, time.monotonic() + _PERIOD_S

    def publish_and_wait(seconds: float, reason: str) -> None:
        if writer.batch.imports and time.monotonic() + seconds >= due:
            writer.publish()
        wait(seconds, reason)

    hub.wait = publish_and_wait
    try:
        for step in steps:
            yield step
            if time.monotonic() >= due and writer.publish_in_background():
                megabytes = writer.db.stat().st_size / MIB if writer.db.exists() else 0
                due = time.monotonic() + _PERIOD_S + _PERIOD_S_PER_MB * megabytes
    finally:
        hub.wait = wait


def _start(repo: Repo, request: Request) -> Cursor:
    """Gives the saved cursor if it covers what is asked for and has not fallen behind it, else a new one."""
    if request.full:
        return Cursor(floor_at=request.since)
    saved, since = Cursor.from_json(repo.cursor), request.since
    covers = saved.floor_at is None or (since is not None and saved.floor_at <= since)
    has_reached = since is None or (saved.comments_at and saved.comments_at >= since)
    begun = has_reached or repo.complete or saved.floor_at
    return saved if covers and begun else Cursor(floor_at=since)


def _marked(repo: Repo, now: datetime, problem: str | None) -> Repo:
    return replace(repo, fetched_at=now, complete=problem is None, problem=problem)


def _identify(hub: GitHub, writer: Writer, asked: str) -> Repo:
    """Gives the repository's row, under the name that GitHub has for it now."""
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
        if stored.repo == name:
            continue
        if named or (stored.github_id == github_id and leads_to(hub, stored.repo, name)):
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
