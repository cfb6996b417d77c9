"""One job's main line with hindsight, and the places where a group of its benchmarks may have stepped."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from speedstats.stats.arrays import MIN_CHANGE, Floats, Ints, Mask, column_quantile, filled, running_median
from speedstats.stats.controls import Precision, precision_of
from speedstats.stats.covariance import Noise, learn_noise
from speedstats.stats.evidence import Sample, fit_of, shortlist
from speedstats.stats.groups import Groups, related

LASTING = 3  # points on each side of a step
NEARBY = 15  # points that measure a level; more would take drift for a step

_WIDTHS = np.array([LASTING, 7, NEARBY])
_BLOCK = 120  # points that share one estimate of the noise
_SPIKE = 2.5  # in units of noise
_INCREDIBLE = 1e9  # a cost that nothing pays
_CELLS = 4_000_000  # of one array in the scan


@dataclass(frozen=True)
class Figures:
    """A row for each of some runs, by `merges`, and a column for each benchmark. NaN is not measured."""

    merges: Ints  # the last merge before it, or for a point of the main line the last that it includes
    patches: Ints  # the merge that its patch became, or -1
    scores: Floats


@dataclass(frozen=True)
class Course:
    twins: Ints
    sizes: Floats
    tick: Floats
    points: Figures  # of the main line
    rivals: Floats  # beside each point
    branches: Figures  # the job's other runs; with a base, all its runs less their bases
    paired: bool


@dataclass(frozen=True)
class Move:
    """How a course differs from one stretch of points to the next."""

    members: Mask
    sizes: Floats  # of every benchmark, less the machine's share
    errors: Floats
    cost: float
    wide: bool  # most benchmarks are members, as with a new machine
    size: float | None = None  # where a base has given it

    @property
    def group(self) -> Floats:
        return self.members.astype(np.float64)


class Residue:
    """A course less the steps that were found in it so far."""

    def __init__(self, course: Course) -> None:
        points = course.points.scores
        self.course, self.least = course, np.maximum(course.tick, MIN_CHANGE)
        self.found = np.zeros(points.shape)  # the sum of those steps at each point
        self.groups = related(course.sizes)
        self._edges = np.linspace(0, len(points), -(-len(points) // _BLOCK) + 1).astype(np.int64)
        # A step spoils only one difference of successive points.
        self._precisions = [
            self._learn(np.diff(points[first:end], axis=0) / np.sqrt(2))
            for first, end in pairwise(self._edges)
        ]
        # With no gaps and no spikes, so that a mean will do for a level.
        rows = np.where(
            np.isnan(points),
            filled(np.where(np.isnan(points), np.nan, running_median(filled(points), 5))),
            points,
        )
        blocks = zip(self._precisions, pairwise(self._edges), strict=True)
        self._calm = np.concatenate([_calmed(rows, precision, *block) for precision, block in blocks])

    def precision(self, row: int) -> Precision:
        return self._precisions[int(self._edges[1:-1].searchsorted(row, side="right"))]

    def machine(self, deviations: Floats) -> Floats:
        """The machine's share of a row of deviations for each point."""
        blocks = zip(self._precisions, np.split(deviations, self._edges[1:-1]), strict=True)
        return np.concatenate([precision.machine(rows) for precision, rows in blocks])

    def take(self, row: int, sizes: Floats) -> None:
        self.found[row:] += sizes

    def scan(self, first: int, end: int) -> tuple[Floats, Ints]:
        """For each of these points, the most evidence of a step just before it, and over what width."""
        count, start = len(self.found), max(first - NEARBY, 0)
        near = self._calm[start : end + NEARBY] - self.found[start : end + NEARBY]
        totals = np.concatenate([0 * near[:1], near.cumsum(axis=0)])
        cuts = {*self._edges.tolist(), *range(first, end, max(_CELLS // len(self.groups.cost), 1)), end}
        evidence = np.empty((len(_WIDTHS), end - first))
        for low, high in pairwise(sorted(cut for cut in cuts if first <= cut <= end)):
            precision, rows = self.precision(low), np.arange(low, high)
            information, at = self.groups.information(precision)[:, None], rows - start
            for found, width in zip(evidence, _WIDTHS, strict=True):
                before, after = np.clip(rows, 1, width), np.minimum(count - rows, width)
                steps = (totals[at + after] - totals[at]) / after[:, None]
                steps -= (totals[at] - totals[np.maximum(at - before, 0)]) / before[:, None]
                squares = (
                    self.groups.sums(precision.times(steps).T) ** 2 / information / (1 / before + 1 / after)
                )
                best = (squares / 2 - self.groups.cost[:, None]).max(axis=0)
                found[rows - first] = np.where(np.minimum(before, after) < LASTING, -np.inf, best)
        return evidence.max(axis=0), _WIDTHS[evidence.argmax(axis=0)]

    def move(self, first: int, row: int, end: int, members: Mask | None = None) -> Move:
        """From the points [first, row) to [row, end): of these `members`, or else of the likeliest group."""
        near = self._calm[first:end] - self.found[first:end]
        before, after = near[: row - first], near[row - first :]
        steps, share = after.mean(axis=0) - before.mean(axis=0), 1 / len(before) + 1 / len(after)
        usual, cost = self.precision(row), 0.0
        weights = usual.weights * np.isfinite(self.course.points.scores[row:end]).any(axis=0)
        precision = precision_of(weights / share, usual.factors * np.sqrt(share))
        if members is None:
            sample, information = (
                Sample(self.course.twins, steps, precision),
                self.groups.information(precision),
            )
            rows, costs = shortlist(sample, self._credible(sample, information), information)
            fit = fit_of(sample, rows)
            best = (fit.moves**2 / fit.variances / 2 - costs).argmax()
            members, cost = rows[best] > 0, costs[best]
        members = members & (weights > 0)
        wide = bool(2 * members.sum() > np.count_nonzero(weights))
        sizes = (steps - (0 if wide else precision.without(members).robust_machine(steps))) * (weights > 0)
        return Move(
            members,
            sizes,
            np.sqrt(share / usual.weights),
            cost,
            wide,
        )

    def _credible(self, sample: Sample, information: Floats) -> Groups:
        """Most benchmarks can have moved only if their median did.

        Otherwise a few that rise by unlike sizes pass for a new machine and a fall of all the others.
        """
        seen = sample.precision.weights > 0
        moves = self.groups.sums(sample.precision.times(sample.deviations)) / information
        median = np.median(sample.deviations[seen]) if seen.any() else 0.0
        unlike = (2 * self.groups.sums(seen.astype(np.float64)) > seen.sum()) & (
            np.abs(moves - median) > abs(median)
        )
        return replace(self.groups, cost=self.groups.cost + _INCREDIBLE * unlike)

    def level(self, first: int, end: int) -> Floats:
        level: Floats = (self._calm[first:end] - self.found[first:end]).mean(axis=0)
        return level

    @cached_property
    def paired_precision(self) -> Precision:
        """Of a run less its base."""
        return self._learn(self.course.branches.scores)

    def _learn(self, differences: Floats) -> Precision:
        known = np.isfinite(differences).sum(axis=0) >= LASTING
        noise = Noise(np.ones(len(known)), np.zeros((len(known), 1)))
        noise = noise.updated(known, learn_noise(differences[:, known])) if known.any() else noise
        return precision_of(1 / (noise.variance + (self.course.tick / 2) ** 2), noise.factors)


def _calmed(rows: Floats, precision: Precision, first: int, end: int) -> Floats:
    near = rows[max(first - 2, 0) : end + 2]
    machine = precision.machine(near - near[0])
    return (_despiked(near - machine) + _despiked(machine))[min(first, 2) :][: end - first]


def _despiked(rows: Floats) -> Floats:
    middle = running_median(rows, 5)
    limit = _SPIKE * column_quantile(np.abs(np.diff(rows, axis=0)), 0.5)
    return np.clip(rows, middle - limit, middle + limit)
