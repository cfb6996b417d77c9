"""Settles how a column spells its numbers or dates, since 1,234 and 01/02/2024 have two readings."""

import re
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta

from ingest.formats.figures import UnreadableError
from ingest.model import moment

_DIGITS = re.compile(r"([\d.,'’ ]*\d)(.*)")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b(.*)")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_LONGEST_CELL = 100


def number_reader(cells: Collection[str], point_is_usual: bool) -> Callable[[str], str]:
    """Gives the function that rewrites these cells with a decimal point. It leaves what is no number."""
    readings = {cell: [_number(".", ",", cell), _number(",", ".", cell)] for cell in cells}
    points_suffice = all(with_point or not with_comma for with_point, with_comma in readings.values())
    if point_is_usual and points_suffice and not any("," in cell for cell in cells):
        return lambda cell: readings[cell][0] or cell
    advice = "Save the table with commas between cells, decimal points and no separators of thousands."
    settled = _settled(readings, advice)
    return lambda cell: settled(cell) or cell


def date_reader(cells: Collection[str]) -> Callable[[str], str]:
    """Gives the function that rewrites these cells in ISO 8601."""
    advice = "Write dates as 2024-01-31 or 2024-01-31 14:30Z."
    dates = {cell: [_date(day_first, cell[:_LONGEST_CELL]) for day_first in (True, False)] for cell in cells}
    readings = {cell: [date.isoformat() if date else None for date in dates[cell]] for cell in cells}
    settled = _settled(readings, advice)

    def read(cell: str) -> str:
        if date := settled(cell):
            return date
        raise UnreadableError(f"{cell[:40]!r} is not a date. {advice}")

    return read


def _settled(readings: dict[str, list[str | None]], advice: str) -> Callable[[str], str | None]:
    """Of two ways to read, takes the one that every cell allows. Failing that, each must be clear alone."""
    ways = [way for way in (0, 1) if all(each[way] for each in readings.values() if any(each))] or [0, 1]

    def read(cell: str) -> str | None:
        found = {readings[cell][way] for way in ways} - {None}
        if len(found) > 1:
            raise UnreadableError(f"{cell[:40]!r} can be read in two ways. {advice}")
        return found.pop() if found else None

    return read


def _number(point: str, group: str, cell: str) -> str | None:
    """Rewrites it with a decimal point and no groups. It stays text, which may have a unit."""
    found = _DIGITS.fullmatch(cell[:_LONGEST_CELL].removeprefix("+"))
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
