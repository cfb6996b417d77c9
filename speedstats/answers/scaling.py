"""Throughput by batch size, and how much of one GPU's speed each GPU keeps under DDP."""

import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.history.coverage import is_recent
from speedstats.history.frames import History

# Under DDP the batch is each process's. Where the number of processes was not printed, this is unknown.
IMAGES_A_STEP = pl.col("batch_size") * pl.when(pl.col("mode") == "ddp").then("world_size").otherwise(1)

_HAS_BATCH = pl.col("batch_size").is_not_null() & (pl.col("metric") == "time")
_SIDES = {"level": "", "reference_level": "reference_"}


def has_batches(benchmarks: pl.DataFrame) -> bool:
    return not benchmarks.filter(_HAS_BATCH).is_empty()


def scaling(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Those of `rows` that have a batch size, with each side's `throughput` and, under DDP, `efficiency`.

    Throughput is images a second. Efficiency is DDP's throughput for each GPU, as a percentage of a
    single GPU's in the same run. `workload` is what a single GPU and DDP have in common.
    """
    sized = history.benchmarks.filter(_HAS_BATCH).select(
        *("benchmark", "mode", "batch_size", "world_size"),
        workload=_name_without("(?i)ddp[^,]*"),
        alone=_name_without(r"(?i)ddp[^,]*|world size \d+"),
    )
    rows = rows.join(sized, on="benchmark", maintain_order="left")
    pair = ["run_id", "alone", "batch_size"]
    single = rows.filter(pl.col("mode").ne_missing("ddp")).select(*pair, *_SIDES).unique(pair)
    rows = rows.join(single, on=pair, how="left", suffix="_single", maintain_order="left")
    for level, side in _SIDES.items():
        kept = pl.when(pl.col("world_size") > 1).then(100 * pl.col(f"{level}_single") / pl.col(level))
        rows = rows.with_columns(
            (1000 * IMAGES_A_STEP / pl.col(level)).alias(f"{side}throughput"), kept.alias(f"{side}efficiency")
        )
    return with_facts(history, rows.drop("^.*_single$"), "family", "unit", "rate")


def _name_without(qualifiers: str) -> pl.Expr:
    rest = pl.col("qualifiers").str.replace_all(qualifiers, "").str.strip_chars(", ").replace("", None)
    return pl.concat_str("model", pl.format("({})", rest), separator=" ", ignore_nulls=True)


def workloads(sized: pl.DataFrame) -> list[str]:
    """Of rows of `scaling`: that with the most benchmarks still measured first."""
    counts = latest_of(sized).group_by("workload", maintain_order=True).len()
    names = counts.sort("len", descending=True, maintain_order=True)["workload"]
    return list(dict.fromkeys([*names, *sized["workload"].unique(maintain_order=True)]))


def latest_of(rows: pl.DataFrame) -> pl.DataFrame:
    """The last of `rows` for each family that is still measured, small batches first."""
    last = rows.unique("family", keep="last", maintain_order=True).filter(is_recent())
    return last.sort("batch_size", maintain_order=True)


def of_run(history: History, measurements: pl.DataFrame) -> list[pl.DataFrame]:
    """`scaling` for each workload of one run."""
    rows = scaling(history, measurements.with_columns(level="value", reference_level="reference"))
    return rows.unique("family", maintain_order=True).sort("batch_size").partition_by("workload")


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
