"""From what is stored of a repository to its `History`."""

import polars as pl

from ingest.store.columns import Source, Stored
from speedstats.history import coverage
from speedstats.history.changes import find_changes
from speedstats.history.frames import SCHEMAS, History, Kind, Verdict
from speedstats.history.main_line import main_line, merges_of
from speedstats.history.order import in_time_order, patches_of
from speedstats.history.smoothing import with_levels
from speedstats.history.standing import standings, with_deciding
from speedstats.history.timeline import build_timeline
from speedstats.history.verdicts import judge

_FIGURES = ("value", "spread", "tick", "base", "base_spread", "reference")


def analyse(source: Source, stored: Stored) -> History:
    patches = patches_of(stored)
    merges = merges_of(patches)
    measurements, repeats = _folded(stored.measurements)
    families = measurements.select("run_id", "benchmark").join(
        stored.benchmarks.select("benchmark", "family"), on="benchmark", maintain_order="left"
    )
    runs = coverage.with_suites(in_time_order(stored.runs, patches), families)
    line = main_line(runs, merges)
    runs = _placed(runs, line)
    verdicts, changes = [], []
    for suite in runs["suite_id"].drop_nulls().unique(maintain_order=True).to_list() or [0]:
        timeline = build_timeline(
            patches, merges, line, runs.filter(suite_id=suite), measurements, stored.benchmarks
        )
        verdicts.append(judge(timeline))
        changes.append(find_changes(timeline, verdicts[-1]))
    changed = (
        pl.concat(changes).join(merges, on="patch", maintain_order="left").sort("merge", maintain_order=True)
    )
    measurements = (
        measurements.join(pl.concat(verdicts), on="position", maintain_order="left")
        .join(runs.drop("reference"), on="run_id", maintain_order="left")
        .with_columns(
            relative_speed=pl.col("reference") / pl.col("value"),
            change_pct=100 * (pl.col("value") / pl.col("baseline") - 1),
            reference_change_pct=100 * (pl.col("reference") / pl.col("reference_baseline") - 1),
        )
        .pipe(with_deciding)
    )
    seen = coverage.sightings(runs, families)
    frames = {
        "patches": patches.join(
            merges.select("patch", "merge"), on="patch", how="left", maintain_order="left"
        ).join(standings(runs, measurements), on="patch", how="left", maintain_order="left"),
        "merges": merges,
        "runs": runs,
        "benchmarks": _benchmarks(stored, measurements, changed),
        "measurements": with_levels(measurements, changed),
        "repeats": repeats,
        "changes": changed,
        "drifts": SCHEMAS["drifts"].to_frame(),
        "expectations": coverage.expectations(seen),
        "outages": coverage.outages(seen),
        "warnings": stored.warnings,
        "notices": stored.notices,
        "releases": stored.releases,
    }
    return History(
        source, **{name: frames[name].select(*schema).cast(schema) for name, schema in SCHEMAS.items()}
    )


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
        .with_columns(place=pl.arg_sort_by("placed_at", "pr", "run", nulls_last=True).arg_sort())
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
