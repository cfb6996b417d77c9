"""Reads a table of results, from CSV as spreadsheets save it, from Parquet or from a list in JSON.

Each reader returns a frame with a row for each figure. It has the column `line`, and a column of text for
each of `_COLUMNS` that the table fills.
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
from ingest.formats.figures import is_known_unit
from ingest.formats.results.tools import jmh_settings
from ingest.limits import MAX_TABLE_ROWS, check_count

# The headings that each column may have, best first, in lower case and with only their letters and digits.
_COLUMNS = {
    "name": "benchmark benchmarkname name test testname bench case metric",
    "value": "value subjectms result mean median score head own time duration",
    "unit": "unit units",
    "commit": "commit commitsha commithash commitid sha gitsha hash revision rev",
    "date": "date postedat timestamp datetime commitdate time",
    "runner": "runner machine host", "suite": "suite job platform os system",
    "range": "spread stddev range scoreerror", "base": "basevalue base main master", "better": "better",
    "pr": "pr pullrequest", "repo": "repo repository", "title": "title message", "author": "author",
    "url": "url", "run": "run", "merged_at": "mergedat", "metric": "metric",
}  # fmt: skip
JOB_COLUMNS = ("repo", "pr", "commit", "run", "suite", "runner")

_EXPORTED = (
    "model", "mode", "batch_size", "world_size", "num_workers", "iterations", "subject", "reference",
    "reference_ms", "printed_speed", "time_gate", "speed_gate",
)  # fmt: skip
_JMH = {"benchmark", "mode", "threads", "samples", "score", "unit"}
_UNIT_IN_HEADING = re.compile(r"(.*?) ?[(\[](?:in )?([^()\[\]]+)[)\]]|(.*)[_ ](?:in[_ ])?([^_ ]+)")
_COUNTS_REPEATS = re.compile(r"|rep(eat|etition)?|trial|attempt|round|sample|iter(ation)?")  # or is unnamed
_DESCRIBES_A_REPEAT = re.compile(
    r"id|index|rounds|samples|iterations|notes?|comments?|extra"
    r"|(min|max|mean|median|std(dev)?|error|p\d+|cpu_?time)(?![a-z]).*"
)
_RECURRING = 0.75  # a parameter's values come again in other runs, so at most this share of them is new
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
            if _is_table(headings) and (delimiter in ",;" or _is_no_comment(headings)):
                first = text.count("\n", 0, line.end()) + 2
                cells = _csv_cells(text[line.end() + 1 :].rstrip("\n"), delimiter, len(headings), first)
                return _figures(headings, cells, warn, point_is_usual=delimiter != ";")
    return None


def _csv_cells(body: str, delimiter: str, width: int, first_line: int) -> pl.DataFrame:
    """Splits the lines below the headings into cells of text.

    The frame has `line` for the line's number, then `width` columns, and one more for any surplus cells.
    """
    schema = {str(place): pl.String for place in range(width + 1)}
    # Polars does not see a quote that follows a space as the start of a quoted cell.
    may_have_spaced_quotes = f"{delimiter} " in body and ' "' in body
    if not may_have_spaced_quotes:
        with suppress(pl.exceptions.PolarsError):
            # The first line is a blank header, which makes room for the extra column.
            padded = f"{delimiter * width}\n{body}\n".encode()
            cells = pl.read_csv(padded, separator=delimiter, schema=schema)
            if cells.height == body.count("\n") + 1:  # one row to a line, so the lines' numbers are right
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
        if not _is_table(headings):
            raise not_figures(headings)
        durations = pl.col(pl.Duration).dt.total_nanoseconds().cast(pl.String) + " ns"
        cells = table.with_columns(durations).select(pl.nth(places).cast(pl.String)).collect()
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
    if not _is_table(headings):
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
    places, unit = _find_columns(headings)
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
    rows = _with_parameters(respelled(rows, point_is_usual), headings, places, warn)
    return rows.select(column for column in rows if column.count() and not column.name.isdigit())


def _find_columns(headings: Sequence[str]) -> tuple[dict[str, int], str | None]:
    """Returns the place of each of `_COLUMNS` that the table has, and the unit in its values' heading."""
    places: dict[str, int] = {}
    units: dict[int, str] = {}
    for place, heading in enumerate(each.strip()[:100] for each in headings):
        places.setdefault(_key(heading), place)
        if (found := _UNIT_IN_HEADING.fullmatch(heading)) and (found[2] or is_known_unit(found[4])):
            places.setdefault(_key(found[1] or found[3] or ""), place)
            units[place] = found[2] or found[4]
    columns: dict[str, int] = {}
    exported = {name: _key(name) for name in _EXPORTED if "subjectms" in places}
    for column, names in (_COLUMNS | exported).items():
        named = (places[name] for name in names.split() if name in places)
        if free := [place for place in named if place not in columns.values()]:
            columns[column] = free[0]
    if "date" in columns and "time" in places and places["time"] not in {*columns.values(), *units}:
        columns["time_of_day"] = places["time"]
    return columns, units.get(columns.get("value", -1))


