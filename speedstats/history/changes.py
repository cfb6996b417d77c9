"""Run change-point detection on the default branch, and give its changes, drifts and levels as frames."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from speedstats.history.cache_folder import CacheFolder
from speedstats.history.frames import CHANGES, DRIFTS, LEVELS, History, Kind, Row, conformed
from speedstats.history.scores import per_cent, resolution, score_of, value_of
from speedstats.history.team_rules import passing_rule
from speedstats.stats.arrays import Floats
from speedstats.stats.detection import detect
from speedstats.stats.interface import NO_BASELINE, Change, Drift, Fit, JobRuns, Moves
from speedstats.stats.search import Block
from speedstats.stats.tuning import MAX_UNMEASURED_MERGES, UNMEASURED_ODDS

_RECOVERED = 0.75  # the share of a regression that must be undone
_ALIKE = 0.25  # an improvement within this share of a regression's size undoes just that one

_CHANGE = pl.Schema({
    "merge": pl.Int64(), "candidates": pl.List(pl.String), "chance": pl.Float64(),
    "environment": pl.Boolean(), "like_machine": pl.Boolean(),
})  # fmt: skip
_DRIFT = pl.Schema({"first_merge": pl.Int64, "last_merge": pl.Int64, "environment": pl.Boolean})


@dataclass(frozen=True)
class Detected:
    changes: pl.DataFrame
    drifts: pl.DataFrame
    levels: pl.DataFrame  # LEVELS, with the `position` of each figure on the main line


@dataclass(frozen=True)
class _JobFigures:
    """One job's matrices, and what their rows and columns stand for."""

    matrices: JobRuns
    runner: str | None
    numbers: list[int]  # of the benchmark in each column
    points: pl.DataFrame  # its figures on the main line, with their `row` and `column`


def find_changes(history: History, folder: CacheFolder, on_progress: Callable[[float], None]) -> Detected:
    """Detect the changes and drifts. Only the parts of each series that are not in `folder` are searched."""
    on_progress(0)
    merges, benchmarks = history.merges, history.benchmarks.sort("number")
    jobs = _jobs(history, benchmarks)
    # Where only pull requests are measured, CI skips those that cannot matter.
    priors = np.where((merges["replayed"] & ~merges["measured"]).to_numpy(), UNMEASURED_ODDS, 1.0)
    searched = folder.load("searched", dict[str, Block]) or {}
    found = detect([job.matrices for job in jobs], priors, searched, on_progress)
    folder.save("searched", searched)
    steps = _moves(found.steps, _changes(found.changes, merges), jobs, benchmarks)
    slopes = _moves(found.slopes, _drifts(found.drifts, merges), jobs, benchmarks)
    return Detected(
        changes=conformed(_with_recoveries(steps.filter("is_reported"), history.patches), CHANGES),
        drifts=conformed(slopes.filter("is_reported").sort("last_merge", maintain_order=True), DRIFTS),
        levels=_levels(jobs, found.fits, steps, merges),
    )


def _jobs(history: History, benchmarks: pl.DataFrame) -> list[_JobFigures]:
    """Split the figures by suite and runner, and by whether the run timed a base. The busiest come first."""
    own_merge = pl.coalesce("merge", "first_merge")
    merges_before = pl.lit(history.merges["landed_at"]).search_sorted(pl.col("ran_at")).cast(pl.Int64)
    runs = (
        history.runs.filter(pl.col("branch").is_null())
        .join(history.patches.select("patch", first_merge="merge"), on="patch", maintain_order="left")
        .with_row_index("run_row")
        .with_columns(
            runner_id=pl.min("run_row").over("runner"),
            own_merge=own_merge.fill_null(-1),
            # A run that is posted after its patch's merge is still of the code before it.
            previous_merge=pl.min_horizontal(merges_before, own_merge) - 1,
        )
    )
    figures = (
        history.analyser.segments.scan(runs, "run_row", "runner_id")
        .filter(~pl.col("is_repeat"), pl.col("value") >= 0)
        .with_columns(pl.col("worse").fill_null(1))  # with no direction there is still a level
        .select(
            "run_row", "runner_id", "suite_number", "number", "position", "worse",
            pl.col("verdict").fill_null(NO_BASELINE), resolution=resolution(),
            score=score_of("value"), base=score_of("base"), reference=score_of("reference"),
            paired=pl.col("base").is_not_null().any().over("run_row", "suite_number"),
        )
        .collect()
    )  # fmt: skip
    jobs = [
        _job(part, runs, benchmarks) for part in figures.partition_by("suite_number", "runner_id", "paired")
    ]
    return sorted(jobs, key=lambda job: -len(job.matrices.at))


