"""Load the histories of a database, analysing each version of a repository's data once.

The results are kept in a folder beside the database, which may be deleted at any time.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.settings import Settings
from ingest.store.columns import Source, Stored
from ingest.store.reading import read_sources, read_stored
from ingest.whole_files import write_whole
from speedstats.history.frames import SCHEMAS, History


def load_histories(db: Path, settings: Settings | None) -> dict[str, History]:
    """Each repository's history, by name; the bundled sample while `db` does not exist."""
    return _load(db, settings, read_sources(db, settings))


def load_history(db: Path, settings: Settings | None, repo: str | None) -> History:
    """That of the repository that was asked for, else the only one, else that of the settings."""
    sources = {source.repo.casefold(): source for source in read_sources(db, settings)}
    wanted = (
        next(iter(sources)) if repo is None and len(sources) == 1 else repo or (settings and settings.repo)
    )
    if wanted and (source := sources.get(wanted.casefold())):
        return _load(db, settings, [source])[source.repo]
    problem = f"The database has nothing of {wanted}" if wanted else "The database holds several repositories"
    raise SpeedstatsError(f"{problem}. Choose with --repo: {', '.join(s.repo for s in sources.values())}.")


def _load(db: Path, settings: Settings | None, sources: Sequence[Source]) -> dict[str, History]:
    found = {source.repo: history for source in sources if (history := _read(db, source))}
    if stale := [source for source in sources if source.repo not in found]:
        for source, stored in zip(stale, read_stored(db, settings, [s.repo for s in stale]), strict=True):
            found[source.repo] = _analysed(db, source, stored)
        # What was published meanwhile must not be filed under the version before it.
        unchanged = (
            {(source.repo, source.version) for source in read_sources(db, settings)} if db.exists() else ()
        )
        for source in (source for source in stale if (source.repo, source.version) in unchanged):
            with suppress(OSError, pl.exceptions.PolarsError):  # a read-only or full disk only costs time
                _write(_folder(db, source), found[source.repo])
    return {source.repo: found[source.repo] for source in sources}


def _analysed(db: Path, source: Source, stored: Stored) -> History:
    from speedstats.history.build import resume

    folder, saved = _folder(db, source).parent.with_suffix(".saved"), {}
    with suppress(OSError):
        saved = {path.stem: path.read_bytes() for path in folder.glob(f"*.{_analysis_version()}")}
    history, now = resume(source, stored, saved)
    with suppress(OSError, SpeedstatsError):
        for name in (name for name in now if db.exists() and now[name] and now[name] is not saved.get(name)):
            folder.mkdir(parents=True, exist_ok=True)
            for old in folder.glob(f"{name}.*"):
                old.unlink()
            write_whole(folder / f"{name}.{_analysis_version()}", now[name])
    return history


def _folder(db: Path, source: Source) -> Path:
    name = hashlib.sha256(source.repo.encode()).hexdigest()[:12]
    return db.with_name(f"{db.name}.cache") / name / f"{source.version}-{_analysis_version()}"


@cache
def _analysis_version() -> str:
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("history/*.py"), *package.glob("stats/*.py")])
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]


def _read(db: Path, source: Source) -> History | None:
    folder = _folder(db, source)
    with suppress(OSError, pl.exceptions.PolarsError):
        return History(source, **{name: pl.read_ipc((folder / name).read_bytes()) for name in SCHEMAS})
    return None


def _write(folder: Path, history: History) -> None:
    shutil.rmtree(folder.parent, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        for name in SCHEMAS:
            getattr(history, name).write_ipc(draft / name, compression="lz4")
        draft.rename(folder)
