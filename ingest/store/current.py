"""A connection that shows the data as this parser and these settings read it."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from ingest import payloads
from ingest.formats.parsing import Parser
from ingest.locations import sample_path
from ingest.settings import Settings
from ingest.store import batch, derive, file
from ingest.store.schema import STORED
from ingest.store.writer import Writer


@contextmanager
def snapshot(
    db: Path, settings: Settings | None, repos: Collection[str] | None = None
) -> Iterator[DuckDBPyConnection]:
    """The file, or the sample while there is none. It never writes: stale `repos` are derived in memory."""
    if db.exists():
        with file.opened(db) as con:
            settings = settings or file.remembered_settings(con)
            if not file.is_current(con, settings):
                derive.rebuild(con, Parser(settings), repos)
            yield con
        return
    lines = sample_path().read_text(encoding="utf-8").splitlines()
    records = [record for line in lines for record in payloads.records(json.loads(line))]
    # Another project's authors and formats would leave nothing of the sample.
    writer = Writer(db, Settings(runner_aliases=settings.runner_aliases if settings else ()))
    writer.add(records, origin="sample")
    with file.connect() as con:
        con.execute(STORED)
        batch.apply(con, writer.batch, writer.parser)
        yield con
