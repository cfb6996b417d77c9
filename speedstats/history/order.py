"""Decide whose run each is, on what machine it ran, and in what order the runs came."""

import polars as pl

from ingest.store.columns import Stored

PATCH = pl.coalesce(pl.format("#{}", "pr"), "commit")

_PASSING_NAME_PATCHES = 2  # a runner name that no more patches than this have met is a passing one
_POOL_PATCHES, _POOL_WINDOW = 5, 8  # a pool shows as so many of so many patches in a row on passing names


def patches_of(stored: Stored) -> pl.DataFrame:
    """Make a row for each pull request, and for each commit that names none."""
    landed = stored.commits.select(
        "pr", "commit", "title", "author", "url", "branch",
        patch=PATCH, merged_at="committed_at", state=pl.lit("merged"),
    ).unique("patch", keep="last", maintain_order=True)  # fmt: skip
    pulls = stored.pulls.rename({"merge_commit": "commit"}).with_columns(
        pl.when(state="merged").then("commit"), patch=PATCH
    )
    # What the pull request's own facts leave open, its commit says.
    return (
        pl.concat([pulls, landed], how="diagonal")
        .group_by("patch", maintain_order=True)
        .agg(pl.all().first(ignore_nulls=True))
        .with_columns(state=pl.when(pl.col("merged_at").is_null()).then("state").otherwise(pl.lit("merged")))
    )


def in_time_order(runs: pl.DataFrame, patches: pl.DataFrame) -> pl.DataFrame:
    """Add `patch`, `branch`, `sorted_at`, and `at`, which is `sorted_at` or else a guess at it.

    An undated run sorts at its patch's merge. Failing that, a result file is the newest of all. A comment
    sorts at its pull request's last known activity, or else behind the one with the next lower number.
    """
    facts = patches.select(
        "patch", "branch", "merged_at", "created_at",
        listed=pl.int_range(pl.len()), activity=pl.coalesce("updated_at", "created_at"),
    )  # fmt: skip
    from_file = pl.col("from_file").fill_null(False)
    last_known = pl.max_horizontal("merged_at", pl.col("sorted_at").max().over("listed"))
    guess = pl.when(from_file).then(last_known.max()).otherwise(last_known.forward_fill())
    return (
        runs.with_columns(patch=PATCH)
        .join(facts, on="patch", maintain_order="left")
        .sort("listed", "run", maintain_order=True)
        .with_columns(sorted_at=pl.coalesce("posted_at", "merged_at", pl.when(~from_file).then("activity")))
        # An undated run is no later than a dated one that follows it on the page.
        .with_columns(pl.col("sorted_at").cum_min(reverse=True).over("listed"))
        .with_columns(
            at=pl.coalesce("sorted_at", guess, pl.min("sorted_at"), pl.datetime(1970, 1, 1, time_zone="UTC"))
        )
        .sort("at", ~pl.col("on_branch"), maintain_order=True)
        .drop("activity", "merged_at")
    )


def with_runners(runs: pl.DataFrame) -> pl.DataFrame:
    """Keep each name as `printed_runner`, and make `runner` the history that the run belongs to.

    Hosted runners get a new name for each job, so passing names become one pool with no name. A suite that
    began with no names, as one carried over from a data.js does, goes on as the first runner that is named.
    """
    runner = pl.col("runner")
    met = runs.select("listed", "runner").drop_nulls().unique(maintain_order=True)
    met = met.with_columns(passing=pl.len().over("runner") <= _PASSING_NAME_PATCHES)
    patches = met.group_by("listed", maintain_order=True).agg(pl.col("passing").any().cast(pl.Int64))
    is_pool = (patches["passing"].rolling_sum(_POOL_WINDOW, min_samples=1) >= _POOL_PATCHES).any()
    pooled = met.filter("passing", is_pool)["runner"].implode()

    began_unnamed = pl.col("printed_runner").first().is_null()
    is_first_named = pl.col("printed_runner").is_not_null().cum_sum() == 1
    successor = pl.when(began_unnamed).then(runner.filter(is_first_named).first()).over("suite_id")
    return (
        runs.with_columns(printed_runner=runner, runner=pl.when(~runner.is_in(pooled)).then(runner))
        .with_columns(runner=pl.when(pl.col("printed_runner").is_null()).then(successor).otherwise(runner))
    )  # fmt: skip
