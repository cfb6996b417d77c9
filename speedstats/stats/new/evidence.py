# ruff: noqa
# mypy: ignore-errors
"""Which group of benchmarks moved in a run, and how strong the evidence is, in log odds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speedstats.stats.arrays import NORMAL_MEDIAN, Floats, Ints
from speedstats.stats.new import tuning
from speedstats.stats.new.groups import Groups, scattered
from speedstats.stats.new.noise import Precision

_SHORTLIST = 4  # groups of each kind


@dataclass(frozen=True)
class Sample:
    """One run's deviations from its baseline."""

    ids: Ints
    deviations: Floats
    precision: Precision


@dataclass(frozen=True)
class GroupFit:
    moves: Floats
    variances: Floats
    dispersion: Floats
    residuals: Floats


@dataclass(frozen=True)
class Claim:
    members: Floats
    move: float
    variance: float
    dispersion: float
    cost: float
    spikeless: float
    own: float
    replicated: float


def strongest(sample: Sample, groups: Groups, information: Floats, replicates: Sequence[Sample]) -> Claim:
    rows, cost = _shortlist(sample, groups, information, replicates[:1])
    fit = fit_groups(sample, rows)
    whole = surprise(fit.moves**2 / fit.variances, len(sample.ids)) - cost
    noise, moves = fit.dispersion[:, None] / sample.precision.diagonal, fit.moves[:, None]
    each = likelihood_ratio(fit.residuals + moves, noise, moves, 0)
    spikeless = np.minimum((rows * np.log(each + tuning.SPIKES)).sum(axis=1) - cost, whole)
    own = spikeless + tuning.SPIKE_WORTH * (whole - spikeless)
    own += np.log(np.minimum(np.abs(fit.moves) / tuning.SMALL + 1e-9, 1))
    replicated = sum((_support(replicate, sample.ids, rows, fit) for replicate in replicates), 0 * own)
    best = (whole + replicated).argmax()
    figures = fit.moves, fit.variances, fit.dispersion, cost, spikeless, own, replicated
    return Claim(rows[best], *(float(figure[best]) for figure in figures))


def _shortlist(
    sample: Sample, groups: Groups, information: Floats, replicates: Sequence[Sample]
) -> tuple[Floats, Floats]:
    precision = sample.precision
    pull = precision.times(sample.deviations)
    scatter = scattered(pull / np.sqrt(precision.diagonal))
    kinds = [(groups, information, pull), (scatter, scatter.information(precision), pull)]
    if "noscatter" in tuning.X:
        kinds.pop()
    kinds += [
        (groups, 2 * information, pull + precision.times(replicate.deviations))
        for replicate in replicates
        if np.array_equal(replicate.ids, sample.ids) and "nojoint" not in tuning.X
    ]
    members, costs = [], []
    for kind, known, pulls in kinds:
        chosen = np.argsort(kind.cost - kind.sums(pulls) ** 2 / known / 2)[:_SHORTLIST]
        members.append(kind.members(chosen, len(pull)))
        costs.append(kind.cost[chosen])
    return np.concatenate(members) * (precision.weights > 0), np.concatenate(costs)


def fit_groups(sample: Sample, rows: Floats) -> GroupFit:
    precision = sample.precision
    information = precision.information(rows)
    moves = rows @ precision.times(sample.deviations) / information
    residuals = precision.times(sample.deviations - moves[:, None] * rows) / precision.diagonal
    squares = residuals**2 / (1 / precision.diagonal + rows * (tuning.UNEVEN * moves[:, None]) ** 2)
    squares = np.sort(squares[:, precision.weights > 0], axis=1)
    count = squares.shape[1] - 1  # one is spent on the move
    typical = (squares[:, (count + 1) // 2] + squares[:, min(count // 2 + 1, count)]) / 2 / NORMAL_MEDIAN
    dispersion = np.maximum((tuning.FREEDOM + count / 2 * typical) / (tuning.FREEDOM + count / 2), 1)
    if "nodisp" in tuning.X:
        dispersion = dispersion * 0 + 1
    return GroupFit(moves, dispersion / information, dispersion, residuals)


def surprise(squares: Floats, size: int) -> Floats:
    freedom = tuning.FREEDOM + size / 2
    return (freedom + 1) / 2 * np.log1p(squares / freedom)


def squares_for(evidence: Floats, size: int) -> Floats:
    freedom = tuning.FREEDOM + size / 2
    return freedom * np.expm1(2 * evidence / (freedom + 1))


def likelihood_ratio(
    moves: Floats, variances: Floats, claimed: Floats | float, doubt: Floats | float
) -> Floats:
    doubt = doubt + (tuning.UNEVEN * claimed) ** 2
    spike = tuning.SPIKES / 2 / np.maximum(np.abs(moves), 3 * np.sqrt(variances))
    return (_density(moves - claimed, variances + doubt) + spike) / (_density(moves, variances) + spike)


def _density(deviations: Floats, variances: Floats) -> Floats:
    density: Floats = (1 + deviations**2 / variances / tuning.FREEDOM) ** (-(tuning.FREEDOM + 1) / 2)
    return density / np.sqrt(variances)


def _support(replicate: Sample, ids: Ints, rows: Floats, claimed: GroupFit) -> Floats:
    if not np.array_equal(ids, replicate.ids):
        _, ours, theirs = np.intersect1d(ids, replicate.ids, return_indices=True)
        shared, rows = rows[:, ours], np.zeros((len(rows), len(replicate.ids)))
        rows[:, theirs] = shared
    rows = rows * (replicate.precision.weights > 0)
    if not rows.any():
        return 0 * claimed.moves
    fit = fit_groups(replicate, rows)
    ratio = likelihood_ratio(fit.moves, fit.variances, claimed.moves, claimed.variances)
    support: Floats = np.log(1 - tuning.REPEATS + tuning.REPEATS * np.where(rows.any(axis=1), ratio, 1))
    return support
