"""Which merge brought a step, and which steps of several jobs are one change."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, column_spread
from speedstats.stats.noise import Precision, misfit
from speedstats.stats.series import Series, WeighedSteps
from speedstats.stats.steps import Steps


@dataclass(frozen=True)
class Shift:
    """The steps that one job's benchmarks took at one place, in one direction."""

    job: int
    weighed: WeighedSteps  # where the points alone put them
    ids: Ints
    same_code: bool  # it lies between two runs of one commit

    @property
    def row(self) -> int:
        return int(self.weighed.steps.row[0])

    @property
    def columns(self) -> Ints:
        return self.weighed.steps.column

    @property
    def size(self) -> float:
        return float(np.median(self.weighed.sizes))


@dataclass(frozen=True)
class Suspects:
    """Shifts that one merge brought, and the log likelihood of each merge that can be it, from `first` on."""

    shifts: list[Shift]
    first: int
    by_points: Floats  # from the points of the default branch
    by_own: Floats  # from the merge's own runs before it was merged
    total: Floats  # those, and the runs of other patches

    @property
    def end(self) -> int:
        return self.first + len(self.total)

    @property
    def ranked(self) -> Ints:
        """Places in the arrays, the likeliest first. A tie goes to the later merge."""
        return np.lexsort((-np.arange(len(self.total)), -self.total))

    @property
    def merge(self) -> int:
        return self.first + int(self.ranked[0])

    def candidates(self, *, has_base: bool) -> dict[int, float]:
        """Give each merge that is worth naming its chance, the likeliest first."""
        likelihood = np.exp(self.total - self.total.max())
        # A base can clear every merge, and then the cause is something that is no merge.
        no_merge = tuning.SPIKES * np.exp(self.by_points - self.total.max()).sum() if has_base else 0
        chances = likelihood / (likelihood.sum() + no_merge)
        # Merges that the points cannot tell from the likeliest are always named, however unlikely.
        is_named = (chances > tuning.SPIKES * chances.sum()) | (
            self.by_points == self.by_points[self.ranked[0]]
        )
        return {self.first + int(at): float(chances[at]) for at in self.ranked if is_named[at]}

    def joined(self, other: "Suspects") -> "Suspects":
        first, end = max(self.first, other.first), min(self.end, other.end)
        ours, theirs = (
            np.array([each.by_points, each.by_own, each.total])[:, first - each.first : end - each.first]
            for each in (self, other)
        )
        return Suspects(self.shifts + other.shifts, first, *(ours + theirs))


def find_suspects(jobs: dict[int, Series], steps: dict[int, WeighedSteps], priors: Floats) -> list[Suspects]:
    """Join the shifts of all jobs where one merge fits several, and put them in the order of those merges.

    The busiest job leads each. `priors` has the odds that each merge is a culprit.
    """
    found: list[Suspects] = []
    for job in sorted(jobs, key=lambda job: -len(jobs[job].rows)) if len(priors) else []:
        for new in _suspects_in(job, jobs[job], steps[job], list(found)):
            near = [at for at, known in enumerate(found) if known.first < new.end and new.first < known.end]
            gains = {at: gain for at in near if (gain := _gain_of_joining(found[at], new)) >= 0}
            if gains:
                best = max(gains, key=gains.__getitem__)
                found[best] = found[best].joined(new)
            else:
                found.append(new)
    found = [replace(each, total=each.total + np.log(priors[each.first : each.end])) for each in found]
    return sorted(found, key=lambda each: each.merge)


def _gain_of_joining(known: Suspects, new: Suspects) -> float:
    """In log odds. The same benchmarks in another job speak for one change, and so does a like size."""
    (shift,) = new.shifts
    ratio = shift.size / known.shifts[0].size
    sharing = [each.job for each in known.shifts if np.isin(each.ids, shift.ids).any()]
    # Within one job, a spike can put a step one point off, and no further.
    stands_apart = any(each.job == shift.job and abs(each.row - shift.row) > 1 for each in known.shifts)
    if ratio <= 0 or shift.job in sharing or stands_apart:
        return -np.inf
    reasons = bool(sharing) + (1 / tuning.FAR < ratio < tuning.FAR)
    cost = known.total.max() + new.total.max() - known.joined(new).total.max()
    return tuning.JOIN * reasons - (0 if known.merge == new.merge else float(cost) + 1e-9)


def _suspects_in(
    job: int, series: Series, weighed: WeighedSteps, known: list[Suspects]
) -> Iterator[Suspects]:
    """A shift for each place and direction. A seldom job can have several `known` changes at one place."""
    steps, sizes, level = weighed.steps, weighed.sizes, series.level()
    ids, after, until = series.runs.ids[steps.column], series.merged[steps.previous], series.merged[steps.row]
    explained_by = np.full(len(sizes), -1)
    for index, each in enumerate(known):
        lead, merge = each.shifts[0], each.merge
        if (spans_it := (after < merge) & (merge <= until) & (sizes * lead.size > 0)).any():
            explained_by[spans_it & np.isin(ids, lead.ids)] = index
    keys = np.column_stack([steps.row, sizes > 0, explained_by])
    places = np.unique(keys, axis=0, return_inverse=True)[1]
    for place in np.unique(places):
        chosen = np.flatnonzero(places == place)
        gauge = _Gauge.of(series, level, steps[chosen])
        merges, by_points, same_code = _by_points(series, gauge)
        by_own, by_others = _by_branch_runs(series, gauge, merges)
        shift = Shift(job, weighed[chosen], ids[chosen], same_code)
        yield Suspects([shift], int(merges[0]), by_points, by_own, by_points + by_own + by_others)


