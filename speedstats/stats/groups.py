"""The groups of benchmarks that one change may move, and how likely each is beforehand.

Benchmarks that are printed side by side tend to be related, and so do those of a like batch size. So a group
is one benchmark, all of them, or a stretch in either order. Any other selection is tried too, at the price of
its many possibilities.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints
from speedstats.stats.noise import Precision

_EVERY_STRETCH = 16  # up to this many benchmarks; beyond it, long stretches are sampled ever more coarsely


@dataclass(frozen=True)
class Groups:
    """Group i is order[starts[i] : stops[i]]."""

    order: Ints
    starts: Ints
    stops: Ints
    penalty: Floats  # minus the logarithm of its prior chance

    def sums(self, values: Floats) -> Floats:
        """Over each group's members, of values whose last axis has a place for each benchmark."""
        totals = np.zeros((*values.shape[:-1], len(self.order) + 1))
        values.take(self.order, axis=-1).cumsum(axis=-1, out=totals[..., 1:])
        return totals.take(self.stops, axis=-1) - totals.take(self.starts, axis=-1)

    def information(self, precision: Precision) -> Floats:
        """`Precision.information` of every group, from running sums."""
        shared = self.sums(precision.shared.T)
        information: Floats = self.sums(precision.weights) - np.einsum("kg,kg->g", shared, shared)
        return np.maximum(information, 1e-12)

    def members(self, chosen: Ints, size: int) -> Floats:
        """A row for each chosen group, with a one for each of its members."""
        rows = np.zeros((len(chosen), size))
        for row, group in zip(rows, chosen.tolist(), strict=True):
            row[self.order[self.starts[group] : self.stops[group]]] = 1
        return rows


def related(batch_sizes: Floats) -> Groups:
    """The groups of related benchmarks, which are given in printed order. Single benchmarks come first."""
    return related_by_sizes(batch_sizes.tobytes())


@lru_cache(maxsize=16)
def related_by_sizes(packed: bytes) -> Groups:
    """Do the work of `related`. The sizes come as bytes, so that they can be the key of the cache."""
    sizes = np.frombuffer(packed)
    count, fineness = len(sizes), max(_EVERY_STRETCH**2 // len(sizes), 2)
    starts, lengths, length = [np.arange(count), np.zeros(1, np.int64)], [1, count], 2
    while length < count:
        starts.append(np.arange(0, count - length + 1, max(length // fineness, 1)))
        lengths.append(length)
        length += max(length // fineness, 1)
    first, widths = np.concatenate(starts), np.repeat(lengths, [len(each) for each in starts])

    # In the order of batch size: the small ones, the large ones, and all that have a size.
    by_size = np.argsort(sizes, kind="stable")[: np.isfinite(sizes).sum()]
    if len(cuts := np.flatnonzero(np.diff(sizes[by_size])) + 1):
        first = np.concatenate([first, count + 0 * cuts, count + cuts, [count]])
        widths = np.concatenate([widths, cuts, len(by_size) - cuts, [len(by_size)]])

    # A stretch of most benchmarks is rare. That tells a rise of a few from a fall of all the others.
    stretches = widths[count + 1 :]
    weights = np.where(2 * stretches > count + 1, tuning.SPIKES, 1) / np.sqrt(stretches)
    single, everything, stretch, _ = tuning.SHAPES
    of_stretches = stretch * weights / (weights.sum() or 1)
    chances = np.concatenate([np.full(count, single / count), [everything], of_stretches])
    order = np.concatenate([np.arange(count), by_size])
    return Groups(order, first, first + widths, -np.log(chances))


def scattered(scores: Floats) -> Groups:
    """The two, three or more highest scores, up to half of them, and likewise the lowest."""
    count = len(scores)
    widths = np.arange(1, count // 2 + 1)
    log_choices = np.log((count + 1 - widths) / widths).cumsum()[1:]  # of the binomial coefficient
    widths = widths[1:]
    penalty = log_choices + np.log(widths * (widths - 1) / tuning.SHAPES[-1])
    starts = np.concatenate([0 * widths, count - widths])
    return Groups(np.argsort(scores), starts, starts + np.tile(widths, 2), np.tile(penalty, 2))
