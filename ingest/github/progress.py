"""Tells the user how a fetch is going, and counts down while it waits for GitHub."""

import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from humanize import precisedelta

from ingest.errors import SpeedstatsError
from ingest.model import Comment, PullRequest
from ingest.progress import Report, log, progress_line
from ingest.text import counted

_LOG_COUNTDOWN_EVERY_S = 60


class Progress:
    def __init__(self, show: Report, patient: bool) -> None:
        self.show, self._patient = show, patient
        self._pulls: set[int] = set()
        self._comments: set[int | None] = set()

    @property
    def fetched(self) -> str:
        return f"{counted(len(self._pulls), 'pull request')} and {counted(len(self._comments), 'comment')}"

    def advance(self, pulls: Sequence[PullRequest], comments: Sequence[Comment]) -> None:
        self._pulls.update(pull.pr for pull in pulls)
        self._comments.update(comment.github_id for comment in comments)
        reached = comments[-1].updated_at if comments else None
        self.show(f"Fetched {self.fetched}" + (f", up to {reached:%Y-%m-%d}" if reached else ""))

    def wait(self, seconds: float, reason: str) -> None:
        if not self._patient:
            raise SpeedstatsError(f"{reason}, and --no-wait is set. Try again in {_span(seconds)}.")
        show, tick = (self.show, 1) if sys.stderr.isatty() else (log, _LOG_COUNTDOWN_EVERY_S)
        while seconds > 0:
            show(f"{reason}. Waiting {_span(seconds)} to try again.")
            time.sleep(min(seconds, tick))
            seconds -= tick


@contextmanager
def progress(patient: bool = True) -> Iterator[Progress]:
    with progress_line() as show:
        show("Asking GitHub")
        yield Progress(show, patient)


def _span(seconds: float) -> str:
    return precisedelta(math.ceil(seconds))
