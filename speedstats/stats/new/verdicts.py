# ruff: noqa
# mypy: ignore-errors
"""The rules that turn evidence into a verdict for each benchmark of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from speedstats.stats.arrays import Floats, Ints, Mask
from speedstats.stats.new import tuning
from speedstats.stats.new.baseline import Baseline
from speedstats.stats.new.evidence import (
    Claim,
    Sample,
    fit_groups,
    likelihood_ratio,
    squares_for,
    strongest,
    surprise,
)
from speedstats.stats.new.model import ENVIRONMENT, IMPROVED, REGRESSED, SUSPECT, UNCHANGED
from speedstats.stats.new.noise import Precision, reference_moved_too

_ROUNDS = 5  # moves in one run


@dataclass
class Ruling:
    codes: Ints
    confirmed: Mask
    machine: Floats
    inherited: Floats
    peak: float = -np.inf


def screening_score(sample: Sample, baseline: Baseline, information: Floats) -> float:
    sums = baseline.groups.sums(sample.precision.times(sample.deviations))
    return float((sums**2 / information / 2 - baseline.groups.cost).max())


def judge(sample: Sample, references: Floats, baseline: Baseline, replicates: Sequence[Sample]) -> Ruling:
    size = len(sample.deviations)
    ruling = Ruling(
        np.full(size, UNCHANGED),
        np.zeros(size, dtype=bool),
        sample.precision.machine_effect(sample.deviations),
        np.zeros(size),
    )
    slower, faster = sample.deviations > baseline.limits.high, sample.deviations < baseline.limits.low
    information, worth_a_look = baseline.information, min(baseline.suspect, baseline.once)
    deviations = sample.deviations
    if (slower | faster).any():
        far = slower | faster
        if reference_moved_too(deviations * far, references, baseline.reference_noise):
            ruling.codes[far] = ENVIRONMENT
        else:
            ruling.codes[slower], ruling.codes[faster] = REGRESSED, IMPROVED
    least = min(worth_a_look, 0.5) if replicates and "noprime" not in tuning.X else worth_a_look
    for _ in range(_ROUNDS):
        if screening_score(sample, baseline, information) < least:
            break
        least = max(worth_a_look, 1)
        claim = strongest(sample, baseline.groups, information, replicates)
        matters = claim.own + max(claim.replicated, 0) > worth_a_look
        share = _own_share(claim, sample.precision, baseline.recent) if matters else 1.0
        if share > 0.15 and claim.move > 0:
            ruling.peak = max(ruling.peak, claim.own)
        if not matters:
            break
        rest = sample.precision.without(claim.members > 0)
        ruling.machine = rest.machine_effect(sample.deviations)
        if share > (0.5 if "oneshare" in tuning.X else 0.15):
            _rule(claim, share, sample, references, baseline, replicates, ruling)
        else:
            ruling.inherited += claim.move * claim.members
        sample, information = replace(sample, precision=rest), baseline.groups.information(rest)
        aside = sample.ids[claim.members > 0]
        replicates = [
            replace(each, precision=each.precision.without(np.isin(each.ids, aside))) for each in replicates
        ]
    if (slower | faster).any():
        ruling.machine = sample.precision.without(slower | faster).machine_effect(deviations)
    return ruling


def detectable(baseline: Baseline) -> Floats:
    count = len(baseline.level)
    squares = squares_for(max(baseline.suspect, baseline.twice / 2) + baseline.groups.cost[:count], count)
    twice = np.maximum(np.sqrt(squares / baseline.precision.diagonal), baseline.least)
    return np.array([baseline.limits.high, np.minimum(twice, baseline.limits.high)])


def _rule(
    claim: Claim,
    share: float,
    sample: Sample,
    references: Floats,
    baseline: Baseline,
    replicates: Sequence[Sample],
    ruling: Ruling,
) -> None:
    X = tuning.X
    sign, members = np.sign(claim.move), claim.members > 0
    own = sign * (sample.deviations - ruling.machine)
    noise = np.sqrt(claim.dispersion / np.maximum(sample.precision.weights, 1e-12))
    scores = own / noise * (own > baseline.least)
    top = int((scores * members).argmax())
    named = members & (scores >= min(tuning.VISIBLE, scores[top])) & (scores > 0)
    if not named.any():
        return
    moved = named | (np.abs(sample.deviations) > tuning.VISIBLE * noise)
    replicated = claim.replicated > tuning.REPLICATED * (1 if sign > 0 or "nofaster" in X else 0.5) and (
        claim.own > -3 or "nodoubt" in X
    )
    twice = replicated and claim.own + claim.replicated > baseline.twice
    if twice and "noagain" not in X:
        again = np.zeros(len(own), dtype=bool)
        for each in replicates:
            theirs = sign * (
                each.deviations
                - each.precision.without(np.isin(each.ids, sample.ids[members])).machine_effect(
                    each.deviations
                )
            )
            _, a, b = np.intersect1d(sample.ids, each.ids, return_indices=True)
            again[a] |= theirs[b] > np.minimum(own[a], abs(claim.move)) / 2
        twice = (named & again).any()
        named = named & again if twice else named
    undecided = ruling.codes == UNCHANGED
    if reference_moved_too(sample.deviations * moved, references, baseline.reference_noise):
        ruling.codes[moved & undecided] = ENVIRONMENT
    elif share > 0.5 and (twice or _is_clear_alone(claim, sample, top, baseline)):
        if "nojoin" not in X:
            named |= (scores > tuning.OUTLIER) & (own > abs(claim.move) / 2)
        ruling.codes[named] = REGRESSED if sign > 0 else IMPROVED
        ruling.confirmed |= named & (twice or baseline.controlled)
    elif sign > 0 and claim.own + replicated * tuning.REPLICATED * ("nolift" not in X) > baseline.suspect:
        ruling.codes[named & undecided] = SUSPECT


def _own_share(claim: Claim, precision: Precision, recent: Floats) -> float:
    if "noinherit" in tuning.X:
        return 1.0
    points = recent[np.isfinite(recent[:, claim.members > 0]).any(axis=1)]
    information, sign = precision.information(claim.members), np.sign(claim.move)
    moves = precision.times(np.where(np.isnan(points), 0, points)) @ claim.members / information
    moves = sign * np.clip(sign * moves, 0, abs(claim.move))
    ratios = likelihood_ratio(moves, 1 / information, claim.move, claim.variance)
    return float(1 / (1 + ratios.cumprod().sum()))


def _is_clear_alone(claim: Claim, sample: Sample, top: int, baseline: Baseline) -> bool:
    X = tuning.X
    needed = baseline.once - (0 if "norefute" in X else 2) * min(claim.replicated, 0)
    if claim.spikeless < needed or claim.members.sum() < 2:
        return False
    size, precision = len(claim.members), sample.precision
    if not baseline.controlled and "noany" not in X:
        if "noonce" in X:
            return False
        precision = Precision.of(precision.weights, np.column_stack([precision.factors, np.ones(size)]))
        fit = fit_groups(replace(sample, precision=precision), claim.members[None])
        if surprise(fit.moves**2 / fit.variances, size)[0] - claim.cost < needed:
            return False
    if "nosecond" in X:
        return True
    fit = fit_groups(
        replace(sample, precision=precision.without(np.arange(size) == top)), claim.members[None]
    )
    return bool(np.sign(claim.move) * fit.moves[0] > tuning.VISIBLE * np.sqrt(fit.variances[0]))
