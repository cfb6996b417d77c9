"""Thin long series without losing what was flagged."""

import polars as pl

SERIES = ("runner", "benchmark")


def thinned(rows: pl.DataFrame, most: int, keep: pl.Expr) -> pl.DataFrame:
    """About `most` evenly spaced rows of each benchmark, and all that `keep` picks. `rows` is in order."""
    stride = (pl.len() - 1).over("benchmark") // most + 1
    return rows.filter((pl.int_range(pl.len()).over(SERIES) % stride == 0) | keep)


def at_corners() -> pl.Expr:
    """The points of the main line on both sides of a step or a gap, and at its ends."""
    return ~pl.int_range(pl.len()).is_between(1, pl.len() - 2).over(*SERIES, "stretch", "step")
