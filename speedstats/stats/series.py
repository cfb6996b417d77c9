"""Fit one job's series on the default branch, and weigh each of their steps."""

from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, column_spread
from speedstats.stats.drifts import Slope, find_slopes
from speedstats.stats.interface import DAY, IMPROVED, REGRESSED, JobRuns
from speedstats.stats.partition import loss, segment_medians
from speedstats.stats.search import MARGIN, Block, Search, search
from speedstats.stats.steps import Steps, noise_around, side_medians


@dataclass(frozen=True)
class Series:
    """Matrices have a row for each point: a run of the default branch, or the base that any run timed."""

    runs: JobRuns
    rows: Ints  # the run of each point
    merged: Ints  # the last merge that each point includes
    points: Floats
    found: Search
    stepped: Floats  # the level, with steps in the place of slopes
    slopes: list[Slope]
    steps: Steps  # those that are worth listing
    evidence: Floats  # of each of them, in log odds against no step
    plain: Mask  # whether anyone would see it on the chart

    def level(self) -> Floats:
        """The level at every point, with the steps where `found.starts` has them now."""
        level = segment_medians(self.points - self.found.machine, self.found.starts, within=self.points)
        for slope in self.slopes:
            stretch = level[slope.first : slope.last + 1, slope.column]
            stretch[:] = np.linspace(stretch[0], stretch[-1], len(stretch))
        return level


def fit_series(runs: JobRuns, searched: dict[str, Block], penalty: float | None = None) -> Series:
    """`penalty` is that of a step, in place of the usual one."""
    rows = np.flatnonzero(runs.on_branch) if runs.base is None else np.arange(len(runs.at))
    points, resolution = (runs.score if runs.base is None else runs.base)[rows], runs.resolution[rows]
    seen, confirmed = np.isfinite(points), _confirmed(runs, runs.merged[rows])
    found = search(points, resolution, np.where(confirmed, 0, penalty or tuning.PENALTY), searched)
    found.starts[restarts(seen, runs.at[rows])] = True
    steady = points - found.machine
    stepped, steps = segment_medians(steady, found.starts, within=points), Steps.of(seen, found.starts)
    sizes, printed = steps.sizes(stepped), steps.around(points)

    # The other benchmarks are a control for the machine only where most of them did not move the same way.
    place = 2 * steps.row + (sizes > 0)
    is_controlled = np.bincount(place)[place] <= tuning.MOST * seen.sum(axis=1)[steps.row]
    figures = np.where(is_controlled[:, None], steps.around(steady), printed)
    evidence, contrast = _weigh(figures, resolution[steps.row, steps.column] / np.sqrt(12))

    def shows(around: Floats, width: int) -> Mask:
        before, after = side_medians(around, width)
        return np.sign(sizes) * (after - before) > np.abs(sizes) / 2

    is_sharp = (contrast > 2 * tuning.CLEAR) | (steps.row - steps.previous > MARGIN)
    slopes = find_slopes(steps, is_sharp | confirmed[steps.row, steps.column], steady, stepped, found.noise)
    listed = (np.abs(sizes) > tuning.MIN_CHANGE) & shows(figures, tuning.NEARBY)
    listed &= (evidence > tuning.PENALTY / 2) | confirmed[steps.row, steps.column]
    for slope in slopes:
        listed[slope.replaces] = False
    plain = (contrast > tuning.CLEAR) | (np.abs(sizes) > tuning.SMALL)
    plain &= shows(printed, tuning.LASTING) & shows(printed, tuning.NEARBY)
    weighed = steps[listed], evidence[listed], plain[listed]
    return Series(runs, rows, runs.merged[rows], points, found, stepped, slopes, *weighed)


def restarts(seen: Mask, at: Floats) -> Mask:
    """The points at which a level starts afresh, since the search cannot compare them with those before.

    Such a benchmark was away for longer than a block's margin, or had few points and then a long pause.
    """
    rows = np.arange(len(seen))[:, None]
    previous = np.roll(np.maximum.accumulate(np.where(seen, rows, -1)), 1, axis=0)
    earlier = seen.cumsum(axis=0) - 1
    paused = (at[rows] - at[previous] > tuning.RETIRED_AFTER_DAYS * DAY) & (earlier < tuning.NEARBY)
    starts: Mask = seen & (earlier > 0) & (paused | (rows - previous > MARGIN))
    return starts


def _confirmed(runs: JobRuns, merged: Ints) -> Mask:
    """The first points to include a patch that moved a benchmark, on more evidence than that one point."""
    has_control = runs.base is not None or runs.reference is not None
    is_replicated = np.bincount(runs.patch + 1)[runs.patch + 1] > 1
    rows = np.flatnonzero(runs.on_branch & (has_control | is_replicated))
    moved, columns = np.isin(runs.verdict[rows], (REGRESSED, IMPROVED)).nonzero()
    confirmed = np.zeros((len(merged) + 1, runs.score.shape[1]), dtype=bool)
    confirmed[merged.searchsorted(runs.patch[rows[moved]]), columns] = True
    return confirmed[:-1]


def _weigh(around: Floats, rounding: Floats) -> tuple[Floats, Floats]:
    """The evidence of each step against a flat line, and its size in units of the scatter on its sides."""
    before, after = side_medians(around, tuning.NEARBY)
    levels = np.repeat(np.column_stack([before, after]), tuning.NEARBY, axis=1)
    noise = np.fmax(noise_around(around), rounding)
    stepped, *flat = (
        loss((around - fitted) / noise[:, None]).sum(axis=1)
        for fitted in (levels, before[:, None], after[:, None], (before + after)[:, None] / 2)
    )
    scatter = np.maximum(column_spread((around - levels).T), noise)
    return np.min(flat, axis=0) - stepped, np.abs(after - before) / scatter
