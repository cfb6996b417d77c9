"""Opens the database file so that readers never block and a crash never tears it.

DuckDB lets a reader lock out a writer and a writer lock out everyone. So nobody writes to the file that is
read: a writer changes a copy and renames it into place.
"""

import errno
import glob
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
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
_OLDEST_CLIENT = "v1.0.0"  # people open the file with whichever DuckDB they have
_LOCKED = ("Could not set lock", "File is already open in", "being used by another process")
_NO_MEMORY = "There is not enough memory. The database is unchanged; free some, and try again."
_PASSING = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.ESTALE)  # no fault of the file
_idle: SimpleQueue[DuckDBPyConnection] = SimpleQueue()  # starting an instance costs more than most queries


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
        with ExitStack() as unless_returned:
            unless_returned.enter_context(instance)
            with instance.cursor() as con:
                con.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                con.execute("ATTACH ':memory:' AS scratch; USE scratch")
                yield con
            instance.execute(
                "DETACH scratch; DETACH DATABASE IF EXISTS stored; DETACH DATABASE IF EXISTS draft"
            )
            unless_returned.pop_all()
        _idle.put(instance)
    except duckdb.OutOfMemoryException as error:
        raise SpeedstatsError(_NO_MEMORY) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
            raise KeyboardInterrupt from error
        raise


@contextmanager
def opened(db: Path) -> Iterator[DuckDBPyConnection]:
    """Opens the file read-only. Tables that the caller creates are in memory, and hide the file's own."""
    with connect() as con:
        try:
            con.execute("ATTACH ? AS stored (TYPE duckdb, READ_ONLY)", [str(db)])
            con.execute("SET search_path = 'scratch.main,stored.main'")
            if (version := _format_version(con, db)) < FORMAT_VERSION:
                _show_as_migrated(con, version)
            yield con
        except duckdb.Error as error:
            raise _unreadable(db, error) from error


def query(db: Path, sql: str, *params: object) -> list[Any]:
    """Gives the rows of one query, and none while there is no database."""
    if not db.exists():
        return []
    with opened(db) as con:
        return list(con.sql(sql, params=list(params)).fetchall())


def _show_as_migrated(con: DuckDBPyConnection, version: int) -> None:
    """A reader may not migrate, so it gets today's tables in memory, as views where the file has them."""
    con.execute("".join(MIGRATIONS))
    tables = "SELECT table_name FROM duckdb_tables() WHERE database_name = "
    for (name,) in con.sql(f"{tables} 'scratch' INTERSECT {tables} 'stored'").fetchall():
        con.execute(f"ALTER TABLE scratch.{name} RENAME TO empty_{name}")
        con.execute(f"CREATE VIEW {name} AS FROM scratch.empty_{name} UNION ALL BY NAME FROM stored.{name}")
    if version == 1:
        con.execute(EARLIER_IMPORTS)


@contextmanager
def draft_of(db: Path) -> Iterator[Path]:
    """Gives the holder of the lock a name for the next version of the file, and clears it afterwards."""
    try:
        _discard_drafts(db)
        yield _beside(db, f".new-{os.getpid()}")
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        cause = error.strerror if isinstance(error, OSError) else _first_line(error)
        raise SpeedstatsError(
            f"Cannot write {db}: {cause}. What it held is unchanged. Check the folder's free space and "
            "permissions, then run the command again."
        ) from error
    finally:
        _discard_drafts(db)


@contextmanager
def copied(db: Path, draft: Path) -> Iterator[DuckDBPyConnection]:
    """Opens a copy of the file, migrated to today's format, or else a new database."""
    draft.unlink(missing_ok=True)
    if db.exists():
        shutil.copyfile(db, draft)
    with connect() as con:
        # A draft that is not finished is thrown away, so it needs no log.
        options = f"TYPE duckdb, STORAGE_VERSION '{_OLDEST_CLIENT}', RECOVERY_MODE no_wal_writes"
        con.execute(f"ATTACH ? AS draft ({options})", [str(draft)])
        con.execute("USE draft")
        for migration in MIGRATIONS[_format_version(con, db) if db.exists() else 0 :]:
            con.execute(migration)
        yield con
        written_at = time.time_ns()
        _set_meta(con, {"written_at": str(written_at)})
        con.execute("CHECKPOINT draft")
    os.utime(draft, ns=(written_at, written_at))  # by which `checked` knows the file again


