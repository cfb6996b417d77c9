"""The rules that turn a run's evidence into a verdict for each of its benchmarks.

- `regressed`, `improved`: it is far beyond anything that the job has shown, or a replicate bears the move
  out, or several benchmarks show it too clearly for spikes.
- `suspect`: it is slower, with more evidence than all but a few ordinary runs give, or in several benchmarks
  and too clearly for spikes.
- `environment`: the reference moved too.
- `unchanged`: anything else, which includes a move that the latest merges show as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask
from speedstats.stats.baseline import Baseline
from speedstats.stats.evidence import (
    Claim,
    Sample,
    evidence_beyond_spikes,
    likelihood_ratio,
    screening_score,
    squares_for,
    strongest_claim,
)
from speedstats.stats.interface import ENVIRONMENT, IMPROVED, REGRESSED, SUSPECT, UNCHANGED
from speedstats.stats.noise import reference_moved_too

_MOST_CLAIMS = 5  # about one run


@dataclass
class Judgement:
    """Arrays have a place for each benchmark that has a baseline."""

    verdicts: Ints
    confirmed: Mask  # it moved, on more evidence than one figure from an unknown machine
    machine: Floats  # the share of its deviation that is the machine effect
    inherited: Floats  # and that the latest merges brought
    score: float = -np.inf  # the run's evidence for a slowdown


def judge(sample: Sample, references: Floats, baseline: Baseline, replicates: Sequence[Sample]) -> Judgement:
    """Take the strongest claim, rule on it, set its benchmarks aside, and look again.

    `references` are the reference's deviations from its level.
    """
    size, deviations, precision = len(sample.ids), sample.deviations, sample.precision
    machine = precision.machine_effect(deviations)
    judgement = Judgement(np.full(size, UNCHANGED), np.zeros(size, dtype=bool), machine, np.zeros(size))
    information, worth_a_look = baseline.information, baseline.worth_a_look
    for _ in range(_MOST_CLAIMS):
        if screening_score(sample, baseline.groups, information) < worth_a_look:
            break
        claim = strongest_claim(sample, baseline.groups, information, replicates)
        matters = claim.evidence + max(claim.support, 0) > worth_a_look
        is_own = not matters or not _is_inherited(claim, sample, baseline.recent)
        if is_own and claim.move > 0:
            judgement.score = max(judgement.score, claim.evidence)
        if not matters:
            break
        members = sample.ids[claim.members]
        rest, replicates = sample.without(members), [each.without(members) for each in replicates]
        judgement.machine = rest.precision.machine_effect(deviations)
        if is_own:
            _rule_on(claim, sample, references, baseline, replicates, judgement)
        else:
            judgement.inherited += claim.move * claim.members
        sample, information = rest, baseline.groups.information(rest.precision)

    slower, faster = baseline.extremes.exceeded(deviations)
    if (far := slower | faster).any():
        judgement.verdicts[slower], judgement.verdicts[faster] = REGRESSED, IMPROVED
        judgement.inherited[far] = 0
        judgement.machine = sample.precision.without(far).machine_effect(deviations)
        if reference_moved_too(deviations * far, references, baseline.reference_noise):
            judgement.verdicts[far] = ENVIRONMENT
    return judgement


def detectable(baseline: Baseline) -> Floats:
    """Give three rows: each benchmark's noise, and the rise that one run confirms, and that two do."""
    count, in_one = len(baseline.level), baseline.extremes.high
    evidence = max(tuning.TWICE, baseline.worth_a_look - tuning.REPLICATED)
    squares = squares_for(evidence + baseline.groups.penalty[:count], count)
    in_two = np.maximum(np.sqrt(squares / baseline.precision.diagonal), baseline.least)
    return np.array([baseline.precision.weights**-0.5, in_one, np.minimum(in_two, in_one)])


def _rule_on(
    claim: Claim,
    sample: Sample,
    references: Floats,
    baseline: Baseline,
    replicates: Sequence[Sample],
    judgement: Judgement,
) -> None:
    """Name the members that show the claim, and give them its verdict. The `replicates` leave them out."""
    sign, root_weights = np.sign(claim.move), np.sqrt(sample.precision.weights)
    own = sign * (sample.deviations - judgement.machine)
    z_scores = own * root_weights * (own > baseline.least) * claim.members
    named = (z_scores >= min(tuning.VISIBLE, z_scores.max())) & (z_scores > 0)
    if not named.any():
        return
    undecided = judgement.verdicts == UNCHANGED
    moved = named | (np.abs(sample.deviations) * root_weights > tuning.VISIBLE)
    if reference_moved_too(sample.deviations * moved, references, baseline.reference_noise):
        judgement.verdicts[moved & undecided] = ENVIRONMENT
        return
    twice = np.zeros_like(named)
    least_support = (
        tuning.REPLICATED if sign > 0 else tuning.REPLICATED / 2
    )  # a false `improved` fails nothing
    if claim.support > least_support and claim.evidence + claim.support > tuning.TWICE:
        twice = named & _shown_again(sample.ids, sign, np.minimum(own, abs(claim.move)) / 2, replicates)
    needed = baseline.alone - 2 * min(claim.support, 0)  # replicates that lack the move count double
    together = evidence_beyond_spikes(claim, sample) if named.sum() > 1 else -np.inf
    alone = together > needed
    if alone or twice.any():
        judgement.verdicts[named if alone else twice] = REGRESSED if sign > 0 else IMPROVED
        judgement.confirmed |= named if alone and baseline.controlled else twice
    elif sign > 0 and (claim.evidence > baseline.suspect or together > tuning.ALONE):
        judgement.verdicts[named & undecided] = SUSPECT


def _shown_again(ids: Ints, sign: float, least: Floats, replicates: Sequence[Sample]) -> Mask:
    """Whether each benchmark moved by `least` in some replicate too."""
    shown = np.zeros(len(ids), dtype=bool)
    for replicate in replicates:
        own = replicate.deviations - replicate.precision.machine_effect(replicate.deviations)
        _, ours, theirs = np.intersect1d(ids, replicate.ids, return_indices=True)
        shown[ours] |= sign * own[theirs] > least[ours]
    return shown


def _is_inherited(claim: Claim, sample: Sample, recent: Floats) -> bool:
    """Whether it is likelier that one of the latest merges brought the move than that this patch did."""
    points = np.nan_to_num(recent[np.isfinite(recent[:, claim.members]).any(axis=1)])
    moves = sample.precision.times(points) @ claim.members * claim.variance
    moves = moves.clip(min(claim.move, 0), max(claim.move, 0))
    ratios = likelihood_ratio(moves, np.array(claim.variance), claim.move, claim.variance)
    return bool(ratios.cumprod().sum() > 1)
