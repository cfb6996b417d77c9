"""What a run is measured against: the base that its job timed, or else the level of the main line."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import MIN_CHANGE, Floats, Mask
from speedstats.stats.controls import Precision, precision_of
from speedstats.stats.groups import Groups, related
from speedstats.stats.jobs import DAY, Job, Run
from speedstats.stats.levels import MIN_POINTS
from speedstats.stats.tuning import Bars

_STALE_BRANCH_DAYS = 5  # a branch may start from a main line this much older than its pull request
_USUAL_SPREAD, _LEAST_SPREAD = 0.02, 0.002


class Level(IntEnum):
    CURRENT = 0
    EARLIER = 1  # one that the main line has left
    LATER = 2  # one that it has reached in another job
    BASE = 3


@dataclass(frozen=True)
class Baseline:
    """Arrays cover the run's benchmarks that `known` picks."""

    known: Mask
    level: Floats
    precision: Precision  # of the deviations from it
    least: Floats  # the smallest deviation that counts
    recent: Floats  # deviations of the latest points of the main line, the newest first
    rival: Floats  # its level
    rival_noise: Floats
    groups: Groups
    information: Floats  # of each of them
    bars: Bars
    controlled: bool  # a rival or a base vouches for the machine
    facts: Floats  # a row for each of the last four of `trials.FINDINGS`

    @property
    def worth_a_look(self) -> float:
        return min(self.bars.suspect, self.bars.once)


def of_main_line(job: Job, run: Run, known: Mask) -> Baseline:
    slots = run.slots[known]
    level = job.level[slots]
    return _baseline(job, run, known, level, job.precision(slots), job.recent[:, slots] - level)


def scale_of(run: Run) -> Floats:
    """Of the job's usual noise. A wide printed spread makes a figure noisier, and its whole table too."""
    logs = np.log(np.maximum(np.nan_to_num(run.spread, nan=_USUAL_SPREAD), _LEAST_SPREAD) / _USUAL_SPREAD)
    scale: Floats = np.exp(
        tuning.SPREAD_POWER * (tuning.TABLE_SHARE * logs.mean() + (1 - tuning.TABLE_SHARE) * logs)
    )
    return scale


def of_base(job: Job, run: Run) -> Baseline:
    known = np.isfinite(run.base)
    slots, scale, noise = run.slots[known], scale_of(run)[known], job.habits.noise
    variance = noise.variance[slots] * scale**2 + run.tick[known] ** 2 / 6  # two roundings
    precision = precision_of(1 / variance, noise.factors[slots] * scale[:, None])
    return _baseline(job, run, known, run.base[known], precision, np.zeros((0, len(slots))))


def _baseline(
    job: Job, run: Run, known: Mask, level: Floats, precision: Precision, recent: Floats
) -> Baseline:
    slots, groups, habits = run.slots[known], related(run.sizes[known]), job.habits
    rivals = slots + 2 * run.size
    rival = np.where(job.levels.count[rivals] >= MIN_POINTS, job.levels.level[rivals], np.nan)
    has_rival = bool(np.isfinite(rival).any())
    usual = tuning.WITH_BASE if run.paired else tuning.WITH_RIVAL if has_rival else tuning.WITH_NEITHER
    raised = max(habits.unusual(usual.reruns) - usual.suspect, 0)
    young = tuning.YOUNG / (1 + len(habits.peaks) / tuning.YOUNG_RUNS)
    bars = replace(
        usual,
        suspect=usual.suspect + raised,
        twice=usual.twice + usual.follows * raised,
        once=usual.once + young,
    )
    controlled = has_rival or run.paired
    facts = np.array([precision.weights**-0.5, rival, job.levels.count[slots], job.newest[slots]])
    return Baseline(
        known, level, precision, np.maximum(run.tick[known], MIN_CHANGE), recent, rival,
        habits.rival_noise[slots], groups, groups.information(precision), bars, controlled, facts,
    )  # fmt: skip


def other_level(own: Job, line: Iterable[Job], run: Run, baseline: Baseline) -> tuple[Floats, Level] | None:
    """The shift to a level that fits the run clearly better, among those that its branch can have.

    A step seen in any job counts, since the code is the same in all: a stale branch lacks it, and a
    runner that is seldom used may not have met it yet.
    """
    slots, since = run.slots[baseline.known], run.opened_at - _STALE_BRANCH_DAYS * DAY
    shifts = []
    for job in line:
        for until, past in job.past:
            stale, unmet = until >= since, job is not own and until > own.times[0]
            if stale or unmet:
                step = (job.level - past)[slots]
                step = np.where(step**2 > job.habits.noise.variance[slots], step, 0)  # the rest only wandered
                shifts += [(-step, Level.EARLIER)] * stale + [(step, Level.LATER)] * unmet
    if not shifts:
        return None
    rows = run.score[baseline.known] - baseline.level - np.array([0 * slots, *(shift for shift, _ in shifts)])
    misfits = (
        (tuning.FREEDOM + len(slots))
        / 2
        * np.log1p((rows * baseline.precision.times(rows)).sum(axis=1) / tuning.FREEDOM)
    )
    misfits[0] -= tuning.OTHER_LEVEL
    return shifts[best - 1] if (best := int(misfits.argmin())) else None
