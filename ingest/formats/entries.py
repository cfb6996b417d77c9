"""Finds the rows and lines that hold results, by a table's columns or by a pattern."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from ingest.errors import SpeedstatsError
from ingest.formats.markup import TableRow, aligned_tables, plain, tables
from ingest.formats.spec import Column, Columns, Format
from ingest.formats.units import is_known
from ingest.limits import MAX_PATTERN_LINE_CHARS, MAX_PATTERN_S

_HEADING_UNIT = re.compile(r"(?:[(\[]|, |\bin )([^()\[\],]+)[)\]]?$")


class ResultLine(NamedTuple):
    """One row or matching line, as plain text."""

    line_number: int
    name: str = ""
    value: str = ""
    base: str = ""
    reference: str = ""
    spread: str = ""
    unit: str = ""
    base_unit: str = ""
    reference_unit: str = ""
    runner: str = ""
    section: str = ""
    iterations: str = ""
    parameters: tuple[tuple[str, str], ...] = ()


class Unread(NamedTuple):
    line_number: int
    reason: str
    is_loss: bool = False


Found = Iterator[ResultLine | Unread]
_ROLES = ResultLine._fields[1:-1]
_GROUPS = set(_ROLES) - {"section"}  # any other group of a pattern is a parameter


def declared_entries(lines: Sequence[str], spec: Format) -> Found:
    if spec.table:
        yield from table_entries(lines, spec.table)
    if spec.pattern:
        # A tool's own output has no markup: `BenchmarkEscape/<p>` is a name.
        yield from pattern_entries(lines, spec.pattern, _as_printed if spec.preset else plain)


def searcher(pattern: str) -> Callable[[int, str], regex.Match[str] | None]:
    """Searches a line, given with its number, within the time limit."""
    compiled = regex.compile(pattern)

    def search(number: int, line: str) -> regex.Match[str] | None:
        try:
            return compiled.search(line[:MAX_PATTERN_LINE_CHARS], timeout=MAX_PATTERN_S)
        except TimeoutError as error:
            raise SpeedstatsError(
                f"The pattern `{pattern}` took longer than the limit of {MAX_PATTERN_S:g} s on line "
                f"{number}, {line[:80]!r}. Simplify it in the settings: a repeat inside a repeat is "
                "the usual cause."
            ) from error

    return search


def _as_printed(text: str) -> str:
    return " ".join(text.split())


def pattern_entries(lines: Sequence[str], pattern: str, clean: Callable[[str], str] = _as_printed) -> Found:
    """Finds the lines that match. A match with only a name names the next one with only a value."""
    search, name = searcher(pattern), ""
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_PATTERN_LINE_CHARS:
            yield Unread(number, f"the line is longer than {MAX_PATTERN_LINE_CHARS:,} characters", True)
        elif found := search(number, line):
            groups = {key: clean(text) for key, text in found.groupdict().items() if text is not None}
            name = groups.setdefault("name", name)
            if "value" in groups:
                parameters = tuple((key, text) for key, text in groups.items() if key not in _GROUPS)
                roles = {key: text for key, text in groups.items() if key in _GROUPS}
                yield ResultLine(number, parameters=parameters, **roles)
                name = ""
        elif line:
            yield Unread(number, "the pattern does not match")


def table_entries(lines: Sequence[str], *layouts: Columns) -> Found:
    """Reads each table by the first layout whose name and value columns it has."""

    def layout_of(cells: Iterable[str]) -> Columns | None:
        headings = list(map(plain, cells))
        return next((each for each in layouts if _fits(headings, each)), None)

    taken = set()
    for rows in tables(lines):
        for start, row in enumerate(rows[:2]):  # a title may span the table above its headings
            if columns := layout_of(row.cells):
                yield from row_entries(rows[start:], columns)
                taken |= {row.line_number for row in rows}
                break
        else:
            both = f"{layouts[0].name!r} and {layouts[0].value!r}"
            yield Unread(rows[0].line_number, f"this table does not have both of the columns {both}")
    rest = ["" if number in taken else line for number, line in enumerate(lines, 1)]
    for rows in aligned_tables(rest, lambda cells: layout_of(cells) is not None):
        yield from row_entries(rows, layout_of(rows[0].cells) or layouts[0])


def row_entries(table: Sequence[TableRow], columns: Columns) -> Found:
    headings = [plain(cell) for cell in table[0].cells]
    if not _fits(headings, columns):
        yield Unread(
            table[0].line_number, f"there are no columns {columns.name!r} and {columns.value!r}", True
        )
        return
    wanted = {role: getattr(columns, role, None) for role in _ROLES}
    roles = {role: at for role, name in wanted.items() if name and (at := _place(headings, name)) is not None}
    parameters = {name: at for name in columns.parameters if (at := _place(headings, name)) is not None}
    units = {
        f"{side}_unit": unit_in(headings[roles[side]]) for side in ("base", "reference") if side in roles
    }
    units["unit"] = unit_in(headings[roles["value"]]) or unit_in(
        headings[roles["name"]].partition("(time in ")[2][:-1]
    )
    for row in table[1:]:
        if len(row.cells) > len(headings) or len(row.cells) <= max(roles["name"], roles["value"]):
            reason = f"the row has {len(row.cells)} cells under {len(headings)} headings"
            yield Unread(row.line_number, reason, any(map(str.isdigit, "".join(row.cells))))
            continue
        cells = {
            at: plain(row.cells[at]) for at in (*roles.values(), *parameters.values()) if at < len(row.cells)
        }
        if any(cell != headings[at] for at, cell in cells.items()):
            given = {role: cells[at] for role, at in roles.items() if cells.get(at)}
            named = tuple((name, cells.get(at, "")) for name, at in parameters.items())
            yield ResultLine(row.line_number, parameters=named, **(units | given))


def _fits(headings: list[str], columns: Columns) -> bool:
    return _place(headings, columns.name) is not None and _place(headings, columns.value) is not None


def _place(headings: list[str], column: Column) -> int | None:
    """Finds the column at this place or with this heading, or else one that adds to it: `Mean [ms]`."""
    if isinstance(column, int):
        return range(len(headings))[column - (column > 0)] if abs(column) <= len(headings) else None
    wanted = plain(column).casefold()
    folded = [heading.casefold() for heading in headings]
    if wanted in folded:
        return folded.index(wanted)
    longer = tuple(wanted + more for more in (":", ",", "(", "[", " (", " [", " ±", " in "))
    return next((place for place, heading in enumerate(folded) if heading.startswith(longer)), None)


def unit_in(heading: str) -> str:
    """Gives the unit that a heading is or ends with. Min does not mean minutes here, nor B bytes."""
    if is_known(heading) and heading.casefold() not in ("min", "b"):
        return heading
    found = _HEADING_UNIT.search(heading)
    return found[1].strip() if found and is_known(found[1].strip()) else ""
