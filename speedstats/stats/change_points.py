"""The detector for one series of any numbers, as `speedstats.change_points`."""

from collections.abc import Iterable

import numpy as np

from ingest.errors import SpeedstatsError
from speedstats.stats import tuning
from speedstats.stats.interface import NO_BASELINE, JobRuns
from speedstats.stats.series import fit_series


def change_points(values: Iterable[float | None]) -> list[int]:
    """The index of the first point after each lasting step.

    Single spikes, slow drift and steps too small to matter are ignored. None and NaN are gaps:
    they are skipped, and indices still count them. Time and memory are linear in the length.
    """
    try:
        series = np.fromiter(values, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise SpeedstatsError(
            f"change_points takes one series of numbers, with None for a gap: {error}."
        ) from error
    present = np.flatnonzero(np.isfinite(series))
    if len(present) < tuning.MIN_POINTS:
        return []
    series = series[present] / (np.abs(series[present]).max() or 1)

    # Timings vary in proportion to their size. Other numbers are taken relative to the range of their level.
    level = np.median([series[:-2], series[1:-1], series[2:]], axis=0)
    if level.min() > 0:
        scores = np.log(np.where(series > 0, series, level.min() / 2))[:, None]
    else:
        scores = series[:, None] / max(np.ptp(level), 1e-9)

    # Each number stands for a run of one commit, in a suite of one benchmark.
    commits = np.arange(len(scores))
    runs = JobRuns(
        ids=np.array([0]),
        timed=True,
        at=np.zeros(len(scores)),
        on_branch=np.ones(len(scores), dtype=bool),
        merged=commits,
        patch=commits,
        score=scores,
        base=None,
        reference=None,
        resolution=np.zeros(scores.shape),
        verdict=np.full(scores.shape, NO_BASELINE),
    )
    # A long series has more chances to step by accident, so the penalty grows as Schwarz's criterion does.
    penalty = max(tuning.PENALTY, tuning.SCHWARZ * float(np.log(len(scores))))
    _, found = fit_series(runs, {}, penalty)
    return [int(at) for at in present[found.steps.row]]
