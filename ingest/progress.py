"""Shows how slow work is going, on standard error: live on a terminal, and now and then in a log."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ingest.text import inert, printable

Progress = Callable[[str], None]  # is told what is being done now

QUIET_S = 2.0  # work that ends sooner shows nothing
_REDRAW_S, _LOG_S = 0.1, 10.0


def no_progress(_line: str) -> None:
    """Stands in where a caller shows no progress."""


def log(line: str) -> None:
    print(inert(printable(line)), file=sys.stderr)


@contextmanager
def progress_line() -> Iterator[Progress]:
    """Yields a function that sets the line. Calling it is cheap, and any thread may."""
    latest, done = deque([""], maxlen=1), threading.Event()
    painter = threading.Thread(target=_draw if sys.stderr.isatty() else _log, args=(latest, done))
    painter.start()
    try:
        yield latest.append
    finally:
        done.set()
        painter.join()


def _draw(latest: deque[str], done: threading.Event) -> None:
    if done.wait(QUIET_S):
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        while not done.wait(_REDRAW_S):
            status.update(Text(printable(latest[0])))


def _log(latest: deque[str], done: threading.Event) -> None:
    logged = ""
    while not done.wait(_LOG_S):
        if latest[0] != logged:
            log(logged := latest[0])
