"""A small versioned JSON file beside the database, which is written without waiting for ingestion."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ingest.errors import SpeedstatsError

FORMAT_VERSION = 1

_LOCK_WAIT_S = 30


@dataclass(frozen=True)
class Sidecar:
    path: Path

    def read(self) -> dict[str, Any]:
        try:
            content = json.loads(self.path.read_bytes())
            version, entries = int(content["format_version"]), content["entries"]
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise SpeedstatsError(f"Cannot read {self.path}: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise self.damaged() from error
        if version > FORMAT_VERSION:
            raise SpeedstatsError(f"A newer speedstats wrote {self.path}. Upgrade speedstats to read it.")
        if not isinstance(entries, dict):
            raise self.damaged()
        return entries

    @contextmanager
    def editing(self) -> Iterator[dict[str, Any]]:
        """The entries, which are saved if the block succeeds. Readers see the old file or the new one."""
        draft = self.path.with_name(f"{self.path.name}.new")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{self.path}.lock", timeout=_LOCK_WAIT_S):
                entries = self.read()
                yield entries
                with draft.open("w", encoding="utf-8") as file:
                    json.dump({"format_version": FORMAT_VERSION, "entries": entries}, file, indent=1)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self.path)
        except Timeout as error:
            raise SpeedstatsError(
                f"Another job is writing {self.path}. Try again when it is done."
            ) from error
        except OSError as error:
            raise SpeedstatsError(f"Cannot write {self.path}: {error.strerror}.") from error

    def damaged(self) -> SpeedstatsError:
        return SpeedstatsError(f"{self.path} is damaged and was left as it is. Mend it, or restore a backup.")
