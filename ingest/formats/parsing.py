"""Tries the formats on a comment or a file. A comment may also be a notice of failed CI, or nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

from ingest.errors import SpeedstatsError
from ingest.formats import declared, oneflow
from ingest.formats.guessing import guessed_format
from ingest.formats.presets import PRESETS
from ingest.formats.spec import Format
from ingest.limits import MAX_WARNINGS_PER_RUN
from ingest.model import REPORT_MARKER, Comment, Notice, Reading, Run, Statistic, account
from ingest.settings import Settings, ready_format
from ingest.text import plain_lines, shortened

GUESS = "a guess"  # the format of a table that no other reads
_REMEMBERED = 20_000
_NOTICE = re.compile(
    r"CI failed when running job: *+(.{1,200}?)(?:\. |\.?$)|(CI|Static analysis with clang) failed\b"
)
KNOWN_BOTS = {"github-actions", "codspeed-hq", "bencher"}  # `gh` gives their names without `[bot]`
# These write as people do, and quote figures from machines of their own.
ASSISTANT = re.compile("copilot|claude|codex|coderabbit|cursor|devin|gemini|jules|dependabot|renovate")


class Parser:
    """Parses by one set of settings, and remembers its latest answers.

    A pull request is derived again whenever it gets a comment, and its earlier ones are then already read.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._parse = lru_cache(maxsize=_REMEMBERED)(partial(parse, settings=settings))
        self.runs_of_file = cache(partial(parse_file, settings=settings))
        authors = [*settings.authors, *(author for spec in settings.formats for author in spec.authors)]
        self._accounts = set(map(account, authors))

    def is_bot(self, author: str | None) -> bool:
        return account(author or "") in self._accounts or _tries_presets(author or "", self.settings)

    def __call__(self, comment: Comment) -> Reading | Notice | None:
        if not comment.pasted and not self.is_bot(comment.author):
            return None
        try:
            return self._parse(comment.body, comment.author)
        except SpeedstatsError as error:
            raise SpeedstatsError(f"PR {comment.pr}: {error}" if comment.pr else str(error)) from error


def parse(body: str, author: str | None, settings: Settings) -> Reading | Notice | None:
    """Reads a comment. Text with no author was pasted by the user, and so needs no marker."""
    if REPORT_MARKER in body:
        return None
    lines = plain_lines(body)
    if "\n>" in "\n".join(["", *lines]):  # what is quoted was measured before
        lines = ["" if line.startswith(">") else line for line in lines]
    empty = None
    for reading in _readings(lines, author, settings):
        reading = replace(reading, runs=tuple(_finished(run, settings) for run in reading.runs))
        if any(run.measurements for run in reading.runs):
            return reading
        empty = empty or reading
    notice = _NOTICE.match(next(filter(None, lines), "")) if _is_among(author, settings.authors) else None
    return empty or (Notice(notice[1] or notice[2]) if notice else None)


def parse_file(content: bytes, runner: str | None, settings: Settings) -> tuple[Run, ...]:
    """Reads a tool's file, or else text as a pasted comment. `runner` is the one that the user named."""
    from ingest.formats.results.catalogue import read_result  # a fetch need not wait for NumPy and Polars

    if run := read_result(content, settings.statistic, runner):
        return (_finished(run, settings),)
    found = parse(content.decode(), None, settings)
    runs = found.runs if isinstance(found, Reading) else ()
    if runner and len({each.runner for each in runs}) == 1:
        return tuple(_finished(replace(each, runner=runner), settings) for each in runs)
    return runs


def _readings(lines: list[str], author: str | None, settings: Settings) -> Iterator[Reading]:
    """Reads the comment by each format that may apply: the declared ones, OneFlow's, then the ready ones."""
    for number, spec in enumerate(settings.formats, 1):
        if _is_among(author, spec.authors):
            yield from _read_as(spec, f"format {number}", lines, author, settings.statistic)
    is_headed = oneflow.is_headed(lines)
    if _is_among(author, settings.authors) and (is_headed or author is None):
        run = oneflow.parse(lines)
        if is_headed or run.measurements or run.warnings:
            yield Reading((run,), format="OneFlow")
    if author is None or _tries_presets(author, settings):
        text = "\n".join(lines)
        signed = [name for name, preset in PRESETS.items() if re.search(preset.sign, text)]
        for name in signed:
            yield from _read_as(ready_format(name), name, lines, author, settings.statistic)
        guess = None if signed or is_headed or settings.formats else guessed_format(lines, settings.statistic)
        if guess and guess.is_clear:
            runs = declared.parse(lines, Format(table=guess.columns))
            yield Reading(
                tuple(replace(run, guessed=True) for run in runs), edited_in_place=True, format=GUESS
            )


def _read_as(
    spec: Format, name: str, lines: list[str], author: str | None, statistic: Statistic
) -> Iterator[Reading]:
    """Yields a reading if the comment has the format's marker, its figures, or results that were lost."""
    if any(_has(lines, text) for text in spec.unless):
        return
    preset, is_marked = PRESETS.get(spec.preset or ""), False
    if spec.marker:
        is_marked = _has(lines, spec.marker)
    elif preset and preset.all_quiet and _has(lines, preset.all_quiet):
        is_marked = bool(re.search(preset.sign, "\n".join(lines)))
    if spec.marker and not is_marked and author is not None:
        return
    runs = declared.parse(lines, spec if is_marked else replace(spec, marker=None), statistic)
    reading = Reading(tuple(runs), spec.edited_in_place, name)
    # A pattern also warns of long lines, which may be anything. A warning with a family is of a result.
    lost_results = [each for each in reading.warnings if each.family or (preset and not spec.pattern)]
    if is_marked or reading.measurements or lost_results:
        yield reading


def _has(lines: Sequence[str], text: str) -> bool:
    """Says whether the lines hold the text, however either is spaced."""
    return " ".join(" ".join(plain_lines(text)).split()) in " ".join(" ".join(lines).split())


def _tries_presets(author: str, settings: Settings) -> bool:
    """Says whether the ready formats apply. Anyone can be `x-bot`, but only an installed app `x[bot]`."""
    name = account(author)
    is_app = author.endswith("[bot]") or author.startswith("app/") or name in KNOWN_BOTS
    return not settings.formats and (
        _is_among(author, settings.authors) or (is_app and not ASSISTANT.search(name))
    )


def _is_among(author: str | None, authors: Sequence[str]) -> bool:
    return author is None or account(author) in map(account, authors)


def _finished(run: Run, settings: Settings) -> Run:
    """Applies the runner's alias, and bounds the number and the length of the warnings."""
    runner = run.runner and shortened(dict(settings.runner_aliases).get(run.runner, run.runner))
    if runner == run.runner and not run.warnings:
        return run
    warnings = [
        replace(warning, line=shortened(warning.line), reason=shortened(warning.reason))
        for warning in run.warnings[: MAX_WARNINGS_PER_RUN + 1]
    ]
    if len(warnings) > MAX_WARNINGS_PER_RUN:
        rest = len(run.warnings) - MAX_WARNINGS_PER_RUN
        warnings[-1] = replace(warnings[-1], reason=f"{rest:,} more warnings, from this line on", family=None)
    return replace(run, runner=runner, warnings=tuple(warnings))
