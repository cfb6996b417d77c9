"""What one analysis saves for the next, so that a new run is judged without going through the old ones."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from speedstats.history.changes import Hindsight, look_back
from speedstats.history.timeline import Timeline
from speedstats.history.tracks import Track
from speedstats.stats.arrays import Floats
from speedstats.stats.replay import Replay


@dataclass(frozen=True)
class Checkpoint:
    events: int  # how many it has been through
    digest: str  # of all that those rest on
    replay: Replay
    findings: Floats


def digest_of(timeline: Timeline, events: int) -> str:
    """Changes with anything that the replay reads in its first events: an edit, a late run, a setting."""
    digest = hashlib.sha256()
    for frame in timeline.read_by(timeline.events.head(events)):
        digest.update(frame.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()


def recalled(saved: bytes, tracks: Sequence[Track], merges: pl.DataFrame) -> tuple[Hindsight, bytes]:
    """Hindsight, and the same to save. It is worked out again only if the main line is not what it was."""
    figures = [(t.runner, t.timed, t.benchmarks.rows(), t.run_ids, t.course, t.convicted) for t in tracks]
    digest = hashlib.sha256(packed([figures, merges.hash_rows().to_numpy()])).digest()
    if saved.startswith(digest):
        with suppress(msgspec.DecodeError, pl.exceptions.PolarsError):
            frames = msgspec.msgpack.decode(saved[len(digest) :], type=list[bytes])
            return Hindsight(*map(pl.read_ipc, frames)), saved
    found = look_back(tracks, merges)
    return found, digest + packed([frame.write_ipc(None).getvalue() for frame in vars(found).values()])


def packed(state: object) -> bytes:
    """As plain data and never a pickle, since a cache may come from a CI job that ran a stranger's code."""
    return msgspec.msgpack.encode(state, enc_hook=_from_numpy)


def unpacked(saved: bytes, timeline: Timeline) -> Checkpoint | None:
    """None unless the history still begins as it did."""
    try:
        checkpoint = msgspec.msgpack.decode(saved, type=Checkpoint, dec_hook=_to_numpy)
    except msgspec.DecodeError:
        return None
    return checkpoint if checkpoint.digest == digest_of(timeline, checkpoint.events) else None


def _from_numpy(array: Any) -> object:
    return array.item() if isinstance(array, np.generic) else (array.dtype.str, array.shape, array.tobytes())


def _to_numpy(_: object, parts: Any) -> object:
    kind, shape, content = parts
    return np.frombuffer(content, kind).reshape(shape).copy()
