"""Decide which runs are on the main line: for each target branch and job, those that measure its merges.

The runs of the merged commit do, where there are any. Otherwise the pull request's last run does, since a
merge needs an up-to-date branch.
"""

import polars as pl

from speedstats.history.order import PATCH

_MATRIX_WINDOW = 20  # patches that decide whether a suite's runners all report on each push


def steps_of(patches: pl.DataFrame, commits: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each step of any target branch, in order. `merge` counts those of the default branch.

    Where no commit is measured and the fate of most pull requests is unknown, each of those is taken as
    merged after its last run.
    """
    state = pl.col("state")
    is_merged = state.eq_missing("merged")
    is_guessed = state.is_null() & (state.null_count() > is_merged.sum()) & pl.lit(commits.is_empty())
    of_commits = commits.select(
        "pr", "commit", "branch", "contiguous", patch=PATCH, merged_at="committed_at", guessed=False,
        # The rows are in the true order, along which dates may go backwards.
        at=pl.col("committed_at").cum_max().over("branch"),
    )  # fmt: skip
    of_pulls = (
        patches.filter(is_merged | is_guessed)
        .join(of_commits, on="patch", how="anti", maintain_order="left")
        .select("patch", "pr", "commit", "branch", "merged_at", at="merged_at")
        .with_columns(guessed=pl.col("at").is_null(), contiguous=pl.col("at").is_not_null())
    )
    last_runs = runs.group_by("patch").agg(last_run_at=pl.max("at"))
    is_default = pl.col("branch").is_null()
    return (
        pl.concat([of_pulls, of_commits], how="diagonal")
        .join(last_runs, on="patch", how="left", maintain_order="left")
        .with_columns(pl.col("contiguous").fill_null(False), at=pl.coalesce("at", "last_run_at"))
        .drop_nulls("at")
        .sort("at", maintain_order=True)
        .with_columns(
            step=pl.int_range(pl.len()),
            merge=pl.when(is_default).then(is_default.cum_sum().cast(pl.Int64) - 1),
        )
    )


def with_measured(steps: pl.DataFrame, runs: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """Mark the steps that were `measured`, and those that are `replayed` and so age the baselines.

    A bot that stops reporting lets them age. Where commits are measured, skipping some is normal.
    """
    measured = pl.col("step").is_in(runs.filter("on_line")["step"].implode())
    return steps.with_columns(measured=measured, replayed=measured | pl.lit(commits.is_empty()))


def with_main_line(runs: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """Add the `step` that each run with figures led to, and where the run is placed.

    `on_line` marks the runs on the main line. `at_merge` marks each job's last run when the merge happened,
    since a run can be posted after it.
    """
    steps = steps.select("patch", "commit", "step", "merge", "merged_at", step_at="at")
    facts = runs.select(
        "run_id", "patch", "commit", "run", "at", "on_branch", "only_changes", "suite_id", "job_id"
    )
    of_commits = facts.filter("on_branch").join(steps, on=["patch", "commit"])
    of_pulls = (
        facts.filter(~pl.col("on_branch"))
        .join(steps.drop("commit").unique("patch", keep="last"), on="patch")
        .join(of_commits, on=["patch", "suite_id"], how="anti")
    )
    own = pl.concat([of_commits, of_pulls], how="diagonal")
    is_first = pl.col("run") == pl.min("run").over("step")
    known_at_merge = own.filter(pl.col("on_branch") | (pl.col("at") <= pl.col("step_at")) | is_first)
    line = own.drop_nulls("suite_id").select(
        "run_id", "step", "merge", "merged_at", "step_at",
        on_line=pl.col("on_branch") | _is_last(own), at_merge=_is_last(known_at_merge),
    )  # fmt: skip
    step, step_at = (pl.when("on_line").then(name) for name in ("step", "step_at"))
    order = pl.arg_sort_by(pl.coalesce(step_at, "at"), step, "listed", "run", nulls_last=True)
    return (
        runs.join(line, on="run_id", how="left", maintain_order="left")
        .with_columns(pl.when("on_line").then(pl.col("merge", "merged_at")), place=order.arg_sort())
        .with_columns(placed_at=pl.coalesce("merged_at", "sorted_at"))
    )


def with_jobs(runs: pl.DataFrame) -> pl.DataFrame:
    """Add `job_id`. A job's last run on a patch measures its latest push.

    A job is a suite, and in a matrix a runner too. That is where a suite's runners usually report equally
    often on a patch. Elsewhere they take turns, and another runner's last run is of older code.
    """
    counts = runs.drop_nulls("suite_id").group_by("listed", "suite_id", "runner", maintain_order=True).len()
    is_even = (pl.len() > 1) & (pl.min("len") == pl.max("len"))
    usually_even = pl.col("even").rolling_mean(_MATRIX_WINDOW, min_samples=1).shift() > 0.5
    matrices = (
        counts.group_by("listed", "suite_id", maintain_order=True)
        .agg(even=is_even.cast(pl.Float64))
        .select("listed", "suite_id", matrix=usually_even.over("suite_id"))
    )
    first_row = pl.col("row").min().over("suite_id", pl.when("matrix").then("runner"))
    return (
        runs.join(matrices, on=["listed", "suite_id"], how="left", maintain_order="left")
        .with_row_index("row")
        .with_columns(job_id=pl.when(pl.col("suite_id").is_not_null()).then(first_row.cast(pl.Int64)))
        .drop("row", "matrix")
    )


def _is_last(runs: pl.DataFrame) -> pl.Expr:
    """Match the last of `runs` in each job of each step, unless an empty run followed and it may be stale."""
    run, is_empty = pl.col("run"), pl.col("suite_id").is_null() & ~pl.col("only_changes")
    last = runs.filter(run == run.max().over("step", "job_id"), run >= (run * is_empty).max().over("step"))
    return pl.col("run_id").is_in(last["run_id"].implode())
