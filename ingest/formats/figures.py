"""Reads a printed figure: what its unit measures, its value and spread, and how finely it was printed."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from ingest.model import TIME, is_usable

HIGHER, LOWER = 1, -1  # which way is worse
NOT_MEASURED = {"", "n/a", "na", "n.a.", "-", "--", "---", "–", "—", "...", "none", "null", "skipped"}

_TIME_UNITS = {
    1e-9: "ps picosecond",
    1e-6: "ns nsec nanosecond",
    1e-3: "us μs usec μsec microsecond",  # casefold() turns the micro sign into this Greek mu
    1.0: "ms msec millisecond",
    1e3: "s sec second",
    6e4: "min minute",
    3.6e6: "h hr hour",
}
_MS_IN = {spelling: ms for ms, spellings in _TIME_UNITS.items() for spelling in spellings.split()}
_BYTES_IN = {
    spelling: float(base**power)
    for power, prefix in enumerate(["", "kilo", "mega", "giga", "tera"])
    for spelling, base in [(f"{prefix[:1]}ib", 1024), (f"{prefix[:1]}b", 1000), (f"{prefix}byte", 1000)]
}
_OPERATIONS = {"op", "operation", "it", "iter", "iteration", "call", "run", "loop", "step", "req", "request"}
_OPERATIONS |= {"query", "queries", "tx", "txn", "item", "sample", "frame", "msg", "event", "token", "i"}
_OPERATIONS |= {"elem", "element", "row", "record", "image", "img", "message", "transaction"}
_PER_SECOND = {"hz", "ops", "rps", "qps", "tps", "fps", "ips"}
_COSTS = {"alloc", "allocation", "malloc", "instruction", "instr", "cycle", "gas"}
_BIT_RATE = re.compile(r"[kKMG]?(?:bps|bits?/s(?:ec)?)|[KMG]b/s(?:ec)?")
_ASV_KIND = re.compile(r"(?P<s>time(?:raw)?_|Time(?:raw)?[A-Z_])|(?P<B>(?:peak)?mem_|(?:Peak)?Mem[A-Z_])")
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
# benchstat prints these with the unit in the heading: 33.83µ under sec/op.
_PREFIXES = _MULTIPLES | {"T": 1e12, "p": 1e-12, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "m": 1e-3}
_PREFIXES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}

_SEPARATOR = re.compile(r"[, _'’]")
_NUMBER = r"(?:[1-9]\d{0,2}(?:[, _'’]\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
_UNIT = r"[^\W\d_]+(?: ?/ ?[^\W\d_]+| per [^\W\d_]+| [^\W\d_]+/[^\W\d_]+)?|/[^\W\d_]+|%"
_PLUS_MINUS = r"(?:±|\+/-|\+-) *+"
_VALUE = re.compile(
    rf"[~≈]? ?(?P<number>{_NUMBER}) ?"
    rf"(?:(?P<unit>{_UNIT})|(?P<spread>{_PLUS_MINUS}{_NUMBER} ?%?) ?(?P<late_unit>{_UNIT})?)?(?P<rest>.*)"
)
_SPREAD = re.compile(rf"(?:[ (\[]*(?:{_PLUS_MINUS}|(stddev: )))?({_NUMBER}) ?({_UNIT})?")
_ASIDE = re.compile(r" ?(?:$|[(\[±]|\+/?-|[-+−][\d.]+ ?%)")  # may follow a value
_CLOCK_TIME = re.compile(r"(?=\d+ ?[hm])(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(\d+)(\.\d+)? ?s\b")
_GO_FIGURES = re.compile(
    r"(?=.*/op\b|\S+ \S+/)\d[\d.,e+-]* [^\W\d]\S*(?: (?:[-+]?[\d.,e+-]+|NaN|\+Inf) [^\s\d(±]\S*)+"
)


class UnreadableError(ValueError):
    """A cell holds something that cannot be read. The message says why."""


class Unit(NamedTuple):
    """A printed number times `factor`, or for a rate `factor` over it, is a value in the unit `name`."""

    metric: str
    name: str
    worse: int | None
    factor: float = 1.0
    rate: str | None = None


class Figure(NamedTuple):
    """All three numbers are in `unit.name`. `resolution` is what the last digit is worth, if rounded."""

    unit: Unit
    value: float
    spread: float | None = None
    resolution: float | None = None


@lru_cache(maxsize=1024)
def unit_of(printed: str, is_own_metric: bool = False) -> Unit:
    """Tells what a printed unit measures. A metric of its own is named by its unit, and stored as printed."""
    printed = " ".join(printed.split())
    own = Unit("time (as printed)" if printed == TIME else printed, printed, None)
    if is_own_metric:
        usual = unit_of(printed)
        return own._replace(worse=LOWER if usual.rate else usual.worse)
    top, _, bottom = (part.strip() for part in printed.replace(" per ", "/").partition("/"))
    is_per_operation, period = not bottom or _is_among(bottom, _OPERATIONS), _size(bottom, _MS_IN)
    if ms := _size(top, _MS_IN):
        return Unit(TIME, "ms", HIGHER, ms)
    for multiple, counted in ((1.0, top), (_MULTIPLES.get(top[:1]), top[1:].strip())):
        if multiple and not bottom and counted.casefold() in _PER_SECOND:
            return Unit(TIME, "ms", HIGHER, 1e3 / multiple, "ops/s" if counted == "ops" else counted)
        if multiple and period and (not top or _is_among(counted, _OPERATIONS)):
            return Unit(TIME, "ms", HIGHER, period / multiple, f"{counted or 'ops'}/s")
    if _BIT_RATE.fullmatch(printed):
        return own._replace(worse=LOWER)
    if (size := _size(top, _BYTES_IN)) and is_per_operation:
        return Unit("memory" if bottom else "size", "B", HIGHER, size)
    if size and period:  # one unit, or a fall from 1.1 GB/s to 900 MB/s would begin a new history
        return Unit("throughput", "MB/s", LOWER, size / period / 1e3)
    return own._replace(worse=HIGHER) if is_per_operation and _is_among(top, _COSTS) else own


def is_known_unit(printed: str) -> bool:
    return unit_of(printed).worse is not None


def _size(word: str, sizes: dict[str, float]) -> float | None:
    word = word.casefold()
    return sizes.get(word) or (sizes.get(word.removesuffix("s")) if len(word) > 3 else None)


def _is_among(word: str, words: set[str]) -> bool:
    return word.casefold() in words or word.casefold().removesuffix("s") in words


def figure(number: str, unit: Unit, spread: str | float | None = None) -> Figure:
    """Reads a number in a known unit. The number is given as text, which shows its last digit."""
    digits = _SEPARATOR.sub("", number)
    try:
        printed = float(digits)
        value = unit.factor / printed if unit.rate else unit.factor * printed
    except (ValueError, ZeroDivisionError):
        printed = value = -1.0
    if printed and not is_usable(value):
        raise UnreadableError(f"{digits[:40]!r} is negative or out of range, so it is no {unit.metric}")
    slope = value / printed if unit.rate else unit.factor  # how far the value moves with the printed number
    digit = last_digit(digits)
    is_count = unit.metric != TIME and unit.factor == digit == 1
    resolution = slope * digit if is_usable(slope * digit) and not is_count else None
    return Figure(unit, abs(value), spread_of(spread, unit, value, slope), resolution)


def last_digit(number: str) -> float:
    """Returns what the last digit of a printed number is worth."""
    mantissa, _, exponent = number.lower().partition("e")
    return (float(f"1e{exponent}") if exponent else 1.0) * 10.0 ** -len(mantissa.partition(".")[2])


def spread_of(spread: str | float | None, unit: Unit, value: float, slope: float) -> float | None:
    """Converts a spread: a number in the figure's unit, or text such as `± 3`, `+/- 2%` or `stddev: 0.01`."""
    if isinstance(spread, str):
        if not (found := _SPREAD.match(spread)):
            return None
        is_stddev, number, printed_unit = found.groups()
        spread = float(number if number.isdecimal() else _SEPARATOR.sub("", number))
        if printed_unit == "%":
            slope = value / 100
        elif is_stddev and unit.rate:  # pytest-benchmark's is in seconds, beside iter/sec
            slope = 1e3
        elif printed_unit and (own := unit_of(printed_unit)).metric == unit.metric and not own.rate:
            slope = own.factor
    width = spread and spread * slope
    return width if width == 0 or (width and is_usable(width)) else None


