"""Fit one job's series on the default branch, and weigh each of their steps."""

from dataclasses import dataclass, replace

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, column_spread
from speedstats.stats.drifts import Slope, find_slopes
from speedstats.stats.interface import DAY, IMPROVED, REGRESSED, JobRuns
from speedstats.stats.partition import loss, median_intervals, segment_medians
from speedstats.stats.search import MARGIN, Block, Search, search
from speedstats.stats.steps import Steps, noise_around, share_in_order, side_medians

_PAUSE = tuning.RETIRED_AFTER_DAYS * DAY
_SHARP = 2 * tuning.CLEAR  # a step of this contrast is neither noise nor part of a slope


@dataclass(frozen=True)
class WeighedSteps:
    """Arrays have a place for each step."""

    steps: Steps
    sizes: Floats
    evidence: Floats  # in log odds against no step
    contrast: Floats  # its size in units of the scatter around it
    is_shown: Mask  # it is large enough to matter, and the points near it show at least half of it
    is_plain: Mask  # anyone would see it on the chart, with the machine effect left in

    def __getitem__(self, chosen: Mask | Ints) -> "WeighedSteps":
        return WeighedSteps(*(array[chosen] for array in vars(self).values()))


@dataclass(frozen=True)
class Series:
    """Matrices have a row for each point: a run of the default branch, or the base that any run timed."""

    runs: JobRuns
    rows: Ints  # the run of each point
    merged: Ints  # the last merge that each point includes
    points: Floats
    found: Search
    slopes: list[Slope]

    def level(self) -> Floats:
        """Work out the level at every point, with the steps where `found.starts` has them now.

        A segment's level is its median without the machine effect. That may correct the median of the figures
        as printed, but only within its confidence interval, so that the chart always bears the level out.
        """
        low, _, high = median_intervals(self.points, self.found.starts)
        level: Floats = segment_medians(self.points - self.found.machine, self.found.starts).clip(low, high)
        for slope in self.slopes:
            stretch = level[slope.first : slope.last + 1, slope.column]
            stretch[:] = np.linspace(stretch[0], stretch[-1], len(stretch))
        return level

    def weigh_steps(self, level: Floats) -> WeighedSteps:
        seen = np.isfinite(self.points)
        steps = Steps.of(seen, self.found.starts)
        sizes, printed = steps.sizes(level), steps.around(self.points)

        # The other benchmarks are a control for the machine only where most did not move the same way.
        place = 2 * steps.row + (sizes > 0)
        is_controlled = np.bincount(place)[place] <= tuning.MOST * seen.sum(axis=1)[steps.row]
        figures = np.where(is_controlled[:, None], printed - steps.around(self.found.machine), printed)
        rounding = self.runs.resolution[self.rows[steps.row], steps.column] / np.sqrt(12)
        evidence, contrast = _evidence_and_contrast(figures, rounding)
        evidence += np.log(np.maximum(np.abs(sizes) / tuning.SMALL, 1))  # a large step costs more to miss

        def shows_half(around: Floats, width: int) -> Mask:
            before, after = side_medians(around, width)
            return np.sign(sizes) * (after - before) > np.abs(sizes) / 2

        is_shown = (np.abs(sizes) > tuning.MIN_CHANGE) & shows_half(figures, tuning.NEARBY)
        is_large = np.abs(sizes) > tuning.SMALL
        lies_apart = share_in_order(np.sign(sizes)[:, None] * printed) > tuning.APART
        stands_out = (contrast > tuning.CLEAR) | (lies_apart & is_large)
        shows_nearby = shows_half(printed, tuning.LASTING) & shows_half(printed, tuning.NEARBY)
        # A streak of slow machines can hide a step nearby. Its size still rests on the printed medians.
        is_plain = (stands_out & shows_nearby) | (is_large & (contrast > _SHARP))
        return WeighedSteps(steps, sizes, evidence, contrast, is_shown, is_plain)


