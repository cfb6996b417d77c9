"""Makes runs of the entries that a declared format finds in a comment: one run for each job."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ingest.formats.entries import ResultLine, Unread, declared_entries, searcher
from ingest.formats.figures import Figure, UnreadableError, figures, measurement
from ingest.formats.markup import plain
from ingest.formats.presets import PRESETS
from ingest.formats.spec import UNNAMED_SUITE, Format
from ingest.formats.units import WORSE
from ingest.limits import MAX_PATTERN_LINE_CHARS
from ingest.model import Benchmark, Commit, Measurement, Remark, Run, Statistic

_BATCH_PARAMETERS = ("batch", "batch size", "batch_size")
_WHOLE_NUMBER = re.compile(r"\d{1,15}")
_HASH = re.compile(r"[0-9a-f]{7,40}")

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

Lookup = Callable[[int], str | None]


class _JobName(NamedTuple):
    suite: str | None
    heading: str | None
    runner: str | None


def parse(lines: Sequence[str], spec: Format, statistic: Statistic = "mean") -> list[Run]:
    read = PRESETS[spec.preset].read if spec.preset else declared_entries
    found = sorted(read(lines, replace(spec, statistic=statistic)), key=lambda each: each.line_number)
    heading = _lookup(_headings(lines))
    section = _lookup(_without_changing_parts(_matches(lines, spec.section)))
    entries = [
        each._replace(section=each.section or section(each.line_number) or "") if spec.section else each
        for each in found
        if isinstance(each, ResultLine)
    ]
    entries = _without_highlights(entries, heading)
    # Other tables may stand beside ours, but where ours is missing the bot has probably renamed a column.
    ours_is_missing = bool(spec.table and spec.marker and not entries)
    unread = [
        each._replace(is_loss=True) if ours_is_missing else each for each in found if isinstance(each, Unread)
    ]
    runs = []
    for job, own in _jobs(lines, entries, spec, heading).items():
        runs.append(_run(lines, spec, job, [*own, *unread]))
        unread = []
    return runs


def _without_highlights(entries: list[ResultLine], heading: Lookup) -> list[ResultLine]:
    """Leaves out a table that only repeats some rows of the longest one."""
    under = defaultdict(set)
    for each in entries:
        under[heading(each.line_number)].add(each[1:])
    longest = max(under.values(), key=len, default=set())
    highlights = {title for title, rows in under.items() if rows < longest}
    return [each for each in entries if heading(each.line_number) not in highlights]


def _jobs(
    lines: Sequence[str], entries: list[ResultLine], spec: Format, heading: Lookup
) -> dict[_JobName, list[ResultLine]]:
    """Groups the entries by job. Headings name jobs only if one benchmark stands under several."""
    runners = _matches(lines, spec.runner)
    runner = _lookup(runners, next(iter(runners.values()), None))
    named = _lookup(_without_changing_parts(_matches(lines, spec.suite)))
    homes = defaultdict(set)  # the headings under which each benchmark stands
    for each in entries:
        homes[each.name, each.parameters, each.section, each.runner, each.unit].add(heading(each.line_number))
    is_matrix = not spec.suite and any(len(titles) > 1 for titles in homes.values())
    titles = set().union(*homes.values())
    only_title = titles.pop() if len(titles) == 1 and not spec.suite else None
    several_runners = len({each.runner for each in entries} - {""}) > 1

    def job(each: ResultLine) -> _JobName:
        at, on = each.line_number, each.runner and f"on {each.runner}"
        declared_suite = None if named(at) == UNNAMED_SUITE else named(at)
        title = heading(at) if is_matrix else declared_suite
        suite = ", ".join(filter(None, [on if several_runners else None, title])) or None
        return _JobName(suite, on or only_title, each.runner or runner(at))

    jobs = defaultdict(list)
    for each in entries:
        jobs[job(each)].append(each)
    return jobs or {job(ResultLine(len(lines))): []}


def _run(lines: Sequence[str], spec: Format, job: _JobName, found: Iterable[ResultLine | Unread]) -> Run:
    measurements: list[Measurement] = []
    warnings: list[Remark] = []
    skipped: list[Remark] = []

    def remark(number: int, reason: str, is_loss: bool, family: str | None = None) -> None:
        (warnings if is_loss else skipped).append(Remark(number, lines[number - 1], reason, family))

    def read(entry: ResultLine, text: str, unit: str, family: str) -> list[Figure] | None:
        try:
            return figures(text, unit or entry.unit or spec.unit, WORSE.get(spec.better or ""))
        except UnreadableError as error:
            remark(entry.line_number, str(error), True, family)
            return None

    for each in found:
        if isinstance(each, Unread):
            remark(*each)
            continue
        if not each.name:
            remark(each.line_number, "it has no name", bool(each.value))
            continue
        benchmark = _benchmark(each.name, each.parameters, each.section)
        has_spread = each.value and each.spread and not each.spread.endswith(("-", "A", "a"))  # not `N/A`
        spread = f" ± {each.spread.lstrip('±+/- ')}" if has_spread else ""
        values = read(each, each.value + spread, "", benchmark.family)
        if values == []:
            remark(each.line_number, "it has no value", False, benchmark.family)
        if not values:
            continue
        bases, references = (
            {figure.unit.metric: figure for figure in read(each, text, unit, benchmark.family) or ()}
            for text, unit in ((each.base, each.base_unit), (each.reference, each.reference_unit))
        )
        iterations = int(each.iterations) if _WHOLE_NUMBER.fullmatch(each.iterations) else None
        for value in values:
            beside = references.pop(value.unit.metric, None)
            reference = beside.value if beside and beside.value else None
            made = measurement(benchmark, value, bases.pop(value.unit.metric, None))
            resolution = (
                None if spec.only_changes else made.resolution
            )  # the bot knew more digits when it chose the row
            measurements.append(
                made._replace(reference=reference, iterations=iterations, resolution=resolution)
            )
        if bases or references:
            remark(each.line_number, "the two sides are not in the same unit", True, benchmark.family)

    sha = next(filter(_HASH.fullmatch, _matches(lines, spec.commit).values()), None)
    return Run(
        measurements=tuple(measurements),
        suite=job.suite,
        heading=job.heading,
        runner=job.runner,
        commit=Commit(sha) if sha else None,
        subject=spec.subject,
        reference=spec.reference,
        only_changes=spec.only_changes,
        warnings=tuple(sorted(warnings, key=lambda warning: warning.line_number)),
        skipped=tuple(skipped),
    )


@lru_cache(maxsize=2**16)
def _benchmark(name: str, parameters: tuple[tuple[str, str], ...], section: str) -> Benchmark:
    batch_size, details = None, []
    for key, value in parameters:
        if key.casefold() in _BATCH_PARAMETERS and _WHOLE_NUMBER.fullmatch(value):
            batch_size = int(value)
        elif value:
            details.append(f"{key} {value}".lstrip())
    return Benchmark(name, batch_size=batch_size, details=tuple(details), section=section or None)


def _lookup(marks: dict[int, str], before: str | None = None) -> Lookup:
    """Makes a function that gives the last mark at or above a line, or else `before`."""
    starts, texts = list(marks), [before, *marks.values()]
    return lambda number: texts[bisect(starts, number)] or None


def _matches(lines: Sequence[str], pattern: str | None) -> dict[int, str]:
    """Gives, by line number, what the pattern's first group matches, or else all of it."""
    if pattern is None:
        return {}
    search = searcher(pattern)
    found = ((number, search(number, line)) for number, line in enumerate(lines, 1))
    texts = {number: plain(match[min(1, match.re.groups)] or "") for number, match in found if match}
    return {number: text for number, text in texts.items() if text}


