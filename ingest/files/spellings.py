"""Settles how a column spells its numbers or dates, since 1,234 and 01/02/2024 have two readings."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from ingest.errors import SpeedstatsError
from ingest.formats.results.data_js import moment

_DIGITS = re.compile(r"([\d.,'’ ]*\d)(.*)")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b(.*)")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


@dataclass(frozen=True)
class Spellings:
    """Each of `ways` gives None for a cell that cannot be read its way."""

    ways: tuple[Callable[[str], Any], ...]
    advice: str
    lenient: bool = False  # a cell that no way reads is left for the run's warnings


def settle(
    rows: list[dict[str, Any]], column: str, spellings: Spellings, first_is_usual: bool = False
) -> None:
    """Reads the column in the one way that all its cells allow. Failing that, each must be clear alone."""
    cells = {row[column] for row in rows if column in row}
    readings = {cell: [way(cell[:100]) for way in spellings.ways] for cell in cells}
    clear = [each for each in readings.values() if any(each)]
    ways = [way for way in range(len(spellings.ways)) if all(each[way] for each in clear)]
    if first_is_usual and 0 in ways and not any("," in cell for cell in cells):
        ways = [0]
    for row in (row for row in rows if column in row):
        cell = row[column]
        found = {readings[cell][way] for way in ways or range(len(spellings.ways))} - {None}
        if len(found) > 1 or not (found or spellings.lenient):
            fault = "can be read in two ways" if found else f"is not a {column}"
            raise SpeedstatsError(f"on line {row['line']}, {cell[:40]!r} {fault}. {spellings.advice}")
        row[column] = found.pop() if found else cell


def _number(point: str, group: str, cell: str) -> str | None:
    """With a decimal point and no groups. It stays text, which shows its last digit and may have a unit."""
    found = _DIGITS.fullmatch(cell.removeprefix("+"))
    shape = rf"(?:[1-9]\d{{0,2}}(?:[{group}'’ ]\d\d\d?)*[{group}'’ ]\d{{3}}|\d*)(?:[{point}]\d+)?"
    if not found or not re.fullmatch(shape, found[1]):
        return None
    return re.sub(f"[{group}'’ ]", "", found[1]).replace(point, ".") + found[2].replace(point, ".")


def _date(day_first: bool, cell: str) -> datetime | None:
    from dateutil import parser

    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", cell):  # a spreadsheet's count of days
        return moment((_SPREADSHEET_EPOCH + timedelta(float(cell.replace(",", ".")))).timestamp())
    if re.fullmatch(r"\d{10}(?:\d{3})?(?:\.\d+)?", cell):
        return moment(float(cell))
    if exact := moment(cell):
        return exact
    if found := _DAY_AND_MONTH.fullmatch(cell):
        first, mark, second, year, rest = found.groups()
        day, month = (first, second) if day_first or mark == "." else (second, first)
        if int(month) > 12:
            return None
        cell = f"{year if len(year) == 4 else '20' + year}-{month}-{day}{rest}"
    try:
        # What is missing is taken from `default`, so a date with no year is of year 1, and refused.
        return moment(
            parser.parse(cell, default=datetime.min.replace(tzinfo=UTC), tzinfos=_offset).isoformat()
        )
    except (ValueError, ArithmeticError):
        return None


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError(f"{name} may be any of several zones")
    return seconds or 0


NUMBERS = Spellings(
    (partial(_number, ".", ","), partial(_number, ",", ".")),
    "Save the table with commas between cells, decimal points and no separators of thousands.",
    lenient=True,
)
DATES = Spellings(
    (partial(_date, True), partial(_date, False)), "Write dates as 2024-01-31 or 2024-01-31 14:30Z."
)
