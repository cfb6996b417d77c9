"""What readers get of one repository, column by column. All of `speedstats` is built on these frames."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from ingest.settings import BenchmarkRule

TIME: Any = pl.Datetime("us", "UTC")

# A pull request. `branch` is its target, and null for the default branch. `state` is open, closed
# (unmerged) or merged, and null where no source gave its facts.
PULLS = pl.Schema({
    "pr": pl.Int64, "title": pl.String, "author": pl.String, "state": pl.String, "branch": pl.String,
    "created_at": TIME, "updated_at": TIME, "merged_at": TIME, "merge_commit": pl.String,
    "head_commit": pl.String, "url": pl.String,
})  # fmt: skip

# A commit that was measured, or that git knows to lie between two such. The default branch comes first, in
# git's order where that is known and otherwise by date. Undated commits come last, as they were imported.
COMMITS = pl.Schema({
    "commit": pl.String,  # in a history that has only dates, the date
    "pr": pl.Int64,  # the pull request that it merged, if that is known
    "title": pl.String, "author": pl.String, "url": pl.String,
    "committed_at": TIME,  # or else the time of its first run; it need not rise from row to row
    "branch": pl.String,  # null for the default branch
    "contiguous": pl.Boolean,  # the row before is known to be its first parent
})  # fmt: skip

# The figures of one job, empty ones too, ordered by `pr` (nulls first) and then by time.
RUNS = pl.Schema({
    "run_id": pl.Int64,
    "pr": pl.Int64,  # for a run of a commit, the pull request that it merged
    "commit": pl.String,  # what was measured, if known
    "on_branch": pl.Boolean,  # it measures a row of COMMITS, and not the head of a pull request
    # Its comment or file, counted from 1 within the pull request, or else the commit. Several runs share
    # the number where one comment holds several jobs.
    "run": pl.Int64,
    "suite": pl.String,  # the job's name, such as a heading or a suite of data.js; null if it has none
    "runner": pl.String,
    "posted_at": TIME,
    "url": pl.String,
    "subject": pl.String,  # the names of the two sides
    "reference": pl.String,
    "only_changes": pl.Boolean,  # its bot lists only what changed, so nothing is missing and it is not empty
    "from_file": pl.Boolean,  # it came from a result file, not from a comment
    # Both are null for an empty run. `digest` changes whenever its figures could. Runs with the same `lineup`
    # have the same benchmarks row for row, and have a base or a reference in the same rows.
    "digest": pl.UInt64, "lineup": pl.UInt64,
})  # fmt: skip

# One metric of one benchmark in one suite, in the order in which they were first printed.
BENCHMARKS = pl.Schema({
    "benchmark": pl.String,  # readable, and different for each row
    "family": pl.String,  # shared by the benchmarks that are one to a reader
    "benchmark_id": pl.Int64,  # shared by the same benchmark in several suites
    "model": pl.String,  # its own name, without runner, suite or metric
    "qualifiers": pl.String, "mode": pl.String, "batch_size": pl.Int64, "world_size": pl.Int64,
    "num_workers": pl.Int64,
    "metric": pl.String,  # `time` for times and for rates of operations
    "unit": pl.String,  # of its values: `ms` for time, `B` for sizes, else as printed
    "worse": pl.Int8,  # 1 if a higher value is worse, -1 if a lower one is, null if that is not known
    "rate": pl.String,  # for a time that was printed as a rate, that rate's unit per second, such as ops/s
})  # fmt: skip

# One printed figure, by run and then in printed order. A benchmark that a run repeats has several.
MEASUREMENTS = pl.Schema({
    "run_id": pl.Int64, "benchmark": pl.String, "value": pl.Float64,
    "spread": pl.Float64,  # the printed ±, in the value's unit
    "resolution": pl.Float64,  # what its last printed digit is worth, in that unit; null if not rounded
    "base": pl.Float64,  # the same benchmark built from the pull request's base, and timed in the same job
    "base_spread": pl.Float64,
    "reference": pl.Float64,  # another implementation, such as PyTorch, timed in the same job
    "iterations": pl.Int64, "printed_speed": pl.Float64, "time_gate": pl.String, "speed_gate": pl.String,
})  # fmt: skip

# A line that looked like a result and could not be read.
WARNINGS = pl.Schema({
    "run_id": pl.Int64, "line_number": pl.Int64, "line": pl.String, "reason": pl.String, "family": pl.String,
})  # fmt: skip

# The bot's word that a CI job failed.
NOTICES = pl.Schema({
    "pr": pl.Int64, "posted_at": TIME, "url": pl.String, "job": pl.String, "after_run": pl.Int64,
})  # fmt: skip

# A published release, oldest first. `at` is the date of its commit where that is known.
RELEASES = pl.Schema({"tag": pl.String, "commit": pl.String, "at": TIME, "url": pl.String})


@dataclass(frozen=True)
class Source:
    """Where a repository's data came from, and how fresh it is."""

    repo: str
    origin: str  # github, files, sample or simulated
    fetched_at: datetime | None
    complete: bool | None
    problem: str | None
    former_names: tuple[str, ...]
    version: str  # changes whenever its `Stored` could be different
    default_branch: str | None = None  # its name, if that is known
    rules: tuple[BenchmarkRule, ...] = ()  # those of the settings file, else those that were remembered


@dataclass(frozen=True)
class Stored:
    """Each frame has the schema of its name."""

    pulls: pl.DataFrame
    commits: pl.DataFrame
    runs: pl.DataFrame
    benchmarks: pl.DataFrame
    measurements: pl.DataFrame
    warnings: pl.DataFrame
    notices: pl.DataFrame
    releases: pl.DataFrame
    version: str = ""  # the `Source.version` of the file that was read
