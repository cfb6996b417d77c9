# ruff: noqa
# mypy: ignore-errors
"""What one job's runs on its branch have shown so far: each benchmark's level, noise and worst spike."""

from dataclasses import dataclass, field

import numpy as np

from speedstats.stats.arrays import NORMAL_MEDIAN, Floats, Ints, Mask, column_quantile, column_spread
from speedstats.stats.new import tuning
from speedstats.stats.new.model import Run
from speedstats.stats.new.noise import Noise, Precision, learn_noise, reference_moved_too

DAY = 86_400.0
OWN, MACHINE, REFERENCE = range(3)


def is_paired(run: Run) -> bool:
    return bool(np.isfinite(run.base).any())


def scale_of(run: Run) -> Floats:
    logs = np.log(np.maximum(np.nan_to_num(run.spread, nan=0.02), 0.002) / 0.02)
    scale: Floats = np.exp(tuning.SPREAD_POWER * (logs.mean() + logs) / 2)
    return scale


@dataclass
class Job:
    paired: bool
    levels: Floats
    since: Floats
    recent: Floats
    points: Floats
    worst: Floats
    resolution: Floats
    measured_at: Floats
    newest: Floats
    previous: Floats
    samples: Floats
    variance: Floats
    factors: Floats
    reference_noise: Floats
    differences: list[Floats] = field(default_factory=list)
    peaks: list[float] = field(default_factory=list)
    ranked: list[float] = field(default_factory=list)
    past: list[tuple[float, Floats]] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    unlearned: int = 0
    added: int = 0

    @classmethod
    def empty(cls, size: int, *, paired: bool) -> "Job":
        def full(value: float, *shape: int) -> Floats:
            return np.full((*shape, size), float(value))

        return cls(
            paired,
            levels=full(0 if paired else np.nan, 3),
            since=full(tuning.MEMORY * paired, 3),
            recent=full(np.nan, tuning.RECENT, 3),
            points=full(0),
            worst=full(0, 2),
            resolution=full(0),
            measured_at=full(-np.inf),
            newest=full(np.nan),
            previous=full(np.nan, 2),
            samples=full(0),
            variance=full(tuning.FIRST_NOISE**2),
            factors=full(tuning.FIRST_NOISE, 1),
            reference_noise=full(np.nan),
        )

    def widen(self, size: int) -> None:
        old = len(self.points)
        if size > old:
            for name, new in vars(Job.empty(size, paired=self.paired)).items():
                if isinstance(new, np.ndarray):
                    known = getattr(self, name)
                    wider = np.zeros((*known.shape[:-1], size))
                    wider[: len(new) if new.ndim > 1 else None] = new
                    wider[..., :old] = known
                    setattr(self, name, wider)
            self.differences = [_padded(rows, size) for rows in self.differences]
            self.past = [(until, _padded(level, size)) for until, level in self.past]

    @property
    def level(self) -> Floats:
        level: Floats = self.levels[OWN] + self.levels[MACHINE]
        return level

    def figures(self, run: Run) -> Floats:
        return run.score - run.base if self.paired else run.score

    def precision(self, run: Run, known: Mask) -> Precision:
        columns = run.columns[known]
        own, machine, _ = 1 + 1 / np.clip(self.since[:, columns], 1, 2 * tuning.MEMORY)
        if self.paired:
            own = machine = scale_of(run)[known] ** 2
        resolution = run.resolution[known] if self.paired else self.resolution[columns]
        variance = self.variance[columns] * own + (resolution / 2) ** 2
        return Precision.of(1 / variance, (self.factors[:, columns] * np.sqrt(machine)).T)

    def add_sample(self, run: Run) -> None:
        figures = self.figures(run) / scale_of(run) if self.paired else run.score
        row = np.full(self.previous.shape, np.nan)
        row[0, run.columns], row[1, run.columns] = figures, run.reference
        self.differences.append((row - self.previous) / np.sqrt(2))
        self.previous = np.where(np.isnan(row), self.previous, row)
        self.samples[run.columns] += 1
        self.unlearned += 1

    def learn(self, columns: Ints) -> None:
        if self.unlearned < min(
            min(len(self.differences), self.samples[columns].min()) // 6 + 1, tuning.RELEARN
        ):
            return
        del self.differences[: -tuning.WINDOW], self.peaks[: -tuning.WINDOW]
        if len(self.differences) > 2 * tuning.MEMORY and self._noise_has_changed():
            del self.differences[: -tuning.MEMORY], self.peaks[:]
        rows, references = np.stack(self.differences, axis=1)
        known = np.isfinite(rows).sum(axis=0) >= tuning.LASTING
        if known.any():
            learned = learn_noise(rows[:, known])
            alone = np.sqrt((self.factors**2).sum(axis=0)) * ~known
            self.factors = np.zeros((learned.factors.shape[1], len(known)))
            self.variance[known], self.factors[:, known] = learned.variance, learned.factors.T
            if not known.all():
                self.factors = np.vstack([self.factors, alone])
        known = np.isfinite(references).sum(axis=0) >= tuning.LASTING
        self.reference_noise[known], self.unlearned = column_spread(references[:, known]), 0
        if len(self.peaks) >= tuning.MEMORY:
            self.ranked = sorted(self.peaks)

    def _noise_has_changed(self) -> bool:
        if "norelearn" in tuning.X:
            return False
        rows = np.array([row[0] for row in self.differences[-tuning.MEMORY :]])
        precision = Precision.of(1 / self.variance, self.factors.T)
        squares = precision.times(np.nan_to_num(rows)) ** 2 / precision.diagonal
        squares = squares[np.isfinite(rows) & (rows != 0)]
        return len(squares) >= tuning.MEMORY and not 1 / 16 < np.median(squares) / NORMAL_MEDIAN < 4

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
        columns, figures = run.columns, self.figures(run)
        if not self.paired and (retired := columns[self.measured_at[columns] < retirement(at)]).size:
            self.points[retired] = self.since[:, retired] = 0
            self.levels[:, retired] = self.recent[:, :, retired] = np.nan
        before, levels = self.level, self.levels[:, columns]
        precision = precision or self.precision(run, np.ones(len(columns), dtype=bool))
        deviations = figures - before[columns]
        new = np.isnan(deviations)
        deviations[new] = 0
        noise, odd = 1 / np.sqrt(precision.weights), new | suspect | stepped
        effect = precision.without(odd).machine_effect(deviations)
        if (
            "norespike" not in tuning.X
            and (spikes := np.abs(deviations - effect) > tuning.OUTLIER * noise).any()
        ):
            effect = precision.without(odd | spikes).machine_effect(deviations)
        machine = np.where(new, 0, levels[MACHINE]) + effect
        shared = np.sqrt((precision.factors**2).sum(axis=1)) + tuning.MIN_NOISE
        values = np.array([figures - machine, machine, run.reference])
        noises = np.array([noise, shared, np.fmin(self.reference_noise[columns], 1)])
        steps = np.array([stepped, stepped & (2 * stepped.sum() > len(stepped)), stepped & False])
        jumped = self._follow(columns, values, noises, steps)
        if jumped[:REFERENCE].any() and not self.paired:
            moved = np.nan_to_num(self.level - before)
            if disturbed or reference_moved_too(
                moved[columns], run.reference - levels[REFERENCE], self.reference_noise[columns]
            ):
                self.past = [(until, past + moved) for until, past in self.past]
            else:
                self.past = [*self.past[1 - tuning.MEMORY :], (at, before)]
        self.resolution[columns], self.measured_at[columns] = run.resolution, at
        self.times = [*self.times[-2:], at]

    def _follow(self, columns: Ints, values: Floats, noise: Floats, stepped: Mask) -> Mask:
        level, since, points = self.levels[:, columns], self.since[:, columns] + 1, self.points[columns] + 1
        recent = np.concatenate([values[None], self.recent[:-1, :, columns]])
        off = (recent - level) / noise
        off = np.where(np.isnan(off), 0, np.minimum(np.maximum(off, -tuning.CLIP), tuning.CLIP))
        level += noise * off[0] / np.minimum(since, tuning.MEMORY)
        lengths = np.arange(1, len(recent) + 1)[:, None, None]
        streaks = (
            np.abs(off.cumsum(axis=0))
            / np.sqrt(lengths)
            * (np.minimum(since + 1, points - 2 * (not self.paired)) >= lengths)
        )
        jumped: Mask = streaks.max(axis=0) > tuning.OUTLIER
        if jumped.any():
            length = streaks[:, jumped].argmax(axis=0) + 1
            level[jumped] = column_quantile(np.where(lengths[:, 0] <= length, recent[:, jumped], np.nan), 0.5)
            since[jumped] = length - 1
        young = (points <= tuning.MIN_POINTS * (not self.paired)) | (np.isnan(level) & np.isfinite(values))
        if young.any():
            level[young], since[young] = (
                column_quantile(recent[:, young], 0.5),
                np.isfinite(recent[:, young]).sum(axis=0),
            )
        level[stepped], since[stepped] = values[stepped], 1
        self.levels[:, columns], self.since[:, columns], self.points[columns] = level, since, points
        self.recent[:, :, columns] = recent
        figures = recent[:, OWN] + recent[:, MACHINE]
        if len(figures):
            self.added += 1
            if self.added % tuning.WINDOW == 0:
                self.worst[1], self.worst[0] = self.worst[0], 0
            spike = np.abs(figures[len(figures) // 2] - column_quantile(figures, 0.5))
            self.worst[0, columns] = np.fmax(self.worst[0, columns], spike)
        return (jumped | stepped) & ~young


def _padded(rows: Floats, size: int) -> Floats:
    wider = np.full((*rows.shape[:-1], size), np.nan)
    wider[..., : rows.shape[-1]] = rows
    return wider


def retirement(now: float) -> float:
    """The time before which a measurement no longer counts. It moves once a day."""
    return (now // DAY - tuning.RETIRED_AFTER_DAYS) * DAY
