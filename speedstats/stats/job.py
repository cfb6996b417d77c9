"""All that one job's runs on its branch have shown so far."""

from dataclasses import dataclass, field

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, widened
from speedstats.stats.interface import DAY, JobRun
from speedstats.stats.learning import NoiseLearner
from speedstats.stats.noise import Precision, reference_moved_too
from speedstats.stats.tracking import MACHINE, REFERENCE, Tracker


@dataclass
class JobState:
    """A `paired` job times the base too. Its figures are differences from that, and their level is a bias."""

    paired: bool
    tracker: Tracker
    learner: NoiseLearner
    resolution: Floats  # of each benchmark's latest point
    measured_at: Floats  # and its time
    newest: Floats  # and the step that it was merged with
    times: list[float] = field(default_factory=list)  # of the last three points
    past: list[tuple[float, Floats]] = field(default_factory=list)  # each earlier level, and when it ended

    @classmethod
    def empty(cls, size: int, *, paired: bool) -> "JobState":
        tracker, unknown = Tracker.empty(size, from_zero=paired), np.full(size, np.nan)
        return cls(paired, tracker, NoiseLearner.empty(size), np.zeros(size), unknown, unknown.copy())

    def widen(self, size: int) -> None:
        """Make room for new benchmarks."""
        self.tracker.widen(Tracker.empty(size, from_zero=self.paired))
        self.learner.widen(size)
        self.resolution, self.newest = widened(self.resolution, size, 0.0), widened(self.newest, size)
        self.measured_at = widened(self.measured_at, size)
        self.past = [(until, widened(level, size)) for until, level in self.past]

    def figures(self, run: JobRun) -> Floats:
        return run.score - run.base if self.paired else run.score

    def is_retired(self, columns: Ints, now: float) -> Mask:
        """Whether each benchmark's latest point is too old to count. That changes once a day."""
        return self.measured_at[columns] < (now // DAY - tuning.RETIRED_AFTER_DAYS) * DAY

    def precision(self, run: JobRun, known: Mask) -> Precision:
        """Of the `known` deviations of a run from the level, which is itself a little uncertain."""
        columns = run.columns[known]
        if self.paired:
            own = machine = _noise_scale(run)[known] ** 2
            resolution = run.resolution[known]
        else:
            own, machine, _ = 1 + 1 / self.tracker.since[:, columns].clip(1, 2 * tuning.MEMORY)
            resolution = self.resolution[columns]
        variance = self.learner.variance[columns] * own + (resolution / 2) ** 2
        return Precision.of(1 / variance, (self.learner.factors[:, columns] * np.sqrt(machine)).T)

    def learn_from(self, run: JobRun) -> None:
        figures = self.figures(run) / _noise_scale(run) if self.paired else run.score
        self.learner.add(run.columns, figures, run.reference)

    def add_point(self, run: JobRun, at: float, *, moved: Mask, stepped: Mask, disturbed: bool) -> None:
        """Take a run as a point of the branch.

        The benchmarks that may have `moved` say nothing of the machine, and the `stepped` start a new level.
        `disturbed` tells that the reference moved in this run.
        """
        tracker, figures = self.tracker, self.figures(run)
        measured = np.isfinite(figures)
        columns, figures, stepped = run.columns[measured], figures[measured], stepped[measured]
        if not self.paired and (retired := self.is_retired(columns, at)).any():
            tracker.forget(columns[retired])
        before, parts = tracker.level, tracker.parts[:, columns]
        deviations, precision = figures - before[columns], self.precision(run, measured)
        is_new = np.isnan(deviations)
        effect = precision.without(is_new | moved[measured]).machine_effect(np.where(is_new, 0, deviations))
        machine = np.where(is_new, 0, parts[MACHINE]) + effect
        references, reference_noise = run.reference[measured], self.learner.reference_noise[columns]
        machine_noise = np.sqrt((precision.factors**2).sum(axis=1)) + tuning.MIN_NOISE
        jumped = tracker.add(
            columns,
            values=np.array([figures - machine, machine, references]),
            noise=np.array([precision.weights**-0.5, machine_noise, np.fmin(reference_noise, 1)]),
            stepped=np.array([stepped, stepped & (stepped.mean() > 0.5), stepped & False]),
        )
        if jumped and not self.paired:
            step = np.nan_to_num(tracker.level - before)
            if disturbed or reference_moved_too(
                step[columns], references - parts[REFERENCE], reference_noise
            ):
                self.past = [(until, level + step) for until, level in self.past]  # old code meets it too
            else:
                self.past = [*self.past[1 - tuning.MEMORY :], (at, before)]
        self.resolution[columns], self.measured_at[columns] = run.resolution[measured], at
        self.times = [*self.times[-2:], at]


def _noise_scale(run: JobRun) -> Floats:
    """Estimate how many times the usual noise each figure has.

    That depends half on its own printed spread, and half on the average spread of its run.
    """
    spreads = np.maximum(np.nan_to_num(run.spread, nan=tuning.FIRST_NOISE), 2 * tuning.MIN_NOISE)
    logs = np.log(spreads / tuning.FIRST_NOISE)
    scale: Floats = np.exp(tuning.SPREAD_POWER * (logs + logs.mean()) / 2)
    return scale
