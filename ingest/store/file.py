"""Opens the database file so that readers never block and a crash never tears it.

DuckDB lets a reader lock out a writer and a writer lock out everyone. So nobody writes to the file that is
read: a writer changes a copy, the draft, and renames it into place.
"""

import errno
import glob
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from ingest.errors import SpeedstatsError
from ingest.settings import Settings, settings_from
from ingest.store.schema import EARLIER_IMPORTS, FORMAT_VERSION, MIGRATIONS, parser_fingerprint
from ingest.whole_files import put_in_place

_CONFIG = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
# People open the file with whichever DuckDB they have. An unfinished draft is discarded, so it needs no log.
_DRAFT_OPTIONS = "TYPE duckdb, STORAGE_VERSION 'v1.0.0', RECOVERY_MODE no_wal_writes"
_LOCKED = ("Could not set lock", "File is already open in", "being used by another process")
_PASSING = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.ESTALE)  # no fault of the file
_idle: SimpleQueue[DuckDBPyConnection] = SimpleQueue()  # starting an instance costs more than most queries


@dataclass
class Draft:
    con: DuckDBPyConnection
    keep: bool = False  # set this to publish it


@contextmanager
def connect() -> Iterator[DuckDBPyConnection]:
    """Lends the caller an instance of DuckDB with nothing but an empty database `scratch`, in memory.

    Files are attached to it. Connecting to a path would share an instance that may show an older file.
    """
    try:
        instance = _idle.get_nowait()
    except Empty:
        instance = duckdb.connect(config=dict(_CONFIG))
    try:
        with instance.cursor() as con:
            con.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            con.execute("ATTACH ':memory:' AS scratch; USE scratch")
            yield con
        instance.execute("DETACH scratch; DETACH DATABASE IF EXISTS stored")
    except BaseException as error:
        instance.close()
        if isinstance(error, duckdb.OutOfMemoryException):
            problem = "There is not enough memory. The database is unchanged; free some, and try again."
            raise SpeedstatsError(problem) from error
        if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
            raise KeyboardInterrupt from error
        raise
    _idle.put(instance)


@contextmanager
def opened(db: Path) -> Iterator[DuckDBPyConnection]:
    """Opens the file read-only. Tables that the caller creates are in memory, and hide the file's own."""
    with _explaining_errors(db), connect() as con:
        con.execute("ATTACH ? AS stored (TYPE duckdb, READ_ONLY)", [str(db)])
        con.execute("SET search_path = 'scratch.main,stored.main'")
        if (version := _format_version(con, db)) < FORMAT_VERSION:
            _show_as_migrated(con, version)
        yield con


def query(db: Path, sql: str, *params: object) -> list[Any]:
    """Returns the rows of one query, and none while there is no database."""
    if not db.exists():
        return []
    with opened(db) as con:
        return list(con.sql(sql, params=list(params)).fetchall())


def _show_as_migrated(con: DuckDBPyConnection, version: int) -> None:
    """Creates today's tables in memory, as views where the file has them, since a reader may not migrate."""
    con.execute("".join(MIGRATIONS))
    tables = "SELECT table_name FROM duckdb_tables() WHERE database_name = "
    for (name,) in con.sql(f"{tables} 'scratch' INTERSECT {tables} 'stored'").fetchall():
        con.execute(f"ALTER TABLE scratch.{name} RENAME TO empty_{name}")
        con.execute(f"CREATE VIEW {name} AS FROM scratch.empty_{name} UNION ALL BY NAME FROM stored.{name}")
    if version == 1:
        con.execute(EARLIER_IMPORTS)


@contextmanager
def verified(db: Path) -> Iterator[DuckDBPyConnection]:
    """Opens the file for a writer to read, and refuses a damaged one before anything is built on it."""
    with opened(db) as con:
        # Reading every block checks it. A file that nobody has touched since we wrote it is spared that.
        if _meta(con).get("written_at") != str(db.stat().st_mtime_ns):
            for (table,) in con.sql("SELECT table_name FROM duckdb_tables() WHERE NOT temporary").fetchall():
                name = table.replace('"', '""')
                con.sql(f'SELECT max(hash(COLUMNS(*))) FROM "{name}"').fetchall()
        yield con
    if Path(f"{db}.wal").exists():  # another client left changes there, which a copy would lack
        with _explaining_errors(db), connect() as con:
            con.execute("ATTACH ? AS stored (TYPE duckdb)", [str(db)])
            con.execute("CHECKPOINT stored")


