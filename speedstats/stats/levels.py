"""Follow the level and the noise of many series at once, one point at a time."""

import numpy as np

from speedstats.stats.noise import (
    BEYOND_NOISE,
    MIN_NOISE,
    Floats,
    Ints,
    Mask,
    jump_density,
    noise_of,
    normal_density,
    toward_typical,
)

MIN_POINTS = 4  # fewer give no baseline
THIN = 12  # fewer make a thin baseline

_NOISE_WINDOW = 150
_FAINT = MIN_NOISE / 2  # noise below this is as good as none
_RELEARN_EVERY = 15
_DRIFT = 1 / 80  # variance that a level gains with each point, as a share of the noise's
_ODDS_TO_STEP = 3.0
_ODDS_TO_DOUBT = 0.02


class Levels:
    """A robust Kalman filter for each series, with a rival: the likeliest recent step.

    A point far from the level starts a rival. Later points either refute it, and it was a spike,
    or raise its odds until it replaces the level.
    """

    def __init__(self, size: int) -> None:
        self.count = np.zeros(size, dtype=np.int64)
        self.level = np.full(size, np.nan)
        self.variance = np.zeros(size)  # of the level, not of a point
        self.noise = np.full(size, MIN_NOISE)
        self._rival = np.zeros(size)
        self._rival_variance = np.zeros(size)
        self._rival_odds = np.zeros(size)
        self._first = np.full((MIN_POINTS, size), np.nan)
        self._last = np.full(size, np.nan)
        self._differences = np.full((_NOISE_WINDOW, size), np.nan)
        self._points = self._spikes = self._updates = 0

    @property
    def spike_rate(self) -> float:
        """The share of points that stood out. Starts at 1% and allows for one more in fifty runs."""
        return (self._spikes + 2 + 0.02 * self._updates) / (self._points + 200)

    def spread(self, series: Ints) -> Floats:
        """How far the next point is likely to be from the level."""
        variance: Floats = self.noise[series] ** 2 + self.variance[series]
        return np.sqrt(variance)

    def doubt(self) -> Floats:
        """How far each level may just have stepped; 0 where nothing suggests that it has."""
        return np.where(self._rival_odds > _ODDS_TO_DOUBT, self._rival - self.level, 0)

    def forget(self, series: Ints) -> None:
        self.count[series] = self._rival_odds[series] = 0
        self.level[series] = self._last[series] = np.nan
        self._first[:, series] = self._differences[:, series] = np.nan

    def add(self, series: Ints, values: Floats, step_chance: Floats, spike_chance: float) -> Mask:
        """Take a point for each of `series`, and say which of them stepped."""
        count = self.count[series]
        self._differences[count % _NOISE_WINDOW, series] = values - self._last[series]
        self._last[series] = values
        self.count[series] += 1
        self._updates += 1
        young = count < MIN_POINTS
        grown, stepped = ~young, np.zeros(len(series), dtype=bool)
        stepped[grown] = self._filter(series[grown], values[grown], step_chance[grown], spike_chance)
        if self._updates % _RELEARN_EVERY == 0 or (count < 3 * THIN).any():
            self._learn_noise(series)
        if young.any():
            self._start(series[young], values[young])
        return stepped

    def _learn_noise(self, series: Ints) -> None:
        # Few points often look quieter than they are. This widens as Student's t does in its tails.
        doubt = 1 / np.maximum(self.count[series] - 1, 1)
        noise = toward_typical(noise_of(self._differences[:, series], _FAINT), doubt)
        self.noise[series] = np.maximum((1 + 4 * doubt) * noise, MIN_NOISE)

    def _start(self, series: Ints, values: Floats) -> None:
        self._first[self.count[series] - 1, series] = values
        self.level[series] = np.nanmedian(self._first[:, series], axis=0)
        self.variance[series] = self.noise[series] ** 2 / self.count[series]

    def _filter(self, series: Ints, values: Floats, step_chance: Floats, spike_chance: float) -> Mask:
        noise = self.noise[series]
        level, variance = self.level[series], self.variance[series] + _DRIFT * noise**2
        jump = jump_density(values - level, noise)
        self._points += len(series)
        self._spikes += int((np.abs(values - level) > BEYOND_NOISE * noise).sum())

        spike = spike_chance * jump
        level, variance, fit = _update(level, variance, values, noise, spike)
        # A point that fits neither counts against the rival, or a wrong one could block the right one.
        rival, rival_variance, rival_fit = _update(
            self._rival[series], self._rival_variance[series], values, noise, 0.1 * spike
        )
        odds, fresh_odds = self._rival_odds[series] * rival_fit / fit, step_chance * jump / fit
        fresh = fresh_odds > odds
        odds = np.maximum(odds, fresh_odds)
        rival, rival_variance = np.where(fresh, values, rival), np.where(fresh, noise**2, rival_variance)

        stepped = odds > _ODDS_TO_STEP
        self.level[series] = np.where(stepped, rival, level)
        self.variance[series] = np.where(stepped, rival_variance, variance)
        self._rival[series] = np.where(stepped, level, rival)  # the old level may yet come back
        self._rival_variance[series] = np.where(stepped, variance, rival_variance)
        self._rival_odds[series] = np.where(stepped, 1 / np.maximum(odds, 1), odds)
        return stepped


def _update(
    level: Floats, variance: Floats, values: Floats, noise: Floats, spike: Floats
) -> tuple[Floats, Floats, Floats]:
    """The new level and its variance, and how well the old one foretold the point."""
    total = variance + noise**2
    ordinary = normal_density(values - level, total)
    fit = ordinary + spike
    gain = ordinary / fit * variance / total
    return level + gain * (values - level), variance * (1 - gain), fit
