"""What the statistics take and give.

A figure is a score: the logarithm of a value, signed so that higher is worse. A difference of 0.01 is about
one per cent. NaN stands for a figure that was not measured, and times are seconds since 1970.

A job is one metric of one suite of benchmarks, on one runner and one branch. A patch is a pull request, or a
commit that names none.
"""

from dataclasses import dataclass
from enum import IntEnum

from speedstats.stats.arrays import Floats, Ints, Mask

DAY = 86_400.0

NO_BASELINE, UNCHANGED, REGRESSED, IMPROVED, SUSPECT, ENVIRONMENT = range(6)

# The rows of the array in which `Replay.post` answers for a run. It has a column for each benchmark.
JUDGEMENT = (
    "verdict",  # one of the six codes above
    "baseline",  # the score that it is compared with, before the machine effect
    "machine",  # the machine effect: how much of the run's difference from that is the machine that it drew
    "against",  # the `Origin` of the baseline
    "noise",  # the standard deviation of one run, without the machine effect
    "reference",  # the reference's baseline
    "points",  # how many runs the baseline rests on
    "newest",  # and the `step` that the newest of them was merged with
)


class Origin(IntEnum):
    """Where a baseline comes from."""

    CURRENT = 0  # the level of the job's own branch and runner
    EARLIER = 1  # a level that the branch has left, since the patch seems to lack a later change
    LATER = 2  # a level that the branch has reached on another runner
    BASE = 3  # the patch's base, timed in the same job
    NEAREST = 4  # the level of another runner or branch, since this one has no history


@dataclass(frozen=True)
class JobRun:
    """One job's figures for one patch. Each array has a place for each benchmark."""

    key: int  # tells it from the patch's other runs
    suite: str  # names its suite and metric, whatever the runner and the branch
    metric: str
    runner: str
    at: float
    opened_at: float  # when its patch was opened; infinity for a commit of the branch itself
    timed: bool  # a slow machine shows in this metric
    only_changes: bool  # its bot lists only the benchmarks that changed
    columns: Ints  # numbers the suite's benchmarks from 0, in the order of their first appearance
    ids: Ints  # the same benchmark has the same id in every suite
    batch_sizes: Floats
    score: Floats
    base: Floats
    reference: Floats
    spread: Floats  # of the score less the base, as printed
    resolution: Floats  # what the last printed digit is worth, or 0


@dataclass(frozen=True)
class JobRuns:
    """All of one job's runs on the default branch and on the patches that target it.

    Each matrix has a row for each run and a column for each benchmark. Rows are in the order of `merged`, and
    then of time. Merges are counted from 0.
    """

    ids: Ints  # of each column, as in `JobRun`
    timed: bool
    at: Floats
    on_branch: Mask  # it measures the default branch itself, just after its `patch` was merged
    merged: Ints  # the last merge that its code can include, or -1; with a base, the last that the base does
    patch: Ints  # the merge that its own patch became, or -1
    score: Floats
    base: Floats | None
    reference: Floats | None
    resolution: Floats
    verdict: Ints


@dataclass(frozen=True)
class Moves:
    """A row for each benchmark of each job that a change or a drift moved. All arrays have one length."""

    finding: Ints  # its place in `Detection.changes`, or in `Detection.drifts`
    job: Ints  # its place in the list of jobs
    column: Ints
    before: Floats  # the level, as a score
    after: Floats
    noise: Floats
    reference: Floats  # how far the reference moved, or NaN
    one_digit: Mask  # it moved by no more than the last printed digit


@dataclass(frozen=True)
class Change:
    """A lasting step, in any number of benchmarks and jobs."""

    candidates: dict[int, float]  # each merge that may have brought it, with its chance, the likeliest first
    environment: bool  # the machine changed, and not the code
    like_machine: bool  # nearly all benchmarks moved at once, and no control can tell why


@dataclass(frozen=True)
class Drift:
    """A rise or fall that is too gradual to have a culprit."""

    first_merge: int
    last_merge: int
    environment: bool


@dataclass(frozen=True)
class Fit:
    """One job's levels, in the shape of its `JobRuns.score`. They are NaN except in the `on_branch` rows."""

    level: Floats
    reference_level: Floats | None
    machine: Floats  # the machine effect in each figure


@dataclass(frozen=True)
class Detection:
    """What happened on the default branch."""

    fits: list[Fit]  # of each job
    changes: list[Change]  # in the order of their likeliest merges
    steps: Moves
    drifts: list[Drift]
    slopes: Moves
