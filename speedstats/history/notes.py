"""People's triage notes. They cannot be rebuilt, so they live in a small file of their own.

A note's key is a patch, since a change may move to another as data arrives. That of a drift is
`drift_key` of one of its merges.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

import msgspec
import polars as pl

from ingest.errors import SpeedstatsError
from ingest.store.columns import TIME, Source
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
DRIFT = " drift"

_FORMAT_VERSION = 2
_TABLE = pl.Schema({
    "repo": pl.String, "pr": pl.Int64, "status": pl.String, "note": pl.String, "saved_at": TIME,
    "commit": pl.String, "drift": pl.String,
})  # fmt: skip


@dataclass(frozen=True)
class Note:
    key: str
    status: str = Status.NEW.value  # a file that was edited by hand may have any
    note: str = ""
    saved_at: datetime | None = None
    as_of: datetime | None = None  # the time of the newest run that was stored then
    seen: dict[str, float] | None = None  # how much worse each benchmark was then, in per cent
    was_culprit: bool = False


class _Entry(msgspec.Struct, omit_defaults=True):
    """A note as it is stored. Format 1 has the first five fields, and always a `pr`."""

    repo: str
    pr: int | None = None
    status: str = Status.NEW.value
    note: str = ""
    saved_at: str = ""
    commit: str | None = None
    drift: str | None = None
    as_of: datetime | None = None
    seen: dict[str, float] | None = None
    was_culprit: bool = False

    def __post_init__(self) -> None:
        if self.pr is None and not self.commit and not self.drift:
            raise ValueError("it names no `pr` or `commit`")
        self.as_note()

    def as_note(self) -> Note:
        key = pr_patch(self.pr) if self.pr is not None else self.commit or f"{self.drift}{DRIFT}"
        saved_at = _aware(datetime.fromisoformat(self.saved_at)) if self.saved_at else None
        text = self.note.encode(errors="replace").decode()  # format 1 could hold bytes that were no text
        as_of = _aware(self.as_of) if self.as_of else saved_at
        return Note(key, self.status, text, saved_at, as_of, self.seen, self.was_culprit)


def drift_key(patch: str) -> str:
    return patch + DRIFT


def read_notes(db: Path, source: Source) -> dict[str, Note]:
    """A repository's notes by their keys, also those from before it was renamed."""
    return _notes(_file(db).read().values(), source)


def notes_table(db: Path, sources: Iterable[Source]) -> pl.DataFrame:
    rows = [
        {"repo": source.repo, "status": note.status, "note": note.note, "saved_at": note.saved_at}
        | _subject(note.key)
        for source in sources
        for note in read_notes(db, source).values()
    ]
    return pl.DataFrame(rows, _TABLE).sort("repo", "pr", "commit", "drift", nulls_last=True)


def save_note(db: Path, source: Source, note: Note, over: Note | None = None) -> None:
    """With `over`, the note that its writer was shown, it refuses to replace one that came since."""
    with _file(db).editing() as entries:
        stored = _notes(entries.values(), source).get(note.key)
        if over and stored and stored != over and (stored.status, stored.note) != (note.status, note.note):
            said = f": “{stored.note}”" if stored.note else ""
            raise SpeedstatsError(
                f"Not saved: someone has just marked this {stored.status}{said}. Save again to replace that."
            )
        for key, entry in list(entries.items()):
            if note.key in _notes([entry], source):
                del entries[key]
        saved_at = datetime.now(UTC).isoformat(timespec="seconds")
        fields = vars(note) | _subject(note.key) | {"repo": source.repo, "saved_at": saved_at}
        entries[f"{source.repo.casefold()}#{note.key.removeprefix('#')}"] = msgspec.convert(fields, _Entry)


def _notes(entries: Iterable[_Entry], source: Source) -> dict[str, Note]:
    names = {source.repo.casefold(), *source.former_names}
    own = sorted((entry for entry in entries if entry.repo.casefold() in names), key=lambda e: e.saved_at)
    return {note.key: note for note in map(_Entry.as_note, own)}


def _subject(key: str) -> dict[str, object]:
    if key.endswith(DRIFT):
        return {"drift": key.removesuffix(DRIFT)}
    return {"pr": int(key[1:])} if key.startswith("#") else {"commit": key}


def _aware(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _file(db: Path) -> Sidecar[_Entry]:
    # Notes on the bundled sample must not turn up in the database that replaces it.
    name = f"{db.name}.{'notes' if db.exists() else 'sample-notes'}.json"
    return Sidecar(db.with_name(name), _Entry, _FORMAT_VERSION)
