"""Find lasting steps in one series of numbers."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from ingest.errors import SpeedstatsError
from speedstats.stats.arrays import MIN_CHANGE, MIN_NOISE, NORMAL_QUARTILE, Floats, running_median
from speedstats.stats.courses import NEARBY

_MIN_STEP = 1.5  # in units of noise
_OUTLIER = 3.5  # likewise
_MAX_LEVELS = 400
_COST, _COST_BY_LENGTH = 4.0, 1.6  # of a step: the least, and for each e-fold of the length


def change_points(values: Iterable[float | None]) -> list[int]:
    """The index of the first point after each lasting step.

    Single spikes, slow drift and steps too small to matter are ignored. None and NaN are gaps:
    they are skipped, and indices still count them. Time and memory are linear in the length.
    """
    try:
        series = np.fromiter(values, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise SpeedstatsError(
            f"change_points takes one series of numbers, with None for a gap: {error}."
        ) from error
    (present,) = np.isfinite(series).nonzero()
    if len(present) < 4:
        return []
    series = series[present] / (np.abs(series[present]).max() or 1)
    # Timings vary in proportion to their size. Other numbers are taken relative to the range of their level.
    level = running_median(series, 3)
    if level.min() > 0:
        series = np.log(np.where(series > 0, series, level.min() / 2))
    else:
        series = series / max(np.ptp(level), 1e-9)
    return [int(present[start]) for start in _steps(series)]


def _steps(series: Floats) -> list[int]:
    noise = _noise(series)
    starts = _cheapest_split(series / noise, max(_COST, _COST_BY_LENGTH * float(np.log(len(series)))))
    while True:
        sizes = {
            start: _size(
                series[max(first, start - NEARBY) : start], series[start : min(end, start + NEARBY)], noise
            )
            for (first, start), (_, end) in pairwise(pairwise([0, *starts, len(series)]))
        }
        # A spike can pass for two steps. Without the second, the first is measured anew.
        turns_back = {start for start, size in sizes.items() if size * sizes.get(start - 1, 0) < 0}
        dropped = turns_back or {start for start, size in sizes.items() if not size}
        if not dropped:
            return starts
        starts = [start for start in starts if start not in dropped]


def _size(before: Floats, after: Floats, noise: float) -> float:
    """Zero where the step is too small, or a slope fits the points far better."""
    levels = np.repeat([np.median(before), np.median(after)], [len(before), len(after)])
    near, size = np.concatenate([before, after]), float(levels[-1] - levels[0])
    places = np.arange(len(near)) - (len(near) - 1) / 2
    slope = near.mean() + places * (places @ near) / (places @ places)
    is_slope = 2 * np.abs(near - slope).sum() < np.abs(near - levels).sum()
    return 0.0 if is_slope or abs(size) < max(_MIN_STEP * noise, MIN_CHANGE) else size


def _noise(series: Floats) -> float:
    """From the differences of successive points. A step spoils one and a spike two, so both are trimmed."""
    sizes = np.sort(np.abs(np.diff(series)))
    kept = sizes[sizes <= _OUTLIER * sizes[(len(sizes) - 1) * 3 // 4] / NORMAL_QUARTILE]
    return max(float(np.sqrt((kept**2).mean() / 2)), MIN_NOISE)


def _cheapest_split(series: Floats, cost: float) -> list[int]:
    """The piecewise-constant fit of least total cost, by Viterbi over a grid of levels.

    `series` is in units of noise. A point's cost grows only with the logarithm of its distance
    from the level, so a spike is never worth the two steps that would fit it.
    """
    levels = np.unique(np.round(series * 2)) / 2
    if len(levels) > _MAX_LEVELS:
        levels = np.unique(np.quantile(series, np.linspace(0, 1, _MAX_LEVELS), method="nearest"))
    # For each level, the least cost of the points so far if they end on it, and where that stretch began.
    totals, began = np.zeros(len(levels)), np.zeros(len(levels), dtype=np.int64)
    last_start = np.zeros(len(series) + 1, dtype=np.int64)  # of the best fit of the points before each
    for first in range(0, len(series), 1024):
        for index, costs in enumerate(
            np.log1p((series[first : first + 1024, None] - levels) ** 2 / 4), first
        ):
            best = totals.argmin()
            last_start[index], ceiling = began[best], totals[best] + cost
            began[totals > ceiling] = index
            totals = np.minimum(totals, ceiling) + costs
    starts = [int(began[totals.argmin()])]
    while starts[-1]:
        starts.append(int(last_start[starts[-1]]))
    return starts[-2::-1]
