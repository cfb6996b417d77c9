"""Decides what a comment is: a run in one of the formats, a notice of failed CI, or neither."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from ingest.formats import declared, oneflow
from ingest.formats.results import Notice, Run
from ingest.limits import MAX_WARNINGS_PER_RUN
from ingest.model import REPORT_MARKER, Comment, account
from ingest.settings import Settings
from ingest.text import plain_lines, shortened

_REMEMBERED = 20_000
_NOTICE = re.compile(r"CI failed when running job: *+(.{1,200}?)(?:\. |\.?$)")


class Parser:
    """Parses by one set of settings, and remembers its latest answers.

    A pull request is derived again whenever it gets a comment, and its earlier ones are then already read.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._parse = lru_cache(maxsize=_REMEMBERED)(partial(parse, settings=settings))
        authors = [*settings.authors, *(author for spec in settings.formats for author in spec.authors)]
        self._accounts = set(map(account, authors))

    def is_bot(self, author: str | None) -> bool:
        return account(author or "") in self._accounts

    def __call__(self, comment: Comment) -> Run | Notice | None:
        if not comment.pasted and not self.is_bot(comment.author):
            return None
        return self._parse(comment.body, comment.author)


def parse(body: str, author: str | None, settings: Settings) -> Run | Notice | None:
    """Text with no author was pasted by the user, who vouches for it: it needs no marker either."""
    if REPORT_MARKER in body:
        return None
    lines = plain_lines(body)
    if "\n>" in "\n".join(["", *lines]):  # what is quoted was measured before
        lines = ["" if line.startswith(">") else line for line in lines]
    runs = list(_runs(lines, author, settings))
    if runs:
        return _finished(next((run for run in runs if run.comparisons), runs[0]), settings)
    if _is_among(author, settings.authors) and (notice := _NOTICE.match(next(filter(None, lines), ""))):
        return Notice(notice[1])
    return None


def _runs(lines: list[str], author: str | None, settings: Settings) -> Iterator[Run]:
    """The comment as each format that claims it reads it."""
    for spec in settings.formats:
        if not _is_among(author, spec.authors) or (spec.unless and _has(lines, spec.unless)):
            continue
        marked = bool(spec.marker and _has(lines, spec.marker))
        if marked or author is None or not spec.marker:
            run = declared.parse(lines, spec if marked else replace(spec, marker=None))
            if marked or run.comparisons or any(warning.family for warning in run.warnings):
                yield run
    if _is_among(author, settings.authors):
        marked = any(map(oneflow.HEADING.match, lines))
        if marked or author is None:
            run = oneflow.parse(lines)
            if marked or run.comparisons or run.warnings:
                yield run


def _has(lines: list[str], text: str) -> bool:
    return " ".join(" ".join(plain_lines(text)).split()) in " ".join(" ".join(lines).split())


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
