"""Finds the tables in a comment: Markdown, HTML, drawn in a box, or aligned by tabs or by spaces."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ingest.limits import MAX_PATTERN_LINE_CHARS

_PIPE = re.compile(r"(?<!\\)\|")
_RULE_CELL = re.compile(r":?-+:?")
_TABLE_TAG = re.compile(r"</?(?:table|tr|td|th)(?:\s[^<>]*+)?>", re.IGNORECASE)
_OTHER_TAG = re.compile(r"<(?!/?(?:table|thead|tbody|tfoot|tr|td|th)(?:[\s>]|$))", re.IGNORECASE)
_BOX_RULE = re.compile(r"[\u2500-\u257f]{3}[\u2500-\u257f ]*+|\+[-=+]{3,}+")
_BOX_SIDE = re.compile("[│┃║]")
_DASHES = re.compile(r"[-=─ ]++")
_PHRASE = re.compile(r"\S++(?: \S++)*+")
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


def aligned_tables(lines: Sequence[str], is_head: Callable[[list[str]], bool]) -> Iterator[list[Row]]:
    """Tables with two spaces or more between columns. Prose can look so too, hence `is_head`."""
    rows: list[Row] = []
    gaps: list[float] = []
    for number, line in enumerate([*lines, ""], 1):
        if _DASHES.fullmatch(line):
            continue
        phrases = list(_PHRASE.finditer(line)) if "  " in line and len(line) <= MAX_PATTERN_LINE_CHARS else []
        cells = [phrase[0] for phrase in phrases]
        if not cells or (not (rows and any(map(str.isdigit, line))) and is_head(cells)):
            if len(rows) > 1:
                yield rows
            rows = [Row(number, tuple(cells))] if cells else []
            gaps = [(left.end() + right.start()) / 2 for left, right in pairwise(phrases)]
        elif rows:
            if len(cells) != len(gaps) + 1:  # a cell is blank, or has spaces within: go by what is above it
                columns = [cells[:1], *([] for _ in gaps)]
                for phrase in phrases[1:]:
                    columns[bisect(gaps, (phrase.start() + phrase.end()) / 2)].append(phrase[0])
                cells = list(map(" ".join, columns))
            rows.append(Row(number, tuple(cells)))


def _text_tables(lines: Sequence[str]) -> Iterator[list[Row]]:
    rows: list[Row] = []
    for number, line in enumerate(lines, 1):
        if _BOX_RULE.fullmatch(line):
            continue
        cells = _cells(_BOX_SIDE.sub("|", line) if _BOX_SIDE.match(line) else line)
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
