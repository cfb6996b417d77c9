"""Judge the runs that are new, going on from the latest checkpoint that the history still leads to.

The verdicts are saved with their figures in segments of the timeline, of which only the last ever grows.
A segment and a checkpoint are each named by the digest of their last event.
"""

import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from ingest.store.columns import MEASUREMENTS
from ingest.store.reading import ReadFigures
from speedstats.history.cache_folder import CacheFolder, frame_bytes
from speedstats.history.frames import OnProgress, Row, conformed
from speedstats.history.scores import resolution, score_of, spread
from speedstats.history.timeline import Timeline
from speedstats.stats.interface import JUDGEMENT, JobRun
from speedstats.stats.replay import Replay

_CHECKPOINT_EVERY_S = 2.0  # an interruption loses no more work than this, and one segment
_FOLDED = ("value", "spread", "resolution", "base", "base_spread", "reference")  # repeats give their median
_DETECTABLE = pl.Schema(
    {"number": pl.UInt32} | dict.fromkeys(("next_noise_pct", "one_run_pct", "two_runs_pct"), pl.Float64)
)

# A figure as it is stored, with its JUDGEMENT. A printed repeat has none: the row of their median has it.
SEGMENT = pl.Schema({
    "post": pl.UInt32(), "number": pl.UInt32(), "position": pl.UInt32(), "is_repeat": pl.Boolean(),
    **{name: kind for name, kind in MEASUREMENTS.items() if name not in ("run_id", "benchmark")},
    "verdict": pl.Int8(), "baseline": pl.Float64(), "machine": pl.Float64(), "against": pl.Int8(),
    "noise": pl.Float64(), "reference_baseline": pl.Float64(), "points": pl.Int32(), "newest": pl.String(),
})  # fmt: skip


@dataclass(frozen=True)
class Backlog:
    """What is left to judge, with all that this needs from the database and the cache."""

    replay: Replay  # as of the checkpoint
    begun: pl.DataFrame  # the rows so far of the segment that the first event belongs to
    batches: list[tuple[pl.DataFrame, pl.DataFrame]]  # the events of each segment, and their figures
    latest: pl.DataFrame  # the figures of the latest run of each job


def read_backlog(timeline: Timeline, read: ReadFigures, folder: CacheFolder) -> Backlog:
    numbers = timeline.benchmarks.select("number", benchmark="stored_row")

    def figures_of(posts: pl.Series) -> pl.DataFrame:
        runs = timeline.posts.select("run_id", "post")[posts.drop_nulls().unique()]
        figures = read(runs["run_id"]).join(runs, on="run_id", maintain_order="left")
        return figures.join(numbers, on="benchmark", maintain_order="left").drop("run_id", "benchmark")

    replay, begun, done = _latest_checkpoint(timeline.events, folder)
    batches = [
        (events, figures_of(pl.concat([events["posts"], events["earlier"]]).explode()))
        for events in timeline.events[done:].partition_by("segment")
    ]
    return Backlog(replay, begun, batches, figures_of(_latest_posts(timeline)))


def judge(
    timeline: Timeline, backlog: Backlog, folder: CacheFolder, progress: OnProgress
) -> dict[str, bytes]:
    """Replay the backlog, saving segments and checkpoints on the way. Return the segments by name."""
    segments, lasting = {}, lasting_files(timeline)
    begun, saved_at = backlog.begun, time.monotonic()
    for events, figures in backlog.batches:
        progress("Judging the runs", events["event"][0] / len(timeline.events))
        rows = _replayed(backlog.replay, events, figures, timeline)
        name, checkpoint = segment_name(events["segment"][0]), _checkpoint_name(events["segment"][0])
        segments[name], begun = frame_bytes(pl.concat([begun, rows])), begun.clear()
        folder.save(name, segments[name])
        if checkpoint in lasting or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
            folder.save(checkpoint, backlog.replay)
            saved_at = time.monotonic()
    return segments


def with_detectable(timeline: Timeline, backlog: Backlog) -> pl.DataFrame:
    """Give the benchmarks with the smallest slowdowns that can be told, once the backlog is judged.

    A benchmark has those of the busiest job that has learned its noise.
    """
    rows, runs = _job_runs(backlog.latest, timeline)
    sizes = [_DETECTABLE.to_frame()]
    for post in _latest_posts(timeline):
        for start, run in runs[post].items():
            noise, one_run, two_runs = 100 * np.expm1(backlog.replay.detectable(run))
            numbers = rows.select("number").slice(start, len(run.score))
            sizes.append(
                numbers.with_columns(next_noise_pct=noise, one_run_pct=one_run, two_runs_pct=two_runs)
            )
    known = pl.concat(sizes).drop_nans().unique("number", keep="first")
    return timeline.benchmarks.join(known, on="number", how="left", maintain_order="left")


def segment_name(digest: int) -> str:
    return f"segment-{digest}"


def _checkpoint_name(digest: int) -> str:
    return f"checkpoint-{digest}"


def lasting_files(timeline: Timeline) -> set[str]:
    """Name every segment, and the checkpoints to keep.

    Edits mostly touch the latest runs, so older checkpoints thin out like a ruler's marks: a segment whose
    number 2ᵏ divides keeps its own until 2ᵏ⁺¹ more have followed.
    """
    digests = timeline.events["segment"].unique(maintain_order=True)
    names = set(map(segment_name, digests))
    for number, digest in enumerate(digests, 1):
        largest_power_of_two = number & -number
        if len(digests) - number <= 2 * largest_power_of_two:
            names.add(_checkpoint_name(digest))
    return names


