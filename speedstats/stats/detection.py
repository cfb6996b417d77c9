"""Change-point detection: the levels, changes and drifts of the default branch, in all its jobs together.

Unlike a verdict, this uses later runs too, so a culprit can move as data arrives.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints
from speedstats.stats.culprits import Shift, Suspects, find_suspects
from speedstats.stats.drifts import is_drift, together
from speedstats.stats.interface import Change, Detection, Drift, Fit, JobRuns, Moves
from speedstats.stats.noise import reference_moved_too
from speedstats.stats.partition import segment_medians
from speedstats.stats.search import Block, search
from speedstats.stats.series import Series, fit_series, restarts
from speedstats.stats.steps import noise_around, side_medians


def detect(
    jobs: Sequence[JobRuns],
    priors: Floats,
    searched: dict[str, Block],
    on_progress: Callable[[float], None] = lambda share: None,
) -> Detection:
    """`priors` has the odds that each merge is a culprit, before any figure is seen.

    `searched` only saves time: it holds the blocks of an earlier call, and is left with those of this one.
    """
    fitted: dict[int, Series] = {}
    references: dict[int, Floats] = {}
    used: set[str] = set()
    for job, runs in enumerate(jobs):
        if runs.base is not None or runs.on_branch.any():
            series = fitted[job] = fit_series(runs, searched)
            used.update(series.found.digests)
            if runs.reference is not None:
                references[job], digests = _reference_level(series, runs.reference[series.rows], searched)
                used.update(digests)
        on_progress((job + 1) / len(jobs))
    for digest in searched.keys() - used:
        del searched[digest]

    found = [
        replace(each, total=each.total + np.log(priors[each.first : each.end]))
        for each in (find_suspects(fitted) if len(priors) else [])
    ]
    real = sorted((each for each in found if _is_real(each, fitted)), key=lambda each: each.merge)
    placed = [
        (finding, shift, _place(shift, each.merge, fitted[shift.job]))
        for finding, each in enumerate(real)
        for shift in each.shifts
    ]
    levels = {job: series.level() for job, series in fitted.items()}
    steps = [
        _moves(finding, shift.job, fitted[shift.job], levels[shift.job], shift.steps.column, row - 1, row)
        for finding, shift, row in placed
    ]
    steps = [
        replace(moves, reference=_reference_move(fitted[shift.job], shift)[0])
        for moves, (_, shift, _) in zip(steps, placed, strict=True)
    ]
    drifts, slopes = _drifts(fitted, levels, references)
    fits = [
        _fit(runs, fitted.get(job), levels.get(job), references.get(job)) for job, runs in enumerate(jobs)
    ]
    return Detection(
        fits, [_change(each, fitted) for each in real], _stacked(steps), drifts, _stacked(slopes)
    )


def _reference_level(series: Series, points: Floats, searched: dict[str, Block]) -> tuple[Floats, list[str]]:
    found = search(points, np.zeros(points.shape), np.full(points.shape, tuning.PENALTY), searched)
    starts = found.starts | restarts(np.isfinite(points), series.runs.at[series.rows])
    # Where a job is too short to search, its reference has the subject's segments.
    return segment_medians(
        points, series.found.starts if len(points) < tuning.MEMORY else starts
    ), found.digests


def _is_real(suspects: Suspects, jobs: dict[int, Series]) -> bool:
    """A change must be plain on some chart, or else borne out by the culprit's own runs.

    The more benchmarks a job has, the more of them step by chance, and the more evidence it takes.
    """
    support = suspects.by_own[suspects.ranked[0]]
    if support > tuning.REPLICATED:
        evidence = support + sum(shift.evidence for shift in suspects.shifts)
    else:
        evidence = sum(shift.plain_evidence for shift in suspects.shifts)
    return bool(evidence > tuning.PENALTY + np.log(len(jobs[suspects.shifts[0].job].runs.ids)) / 2)


def _place(shift: Shift, merge: int, series: Series) -> int:
    """Move a shift's steps to the first point that includes its culprit, and return that row."""
    row = shift.row if shift.same_code else int(series.merged.searchsorted(merge))
    series.found.starts[shift.row, shift.steps.column] = False
    series.found.starts[row, shift.steps.column] = True
    return row


