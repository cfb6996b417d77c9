"""Whose run each is, on what machine, and in what order they came."""

import polars as pl

from ingest.store.columns import Stored

PATCH = pl.coalesce(pl.format("#{}", "pr"), "commit")

_ONE_OFFS_TO_POOL = 5  # runner names that never return, before they are taken for one pool


def patches_of(stored: Stored) -> pl.DataFrame:
    """A row for each pull request, and for each measured commit that names none."""
    landed = stored.commits.select(
        "pr",
        "commit",
        "title",
        "author",
        "url",
        patch=PATCH,
        merged_at="committed_at",
        state=pl.lit("merged"),
    ).unique("patch", keep="last", maintain_order=True)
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
    """Add `patch`, `branch`, `sorted_at`, and `at`: the same, with a guess where that is unknown.

    An undated run sorts at its patch's merge or last known activity. A patch with no date at all
    stands behind the one before it, which for pull requests is the one with the next lower number.
    """
    facts = patches.select(
        "patch",
        "branch",
        "merged_at",
        listed=pl.int_range(pl.len()),
        activity=pl.coalesce("merged_at", "updated_at", "created_at"),
    )
    guess = pl.max_horizontal("merged_at", pl.col("sorted_at").max().over("patch")).forward_fill()
    return (
        runs.with_columns(patch=PATCH)
        .join(facts, on="patch", maintain_order="left")
        .sort("listed", "run", maintain_order=True)
        .with_columns(sorted_at=pl.coalesce("posted_at", "activity"))
        # An undated run is no later than a dated one that follows it on the page.
        .with_columns(pl.col("sorted_at").cum_min(reverse=True).over("patch"))
        .with_columns(
            at=pl.coalesce("sorted_at", guess, pl.min("sorted_at"), pl.datetime(1970, 1, 1, time_zone="UTC"))
        )
        .sort("at", maintain_order=True)
        .drop("activity", "merged_at")
    )


def with_pool(runs: pl.DataFrame) -> pl.DataFrame:
    """Where most patches meet a runner whose name never returns, those runners become one with no name."""
    one_off = pl.col("runner").is_not_null() & (pl.col("patch").n_unique().over("runner") == 1)
    patches = pl.col("patch").filter(one_off).n_unique()
    pooled = one_off & (patches >= _ONE_OFFS_TO_POOL) & (2 * patches > pl.col("patch").n_unique())
    return runs.with_columns(printed_runner="runner", runner=pl.when(~pooled).then("runner"))
