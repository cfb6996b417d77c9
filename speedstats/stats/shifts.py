"""Weigh one possible step of a course: is it real, and which merge brought it?

Each run is reduced to one figure, the move of the step's group with the other benchmarks as the control.
That figure is at one level before the step and at another after it, except in a share of odd runs.
"""

from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import (
    NORMAL_QUARTILE,
    Floats,
    Ints,
    Mask,
    running_median,
    spike_density,
    t_density,
)
from speedstats.stats.controls import Precision
from speedstats.stats.courses import NEARBY, Move, Residue

_CONTEXT = 60  # points on each side that tell how common odd runs are
_ODD = 0.01  # their least share
_WILD = 3.0  # in units of noise: a benchmark counts only this far beyond either level
_SHOWS_IT = 0.65  # the chance that a branch's run that can have the change does have it
_LAST_SHOWS_IT = 0.97  # and that the culprit's last run against its base does
_REFUTED = -1.6  # log odds: the most that its earlier runs say against a culprit
_STALE_TO_ITSELF = 3.0  # how many times more its last run says against it
_MOST_ODDS = 5.0  # log odds of one run


@dataclass(frozen=True)
class Shift:
    size: float
    noise: float
    strength: float  # log odds of a step against none
    sharpness: float  # and against a slope, which is what drift looks like
    merges: Ints  # those that can have brought it, in order
    by_points: Floats  # the log likelihood of each from the main line, against the best
    by_branches: Floats  # and from the runs of other branches
    by_own: Floats  # and from its own earlier runs
    span: int  # how many merges lie between the two points around it
    paired: bool


@dataclass(frozen=True)
class _TwoLevels:
    before: float
    after: float
    noise: float
    odd: float

    def fit(self, figures: Floats, level: Floats | float) -> Floats:
        """The log density. An odd run is at the other level, or anywhere."""
        at_level, at_other = (
            t_density(figures - each, self.noise**2, tuning.FREEDOM)
            for each in (level, self.before + self.after - level)
        )
        anywhere = spike_density(figures - level, max(abs(self.after - self.before), 3 * self.noise))
        return np.log(at_level + self.odd * (at_other + anywhere))

    def favour(self, figures: Floats) -> Floats:
        return self.fit(figures, self.after) - self.fit(figures, self.before)


