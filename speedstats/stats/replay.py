"""Replay a history in order, and judge each run by what was known when it was posted.

All that it knows is in `Replay`, which is plain data, so it can stop at any event and go on later.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from speedstats.stats import rules
from speedstats.stats.arrays import MIN_CHANGE, Floats, Ints
from speedstats.stats.baselines import Baseline, of_base, of_main_line, scale_of
from speedstats.stats.jobs import DAY, Job, Run, retirement
from speedstats.stats.levels import MIN_POINTS, THIN
from speedstats.stats.rules import ENVIRONMENT, IMPROVED, REGRESSED, SUSPECT, UNCHANGED
from speedstats.stats.trials import FINDINGS, Trial, sample_of, try_run

MAX_UNMEASURED_MERGES = 25  # after more, nobody knows a benchmark's level any longer

_REMEMBERED = 4  # runs of each job of a patch
_IDLE_DAYS = 30  # after which a patch's runs are forgotten


@dataclass
class Line:
    """One metric of a suite on one branch."""

    measured: Ints  # how many merges there were when any job last measured each benchmark
    jobs: dict[str, Job] = field(default_factory=dict)


@dataclass
class Replay:
    lines: dict[str, Line] = field(default_factory=dict)
    merges: dict[str, int] = field(default_factory=dict)  # into each branch
    trials: dict[str, list[Trial]] = field(
        default_factory=dict
    )  # of unmerged patches, the longest idle first

    def __post_init__(self) -> None:
        self._baselines: dict[object, Baseline | None] = {}  # runs between two merges share theirs

    def post(self, patch: str, branch: str, runs: Sequence[Run]) -> list[Floats]:
        """Judge the jobs of one comment, each a witness to the others. Each gets its FINDINGS."""
        idle_since = runs[0].at - _IDLE_DAYS * DAY
        while self.trials and self.trials[idle := next(iter(self.trials))][-1].at < idle_since:
            del self.trials[idle]
        earlier = kept = self.trials.pop(patch, [])
        judged = [(run, self._baseline(run, branch)) for run in runs]
        findings = []
        for run, baseline in judged:
            findings.append(np.full((len(FINDINGS), len(run.slots)), np.nan))
            if baseline:
                siblings = [
                    sample_of(other, its)
                    for other, its in judged
                    if its and other is not run and other.metric == run.metric
                ]
                jobs = self.lines[run.line].jobs
                trial, findings[-1][:, baseline.known] = try_run(
                    run, baseline, jobs[run.job], jobs.values(), siblings, earlier
                )
                stale = [each.key for each in kept if each.job == run.job][: 1 - _REMEMBERED]
                kept = [*(each for each in kept if each.key not in stale), trial]
        if kept:
            self.trials[patch] = kept
        return findings

    def merge(
        self, patch: str, branch: str, step: int, at: float, last: Sequence[Run], earlier: Sequence[Run]
    ) -> None:
        """The `last` runs become points of the main line. If nothing moved, all teach what is ordinary.

        An `earlier` run is a point too where there are few, or if no merge came between.
        """
        self.merges[branch] = self.merges.get(branch, 0) + 1
        self._baselines.clear()
        trials = {trial.key: trial for trial in self.trials.pop(patch, [])}
        ordinary = {code for trial in trials.values() for code in trial.codes.tolist()} <= {
            UNCHANGED,
            SUSPECT,
        }
        latest = {run.job: max(self._job(run).times, default=0) for run in earlier}
        for run, is_last in [*((run, False) for run in earlier), *((run, True) for run in last)]:
            job, trial = self._job(run), trials.get(run.key)
            if ordinary and not run.only_changes:
                figures = (run.score - run.base) / scale_of(run) if run.paired else run.score
                job.habits.add(run.slots, figures, run.rival, paired=run.paired)
                job.habits.peaks += [trial.peak] if trial else []
            if not run.paired and (is_last or (ordinary and run.at > latest[run.job]) or job.is_thin(run)):
                self._add_point(run, trial, self.merges[branch], at, is_last=is_last)
                job.newest[run.slots] = step
            if is_last:
                job.habits.learn(run.slots)

    def detectable(self, run: Run) -> Floats:
        """The smallest rise of each benchmark of a run like this that one run confirms, and below it two."""
        job = self._job(run)
        baseline = of_base(job, run) if run.paired else of_main_line(job, run, np.isfinite(run.score))
        sizes = np.full((2, len(run.slots)), np.nan)
        sizes[:, baseline.known] = rules.detectable(baseline)
        if not run.timed:
            sizes[:, job.habits.constant[run.slots]] = MIN_CHANGE
        return np.where(job.habits.seen[run.slots] >= THIN, sizes, np.nan)

    def _job(self, run: Run) -> Job:
        if run.line not in self.lines:
            self.lines[run.line] = Line(np.zeros(run.size, dtype=np.int64))
        jobs = self.lines[run.line].jobs
        return jobs.get(run.job) or jobs.setdefault(run.job, Job.of(run.size))

    def _baseline(self, run: Run, branch: str) -> Baseline | None:
        job = self._job(run)
        if run.paired:
            return of_base(job, run)
        key = run.job, run.at // DAY, run.slots.tobytes()
        if key not in self._baselines:
            known = (job.levels.count[run.slots] >= MIN_POINTS) & (
                job.measured_at[run.slots] >= retirement(run.at)
            )
            known &= (
                self.lines[run.line].measured[run.slots] >= self.merges.get(branch, 0) - MAX_UNMEASURED_MERGES
            )
            self._baselines[key] = of_main_line(job, run, known) if known.any() else None
        return self._baselines[key]

    def _add_point(self, run: Run, trial: Trial | None, merges: int, at: float, *, is_last: bool) -> None:
        job, measured, codes = (
            self._job(run),
            self.lines[run.line].measured,
            np.zeros(run.size, dtype=np.int64),
        )
        if trial:
            codes[trial.slots] = trial.codes
        codes, away = codes[run.slots], measured[run.slots] < merges - MAX_UNMEASURED_MERGES
        stepped = is_last & ((codes == REGRESSED) | (codes == IMPROVED) | away)
        precision = trial.sample.precision if trial and len(trial.slots) == len(codes) else None
        job.add_point(run, at, precision, codes == SUSPECT, stepped, disturbed=ENVIRONMENT in codes)
        measured[run.slots] = merges