def _latest_checkpoint(events: pl.DataFrame, folder: CacheFolder) -> tuple[Replay, pl.DataFrame, int]:
    """Find the state to go on from, the rows of its segment if that goes on, and how many events it had."""
    is_saved = pl.format("checkpoint-{}", "digest").is_in(folder.names())
    for event, digest, segment in events.filter(is_saved).select("event", "digest", "segment").rows()[::-1]:
        replay, rows = folder.load(_checkpoint_name(digest), Replay), folder.load(segment_name(digest), bytes)
        if replay and rows:
            return replay, SEGMENT.to_frame() if digest == segment else pl.read_ipc(rows), event + 1
    return Replay(), SEGMENT.to_frame(), 0


def _latest_posts(timeline: Timeline) -> pl.Series:
    """Find the latest full run of each suite on each runner of the default branch, the busiest first."""
    posts = timeline.posts.lazy().filter(pl.col("branch").is_null(), ~pl.col("only_changes"))
    latest = posts.group_by("suite_id", "runner", maintain_order=True).agg(pl.last("post"), pl.len())
    return latest.sort("len", descending=True, maintain_order=True).collect()["post"]


def _replayed(
    replay: Replay, events: pl.DataFrame, figures: pl.DataFrame, timeline: Timeline
) -> pl.DataFrame:
    """Replay some events, and return the figures that were posted in them as rows of SEGMENT."""
    rows, runs = _job_runs(figures, timeline)
    judgements = np.full((len(JUDGEMENT), len(rows)), np.nan)
    posted = []
    for event in events.iter_rows(named=True):
        patch, branch = event["patch"], event["branch"] or ""
        last = {start: run for post in event["posts"] for start, run in runs[post].items()}
        if event["merge_id"] is not None:
            earlier = [run for post in event["earlier"] for run in runs[post].values()]
            replay.merge(patch, branch, event["merge_id"], event["at"], [*last.values()], earlier)
            continue
        posted += event["posts"]
        answers = replay.post(patch, branch, [*last.values()]) if last else []
        for start, answer in zip(last, answers, strict=True):
            judgements[:, start : start + answer.shape[1]] = answer
    judged = pl.DataFrame(dict(zip(JUDGEMENT, judgements, strict=True)), nan_to_null=True)
    rows = (
        rows.hstack(judged.rename({"reference": "reference_baseline"}))
        .filter(pl.col("post").is_in(posted))
        .with_columns(newest=pl.lit(timeline.merges["patch"]).gather(pl.col("newest").cast(pl.Int64)))
    )
    return conformed(rows, SEGMENT).sort("post", "position", "is_repeat")


def _job_runs(figures: pl.DataFrame, timeline: Timeline) -> tuple[pl.DataFrame, dict[int, dict[int, JobRun]]]:
    """Make a `JobRun` of each metric of each post, and sort the figures so that each is a slice of them.

    Return the sorted figures, and the runs by their post and the row at which they start.
    """
    rows = _with_repeats_folded(figures.with_columns(position=pl.int_range(pl.len()).over("post")))
    facts = timeline.benchmarks.select("suite_number", "column", "shared_number", "batch_size", "worse")
    can_judge = pl.col("worse").is_not_null() & (pl.col("value") >= 0) & ~pl.col("is_repeat")
    rows = (
        rows.hstack(facts[rows["number"]])
        .with_columns(suite=pl.when(can_judge).then("suite_number"))
        .sort("post", "suite", maintain_order=True)
    )
    of_benchmarks = rows.select(
        columns="column", ids="shared_number", batch_sizes=pl.col("batch_size").cast(pl.Float64),
        score=score_of("value"), base=score_of("base"), reference=score_of("reference"),
        spread=spread(), resolution=resolution(),
    )  # fmt: skip
    arrays = {column.name: column.to_numpy(writable=True) for column in of_benchmarks}
    slices = (
        rows.select("post", "suite")
        .with_row_index("row")
        .drop_nulls()
        .group_by("post", "suite", maintain_order=True)
        .agg(start=pl.first("row"), stop=pl.last("row") + 1)
    )
    of_posts = timeline.posts.select("runner", "at", "opened_at", "only_changes")[slices["post"]]
    of_suites = timeline.benchmarks.select("metric", "timed")[slices["suite"]]
    of_runs = of_posts.hstack(of_suites).with_columns(pl.col("runner").fill_null(""))
    runs: dict[int, dict[int, JobRun]] = defaultdict(dict)
    for (post, suite, start, stop), of_run in zip(slices.rows(), of_runs.rows(named=True), strict=True):
        own: Row = {name: array[start:stop] for name, array in arrays.items()}
        runs[post][start] = JobRun(key=(post << 32) + suite, suite=str(suite), **of_run, **own)
    return rows, runs


def _with_repeats_folded(figures: pl.DataFrame) -> pl.DataFrame:
    """Mark the figures that a run repeats as `is_repeat`, and add a row with their median."""
    key = pl.col("post").cast(pl.Int64) * 2**32 + pl.col("number")
    rows = figures.with_columns(is_repeat=key.is_duplicated())
    medians = (
        rows.filter("is_repeat")
        .group_by("post", "number", maintain_order=True)
        .agg(pl.median(*_FOLDED), pl.exclude(_FOLDED).first())
    )
    return pl.concat([rows, medians.with_columns(is_repeat=False)], how="diagonal")
