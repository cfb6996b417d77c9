"""People's triage notes. They cannot be rebuilt, so they live in a small file of their own.

A note hangs on a pull request, since a change may move to another as data arrives.
"""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from speedstats.history.sidecar import Sidecar

STATUSES = ("new", "expected", "investigating", "fixed", "not real")
ACCEPTED = ("expected", "not real")  # a slower PR with such a status passes `report --check`
SETTLED = (*ACCEPTED, "fixed")
MAX_NOTE_LENGTH = 2000

_SCHEMA = {"repo": pl.String, "pr": pl.Int64, "status": pl.String, "note": pl.String, "saved_at": pl.String}


@dataclass(frozen=True)
class Note:
    repo: str
    pr: int
    status: str = "new"
    note: str = ""
    saved_at: str | None = None


def read_notes(db: Path, repo: str) -> dict[int, Note]:
    """A repository's notes, by pull request."""
    return {note.pr: note for note in _all_notes(db) if note.repo.casefold() == repo.casefold()}


def notes_table(db: Path, repos: list[str]) -> pl.DataFrame:
    frame = pl.DataFrame(
        [asdict(note) for repo in repos for note in read_notes(db, repo).values()], schema=_SCHEMA
    )
    return frame.with_columns(pl.col("saved_at").str.to_datetime(time_zone="UTC")).sort("repo", "pr")


def save_note(db: Path, repo: str, pr: int, status: str, text: str | None) -> None:
    """With `text` None, the note stays as it is."""
    key, now = f"{repo.casefold()}#{pr}", datetime.now(UTC).isoformat(timespec="seconds")
    with _file(db).editing() as entries:
        text = entries.get(key, {}).get("note", "") if text is None else text.strip()
        entries[key] = asdict(Note(repo, pr, status, text, now))


def _all_notes(db: Path) -> list[Note]:
    file = _file(db)
    try:
        return [Note(**entry) for entry in file.read().values()]
    except TypeError as error:
        raise file.damaged() from error


def _file(db: Path) -> Sidecar:
    # Notes on the bundled sample must not turn up in the database that replaces it.
    return Sidecar(db.with_name(f"{db.name}.{'notes' if db.exists() else 'sample-notes'}.json"))
