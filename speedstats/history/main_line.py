"""Decide which runs are on the main line: for each target branch and job, those that measure its merges.

The runs of the merged commit do, where there are any. Otherwise the pull request's last run does, since a
merge needs an up-to-date branch.
"""

import polars as pl

from speedstats.history.order import PATCH


def merges_of(patches: pl.DataFrame, commits: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each merge or commit of any branch, in order. `merge` counts the default branch's.

    Where no commit is measured and the state of most pull requests is unknown, each of those is taken as
    merged after its last run.
    """
    state, is_default = pl.col("state"), pl.col("branch").is_null()
    is_merged, has_date = state.eq_missing("merged"), pl.col("merged_at").is_not_null()
    is_guessed = state.is_null() & (state.null_count() > is_merged.sum()) & pl.lit(commits.is_empty())
    # The commits are in their true order, along which dates may go backwards.
    of_commits = commits.rename({"committed_at": "merged_at"}).with_columns(
        patch=PATCH, guessed=False, landed_at=pl.col("merged_at").cum_max().over("branch")
    )
    of_pulls = (
        patches.filter(is_merged | is_guessed)
        .join(of_commits, on="patch", how="anti", maintain_order="left")
        .with_columns(landed_at="merged_at", guessed=~has_date, contiguous=has_date)
    )
    last_runs = runs.group_by("patch").agg(last_run_at=pl.max("ran_at"))
    return (
        pl.concat([of_pulls, of_commits], how="diagonal")
        .join(last_runs, on="patch", how="left", maintain_order="left")
        .with_columns(
            pl.col("contiguous").fill_null(False), landed_at=pl.coalesce("landed_at", "last_run_at")
        )
        .select("patch", "pr", "commit", "branch", "merged_at", "landed_at", "guessed", "contiguous")
        .drop_nulls("landed_at")
        .sort("landed_at", maintain_order=True)
        .with_row_index("merge_id")
        .with_columns(merge=pl.when(is_default).then(is_default.cum_sum().cast(pl.Int64) - 1))
    )


def with_main_line(runs: pl.DataFrame, merges: pl.DataFrame) -> pl.DataFrame:
    """Add the `merge_id` and `landed_at` of the merge that each run led to, and where the run is placed.

    `on_main_line` marks the runs that measure that merge. `last_at_merge` marks each job's last run at the
    time of the merge, which differs if a run was posted after it.
    """
    merges = merges.select("patch", "commit", "merge_id", "merge", "merged_at", "landed_at")
    of_commits = runs.filter("on_branch").join(merges, on=["patch", "commit"])
    of_pulls = (
        runs.filter(~pl.col("on_branch"))
        .join(merges.drop("commit").unique("patch", keep="last"), on="patch")
        .join(of_commits, on=["patch", "suite_id"], how="anti")
    )
    merged = pl.concat([of_commits, of_pulls], how="diagonal")
    is_first = pl.col("run") == pl.min("run").over("merge_id")
    known_at_merge = merged.filter(pl.col("on_branch") | (pl.col("ran_at") <= pl.col("landed_at")) | is_first)
    added = merged.drop_nulls("suite_id").select(
        "run_id", "merge_id", "merge", "merged_at", "landed_at",
        on_main_line=pl.col("on_branch") | _is_last(merged), last_at_merge=_is_last(known_at_merge),
    )  # fmt: skip
    on_main_line = pl.when("on_main_line")
    time = pl.coalesce(on_main_line.then("landed_at"), "ran_at")
    in_order = pl.arg_sort_by(time, on_main_line.then("merge_id"), "patch_row", "run", nulls_last=True)
    return runs.join(added, on="run_id", how="left", maintain_order="left").with_columns(
        merge=on_main_line.then("merge"),
        place=in_order.arg_sort(),
        placed_at=pl.coalesce(on_main_line.then("merged_at"), "sorted_at"),
    )


def with_measured(merges: pl.DataFrame, runs: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """Mark the merges that were `measured`, and those that are `replayed` and so age the baselines.

    A bot that stops reporting lets them age. Where commits are measured, skipping some is normal.
    """
    measured = pl.col("merge_id").is_in(runs["merge_id"].filter(runs["on_main_line"]).implode())
    return merges.with_columns(measured=measured, replayed=measured | pl.lit(commits.is_empty()))


def _is_last(runs: pl.DataFrame) -> pl.Expr:
    """Match the last of `runs` in each job of each merge, unless an empty run followed, making it stale."""
    run, is_empty = pl.col("run"), pl.col("suite_id").is_null() & ~pl.col("only_changes")
    last_empty_run = pl.when(is_empty).then(run).otherwise(0).max().over("merge_id")
    last = runs.filter(run == run.max().over("merge_id", "job_id"), run >= last_empty_run)
    return pl.col("run_id").is_in(last["run_id"].implode())
