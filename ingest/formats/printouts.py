"""Finds the rows of results in printed text, by a table's columns or by a pattern."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import regex

from ingest.errors import SpeedstatsError
from ingest.formats.figures import is_known_unit
from ingest.formats.markup import TableRow, aligned_tables, plain, tables
from ingest.formats.rows import Row
from ingest.formats.spec import Column, Columns, Format
from ingest.limits import MAX_PATTERN_LINE_CHARS, MAX_PATTERN_S
from ingest.model import Remark, Statistic

_HEADING_UNIT = re.compile(r"(?:[(\[]|, |\bin )([^()\[\],]+)[)\]]?$")
# The fields of a `Row` that a column or a group may fill. Any other group of a pattern is a parameter.
_CELLS = ("name", "value", "base", "reference", "spread", "unit", "runner")
_COLUMNS = (*_CELLS, "section")
_GROUPS = (*_CELLS, "base_unit", "reference_unit", "iterations")


@dataclass(frozen=True)
class Printout:
    """The lines of a comment or of a tool's output, how to read them, and the remarks made so far."""

    lines: Sequence[str]
    spec: Format
    statistic: Statistic = "mean"
    warnings: list[Remark] = field(default_factory=list)
    skipped: list[Remark] = field(default_factory=list)

    def remark(self, number: int, reason: str, *, is_loss: bool, family: str | None = None) -> None:
        remarks = self.warnings if is_loss else self.skipped
        remarks.append(Remark(number, self.lines[number - 1], reason, family))


def declared_rows(printout: Printout) -> Iterator[Row]:
    """Finds the rows by the format's own `table` or `pattern`."""
    spec = printout.spec
    if spec.table:
        yield from table_rows(printout, spec.table)
    if spec.pattern:
        # A tool's own output has no markup: `BenchmarkEscape/<p>` is a name.
        yield from pattern_rows(printout, spec.pattern, has_markup=not spec.preset)


def searcher(pattern: str) -> Callable[[int, str], regex.Match[str] | None]:
    """Returns a function that searches a line, given with its number, within the time limit."""
    compiled = regex.compile(pattern)

    def search(number: int, line: str) -> regex.Match[str] | None:
        try:
            return compiled.search(line[:MAX_PATTERN_LINE_CHARS], timeout=MAX_PATTERN_S)
        except TimeoutError as error:
            raise SpeedstatsError(
                f"The pattern `{pattern}` took longer than the limit of {MAX_PATTERN_S:g} s on line "
                f"{number}, {line[:80]!r}. Simplify it: a repeat inside a repeat is the usual cause."
            ) from error

    return search


def pattern_rows(printout: Printout, pattern: str, has_markup: bool = False) -> Iterator[Row]:
    """Finds the lines that match. A match with only a name names the next one with only a value."""
    search, name = searcher(pattern), ""
    for number, line in enumerate(printout.lines, 1):
        if len(line) > MAX_PATTERN_LINE_CHARS:
            printout.remark(number, f"it is longer than {MAX_PATTERN_LINE_CHARS:,} characters", is_loss=True)
        elif found := search(number, line):
            texts = ((key, text) for key, text in found.groupdict().items() if text is not None)
            groups = {key: plain(text) if has_markup else " ".join(text.split()) for key, text in texts}
            name = groups.setdefault("name", name)
            if "value" in groups:
                cells: dict[str, Any] = {key: groups.pop(key) for key in _GROUPS if key in groups}
                yield Row(**cells, parameters=tuple(groups.items()), line_number=number)
                name = ""
        elif line:
            printout.remark(number, "the pattern does not match", is_loss=False)


def table_rows(printout: Printout, *layouts: Columns) -> Iterator[Row]:
    """Reads each table by the first layout whose name and value columns it has."""

    def layout_of(cells: Iterable[str]) -> Columns | None:
        headings = list(map(plain, cells))
        return next((each for each in layouts if _fits(headings, each)), None)

    taken = set()
    for table in tables(printout.lines):
        if len(table) > 1 and not layout_of(table[0].cells) and layout_of(table[1].cells):
            table = table[1:]  # a title spans the table above its headings
        columns = layout_of(table[0].cells)
        yield from rows_of_table(printout, table, columns or layouts[0])
        taken |= {row.line_number for row in table if columns}
    rest = ["" if number in taken else line for number, line in enumerate(printout.lines, 1)]
    for table in aligned_tables(rest, lambda cells: layout_of(cells) is not None):
        yield from rows_of_table(printout, table, layout_of(table[0].cells) or layouts[0])


def rows_of_table(printout: Printout, table: Sequence[TableRow], columns: Columns) -> Iterator[Row]:
    """Reads one table, whose first row holds its headings."""
    headings = [plain(cell) for cell in table[0].cells]
    if not _fits(headings, columns):
        reason = f"this table does not have both of the columns {columns.name!r} and {columns.value!r}"
        printout.remark(table[0].line_number, reason, is_loss=False)
        return
    roles = {role: at for role in _COLUMNS if (at := _index_of(headings, getattr(columns, role))) is not None}
    parameters = {name: at for name in columns.parameters if (at := _index_of(headings, name)) is not None}
    used = [*roles.values(), *parameters.values()]
    units: dict[str, Any] = {
        f"{side}_unit": unit_in(headings[roles[side]]) for side in ("base", "reference") if side in roles
    }
    pytest_unit = headings[roles["name"]].partition("(time in ")[2][:-1]  # as in `Name (time in ms)`
    units["unit"] = unit_in(headings[roles["value"]]) or unit_in(pytest_unit)
    for number, marked_up in table[1:]:
        if not max(roles["name"], roles["value"]) < len(marked_up) <= len(headings):
            reason = f"the row has {len(marked_up)} cells under {len(headings)} headings"
            printout.remark(number, reason, is_loss=any(map(str.isdigit, "".join(marked_up))))
            continue
        cells = {at: plain(marked_up[at]) for at in used if at < len(marked_up)}
        if any(cell != headings[at] for at, cell in cells.items()):  # or it repeats the headings
            given = {role: cells[at] for role, at in roles.items() if cells.get(at)}
            named = tuple((name, cells.get(at, "")) for name, at in parameters.items())
            yield Row(**({"name": "", "value": ""} | units | given), parameters=named, line_number=number)


def _fits(headings: list[str], columns: Columns) -> bool:
    return _index_of(headings, columns.name) is not None and _index_of(headings, columns.value) is not None


def _index_of(headings: list[str], column: Column | None) -> int | None:
    """Returns the index of a column that is given by its number or by its heading.

    Numbers count from 1, or from the right if they are negative. If no heading matches exactly, one with a
    suffix will do: `Mean` finds `Mean [ms]`.
    """
    if not column:
        return None
    if isinstance(column, int):
        place = column - 1 if column > 0 else len(headings) + column
        return place if 0 <= place < len(headings) else None
    wanted = plain(column).casefold()
    folded = [heading.casefold() for heading in headings]
    if wanted in folded:
        return folded.index(wanted)
    longer = tuple(wanted + more for more in (":", ",", "(", "[", " (", " [", " ±", " in "))
    return next((place for place, heading in enumerate(folded) if heading.startswith(longer)), None)


def unit_in(heading: str) -> str:
    """Returns the unit that a heading is or ends with. Min does not mean minutes here, nor B bytes."""
    if is_known_unit(heading) and heading.casefold() not in ("min", "b"):
        return heading
    found = _HEADING_UNIT.search(heading)
    return found[1].strip() if found and is_known_unit(found[1].strip()) else ""
