"""Shows a fetch on standard error: a live line on a terminal, and a line now and then in a log."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click
from humanize import precisedelta

from ingest.errors import SpeedstatsError
from ingest.model import Comment, PullRequest
from ingest.text import counted, printable

_LOG_EVERY_S = 10
_LOG_COUNTDOWN_EVERY_S = 60


class Progress:
    def __init__(self, live: Callable[[str], None] | None, patient: bool) -> None:
        self._live, self._patient = live, patient
        self._pulls: set[int] = set()
        self._comments: set[int | None] = set()
        self._logged_at = time.monotonic()

    @property
    def fetched(self) -> str:
        return f"{counted(len(self._pulls), 'pull request')} and {counted(len(self._comments), 'comment')}"

    def advance(self, pulls: Sequence[PullRequest], comments: Sequence[Comment]) -> None:
        self._pulls.update(pull.pr for pull in pulls)
        self._comments.update(comment.github_id for comment in comments)
        reached = comments[-1].updated_at if comments else None
        line = f"Fetched {self.fetched}" + (f", up to {reached:%Y-%m-%d}" if reached else "")
        if self._live:
            self._live(line)
        elif time.monotonic() - self._logged_at >= _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            _log(line)

    def wait(self, seconds: float, reason: str) -> None:
        if not self._patient:
            raise SpeedstatsError(f"{reason}, and --no-wait is set. Try again in {_span(seconds)}.")
        show, tick = (self._live, 1) if self._live else (_log, _LOG_COUNTDOWN_EVERY_S)
        while seconds > 0:
            show(f"{reason}. Waiting {_span(seconds)} to try again.")
            time.sleep(min(seconds, tick))
            seconds -= tick


@contextmanager
def progress(patient: bool = True) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Progress(None, patient)
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Asking GitHub") as status:
        yield Progress(lambda line: status.update(Text(printable(line))), patient)


def _log(line: str) -> None:
    click.echo(printable(line), err=True)


def _span(seconds: float) -> str:
    return precisedelta(math.ceil(seconds))
