# ruff: noqa
# mypy: ignore-errors
"""Find where the benchmarks of one job step, and the machine effect in each of its points."""

import hashlib
from dataclasses import dataclass

import numpy as np

from speedstats.stats.arrays import Floats, Ints, Mask, filled
from speedstats.stats.new import tuning
from speedstats.stats.new.noise import Noise, learn_noise, robust_machine_effect
from speedstats.stats.new.partition import levels_between, local_noise, partition
from speedstats.stats.new.steps import Steps

_NEVER = 1e4  # a penalty that no step pays


@dataclass(frozen=True)
class Block:
    """What the search found in BLOCK points of a job, for the benchmarks that were measured around them."""

    starts: Mask
    machine: Floats
    noise: Floats
    model: Noise


@dataclass(frozen=True)
class Search:
    starts: Mask
    machine: Floats
    noise: Floats
    models: list[tuple[Mask, Noise]]
    digests: list[str]


def search(points: Floats, resolution: Floats, penalty: Floats, searched: dict[str, Block]) -> Search:
    starts, machine = np.zeros(points.shape, dtype=bool), np.zeros(points.shape)
    found = Search(starts, machine, np.full(points.shape, np.nan), [], [])
    for start in range(0, len(points), tuning.BLOCK):
        first, end = max(start - tuning.MARGIN, 0), start + tuning.BLOCK
        window = slice(first, end + tuning.MARGIN)
        measured = np.isfinite(points[window]).any(axis=0)
        costs = penalty[window].copy()
        costs[: start - first] = np.where(starts[first:start], 0, _NEVER)
        inputs = [
            np.ascontiguousarray(matrix[:, measured])
            for matrix in (points[window], resolution[window], costs)
        ]
        digest = hashlib.blake2b(repr((start - first, inputs[0].shape)).encode(), digest_size=16)
        for matrix in inputs:
            digest.update(matrix.data)
        key = digest.hexdigest()
        if key not in searched:
            searched[key] = _search_block(*inputs, settled=start - first)
        block = searched[key]
        starts[start:end, measured], machine[start:end, measured] = block.starts, block.machine
        found.noise[start:end, measured] = block.noise
        found.models.append((measured, block.model))
        found.digests.append(key)
    return found


def _search_block(points: Floats, resolution: Floats, penalty: Floats, *, settled: int) -> Block:
    seen, least = np.isfinite(points), np.nan_to_num(resolution) / 3
    noise = local_noise(points, least)
    starts = partition(points, noise, penalty)
    machine = np.zeros(points.shape)
    model = Noise(np.median(noise, axis=0) ** 2, np.zeros((points.shape[1], 0)))
    if points.shape[1] > 1 and len(points) > 2 * tuning.LASTING:
        differences = (points[1:] - filled(points)[:-1]) / np.sqrt(2)
        learned = learn_noise(differences)
        model = Noise(learned.variance + least.mean(axis=0) ** 2, learned.factors)
        machine, doubt = robust_machine_effect(points - levels_between(points, starts), model)
        noise = local_noise(points - machine, least)
        if "floor" in tuning.X:
            noise = np.maximum(noise, np.sqrt(doubt))
        starts = partition(points - machine, noise, penalty)
    level = levels_between(points - machine, starts)
    steps = Steps.of(seen, starts)
    steps = steps[steps.row >= settled]
    if len(steps.row):
        places = _places(steps, points - machine, level, noise, settled)
        rows, sizes = _members(steps, places, points - machine - level, machine, level, noise, model, penalty)
        starts[settled:], starts[rows] = False, sizes != 0
        if model.factors.size:
            jumps = np.zeros(points.shape)
            jumps[1 : max(settled, 1)] = np.nan_to_num(np.diff(level[:settled], axis=0))
            jumps[rows] = sizes
            left = points - jumps.cumsum(axis=0)
            machine, _ = robust_machine_effect(left - levels_between(left, starts & False), model)
    core = slice(settled, settled + tuning.BLOCK)
    return Block(starts[core], machine[core], noise[core], model)


def _places(steps: Steps, steady: Floats, level: Floats, noise: Floats, settled: int) -> Ints:
    """Move steps of different benchmarks to one row, where their points allow it."""
    points, noise = steps.around(steady), steps.around(noise)
    before, after = (level[rows, steps.column][:, None] for rows in (steps.previous, steps.row))
    misfit_before, misfit_after = (
        np.log1p(((points - each) / noise) ** 2 / tuning.FREEDOM) for each in (before, after)
    )
    favour = np.nan_to_num(misfit_before - misfit_after) * (tuning.FREEDOM + 1) / 2
    likelihood = favour[:, ::-1].cumsum(axis=1)[:, ::-1]
    possible = (steps.near >= settled) & (steps.near > steps.first[:, None])
    likelihood = np.where(possible, likelihood, -np.inf)
    gain = np.maximum(tuning.JOIN + likelihood - likelihood.max(axis=1, keepdims=True), 0)
    places, waiting = steps.row.copy(), np.arange(len(gain))
    near = np.maximum(steps.near, 0)
    totals = np.bincount(near.ravel(), gain.ravel())
    while len(waiting):
        row = totals.argmax()
        joins = ((near[waiting] == row) & (gain[waiting] > 0)).any(axis=1)
        places[waiting[joins]] = row
        totals -= np.bincount(near[waiting[joins]].ravel(), gain[waiting[joins]].ravel(), len(totals))
        totals[row], waiting = -np.inf, waiting[~joins]
    return places


def _members(
    steps: Steps,
    places: Ints,
    own: Floats,
    machine: Floats,
    level: Floats,
    noise: Floats,
    model: Noise,
    penalty: Floats,
) -> tuple[Ints, Floats]:
    rows, index = np.unique(places, return_inverse=True)
    jumps = np.zeros((len(rows), own.shape[1]))
    np.add.at(
        jumps, (index, steps.column), level[steps.row, steps.column] - level[steps.previous, steps.column]
    )
    if not model.factors.size:
        return rows, jumps
    counts = np.bincount(index)
    first = np.minimum(np.bincount(index, steps.first) // counts, rows - 1).astype(np.int64)
    end = np.maximum(np.bincount(index, steps.last) // counts, rows).astype(np.int64) + 1
    residuals = machine + np.clip(own, -tuning.CLIP * noise, tuning.CLIP * noise)
    sums, seen = (
        np.pad(matrix.cumsum(axis=0), [(1, 0), (0, 0)])
        for matrix in (np.nan_to_num(residuals), np.isfinite(own))
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        before, after = seen[rows] - seen[first], seen[end] - seen[rows]
        moves = jumps + (sums[end] - sums[rows]) / after - (sums[rows] - sums[first]) / before
        error = np.sqrt(1 / before + 1 / after)
        effect, doubt = robust_machine_effect(moves / error, model)
        own_moves = moves / error - effect
        evidence = own_moves**2 / (noise[rows] ** 2 + doubt) / 2
    needed = np.where(jumps * own_moves > 0, tuning.KEEP, tuning.NEW) * penalty[rows]
    return rows, np.where((evidence > needed) & np.isfinite(own[rows]), own_moves * error, 0)
