"""The replay's state at one event, so that new runs are judged without going through the old ones again."""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from speedstats.history.timeline import Timeline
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


def packed(checkpoint: Checkpoint) -> bytes:
    """As plain data and never a pickle, since a cache may come from a CI job that ran a stranger's code."""
    return msgspec.msgpack.encode(checkpoint, enc_hook=_from_numpy)


def unpacked(saved: bytes, timeline: Timeline) -> Checkpoint | None:
    """None unless the history still begins as it did."""
    try:
        checkpoint = msgspec.msgpack.decode(saved, type=Checkpoint, dec_hook=_to_numpy)
    except msgspec.DecodeError:
        return None
    return checkpoint if checkpoint.digest == digest_of(timeline, checkpoint.events) else None


def _from_numpy(array: Any) -> object:
    return array.item() if np.isscalar(array) else (array.dtype.str, array.shape, array.tobytes())


def _to_numpy(_: object, parts: Any) -> object:
    kind, shape, content = parts
    return np.frombuffer(content, kind).reshape(shape).copy()
