"""Replay a history in order, and judge each run by what was known when it was posted.

All that it knows is in `Replay`, which is plain data, so it can stop at any event and go on later.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from speedstats.stats import rules, tuning
from speedstats.stats.arrays import Floats, Mask, widened
from speedstats.stats.baseline import Baseline, Extremes, nearest_level, other_level, own_baseline
from speedstats.stats.evidence import Sample
from speedstats.stats.interface import (
    DAY,
    ENVIRONMENT,
    JUDGEMENT,
    NO_BASELINE,
    REGRESSED,
    SUSPECT,
    UNCHANGED,
    JobRun,
    Origin,
)
from speedstats.stats.job import JobState

_IDLE_DAYS = 30  # after which a patch's runs are forgotten


@dataclass(frozen=True)
class JudgedRun:
    """What is remembered of a run until its patch is merged."""

    key: int
    job: str
    at: float
    known: Mask
    sample: Sample
    judgement: rules.Judgement

    @property
    def is_disturbed(self) -> bool:
        return ENVIRONMENT in self.judgement.verdicts


@dataclass
class Line:
    """The jobs that measure one suite on one branch."""

    measured: Floats  # how many merges there were when any of them last measured each benchmark
    jobs: dict[str, JobState] = field(default_factory=dict)


@dataclass
class Replay:
    lines: dict[str, dict[str, Line]] = field(default_factory=dict)  # by suite and branch
    merges: dict[str, int] = field(default_factory=dict)  # into each branch
    judged: dict[str, list[JudgedRun]] = field(default_factory=dict)  # by patch, the longest idle first

    def __post_init__(self) -> None:
        self._baselines: dict[object, Baseline | None] = {}  # runs between two merges share theirs

    def post(self, patch: str, branch: str, runs: Sequence[JobRun]) -> list[Floats]:
        """Judge the jobs of one comment, which are replicates of one another. Each gets its JUDGEMENT."""
        self._forget_idle_patches(runs[0].at)
        earlier = remembered = self.judged.pop(patch, [])
        jobs = [self._job(run, branch) for run in runs]
        baselines = [self._baseline(job, run, branch) for job, run in zip(jobs, runs, strict=True)]
        samples = {
            index: _sample(jobs[index], runs[index], baseline)
            for index, baseline in enumerate(baselines)
            if baseline
        }
        answers = [np.full((len(JUDGEMENT), len(run.columns)), np.nan) for run in runs]
        for index, (run, job, baseline) in enumerate(zip(runs, jobs, baselines, strict=True)):
            if not job.paired and not (baseline and baseline.known.all()):
                self._judge_loosely(job, run, branch, answers[index])
            if baseline:
                name, line = f"{run.suite} {run.runner}", self.lines[run.suite][branch]
                siblings = [samples[i] for i in samples if i != index and runs[i].metric == run.metric]
                replicates = _replicates(name, siblings, earlier)
                sample, judgement, origin = _judge(line, job, run, baseline, samples[index], replicates)
                answers[index][:, baseline.known] = _answer(job, run, baseline, sample, judgement, origin)
                surplus = [each.key for each in remembered if each.job == name][: -tuning.REPLICATES - 1]
                remembered = [each for each in remembered if each.key not in surplus]
                remembered.append(JudgedRun(run.key, name, run.at, baseline.known, sample, judgement))
        if remembered:
            self.judged[patch] = remembered
        return answers

    def merge(
        self, patch: str, branch: str, step: int, at: float, last: Sequence[JobRun], earlier: Sequence[JobRun]
    ) -> None:
        """Take the `last` runs of a merged patch as points of its branch.

        If the patch changed nothing, its `earlier` runs show the noise too. They are points as well where no
        merge came after them, or where there are few.
        """
        self.merges[branch] = self.merges.get(branch, 0) + 1
        self._baselines.clear()
        judged = {each.key: each for each in self.judged.pop(patch, [])}
        is_ordinary = not any(each.judgement.confirmed.any() or each.is_disturbed for each in judged.values())
        runs = [*earlier, *last]
        jobs = [self._job(run, branch) for run in runs]
        previous_merges = [max(job.times, default=0) for job in jobs]
        for index, (run, job) in enumerate(zip(runs, jobs, strict=True)):
            is_last, remembered = index >= len(earlier), judged.get(run.key)
            if is_ordinary and not run.only_changes:
                job.learn_from(run)
                job.learner.scores += [remembered.judgement.score] if remembered else []
            if job.paired:
                is_point = is_last and not run.only_changes
            else:
                is_point = is_last or (is_ordinary and run.at > previous_merges[index]) or _is_thin(job, run)
            if is_point:
                self._add_point(job, run, branch, at, remembered, is_last=is_last)
                job.newest[run.columns] = step
            if is_last and job.learner.unlearned:
                job.learner.learn(run.columns)

    def detectable(self, run: JobRun) -> Floats:
        """Give `rules.detectable` for the next run like this one, or NaN where too little is known."""
        job, sizes = self._job(run, ""), np.full((3, len(run.columns)), np.nan)
        known = np.isfinite(job.figures(run)) & (job.learner.runs[run.columns] >= tuning.MEMORY)
        if known.any():
            sizes[:, known] = rules.detectable(own_baseline(job, run, known))
        return sizes

    def _forget_idle_patches(self, now: float) -> None:
        while self.judged:
            longest_idle = next(iter(self.judged))
            if self.judged[longest_idle][-1].at >= now - _IDLE_DAYS * DAY:
                return
            del self.judged[longest_idle]

    def _job(self, run: JobRun, branch: str) -> JobState:
        """Find the run's job. All jobs of a suite have room for every benchmark that any of them has had."""
        lines = self.lines.setdefault(run.suite, {})
        size = max([int(run.columns.max()) + 1, *(len(line.measured) for line in lines.values())])
        for line in (line for line in lines.values() if len(line.measured) < size):
            line.measured = widened(line.measured, size, 0.0)
            for job in line.jobs.values():
                job.widen(size)
        if branch not in lines:
            lines[branch] = Line(np.zeros(size))
        paired = bool(np.isfinite(run.base).any())
        jobs, name = lines[branch].jobs, f"{paired} {run.runner}"
        if name not in jobs:
            jobs[name] = JobState.empty(size, paired=paired)
        return jobs[name]

    def _is_outdated(self, run: JobRun, branch: str) -> Mask:
        """Whether so many merges have lacked each benchmark that any of them may have changed it."""
        merges_since = self.merges.get(branch, 0) - self.lines[run.suite][branch].measured[run.columns]
        return merges_since > tuning.MAX_UNMEASURED_MERGES

    def _baseline(self, job: JobState, run: JobRun, branch: str) -> Baseline | None:
        """Find the run's baseline, or None if no benchmark has enough recent history.

        Until the next merge, the runs of one job and one day that have the same benchmarks share it.
        """
        if job.paired:
            return own_baseline(job, run, np.isfinite(run.base))
        key = id(job), run.at // DAY, run.columns.tobytes(), np.isfinite(run.reference).tobytes()
        if key not in self._baselines:
            known = job.tracker.points[run.columns] >= tuning.MIN_POINTS
            known &= ~job.is_retired(run.columns, run.at) & ~self._is_outdated(run, branch)
            self._baselines[key] = own_baseline(job, run, known) if known.any() else None
        return self._baselines[key]

    def _judge_loosely(self, own: JobState, run: JobRun, branch: str, answer: Floats) -> None:
        """With too little history, fail only what is beyond all that the nearest job with one has shown.

        The level is the job's own if it has any point, and else that nearest job's.
        """
        lines, columns = self.lines[run.suite], run.columns
        elsewhere = [job for name, line in lines.items() if name != branch for job in line.jobs.values()]
        if not (found := nearest_level(run, list(lines[branch].jobs.values()), elsewhere)):
            return
        nearest, its_level = found
        if own.tracker.points[columns].any():
            job, level, origin = own, own.tracker.level[columns], Origin.CURRENT
        else:
            job, level, origin = nearest, its_level[columns], Origin.NEAREST
        extremes = Extremes.of(nearest, columns, own.tracker.latest(columns) - level, timed=run.timed)
        slower, _ = extremes.exceeded(np.nan_to_num(run.score - level))
        if not any(job is each for each in elsewhere):
            slower &= ~self._is_outdated(run, branch)
        verdicts = np.where(slower, REGRESSED, NO_BASELINE)
        rows = verdicts, level, 0, origin, np.nan, np.nan, job.tracker.points[columns], job.newest[columns]
        answer[:] = np.where(np.isfinite(level), np.broadcast_arrays(*rows), np.nan)

    def _add_point(
        self, job: JobState, run: JobRun, branch: str, at: float, judged: JudgedRun | None, *, is_last: bool
    ) -> None:
        moved, confirmed = np.zeros((2, len(run.columns)), dtype=bool)
        if judged:
            moved[judged.known] = ~np.isin(judged.judgement.verdicts, (UNCHANGED, ENVIRONMENT))
            confirmed[judged.known] = judged.judgement.confirmed
        if not run.timed:  # no machine can have moved a count that never varied
            confirmed |= moved & (job.tracker.spikes[:, run.columns].max(axis=0) < tuning.MIN_NOISE)
        stepped = (confirmed | self._is_outdated(run, branch)) & (is_last and not job.paired)
        disturbed = judged is not None and judged.is_disturbed
        job.add_point(run, at, moved=moved | stepped, stepped=stepped, disturbed=disturbed)
        self.lines[run.suite][branch].measured[run.columns] = self.merges[branch]


