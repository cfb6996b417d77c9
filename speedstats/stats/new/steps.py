# ruff: noqa
# mypy: ignore-errors
"""The steps of many series, each with the points around it."""

from dataclasses import dataclass

import numpy as np

from speedstats.stats.arrays import Floats, Ints, Mask, column_quantile
from speedstats.stats.new import tuning


@dataclass(frozen=True)
class Steps:
    """Arrays have a row for each step, by column and then in time order."""

    column: Ints
    row: Ints  # of its first point
    first: Ints  # the row of the first point of the stretch before it
    last: Ints  # and of the last point of the stretch after it
    near: Ints  # the rows of up to NEARBY points of each of those two stretches, padded with -1

    @classmethod
    def of(cls, seen: Mask, starts: Mask) -> "Steps":
        """`seen` marks the points. A start with no point before it, or none after it, is no step."""
        columns, rows = seen.T.nonzero()
        stretch = starts.cumsum(axis=0)[rows, columns]
        new_column = np.diff(columns, prepend=-1) != 0
        bounds = np.append(np.flatnonzero(new_column | (np.diff(stretch, prepend=0) != 0)), len(rows))
        (index,) = (~new_column[bounds[:-1]]).nonzero()
        first, at, end = bounds[index - 1], bounds[index], bounds[index + 1]
        near = at[:, None] + np.arange(-tuning.NEARBY, tuning.NEARBY)
        inside = (near >= first[:, None]) & (near < end[:, None])
        return cls(
            columns[at], rows[at], rows[first], rows[end - 1], np.where(inside, rows[near * inside], -1)
        )

    def __getitem__(self, chosen: Mask | Ints) -> "Steps":
        return Steps(*(array[chosen] for array in vars(self).values()))

    def around(self, matrix: Floats) -> Floats:
        """The entries of the matrix at the points near each step, padded with NaN."""
        return np.where(self.near >= 0, matrix[self.near, self.column[:, None]], np.nan)

    @property
    def previous(self) -> Ints:
        """The row of the last point before each step."""
        return self.near[:, tuning.NEARBY - 1]


def sides(points: Floats, width: int | None = None) -> tuple[Floats, Floats]:
    """The medians of up to `width` of the `Steps.around` points before each step, and after it."""
    middle = points.shape[1] // 2
    width = width or middle
    before, after = points[:, middle - width : middle], points[:, middle : middle + width]
    return column_quantile(before.T, 0.5), column_quantile(after.T, 0.5)
