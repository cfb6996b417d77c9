"""Tries the formats on a comment or a file. A comment may also be a notice of failed CI, or nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

from ingest.errors import SpeedstatsError
from ingest.formats.catalogue import CommentFormat, comment_formats, ready_formats
from ingest.formats.results.kinds import read_json
from ingest.limits import MAX_WARNINGS_PER_RUN
from ingest.model import REPORT_MARKER, Comment, Notice, Reading, Run, account
from ingest.settings import Settings
from ingest.text import plain_lines, shortened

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
        return account(author or "") in self._accounts or _is_tried(author or "", self.settings)

    def __call__(self, comment: Comment) -> Reading | Notice | None:
        if not comment.pasted and not self.is_bot(comment.author):
            return None
        try:
            return self._parse(comment.body, comment.author)
        except SpeedstatsError as error:
            raise SpeedstatsError(f"PR {comment.pr}: {error}" if comment.pr else str(error)) from error


def parse(body: str, author: str | None, settings: Settings) -> Reading | Notice | None:
    """Text with no author was pasted by the user, who vouches for it: it needs no marker either."""
    if REPORT_MARKER in body:
        return None
    lines = plain_lines(body)
    if "\n>" in "\n".join(["", *lines]):  # what is quoted was measured before
        lines = ["" if line.startswith(">") else line for line in lines]
    empty = None
    for reading in _readings(lines, author, settings):
        if reading.measurements:
            return reading
        empty = empty or reading
    if empty:
        return empty
    if _is_among(author, settings.authors) and (notice := _NOTICE.match(next(filter(None, lines), ""))):
        return Notice(notice[1] or notice[2])
    return None


def parse_file(content: bytes, runner: str | None, settings: Settings) -> tuple[Run, ...]:
    """The runs of a result file: a tool's JSON, or text that is read as a pasted comment is."""
    if run := read_json(content, runner):
        return (_finished(replace(run, runner=runner) if runner and not run.runner else run, settings),)
    found = parse(content.decode(), None, settings)
    runs = found.runs if isinstance(found, Reading) else ()
    return tuple(each if each.runner else _finished(replace(each, runner=runner), settings) for each in runs)


def _readings(lines: list[str], author: str | None, settings: Settings) -> Iterator[Reading]:
    """The comment as each format that claims it reads it."""
    for each in _formats_for(author, settings):
        claim = each.claims(lines)
        if claim or (claim is None and (author is None or not each.needs_marker)):
            runs = tuple(_finished(run, settings) for run in each.read(lines))
            reading = Reading(runs, each.edited_in_place, each.name)
            if claim or reading.measurements or any(map(each.is_trace, reading.warnings)):
                yield reading


def _formats_for(author: str | None, settings: Settings) -> Iterator[CommentFormat]:
    for each in comment_formats(settings.formats):
        if _is_among(author, settings.authors if each.authors is None else each.authors):
            yield each
    if author is None or _is_tried(author, settings):
        yield from ready_formats()


def _is_tried(author: str, settings: Settings) -> bool:
    """Whether the ready formats apply. Anyone can be called `x-bot`, but only an installed app `x[bot]`."""
    name = account(author)
    is_app = author.endswith("[bot]") or author.startswith("app/") or name in KNOWN_BOTS
    return not settings.formats and (
        _is_among(author, settings.authors) or (is_app and not ASSISTANT.search(name))
    )


def _is_among(author: str | None, authors: Sequence[str]) -> bool:
    return author is None or account(author) in map(account, authors)


def _finished(run: Run, settings: Settings) -> Run:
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
