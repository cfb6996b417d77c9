"""Finds the tables in a comment: Markdown, HTML, or tab-separated as a browser copies them."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

_PIPE = re.compile(r"(?<!\\)\|")
_RULE_CELL = re.compile(r":?-+:?")
_TABLE_TAG = re.compile(r"<(/?)(table|tr|td|th)(?:\s[^<>]*+)?>", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """Its cells still have their markup."""

    line_number: int
    cells: tuple[str, ...]


def tables(lines: Sequence[str]) -> list[list[Row]]:
    """Each table's rows, headings included, in the comment's order."""
    found = [*_text_tables(lines), *_html_tables(lines)]
    return sorted((rows for rows in found if rows), key=lambda rows: rows[0].line_number)


def _text_tables(lines: Sequence[str]) -> Iterator[list[Row]]:
    rows: list[Row] = []
    for number, line in enumerate(lines, 1):
        cells = _cells(line)
        if not cells:
            yield rows
            rows = []
        elif not all(_RULE_CELL.fullmatch(cell) for cell in cells):
            rows.append(Row(number, cells))
        elif len(rows) > 1:  # the row above a rule heads a new table
            yield rows[:-1]
            rows = rows[-1:]
    yield rows


def _cells(line: str) -> tuple[str, ...]:
    if _TABLE_TAG.search(line):
        return ()
    if not _PIPE.search(line):
        return tuple(line.split("\t")) if "\t" in line else ()
    cells = _PIPE.split(line.removeprefix("|"))
    return tuple(cell.strip().replace(r"\|", "|") for cell in (cells if cells[-1] else cells[:-1]))


def _html_tables(lines: Sequence[str]) -> Iterator[list[Row]]:
    """A cell ends at the next table tag, since HTML lets `</td>` and `</tr>` be left out."""
    text = "\n".join(lines)
    line_ends = list(accumulate(len(line) + 1 for line in lines))
    rows: list[Row] = []
    cells: list[str] = []
    cell_start, row_start = None, 0
    for tag in _TABLE_TAG.finditer(text + "</table>"):
        closing, name = tag[1], tag[2].lower()
        if cell_start is not None:
            cells.append(" ".join(text[cell_start : tag.start()].split()))
        cell_start = tag.end() if name in ("td", "th") and not closing else None
        if name in ("tr", "table"):
            if cells:
                rows.append(Row(bisect(line_ends, row_start) + 1, tuple(cells)))
            cells, row_start = [], tag.start()
        if name == "table":
            yield rows
            rows = []