def _change(suspects: Suspects, jobs: dict[int, Series]) -> Change:
    lead, likeliest = suspects.shifts[0], suspects.ranked[0]
    series, support = jobs[lead.job], suspects.by_own[likeliest]
    runs, measured = series.runs, np.isfinite(series.points[lead.row]).sum()
    most_moved = bool(runs.timed and (series.steps.row == lead.row).sum() > tuning.MOST * measured)
    others = [other for job, other in jobs.items() if all(job != shift.job for shift in suspects.shifts)]
    has_control = runs.base is not None or runs.reference is not None
    environment = (
        lead.same_code
        or (runs.timed and any(_is_busier(other, series, suspects) for other in others))
        or (reference_moved_too(lead.sizes, *_reference_move(series, lead)) and support < tuning.PENALTY)
        or (runs.base is not None and most_moved and support < 0)
    )

    likelihood = np.exp(suspects.total - suspects.total.max())
    # A base can clear every merge, and then the cause is something that is no merge.
    unknown = (
        tuning.SPIKES * np.exp(suspects.by_points - suspects.total.max()).sum() * (runs.base is not None)
    )
    chances = likelihood / (likelihood.sum() + unknown)
    # Merges that the points cannot tell from the likeliest are always candidates, however unlikely.
    kept = (chances > tuning.SPIKES * chances.sum()) | (suspects.by_points == suspects.by_points[likeliest])
    candidates = {suspects.first + int(at): float(chances[at]) for at in suspects.ranked if kept[at]}
    return Change(candidates, bool(environment), most_moved and not has_control and not environment)


def _is_busier(other: Series, series: Series, suspects: Suspects) -> bool:
    """Whether another job measured the same benchmarks twice as often, on both sides of a change."""

    def counts(job: Series) -> Ints:
        first, middle, end = job.merged.searchsorted([suspects.first - 1, suspects.merge, suspects.end])
        columns = np.isin(job.runs.ids, suspects.shifts[0].ids)
        measured = np.isfinite(job.points[first:end, columns]).any(axis=1)
        return np.array([measured[: middle - first].sum(), measured[middle - first :].sum()])

    return bool((counts(other) > 2 * counts(series)).all())


def _reference_move(series: Series, shift: Shift) -> tuple[Floats, Floats]:
    """How far the reference of each benchmark moved with a shift, and the error of that; or NaN."""
    if series.runs.reference is None:
        return np.full(len(shift.sizes), np.nan), np.full(len(shift.sizes), np.nan)
    around = shift.steps.around(series.runs.reference[series.rows])
    before, after = side_medians(around, tuning.NEARBY)
    counts = np.maximum([np.isfinite(side).sum(axis=1) for side in np.hsplit(around, 2)], 1)
    return after - before, noise_around(around) * np.sqrt((1 / counts).sum(axis=0))


def _drifts(
    jobs: dict[int, Series], levels: dict[int, Floats], references: dict[int, Floats]
) -> tuple[list[Drift], list[Moves]]:
    drifts: list[Drift] = []
    slopes = []
    for job, series in jobs.items():
        for group in together(
            [slope for slope in series.slopes if is_drift(slope, series.points, levels[job])]
        ):
            columns, first, last = np.array([(slope.column, slope.first, slope.last) for slope in group]).T
            moves = _moves(len(drifts), job, series, levels[job], columns, first, last)
            if job in references:
                moves = replace(
                    moves, reference=references[job][last, columns] - references[job][first, columns]
                )
            followed = np.median(np.nan_to_num(moves.reference) / (moves.after - moves.before))
            first_merge, last_merge = series.merged[[first.min(), last.max()]].clip(0).tolist()
            drifts.append(Drift(first_merge, last_merge, environment=bool(followed > 0.5)))
            slopes.append(moves)
    return drifts, slopes


def _moves(
    finding: int, job: int, series: Series, level: Floats, columns: Ints, first: Ints | int, last: Ints | int
) -> Moves:
    """How the level of these columns differs from row `first` to row `last`."""
    before, after, each = level[first, columns], level[last, columns], np.ones(len(columns), dtype=np.int64)
    resolution = np.fmax(*(series.runs.resolution[series.rows[row], columns] for row in (first, last)))
    one_digit = np.abs(after - before) < 1.01 * resolution
    noise = series.found.noise[last, columns]
    return Moves(finding * each, job * each, columns, before, after, noise, np.nan * each, one_digit)


def _stacked(parts: list[Moves]) -> Moves:
    whole, figures = np.zeros(0, dtype=np.int64), np.zeros(0)
    parts = parts or [Moves(whole, whole, whole, figures, figures, figures, figures, whole > 0)]
    return Moves(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _fit(runs: JobRuns, series: Series | None, level: Floats | None, reference: Floats | None) -> Fit:
    """Where the points are bases, a merge's level is that of the first base that includes it."""
    levels, references, machine = np.full((3, *runs.score.shape), np.nan)
    if series and level is not None:
        rows = np.flatnonzero(runs.on_branch)
        own = points = series.rows.searchsorted(rows)
        if runs.base is not None:
            points = series.merged.searchsorted(runs.patch[rows]).clip(max=len(level) - 1)
        levels[rows], machine[rows] = level[points], series.found.machine[own]
        if reference is not None:
            references[rows] = reference[points]
    return Fit(levels, None if runs.reference is None else references, machine)
