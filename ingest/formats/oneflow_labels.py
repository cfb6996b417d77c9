"""Tells which benchmark a line of OneFlow's speed test is about."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from ingest.model import Benchmark

_USUAL_IMAGE = (3, 224, 224)
BACKWARD_ON = "backward is enabled"
_READABLE = {"backward is disabled": "forward only"}
_MAX_LABELS_CHARS = 1000

_LABEL = re.compile(r"(?:[^,\[\]()]++|\[[^\[\]]*+\]|\([^()]*+\))++")
_SHAPE = re.compile(r"input_shape ?= ?[\[(] ?(\d{1,9}(?: ?, ?\d{1,9})*),? ?[\])]")
_COUNT = re.compile(r"(world[ _]size|num_workers) ?= ?(\d{1,9})")


@lru_cache(maxsize=4096)
def benchmark_of(model: str, labels: str) -> Benchmark | None:
    """None if the labels are broken, as when another process wrote into the line."""
    if len(labels) > _MAX_LABELS_CHARS or labels.count("[") != labels.count("]"):
        return None
    found = Benchmark(model)
    details = set()
    for label in map(str.strip, _LABEL.findall(labels)):
        if shape := _SHAPE.fullmatch(label):
            batch_size, *item = map(int, shape[1].split(","))
            found = replace(found, batch_size=batch_size)
            details.add(_item_shape(tuple(item)))
        elif count := _COUNT.fullmatch(label):
            size = int(count[2])
            found = (
                replace(found, num_workers=size) if "workers" in label else replace(found, world_size=size)
            )
        elif label == "ddp":
            found = replace(found, mode="ddp")
        elif label != BACKWARD_ON:
            details.add(_READABLE.get(label, label))
    return replace(found, details=tuple(sorted(details - {""})))


def _item_shape(sizes: tuple[int, ...]) -> str:
    if sizes == _USUAL_IMAGE:
        return ""
    if len(sizes) == len(_USUAL_IMAGE) and sizes[0] == _USUAL_IMAGE[0]:
        return f"{sizes[1]}×{sizes[2]}"
    return f"input {'×'.join(map(str, sizes))}" if sizes else "scalar input"


def unlabelled_ddp(printed: Sequence[tuple[Benchmark | None, str]]) -> list[int]:
    """The places, among a run's benchmarks and their labels, that are DDP without saying so.

    For some days of 2021 (PR 6084) the script went down the batch sizes twice, with `backward is
    enabled` and nothing else both times. The second descent was DDP. Looking for the descent, not for
    repeats, still finds it when a benchmark of the first one crashed.
    """
    sizes = defaultdict(list)
    for place, (benchmark, labels) in enumerate(printed):
        if benchmark and benchmark.mode == "ddp":
            return []
        if benchmark and benchmark.batch_size and BACKWARD_ON in labels:
            sizes[benchmark.model, benchmark.details].append((place, benchmark.batch_size))
    places = []
    for series in sizes.values():
        restarts = [after[0] for before, after in pairwise(series) if after[1] >= before[1]]
        if len(restarts) == 1 and len({size for _, size in series}) < len(series):
            places += [place for place, _ in series if place >= restarts[0]]
    return places
