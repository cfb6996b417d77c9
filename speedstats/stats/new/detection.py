# ruff: noqa
# mypy: ignore-errors
"""Detect what changed on the default branch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from speedstats.stats.arrays import Floats, Ints, Mask, column_quantile, column_spread
from speedstats.stats.new import tuning
from speedstats.stats.new.culprits import Shift, shift_of
from speedstats.stats.new.model import Change, Detection, Drift, Fit, JobRuns, Moves
from speedstats.stats.new.noise import reference_moved_too
from speedstats.stats.new.partition import levels_between
from speedstats.stats.new.search import Block
from speedstats.stats.new.series import Series, series_of
from speedstats.stats.new.steps import sides


@dataclass
class Joined:
    shifts: list[Shift]
    first: int
    scores: Floats
    by_points: Floats
    by_own: Floats

    @property
    def merge(self) -> int:
        return self.first + len(self.scores) - 1 - int(self.scores[::-1].argmax())

    def plus(self, other: "Joined") -> "Joined":
        first, end = (
            max(self.first, other.first),
            min(each.first + len(each.scores) for each in (self, other)),
        )
        a, b = (slice(first - each.first, max(end, first) - each.first) for each in (self, other))
        return Joined(
            self.shifts + other.shifts,
            first,
            self.scores[a] + other.scores[b],
            self.by_points[a] + other.by_points[b],
            self.by_own[a] + other.by_own[b],
        )


def detect(
    jobs: Sequence[JobRuns],
    priors: Floats,
    searched: dict[str, Block],
    on_progress: Callable[[float], None] = lambda share: None,
) -> Detection:
    empty = [index for index, runs in enumerate(jobs) if runs.base is None and not runs.on_branch.any()]
    series = {index: series_of(runs, searched) for index, runs in enumerate(jobs) if index not in empty}
    for key in searched.keys() - {key for each in series.values() for key in each.digests}:
        del searched[key]
    joined: list[Joined] = []
    for job in sorted(series, key=lambda job: -len(series[job].rows)) if len(priors) else ():
        own = series[job]
        order = np.argsort(own.steps.row, kind="stable")
        for chosen in (
            np.split(order, np.flatnonzero(np.diff(own.steps.row[order])) + 1) if len(order) else ()
        ):
            shift = shift_of(job, own, chosen)
            new = Joined(
                [shift],
                int(shift.merges[0]),
                shift.by_points + shift.by_others + shift.by_own,
                shift.by_points,
                shift.by_own,
            )
            ids = own.runs.ids[shift.steps.column] * 2 + (shift.sizes > 0)
            best, most = None, -np.inf
            for index, known in enumerate(joined):
                if known.first > shift.merges[-1] or known.first + len(known.scores) <= new.first:
                    continue
                both = known.plus(new)
                cost = known.scores.max() + new.scores.max() - both.scores.max()
                same = any(
                    each.job != job
                    and np.isin(
                        series[each.job].runs.ids[each.steps.column] * 2 + (each.sizes > 0), ids
                    ).any()
                    for each in known.shifts
                )
                a, b = np.median(shift.sizes), np.median(known.shifts[0].sizes)
                alike = a * b > 0 and abs(np.log(a / b)) < np.log(tuning.ALIKE)
                clash = any(
                    each.job == job and np.isin(each.steps.column, shift.steps.column).any()
                    for each in known.shifts
                )
                gain = tuning.JOIN * (same + alike) - cost
                if not clash and (gain > 0 or known.merge == new.merge) and gain > most:
                    best, most = index, gain
            if best is None:
                joined.append(new)
            else:
                joined[best] = joined[best].plus(new)
    changes, placed = [], []
    for change in joined:
        change.scores = change.scores + np.log(priors[change.first : change.first + len(change.scores)])
    for change in sorted(joined, key=lambda change: change.merge):
        lead = change.shifts[0]
        own, support = series[lead.job], float(change.by_own[change.merge - change.first])
        needed = tuning.REAL + tuning.WIDE * np.log(own.points.shape[1])
        if sum(shift.evidence for shift in change.shifts) + min(max(support, 0), tuning.OWN) < needed:
            continue
        everything = (
            own.runs.timed
            and len(lead.sizes) > tuning.MOST_BENCHMARKS * np.isfinite(own.points[lead.steps.row[0]]).sum()
        )
        like_machine = False
        if lead.same_code:
            environment = True
        elif own.runs.timed and any(
            _denies(other, own, lead, change.merge)
            for job, other in series.items()
            if job not in {each.job for each in change.shifts}
        ):
            environment = support < tuning.JOIN
        elif own.runs.reference is not None:
            environment = (
                reference_moved_too(lead.sizes, *_reference_move(own, lead)) and support < 2 * tuning.JOIN
            )
        elif own.runs.base is not None:
            environment = everything and support < 0
        else:
            environment, like_machine = False, everything
        chances = np.exp(change.scores - change.scores.max())
        chances /= (
            chances.sum()
            + (own.runs.base is not None)
            * tuning.SPIKES
            * np.exp(change.by_points - change.by_points.max() - change.scores.max()).sum()
        )
        likeliest = change.merge - change.first
        keep = (chances > tuning.SPIKES * chances.sum()) | np.isclose(
            change.by_points, change.by_points[likeliest], atol=1e-9
        )
        ranked = np.lexsort((-np.arange(len(chances)), -change.scores))
        for shift in change.shifts:
            its = series[shift.job]
            row = int(shift.steps.row[0]) if shift.same_code else int(its.merged.searchsorted(change.merge))
            its.found.starts[shift.steps.row[0], shift.steps.column] = False
            its.found.starts[row, shift.steps.column] = True
            placed.append((len(changes), shift, row))
        changes.append(
            Change(
                {change.first + int(i): float(chances[i]) for i in ranked if keep[i]},
                bool(environment),
                bool(like_machine),
            )
        )
    levels = {job: _level(each) for job, each in series.items()}
    steps = []
    for finding, shift, row in placed:
        own, columns = series[shift.job], shift.steps.column
        steps.append(
            _moves(
                finding,
                shift.job,
                own,
                columns,
                levels[shift.job][row - 1, columns],
                levels[shift.job][row, columns],
                int(shift.steps.row[0]),
                _reference_move(own, shift)[0],
            )
        )
    drifts, slopes = _drifts(series, levels)
    fits = [_fit(runs, series.get(job), levels.get(job)) for job, runs in enumerate(jobs)]
    return Detection(fits, changes, _joined(steps), drifts, _joined(slopes))


def _level(series: Series) -> Floats:
    level = levels_between(series.points - series.found.machine, series.found.starts)
    for slope in series.slopes:
        ramp = level[slope.first : slope.last + 1, slope.column]
        ramp[:] = np.linspace(ramp[0], ramp[-1], len(ramp))
    return level


def _drifts(series: dict[int, Series], levels: dict[int, Floats]) -> tuple[list[Drift], list[Moves]]:
    drifts, moves = [], []
    for job, own in series.items():
        groups: list[list] = []
        for slope in sorted(own.slopes, key=lambda slope: slope.first - slope.last):
            level, points = (
                matrix[slope.first : slope.last + 1, slope.column] for matrix in (levels[job], own.points)
            )
            size = level[-1] - level[0]
            seen = np.isfinite(points)
            quarter = max(seen.sum() // 3, 1)
            shown = (np.median(points[seen][-quarter:]) - np.median(points[seen][:quarter])) / (
                np.median(level[seen][-quarter:]) - np.median(level[seen][:quarter])
            )
            if not (
                abs(size) > max(tuning.MIN_DRIFT, tuning.DRIFT * column_spread((points - level)[:, None])[0])
                and shown > 0.5
            ):
                continue
            for group in groups:
                head, sign = group[0]
                if (
                    sign * size > 0
                    and 2 * (min(head.last, slope.last) - max(head.first, slope.first))
                    > head.last - head.first
                    and all(each.column != slope.column for each, _ in group)
                ):
                    group.append((slope, size))
                    break
            else:
                groups.append([(slope, size)])
        for group in groups:
            columns, first, last = np.array([(slope.column, slope.first, slope.last) for slope, _ in group]).T
            before, after = levels[job][first, columns], levels[job][last, columns]
            reference = (
                np.full(len(columns), np.nan)
                if own.reference_level is None
                else own.reference_level[last, columns] - own.reference_level[first, columns]
            )
            moves.append(_moves(len(drifts), job, own, columns, before, after, int(last.min()), reference))
            drifts.append(
                Drift(
                    max(int(own.merged[first.min()]), 0),
                    max(int(own.merged[last.max()]), 0),
                    bool(np.median(np.nan_to_num(reference) / (after - before)) > 0.5),
                )
            )
    return drifts, moves


def _moves(
    finding: int,
    job: int,
    series: Series,
    columns: Ints,
    before: Floats,
    after: Floats,
    row: int,
    reference: Floats,
) -> Moves:
    resolution = series.runs.resolution[series.rows[max(row - 1, 0) : row + 1]][:, columns]
    one_digit = np.abs(after - before) <= 1.01 * np.fmax.reduce(resolution)
    return Moves(
        np.full(len(columns), finding),
        np.full(len(columns), job),
        columns,
        before,
        after,
        series.found.noise[row, columns],
        reference,
        one_digit,
    )


def _joined(parts: list[Moves]) -> Moves:
    whole, figures = np.zeros(0, dtype=np.int64), np.zeros(0)
    parts = [Moves(whole, whole, whole, figures, figures, figures, figures, whole > 0), *parts]
    return Moves(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _reference_move(series: Series, shift: Shift) -> tuple[Floats, Floats]:
    if series.runs.reference is None:
        return np.full((2, len(shift.sizes)), np.nan)
    near = shift.steps.near
    points = np.where(
        near >= 0, series.runs.reference[series.rows[near], shift.steps.column[:, None]], np.nan
    )
    before, after = sides(points)
    counts = np.maximum(np.isfinite(points).reshape(-1, 2, tuning.NEARBY).sum(axis=2), 1)
    return after - before, column_spread(np.diff(points).T / np.sqrt(2)) * np.sqrt((1 / counts).sum(axis=1))


def _denies(other: Series, own: Series, shift: Shift, merge: int) -> bool:
    def counts(series: Series) -> Ints:
        first, middle, end = series.merged.searchsorted([shift.merges[0] - 1, merge, shift.merges[-1] + 1])
        seen = np.isfinite(
            series.points[first:end][:, np.isin(series.runs.ids, own.runs.ids[shift.steps.column])]
        ).any(axis=1)
        return np.array([seen[: middle - first].sum(), seen[middle - first :].sum()])

    return bool((counts(other) > 2 * counts(own)).all())


def _fit(runs: JobRuns, series: Series | None, level: Floats | None) -> Fit:
    fit = Fit(
        np.full(runs.score.shape, np.nan),
        None if runs.reference is None else np.full(runs.score.shape, np.nan),
        np.full(runs.score.shape, np.nan),
    )
    if series and level is not None:
        (rows,) = runs.on_branch.nonzero()
        points = (
            np.arange(len(rows))
            if runs.base is None
            else series.merged.searchsorted(runs.patch[rows]).clip(max=len(level) - 1)
        )
        fit.level[rows], fit.machine[rows] = (
            level[points],
            series.found.machine[points if runs.base is None else rows],
        )
        if fit.reference_level is not None and series.reference_level is not None:
            fit.reference_level[rows] = series.reference_level[points]
    return fit
