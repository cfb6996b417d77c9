"""Follow the level of each benchmark of a job, one point at a time, and the worst that points have strayed.

A level is a running mean of winsorised deviations, so a spike hardly moves it. It jumps at a confirmed
change, or where several points in a row lie far off on one side. Each benchmark's level is the sum of two
parts that are followed apart, its own and the machine's, so that a small step shows on a noisy machine.
"""

from dataclasses import dataclass

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, column_quantile, lower_median, widened

OWN, MACHINE, REFERENCE = range(3)  # the parts

_PERIODS = 4  # of the window, of which the oldest is forgotten at once


@dataclass
class Tracker:
    """The last axis of each array has a place for each benchmark."""

    parts: Floats
    since: Floats  # how many points each part has had since it jumped
    recent: Floats  # the parts of the latest points, the newest first
    points: Floats  # how many there have been
    spikes: Floats  # the largest in each period, the newest first
    slow_machines: list[float]  # likewise, of the median benchmark
    added: int = 0

    @classmethod
    def empty(cls, size: int, *, from_zero: bool) -> "Tracker":
        """`from_zero` is for differences from a base, whose level is known from the start."""
        parts, since, points = np.full((3, size), np.nan), np.zeros((3, size)), np.zeros(size)
        if from_zero:
            parts[:REFERENCE], since[:REFERENCE], points[:] = 0, tuning.MEMORY, tuning.MEMORY
        recent = np.full((tuning.RECENT, 3, size), np.nan)
        return cls(parts, since, recent, points, np.zeros((_PERIODS, size)), [0.0] * _PERIODS)

    def widen(self, empty: "Tracker") -> None:
        """Make room for new benchmarks, which begin as those of `empty` do."""
        for name in ("parts", "since", "recent", "points", "spikes"):
            setattr(self, name, widened(getattr(self, name), len(empty.points), getattr(empty, name)))

    def forget(self, columns: Ints) -> None:
        self.points[columns] = self.since[:, columns] = 0
        self.parts[:, columns] = self.recent[..., columns] = np.nan

    @property
    def level(self) -> Floats:
        level: Floats = self.parts[OWN] + self.parts[MACHINE]
        return level

    def latest(self, columns: Ints) -> Floats:
        """The latest points as they were measured, the newest first."""
        points: Floats = self.recent[:, OWN, columns] + self.recent[:, MACHINE, columns]
        return points

    def add(self, columns: Ints, values: Floats, noise: Floats, stepped: Mask) -> bool:
        """Take a point, with a row for each part. The `stepped` are known to have. Tell if a level jumped."""
        level, since, points = self.parts[:, columns], self.since[:, columns] + 1, self.points[columns] + 1
        recent = np.concatenate([values[None], self.recent[:-1, :, columns]])
        off = (recent - level) / noise
        off = np.where(np.isnan(off), 0, off.clip(-tuning.CLIP, tuning.CLIP))
        level += noise * off[0] / np.minimum(since, tuning.MEMORY)

        # The z-score of the mean of the last one, two or more points, as far back as the latest jump.
        lengths = np.arange(1, len(recent) + 1)[:, None, None]
        streaks = np.abs(off.cumsum(axis=0)) / np.sqrt(lengths) * (lengths <= since + 1)
        is_young = (points <= tuning.MIN_POINTS) | np.isnan(level)
        jumped = (streaks.max(axis=0) > tuning.OUTLIER) & ~is_young
        if (afresh := (jumped | is_young) & np.isfinite(values)).any():
            length = np.where(jumped, streaks.argmax(axis=0) + 1, np.minimum(points, len(recent)))[afresh]
            level[afresh] = column_quantile(np.where(lengths[:, 0] <= length, recent[:, afresh], np.nan), 0.5)
            since[afresh] = length - jumped[afresh]
        level[stepped], since[stepped] = values[stepped], 1

        self.parts[:, columns], self.since[:, columns], self.points[columns] = level, since, points
        self.recent[..., columns] = recent
        self._note_spikes(columns, recent[:, OWN] + recent[:, MACHINE])
        return bool(((jumped | stepped) & ~is_young)[:REFERENCE].any())

    def _note_spikes(self, columns: Ints, points: Floats) -> None:
        """A spike is a point's distance from the median of those around it, which a step does not have."""
        self.added += 1
        if self.added % (tuning.WINDOW // _PERIODS) == 0:
            self.spikes = np.concatenate([0 * self.spikes[:1], self.spikes[:-1]])
            self.slow_machines = [0.0, *self.slow_machines[:-1]]
        spikes = np.abs(points[len(points) // 2] - column_quantile(points, 0.5))
        self.spikes[0, columns] = np.fmax(self.spikes[0, columns], spikes)
        self.slow_machines[0] = max(self.slow_machines[0], lower_median(spikes))
