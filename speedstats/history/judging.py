"""Judge the runs that are new, going on from the latest checkpoint that the history still leads to.

The verdicts are saved with their figures in segments of the timeline. Only the last segment is ever added to.
A segment and a checkpoint are each named by the digest of their last event.
"""

import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from ingest.store.columns import MEASUREMENTS
from ingest.store.reading import ReadFigures
from speedstats.history.frames import OnProgress, conformed
from speedstats.history.saved import CacheFolder, frame_bytes
from speedstats.history.scores import resolution, score_of, spread
from speedstats.history.timeline import Timeline
from speedstats.stats.interface import JUDGEMENT, JobRun
from speedstats.stats.replay import Replay

_CHECKPOINT_EVERY_S = 2.0  # an interruption loses no more work than this, and one segment
_FOLDED = (
    "value",
    "spread",
    "resolution",
    "base",
    "base_spread",
    "reference",
)  # repeats count as their median
_DETECTABLE = pl.Schema({"number": pl.UInt32, "one_run_pct": pl.Float64, "two_runs_pct": pl.Float64})

# A figure as it is stored, with its JUDGEMENT. A printed repeat has none: the row of their median has it.
SEGMENT = pl.Schema({
    "post": pl.UInt32(), "number": pl.UInt32(), "position": pl.UInt32(), "is_repeat": pl.Boolean(),
    **{name: kind for name, kind in MEASUREMENTS.items() if name not in ("run_id", "benchmark")},
    "verdict": pl.Int8(), "baseline": pl.Float64(), "machine": pl.Float64(), "against": pl.Int8(),
    "noise": pl.Float64(), "reference_baseline": pl.Float64(), "points": pl.Int32(), "newest": pl.Int32(),
})  # fmt: skip


@dataclass(frozen=True)
class Backlog:
    """What is left to judge, with all that this needs of the database and the cache."""

    replay: Replay
    events: pl.DataFrame
    posted: int  # how many posts are judged already
    begun: pl.DataFrame | None  # the rows so far of the segment that the first event belongs to
    figures: pl.DataFrame


def backlog_of(timeline: Timeline, read: ReadFigures, folder: CacheFolder) -> Backlog:
    replay, done, begun = _latest_checkpoint(timeline.events, folder)
    events = timeline.events[done:]
    wanted = pl.concat([events["runs"].explode(), events["earlier"].explode(), _latest_posts(timeline)])
    posts = timeline.posts[wanted.drop_nulls().unique()].select("run_id", "post")
    numbers = timeline.columns.select("number", benchmark="stored_row")
    figures = (
        read(posts["run_id"])
        .join(posts, on="run_id", maintain_order="left")
        .join(numbers, on="benchmark", maintain_order="left")
        .drop("run_id", "benchmark")
    )
    return Backlog(replay, events, timeline.events["posted"][done - 1] if done else 0, begun, figures)


def judge(
    timeline: Timeline, backlog: Backlog, folder: CacheFolder, on_progress: OnProgress
) -> tuple[dict[str, bytes], pl.DataFrame]:
    """Save the backlog's segments. Return them by name, and the smallest slowdowns that can be told now."""
    figures = _Figures(timeline, backlog.figures)
    replay, posted, begun = backlog.replay, backlog.posted, backlog.begun
    segments, saved_at, lasting = {}, time.monotonic(), lasting_files(timeline)
    for events in backlog.events.partition_by("segment"):
        on_progress("Judging the runs", posted / max(len(timeline.posts), 1))
        rows = figures.judged(replay, events, posted)
        posted, digest = events.select("posted", "digest").row(-1)
        name = segment_name(digest)
        segments[name] = frame_bytes(rows if begun is None else pl.concat([begun, rows]))
        folder.write(name, segments[name])
        if _checkpoint_name(digest) in lasting or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
            folder.save(_checkpoint_name(digest), replay)
            saved_at = time.monotonic()
        begun = None
    detectable = figures.detectable(replay, _latest_posts(timeline))
    return segments, detectable.join(timeline.columns.select("number", "benchmark"), on="number")


def segment_name(digest: int) -> str:
    return f"segment-{digest}"


def lasting_files(timeline: Timeline) -> set[str]:
    """Name every segment, and the checkpoints to keep.

    Edits mostly touch the latest runs, so older checkpoints thin out like a ruler's marks: a segment whose
    number 2ᵏ divides keeps its own until 2ᵏ⁺¹ more have followed.
    """
    digests = timeline.segments["digest"]
    names = set(map(segment_name, digests))
    for number, digest in enumerate(digests, 1):
        largest_power_of_two = number & -number
        if len(digests) - number <= 2 * largest_power_of_two:
            names.add(_checkpoint_name(digest))
    return names


def _checkpoint_name(digest: int) -> str:
    return f"checkpoint-{digest}"


def _latest_checkpoint(events: pl.DataFrame, folder: CacheFolder) -> tuple[Replay, int, pl.DataFrame | None]:
    """Find the state to go on from, how many events it has been through, and its segment if that goes on."""
    digests = [name.removeprefix("checkpoint-") for name in folder.names()]
    saved = pl.Series([int(digest) for digest in digests if digest.isdecimal()], dtype=pl.UInt64)
    found = events.select("event", "digest", goes_on=pl.col("segment") == pl.col("segment").shift(-1))
    for event, digest, goes_on in found.filter(pl.col("digest").is_in(saved.implode())).reverse().iter_rows():
        replay, rows = folder.load(_checkpoint_name(digest), Replay), folder.read(segment_name(digest))
        if replay and rows:
            return replay, event + 1, pl.read_ipc(rows) if goes_on else None
    return Replay(), 0, None


