"""Run change-point detection on the default branch, and give its changes, drifts and levels as frames."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from speedstats.history.frames import Kind
from speedstats.history.recoveries import with_recoveries
from speedstats.history.scores import per_cent, resolution, score_of, value_of
from speedstats.history.segments import Segments
from speedstats.history.team_rules import passing_rule
from speedstats.stats.arrays import Floats, Ints
from speedstats.stats.detection import detect
from speedstats.stats.interface import NO_BASELINE, Change, Drift, Fit, JobRuns, Moves
from speedstats.stats.search import Block
from speedstats.stats.tuning import MAX_UNMEASURED_MERGES, UNMEASURED_ODDS

_CHANGE = pl.Schema({
    "merge": pl.Int64(), "candidates": pl.List(pl.String), "chance": pl.Float64(),
    "environment": pl.Boolean(), "like_machine": pl.Boolean(),
})  # fmt: skip
_DRIFT = pl.Schema({"first_merge": pl.Int64, "last_merge": pl.Int64, "environment": pl.Boolean})
_LEVELS = pl.Schema({
    "position": pl.Int64, "number": pl.UInt32, "merge": pl.Int64, "runner": pl.String,
    "level": pl.Float64, "reference_level": pl.Float64, "machine_effect": pl.Float64,
})  # fmt: skip


@dataclass(frozen=True)
class _Job:
    """One job's matrices, and where each of its figures lies in them."""

    runs: JobRuns
    runner: str | None
    numbers: Ints  # of the benchmark in each column
    points: pl.DataFrame  # its figures on the main line, with their `row` and `column`


def find_changes(
    segments: Segments, runs: pl.DataFrame, patches: pl.DataFrame, on_progress: Callable[[float], None]
) -> dict[str, pl.DataFrame]:
    """Find the `changes`, `drifts` and `levels`, searching only the parts of each series that changed."""
    on_progress(0)
    merges, columns = segments.timeline.steps.drop_nulls("merge"), segments.timeline.columns
    jobs = _jobs(segments, _placed(runs.filter(pl.col("branch").is_null()), segments, patches))
    # Where only pull requests are measured, CI skips those that cannot matter.
    priors = np.where((merges["replayed"] & ~merges["measured"]).to_numpy(), UNMEASURED_ODDS, 1.0)
    searched = segments.folder.load("searched", dict[str, Block]) or {}
    found = detect([job.runs for job in jobs], priors, searched, on_progress)
    segments.folder.save("searched", searched)
    steps = _moves(found.steps, _changes(found.changes, merges), jobs, columns)
    slopes = _moves(found.slopes, _drifts(found.drifts, merges), jobs, columns)
    return {
        "changes": with_recoveries(steps.filter("is_reported"), patches),
        "drifts": slopes.filter("is_reported").sort("last_merge", maintain_order=True),
        "levels": _levels(jobs, found.fits, steps, merges),
    }


def _placed(runs: pl.DataFrame, segments: Segments, patches: pl.DataFrame) -> pl.DataFrame:
    """Add the merge that each run's patch `became`, and the last one `before` the run that it can include."""
    merge_times = pl.lit(segments.timeline.steps.drop_nulls("merge")["at"])
    became = pl.coalesce("merge", "became")
    return (
        runs.select("run_id", "patch", "runner", "merge")
        .join(segments.timeline.posts.select("run_id", "at"), on="run_id", maintain_order="left")
        .join(patches.select("patch", became="merge"), on="patch", maintain_order="left")
        # A run that is posted after its patch's merge is still of the code before it.
        .with_columns(
            before=pl.min_horizontal(merge_times.search_sorted(pl.col("at")).cast(pl.Int64), became) - 1,
            became=became.fill_null(-1),
        )
    )


def _jobs(segments: Segments, runs: pl.DataFrame) -> list[_Job]:
    """Split the figures by suite and runner, and by whether the run timed a base. The busiest come first."""
    runs = runs.with_row_index("run").with_columns(first_of_runner=pl.min("run").over("runner"))
    figures = (
        segments.scan(runs.select("run_id", "run", "first_of_runner"))
        .filter(~pl.col("is_repeat"), pl.col("value") >= 0)
        .with_columns(pl.col("worse").fill_null(1))  # with no direction there is still a level
        .select(
            "run", "first_of_runner", "suite", "number", "position", "worse",
            pl.col("verdict").fill_null(NO_BASELINE), resolution=resolution(),
            score=score_of("value"), base=score_of("base"), reference=score_of("reference"),
            paired=pl.col("base").is_not_null().any().over("run", "suite"),
        )
        .collect()
    )  # fmt: skip
    parts = figures.partition_by("suite", "first_of_runner", "paired")
    jobs = [_job(part, runs, segments.timeline.columns) for part in parts]
    return sorted(jobs, key=lambda job: -len(job.runs.at))


