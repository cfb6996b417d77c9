"""Load the histories of a database, analysing each version of its data once.

The results are kept in a folder beside the database, which may be deleted at any time.
"""

import hashlib
import shutil
import tempfile
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.settings import Settings
from ingest.store.reading import data_version, read_tables
from speedstats.history.build import History, analyse

_FRAMES = [field.name for field in fields(History)]


def load_histories(db: Path, settings: Settings | None) -> dict[str, History]:
    """Each repository's history, by name; the bundled sample while `db` does not exist."""
    if not db.exists():
        return analyse(read_tables(db, settings))
    version = data_version(db, settings)
    folder = db.with_name(f"{db.name}.cache") / f"{version}-{_analysis_version()}"
    with suppress(OSError, ValueError, pl.exceptions.PolarsError):
        return _read(folder)
    histories = analyse(read_tables(db, settings))
    if data_version(db, settings) == version:
        with suppress(OSError, pl.exceptions.PolarsError):  # a read-only or full disk only costs time
            _write(folder, histories)
    return histories


def choose(histories: dict[str, History], repo: str | None, settings: Settings | None) -> History:
    """The repository that was asked for, else that of the settings, else the only one."""
    by_name = {name.casefold(): history for name, history in histories.items()}
    if repo is None and len(histories) == 1:
        return next(iter(histories.values()))
    wanted = repo or (settings and settings.repo)
    if wanted and wanted.casefold() in by_name:
        return by_name[wanted.casefold()]
    problem = f"The database has nothing of {wanted}" if wanted else "The database holds several repositories"
    raise SpeedstatsError(f"{problem}. Choose with --repo: {', '.join(histories)}.")


@cache
def _analysis_version() -> str:
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("history/*.py"), *package.glob("stats/*.py")])
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]


def _read(folder: Path) -> dict[str, History]:
    histories = [
        History(**{name: pl.read_ipc((folder / f"{index}-{name}.arrow").read_bytes()) for name in _FRAMES})
        for index in range(int((folder / "count").read_text()))
    ]
    return {history.repo: history for history in histories}


def _write(folder: Path, histories: dict[str, History]) -> None:
    folder.parent.mkdir(exist_ok=True)
    for outdated in folder.parent.iterdir():
        shutil.rmtree(outdated, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        for index, history in enumerate(histories.values()):
            for name in _FRAMES:
                getattr(history, name).write_ipc(draft / f"{index}-{name}.arrow", compression="lz4")
        (draft / "count").write_text(str(len(histories)))
        draft.rename(folder)
