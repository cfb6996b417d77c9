"""Throughput and scaling as they stand: the headline figures, and a row for each benchmark."""

import polars as pl
from markupsafe import Markup

from speedstats.answers.names import MODES, reference_name, subject_name
from speedstats.answers.quantities import capitalised
from speedstats.history.frames import History, Row
from speedstats.outputs.elements import card, section, tile, tiles
from speedstats.outputs.tables import table


def scaling_tiles(history: History, now: pl.DataFrame) -> Markup:
    """For the latest rows of `scaling`: each mode's best throughput, and the efficiency at both ends."""

    def theirs(row: Row, column: str, pattern: str) -> list[str]:
        value = row[f"reference_{column}"]
        return [] if value is None else [f"{reference_name(history)}: {pattern.format(value)}"]

    best = now.drop_nulls("throughput").sort("throughput").unique("mode", keep="last", maintain_order=True)
    each = [
        tile(
            f"{MODES[row['mode']]}{f' on {gpus} GPUs' if (gpus := row['world_size']) else ''}, at best",
            f"{row['throughput']:,.0f} images/s",
            " · ".join([f"batch {row['batch_size']}", *theirs(row, "throughput", "{:,.0f}")]),
        )
        for row in best.iter_rows(named=True)
    ]
    scaled = now.drop_nulls("efficiency")
    for row in scaled.filter(
        pl.col("batch_size").is_in([scaled["batch_size"].min(), scaled["batch_size"].max()])
    ).iter_rows(named=True):
        below = " · ".join(["of DDP against one GPU", *theirs(row, "efficiency", "{:.0f}%")])
        each.append(tile(f"Efficiency at batch {row['batch_size']}", f"{row['efficiency']:.0f}%", below))
    return tiles(*each)


def scaling_list(history: History, now: pl.DataFrame) -> Markup:
    subject, reference = subject_name(history), capitalised(reference_name(history))
    headings = {
        "level": f"{subject} latency",
        "throughput": f"{subject} images/s",
        "efficiency": f"{subject} efficiency",
        "reference_level": f"{reference} latency",
        "reference_throughput": f"{reference} images/s",
        "reference_efficiency": f"{reference} efficiency",
    }
    columns = (
        "family level reference_level?? throughput reference_throughput? efficiency reference_efficiency?"
    )
    rows = now.sort(pl.col("mode") == "ddp", "batch_size")
    return card(section("The figures"), table(history, rows, columns, headings))