def _job(figures: pl.DataFrame, runs: pl.DataFrame, benchmarks: pl.DataFrame) -> _JobFigures:
    """Lay one job's figures out with a row for each run and a column for each benchmark."""
    paired, on_main_line = figures["paired"][0], pl.col("merge").is_not_null()
    included = pl.when(on_main_line & (not paired)).then("merge").otherwise("previous_merge")
    runs = runs[figures["run_row"].unique()].with_columns(included=included).sort("included", "run_row")
    benchmarks = benchmarks[figures["number"].unique().sort()]
    rows = runs.select("run_row", "merge").with_row_index("row")
    figures = figures.join(rows, on="run_row", maintain_order="left")
    figures = figures.with_columns(column=benchmarks["number"].search_sorted(figures["number"]))
    cells = figures["row"].to_numpy(), figures["column"].to_numpy()

    def matrix(name: str, missing: float = np.nan) -> Floats:
        values = np.full((len(runs), len(benchmarks)), missing)
        values[cells] = figures[name].to_numpy()
        return values

    matrices = JobRuns(
        ids=benchmarks["shared_number"].to_numpy(),
        timed=bool(benchmarks["timed"][0]),
        at=runs["ran_at"].dt.epoch("ms").to_numpy() / 1000,
        on_branch=runs["merge"].is_not_null().to_numpy(),
        merged=runs["included"].to_numpy(),
        patch=runs["own_merge"].to_numpy(),
        score=matrix("score"),
        base=matrix("base") if paired else None,
        reference=matrix("reference") if figures["reference"].count() else None,
        resolution=matrix("resolution"),
        verdict=matrix("verdict", NO_BASELINE).astype(np.int64),
    )
    points = figures.select("position", "number", "merge", "worse", "row", "column").filter(on_main_line)
    return _JobFigures(matrices, runs["runner"][0], benchmarks["number"].to_list(), points)


def _changes(changes: list[Change], merges: pl.DataFrame) -> pl.DataFrame:
    patches, rows = merges["patch"].to_list(), []
    for change in changes:
        merge, chance = next(iter(change.candidates.items()))
        candidates = [patches[candidate] for candidate in change.candidates]
        rows.append((merge, candidates, chance, change.environment, change.like_machine))
    frame = pl.DataFrame(rows, _CHANGE, orient="row")
    return frame.hstack(merges.select("patch", "pr", "commit", "merged_at")[frame["merge"]])


def _drifts(drifts: list[Drift], merges: pl.DataFrame) -> pl.DataFrame:
    frame, merged_at = pl.DataFrame([vars(drift) for drift in drifts], _DRIFT), pl.lit(merges["merged_at"])
    return frame.with_columns(
        first_at=merged_at.gather("first_merge"), last_at=merged_at.gather("last_merge")
    )


def _moves(
    moves: Moves, findings: pl.DataFrame, jobs: list[_JobFigures], benchmarks: pl.DataFrame
) -> pl.DataFrame:
    """Make a row for each benchmark that a change or a drift moved, in the order of the `findings`."""
    numbers = [jobs[job].numbers[column] for job, column in zip(moves.job, moves.column, strict=True)]
    facts = benchmarks.select("number", "benchmark", "worse", "ignored", "tolerate")[np.array(numbers, int)]
    rows = pl.DataFrame(vars(moves), nan_to_null=True).hstack(facts).hstack(findings[moves.finding])
    before, after = pl.col("before"), pl.col("after")
    direction = pl.when(after > before).then(pl.lit(Kind.REGRESSION)).otherwise(pl.lit(Kind.IMPROVEMENT))
    return (
        rows.sort("finding", "job", "number")
        .with_columns(
            kind=pl.when("environment").then(pl.lit(Kind.ENVIRONMENT)).otherwise(direction),
            runner=pl.lit(pl.Series([job.runner for job in jobs], dtype=pl.String)).gather("job"),
            size=after - before,
            before=value_of(before),
            after=value_of(after),
            change_pct=per_cent(value_of(after), value_of(before)),
            noise_pct=100 * pl.col("noise"),
            reference_change_pct=100 * ((pl.col("worse") * pl.col("reference")).exp() - 1),
            is_reported=pl.col("worse").is_not_null() & ~pl.col("ignored"),
        )
        .with_columns(passed_by=pl.when(kind=Kind.REGRESSION).then(passing_rule()))
    )


