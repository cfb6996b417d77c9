"""Arrays, and small things done to them. Figures are scores: 0.01 is about one per cent worse."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

MIN_CHANGE = 0.0075  # anything smaller is not worth a person's time, however certain
MIN_NOISE = 0.001  # a series that never varied still cannot vouch for less
BEYOND_NOISE = 4.0  # in units of noise: what one measurement must show to stand out alone
NORMAL_MEDIAN = 0.455  # of the square of a standard normal variable
NORMAL_QUARTILE = 1.15  # the upper one, of its absolute value
FEW = 3.0  # noise learned from n runs is widened by 1 + FEW / n, as Student's t is in its tails


def column_quantile(rows: Floats, share: float) -> Floats:
    """Of each column, leaving out NaN. Many times quicker than NumPy's `nanquantile` on small arrays."""
    ordered = np.sort(rows, axis=0)
    place = share * np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    columns, below = np.arange(rows.shape[1]), place.astype(np.int64)
    low, high = ordered[below, columns], ordered[np.ceil(place).astype(np.int64), columns]
    quantile: Floats = low + (place - below) * (high - low)
    return quantile


def column_spread(deviations: Floats) -> Floats:
    """The standard deviation of each column about zero, which a few spikes do not move."""
    counts = np.maximum(np.isfinite(deviations).sum(axis=0), 1)
    spread: Floats = np.fmax(
        column_quantile(np.abs(deviations), 0.75) / NORMAL_QUARTILE * (1 + FEW / counts), MIN_NOISE
    )
    return spread


def running_median(rows: Floats, width: int, share: float = 0.5) -> Floats:
    """Down each column, of an odd `width`, mirrored at the ends. It keeps a step and loses a spike."""
    padded = np.pad(rows, [(width // 2, width // 2)] + [(0, 0)] * (rows.ndim - 1), mode="reflect")
    medians: Floats = np.sort(sliding_window_view(padded, width, axis=0))[..., int(share * width)].copy()
    return medians


def filled(rows: Floats) -> Floats:
    """Each gap of a column takes the value before it, or at the start the first one."""
    seen = np.isfinite(rows)
    latest = np.maximum.accumulate(np.where(seen, np.arange(len(rows))[:, None], 0))
    return np.take_along_axis(rows, np.maximum(latest, seen.argmax(axis=0)), axis=0)


def t_density(deviations: Floats, variances: Floats | float, freedom: float) -> Floats:
    """Student's. Its constant is between 0.38 and 0.4 for any freedom that is used."""
    density: Floats = (
        0.38 * (1 + deviations**2 / variances / freedom) ** (-(freedom + 1) / 2) / np.sqrt(variances)
    )
    return density


def spike_density(deviations: Floats, least: Floats | float) -> Floats:
    """Beyond `least`, no size is likelier than its double."""
    return 0.2 / np.maximum(np.abs(deviations), least)
