"""Judge the runs that a long fetch has stored so far, while it waits for GitHub.

This only fills the cache, so that the first report or page after the fetch has little left to do. It runs in
another process, which cannot hold up the download, and may be killed at any moment.
"""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FIRST_AFTER_S = 5.0  # an everyday fetch has ended by then
_POLL_S = 0.1


@contextmanager
def judging_meanwhile(db: Path) -> Iterator[None]:
    """Bring the cache up to date whenever the database has changed, until the block ends."""
    ended = threading.Event()
    watcher = threading.Thread(target=_keep_up, args=(db, _modified_at(db), ended))
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _keep_up(db: Path, judged: int | None, ended: threading.Event) -> None:
    command = [sys.executable, "-P", "-m", __name__, str(db)]
    ended.wait(_FIRST_AFTER_S)
    while not ended.wait(_POLL_S):
        if (modified := _modified_at(db)) != judged:
            judged = modified
            # Whatever fails here is done again, and reported, by the next reader.
            with suppress(OSError), subprocess.Popen(command, stderr=subprocess.DEVNULL) as job:
                while job.poll() is None and not ended.wait(_POLL_S):
                    pass
                job.kill()


def _modified_at(db: Path) -> int | None:
    with suppress(OSError):
        return db.stat().st_mtime_ns
    return None


if __name__ == "__main__":
    from speedstats.history.cache import load_histories

    load_histories(Path(sys.argv[1]), None)  # with the settings that the fetch has stored
