"""The frames of one repository's analysed history, column by column. Every answer is made from these.

A patch is what gets a verdict: a pull request, written `#123`, or the hash of a commit that names none.
The main line is the runs that measure a branch after each merge; main_line.py chooses them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from ingest.store import columns
from ingest.store.columns import TIME, Source

if TYPE_CHECKING:
    from speedstats.history.build import Analyser

Row = dict[str, Any]
OnProgress = Callable[[str, float], None]  # is told the stage of an analysis, and the share that is done

_SHORT_HISTORY_PATCHES = 40  # up to here, pages show every run and every patch by itself


class Verdict(StrEnum):
    """The judgement of one benchmark in one run, the most urgent first. The values are public."""

    REGRESSED = "regressed"
    SUSPECT = "suspect"
    ENVIRONMENT = "environment"
    IMPROVED = "improved"
    UNCHANGED = "unchanged"
    NO_BASELINE = "no_baseline"


class Conclusion(StrEnum):
    """What the verdicts of a patch's latest runs add up to."""

    SLOWER = "slower"
    MIXED = "mixed"
    RUN_AGAIN = "run again"
    FASTER = "faster"
    UNCHANGED = "unchanged"
    CANNOT_TELL = "cannot tell"


class Kind(StrEnum):
    """The kind of a change or a drift. The values are public."""

    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    ENVIRONMENT = "environment"


class Against(StrEnum):
    """What a run was compared with. The members are in the order of the statistics' `Origin`."""

    MAIN_LINE = "main line"  # its level when the run was posted
    EARLIER_LEVEL = "earlier level"  # one that it has left, since the patch seems to lack a later change
    LATER_LEVEL = "later level"  # one that it seems to have stepped to, perhaps on another runner
    BASE = "base"  # the pull request's base, timed in the same job
    NEAREST = "nearest"  # the history of another runner or branch, since its own has none


SERIES = ("runner", "benchmark")  # what has a level of its own
SLOWER = (Conclusion.SLOWER, Conclusion.MIXED)

_PATCH: dict[str, Any] = {"patch": pl.String, "pr": pl.Int64, "commit": pl.String}

# A pull request, or a commit that names none. `commit` is the one that it became on its branch.
PATCHES = pl.Schema(_PATCH | {
    "title": pl.String, "author": pl.String, "state": pl.String, "branch": pl.String, "url": pl.String,
    "created_at": TIME, "merged_at": TIME, "head_commit": pl.String,
    "merge": pl.Int64,  # its first row of MERGES
    "runs": pl.Int64, "judged_run": pl.Int64,  # the numbers of its last run, and of its last with figures
    "conclusion": pl.Enum(Conclusion),
    "runs_digest": pl.UInt64,  # of all that those three rest on
})  # fmt: skip

# A merge or a commit of the default branch, measured or not, in order. `merge` counts them from 0.
MERGES = pl.Schema({"merge": pl.Int64} | _PATCH | {
    "merged_at": TIME,
    "landed_at": TIME,  # the same, or a guess at it; it is never null and never goes backwards
    "guessed": pl.Boolean,  # nothing is known of the pull request, so it is taken as merged
    "measured": pl.Boolean,  # one of its runs is on the main line
    "replayed": pl.Boolean,  # it ages the baselines, which a commit that nobody measured does not
    "contiguous": pl.Boolean,  # it is known that no commit lies between it and the row before
})  # fmt: skip

# A run, in time order. Empty ones count.
RUNS = pl.Schema(dict(columns.RUNS) | {
    "patch": pl.String,
    "suite_id": pl.Int64,  # shared by runs that ever have a benchmark in common; null with no figures
    "job_id": pl.Int64,  # its suite, and in a matrix its runner too
    "branch": pl.String,  # its patch's target; null for the default branch
    "printed_runner": pl.String,  # `runner` differs for a pool of hosts, and for runs that named none
    "sorted_at": TIME,  # when it was posted, or else the nearest date of its patch
    "ran_at": TIME,  # the same, or a guess from other patches; it is never null
    "placed_at": TIME,  # where charts draw it: at its merge if it is on the main line, else at `sorted_at`
    "place": pl.Int64,  # its rank by `placed_at`
    "merge": pl.Int64,  # set only if it is on the default branch's main line
    # The file that its figures are saved in, its number there, and the `position` of the first of them.
    "segment": pl.UInt64, "post": pl.UInt32, "first_position": pl.Int64,
})  # fmt: skip

