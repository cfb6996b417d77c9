"""Decide whose run each is, in what order the runs came, and which runner and job each belongs to."""

import polars as pl

from ingest.store.columns import Stored

PATCH = pl.coalesce(pl.format("#{}", "pr"), "commit")

_TEMPORARY_NAME_PATCHES = 2  # a runner's name is temporary if no more patches than this have run on it
_POOL_PATCHES, _POOL_WINDOW = 5, 8  # there is a pool of hosts once 5 of 8 patches in a row had such names
_MATRIX_WINDOW = 20  # the patches that decide whether a suite's runners all report on each push


def patches_of(stored: Stored) -> pl.DataFrame:
    """Make a row for each pull request, and for each commit that names none."""
    commits = (
        stored.commits.rename({"committed_at": "merged_at"})
        .with_columns(patch=PATCH, state=pl.lit("merged"))
        .unique("patch", keep="last", maintain_order=True)
    )
    pulls = stored.pulls.with_columns(commit=pl.when(state="merged").then("merge_commit"))
    # What the pull request's own facts leave open, its commit says.
    return (
        pl.concat([pulls.with_columns(patch=PATCH), commits], how="diagonal")
        .group_by("patch", maintain_order=True)
        .agg(pl.all().first(ignore_nulls=True))
        .with_columns(state=pl.when(pl.col("merged_at").is_null()).then("state").otherwise(pl.lit("merged")))
    )


def in_time_order(runs: pl.DataFrame, patches: pl.DataFrame) -> pl.DataFrame:
    """Sort the runs, and add `patch`, its `patch_row` and `created_at`, `branch`, `sorted_at` and `ran_at`.

    An undated run sorts at its patch's merge. Failing that, a result file is the newest of all. A comment
    sorts at its pull request's last known activity, or else behind the one with the next lower number.
    """
    facts = patches.select("patch", "branch", "merged_at", "created_at", "updated_at")
    from_file = pl.col("from_file").fill_null(False)
    last_activity = pl.when(~from_file).then(pl.coalesce("updated_at", "created_at"))
    last_known = pl.max_horizontal("merged_at", pl.max("sorted_at").over("patch_row"))
    guess = pl.when(from_file).then(last_known.max()).otherwise(last_known.forward_fill())
    earliest = pl.coalesce(pl.min("sorted_at"), pl.datetime(1970, 1, 1, time_zone="UTC"))
    return (
        runs.with_columns(patch=PATCH)
        .join(facts.with_row_index("patch_row"), on="patch", maintain_order="left")
        .sort("patch_row", "run", maintain_order=True)
        .with_columns(sorted_at=pl.coalesce("posted_at", "merged_at", last_activity))
        # An undated run is no later than a dated one that follows it on the page.
        .with_columns(pl.col("sorted_at").cum_min(reverse=True).over("patch_row"))
        .with_columns(ran_at=pl.coalesce("sorted_at", guess, earliest))
        .sort("ran_at", ~pl.col("on_branch"), maintain_order=True)
        .drop("updated_at", "merged_at")
    )


def with_runners(runs: pl.DataFrame) -> pl.DataFrame:
    """Keep each name as `printed_runner`, and make `runner` the history that the run belongs to.

    Hosted runners get a new name for each job, so temporary names become one pool with no name. A suite that
    began with no names, as one carried over from a data.js does, goes on as the first runner that is named.
    """
    runner, printed = pl.col("runner"), pl.col("printed_runner")
    uses = runs.select("patch_row", "runner").drop_nulls().unique(maintain_order=True)
    uses = uses.with_columns(temporary=pl.len().over("runner") <= _TEMPORARY_NAME_PATCHES)
    patches = uses.group_by("patch_row", maintain_order=True).agg(pl.col("temporary").any().cast(pl.Int64))
    has_pool = (patches["temporary"].rolling_sum(_POOL_WINDOW, min_samples=1) >= _POOL_PATCHES).any()
    is_pooled = runner.is_in(uses.filter("temporary", has_pool)["runner"].implode())
    runs = runs.with_columns(printed_runner=runner, runner=pl.when(~is_pooled).then(runner))

    first_named = runner.filter(printed.is_not_null()).first()
    successor = pl.when(printed.first().is_null()).then(first_named).over("suite_id")
    return runs.with_columns(runner=pl.when(printed.is_null()).then(successor).otherwise(runner))


def with_jobs(runs: pl.DataFrame) -> pl.DataFrame:
    """Add `job_id`. A job's last run on a patch measures its latest push.

    A job is a suite, and in a matrix a runner too. A suite is a matrix if its runners usually report equally
    often on a patch. Otherwise they take turns, and another runner's last run is of older code.
    """
    key = ["patch_row", "suite_id"]
    counts = runs.drop_nulls("suite_id").group_by(*key, "runner", maintain_order=True).len("runs")
    is_even = (pl.len() > 1) & (pl.min("runs") == pl.max("runs"))
    usually_even = pl.col("even").rolling_mean(_MATRIX_WINDOW, min_samples=1).shift() > 0.5
    matrices = counts.group_by(key, maintain_order=True).agg(even=is_even.cast(pl.Float64))
    matrices = matrices.select(*key, is_matrix=usually_even.over("suite_id"))
    first_row = pl.min("row").over("suite_id", pl.when("is_matrix").then("runner"))
    return (
        runs.join(matrices, on=key, how="left", maintain_order="left")
        .with_row_index("row")
        .with_columns(job_id=pl.when(pl.col("suite_id").is_not_null()).then(first_row))
        .drop("row", "is_matrix")
    )
