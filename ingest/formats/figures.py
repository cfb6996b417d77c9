"""Reads a printed figure: its value in the stored unit, its spread, and how finely it was printed."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ingest.formats.units import Unit, is_known, own_unit, unit_of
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
    rf"[ (\[]*(?:{_PLUS_MINUS}|(?P<stddev>stddev: ))(?P<number>{_NUMBER}) ?(?P<unit>{_UNIT})?"
)
_ASIDE = re.compile(r" ?(?:$|[(\[±]|\+/?-|[-+−][\d.]+ ?%)")  # may follow a value
_COMPOUND = re.compile(r"(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(\d+(?:\.\d+)?) ?s\b")
_GO_PAIRS = re.compile(
    r"(?=.*/op\b|\S+ \S+/)\d[\d.,e+-]* [^\W\d]\S*(?: (?:[-+]?[\d.,e+-]+|NaN|\+Inf) [^\s\d(±]\S*)+"
)


class UnreadableError(ValueError):
    """Text that holds something, but not a figure. The message says why."""


class Figure(NamedTuple):
    """All three numbers are in `unit.name`. `tick` is what the last digit is worth; a count has none."""

    unit: Unit
    value: float
    spread: float | None = None
    tick: float | None = None


def figure(number: str | float, unit: Unit, spread: str | float | None = None) -> Figure:
    """Give the number as text where there is text, which shows its last digit.

    A spread is a number in the same unit, or text such as `± 3`, `+/- 2%` or `stddev: 0.01`.
    """
    digits = _SEPARATOR.sub("", number) if isinstance(number, str) else repr(number)
    try:
        printed = float(digits)
        value = unit.factor / printed if unit.rate else unit.factor * printed
    except (ValueError, ZeroDivisionError):
        value = -1.0
    if (value and not is_time(value)) or (unit.rate and not value):
        raise UnreadableError(
            f"{digits[:40]!r} is not a usable {unit.metric}: it is negative or out of range"
        )
    slope = value / printed if unit.rate else unit.factor
    digit = last_digit(digits)
    is_count = unit.metric != TIME and unit.factor == digit == 1
    tick = slope * digit if is_time(slope * digit) and not is_count else None
    width = _spread(spread, unit, value, slope) if isinstance(spread, str) else spread and spread * slope
    return Figure(unit, abs(value), width if width == 0 or (width and is_time(width)) else None, tick)


def last_digit(number: str) -> float:
    """What the last digit of a printed number is worth."""
    mantissa, _, exponent = number.lower().partition("e")
    return (float(f"1e{exponent}") if exponent else 1.0) * 10.0 ** -len(mantissa.partition(".")[2])


def _spread(text: str, unit: Unit, value: float, slope: float) -> float | None:
    if not (found := _SPREAD.match(text)):
        return None
    number = float(_SEPARATOR.sub("", found["number"]))
    if found["unit"] == "%":
        return value * number / 100
    if found["stddev"] and unit.rate:  # pytest-benchmark's, in seconds beside iter/sec
        return number * 1e3
    own = unit_of(found["unit"] or "")
    return number * (own.factor if own.metric == unit.metric and not own.rate else slope)


def figures(text: str, default_unit: str | None = None, worse: int | None = None) -> list[Figure]:
    """What a plain cell states: one figure, none for `N/A`, or several as Go prints them."""
    if text.casefold() in _NOTHING:
        return []
    if _GO_PAIRS.fullmatch(text):
        return go_figures(text.split(), worse)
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


def go_figures(words: list[str], worse: int | None = None) -> list[Figure]:
    """From numbers and units in turn. A second time, such as ns/item, is a metric of its own."""
    found: dict[str, Figure] = {}
    for number, printed in zip(words[::2], words[1::2], strict=False):
        unit = unit_of(printed, worse)
        if unit.metric in found:
            unit = own_unit(printed, -1 if unit.rate else unit.worse)
        if not found or not number.startswith(("-", "+", "N")):  # a custom metric may be negative, or NaN
            found[unit.metric] = figure(number, unit)
    return list(found.values())


def is_echo(name: str, names: Collection[str]) -> bool:
    """github-action-benchmark gives a line of Go whole, and then each figure again as `NAME - ns/op`."""
    whole, dash, unit = name.rpartition(" - ")
    return bool(dash) and whole in names and ("/" in unit or is_known(unit) or whole.startswith("Benchmark"))


def measurement(benchmark: Benchmark | str, found: Figure, base: Figure | None = None) -> Measurement:
    """The figure as one of this benchmark, or of the benchmark with this name, in the figure's metric."""
    unit = found.unit
    return Measurement(
        _in_unit(benchmark, unit.metric, unit.name, unit.worse, unit.rate),
        found.value,
        found.spread,
        max(found.tick or 0, base.tick or 0) or None if base else found.tick,
        base.value if base else None,
        base.spread if base else None,
    )


@lru_cache(maxsize=2**16)  # a history then holds each benchmark once, with its name worked out once
def _in_unit(of: Benchmark | str, metric: str, unit: str, worse: int | None, rate: str | None) -> Benchmark:
    return replace(
        Benchmark(of) if isinstance(of, str) else of, metric=metric, unit=unit, worse=worse, rate=rate
    )