def _sample(job: JobState, run: JobRun, baseline: Baseline) -> Sample:
    known = baseline.known
    return Sample(run.ids[known], job.figures(run)[known] - baseline.level, baseline.precision)


def _is_thin(job: JobState, run: JobRun) -> bool:
    """Whether most of the run's benchmarks have few points."""
    few = (job.tracker.points[run.columns] < tuning.MEMORY) | job.is_retired(run.columns, run.at)
    return bool(2 * np.count_nonzero(few) > len(few))


def _replicates(job: str, siblings: list[Sample], earlier: Sequence[JudgedRun]) -> list[Sample]:
    """Choose the patch's latest runs in the same job, and as many from other jobs."""
    usable = [each for each in reversed(earlier) if not each.is_disturbed]
    same = [each.sample for each in usable if each.job == job]
    others = siblings + [each.sample for each in usable if each.job != job]
    return same[: tuning.REPLICATES] + others[: tuning.REPLICATES]


def _judge(
    line: Line, job: JobState, run: JobRun, baseline: Baseline, sample: Sample, replicates: list[Sample]
) -> tuple[Sample, rules.Judgement, Origin]:
    """Judge a run against its baseline. Another level of the branch may excuse it, but never fail it."""
    references = run.reference[baseline.known] - baseline.reference
    judgement = rules.judge(sample, references, baseline, replicates)
    if run.only_changes:  # its bot has found these beyond noise already
        judgement.verdicts[(sample.deviations > 0) & (judgement.verdicts == UNCHANGED)] = SUSPECT
    if job.paired:
        return sample, judgement, Origin.BASE
    has_moved = (judgement.verdicts != UNCHANGED).any()
    if has_moved and (other := other_level(job, line.jobs.values(), run, baseline)):
        shift, origin = other
        shifted = replace(sample, deviations=sample.deviations - shift)
        excused = rules.judge(shifted, references, baseline, replicates)
        now, then = sample.deviations - excused.machine, shifted.deviations - excused.machine
        owed_to_the_shift = (excused.verdicts != UNCHANGED) & (now * then < then**2 / 2)
        if not owed_to_the_shift.any():
            return shifted, excused, origin
    return sample, judgement, Origin.CURRENT


def _answer(
    job: JobState, run: JobRun, baseline: Baseline, sample: Sample, judgement: rules.Judgement, origin: Origin
) -> Floats:
    """Fill the rows of JUDGEMENT, for the benchmarks that have a baseline."""
    columns, rows = run.columns[baseline.known], np.empty((len(JUDGEMENT), len(sample.ids)))
    rows[0], rows[1] = judgement.verdicts, run.score[baseline.known] - sample.deviations + judgement.inherited
    rows[2], rows[3] = 0 if baseline.controlled else judgement.machine, origin
    rows[4], rows[5] = baseline.precision.weights**-0.5, baseline.reference
    rows[6], rows[7] = job.tracker.points[columns], job.newest[columns]
    return rows