@contextmanager
def drafting(db: Path) -> Iterator[Draft]:
    """Yields a copy of the file in today's format, or else a new database. The caller must hold the lock."""
    path = Path(f"{db}.new-{os.getpid()}")
    try:
        _discard_drafts(db)
        if db.exists():
            shutil.copyfile(db, path)
        with connect() as con:
            con.execute(f"ATTACH ? AS stored ({_DRAFT_OPTIONS})", [str(path)])
            con.execute("USE stored")
            for migration in MIGRATIONS[_format_version(con, db) if db.exists() else 0 :]:
                con.execute(migration)
            yield (draft := Draft(con))
            if not draft.keep:
                return
            written_at = time.time_ns()
            _set_meta(con, {"written_at": str(written_at)})
            con.execute("CHECKPOINT stored")
        os.utime(path, ns=(written_at, written_at))  # by which `verified` knows the file again
        Path(f"{db}.wal").unlink(missing_ok=True)  # another file's log would be replayed into this one
        put_in_place(path, db)
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        cause = error.strerror if isinstance(error, OSError) else _first_line(error)
        raise SpeedstatsError(
            f"Cannot write {db}: {cause}. What it held is unchanged. Check the folder's free space and "
            "permissions, then run the command again."
        ) from error
    finally:
        _discard_drafts(db)


def _discard_drafts(db: Path) -> None:
    for leftover in db.parent.glob(f"{glob.escape(db.name)}.new-[0-9]*"):
        with suppress(OSError):
            leftover.unlink()


def remembered_settings(con: DuckDBPyConnection) -> Settings:
    return settings_from(json.loads(_meta(con).get("settings", "{}")))


def is_current(con: DuckDBPyConnection, settings: Settings) -> bool:
    """Says whether this parser, with these settings, made the derived tables."""
    return _stamp(settings).items() <= _meta(con).items()


def remember(con: DuckDBPyConnection, settings: Settings) -> bool:
    """Records the settings and what made the derived tables, and says whether that is new."""
    stamp = _stamp(settings) | {"settings": settings.to_json()}
    if is_new := not stamp.items() <= _meta(con).items():
        _set_meta(con, stamp)
    return is_new


def _stamp(settings: Settings) -> dict[str, str]:
    """Identifies what the derived tables depend on beside the raw records, which is not the team's rules."""
    parser = f"{parser_fingerprint()} {replace(settings, rules=()).to_json()}"
    return {"format_version": str(FORMAT_VERSION), "parser": parser}


def _meta(con: DuckDBPyConnection) -> dict[str, str]:
    return dict(con.sql("SELECT key, value FROM meta").fetchall())


def _set_meta(con: DuckDBPyConnection, values: dict[str, str]) -> None:
    con.execute("DELETE FROM meta WHERE key IN ?", [list(values)])
    con.execute("INSERT INTO meta SELECT unnest(?), unnest(?)", [list(values), list(values.values())])


def _format_version(con: DuckDBPyConnection, db: Path) -> int:
    try:
        version = int(_meta(con)["format_version"])
    except (duckdb.CatalogException, duckdb.BinderException, KeyError, ValueError) as error:
        raise SpeedstatsError(f"{db} is not a speedstats database. Choose another file with --db.") from error
    if version > FORMAT_VERSION:
        raise SpeedstatsError(
            f"{db} was written by a newer speedstats (format {version}; this one reads {FORMAT_VERSION}). "
            "Upgrade speedstats, or choose another file with --db."
        )
    return version


@contextmanager
def _explaining_errors(db: Path) -> Iterator[None]:
    """Says why the file cannot be read, and calls it corrupt only if nothing else explains the error."""
    try:
        yield
    except duckdb.Error as error:
        if any(words in str(error) for words in _LOCKED):
            problem = f"Another program has {db} open for writing. Close it, or use `duckdb -readonly`."
        elif db.is_dir() or not os.access(db, os.R_OK):
            problem = f"{db} is not a file that can be read. Check it, or choose another with --db."
        elif cause := next((words for words in map(os.strerror, _PASSING) if words in str(error)), None):
            problem = f"Cannot read {db}: {cause}. The file is unchanged; try again."
        else:
            problem = f"{db} is corrupt or not a database ({_first_line(error)}). It is left untouched. "
            problem += "Restore it from a backup, or move it away and fetch again."
        raise SpeedstatsError(problem) from error


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".!")
