"""Reads the "Speed stats" comments of OneFlow's CI.

A result is up to three lines: each framework's time, in either order, and then their ratio.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from ingest.formats.oneflow_labels import benchmark_of, unlabelled_ddp
from ingest.model import Benchmark, Measurement, Remark, Run, is_time

SUBJECT, REFERENCE = "OneFlow", "PyTorch"
_HEADING = re.compile(
    r"(?:<details(?: open)?>\s*+)?(?:<summary>)?(?:<b>)?[#*▶►▸▼▾ ]*+Speed\s++stats\b", re.IGNORECASE
)
_RUNNER = re.compile(r"(?:``` ?)?GPU\s++Name:(.*)")

_MS_IN = {"ms": 1.0, "s": 1000.0, None: 1000.0}
_GATES = {
    "pass": ("✔", "✓", "✅", "☑", ":heavy_check_mark:", ":white_check_mark:"),
    "fail": ("❌", "✗", "✘", "✖", ":x:"),
}
_CODE_PAGES = ("cp1252", "latin-1", "cp437", "cp850", "mac-roman")  # that Windows and others misread UTF-8 as

_NUMBER = r"\d{1,15}+(?:\.\d{1,20}+)?+(?:e[-+]?\d{1,3}+)?+"
# A line whose start matches looks like a result; whether its figures match says if it is whole. The search
# is not anchored, because two processes share the output and one may write into the other's line.
_RESULT = re.compile(
    rf"""
    (?P<framework>OneFlow|PyTorch)\ (?P<model>(?:(?!OneFlow\ |PyTorch\ )[^:]){{1,120}}?)\ time:
    (?:\ ?(?P<mean>[^\ ()]{{1,40}}+(?:\ m?s)?)\ ?\(=\ ?(?P<total>[^\ ()/ms]{{1,40}}+)\ ?(?P<unit>m?s)?
       \ ?/\ ?(?P<iterations>\d{{1,12}}+)(?P<labels>,(?:[^()]++|\([^()]*+\))*+)?\ ?\))?
    |Relative\ speed:(?:\ ?(?P<speed>{_NUMBER}(?=x?\ ?\()|\d{{1,9}}\.\d\d++(?![\d.,])))?
    """,
    re.VERBOSE,
)
_MEAN = re.compile(rf"{_NUMBER} ?(?:m?s)?")


@dataclass(slots=True)
class _Time:
    """One framework's line. `ms` is None if it could not be read; it still holds its place in the pair."""

    line_number: int
    framework: str
    benchmark: Benchmark | None
    labels: str = ""
    ms: float | None = None
    tick: float | None = None
    iterations: int | None = None
    gate: str | None = None


@dataclass(slots=True)
class _Result:
    first: _Time
    second: _Time | None = None
    closed: bool = False
    speed: float | None = None
    gate: str | None = None

    def takes(self, time: _Time) -> bool:
        if self.closed or self.second or self.first.framework == time.framework:
            return False
        ours, theirs = self.first.benchmark, time.benchmark
        return ours is theirs or ours is None or theirs is None or ours == theirs

    @property
    def benchmark(self) -> Benchmark | None:
        return self.first.benchmark or (self.second.benchmark if self.second else None)


_Problem = tuple[int, str, int | None]  # the line's number, the reason, and which result it is about


def is_headed(lines: Sequence[str]) -> bool:
    return any(map(_HEADING.match, lines))


def run_starts(lines: Sequence[str]) -> Iterator[int]:
    """Where each run begins in pasted text: at the heading, or at the runner's name."""
    headed = timed = False
    for at, line in enumerate(lines):
        # A machine with two cards may print its name twice before any result.
        if _HEADING.match(line) or (_RUNNER.match(line) and (timed or not headed)):
            yield at
            headed, timed = True, False
        timed |= headed and line.startswith(REFERENCE)


def _runner(lines: Sequence[str]) -> str | None:
    names = (" ".join(found[1].split()) for line in lines if line and (found := _RUNNER.match(line)))
    return next(filter(None, names), None)


def parse(lines: Sequence[str]) -> Run:
    results: list[_Result] = []
    problems: list[_Problem] = []
    for number, line in enumerate(lines, 1):
        if not line or line[0] == "+":  # a shell trace repeats the words of results
            continue
        line = " ".join(line.split())
        end = 0
        for found in _RESULT.finditer(line):
            add = _add_time if found["framework"] else _add_ratio
            if reason := add(results, found, number, line[end : found.start()]):
                problems.append((number, reason, len(results) - 1 if results else None))
            end = found.end()
        if not end and results and _is_cut_short(line, results[-1].benchmark):
            problems.append((number, "the line is cut off", None))
    return _run(lines, results, problems)


def _add_time(results: list[_Result], found: re.Match[str], number: int, before: str) -> str | None:
    """Adds a framework's line to the result that it belongs to, and says what is wrong with it."""
    framework, model, mean, total, unit, iterations, labels, _ = found.groups()
    time = _Time(number, framework, benchmark_of(model, labels or "") if total else None, labels or "")
    if results and results[-1].takes(time):
        results[-1].second = time
    else:
        results.append(_Result(time))
    if time.benchmark is None:
        return "the line is cut off or garbled"
    try:
        ms = float(total) * _MS_IN[unit] / int(iterations)
    except (ValueError, ZeroDivisionError):
        ms = 0.0
    if not is_time(ms) or not _MEAN.fullmatch(mean):
        return "the time is not a positive number"
    time.ms, time.iterations = ms, int(iterations)
    time.tick = 10.0 ** int(Decimal(total).as_tuple().exponent) * _MS_IN[unit] / time.iterations
    time.gate, problem = _gate(before[-24:])
    return problem


def _add_ratio(results: list[_Result], found: re.Match[str], number: int, before: str) -> str | None:
    gate, problem = _gate(before[-24:])
    if not found["speed"] and before and not gate:
        return None  # a sentence or a command that has these words
    if not results or results[-1].closed:
        results.append(_Result(_Time(number, SUBJECT, None), closed=True))
        return "a ratio with no times before it"
    result = results[-1]
    result.closed, result.gate = True, gate
    if found["speed"] and is_time(float(found["speed"])):
        result.speed = float(found["speed"])
    if result.first.ms is None or (result.second and result.second.ms is None):
        return None  # the broken time has its warning already
    if result.second is None and result.first.framework == SUBJECT:
        return f"a ratio with no {REFERENCE} time before it"
    return problem if result.speed else "the ratio is cut off or not a positive number"


@lru_cache(maxsize=256)
def _gate(before: str) -> tuple[str | None, str | None]:
    """The gate that the text before a result ends with, or the warning that its mark is gone."""
    mark = before.rstrip()
    spellings = [mark, *(mark.encode(page, "ignore").decode("utf-8", "ignore") for page in _CODE_PAGES)]
    for spelling in spellings:
        for gate, marks in _GATES.items():
            if spelling.rstrip("\ufe0f").endswith(marks):
                return gate, None
    if mark.endswith("?") or not mark[-3:].isascii():
        return None, "the gate's mark was lost, probably to the file's encoding; the figures are kept"
    return None, None


def _is_cut_short(line: str, neighbour: Benchmark | None) -> bool:
    """Whether the line is the first words of a result, which end before `time:`."""
    if neighbour is None:
        return False
    starts = (f"{SUBJECT} {neighbour.model} time", f"{REFERENCE} {neighbour.model} time", "Relative speed")
    text = line.lstrip("✔❌ ")
    return len(text) >= len(SUBJECT) and any(start.startswith(text) for start in starts)


def _run(lines: Sequence[str], results: list[_Result], problems: list[_Problem]) -> Run:
    benchmarks = [result.benchmark for result in results]
    labels = [result.first.labels or (result.second or result.first).labels for result in results]
    for place in unlabelled_ddp(list(zip(benchmarks, labels, strict=True))):
        if benchmark := benchmarks[place]:
            benchmarks[place] = replace(benchmark, mode="ddp", inferred=True)

    measurements = []
    for place, (result, benchmark) in enumerate(zip(results, benchmarks, strict=True)):
        pair = result.first, result.second
        ours, theirs = pair if result.first.framework == SUBJECT else pair[::-1]
        if ours and ours.ms and benchmark:
            measurements.append(
                Measurement(
                    benchmark,
                    ours.ms,
                    tick=ours.tick,
                    reference=theirs.ms if theirs else None,
                    iterations=ours.iterations,
                    printed_speed=result.speed,
                    time_gate=ours.gate,
                    speed_gate=result.gate,
                )
            )
        elif ours is None and theirs and theirs.ms:
            problems.append((theirs.line_number, f"a {REFERENCE} time with no {SUBJECT} time", place))

    warnings = []
    for number, reason, about in sorted(problems, key=lambda problem: problem[0]):
        benchmark = None if about is None else benchmarks[about]
        warnings.append(Remark(number, lines[number - 1], reason, benchmark.family if benchmark else None))
    return Run(
        measurements=tuple(measurements),
        runner=_runner(lines),
        subject=SUBJECT,
        reference=REFERENCE,
        warnings=tuple(warnings),
    )
