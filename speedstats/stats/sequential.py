"""Sequential tests on paired runs: whether two versions differ, and where in a range a change began.

One observation is the log ratio of two runs that were made one after the other, so whatever the machine
does slowly cancels out. docs/measuring.md explains both tests.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

# Whether two versions differ. These are held by the simulated runners of tests/stats/test_sequential.py.
MARGIN = 0.10  # a benchmark is unchanged once its interval lies within this share either way
NEGLIGIBLE = 0.02  # a smaller change is none, since two checkouts of the same code can differ by this much
ERROR_RATE = 0.05  # of false alarms, and of false all-clears; it is shared out over benchmarks and looks
SPARE_BENCHMARKS = 2  # the rate is shared among this many more, which pays for the looks at a small suite
LEAST_PAIRS = 3  # fewer say nothing of the noise
LEAST_LEAD = 4  # a change needs this many more pairs for it than against it, as a few can agree by luck
TRIMMED = 0.25  # the share of pairs that is set aside at each end, so that spikes do not move the mean
MOST_BORROWED = 10.0  # degrees of freedom, which a benchmark's variance may borrow from its suite
LEANING = 3.5  # standard errors: a change this far from zero is measured further, even within the margin

# Where a change began. These are held by the simulated ranges of tests/experiments/test_bisecting.py.
END_MARGIN = 0.03  # for the two ends: tighter than MARGIN, since the user has already seen a change
STEP_SIZES = np.linspace(
    0.7, 1.3, 7
)  # what the true step may be, in multiples of the change between the ends
NOISE_SIZES = np.geomspace(0.05, 3, 12)  # and what the noise of one pair may be
NOISE_FREEDOM = 3  # of Student's t, whose heavy tails let later pairs overrule a spike
SURE = 0.99  # the chance from which a commit is named
LEAST_SHARE = 1 / 3  # of the change between the ends, which that commit must show by itself
EVEN_ODDS_DISTANCE = 2  # this near to a broken commit, another is taken to be broken half of the time

Floats = NDArray[np.float64]
Span = tuple[int, int]  # an earlier and a later commit of a range, by position; the good end is 0


@dataclass(frozen=True)
class PairedTest:
    """For each benchmark: its change and 95% interval as log ratios, and what they establish."""

    change: Floats
    low: Floats
    high: Floats
    changed: NDArray[np.bool_]
    within_margin: NDArray[np.bool_]


@dataclass(frozen=True)
class SearchPlan:
    """Where a bisection stands."""

    favourite: Span  # the neighbours, skipped commits aside, between which the change most likely lies
    chance: float  # that it does
    doubt: Span  # holds 95% of the chances
    probe: Span  # the two commits to run next


def paired_test(ratios: Floats, resolution: Floats | float = 0.0, margin: float = MARGIN) -> PairedTest:
    """Tests log ratios, with a row for each pair and a column for each benchmark.

    This is a t-test on the trimmed mean (Tukey and McLaughlin). It may be repeated after every pair, because
    its error rates shrink with the number of pairs so far. With too few pairs, the interval is infinite.
    `resolution` is what the last printed digit is worth, as a share of the figure.
    """
    pairs, benchmarks = ratios.shape
    if pairs < LEAST_PAIRS:
        infinite, never = np.full(benchmarks, np.inf), np.zeros(benchmarks, dtype=bool)
        return PairedTest(ratios.mean(axis=0), -infinite, infinite, never, never)
    trimmed = min(int(pairs * TRIMMED), (pairs - LEAST_PAIRS) // 2)
    kept = np.sort(ratios, axis=0)[trimmed : pairs - trimmed]
    change = kept.mean(axis=0)
    winsorised = np.clip(ratios, kept[0], kept[-1])
    variance, freedom = _moderated_variance(winsorised - winsorised.mean(axis=0), len(kept) - 1)
    rounding_variance = np.square(resolution) / 6  # of the difference of two rounded figures
    error = np.sqrt(np.maximum(variance, rounding_variance) / len(kept))
    size = np.abs(change)

    alarm_rate = ERROR_RATE / (benchmarks + SPARE_BENCHMARKS) / pairs  # any one benchmark can raise an alarm
    is_significant = size > error * _critical_t(alarm_rate, freedom)
    lead = (np.sign(ratios) * np.sign(change)).sum(axis=0)
    changed = is_significant & (size > NEGLIGIBLE) & (lead >= LEAST_LEAD)

    # An all-clear needs every benchmark to pass at one look, so a wide suite is less likely to pass by luck.
    miss_rate = ERROR_RATE * min(1, benchmarks / pairs)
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
    shared_variance = (standardised.mean(axis=1) ** 2).sum() / freedom
    independent_others = 1 / max(shared_variance, 1 / varies.sum()) - 1
    borrowed = min(MOST_BORROWED, 2 / max(true_spread, 1e-9), independent_others * freedom)
    typical = np.median(own[varies]) / (1 - 2 / (9 * freedom)) ** 3  # a chi-square's mean, from its median
    moderated = (freedom * own + borrowed * typical) / (freedom + borrowed)
    return np.where(varies, moderated, 0.0), freedom + borrowed


def _critical_t(chance: float, freedom: float) -> float:
    """Approximates, from above, the size that Student's t exceeds with this chance."""
    z = NormalDist().inv_cdf(chance / 2)
    return math.sqrt(freedom * math.expm1(z**2 / (freedom - 0.5)))


