"""The rules that turn evidence into a verdict for each benchmark of a run.

- `suspect`: it is slower, with more evidence than all but a few ordinary runs give.
- `regressed`, `improved`: another run of the patch bears that out, or the run is clear enough alone.
- `environment`: the rival moved too.
- `unchanged`: anything else, which includes a move that the latest merges show as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints
from speedstats.stats.baselines import Baseline
from speedstats.stats.controls import Precision, precision_of, rival_moved_too
from speedstats.stats.evidence import Claim, Sample, fit_of, shows, squares_for, strongest, surprise

NO_BASELINE, UNCHANGED, REGRESSED, IMPROVED, SUSPECT, ENVIRONMENT = range(6)

_ROUNDS = 5  # moves in one run
_VISIBLE = 2.0  # in units of noise: what a member of a group must show to be named
_JOINS = 4.0  # and what any other benchmark must
_DOUBTED = -3.0  # no witness convicts a run with less evidence of its own


@dataclass
class Outcome:
    codes: Ints
    machine: Floats  # the share of each deviation that is this job's machine
    inherited: Floats  # and that the latest merges brought
    peak: float = -np.inf  # the run's own evidence for a slowdown


def loudness(sample: Sample, baseline: Baseline, information: Floats) -> float:
    """The run's own evidence if noise were normal, which is quick to get and seldom less."""
    sums = baseline.groups.sums(sample.precision.times(sample.deviations))
    return float((sums**2 / information / 2 - baseline.groups.cost).max())


def quiet(sample: Sample) -> Outcome:
    size = len(sample.deviations)
    return Outcome(np.full(size, UNCHANGED), sample.precision.machine(sample.deviations), np.zeros(size))


def judge(sample: Sample, rivals: Floats, baseline: Baseline, witnesses: Sequence[Sample]) -> Outcome:
    """Take the strongest claim, rule on it, set its benchmarks aside, and look again."""
    outcome, information = quiet(sample), baseline.information
    for _ in range(_ROUNDS):
        claim = strongest(sample, baseline.groups, information, witnesses)
        matters = max(claim.own, claim.evidence) > baseline.worth_a_look
        share = _own_share(claim, sample.precision, baseline.recent) if matters else 1.0
        if share > tuning.BLAMED and claim.move > 0:
            outcome.peak = max(outcome.peak, claim.own)
        if not matters:
            break
        rest = sample.precision.without(claim.members > 0)
        outcome.machine = rest.machine(sample.deviations)
        if share > tuning.BLAMED:
            _rule(claim, share, sample, rivals, baseline, outcome)
        else:
            outcome.inherited += claim.move * claim.members
        sample, information = replace(sample, precision=rest), baseline.groups.information(rest)
        if loudness(sample, baseline, information) < max(baseline.worth_a_look, 1):
            break
        aside = sample.twins[claim.members > 0]
        witnesses = [replace(w, precision=w.precision.without(np.isin(w.twins, aside))) for w in witnesses]
    return outcome


def detectable(baseline: Baseline) -> Floats:
    """The move of each benchmark that just convicts in one run, and below it in two."""
    count, bars = len(baseline.level), baseline.bars
    evidence = np.array([[max(bars.once, bars.twice)], [max(bars.suspect, bars.twice / 2)]])
    squares = squares_for(evidence + baseline.groups.cost[:count], count)
    return np.maximum(np.sqrt(squares / baseline.precision.diagonal), baseline.least)


def _rule(
    claim: Claim, share: float, sample: Sample, rivals: Floats, baseline: Baseline, outcome: Outcome
) -> None:
    sign, members, bars = np.sign(claim.move), claim.members > 0, baseline.bars
    own = sign * (sample.deviations - outcome.machine)
    noise = np.sqrt(claim.restless / np.maximum(sample.precision.weights, 1e-12))
    scores = own / noise * (own > baseline.least)
    top = int((scores * members).argmax())
    named = members & (scores >= min(_VISIBLE, scores[top])) & (scores > 0)
    if not named.any():
        return
    moved = named | (np.abs(sample.deviations) > _VISIBLE * noise)
    witness = bars.witness if sign > 0 else bars.witness * tuning.IF_FASTER
    seen_before = claim.witnessed > witness and claim.own > _DOUBTED
    borne_out = seen_before and claim.evidence > bars.twice
    if rival_moved_too(sample.deviations * moved, rivals, baseline.rival_noise):
        outcome.codes[moved & (outcome.codes == UNCHANGED)] = ENVIRONMENT
    elif share > tuning.CONVICTED and (borne_out or _is_clear_alone(claim, sample, top, baseline)):
        named |= (scores > _JOINS) & (own > abs(claim.move) / 2)
        outcome.codes[named] = REGRESSED if sign > 0 else IMPROVED
    elif sign > 0 and claim.own + seen_before * bars.witness > bars.suspect:
        outcome.codes[named & (outcome.codes == UNCHANGED)] = SUSPECT


def _own_share(claim: Claim, precision: Precision, recent: Floats) -> float:
    """The chance that this patch brought the move, and not one of the latest merges."""
    points = recent[np.isfinite(recent[:, claim.members > 0]).any(axis=1)]
    information, sign = precision.information(claim.members), np.sign(claim.move)
    moves = precision.times(np.where(np.isnan(points), 0, points)) @ claim.members / information
    moves = sign * np.clip(sign * moves, 0, abs(claim.move))
    ratios = shows(moves, 1 / information, claim.move, claim.variance)
    return float(1 / (1 + ratios.cumprod().sum()))


def _is_clear_alone(claim: Claim, sample: Sample, top: int, baseline: Baseline) -> bool:
    """Whether neither a spike nor the machine explains it. With no control, any machine is possible."""
    needed = baseline.bars.once - tuning.REFUTED * min(claim.witnessed, 0)
    if claim.spikeless < needed or claim.members.sum() < 2:
        return False
    size, precision = len(claim.members), sample.precision
    if not baseline.controlled:
        precision = precision_of(precision.weights, np.column_stack([precision.factors, np.ones(size)]))
        fit = fit_of(replace(sample, precision=precision), claim.members[None])
        if surprise(fit.moves**2 / fit.variances, size)[0] - claim.cost < needed:
            return False
    fit = fit_of(replace(sample, precision=precision.without(np.arange(size) == top)), claim.members[None])
    return bool(np.sign(claim.move) * fit.moves[0] > tuning.SECONDED * np.sqrt(fit.variances[0]))
