"""Follow the level of many series, one point at a time.

A level is a running mean that forgets, of deviations that are clipped, so a spike hardly moves it. It jumps
where a step is vouched for, or where several points in a row lie far off on one side.
"""

from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, column_quantile

MIN_POINTS = 4  # fewer give no baseline
THIN = 12  # fewer make a thin baseline

_LENGTHS = np.arange(1, 8)[:, None]  # of the streaks that are tried
_ROOTS = np.sqrt(_LENGTHS)
_CLIP = 2.5  # in units of noise


@dataclass
class Levels:
    level: Floats
    count: Ints  # points in all
    since: Ints  # and since the latest jump
    latest: Floats  # a row for each of the last few points, the newest last

    @classmethod
    def of(cls, size: int) -> "Levels":
        zeros = np.zeros(size, dtype=np.int64)
        return cls(np.full(size, np.nan), zeros, zeros.copy(), np.full((len(_LENGTHS), size), np.nan))

    def doubt(self, series: Ints) -> Floats:
        """The variance of each level, as a share of one point's."""
        return 1 / np.minimum(np.maximum(self.since[series], 1), 2 * tuning.MEMORY)

    def forget(self, series: Ints) -> None:
        self.count[series] = self.since[series] = 0
        self.level[series] = self.latest[:, series] = np.nan

    def add(self, series: Ints, values: Floats, noise: Floats, stepped: Mask) -> Mask:
        """Take a point for each of `series`. `stepped` are known to have; it returns all that did."""
        level, count, since = self.level[series], self.count[series] + 1, self.since[series] + 1
        latest = np.concatenate([self.latest[1:, series], values[None]])
        off = np.fmin(np.fmax((latest - level) / noise, -_CLIP), _CLIP)
        level += noise * off[-1] / np.minimum(since, tuning.MEMORY)
        streaks = np.abs(off[::-1].cumsum(axis=0)) / _ROOTS * (np.minimum(since + 1, count - 2) >= _LENGTHS)
        for column in (jumped := streaks.max(axis=0) > tuning.STREAK).nonzero()[0].tolist():
            length = int(streaks[:, column].argmax()) + 1
            level[column], since[column] = np.median(latest[-length:, column]), length - 1
        if (young := count <= MIN_POINTS).any():
            level[young], since[young] = column_quantile(latest[:, young], 0.5), count[young]
        level[stepped], since[stepped] = values[stepped], 1
        self.level[series], self.since[series], self.count[series] = level, since, count
        self.latest[:, series] = latest
        jumps: Mask = (jumped | stepped) & ~young
        return jumps