# A benchmark, in printed order.
BENCHMARKS = pl.Schema(dict(columns.BENCHMARKS) | {
    "subject": pl.String, "reference": pl.String, "has_reference": pl.Boolean,
    "ignored": pl.Boolean, "tolerate": pl.Float64,  # by the team's rules; the latter in per cent
    "next_noise_pct": pl.Float64,  # the noise that its next run will be judged by
    "one_run_pct": pl.Float64, "two_runs_pct": pl.Float64,  # the smallest slowdown that so many runs confirm
    "number": pl.UInt32,  # counts them in the order of their first appearance, so a new one moves no other
    "suite_number": pl.UInt32,  # the lowest `number` of its metric in its suite
    "shared_number": pl.Int64,  # the lowest `number` of the same benchmark in any suite
    "timed": pl.Boolean,  # a slow machine shows in it
})  # fmt: skip

_PRINTED: dict[str, Any] = {
    "run_id": pl.Int64, "benchmark": pl.String,
    "position": pl.Int64,  # in printed order, over the whole history
    "value": pl.Float64, "base": pl.Float64, "reference": pl.Float64,
    "iterations": pl.Int64, "printed_speed": pl.Float64, "time_gate": pl.String, "speed_gate": pl.String,
}  # fmt: skip

# One printed figure of a benchmark that a run has several times.
REPEATS = pl.Schema(_PRINTED)

# One benchmark in one run, by `position`. Values are in the benchmark's unit, and repeats are their median.
JUDGED = pl.Schema(_PRINTED | {
    "patch": pl.String, "pr": pl.Int64, "run": pl.Int64, "runner": pl.String,
    "place": pl.Int64, "placed_at": TIME, "merge": pl.Int64,
    "relative_speed": pl.Float64,  # against the reference; below 1 is behind
    "verdict": pl.Enum(Verdict),
    "passed_by": pl.String,  # "ignore" or "tolerate", where that rule made a slowdown `unchanged`
    "deciding": pl.Boolean,  # its patch's conclusion rests on it
    "baseline": pl.Float64,  # what the main line would have shown in this job; may be set with no verdict
    "change_pct": pl.Float64,  # of the value, against that; null if the baseline is zero
    "machine_pct": pl.Float64,  # the part of the baseline that is this job's machine; it may be 0
    "noise_pct": pl.Float64,  # of one run
    "reference_change_pct": pl.Float64,  # of the reference, against its own baseline
    "against": pl.Enum(Against),
    "baseline_runs": pl.Int64, "baseline_patch": pl.String,  # how many runs it rests on, and the newest's
})  # fmt: skip

# What change-point detection adds to a row of JUDGED that is on the main line.
LEVELS = pl.Schema({
    "level": pl.Float64, "reference_level": pl.Float64,  # as printed: flat between steps, sloped in a drift
    "machine_effect": pl.Float64,  # the factor by which its machine moved the value
    "step": pl.Int64,  # the merge of the series' latest step
    "stretch": pl.Int64,  # counts up where the benchmark was long away, so that no line is drawn across
})  # fmt: skip
MEASUREMENTS = pl.Schema(JUDGED | LEVELS)

_MOVE: dict[str, Any] = {
    "kind": pl.Enum(Kind), "runner": pl.String, "benchmark": pl.String,
    "before": pl.Float64, "after": pl.Float64, "change_pct": pl.Float64, "noise_pct": pl.Float64,
    "one_digit": pl.Boolean,  # it moved by no more than its last printed digit
    "passed_by": pl.String,  # "tolerate", for a regression that is smaller than the team's rule allows
}  # fmt: skip

# One benchmark on one runner that a change of the main line moved, by `merge`: the likeliest culprit's.
CHANGES = pl.Schema(_PATCH | _MOVE | {
    "merge": pl.Int64, "merged_at": TIME,
    "candidates": pl.List(pl.String),  # each patch that may be the culprit, likeliest first
    "chance": pl.Float64,  # of the first
    "reference_change_pct": pl.Float64,
    "like_machine": pl.Boolean,  # all moved at once and no control can tell, as with a new machine
    "recovered_by": pl.String,  # the patch that undid this regression
})  # fmt: skip

