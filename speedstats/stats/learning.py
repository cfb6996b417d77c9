"""Learn, run by run, how much a job's figures vary and how much evidence its runs give by chance."""

from dataclasses import dataclass, field

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import NORMAL_MEDIAN, Floats, Ints, column_spread, lower_median, widened
from speedstats.stats.noise import Precision, learn_noise


@dataclass
class NoiseLearner:
    """The last axis of each array has a place for each benchmark."""

    variance: Floats
    factors: Floats  # a row for each cause
    reference_noise: Floats
    runs: Floats  # how many have had each benchmark
    previous: Floats  # the latest figures, and below them the reference's
    differences: list[Floats] = field(default_factory=list)  # of successive runs, so that a step spoils one
    scores: list[float] = field(default_factory=list)  # each ordinary run's evidence for a slowdown
    ranked: list[float] = field(default_factory=list)  # those in order, as of the last learning
    unlearned: int = 0

    @classmethod
    def empty(cls, size: int) -> "NoiseLearner":
        guess, unknown = np.full(size, tuning.FIRST_NOISE), np.full(size, np.nan)
        return cls(guess**2, guess[None], unknown, np.zeros(size), np.array([unknown, unknown]))

    def widen(self, size: int) -> None:
        """Make room for new benchmarks."""
        guess = np.eye(len(self.factors), 1) * tuning.FIRST_NOISE
        self.variance = widened(self.variance, size, tuning.FIRST_NOISE**2)
        self.factors = widened(self.factors, size, guess)
        self.reference_noise = widened(self.reference_noise, size)
        self.runs = widened(self.runs, size, 0.0)
        self.previous = widened(self.previous, size)
        self.differences = [widened(row, size) for row in self.differences]

    def add(self, columns: Ints, figures: Floats, references: Floats) -> None:
        row = np.full(self.previous.shape, np.nan)
        row[0, columns], row[1, columns] = figures, references
        self.differences.append((row - self.previous) / np.sqrt(2))
        self.previous = np.where(np.isnan(row), self.previous, row)
        self.runs[columns] += 1
        self.unlearned += 1

    def learn(self, columns: Ints) -> None:
        """Bring the model up to date, if these benchmarks have had a fifth more runs, or RELEARN."""
        runs = min(len(self.differences), lower_median(self.runs[columns]))
        if self.unlearned < min(tuning.RELEARN, runs / 5):
            return
        del self.differences[: -tuning.WINDOW], self.scores[: -tuning.WINDOW]
        if len(self.differences) > 2 * tuning.MEMORY and self._noise_has_changed():
            del self.differences[: -tuning.MEMORY], self.scores[:]
        rows, references = np.stack(self.differences, axis=1)
        known = np.isfinite(rows).sum(axis=0) >= tuning.MIN_POINTS - 1
        if known.any():
            learned = learn_noise(rows[:, known])
            factors = np.zeros((learned.factors.shape[1] + 1, len(known)))
            # The other benchmarks keep their noise, and share one cause of their own.
            factors[0, ~known] = np.linalg.norm(self.factors[:, ~known], axis=0)
            self.variance[known], factors[1:, known] = learned.variance, learned.factors.T
            self.factors = factors
        known = np.isfinite(references).sum(axis=0) >= tuning.MIN_POINTS - 1
        self.reference_noise[known], self.unlearned = column_spread(references[:, known]), 0
        if len(self.scores) > min(tuning.MEMORY, len(self.ranked)):
            self.ranked = sorted(self.scores)

    def unusual(self, share: float) -> float:
        """The evidence that only this share of the job's ordinary runs pass: a conformal threshold."""
        return self.ranked[int((1 - share) * len(self.ranked) - 1e-9)] if self.ranked else -np.inf

    def _noise_has_changed(self) -> bool:
        """Whether the latest runs have twice the noise that was learned, or a quarter of it."""
        rows = np.array([row[0] for row in self.differences[-tuning.MEMORY :]])
        precision = Precision.of(1 / self.variance, self.factors.T)
        squares = precision.times(np.nan_to_num(rows)) ** 2 / precision.diagonal
        squares = squares[np.isfinite(rows) & (rows != 0)]
        return len(squares) >= tuning.MEMORY and not 1 / 4 < np.sqrt(np.median(squares) / NORMAL_MEDIAN) < 2
