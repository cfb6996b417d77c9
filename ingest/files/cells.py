"""Rewrites the cells of a table in the one spelling that is stored.

1,234 and 01/02/2024 have two readings each, so numbers and dates are settled for a whole column at once.
"""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.formats.figures import UnreadableError
from ingest.model import COMMIT_HASH, moment, repo_name

_UNTIDY = r"^$|^['\s]|\s$|\s\s|[^\S ]"
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@\d])")  # as our exports and spreadsheets keep text from being run
_PLAIN_NUMBER = r"^[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"
_DIGITS = re.compile(r"([\d.,'’ ]*\d)(.*)")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b(.*)")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_LONGEST_CELL = 100
_WRITE_DATES = "Write dates as 2024-01-31 or 2024-01-31 14:30Z."
_WRITE_NUMBERS = "Save the table with commas between cells, decimal points and no separators of thousands."

_Readings = tuple[str | None, str | None]
_Rewrite = Callable[[str], str | None]


def tidied(rows: pl.DataFrame) -> pl.DataFrame:
    """Makes the spaces in each cell single, and a blank cell null."""
    for column in rows.select(pl.col(pl.String)):
        distinct = column.unique()
        rows = _rewritten(rows, distinct.filter(distinct.str.contains(_UNTIDY)), _tidy)
    return rows


def respelled(rows: pl.DataFrame, point_is_usual: bool) -> pl.DataFrame:
    """Rewrites units, hashes, numbers and dates. Between semicolons, a decimal point is not the usual one."""
    rewrites = {"unit": _in_ascii, "commit": _commit, "pr": _pull_number, "repo": repo_name}
    for column in rows.select(pl.exclude("line")):
        if column.name in rewrites:
            rows = _rewritten(rows, column, rewrites[column.name])
        elif column.name in ("date", "merged_at"):
            readings = {cell: (_date(cell, day_first=True), _date(cell)) for cell in _distinct(column)}
            rows = _rewritten(rows, column, _settled(readings, _WRITE_DATES, _refuse_date))
        elif column.name in ("value", "range", "base"):
            if point_is_usual and column.str.contains(_PLAIN_NUMBER).all():
                continue
            cells = {cell: _in_ascii(cell) for cell in _distinct(column)}
            has_commas = not point_is_usual or any("," in text for text in cells.values())
            readings = {
                cell: (_number(text, ".", ","), _number(text, ",", ".") if has_commas else None)
                for cell, text in cells.items()
            }
            rows = _rewritten(rows, column, _settled(readings, _WRITE_NUMBERS, _in_ascii))
    return rows


def _rewritten(rows: pl.DataFrame, cells: pl.Series, rewrite: _Rewrite) -> pl.DataFrame:
    """Rewrites each of these cells, wherever it stands in their column."""
    column, changes = pl.col(cells.name), {}
    for cell in _distinct(cells):
        try:
            changes[cell] = rewrite(cell)
        except UnreadableError as error:
            raise SpeedstatsError(f"on line {rows.filter(column == cell)['line'][0]}, {error}") from error
    changes = {cell: new for cell, new in changes.items() if new != cell}
    return rows.with_columns(column.replace(changes)) if changes else rows


def _distinct(cells: pl.Series) -> list[str]:
    return cells.unique(maintain_order=True).drop_nulls().to_list()


def _settled(readings: dict[str, _Readings], advice: str, otherwise: _Rewrite) -> _Rewrite:
    """Of two ways to read, takes the one that every cell allows. Failing that, each must be clear alone."""
    ways = [way for way in (0, 1) if all(each[way] for each in readings.values() if any(each))] or [0, 1]

    def read(cell: str) -> str | None:
        found = {readings[cell][way] for way in ways} - {None}
        if len(found) > 1:
            raise UnreadableError(f"{cell[:40]!r} can be read in two ways. {advice}")
        return found.pop() if found else otherwise(cell)

    return read


def _tidy(cell: str) -> str | None:
    return _FORMULA_GUARD.sub("", " ".join(cell.split())) or None


def _in_ascii(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).removesuffix(".")


def _commit(cell: str) -> str:
    if re.fullmatch(r"\d(?:[.,]\d+)?E\+\d+", cell):
        raise UnreadableError(f"a spreadsheet turned the commit into the number {cell}. Enter it as text.")
    return cell.lower() if COMMIT_HASH.fullmatch(cell.lower()) else cell


def _pull_number(cell: str) -> str:
    if not (found := re.fullmatch(r"#?(\d{1,9})(?:\.0)?", cell)):
        raise UnreadableError(f"{cell[:40]!r} is not the number of a pull request.")
    return str(int(found[1]))


def _number(cell: str, point: str, group: str) -> str | None:
    """Rewrites a number with a decimal point and no groups. It stays text, which may have a unit."""
    found = _DIGITS.fullmatch(cell[:_LONGEST_CELL].removeprefix("+"))
    gap = f"[{group}'’ ]"
    shape = rf"(?:[1-9]\d{{0,2}}(?:{gap}\d\d\d?)*{gap}\d{{3}}|\d*)(?:[{point}]\d+)?"
    if not found or not re.fullmatch(shape, found[1]):
        return None
    return (re.sub(gap, "", found[1]) + found[2]).replace(point, ".")


def _refuse_date(cell: str) -> str:
    raise UnreadableError(f"{cell[:40]!r} is not a date. {_WRITE_DATES}")


def _date(cell: str, day_first: bool = False) -> str | None:
    """Rewrites a date in ISO 8601."""
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", cell):  # a spreadsheet's count of days
        found = moment(_SPREADSHEET_EPOCH + timedelta(float(cell.replace(",", "."))))
    elif re.fullmatch(r"\d{10}(?:\d{3})?(?:\.\d+)?", cell):
        found = moment(float(cell))
    else:
        found = moment(cell) or _date_in_words(cell[:_LONGEST_CELL], day_first)
    return found.isoformat() if found else None


def _date_in_words(cell: str, day_first: bool) -> datetime | None:
    from dateutil import parser

    if found := _DAY_AND_MONTH.fullmatch(cell):
        first, mark, second, year, rest = found.groups()
        day, month = (first, second) if day_first or mark == "." else (second, first)
        if int(month) > 12:
            return None
        cell = f"{year if len(year) == 4 else '20' + year}-{month}-{day}{rest}"
    try:
        # What is missing is taken from `default`, so a date with no year is of year 1, and refused.
        return moment(parser.parse(cell, default=datetime.min.replace(tzinfo=UTC), tzinfos=_offset))
    except (ValueError, ArithmeticError):
        return None


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError(f"{name} may be any of several zones")
    return seconds or 0
