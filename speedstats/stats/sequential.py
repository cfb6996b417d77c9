"""Sequential tests on paired timings: whether two versions differ, and where in a range a change began.

One observation is the log ratio of two calls that were timed one after the other, so whatever the machine
does slowly cancels out. docs/method.md explains both tests.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

MARGIN = 0.10  # a change is ruled out once its interval lies within this much either way
NEGLIGIBLE = 0.02  # two checkouts of the same code can differ by this much
ERROR_RATE = 0.05  # is shared out over all benchmarks and looks
POOLED_FREEDOM = 10.0  # the most degrees of freedom that a benchmark borrows from its suite
LEANING = 3.5  # standard errors: a change this far from zero is measured further

LEAST_LEAD = 4  # a change needs this many more pairs for it than against it
LEAST_PAIRS = 3

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


@dataclass(frozen=True)
class PairedTest:
    """For each benchmark: its change and 95% interval as log ratios, and what they establish."""

    change: Floats
    low: Floats
    high: Floats
    changed: NDArray[np.bool_]
    within_margin: NDArray[np.bool_]


def paired_test(ratios: Floats, resolution: Floats | float = 0.0, margin: float = MARGIN) -> PairedTest:
    """Tests log ratios, with a row for each of at least three pairs and a column for each benchmark.

    This is a t-test on the trimmed mean (Tukey and McLaughlin), which spikes do not move. It may be repeated
    after every pair, because its error rates shrink with the number of pairs so far.
    `resolution` is what the last printed digit is worth, as a share of the figure.
    """
    pairs, benchmarks = ratios.shape
    trimmed = min(pairs // 4, (pairs - LEAST_PAIRS) // 2)  # at each end
    kept = np.sort(ratios, axis=0)[trimmed : pairs - trimmed]
    change = kept.mean(axis=0)
    winsorised = np.clip(ratios, kept[0], kept[-1])
    variance, freedom = _moderated_variance(winsorised - winsorised.mean(axis=0), len(kept) - 1)
    rounding_variance = np.square(resolution) / 6  # of the difference of two rounded figures
    error = np.sqrt(np.maximum(variance, rounding_variance) / len(kept))

    # Any one benchmark can raise a false alarm. The 2 pays for the looks where there are only a few.
    alarm_rate = ERROR_RATE / (benchmarks + 2) / pairs
    # An all-clear needs them all to pass at one look, so a wide suite has fewer chances to pass by luck.
    miss_rate = ERROR_RATE * min(1, benchmarks / pairs)
    size = np.abs(change)
    # On a runner that flips between two speeds, a few pairs can agree closely by luck.
    lead = (np.sign(ratios) * np.sign(change)).sum(axis=0)
    changed = (size > error * _critical_t(alarm_rate, freedom)) & (size > NEGLIGIBLE) & (lead >= LEAST_LEAD)
    half_width = np.maximum(error * _critical_t(miss_rate, freedom), resolution / 2)
    limit = math.log1p(margin)
    is_leaning = size > np.clip(LEANING * error, NEGLIGIBLE, limit / 2)
    within_margin = (size + half_width < limit) & ~is_leaning & ~changed
    return PairedTest(change, change - half_width, change + half_width, changed, within_margin)


def _moderated_variance(residuals: Floats, freedom: int) -> tuple[Floats, float]:
    """Pulls each benchmark's variance toward the suite's (empirical Bayes), and gives the degrees of freedom.

    A few pairs say little about one benchmark's noise. The suite adds to that as far as its benchmarks are
    equally noisy, and as far as their noise is independent: those that move together repeat one another.
    """
    own = (residuals**2).sum(axis=0) / freedom
    varies = own > 1e-18  # a count that never varies says nothing about the noise of a time
    if varies.sum() < 2:
        return own, freedom
    spread_by_chance = 2 / freedom + 2 / freedom**2 + 4 / (3 * freedom**3)  # of a log variance (trigamma)
    true_spread = np.log(own[varies]).var(ddof=1) - spread_by_chance
    standardised = residuals[:, varies] / np.sqrt(own[varies])
    shared = (standardised.mean(axis=1) ** 2).sum() / freedom
    independent_others = 1 / max(shared, 1 / varies.sum()) - 1
    borrowed = min(POOLED_FREEDOM, 2 / max(true_spread, 1e-9), independent_others * freedom)
    typical = np.median(own[varies]) / (1 - 2 / (9 * freedom)) ** 3  # a chi-square's mean, from its median
    moderated = (freedom * own + borrowed * typical) / (freedom + borrowed)
    return np.where(varies, moderated, 0.0), freedom + borrowed


def _critical_t(chance: float, freedom: float) -> float:
    """Approximates, from above, the size that Student's t exceeds with this chance."""
    z = NormalDist().inv_cdf(chance / 2)
    return math.sqrt(freedom * math.expm1(z**2 / (freedom - 0.5)))


def culprit_chances(commits: int, spans: Ints, ratios: Floats, change: float) -> Floats:
    """Gives each commit of a range its chance of having brought a change of about the given size.

    Commit 0 is the good end. A row of `spans` is an earlier and a later commit, and their log ratio is the
    change if the culprit lies after the one and at or before the other, and else zero. The noise is Student's
    t, so later pairs overrule a spike. Its size, and the exact change, are averaged out over a grid.
    """
    steps = change * np.linspace(0.7, 1.3, 7)[:, None, None]
    noises = abs(change) * np.geomspace(0.05, 3, 12)[:, None]

    def log_likelihood(expected: Floats) -> Floats:
        density = -2 * np.log1p(((ratios - expected) / noises) ** 2 / 3) - np.log(noises)
        return np.asarray(density.reshape(-1, len(ratios)))

    positions = np.arange(1, commits)
    spanned = (spans[:, :1] < positions) & (positions <= spans[:, 1:])
    evidence = log_likelihood(steps) @ spanned + log_likelihood(0 * steps) @ ~spanned
    weights = np.exp(evidence - evidence.max()).sum(axis=0)
    return np.concatenate([[0.0], weights / weights.sum()])
