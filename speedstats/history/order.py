"""Whose run each is, and in what order they came."""

import polars as pl

from ingest.store.columns import Stored

_PATCH = pl.coalesce(pl.format("#{}", "pr"), "commit")


def patches_of(stored: Stored) -> pl.DataFrame:
    """A row for each pull request, and for each measured commit that names none."""
    commits = stored.commits.sort("committed_at", maintain_order=True).with_columns(patch=_PATCH)
    landed = commits.unique("patch", keep="last", maintain_order=True).select(
        "patch", "pr", "commit", "title", "author", "url", merged_at="committed_at", state=pl.lit("merged")
    )
    pulls = stored.pulls.rename({"merge_commit": "commit"}).with_columns(
        pl.when(state="merged").then("commit"), patch=_PATCH
    )
    # What the pull request's own facts leave open, its commit says.
    return (
        pl.concat([pulls, landed], how="diagonal")
        .group_by("patch", maintain_order=True)
        .agg(pl.all().first(ignore_nulls=True))
    )


def in_time_order(runs: pl.DataFrame, patches: pl.DataFrame) -> pl.DataFrame:
    """Add `patch`, and `sorted_at`: when a run was posted, else its patch's merge or last known activity."""
    activity = patches.select("patch", activity=pl.coalesce("merged_at", "updated_at", "created_at"))
    return (
        runs.with_columns(patch=_PATCH)
        .join(activity, on="patch", how="left", maintain_order="left")
        .with_columns(sorted_at=pl.coalesce("posted_at", "activity"))
        # An undated run is no later than a dated one that follows it on the page.
        .with_columns(pl.col("sorted_at").cum_min(reverse=True).over("patch"))
        .drop("activity")
        .sort("sorted_at", nulls_last=True, maintain_order=True)
    )
