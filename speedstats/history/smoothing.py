"""Smooth the main line for drawing."""

import polars as pl

from speedstats.history.frames import SERIES
from speedstats.stats.courses import NEARBY
from speedstats.stats.replay import MAX_UNMEASURED_MERGES


def with_levels(measurements: pl.DataFrame, changes: pl.DataFrame, luck: pl.DataFrame) -> pl.DataFrame:
    """Add, on the main line, the level of the subject and of the reference: a median that stops at steps.

    The subject's is of its values on a typical machine, which are those divided by their `luck`.
    `stretch` counts up where a benchmark was away for long, so that no line is drawn across.
    """
    measurements = measurements.join(luck, on=["run_id", "benchmark"], how="left", maintain_order="left")
    measurements = measurements.with_columns(luck=pl.coalesce("luck", 1 + pl.col("machine_pct") / 100, 1))
    steps = changes.select(*SERIES, "merge", step="merge").sort("merge")
    away = pl.col("merge").diff().over("benchmark") > MAX_UNMEASURED_MERGES
    main = (
        measurements.with_row_index()
        .filter(pl.col("merge").is_not_null())
        .select("index", *SERIES, "merge", pl.col("value") / pl.col("luck"), "reference")
        .sort("merge", "index")
        .with_columns(pl.col("runner").fill_null(""), stretch=away.fill_null(False))
        .with_columns(pl.col("stretch").cum_sum().over("benchmark"))
        .join_asof(
            steps.with_columns(pl.col("runner").fill_null("")), on="merge", by=SERIES, check_sortedness=False
        )
    )
    level = pl.col("value", "reference").rolling_median(NEARBY, center=True, min_samples=1)
    levels = main.select("index", "stretch", "step", level.over(*SERIES, "stretch", "step")).rename(
        {"value": "level", "reference": "reference_level"}
    )
    return (
        measurements.drop("step")  # its run's, which counts the merges of every branch
        .with_row_index()
        .join(levels, on="index", how="left", maintain_order="left")
        .drop("index")
    )
