# ruff: noqa
# mypy: ignore-errors
"""Find the flights of small steps that are really a slope."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from speedstats.stats.arrays import Floats, Ints, Mask
from speedstats.stats.new import tuning
from speedstats.stats.new.partition import loss
from speedstats.stats.new.steps import Steps


@dataclass(frozen=True)
class Slope:
    column: int
    first: int
    last: int
    steps: Ints


def find_slopes(steps: Steps, sharp: Mask, steady: Floats, level: Floats, noise: Floats) -> list[Slope]:
    sizes = level[steps.row, steps.column] - level[steps.previous, steps.column]
    follows = (np.diff(steps.column) == 0) & (sizes[1:] * sizes[:-1] > 0) & ~sharp[1:] & ~sharp[:-1]
    edges = np.diff(np.concatenate([[0], follows, [0]]))

    def slopes_in(flight: Ints) -> Iterator[Slope]:
        if len(flight) < 2 or abs(sizes[flight].sum()) < tuning.MIN_DRIFT / 2:
            return
        column, rows = int(steps.column[flight[0]]), steps.row[flight]
        tread = (rows[-1] - rows[0]) // (len(rows) - 1)
        lowest, highest = steps.first[flight[0]], steps.last[flight[-1]]
        first = int(max(rows[0] - 1 - tread // 2, (lowest + rows[0]) // 2))
        last = int(min(rows[-1] + tread // 2, (highest + rows[-1]) // 2))
        points, stairs, scale = (matrix[first : last + 1, column] for matrix in (steady, level, noise))
        ramp = np.linspace(stairs[0], stairs[-1], len(points))
        extra = (loss((points - ramp) / scale) - loss((points - stairs) / scale)).sum()
        if extra < (len(flight) - 1) * tuning.PENALTY * tuning.RAMP and last - first >= tuning.NEARBY:
            yield Slope(column, first, last, flight)
        else:
            cut = int(np.diff(rows).argmax()) + 1
            yield from slopes_in(flight[:cut])
            yield from slopes_in(flight[cut:])

    flights = zip(np.flatnonzero(edges > 0), np.flatnonzero(edges < 0) + 1, strict=True)
    return [slope for first, end in flights for slope in slopes_in(np.arange(first, end))]
