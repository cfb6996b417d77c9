"""Brings a database up to date with a repository on GitHub."""

import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub, RefusedError, ReserveError, connect
from ingest.github.comments import read_reviews, walk_edits
from ingest.github.cursor import Cursor, Walk
from ingest.github.repository import chosen_pulls, everything_new, look_up
from ingest.limits import MIB
from ingest.model import Comment, Listing, Reading, Record
from ingest.settings import Settings
from ingest.store.queries import load_comments, maybe_edited, pull_updates, run_sources, stored_repos
from ingest.store.repos import Repo, default_repo, find_repo
from ingest.store.writer import Writer
from ingest.text import counted

# A fetch stores what it has while it downloads more, so `kill -9` loses one period's pages. Publishing
# copies the whole file, so it gets rarer as the file grows.
_PERIOD_S, _PERIOD_S_PER_MB = 2.0, 0.1
_SWITCH_INTERVAL_S = 0.0005  # how long the storing thread may keep the downloading one waiting
_EVERYDAY_REQUESTS = 8  # a fetch may always make these, so that a busy hour does not stop the news
_PROBED_PULLS = 10

PAUSED = "The fetch paused, to leave a quarter of this hour's quota to other jobs. The next `ingest` goes on."

_PageAndRepo = tuple[Sequence[Record] | Listing, Repo]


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
    requests_before = hub.requests
    repo = _identify(hub, writer, request.repo)
    name, settings, remarks = repo.repo, writer.parser.settings, list[str]()
    known = pull_updates(writer.db, name)
    updated = dict(known)  # the walk adds what it finds
    posted_in = set() if settings.formats else run_sources(writer.db, name)

    def fetch_pulls(repo: Repo, request: Request, with_reviews: bool) -> None:
        if request.prs:
            if not repo.fetched_at:  # a few pull requests make the rest of a history no fresher
                repo = _marked(repo, datetime.now(UTC), "Only some pull requests were fetched, with --pr.")
            _store_all(writer, chosen_pulls(hub, name, request.prs, with_reviews), repo, request.full)
        else:
            cursor = _starting_cursor(repo, request)
            walk = everything_new(hub, name, cursor, updated, with_reviews, remarks.append)
            _store_news(writer, walk, cursor, repo, request.full)

    hub.reserve_after = math.inf if request.prs else requests_before + _EVERYDAY_REQUESTS
    try:
        fetch_pulls(repo, request, settings.need_reviews or "reviews" in posted_in)
        changed = request.prs or [pr for pr, at in updated.items() if at != known.get(pr)]
        if changed and not (settings.formats or posted_in) and _finds_reviews(hub, writer, name, changed):
            fetch_pulls(writer.repos[name], replace(request, full=False), with_reviews=True)
        _recover_edits(hub, writer, name, request.prs, remarks.append)
    except ReserveError:
        return Fetched(name, remarks, paused=True)
    finally:
        hub.reserve_after = math.inf
    return Fetched(name, remarks, paused=False)


def comments_of(db: Path, settings: Settings, repo: str | None, pr: int, api_url: str) -> list[Comment]:
    """Returns a pull request's comments from the database, or else from GitHub without storing them."""
    repos = stored_repos(db)
    repo = repo or default_repo(repos, settings)
    stored = find_repo(repos, repo)
    if stored and (comments := load_comments(db, "WHERE repo = ? AND pr = ?", stored.repo, pr)):
        return comments
    with connect(api_url) as hub:
        pages = chosen_pulls(hub, repo, [pr], settings.need_reviews)
        records = (each for page in pages if not isinstance(page, Listing) for each in page)
        return [each for each in records if isinstance(each, Comment)]


def _identify(hub: GitHub, writer: Writer, asked: str) -> Repo:
    """Returns the repository's row. If GitHub has a new name for it, the stored history moves there."""
    name, github_id, default_branch = look_up(hub, asked)
    for stored in list(writer.repos.values()):
        is_same = stored.repo.casefold() in (asked.casefold(), name.casefold())
        if is_same and stored.origin == "simulated":
            raise SpeedstatsError(f"This database holds a simulated {stored.repo}. Choose another with --db.")
        if is_same and stored.github_id not in (None, github_id):
            raise SpeedstatsError(
                f"The {stored.repo} in this database is another repository than the one at {hub.api_url}. "
                "Check --api-url, or choose another database with --db."
            )
        if not is_same and stored.github_id == github_id:
            with suppress(RefusedError):  # equal ids are no proof, as each server counts its own
                is_same = look_up(hub, stored.repo)[0] == name
        if is_same and stored.repo != name:
            writer.rename(stored.repo, name)
            writer.publish()
    repo = writer.repos.get(name, Repo(name, "github")).also_called(asked)
    return replace(repo, origin="github", github_id=github_id, default_branch=default_branch)


