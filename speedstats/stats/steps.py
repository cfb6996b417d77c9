"""Find lasting steps in one series of numbers."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from speedstats.stats.noise import MIN_CHANGE, Floats, median, series_noise

NEARBY = 15  # points on each side that measure a step; more would take drift for a step

_MIN_STEP = 1.5  # in units of noise
_MAX_LEVELS = 400


def change_points(values: Sequence[float]) -> list[int]:
    """The index of the first point after each lasting step.

    Single spikes, slow drift and steps too small to matter are ignored. None and NaN are gaps:
    they are skipped, and indices still count them. Time and memory are linear in the length.
    """
    series = np.asarray(values, dtype=float)
    (present,) = np.isfinite(series).nonzero()
    series = series[present]
    if len(series) < 4 or np.ptp(series) == 0:
        return []
    # Timings vary in proportion to their size. Other numbers are taken relative to their range.
    series = np.log(series) if series.min() > 0 else series / np.ptp(series)
    return [int(present[start]) for start in find_steps(series, step_cost(len(series)))]


def step_cost(length: int) -> float:
    """What a step must explain to be believed; a longer series has more chances to fool us."""
    return max(4.0, 1.6 * float(np.log(length)))


def find_steps(series: Floats, cost: float | Floats) -> list[int]:
    """`change_points` for logarithms without gaps, where a step may cost less at some points."""
    noise = series_noise(series)
    starts = _cheapest_split(series / noise, np.broadcast_to(cost, series.shape))
    least = max(_MIN_STEP * noise, MIN_CHANGE)
    while True:
        sizes = {
            start: after - before
            for start, (before, after) in zip(starts, levels_around(series, starts), strict=True)
        }
        # Where steps are cheap, a spike can pass for two. Without the second, the first is measured anew.
        turns_back = {start for start, size in sizes.items() if size * sizes.get(start - 1, 0) < 0}
        dropped = turns_back or {start for start, size in sizes.items() if abs(size) < least}
        if not dropped:
            return starts
        starts = [start for start in starts if start not in dropped]


def sides_of(length: int, starts: list[int]) -> list[tuple[slice, slice]]:
    """For each step, the points just before and just after it, up to the neighbouring steps."""
    segments = pairwise([0, *starts, length])
    return [
        (slice(max(first, start - NEARBY), start), slice(start, min(end, start + NEARBY)))
        for (first, start), (_, end) in pairwise(segments)
    ]


def levels_around(series: Floats, starts: list[int]) -> list[tuple[float, float]]:
    """For each step, the level just before and just after it."""
    return [
        (median(series[before]), median(series[after])) for before, after in sides_of(len(series), starts)
    ]


def _cheapest_split(series: Floats, costs: Floats) -> list[int]:
    """The piecewise-constant fit of least total cost, by Viterbi over a grid of levels.

    `series` is in units of noise. A point's cost grows only with the logarithm of its distance
    from the level, so a spike is never worth the two steps that would fit it.
    """
    levels = np.unique(np.round(series * 2)) / 2
    if len(levels) > _MAX_LEVELS:
        levels = np.unique(np.quantile(series, np.linspace(0, 1, _MAX_LEVELS), method="nearest"))
    # Each row starts as its point's cost at each level, and ends as the least cost of all points so far.
    totals = np.log1p((series[:, None] - levels) ** 2 / 4)
    ceilings = []
    for (before, row), cost in zip(pairwise(totals), costs[1:].tolist(), strict=True):
        ceilings.append(before[before.argmin()] + cost)
        row += np.minimum(before, ceilings[-1])
    level, starts = totals[-1].argmin(), []
    for index in reversed(range(len(ceilings))):
        if totals[index, level] > ceilings[index]:
            starts.append(index + 1)
            level = totals[index].argmin()
    return starts[::-1]
