"""A course as a typical machine would have shown it, its level, and its steps and drifts in figures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from statistics import median

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import (
    MIN_NOISE,
    NORMAL_QUARTILE,
    Floats,
    Ints,
    column_quantile,
    filled,
    running_median,
)
from speedstats.stats.courses import NEARBY, Residue
from speedstats.stats.drift import MIN_DRIFT, drifts
from speedstats.stats.hindsight import Change

_QUICKEST = 0.1  # the share of runs
_DENIAL = 1.0  # standard errors
_MEDIAN_ERROR = 1.25  # of a median, against a mean's


@dataclass(frozen=True)
class Span:
    """How one benchmark differs from before point `first` to after point `last`."""

    column: int
    first: int
    last: int
    before: float
    size: float
    noise: float
    error: float  # of the size
    rival: float  # its move, or NaN
    rival_error: float

    @property
    def after(self) -> float:
        return self.before + self.size


@dataclass
class _Series:
    """One benchmark of a course, without its gaps."""

    column: int
    rows: Ints
    scores: Floats
    rivals: Floats

    def span(self, before: slice, after: slice) -> Span:
        level, size, error = _move(self.scores[before], self.scores[after], self.noise)
        then, now = self.rivals[before], self.rivals[after]
        _, *rival = _move(then[np.isfinite(then)], now[np.isfinite(now)])
        first, last = self.rows[[before.stop - 1, after.start]].tolist()
        return Span(self.column, first, last, level, size, self.noise, error, *rival)

    @cached_property
    def noise(self) -> float:
        return _noise(self.scores)


def luck_of(residue: Residue, changes: Sequence[Change], index: int) -> Floats:
    """The share of each point that its machine, rather than a typical one, explains.

    The fleet is followed by its quicker machines, since a median leaps as the mix of machines varies. A
    change of most benchmarks may be a new fleet, so each side of it is taken alone.
    """
    points = residue.course.points
    wide = [change.merge for change in changes if _is_wide(residue, change, index)]
    cuts = np.setdiff1d(points.merges.searchsorted(wide), [0, len(points.merges)])

    def off_typical(rows: Floats) -> Floats:
        sides = map(filled, np.split(rows, cuts))
        typical: Floats = np.concatenate([running_median(s, tuning.FLEET, tuning.QUICK_SHARE) for s in sides])
        return rows - typical

    share = off_typical(residue.machine(np.nan_to_num(off_typical(points.scores - residue.found))))
    luck: Floats = np.concatenate([part - np.median(part, axis=0) for part in np.split(share, cuts)])
    return luck


def _is_wide(residue: Residue, change: Change, index: int) -> bool:
    points = residue.course.points
    after = points.scores[points.merges.searchsorted(change.merge) :][:NEARBY]
    return index in change.named and 2 * change.named[index].sum() > np.isfinite(after).any(axis=0).sum()


def measure(
    residue: Residue, luck: Floats, changes: Sequence[Change], index: int
) -> tuple[list[tuple[Change, Span]], list[Span]]:
    """The steps that course number `index` shows at the changes, and its drifts."""
    course, steps, creeps = residue.course, [], list[Span]()
    has = np.array([np.isin(course.twins, change.twins) for change in changes]).reshape(-1, len(course.twins))
    has_most = dict(zip(changes, has.mean(axis=1) > 0.5, strict=True))
    steady = course.points.scores - luck
    wanders = {change: _wander(residue, steady, change, index) for change in changes}
    for column, scores in enumerate(steady.T):
        (rows,) = np.isfinite(scores).nonzero()
        series, least = (
            _Series(column, rows, scores[rows], course.rivals[rows, column]),
            residue.least[column],
        )
        printed = course.points.scores[rows, column]
        at: dict[int, list[Change]] = {}
        for change in compress(changes, has[:, column]):
            at.setdefault(int(course.points.merges[rows].searchsorted(change.merge)), []).append(change)
        left = _Series(column, rows, series.scores.copy(), series.rivals.copy())
        doubt = np.zeros(len(rows))  # the variance of all that is taken out up to each point
        for (first, start), (_, end) in pairwise(pairwise(sorted({0, *at, len(rows)}))):
            sides = slice(max(first, start - NEARBY), start), slice(start, min(end, start + NEARBY))
            step = series.span(*sides)
            # Of several changes between two points, it goes to the one of the nearest size.
            change = at[start][int(np.argmin([abs(each.size - step.size) for each in at[start]]))]
            step = replace(step, size=step.size - wanders[change][column])
            errors = tuning.NAMED if index in change.named and change.named[index][column] else tuning.JOINED
            floor = max(least, errors * step.error, has_most[change] * luck[:, column].std() / 2)
            if change.sign * step.size > floor and _shows(printed, *sides, step.size):
                steps.append((change, step))
                left.scores[start:] -= step.size
                doubt[start:] += step.error**2 + luck[:, column].var() * 2 / NEARBY * has_most[change]
                left.rivals[start:] -= np.nan_to_num(step.rival)
        found = _drifts(series, left, doubt, max(MIN_DRIFT, least, float(luck[:, column].std())))
        creeps += [
            span for span in found if _quick_machines_show(left.scores + luck[rows, column], rows, span)
        ]
    return steps, creeps


def _shows(printed: Floats, before: slice, after: slice, size: float) -> bool:
    """Whether the figures as printed have at least half of a step, or are too noisy to deny it."""
    _, move, error = _move(printed[before], printed[after])
    return bool(np.sign(size) * move + _DENIAL * error > abs(size) / 2)


def _quick_machines_show(printed: Floats, rows: Ints, drift: Span) -> bool:
    """Whether the quickest runs have at least half of a drift, which a shifting mix of machines spares."""
    first, last = rows.searchsorted([drift.first, drift.last])
    before, after = (
        printed[max(first - 2 * NEARBY, 0) : first + 1],
        printed[: last + 2 * NEARBY][-2 * NEARBY :],
    )
    return bool((np.quantile(after, _QUICKEST) - np.quantile(before, _QUICKEST)) / drift.size > 0.5)


def _wander(residue: Residue, steady: Floats, change: Change, index: int) -> Floats:
    """How far the typical machine itself moved across a change, as the other benchmarks tell."""
    row = int(residue.course.points.merges.searchsorted(change.merge))
    sides = [
        (steady[near] - residue.found[near])
        for near in (slice(max(row - NEARBY, 0), row), slice(row, row + NEARBY))
    ]
    if index not in change.named or _is_wide(residue, change, index) or not all(map(len, sides)):
        return np.zeros(steady.shape[1])
    moves = column_quantile(sides[1], 0.5) - column_quantile(sides[0], 0.5)
    return (
        residue.precision(row)
        .without(change.named[index] | np.isnan(moves))
        .robust_machine(np.nan_to_num(moves))
    )


def is_proven(steps: Iterable[Span]) -> bool:
    return any(abs(step.size) > tuning.PROVEN * step.error for step in steps)


def _drifts(series: _Series, left: _Series, doubt: Floats, least: float) -> Iterator[Span]:
    """`left` is the series less its steps. Nothing is known of what it did while it was away."""
    (returns,) = (np.diff(series.rows) > NEARBY).nonzero()
    for start, end in pairwise([0, *(returns + 1).tolist(), len(series.rows)]):
        if end - start >= 2 * NEARBY:
            level = running_median(left.scores[start:end], NEARBY)
            wander = float(np.quantile(np.abs(left.scores[start:end] - level), 0.75)) / NORMAL_QUARTILE
            for first, last, size in drifts(level, max(least, tuning.DRIFT * wander)):
                error = np.sqrt(
                    doubt[min(start + last + NEARBY, end - 1)] - doubt[start + max(first - NEARBY, 0)]
                )
                if last - first < NEARBY or abs(size) < least + tuning.PROVEN * error:
                    continue
                before = slice(start + max(first - NEARBY // 2, 0), start + first + 1)
                span = left.span(before, slice(start + last, start + last + NEARBY))
                yield replace(span, before=float(np.median(series.scores[before])), size=size)


def _noise(series: Floats) -> float:
    sizes = np.sort(np.abs(np.diff(series)))
    return float(sizes[3 * len(sizes) // 4] / NORMAL_QUARTILE / np.sqrt(2)) if len(sizes) else 0.0


def _move(before: Floats, after: Floats, noise: float | None = None) -> tuple[float, float, float]:
    """The level before, the move, and the error of that."""
    if not len(before) or not len(after):
        return np.nan, np.nan, np.nan
    noise = max(_noise(np.concatenate([before, after])), MIN_NOISE) if noise is None else noise
    level, error = median(before.tolist()), _MEDIAN_ERROR * noise * np.sqrt(1 / len(before) + 1 / len(after))
    return level, median(after.tolist()) - level, error
