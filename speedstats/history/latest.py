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
from speedstats.history.frames import History

Analysis = tuple[str, Future[dict[str, History]]]  # the version of the data, and its histories or error

_PATIENCE_S = 1.5  # while a longer analysis runs, viewers get the one before
_REST = 2  # and it is followed by a pause this many times as long
_LOCK = threading.Lock()


def newest() -> Analysis:
    """The newest analysis that has finished, which may be a little behind the database."""
    db, settings = database_path(), load_settings()
    with _LOCK:
        return _keeper(db).get(data_version(db, settings), settings)


class _Keeper:
    def __init__(self, db: Path) -> None:
        self._db = db
        self._worker = ThreadPoolExecutor(1)
        self._done: Analysis | None = None
        self._next: Analysis | None = None
        self._rest_until = 0.0

    def get(self, version: str, settings: Settings | None) -> Analysis:
        self._collect()
        # An error is tried again, since some pass with no change to the file, as another program's lock does.
        if self._done is None or self._done[1].exception():
            self._done = version, self._worker.submit(load_histories, self._db, settings)
            wait([self._done[1]])
        elif self._done[0] != version and self._next is None and time.monotonic() >= self._rest_until:
            self._next = version, self._worker.submit(self._load, settings)
            wait([self._next[1]], _PATIENCE_S)
            self._collect()
        return self._done

    def _collect(self) -> None:
        if self._next and self._next[1].done():
            self._done, self._next = self._next, None

    def _load(self, settings: Settings | None) -> dict[str, History]:
        start = time.monotonic()
        histories = load_histories(self._db, settings)
        if (took := time.monotonic() - start) > _PATIENCE_S:
            self._rest_until = time.monotonic() + _REST * took
        return histories


_keeper = lru_cache(maxsize=1)(_Keeper)
