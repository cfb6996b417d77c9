"""Reads the tools that print a base and a pull request side by side: critcmp, benchstat and asv."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ingest.formats.entries import Found, ResultLine, Unread, pattern_entries, row_entries, table_entries
from ingest.formats.markup import TableRow
from ingest.formats.spec import Columns, Format
from ingest.formats.units import asv_unit, unit_of
from ingest.limits import MAX_PATTERN_LINE_CHARS
from ingest.model import TIME

_BASE_WORDS = {"base", "baseline", "main", "master", "trunk", "develop", "before", "old", "target", "prev"}
_HEAD_WORDS = {"pr", "head", "new", "changes", "after", "current", "branch", "candidate", "pull"}
_CRITCMP_LABEL = re.compile(r"\S++(?: \S++)*+")
_CRITCMP_CELL = re.compile(r"(?<=  )\d++\.\d\d ++(\d[\d.]*+(?:±[\d.]++)?[^\W\d]{1,2})(?!\S)")
_CRITCMP_SLACK = 8  # how far left of its label a cell may begin, as wide letters in a name shift it

_OLD_HEAD = re.compile(r"name  ++(?:old (?P<unit>\S++) ++new \S++ ++delta|(?P<alone>\S++))")
_STAT_CELL = re.compile(r"(?<= )\d[\d.]*+[^\s±%]*+(?!%)(?: *+± *+\d++%)?")
_STAT_ASIDE = re.compile(r"geomean |\[Geo mean|\w+:|[¹²³⁴⁵⁶⁷⁸⁹]")
_OLD_UNITS = {"time/op": "sec/op", "alloc/op": "B/op", "speed": "B/s"}

_ASV_CELL = r"n/a|failed|\d[^\s|]*+"
_ASV_ROW = (
    rf"^[-+!x~|\s]*+(?P<base>{_ASV_CELL})[\s|]++(?P<value>{_ASV_CELL})[\s|]++(?:~?[\d.]++|n/a)[\s|]++"
    r"(?P<name>[^\W\d](?:.*[^\s|])?)"
)
_ASV_MACHINE = re.compile(r"(?<= \[)[^\s/\[\]]++/(?=[^\s\[\]]++\]$)")


def critcmp(lines: Sequence[str], spec: Format) -> Found:
    """Reads critcmp, whose columns are in alphabetical order, so only their names tell the base."""
    found = list(_critcmp_tables(lines))
    for table in found:
        if columns := spec.table or _sides(table[0].cells[1:]):
            yield from row_entries(table, columns)
        else:
            advice = 'set table = { name = "group", base = "...", value = "..." }'
            yield Unread(table[0].line_number, f"it is not clear which column is the base; {advice}", True)
    if not found:  # as criterion-compare-action lays the same figures out
        yield from table_entries(lines, Columns(name="Test", base="Base", value="PR"))


def _critcmp_tables(lines: Sequence[str]) -> Iterator[list[TableRow]]:
    rows: list[TableRow] = []
    starts: list[int] = []
    for number, line in enumerate(lines, 1):
        if line.startswith("group  ") and not _CRITCMP_CELL.search(line):
            if len(rows) > 1:
                yield rows
            labels = list(_CRITCMP_LABEL.finditer(line[:MAX_PATTERN_LINE_CHARS]))
            rows = [TableRow(number, tuple(label[0] for label in labels))]
            starts = [label.start() - _CRITCMP_SLACK for label in labels[2:]]
        elif rows and (found := list(_CRITCMP_CELL.finditer(line))):
            cells = {bisect(starts, cell.start()): cell[1] for cell in found}
            figures = [cells.get(at, "") for at in range(len(starts) + 1)]
            whole = [cell[1] for cell in found] if len(found) == len(figures) else figures
            rows.append(TableRow(number, (line[: found[0].start()], *whole)))
    if len(rows) > 1:
        yield rows


def _sides(labels: Sequence[str]) -> Columns | None:
    if len(labels) == 1:  # `base` is Criterion's name for any run, but `main` alone is no pull request
        return None if labels[0] in _BASE_WORDS - {"base"} else Columns(name=1, value=2)
    base = _base_among(labels)
    return None if base is None else Columns(name=1, base=2 + base, value=3 - base)


def _base_among(labels: Sequence[str]) -> int | None:
    """Tells which of two labels names the base, if their words tell."""
    words = [set(re.findall("[a-z]+", label.casefold())) for label in labels]
    likeness = [bool(each & _BASE_WORDS) - bool(each & _HEAD_WORDS) for each in words]
    return likeness.index(max(likeness)) if len(set(likeness)) == len(labels) == 2 else None


def benchstat(lines: Sequence[str], spec: Format) -> Found:
    """Reads the layouts from before and after 2023. The base is on the left unless file names say not."""
    for at, line in enumerate(lines):
        if old := _OLD_HEAD.fullmatch(line):
            unit, width, base = old["unit"] or old["alone"], 0, 0
            units = [_OLD_UNITS.get(unit, unit)] * (2 if old["unit"] else 1)
        elif line.startswith("│") and not "".join(lines[at + 1 : at + 2]).startswith("│"):
            columns = line.strip("│").split("│")
            units, width = [each.split()[0] for each in columns if each.strip()], len(columns[0])
            base = _base_among(lines[at - 1].strip("│").split("│")) or 0
        else:
            continue
        if len(units) not in (1, 2):
            yield Unread(at + 1, "it compares more than a base and a pull request", True)
            continue
        # A custom metric such as sec/item would else be taken for a repeat of the time.
        apart = (("", units[0]),) if units[0] != "sec/op" and unit_of(units[0]).metric == TIME else ()
        for number, name, cells in _benchstat_rows(lines, at + 1, len(units), width):
            cells = [re.sub(r"B\b", "", cell) for cell in cells] if units[0] == "B/op" else cells
            sides = (cells[1 - base], cells[base]) if len(cells) == 2 else (cells[0], "")
            yield ResultLine(number, name, value=sides[0], base=sides[1], unit=units[0], parameters=apart)


def _benchstat_rows(
    lines: Sequence[str], start: int, sides: int, left_width: int
) -> Iterator[tuple[int, str, list[str]]]:
    below = (lines[at] for at in range(start, len(lines)))
    table = takewhile(lambda row: row and not row.startswith(("│", "`", "name  ")), below)
    rows = [row.lstrip("+-! ") for row in table]  # bots colour rows as a diff
    right = max((len(row.partition(" ")[0]) for row in rows), default=0) + left_width + 2
    for number, row in enumerate(rows, start + 1):
        if (found := list(_STAT_CELL.finditer(row))[:sides]) and not _STAT_ASIDE.match(row):
            cells = [cell[0] for cell in found]
            if len(cells) < sides:
                cells.insert(found[0].start() < right, "")
            yield number, row.partition(" ")[0], cells


def asv(lines: Sequence[str], spec: Format) -> Found:
    """Reads the layouts from before and after 0.6. A benchmark's prefix tells what it measures."""
    for each in pattern_entries(lines, _ASV_ROW):
        if isinstance(each, Unread):
            yield each._replace(is_loss=False)  # a long line of its log is no result
            continue
        kind = asv_unit(each.name.partition(" [")[0])
        if kind or "track_" in each.name or each.value.endswith("s") or "|" in lines[each.line_number - 1]:
            unit, m = kind or "units", "min" if kind == "s" else "M"
            value, base = (re.sub("m$", m, text) for text in (each.value, each.base.replace("failed", "")))
            name = _ASV_MACHINE.sub("", each.name)  # a shared runner has a new name in each job
            yield each._replace(name=name, value=value, base=base, unit=unit)
