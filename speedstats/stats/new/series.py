# ruff: noqa
# mypy: ignore-errors
"""One job's series on the default branch, with their levels, steps and slopes."""

from dataclasses import dataclass

import numpy as np

from speedstats.stats.arrays import Floats, Ints, Mask, column_quantile, column_spread, filled
from speedstats.stats.new import tuning
from speedstats.stats.new.drifts import Slope, find_slopes
from speedstats.stats.new.job import DAY
from speedstats.stats.new.model import IMPROVED, REGRESSED, JobRuns
from speedstats.stats.new.partition import levels_between, local_noise, loss
from speedstats.stats.new.search import Block, Search, search
from speedstats.stats.new.steps import Steps, sides


@dataclass(frozen=True)
class Series:
    runs: JobRuns
    rows: Ints  # of `runs`, for each point
    points: Floats
    found: Search
    level: Floats
    slopes: list[Slope]
    steps: Steps
    evidence: Floats
    digests: list[str]
    reference_level: Floats | None

    @property
    def merged(self) -> Ints:
        return self.runs.merged[self.rows]


def series_of(runs: JobRuns, searched: dict[str, Block]) -> Series:
    rows = np.flatnonzero(runs.on_branch) if runs.base is None else np.arange(len(runs.at))
    points, resolution = (runs.score if runs.base is None else runs.base)[rows], runs.resolution[rows]
    seen, penalty = np.isfinite(points), np.full(points.shape, tuning.PENALTY)
    confirmed = _confirmed(runs, runs.merged[rows])
    penalty[confirmed] *= tuning.CONFIRMED
    returns = _returns(seen, runs.at[rows])
    found = search(points, resolution, penalty, searched)
    found.starts[returns] = True
    steady = points - found.machine
    level = levels_between(steady, found.starts)
    steps = Steps.of(seen, found.starts)
    noise = steps.around(found.noise)
    evidence, sharpness, clarity = _weigh(steps.around(steady), noise)
    plain = steps.around(points)
    plain_noise = np.fmax(
        column_spread(np.diff(plain).T / np.sqrt(2)), resolution[steps.row, steps.column] / 3
    )
    plain_evidence, plain_sharpness, plain_clarity = _weigh(plain, plain_noise[:, None])
    slopes = find_slopes(
        steps, (sharpness > tuning.VERY_SHARP) | returns[steps.row, steps.column], steady, level, found.noise
    )
    size = level[steps.row, steps.column] - level[steps.previous, steps.column]
    before, after = sides(steps.around(steady))
    shown = np.abs(size) > tuning.MIN_CHANGE
    shown &= np.sign(size) * (after - before) > np.abs(size) / 2
    for width in tuning.WIDTHS:
        before, after = sides(plain, width)
        count = np.minimum(np.isfinite(plain).reshape(-1, 2, tuning.NEARBY).sum(axis=2), width)
        error = plain_noise * np.sqrt((1 / count).sum(axis=1))
        shown &= np.sign(size) * (after - before) + tuning.DENIAL * error > np.abs(size) / 2
    for slope in slopes:
        shown[slope.steps] = False
    moved = np.bincount(steps.row * 2 + (size > 0), minlength=2 * len(points))[steps.row * 2 + (size > 0)]
    few = moved <= tuning.MOST_BENCHMARKS * seen.sum(axis=1)[steps.row]
    clear = few & (clarity > tuning.CLEAR) & (sharpness > tuning.SHARP)
    plainly = (plain_clarity > tuning.CLEAR) & (plain_sharpness > tuning.SHARP)
    strength = np.maximum(evidence * clear, plain_evidence * plainly)
    shown &= np.maximum(evidence * few, plain_evidence) > tuning.LISTED * np.where(
        confirmed[steps.row, steps.column], tuning.CONFIRMED, 1
    )
    digests, reference_level = found.digests, None
    if runs.reference is not None:
        references = runs.reference[rows]
        beside = search(references, 0 * references, np.full(points.shape, tuning.PENALTY), searched)
        reference_level = levels_between(references, beside.starts | returns)
        digests = digests + beside.digests
    return Series(
        runs, rows, points, found, level, slopes, steps[shown], strength[shown], digests, reference_level
    )


def _confirmed(runs: JobRuns, merged: Ints) -> Mask:
    confirmed = np.zeros((len(merged) + 1, runs.score.shape[1]), dtype=bool)
    controlled = runs.base is not None or runs.reference is not None
    counts = np.bincount(runs.patch + 1)[runs.patch + 1]
    (rows,) = (runs.on_branch & (controlled | (counts > 1))).nonzero()
    at, columns = ((runs.verdict[rows] == REGRESSED) | (runs.verdict[rows] == IMPROVED)).nonzero()
    confirmed[merged.searchsorted(runs.patch[rows[at]]), columns] = True
    return confirmed[:-1]


def _returns(seen: Mask, at: Floats) -> Mask:
    latest = np.maximum.accumulate(np.where(seen, np.arange(len(seen))[:, None], -1))[:-1]
    rows = np.arange(1, len(seen))[:, None]
    away = (rows - latest > tuning.MARGIN) | (at[rows] - at[latest] > tuning.RETIRED_AFTER_DAYS * DAY)
    return np.concatenate([seen[:1] & False, seen[1:] & (latest >= 0) & away])


def _weigh(points: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
    before, after = sides(points)
    levels = np.repeat(np.column_stack([before, after]), tuning.NEARBY, axis=1)

    def misfit(fitted: Floats) -> Floats:
        total: Floats = loss((points - fitted) / noise).sum(axis=1)
        return total

    stepped = misfit(levels)
    flat = np.min([misfit(level[:, None]) for level in (before, after, (before + after) / 2)], axis=0)
    seen = np.isfinite(points)
    calm = np.nan_to_num(np.clip(points, levels - tuning.CLIP * noise, levels + tuning.CLIP * noise))
    count, places = seen.sum(axis=1, keepdims=True), np.arange(2 * tuning.NEARBY) * seen
    places = (places - places.sum(axis=1, keepdims=True) / count) * seen
    line = calm.sum(axis=1, keepdims=True) / count + places * (places * calm).sum(axis=1, keepdims=True) / (
        places**2
    ).sum(axis=1, keepdims=True)
    scatter = np.maximum(column_spread((points - levels).T), column_quantile(noise.T, 0.5))
    return flat - stepped, misfit(line) - stepped, np.abs(after - before) / scatter
