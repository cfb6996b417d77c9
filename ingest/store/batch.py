"""What has been collected since the last publish, and how it goes into a copy of the database."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from duckdb import DuckDBPyConnection

from ingest.formats.parsing import Parser
from ingest.store import derive, file
from ingest.store.derive import Row, Thread, append
from ingest.store.repos import Repo, read_repos, write_repos
from ingest.text import counted


@dataclass(frozen=True)
class Listing:
    """Every comment that GitHub has now in a repository, or on one pull request of it."""

    repo: str
    pr: int | None
    github_ids: Collection[int]


@dataclass(frozen=True)
class Batch:
    repos: dict[str, Repo]  # all of them, as they are to be
    pulls: dict[Row, Row] = field(default_factory=dict)  # by (key, repo, pr), as are the comments
    comments: dict[Row, Row] = field(default_factory=dict)
    listings: list[Listing] = field(default_factory=list)
    renames: list[tuple[str, str]] = field(default_factory=list)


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


def totals(con: DuckDBPyConnection) -> Totals:
    counts = [f"(SELECT count(*) FROM {table})" for table in ("pulls", "runs", "measurements", "warnings")]
    return Totals(*con.sql(f"SELECT {', '.join(counts)}").fetchall()[0])


def write_draft(db: Path, draft: Path, batch: Batch, parser: Parser) -> Totals | None:
    """Writes the database with the batch in it to `draft`. None if the batch changes nothing."""
    with file.copied(db, draft) as con:
        return totals(con) if apply(con, batch, parser) else None


def apply(con: DuckDBPyConnection, batch: Batch, parser: Parser) -> bool:
    """Brings the connection's tables up to date, and says whether anything changed."""
    con.begin()
    repos_changed = read_repos(con) != batch.repos
    write_repos(con, batch.repos.values())
    for old, new in batch.renames:
        for table in ("seen_pulls", "seen_comments", "deleted_comments"):
            con.execute(f"UPDATE {table} SET repo = ? WHERE repo = ?", [new, old])
    threads = _insert_new(con, "seen_pulls", batch.pulls.values())
    for listing in batch.listings:  # before the new comments, some of which may be newer than it
        threads |= _retire(con, listing)
    threads |= _insert_new(con, "seen_comments", batch.comments.values())
    stale = bool(batch.renames) or not file.is_current(con, parser.settings)
    if stale:
        derive.rebuild(con, parser)
        file.stamp(con, parser.settings)
    else:
        derive.refresh(con, parser, threads)
    con.commit()
    return repos_changed or stale or bool(threads)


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
