"""Keep what an analysis derived in a folder of checksummed files, any of which may be lost at any time."""

import shutil
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from ingest.errors import SpeedstatsError
from ingest.whole_files import write_whole

_State = TypeVar("_State")
_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class CacheFolder:
    """A missing or damaged file reads as None. With no `path`, or on a read-only disk, nothing is kept."""

    path: Path | None = None

    def names(self) -> set[str]:
        return {file.name for file in self.path.glob("*")} if self.path else set()

    def read(self, name: str) -> bytes | None:
        with suppress(OSError):
            written = (self.path / name).read_bytes() if self.path else b""
            content = written[_CHECKSUM_BYTES:]
            if written.startswith(_checksum(name, content)):
                return content
        return None

    def write(self, name: str, content: bytes) -> None:
        with suppress(OSError, SpeedstatsError):
            if self.path:
                self.path.mkdir(parents=True, exist_ok=True)
                write_whole(self.path / name, _checksum(name, content) + content)

    def load(self, name: str, shape: type[_State]) -> _State | None:
        content = self.read(name)
        return None if content is None else msgspec.msgpack.decode(content, type=shape, dec_hook=_decoded)

    def save(self, name: str, state: object) -> None:
        """Write plain data, arrays and frames. A pickle could run code that a stranger's CI job left."""
        if self.path:
            self.write(name, msgspec.msgpack.encode(state, enc_hook=_encoded))

    def keep_only(self, names: Collection[str]) -> None:
        for name in self.names().difference(names):
            with suppress(OSError):
                Path(self.path or "", name).unlink()

    def remove_older_versions(self) -> None:
        """Remove the folders whose names differ only after the first dot, which other code wrote."""
        if self.path:
            for folder in set(self.path.parent.glob(f"{self.path.stem}*")) - {self.path}:
                shutil.rmtree(folder, ignore_errors=True)


def frame_bytes(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc(None, compression="lz4").getvalue()


def _checksum(name: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(_CHECKSUM_BYTES)


def _encoded(value: Any) -> object:
    if isinstance(value, pl.DataFrame):
        return frame_bytes(value)
    return value.item() if isinstance(value, np.generic) else (value.dtype.str, value.shape, value.tobytes())


def _decoded(shape: object, encoded: Any) -> object:
    if shape is pl.DataFrame:
        return pl.read_ipc(encoded)
    kind, lengths, content = encoded
    return np.frombuffer(content, kind).reshape(lengths).copy()
