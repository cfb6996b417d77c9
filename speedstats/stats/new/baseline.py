# ruff: noqa
# mypy: ignore-errors
"""What a run is measured against."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from speedstats.stats.arrays import Floats, Mask
from speedstats.stats.new import tuning
from speedstats.stats.new.groups import Groups, related
from speedstats.stats.new.job import DAY, MACHINE, OWN, REFERENCE, Job
from speedstats.stats.new.model import Origin, Run
from speedstats.stats.new.noise import Precision


@dataclass(frozen=True)
class Limits:
    """The deviations beyond which one run is enough."""

    low: Floats
    high: Floats


@dataclass(frozen=True)
class Baseline:
    known: Mask
    level: Floats
    precision: Precision
    least: Floats
    limits: Limits
    recent: Floats
    reference: Floats
    reference_noise: Floats
    groups: Groups
    information: Floats
    suspect: float
    twice: float
    once: float
    controlled: bool
    facts: Floats


def limits_of(job: Job, run: Run, known: Mask, level: Floats, margin: Floats | float) -> Limits:
    columns = run.columns[known]
    worst = job.worst[:, columns].max(axis=0)
    latest = job.recent[: tuning.RECENT // 2, :, columns]
    latest = latest[:, OWN] + latest[:, MACHINE] - level
    if not run.timed:
        margin = np.where(
            (worst < 1e-6) & (job.points[columns] >= tuning.MIN_POINTS), tuning.MIN_CHANGE, margin
        )
    margin = np.maximum(margin, 1.01 * job.resolution[columns])
    return Limits(
        np.fmin(np.fmin.reduce(latest), -worst) - margin, np.fmax(np.fmax.reduce(latest), worst) + margin
    )


def own_baseline(job: Job, run: Run, known: Mask) -> Baseline:
    columns, precision = run.columns[known], job.precision(run, known)
    level, noise = job.level[columns], precision.weights**-0.5
    if job.paired:
        level = np.where(np.abs(level) > noise, level, 0)
    recent = job.recent[:, :, columns]
    reference = np.where(
        np.isfinite(recent[:, REFERENCE]).any(axis=0), job.levels[REFERENCE, columns], np.nan
    )
    has_reference = bool(np.isfinite(reference).any())
    controlled = has_reference or job.paired
    floor = tuning.SUSPECT_CONTROLLED if controlled else tuning.SUSPECT
    reruns = tuning.RERUNS_CONTROLLED if controlled else tuning.RERUNS
    suspect = max(job.ranked[int((1 - reruns) * len(job.ranked))] if job.ranked else floor, floor)
    young = 0 if "noyoung" in tuning.X else 4 / (1 + len(job.peaks) / 20)
    groups = related(run.batch_sizes[known])
    margin = np.log(tuning.FAR) * (1 + tuning.FEW / np.maximum(job.points[columns], 1))
    return Baseline(
        known,
        level,
        precision,
        least=np.maximum(1.01 * run.resolution[known], tuning.MIN_CHANGE),
        limits=limits_of(job, run, known, level, margin),
        recent=recent[:, OWN] + recent[:, MACHINE] - level,
        reference=reference,
        reference_noise=job.reference_noise[columns],
        groups=groups,
        information=groups.information(precision),
        suspect=suspect,
        twice=suspect + tuning.TWICE * (1 + 2 * job.paired * ("nopairtwice" not in tuning.X)),
        once=young + (tuning.ONCE_WITH_REFERENCE if has_reference else tuning.ONCE),
        controlled=controlled,
        facts=np.array([noise, reference, job.points[columns], job.newest[columns]]),
    )


def other_level(own: Job, jobs: Iterable[Job], run: Run, baseline: Baseline) -> tuple[Floats, Origin] | None:
    columns, since = run.columns[baseline.known], run.opened_at - tuning.STALE_BRANCH_DAYS * DAY
    shifts = []
    for job in jobs:
        for until, past in job.past:
            stale, unmet = until >= since, job is not own and until > own.times[0]
            if stale or unmet:
                step = (job.level - past)[columns]
                step = np.where(step**2 > job.variance[columns], step, 0)
                shifts += [(-step, Origin.EARLIER)] * stale + [(step, Origin.LATER)] * unmet
    if not shifts:
        return None
    rows = (
        run.score[baseline.known] - baseline.level - np.array([0 * columns, *(shift for shift, _ in shifts)])
    )
    squares = (rows * baseline.precision.times(rows)).sum(axis=1)
    misfits = (tuning.FREEDOM + len(columns)) / 2 * np.log1p(squares / tuning.FREEDOM)
    misfits[0] -= tuning.OTHER_LEVEL
    return shifts[best - 1] if (best := int(misfits.argmin())) else None
