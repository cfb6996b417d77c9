"""Keep a small versioned JSON file beside the database, so that writing it never waits for ingestion."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from ingest.errors import SpeedstatsError
from ingest.whole_files import locked, write_whole

_LOCK_WAIT_S = 30
_Entry = TypeVar("_Entry")


class _Content(msgspec.Struct):
    format_version: int
    entries: dict[str, Any] = {}  # each is checked only once the version is known to be ours


@dataclass(frozen=True)
class JsonFile(Generic[_Entry]):
    path: Path
    entry: type[_Entry]  # it must also read the entries of each earlier version
    version: int = 1

    def read(self) -> dict[str, _Entry]:
        """Read the entries, forgiving what an edit by hand may leave: a number in quotes, or a null."""
        where, entries = "", {}
        try:
            # The standard parser also takes the byte order marks and UTF-16 that an editor may save.
            content = msgspec.convert(json.loads(self.path.read_bytes()), _Content, strict=False)
            if content.format_version > self.version:
                raise SpeedstatsError(f"A newer speedstats wrote {self.path}. Upgrade speedstats to read it.")
            for key, fields in content.entries.items():
                where = f" at {key!r}"
                if fields is not None:
                    given = {k: v for k, v in msgspec.convert(fields, dict).items() if v is not None}
                    entries[key] = msgspec.convert(given, self.entry, strict=False)
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise SpeedstatsError(f"Cannot read {self.path}: {error.strerror}.") from error
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            why = "it is not UTF-8" if isinstance(error, UnicodeDecodeError) else error
            raise SpeedstatsError(
                f"{self.path} is damaged{where} and was left as it is: {why}. Fix it, or restore a backup."
            ) from error
        return entries

    @contextmanager
    def editing(self) -> Iterator[dict[str, _Entry]]:
        """Yield the entries, and save any change if the block succeeds. Readers never see half a file."""
        with locked(self.path, _LOCK_WAIT_S):
            entries = self.read()
            before = msgspec.to_builtins(entries)
            yield entries
            if (after := msgspec.to_builtins(entries)) != before:
                content = {"format_version": self.version, "entries": after}
                write_whole(self.path, json.dumps(content, indent=1).encode())
