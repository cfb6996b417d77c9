"""What `sync` needs to know of a database: its result files, and those that were forgotten."""

from collections.abc import Collection
from pathlib import Path

from ingest.model import ResultFile
from ingest.store import file
from ingest.store.records import FileId as FileId
from ingest.store.records import choose, load

_REAL = "WHERE repo NOT IN (SELECT repo FROM repos WHERE origin = 'simulated')"


def file_ids(db: Path) -> set[FileId]:
    return set(file.query(db, f"SELECT repo, pr, key FROM seen_files {_REAL}"))


def forgotten_ids(db: Path) -> set[FileId]:
    return set(file.query(db, f"FROM forgotten_files {_REAL}"))


def load_files(db: Path, ids: Collection[FileId]) -> list[tuple[FileId, ResultFile]]:
    """Gives these files in their order of arrival."""
    if not ids:
        return []
    with file.opened(db) as con:
        choose(con, "repo VARCHAR, pr BIGINT, key VARCHAR", ids)
        files = load(con, ResultFile, "SEMI JOIN chosen USING (repo, pr, key)")
        return [((each.record.repo, each.record.pr, each.key), each.record) for each in files]
