"""A small versioned JSON file beside the database, which is written without waiting for ingestion."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from filelock import FileLock, Timeout

from ingest.errors import SpeedstatsError

FORMAT_VERSION = 1

_LOCK_WAIT_S = 30
_Entry = TypeVar("_Entry")


class _Content(msgspec.Struct):
    format_version: int
    entries: Any = None  # checked only once the version is known to be ours


@dataclass(frozen=True)
class Sidecar(Generic[_Entry]):
    path: Path
    entry: type[_Entry]

    def read(self) -> dict[str, _Entry]:
        try:
            # The standard parser also takes the byte order marks and UTF-16 that an editor may save.
            content = msgspec.convert(json.loads(self.path.read_bytes()), _Content)
            if content.format_version > FORMAT_VERSION:
                raise SpeedstatsError(f"A newer speedstats wrote {self.path}. Upgrade speedstats to read it.")
            return msgspec.convert(content.entries, dict[str, self.entry])  # type: ignore[name-defined]
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise SpeedstatsError(f"Cannot read {self.path}: {error.strerror}.") from error
        except (ValueError, msgspec.ValidationError) as error:
            raise SpeedstatsError(
                f"{self.path} is damaged and was left as it is: {error}. Mend it, or restore a backup."
            ) from error

    @contextmanager
    def editing(self) -> Iterator[dict[str, _Entry]]:
        """The entries, which are saved if the block succeeds. Readers see the old file or the new one."""
        draft = self.path.with_name(f"{self.path.name}.new")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{self.path}.lock", timeout=_LOCK_WAIT_S):
                entries = self.read()
                yield entries
                with draft.open("w", encoding="utf-8") as file:
                    json.dump(msgspec.to_builtins(_Content(FORMAT_VERSION, entries)), file, indent=1)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self.path)
        except Timeout as error:
            raise SpeedstatsError(
                f"Another job is writing {self.path}. Try again when it is done."
            ) from error
        except OSError as error:
            raise SpeedstatsError(f"Cannot write {self.path}: {error.strerror}.") from error
