"""What a run is measured against, and how much it must differ for each verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, lower_median
from speedstats.stats.groups import Groups, related
from speedstats.stats.interface import DAY, JobRun, Origin
from speedstats.stats.job import JobState
from speedstats.stats.noise import Precision
from speedstats.stats.tracking import REFERENCE

_OVER = 1.01  # so that a move of just one last digit never counts


@dataclass(frozen=True)
class Extremes:
    """The deviations that lie far beyond anything that a job has shown. For those, one run is enough."""

    low: Floats
    high: Floats
    high_for_all: float  # of the median benchmark, since spikes come singly and only a machine slows all

    @classmethod
    def of(cls, job: JobState, columns: Ints, recent: Floats, *, timed: bool) -> "Extremes":
        """`recent` are the deviations of the latest points, the newest first."""
        learner, worst = job.learner, job.tracker.spikes[:, columns].max(axis=0)
        points = np.maximum(job.tracker.points[columns], 1)
        margin = np.log(tuning.FAR) * (1 + 1 / points)
        if timed:  # any benchmark can spike as far as a quarter of them have, in units of its own noise
            noise = np.sqrt(learner.variance[columns] + (learner.factors[:, columns] ** 2).sum(axis=0))
            worst = np.maximum(worst, noise * np.sort(worst / noise)[3 * (len(noise) - 1) // 4])
            if_quiet = np.maximum(np.log(tuning.FAR_IF_QUIET), 2 * tuning.CLEAR * worst)
            margin = np.minimum(margin, if_quiet * (1 + tuning.RELEARN / points))
        else:  # a count that has never varied needs no margin
            margin[(worst < tuning.MIN_NOISE) & (points >= tuning.MIN_POINTS)] = tuning.MIN_CHANGE
        margin = np.maximum(margin, _OVER * job.resolution[columns])
        # The very latest points may be spikes or a step: it is too soon to tell.
        unsettled = recent[: tuning.RECENT // 2]
        lowest, highest = np.fmin.reduce(unsettled), np.fmax.reduce(unsettled)
        slowest = max(*job.tracker.slow_machines, lower_median(highest))
        return cls(np.fmin(lowest, -worst) - margin, np.fmax(highest, worst) + margin, slowest + margin.max())

    def exceeded(self, deviations: Floats) -> tuple[Mask, Mask]:
        """Which benchmarks are far slower, and which far faster."""
        slower = deviations > self.high
        if deviations.max() > self.high_for_all and lower_median(deviations) > self.high_for_all:
            slower |= deviations > self.high_for_all
        return slower, deviations < self.low


@dataclass(frozen=True)
class Baseline:
    """Arrays cover those of a run's benchmarks that `known` picks."""

    known: Mask
    level: Floats
    precision: Precision  # of the deviations from it
    least: Floats  # the smallest deviation that counts
    extremes: Extremes
    recent: Floats  # the deviations of the latest points, the newest first
    reference: Floats  # its level
    reference_noise: Floats
    groups: Groups
    information: Floats  # of each of them
    suspect: float  # the evidence that this verdict needs
    alone: float  # and that confirms a move of several benchmarks with no replicate
    controlled: bool  # a base or a reference vouches for the machine

    @property
    def worth_a_look(self) -> float:
        """The evidence below which every verdict is `unchanged`."""
        return min(self.suspect, self.alone, tuning.ALONE)


def own_baseline(job: JobState, run: JobRun, known: Mask) -> Baseline:
    """The level of the run's own job."""
    columns, precision = run.columns[known], job.precision(run, known)
    level, reference = job.tracker.level[columns], job.tracker.parts[REFERENCE, columns]
    if job.paired:  # a bias counts once it stands out of the noise
        level = np.where(level**2 * precision.weights > 1, level, 0)
    has_reference = bool(np.isfinite(reference + run.reference[known]).any())
    controlled = has_reference or job.paired
    if controlled:
        suspect = max(tuning.SUSPECT_WITH_CONTROL, job.learner.unusual(tuning.RERUNS / 2))
        alone = tuning.ALONE_WITH_REFERENCE if has_reference else tuning.ALONE
    else:
        suspect = max(tuning.SUSPECT, job.learner.unusual(tuning.RERUNS))
        alone = tuning.ALONE + max(job.learner.unusual(0), 0)
    recent, groups = job.tracker.latest(columns) - level, related(run.batch_sizes[known])
    resolution = run.resolution[known] if job.paired else job.resolution[columns]
    return Baseline(
        known=known,
        level=level,
        precision=precision,
        least=np.maximum(_OVER * resolution, tuning.MIN_CHANGE),
        extremes=Extremes.of(job, columns, recent, timed=run.timed),
        recent=recent,
        reference=reference,
        reference_noise=job.learner.reference_noise[columns],
        groups=groups,
        information=groups.information(precision),
        suspect=suspect,
        alone=alone,
        controlled=controlled,
    )


def other_level(
    own: JobState, jobs: Iterable[JobState], run: JobRun, baseline: Baseline
) -> tuple[Floats, Origin] | None:
    """If the run fits an earlier or a later level of its branch clearly better, return the shift to it.

    A step in any job of the branch counts, since the code is the same in all: a stale branch lacks that
    step, and a runner that is seldom used may not have met it yet.
    """
    columns, since = run.columns[baseline.known], run.opened_at - tuning.STALE_BRANCH_DAYS * DAY
    options = [(np.zeros(len(columns)), Origin.CURRENT)]
    for job in jobs:
        for until, past in job.past:
            is_stale, is_unmet = until >= since, job is not own and until > own.times[0]
            if is_stale or is_unmet:
                step = (job.tracker.level - past)[columns]
                step = np.where(step**2 > job.learner.variance[columns], step, 0)  # the rest only wandered
                if is_stale:
                    options.append((-step, Origin.EARLIER))
                if is_unmet:
                    options.append((step, Origin.LATER))
    deviations = run.score[baseline.known] - baseline.level - np.array([shift for shift, _ in options])
    squares = (deviations * baseline.precision.times(deviations)).sum(axis=1)
    misfits = (tuning.FREEDOM + len(columns)) / 2 * np.log1p(squares / tuning.FREEDOM)
    misfits[0] -= tuning.OTHER_LEVEL
    return options[best] if (best := int(misfits.argmin())) else None


def nearest_level(
    run: JobRun, same_branch: Sequence[JobState], other_branches: Sequence[JobState]
) -> tuple[JobState, Floats] | None:
    """The job, and the level of it, that is most like a run. Jobs with enough history come first.

    Another branch offers its earlier levels too, since the run's branch may have left it back then.
    """
    options = [(job, job.tracker.level) for job in (*same_branch, *other_branches)]
    options += [(job, level) for job in other_branches for _, level in job.past]

    def distance(option: tuple[JobState, Floats]) -> tuple[bool, float]:
        job, level = option
        is_young = job.tracker.points[run.columns].max() < tuning.MIN_POINTS
        return bool(is_young), float(np.nanmean(np.abs(run.score - level[run.columns])))

    usable = [
        (job, level) for job, level in options if not job.paired and np.isfinite(level[run.columns]).any()
    ]
    return min(usable, key=distance, default=None)
