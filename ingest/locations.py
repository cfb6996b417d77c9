"""Where the database and the bundled sample are, in a checkout and in an install."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED_DATA = _PACKAGE / "_data"  # only a wheel has this folder
_CHECKOUT_DATA = _PACKAGE.parent / "data"


def database_path(db: Path | str | None = None) -> Path:
    """`db`, else $SPEEDSTATS_DB, else data/ in a checkout or the user's data folder in an install."""
    if chosen := db or os.environ.get("SPEEDSTATS_DB"):
        return Path(chosen).expanduser().resolve()
    if _INSTALLED_DATA.is_dir():
        from platformdirs import user_data_path

        return user_data_path("speedstats", appauthor=False) / "speedstats.duckdb"
    return _CHECKOUT_DATA / "speedstats.duckdb"


def sample_path() -> Path:
    return (_INSTALLED_DATA if _INSTALLED_DATA.is_dir() else _CHECKOUT_DATA) / "sample.jsonl"