# One benchmark on one runner that rose or fell too gradually for any culprit, less the changes within.
DRIFTS = pl.Schema(
    {"first_merge": pl.Int64, "last_merge": pl.Int64, "first_at": TIME, "last_at": TIME} | _MOVE
)

# A period in which runs of a suite were expected to have a family of benchmarks.
EXPECTATIONS = pl.Schema(
    {"suite_id": pl.Int64(), "branch": pl.String(), "family": pl.String(), "since": TIME, "until": TIME}
)

# A stretch of runs that lacked the same families, the latest first. `until_*` is null while they still do.
OUTAGES = pl.Schema({
    "families": pl.List(pl.String), "runs": pl.Int64(),
    "since_patch": pl.String(), "since_run": pl.Int64(), "since": TIME,
    "until_patch": pl.String(), "until": TIME,
})  # fmt: skip


def pr_patch(pr: int) -> str:
    return f"#{pr}"


def conformed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return frame.select(*schema).cast(schema)


@dataclass(frozen=True)
class History:
    """Each frame has the schema of its name. None is changed in place: the dashboard's viewers share them.

    The frames that are properties are made on first use, and read every figure. So code that is about one
    patch should use `measurements_of`.
    """

    source: Source
    analyser: "Analyser"
    unmatched_rules: list[str]  # a warning for each of the team's rules that has no effect
    patches: pl.DataFrame
    merges: pl.DataFrame
    runs: pl.DataFrame
    benchmarks: pl.DataFrame
    expectations: pl.DataFrame
    outages: pl.DataFrame
    warnings: pl.DataFrame
    notices: pl.DataFrame
    releases: pl.DataFrame

    @cached_property
    def measurements(self) -> pl.DataFrame:
        return self.analyser.measurements_with_levels(self.runs)

    @cached_property
    def repeats(self) -> pl.DataFrame:
        return self.analyser.segments.repeats(self.runs)

    @property
    def changes(self) -> pl.DataFrame:
        return self.analyser.detected.changes

    @property
    def drifts(self) -> pl.DataFrame:
        return self.analyser.detected.drifts

    def measurements_of(self, runs: pl.DataFrame) -> pl.DataFrame:
        """Read the JUDGED rows of some runs alone, which needs no change-point detection."""
        whole_patches = self.runs.filter(pl.col("patch").is_in(runs["patch"].implode()))
        rows = self.analyser.segments.measurements(whole_patches)
        return rows.filter(pl.col("run_id").is_in(runs["run_id"].implode()))

    def with_runs(self, patch: str, runs: pl.DataFrame) -> "History":
        """Give the history as if the patch had only these runs."""
        is_other, concluded = pl.col("patch") != patch, self.analyser.segments.conclusions(runs)
        facts = self.patches.filter(patch=patch).drop(concluded.drop("patch").columns)
        own = conformed(facts.join(concluded, on="patch", how="left"), PATCHES)
        return replace(
            self,
            patches=pl.concat([self.patches.filter(is_other), own]),
            runs=pl.concat([self.runs.filter(is_other), conformed(runs, RUNS)]),
        )

    @property
    def repo(self) -> str:
        return self.source.repo

    @cached_property
    def has_reference(self) -> bool:
        return self.benchmarks["has_reference"].any()

    @cached_property
    def subject(self) -> str | None:
        """The name of what is measured, if all benchmarks agree on one."""
        return _only(self.benchmarks["subject"])

    @cached_property
    def reference(self) -> str | None:
        """The name of what is timed beside it, if all benchmarks agree on one."""
        return _only(self.benchmarks.filter("has_reference")["reference"])

    @cached_property
    def runners(self) -> list[str | None]:
        """The runners, the busiest first."""
        counts = self.runs.drop_nulls("suite_id").group_by("runner", maintain_order=True).len()
        return counts.sort("len", descending=True, maintain_order=True)["runner"].to_list()

    @cached_property
    def is_short(self) -> bool:
        return self.runs["patch"].n_unique() <= _SHORT_HISTORY_PATCHES

    @cached_property
    def newest_at(self) -> datetime | None:
        newest = self.runs["sorted_at"].max()
        return newest if isinstance(newest, datetime) else None

    def patch(self, patch: str) -> Row | None:
        return next(self.patches.filter(patch=patch).iter_rows(named=True), None)


def _only(names: pl.Series) -> str | None:
    return str(names[0]) if names.n_unique() == 1 and names[0] else None
