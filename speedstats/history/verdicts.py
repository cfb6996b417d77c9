"""Replay a history in order, and judge each run by what was known when it was posted."""

from collections import Counter, deque
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import polars as pl

from speedstats.history.baselines import Baseline, MainLine
from speedstats.history.frames import Against, Verdict
from speedstats.history.timeline import Merge, Run, Timeline
from speedstats.stats.evidence import no_memory, related_groups, weigh
from speedstats.stats.noise import BEYOND_NOISE, MIN_CHANGE, Floats, Ints, Mask, reference_moved_too

# The likelihood ratio at which we call a change. A PR's first run tests all of its code and a later
# one only a push, so a change is likelier in the first.
_ENOUGH_AT_FIRST, _ENOUGH_LATER = 6.0, 60.0
_VISIBLE = 2.0  # in units of noise: what a benchmark must show to be part of a change
_CLEAR = 2.8  # and what at least one of them must show
_WITNESS = 1.0  # and what another must show to bear it out
_SHOWN_BEFORE = 10.0  # a likelihood ratio
_RERUN_SHARE = 0.2  # at most about this share of ordinary runs is called suspect
_MIN_PEAKS = 20


class _Code(IntEnum):
    no_baseline = 0
    unchanged = 1
    regressed = 2
    improved = 3
    suspect = 4
    environment = 5


_UNCHANGED = int(_Code.unchanged)


@dataclass
class _Memory:
    """What a PR's earlier runs showed, for each direction, in the order of `benchmarks`."""

    benchmarks: Ints
    ratios: dict[int, Floats] = field(default_factory=dict)
    regressed: bool = False

    def recall(self, direction: int, benchmarks: Ints) -> Floats:
        ratios = no_memory(len(benchmarks))
        if direction in self.ratios:
            _, now, then = np.intersect1d(benchmarks, self.benchmarks, True, return_indices=True)
            ratios[now] = self.ratios[direction][then]
        return ratios


def judge(timeline: Timeline) -> pl.DataFrame:
    """A row for each of `timeline.measurements`: its verdict, and the baseline that it rests on."""
    replay = _Replay(timeline)
    merged_at = {merge.patch: merge.at for merge in timeline.merges}
    # A run posted after its PR's merge is judged as of the merge, or it would be its own baseline.
    events = [(min(run.at, merged_at.get(run.patch, run.at)), 0, i) for i, run in enumerate(timeline.runs)]
    for index, merge in enumerate(timeline.merges):
        posted_at = merge.at if merge.known_run is None else timeline.runs[merge.known_run].at
        events.append((max(merge.at, posted_at), 1, index))
    for at, is_merge, index in sorted(events):
        if is_merge:
            replay.merge(timeline.merges[index], at)
        else:
            replay.post(timeline.runs[index])
    return replay.result()


