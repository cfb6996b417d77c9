"""Opens the database file so that readers never block and a crash never tears it.

DuckDB lets a reader lock out a writer and a writer lock out everyone. So nobody writes to the file that is
read: a writer changes a copy and renames it into place.
"""

import errno
import glob
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from ingest.errors import SpeedstatsError
from ingest.settings import Settings, settings_from
from ingest.store.fingerprint import parser_fingerprint
from ingest.store.schema import FORMAT_1_AS_2, FORMAT_VERSION, MIGRATION, STORED
from ingest.whole_files import put_in_place

_CONFIG = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
_OLDEST_CLIENT = "v1.0.0"  # people open the file with whichever DuckDB they have
_LOCKED = ("Could not set lock", "File is already open in", "being used by another process")
_NO_MEMORY = "There is not enough memory. The database is unchanged; free some, and try again."
_PASSING = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.ESTALE)  # no fault of the file


@contextmanager
def connect() -> Iterator[DuckDBPyConnection]:
    """A new in-memory instance. Connecting to a path would share a cached one that shows an older file."""
    try:
        with duckdb.connect(config=dict(_CONFIG)) as con:
            con.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield con
    except duckdb.OutOfMemoryException as error:
        raise SpeedstatsError(_NO_MEMORY) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
            raise KeyboardInterrupt from error
        raise


@contextmanager
def opened(db: Path) -> Iterator[DuckDBPyConnection]:
    """The file, read-only. Tables that the caller creates are in memory, and hide the file's own."""
    with connect() as con:
        try:
            con.execute("ATTACH ? AS stored (TYPE duckdb, READ_ONLY)", [str(db)])
            con.execute("SET search_path = 'memory.main,stored.main'")
            if _format_version(con, db) == 1:
                con.execute(FORMAT_1_AS_2)
            yield con
        except duckdb.Error as error:
            raise _unreadable(db, error) from error


@contextmanager
def draft_of(db: Path) -> Iterator[Path]:
    """A name for the next version of the file, for the holder of the lock. It is cleared before and after."""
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
    """A copy of the file in today's format, or a new database."""
    draft.unlink(missing_ok=True)
    if db.exists():
        shutil.copyfile(db, draft)
    with connect() as con:
        # A draft that is not finished is thrown away, so it needs no log.
        options = f"TYPE duckdb, STORAGE_VERSION '{_OLDEST_CLIENT}', RECOVERY_MODE no_wal_writes"
        con.execute(f"ATTACH ? AS draft ({options})", [str(draft)])
        con.execute("USE draft")
        if not db.exists():
            con.execute(STORED)
        elif _format_version(con, db) == 1:
            con.execute(MIGRATION)
        yield con
        con.execute("CHECKPOINT draft")


def publish(draft: Path, db: Path) -> None:
    _beside(db, ".wal").unlink(missing_ok=True)  # another file's log would be replayed into this one
    put_in_place(draft, db)


def prepare_for_writing(db: Path) -> None:
    """Refuses a damaged file before anything is built on it, and saves what another client left in a log."""
    with opened(db) as con:
        for (table,) in con.sql("SELECT table_name FROM duckdb_tables() WHERE NOT temporary").fetchall():
            name = table.replace('"', '""')
            con.sql(f'SELECT max(hash(COLUMNS(*))) FROM "{name}"').fetchall()  # reading checks each block
    if _beside(db, ".wal").exists():
        with connect() as con:
            try:
                con.execute("ATTACH ? AS stored (TYPE duckdb)", [str(db)])
                con.execute("CHECKPOINT stored")
            except duckdb.Error as error:
                raise _unreadable(db, error) from error


def remembered_settings(con: DuckDBPyConnection) -> Settings:
    return settings_from(json.loads(_meta(con).get("settings", "{}")))


def is_current(con: DuckDBPyConnection, settings: Settings) -> bool:
    """Whether this parser, with these settings, made the derived tables."""
    return _stamp(settings).items() <= _meta(con).items()


def stamp(con: DuckDBPyConnection, settings: Settings) -> None:
    for key, value in _stamp(settings).items():
        con.execute("DELETE FROM meta WHERE key = ?", [key])
        con.execute("INSERT INTO meta VALUES (?, ?)", [key, value])


def _stamp(settings: Settings) -> dict[str, str]:
    return {
        "format_version": str(FORMAT_VERSION),
        "parser": parser_fingerprint(),
        "settings": settings.to_json(),
    }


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
