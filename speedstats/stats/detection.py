"""Change-point detection: the levels, changes and drifts of the default branch, in all its jobs together.

Each job's series are split into segments. Each step is traced to a merge and moved there, and only then is it
weighed for good. Unlike a verdict, this uses later runs too, so a culprit can move as data arrives.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints
from speedstats.stats.culprits import Shift, Suspects, find_suspects
from speedstats.stats.drifts import is_drift, together
from speedstats.stats.interface import Change, Detection, Drift, Fit, JobRuns, Moves
from speedstats.stats.noise import reference_moved_too
from speedstats.stats.partition import segment_medians
from speedstats.stats.search import Block, search
from speedstats.stats.series import Series, WeighedSteps, fit_series, restarts
from speedstats.stats.steps import Steps, noise_around, side_medians


@dataclass(frozen=True)
class _FittedJob:
    """A job whose steps stand at their culprits."""

    number: int
    series: Series
    level: Floats
    reference_level: Floats | None
    weighed: WeighedSteps

    def steps_at(self, shift: Shift, row: int) -> WeighedSteps:
        """Find the steps that the shift's benchmarks take into this row, if the points show them."""
        steps = self.weighed.steps
        moved = self.weighed[
            (steps.previous < row) & (row <= steps.row) & np.isin(steps.column, shift.columns)
        ]
        if self.series.runs.base is not None:
            # A base may be older than its run's time says, so bases are weighed where they themselves step.
            as_found = shift.weighed[shift.columns.searchsorted(moved.steps.column)]
            moved = replace(as_found, steps=moved.steps, sizes=moved.sizes)
        return moved[moved.is_shown]

    def step_moves(self, finding: int, steps: Steps) -> Moves:
        reference, _ = _reference_move(self.series, steps)
        return self.moves(finding, steps.column, steps.previous, steps.row, reference)

    def moves(self, finding: int, columns: Ints, first: Ints, last: Ints, reference: Floats) -> Moves:
        """Describe how the level of these benchmarks differs from row `first` to row `last`."""
        series, before, after = self.series, self.level[first, columns], self.level[last, columns]
        resolution = np.fmax(*(series.runs.resolution[series.rows[row], columns] for row in (first, last)))
        return Moves(
            finding=np.full(len(columns), finding),
            job=np.full(len(columns), self.number),
            column=columns,
            before=before,
            after=after,
            noise=series.found.noise[last, columns],
            reference=reference,
            one_digit=np.abs(after - before) < 1.01 * resolution,
        )


def detect(
    jobs: Sequence[JobRuns],
    priors: Floats,
    searched: dict[str, Block],
    on_progress: Callable[[float], None] = lambda share: None,
) -> Detection:
    """`priors` has the odds that each merge is a culprit, before any figure is seen.

    `searched` only saves time: it holds the blocks of an earlier call, and is left with those of this one.
    """
    all_series: dict[int, Series] = {}
    candidates: dict[int, WeighedSteps] = {}
    references: dict[int, Floats] = {}
    used: set[str] = set()
    for job, runs in enumerate(jobs):
        if runs.base is not None or runs.on_branch.any():
            all_series[job], candidates[job] = series, _ = fit_series(runs, searched, tuning.PENALTY)
            used.update(series.found.digests)
            if runs.reference is not None:
                references[job], digests = _reference_level(series, runs.reference[series.rows], searched)
                used.update(digests)
        on_progress((job + 1) / len(jobs))
    for digest in searched.keys() - used:
        del searched[digest]

    suspects = find_suspects(all_series, candidates, priors)
    rows = [_move_to_culprit(each, all_series) for each in suspects]
    fitted = {}
    for job, series in all_series.items():
        level = series.level()
        fitted[job] = _FittedJob(job, series, level, references.get(job), series.weigh_steps(level))

    changes: list[Change] = []
    steps: list[Moves] = []
    for each, its_rows in zip(suspects, rows, strict=True):
        parts = [
            (fitted[shift.job], fitted[shift.job].steps_at(shift, row))
            for shift, row in zip(each.shifts, its_rows, strict=True)
        ]
        parts = [(job, weighed) for job, weighed in parts if len(weighed.sizes)]
        if parts and _is_real(each, parts):
            steps += [job.step_moves(len(changes), weighed.steps) for job, weighed in parts]
            changes.append(_change(each, *parts[0], all_series))

    drifts = [drift for job in fitted.values() for drift in _drifts(job)]
    slopes = [replace(moves, finding=moves.finding + index) for index, (_, moves) in enumerate(drifts)]
    fits = [_fit(runs, fitted.get(job)) for job, runs in enumerate(jobs)]
    return Detection(fits, changes, _stacked(steps), [drift for drift, _ in drifts], _stacked(slopes))


def _reference_level(series: Series, points: Floats, searched: dict[str, Block]) -> tuple[Floats, list[str]]:
    found = search(points, np.zeros(points.shape), np.full(points.shape, tuning.PENALTY), searched)
    if len(points) < tuning.MEMORY:  # too short to search, so it has the subject's segments
        return segment_medians(points, series.found.starts), found.digests
    starts = found.starts | restarts(np.isfinite(points), series.runs.at[series.rows])
    return segment_medians(points, starts), found.digests


