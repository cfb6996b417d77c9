"""Reads a table with a row for each figure, from CSV as spreadsheets save it, Parquet or a list in JSON."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.files import spellings
from ingest.files.headings import find_columns, is_no_comment, is_table, not_figures, with_parameters
from ingest.formats.figures import UnreadableError
from ingest.limits import MAX_TABLE_ROWS
from ingest.model import COMMIT_HASH, repo_name

Warn = Callable[[str], None]

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 10
_MOST_COLUMNS = 200
_NUMBER_COLUMNS = ("value", "range", "base")
_PLAIN_NUMBER = r"^[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"
_UNTIDY = r"^$|^['\s]|\s$|\s\s|[^\S ]"
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@\d])")  # as our exports and spreadsheets keep text from being run
_HASH_AS_NUMBER = re.compile(r"\d(?:[.,]\d+)?E\+\d+")


def from_csv(text: str, warn: Warn) -> pl.DataFrame | None:
    """Reads CSV, or gives None if none of its first lines is the heading of such a table."""
    text = re.sub(r"\r\n?", "\n", text) if "\r" in text else text
    filled = (line for line in re.finditer(".+", text) if line[0].strip(f"{_DELIMITERS} "))
    for line in islice(filled, _MOST_TITLE_LINES):
        for delimiter in (each for each in _DELIMITERS if each in line[0] and len(line[0]) < 10_000):
            headings = next(csv.reader([line[0]], delimiter=delimiter, skipinitialspace=True))
            if is_table(headings) and (delimiter in ",;" or is_no_comment(headings)):
                first = text.count("\n", 0, line.end()) + 2
                cells = _csv_cells(text[line.end() + 1 :].rstrip("\n"), delimiter, len(headings), first)
                return _figures(headings, cells, warn, point_is_usual=delimiter != ";")
    return None


def _csv_cells(body: str, delimiter: str, width: int, first_line: int) -> pl.DataFrame:
    """Gives the column `line`, one for each heading, and a last one for any cells beyond those."""
    schema = {str(place): pl.String for place in range(width + 1)}
    if f"{delimiter} " not in body or ' "' not in body:  # Polars takes a quote after a space for text
        with suppress(pl.exceptions.PolarsError):
            padded = f"{delimiter * width}\n{body}\n".encode()
            cells = pl.read_csv(padded, separator=delimiter, schema=schema)
            if cells.height == body.count("\n") + 1:
                return cells.with_row_index("line", first_line)
    # Python's reader is several times slower, but takes irregular files and tells where a fault is.
    records = _csv_records(body.split("\n"), delimiter, first_line)
    rows = [(line, *(cells + [""] * width)[:width], "".join(cells[width:])) for line, cells in records]
    return pl.DataFrame(rows, {"line": pl.UInt32} | schema, orient="row")


def _csv_records(lines: list[str], delimiter: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    lines = [f"{line}\n" for line in lines]
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for cells in reader:
            if any("\n" in cell for cell in cells):  # which is right only if its quote is closed
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield first_line + start, cells
            start = reader.line_num
    except csv.Error as error:
        raise SpeedstatsError(
            f"line {first_line + start} is not CSV: {error}. Look for a quote that is not closed."
        ) from error


def from_parquet(data: bytes, warn: Warn) -> pl.DataFrame:
    try:
        table = pl.scan_parquet(io.BytesIO(data))
        _check_length(table.select(pl.len()).collect().item())
        kinds = list(table.collect_schema().items())[:_MOST_COLUMNS]
        places = [at for at, (_, kind) in enumerate(kinds) if not kind.is_nested() and kind != pl.Binary]
        headings = [kinds[at][0] for at in places]
        if not is_table(headings):
            raise not_figures(headings)
        cells = table.select(pl.nth(places).cast(pl.String)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise SpeedstatsError(
            f"it looks like Parquet, but cannot be read ({cause}). Save it again."
        ) from error
    cells.columns = list(map(str, range(len(headings))))
    return _figures(headings, cells.with_row_index("line", 1), warn)


def from_json(data: object, warn: Warn) -> pl.DataFrame | None:
    """Reads a list of objects, or gives None if they are not such rows."""
    if not isinstance(data, list) or not all(isinstance(each, dict) for each in data):
        return None
    headings = list({key: None for each in data for key in each})[:_MOST_COLUMNS]
    if not is_table(headings):
        return None
    _check_length(len(data))
    cells = pl.DataFrame(
        pl.Series(str(place), [None if row.get(key) is None else str(row[key]) for row in data], pl.String)
        for place, key in enumerate(headings)
    )
    return _figures(headings, cells.with_row_index("line", 1), warn)


def _figures(
    headings: Sequence[str], cells: pl.DataFrame, warn: Warn, point_is_usual: bool = True
) -> pl.DataFrame:
    """Gives a row for each figure, with a column of tidy text for each of `headings.COLUMNS` that it has.

    `cells` has the column `line`, and one for each heading, named by its place.
    """
    places, unit = find_columns(headings)
    value = pl.col(str(places["value"]))
    cells = cells.filter(value.str.strip_chars() != "")  # or it is an empty row, or a note
    _check_length(cells.height)
    for column in cells.columns[1:]:
        distinct = cells[column].unique()
        cells = _rewritten(cells, column, _tidy, distinct.filter(distinct.str.contains(_UNTIDY)))
    cells = cells.filter(~value.is_in([_tidy(headings[places["value"]]), "---"]))
    rows = cells.rename({str(place): column for column, place in places.items()})
    if "date" in places:
        rows = rows.filter(pl.col("name").is_not_null() | pl.col("date").is_not_null())  # or it is a total
    if (beyond := str(len(headings))) in rows.columns:
        fault = "has more cells than the heading. Put text with a comma in quotes."
        _refuse(rows, pl.col(beyond).is_not_null(), fault)
    fault = "has a value but names no benchmark. Fill it in, or remove the line."
    _refuse(rows, pl.col("name").is_null(), fault)
    if unit:
        rows = rows.with_columns(unit=pl.coalesce("^unit$", pl.lit(unit)))
    rows = with_parameters(_respelled(rows, point_is_usual), headings, places, warn)
    return rows.select(column for column in rows if column.count() and not column.name.isdigit())


def _respelled(rows: pl.DataFrame, point_is_usual: bool) -> pl.DataFrame:
    """Rewrites each column that has several spellings in the one that is stored."""
    if "time_of_day" in rows.columns:
        time = pl.when(pl.col("time_of_day").str.contains(r"^\d\d?:\d\d")).then("time_of_day")
        rows = rows.with_columns(date=pl.coalesce(pl.col("date") + " " + time, "date"))
    rewrites: dict[str, Callable[[str], str]]
    rewrites = {"unit": _in_ascii, "commit": _commit, "pr": _pull_number, "repo": repo_name}
    for column in (each for each in rewrites if each in rows.columns):
        rows = _rewritten(rows, column, rewrites[column])
    for column in (each for each in _NUMBER_COLUMNS if each in rows.columns):
        if not (point_is_usual and rows[column].str.contains(_PLAIN_NUMBER).all()):
            rows = _rewritten(rows, column, _in_ascii)
            rows = _rewritten(rows, column, spellings.number_reader(_distinct(rows[column]), point_is_usual))
    for column in (each for each in ("date", "merged_at") if each in rows.columns):
        rows = _rewritten(rows, column, spellings.date_reader(_distinct(rows[column])))
    return rows


def _rewritten(
    rows: pl.DataFrame, column: str, rewrite: Callable[[str], str | None], only: pl.Series | None = None
) -> pl.DataFrame:
    """Rewrites each different cell of the column once, or of those `only` some."""
    changes = {}
    for cell in _distinct(rows[column] if only is None else only):
        try:
            changes[cell] = rewrite(cell)
        except UnreadableError as error:
            line = rows.filter(pl.col(column) == cell)["line"][0]
            raise SpeedstatsError(f"on line {line}, {error}") from error
    changes = {cell: new for cell, new in changes.items() if new != cell}
    return rows.with_columns(pl.col(column).replace(changes)) if changes else rows


def _distinct(cells: pl.Series) -> list[str]:
    return cells.unique(maintain_order=True).drop_nulls().to_list()


def _tidy(cell: str) -> str | None:
    return _FORMULA_GUARD.sub("", " ".join(cell.split())) or None


def _in_ascii(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).removesuffix(".")


def _commit(cell: str) -> str:
    if _HASH_AS_NUMBER.fullmatch(cell):
        raise UnreadableError(
            f"a spreadsheet turned the commit into the number {cell}. Format that column as text, and enter "
            "the commit again."
        )
    return cell.lower() if COMMIT_HASH.fullmatch(cell.lower()) else cell


def _pull_number(cell: str) -> str:
    if not (found := re.fullmatch(r"#?(\d{1,9})(?:\.0)?", cell)):
        raise UnreadableError(f"{cell[:40]!r} is not the number of a pull request.")
    return str(int(found[1]))


def _refuse(rows: pl.DataFrame, where: pl.Expr, fault: str) -> None:
    if line := rows.filter(where)["line"].first():
        raise SpeedstatsError(f"line {line!s} {fault}")


def _check_length(rows: int) -> None:
    if rows > MAX_TABLE_ROWS:
        raise SpeedstatsError(f"it has more than the limit of {MAX_TABLE_ROWS:,} rows. Split it.")
