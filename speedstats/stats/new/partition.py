# ruff: noqa
# mypy: ignore-errors
"""Split many series at once into stretches of constant level.

This is an optimal partition with a bounded loss (Fearnhead and Rigaill, "Changepoint detection in the presence
of outliers", 2019). It minimises

    Σ min(z² / 2, CAP)  +  the penalty of each step,

where z is a point's distance from its level, in units of noise. A spike costs no more than CAP however large
it is, so it is never worth the steps that would fit it.

Matrices have a row for each point in time and a column for each series. NaN is not measured.
"""

import numpy as np

from speedstats.stats.arrays import Floats, Ints, Mask, column_quantile, column_spread, filled
from speedstats.stats.new import tuning

_ROW_BITS = 20  # a total's lowest bits hold the row at which its stretch began
_UNIT = 256 << _ROW_BITS  # and this is a loss of 1


def loss(z: Floats) -> Floats:
    """The bounded loss. A point that was not measured costs nothing."""
    return np.fmax(np.minimum(z * z / 2, tuning.CAP), 0)


def local_noise(values: Floats, least: Floats | float) -> Floats:
    """The noise around each point, from the differences of successive points, of which a step spoils one."""
    count, hop = len(values), tuning.NEARBY
    earlier = np.concatenate([np.full_like(values[:1], np.nan), filled(values)[:-1]])
    earlier[np.isfinite(values).cumsum(axis=0) == 1] = np.nan
    differences = (values - earlier) / np.sqrt(2)
    overall = column_spread(differences)
    spreads = []
    for start in range(0, count, hop):
        first = max(min(start - hop, count - 3 * hop), 0)
        near = differences[first : first + 3 * hop]
        spreads.append(np.where(np.isfinite(near).sum(axis=0) >= hop, column_spread(near), overall))
    return np.maximum(np.repeat(spreads, hop, axis=0)[:count], least)


def partition(values: Floats, noise: Floats, penalty: Floats) -> Mask:
    """Mark the first point after each step. `penalty` is what a step just before each point costs.

    Each series has a grid of possible levels. Dynamic programming keeps, for each of those, the least loss of
    the points so far if they end on it. The levels of all series lie in one array, so a row takes one pass.
    """
    series, levels = _grid(values, noise)
    firsts = series.searchsorted(np.arange(values.shape[1]))
    seen = np.isfinite(values)
    scale = np.where(seen, np.sqrt(0.5) / noise, 0)
    values = np.nan_to_num(values)
    restart = (np.where(seen, penalty, 1e5) * (_UNIT >> _ROW_BITS)).astype(np.int64) << _ROW_BITS
    totals = np.zeros(len(levels), dtype=np.int64)
    began = np.zeros((len(values) + 1, values.shape[1]), dtype=np.int64)  # in the best fit of the rows before
    for row in range(len(values)):
        best = np.minimum.reduceat(totals, firsts)
        began[row] = best & ((1 << _ROW_BITS) - 1)
        np.minimum(totals, (best - began[row] + restart[row] + row)[series], out=totals)
        z = (values[row][series] - levels) * scale[row][series]
        totals += (np.minimum(z * z, tuning.CAP) * (_UNIT >> _ROW_BITS)).astype(np.int64) << _ROW_BITS
    starts, columns = np.zeros(values.shape, dtype=bool), np.arange(values.shape[1])
    rows = np.minimum.reduceat(totals, firsts) & ((1 << _ROW_BITS) - 1)
    while rows.any():
        starts[rows, columns] = True
        rows = began[rows, columns]
    starts[0] = False
    return starts


def _grid(values: Floats, noise: Floats) -> tuple[Ints, Floats]:
    """The series and the value of each possible level: the points themselves, rounded to about half the noise."""
    spacing = 2.0 ** np.floor(np.log2(noise))
    rounded = np.sort(np.round(values / spacing) * spacing, axis=0).T
    distinct = np.isfinite(rounded) & (np.diff(rounded, axis=1, prepend=-np.inf) > 0)
    distinct[:, 0] = True
    return distinct.nonzero()[0], np.nan_to_num(rounded[distinct])


def levels_between(values: Floats, starts: Mask) -> Floats:
    """At every row, the median of the stretch that it is in; NaN if that has no point."""
    count, width = values.shape
    starts = starts.copy()
    starts[0] = True
    stretch = starts.T.ravel().cumsum() - 1
    flat = values.T.ravel()
    seen = np.isfinite(flat)
    sizes = np.bincount(stretch[seen], minlength=stretch[-1] + 1)
    # Sorting complex numbers orders them by the real part first.
    ordered = np.append(np.sort(stretch[seen] + 1j * flat[seen]).imag, np.nan)
    first = np.where(sizes > 0, sizes.cumsum() - sizes, len(ordered) - 1)
    medians: Floats = (ordered[first + np.maximum(sizes - 1, 0) // 2] + ordered[first + sizes // 2]) / 2
    return medians[stretch].reshape(width, count).T
