"""Work out all of a history that needs no verdict, from a row for each run and one run of each lineup."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ingest.settings import BenchmarkRule
from ingest.store.columns import Stored
from ingest.store.reading import ReadFigures
from speedstats.history import main_line, missing, order
from speedstats.history.team_rules import with_rules
from speedstats.history.timeline import Timeline, build_timeline


@dataclass(frozen=True)
class Layout:
    frames: dict[str, pl.DataFrame]  # those of SCHEMAS, but for the columns that rest on verdicts
    timeline: Timeline
    read: ReadFigures  # gives a renamed benchmark's figures to its successor


def lay_out(stored: Stored, read_stored: ReadFigures, rules: Sequence[BenchmarkRule]) -> Layout:
    benchmarks = with_rules(stored.benchmarks, rules)

    def read(run_ids: pl.Series) -> pl.DataFrame:
        return read_stored(run_ids).with_columns(benchmark=pl.lit(benchmarks["renamed"]).gather("benchmark"))

    patches = order.patches_of(stored)
    runs = order.in_time_order(stored.runs.with_row_index("printed"), patches)
    lineups = _lineups(runs, read)
    groups = missing.family_groups(lineups, benchmarks)
    runs = main_line.with_jobs(order.with_runners(missing.with_suites(runs, groups)))
    steps = main_line.steps_of(patches, stored.commits, runs)
    runs = main_line.with_main_line(runs, steps)
    steps = main_line.with_measured(steps, runs, stored.commits)

    merges, seen = steps.drop_nulls("merge"), missing.sightings(runs, groups)
    first_merges = merges.group_by("patch").agg(pl.min("merge"))
    sides = (
        lineups.group_by(row="benchmark")
        .agg(pl.first("run_id"), pl.any("has_reference"))
        .join(runs.select("run_id", "subject", "reference"), on="run_id")
    )
    frames = {
        "patches": patches.join(first_merges, on="patch", how="left", maintain_order="left"),
        "merges": merges,
        "runs": runs,
        "benchmarks": benchmarks.with_row_index("row").join(sides, on="row", maintain_order="left"),
        "expectations": missing.expectations(seen, groups),
        "outages": missing.outages(seen, groups),
        "warnings": stored.warnings,
        "notices": stored.notices,
        "releases": stored.releases,
    }
    return Layout(frames, build_timeline(runs, steps, lineups, benchmarks), read)


def _lineups(runs: pl.DataFrame, read: ReadFigures) -> pl.DataFrame:
    """Make a row for each figure of each lineup's first run, which shows what all of its runs measured."""
    firsts = runs.select("run_id", "lineup").drop_nulls().unique("lineup", keep="first", maintain_order=True)
    figures = read(firsts["run_id"]).select(
        "run_id",
        "benchmark",
        has_reference=pl.col("reference").is_not_null(),
        position=pl.int_range(pl.len()).over("run_id"),
    )
    return firsts.join(figures, on="run_id", maintain_order="left_right")