def _is_table(headings: Sequence[str]) -> bool:
    return _find_columns(headings)[0].keys() >= {"name", "value"}


def _is_no_comment(headings: Sequence[str]) -> bool:
    """Says whether the table has a column that a bot's table, pasted with its tabs or bars, would not."""
    return _is_jmh(headings) or not {"commit", "date"}.isdisjoint(_find_columns(headings)[0])


def _is_jmh(headings: Sequence[str]) -> bool:
    return set(map(_key, headings)) >= _JMH


def not_figures(headings: Sequence[str]) -> SpeedstatsError:
    shown = ", ".join(heading.strip()[:30] for heading in headings[:8]) + ", …" * (len(headings) > 8)
    return SpeedstatsError(
        f"it looks like a table with the columns {shown}. A table needs the columns benchmark, value and "
        "unit. Of our own exports, `comparisons` is read."
    )


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _with_parameters(
    rows: pl.DataFrame, headings: Sequence[str], places: dict[str, int], warn: Warn
) -> pl.DataFrame:
    """Puts what tells two rows of one benchmark apart into `section`, which a name shows only where needed.

    In `rows`, a column that is none of `_COLUMNS` is named by its place.
    """
    others = {str(at): heading.strip() for at, heading in enumerate(headings) if at not in places.values()}
    if "model" in places:  # in our exports a name is whole, and ends in its suite where it must
        suite = ", " + pl.col("suite").fill_null("") if "suite" in places else pl.lit("")
        return rows.with_columns(pl.col("name").str.strip_suffix(suite))
    if "metric" in places:  # such as wall and cpu, which may have one unit
        is_implied = pl.col("metric").str.to_lowercase().is_in(["time", "size", "memory"])
        name = pl.concat_str("name", pl.when(~is_implied).then("metric"), separator=", ", ignore_nulls=True)
        rows = rows.with_columns(name).drop("metric")
    if _is_jmh(headings):
        return _with_jmh_settings(rows, others)

    run = [column for column in JOB_COLUMNS if column in places and rows[column].count()]
    run += ["date"] if "date" in places and "commit" not in run else []
    identity = [*run, "name", "unit"] if "unit" in rows.columns else [*run, "name"]
    parameters = []
    for column, heading in others.items():
        follows_value = int(column) > places["value"]
        is_doubtful = _DESCRIBES_A_REPEAT.fullmatch(heading.casefold())
        is_of_repeats = _COUNTS_REPEATS.fullmatch(heading.casefold()) or (is_doubtful and follows_value)
        if is_of_repeats or rows.n_unique([*identity, column]) == rows.n_unique(identity):
            continue
        if run and rows.n_unique(run) > 1:
            share_new = rows.n_unique(["name", column]) / rows.n_unique([*run, "name", column])
            is_parameter = share_new <= _RECURRING
        else:
            is_measured = follows_value and rows[column].str.contains(r"^\d*[.,]\d").any()
            is_parameter = not (is_doubtful or is_measured)
        if is_parameter:
            identity.append(column)
            parameters.append(f"{heading} " + pl.col(column).fill_null("blank"))
        else:
            warn(
                f"rows of one benchmark differ in the column {heading[:40]!r}, and were read as repeats. "
                "If it is a parameter, add it to the benchmark's name."
            )
    return rows.with_columns(section=pl.concat_str(parameters, separator=", ")) if parameters else rows


def _with_jmh_settings(rows: pl.DataFrame, others: dict[str, str]) -> pl.DataFrame:
    """Adds JMH's settings. Of its secondary figures, named with a colon, only bytes allocated are kept."""

    def settings(cells: dict[str, str | None]) -> str:
        said = {others[column]: cell for column, cell in cells.items() if cell}
        parameters = {key.removeprefix("Param: "): said[key] for key in said if key.startswith("Param: ")}
        return jmh_settings(parameters, said.get("Threads"), said.get("Mode")) or "avgt"

    name = pl.col("name")
    rows = rows.filter(~name.str.contains(":") | name.str.ends_with("gc.alloc.rate.norm"))
    return rows.with_columns(
        section=pl.Series(map(settings, rows.select(list(others)).to_dicts()), dtype=pl.String)
    )
