"""Turn values into the scores that the statistics take: logarithms, signed so that higher is worse."""

import polars as pl

ZERO = 1e-12  # stands in for a value of zero, which has no logarithm
_OVER = 1.01  # so that a move of just one last digit never counts

# A measurement that can be judged, in the order of the runs. A difference of 0.01 is about one per cent.
SCORES = pl.Schema({
    "position": pl.Int64, "run_id": pl.Int64, "benchmark": pl.String,
    "worse": pl.Int8,
    "timed": pl.Boolean,  # a slow machine shows in it
    "score": pl.Float64, "base": pl.Float64, "reference": pl.Float64,
    "spread": pl.Float64,  # the printed spread of score less base
    "tick": pl.Float64,  # what the last printed digit is worth, or 0
})  # fmt: skip


def scores_of(measurements: pl.DataFrame, runs: pl.DataFrame, benchmarks: pl.DataFrame) -> pl.DataFrame:
    """Those with a negative value or no known direction are left out."""
    timed = (pl.col("metric") == "time") | (pl.col("worse") < 0)  # what is better higher is a throughput
    value, base = pl.col("value").clip(ZERO), pl.col("base").clip(ZERO)
    spreads = (pl.col("spread") / value) ** 2 + (pl.col("base_spread") / base).fill_null(0) ** 2
    return (
        measurements.join(
            benchmarks.select("benchmark", "worse", timed=timed), on="benchmark", maintain_order="left"
        )
        .filter(pl.col("worse").is_not_null(), pl.col("value") >= 0)
        .join(runs.select("run_id", order=pl.int_range(pl.len())), on="run_id", maintain_order="left")
        .sort("order", maintain_order=True)
        .with_columns(
            score=pl.col("worse") * value.log(),
            base=pl.col("worse") * base.log(),
            reference=pl.col("worse") * pl.col("reference").clip(ZERO).log(),
            spread=spreads.sqrt(),
            tick=-_OVER * (-(pl.col("tick") / value).clip(0, 0.5)).log1p().fill_null(0),
        )
        .select(*SCORES)
    )


def value_of(score: pl.Expr) -> pl.Expr:
    """The value that has this score, in a frame with the column `worse`."""
    value = (pl.col("worse") * score).exp()
    return pl.when(value < 2 * ZERO).then(0.0).otherwise(value)


def per_cent(value: pl.Expr, against: pl.Expr) -> pl.Expr:
    """A rise from zero has no size in per cent."""
    return pl.when(value == against).then(0.0).when(against != 0).then(100 * (value / against - 1))
