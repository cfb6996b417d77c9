"""Read and save people's statuses and notes. They cannot be rebuilt, so they have a small file of their own.

A note's key is a patch, which stands for its verdict and its regression. Any other finding has a patch and
its kind as its key, such as "#12 drift".
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from ingest.errors import SpeedstatsError
from ingest.store.columns import TIME, Source
from speedstats.history.frames import pr_patch
from speedstats.history.json_file import JsonFile


class Status(StrEnum):
    NEW = "new"
    EXPECTED = "expected"
    INVESTIGATING = "investigating"
    FIXED = "fixed"
    NOT_REAL = "not real"


STATUSES = [status.value for status in Status]
ACCEPTED = (Status.EXPECTED, Status.NOT_REAL)  # a slower patch with such a status passes `report --check`
SETTLED = (*ACCEPTED, Status.FIXED)
KEYED_KINDS = ("drift", "improvement", "environment")  # the findings whose kind is part of their key

_FORMAT_VERSION = 3
_NEVER = datetime.min.replace(tzinfo=UTC)
_TABLE = pl.Schema({
    "repo": pl.String, "pr": pl.Int64, "status": pl.String, "note": pl.String, "saved_at": TIME,
    "commit": pl.String, "drift": pl.String, "kind": pl.String,
})  # fmt: skip


@dataclass(frozen=True)
class Note:
    key: str
    status: str = Status.NEW.value  # a file that was edited by hand may have any
    note: str = ""
    saved_at: datetime | None = None
    as_of: datetime | None = None  # the time of the newest run that was stored then
    seen: dict[str, float] | None = None  # how much worse each benchmark was then, in per cent
    was_culprit: bool = False  # a change was blamed on the patch then


class _StoredNote(msgspec.Struct, omit_defaults=True):
    """A note in the file. Format 1 has the first five fields, with a `pr`. Format 2 lacks only `kind`."""

    repo: str
    pr: int | None = None
    status: str = Status.NEW.value
    note: str = ""
    saved_at: str = ""
    commit: str | None = None
    drift: str | None = None  # a drift has its patch here, in place of `pr` or `commit`
    as_of: datetime | None = None
    seen: dict[str, float] | None = None
    was_culprit: bool = False
    kind: str | None = None

    def __post_init__(self) -> None:
        if self.pr is None and not self.commit and not self.drift:
            raise ValueError("it names no `pr` or `commit`")
        self.as_note()  # which checks the date

    def as_note(self) -> Note:
        patch = self.drift or (str(self.commit) if self.pr is None else pr_patch(self.pr))
        saved_at = _aware(datetime.fromisoformat(self.saved_at)) if self.saved_at else None
        text = self.note.encode(errors="replace").decode()  # format 1 could hold bytes that were no text
        as_of = _aware(self.as_of) if self.as_of else saved_at
        key = note_key(patch, "drift" if self.drift else self.kind)
        return Note(key, self.status, text, saved_at, as_of, self.seen, self.was_culprit)

    def name(self) -> str:
        """Give its key in the file."""
        return f"{self.repo.casefold()}#{self.as_note().key.removeprefix('#')}"

    def recency(self) -> tuple[datetime, bytes]:
        """Order the versions of a note. Their content breaks a tie, so that all machines agree."""
        return self.as_note().saved_at or _NEVER, msgspec.json.encode(self, order="sorted")


def note_key(patch: str, kind: str | None) -> str:
    return f"{patch} {kind}" if kind in KEYED_KINDS else patch


def split_key(key: str) -> tuple[str, str | None]:
    patch, _, kind = key.rpartition(" ")
    return (patch, kind) if kind in KEYED_KINDS else (key, None)


def read_notes(db: Path, source: Source) -> dict[str, Note]:
    """Read a repository's notes, the oldest first, also those from before it was renamed."""
    return _notes(_file(db).read().values(), source)


def notes_table(db: Path, sources: Iterable[Source]) -> pl.DataFrame:
    rows = [
        {"repo": source.repo, "status": note.status, "note": note.note, "saved_at": note.saved_at}
        | _key_fields(note.key)
        for source in sources
        for note in read_notes(db, source).values()
    ]
    return pl.DataFrame(rows, _TABLE).sort("repo", "pr", "commit", "drift", "kind", nulls_last=True)


def save_note(db: Path, source: Source, note: Note, shown_text: str | None = None) -> Note:
    """Save a note, and return it as saved.

    `shown_text` is the text that its writer started from. If someone has saved another since, both are kept.
    """
    with _file(db).editing() as entries:
        stored = _notes(entries.values(), source).get(note.key, Note(note.key))
        if shown_text not in (None, stored.note) and stored.note not in note.note:
            note = replace(note, note=f"{stored.note}\n\n{note.note}".strip())
        # Syncing keeps the newest version, so this must be the newest even if our clock is behind.
        saved_at = max(datetime.now(UTC), (stored.saved_at or _NEVER) + timedelta(microseconds=1))
        for name in [name for name, entry in entries.items() if note.key in _notes([entry], source)]:
            del entries[name]
        fields = vars(note) | _key_fields(note.key) | {"repo": source.repo, "saved_at": saved_at.isoformat()}
        entry = msgspec.convert(fields, _StoredNote)
        entries[entry.name()] = entry
    return entry.as_note()


def stored_notes(db: Path) -> list[dict[str, Any]]:
    """Give every note as plain JSON, for `merge_notes` on another machine."""
    return [msgspec.to_builtins(entry) for entry in _file(db, is_sample=False).read().values()]


def merge_notes(db: Path, others: Iterable[dict[str, Any]]) -> int:
    """Take in notes from another machine, keep the newest version of each, and count those that changed."""
    try:
        offered = msgspec.convert(list(others), list[_StoredNote])
    except msgspec.ValidationError as error:
        raise SpeedstatsError(f"A shared note is damaged, so none was taken in: {error}.") from error
    with _file(db, is_sample=False).editing() as entries:
        ours, newest = _newest(entries.values()), _newest([*entries.values(), *offered])
        if changed := sum(entry != ours.get(name) for name, entry in newest.items()):
            entries.clear()
            entries.update(newest)
    return changed


def _newest(entries: Iterable[_StoredNote]) -> dict[str, _StoredNote]:
    return {entry.name(): entry for entry in sorted(entries, key=_StoredNote.recency)}


def _notes(entries: Iterable[_StoredNote], source: Source) -> dict[str, Note]:
    names = {source.repo.casefold(), *source.former_names}
    own = (entry.as_note() for entry in entries if entry.repo.casefold() in names)
    return {note.key: note for note in sorted(own, key=lambda note: note.saved_at or _NEVER)}


def _key_fields(key: str) -> dict[str, object]:
    """Spell a key out as the `pr`, `commit`, `drift` and `kind` of the file and the public table."""
    patch, kind = split_key(key)
    if kind == "drift":
        return {"drift": patch, "kind": kind}
    return {"pr": int(patch[1:]), "kind": kind} if patch.startswith("#") else {"commit": patch, "kind": kind}


def _aware(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _file(db: Path, is_sample: bool | None = None) -> JsonFile[_StoredNote]:
    # Notes on the bundled sample must not turn up in the database that replaces it.
    is_sample = not db.exists() if is_sample is None else is_sample
    name = f"{db.name}.{'sample-notes' if is_sample else 'notes'}.json"
    return JsonFile(db.with_name(name), _StoredNote, _FORMAT_VERSION)
