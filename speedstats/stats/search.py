"""Find where the benchmarks of one job step, and the machine effect in each of its points.

The points are searched in blocks, each with a margin on both sides. A block depends on nothing else but the
steps that were settled in its margin before it, so new points make only the last blocks be searched again.
"""

import hashlib
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask, successive_differences
from speedstats.stats.noise import Noise, learn_noise, misfit, robust_machine_effect
from speedstats.stats.partition import NEVER, local_noise, partition, segment_medians
from speedstats.stats.steps import Steps

MARGIN = 2 * tuning.NEARBY


@dataclass(frozen=True)
class Block:
    """What was found in BLOCK points, for the benchmarks that were measured in or around them."""

    starts: Mask  # the first point after each step
    machine: Floats  # the machine effect in each point
    noise: Floats  # around each point, without the machine effect
    model: Noise


@dataclass(frozen=True)
class Search:
    """The blocks of a job, put together."""

    starts: Mask
    machine: Floats
    noise: Floats
    models: list[tuple[Mask, Noise]]  # of each block, with the benchmarks that it covers
    digests: list[str]


def search(points: Floats, resolution: Floats, penalty: Floats, searched: dict[str, Block]) -> Search:
    """`searched` holds blocks by a digest of all that they depend on. New ones are added to it."""
    shape = points.shape
    found = Search(np.zeros(shape, dtype=bool), np.zeros(shape), np.full(shape, np.nan), [], [])
    for start in range(0, len(points), tuning.BLOCK):
        first, end = max(start - MARGIN, 0), start + tuning.BLOCK
        window, settled = slice(first, end + MARGIN), start - first
        costs = penalty[window].copy()
        costs[:settled] = np.where(found.starts[first:start], 0, NEVER)
        measured = np.isfinite(points[window]).sum(axis=0) > 0
        inputs = np.ascontiguousarray(np.array([points[window], resolution[window], costs])[..., measured])
        digest = f"{settled} {inputs.shape} {hashlib.sha256(inputs.data).hexdigest()}"
        if digest not in searched:
            searched[digest] = _search_block(inputs[0], inputs[1], inputs[2], settled)
        block, own = searched[digest], (slice(start, end), measured)
        found.starts[own], found.machine[own], found.noise[own] = block.starts, block.machine, block.noise
        found.models.append((measured, block.model))
        found.digests.append(digest)
    return found


def _search_block(points: Floats, resolution: Floats, penalty: Floats, settled: int) -> Block:
    """Partition the points as printed, take the machine effect out of them, and partition them again."""
    rounding = np.nan_to_num(resolution) / np.sqrt(12)
    noise, machine = local_noise(points, rounding), np.zeros(points.shape)
    starts = partition(points, noise, penalty)
    model = Noise(np.median(noise, axis=0) ** 2, np.zeros((points.shape[1], 0)))
    if points.shape[1] > 1 and len(points) >= tuning.MEMORY and tuning.FACTORS:
        residuals = points - segment_medians(points, starts)
        learned = learn_noise(successive_differences(residuals))
        model = Noise(learned.variance + rounding.mean(axis=0) ** 2, learned.factors)
        machine, _ = robust_machine_effect(residuals, model)
        noise = local_noise(points - machine, rounding)
        starts = partition(points - machine, noise, penalty)

    steps, level = Steps.of(np.isfinite(points), starts), segment_medians(points - machine, starts)
    steps = steps[steps.row >= settled]
    if len(steps.row):
        rows, place = np.unique(_places(steps, points - machine, level, noise, settled), return_inverse=True)
        sizes = np.zeros((len(rows), points.shape[1]))
        np.add.at(sizes, (place, steps.column), steps.sizes(level))
        if model.factors.size:
            limit = tuning.CLIP * noise
            residuals = machine + np.clip(points - machine - level, -limit, limit)
            moves, errors = _moves_at(rows, *_spans(rows, place, steps), residuals)
            sizes = _own_steps(sizes, moves, errors, noise[rows], penalty[rows], model)
            sizes[np.isnan(points[rows])] = 0
            _join_replacements(rows, sizes, noise[rows], np.isfinite(points[rows]), penalty[rows])
            jumps = np.nan_to_num(np.diff(level, axis=0, prepend=level[:1]))
            jumps[settled:], jumps[rows] = 0, sizes
            flat = points - jumps.cumsum(axis=0)
            machine, _ = robust_machine_effect(flat - segment_medians(flat, starts & False), model)
        starts[settled:], starts[rows] = False, sizes != 0
    own = slice(settled, settled + tuning.BLOCK)
    return Block(starts[own], machine[own], noise[own], model)