def _headings(lines: Sequence[str]) -> dict[int, str]:
    """Gives the headings by line number. One that comes twice, such as `Results`, takes its parent's too."""
    paths: dict[int, tuple[str, ...]] = {}
    above: dict[int, str] = {}
    for number, line in enumerate(lines, 1):
        if (found := _HEADING.match(line[:MAX_PATTERN_LINE_CHARS])) and (text := plain(found["text"])):
            level = len(found["hashes"] or "") or int(found["level"] or 0)
            level = level or (_SUMMARY_LEVEL if found["summary"] else _BOLD_LEVEL)
            above = {each: title for each, title in above.items() if each < level} | {level: text}
            paths[number] = tuple(above.values())
    ends = Counter(path[start:] for path in set(paths.values()) for start in range(len(path)))
    own = {
        number: next((path[-size:] for size in range(1, len(path)) if ends[path[-size:]] == 1), path)
        for number, path in paths.items()
    }
    return _without_changing_parts({number: ", ".join(path) for number, path in own.items()})


def _without_changing_parts(marks: dict[int, str]) -> dict[int, str]:
    """Removes from the marks what would differ in the next run, unless only that tells two apart."""
    kept = {text: _stripped(text) for text in marks.values()}
    uses = Counter(kept.values())
    return {number: kept[text] if uses[kept[text]] == 1 else text for number, text in marks.items()}


def _stripped(text: str) -> str:
    rest, found = _CHANGING.subn("", text)
    return " ".join(re.sub(r"\([ ,]*\)|\[[ ,]*\]", "", rest).split()).strip(" ,:@-–—") if found else text
