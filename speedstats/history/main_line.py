"""Which runs are on the main line: for each target branch, suite and runner, those that measure its merges.

A run of the merged commit does, where there is one. Otherwise the pull request's last run does, since a
merge needs an up-to-date branch.
"""

import polars as pl

from speedstats.history.order import PATCH

_MATRIX_WINDOW = 20  # patches that decide whether a suite's runners all report on each push


def merges_of(patches: pl.DataFrame, commits: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """A row for each step of any target branch, in order. `merge` counts those of the default branch.

    With no commit measured, a pull request of which nothing is known is taken as merged after its last run.
    """
    last_runs = runs.group_by("patch").agg(pl.max("at"), pl.first("listed"))
    of_commits = commits.select("pr", "commit", patch=PATCH, merged_at="committed_at", guessed=False)
    unknown = pl.col("state").is_null() & pl.lit(commits.is_empty())
    of_pulls = (
        patches.join(of_commits, on="patch", how="anti")
        .filter(unknown | pl.col("state").eq_missing("merged"))
        .select("patch", "pr", "commit", "branch", "merged_at", guessed=pl.col("merged_at").is_null())
    )
    is_default = pl.col("branch").is_null()
    return (
        pl.concat([of_pulls, of_commits], how="diagonal")
        .join(last_runs, on="patch", how="left", maintain_order="left")
        .with_columns(at=pl.coalesce("merged_at", "at"))
        .drop_nulls("at")
        .sort("at", maintain_order=True)
        .with_columns(
            step=pl.int_range(pl.len()),
            merge=pl.when(is_default).then(is_default.cum_sum().cast(pl.Int64) - 1),
        )
    )


def main_line(runs: pl.DataFrame, merges: pl.DataFrame) -> pl.DataFrame:
    """A row for each run with figures of each merge, in time order.

    `final` marks those on the main line. `at_merge` marks those that were when the merge happened, since a
    run can be posted after it.
    """
    steps = merges.select("patch", "commit", "step", "merge", "merged_at", step_at="at")
    of_commits = runs.filter("on_branch").join(steps, on=["patch", "commit"])
    of_pulls = runs.filter(~pl.col("on_branch")).join(
        steps.drop("commit").unique("patch", keep="last"), on="patch"
    )
    own = pl.concat(
        [of_commits, of_pulls.join(of_commits, on=["patch", "suite_id"], how="anti")], how="diagonal"
    )
    own = own.sort("step", "run", "run_id")
    known = (
        pl.col("on_branch")
        | (pl.col("at") <= pl.col("step_at"))
        | (pl.col("run") == pl.min("run").over("step"))
    )
    return (
        own.drop_nulls("suite_id")
        .with_columns(final=_among(_measuring(own)), at_merge=_among(_measuring(own.filter(known))))
        .select("run_id", "step", "merge", "merged_at", "step_at", "final", "at_merge")
    )


def with_jobs(runs: pl.DataFrame) -> pl.DataFrame:
    """Add `job_id`. A job's last run on a patch measures its latest push.

    A job is a suite, and in a matrix a runner too. That is where a suite's runners usually report equally
    often on a patch. Elsewhere they take turns, and another runner's last run is of older code.
    """
    counts = runs.drop_nulls("suite_id").group_by("patch", "suite_id", "runner", maintain_order=True).len()
    is_even = (pl.len() > 1) & (pl.col("len").n_unique() == 1)
    matrices = (
        counts.group_by("patch", "suite_id", maintain_order=True)
        .agg(matrix=is_even.cast(pl.Float64))
        .with_columns(
            pl.col("matrix").rolling_mean(_MATRIX_WINDOW, min_samples=1).shift().over("suite_id") > 0.5
        )
    )
    job = pl.struct("suite_id", pl.when("matrix").then("runner")).rank("dense")
    return runs.join(matrices, on=["patch", "suite_id"], how="left", maintain_order="left").with_columns(
        job_id=pl.when(pl.col("suite_id").is_not_null()).then(job.cast(pl.Int64))
    )


def _measuring(own: pl.DataFrame) -> pl.DataFrame:
    """The last run of each job of each merge, but none from before an empty one, since those may be stale."""
    run, empty = pl.col("run"), pl.col("suite_id").is_null() & ~pl.col("only_changes")
    return own.filter(run == run.max().over("step", "job_id"), run >= (run * empty).max().over("step"))


def _among(runs: pl.DataFrame) -> pl.Expr:
    return pl.col("run_id").is_in(runs["run_id"].implode())
