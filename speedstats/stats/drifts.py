"""Find the staircases of small steps that are really a slope, and the slopes that make a drift."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, column_spread
from speedstats.stats.partition import loss
from speedstats.stats.steps import Steps


@dataclass(frozen=True)
class Slope:
    """A straight rise or fall of one series, from row `first` to row `last`."""

    column: int
    first: int
    last: int
    size: float
    replaces: Ints  # the steps that the partition had in its place


def find_slopes(steps: Steps, sharp: Mask, steady: Floats, level: Floats, noise: Floats) -> list[Slope]:
    """A slope replaces steps in one direction if it fits as well, given their penalties, and none is `sharp`.

    A staircase that is no slope is cut at its longest stair, and each part is tried again.
    """
    sizes = steps.sizes(level)

    def slopes_in(stairs: Ints) -> Iterator[Slope]:
        if len(stairs) < 2 or abs(sizes[stairs].sum()) < tuning.MIN_DRIFT / 2:
            return
        column, rows = int(steps.column[stairs[0]]), steps.row[stairs]
        half_a_stair = (rows[-1] - rows[0]) // (len(rows) - 1) // 2
        first = int(max(rows[0] - 1 - half_a_stair, (steps.first[stairs[0]] + rows[0]) // 2))
        last = int(min(rows[-1] + half_a_stair, (steps.last[stairs[-1]] + rows[-1]) // 2))
        points, stepped, scale = (matrix[first : last + 1, column] for matrix in (steady, level, noise))
        sloped = np.linspace(stepped[0], stepped[-1], len(points))
        extra_loss = (loss((points - sloped) / scale) - loss((points - stepped) / scale)).sum()
        if extra_loss < (len(stairs) - 1) * tuning.PENALTY and last - first >= tuning.NEARBY:
            yield Slope(column, first, last, float(stepped[-1] - stepped[0]), stairs)
        else:
            for part in np.split(stairs, [np.diff(rows).argmax() + 1]):
                yield from slopes_in(part)

    continues = (np.diff(steps.column) == 0) & (sizes[1:] * sizes[:-1] > 0) & ~sharp[1:] & ~sharp[:-1]
    edges = np.diff(continues.astype(np.int64), prepend=0, append=0)
    staircases = zip(np.flatnonzero(edges > 0), np.flatnonzero(edges < 0) + 1, strict=True)
    return [slope for first, end in staircases for slope in slopes_in(np.arange(first, end))]


def is_drift(slope: Slope, points: Floats, level: Floats) -> bool:
    """Whether a slope is large, and clear in the figures as printed: their ends show half of it at least."""
    points, level = (matrix[slope.first : slope.last + 1, slope.column] for matrix in (points, level))
    points, level = points[np.isfinite(points)], level[np.isfinite(points)]
    third = max(len(points) // 3, 1)
    shown, fitted = (np.median(each[-third:]) - np.median(each[:third]) for each in (points, level))
    scatter = column_spread((points - level)[:, None])[0]
    return bool(abs(slope.size) > max(tuning.MIN_DRIFT, tuning.CLIP * scatter) and shown / fitted > 0.5)


def together(slopes: Sequence[Slope]) -> list[list[Slope]]:
    """Group the slopes of different series that share a direction and half of the longest one's span."""
    groups: list[list[Slope]] = []
    for slope in sorted(slopes, key=lambda slope: slope.first - slope.last):
        for group in groups:
            longest = group[0]
            overlap = min(longest.last, slope.last) - max(longest.first, slope.first)
            if longest.size * slope.size > 0 and 2 * overlap > longest.last - longest.first:
                group.append(slope)
                break
        else:
            groups.append([slope])
    return sorted(groups, key=lambda group: group[0].last)