def _move_to_culprit(suspects: Suspects, jobs: dict[int, Series]) -> list[int]:
    """Move the steps of each shift to the first point that includes the culprit, and return those rows."""
    rows = []
    for shift in suspects.shifts:
        series = jobs[shift.job]
        rows.append(shift.row if shift.same_code else int(series.merged.searchsorted(suspects.merge)))
        series.found.starts[shift.row, shift.columns] = False
        series.found.starts[rows[-1], shift.columns] = True
    return rows


def _is_real(suspects: Suspects, parts: list[tuple[_FittedJob, WeighedSteps]]) -> bool:
    """A change must be plain on some chart, or else borne out by the culprit's own runs.

    Each job adds the evidence of its clearest step. In a wide suite some benchmarks step by chance, so the
    smaller the share of it that moved, the more evidence it takes.
    """
    support = suspects.by_own[suspects.ranked[0]]
    if support > tuning.REPLICATED:
        evidence = support + sum(weighed.evidence.max() for _, weighed in parts)
    else:
        evidence = sum((weighed.evidence * weighed.is_plain).max() for _, weighed in parts)
    job, weighed = parts[0]
    share = max(weighed.is_plain.sum(), 1) / len(job.series.runs.ids)
    return bool(evidence > tuning.PENALTY - np.log(share) / 2)


def _change(suspects: Suspects, job: _FittedJob, weighed: WeighedSteps, jobs: dict[int, Series]) -> Change:
    """Tell a change of the code from one of the machine, by the first job that shows it."""
    series, runs, support = job.series, job.series.runs, suspects.by_own[suspects.ranked[0]]
    row = weighed.steps.row.min()
    most_moved = (
        runs.timed and series.found.starts[row].sum() > np.isfinite(series.points[row]).sum() * tuning.MOST
    )
    others = [other for number, other in jobs.items() if all(number != each.job for each in suspects.shifts)]
    reference_moved = reference_moved_too(weighed.sizes, *_reference_move(series, weighed.steps))
    environment = bool(
        suspects.shifts[0].same_code
        or (runs.timed and any(_is_busier(other, series, suspects) for other in others))
        or (reference_moved and support < tuning.PENALTY)
        or (runs.base is not None and most_moved and support < 0)
    )
    has_control = runs.base is not None or runs.reference is not None
    like_machine = bool(most_moved) and not has_control and not environment
    return Change(suspects.candidates(has_base=runs.base is not None), environment, like_machine)


def _is_busier(other: Series, series: Series, suspects: Suspects) -> bool:
    """Whether another job measured the same benchmarks over twice as often, on both sides of a change."""

    def counts(job: Series) -> Ints:
        first, middle, end = job.merged.searchsorted([suspects.first - 1, suspects.merge, suspects.end])
        columns = np.isin(job.runs.ids, suspects.shifts[0].ids)
        before, after = (job.points[rows, columns] for rows in (slice(first, middle), slice(middle, end)))
        return np.array([np.count_nonzero(np.isfinite(side).any(axis=1)) for side in (before, after)])

    return bool((counts(other) > 2 * counts(series)).all())


def _reference_move(series: Series, steps: Steps) -> tuple[Floats, Floats]:
    """Measure how far the reference moved at each step, and the error of that. With none, both are NaN."""
    if series.runs.reference is None:
        return np.full(len(steps.row), np.nan), np.full(len(steps.row), np.nan)
    around = steps.around(series.runs.reference[series.rows])
    before, after = side_medians(around, tuning.NEARBY)
    counts = np.maximum([np.isfinite(side).sum(axis=1) for side in np.hsplit(around, 2)], 1)
    return after - before, noise_around(around) * np.sqrt((1 / counts).sum(axis=0))


def _drifts(job: _FittedJob) -> Iterator[tuple[Drift, Moves]]:
    series, reference_level = job.series, job.reference_level
    for group in together([slope for slope in series.slopes if is_drift(slope, series.points, job.level)]):
        columns, first, last = np.array([(slope.column, slope.first, slope.last) for slope in group]).T
        reference = np.full(len(columns), np.nan)
        if reference_level is not None:
            reference = reference_level[last, columns] - reference_level[first, columns]
        moves = job.moves(0, columns, first, last, reference)
        followed = np.median(np.nan_to_num(reference) / (moves.after - moves.before))
        first_merge, last_merge = series.merged[[first.min(), last.max()]].clip(0).tolist()
        yield Drift(first_merge, last_merge, environment=bool(followed > 0.5)), moves


def _stacked(parts: list[Moves]) -> Moves:
    whole, figures = np.zeros(0, dtype=np.int64), np.zeros(0)
    parts = parts or [Moves(whole, whole, whole, figures, figures, figures, figures, whole > 0)]
    return Moves(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _fit(runs: JobRuns, job: _FittedJob | None) -> Fit:
    """Where the points are bases, a merge's level is that of the first base that includes it."""
    levels, references, machine = np.full((3, *runs.score.shape), np.nan)
    if job:
        series = job.series
        own = points = np.flatnonzero(runs.on_branch[series.rows])
        rows = series.rows[own]
        if runs.base is not None:
            points = series.merged.searchsorted(runs.patch[rows]).clip(max=len(series.rows) - 1)
        levels[rows], machine[rows] = job.level[points], series.found.machine[own]
        if job.reference_level is not None:
            references[rows] = job.reference_level[points]
    return Fit(levels, None if runs.reference is None else references, machine)