def _job(figures: pl.DataFrame, runs: pl.DataFrame, columns: pl.DataFrame) -> _Job:
    paired, on_line = figures["paired"][0], pl.col("merge").is_not_null()
    runs = (
        runs[figures["run"].unique()]
        .with_columns(merged=pl.when(on_line & (not paired)).then("merge").otherwise("before"))
        .sort("merged", "run")
    )
    columns = columns[figures["number"].unique().sort()]
    figures = figures.join(runs.select("run", "merge").with_row_index("row"), on="run", maintain_order="left")
    figures = figures.with_columns(column=columns["number"].search_sorted(figures["number"]))
    cells = figures["row"].to_numpy(), figures["column"].to_numpy()

    def matrix(name: str, missing: float = np.nan) -> Floats:
        values = np.full((len(runs), len(columns)), missing)
        values[cells] = figures[name].to_numpy()
        return values

    matrices = JobRuns(
        ids=columns["id"].to_numpy(),
        timed=bool(columns["timed"][0]),
        at=runs["at"].to_numpy(),
        on_branch=runs["merge"].is_not_null().to_numpy(),
        merged=runs["merged"].to_numpy(),
        patch=runs["became"].to_numpy(),
        score=matrix("score"),
        base=matrix("base") if paired else None,
        reference=matrix("reference") if figures["reference"].count() else None,
        resolution=matrix("resolution"),
        verdict=matrix("verdict", NO_BASELINE).astype(np.int64),
    )
    points = figures.select("position", "number", "merge", "worse", "row", "column").filter(on_line)
    return _Job(matrices, runs["runner"][0], columns["number"].to_numpy(), points)


def _changes(changes: list[Change], merges: pl.DataFrame) -> pl.DataFrame:
    patches, rows = merges["patch"].to_list(), []
    for change in changes:
        merge, chance = next(iter(change.candidates.items()))
        candidates = [patches[candidate] for candidate in change.candidates]
        rows.append((merge, candidates, chance, change.environment, change.like_machine))
    frame = pl.DataFrame(rows, _CHANGE, orient="row")
    return frame.hstack(merges.select("patch", "pr", "commit", "merged_at")[frame["merge"]])


def _drifts(drifts: list[Drift], merges: pl.DataFrame) -> pl.DataFrame:
    rows = [(drift.first_merge, drift.last_merge, drift.environment) for drift in drifts]
    merged_at = pl.lit(merges["merged_at"])
    return pl.DataFrame(rows, _DRIFT, orient="row").with_columns(
        first_at=merged_at.gather("first_merge"), last_at=merged_at.gather("last_merge")
    )


def _moves(moves: Moves, findings: pl.DataFrame, jobs: list[_Job], columns: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each benchmark that a finding moved, in the order of the findings."""
    numbers = [jobs[job].numbers[column] for job, column in zip(moves.job, moves.column, strict=True)]
    facts = columns.select("number", "benchmark", "worse", "ignored", "tolerate")[np.array(numbers, int)]
    rows = pl.DataFrame(vars(moves), nan_to_null=True).hstack(facts).hstack(findings[moves.finding])
    before, after = pl.col("before"), pl.col("after")
    kind = (
        pl.when("environment").then(pl.lit(Kind.ENVIRONMENT))
        .when(after > before).then(pl.lit(Kind.REGRESSION))
        .otherwise(pl.lit(Kind.IMPROVEMENT))
    )  # fmt: skip
    return (
        rows.sort("finding", "job", "number")
        .with_columns(
            kind=kind,
            runner=pl.lit(pl.Series([job.runner for job in jobs], dtype=pl.String)).gather("job"),
            size=after - before,
            before=value_of(before),
            after=value_of(after),
            noise_pct=100 * pl.col("noise"),
            reference_change_pct=100 * ((pl.col("worse") * pl.col("reference")).exp() - 1),
            is_reported=pl.col("worse").is_not_null() & ~pl.col("ignored"),
        )
        .with_columns(change_pct=per_cent(after, before))
        .with_columns(passed_by=pl.when(kind=Kind.REGRESSION).then(passing_rule()))
    )


def _levels(jobs: list[_Job], fits: list[Fit], steps: pl.DataFrame, merges: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each figure on the main line, with the columns of MEASUREMENTS that detection gives."""
    frames = [_LEVELS.to_frame()]
    for job, fit in zip(jobs, fits, strict=True):
        cells = job.points["row"].to_numpy(), job.points["column"].to_numpy()
        fitted = {"level": fit.level, "reference_level": fit.reference_level, "machine": fit.machine}
        scores = {name: np.nan if values is None else values[cells] for name, values in fitted.items()}
        frames.append(
            job.points.with_columns(**scores).fill_nan(None).select(
                "position", "number", "merge", runner=pl.lit(job.runner or ""),
                level=value_of(pl.col("level")), reference_level=value_of(pl.col("reference_level")),
                machine_effect=value_of(pl.col("machine")),
            )
        )  # fmt: skip
    merges_so_far = pl.lit(merges["replayed"].cum_sum()).gather("merge")  # unmeasured commits leave no gap
    was_away = (pl.col("merges_so_far").diff() > MAX_UNMEASURED_MERGES).fill_null(False)
    latest_steps = steps.select("number", "merge", pl.col("runner").fill_null(""), step="merge").sort("merge")
    return (
        pl.concat(frames)
        .sort("merge")
        .with_columns(merges_so_far=merges_so_far)
        .with_columns(stretch=was_away.cum_sum().over("number"))
        .join_asof(latest_steps, on="merge", by=["runner", "number"], check_sortedness=False)
        .select("position", "level", "reference_level", "step", "stretch", fitted_luck="machine_effect")
    )
