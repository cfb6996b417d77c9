"""Which group of benchmarks moved in a run, and how strong the evidence is, in log odds.

    evidence = own + Σ witnesses

`own` is how ill Student's t fits the group's move if nothing changed, less the group's cost. What single
spikes could explain counts for little. A witness is another run of the same patch, which as a rule shows a
real change again, and a spike hardly ever.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import NORMAL_MEDIAN, Floats, Ints, spike_density, t_density
from speedstats.stats.controls import Precision
from speedstats.stats.groups import Groups, scattered

_SHORTLIST = 4  # groups of each kind


@dataclass(frozen=True)
class Sample:
    """One run's deviations from its baseline."""

    twins: Ints  # what each benchmark is, whatever job measures it
    deviations: Floats
    precision: Precision


@dataclass(frozen=True)
class Fit:
    """Arrays have a row for each of some groups."""

    moves: Floats
    variances: Floats  # of those
    restless: Floats  # the variance of the run's noise apart from the move, in units of the usual
    left: Floats  # each benchmark's deviation from what the move and the other benchmarks predict


@dataclass(frozen=True)
class Claim:
    """That a group moved."""

    members: Floats  # a one for each
    move: float
    variance: float
    restless: float
    cost: float
    spikeless: float  # the evidence of this run that spikes cannot explain
    own: float  # all its evidence
    witnessed: float  # and what the witnesses add

    @property
    def evidence(self) -> float:
        return self.own + self.witnessed


def strongest(sample: Sample, groups: Groups, information: Floats, witnesses: Sequence[Sample]) -> Claim:
    """The claim with the most evidence. The closest witness comes first."""
    rows, cost = shortlist(sample, groups, information, witnesses[:1])
    fit = fit_of(sample, rows)
    whole = surprise(fit.moves**2 / fit.variances, len(sample.twins)) - cost
    noise, moves = fit.restless[:, None] / sample.precision.diagonal, fit.moves[:, None]
    doubt = (tuning.UNEVEN * moves) ** 2
    each = _odds(fit.left + moves, noise, moves, doubt, tuning.MEMBER_FREEDOM, tuning.MEMBER_SPIKES)
    spikeless = np.minimum((rows * np.log(each + tuning.UNMOVED)).sum(axis=1) - cost, whole)
    own = spikeless + tuning.SPIKE_WORTH * (whole - spikeless)
    own += np.log(np.minimum(np.abs(fit.moves) / tuning.SMALL + 1e-9, 1))
    witnessed = sum((_testimony(witness, sample.twins, rows, fit) for witness in witnesses), 0 * own)
    # Not by `own`, which favours a wide group, and so a fall of all the others over a rise of two.
    best = (whole + witnessed).argmax()
    figures = fit.moves, fit.variances, fit.restless, cost, spikeless, own, witnessed
    return Claim(rows[best], *(float(figure[best]) for figure in figures))


def shortlist(
    sample: Sample, groups: Groups, information: Floats, witnesses: Sequence[Sample] = ()
) -> tuple[Floats, Floats]:
    """A row for each of the few groups that fit best, alone or with a witness, and their costs."""
    precision = sample.precision
    pull = precision.times(sample.deviations)
    scatter = scattered(pull / np.sqrt(precision.diagonal))
    kinds = [(groups, information, pull), (scatter, scatter.information(precision), pull)]
    kinds += [
        (groups, 2 * information, pull + precision.times(witness.deviations))
        for witness in witnesses
        if np.array_equal(witness.twins, sample.twins)
    ]
    members, costs = [], []
    for kind, known, pulls in kinds:
        chosen = np.argsort(kind.cost - kind.sums(pulls) ** 2 / known / 2)[:_SHORTLIST]
        members.append(kind.members(chosen, len(pull)))
        costs.append(kind.cost[chosen])
    return np.concatenate(members) * (precision.weights > 0), np.concatenate(costs)


def fit_of(sample: Sample, rows: Floats) -> Fit:
    """A run in which everything is off by more than usual is trusted less."""
    precision = sample.precision
    information = precision.information(rows)
    moves = rows @ precision.times(sample.deviations) / information
    left = precision.times(sample.deviations - moves[:, None] * rows) / precision.diagonal
    squares = left**2 / (1 / precision.diagonal + rows * (tuning.UNEVEN * moves[:, None]) ** 2)
    squares = np.sort(squares[:, precision.weights > 0], axis=1)
    count = squares.shape[1] - 1  # one is spent on the move
    typical = (squares[:, (count + 1) // 2] + squares[:, min(count // 2 + 1, count)]) / 2 / NORMAL_MEDIAN
    restless = np.maximum((tuning.FREEDOM + count / 2 * typical) / (tuning.FREEDOM + count / 2), 1)
    return Fit(moves, restless / information, restless, left)


def surprise(squares: Floats, size: int) -> Floats:
    """Minus the log density of Student's t at these squared scores, from its peak, in a run of `size`."""
    freedom = tuning.FREEDOM + size / 2
    return (freedom + 1) / 2 * np.log1p(squares / freedom)


def squares_for(evidence: Floats, size: int) -> Floats:
    """The inverse of `surprise`."""
    freedom = tuning.FREEDOM + size / 2
    return freedom * np.expm1(2 * evidence / (freedom + 1))


def shows(moves: Floats, variances: Floats, claimed: Floats | float, doubt: Floats | float) -> Floats:
    """The likelihood ratio that another run with these moves has the claimed ones, against none."""
    doubt = doubt + (tuning.REPEAT_ERROR * claimed) ** 2
    return _odds(moves, variances, claimed, doubt, tuning.WITNESS_FREEDOM, tuning.WITNESS_SPIKES)


def _odds(
    moves: Floats,
    variances: Floats,
    claimed: Floats | float,
    doubt: Floats | float,
    freedom: float,
    spikes: float,
) -> Floats:
    spike = spikes * spike_density(moves, 3 * np.sqrt(variances))
    moved, unmoved = (
        t_density(moves - claimed, variances + doubt, freedom),
        t_density(moves, variances, freedom),
    )
    return (moved + spike) / (unmoved + spike)


def _testimony(witness: Sample, twins: Ints, rows: Floats, claimed: Fit) -> Floats:
    if not np.array_equal(twins, witness.twins):
        _, ours, theirs = np.intersect1d(twins, witness.twins, return_indices=True)
        shared, rows = rows[:, ours], np.zeros((len(rows), len(witness.twins)))
        rows[:, theirs] = shared
    rows = rows * (witness.precision.weights > 0)
    if not rows.any():
        return 0 * claimed.moves
    fit = fit_of(witness, rows)
    ratio = np.where(rows.any(axis=1), shows(fit.moves, fit.variances, claimed.moves, claimed.variances), 1)
    testimony: Floats = np.log(1 - tuning.REPEATS + tuning.REPEATS * ratio)
    return testimony
