"""What has been collected since the last publish, and how it goes into a copy of the database."""

from dataclasses import dataclass, field
from pathlib import Path

from duckdb import DuckDBPyConnection

from ingest.formats.parsing import Parser
from ingest.model import Listing
from ingest.store import derive, file
from ingest.store.records import TABLES, Import, Thread, append, store
from ingest.store.repos import Repo, read_repos, write_repos
from ingest.text import counted


@dataclass(frozen=True)
class Batch:
    repos: dict[str, Repo]  # all of them, as they are to be
    imports: dict[tuple[str, str], Import] = field(default_factory=dict)  # by repository and kind
    listings: list[Listing] = field(default_factory=list)
    renames: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Totals:
    """How much a database holds."""

    pulls: int = 0
    runs: int = 0
    comparisons: int = 0
    warnings: int = 0
    commits: int = 0

    def news_since(self, before: "Totals") -> str:
        """The end of a summary: the runs that were added, and what there is now."""
        added = self.runs - before.runs
        news = counted(added, "new run") if added >= 0 else f"{counted(-added, 'run')} fewer"
        held = f"{counted(self.runs, 'run')} with {counted(self.comparisons, 'comparison')}"
        warnings = f", and {counted(self.warnings, 'warning')}" if self.warnings else ""
        places = [counted(self.pulls, "pull request")] * bool(self.pulls or not self.commits)
        places += [counted(self.commits, "commit")] * bool(self.commits)
        return f"{news}. The database has {held} on {' and '.join(places)}{warnings}"


def totals(con: DuckDBPyConnection) -> Totals:
    counts = [
        f"(SELECT count(*) FROM {table})"
        for table in ("pulls", "runs", "measurements", "warnings", "commits")
    ]
    return Totals(*con.sql(f"SELECT {', '.join(counts)}").fetchall()[0])


def write_draft(db: Path, draft: Path, batch: Batch, parser: Parser) -> Totals | None:
    """Writes the database with the batch in it to `draft`. None if the batch changes nothing."""
    with file.copied(db, draft) as con:
        return totals(con) if apply(con, batch, parser) else None


def apply(con: DuckDBPyConnection, batch: Batch, parser: Parser) -> bool:
    """Brings the connection's tables up to date, and says whether anything changed."""
    con.begin()
    changed = read_repos(con) != batch.repos
    write_repos(con, batch.repos.values())
    for old, new in batch.renames:
        for table in (*TABLES.values(), "deleted_comments", "imports"):
            con.execute(f"UPDATE {table} SET repo = ? WHERE repo = ?", [new, old])
    threads: set[Thread] = set()
    for listing in batch.listings:  # before the new comments, some of which may be newer than it
        threads |= _retire(con, listing)
    for arrived in batch.imports.values():
        touched, written = store(con, arrived)
        threads |= touched
        changed |= written
    stale = bool(batch.renames) or not file.is_current(con, parser.settings)
    if stale:
        derive.rebuild(con, parser)
        file.stamp(con, parser.settings)
    else:
        derive.refresh(con, parser, threads)
    con.commit()
    return changed or stale or bool(threads)


def _retire(con: DuckDBPyConnection, listing: Listing) -> set[Thread]:
    """Also restores a comment that an earlier listing missed. Reviews are in no listing of comments."""
    scope, params = "repo = ? AND pr = coalesce(?, pr) AND github_id > 0", [listing.repo, listing.pr]
    stored = con.sql(f"SELECT DISTINCT repo, pr, github_id FROM seen_comments WHERE {scope}", params=params)
    gone = {row for row in stored.fetchall() if row[2] not in listing.github_ids}
    before = set(con.sql(f"FROM deleted_comments WHERE {scope}", params=params).fetchall())
    con.execute(f"DELETE FROM deleted_comments WHERE {scope}", params)
    append(con, "deleted_comments", gone)
    return {row[:2] for row in gone ^ before}
