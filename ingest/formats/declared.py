"""Reads a comment by a declared format or a preset, and makes a run of each job in it."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from ingest.formats.figures import NOT_MEASURED
from ingest.formats.markup import plain
from ingest.formats.presets import PRESETS
from ingest.formats.printouts import Printout, declared_rows, searcher
from ingest.formats.rows import Row, read_rows
from ingest.formats.spec import UNNAMED_SUITE, Format
from ingest.limits import MAX_PATTERN_LINE_CHARS
from ingest.model import COMMIT_HASH, Commit, Run, Statistic

_HEADING = re.compile(
    r"(?:(?P<hashes>#{1,6}) |(?:<details[^<>]*>\s*)?(?P<summary><summary>)|<h(?P<level>\d)>|(?=\*\*))"
    r"(?P<text>.+?)(?:</summary>|</h\d>|$)"
)
_SUMMARY_LEVEL, _BOLD_LEVEL = 7, 8
# What differs from run to run: addresses, dates, times, hashes (a round number is none), pull requests.
_CHANGING = re.compile(
    r"(?: ?\b(?:for|at|on|of)\b| ?@)? ?(?:https?://\S+|\b\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?"
    r"|\b\d\d?:\d\d(?::\d\d)?(?: ?UTC|Z)?"
    r"|(?:\b(?:PR|run|build) )?#\d+|\b(?=[a-f]*\d)[0-9a-f]{7,40}\b(?<!000))"
)
_by_line = attrgetter("line_number")
_identity = attrgetter("name", "parameters", "section", "runner", "unit")

_Lookup = Callable[[int], str | None]  # gives the heading or other label that a line stands under


class _JobName(NamedTuple):
    suite: str | None
    heading: str | None
    runner: str | None


def parse(lines: Sequence[str], spec: Format, statistic: Statistic = "mean") -> list[Run]:
    """Returns a run for each job, or one empty run if the format finds no rows."""
    printout = Printout(lines, spec, statistic)
    find_rows = PRESETS[spec.preset].find_rows if spec.preset else declared_rows
    rows = sorted(find_rows(printout), key=_by_line)
    heading = _lookup(_headings(lines))
    section = _lookup(_without_changing_parts(_matches(lines, spec.section)))
    for row in rows:
        row.line, row.unit = lines[row.line_number - 1], row.unit or spec.unit
        row.section = row.section or section(row.line_number)
    if spec.table and spec.marker and not rows:  # the bot has probably renamed a column
        printout = Printout(lines, spec, warnings=printout.warnings + printout.skipped)
    runs = []
    for job, own_rows in _jobs(printout, _without_highlights(rows, heading), heading).items():
        runs.append(_run(printout, job, own_rows))
        printout = Printout(lines, spec)  # remarks on the comment as a whole stay with its first run
    return runs


def _without_highlights(rows: list[Row], heading: _Lookup) -> list[Row]:
    """Leaves out a table that only repeats some rows of the longest one."""
    under = defaultdict(set)
    for row in rows:
        under[heading(row.line_number)].add((_identity(row), row.value, row.base))
    longest = max(under.values(), key=len, default=set())
    return [row for row in rows if not under[heading(row.line_number)] < longest]


def _jobs(printout: Printout, rows: list[Row], heading: _Lookup) -> dict[_JobName, list[Row]]:
    """Groups the rows by job. Headings name jobs only if one benchmark stands under several."""
    lines, spec = printout.lines, printout.spec
    runners = _matches(lines, spec.runner)
    runner = _lookup(runners, before=next(iter(runners.values()), None))
    declared_suite = _lookup(_without_changing_parts(_matches(lines, spec.suite)))
    titles_of = defaultdict(set)
    for row in rows if not spec.suite else ():
        titles_of[_identity(row)].add(heading(row.line_number))
    is_matrix = any(len(titles) > 1 for titles in titles_of.values())
    all_titles = set().union(*titles_of.values())
    only_title = all_titles.pop() if len(all_titles) == 1 else None
    has_several_runners = len({row.runner for row in rows} - {""}) > 1

    def job(row: Row) -> _JobName:
        on_runner = row.runner and f"on {row.runner}"
        title = heading(row.line_number) if is_matrix else declared_suite(row.line_number)
        parts = [has_several_runners and on_runner, (is_matrix or title != UNNAMED_SUITE) and title]
        suite = ", ".join(part for part in parts if part) or None
        return _JobName(suite, on_runner or only_title, row.runner or runner(row.line_number))

    jobs = defaultdict(list)
    for row in rows:
        jobs[job(row)].append(row)
    return jobs or {job(Row("", line_number=len(lines))): []}


def _run(printout: Printout, job: _JobName, rows: list[Row]) -> Run:
    spec, filled = printout.spec, []
    for row in rows:
        if not row.name:
            printout.remark(row.line_number, "it has no name", is_loss=bool(row.value))
        elif isinstance(row.value, str) and row.value.casefold() in NOT_MEASURED:
            printout.remark(row.line_number, "it has no value", is_loss=False, family=row.name)
        else:
            filled.append(row)
    # A bot that lists only changes knew more digits than it printed when it chose the rows.
    measurements, warnings = read_rows(filled, is_rounded=not spec.only_changes, usual_better=spec.better)
    sha = next(filter(COMMIT_HASH.fullmatch, _matches(printout.lines, spec.commit).values()), None)
    return Run(
        measurements=tuple(measurements),
        commit=Commit(sha) if sha else None,
        subject=spec.subject,
        reference=spec.reference,
        only_changes=spec.only_changes,
        warnings=tuple(sorted(printout.warnings + warnings, key=_by_line)),
        skipped=tuple(printout.skipped),
        **job._asdict(),
    )


def _lookup(labels: dict[int, str], before: str | None = None) -> _Lookup:
    """Returns a function that gives the last label at or above a line, or else `before`."""
    starts, texts = list(labels), [before, *labels.values()]
    return lambda number: texts[bisect(starts, number)] or None


def _matches(lines: Sequence[str], pattern: str | None) -> dict[int, str]:
    """Returns, by line number, what the pattern's first group matches, or else the whole match."""
    if pattern is None:
        return {}
    search = searcher(pattern)
    found = ((number, search(number, line)) for number, line in enumerate(lines, 1))
    texts = {number: plain(match[min(1, match.re.groups)] or "") for number, match in found if match}
    return {number: text for number, text in texts.items() if text}


