"""Which group of benchmarks moved in a run, and how strong the evidence is, in log odds.

With d the run's deviations from its baseline, P the inverse of their covariance and g a row of ones for the
group's members, generalised least squares gives

    move = gᵀP d / gᵀP g,    with variance  1 / gᵀP g.

So the other benchmarks are the control for the machine. A replicate is another run of the same patch, which
as a rule shows a real change again, and a spike hardly ever.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import NORMAL_MEDIAN, Floats, Ints, Mask
from speedstats.stats.groups import Groups, scattered
from speedstats.stats.noise import Precision, misfit

_SHORTLIST = 4  # groups of each kind that are weighed in full


@dataclass(frozen=True)
class Sample:
    """One run's deviations from its baseline."""

    ids: Ints
    deviations: Floats
    precision: Precision

    def moves(self, groups: Floats) -> tuple[Floats, Floats]:
        """The move of each group, given as a row of ones and zeros, and the variance of that move.

        A run whose median residual is larger than usual is overdispersed, and is trusted that much less.
        """
        precision, information = self.precision, self.precision.information(groups)
        moves = groups @ precision.times(self.deviations) / information
        fitted = moves[:, None] * groups
        residuals = precision.times(self.deviations - fitted) / precision.diagonal
        squares = residuals**2 / (1 / precision.diagonal + (tuning.UNEVEN * fitted) ** 2)
        squares = np.sort(squares[:, precision.weights > 0], axis=1)
        weight = max(squares.shape[1] - 1, 0) / 2
        typical = squares[:, squares.shape[1] // 2] / NORMAL_MEDIAN if weight else 1
        dispersion = (tuning.FREEDOM + weight * typical) / (tuning.FREEDOM + weight)
        return moves, np.maximum(dispersion, 1) / information

    def without(self, ids: Ints) -> "Sample":
        return Sample(self.ids, self.deviations, self.precision.without(np.isin(self.ids, ids)))


@dataclass(frozen=True)
class Claim:
    """That a group of benchmarks moved."""

    members: Mask
    move: float
    variance: float
    penalty: float  # of the group
    evidence: float  # of this run
    support: float  # and what its replicates add


def screening_score(sample: Sample, groups: Groups, information: Floats) -> float:
    """The most evidence that any group would have if noise were normal. It is a quick upper bound."""
    return float(_normal_evidence(sample.precision.times(sample.deviations), groups, information).max())


def _normal_evidence(pull: Floats, groups: Groups, information: Floats) -> Floats:
    return groups.sums(pull) ** 2 / information / 2 - groups.penalty


def strongest_claim(
    sample: Sample, groups: Groups, information: Floats, replicates: Sequence[Sample]
) -> Claim:
    """The group with the most evidence, from the run and its replicates together."""
    precision, size = sample.precision, len(sample.ids)
    pull = precision.times(sample.deviations)
    outliers = scattered(pull / np.sqrt(precision.diagonal))
    shortlists = []
    for kind, known in ((groups, information), (outliers, outliers.information(precision))):
        scores = _normal_evidence(pull, kind, known)
        best = np.argpartition(-scores, min(_SHORTLIST, len(scores) - 1))[:_SHORTLIST]
        shortlists.append((kind.members(best, size) * (precision.weights > 0), kind.penalty[best]))
    rows, penalties = map(np.concatenate, zip(*shortlists, strict=True))

    moves, variances = sample.moves(rows)
    evidence = evidence_of(moves**2 / variances, size) - penalties
    support = sum((_support(each, sample.ids, rows, moves, variances) for each in replicates), 0 * evidence)
    chosen = (evidence + support).argmax()
    evidence += np.log(np.clip(np.abs(moves) / tuning.SMALL, 1e-9, 1))
    figures = moves, variances, penalties, evidence, support
    return Claim(rows[chosen] > 0, *(float(figure[chosen]) for figure in figures))


def evidence_of(squares: Floats, size: int) -> Floats:
    """How ill Student's t fits these squared z-scores. A wide suite knows its noise better."""
    freedom = tuning.FREEDOM + size / 2
    return (freedom + 1) / 2 * np.log1p(squares / freedom)


def squares_for(evidence: Floats, size: int) -> Floats:
    """The inverse of `evidence_of`."""
    freedom = tuning.FREEDOM + size / 2
    return freedom * np.expm1(2 * evidence / (freedom + 1))


def likelihood_ratio(
    seen: Floats, variances: Floats, claimed: Floats | float, doubt: Floats | float
) -> Floats:
    """That what was seen is the claimed move, against no move. Either way it may be a spike of any size."""

    def density(deviations: Floats, variance: Floats) -> Floats:
        return np.exp(-misfit(deviations / np.sqrt(variance))) / np.sqrt(variance)

    spike = tuning.SPIKES / 2 / np.maximum(np.abs(seen), tuning.CLIP * np.sqrt(variances))
    moved = density(seen - claimed, variances + doubt + (tuning.UNEVEN * claimed) ** 2)
    return (moved + spike) / (density(seen, variances) + spike)


def evidence_beyond_spikes(claim: Claim, sample: Sample) -> float:
    """The evidence of a claim if any member may have spiked by itself, so that each can add only a little."""
    precision = sample.precision
    residuals = precision.times(sample.deviations - claim.move * claim.members) / precision.diagonal
    ratios = likelihood_ratio(residuals + claim.move, 1 / precision.diagonal, claim.move, 0)
    whole = evidence_of(np.array(claim.move**2 / claim.variance), len(ratios))
    return float(min(np.log(ratios + tuning.SPIKES)[claim.members].sum(), float(whole))) - claim.penalty


def _support(replicate: Sample, ids: Ints, rows: Floats, moves: Floats, variances: Floats) -> Floats:
    """The log odds that a replicate adds to the move of each group. It may lack some of their members."""
    if not np.array_equal(ids, replicate.ids):
        _, ours, theirs = np.intersect1d(ids, replicate.ids, return_indices=True)
        shared, rows = rows[:, ours], np.zeros((len(rows), len(replicate.ids)))
        rows[:, theirs] = shared
    rows = rows * (replicate.precision.weights > 0)
    ratios = np.where(rows.any(axis=1), likelihood_ratio(*replicate.moves(rows), moves, variances), 1)
    support: Floats = np.log(1 - tuning.REPEATS + tuning.REPEATS * ratios)
    return support
