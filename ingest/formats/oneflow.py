"""Reads the "Speed stats" comments of OneFlow's CI.

A result is up to three lines: each framework's time, in either order, and then their ratio.
"""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, pairwise

from ingest.formats.figures import last_digit
from ingest.model import Benchmark, Measurement, Remark, Run, is_time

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
_COUNT = re.compile(r"(world[ _]size|num_workers) ?= ?(\d{1,9})")


@dataclass(slots=True)
class _Result:
    """A time is None until its line comes, and 0 if that could not be read: it still holds its place."""

    start: int
    benchmark: Benchmark | None = None
    labels: str = ""
    ours: float | None = None
    theirs: float | None = None
    resolution: float | None = None
    iterations: int | None = None
    time_gate: str | None = None
    closed: bool = False
    speed: float | None = None
    speed_gate: str | None = None


_Problem = tuple[int, str, _Result | None]  # where in the text, the reason, and which result it is about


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


def _runner(lines: Sequence[str]) -> str | None:
    names = (" ".join(found[1].split()) for line in lines if line and (found := _RUNNER.match(line)))
    return next(filter(None, names), None)


def parse(lines: Sequence[str]) -> Run:
    text = "\n".join(lines)
    if "+" in text or "  " in text or "\t" in text:  # a shell trace repeats the words of results
        text = "\n".join("" if line.startswith("+") else " ".join(line.split()) for line in lines)
    results: list[_Result] = []
    problems: list[_Problem] = []
    end = 0
    for found in _RESULT.finditer(text):
        between = text[end : found.start()]
        if len(between) > len(SUBJECT) and results:
            problems += _cut_short(between, end, results[-1].benchmark)
        end = found.end()
        if reason := (_add_time if found["title"] else _add_ratio)(results, found, between[-24:]):
            problems.append((found.start(), reason, results[-1] if results else None))
    if results:
        problems += _cut_short(text[end:] + "\n", end, results[-1].benchmark)
    if _BACKWARD_ON in text:
        for place in _unlabelled_ddp([(result.benchmark, result.labels) for result in results]):
            if benchmark := results[place].benchmark:
                results[place].benchmark = replace(benchmark, mode="ddp", inferred=True)

    measurements = tuple([
        Measurement(
            each.benchmark, each.ours, None, each.resolution, None, None, each.theirs or None, each.iterations,
            each.speed, each.time_gate, each.speed_gate,
        )
        for each in results
        if each.ours and each.benchmark
    ])  # fmt: skip
    lonely = (each for each in results if each.ours is None and each.theirs)
    problems += [(each.start, f"a {REFERENCE} time with no {SUBJECT} time", each) for each in lonely]
    return Run(
        measurements=measurements,
        runner=_runner(lines),
        subject=SUBJECT,
        reference=REFERENCE,
        warnings=tuple(_warnings(lines, text, problems)) if problems else (),
    )


@lru_cache(maxsize=4096)  # all of a line but its figures comes again in every comment
def _described(title: str, terms: str | None) -> tuple[bool, Benchmark | None, str, float, int]:
    """Tells whether it is OneFlow's line, then its benchmark, labels, unit in ms, and iterations."""
    framework, _, model = title.removesuffix(" time").partition(" ")
    if not (found := _TERMS.fullmatch(terms or "")) or not model or len(title) > _LONGEST_TITLE:
        return framework == SUBJECT, None, "", 0.0, 0
    labels, ms = found["labels"] or "", 1.0 if found["unit"] == "ms" else 1000.0
    return framework == SUBJECT, _benchmark_of(model, labels), labels, ms, int(found["iterations"])


