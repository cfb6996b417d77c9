"""The one writer of a database: it holds the lock, collects records, and publishes them."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path

from duckdb import DuckDBPyConnection
from filelock import FileLock, Timeout

from ingest.errors import SpeedstatsError
from ingest.parsing import Parser
from ingest.records import Comment, PullRequest
from ingest.settings import Settings
from ingest.store import derive, file
from ingest.store.derive import Row, Thread, append
from ingest.store.repos import Repo, default_repo, find_repo, read_repos, write_repos
from ingest.store.schema import COMMENT_FIELDS, PULL_FIELDS
from ingest.text import counted

LOCK_WAIT_S = 5.0

_pull_values, _comment_values = attrgetter(*PULL_FIELDS), attrgetter(*COMMENT_FIELDS)


@dataclass(frozen=True)
class Totals:
    """How much a database holds."""

    pulls: int = 0
    runs: int = 0
    comparisons: int = 0
    warnings: int = 0

    def news_since(self, before: "Totals") -> str:
        """The end of a summary: the runs that were added, and what there is now."""
        added = self.runs - before.runs
        news = counted(added, "new run") if added >= 0 else f"{counted(-added, 'run')} fewer"
        held = f"{counted(self.runs, 'run')} with {counted(self.comparisons, 'comparison')}"
        warnings = f", and {counted(self.warnings, 'warning')}" if self.warnings else ""
        return f"{news}. The database has {held} on {counted(self.pulls, 'pull request')}{warnings}"


@dataclass(frozen=True)
class Listing:
    """Every comment that GitHub has now in a repository, or on one pull request of it."""

    repo: str
    pr: int | None
    github_ids: Collection[int]


@dataclass
class _Pending:
    pulls: dict[Row, Row] = field(default_factory=dict)  # by (key, repo, pr), as are the comments
    comments: dict[Row, Row] = field(default_factory=dict)
    listings: list[Listing] = field(default_factory=list)
    renames: list[tuple[str, str]] = field(default_factory=list)


class Writer:
    """Made by `writing`. Nothing reaches the file before `publish`."""

    def __init__(self, db: Path, settings: Settings | None) -> None:
        self.db = db
        self.repos: dict[str, Repo] = {}
        self.totals = Totals()
        self._pending = _Pending()
        self._stale = False
        if db.exists():
            file.prepare_for_writing(db)
            with file.opened(db) as con:
                settings = settings or file.remembered_settings(con)
                self.repos = read_repos(con)
                self._stale = not file.is_current(con, settings)
                self.totals = Totals() if self._stale else _totals(con)
        self.parser = Parser(settings or Settings())

    def catch_up(self) -> None:
        """Parses the stored comments again if the parser or the settings have changed."""
        if self._stale:
            self.publish()
            self._stale = False

    def default_repo(self) -> str:
        return default_repo(self.repos.values(), self.parser.settings)

    def stored_prs(self, repo: str) -> set[int]:
        if repo not in self.repos or not self.db.exists():
            return set()
        with file.opened(self.db) as con:
            rows = con.sql("SELECT DISTINCT pr FROM seen_pulls WHERE repo = ?", params=[repo]).fetchall()
        return {pr for (pr,) in rows}

    def add(self, pulls: Iterable[PullRequest], comments: Iterable[Comment], origin: str = "files") -> None:
        """Adds what one source holds. Its comments without ids are taken to be in page order."""
        names: dict[str, str] = {}

        def row(values: Row, *salt: object) -> Row:
            if values[0] not in names:
                repo = find_repo(self.repos.values(), values[0]) or Repo(values[0], origin)
                names[values[0]] = self.repos.setdefault(repo.repo, repo).repo
            return _digest(values[2:], *salt), names[values[0]], *values[1:]

        for pull in pulls:
            new = row(_pull_values(pull))
            self._pending.pulls[new[:3]] = new
        pages: dict[Thread, list[Row]] = defaultdict(list)
        for comment in comments:
            if comment.github_id is None:
                pages[comment.repo, comment.pr].append(_comment_values(comment))
            else:
                new = row(_comment_values(comment))
                self._pending.comments[new[:3]] = (*new, None)
        for copies in pages.values():
            page = _digest([values[2:] for values in copies])
            for position, values in enumerate(copies):
                new = row(values, page, position)
                self._pending.comments[new[:3]] = (*new, page)

    def retire_others(self, listing: Listing) -> None:
        """Marks as deleted the stored comments that a complete listing no longer has."""
        self._pending.listings.append(listing)

    def rename(self, old: str, new: str) -> None:
        """Moves a repository's history to its new name, joining what is there already."""
        moved = self.repos.pop(old)
        kept = self.repos.get(new, moved)
        former = {*moved.former_names, *kept.former_names, old.casefold()} - {new.casefold()}
        self.repos[new] = replace(
            kept if kept.cursor else moved, repo=new, former_names=tuple(sorted(former))
        )
        self._pending.renames.append((old, new))

    def publish(self) -> None:
        """Makes what was added visible, all or nothing. If nothing is new, the file is not touched."""
        if not self.repos:
            return  # an empty file would only hide the sample
        with file.draft(self.db) as con:
            changed = self.write_to(con)
            totals = _totals(con)
            if changed:
                file.publish(con, self.db)
        self.totals, self._pending = totals, _Pending()

    def write_to(self, con: DuckDBPyConnection) -> bool:
        """Brings the connection's tables up to date, and says whether anything changed."""
        pending, settings = self._pending, self.parser.settings
        # One transaction, so that large tables go straight to the file and not through the log first.
        con.begin()
        repos_changed = read_repos(con) != self.repos
        write_repos(con, self.repos.values())
        for old, new in pending.renames:
            for table in ("seen_pulls", "seen_comments", "deleted_comments"):
                con.execute(f"UPDATE {table} SET repo = ? WHERE repo = ?", [new, old])
        threads = _insert_new(con, "seen_pulls", pending.pulls.values())
        for listing in pending.listings:  # before the new comments, some of which may be newer than it
            threads |= _retire(con, listing)
        threads |= _insert_new(con, "seen_comments", pending.comments.values())
        stale = bool(pending.renames) or not file.is_current(con, settings)
        if stale:
            derive.rebuild(con, self.parser)
            file.stamp(con, settings)
        else:
            derive.refresh(con, self.parser, threads)
        con.commit()
        return repos_changed or stale or bool(threads)