@dataclass(frozen=True)
class _Gauge:
    """Reduces a run to one figure: the share of a shift that it shows, with the others as the control."""

    series: Series
    level: Floats
    steps: Steps
    points: Ints  # the rows around the shift
    step: Floats  # of every benchmark
    weights: Floats  # P times that
    reach: Floats  # how far each benchmark can stray without being an outlier

    @classmethod
    def of(cls, series: Series, level: Floats, steps: Steps) -> "_Gauge":
        measured, model = series.found.models[steps.row[0] // tuning.BLOCK]
        step, weights, reach = np.zeros((3, len(measured)))
        step[steps.column] = steps.sizes(level)
        variance = model.variance + (model.factors**2).sum(axis=1)
        reach[measured] = tuning.OUTLIER * np.sqrt(variance)
        if len(steps.row) > tuning.MOST * np.isfinite(series.points[steps.row[0]]).sum():
            weights[measured] = step[measured] / variance  # too few are left to be a control
        else:
            weights[measured] = Precision.of(1 / model.variance, model.factors).times(step[measured])
        first = np.where(steps.near < 0, steps.row[0], steps.near).min(axis=1).max()
        return cls(
            series, level, steps, np.arange(first, steps.near.max(axis=1).min() + 1), step, weights, reach
        )

    def level_without(self, rows: Ints) -> Floats:
        """The level at these points if the shift had not happened."""
        level, columns = self.level[rows], self.steps.column
        level[:, columns] = self.level[np.minimum(rows[:, None], self.steps.previous), columns]
        return level

    def shares(self, deviations: Floats) -> Floats:
        seen = np.isfinite(deviations)
        whole = seen @ (self.step * self.weights)
        deviations = deviations.clip(self.step.clip(max=0) - self.reach, self.step.clip(min=0) + self.reach)
        return np.nan_to_num(deviations) @ self.weights / np.where(whole > 0, whole, np.nan)

    def noise_of_points(self) -> float:
        """Estimate the noise of one point's share, which is at least what the noise model says."""
        shares = self.shares(self.series.points[self.points] - self.level_without(self.points))
        scatter = column_spread((shares - (self.points >= self.steps.row[0]))[:, None])[0]
        return float(max(scatter, 1 / np.sqrt(self.step @ self.weights)))

    def log_odds(self, deviations: Floats, noise: float) -> Floats:
        """Give each run the log odds that it has the shift."""
        shares = self.shares(deviations)
        odds = np.nan_to_num(misfit(shares / noise) - misfit((shares - 1) / noise))
        return np.clip(odds, -tuning.JOIN, tuning.JOIN)


def _by_points(series: Series, gauge: _Gauge) -> tuple[Ints, Floats, bool]:
    """The merges in reach, the log likelihood of each, and whether the step lies within one commit."""
    merged = series.merged[gauge.points]
    deviations = series.points[gauge.points] - gauge.level_without(gauge.points)
    odds = gauge.log_odds(deviations, gauge.noise_of_points())
    from_here_on = np.append(odds[::-1].cumsum()[::-1], 0)
    merges = np.arange(min(merged[0] + 1, merged[-1]), merged[-1] + 1).clip(0)
    likelihood = from_here_on[merged.searchsorted(merges)]
    same_code = merged[0] == merged[-1] or from_here_on[1:-1].max() >= likelihood.max() + tuning.JOIN
    # Which commit a base was built from is only inferred from its time, so two bases may always differ.
    return merges, likelihood - likelihood.max(), bool(same_code) and series.runs.base is None


def _by_branch_runs(series: Series, gauge: _Gauge, merges: Ints) -> tuple[Floats, Floats]:
    """What each merge's own earlier runs say of it, and what the runs of other merged patches say.

    Only the culprit's runs can show a change before its merge. After it, any run may, unless its branch is
    stale. Against a base, no run but the culprit's ever shows it.
    """
    runs, candidates = series.runs, merges[:, None]
    is_own = (runs.patch >= merges[0]) & (runs.patch <= merges[-1])
    if runs.base is None:
        in_reach = (runs.merged >= merges[0] - 1 - tuning.NEARBY * is_own) & (runs.merged < merges[-1])
        rows = np.flatnonzero(in_reach & ~runs.on_branch & (runs.patch >= 0))
        latest = np.maximum(series.merged.searchsorted(runs.merged[rows], side="right") - 1, 0)
        deviations, is_later = runs.score[rows] - gauge.level_without(latest), runs.merged[rows] >= candidates
        noise = gauge.noise_of_points()
    else:
        rows = np.flatnonzero(is_own)
        deviations, is_later = runs.score[rows] - runs.base[rows], np.zeros((len(merges), len(rows)), bool)
        nearby = series.rows[gauge.points]  # against a base there is no machine effect
        noise = column_spread(gauge.shares(runs.score[nearby] - runs.base[nearby])[:, None])[0]
    has_it = np.where(runs.on_branch[rows], 1 - tuning.SPIKES, tuning.REPEATS)
    support = np.log(1 - has_it + has_it * np.exp(gauge.log_odds(deviations, np.hypot(noise, tuning.UNEVEN))))
    by_own = ((runs.patch[rows] == candidates) & ~is_later) @ support
    # A patch may have got its change late, so many earlier runs clear it no more than one does.
    least = np.log(1 - tuning.REPEATS) if runs.base is None else -np.inf
    return np.maximum(by_own, least), is_later @ support