def figures(text: str, default_unit: str | None = None, spread: str | float | None = None) -> list[Figure]:
    """Reads a cell without markup: one figure, none for `N/A`, or several as Go prints them."""
    if text.casefold() in NOT_MEASURED:
        return []
    if _GO_FIGURES.fullmatch(text):
        numbers = dict(go_pairs(text))
        units = go_units(tuple(numbers))
        return [figure(number, units[printed]) for printed, number in numbers.items() if number[0].isdigit()]
    if clock := _CLOCK_TIME.match(text):
        hours, minutes, seconds, decimals = clock.groups("")
        whole_seconds = 3600 * int(hours or 0) + 60 * int(minutes or 0) + int(seconds)
        text = f"{whole_seconds}{decimals} s{text[clock.end() :]}"
    found = _VALUE.fullmatch(text)
    if not found and text[0] in "+-−" and _VALUE.fullmatch(text[1:]):
        raise UnreadableError(f"{text!r} is a difference, from which no value can be told")
    if not found or not _ASIDE.match(found["rest"]):
        raise UnreadableError(f"{text!r} is not one positive number with its unit")
    printed = found["unit"] or found["late_unit"]
    if printed and printed not in _PREFIXES:
        unit = unit_of(printed)
    elif default_unit and (printed != "m" or "/" in default_unit):  # under seconds, `2m` may be minutes
        unit, multiple = unit_of(default_unit), _PREFIXES.get(printed, 1)
        unit = unit._replace(factor=unit.factor / multiple if unit.rate else unit.factor * multiple)
    else:
        raise UnreadableError(f"{text!r} has no unit")
    return [figure(found["number"], unit, found["spread"] or spread or found["rest"])]


