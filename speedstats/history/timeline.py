"""One repository's posts and merges in the order in which they are replayed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from speedstats.stats.arrays import Floats, Ints
from speedstats.stats.jobs import Run

_FACTS = (
    "start", "stop", "part", "line", "metric", "job", "slots", "at", "opened_at",
    "timed", "only_changes", "paired",
)  # fmt: skip
_FIGURES = ("size", "score", "base", "reference", "spread", "tick")


@dataclass(frozen=True)
class Timeline:
    """A part is one metric of one run, and is what the statistics call a run."""

    scores: pl.DataFrame  # with the `part`, `slot`, `twin` and `size` of each, part by part
    parts: pl.DataFrame  # in time order; `start` and `stop` are their rows of `scores`
    events: pl.DataFrame  # a post has `parts`; a merge has a `step`, its last `parts` and its `earlier` ones

    @cached_property
    def _arrays(self) -> tuple[Ints, Floats]:
        return self.scores.select("slot", "twin").to_numpy().T, self.scores.select(_FIGURES).to_numpy().T

    def runs(self, parts: pl.Series) -> dict[int, Run]:
        whole, figures = self._arrays
        return {
            part: Run(part, *rest, *whole[:, start:stop], *figures[:, start:stop])
            for start, stop, part, *rest in self.parts[parts].select(_FACTS).iter_rows()
        }

    def read_by(self, events: pl.DataFrame) -> list[pl.DataFrame]:
        """All that the replay reads for these events."""
        parts = parts_of(events)
        scores = self.scores.filter(pl.col("part").is_in(parts.implode())).select("slot", "twin", *_FIGURES)
        return [events, self.parts[parts].select(_FACTS), scores]


def parts_of(events: pl.DataFrame) -> pl.Series:
    return pl.concat([events["parts"], events["earlier"]]).explode().drop_nulls().unique().sort()


def build_timeline(
    patches: pl.DataFrame,
    merges: pl.DataFrame,
    line: pl.DataFrame,
    runs: pl.DataFrame,
    scores: pl.DataFrame,
    benchmarks: pl.DataFrame,
) -> Timeline:
    """`merges` and `line` are from `main_line`, and `scores` from `scores_of`."""
    runs = (
        runs.join(patches.select("patch", "created_at"), on="patch", maintain_order="left")
        .with_columns(pl.when(~pl.col("on_branch")).then("branch").fill_null(""), at=_seconds("at"))
        .with_columns(opened_at=pl.when("on_branch").then(np.inf).otherwise(_seconds("created_at")))
        .with_columns(pl.col("opened_at").fill_null(pl.min("at").over("patch")))
        .join(line, on="run_id", how="left", maintain_order="left")
    )
    slots = (
        scores.unique("benchmark", maintain_order=True)
        .select("benchmark", "run_id")
        .join(runs.select("run_id", "suite_id"), on="run_id", maintain_order="left")
        .join(benchmarks, on="benchmark", maintain_order="left")
        .with_row_index()
        .select(
            "benchmark", "metric",
            kind=pl.min("index").over("suite_id", "metric"),
            slot=pl.int_range(pl.len()).over("suite_id", "metric"),
            slots=pl.len().over("suite_id", "metric"),
            twin=pl.min("index").over(pl.coalesce("benchmark_id", "benchmark")).cast(pl.Int64),
            size=pl.col("batch_size").cast(pl.Float64),
        )
    )  # fmt: skip
    scores = (
        scores.join(slots, on="benchmark", maintain_order="left")
        .sort(pl.col("run_id").rle_id(), "kind", maintain_order=True)
        .with_columns(part=pl.struct("run_id", "kind").rle_id().cast(pl.Int64))
    )
    parts = (
        scores.with_row_index()
        .group_by("part", maintain_order=True)
        .agg(
            pl.first("run_id", "kind", "metric", "slots", "timed"),
            start=pl.first("index"),
            stop=pl.last("index") + 1,
            paired=pl.col("base").is_not_null().any(),
        )
        .join(runs, on="run_id", maintain_order="left")
        .with_columns(line=pl.format("{} {}", "kind", "branch"))
        .with_columns(job=pl.format("{} {} {}", "paired", "line", pl.col("runner").fill_null("")))
    )
    return Timeline(scores, parts, _events(parts, merges.with_columns(step_at=_seconds("at"))))


def _events(parts: pl.DataFrame, merges: pl.DataFrame) -> pl.DataFrame:
    """A run that is posted after its merge is judged as of the merge, or it would be its own baseline."""
    first = merges.unique("patch", keep="first").select("patch", first="step", first_at="step_at")
    own = merges.select("step", own_at="step_at")
    posts = (
        parts.join(first, on="patch", how="left", maintain_order="left")
        .join(own, on="step", how="left", maintain_order="left")
        .with_columns(
            at=pl.when("on_branch").then("own_at").otherwise(pl.min_horizontal("at", "first_at")),
            turn=pl.when("on_branch").then("step").otherwise("first"),
        )
        .group_by("patch", "branch", "run", "at", "turn", maintain_order=True)
        .agg(parts="part")
    )
    part, counts = pl.col("part"), pl.col("at_merge")
    of_steps = parts.group_by("step").agg(
        parts=part.filter(counts),
        earlier=part.filter(~counts & (part < part.filter(counts).max())),
        posted_at=pl.col("at").filter(counts & ~pl.col("on_branch")).max(),
    )
    steps = merges.join(of_steps, on="step", how="left", maintain_order="left").select(
        "patch", pl.col("branch").fill_null(""), "step", pl.col("parts", "earlier").fill_null([]),
        at=pl.max_horizontal("step_at", "posted_at"), turn="step",
    )  # fmt: skip
    events = pl.concat([posts, steps], how="diagonal").sort("at", "turn", maintain_order=True)
    return events.select("patch", "branch", "step", "at", "parts", "earlier")


def _seconds(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("ms") / 1000
