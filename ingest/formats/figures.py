"""Reads a printed figure: its value in the stored unit, its spread, and how finely it was printed."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ingest.formats.units import Unit, own_unit, unit_of
from ingest.model import TIME, Benchmark, Measurement, is_time

_NOTHING = {"", "n/a", "na", "n.a.", "-", "--", "---", "–", "—", "...", "none", "null", "skipped"}
# As benchstat prints them, with the unit in the heading: 33.83µ under sec/op.
_PREFIXES = {"p": 1e-12, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_PREFIXES |= {"T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}

_SEPARATOR = re.compile(r"[, _'’]")
_NUMBER = r"(?:[1-9]\d{0,2}(?:[, _'’]\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
_UNIT = r"[^\W\d_]+(?: ?/ ?[^\W\d_]+| per [^\W\d_]+| [^\W\d_]+/[^\W\d_]+)?|/[^\W\d_]+|%"
_PLUS_MINUS = r"(?:±|\+/-|\+-) *+"
_VALUE = re.compile(
    rf"[~≈]? ?(?P<number>{_NUMBER}) ?"
    rf"(?:(?P<unit>{_UNIT})|(?P<spread>{_PLUS_MINUS}{_NUMBER} ?%?) ?(?P<late_unit>{_UNIT})?)?(?P<rest>.*)"
)
_SPREAD = re.compile(
    rf"(?:[ (\[]*(?:{_PLUS_MINUS}|(?P<stddev>stddev: )))?(?P<number>{_NUMBER}) ?(?P<unit>{_UNIT})?"
)
_ASIDE = re.compile(r" ?(?:$|[(\[±]|\+/?-|[-+−][\d.]+ ?%)")  # may follow a value
_COMPOUND = re.compile(r"(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(\d+(?:\.\d+)?) ?s\b")
_GO_PAIRS = re.compile(
    r"(?=.*/op\b|\S+ \S+/)\d[\d.,e+-]* [^\W\d]\S*(?: (?:[-+]?[\d.,e+-]+|NaN|\+Inf) [^\s\d(±]\S*)+"
)


class UnreadableError(ValueError):
    """Text that holds something, but not a figure. The message says why."""


class Figure(NamedTuple):
    """All three numbers are in `unit.name`. `resolution` is what the last digit is worth; a count has none."""

    unit: Unit
    value: float
    spread: float | None = None
    resolution: float | None = None


def figure(number: str, unit: Unit, spread: str | float | None = None) -> Figure:
    """Reads a number in a known unit. It is given as text, which shows its last digit."""
    digits = _SEPARATOR.sub("", number)
    try:
        printed = float(digits)
        value = unit.factor / printed if unit.rate else unit.factor * printed
    except (ValueError, ZeroDivisionError):
        value = -1.0
    if (value and not is_time(value)) or (unit.rate and not value):
        raise UnreadableError(
            f"{digits[:40]!r} is not a usable {unit.metric}: it is negative or out of range"
        )
    slope = value / printed if unit.rate else unit.factor  # how far the value moves with the printed number
    digit = last_digit(digits)
    is_count = unit.metric != TIME and unit.factor == digit == 1
    resolution = slope * digit if is_time(slope * digit) and not is_count else None
    return Figure(unit, abs(value), spread_of(spread, unit, value, slope), resolution)


def last_digit(number: str) -> float:
    """Gives what the last digit of a printed number is worth."""
    mantissa, _, exponent = number.lower().partition("e")
    return (float(f"1e{exponent}") if exponent else 1.0) * 10.0 ** -len(mantissa.partition(".")[2])


def spread_of(said: str | float | None, unit: Unit, value: float, slope: float) -> float | None:
    """Converts a spread: a number in the figure's unit, or text such as `± 3`, `+/- 2%` or `stddev: 0.01`."""
    if not isinstance(said, str):
        width = said and said * slope
    elif found := _SPREAD.match(said):
        number, own = float(_SEPARATOR.sub("", found["number"])), unit_of(found["unit"] or "")
        if found["unit"] == "%":
            width = value * number / 100
        elif found["stddev"] and unit.rate:  # pytest-benchmark's, in seconds beside iter/sec
            width = number * 1e3
        else:
            width = number * (own.factor if own.metric == unit.metric and not own.rate else slope)
    else:
        return None
    return width if width == 0 or (width and is_time(width)) else None


