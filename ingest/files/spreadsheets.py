"""Reads a table with a row for each figure, from CSV as spreadsheets save it, Parquet or a list in JSON."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from ingest.errors import SpeedstatsError
from ingest.files import spellings
from ingest.formats.units import is_known
from ingest.limits import MAX_TABLE_ROWS
from ingest.model import COMMIT_HASH, repo_name

Rows = list[dict[str, Any]]

# The headings that each column may have, best first.
COLUMNS = {
    "name": "benchmark benchmarkname name test testname bench case metric",
    "value": "value subjectms result mean median score head own time duration",
    "unit": "unit units",
    "commit": "commit commitsha commithash commitid sha gitsha hash revision rev",
    "date": "date postedat timestamp datetime commitdate time",
    "runner": "runner machine host", "suite": "suite job platform os system",
    "range": "spread stddev range", "base": "basevalue base main master", "better": "better",
    "pr": "pr pullrequest", "repo": "repo repository", "title": "title message", "author": "author",
    "url": "url", "run": "run", "merged_at": "mergedat", "metric": "metric",
}  # fmt: skip
_EXPORTED = (
    "model", "mode", "batch_size", "world_size", "num_workers", "iterations", "subject", "reference",
    "subject_ms", "reference_ms", "printed_speed", "time_gate", "speed_gate",
)  # fmt: skip
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 10
_UNIT_IN_HEADING = re.compile(r"(.*?) ?[(\[](?:in )?([^()\[\]]+)[)\]]|(.*)[_ ](?:in[_ ])?([^_ ]+)")
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@\d])")  # as our exports and spreadsheets keep text from being run
_MANGLED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")


def from_text(text: str) -> Rows | None:
    """None if none of the first lines is the heading of such a table."""
    lines = io.StringIO(text, newline=None)
    filled = (line for line in iter(lines.readline, "") if line.strip(f"{_DELIMITERS} \n"))
    for line in islice(filled, _MOST_TITLE_LINES):
        for delimiter in (each for each in _DELIMITERS if each in line and len(line) < 10_000):
            headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            found = _columns(headings)[0].keys()
            # A bot's table, pasted with its tabs or bars, is left to the formats of comments.
            if {"name", "value"} <= found and (delimiter in ",;" or "commit" in found):
                above = text.count("\n", 0, max(0, text.find(line.rstrip("\n")))) + 1
                return _rows(headings, _numbered(lines, delimiter, above), points=delimiter != ";")
    return None


def _numbered(lines: Iterable[str], delimiter: str, above: int) -> Iterator[tuple[int, list[str]]]:
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), above + 1
    try:
        for cells in reader:
            yield start, cells
            start = above + reader.line_num + 1
    except csv.Error as error:
        raise SpeedstatsError(
            f"line {start} is not CSV: {error}. Look for a quote that is not closed."
        ) from error


def from_parquet(data: bytes) -> Rows:
    import polars as pl

    try:
        frame = pl.scan_parquet(io.BytesIO(data))
        headings = frame.collect_schema().names()
        _check_length(frame.select(pl.len()).collect().item())
        if not (found := _columns(headings)[0]).keys() >= {"name", "value"}:
            raise not_figures(headings)
        wanted = frame.select(pl.nth(sorted(set(found.values()))).cast(pl.String)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise SpeedstatsError(
            f"it looks like Parquet, but cannot be read ({cause}). Save it again."
        ) from error
    return _rows(wanted.columns, enumerate(wanted.iter_rows(), 1))


def from_json(data: object) -> Rows | None:
    """None unless it is a list of such rows."""
    if not isinstance(data, list) or not all(isinstance(each, dict) for each in data):
        return None
    headings = list({key: None for each in data for key in each})[:200]
    if not _columns(headings)[0].keys() >= {"name", "value"}:
        return None
    return _rows(headings, enumerate(([each.get(key) for key in headings] for each in data), 1))


def not_figures(headings: Sequence[str]) -> SpeedstatsError:
    shown = ", ".join(heading.strip()[:30] for heading in headings[:8]) + ", …" * (len(headings) > 8)
    return SpeedstatsError(
        f"it looks like a table with the columns {shown}. A table needs a row for each figure, with the "
        "columns benchmark, value and unit, and for a history commit and date. Of our own exports, "
        "`comparisons` is read."
    )


def _columns(headings: Sequence[str]) -> tuple[dict[str, int], str | None]:
    """The place of each column, and the unit in the heading of the values."""
    places: dict[str, int] = {}
    units: dict[int, str] = {}
    for place, heading in enumerate(each.strip()[:100] for each in headings):
        places.setdefault(_key(heading), place)
        if (found := _UNIT_IN_HEADING.fullmatch(heading)) and (found[2] or is_known(found[4])):
            places.setdefault(_key(found[1] or found[3] or ""), place)
            units[place] = found[2] or found[4]
    if places.keys().isdisjoint(COLUMNS["name"].split()):
        return {}, None
    columns: dict[str, int] = {}
    exported = {name: _key(name) for name in _EXPORTED if "subjectms" in places}
    for column, names in (COLUMNS | exported).items():
        free = [
            places[name] for name in names.split() if name in places and places[name] not in columns.values()
        ]
        columns |= {column: free[0]} if free else {}
    if (
        "date" in columns
        and (time := places.get("time")) is not None
        and time not in {*columns.values(), *units}
    ):
        columns["time_of_day"] = time
    return columns, units.get(columns.get("value", -1))


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _rows(headings: Sequence[str], lines: Iterable[tuple[int, Sequence[Any]]], points: bool = True) -> Rows:
    """`points` is False where a point may well separate thousands."""
    columns, unit = _columns(headings)
    rows: Rows = []
    for number, cells in lines:
        row: dict[str, Any] = {
            column: text for column, at in columns.items() if at < len(cells) and (text := _text(cells[at]))
        }
        if "value" not in row or row["value"] in (_text(headings[columns["value"]]), "---"):
            continue  # an empty row, a note, or the heading again
        if "name" not in row and "date" in columns and "date" not in row:
            continue  # units, or a total
        if any(map(_text, cells[len(headings) :])):
            raise SpeedstatsError(
                f"line {number} has more cells than the heading. Put text with a comma in quotes."
            )
        _check_length(len(rows))
        rows.append(_checked({"line": number} | ({"unit": unit} if unit else {}) | row))
    for column in ("value", "range", "base"):
        spellings.settle(rows, column, spellings.NUMBERS, first_is_usual=points)
    for column in ("date", "merged_at"):
        spellings.settle(rows, column, spellings.DATES)
    return rows


def _checked(row: dict[str, Any]) -> dict[str, Any]:
    line = row["line"]
    if "name" not in row:
        raise SpeedstatsError(
            f"line {line} has a value but names no benchmark. Fill it in, or remove the line."
        )
    if _MANGLED.fullmatch(row.get("commit", "")):
        raise SpeedstatsError(
            f"on line {line}, a spreadsheet turned the commit into the number {row['commit']}. Format that "
            "column as text, and enter the commit again."
        )
    for column in row.keys() & {"value", "unit"}:
        row[column] = unicodedata.normalize("NFKC", row[column]).removesuffix(".")
    if COMMIT_HASH.fullmatch(sha := row.get("commit", "").lower()):
        row["commit"] = sha
    if "pr" in row:
        if not (found := re.fullmatch(r"#?(\d{1,9})(?:\.0)?", row["pr"])):
            raise SpeedstatsError(f"on line {line}, {row['pr'][:40]!r} is not the number of a pull request.")
        row["pr"] = int(found[1])
    if "repo" in row:
        row["repo"] = repo_name(row["repo"])
    if "date" in row and re.match(r"\d\d?:\d\d", row.get("time_of_day", "")):
        row["date"] += f" {row['time_of_day']}"
    if "metric" in row and "model" not in row:  # such as wall and cpu, which may have one unit
        row["name"] += f", {row['metric']}" * (row["metric"].casefold() not in ("time", "size", "memory"))
    return row


def _text(cell: object) -> str:
    text = "" if cell is None else " ".join(str(cell).split())
    return _FORMULA_GUARD.sub("", text) if text.startswith("'") else text


def _check_length(rows: int) -> None:
    if rows > MAX_TABLE_ROWS:
        raise SpeedstatsError(f"it has more than the limit of {MAX_TABLE_ROWS:,} rows. Split it.")
