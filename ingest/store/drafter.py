"""Writes drafts in a second process, so that parsing does not compete with a download for the interpreter.

The process only ever writes a draft. Its parent holds the lock and puts the draft in place, so one that
outlives a killed parent can do no harm; it ends when it finds its pipes closed.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ingest.formats.parsing import Parser
from ingest.store.batch import Batch, Totals, write_draft

WORTH_A_PROCESS = 500  # records in a batch; a routine fetch has fewer, and is done before one would start


class Drafter:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def __call__(self, db: Path, draft: Path, batch: Batch, parser: Parser) -> Totals | None:
        """As `write_draft`. If the process fails, the work is done here, which gives the real error."""
        if self._process or len(batch.pulls) + len(batch.comments) >= WORTH_A_PROCESS:
            try:
                self._process = self._process or _start()
                assert self._process.stdin and self._process.stdout
                pickle.dump((db, draft, batch, parser.settings), self._process.stdin)
                self._process.stdin.flush()
                totals: Totals | None = pickle.load(self._process.stdout)
                return totals
            except (OSError, EOFError, pickle.UnpicklingError):
                self.close()
        return write_draft(db, draft, batch, parser)

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "ingest.store.drafter"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the parent, which then has one more draft to write
    )


def _serve() -> None:
    parser = None
    with suppress(EOFError):
        while True:
            db, draft, batch, settings = pickle.load(sys.stdin.buffer)
            parser = parser or Parser(settings)
            pickle.dump(write_draft(db, draft, batch, parser), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
