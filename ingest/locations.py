"""Finds the database and the bundled sample, in a checkout and in an install."""

import os
from pathlib import Path

from ingest.errors import SpeedstatsError

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED_DATA = _PACKAGE / "_data"  # only a wheel has this folder
_CHECKOUT_DATA = _PACKAGE.parent / "data"


def database_path(db: Path | str | None = None) -> Path:
    """Returns `db`, else $SPEEDSTATS_DB, else data/ in a checkout or the user's data folder in an install."""
    if chosen := db or os.environ.get("SPEEDSTATS_DB"):
        path = Path(os.path.realpath(os.path.expanduser(chosen)))  # noqa: PTH111 - Path's raises for `~$a`
        if os.path.islink(path):  # noqa: PTH114
            raise SpeedstatsError(f"{chosen} is a link that leads back to itself. Choose another --db.")
        return path
    if _INSTALLED_DATA.is_dir():
        from platformdirs import user_data_path

        return user_data_path("speedstats", appauthor=False) / "speedstats.duckdb"
    return _CHECKOUT_DATA / "speedstats.duckdb"


def sample_path() -> Path:
    return (_INSTALLED_DATA if _INSTALLED_DATA.is_dir() else _CHECKOUT_DATA) / "sample.jsonl"
