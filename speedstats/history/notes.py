"""People's triage notes. They cannot be rebuilt, so they live in a small file of their own.

A note hangs on a patch, since a change may move to another as data arrives.
"""

from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

import polars as pl

from ingest.errors import SpeedstatsError
from speedstats.history.frames import pr_patch
from speedstats.history.sidecar import Sidecar


class Status(StrEnum):
    NEW = "new"
    EXPECTED = "expected"
    INVESTIGATING = "investigating"
    FIXED = "fixed"
    NOT_REAL = "not real"


STATUSES = [status.value for status in Status]
ACCEPTED = (Status.EXPECTED, Status.NOT_REAL)  # a slower patch with such a status passes `report --check`
SETTLED = (*ACCEPTED, Status.FIXED)
MAX_NOTE_LENGTH = 2000

_TABLE = {"repo": pl.String, "pr": pl.Int64, "status": pl.String, "note": pl.String, "saved_at": pl.String}


@dataclass(frozen=True)
class Note:
    patch: str
    status: str = Status.NEW.value  # a file that was edited by hand may have any
    note: str = ""
    saved_at: str | None = None


@dataclass(frozen=True)
class _Entry:
    """A note as format 1 stores it."""

    repo: str
    pr: int
    status: str = Status.NEW.value
    note: str = ""
    saved_at: str | None = None


def read_notes(db: Path, repo: str) -> dict[str, Note]:
    """A repository's notes, by patch."""
    notes = (Note(pr_patch(e.pr), e.status, e.note, e.saved_at) for e in _entries(db, repo))
    return {note.patch: note for note in notes}


def notes_table(db: Path, repos: list[str]) -> pl.DataFrame:
    frame = pl.DataFrame([astuple(e) for repo in repos for e in _entries(db, repo)], _TABLE, orient="row")
    return frame.with_columns(pl.col("saved_at").str.to_datetime(time_zone="UTC")).sort("repo", "pr")


def save_note(db: Path, repo: str, patch: str, status: str, text: str | None) -> None:
    """With `text` None, the note stays as it is."""
    if not patch.startswith("#"):
        raise SpeedstatsError(f"{patch} is a commit, and only a pull request can have a note.")
    key, now = f"{repo.casefold()}{patch}", datetime.now(UTC).isoformat(timespec="seconds")
    with _file(db).editing() as entries:
        kept = entries[key].note if key in entries else ""
        entries[key] = _Entry(repo, int(patch[1:]), status, kept if text is None else text.strip(), now)


def _entries(db: Path, repo: str) -> list[_Entry]:
    return [entry for entry in _file(db).read().values() if entry.repo.casefold() == repo.casefold()]


def _file(db: Path) -> Sidecar[_Entry]:
    # Notes on the bundled sample must not turn up in the database that replaces it.
    return Sidecar(db.with_name(f"{db.name}.{'notes' if db.exists() else 'sample-notes'}.json"), _Entry)
