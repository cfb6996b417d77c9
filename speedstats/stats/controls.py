"""Measure the move of a group of benchmarks, with the run's other benchmarks as the control.

With P the inverse of the covariance, d the deviations and g a row of ones for the group's members,
generalised least squares gives

    move = gᵀP d / gᵀP g,    with variance  1 / gᵀP g.

P is never formed. By Woodbury's identity it is diag(weights) − U Uᵀ, so the cost is linear in the benchmarks.
"""

from dataclasses import dataclass

import numpy as np

from speedstats.stats.arrays import Floats, Mask

_REWEIGHINGS = 4
_OUTVOTE = 1.5  # times the median move: one spike counts for no more
_NO_CHANCE = 3.0  # standard errors


@dataclass(frozen=True)
class Precision:
    """P. A benchmark of weight zero says nothing, and is no control."""

    weights: Floats
    factors: Floats
    shared: Floats  # U
    diagonal: Floats

    def times(self, deviations: Floats) -> Floats:
        """P d, for one run or a row for each."""
        return self.weights * deviations - deviations @ self.shared @ self.shared.T

    def machine(self, deviations: Floats) -> Floats:
        """The part of each deviation that the shared causes explain: F Fᵀ P d."""
        return self.times(deviations) @ self.factors @ self.factors.T

    def robust_machine(self, deviations: Floats) -> Floats:
        """The same for one run, as if noise were Student's, so that a benchmark that moved has little say."""
        share = np.zeros(len(deviations))
        for _ in range(_REWEIGHINGS):
            trust = np.minimum(_NO_CHANCE**2 / np.maximum((deviations - share) ** 2 * self.weights, 1e-9), 1)
            share = precision_of(self.weights * trust, self.factors).machine(deviations)
        return share

    def information(self, groups: Floats) -> Floats:
        """gᵀP g, for a row g for each group."""
        information: Floats = np.maximum(
            groups @ self.weights - ((groups @ self.shared) ** 2).sum(axis=-1), 1e-12
        )
        return information

    def without(self, benchmarks: Mask) -> "Precision":
        return precision_of(self.weights * ~benchmarks, self.factors)


def precision_of(weights: Floats, factors: Floats) -> Precision:
    """`weights` are the inverses of the benchmarks' own variances."""
    weighted = weights[:, None] * factors
    root = np.linalg.cholesky(np.eye(factors.shape[1]) + factors.T @ weighted)
    shared = weighted @ np.linalg.inv(root).T
    return Precision(weights, factors, shared, np.maximum(weights - (shared**2).sum(axis=1), 1e-12))


def rival_moved_too(subject: Floats, rival: Floats, rival_noise: Floats) -> bool:
    """Whether the rival followed at least half of the subject's move, and not by chance.

    A rival is too noisy to divide by, but several together can vouch for the machine. NaN has no say.
    """
    witnesses = (subject != 0) & np.isfinite(rival) & np.isfinite(rival_noise)
    moves = np.sort(np.abs(subject[witnesses]))
    if not len(moves):
        return False
    limit = _OUTVOTE * moves[(len(moves) - 1) // 2]
    subject = np.clip(subject[witnesses], -limit, limit)
    weights = subject / rival_noise[witnesses] ** 2
    information = weights @ subject
    share = weights @ rival[witnesses] / information
    return bool(share > 0.5 and share * np.sqrt(information) > _NO_CHANCE)
