"""Parses and stores pages on a second thread, in the time that the first spends waiting for GitHub."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from queue import Empty, SimpleQueue

from ingest.github.steps import Step
from ingest.store.writer import Writer

# Publishing copies the whole file. Resting several times as long as it took bounds its share of the work
# at any size, and `kill -9` loses only the pages of one rest.
_REST_PER_PUBLISH = 8
_SHORTEST_REST_S, _LONGEST_REST_S = 0.5, 60.0
# Python's default of 5 ms would be added to every request, several times, while a page is being parsed.
_SWITCH_INTERVAL_S = 0.0002


@contextmanager
def recording(writer: Writer, repo: str, keep_cursor: bool) -> Iterator[Callable[[Step], None]]:
    """Gives the function to hand steps to. On leaving, all are in the writer, the last ones unpublished."""
    steps: SimpleQueue[Step | None] = SimpleQueue()
    usual_interval = sys.getswitchinterval()
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(_record, steps, writer, repo, keep_cursor)

        def record(step: Step) -> None:
            if work.done():
                work.result()  # a full disk stops the download too
            steps.put(step)

        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        try:
            yield record
        finally:
            sys.setswitchinterval(usual_interval)
            steps.put(None)
            work.result()


def _record(steps: SimpleQueue[Step | None], writer: Writer, repo: str, keep_cursor: bool) -> None:
    due, unpublished = time.monotonic() + _SHORTEST_REST_S, False
    while True:
        try:
            step = steps.get(timeout=max(0, due - time.monotonic()) if unpublished else None)
            if step is None:
                return
            _add(step, writer, repo, keep_cursor)
            unpublished = True
        except Empty:
            pass
        # Pages that are waiting go in first, unless they keep coming faster than they are parsed.
        if (started := time.monotonic()) >= due + (0 if steps.empty() else _LONGEST_REST_S):
            writer.publish()
            rest = _REST_PER_PUBLISH * (time.monotonic() - started)
            due, unpublished = time.monotonic() + min(max(rest, _SHORTEST_REST_S), _LONGEST_REST_S), False


def _add(step: Step, writer: Writer, repo: str, keep_cursor: bool) -> None:
    writer.add(step.pulls, step.comments)
    for comment in step.comments:
        writer.parser(comment)  # it remembers the answer for when the comment is published
    if step.listing:
        writer.retire_others(step.listing)
    if keep_cursor:
        writer.repos[repo] = replace(writer.repos[repo], cursor=step.cursor.to_json())
