"""Plain arrays for the statistics: noise, runs, and main lines. A score of 0.01 is one per cent."""

import numpy as np

from speedstats.stats.controls import precision_of
from speedstats.stats.courses import Course, Figures
from speedstats.stats.jobs import Run

SIZE, NOISE = 12, 0.01
UNKNOWN = np.full(SIZE, np.nan)


def noise(runs, *, machine=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, NOISE, (runs, SIZE)) + rng.normal(0, machine, (runs, 1))


def moved(size, *members):
    return size * np.isin(np.arange(SIZE), members)


def precision(machine=0.0):
    return precision_of(np.full(SIZE, NOISE**-2), np.full((SIZE, 1), machine))


def run_of(key, score, *, base=UNKNOWN, spread=UNKNOWN):
    slots, at = np.arange(SIZE), 3600.0 * key
    return Run(
        key=key, line="line", metric="time", job="job", size=SIZE, at=at, opened_at=at, timed=True,
        only_changes=False, paired=base is not UNKNOWN, slots=slots, twins=slots, sizes=UNKNOWN, score=score,
        base=base, rival=UNKNOWN, spread=spread, tick=np.zeros(SIZE),
    )  # fmt: skip


def course_of(scores, merges=None):
    merges = np.arange(len(scores)) if merges is None else merges
    points, branches = Figures(merges, merges, scores), Figures(merges[:0], merges[:0], scores[:0])
    return Course(np.arange(SIZE), UNKNOWN, np.zeros(SIZE), points, np.nan * scores, branches, paired=False)
