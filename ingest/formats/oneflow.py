"""Reads the "Speed stats" comments of OneFlow's CI.

A result is up to three lines: each framework's time, in either order, and then their ratio.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ingest.formats.figures import last_digit
from ingest.model import Benchmark, Measurement, Remark, Run, is_usable

SUBJECT, REFERENCE = "OneFlow", "PyTorch"
_HEADING = re.compile(
    r"(?:<details(?: open)?>\s*+)?(?:<summary>)?(?:<b>)?[#*▶►▸▼▾ ]*+Speed\s++stats\b", re.IGNORECASE
)
_RUNNER = re.compile(r"(?:``` ?)?GPU\s++Name:(.*)")

# The last two of each are the marks as PowerShell and Windows editors garble them.
_GATES = {
    "pass": ("✔", "✓", "✅", "☑", ":heavy_check_mark:", ":white_check_mark:", "Γ£ö", "âœ”"),
    "fail": ("❌", "✗", "✘", "✖", ":x:", "Γ¥î", "â\x9dŒ"),
}
_AFTER_MARK = " \ufe0f∩╕Åï¸\x8f"  # the variation selector, also garbled

_NUMBER = r"\d{1,15}+(?:\.\d{1,20}+)?+(?:e[-+]?\d{1,3}+)?+"
# A line whose start matches looks like a result; whether its figures match says if it is whole. The search
# is not anchored, because two processes share the output and one may write into the other's line.
_RESULT = re.compile(
    rf"""
    (?P<title>(?:OneFlow|PyTorch)\ [^:\nOP]*+(?:(?!OneFlow\ |PyTorch\ )[OP][^:\nOP]*+)*+)(?<=\ time):
    (?:\ ?(?:(?P<mean>\d[\d.e+-]*+\ ?m?s?)|[^\ ()\n]++(?:\ m?s)?)\ ?\(=\ ?(?P<total>[^\ ()/ms\n]++)
       (?P<terms>[^()\n]*+(?:\([^()\n]*+\)[^()\n]*+)*+)\))?
    |Relative\ speed:
    (?:\ ?(?P<speed>{_NUMBER}(?=x?\ ?\()|\d{{1,9}}\.\d\d++(?![\d.,]))(?:\ \(=\ [\d.ms/\ ]++\))?)?
    """,
    re.VERBOSE,
)
_TERMS = re.compile(r" ?(?P<unit>m?s)? ?/ ?(?P<iterations>\d{1,12}+)(?P<labels>,.*)? ?")
# For some days of March 2022 the data loader printed only this, with no name and its ratio inverted.
_LONE_RATIO = re.compile(r".*\(= \d+\.\ds / \d+\.\ds\)")
_LONGEST_TITLE = 133

_USUAL_IMAGE = (3, 224, 224)
_BACKWARD_ON = "backward is enabled"
_READABLE = {"backward is disabled": "forward only"}
_MAX_LABELS_CHARS = 1000

_LABEL = re.compile(r"(?:[^,\[\]()]++|\[[^\[\]]*+\]|\([^()]*+\))++")
_SHAPE = re.compile(r"input_shape ?= ?[\[(] ?(\d{1,9}(?: ?, ?\d{1,9})*),? ?[\])]")
_WORLD_SIZE = re.compile(r"world[ _]size ?= ?(\d{1,9})")
_WORKERS = re.compile(r"num_workers ?= ?(\d{1,9})")


@dataclass(slots=True)
class _Result:
    """A time is None until its line comes, and 0 if that could not be read: it still holds its place."""

    line_number: int
    benchmark: Benchmark | None = None
    labels: str = ""
    ours: float | None = None
    theirs: float | None = None
    resolution: float | None = None
    iterations: int | None = None
    time_gate: str | None = None
    has_ratio: bool = False
    speed: float | None = None
    speed_gate: str | None = None


def is_headed(lines: Sequence[str]) -> bool:
    return any(map(_HEADING.match, lines))


def run_starts(lines: Sequence[str]) -> list[int]:
    """Finds where each run begins in pasted text: at the heading, or at the runner's name."""
    starts: list[int] = []
    timed = False
    for at, line in enumerate(lines):
        # A machine with two cards may print its name twice before any result.
        if _HEADING.match(line) or (_RUNNER.match(line) and (timed or not starts)):
            starts.append(at)
            timed = False
        timed |= line.startswith(REFERENCE)
    return starts


def parse(lines: Sequence[str]) -> Run:
    results: list[_Result] = []
    faults: list[tuple[int, str, _Result | None]] = []  # the line's number, the reason, and its result
    for number, line in enumerate(lines, 1):
        if ":" not in line or line[0] == "+":  # a shell trace repeats the words of results
            continue
        line = " ".join(line.split()) if "  " in line or "\t" in line else line
        end = 0  # of the last result in this line
        for found in _RESULT.finditer(line):
            add = _add_time if found["title"] else _add_ratio
            if reason := add(results, found, number, line[end : found.start()][-24:]):
                faults.append((number, reason, results[-1] if results else None))
            end = found.end()
    _infer_ddp(results)

    lonely = (each for each in results if each.ours is None and each.theirs)
    faults += [(each.line_number, f"a {REFERENCE} time with no {SUBJECT} time", each) for each in lonely]
    warnings = (
        Remark(
            number, lines[number - 1], reason, about.benchmark.family if about and about.benchmark else None
        )
        for number, reason, about in sorted(faults, key=lambda fault: fault[0])
    )
    measurements = tuple([
        Measurement(
            each.benchmark, each.ours, None, each.resolution, None, None, each.theirs or None,
            each.iterations, each.speed, each.time_gate, each.speed_gate,
        )
        for each in results
        if each.ours and each.benchmark
    ])  # fmt: skip
    runners = (" ".join(found[1].split()) for found in map(_RUNNER.match, lines) if found)
    runner = next(filter(None, runners), None)
    return Run(
        measurements=measurements,
        runner=runner,
        subject=SUBJECT,
        reference=REFERENCE,
        warnings=tuple(warnings),
    )


@lru_cache(maxsize=4096)  # all of a line but its figures comes again in every comment
def _described(title: str, terms: str | None) -> tuple[bool, Benchmark | None, str, float, int]:
    """Tells whether it is OneFlow's line, then its benchmark, labels, unit in ms, and iterations."""
    framework, _, model = title.removesuffix(" time").partition(" ")
    if not (found := _TERMS.fullmatch(terms or "")) or not model or len(title) > _LONGEST_TITLE:
        return framework == SUBJECT, None, "", 0.0, 0
    labels, ms = found["labels"] or "", 1.0 if found["unit"] == "ms" else 1000.0
    return framework == SUBJECT, _benchmark_of(model, labels), labels, ms, int(found["iterations"])


def _add_time(results: list[_Result], found: re.Match[str], number: int, before: str) -> str | None:
    """Adds a framework's line to the result that it belongs to, and says what is wrong with it."""
    title, mean, total, terms, _ = found.groups()
    is_ours, benchmark, labels, unit_ms, iterations = _described(title, terms)
    result = results[-1] if results else _Result(number, has_ratio=True)
    is_taken = result.has_ratio or (result.ours if is_ours else result.theirs) is not None
    if is_taken or (benchmark and result.benchmark not in (benchmark, None)):
        results.append(result := _Result(number, benchmark, labels))
    elif result.benchmark is None:
        result.benchmark, result.labels = benchmark, labels
    try:
        ms = float(total) * unit_ms / iterations if benchmark and mean else 0.0
    except (ValueError, ZeroDivisionError):
        ms = 0.0
    ms = ms if is_usable(ms) else 0.0
    gate, problem = _gate(before)
    if is_ours:
        result.ours, result.iterations, result.time_gate = ms, iterations, gate
        result.resolution = ms and last_digit(total) * unit_ms / iterations
    else:
        result.theirs = ms
    if ms:
        return problem
    return "the time is not a positive number" if benchmark else "the line is cut off or garbled"


def _add_ratio(results: list[_Result], found: re.Match[str], number: int, before: str) -> str | None:
    """Adds the ratio that ends the last result, and says what is wrong with it."""
    gate, problem = _gate(before)
    speed = float(found["speed"] or 0)
    if not found["speed"] and before and not gate:
        return None  # a sentence or a command that has these words
    if not results or results[-1].has_ratio:
        results.append(_Result(number, has_ratio=True))
        return None if _LONE_RATIO.fullmatch(found[0]) else "a ratio with no times before it"
    result = results[-1]
    result.has_ratio, result.speed_gate, result.speed = True, gate, speed if is_usable(speed) else None
    if result.ours == 0 or result.theirs == 0:
        return None  # the broken time has its warning already
    if result.theirs is None:
        return f"a ratio with no {REFERENCE} time before it"
    return problem if result.speed else "the ratio is cut off or not a positive number"


@lru_cache(maxsize=256)
def _gate(before: str) -> tuple[str | None, str | None]:
    """Returns the gate that the text before a result ends with, or the warning that its mark is gone."""
    mark = before.rstrip()
    for gate, marks in _GATES.items():
        if mark.rstrip(_AFTER_MARK).endswith(marks):
            return gate, None
    if mark.endswith("?") or not mark[-3:].isascii():
        return None, "the gate's mark was lost, probably to the file's encoding; the figures are kept"
    return None, None


@lru_cache(maxsize=4096)
def _benchmark_of(model: str, labels: str) -> Benchmark | None:
    """Tells a line's benchmark, or None if its labels are broken, as when another process wrote into it."""
    if len(labels) > _MAX_LABELS_CHARS or labels.count("[") != labels.count("]"):
        return None
    found = Benchmark(model)
    details = set()
    for label in map(str.strip, _LABEL.findall(labels)):
        if shape := _SHAPE.fullmatch(label):
            batch_size, *item = map(int, shape[1].split(","))
            found = replace(found, batch_size=batch_size)
            details.add(_item_shape(tuple(item)))
        elif count := _WORLD_SIZE.fullmatch(label):
            found = replace(found, world_size=int(count[1]))
        elif count := _WORKERS.fullmatch(label):
            found = replace(found, num_workers=int(count[1]))
        elif label == "ddp":
            found = replace(found, mode="ddp")
        elif label != _BACKWARD_ON:
            details.add(_READABLE.get(label, label))
    return replace(found, details=tuple(sorted(details - {""})))


def _item_shape(sizes: tuple[int, ...]) -> str:
    if sizes == _USUAL_IMAGE:
        return ""
    if len(sizes) == len(_USUAL_IMAGE) and sizes[0] == _USUAL_IMAGE[0]:
        return f"{sizes[1]}×{sizes[2]}"
    return f"input {'×'.join(map(str, sizes))}" if sizes else "scalar input"


def _infer_ddp(results: list[_Result]) -> None:
    """Marks the results of a run that are DDP without saying so.

    For some days of 2021 (PR 6084) the script went down the batch sizes twice, with `backward is
    enabled` and nothing else both times. The second descent was DDP. Looking for the descent, not for
    repeats, still finds it when a benchmark of the first one crashed.
    """
    by_model = defaultdict(list)
    for result in results:
        benchmark = result.benchmark
        if benchmark and benchmark.mode == "ddp":
            return
        if benchmark and benchmark.batch_size and _BACKWARD_ON in result.labels:
            by_model[benchmark.model, benchmark.details].append((benchmark.batch_size, benchmark, result))
    for series in by_model.values():
        sizes = [size for size, _, _ in series]
        restarts = [at for at in range(1, len(sizes)) if sizes[at] >= sizes[at - 1]]
        if len(restarts) == 1 and len(set(sizes)) < len(sizes):
            for _, benchmark, result in series[restarts[0] :]:
                result.benchmark = replace(benchmark, mode="ddp", inferred=True)