def _levels(
    jobs: list[_JobFigures], fits: list[Fit], steps: pl.DataFrame, merges: pl.DataFrame
) -> pl.DataFrame:
    """Make a row of LEVELS for each figure on the main line."""
    if not jobs:
        return pl.DataFrame(schema={"position": pl.Int64, **LEVELS})
    levels = pl.concat(_job_levels(job, fit, steps) for job, fit in zip(jobs, fits, strict=True))

    # A benchmark begins a new `stretch` when it comes back after missing many merges. Only replayed merges
    # are counted, so commits at which nothing was measured do not break its line.
    levels = levels.with_columns(merges_so_far=pl.lit(merges["replayed"].cum_sum()).gather("merge"))
    follows_gap = (pl.col("merges_so_far").diff() > MAX_UNMEASURED_MERGES).fill_null(False)
    stretch = follows_gap.cum_sum().over("number", order_by="merge")
    return levels.with_columns(stretch=stretch).select("position", *LEVELS)


def _job_levels(job: _JobFigures, fit: Fit, steps: pl.DataFrame) -> pl.DataFrame:
    """Give each of a job's points its fitted values, and as `step` the merge of its series' latest step."""
    # The fit has matrices of scores, which are logarithms. Each point takes the cell at its row and column.
    matrices = {"level": fit.level, "reference_level": fit.reference_level, "machine_effect": fit.machine}
    cells = job.points["row"].to_numpy(), job.points["column"].to_numpy()
    scores = {name: np.nan if matrix is None else matrix[cells] for name, matrix in matrices.items()}
    points = job.points.with_columns(**scores).fill_nan(None).sort("merge")

    own_steps = steps.filter(pl.col("runner").eq_missing(job.runner)).select("number", step="merge")
    points = points.join_asof(
        own_steps.sort("step"), left_on="merge", right_on="step", by="number", check_sortedness=False
    )
    values = {name: value_of(pl.col(name)) for name in matrices}
    return points.select("position", "number", "merge", "step", **values)


def _with_recoveries(changes: pl.DataFrame, patches: pl.DataFrame) -> pl.DataFrame:
    """Add `recovered_by`, series by series. `changes` are in order, and have a `size` as a score.

    An improvement first undoes the regression that its title reverts, then one of its own size, and then
    the others, the newest first.
    """
    titles = patches.select("patch", pl.col("title").fill_null(""))
    rows = changes.select("patch", "kind", "runner", "benchmark", "size", left="size").with_row_index("row")
    still_open: dict[tuple[str | None, str], list[Row]] = defaultdict(list)
    recovered_by: list[str | None] = [None] * len(changes)
    for change in rows.join(titles, on="patch", maintain_order="left").iter_rows(named=True):
        regressions = still_open[change["runner"], change["benchmark"]]
        if change["kind"] == Kind.REGRESSION:
            regressions.append(change)
        elif change["kind"] == Kind.IMPROVEMENT:
            gain = -change["size"]
            for regression in sorted(regressions, key=partial(_likelihood_undone, change), reverse=True):
                undone = min(gain, regression["left"])
                regression["left"] -= undone
                gain -= undone
                if regression["left"] <= (1 - _RECOVERED) * regression["size"]:
                    recovered_by[regression["row"]] = change["patch"]
                    regressions.remove(regression)
    return changes.with_columns(recovered_by=pl.Series(recovered_by, dtype=pl.String))


def _likelihood_undone(improvement: Row, regression: Row) -> tuple[bool, bool, int]:
    """Rank how likely it is that this regression is what the improvement undid."""
    title, culprit = improvement["title"], regression["patch"]
    mention = rf"{culprit}(?!\d)" if culprit.startswith("#") else re.escape(culprit[:7])
    is_named = bool(re.search(mention, title)) or f'"{regression["title"]}"' in title
    is_alike = abs(regression["left"] + improvement["size"]) < _ALIKE * regression["left"]
    return "revert" in title.lower() and is_named, is_alike, regression["row"]
