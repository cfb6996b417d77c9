"""Reads a comment by a format that the settings declare: a table's columns, or a line pattern."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import regex

from ingest.errors import SpeedstatsError
from ingest.formats.cells import UnreadableError, milliseconds, plain, unit_scale
from ingest.formats.spec import Columns, Format
from ingest.formats.tables import Row, tables
from ingest.limits import MAX_PATTERN_LINE_CHARS, MAX_PATTERN_S
from ingest.model import Benchmark, Measurement, Remark, Run

_ROLES = ("name", "value", "reference", "unit", "reference_unit", "runner", "iterations")
_BATCH_PARAMETERS = ("batch", "batch size", "batch_size")
_HEADING = r"^(?:#{1,6} |(?:<details>\s*)?<summary>|<h\d>|(?=\*\*))(.+?)(?:</summary>|</h\d>|$)"
_HEADING_UNIT = re.compile(r"(?:[(\[]|, |\bin )([^()\[\],]+)[)\]]?$")
_WHOLE_NUMBER = re.compile(r"\d{1,15}")


@dataclass(frozen=True)
class _Entry:
    """One row or matching line, as plain text."""

    line_number: int
    parameters: tuple[tuple[str, str], ...] = ()
    name: str = ""
    value: str = ""
    reference: str = ""
    unit: str = ""
    reference_unit: str = ""
    runner: str = ""
    iterations: str = ""


@dataclass(frozen=True)
class _Unread:
    line_number: int
    reason: str
    is_loss: bool = False


def parse(lines: Sequence[str], spec: Format) -> Run:
    found = list(_table_entries(lines, spec.table) if spec.table else _pattern_entries(lines, spec))
    entries = [entry for entry in found if isinstance(entry, _Entry)]
    measurements: list[Measurement] = []
    warnings: list[Remark] = []
    skipped: list[Remark] = []

    def remark(number: int, reason: str, is_loss: bool, family: str | None = None) -> None:
        (warnings if is_loss else skipped).append(Remark(number, lines[number - 1], reason, family))

    def time(entry: _Entry, text: str, unit: str, family: str, needed: bool = False) -> float | None:
        try:
            ms = milliseconds(text, unit or spec.unit)
        except UnreadableError as error:
            remark(entry.line_number, str(error), True, family)
            return None
        if ms is None and needed:
            remark(entry.line_number, "it has no value", False, family)
        return ms

    # Other tables may stand beside ours, but where ours is missing the bot has probably renamed a column.
    ours_is_missing = bool(spec.table and spec.marker and not entries)
    for unread in found:
        if isinstance(unread, _Unread):
            remark(unread.line_number, unread.reason, unread.is_loss or ours_is_missing)
    for entry, benchmark in zip(entries, _benchmarks(lines, entries, spec), strict=True):
        if not entry.name:
            remark(entry.line_number, "it has no name", bool(entry.value))
        elif ms := time(entry, entry.value, entry.unit, benchmark.family, needed=True):
            reference = time(entry, entry.reference, entry.reference_unit or entry.unit, benchmark.family)
            iterations = int(entry.iterations) if _WHOLE_NUMBER.fullmatch(entry.iterations) else None
            measurements.append(Measurement(benchmark, ms, reference=reference, iterations=iterations))

    runners = {entry.runner for entry in entries} - {""}
    runner = runners.pop() if len(runners) == 1 else next(iter(_matches(lines, spec.runner).values()), None)
    warnings.sort(key=lambda warning: warning.line_number)
    return Run(
        measurements=tuple(measurements),
        runner=runner,
        subject=spec.subject,
        reference=spec.reference,
        warnings=tuple(warnings),
        skipped=tuple(skipped),
    )


def _benchmarks(lines: Sequence[str], entries: list[_Entry], spec: Format) -> list[Benchmark]:
    """Each entry's benchmark. Its runner or its section joins the name only where it is needed."""
    several_runners = len({entry.runner for entry in entries} - {""}) > 1
    benchmarks = [_benchmark(entry, several_runners) for entry in entries]
    headings = _matches(lines, spec.section or _HEADING)
    starts, titles = list(headings), ["", *headings.values()]
    sections = [titles[bisect(starts, entry.line_number)] for entry in entries]
    homes = defaultdict(set)
    for benchmark, section in zip(benchmarks, sections, strict=True):
        homes[benchmark].add(section)
    return [
        replace(each, details=(*each.details, section)) if section and len(homes[each]) > 1 else each
        for each, section in zip(benchmarks, sections, strict=True)
    ]


