"""The main line as it was known at one moment, and the baseline that it offers a run."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from speedstats.history.timeline import DAY, RETIRED_AFTER_DAYS, Run
from speedstats.stats.levels import MIN_POINTS, THIN, Levels
from speedstats.stats.noise import Floats, Ints, Mask, reference_moved_too

STALE_BRANCH_DAYS = 5  # a branch may start from a main line this much older than its PR
MAX_UNMEASURED_MERGES = 25  # after more, nobody knows the level any longer
EARLIER, LATER = -1, 1  # a level that the main line has left, and one that it seems to have stepped to

_STEP_CHANCE = 0.006  # for one benchmark at one merge
_MAX_PAST_LEVELS = 12
_COST_OF_OTHER_LEVEL = 3.0  # log odds against any level but the current one
_FITS = 3.5  # with no misfit above this, no other level is tried
_MAX_MISFIT = 7.0  # what a spike costs


@dataclass(frozen=True, slots=True)
class Baseline:
    """What a run is judged against. Arrays cover the run's benchmarks that `known` picks."""

    known: Mask
    level: Floats
    noise: Floats  # of one run
    spread: Floats  # noise, and the uncertainty of the level
    reference: Floats
    reference_spread: Floats
    points: Ints
    newest_patch: Ints
    spike_rate: float
    when: int = 0  # EARLIER or LATER, if the run fits another level than the current one


@dataclass(frozen=True, slots=True)
class _PastLevel:
    until: float
    level: Floats
    variance: Floats


class _Runner:
    """The main line on one runner."""

    def __init__(self, size: int) -> None:
        self.subject, self.reference = Levels(size), Levels(size)
        self.measured_at = np.full(size, -np.inf)
        self.merge = np.zeros(size, dtype=np.int64)  # how many merges there were by then
        self.newest_patch = np.zeros(size, dtype=np.int64)
        self.past: deque[_PastLevel] = deque(maxlen=_MAX_PAST_LEVELS)
        self.latest: deque[float] = deque([-np.inf], maxlen=3)  # the times of the last points
        self.doubt: Floats | None = None

    def baseline(self, run: Run, measured: Mask) -> Baseline | None:
        subject, reference = self.subject, self.reference
        known = (
            measured & (subject.count[run.benchmarks] >= MIN_POINTS) & ~_retired(self, run.benchmarks, run.at)
        )
        columns = run.benchmarks[known]
        if not len(columns):
            return None
        return Baseline(
            known=known,
            level=subject.level[columns],
            noise=subject.noise[columns],
            spread=subject.spread(columns),
            reference=np.where(reference.count[columns] >= MIN_POINTS, reference.level[columns], np.nan),
            reference_spread=reference.spread(columns),
            points=subject.count[columns],
            newest_patch=self.newest_patch[columns],
            spike_rate=subject.spike_rate,
        )


