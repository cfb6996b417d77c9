"""Weigh one run's deviations together: a change of the code, or noise and spikes?

A change moves related benchmarks by a similar share and shows again in the PR's next run.
Spikes hit benchmarks at random, by any amount, once.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from speedstats.stats.noise import MIN_CHANGE, Floats, Mask, jump_density, normal_density

_SIZES = np.geomspace(MIN_CHANGE, 2.0, 18)  # of a change
_SIZE_PRIOR = 1 / (1 + _SIZES / 0.3) / (1 / (1 + _SIZES / 0.3)).sum()
_SIZE_SPREAD = 0.2  # how far the benchmarks of one change differ, as a share of its size
_ANY_SIZE = 0.1  # the chance that a benchmark moves by some other amount altogether
_SHAPES = (0.15, 0.75, 0.1)  # how often a change hits one benchmark, a related group, or any others
_MEMORY = (0.7, 1e4)  # bounds on what earlier runs can say, since any push may change the code
_MAX_GROUPS = 200
_UNSHARED = 0.9  # the part of the noise that is left without the shared wobble


@dataclass(frozen=True, slots=True)
class Evidence:
    """For a change in one direction."""

    ratio: float  # how much likelier the run is with one than without
    shares: Floats  # if it has, the chance that each benchmark is part of it
    memory: Floats  # benchmarks by sizes: the likelihood ratios that the PR's next run starts from


def weigh(deviation: Floats, spread: Floats, spike_rate: float, groups: Mask, memory: Floats) -> Evidence:
    """The evidence for a rise; negate `deviation` for a fall. `groups` is from `related_groups`."""
    deviation, spread = deviation - _shared_wobble(deviation, spread), _UNSHARED * spread
    jump = jump_density(deviation, spread)
    unmoved = normal_density(deviation, spread**2) + spike_rate * jump
    moved = normal_density(deviation[:, None] - _SIZES, spread[:, None] ** 2 + (_SIZE_SPREAD * _SIZES) ** 2)
    exact = (moved + spike_rate * jump[:, None]) / unmoved[:, None] * memory
    ratios = exact + ((deviation > 3 * spread) * _ANY_SIZE * jump / unmoved)[:, None]

    # Hypotheses, each at every size: one benchmark moved, a related group, or any scattering.
    chances = np.array([min(3 / len(deviation), 0.3), 0.7])[:, None, None]
    scattered = 1 - chances + chances * ratios
    fits = np.log(exact), groups @ np.log(ratios), np.log(scattered).sum(axis=1)
    best = max(fit.max() for fit in fits)
    alone, related, scatter = (
        np.exp(fit - best) * (prior / len(fit) * _SIZE_PRIOR)
        for fit, prior in zip(fits, _SHAPES, strict=True)
    )
    total = alone.sum() + related.sum() + scatter.sum()
    shares = alone.sum(axis=1) + related.sum(axis=1) @ groups
    shares += (scatter[:, None] * chances * ratios / scattered).sum(axis=(0, 2))
    return Evidence(float(total * np.exp(min(best, 50))), shares / total, np.clip(exact, *_MEMORY))


def no_memory(benchmarks: int) -> Floats:
    return np.ones((benchmarks, len(_SIZES)))


def _shared_wobble(deviation: Floats, spread: Floats) -> Floats:
    """The part of each deviation that the whole run shares: a machine is a little slow or fast all over."""
    return float(np.clip(deviation / spread, -2, 2).sum()) / (len(deviation) + 8) * spread


def related_groups(benchmarks: pl.DataFrame) -> Mask:
    """Sets of benchmarks that a change tends to hit together: a row for each, a column for each benchmark.

    They share a model, a mode or both, and may be only the small or only the large sizes.
    """
    model, mode = (benchmarks[name].rank("dense").fill_null(0).to_numpy() for name in ("model", "mode"))
    size = benchmarks["batch_size"].fill_null(benchmarks["num_workers"]).fill_null(0).to_numpy()
    kinds = [np.ones(len(size), dtype=bool)]
    for key in (model, mode, model * (mode.max() + 1) + mode):
        values, counts = np.unique(key, return_counts=True)
        kinds += [key == value for value in values[counts > 1]]
    groups = np.unique(kinds, axis=0)
    cuts = [side for cut in np.unique(size)[1:] for side in (size < cut, size >= cut)]
    if cuts and len(groups) * len(cuts) <= _MAX_GROUPS:
        parts = (groups[:, None] & np.array(cuts)).reshape(-1, len(size))
        # Whole kinds are listed again, to weigh as much as all their parts.
        parts = np.unique(parts[parts.any(axis=1)], axis=0)
        groups = np.concatenate([parts, np.repeat(groups, max(len(parts) // len(groups), 1), axis=0)])
    return groups
