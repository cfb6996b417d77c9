"""Put a repository's posts and merges in the order in which they are replayed.

Everything is numbered in that order, and each event has a digest of all that the replay has read up to it.
So whatever was saved under a digest stays true however the history goes on, and an edit invalidates only
what follows it.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

SEGMENT_COST = 150_000  # in figures: the events whose verdicts are saved in one file cost about this much
_EVENT_COST = 300  # an event takes as long as this many figures do

_RUN_FACTS = ("post", "digest", "lineup_digest", "runner", "at", "opened_at", "only_changes")
_COLUMN_FACTS = ("number", "suite", "column", "id", "metric", "timed", "worse", "batch_size")


@dataclass(frozen=True)
class Timeline:
    """Each frame is in the order of the replay."""

    # A run with figures. `post` is its row, and `first_position` the position of its first figure.
    posts: pl.DataFrame
    # A benchmark. `number` is its row, and `stored_row` its row in what is stored. `suite`, `column` and `id`
    # are as the statistics take them.
    columns: pl.DataFrame
    # A step of any branch. Unless it is `replayed`, it is a commit that nobody measured.
    steps: pl.DataFrame
    # The `runs` of one comment, or a merge with its `step`, its last `runs` and its `earlier` ones.
    # `posted` counts the posts so far, and `segment` says in which file the verdicts are saved.
    events: pl.DataFrame
    # The `digest` and `posted` of each segment's last event.
    segments: pl.DataFrame

    def outline(self) -> "Timeline":
        """Leave out what only the replay needs."""
        posts = self.posts.select("run_id", "post", "first_position", "at", "event_digest")
        return replace(self, posts=posts, events=self.events.clear())


def build_timeline(
    runs: pl.DataFrame, steps: pl.DataFrame, lineups: pl.DataFrame, benchmarks: pl.DataFrame
) -> Timeline:
    steps = steps.with_columns(at=_seconds("at"))
    posts = _posts(runs, steps)
    columns = _columns(posts, lineups, benchmarks)
    column_digests = columns.select(benchmark="stored_row", digest=pl.struct(_COLUMN_FACTS).hash())
    of_lineups = (
        lineups.join(column_digests, on="benchmark")
        .group_by("lineup")
        .agg(figures=pl.len().cast(pl.Int64), lineup_digest=pl.struct("digest", "position").hash().sum())
    )
    figures_before = (pl.col("figures").cum_sum() - pl.col("figures")).over(order_by="printed")
    posts = posts.join(of_lineups, on="lineup", maintain_order="left")
    posts = posts.with_columns(digest=pl.struct(_RUN_FACTS).hash(), first_position=figures_before)
    events = _events(posts, steps.filter("replayed"))
    post_events = events.filter(pl.col("step").is_null()).select("runs", "digest").explode("runs")
    segments = events.group_by("segment", maintain_order=True).agg(pl.last("digest", "posted"))
    return Timeline(posts.with_columns(event_digest=post_events["digest"]), columns, steps, events, segments)


def _posts(runs: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """A run that is posted after its merge is judged as of the merge, or it would be its own baseline."""
    first_steps = steps.unique("patch", keep="first").select("patch", first_step="step", first_step_at="at")
    opened_at = pl.coalesce(_seconds("created_at"), _seconds("at").min().over("listed"))
    of_commit, before_merge = _seconds("step_at"), pl.min_horizontal("at", "first_step_at")
    return (
        runs.select(
            "run_id", "patch", "listed", "run", "on_branch", "only_changes", "lineup", "digest", "suite_id",
            "printed", "step", "step_at", "at_merge", pl.col("branch", "runner").fill_null(""),
            at=_seconds("at"), opened_at=pl.when("on_branch").then(np.inf).otherwise(opened_at),
        )
        .drop_nulls("lineup")
        .join(first_steps, on="patch", how="left", maintain_order="left")
        .with_columns(
            event_at=pl.coalesce(pl.when("on_branch").then(of_commit), before_merge),
            turn=pl.when("on_branch").then("step").otherwise("first_step"),
        )
        .with_row_index("in_time")
        .with_columns(comment=pl.min("in_time").over("listed", "run", "event_at", "turn"))
        .sort("event_at", "turn", "comment", nulls_last=True, maintain_order=True)
        .with_row_index("post")
    )  # fmt: skip


def _columns(posts: pl.DataFrame, lineups: pl.DataFrame, benchmarks: pl.DataFrame) -> pl.DataFrame:
    """Number the benchmarks in the order of their first appearance, so that a new one moves no other."""
    first_posts = posts.select("lineup", "suite_id").unique("lineup", keep="first", maintain_order=True)
    facts = benchmarks.select(
        "benchmark", "benchmark_id", "metric", "worse", "ignored", "tolerate",
        pl.col("batch_size").cast(pl.Float64),
        timed=(pl.col("metric") == "time") | (pl.col("worse") < 0),  # what is better higher is a throughput
    )  # fmt: skip
    suite = "suite_id", "metric", pl.col("worse").is_null()
    return (
        first_posts.join(lineups, on="lineup", maintain_order="left_right")
        .select("suite_id", stored_row="benchmark")
        .unique("stored_row", keep="first", maintain_order=True)
        .join(facts.with_row_index("stored_row"), on="stored_row", maintain_order="left")
        .with_row_index("number")
        .with_columns(
            suite=pl.min("number").over(suite),
            column=pl.int_range(pl.len()).over(suite),
            id=pl.min("number").over(pl.coalesce("benchmark_id", "benchmark")).cast(pl.Int64),
        )
    )


def _events(posts: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    of_comments = posts.group_by("comment", maintain_order=True).agg(
        pl.first("patch", "branch", "turn"), pl.sum("figures", "digest"), at=pl.first("event_at"), runs="post"
    )
    counts = pl.col("at_merge")
    last_counted = pl.when(counts).then("in_time").max().over("step")
    merged_runs = (
        posts.drop_nulls("step")
        .filter(pl.col("in_time") <= last_counted)
        .group_by("step")
        .agg(
            runs=pl.col("post").filter(counts),
            earlier=pl.col("post").filter(~counts),
            posted_at=pl.when(counts & ~pl.col("on_branch")).then("at").max(),
        )
    )
    of_merges = steps.join(merged_runs, on="step", how="left", maintain_order="left").select(
        "patch", "step", pl.col("branch").fill_null(""), pl.col("runs", "earlier").fill_null([]),
        at=pl.max_horizontal("at", "posted_at"), turn="step",
    )  # fmt: skip
    events = pl.concat([of_comments, of_merges], how="diagonal")
    events = events.sort("at", "turn", nulls_last=True, maintain_order=True).with_row_index("event")
    # The replay is told when a merge happened, but of a post only when each run did.
    own_digests = events.select(
        "event",
        "patch",
        "branch",
        "step",
        "runs",
        "earlier",
        "digest",
        pl.when(pl.col("step") >= 0).then("at"),
    ).hash_rows()
    cost = pl.col("figures").fill_null(0) + _EVENT_COST
    return events.select(
        "event", "patch", "branch", "step", "at", "runs", "earlier",
        digest=pl.Series(own_digests.to_numpy().cumsum()),
        posted=(pl.col("runs").list.len() * pl.col("step").is_null()).cum_sum(),
        segment=((cost.cum_sum() - cost) // SEGMENT_COST).rle_id(),
    )  # fmt: skip


def _seconds(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("ms") / 1000