def _starting_cursor(repo: Repo, request: Request) -> Cursor:
    """Returns the saved cursor if it covers what is asked for and is not behind it, else a new one."""
    if request.full:
        return Cursor(floor_at=request.since)
    saved, since = Cursor.from_json(repo.cursor), request.since
    covers = saved.floor_at is None or (since is not None and saved.floor_at <= since)
    has_reached = since is None or (saved.comments_at and saved.comments_at >= since)
    return saved if covers and (has_reached or repo.complete or saved.floor_at) else Cursor(floor_at=since)


def _store_news(writer: Writer, walk: Walk, cursor: Cursor, repo: Repo, full: bool) -> None:
    """Stores a walk with its cursor, and records whether the history is complete."""
    name, now = repo.repo, datetime.now(UTC)
    repo = _marked(repo, repo.fetched_at or now, "A fetch is under way, or was stopped before it finished.")
    try:
        _download(writer, ((page, replace(repo, cursor=cursor.to_json())) for page in walk), full)
    except (SpeedstatsError, KeyboardInterrupt) as error:
        if name not in writer.repos or not writer.repos[name].fetched_at:
            raise  # nothing has arrived yet
        reason, is_paused = str(error) or "Interrupted.", isinstance(error, ReserveError)
        problem = PAUSED if is_paused else f"The last fetch stopped early: {reason}"
        writer.repos[name] = replace(writer.repos[name], complete=False, problem=problem)
        writer.publish()
        kept = "The fetch is incomplete. What it got is kept, and the next run continues from there."
        raise (ReserveError if is_paused else SpeedstatsError)(f"{reason} {kept}") from error
    since = cursor.floor_at
    only_recent = f"Only what changed since {since:%Y-%m-%d} was fetched, with --since." if since else None
    writer.repos[name] = _marked(writer.repos[name], now, only_recent)
    writer.publish()


def _store_all(writer: Writer, walk: Walk, repo: Repo, full: bool = False) -> None:
    """Stores a walk that has no cursor, as far as it gets."""
    try:
        _download(writer, ((page, repo) for page in walk), full)
    finally:
        writer.publish()


def _download(writer: Writer, pages: Iterator[_PageAndRepo], full: bool) -> None:
    """Adds each page with the repository's row as of that page, and publishes now and then.

    Another thread asks for the pages, so that no request waits for parsing or storing.
    """
    arrived: deque[_PageAndRepo] = deque()
    failures: list[Exception] = []
    ended = threading.Event()

    def ask() -> None:
        try:
            while not ended.is_set() and (page := next(pages, None)):
                arrived.append(page)
        except Exception as error:
            failures.append(error)
        ended.set()

    def add_arrived() -> None:
        for _ in range(len(arrived)):
            page, repo = arrived[0]  # it stays queued until it is added, or Ctrl-C could leave a gap
            if not isinstance(page, Listing):
                writer.add(page, origin="github")
            elif full:
                writer.batch.listings.append(page)
            writer.repos[repo.repo] = repo
            arrived.popleft()

    usual_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    try:
        threading.Thread(target=ask, daemon=True).start()  # it may be waiting for an hour when we stop
        megabytes = 0.0
        while not ended.wait(_PERIOD_S + _PERIOD_S_PER_MB * megabytes):
            if arrived:
                add_arrived()
                writer.publish()
                megabytes = writer.db.stat().st_size / MIB
    finally:
        ended.set()
        sys.setswitchinterval(usual_interval)
        add_arrived()
    if failures:
        raise failures[0]


def _finds_reviews(hub: GitHub, writer: Writer, repo: str, changed: Collection[int]) -> bool:
    """Where no comment holds a run, says whether the reviews of a few pull requests do."""
    probed = (review for pr in sorted(changed)[-_PROBED_PULLS:] for review in read_reviews(hub, repo, pr))
    with suppress(ReserveError):
        if not run_sources(writer.db, repo):
            found = [review for review in probed if isinstance(writer.parser(review), Reading)]
            writer.add(found, origin="github")
            return bool(found)
    return False


def _recover_edits(
    hub: GitHub, writer: Writer, repo: str, prs: Sequence[int], warn: Callable[[str], None]
) -> None:
    """Fetches the earlier texts of comments that a bot overwrites with each new run.

    If that fails, it only warns: the rest of the fetch is still good.
    """

    def may_hide_runs(comment: Comment) -> bool:
        content = writer.parser(comment)
        # A text with no figures, such as "Running…", may have replaced one that had figures.
        return not isinstance(content, Reading) or content.edited_in_place

    def still_to_fetch() -> list[Comment]:
        return [comment for comment in maybe_edited(writer.db, repo, prs) if may_hide_runs(comment)]

    try:
        if comments := still_to_fetch():
            _store_all(writer, walk_edits(hub, comments), writer.repos[repo])
    except SpeedstatsError as error:
        lacking = counted(len(still_to_fetch()), "comment")
        warn(f"Earlier texts of {lacking} were not recovered. {error} The next `ingest` tries again.")


def _marked(repo: Repo, fetched_at: datetime, problem: str | None) -> Repo:
    return replace(repo, fetched_at=fetched_at, complete=problem is None, problem=problem)