def _add_time(results: list[_Result], found: re.Match[str], before: str) -> str | None:
    """Adds a framework's line to the result that it belongs to, and says what is wrong with it."""
    title, mean, total, terms, _ = found.groups()
    is_ours, benchmark, labels, unit_ms, iterations = _described(title, terms)
    result = results[-1] if results else None
    if (
        result is None
        or result.closed
        or (result.ours if is_ours else result.theirs) is not None
        or (
            result.benchmark is not benchmark
            and result.benchmark
            and benchmark
            and result.benchmark != benchmark
        )
    ):
        results.append(result := _Result(found.start(), benchmark, labels))
    elif result.benchmark is None:
        result.benchmark, result.labels = benchmark, labels
    try:
        ms = float(total) * unit_ms / iterations if benchmark and mean else 0.0
    except (ValueError, ZeroDivisionError):
        ms = 0.0
    ms = ms if is_time(ms) else 0.0
    gate, problem = _gate(before)
    if is_ours:
        result.ours, result.iterations, result.time_gate = ms, iterations, gate
        result.resolution = ms and last_digit(total) * unit_ms / iterations
    else:
        result.theirs = ms
    if ms:
        return problem
    return "the time is not a positive number" if benchmark else "the line is cut off or garbled"


def _add_ratio(results: list[_Result], found: re.Match[str], before: str) -> str | None:
    gate, problem = _gate(before)
    speed = float(found["speed"] or 0)
    if not found["speed"] and before[-1:].strip("\n") and not gate:
        return None  # a sentence or a command that has these words
    if not results or results[-1].closed:
        results.append(_Result(found.start(), closed=True))
        return None if _LONE_RATIO.fullmatch(found[0]) else "a ratio with no times before it"
    result = results[-1]
    result.closed, result.speed_gate, result.speed = True, gate, speed if is_time(speed) else None
    if result.ours == 0 or result.theirs == 0:
        return None  # the broken time has its warning already
    if result.theirs is None:
        return f"a ratio with no {REFERENCE} time before it"
    return problem if result.speed else "the ratio is cut off or not a positive number"


@lru_cache(maxsize=256)
def _gate(before: str) -> tuple[str | None, str | None]:
    """Gives the gate that the text before a result ends with, or the warning that its mark is gone."""
    mark = before.rpartition("\n")[2].rstrip()
    for gate, marks in _GATES.items():
        if mark.rstrip(_AFTER_MARK).endswith(marks):
            return gate, None
    if mark.endswith("?") or not mark[-3:].isascii():
        return None, "the gate's mark was lost, probably to the file's encoding; the figures are kept"
    return None, None


def _cut_short(between: str, start: int, neighbour: Benchmark | None) -> Iterator[_Problem]:
    """Finds the lines between two results that begin like a result and end before `time:`."""
    if neighbour is None:
        return
    starts = (f"{SUBJECT} {neighbour.model} time", f"{REFERENCE} {neighbour.model} time", "Relative speed")
    end = between.find("\n") + start
    for line in between.split("\n")[1:-1]:
        end += len(line) + 1
        words = line.lstrip("✔❌ ")
        if len(words) >= len(SUBJECT) and any(whole.startswith(words) for whole in starts):
            yield end, "the line is cut off", None


def _warnings(lines: Sequence[str], text: str, problems: list[_Problem]) -> Iterator[Remark]:
    ends = list(accumulate(len(line) + 1 for line in text.split("\n")))
    for position, reason, about in sorted(problems, key=lambda problem: problem[0]):
        at = bisect(ends, position)
        yield Remark(at + 1, lines[at], reason, about.benchmark.family if about and about.benchmark else None)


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
        elif count := _COUNT.fullmatch(label):
            size = int(count[2])
            found = (
                replace(found, num_workers=size) if "workers" in label else replace(found, world_size=size)
            )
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


def _unlabelled_ddp(printed: Sequence[tuple[Benchmark | None, str]]) -> list[int]:
    """Finds the places, among a run's benchmarks and their labels, that are DDP without saying so.

    For some days of 2021 (PR 6084) the script went down the batch sizes twice, with `backward is
    enabled` and nothing else both times. The second descent was DDP. Looking for the descent, not for
    repeats, still finds it when a benchmark of the first one crashed.
    """
    sizes = defaultdict(list)
    for place, (benchmark, labels) in enumerate(printed):
        if benchmark and benchmark.mode == "ddp":
            return []
        if benchmark and benchmark.batch_size and _BACKWARD_ON in labels:
            sizes[benchmark.model, benchmark.details].append((place, benchmark.batch_size))
    places = []
    for series in sizes.values():
        restarts = [after[0] for before, after in pairwise(series) if after[1] >= before[1]]
        if len(restarts) == 1 and len({size for _, size in series}) < len(series):
            places += [place for place, _ in series if place >= restarts[0]]
    return places