def culprit_chances(commits: int, spans: NDArray[np.int64], ratios: Floats, change: float) -> Floats:
    """Gives each commit of a range its chance of having brought a change of about the given size.

    A row of `spans` is the two commits of a pair. Their log ratio is the step if the culprit lies after the
    one and at or before the other, and else zero. The sizes of the step and of the noise are averaged out.
    """
    steps, noises = change * STEP_SIZES[:, None, None], abs(change) * NOISE_SIZES[:, None]

    def log_likelihood(expected: Floats) -> Floats:
        squares = ((ratios - expected) / noises) ** 2
        density = -(NOISE_FREEDOM + 1) / 2 * np.log1p(squares / NOISE_FREEDOM) - np.log(noises)
        return np.asarray(density.reshape(-1, len(ratios)))

    positions = np.arange(1, commits)
    spanned = (spans[:, :1] < positions) & (positions <= spans[:, 1:])
    evidence = log_likelihood(steps) @ spanned + log_likelihood(0 * steps) @ ~spanned
    weights = np.exp(evidence - evidence.max()).sum(axis=0)
    return np.concatenate([[0.0], weights / weights.sum()])


def plan_search(chances: Floats, skipped: list[int]) -> SearchPlan:
    """Sums up each commit's chance of being the culprit, and chooses the pair that will tell most."""
    usable = np.delete(np.arange(len(chances)), skipped)
    has_change = np.cumsum(chances)[usable]  # the chance that each usable commit already has the change
    best = int(np.diff(has_change).argmax())
    favourite, chance = (int(usable[best]), int(usable[best + 1])), has_change[best + 1] - has_change[best]
    doubt = int(usable[has_change <= 0.025][-1]), int(usable[has_change >= 0.975][0])
    if chance >= 0.5:  # running a favourite against its parent tests it from both sides at once
        return SearchPlan(favourite, chance, doubt, probe=favourite)
    # Otherwise halve the chances, but keep away from skipped commits, since broken ones come in rows.
    distances = np.abs(usable[:, None] - np.array(skipped))
    likely_to_work = (distances / (distances + EVEN_ODDS_DISTANCE)).prod(axis=1)
    midpoint = usable[(np.minimum(has_change, 1 - has_change) * likely_to_work).argmax()]
    return SearchPlan(favourite, chance, doubt, probe=(0, int(midpoint)))
