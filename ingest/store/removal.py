"""Takes raw records out of a database, and marks the comments that GitHub has deleted."""

from collections.abc import Iterable
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from ingest.model import Listing
from ingest.store.records import TABLES, FileId, Thread, append, choose


@dataclass(frozen=True)
class Removal:
    """One import; or else all of a repository, or only one pull request or one commit of it."""

    import_id: int | None = None
    repo: str | None = None
    pr: int | None = None
    commits: tuple[str, ...] = ()  # the spellings of one commit


def remove(con: DuckDBPyConnection, removal: Removal) -> set[Thread]:
    """Deletes the records, and returns the pull requests that lost some."""
    params: list[object] = []
    if removal.pr:
        condition, params = "repo = $1 AND pr = $2", [removal.repo, removal.pr]
    elif removal.commits:
        measuring = "SELECT (repo, pr, key) FROM runs WHERE repo = $1 AND commit IN $2"
        condition, params = f"(repo, pr, key) IN ({measuring})", [removal.repo, list(removal.commits)]
    else:  # a record stays while another import has it too
        _unlink_imports(con, [removal.import_id, removal.repo])
        condition = "arrival NOT IN (SELECT arrival FROM brought WHERE seen_table = '{table}')"
        con.execute(f"DELETE FROM seen_releases WHERE {condition}".format(table="seen_releases"))
    gone = {}
    for table in ("seen_pulls", "seen_comments", "seen_files"):
        delete = f"DELETE FROM {table} WHERE {condition.format(table=table)} RETURNING repo, pr, key"
        gone[table] = con.execute(delete, params).fetchall()
    append(con, "forgotten_files", gone["seen_files"])
    return {row[:2] for rows in gone.values() for row in rows}


def _unlink_imports(con: DuckDBPyConnection, import_and_repo: list[object]) -> None:
    """Unlinks an import, or all those of a repository, from the records that it brought."""
    # Without what was fetched, the next fetch must begin at the beginning.
    fetched = "SELECT repo FROM imports WHERE (id = $1 OR repo = $2) AND kind IN ('github', 'earlier')"
    unfetched = "origin = 'files', cursor = NULL, fetched_at = NULL, complete = NULL, problem = NULL"
    con.execute(f"UPDATE repos SET {unfetched} WHERE repo IN ({fetched})", import_and_repo)
    for table in TABLES.values():
        links = f"import_id = $1 OR arrival IN (SELECT arrival FROM {table} WHERE repo = $2)"
        con.execute(f"DELETE FROM brought WHERE seen_table = '{table}' AND ({links})", import_and_repo)


def forget_files(con: DuckDBPyConnection, ids: Iterable[FileId]) -> set[Thread]:
    """Removes the files that were forgotten elsewhere, and gives the pull requests that lost one."""
    choose(con, "repo VARCHAR, pr BIGINT, key VARCHAR", ids)
    con.execute("INSERT INTO forgotten_files FROM chosen")
    gone = "DELETE FROM seen_files WHERE (repo, pr, key) IN (SELECT (repo, pr, key) FROM chosen)"
    threads = set(con.execute(f"{gone} RETURNING repo, pr").fetchall())
    tidy(con)
    return threads


def tidy(con: DuckDBPyConnection) -> None:
    """Removes whatever only removed records needed."""
    records = " UNION ALL ".join(f"SELECT '{t}' seen_table, arrival, repo FROM {t}" for t in TABLES.values())
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE kept AS FROM brought JOIN ({records}) USING (seen_table, arrival);
        DELETE FROM brought WHERE (seen_table, arrival) NOT IN (SELECT (seen_table, arrival) FROM kept);
        DELETE FROM imports WHERE (id, repo) NOT IN (SELECT (import_id, repo) FROM kept);
        DELETE FROM contents WHERE digest NOT IN (SELECT content FROM seen_files);
        DELETE FROM seen_commits WHERE repo NOT IN (SELECT repo FROM seen_files);
        DELETE FROM deleted_comments
        WHERE (repo, github_id) NOT IN (SELECT (repo, github_id) FROM seen_comments WHERE github_id NOTNULL);
    """)


def mark_deleted(con: DuckDBPyConnection, listing: Listing) -> set[Thread]:
    """Marks the stored comments that a complete listing lacks, and restores those that it has again."""
    # Reviews are in no listing of comments.
    scope, params = "repo = ? AND pr = coalesce(?, pr) AND github_id > 0", [listing.repo, listing.pr]
    stored = con.sql(f"SELECT DISTINCT repo, pr, github_id FROM seen_comments WHERE {scope}", params=params)
    gone = {row for row in stored.fetchall() if row[2] not in listing.github_ids}
    before = set(con.sql(f"FROM deleted_comments WHERE {scope}", params=params).fetchall())
    con.execute(f"DELETE FROM deleted_comments WHERE {scope}", params)
    append(con, "deleted_comments", gone)
    return {row[:2] for row in gone ^ before}
