"""Keep the latest analysis of the database at hand, for a server with many viewers.

A long ingestion publishes every few seconds. One analysis runs at a time, and nobody waits long for it.
"""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from pathlib import Path

from ingest.locations import database_path
from ingest.settings import Settings, load_settings
from ingest.store.reading import data_version
from speedstats.history.cache import load_histories
from speedstats.history.frames import History, OnProgress

Analysis = tuple[str, Future[dict[str, History]]]  # the version of the data, and its histories or error

_PATIENCE_S = 1.5  # while a longer analysis runs, viewers get the one before
_PROGRESS_EVERY_S = 0.25
_LOCK = threading.Lock()


def newest(on_progress: OnProgress | None = None) -> Analysis:
    """Return the newest analysis that has finished, which may be a little behind the database.

    While there is none yet, `on_progress` is called in this thread with the stage and how much of it is done.
    """
    db, settings = database_path(), load_settings()
    with _LOCK:
        worker = _worker(db)
        version, histories = worker.analysis(data_version(db, settings), settings)
    while wait([histories], _PROGRESS_EVERY_S).not_done:
        if on_progress:
            on_progress(*worker.progress)
    return version, histories


def is_updating() -> bool:
    """Tell whether the database has changed since the analysis that `newest` last returned."""
    db = database_path()
    shown = _worker(db).shown
    return shown is None or shown[0] != data_version(db, load_settings())


class _Worker:
    """Analyses one database in the background, and holds the result that viewers are shown."""

    def __init__(self, db: Path) -> None:
        self.shown: Analysis | None = None
        self.progress = "Reading the history", 0.0
        self._db = db
        self._thread = ThreadPoolExecutor(1)
        self._next: Analysis | None = None
        self._rest_until = 0.0

    def analysis(self, version: str, settings: Settings | None) -> Analysis:
        """Give the analysis to show, and start the next if the data is no longer at its version."""
        self._show_next_if_done()
        # An error is tried again, since some pass with no change to the file, as another program's lock does.
        if self.shown is None or (self.shown[1].done() and self.shown[1].exception()):
            self.shown = version, self._thread.submit(self._load, settings)
        elif self.shown[0] != version and self._next is None and time.monotonic() >= self._rest_until:
            self._next = version, self._thread.submit(self._load, settings)
            wait([self._next[1]], _PATIENCE_S)
            self._show_next_if_done()
        return self.shown

    def _show_next_if_done(self) -> None:
        if self._next and self._next[1].done():
            self.shown, self._next = self._next, None

    def _load(self, settings: Settings | None) -> dict[str, History]:
        start = time.monotonic()
        histories = load_histories(self._db, settings, self._set_progress)
        for history in histories.values():
            _ = history.measurements  # nearly every page needs them, and no viewer should wait for that
        took = time.monotonic() - start
        if took > _PATIENCE_S and self._next:
            self._rest_until = time.monotonic() + took  # so that the writer gets its share of the CPU
        return histories

    def _set_progress(self, stage: str, share: float) -> None:
        self.progress = stage, share


_worker = lru_cache(maxsize=1)(_Worker)
