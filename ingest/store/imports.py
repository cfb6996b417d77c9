"""Lists the imports of a database, and removes what one of them, a pull request or a repository holds."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from duckdb import DuckDBPyConnection

from ingest.store import file
from ingest.store.records import TABLES, Thread


@dataclass(frozen=True)
class StoredImport:
    """`kind` is github, files or simulated; or earlier, for what was stored before imports were recorded."""

    id: int
    repo: str
    imported_at: datetime | None
    kind: str
    description: str


@dataclass(frozen=True)
class Removal:
    """All of a repository, or only one import or one pull request of it."""

    repo: str
    import_id: int | None = None
    pr: int | None = None


def read_imports(db: Path) -> list[StoredImport]:
    """Oldest first. All fetches of a repository are one import."""
    if not db.exists():
        return []
    with file.opened(db) as con:
        rows = con.sql("SELECT id, repo, imported_at, kind, description FROM imports ORDER BY id").fetchall()
    return [StoredImport(*row) for row in rows]


def remove(con: DuckDBPyConnection, removal: Removal) -> set[Thread]:
    """Gives the pull requests that lost something. A record stays while another import has it too."""
    repo, import_id, pr = removal.repo, removal.import_id, removal.pr
    threads: set[Thread] = set()
    if pr is None:
        chosen = "SELECT id FROM imports WHERE repo = $1 AND id = coalesce($2, id)"
        # Without what was fetched, the next fetch must begin at the beginning.
        unfetched = "origin = 'files', cursor = NULL, fetched_at = NULL, complete = NULL, problem = NULL"
        fetched = f"EXISTS ({chosen} AND kind IN ('github', 'earlier'))"
        con.execute(f"UPDATE repos SET {unfetched} WHERE repo = $1 AND {fetched}", [repo, import_id])
        con.execute(f"DELETE FROM brought WHERE import_id IN ({chosen})", [repo, import_id])
    for table in TABLES.values():
        number = "NULL" if table == "seen_releases" else "pr"
        had = f"SELECT arrival FROM brought WHERE seen_table = '{table}'"
        gone = f"DELETE FROM {table} WHERE repo = ? AND ({number} = ?::BIGINT OR arrival NOT IN ({had}))"
        rows = con.execute(f"{gone} RETURNING repo, {number}", [repo, pr]).fetchall()
        threads.update(row for row in rows if row[1] is not None)
        left = f"SELECT arrival FROM {table}"
        con.execute(f"DELETE FROM brought WHERE seen_table = '{table}' AND arrival NOT IN ({left})")
    con.execute("""
        DELETE FROM contents WHERE digest NOT IN (SELECT content FROM seen_files);
        DELETE FROM deleted_comments d WHERE NOT EXISTS (
            FROM seen_comments c WHERE (c.repo, c.github_id) = (d.repo, d.github_id)
        );
        DELETE FROM imports WHERE id NOT IN (SELECT import_id FROM brought);
    """)
    con.execute("DELETE FROM repos WHERE repo = ? AND repo NOT IN (SELECT repo FROM imports)", [repo])
    return threads
