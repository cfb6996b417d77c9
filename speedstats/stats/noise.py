"""The noise model: how the benchmarks of a run vary when nothing has changed, each alone and all together.

    deviation = F · causes + own noise,    so the covariance is  Σ = diag(variance) + F Fᵀ

This is factor analysis. The causes are what a run's benchmarks share, above all the machine that it drew.
Each is a standard normal number, drawn anew for each run, and the factors F say how much of it each
benchmark feels. F · causes is the run's machine effect.
"""

from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Mask, column_spread, lower_median

_ROUNDS = 3


@dataclass(frozen=True)
class Noise:
    variance: Floats  # of each benchmark's own noise
    factors: Floats  # a row for each benchmark, and a column for each cause


@dataclass(frozen=True)
class Precision:
    """P, the inverse of Σ. A benchmark of weight zero says nothing, and is no control.

    P is never formed. By Woodbury's identity it is diag(weights) − U Uᵀ, so the cost is linear in the
    benchmarks.
    """

    weights: Floats  # the inverses of the benchmarks' own variances
    factors: Floats
    shared: Floats  # U
    diagonal: Floats

    @classmethod
    def of(cls, weights: Floats, factors: Floats) -> "Precision":
        weighted = weights[:, None] * factors
        root = np.linalg.cholesky(np.eye(factors.shape[1]) + factors.T @ weighted)
        shared = weighted @ np.linalg.inv(root).T
        return cls(weights, factors, shared, np.maximum(weights - (shared**2).sum(axis=1), 1e-12))

    def without(self, benchmarks: Mask) -> "Precision":
        return Precision.of(self.weights * ~benchmarks, self.factors) if benchmarks.any() else self

    def times(self, deviations: Floats) -> Floats:
        """P d, for one run or for a row of deviations for each."""
        return self.weights * deviations - deviations @ self.shared @ self.shared.T

    def machine_effect(self, deviations: Floats) -> Floats:
        """The part of each deviation that the shared causes explain: F Fᵀ P d."""
        return self.times(deviations) @ self.factors @ self.factors.T

    def information(self, groups: Floats) -> Floats:
        """gᵀP g, the inverse of the variance of a group's move, for a row g of ones and zeros for each."""
        information: Floats = groups @ self.weights - ((groups @ self.shared) ** 2).sum(axis=-1)
        return np.maximum(information, 1e-12)


def misfit(z: Floats) -> Floats:
    """Minus the log density of Student's t at z, from its peak."""
    return (tuning.FREEDOM + 1) / 2 * np.log1p(z * z / tuning.FREEDOM)


def learn_noise(deviations: Floats) -> Noise:
    """Fit the model to a row for each run and a column for each benchmark, with little say for spikes.

    It starts from one machine that slows all benchmarks alike. Each round winsorises what the causes leave,
    takes the principal components that chance does not explain, and calls the rest own noise.
    """
    seen = np.isfinite(deviations)
    lower_medians = np.sort(deviations)[np.arange(len(seen)), (seen.sum(axis=1) - 1) // 2]
    machine = np.nan_to_num(lower_medians)[:, None]
    # A second kind of machine, drawn by a tenth of the runs, counts in full. A lone odd run does not.
    limit = tuning.CLIP * np.quantile(np.abs(machine), 0.9)
    machine = machine.clip(-limit, limit)
    alone, beside = column_spread(deviations), column_spread(deviations - machine)
    shared, noise = machine * (beside <= alone), np.minimum(alone, beside)
    seen &= np.minimum(np.abs(deviations), np.abs(deviations - machine)) < tuning.OUTLIER * alone
    counts = np.maximum(seen.sum(axis=0), 1)
    for _ in range(_ROUNDS):
        own = np.where(seen, deviations - shared, 0) / noise
        rows = shared / noise + np.clip(own, -tuning.CLIP, tuning.CLIP)
        strengths, directions = _components(rows)
        shrinkage = 1 - 1 / strengths
        fitted = (rows @ directions * shrinkage) @ directions.T
        left = (seen * (rows - fitted) ** 2).sum(axis=0) / np.maximum(counts - len(strengths), 1)
        shared, factors = fitted * noise, noise[:, None] * directions * np.sqrt(strengths - 1)
        noise = np.maximum(noise * np.sqrt(left + directions**2 @ shrinkage), tuning.MIN_NOISE)
    # Of many young benchmarks some have been quiet by luck, so each borrows a run from the median one.
    variance = np.maximum(noise**2, (counts * noise**2 + np.median(noise) ** 2) / (counts + 1))
    # From few runs of many benchmarks, the factors are too rough to rule out a machine that slows all alike.
    if (roughness := 1 - tuning.FEW * len(machine) / len(noise)) > 0:
        factors = np.column_stack([factors, np.full(len(noise), machine.std() * np.sqrt(roughness))])
    widening = 1 + tuning.FEW / counts
    return Noise(widening**2 * variance, widening[:, None] * factors)


def _components(rows: Floats) -> tuple[Floats, Floats]:
    """The variances and directions of the principal components beyond the Marchenko–Pastur edge."""
    runs, size = rows.shape
    values, vectors = np.linalg.eigh((rows.T @ rows if size <= runs else rows @ rows.T) / runs)
    beyond_chance = np.flatnonzero(values > (1 + np.sqrt(size / runs)) ** 2)
    kept = beyond_chance[::-1][: min(tuning.FACTORS, runs // 3 + 1)]
    values, vectors = values[kept], vectors[:, kept]
    return values - size / runs, vectors if size <= runs else rows.T @ vectors / np.sqrt(runs * values)


def robust_machine_effect(deviations: Floats, noise: Noise) -> tuple[Floats, Floats]:
    """The machine effect in each row of deviations, and the variance of that estimate.

    A benchmark that moved by itself has no say (Tukey's biweight). The first round forgives whatever a
    machine could do, and each later one is stricter, so that the fit settles on the benchmarks that agree.
    """
    factors, causes = noise.factors, noise.factors.shape[1]
    products = (factors[:, :, None] * factors[:, None, :]).reshape(len(factors), causes**2)
    weights, deviations = np.isfinite(deviations) / noise.variance, np.nan_to_num(deviations)
    effect = np.zeros(deviations.shape)
    for turn in range(_ROUNDS + 1):
        allowed = tuning.OUTLIER**2 * (noise.variance + (factors**2).sum(axis=1) / 4**turn)
        trusted = weights * np.maximum(1 - (deviations - effect) ** 2 / allowed, 0) ** 2
        covariance = np.linalg.inv(
            np.eye(causes) + (trusted @ products).reshape(len(trusted), causes, causes)
        )
        effect = np.einsum("rjk,rk->rj", covariance, (trusted * deviations) @ factors) @ factors.T
    return effect, covariance.reshape(len(effect), causes**2) @ products.T


def reference_moved_too(subject: Floats, reference: Floats, reference_noise: Floats) -> bool:
    """Whether the reference followed at least half of the subject's move, and not by chance.

    A reference is too noisy to divide by, but several together can vouch for the machine. This is a weighted
    regression of its moves on the subject's, of which none counts for far more than the median.
    """
    usable = (subject != 0) & np.isfinite(reference) & np.isfinite(reference_noise)
    if not usable.any():
        return False
    limit = tuning.FAR * lower_median(np.abs(subject[usable]))
    subject = np.clip(subject[usable], -limit, limit)
    weights = subject / reference_noise[usable] ** 2
    information = weights @ subject
    slope = weights @ reference[usable] / information
    return bool(slope > 0.5 and slope * np.sqrt(information) > tuning.CLEAR)
