"""What a job's ordinary runs are like: their noise, and how much evidence they give by chance."""

from dataclasses import dataclass, field

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import NORMAL_MEDIAN, Floats, Ints, Mask, column_spread
from speedstats.stats.controls import precision_of
from speedstats.stats.covariance import Noise, learn_noise

_FIRST_GUESS = 0.02  # the noise of a benchmark, and of its machine, until some is seen
_SELDOM = 0.1  # the share of runs in which a constant may have changed
_MIN_ROWS = 3  # of one benchmark, to learn its noise
_LATELY = 12  # runs that tell whether the noise has changed
_GROWTH, _MOST_UNLEARNED = 6, 20  # learn again after a sixth more runs, or after this many


@dataclass
class Habits:
    """Arrays have a place for each benchmark of the job."""

    noise: Noise
    rival_noise: Floats
    constant: Mask  # it has not varied
    seen: Ints  # in how many rows
    latest: Floats  # figures, and below them the rival's
    rows: list[Floats] = field(default_factory=list)  # samples of the noise, in the same shape
    peaks: list[float] = field(default_factory=list)  # each run's own evidence for a slowdown
    unlearned: int = 0
    ranked: list[float] = field(default_factory=list)  # those peaks in order, when last there were enough

    @classmethod
    def of(cls, size: int) -> "Habits":
        noise = Noise(np.full(size, _FIRST_GUESS**2), np.full((size, 1), _FIRST_GUESS))
        nothing, unknown = np.zeros(size, dtype=np.int64), np.full((2, size), np.nan)
        return cls(noise, unknown[0].copy(), nothing > 0, nothing, unknown)

    def add(self, slots: Ints, figures: Floats, rivals: Floats, *, paired: bool) -> None:
        """Take an ordinary run. With no base it is set against the one before, so a step spoils one row."""
        row = np.full(self.latest.shape, np.nan)
        row[0, slots], row[1, slots] = figures, rivals
        if not paired:
            row, self.latest = (row - self.latest) / np.sqrt(2), np.where(np.isnan(row), self.latest, row)
        self.rows.append(row)
        self.seen[slots] += 1
        self.unlearned += 1

    def learn(self, slots: Ints) -> None:
        """Bring the noise up to date, if the benchmarks at `slots` have had enough new runs."""
        if self.unlearned < min(min(len(self.rows), self.seen[slots].min()) // _GROWTH + 1, _MOST_UNLEARNED):
            return
        del self.rows[: -tuning.WINDOW], self.peaks[: -tuning.WINDOW]
        rows, rivals = np.stack(self.rows, axis=1)
        if len(rows) > 2 * _LATELY and self._has_changed(rows[-_LATELY:]):
            rows, rivals, self.rows, self.peaks = rows[-_LATELY:], rivals[-_LATELY:], self.rows[-_LATELY:], []
        known = np.isfinite(rows).sum(axis=0) >= _MIN_ROWS
        if known.any():
            self.noise = self.noise.updated(known, learn_noise(rows[:, known]))
            self.constant = known & (
                (np.abs(rows) > 1e-6).sum(axis=0) <= _SELDOM * np.isfinite(rows).sum(axis=0)
            )
        known = np.isfinite(rivals).sum(axis=0) >= _MIN_ROWS
        self.rival_noise, self.unlearned = np.where(known, column_spread(rivals), self.rival_noise), 0
        if len(self.peaks) >= _LATELY:
            self.ranked = sorted(self.peaks)

    def unusual(self, share: float) -> float:
        """The peak that only this share of runs pass."""
        return self.ranked[int((1 - share) * len(self.ranked))] if self.ranked else -np.inf

    def _has_changed(self, rows: Floats) -> bool:
        precision = precision_of(1 / self.noise.variance, self.noise.factors)
        squares = (precision.times(np.nan_to_num(rows)) ** 2 / precision.diagonal)[
            np.isfinite(rows) & (rows != 0)
        ]
        return (
            len(squares) >= _LATELY
            and not 1 / tuning.OTHER_NOISE**2 < np.median(squares) / NORMAL_MEDIAN < tuning.OTHER_NOISE
        )
