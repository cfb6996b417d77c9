"""How the benchmarks of a run vary when nothing has changed, each alone and all together.

    deviation = F · causes + own noise,    so the covariance is  diag(variance) + F Fᵀ

The causes are what a run's benchmarks share, above all the machine that it drew. Each is a standard normal
number, drawn anew for each run, and the factors F say how much of it each benchmark feels.
"""

from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import FEW, MIN_NOISE, Floats, Mask, column_quantile, column_spread

_ROUNDS = 3
_ODD_MACHINE = 3.0  # what a run shares counts up to this many ninth deciles, so a second kind of machine does


@dataclass(frozen=True)
class Noise:
    variance: Floats  # of each benchmark's own noise
    factors: Floats  # a row for each benchmark, and a column for each cause

    def updated(self, known: Mask, learned: "Noise") -> "Noise":
        """With the `known` benchmarks as `learned`. The others keep their noise, and share one cause."""
        if known.all():
            return learned
        variance, factors = self.variance.copy(), np.zeros((len(known), learned.factors.shape[1] + 1))
        variance[known], factors[known, 1:] = learned.variance, learned.factors
        factors[~known, 0] = np.sqrt((self.factors[~known] ** 2).sum(axis=1))
        return Noise(variance, factors)


def learn_noise(deviations: Floats) -> Noise:
    """Factor analysis of a row for each run and a column for each benchmark. NaN is not measured.

    It starts from one machine that slows all benchmarks alike. Each round clips the spikes, takes the
    principal components that chance does not explain, and calls the rest each benchmark's own noise.
    """
    # The lower median, since spikes are upward, and of two benchmarks one may have one.
    ordered = np.sort(deviations, axis=1)
    middle = np.nan_to_num(ordered[np.arange(len(ordered)), (np.isfinite(ordered).sum(axis=1) - 1) // 2])
    wild = np.minimum(np.abs(deviations), np.abs(deviations - middle[:, None])) > tuning.WILD * column_spread(
        deviations
    )
    deviations = np.where(wild, np.nan, deviations)
    seen = np.isfinite(deviations)
    counts = np.maximum(seen.sum(axis=0), 1)
    machine = np.nan_to_num(column_quantile(deviations.T, 0.5))
    alone, beside = (column_spread(rows) for rows in (deviations, deviations - machine[:, None]))
    shared = machine[:, None] * (beside <= alone)
    noise = np.maximum(np.minimum(alone, 1.2 * beside), MIN_NOISE)
    for _ in range(_ROUNDS):
        own = np.where(seen, deviations - shared, 0) / noise
        rows = _tamed(shared / noise) + np.clip(own, -tuning.CLIP, tuning.CLIP)
        strengths, directions = _components(rows)
        fitted = (rows @ directions * (1 - 1 / strengths)) @ directions.T
        factors = noise[:, None] * directions * np.sqrt(strengths - 1)
        left = (seen * (rows - fitted) ** 2).sum(axis=0) / np.maximum(counts - len(strengths), 1)
        # A clipped row keeps its whole share of the causes, or it would stay clipped.
        shared = (fitted + ((shared / noise - _tamed(shared / noise)) @ directions) @ directions.T) * noise
        noise = np.maximum(noise * np.sqrt(left + directions**2 @ (1 - 1 / strengths)), MIN_NOISE)
    widened = 1 + FEW / counts
    return Noise((widened * _toward_typical(noise, 1 / counts)) ** 2, widened[:, None] * factors)


def _tamed(shared: Floats) -> Floats:
    sizes = np.sqrt((shared**2).sum(axis=1, keepdims=True))
    tamed: Floats = shared * np.minimum(
        _ODD_MACHINE * column_quantile(sizes, 0.9) / np.maximum(sizes, 1e-9), 1
    )
    return tamed


def _components(rows: Floats) -> tuple[Floats, Floats]:
    """The variances and directions of the principal components beyond the Marchenko–Pastur edge."""
    runs, size = rows.shape
    values, vectors = np.linalg.eigh((rows.T @ rows if size <= runs else rows @ rows.T) / runs)
    kept = np.nonzero(values > (1 + np.sqrt(size / runs)) ** 2)[0][::-1][: min(tuning.FACTORS, runs // 3 + 1)]
    values, vectors = values[kept], vectors[:, kept]
    return values - size / runs, vectors if size <= runs else rows.T @ vectors / np.sqrt(runs * values)


def _toward_typical(noise: Floats, doubt: Floats) -> Floats:
    """Raise the quieter estimates toward the median, as far as chance explains how they differ.

    Among hundreds of short series, some look quiet by luck. `doubt` is the variance of each logarithm.
    """
    logs = np.log(noise)
    weight = doubt / np.maximum(logs.var(), doubt)
    raised: Floats = noise * np.exp(weight * np.maximum(np.median(logs) - logs, 0))
    return raised
