"""Find the long rises and falls of a level, once its steps are taken out."""

from itertools import pairwise

import numpy as np

from speedstats.stats.arrays import Floats
from speedstats.stats.courses import NEARBY

MIN_DRIFT = 0.05  # less is not worth a finding that has no culprit

_ENDS = 0.1  # the share of a drift at each end that lies outside its dates


def drifts(level: Floats, least: float) -> list[tuple[int, int, float]]:
    """The first and last point and the size of each move of more than `least`, until it turns back as far."""
    if np.ptp(level) <= least:
        return []
    turns: list[int] = []
    values, low, high, heading = level.tolist(), 0, 0, 0
    for index, value in enumerate(values):
        low, high = (index if value < values[low] else low), (index if value > values[high] else high)
        if heading <= 0 and value - values[low] > least:
            turns, high, heading = [*turns, low], index, 1
        elif heading >= 0 and values[high] - value > least:
            turns, low, heading = [*turns, high], index, -1
    found = []
    for first, last in pairwise([*turns, high if heading > 0 else low]):
        size = values[last] - values[first]
        done = (level[first : last + 1] - values[first]) / size
        end = int((done > 1 - _ENDS).argmax())
        start = int(np.nonzero(done[:end] < _ENDS)[0][-1])
        # The turns are extremes, and so flatter the move. The points just outside its dates do not.
        before, after = (
            level[first + max(start - NEARBY, 0) : first + start + 1],
            level[first + end : last + 1][:NEARBY],
        )
        found.append((first + start, first + end, float(np.median(after) - np.median(before))))
    return found
