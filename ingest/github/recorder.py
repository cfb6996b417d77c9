"""Stores pages in the background while the next ones download, and publishes them as it goes."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from queue import Empty, SimpleQueue

from ingest.github.stages import Step
from ingest.store.drafter import Drafter
from ingest.store.writer import Writer

# Publishing copies the whole file, so it gets rarer as the file grows. `kill -9` loses one period's pages.
_PERIOD_S, _PERIOD_S_PER_MB = 0.3, 0.04
_BACKLOG = 1500  # comments; from a quick server, more would leave a long wait at the end


@contextmanager
def recording(writer: Writer, repo: str, keep_cursor: bool) -> Iterator[Callable[[Step], None]]:
    """Gives the function to hand steps to. On leaving, all are in the writer, the last ones unpublished."""
    steps: SimpleQueue[Step | None] = SimpleQueue()
    with closing(Drafter()) as drafter, ThreadPoolExecutor(1) as pool:
        work = pool.submit(_record, steps, writer, drafter, repo, keep_cursor)

        def record(step: Step) -> None:
            if work.done():
                work.result()  # a full disk stops the download too
            steps.put(step)

        try:
            yield record
        finally:
            steps.put(None)
            work.result()


def _record(
    steps: SimpleQueue[Step | None], writer: Writer, drafter: Drafter, repo: str, keep_cursor: bool
) -> None:
    due, unpublished = time.monotonic() + _PERIOD_S, False
    while True:
        try:
            step = steps.get(timeout=max(0, due - time.monotonic()) if unpublished else None)
            if step is None:
                return
            _add(step, writer, repo, keep_cursor)
            unpublished = True
        except Empty:
            pass
        started = time.monotonic()
        is_due = started >= due or len(writer.batch.comments) >= _BACKLOG
        if is_due and steps.empty():  # pages that are waiting go in first
            writer.publish(drafter)
            due, unpublished = started + _PERIOD_S + _PERIOD_S_PER_MB * writer.db.stat().st_size / 1e6, False


def _add(step: Step, writer: Writer, repo: str, keep_cursor: bool) -> None:
    writer.add(step.pulls, step.comments)
    if step.listing:
        writer.retire_others(step.listing)
    if keep_cursor:
        writer.repos[repo] = replace(writer.repos[repo], cursor=step.cursor.to_json())