class MainLine:
    """Grows by `count_merge` and `add`, in time order, so that it never knows the future."""

    def __init__(self, benchmarks: int) -> None:
        self._size = benchmarks
        self._runners: dict[str | None, _Runner] = {}
        self._merges = 0
        self._merge_measured = np.zeros(benchmarks, dtype=np.int64)  # on any runner
        self._baselines: dict[object, Baseline | None] = {}

    def count_merge(self) -> None:
        self._merges += 1
        self._baselines.clear()

    def is_thin_for(self, run: Run) -> bool:
        runner = self._runners.get(run.runner)
        if runner is None:
            return True
        thin = (runner.subject.count[run.benchmarks] < THIN) | _retired(runner, run.benchmarks, run.at)
        return bool(thin.mean() > 0.5)

    def add(self, run: Run, at: float, *, moved: bool = False, machine: bool = False) -> None:
        """Take a run as the newest point. `moved` and `machine` pass on what its verdicts found."""
        if run.runner not in self._runners:
            self._runners[run.runner] = _Runner(self._size)
        self._baselines.clear()
        runner, columns = self._runners[run.runner], run.benchmarks
        subject, reference = runner.subject, runner.reference
        retired = columns[_retired(runner, columns, at)]
        if len(retired):
            subject.forget(retired)
            reference.forget(retired)

        chance = np.minimum(_STEP_CHANCE * np.maximum(self._merges - runner.merge[columns], 1), 0.5)
        chance = np.maximum(chance, 0.5 if moved else 0.1 if machine else 0)
        spike_chance = 0.5 if machine else 0.01
        before = _PastLevel(at, subject.level.copy(), subject.variance.copy())
        reference_change, reference_noise = run.reference - reference.level[columns], reference.noise[columns]
        stepped = subject.add(columns, run.subject, chance, spike_chance)
        timed = np.isfinite(run.reference)
        if timed.any():
            reference.add(columns[timed], run.reference[timed], chance[timed], spike_chance)

        if stepped.any():
            step = np.nan_to_num(subject.level - before.level)
            if reference_moved_too(step[columns], reference_change, reference_noise):
                for past in runner.past:  # old code runs on the new machine too
                    np.add(past.level, step, out=past.level)
            else:
                runner.past.append(before)
        doubt = subject.doubt()
        runner.doubt = doubt if doubt.any() else None
        runner.latest.append(at)
        runner.measured_at[columns], runner.newest_patch[columns] = at, run.patch
        runner.merge[columns] = self._merge_measured[columns] = self._merges

    def baseline_for(self, run: Run) -> Baseline | None:
        """The level that fits the run best among those that its branch can have inherited."""
        runner = self._runners.get(run.runner)
        if runner is None:
            return None
        # The runs of one day between two merges share their baseline.
        key = run.runner, run.at // DAY, run.benchmarks.tobytes()
        if key not in self._baselines:
            measured = self._merge_measured[run.benchmarks] >= self._merges - MAX_UNMEASURED_MERGES
            self._baselines[key] = runner.baseline(run, measured)
        best = current = self._baselines[key]
        if current is None:
            return None

        deviation, variance = run.subject[current.known] - current.level, current.spread**2
        misfits = _misfits(deviation, variance)
        if misfits.max() < _FITS:
            return current
        columns, least = run.benchmarks[current.known], misfits.sum() - _COST_OF_OTHER_LEVEL
        for shift, uncertainty, when in self._other_levels(runner, run, columns, deviation):
            wider = variance + uncertainty
            misfit = (_misfits(deviation - shift, wider) + 0.5 * np.log(wider / variance)).sum()
            if misfit < least:
                least = misfit
                best = replace(current, level=current.level + shift, spread=np.sqrt(wider), when=when)
        return best

    def _other_levels(
        self, own: _Runner, run: Run, columns: Ints, deviation: Floats
    ) -> Iterator[tuple[Floats, Floats, int]]:
        """Shifts of the current level, each with its variance and the way that it leads in time.

        A step seen on any runner counts, since the code is the same on all: a stale branch lacks
        it, and a runner that is seldom used may not have met it yet.
        """
        since = run.opened_at - STALE_BRANCH_DAYS * DAY
        for runner in self._runners.values():
            subject = runner.subject
            if runner.doubt is not None and (runner is own or runner.latest[-1] > own.latest[0]):
                doubt = runner.doubt[columns]
                doubt = doubt * (np.abs(deviation - doubt) < np.abs(deviation))
                yield doubt, (doubt != 0) * subject.noise[columns] ** 2, LATER
            for past in runner.past:
                inherited = past.until >= since
                unmet = runner is not own and past.until > own.latest[0]
                if inherited or unmet:
                    step = subject.level[columns] - past.level[columns]
                    moved = np.abs(step) > subject.noise[columns]  # the rest only wandered
                    step, variance = np.where(moved, step, 0), moved * past.variance[columns]
                    if inherited:
                        yield -step, variance, EARLIER
                    if unmet:
                        yield step, variance + moved * subject.variance[columns], LATER


def _retired(runner: _Runner, columns: Ints, now: float) -> Mask:
    return runner.measured_at[columns] < (now // DAY - RETIRED_AFTER_DAYS) * DAY


def _misfits(deviation: Floats, variance: Floats) -> Floats:
    return np.minimum(0.5 * deviation**2 / variance, _MAX_MISFIT)
