"""Performance history from the benchmark comments on pull requests.

The public names are `load`, `change_points` and `SpeedstatsError`. Every module is internal.
"""

from ingest.errors import SpeedstatsError
from speedstats.analysis.steps import change_points
from speedstats.api import load

__all__ = ["SpeedstatsError", "change_points", "load"]