def weigh(residue: Residue, move: Move, row: int, counts: tuple[int, int]) -> Shift | None:
    """The step before `row`, judged by up to `counts` points on each side of it that measured its group."""
    course, precision = residue.course, residue.precision(row)
    points = course.points
    rows = np.flatnonzero(np.isfinite(points.scores[:, move.members]).any(axis=1))
    place = int(rows.searchsorted(row))
    rows, place = rows[max(place - _CONTEXT, 0) : place + _CONTEXT], min(place, _CONTEXT)
    if not 0 < place < len(rows):
        return None
    level = residue.level(max(row - counts[0], 0), row)
    context = _reduced(points.scores[rows] - residue.found[rows] - level, move, precision)
    near = slice(max(place - counts[0], 0), place + counts[1])
    figures, merges, split = context[near], points.merges[rows[near]], place - near.start
    before, after = float(np.median(figures[:split])), float(np.median(figures[split:]))
    if move.size:
        before = float(np.median(np.concatenate([figures[:split], figures[split:] - move.size])))
        after = before + move.size
    levels = np.repeat([before, after], [split, len(figures) - split])
    around = np.abs(np.diff(context[max(place - 2 * NEARBY, 0) : place + 2 * NEARBY]))
    noise = max(
        tuning.CALMEST / np.sqrt(precision.information(move.group)),
        np.sort(around)[3 * (len(around) - 1) // 4] / NORMAL_QUARTILE / np.sqrt(2),
    )
    wandered = np.abs(context - running_median(context, 9))
    odd = max((wandered > max(0.6 * abs(after - before), 2.5 * noise)).mean(), _ODD)
    model = _TwoLevels(before, after, float(noise), float(odd))
    stepped = model.fit(figures, levels).sum()
    flat = max(model.fit(figures, level).sum() for level in (before, after, figures.mean()))
    places, calm = (
        np.arange(len(figures)) - (len(figures) - 1) / 2,
        np.clip(figures, levels - 3 * noise, levels + 3 * noise),
    )
    slope = model.fit(figures, calm.mean() + places * (places @ calm) / (places @ places)).sum()

    candidates = np.arange(merges[0] + 1, merges[-1] + 1)
    if not len(candidates):
        return None
    favour, firsts = model.favour(figures), merges.searchsorted(candidates)
    # A stale branch can lack another's change, but hardly its own.
    is_own = (merges[firsts] == candidates) & (not course.paired)
    from_here_on = favour[::-1].cumsum()[::-1][firsts] + _STALE_TO_ITSELF * is_own * np.minimum(
        favour[firsts], 0
    )
    by_branches, by_own = _other_runs(residue, move, precision, level, model, candidates)
    return Shift(
        after - before, float(noise), float(stepped - flat), float(stepped - slope), candidates,
        from_here_on - from_here_on.max(), by_branches, by_own, int(merges[split] - merges[split - 1]),
        course.paired,
    )  # fmt: skip


def _other_runs(
    residue: Residue, move: Move, precision: Precision, level: Floats, model: _TwoLevels, candidates: Ints
) -> tuple[Floats, Floats]:
    """Only the culprit's runs can show the change before its merge, and against a base no others ever do."""
    course, runs = residue.course, residue.course.branches
    chosen = (runs.patches >= candidates[0]) & (runs.patches <= candidates[-1])
    if not course.paired:
        chosen = (runs.merges >= candidates[0] - 1 - NEARBY * chosen) & (runs.merges < candidates[-1])
    (rows,) = chosen.nonzero()
    rows = rows[np.isfinite(runs.scores[rows][:, move.members]).any(axis=1)]
    deviations, patches, merges = runs.scores[rows], runs.patches[rows], runs.merges[rows]
    shows = np.full(len(rows), _SHOWS_IT)
    if course.paired:
        precision = residue.paired_precision
        noise = np.hypot(
            1 / np.sqrt(precision.information(move.group)),
            tuning.REPEAT_ERROR * (model.after - model.before),
        )
        model = _TwoLevels(0, model.after - model.before, float(noise), _ODD)
        shows[len(rows) - 1 - np.unique(patches[::-1], return_index=True)[1]] = _LAST_SHOWS_IT
    else:
        latest = np.maximum(course.points.merges.searchsorted(merges, side="right") - 1, 0)
        deviations = deviations - residue.found[latest] - level
    odds = np.exp(np.minimum(model.favour(_reduced(deviations, move, precision)), _MOST_ODDS))
    support = np.log(1 - shows + shows * odds)
    if course.paired:
        return np.zeros(len(candidates)), (patches == candidates[:, None]) @ support
    # A patch's runs stand or fall together, so many of them refute little more than one does.
    early = merges < candidates[:, None]
    return ~early @ support, np.maximum(((patches == candidates[:, None]) & early) @ support, _REFUTED)


def _reduced(deviations: Floats, move: Move, precision: Precision) -> Floats:
    """The group's move in each row, from the benchmarks that the row has."""
    wild = _WILD * np.sqrt(1 / np.maximum(precision.weights, 1e-12) + (precision.factors**2).sum(axis=1))
    gaps: Mask = np.isnan(deviations)
    rows = np.where(
        gaps, 0, np.clip(deviations, np.minimum(move.sizes, 0) - wild, np.maximum(move.sizes, 0) + wild)
    )
    figures, alike = np.empty(len(rows)), dict[bytes, list[int]]()
    for index, gap in enumerate(gaps):
        alike.setdefault(gap.tobytes(), []).append(index)
    for indices in alike.values():
        own = precision.without(gaps[indices[0]]) if gaps[indices[0]].any() else precision
        figures[indices] = rows[indices] @ own.times(move.group) / own.information(move.group)
    return figures
