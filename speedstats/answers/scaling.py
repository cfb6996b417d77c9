"""Throughput by batch size, and how much of one GPU's speed each GPU keeps under DDP."""

from dataclasses import replace

import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.answers.levels import runs_of
from speedstats.answers.selection import Selection
from speedstats.answers.summary import summarise
from speedstats.history.frames import History

# Under DDP the batch is each process's. Where the number of processes was not printed, this is unknown.
IMAGES_A_STEP = pl.col("batch_size") * pl.when(pl.col("mode") == "ddp").then("world_size").otherwise(1)

_HAS_BATCH = pl.col("batch_size").is_not_null() & (pl.col("metric") == "time")
_SIDES = {"level": "", "reference_level": "reference_"}  # each side's time, and the prefix of its columns


def has_batches(benchmarks: pl.DataFrame) -> bool:
    return not benchmarks.filter(_HAS_BATCH).is_empty()


def with_sizes(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the rows that have a batch size, and add their `workload`: the name without its mode."""
    workload, alone = _name_without("(?i)ddp[^,]*"), _name_without(r"(?i)ddp[^,]*|world size \d+")
    sized = history.benchmarks.filter(_HAS_BATCH)
    sized = sized.select("benchmark", "mode", "batch_size", "world_size", workload=workload, alone=alone)
    return rows.join(sized, on="benchmark", maintain_order="left")


def _name_without(qualifiers: str) -> pl.Expr:
    rest = pl.col("qualifiers").str.replace_all(qualifiers, "").str.strip_chars(", ").replace("", None)
    return pl.concat_str("model", pl.format("({})", rest), separator=" ", ignore_nulls=True)


def workloads(sized: pl.DataFrame) -> list[str]:
    """List the workloads of some rows `with_sizes`, that with the most benchmarks first."""
    counts = sized.group_by("workload").agg(count=pl.n_unique("family"))
    return counts.sort("count", "workload", descending=[True, False])["workload"].to_list()


def scaling(history: History, selection: Selection) -> pl.DataFrame:
    """Return the selected measurements of the default branch, with their `throughput` and `efficiency`."""
    # Efficiency needs the single GPU's figures, even if only DDP is selected.
    summary = summarise(history, replace(selection, modes=(), families=(), search="")).still_running()
    rows = _with_throughput(history, runs_of(history, summary.rows["series"], summary.period))
    return selection.at_any_time().narrow(rows, history, "placed_at")


def of_run(history: History, measurements: pl.DataFrame) -> list[pl.DataFrame]:
    """Make rows like those of `scaling` for each workload of one run."""
    rows = _with_throughput(history, measurements.with_columns(level="value", reference_level="reference"))
    return rows.unique("family", maintain_order=True).sort("batch_size").partition_by("workload")


def _with_throughput(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Add images a second, and DDP's throughput for each GPU as a per cent of a single GPU's in that run."""
    rows = with_sizes(history, rows)
    pair = ["run_id", "alone", "batch_size"]  # `alone` is what the same work is called on a single GPU
    single = rows.filter(pl.col("mode").ne_missing("ddp")).select(*pair, *_SIDES).unique(pair)
    rows = rows.join(single, on=pair, how="left", suffix="_single", maintain_order="left")
    for level, side in _SIDES.items():
        throughput = 1000 * IMAGES_A_STEP / pl.col(level)
        efficiency = pl.when(pl.col("world_size") > 1).then(100 * pl.col(f"{level}_single") / pl.col(level))
        rows = rows.with_columns(throughput.alias(f"{side}throughput"), efficiency.alias(f"{side}efficiency"))
    return with_facts(history, rows.drop("^.*_single$"), "family", "unit", "rate")


def latest_of(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the last row of `scaling` for each benchmark, small batches first."""
    return rows.unique("family", keep="last", maintain_order=True).sort("batch_size", maintain_order=True)


def scaling_table(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        pl.lit(history.repo).alias("repo"),
        *("pr", "placed_at", "runner", "benchmark", "batch_size", "world_size"),
        subject_ms="level",
        reference_ms="reference_level",
        subject_images_per_s="throughput",
        reference_images_per_s="reference_throughput",
        subject_efficiency_pct="efficiency",
        reference_efficiency_pct="reference_efficiency",
    )
