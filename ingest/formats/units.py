"""Tells from a printed unit what is measured, how it is stored, and which way is worse."""

import re
from functools import lru_cache
from typing import NamedTuple

from ingest.model import TIME

HIGHER, LOWER = 1, -1  # which way is worse
WORSE = {"lower": HIGHER, "smaller": HIGHER, "higher": LOWER, "bigger": LOWER}  # by which way is better

_MS_IN = {
    spelling: ms
    for ms, spellings in {
        1e-9: "ps picosecond",
        1e-6: "ns nsec nanosecond",
        1e-3: "us μs usec μsec microsecond",  # casefold() turns the micro sign into this Greek mu
        1.0: "ms msec millisecond",
        1e3: "s sec second",
        6e4: "min minute",
        3.6e6: "h hr hour",
    }.items()
    for spelling in spellings.split()
}
_BYTES_IN = {
    spelling: float(size)
    for power, name in enumerate(["", "kilo", "mega", "giga", "tera"])
    for spelling, size in [
        (f"{name[:1]}ib", 1024**power), (f"{name[:1]}b", 1000**power), (f"{name}byte", 1000**power)
    ]
}  # fmt: skip
_OPERATIONS = {"op", "operation", "it", "iter", "iteration", "call", "run", "loop", "step", "req", "request"}
_OPERATIONS |= {"query", "queries", "tx", "txn", "item", "sample", "frame", "msg", "event", "token", "i"}
_OPERATIONS |= {"elem", "element", "row", "record", "image", "img", "message", "transaction"}
_PER_SECOND = {"hz", "ops", "rps", "qps", "tps", "fps", "ips"}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_COSTS = {"alloc", "allocation", "malloc", "instruction", "instr", "cycle", "gas"}
_BIT_RATE = re.compile(r"[kKMG]?(?:bps|bits?/s(?:ec)?)|[KMG]b/s(?:ec)?")
_ASV_KIND = re.compile(r"(?P<s>time(?:raw)?_|Time(?:raw)?[A-Z_])|(?P<B>(?:peak)?mem_|(?:Peak)?Mem[A-Z_])")


class Unit(NamedTuple):
    """A printed number times `factor`, or for a rate `factor` over it, is a value in `name`."""

    metric: str
    name: str
    worse: int | None
    factor: float = 1.0
    rate: str | None = None

    @property
    def worse_as_printed(self) -> int | None:
        return LOWER if self.rate else self.worse


@lru_cache(maxsize=1024)
def unit_of(printed: str, worse: int | None = None) -> Unit:
    """Reads a printed unit. `worse` is a stated direction, which times and speeds ignore here."""
    printed = " ".join(printed.split())
    top, _, bottom = (part.strip() for part in printed.replace(" per ", "/").partition("/"))
    each, period = not bottom or _is_among(bottom, _OPERATIONS), _size(bottom, _MS_IN)
    if ms := _size(top, _MS_IN):
        return Unit(TIME, "ms", HIGHER, ms)
    for multiple, counted in ((1.0, top), (_MULTIPLES.get(top[:1]), top[1:].strip())):
        if multiple and not bottom and counted.casefold() in _PER_SECOND:
            return Unit(TIME, "ms", HIGHER, 1e3 / multiple, "ops/s" if counted == "ops" else counted)
        if multiple and period and (not top or _is_among(counted, _OPERATIONS)):
            return Unit(TIME, "ms", HIGHER, period / multiple, f"{counted or 'ops'}/s")
    if _BIT_RATE.fullmatch(printed):
        return own_unit(printed, LOWER)
    if (size := _size(top, _BYTES_IN)) and each:
        return Unit("memory" if bottom else "size", "B", worse or HIGHER, size)
    if size and period:  # one unit, or a fall from 1.1 GB/s to 900 MB/s would begin a new history
        return Unit("throughput", "MB/s", LOWER, size / period / 1e3)
    return own_unit(printed, worse or (HIGHER if each and _is_among(top, _COSTS) else None))


def own_unit(printed: str, worse: int | None) -> Unit:
    """Makes a metric that is named by its unit, and stored as printed."""
    return Unit("time (as printed)" if printed == TIME else printed, printed, worse)


def asv_unit(name: str) -> str | None:
    """Tells from the start of an asv function's name whether it measures seconds or bytes."""
    found = _ASV_KIND.match(name.partition("(")[0].rpartition(".")[2])
    return found and found.lastgroup


def is_known(printed: str) -> bool:
    return unit_of(printed).worse is not None


def _size(word: str, sizes: dict[str, float]) -> float | None:
    word = word.casefold()
    return sizes.get(word) or (sizes.get(word.removesuffix("s")) if len(word) > 3 else None)


def _is_among(word: str, words: set[str]) -> bool:
    return not words.isdisjoint({word.casefold(), word.casefold().removesuffix("s")})
