"""What the main line has shown so far in one job: one metric of a suite, on one runner."""

from dataclasses import dataclass, field

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import MIN_NOISE, Floats, Ints, Mask
from speedstats.stats.controls import Precision, precision_of, rival_moved_too
from speedstats.stats.habits import Habits
from speedstats.stats.levels import THIN, Levels

DAY = 86_400.0
RETIRED_AFTER_DAYS = 183  # a benchmark unseen for this long is not expected, and has no baseline

_PAST_LEVELS = 12
_SPIKE = 4.0  # in units of noise: a benchmark further off says nothing of the machine


@dataclass(frozen=True)
class Run:
    """One job's figures. Times are seconds since 1970, and arrays have a place for each benchmark."""

    key: int  # tells it from the patch's other runs
    line: str  # its target branch, suite and metric
    metric: str
    job: str  # which is one runner of that line
    size: int  # how many benchmarks the line has had
    at: float
    opened_at: float
    timed: bool  # a slow machine shows in its metric
    only_changes: bool  # its bot lists only what changed
    paired: bool  # it has a base
    slots: Ints  # among the line's benchmarks
    twins: Ints  # what each is, whatever job measures it
    sizes: Floats  # such as its batch size
    score: Floats
    base: Floats
    rival: Floats
    spread: Floats  # as printed, of score less base
    tick: Floats  # what the last printed digit is worth


@dataclass
class Job:
    """Arrays have a place for each benchmark of the line."""

    habits: Habits
    levels: Levels  # of each benchmark less the machine's share, then of that share, then of the rival
    tick: Floats
    recent: Floats  # the latest points, the newest first
    measured_at: Floats
    newest: Ints  # the step of the latest point
    times: list[float] = field(default_factory=list)  # of the last three points
    past: list[tuple[float, Floats]] = field(default_factory=list)  # when it left each earlier level

    @classmethod
    def of(cls, size: int) -> "Job":
        recent, never = np.full((tuning.RECENT, size), np.nan), np.full(size, -np.inf)
        return cls(
            Habits.of(size),
            Levels.of(3 * size),
            np.zeros(size),
            recent,
            never,
            np.zeros(size, dtype=np.int64),
        )

    @property
    def level(self) -> Floats:
        size = len(self.tick)
        return self.levels.level[:size] + self.levels.level[size : 2 * size]

    def series(self, slots: Ints) -> Ints:
        """The places in `levels`: a row each for the own part, the machine's share and the rival."""
        return slots + len(self.tick) * np.arange(3)[:, None]

    def is_thin(self, run: Run) -> bool:
        """Whether most of the run's benchmarks have few points."""
        thin = (self.levels.count[run.slots] < THIN) | (self.measured_at[run.slots] < retirement(run.at))
        return bool(2 * np.count_nonzero(thin) > len(thin))

    def precision(self, slots: Ints) -> Precision:
        """Of a run's deviations from the level, which is itself a little uncertain."""
        noise, (own, machine, _) = self.habits.noise, 1 + self.levels.doubt(self.series(slots))
        variance = noise.variance[slots] * own + (self.tick[slots] / 2) ** 2
        return precision_of(1 / variance, noise.factors[slots] * np.sqrt(machine)[:, None])

    def add_point(
        self,
        run: Run,
        at: float,
        precision: Precision | None,
        suspect: Mask,
        stepped: Mask,
        *,
        disturbed: bool,
    ) -> None:
        """`stepped` are known to have changed. The level that the job leaves is kept, for stale branches."""
        slots = run.slots
        if (retired := self.measured_at[slots] < retirement(at)).any():
            self.levels.forget(self.series(slots[retired]))
        before, rivals = self.level, run.rival - self.levels.level[slots + 2 * run.size]
        if self._follow(run, precision or self.precision(slots), suspect | stepped, stepped):
            moved = np.nan_to_num(self.level - before)
            if disturbed or rival_moved_too(moved[slots], rivals, self.habits.rival_noise[slots]):
                self.past = [
                    (until, past + moved) for until, past in self.past
                ]  # old code meets the new machine too
            else:
                self.past = [*self.past[1 - _PAST_LEVELS :], (at, before)]
        self.recent[1:], self.recent[0] = self.recent[:-1], np.nan
        self.recent[0, slots], self.tick[slots], self.measured_at[slots] = run.score, run.tick, at
        self.times = [*self.times[-2:], at]

    def _follow(self, run: Run, precision: Precision, moved: Mask, stepped: Mask) -> bool:
        """Split the point into its own part and the machine's, and say whether a level jumped."""
        series = self.series(run.slots)
        own, machine, _ = self.levels.level[series]
        deviations = run.score - own - machine
        if (new := np.isnan(deviations)).any():
            deviations[new] = machine[new] = 0
        noise, odd = 1 / np.sqrt(precision.weights), new | moved
        share = (precision.without(odd) if odd.any() else precision).machine(deviations)
        if (spikes := np.abs(deviations - share) > _SPIKE * noise).any():
            share = precision.without(odd | spikes).machine(deviations)
        machine += share
        shared = np.sqrt((precision.factors**2).sum(axis=1)) + MIN_NOISE
        values = np.concatenate([run.score - machine, machine, run.rival])
        noises = np.concatenate([noise, shared, np.fmin(self.habits.rival_noise[run.slots], 1)])
        steps = np.concatenate([stepped, stepped & (2 * stepped.sum() > len(stepped)), stepped & False])
        seen = np.isfinite(values)
        jumped = self.levels.add(series.ravel()[seen], values[seen], noises[seen], steps[seen])
        return bool(jumped[: 2 * len(noise)].any())


def retirement(now: float) -> float:
    """The time before which a measurement no longer counts. It moves once a day."""
    return (now // DAY - RETIRED_AFTER_DAYS) * DAY
