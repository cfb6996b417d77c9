"""Smooth the main line for drawing, and thin long series without losing what was flagged."""

import polars as pl

from speedstats.history.baselines import MAX_UNMEASURED_MERGES
from speedstats.stats.steps import NEARBY

SERIES = ("runner", "benchmark")
FLAGGED = pl.col("verdict").is_in(["regressed", "improved"])


def with_levels(comparisons: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """Add, on the main line, the level of the subject and of the reference: a median that stops at steps.

    `stretch` counts up where a benchmark was away for long, so that no line is drawn across.
    """
    steps = changes.select(*SERIES, "merge", step="merge").sort("merge")
    away = pl.col("merge").diff().over("benchmark") > MAX_UNMEASURED_MERGES
    main = (
        comparisons.with_row_index()
        .filter(pl.col("merge").is_not_null())
        .select("index", *SERIES, "merge", "subject_ms", "reference_ms")
        .sort("merge", "index")
        .with_columns(pl.col("runner").fill_null(""), stretch=away.fill_null(False))
        .with_columns(pl.col("stretch").cum_sum().over("benchmark"))
        .join_asof(
            steps.with_columns(pl.col("runner").fill_null("")), on="merge", by=SERIES, check_sortedness=False
        )
    )
    level = pl.col("subject_ms", "reference_ms").rolling_median(NEARBY, center=True, min_samples=1)
    levels = main.select("index", "stretch", "step", level.over(*SERIES, "stretch", "step")).rename(
        {"subject_ms": "level_ms", "reference_ms": "reference_level_ms"}
    )
    return (
        comparisons.with_row_index().join(levels, on="index", how="left", maintain_order="left").drop("index")
    )


def thinned(rows: pl.DataFrame, most: int, keep: pl.Expr) -> pl.DataFrame:
    """About `most` evenly spaced rows of each benchmark, and all that `keep` picks. `rows` is in order."""
    stride = (pl.len() - 1).over("benchmark") // most + 1
    return rows.filter((pl.int_range(pl.len()).over(SERIES) % stride == 0) | keep)


def at_corners() -> pl.Expr:
    """The points of the main line on both sides of a step or a gap, and at its ends."""
    return ~pl.int_range(pl.len()).is_between(1, pl.len() - 2).over(*SERIES, "stretch", "step")