def _headings(lines: Sequence[str]) -> dict[int, str]:
    """Returns the headings by line number. One that comes twice, such as `Results`, takes its parent's."""
    paths: dict[int, tuple[str, ...]] = {}  # each heading, after those that it stands under
    open_headings: dict[int, str] = {}  # by level
    for number, line in enumerate(lines, 1):
        if (found := _HEADING.match(line[:MAX_PATTERN_LINE_CHARS])) and (text := plain(found["text"])):
            level = len(found["hashes"] or "") or int(found["level"] or 0)
            level = level or (_SUMMARY_LEVEL if found["summary"] else _BOLD_LEVEL)
            open_headings = {at: title for at, title in open_headings.items() if at < level} | {level: text}
            paths[number] = tuple(open_headings.values())
    uses = Counter(path[start:] for path in set(paths.values()) for start in range(len(path)))

    def shortest_unique(path: tuple[str, ...]) -> str:
        endings = (path[-size:] for size in range(1, len(path)))
        return ", ".join(next((ending for ending in endings if uses[ending] == 1), path))

    return _without_changing_parts({number: shortest_unique(path) for number, path in paths.items()})


def _without_changing_parts(labels: dict[int, str]) -> dict[int, str]:
    """Removes from the labels what would differ in the next run, unless only that tells two apart."""
    kept = {text: _steady_part(text) for text in labels.values()}
    uses = Counter(kept.values())
    return {number: kept[text] if uses[kept[text]] == 1 else text for number, text in labels.items()}


def _steady_part(text: str) -> str:
    rest, removed = _CHANGING.subn("", text)
    without_empty_brackets = re.sub(r"\([ ,]*\)|\[[ ,]*\]", "", rest)
    return " ".join(without_empty_brackets.split()).strip(" ,:@-–—") if removed else text
