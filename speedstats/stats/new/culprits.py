# ruff: noqa
# mypy: ignore-errors
"""Which merge brought a step."""

from dataclasses import dataclass

import numpy as np

from speedstats.stats.arrays import Floats, Ints, Mask, column_quantile, column_spread
from speedstats.stats.new import tuning
from speedstats.stats.new.noise import Precision
from speedstats.stats.new.series import Series
from speedstats.stats.new.steps import Steps


@dataclass(frozen=True)
class Shift:
    """The steps of one job at one place."""

    job: int
    steps: Steps
    sizes: Floats
    evidence: float
    merges: Ints
    by_points: Floats
    by_others: Floats
    by_own: Floats
    same_code: bool


def shift_of(job: int, series: Series, chosen: Ints) -> Shift:
    steps, runs, merged = series.steps[chosen], series.runs, series.merged
    row, (measured, model) = int(steps.row[0]), series.found.models[steps.row[0] // tuning.BLOCK]
    step = np.zeros(len(measured))
    step[steps.column] = series.level[row, steps.column] - series.level[steps.previous, steps.column]
    sizes, step = step[steps.column], step[measured]
    precision = Precision.of(1 / model.variance, model.factors)
    pull, reach = (
        precision.times(step),
        tuning.CLIP * np.sqrt(model.variance + (model.factors**2).sum(axis=1)),
    )

    def shares(deviations: Floats) -> Floats:
        """How much of the step each run shows: 0 is none and 1 is all."""
        deviations = np.clip(
            deviations[:, measured], np.minimum(step, 0) - reach, np.maximum(step, 0) + reach
        )
        seen = np.isfinite(deviations)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where(
                seen @ np.abs(step) > 0, np.nan_to_num(deviations) @ pull / (seen @ (step * pull)), np.nan
            )

    def without_step(rows: Ints) -> Floats:
        level = series.level[rows]
        level[:, steps.column] = series.level[steps.previous, steps.column]
        return level

    first, last = np.where(steps.near < 0, row, steps.near).min(axis=1).max(), steps.near.max(axis=1).min()
    points = np.arange(first, last + 1)
    shown = shares(series.points[points] - without_step(points))
    noise = max(1 / np.sqrt(step @ pull), float(column_spread((shown - (points >= row))[:, None])[0]))
    favour = np.nan_to_num(_log_odds(shown, noise))
    from_here = np.append(favour[::-1].cumsum()[::-1], 0)
    merges = np.arange(min(merged[first] + 1, merged[last]), merged[last] + 1).clip(0)
    by_points = from_here[merged[points].searchsorted(merges)]
    same_code = merged[first] == merged[last] or from_here[1:-1].max() - by_points.max() > tuning.JOIN

    if runs.base is None:
        own = (runs.patch >= merges[0]) & (runs.patch <= merges[-1])
        (others,) = (
            ~runs.on_branch
            & (runs.merged >= merges[0] - 1 - tuning.NEARBY * own)
            & (runs.merged < merges[-1])
        ).nonzero()
        latest = np.maximum(merged.searchsorted(runs.merged[others], side="right") - 1, 0)
        level = without_step(latest)
        level[:, steps.column] += np.where(
            (latest < first)[:, None], series.level[latest][:, steps.column] - level[:, steps.column], 0
        )
        deviations, chance = runs.score[others] - level, tuning.REPEATS
    else:
        (others,) = ((runs.patch >= merges[0]) & (runs.patch <= merges[-1])).nonzero()
        deviations = runs.score[others] - runs.base[others]
        chance = np.where(runs.on_branch[others], 1 - tuning.SPIKES, tuning.REPEATS)
    odds = np.exp(np.nan_to_num(_log_odds(shares(deviations), np.hypot(noise, tuning.UNEVEN))))
    support = np.log(1 - chance + chance * odds)
    after = (runs.merged[others] >= merges[:, None]) & (runs.base is None)
    by_own = ((runs.patch[others] == merges[:, None]) & ~after) @ support
    if runs.base is None:
        by_own = np.maximum(by_own, np.log(1 - tuning.REPEATS))
    return Shift(
        job,
        steps,
        sizes,
        float(series.evidence[chosen].max()),
        merges,
        by_points - by_points.max(),
        after @ support,
        by_own,
        bool(same_code),
    )


def _log_odds(shares: Floats, noise: float) -> Floats:
    without, within = (np.log1p(((shares - share) / noise) ** 2 / tuning.FREEDOM) for share in (0, 1))
    odds: Floats = np.clip((tuning.FREEDOM + 1) / 2 * (without - within), -tuning.MOST_ODDS, tuning.MOST_ODDS)
    return odds
