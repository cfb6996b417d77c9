"""Former names, until their last users have moved."""

from speedstats.answers.assessment import headline

__all__ = ["headline"]