def figures(text: str, default_unit: str | None = None, worse: int | None = None) -> list[Figure]:
    """Reads a plain cell: one figure, none for `N/A`, or several as Go prints them."""
    if text.casefold() in _NOTHING:
        return []
    if _GO_PAIRS.fullmatch(text):
        return _go_figures(text.split(), worse)
    compound = _COMPOUND.match(text)
    if compound and (compound[1] or compound[2]):
        minutes, rest = int(compound[1] or 0) * 60 + int(compound[2] or 0), text[compound.end() :]
        whole, dot, decimals = compound[3].partition(".")
        number, printed, spread = f"{minutes * 60 + int(whole)}{dot}{decimals}", "s", rest
    elif found := _VALUE.fullmatch(text):
        number, rest = found["number"], found["rest"]
        printed, spread = found["unit"] or found["late_unit"], found["spread"] or rest
    elif text[0] in "+-−" and _VALUE.fullmatch(text[1:]):
        raise UnreadableError(f"{text!r} is a difference, from which no value can be told")
    else:
        raise UnreadableError(f"{text!r} is not a positive number")
    if not _ASIDE.match(rest):
        raise UnreadableError(f"{text!r} is not one number with its unit")
    # Under a heading of plain seconds, `2m` is more likely minutes than thousandths.
    if default_unit and (not printed or (printed in _PREFIXES and (printed != "m" or "/" in default_unit))):
        unit, multiple = unit_of(default_unit, worse), _PREFIXES.get(printed, 1)
        unit = unit._replace(factor=unit.factor / multiple if unit.rate else unit.factor * multiple)
    elif not printed or printed in _PREFIXES:
        raise UnreadableError(f"{text!r} has no unit; set `unit` in the format")
    else:
        unit = unit_of(printed, worse)
    return [figure(number, unit, spread)]


def _go_figures(words: list[str], worse: int | None) -> list[Figure]:
    """Reads numbers and units in turn. A custom metric may be negative or NaN, and is then left out."""
    pairs = dict(zip(words[1::2], words[::2], strict=False))
    return [
        figure(pairs[printed], unit)
        for printed, unit in go_units(tuple(pairs), worse).items()
        if not pairs[printed].startswith(("-", "+", "N"))
    ]


@lru_cache(maxsize=1024)
def go_units(printed_units: tuple[str, ...], worse: int | None = None) -> dict[str, Unit]:
    """Reads the units of one line of Go, in which a second time, such as ns/item, is a metric of its own."""
    units: dict[str, Unit] = {}
    for printed in printed_units:
        unit = unit_of(printed, worse)
        is_taken = any(unit.metric == other.metric for other in units.values())
        units[printed] = own_unit(printed, unit.worse_as_printed) if is_taken else unit
    return units


def without_go_unit(name: str, value: str) -> str:
    """Gives `NAME` for `NAME - ns/op`, as github-action-benchmark may call each figure of Go."""
    whole, _, unit = name.rpartition(" - ")
    return whole if whole and value.split()[-1:] == [unit] else name


def split_aggregate(name: str, names: Collection[str]) -> tuple[str, str | None]:
    """Takes `NAME_median` apart, if it is one of the aggregates that Google Benchmark gives together."""
    whole, _, kind = name.rpartition("_")
    is_aggregate = kind in ("mean", "median", "stddev", "cv") and f"{whole}_stddev" in names
    return (whole, kind) if is_aggregate else (name, None)


def measurement(benchmark: Benchmark, found: Figure, base: Figure | None = None) -> Measurement:
    """Makes the figure a measurement of this benchmark, in the figure's metric."""
    return Measurement(
        in_unit(benchmark, found.unit),
        found.value,
        found.spread,
        max(found.resolution or 0, base.resolution or 0) or None if base else found.resolution,
        base.value if base else None,
        base.spread if base else None,
    )


@lru_cache(maxsize=2**16)  # a history then holds each benchmark once, with its name worked out once
def in_unit(benchmark: Benchmark, unit: Unit) -> Benchmark:
    return replace(benchmark, metric=unit.metric, unit=unit.name, worse=unit.worse, rate=unit.rate)
