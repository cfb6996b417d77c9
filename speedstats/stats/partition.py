"""Split many series at once into segments of constant level.

This is an optimal partition with a bounded loss (Fearnhead and Rigaill, "Changepoint detection in the
presence of outliers"). It minimises the loss of every point plus the penalty of every step. No point costs
more than CAP, however far off it is, so a spike is never worth the steps that would fit it.

Matrices have a row for each point in time and a column for each series. NaN is not measured.
"""

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, column_spread, successive_differences

NEVER = 1e5  # a penalty that no step pays

# A total is one integer, so that one comparison carries both parts: its high bits hold the loss, in
# 256ths, and its low bits the row at which its last segment began.
_ROW_BITS = 20
_ROW_MASK = (1 << _ROW_BITS) - 1


def loss(z: Floats) -> Floats:
    """What a point costs at z standard deviations from its level: about z² / 2 nearby, and at most CAP."""
    bounded: Floats = np.minimum(2 * np.log1p(z * z / 4), tuning.CAP)
    return np.fmax(bounded, 0, out=bounded)  # a gap costs nothing


def local_noise(values: Floats, least: Floats) -> Floats:
    """Estimate the noise around each point from successive differences, of which a step distorts only one."""
    differences, hop = successive_differences(values), tuning.NEARBY
    counts = np.isfinite(differences).sum(axis=0)
    overall = np.where(counts >= tuning.MIN_POINTS, column_spread(differences), tuning.FIRST_NOISE)
    spreads = []
    for start in range(0, len(values), hop):
        first = max(min(start - hop, len(values) - 3 * hop), 0)
        near = differences[first : first + 3 * hop]
        spreads.append(np.where(np.isfinite(near).sum(axis=0) >= hop, column_spread(near), overall))
    noise: Floats = np.maximum(np.repeat(spreads, hop, axis=0)[: len(values)], least)
    return noise


def partition(values: Floats, noise: Floats, penalty: Floats) -> Mask:
    """Mark the first point after each step. `penalty` is what a step just before each point costs.

    Each series has a grid of possible levels. Dynamic programming keeps, for each of those, the least total
    of the points so far if they end on it. The levels of all series lie in one array, so a row is one pass.
    """
    series, levels = _grid(values, noise)
    firsts = series.searchsorted(np.arange(values.shape[1]))
    step_costs = _as_total(np.where(np.isnan(values), NEVER, penalty))
    totals = np.zeros(len(levels), dtype=np.int64)
    began = np.zeros(values.shape, dtype=np.int64)  # the last segment, in the best fit of the rows before
    for row in range(len(values)):
        best = np.minimum.reduceat(totals, firsts)
        began[row] = best & _ROW_MASK
        after_a_step = best - began[row] + step_costs[row] + row
        totals = np.minimum(totals, after_a_step[series])
        totals += _as_total(loss((values[row][series] - levels) / noise[row][series]))

    starts, columns = np.zeros(values.shape, dtype=bool), np.arange(values.shape[1])
    rows = np.minimum.reduceat(totals, firsts) & _ROW_MASK
    while rows.any():
        starts[rows, columns] |= rows > 0
        rows = began[rows, columns]
    return starts


def _as_total(losses: Floats) -> Ints:
    return (losses * 256).astype(np.int64) << _ROW_BITS


def _grid(values: Floats, noise: Floats) -> tuple[Ints, Floats]:
    """The series and the value of each possible level: the points, rounded to a little under the noise."""
    spacing = 2.0 ** np.floor(np.log2(noise))
    rounded = np.sort(np.round(values / spacing) * spacing, axis=0).T
    distinct = np.diff(rounded, axis=1, prepend=-np.inf) > 0
    distinct[:, 0] = True
    return distinct.nonzero()[0], np.nan_to_num(rounded[distinct])


def segment_medians(values: Floats, starts: Mask) -> Floats:
    """Give each row the median of its segment."""
    medians: Floats = median_intervals(values, starts)[1]
    return medians


def median_intervals(values: Floats, starts: Mask) -> Floats:
    """Give each row the median of its segment, between the two ends of its 95% confidence interval.

    The ends are the order statistics at n / 2 ± √n: of a few points, the least and the greatest.
    """
    count, width = values.shape
    segment = (starts | (np.arange(count) == 0)[:, None]).T.ravel().cumsum() - 1
    flat = values.T.ravel()
    seen = np.isfinite(flat)
    sizes = np.bincount(segment[seen], minlength=segment[-1] + 1)
    # Complex numbers sort by their real part first. A segment with no point reads the NaN at the end.
    ordered = np.append(np.sort(segment[seen] + 1j * flat[seen]).imag, np.nan)
    first = np.where(sizes > 0, sizes.cumsum() - sizes, len(ordered) - 1)
    last = first + np.maximum(sizes - 1, 0)
    medians = (ordered[(first + last) // 2] + ordered[(first + last + 1) // 2]) / 2
    tail = np.maximum(sizes / 2 - np.sqrt(sizes), 0).astype(np.int64)
    intervals: Floats = np.array([ordered[first + tail], medians, ordered[last - tail]])[:, segment]
    return intervals.reshape(3, width, count).transpose(0, 2, 1)
