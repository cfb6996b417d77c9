"""Performance history from the benchmark comments on pull requests.

The public names are those of `__all__`. Every module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ingest.errors import SpeedstatsError

if TYPE_CHECKING:
    from speedstats.answers.public import load
    from speedstats.stats.change_points import change_points

__all__ = ["SpeedstatsError", "change_points", "load"]

# Imported on first use, so that a command which needs neither NumPy nor Polars starts at once.
_HOMES = {"change_points": "speedstats.stats.change_points", "load": "speedstats.answers.public"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'speedstats' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
