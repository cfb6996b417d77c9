# ruff: noqa
# mypy: ignore-errors
"""Replay a history in order, and judge each run by what was known when it was posted.

All that it knows is in `Replay`, which is plain data, so it can stop at any event and go on later.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from speedstats.stats.arrays import Floats, Ints, Mask
from speedstats.stats.new import tuning, verdicts
from speedstats.stats.new.baseline import Baseline, limits_of, other_level, own_baseline
from speedstats.stats.new.evidence import Sample
from speedstats.stats.new.job import DAY, REFERENCE, Job, is_paired, retirement
from speedstats.stats.new.model import (
    ENVIRONMENT,
    IMPROVED,
    JUDGEMENT,
    NO_BASELINE,
    REGRESSED,
    SUSPECT,
    UNCHANGED,
    Origin,
    Run,
)
from speedstats.stats.new.noise import reference_moved_too

_IDLE_DAYS = 30  # after which a patch's runs are forgotten


@dataclass(frozen=True)
class Judged:
    key: int
    job: str
    at: float
    known: Mask
    sample: Sample
    codes: Ints
    confirmed: Mask
    peak: float


@dataclass
class Line:
    measured: Ints
    jobs: dict[str, Job] = field(default_factory=dict)


@dataclass
class Replay:
    lines: dict[str, dict[str, Line]] = field(default_factory=dict)
    merges: dict[str, int] = field(default_factory=dict)
    judged: dict[str, list[Judged]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._baselines: dict[object, Baseline | None] = {}  # runs between two merges share theirs

    def post(self, patch: str, branch: str, runs: Sequence[Run]) -> list[Floats]:
        idle_since = runs[0].at - _IDLE_DAYS * DAY
        while self.judged and self.judged[idle := next(iter(self.judged))][-1].at < idle_since:
            del self.judged[idle]
        earlier = kept = self.judged.pop(patch, [])
        jobs = [self._job(run, branch) for run in runs]
        baselines = [self._baseline(job, run, branch) for job, run in zip(jobs, runs, strict=True)]
        samples = [
            baseline
            and Sample(
                run.ids[baseline.known], job.figures(run)[baseline.known] - baseline.level, baseline.precision
            )
            for job, run, baseline in zip(jobs, runs, baselines, strict=True)
        ]
        answers = []
        for run, job, baseline, sample in zip(runs, jobs, baselines, samples, strict=True):
            answer = np.full((len(JUDGEMENT), len(run.columns)), np.nan)
            answers.append(answer)
            if not (baseline and baseline.known.all()) and not job.paired:
                self._judge_loosely(job, run, branch, answer)
            if baseline and sample:
                name = f"{run.suite} {run.runner}"
                calm = [each for each in reversed(earlier) if ENVIRONMENT not in each.codes]
                siblings = [
                    its
                    for other, its in zip(runs, samples, strict=True)
                    if its and other is not run and other.metric == run.metric
                ]
                same = [each.sample for each in calm if each.job == name]
                others = siblings + [each.sample for each in calm if each.job != name]
                replicates = same[: tuning.REPLICATES] + others[: tuning.REPLICATES]
                references = run.reference[baseline.known] - baseline.reference
                ruling = verdicts.judge(sample, references, baseline, replicates)
                origin = Origin.BASE if job.paired else Origin.CURRENT
                line = self.lines[run.suite][branch]
                if (
                    not job.paired
                    and (ruling.codes != UNCHANGED).any()
                    and (other := other_level(job, line.jobs.values(), run, baseline))
                ):
                    shifted = replace(sample, deviations=sample.deviations - other[0])
                    excused = verdicts.judge(shifted, references, baseline, replicates)
                    now, then = (each.deviations - excused.machine for each in (sample, shifted))
                    if not ((excused.codes != UNCHANGED) & (now * then < then**2 / 2)).any():
                        sample, ruling, origin = shifted, excused, other[1]
                if run.only_changes:
                    ruling.codes[(sample.deviations > 0) & (ruling.codes == UNCHANGED)] = SUSPECT
                rows = np.empty((len(JUDGEMENT), len(sample.ids)))
                rows[0], rows[1] = (
                    ruling.codes,
                    run.score[baseline.known] - sample.deviations + ruling.inherited,
                )
                rows[2], rows[3], rows[4:] = (
                    0 if baseline.controlled else ruling.machine,
                    origin,
                    baseline.facts,
                )
                answer[:, baseline.known] = rows
                stale = [each.key for each in kept if each.job == name][:-3]
                kept = [
                    *(each for each in kept if each.key not in stale),
                    Judged(
                        run.key,
                        name,
                        run.at,
                        baseline.known,
                        sample,
                        ruling.codes,
                        ruling.confirmed,
                        ruling.peak,
                    ),
                ]
        if kept:
            self.judged[patch] = kept
        return answers

    def _judge_loosely(self, own: Job, run: Run, branch: str, answer: Floats) -> None:
        columns = run.columns
        has_own = own.points[columns] > 0
        options = [(own, own.level, self.lines[run.suite][branch], branch)]
        if not has_own.any():
            options = [
                (job, level, line, name)
                for name, line in self.lines[run.suite].items()
                for job in line.jobs.values()
                for level in [job.level, *(past for _, past in job.past if name != branch)]
                if not job.paired and np.isfinite(level[columns]).any()
            ]
        if not options:
            return
        job, level, line, name = min(
            options, key=lambda option: float(np.nanmean(np.abs(run.score - option[1][columns])))
        )
        level, everything = level[columns], np.ones(len(columns), dtype=bool)
        margin = np.maximum(
            np.log(tuning.FAR_NEAREST),
            np.log(tuning.FAR) * (1 + tuning.FEW / np.maximum(job.points[columns], 1)),
        )
        limits, deviations = limits_of(job, run, everything, level, margin), run.score - level
        current = line.measured[columns] >= self.merges.get(name, 0) - tuning.MAX_UNMEASURED_MERGES
        slower = (deviations > limits.high) & current
        references = run.reference - job.levels[REFERENCE, columns]
        slower &= (
            not reference_moved_too(
                deviations * slower, references, np.fmin(job.reference_noise[columns], tuning.FIRST_NOISE)
            )
            if slower.any()
            else False
        )
        rows = np.array(
            np.broadcast_arrays(
                np.where(slower, REGRESSED, NO_BASELINE),
                level,
                0,
                Origin.CURRENT if job is own else Origin.NEAREST,
                np.nan,
                np.nan,
                job.points[columns],
                job.newest[columns],
            )
        )
        answer[:, np.isfinite(level)] = rows[:, np.isfinite(level)]

    def merge(
        self, patch: str, branch: str, step: int, at: float, last: Sequence[Run], earlier: Sequence[Run]
    ) -> None:
        merges = self.merges[branch] = self.merges.get(branch, 0) + 1
        self._baselines.clear()
        judged = {each.key: each for each in self.judged.pop(patch, [])}
        ordinary = {code for each in judged.values() for code in each.codes.tolist()} <= {UNCHANGED, SUSPECT}
        latest = {run.key: max(self._job(run, branch).times, default=0) for run in earlier}
        for run, is_last in [*((run, False) for run in earlier), *((run, True) for run in last)]:
            job, trial = self._job(run, branch), judged.get(run.key)
            if job.paired and (run.only_changes or np.isnan(run.base).any()):
                if run.only_changes:
                    continue
                known = np.isfinite(run.base)
                run = replace(
                    run,
                    **{
                        name: value[known]
                        for name, value in vars(run).items()
                        if isinstance(value, np.ndarray)
                    },
                )
                trial = trial and replace(trial, known=known[known])
            if (ordinary or is_last) and not run.only_changes:
                job.add_sample(run)
                job.peaks += [trial.peak] if trial and ordinary else []
            thin = (job.points[run.columns] < tuning.MEMORY) | (
                job.measured_at[run.columns] < retirement(run.at)
            )
            if is_last or (
                not job.paired
                and (
                    (ordinary and run.at > latest[run.key] and "nofresh" not in tuning.X)
                    or 2 * np.count_nonzero(thin) > len(thin)
                )
            ):
                measured = self.lines[run.suite][branch].measured
                codes, confirmed = (
                    np.zeros(len(run.columns), dtype=np.int64),
                    np.zeros(len(run.columns), dtype=bool),
                )
                if trial:
                    codes[trial.known], confirmed[trial.known] = trial.codes, trial.confirmed
                if not run.timed:
                    confirmed |= (codes == REGRESSED) | (codes == IMPROVED)
                away = measured[run.columns] < merges - tuning.MAX_UNMEASURED_MERGES
                stepped = (is_last and not job.paired) & (confirmed | away)
                precision = trial.sample.precision if trial and trial.known.all() else None
                job.add_point(
                    run,
                    at,
                    precision,
                    (codes > UNCHANGED) & (codes != ENVIRONMENT),
                    stepped,
                    disturbed=ENVIRONMENT in codes,
                )
                measured[run.columns], job.newest[run.columns] = merges, step
            if is_last and job.differences:
                job.learn(run.columns)

    def detectable(self, run: Run) -> Floats:
        """The smallest rise of each benchmark of a run like this that one run confirms, and below it two."""
        job = self._job(run, "")
        baseline = own_baseline(job, run, np.isfinite(job.figures(run)))
        sizes = np.full((2, len(run.columns)), np.nan)
        sizes[:, baseline.known] = verdicts.detectable(baseline)
        return np.where(job.samples[run.columns] >= tuning.MEMORY, sizes, np.nan)

    def _job(self, run: Run, branch: str) -> Job:
        lines, paired, size = self.lines.setdefault(run.suite, {}), is_paired(run), int(run.columns.max()) + 1
        size = max([size, *(len(line.measured) for line in lines.values())])
        if branch not in lines:
            lines[branch] = Line(np.zeros(size, dtype=np.int64))
        for line in lines.values():
            if size > len(line.measured):
                line.measured = np.pad(line.measured, (0, size - len(line.measured)))
                for job in line.jobs.values():
                    job.widen(size)
        jobs, name = lines[branch].jobs, f"{paired} {run.runner}"
        return jobs.get(name) or jobs.setdefault(name, Job.empty(size, paired=paired))

    def _baseline(self, job: Job, run: Run, branch: str) -> Baseline | None:
        if job.paired:
            return own_baseline(job, run, np.isfinite(run.base))
        key = id(job), run.at // DAY, run.columns.tobytes()
        if key not in self._baselines:
            known = (job.points[run.columns] >= tuning.MIN_POINTS) & (
                job.measured_at[run.columns] >= retirement(run.at)
            )
            known &= (
                self.lines[run.suite][branch].measured[run.columns]
                >= self.merges.get(branch, 0) - tuning.MAX_UNMEASURED_MERGES
            )
            self._baselines[key] = own_baseline(job, run, known) if known.any() else None
        return self._baselines[key]
