"""Arrange each job of the default branch as the matrices that hindsight takes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from speedstats.history.frames import Verdict
from speedstats.history.timeline import Timeline
from speedstats.stats.arrays import Floats, Ints
from speedstats.stats.courses import LASTING, Course, Figures
from speedstats.stats.hindsight import Hint


@dataclass(frozen=True)
class Track:
    runner: str | None
    timed: bool
    benchmarks: pl.DataFrame  # a row for each column of the course, with `benchmark` and `worse`
    run_ids: Ints  # of each point
    course: Course
    convicted: list[Hint]


def tracks_of(timeline: Timeline, merges: pl.DataFrame, verdicts: pl.Series) -> list[Track]:
    """The busiest first. Where a job times the base, those bases are its points."""
    merges = merges.drop_nulls("merge")
    scores = timeline.scores.with_columns(verdict=verdicts)
    disturbed = scores.filter(verdict=Verdict.ENVIRONMENT)["part"]
    parts = timeline.parts.filter(pl.col("branch") == "", ~pl.col("part").is_in(disturbed.implode()))
    latest = (merges["at"].dt.epoch("ms") / 1000).search_sorted(parts["at"]).cast(pl.Int64) - 1
    is_point = pl.col("final").fill_null(False)
    # A run that is posted after its patch's merge is still of the code before it.
    before = pl.min_horizontal(pl.lit(latest), pl.col("merge") - 1)
    parts = parts.with_columns(
        is_point=is_point,
        includes=pl.when(is_point & ~pl.col("paired")).then("merge").otherwise(before),
        became=pl.col("merge").fill_null(-1),
    ).sort("includes", maintain_order=True)
    # What came after the last merge says nothing of any, unless it timed the base.
    parts = parts.filter(pl.col("is_point") | pl.col("paired") | (pl.col("includes") < len(merges) - 1))
    rows = scores.join(parts.select("part", "job", "merge", "is_point"), on="part").partition_by(
        "job", as_dict=True
    )
    jobs = [(own, rows[key]) for key, own in parts.partition_by("job", as_dict=True).items()]
    tracks = [_track(*job) for job in jobs if (job[0]["is_point"] | job[0]["paired"]).sum() >= 2 * LASTING]
    return sorted(tracks, key=lambda track: -len(track.run_ids))


def _track(parts: pl.DataFrame, scores: pl.DataFrame) -> Track:
    paired = parts["paired"][0]
    is_point = (parts["is_point"] | paired).to_numpy()
    columns = (
        scores.filter(pl.col("base").is_not_null() if paired else "is_point")
        .group_by("slot")
        .agg(pl.first("benchmark", "worse", "twin", "size"), pl.median("tick"))
        .sort("slot")
    )
    cells = scores.join(parts.select("part").with_row_index("row"), on="part").join(
        columns.select("slot").with_row_index("column"), on="slot"
    )

    def matrix(name: str) -> Floats:
        figures = np.full((len(parts), len(columns)), np.nan)
        figures[cells["row"].to_numpy(), cells["column"].to_numpy()] = cells[name].to_numpy()
        return figures

    def figures(rows: Floats, chosen: np.ndarray) -> Figures:
        return Figures(parts["includes"].to_numpy()[chosen], parts["became"].to_numpy()[chosen], rows[chosen])

    own = matrix("score")
    points = matrix("base") if paired else own
    course = Course(
        columns["twin"].to_numpy(), columns["size"].to_numpy(), columns["tick"].to_numpy(),
        figures(points, is_point), matrix("reference")[is_point],
        figures(own - points, is_point) if paired else figures(own, ~is_point), paired,
    )  # fmt: skip
    sure = pl.col("verdict").is_in([Verdict.REGRESSED, Verdict.IMPROVED])
    hints = (
        scores.filter("is_point", sure | ((pl.col("verdict") == Verdict.SUSPECT) & paired))
        .group_by("merge", "verdict")
        .agg("twin", sure=sure.first(), size=(pl.col("score") - pl.col("base")).mean())
        .sort("merge", "verdict")
    )
    convicted = [
        Hint(merge, np.array(twins), -1 if verdict == Verdict.IMPROVED else 1, *rest)
        for merge, verdict, twins, *rest in hints.iter_rows()
    ]
    return Track(
        parts["runner"][0],
        parts["timed"][0],
        columns,
        parts["run_id"].to_numpy()[is_point],
        course,
        convicted,
    )
