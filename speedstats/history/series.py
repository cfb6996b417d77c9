"""The main line with hindsight: a series for each benchmark on each runner, and its steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from speedstats.history.timeline import Timeline
from speedstats.stats.noise import Floats, Ints, jump_density, median, normal_density, series_noise
from speedstats.stats.steps import find_steps, levels_around, sides_of, step_cost

_COST_SHARE = 0.55  # of the usual cost of a step, since other benchmarks will vouch for it or not
_COST_WHERE_EXPECTED = 2.5
_SPIKE_RATE = 0.01
_LASTING = 3  # points


@dataclass(frozen=True)
class Series:
    """One benchmark on one runner. Merges are positions in Timeline.merges."""

    runner: str | None
    benchmark: str
    merges: Ints
    subject: Floats
    reference: Floats
    noise: float
    branch_runs: Ints  # every other run that measured it, as positions in Timeline.runs
    branch_subject: Floats


@dataclass(frozen=True)
class Step:
    series: Series
    before: slice
    after: slice
    level_before: float
    level_after: float

    @property
    def size(self) -> float:
        return self.level_after - self.level_before

    @cached_property
    def reach(self) -> tuple[int, int]:
        """The first and the last merge that could have brought it."""
        merges = self.series.merges
        return int(merges[self.before.start]) + 1, int(merges[self.after.stop - 1])

    @property
    def points(self) -> tuple[int, int]:
        return self.before.stop - self.before.start, self.after.stop - self.after.start

    @property
    def lasts(self) -> bool:
        """Whether enough points lie on both sides, even if other steps come between."""
        return _LASTING <= int(self.after.start) <= len(self.series.merges) - _LASTING

    @cached_property
    def strength(self) -> float:
        """How much better the nearby points fit the step than one level, as a log likelihood ratio."""
        near = self.series.subject[self.before.start : self.after.stop]
        is_after = np.arange(len(near)) >= self.points[0]
        stepped = near - np.where(is_after, self.level_after, self.level_before)
        flat = (self._fit(near - level).sum() for level in (median(near), near.mean()))
        return float(self._fit(stepped).sum() - max(flat))

    @cached_property
    def sharpness(self) -> float:
        """How much better they fit the step than a slope, which is what drift looks like."""
        near = self.series.subject[self.before.start : self.after.stop]
        levels = np.repeat([self.level_before, self.level_after], self.points)
        margin = 3 * self.series.noise
        place = np.arange(len(near)) - (len(near) - 1) / 2
        calm = np.clip(near, levels - margin, levels + margin)
        slope = calm.mean() + place * (place @ calm) / (place @ place)
        return float(self._fit(near - levels).sum() - self._fit(near - slope).sum())

    def favour(self, values: Floats) -> Floats:
        """For each value, the log odds that it shows the level after the step and not the one before."""
        return self._fit(values - self.level_after) - self._fit(values - self.level_before)

    def profile(self, merges: Ints) -> Floats:
        """For each merge, the log likelihood of the step being there, against its best place."""
        near = slice(self.before.start, self.after.stop)
        from_here_on = np.append(self.favour(self.series.subject[near])[::-1].cumsum()[::-1], 0)
        scores: Floats = from_here_on[np.searchsorted(self.series.merges[near], merges)] - from_here_on.max()
        return scores

    def _fit(self, deviation: Floats) -> Floats:
        noise = self.series.noise
        spike = _SPIKE_RATE * jump_density(np.maximum(np.abs(deviation), abs(self.size)), noise)
        return np.log(normal_density(deviation, 1.1 * noise**2) + spike)


def main_series(timeline: Timeline, disturbed: Ints) -> list[Series]:
    """Every series of the main line, without the `disturbed` runs, whose machine misbehaved."""
    merge_of_run = np.full(len(timeline.runs), -1)
    for position, merge in enumerate(timeline.merges):
        if merge.last_run is not None:
            merge_of_run[merge.last_run] = position
    rows = timeline.measurements.filter(~pl.col("order").is_in(disturbed.tolist()))
    rows = rows.select("runner", "benchmark", "order", "subject", "reference").with_columns(
        merge=merge_of_run[rows["order"].to_numpy()]
    )
    result = []
    for (runner, benchmark), group in rows.group_by("runner", "benchmark", maintain_order=True):
        main, branch = group.filter(pl.col("merge") >= 0).sort("merge"), group.filter(pl.col("merge") < 0)
        if len(main):
            subject = main["subject"].to_numpy()
            result.append(
                Series(
                    runner,
                    benchmark,
                    main["merge"].to_numpy(),
                    subject,
                    main["reference"].to_numpy(),
                    series_noise(subject),
                    branch["order"].to_numpy(),
                    branch["subject"].to_numpy(),
                )
            )
    return result


def steps_of(series: Series, expected: list[int]) -> list[Step]:
    """The steps of a series. They are easier to believe at the `expected` merges."""
    length = len(series.merges)
    costs = np.full(length + 1, _COST_SHARE * step_cost(length))
    costs[np.searchsorted(series.merges, expected)] = _COST_WHERE_EXPECTED
    starts = find_steps(series.subject, costs[:-1])
    pieces = zip(sides_of(length, starts), levels_around(series.subject, starts), strict=True)
    return [Step(series, *sides, *levels) for sides, levels in pieces]
