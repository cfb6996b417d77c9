"""From what is stored of a repository to its `History`."""

import polars as pl

from ingest.store.columns import Source, Stored
from speedstats.history import coverage
from speedstats.history.checkpoint import recalled
from speedstats.history.frames import SCHEMAS, History, Kind, Verdict
from speedstats.history.judging import judge, sensitivity, verdicts_of
from speedstats.history.main_line import main_line, merges_of, with_jobs
from speedstats.history.order import in_time_order, patches_of, with_pool
from speedstats.history.recoveries import with_recoveries
from speedstats.history.scores import per_cent, scores_of
from speedstats.history.smoothing import with_levels
from speedstats.history.standing import standings, with_deciding
from speedstats.history.timeline import build_timeline
from speedstats.history.tracks import tracks_of

_FIGURES = ("value", "spread", "tick", "base", "base_spread", "reference")


def analyse(source: Source, stored: Stored) -> History:
    return resume(source, stored, {})[0]


def resume(source: Source, stored: Stored, saved: dict[str, bytes]) -> tuple[History, dict[str, bytes]]:
    """The same history, sooner as far as what an earlier call `saved` still fits, and what to save now."""
    patches = patches_of(stored)
    measurements, repeats = _folded(stored.measurements)
    families = measurements.select("run_id", "benchmark").join(
        stored.benchmarks.select("benchmark", "family"), on="benchmark", maintain_order="left"
    )
    runs = with_jobs(coverage.with_suites(with_pool(in_time_order(stored.runs, patches)), families))
    steps = merges_of(patches, stored.commits, runs)
    line = main_line(runs, steps)
    scores = scores_of(measurements, runs, stored.benchmarks)
    timeline = build_timeline(patches, steps, line, runs, scores, stored.benchmarks)
    findings, replay, checkpoint = judge(timeline, saved.get("replay", b""))
    verdicts = verdicts_of(timeline, findings, steps)
    runs = _placed(runs, line)
    merges = steps.drop_nulls("merge").with_columns(measured=pl.col("merge").is_in(runs["merge"].implode()))
    tracks = tracks_of(timeline, merges, verdicts["verdict"])
    hindsight, looked = recalled(saved.get("hindsight", b""), tracks, merges)
    changes = with_recoveries(hindsight.changes, patches)
    measurements = (
        measurements.join(verdicts, on="position", how="left", maintain_order="left")
        .join(runs.drop("reference"), on="run_id", maintain_order="left")
        .with_columns(
            pl.col("verdict").fill_null(Verdict.NO_BASELINE),
            relative_speed=pl.when(pl.col("value") > 0).then(pl.col("reference") / pl.col("value")),
            change_pct=per_cent(pl.col("value"), pl.col("baseline")),
            reference_change_pct=per_cent(pl.col("reference"), pl.col("reference_baseline")),
        )
        .pipe(with_deciding)
    )
    seen = coverage.sightings(runs, families)
    frames = {
        "patches": patches.join(
            merges.group_by("patch").agg(pl.min("merge")), on="patch", how="left", maintain_order="left"
        ).join(standings(runs, measurements), on="patch", how="left", maintain_order="left"),
        "merges": merges,
        "runs": runs,
        "benchmarks": _benchmarks(stored, measurements, changes).join(
            sensitivity(timeline, replay), on="benchmark", how="left", maintain_order="left"
        ),
        "measurements": with_levels(measurements, changes, hindsight.luck),
        "repeats": repeats,
        "changes": changes,
        "drifts": hindsight.drifts,
        "expectations": coverage.expectations(seen),
        "outages": coverage.outages(seen),
        "warnings": stored.warnings,
        "notices": stored.notices,
        "releases": stored.releases,
    }
    frames["merges"] = merges.with_columns(contiguous=~pl.col("guessed"))
    frames["benchmarks"] = frames["benchmarks"].with_columns(ignored=False, tolerate=None)
    for name in ("measurements", "changes", "drifts"):
        frames[name] = frames[name].with_columns(passed_by=None)
    declared = {name: frames[name].select(*schema).cast(schema) for name, schema in SCHEMAS.items()}
    return History(source, **declared), {"replay": checkpoint, "hindsight": looked}


def _folded(printed: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each benchmark of each run, and the printed rows of those that were repeated."""
    printed = printed.with_columns(position=pl.int_range(pl.len()))
    repeated = printed.select(pl.len().over("run_id", "benchmark") > 1).to_series()
    repeats = printed.filter(repeated)
    if repeats.is_empty():
        return printed, repeats
    medians = repeats.group_by("run_id", "benchmark").agg(pl.median(*_FIGURES), pl.exclude(_FIGURES).first())
    return pl.concat([printed.filter(~repeated), medians], how="diagonal").sort("position"), repeats


def _placed(runs: pl.DataFrame, line: pl.DataFrame) -> pl.DataFrame:
    return (
        runs.join(line.filter("final"), on="run_id", how="left", maintain_order="left")
        .with_columns(placed_at=pl.coalesce("merged_at", "sorted_at"))
        .with_columns(place=pl.arg_sort_by(pl.coalesce("step_at", "at"), "step", "listed", "run").arg_sort())
    )


def _benchmarks(stored: Stored, measurements: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    moves = (
        changes.filter(pl.col("kind") != Kind.ENVIRONMENT),
        measurements.filter(verdict=Verdict.REGRESSED),
    )
    found = pl.concat(rows.select("patch", "benchmark", "change_pct") for rows in moves)
    # The further benchmarks of one patch count for less, or one wide change would fill every page.
    size = pl.col("change_pct").abs()
    found = found.group_by("patch", "benchmark", maintain_order=True).agg(size.max())
    found = found.with_columns(size / size.rank("ordinal", descending=True).over("patch"))
    sides = (
        measurements.group_by("benchmark")
        .agg(pl.first("run_id"), has_reference=pl.col("reference").is_not_null().any())
        .join(stored.runs.select("run_id", "subject", "reference"), on="run_id")
    )
    return stored.benchmarks.join(sides, on="benchmark", maintain_order="left").join(
        found.group_by("benchmark").agg(interest=size.max()),
        on="benchmark",
        how="left",
        maintain_order="left",
    )
