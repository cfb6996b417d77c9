"""Convert between values and the scores that the statistics take: logarithms, signed so that higher is worse.

Each expression needs a frame with the column `worse`.
"""

import polars as pl

_ZERO = 1e-12  # stands in for a value of zero, which has no logarithm


def score_of(column: str) -> pl.Expr:
    return pl.col("worse") * pl.col(column).clip(_ZERO).log()


def value_of(score: pl.Expr) -> pl.Expr:
    value = (pl.col("worse") * score).exp()
    return pl.when(value < 2 * _ZERO).then(0.0).otherwise(value)


def resolution() -> pl.Expr:
    """Say what the value's last printed digit is worth as a score, or 0 if it was not rounded."""
    share = (pl.col("resolution") / pl.col("value").clip(_ZERO)).clip(0, 0.5)
    return -(-share).log1p().fill_null(0)


def spread() -> pl.Expr:
    """Combine the printed spreads into that of the value's score less the base's."""
    of_value = pl.col("spread") / pl.col("value").clip(_ZERO)
    of_base = (pl.col("base_spread") / pl.col("base").clip(_ZERO)).fill_null(0)
    return (of_value**2 + of_base**2).sqrt()


def per_cent(value: pl.Expr, against: pl.Expr) -> pl.Expr:
    """Give the change in per cent, or null for a rise from zero."""
    return pl.when(value == against).then(0.0).when(against != 0).then(100 * (value / against - 1))