@contextmanager
def writing(db: Path, settings: Settings | None, wait_s: float = LOCK_WAIT_S) -> Iterator[Writer]:
    """The database's writer, once no other job has it. The system frees the lock of a killed job."""
    db = db.resolve()
    lock = FileLock(db.with_name(db.name + ".lock"), timeout=wait_s)
    try:
        db.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise SpeedstatsError(f"Another job is writing to {db}. Try again when it has finished.") from error
    except OSError as error:
        raise SpeedstatsError(
            f"Cannot write to {db.parent}: {error.strerror}. Choose another --db."
        ) from error
    try:
        yield Writer(db, settings)
    finally:
        lock.release()


def save(
    db: Path,
    settings: Settings | None,
    pulls: Iterable[PullRequest],
    comments: Iterable[Comment],
    *,
    origin: str = "files",
) -> Totals:
    """Stores the records and publishes them, in one call."""
    with writing(db, settings) as writer:
        writer.add(pulls, comments, origin)
        writer.publish()
        return writer.totals


def _digest(*values: object) -> str:
    """Part of the stored format: a record that is seen again must get the key that it has."""
    digest = hashlib.blake2b(digest_size=12)
    for value in values:
        if isinstance(value, tuple | list):
            digest.update(_digest(*value).encode())
        else:
            digest.update(str(value).encode() + b"\0")
    return digest.hexdigest()


def _totals(con: DuckDBPyConnection) -> Totals:
    counts = [f"(SELECT count(*) FROM {table})" for table in ("pulls", "runs", "measurements", "warnings")]
    return Totals(*con.sql(f"SELECT {', '.join(counts)}").fetchall()[0])


def _insert_new(con: DuckDBPyConnection, table: str, rows: Collection[Row]) -> set[Thread]:
    """Adds the rows that the table does not have yet, and gives their pull requests."""
    if not rows:
        return set()
    con.execute("CREATE OR REPLACE TEMP TABLE offered (key VARCHAR, repo VARCHAR, pr BIGINT)")
    append(con, "offered", [row[:3] for row in rows])
    known = set(con.sql(f"FROM offered SEMI JOIN {table} USING (key, repo, pr)").fetchall())
    new = [row for row in rows if row[:3] not in known]
    [(last,)] = con.sql(f"SELECT coalesce(max(arrival), 0) FROM {table}").fetchall()
    append(con, table, ((arrival, *row) for arrival, row in enumerate(new, last + 1)))
    return {row[1:3] for row in new}


def _retire(con: DuckDBPyConnection, listing: Listing) -> set[Thread]:
    """Also restores a comment that an earlier listing missed. Reviews are in no listing of comments."""
    scope, params = "repo = ? AND pr = coalesce(?, pr) AND github_id > 0", [listing.repo, listing.pr]
    stored = con.sql(f"SELECT DISTINCT repo, pr, github_id FROM seen_comments WHERE {scope}", params=params)
    gone = {row for row in stored.fetchall() if row[2] not in listing.github_ids}
    before = set(con.sql(f"FROM deleted_comments WHERE {scope}", params=params).fetchall())
    con.execute(f"DELETE FROM deleted_comments WHERE {scope}", params)
    append(con, "deleted_comments", gone)
    return {row[:2] for row in gone ^ before}
