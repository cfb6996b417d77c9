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
    """A missing or damaged file loads as None. With no `path`, or on a read-only disk, nothing is kept."""

    path: Path | None = None

    def names(self) -> list[str]:
        return [file.name for file in self.path.glob("*")] if self.path else []

    def load(self, name: str, shape: type[_State]) -> _State | None:
        """Read what `save` wrote under this name, as an instance of `shape`."""
        if not self.path:
            return None
        with suppress(OSError):
            written = memoryview((self.path / name).read_bytes())
            checksum, content = written[:_CHECKSUM_BYTES], written[_CHECKSUM_BYTES:]
            if checksum == _checksum(name, content):
                return msgspec.msgpack.decode(content, type=shape, dec_hook=_decoded)
        return None

    def save(self, name: str, state: object) -> None:
        """Write plain data, arrays and frames as MessagePack.

        Pickle is not used: the cache may come from a stranger's CI job, and loading a pickle can run code.
        """
        if self.path:
            content = msgspec.msgpack.encode(state, enc_hook=_encoded)
            with suppress(OSError, SpeedstatsError):
                self.path.mkdir(parents=True, exist_ok=True)
                write_whole(self.path / name, _checksum(name, content) + content)

    def keep_only(self, names: Collection[str]) -> None:
        """Remove every file that is not in `names`, and the folders that other versions left beside this one.

        Those folders have the same name as this one up to the dot.
        """
        if self.path:
            for name in set(self.names()).difference(names):
                with suppress(OSError):
                    (self.path / name).unlink()
            for folder in set(self.path.parent.glob(f"{self.path.stem}*")) - {self.path}:
                shutil.rmtree(folder, ignore_errors=True)


def frame_bytes(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc(None, compression="lz4").getvalue()


def _checksum(name: str, content: bytes | memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(_CHECKSUM_BYTES)


def _encoded(value: Any) -> object:
    if isinstance(value, pl.DataFrame):
        return frame_bytes(value)
    return value.item() if isinstance(value, np.generic) else (value.dtype.str, value.shape, value.tobytes())


def _decoded(shape: object, encoded: Any) -> object:
    if shape is pl.DataFrame:
        return pl.read_ipc(encoded)
    dtype, lengths, content = encoded
    return np.frombuffer(content, dtype).reshape(lengths).copy()
