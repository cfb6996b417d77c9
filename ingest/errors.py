"""The one error that speedstats raises on purpose."""


class SpeedstatsError(Exception):
    """An expected failure. Its message names the cause and the next step; commands and pages show it."""