def publish(draft: Path, db: Path) -> None:
    _beside(db, ".wal").unlink(missing_ok=True)  # another file's log would be replayed into this one
    put_in_place(draft, db)


@contextmanager
def checked(db: Path) -> Iterator[DuckDBPyConnection]:
    """Opens the file for a writer to read, and refuses a damaged one before anything is built on it."""
    with opened(db) as con:
        # Reading every block checks it. A file that nobody has touched since we wrote it is spared that.
        if _meta(con).get("written_at") != str(db.stat().st_mtime_ns):
            for (table,) in con.sql("SELECT table_name FROM duckdb_tables() WHERE NOT temporary").fetchall():
                name = table.replace('"', '""')
                con.sql(f'SELECT max(hash(COLUMNS(*))) FROM "{name}"').fetchall()
        yield con
    if _beside(db, ".wal").exists():  # another client left changes there, which a copy would lack
        with connect() as con:
            try:
                con.execute("ATTACH ? AS stored (TYPE duckdb)", [str(db)])
                con.execute("CHECKPOINT stored")
            except duckdb.Error as error:
                raise _unreadable(db, error) from error


def remembered_settings(con: DuckDBPyConnection) -> Settings:
    return settings_from(json.loads(_meta(con).get("settings", "{}")))


def derivation(settings: Settings) -> str:
    """Identifies what the derived tables depend on beside the raw records, which is not the team's rules."""
    return f"{parser_fingerprint()} {replace(settings, rules=()).to_json()}"


def is_current(con: DuckDBPyConnection, settings: Settings) -> bool:
    """Says whether this parser, with these settings, made the derived tables."""
    meta = _meta(con)
    return meta.get("parser") == derivation(settings) and meta["format_version"] == str(FORMAT_VERSION)


def remember(con: DuckDBPyConnection, settings: Settings) -> bool:
    """Records the settings and what made the derived tables, and says whether that is new."""
    stamp = {
        "format_version": str(FORMAT_VERSION),
        "parser": derivation(settings),
        "settings": settings.to_json(),
    }
    is_new = not stamp.items() <= _meta(con).items()
    if is_new:
        _set_meta(con, stamp)
    return is_new


def _set_meta(con: DuckDBPyConnection, values: dict[str, str]) -> None:
    for key, value in values.items():
        con.execute("DELETE FROM meta WHERE key = ?", [key])
        con.execute("INSERT INTO meta VALUES (?, ?)", [key, value])


def _meta(con: DuckDBPyConnection) -> dict[str, str]:
    return dict(con.sql("SELECT key, value FROM meta").fetchall())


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


def _unreadable(db: Path, error: duckdb.Error) -> SpeedstatsError:
    if isinstance(error, duckdb.OutOfMemoryException):
        return SpeedstatsError(_NO_MEMORY)
    if any(words in str(error) for words in _LOCKED):
        return SpeedstatsError(
            f"Another program has {db} open for writing. Close it, or open the file with `duckdb -readonly`."
        )
    if db.is_dir() or not os.access(db, os.R_OK):
        return SpeedstatsError(f"{db} is not a file that can be read. Check it, or choose another with --db.")
    if cause := next((words for words in map(os.strerror, _PASSING) if words in str(error)), None):
        return SpeedstatsError(f"Cannot read {db}: {cause}. The file is unchanged; try again.")
    return SpeedstatsError(
        f"{db} is corrupt or not a database ({_first_line(error)}). It is left untouched. Restore it from a "
        "backup, or move it away and fetch again."
    )


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".!")


def _beside(db: Path, suffix: str) -> Path:
    return db.with_name(db.name + suffix)


def _discard_drafts(db: Path) -> None:
    for leftover in db.parent.glob(f"{glob.escape(db.name)}.new-[0-9]*"):
        with suppress(OSError):
            leftover.unlink()