def fit_series(runs: JobRuns, searched: dict[str, Block], penalty: float) -> tuple[Series, WeighedSteps]:
    """Find a job's steps and slopes. Return its series, and those steps that may be worth a finding."""
    rows = _point_rows(runs)
    points = (runs.score if runs.base is None else runs.base)[rows]
    confirmed = _confirmed(runs, runs.merged[rows])
    found = search(points, runs.resolution[rows], np.where(confirmed, 0, penalty), searched)
    found.starts[restarts(np.isfinite(points), runs.at[rows])] = True
    series = Series(runs, rows, runs.merged[rows], points, found, slopes=[])

    level = series.level()
    weighed = series.weigh_steps(level)
    steps = weighed.steps
    is_confirmed = confirmed[steps.row, steps.column]
    is_sharp = is_confirmed | (weighed.contrast > _SHARP) | (steps.row - steps.previous > MARGIN)
    is_sharp |= _on_new_machines(weighed, np.isfinite(points).sum(axis=1))
    slopes = find_slopes(steps, is_sharp, points - found.machine, level, found.noise)
    is_candidate = weighed.is_shown & (is_confirmed | (weighed.evidence > tuning.PENALTY / 2))
    for slope in slopes:
        is_candidate[slope.replaces] = False
    return replace(series, slopes=slopes), weighed[is_candidate]


def restarts(seen: Mask, at: Floats) -> Mask:
    """Mark the points at which a level starts afresh, since its benchmark was away for too long."""
    rows = np.arange(len(seen))[:, None]
    previous = np.roll(np.maximum.accumulate(np.where(seen, rows, -1)), 1, axis=0)
    was_away = (at[rows] - at[previous] > _PAUSE) | (rows - previous > MARGIN)
    starts: Mask = seen & (seen.cumsum(axis=0) > 1) & was_away
    return starts


def _on_new_machines(weighed: WeighedSteps, measured: Ints) -> Mask:
    """Mark the steps at a row where most benchmarks step, some up and some down, which no slope does."""
    rows, rises = weighed.steps.row, weighed.sizes > 0
    up, down = (np.bincount(rows, direction)[rows] for direction in (rises, ~rises))
    marked: Mask = (up + down > tuning.MOST * measured[rows]) & (np.minimum(up, down) > 1)
    return marked


def _point_rows(runs: JobRuns) -> Ints:
    """Choose the runs that are points. A long history's first few after a pause make no level yet."""
    rows = np.flatnonzero(runs.on_branch) if runs.base is None else np.arange(len(runs.at))
    resumed = np.flatnonzero(np.diff(runs.at[rows]) > _PAUSE).max(initial=0) + 1
    return rows[:resumed] if resumed > max(tuning.NEARBY, len(rows) - tuning.MIN_POINTS) else rows


def _confirmed(runs: JobRuns, merged: Ints) -> Mask:
    """Mark the first points to include a patch whose verdict rests on more than that one point."""
    has_control = runs.base is not None or runs.reference is not None
    is_replicated = np.bincount(runs.patch + 1)[runs.patch + 1] > 1
    rows = np.flatnonzero(runs.on_branch & (has_control | is_replicated))
    moved, columns = np.isin(runs.verdict[rows], (REGRESSED, IMPROVED)).nonzero()
    confirmed = np.zeros((len(merged) + 1, runs.score.shape[1]), dtype=bool)
    confirmed[merged.searchsorted(runs.patch[rows[moved]]), columns] = True
    return confirmed[:-1]


def _evidence_and_contrast(around: Floats, rounding: Floats) -> tuple[Floats, Floats]:
    """Compare each step with the best flat line through the points around it, and with their scatter."""
    before, after = side_medians(around, tuning.NEARBY)
    levels = np.repeat(np.column_stack([before, after]), tuning.NEARBY, axis=1)
    noise = np.fmax(noise_around(around), rounding)
    stepped, *flat = (
        loss((around - fitted) / noise[:, None]).sum(axis=1)
        for fitted in (levels, before[:, None], after[:, None], (before + after)[:, None] / 2)
    )
    scatter = np.maximum(column_spread((around - levels).T), noise)
    return np.min(flat, axis=0) - stepped, np.abs(after - before) / scatter