def go_pairs(text: str) -> list[tuple[str, str]]:
    """Returns the units and numbers that take turns in Go's line. A custom metric may be negative or NaN."""
    words = text.split()
    return list(zip(words[1::2], words[::2], strict=False))


@lru_cache(maxsize=1024)
def go_units(printed_units: tuple[str, ...]) -> dict[str, Unit]:
    """Reads the units of one line of Go, in which a second time, such as ns/item, is a metric of its own."""
    units: dict[str, Unit] = {}
    for printed in printed_units:
        is_taken = any(unit_of(printed).metric == other.metric for other in units.values())
        units[printed] = unit_of(printed, is_own_metric=is_taken)
    return units


def without_go_unit(name: str, value: str) -> str:
    """Returns `NAME` for `NAME - ns/op`, as github-action-benchmark may call each figure of Go."""
    whole, _, unit = name.rpartition(" - ")
    return whole if whole and value.split()[-1:] == [unit] else name


def split_aggregate(name: str, names: Collection[str]) -> tuple[str, str | None]:
    """Takes `NAME_median` apart, if it is one of the aggregates that Google Benchmark gives together."""
    whole, _, kind = name.rpartition("_")
    is_aggregate = kind in ("mean", "median", "stddev", "cv") and f"{whole}_stddev" in names
    return (whole, kind) if is_aggregate else (name, None)


def asv_unit(name: str) -> str | None:
    """Tells from the start of an asv function's name whether it measures seconds or bytes."""
    found = _ASV_KIND.match(name.partition("(")[0].rpartition(".")[2])
    return found and found.lastgroup
