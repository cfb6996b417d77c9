"""The public tables for Python programs."""

import warnings
from pathlib import Path

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.locations import database_path
from ingest.settings import load_settings
from speedstats.answers.public import TABLES, TIME, table_of
from speedstats.history.cache import load_histories


def load(table: str, db: Path | str | None = None, *, metric: str = TIME) -> pl.DataFrame:
    """The table `comparisons`, `changes` or `drifts`, as `speedstats export` gives it.

    The database and the settings are found as for the commands. While the database does not exist,
    this gives the bundled sample, with a warning.
    """
    if table not in TABLES:
        raise SpeedstatsError(f"There is no table {table!r}. Choose from: {', '.join(TABLES)}.")
    path = database_path(db)
    if not path.exists():
        warnings.warn(f"There is no database at {path}, so this is the bundled sample.", stacklevel=2)
    return table_of(table, load_histories(path, load_settings()).values(), metric)
