"""The steps of many series, each with the points around it."""

from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, column_quantile, column_spread


@dataclass(frozen=True)
class Steps:
    """Arrays have a row for each step, by column and then in time order."""

    column: Ints
    row: Ints  # of its first point
    first: Ints  # the row of the first point of the segment before it
    last: Ints  # and of the last point of the segment after it
    near: Ints  # the rows of up to NEARBY points of each of those two segments, padded with -1

    @classmethod
    def of(cls, seen: Mask, starts: Mask) -> "Steps":
        """`seen` marks the points. A start with no point before it, or none after it, is no step."""
        columns, rows = seen.T.nonzero()
        begins_column = np.diff(columns, prepend=-1) != 0
        begins_segment = np.diff(starts.cumsum(axis=0)[rows, columns], prepend=0) != 0
        bounds = np.append(np.flatnonzero(begins_column | begins_segment), len(rows))
        later = np.flatnonzero(~begins_column[bounds[:-1]])
        first, at, end = bounds[later - 1], bounds[later], bounds[later + 1]
        near = at[:, None] + np.arange(-tuning.NEARBY, tuning.NEARBY)
        inside = (near >= first[:, None]) & (near < end[:, None])
        near_rows = np.where(inside, rows[near * inside], -1)
        return cls(columns[at], rows[at], rows[first], rows[end - 1], near_rows)

    def __getitem__(self, chosen: Mask | Ints) -> "Steps":
        return Steps(*(array[chosen] for array in vars(self).values()))

    @property
    def previous(self) -> Ints:
        """The row of the last point before each step."""
        return self.near[:, tuning.NEARBY - 1]

    def sizes(self, level: Floats) -> Floats:
        sizes: Floats = level[self.row, self.column] - level[self.previous, self.column]
        return sizes

    def around(self, matrix: Floats) -> Floats:
        """A row for each step, with the entries of the matrix at the points near it, padded with NaN."""
        return np.where(self.near >= 0, matrix[self.near, self.column[:, None]], np.nan)


def side_medians(around: Floats, width: int) -> tuple[Floats, Floats]:
    """The medians of up to `width` points before each step, and of as many after it."""
    before, after = np.hsplit(around, 2)
    return column_quantile(before[:, -width:].T, 0.5), column_quantile(after[:, :width].T, 0.5)


def noise_around(around: Floats) -> Floats:
    """The noise of the points around each step, from their successive differences."""
    return column_spread(np.diff(around).T / np.sqrt(2))


def share_in_order(around: Floats) -> Floats:
    """Of all pairs of a point before a step and one after it, the share that rises: Mann and Whitney's U."""
    before, after = np.hsplit(around, 2)
    pairs = np.isfinite(before).sum(axis=1) * np.isfinite(after).sum(axis=1)
    shares: Floats = (before[:, :, None] < after[:, None, :]).sum(axis=(1, 2)) / pairs
    return shares
