"""Finds the tables in a comment, and takes the markup out of a cell or a heading.

A table may be Markdown, HTML, drawn in a box, or aligned by tabs or by spaces. This is not a Markdown parser
on purpose: bots do not escape names such as `2*3*4`, `sort<int>` and `Model.__init__`, and stored histories
go by the names that these rules give.
"""

import html
import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ingest.limits import MAX_PATTERN_LINE_CHARS

_MAX_CELL_CHARS = 1000

_ADDRESS = re.compile(r'(?<=\]\()https?://[^\s()]++| href="[^"]*+"')
_CODE = re.compile(r"(`+)(.+?)\1")
_LINK = re.compile(r"(!?)\[((?:[^\[\]]|\[[^\[\]]*\])*+)\]\((?:[^()]|\([^()]*\))*+\)")
_TAG = re.compile(
    r"</?(?:a|b|i|em|strong|code|tt|kbd|span|sub|sup|small|img|p|div|g-emoji|ins)(?:\s[^<>]*)?/?>"
)
_BREAK = re.compile(r"<br\s*/?>")
_STRONG = re.compile(r"(?<![\w*])(\*{1,3})(?=\S)([^*]+?)\1(?![\w*])")
_WHOLLY_UNDERSCORED = re.compile(r"^(_{1,2})([^_](?:.*[^_])?)\1$")
_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")
_EMOJI = re.compile(
    r"[\u2190-\u21ff\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\u200d]|(?<![\w:]):[a-z_+-][\w+-]*:(?![\w:])"
)
_NO_MARKUP = re.compile(r"(?!_)[\wµ .,%/±+()-]*+", re.ASCII)

_PIPE = re.compile(r"(?<!\\)\|")
_RULE_CELL = re.compile(r":?-+:?")
_TABLE_TAG = re.compile(r"</?(?:table|tr|td|th)(?:\s[^<>]*+)?>", re.IGNORECASE)
_OTHER_TAG = re.compile(r"<(?!/?(?:table|thead|tbody|tfoot|tr|td|th)(?:[\s>]|$))", re.IGNORECASE)
_BOX_RULE = re.compile(r"[\u2500-\u257f]{3}[\u2500-\u257f ]*+|\+[-=+]{3,}+")
_BOX_SIDE = re.compile("[│┃║]")
_DASHES = re.compile(r"[-=─ ]++")
PHRASE = re.compile(r"\S++(?: \S++)*+")  # words with single spaces between them
_ROW_START = re.compile(r"<t[rdh]\b", re.IGNORECASE)


def plain(cell: str) -> str:
    """Returns the cell as GitHub shows it, without emoji. Code keeps its characters."""
    if len(cell) > _MAX_CELL_CHARS:
        cell = _ADDRESS.sub("", cell)[:_MAX_CELL_CHARS]
    return " ".join((cell if _NO_MARKUP.fullmatch(cell.lstrip()) else _without_markup(cell)).split())


@lru_cache(maxsize=4096)  # names and headings come again in every comment
def _without_markup(cell: str) -> str:
    parts = _CODE.split(cell)
    prose, code = parts[::3], iter(parts[2::3])
    text = "\0".join(part.replace("\0", "") for part in prose)  # a NUL holds the place of each span of code
    text = _LINK.sub(lambda link: "\0" * link[2].count("\0") if link[1] else link[2], text)
    text = _STRONG.sub(r"\2", _EMOJI.sub(" ", _TAG.sub("", _BREAK.sub(" ", text))))
    text = html.unescape(_ESCAPED.sub(r"\1", _WHOLLY_UNDERSCORED.sub(r"\2", text.strip())))
    return re.sub("\0", lambda _: next(code, ""), text)


class TableRow(NamedTuple):
    line_number: int
    cells: tuple[str, ...]  # with their markup


def tables(lines: Sequence[str]) -> list[list[TableRow]]:
    """Returns each table's rows, headings included, in the comment's order."""
    found = [*_text_tables(lines), *_html_tables(lines)]
    return sorted((rows for rows in found if rows), key=lambda rows: rows[0].line_number)


def aligned_tables(lines: Sequence[str], is_head: Callable[[list[str]], bool]) -> Iterator[list[TableRow]]:
    """Finds tables with two spaces or more between columns. `is_head` tells them from prose."""
    rows: list[TableRow] = []
    gaps: list[float] = []
    for number, line in enumerate([*lines, ""], 1):
        if _DASHES.fullmatch(line):
            continue
        phrases = list(PHRASE.finditer(line)) if "  " in line and len(line) <= MAX_PATTERN_LINE_CHARS else []
        cells = [phrase[0] for phrase in phrases]
        if not cells or (not (rows and any(map(str.isdigit, line))) and is_head(cells)):
            if len(rows) > 1:
                yield rows
            rows = [TableRow(number, tuple(cells))] if cells else []
            gaps = [(left.end() + right.start()) / 2 for left, right in pairwise(phrases)]
        elif rows:
            if len(cells) != len(gaps) + 1:  # a cell is blank, or has spaces within: go by what is above it
                columns = [cells[:1], *([] for _ in gaps)]
                for phrase in phrases[1:]:
                    columns[bisect(gaps, (phrase.start() + phrase.end()) / 2)].append(phrase[0])
                cells = list(map(" ".join, columns))
            rows.append(TableRow(number, tuple(cells)))


def _text_tables(lines: Sequence[str]) -> Iterator[list[TableRow]]:
    rows: list[TableRow] = []
    for number, line in enumerate(lines, 1):
        if _BOX_RULE.fullmatch(line):
            continue
        cells = _cells(_BOX_SIDE.sub("|", line) if _BOX_SIDE.match(line) else line)
        if not cells:
            yield rows
            rows = []
        elif not all(_RULE_CELL.fullmatch(cell) for cell in cells):
            rows.append(TableRow(number, cells))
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


def _html_tables(lines: Sequence[str]) -> Iterator[list[TableRow]]:
    """Finds HTML tables. The parser sees only their own tags, so all else stays the text of the cells."""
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
                rows.append(TableRow(int(number), tuple(" ".join(c.text(deep=False).split()) for c in cells)))
        yield rows
