"""How result files and notes are laid out on the data branch. docs/team.md describes the format."""

import hashlib
import re
from datetime import datetime
from typing import Annotated, Any

import msgspec

from ingest.model import MAX_PR, ResultFile
from ingest.store.queries import FileId

RESULTS, FORGOTTEN, NOTES = "results", "forgotten", "notes"

_PATH = re.compile(r"(\w+)/([\w.-]+/[\w.-]+)/[0-9a-f]{2}/([0-9a-f]+)-(\d{1,10})\.json", re.ASCII)


class _SharedResult(msgspec.Struct, omit_defaults=True, kw_only=True):
    """A result file as it is stored. `order` keeps results that have no date in their order of arrival."""

    order: int
    commit: str | None = None
    branch: str | None = None
    measured_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    runner: str | None = None
    reimported: int = 0
    content: str
    checksum: str


def path_of(folder: str, file_id: FileId) -> str:
    """Spreads records over 256 folders, so that adding one rewrites only a short list of its neighbours."""
    repo, pr, key = file_id
    return f"{folder}/{repo}/{key[:2]}/{key}-{pr}.json"


def parse_path(path: str) -> tuple[str, FileId] | None:
    """Returns a record's top folder and its id, or None for any other file."""
    found = _PATH.fullmatch(path)
    return (found[1], (found[2], int(found[4]), found[3])) if found and int(found[4]) <= MAX_PR else None


def encode_result(file: ResultFile, order: int) -> bytes:
    record = _SharedResult(
        order=order, commit=file.commit, branch=file.branch, measured_at=file.measured_at, runner=file.runner,
        reimported=file.reimported, content=file.content.decode(), checksum=_checksum(file.content),
    )  # fmt: skip
    return msgspec.json.encode(record) + b"\n"


def decode_result(data: bytes, file_id: FileId) -> tuple[int, ResultFile]:
    """Returns the file after its `order`. Raises ValueError if the record is damaged."""
    record = msgspec.json.decode(data, type=_SharedResult)
    _verify(record.content.encode(), record.checksum)
    repo, pr, _ = file_id
    return record.order, ResultFile(
        repo=repo, pr=pr, content=record.content.encode(), commit=record.commit, branch=record.branch,
        measured_at=record.measured_at, runner=record.runner, reimported=record.reimported,
    )  # fmt: skip


def encode_note(entry: dict[str, Any]) -> tuple[str, bytes]:
    """Returns the path and content of one version of a note. The same version always has the same path."""
    data = msgspec.json.encode(entry, order="sorted") + b"\n"
    return path_of(NOTES, (entry["repo"], entry.get("pr") or 0, _checksum(data))), data


def decode_note(data: bytes, file_id: FileId) -> dict[str, Any]:
    """Raises ValueError if the record is damaged."""
    _verify(data, checksum=file_id[2])
    return msgspec.json.decode(data, type=dict[str, Any])


def _verify(data: bytes, checksum: str) -> None:
    if _checksum(data) != checksum:
        raise ValueError("it does not match its checksum")


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
