"""Put a repository's runs and merges in the order in which the statistics replay them.

Everything is numbered in that order, and each event has a digest of all that the replay has read up to it.
So whatever was saved under a digest stays true however the history goes on, and an edit invalidates only
what follows it.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

SEGMENT_COST = 150_000  # in figures: the events whose verdicts are saved in one file cost about this much
_EVENT_COST = 300  # an event takes as long to replay as this many figures do

# All that the replay is told of a run, and of a benchmark.
_RUN_FACTS = ("post", "digest", "lineup_digest", "runner", "at", "opened_at", "only_changes")
_BENCHMARK_FACTS = ("number", "suite_number", "shared_number", "metric", "timed", "worse", "batch_size")


@dataclass(frozen=True)
class Timeline:
    runs: pl.DataFrame  # RUNS, each with the `event_digest` of its comment
    posts: pl.DataFrame  # the runs that have figures, in the order of the replay; `post` is the row
    benchmarks: pl.DataFrame  # BENCHMARKS by `number`, each with its `column` in its suite and `stored_row`
    merges: pl.DataFrame  # MERGES into any branch; `merge_id` is the row
    # A comment with its `posts`, or a merge with its `merge_id`, its patch's last `posts` and the `earlier`
    # ones. `segment` is the `digest` of the last event whose verdicts are saved in the same file.
    events: pl.DataFrame


def build_timeline(
    runs: pl.DataFrame, merges: pl.DataFrame, lineups: pl.DataFrame, benchmarks: pl.DataFrame
) -> Timeline:
    posts = _posts(runs, merges)
    benchmarks = _numbered(benchmarks, posts, lineups)
    digests = benchmarks.select(benchmark="stored_row", digest=pl.struct(_BENCHMARK_FACTS).hash())
    of_lineups = (
        lineups.join(digests, on="benchmark")
        .group_by("lineup")
        .agg(figures=pl.len().cast(pl.Int64), lineup_digest=pl.struct("digest", "position").hash().sum())
    )
    figures_before = (pl.col("figures").cum_sum() - pl.col("figures")).over(order_by="stored_row")
    posts = posts.join(of_lineups, on="lineup", maintain_order="left")
    posts = posts.with_columns(digest=pl.struct(_RUN_FACTS).hash(), first_position=figures_before)

    events = _events(posts, merges.filter("replayed"))
    comments = events.filter(pl.col("merge_id").is_null())
    saved_at = comments.select("segment", post="posts", event_digest="digest").explode("post")
    saved_at = saved_at.join(posts.select("post", "run_id", "first_position"), on="post")
    runs = runs.join(saved_at, on="run_id", how="left", maintain_order="left")
    return Timeline(runs, posts, benchmarks, merges, events)


def _posts(runs: pl.DataFrame, merges: pl.DataFrame) -> pl.DataFrame:
    """Number the runs that have figures, in the order in which they are judged.

    A commit's runs are judged just before it lands. So is a pull request's run that was posted after its
    merge, which would otherwise be its own baseline.
    """
    first_merges = merges.group_by("patch").agg(pl.first("merge_id", "landed_at").name.prefix("first_"))
    of_commit, posted_at = pl.when("on_branch"), pl.min_horizontal("ran_at", "first_landed_at")
    opened_at = pl.coalesce("created_at", pl.min("ran_at").over("patch_row"))
    return (
        runs.with_columns(
            at=_seconds(pl.col("ran_at")), opened_at=of_commit.then(np.inf).otherwise(_seconds(opened_at))
        )
        .drop_nulls("lineup")
        .join(first_merges, on="patch", how="left", maintain_order="left")
        .with_columns(
            event_at=pl.coalesce(of_commit.then("landed_at"), posted_at),
            next_merge=of_commit.then("merge_id").otherwise("first_merge_id"),
        )
        .with_row_index("time_rank")
        .with_columns(comment=pl.min("time_rank").over("patch_row", "run", "event_at", "next_merge"))
        .sort("event_at", "next_merge", "comment", nulls_last=True, maintain_order=True)
        .with_row_index("post")
    )


def _numbered(benchmarks: pl.DataFrame, posts: pl.DataFrame, lineups: pl.DataFrame) -> pl.DataFrame:
    """Number the benchmarks that have figures, in the order of their first appearance."""
    first_posts = posts.unique("lineup", keep="first", maintain_order=True)
    suite = "suite_id", "metric", pl.col("worse").is_null()
    return (
        first_posts.select("lineup", "post")
        .join(lineups, on="lineup", maintain_order="left_right")
        .group_by(stored_row="benchmark", maintain_order=True)
        .agg(pl.first("post"), pl.any("has_reference"))
        .join(
            first_posts.select("post", "suite_id", "subject", "reference"), on="post", maintain_order="left"
        )
        .drop("post")
        .join(benchmarks.with_row_index("stored_row"), on="stored_row", maintain_order="left")
        .with_row_index("number")
        .with_columns(
            suite_number=pl.min("number").over(suite),
            column=pl.int_range(pl.len()).over(suite),
            shared_number=pl.min("number").over(pl.coalesce("benchmark_id", "benchmark")).cast(pl.Int64),
            timed=(pl.col("metric") == "time") | (pl.col("worse") < 0),  # the latter is a throughput
        )
    )


def _events(posts: pl.DataFrame, merges: pl.DataFrame) -> pl.DataFrame:
    """Interleave the comments with the merges, and divide them into segments."""
    of_comments = posts.group_by("comment", maintain_order=True).agg(
        pl.first("patch", "branch", "event_at", "next_merge"), pl.sum("figures", "digest"), posts="post"
    )
    is_last = pl.col("last_at_merge")
    known_at_merge = pl.col("time_rank") <= pl.when(is_last).then("time_rank").max().over("merge_id")
    merged_posts = (
        posts.drop_nulls("merge_id")
        .filter(known_at_merge)
        .group_by("merge_id")
        .agg(
            posts=pl.col("post").filter(is_last),
            earlier=pl.col("post").filter(~is_last),
            last_run_at=pl.when(is_last & ~pl.col("on_branch")).then("ran_at").max(),
        )
    )
    merged_at = pl.max_horizontal("landed_at", "last_run_at")
    of_merges = merges.join(merged_posts, on="merge_id", how="left", maintain_order="left").select(
        "patch", "branch", "merge_id", "posts", "earlier",
        event_at=merged_at, next_merge="merge_id", at=_seconds(merged_at),
    )  # fmt: skip
    events = (
        pl.concat([of_comments, of_merges], how="diagonal")
        .sort("event_at", "next_merge", nulls_last=True, maintain_order=True)
        .with_columns(pl.col("posts", "earlier").fill_null([]))
        .with_row_index("event")
    )
    told = events.select("event", "patch", "branch", "merge_id", "at", "posts", "earlier")
    own_digests = told.with_columns(events["digest"]).hash_rows().to_numpy()
    cost = events["figures"].fill_null(0) + _EVENT_COST
    return told.with_columns(
        digest=own_digests.cumsum(), segment=(cost.cum_sum() - cost) // SEGMENT_COST
    ).with_columns(segment=pl.last("digest").over("segment"))


def _seconds(time: pl.Expr) -> pl.Expr:
    return time.dt.epoch("ms") / 1000
