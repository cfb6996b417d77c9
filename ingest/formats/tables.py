"""Finds the tables in a comment: Markdown, HTML, or tab-separated as a browser copies them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_PIPE = re.compile(r"(?<!\\)\|")
_RULE_CELL = re.compile(r":?-+:?")
_TABLE_TAG = re.compile(r"</?(?:table|tr|td|th)(?:\s[^<>]*+)?>", re.IGNORECASE)
_OTHER_TAG = re.compile(r"<(?!/?(?:table|thead|tbody|tfoot|tr|td|th)(?:[\s>]|$))", re.IGNORECASE)
_ROW_START = re.compile(r"<t[rdh]\b", re.IGNORECASE)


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
    """The parser is shown only the tables' own tags, each with its line. All else stays the cells' text."""
    if not any(map(_TABLE_TAG.search, lines)):
        return
    from selectolax.lexbor import LexborHTMLParser

    escaped = (_OTHER_TAG.sub("&lt;", line.replace("&", "&amp;")) for line in lines)
    page = "\n".join(_ROW_START.sub(rf"\g<0> line={number} ", line) for number, line in enumerate(escaped, 1))
    for table in LexborHTMLParser(page).css("table"):
        rows = []
        for row in (row for section in table.iter() for row in section.iter()):
            if cells := list(row.iter()):
                number = row.attributes.get("line") or cells[0].attributes.get("line") or 1
                rows.append(Row(int(number), tuple(" ".join(c.text(deep=False).split()) for c in cells)))
        yield rows