def _benchmark(entry: _Entry, with_runner: bool) -> Benchmark:
    batch_size, details = None, []
    for name, value in entry.parameters:
        if name.casefold() in _BATCH_PARAMETERS and _WHOLE_NUMBER.fullmatch(value):
            batch_size = int(value)
        elif value:
            details.append(f"{name} {value}")
    if with_runner and entry.runner:
        details.append(f"on {entry.runner}")
    return Benchmark(entry.name, batch_size=batch_size, details=tuple(details))


def _searcher(pattern: str) -> Callable[[str], regex.Match[str] | None]:
    compiled = regex.compile(pattern)

    def search(line: str) -> regex.Match[str] | None:
        try:
            return compiled.search(line, timeout=MAX_PATTERN_S)
        except TimeoutError as error:
            raise SpeedstatsError(
                f"The pattern `{pattern}` took longer than the limit of {MAX_PATTERN_S:g} s on the line "
                f"{line[:80]!r}. Simplify it in the settings: a repeat inside a repeat is the usual cause."
            ) from error

    return search


def _matches(lines: Sequence[str], pattern: str | None) -> dict[int, str]:
    """By line number, what the pattern's first group (else all of it) matches."""
    if pattern is None:
        return {}
    search = _searcher(pattern)
    found = ((number, search(line[:MAX_PATTERN_LINE_CHARS])) for number, line in enumerate(lines, 1))
    texts = {number: plain(match[min(1, match.re.groups)] or "") for number, match in found if match}
    return {number: text for number, text in texts.items() if text}


def _pattern_entries(lines: Sequence[str], spec: Format) -> Iterator[_Entry | _Unread]:
    search = _searcher(spec.pattern or "")
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_PATTERN_LINE_CHARS:
            yield _Unread(number, f"the line is longer than {MAX_PATTERN_LINE_CHARS:,} characters", True)
        elif found := search(line):
            groups = {name: plain(text) for name, text in found.groupdict("").items()}
            parameters = tuple((name, text) for name, text in groups.items() if name not in _ROLES)
            yield _Entry(number, parameters, **{name: groups[name] for name in _ROLES if name in groups})
        elif line:
            yield _Unread(number, "the pattern does not match")


def _table_entries(lines: Sequence[str], columns: Columns) -> Iterator[_Entry | _Unread]:
    for rows in tables(lines):
        # A title may span the table above its headings.
        for start, row in enumerate(rows[:2]):
            headings = [plain(cell) for cell in row.cells]
            if _place(headings, columns.name) is not None and _place(headings, columns.value) is not None:
                yield from _row_entries(headings, rows[start + 1 :], columns)
                break
        else:
            reason = f"this table does not have both of the columns {columns.name!r} and {columns.value!r}"
            yield _Unread(rows[0].line_number, reason)


def _row_entries(headings: list[str], rows: list[Row], columns: Columns) -> Iterator[_Entry | _Unread]:
    wanted = {role: getattr(columns, role, None) for role in _ROLES}
    roles = {role: at for role, name in wanted.items() if name and (at := _place(headings, name)) is not None}
    parameters = {name: at for name in columns.parameters if (at := _place(headings, name)) is not None}
    units = {"unit": _unit_in(headings[roles["value"]])}
    if "reference" in roles:
        units["reference_unit"] = _unit_in(headings[roles["reference"]])
    for row in rows:
        if len(row.cells) > len(headings) or len(row.cells) <= max(roles["name"], roles["value"]):
            reason = f"the row has {len(row.cells)} cells under {len(headings)} headings"
            yield _Unread(row.line_number, reason, any(map(str.isdigit, "".join(row.cells))))
            continue
        cells = [plain(cell) for cell in row.cells]
        if cells != headings:
            cells += [""] * (max([*roles.values(), *parameters.values()]) + 1 - len(cells))
            given = {role: cells[at] for role, at in roles.items() if cells[at]}
            named = tuple((name, cells[at]) for name, at in parameters.items())
            yield _Entry(row.line_number, named, **(units | given))


def _place(headings: list[str], name: str) -> int | None:
    """The column with this heading, else the first that adds to it: `Mean [ms]`, `Current: 1a2b`."""
    wanted = plain(name).casefold()
    folded = [heading.casefold() for heading in headings]
    if wanted in folded:
        return folded.index(wanted)
    longer = tuple(wanted + more for more in (":", ",", "(", "[", " (", " [", " ±", " in "))
    return next((place for place, heading in enumerate(folded) if heading.startswith(longer)), None)


def _unit_in(heading: str) -> str:
    """The unit that a heading is or ends with. A column called Min holds minimums, not minutes."""
    if unit_scale(heading) and heading.casefold() != "min":
        return heading
    found = _HEADING_UNIT.search(heading)
    return found[1].strip() if found and unit_scale(found[1].strip()) else ""