def _places(steps: Steps, steady: Floats, level: Floats, noise: Floats, settled: int) -> Ints:
    """The row of each step, once the steps of different benchmarks are joined where their points allow it.

    A step gives up at most JOIN of log likelihood to join others. The row that gains most is served first.
    """
    points, noise = steps.around(steady), steps.around(noise)
    before, after = (level[rows, steps.column][:, None] for rows in (steps.previous, steps.row))
    favours_after = np.nan_to_num(misfit((points - before) / noise) - misfit((points - after) / noise))
    possible = (steps.near >= settled) & (steps.near > steps.first[:, None])
    likelihood = np.where(possible, favours_after[:, ::-1].cumsum(axis=1)[:, ::-1], -np.inf)
    gains = np.maximum(tuning.JOIN + likelihood - likelihood.max(axis=1, keepdims=True), 0)

    near, places, waiting = np.maximum(steps.near, 0), steps.row.copy(), np.arange(len(gains))
    totals = np.bincount(near.ravel(), gains.ravel())
    while len(waiting):
        row = totals.argmax()
        joins = ((near[waiting] == row) & (gains[waiting] > 0)).any(axis=1)
        joined, waiting = waiting[joins], waiting[~joins]
        places[joined], totals[row] = row, -np.inf
        totals -= np.bincount(near[joined].ravel(), gains[joined].ravel(), len(totals))
    return places


def _spans(rows: Ints, place: Ints, steps: Steps) -> tuple[Ints, Ints]:
    """Where the segments around each of `rows` begin and end, on average over the steps at that place."""
    first, last = (np.bincount(place, ends) // np.bincount(place) for ends in (steps.first, steps.last))
    return np.minimum(first, rows - 1).astype(np.int64), np.maximum(last, rows).astype(np.int64) + 1


def _moves_at(rows: Ints, first: Ints, end: Ints, residuals: Floats) -> tuple[Floats, Floats]:
    """How each benchmark's mean differs across each of `rows`, and the error of that in units of noise."""
    sums, counts = (
        np.pad(matrix.cumsum(axis=0), [(1, 0), (0, 0)])
        for matrix in (np.nan_to_num(residuals), np.isfinite(residuals))
    )
    before, after = counts[rows] - counts[first], counts[end] - counts[rows]
    with np.errstate(divide="ignore", invalid="ignore"):
        moves = (sums[end] - sums[rows]) / after - (sums[rows] - sums[first]) / before
        return moves, np.sqrt(1 / before + 1 / after)


def _own_steps(
    fitted: Floats, left: Floats, errors: Floats, noise: Floats, penalty: Floats, model: Noise
) -> Floats:
    """At each place, find the step of each benchmark that really stepped, with the others as the control.

    `fitted` has the steps that the partition found, `left` how the residuals move there, and `errors` the
    error of that in units of noise. A step that the partition found needs only half the evidence.

    One series alone cannot tell a rise of half of the benchmarks from a slower machine and a fall of the
    other half. Together they can: the machine's share is the one that leaves most benchmarks unmoved.
    """
    moves = (fitted + left) / errors
    machine, doubt = robust_machine_effect(moves, model)
    own = moves - machine
    evidence = own**2 / (noise**2 + doubt) / 2
    is_found = (fitted * own > 0) & (evidence > penalty / 2)
    is_added = (np.abs(own * errors) > tuning.MIN_CHANGE) & (evidence > penalty)
    return np.where(is_found | is_added, own * errors, 0)


def _join_replacements(rows: Ints, sizes: Floats, noise: Floats, seen: Mask, penalty: Floats) -> None:
    """Where most benchmarks step twice within a few points, and not back, add both to the later of `sizes`.

    That is how a fleet is replaced: for some days, jobs draw old, new and stand-in machines.
    """

    def is_most(moved: Mask, place: int) -> bool:
        return bool(moved.sum() > tuning.MOST * seen[place].sum())

    wide = [place for place in range(len(rows)) if is_most(sizes[place] != 0, place) and penalty[place].all()]
    for first, last in pairwise(wide):
        net = sizes[first : last + 1].sum(axis=0)
        moved = np.abs(net) > tuning.CLIP * noise[last]
        if rows[last] - rows[first] < 2 * tuning.LASTING and is_most(moved, last):
            sizes[first:last], sizes[last] = 0, net * moved
