"""Makes runs of the entries that a declared format finds in a comment: one run for each job."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ingest.formats.entries import Entry, Unread, declared_entries
from ingest.formats.figures import Figure, UnreadableError, figures, measurement
from ingest.formats.presets import PRESETS
from ingest.formats.sections import Lookup, headings, lookup, matches, steady
from ingest.formats.spec import UNNAMED_SUITE, Format
from ingest.formats.units import WORSE
from ingest.model import Benchmark, Commit, Measurement, Remark, Run, Statistic

_BATCH_PARAMETERS = ("batch", "batch size", "batch_size")
_WHOLE_NUMBER = re.compile(r"\d{1,15}")
_HASH = re.compile(r"[0-9a-f]{7,40}")


class _Job(NamedTuple):
    suite: str | None
    heading: str | None
    runner: str | None


def parse(lines: Sequence[str], spec: Format, statistic: Statistic = "mean") -> list[Run]:
    read = PRESETS[spec.preset].read if spec.preset else declared_entries
    found = sorted(read(lines, replace(spec, statistic=statistic)), key=lambda each: each.line_number)
    heading = lookup(headings(lines))
    section = lookup(steady(matches(lines, spec.section)))
    entries = [
        each._replace(section=each.section or section(each.line_number) or "") if spec.section else each
        for each in found
        if isinstance(each, Entry)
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


def _without_highlights(entries: list[Entry], heading: Lookup) -> list[Entry]:
    """Leaves out a table that only repeats some rows of the longest one."""
    under = defaultdict(set)
    for each in entries:
        under[heading(each.line_number)].add(each[1:])
    longest = max(under.values(), key=len, default=set())
    highlights = {title for title, rows in under.items() if rows < longest}
    return [each for each in entries if heading(each.line_number) not in highlights]


def _jobs(
    lines: Sequence[str], entries: list[Entry], spec: Format, heading: Lookup
) -> dict[_Job, list[Entry]]:
    """Headings name jobs if one benchmark stands under several. Else they group the figures of one job."""
    runners = matches(lines, spec.runner)
    runner = lookup(runners, next(iter(runners.values()), None))
    named = lookup(steady(matches(lines, spec.suite)))
    homes = defaultdict(set)
    for each in entries:
        homes[each.name, each.parameters, each.section, each.runner, each.unit].add(heading(each.line_number))
    is_matrix = not spec.suite and any(len(titles) > 1 for titles in homes.values())
    titles = set().union(*homes.values())
    only_title = titles.pop() if len(titles) == 1 and not spec.suite else None
    several_runners = len({each.runner for each in entries} - {""}) > 1

    def job(each: Entry) -> _Job:
        at, on = each.line_number, each.runner and f"on {each.runner}"
        title = heading(at) if is_matrix else None if named(at) == UNNAMED_SUITE else named(at)
        suite = ", ".join(filter(None, [on if several_runners else None, title])) or None
        return _Job(suite, on or only_title, each.runner or runner(at))

    jobs = defaultdict(list)
    for each in entries:
        jobs[job(each)].append(each)
    return jobs or {job(Entry(len(lines))): []}


def _run(lines: Sequence[str], spec: Format, job: _Job, found: Iterable[Entry | Unread]) -> Run:
    measurements: list[Measurement] = []
    warnings: list[Remark] = []
    skipped: list[Remark] = []

    def remark(number: int, reason: str, is_loss: bool, family: str | None = None) -> None:
        (warnings if is_loss else skipped).append(Remark(number, lines[number - 1], reason, family))

    def read(entry: Entry, text: str, unit: str, family: str) -> list[Figure] | None:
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
        spread = f" ± {each.spread.lstrip('±+/- ')}" if each.spread[-1:].strip("-Aa") and each.value else ""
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
            reference = references.pop(value.unit.metric, None)
            made = measurement(benchmark, value, bases.pop(value.unit.metric, None))
            tick = None if spec.only_changes else made.tick  # the bot knew more digits when it chose the row
            measurements.append(
                made._replace(
                    reference=(reference and reference.value) or None, iterations=iterations, tick=tick
                )
            )
        if bases or references:
            remark(each.line_number, "the two sides are not in the same unit", True, benchmark.family)

    sha = next(filter(_HASH.fullmatch, matches(lines, spec.commit).values()), None)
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
