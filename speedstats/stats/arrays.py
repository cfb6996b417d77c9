"""Robust summaries of matrices with a row for each run, a column for each benchmark, and NaN for gaps."""

import numpy as np
from numpy.typing import NDArray

from speedstats.stats import tuning

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NORMAL_MEDIAN = 0.455  # the median of the square of a standard normal variable
_NORMAL_QUARTILE = 1.15  # the upper quartile of the size of a standard normal variable


def column_quantile(rows: Floats, share: float) -> Floats:
    """The quantile of each column. It is many times quicker than NumPy's `nanquantile` on small arrays."""
    ordered = np.sort(rows, axis=0)
    place = share * np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    columns, below = np.arange(rows.shape[1]), place.astype(np.int64)
    low, high = ordered[below, columns], ordered[np.ceil(place).astype(np.int64), columns]
    quantile: Floats = low + (place - below) * (high - low)
    return quantile


def column_spread(deviations: Floats) -> Floats:
    """The standard deviation of each column about zero, estimated so that a few spikes do not move it."""
    counts = np.maximum(np.isfinite(deviations).sum(axis=0), 1)
    spread = column_quantile(np.abs(deviations), 0.75) / _NORMAL_QUARTILE
    widened: Floats = np.fmax(spread * (1 + tuning.FEW / counts), tuning.MIN_NOISE)
    return widened


def lower_median(values: Floats) -> float:
    """The largest value that over half of them reach. Of two benchmarks, a spike in one does not move it."""
    known = np.sort(values[np.isfinite(values)])
    return float(known[(len(known) - 1) // 2]) if len(known) else 0.0


def successive_differences(rows: Floats) -> Floats:
    """Each figure less the one before it in its column, scaled to the noise of one figure."""
    seen = np.isfinite(rows)
    latest = np.maximum.accumulate(np.where(seen, np.arange(len(rows))[:, None], 0))
    earlier = np.take_along_axis(rows, latest[:-1], axis=0)
    differences: Floats = np.concatenate([rows[:1] * np.nan, rows[1:] - earlier]) / np.sqrt(2)
    return differences


def widened(array: Floats, size: int, fill: float | Floats = np.nan) -> Floats:
    """The array with `size` columns, of which the new ones hold `fill`."""
    wider = np.full((*array.shape[:-1], size), fill)
    wider[..., : array.shape[-1]] = array
    return wider
