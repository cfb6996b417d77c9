"""Which runs are on the main line: the last run of each merged pull request, in the order of the merges.

A merge needs an up-to-date branch, so that run measures the target branch just after the merge.
"""

import polars as pl


def merges_of(patches: pl.DataFrame) -> pl.DataFrame:
    """A row for each step of the default branch, in order."""
    return (
        patches.filter(pl.col("merged_at").is_not_null(), pl.col("branch").is_null())
        .sort("merged_at", "pr")
        .select("patch", "pr", "commit", "merged_at", merge=pl.int_range(pl.len()), guessed=False)
    )


def main_line(runs: pl.DataFrame, merges: pl.DataFrame) -> pl.DataFrame:
    """A row for each run with figures of each merge, in time order.

    `final` marks those on the main line. `at_merge` marks those that were when the merge happened, since a
    run can be posted after it. Where the last run is empty there are neither, as an earlier one may be stale.
    """
    in_time = pl.col("sorted_at") <= pl.col("merged_at")
    known = in_time | (pl.col("run") == pl.min("run").over("merge"))
    return (
        runs.join(merges.select("patch", "merge", "merged_at"), on="patch", maintain_order="left")
        .with_columns(final=_is_last(pl.lit(True)), at_merge=_is_last(known))
        .drop_nulls("suite_id")
        .select("run_id", "merge", "merged_at", "final", "at_merge")
    )


def _is_last(among: pl.Expr) -> pl.Expr:
    run = pl.when(among).then("run")
    last_empty = pl.when(pl.col("suite_id").is_null()).then(run).max().over("merge").fill_null(0)
    return ((run == run.max().over("merge", "suite_id")) & (run > last_empty)).fill_null(False)
