"""How much a benchmark varies when nothing has changed.

Times are handled as natural logarithms throughout the analysis, so 0.01 is about one per cent.
"""

import statistics

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

MIN_CHANGE = 0.0075  # anything smaller is not worth a person's time, however certain
MIN_NOISE = 0.001  # a series that never varied still cannot vouch for less
BEYOND_NOISE = 4.0  # in units of noise: what one measurement must show to stand out alone

_UPPER_QUARTILE = 1.15  # of the absolute value of a standard normal variable
_OUTLIER = 3.5


def noise_of(differences: Floats, floor: float = MIN_NOISE) -> Floats:
    """One standard deviation for each column, from the differences between successive points.

    A step spoils one difference and a spike two, so both are trimmed away. NaN is no difference.
    """
    sizes = np.sort(np.abs(differences), axis=0)
    counts = np.isfinite(sizes).sum(axis=0)
    quartile = np.take_along_axis(sizes, (np.maximum(counts - 1, 0) * 3 // 4)[None], axis=0)
    kept = sizes <= _OUTLIER * quartile / _UPPER_QUARTILE
    variance = np.where(kept, sizes**2, 0).sum(axis=0) / np.maximum(kept.sum(axis=0), 1) / 2
    noise: Floats = np.maximum(np.sqrt(variance), floor)
    return noise


def toward_typical(noise: Floats, doubt: Floats) -> Floats:
    """Raise the quieter estimates toward the median, as far as chance explains how they differ.

    Among hundreds of short series, some look quiet by luck. `doubt` is the variance of each logarithm.
    """
    logs = np.log(noise)
    weight = doubt / np.maximum(logs.var(), doubt)
    raised: Floats = noise * np.exp(weight * np.maximum(median(logs) - logs, 0))
    return raised


def series_noise(values: Floats) -> float:
    """The noise of one series without gaps."""
    return float(noise_of(np.diff(values)[:, None])[0]) if len(values) > 1 else MIN_NOISE


def median(values: Floats) -> float:
    """For a handful of values, ten times as quick as NumPy's."""
    return float(statistics.median(values.tolist()))


def normal_density(deviation: Floats, variance: Floats | float) -> Floats:
    return np.exp(-0.5 * deviation**2 / variance) / np.sqrt(2 * np.pi * variance)


def jump_density(deviation: Floats, noise: Floats | float) -> Floats:
    """The density of a spike or a step: beyond the noise, no size is likelier than its double."""
    return 0.2 / np.maximum(np.abs(deviation), 3 * noise)


def reference_moved_too(subject: Floats, reference: Floats, reference_noise: Floats) -> bool:
    """Whether the reference followed at least half of the subject's move, and not by chance.

    The reference is too noisy to divide by, but several benchmarks together can vouch for the
    machine. Benchmarks without a reference (NaN) have no say.
    """
    witnesses = (subject != 0) & np.isfinite(reference)
    moves = np.sort(np.abs(subject[witnesses]))
    if not len(moves):
        return False
    limit = 1.5 * moves[(len(moves) - 1) // 2]  # so that one spike cannot outvote the rest
    subject = np.clip(subject[witnesses], -limit, limit)
    weights = subject / reference_noise[witnesses] ** 2
    information = weights @ subject
    share = weights @ reference[witnesses] / information
    return bool(share > 0.5 and share * np.sqrt(information) > 3)
