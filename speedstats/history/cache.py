"""Load the histories of a database, going on from the cache beside it, which may be deleted at any time."""

import hashlib
from functools import cache, partial
from pathlib import Path

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.settings import Settings
from ingest.store.columns import Source
from ingest.store.reading import open_stored, read_sources
from speedstats.history.build import Analyser
from speedstats.history.cache_folder import CacheFolder
from speedstats.history.frames import History, OnProgress


def load_histories(
    db: Path, settings: Settings | None, on_progress: OnProgress | None = None
) -> dict[str, History]:
    """Load each repository's history, by name. While `db` does not exist, that is the bundled sample."""
    return {source.repo: _load(db, settings, source, on_progress) for source in read_sources(db, settings)}


def load_history(db: Path, settings: Settings | None, repo: str | None) -> History:
    """Load the repository that was asked for, else the only one, else the one that the settings name."""
    sources = {source.repo.casefold(): source for source in read_sources(db, settings)}
    if repo is None:
        repo = next(iter(sources)) if len(sources) == 1 else settings.repo if settings else None
    if repo and (source := sources.get(repo.casefold())):
        return _load(db, settings, source, None)
    problem = f"The database has nothing of {repo}" if repo else "The database holds several repositories"
    raise SpeedstatsError(f"{problem}. Choose with --repo: {', '.join(s.repo for s in sources.values())}.")


def _load(db: Path, settings: Settings | None, source: Source, on_progress: OnProgress | None) -> History:
    name = f"{hashlib.sha256(source.repo.encode()).hexdigest()[:12]}.{_code_version()}"
    folder = CacheFolder(db.with_name(f"{db.name}.cache") / name if db.exists() else None)
    return Analyser(source, partial(open_stored, db, settings, source.repo), folder, on_progress).history()


@cache
def _code_version() -> str:
    """Identify the analysis by its code, so that nobody has to remember to raise a version."""
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("history/*.py"), *package.glob("stats/**/*.py")])
    code = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(code + pl.__version__.encode()).hexdigest()[:12]