class _Replay:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._main_line = MainLine(len(timeline.benchmarks))
        self._has_merge = False
        self._memories: dict[int, _Memory] = {}
        self._judged: set[int] = set()
        self._runs_left = Counter(run.patch for run in timeline.runs)
        self._peaks: deque[float] = deque(maxlen=200)  # the highest score of each ordinary run
        self._groups: dict[bytes, Mask] = {}
        size = len(timeline.measurements)
        self._verdicts = np.zeros(size, dtype=np.int64)
        self._figures = np.full((5, size), np.nan)
        self._when = np.zeros(size, dtype=np.int8)
        self._from_merges = np.zeros(size, dtype=bool)

    def post(self, run: Run) -> None:
        if baseline := self._main_line.baseline_for(run):
            rows = run.rows.start + baseline.known.nonzero()[0]
            self._verdicts[rows] = self._judge(run, baseline)
            self._figures[:, rows] = (
                baseline.level,
                baseline.noise,
                baseline.reference,
                baseline.points,
                baseline.newest_patch,
            )
            self._when[run.rows] = baseline.when
            self._judged.add(run.patch)
            self._from_merges[run.rows] = self._has_merge
        self._runs_left[run.patch] -= 1
        if not self._runs_left[run.patch]:
            self._memories.pop(run.patch, None)
        if not self._has_merge:  # with no main line, earlier runs of any PR are all that there is
            self._add(run, run.at, trusted=False)

    def merge(self, merge: Merge, at: float) -> None:
        if merge.known_run is not None and not self._has_merge:
            self._has_merge, self._main_line = True, MainLine(len(self._timeline.benchmarks))
        self._main_line.count_merge()
        if merge.known_run is None:
            return
        runs = [self._timeline.runs[index] for index in merge.runs if index <= merge.known_run]
        for run in [run for run in runs[:-1] if self._main_line.is_thin_for(run)]:
            self._add(run, at, trusted=False)
        self._add(runs[-1], at, trusted=True)

    def result(self) -> pl.DataFrame:
        level, noise, reference, points, newest_patch = (
            pl.Series(row, nan_to_null=True) for row in self._figures
        )
        kinds = pl.Series([Against.EARLIER_LEVEL, Against.MAIN_LINE, Against.LATER_LEVEL, Against.UNMERGED])
        names = pl.Series([verdict.name for verdict in _Code])
        return self._timeline.measurements.select(
            "position",
            baseline=level.exp(),
            verdict=names.gather(self._verdicts).cast(pl.Enum(Verdict)),
            machine_pct=0.0,
            noise_pct=100 * noise,
            reference_baseline=reference.exp(),
            baseline_runs=points.cast(pl.Int64),
            baseline_patch=self._timeline.patches.gather(newest_patch.cast(pl.Int64)),
            against=pl.when(level.is_not_null()).then(
                kinds.gather(np.where(self._from_merges, self._when + 1, 3))
            ),
        )

    def _add(self, run: Run, at: float, *, trusted: bool) -> None:
        found = set(self._verdicts[run.rows].tolist())
        moved = trusted and bool(found & {_Code.regressed, _Code.improved})
        self._main_line.add(run, at, moved=moved, machine=_Code.environment in found)

    def _judge(self, run: Run, baseline: Baseline) -> Ints:
        deviation, spread = run.subject[baseline.known] - baseline.level, baseline.spread
        verdicts = np.full(len(deviation), _UNCHANGED)
        scores = deviation / spread * (np.abs(deviation) > MIN_CHANGE)  # in units of noise
        # A slowdown that was called must not vanish through one lucky run.
        earlier = self._memories.get(run.patch)
        clear = _VISIBLE if earlier and earlier.regressed else _CLEAR
        directions = [sign for sign, most in ((1, scores.max()), (-1, -scores.min())) if most > clear]
        if not directions:
            self._memories.pop(run.patch, None)
            self._peaks.append(0.0)
            return verdicts

        reference = run.reference[baseline.known] - baseline.reference
        visible = np.abs(scores) > _VISIBLE
        if reference_moved_too(deviation * visible, reference, baseline.reference_spread):
            verdicts[visible] = _Code.environment
            unexplained = np.maximum(
                BEYOND_NOISE * np.hypot(spread, baseline.reference_spread), deviation / 2
            )
            verdicts[(scores > BEYOND_NOISE) & (deviation - reference > unexplained)] = _Code.suspect
            return verdicts

        verdicts[scores > self._unusual(scores.max())] = _Code.suspect
        benchmarks = run.benchmarks[baseline.known]
        earlier, memory = earlier or _Memory(benchmarks), _Memory(benchmarks)
        enough = _ENOUGH_LATER if run.patch in self._judged else _ENOUGH_AT_FIRST
        for sign in directions:
            recalled = earlier.recall(sign, benchmarks)
            evidence = weigh(
                sign * deviation, spread, baseline.spike_rate, self._related(benchmarks), recalled
            )
            memory.ratios[sign] = evidence.memory
            members = (evidence.shares > 0.5) & (sign * scores > _VISIBLE)
            if evidence.ratio < enough or not (sign * scores[members] > clear).any():
                continue
            witnesses = (evidence.shares > 0.5) & (sign * scores > _WITNESS)
            if witnesses.sum() > 1 or recalled[members].max() > _SHOWN_BEFORE:
                verdicts[members] = _Code.regressed if sign > 0 else _Code.improved
        self._memories[run.patch] = memory
        memory.regressed = _Code.regressed in verdicts
        if not memory.regressed:
            self._peaks.append(float(scores.max()))
        return verdicts

    def _unusual(self, peak: float) -> float:
        """The score from which a lone benchmark is worth another run.

        Among hundreds of benchmarks nearly every run has a spike, and running again would never end.
        """
        if peak <= BEYOND_NOISE or len(self._peaks) < _MIN_PEAKS:
            return BEYOND_NOISE
        return max(BEYOND_NOISE, sorted(self._peaks)[int((1 - _RERUN_SHARE) * len(self._peaks))])

    def _related(self, benchmarks: Ints) -> Mask:
        key = benchmarks.tobytes()
        if key not in self._groups:
            self._groups[key] = related_groups(self._timeline.benchmarks[benchmarks])
        return self._groups[key]