def _latest_posts(timeline: Timeline) -> pl.Series:
    """Find the latest full run of each suite on each runner of the default branch, the busiest first."""
    posts = timeline.posts.filter(pl.col("branch") == "", ~pl.col("only_changes"))
    latest = posts.group_by("suite_id", "runner", maintain_order=True).agg(pl.last("post"), pl.len())
    return latest.sort("len", descending=True, maintain_order=True)["post"]


class _Figures:
    """The figures of some posts, as the replay takes them: a `JobRun` for each metric of each post."""

    def __init__(self, timeline: Timeline, printed: pl.DataFrame) -> None:
        rows = _with_repeats_folded(printed.with_columns(position=pl.int_range(pl.len()).over("post")))
        facts = timeline.columns.select("suite", "column", "id", "batch_size", "worse")
        can_judge = pl.col("worse").is_not_null() & (pl.col("value") >= 0) & ~pl.col("is_repeat")
        rows = (
            rows.hstack(facts[rows["number"]])
            .with_columns(suite=pl.when(can_judge).then("suite"))
            .sort("post", "suite", maintain_order=True)
        )
        self._rows = rows.drop(facts.columns)
        self._integers = rows.select("column", "id").to_numpy().T
        scores = (score_of(name).alias(name) for name in ("value", "base", "reference"))
        self._floats = rows.select("batch_size", *scores, spread(), resolution()).to_numpy().T
        run_facts = timeline.posts.select("post", "runner", "at", "opened_at", "only_changes")
        suite_facts = timeline.columns.select("metric", "timed", suite="number")
        parts = (
            rows.select("post", "suite")
            .with_row_index("row")
            .drop_nulls()
            .group_by("post", "suite", maintain_order=True)
            .agg(start=pl.first("row"), stop=pl.last("row") + 1)
            .join(run_facts, on="post", maintain_order="left")
            .join(suite_facts, on="suite", maintain_order="left")
        )
        self._parts = defaultdict(list)
        for post, *part in parts.iter_rows():
            self._parts[post].append(part)

    def judged(self, replay: Replay, events: pl.DataFrame, posted: int) -> pl.DataFrame:
        """Replay the events, and return their posts' figures in printed order, each with its JUDGEMENT."""
        first, end = (self._rows["post"].search_sorted(post) for post in (posted, events["posted"][-1]))
        judgements = np.full((len(JUDGEMENT), end - first), np.nan)
        calls = events.select("patch", "branch", "step", "at", "runs", "earlier")
        for patch, branch, step, at, posts, earlier in calls.iter_rows():
            runs = self._runs(posts)
            if step is not None:
                replay.merge(patch, branch, step, at, [*runs.values()], [*self._runs(earlier).values()])
            elif runs:
                for start, found in zip(runs, replay.post(patch, branch, [*runs.values()]), strict=True):
                    judgements[:, start - first : start - first + found.shape[1]] = found
        found_columns = pl.DataFrame(dict(zip(JUDGEMENT, judgements, strict=True)), nan_to_null=True)
        rows = self._rows[first:end].hstack(found_columns.rename({"reference": "reference_baseline"}))
        return conformed(rows, SEGMENT).sort("post", "position", "is_repeat")

    def detectable(self, replay: Replay, posts: pl.Series) -> pl.DataFrame:
        """Make a row for each benchmark whose noise is learned, from the first of `posts` that has it."""
        frames = [pl.DataFrame(schema=_DETECTABLE)]
        for start, run in self._runs(posts.to_list()).items():
            one_run, two_runs = 100 * np.expm1(replay.detectable(run))
            numbers = self._rows["number"].slice(start, len(run.score))
            frames.append(pl.DataFrame({"number": numbers, "one_run_pct": one_run, "two_runs_pct": two_runs}))
        return pl.concat(frames).drop_nans().unique("number", keep="first")

    def _runs(self, posts: list[int]) -> dict[int, JobRun]:
        """Make the runs of these posts, by the row at which each starts."""
        return {
            start: JobRun(
                (post << 32) + suite, str(suite), metric, runner, at, opened_at, timed, only_changes,
                *self._integers[:, start:stop], *self._floats[:, start:stop],
            )
            for post in posts
            for suite, start, stop, runner, at, opened_at, only_changes, metric, timed in self._parts[post]
        }  # fmt: skip


def _with_repeats_folded(printed: pl.DataFrame) -> pl.DataFrame:
    """Mark the figures that a run repeats as `is_repeat`, and add a row with their median."""
    key = pl.col("post").cast(pl.Int64) * 2**32 + pl.col("number")
    rows = printed.with_columns(is_repeat=key.is_duplicated())
    medians = (
        rows.filter("is_repeat")
        .group_by("post", "number", maintain_order=True)
        .agg(pl.median(*_FOLDED), pl.exclude(_FOLDED).first())
    )
    return pl.concat([rows, medians.with_columns(is_repeat=False)], how="diagonal")
