"""Reads a table of results, from CSV as spreadsheets save it, from Parquet or from a list in JSON.

Each reader returns a frame with a row for each figure. It has the column `line`, and a column of text for
each of `headings.COLUMNS` that the table fills.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.files.cells import respelled, tidied
from ingest.files.decoding import Warn
from ingest.files.headings import find_columns, is_no_comment, is_table, not_figures, with_parameters
from ingest.limits import MAX_TABLE_ROWS, check_count

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 10
_MOST_COLUMNS = 200


def from_csv(text: str, warn: Warn) -> pl.DataFrame | None:
    """Reads CSV, or returns None if none of its first lines is the heading of such a table."""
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
    """Returns the column `line`, one for each heading, and a last one for any cells beyond those."""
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
        raise SpeedstatsError(f"line {first_line + start} is not CSV: {error}. Close its quotes.") from error


def from_parquet(data: bytes, warn: Warn) -> pl.DataFrame:
    try:
        table = pl.scan_parquet(io.BytesIO(data))
        check_count(table.select(pl.len()).collect().item(), MAX_TABLE_ROWS, "rows")
        kinds = list(table.collect_schema().items())[:_MOST_COLUMNS]
        places = [at for at, (_, kind) in enumerate(kinds) if not kind.is_nested() and kind != pl.Binary]
        headings = [kinds[at][0] for at in places]
        if not is_table(headings):
            raise not_figures(headings)
        cells = table.select(pl.nth(places).cast(pl.String)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise SpeedstatsError(f"it looks like Parquet, but is damaged ({cause}). Save it again.") from error
    cells.columns = list(map(str, range(len(headings))))
    return _figures(headings, cells.with_row_index("line", 1), warn)


def from_json(data: object, warn: Warn) -> pl.DataFrame | None:
    """Reads a list of objects, or returns None if they are not such rows."""
    if not isinstance(data, list) or not all(isinstance(each, dict) for each in data):
        return None
    headings = list({key: None for each in data for key in each})[:_MOST_COLUMNS]
    if not is_table(headings):
        return None
    cells = pl.DataFrame(
        pl.Series(str(place), [None if row.get(key) is None else str(row[key]) for row in data], pl.String)
        for place, key in enumerate(headings)
    )
    return _figures(headings, cells.with_row_index("line", 1), warn)


def _figures(
    headings: Sequence[str], cells: pl.DataFrame, warn: Warn, point_is_usual: bool = True
) -> pl.DataFrame:
    """Names the columns of `cells`, which go by their places, and leaves out the rows that hold no figure."""
    places, unit = find_columns(headings)
    rows = cells.rename({str(place): column for column, place in places.items()})
    rows = rows.filter(pl.col("value").str.strip_chars() != "")  # or it is an empty row, or a note
    check_count(rows.height, MAX_TABLE_ROWS, "rows")
    heading_or_rule = [" ".join(headings[places["value"]].split()), "---"]
    rows = tidied(rows).filter(~pl.col("value").is_in(heading_or_rule))
    if "date" in places:
        rows = rows.filter(pl.col("name").is_not_null() | pl.col("date").is_not_null())  # or it is a total
    if (beyond := str(len(headings))) in rows.columns and (line := rows.drop_nulls(beyond)["line"].first()):
        raise SpeedstatsError(f"line {line!s} has more cells than the heading. Quote text that has a comma.")
    if line := rows.filter(pl.col("name").is_null())["line"].first():
        raise SpeedstatsError(f"line {line!s} has a value but names no benchmark. Fill it in, or remove it.")
    if unit:
        rows = rows.with_columns(unit=pl.coalesce("^unit$", pl.lit(unit)))
    if "time_of_day" in places:
        time = pl.when(pl.col("time_of_day").str.contains(r"^\d\d?:\d\d")).then("time_of_day")
        rows = rows.with_columns(date=pl.coalesce(pl.col("date") + " " + time, "date"))
    rows = with_parameters(respelled(rows, point_is_usual), headings, places, warn)
    return rows.select(column for column in rows if column.count() and not column.name.isdigit())
