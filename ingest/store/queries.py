"""Small questions about the raw records, for the jobs that fetch, sync, list and forget them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ingest.model import Comment, ResultFile
from ingest.settings import Settings
from ingest.store import file
from ingest.store.records import FileId as FileId
from ingest.store.records import choose, load
from ingest.store.repos import Repo, repo_of

_NOT_SIMULATED = "WHERE repo NOT IN (SELECT repo FROM repos WHERE origin = 'simulated')"
_COMMENTS_WITH_RUNS = "SELECT repo, github_id FROM seen_comments SEMI JOIN runs USING (repo, pr, key)"


@dataclass(frozen=True)
class StoredImport:
    """A row of `imports`. `kind` is github, files, sync or simulated, or earlier for what format 1 held."""

    id: int
    repo: str
    imported_at: datetime | None
    kind: str
    description: str

    def __str__(self) -> str:
        when = f", {self.imported_at:%Y-%m-%d %H:%M} UTC" if self.imported_at else ""
        return f"Import {self.id}{when}: {self.description}"


def stored_repos(db: Path) -> list[Repo]:
    return [repo_of(row) for row in file.query(db, "FROM repos ORDER BY repo")]


def settings_in_force(db: Path, settings: Settings | None) -> Settings:
    """Returns the settings file's settings, else those that the database remembers, else the defaults."""
    if settings or not db.exists():
        return settings or Settings()
    with file.opened(db) as con:
        return file.remembered_settings(con)


def load_comments(db: Path, clause: str, *params: object) -> list[Comment]:
    if not db.exists():
        return []
    with file.opened(db) as con:
        return [seen.record for seen in load(con, Comment, clause, *params)]


def read_imports(db: Path) -> list[StoredImport]:
    """Lists the imports, oldest first. One that brought several repositories is listed for each."""
    query = "SELECT id, repo, imported_at, kind, description FROM imports ORDER BY id, repo"
    return [StoredImport(*row) for row in file.query(db, query)]


def file_ids(db: Path) -> set[FileId]:
    return set(file.query(db, f"SELECT repo, pr, key FROM seen_files {_NOT_SIMULATED}"))


def forgotten_ids(db: Path) -> set[FileId]:
    return set(file.query(db, f"FROM forgotten_files {_NOT_SIMULATED}"))


def load_files(db: Path, ids: Collection[FileId]) -> list[tuple[FileId, ResultFile]]:
    """Returns these result files in their order of arrival."""
    if not ids:
        return []
    with file.opened(db) as con:
        choose(con, "repo VARCHAR, pr BIGINT, key VARCHAR", ids)
        files = load(con, ResultFile, "SEMI JOIN chosen USING (repo, pr, key)")
        return [((each.record.repo, each.record.pr, each.key), each.record) for each in files]


def pull_updates(db: Path, repo: str) -> dict[int, datetime]:
    """Returns when each pull request last changed."""
    query = "SELECT pr, coalesce(max(updated_at), 'epoch') FROM seen_pulls WHERE repo = ? GROUP BY pr"
    return dict(file.query(db, query, repo))


def run_sources(db: Path, repo: str) -> set[str]:
    """Says where on GitHub the runs were posted: in `comments`, in `reviews`, both or neither."""
    query = f"SELECT DISTINCT if(github_id < 0, 'reviews', 'comments') FROM ({_COMMENTS_WITH_RUNS})"
    return {source for (source,) in file.query(db, f"{query} WHERE repo = ? AND github_id NOTNULL", repo)}


def maybe_edited(db: Path, repo: str, prs: Collection[int]) -> list[Comment]:
    """Lists the comments with runs whose edits are unread, newest first. Any review may have edits."""
    clause = f"""
        SEMI JOIN ({_COMMENTS_WITH_RUNS}) USING (repo, github_id)
        WHERE repo = ? AND node_id NOTNULL AND edits_read ISNULL AND (github_id < 0 OR updated_at > posted_at)
    """
    comments = [each for each in load_comments(db, clause, repo) if not prs or each.pr in prs]
    return sorted(comments, key=lambda each: -each.pr)


def comment_ids(db: Path, repo: str) -> dict[int, list[int]]:
    """Returns the ids of each pull request's comments, without reviews and what is known to be deleted."""
    query = """
        SELECT pr, list(DISTINCT github_id) FROM seen_comments
        ANTI JOIN deleted_comments USING (repo, github_id) WHERE repo = ? AND github_id > 0 GROUP BY pr
    """
    return dict(file.query(db, query, repo))
