# ruff: noqa
# mypy: ignore-errors
"""The groups of benchmarks that one change may move, and how likely each is beforehand.

A group is a stretch of some order. Benchmarks that are printed side by side tend to be related, and so do
those of a like size. Any other scattering is tried too, at the price of its many possibilities.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from speedstats.stats.arrays import Floats, Ints
from speedstats.stats.new import tuning
from speedstats.stats.new.noise import Precision

_ALONE, _ALL, _RELATED, _SCATTERED = 0.25, 0.1, 0.55, 0.1  # how often a change has each shape
_MOST = 0.05  # and how much rarer a stretch of more than half is
_FINENESS = 8  # long stretches start, and grow, by this part of their length, so their number is linear


@dataclass(frozen=True)
class Groups:
    """Group i is order[starts[i] : stops[i]]."""

    order: Ints
    starts: Ints
    stops: Ints
    cost: Floats  # minus the logarithm of its prior chance

    def sums(self, values: Floats) -> Floats:
        """Over each group's members, of values that have a row for each benchmark."""
        totals = np.zeros((len(self.order) + 1, *values.shape[1:]))
        values[self.order].cumsum(axis=0, out=totals[1:])
        return totals[self.stops] - totals[self.starts]

    def information(self, precision: Precision) -> Floats:
        """gᵀP g for each."""
        information: Floats = self.sums(precision.weights) - (self.sums(precision.shared) ** 2).sum(axis=1)
        return np.maximum(information, 1e-12)

    def members(self, chosen: Ints, size: int) -> Floats:
        """A row for each chosen group, with a one for each of its members."""
        rows = np.zeros((len(chosen), size))
        for row, start, stop in zip(
            rows, self.starts[chosen].tolist(), self.stops[chosen].tolist(), strict=True
        ):
            row[self.order[start:stop]] = 1
        return rows


def related(sizes: Floats) -> Groups:
    """Of benchmarks in printed order, each with its size, such as its batch size, or NaN."""
    return _related(sizes.tobytes())


@lru_cache(maxsize=64)
def _related(packed: bytes) -> Groups:
    sizes = np.frombuffer(packed)
    count = len(sizes)
    lengths = [1]
    while (length := lengths[-1] + max(lengths[-1] // _FINENESS, 1)) < count:
        lengths.append(length)
    stretches = [(start, n) for n in lengths[1:] for start in range(0, count - n + 1, max(n // _FINENESS, 1))]
    sized = np.argsort(sizes, kind="stable")[: np.isfinite(sizes).sum()]
    cuts = (np.nonzero(np.diff(sizes[sized]))[0] + 1).tolist()
    if cuts and "nosizes" not in tuning.X:  # the small ones, the large ones, and all that have a size
        stretches += [(count, cut) for cut in [*cuts, len(sized)]] + [
            (count + cut, len(sized) - cut) for cut in cuts
        ]
    starts, widths = np.array([*((start, 1) for start in range(count)), (0, count), *stretches]).T
    # A long stretch is less likely than a short one. That tells a rise of some from a fall of all the others.
    chances = 1 / np.sqrt(widths[count + 1 :]) * np.where(2 * widths[count + 1 :] > count + 1, tuning.MOST, 1)
    chances = np.concatenate(
        [np.full(count, _ALONE / count), [_ALL], _RELATED * chances / (chances.sum() or 1)]
    )
    if "flatprior" in tuning.X:
        chances = np.concatenate(
            [np.full(count, 0.25 / count), [0.25], 0.25 * chances[count + 1 :] / _RELATED]
        )
    return Groups(np.concatenate([np.arange(count), sized]), starts, starts + widths, -np.log(chances))


def scattered(scores: Floats) -> Groups:
    """The two, three or more highest scores, up to half of them, and likewise the lowest."""
    count = len(scores)
    widths = np.arange(1, count // 2 + 1)
    choices = np.log((count + 1 - widths) / widths).cumsum()  # the logarithm of the binomial coefficient
    cost = (choices + np.log(widths * (widths - 0.999) / _SCATTERED))[1:]
    widths = widths[1:]
    starts = np.concatenate([0 * widths, count - widths])
    return Groups(np.argsort(scores), starts, starts + np.tile(widths, 2), np.tile(cost, 2))
