"""Throughput and scaling as they stand: the headline figures, and a row for each benchmark."""

import polars as pl
from markupsafe import Markup

from speedstats.answers.names import MODES, reference_name, subject_name
from speedstats.answers.quantities import capitalised
from speedstats.charts.sizes import tell_source
from speedstats.history.frames import History, Row
from speedstats.outputs import tables
from speedstats.outputs.elements import card, section, tile, tiles
from speedstats.outputs.tables import Table


def scaling_tiles(history: History, now: pl.DataFrame) -> Markup:
    """Give each mode's highest throughput, and the efficiency at the smallest and the largest batch."""

    def theirs(row: Row, column: str, pattern: str) -> str:
        value = row[f"reference_{column}"]
        return "" if value is None else f" · {reference_name(history)}: {pattern.format(value)}"

    each = []
    best = now.drop_nulls("throughput").sort("throughput").unique("mode", keep="last", maintain_order=True)
    for row in best.iter_rows(named=True):
        gpus = f" on {row['world_size']} GPUs" if row["world_size"] else ""
        below = f"at batch {row['batch_size']}" + theirs(row, "throughput", "{:,.0f}")
        each.append(
            tile(
                f"Highest throughput, {MODES[row['mode']]}{gpus}", f"{row['throughput']:,.0f} images/s", below
            )
        )
    size = pl.col("batch_size")
    ends = now.drop_nulls("efficiency").filter((size == size.min()) | (size == size.max()))
    for row in ends.iter_rows(named=True):
        below = "of DDP against one GPU" + theirs(row, "efficiency", "{:.0f}%")
        each.append(tile(f"Efficiency at batch {row['batch_size']}", f"{row['efficiency']:.0f}%", below))
    return tiles(*each)


def scaling_list(history: History, now: pl.DataFrame) -> Markup:
    sides = {"": subject_name(history), "reference_": capitalised(reference_name(history))}
    table = Table(
        now.sort(pl.col("mode") == "ddp", "batch_size"),
        tables.benchmark("family"),
        *(tables.figure(f"{name} time", f"{side}level") for side, name in sides.items()),
        *(tables.number(f"{name} images/s", f"{side}throughput", "{:,.1f}") for side, name in sides.items()),
        *(
            tables.number(f"{name} efficiency", f"{side}efficiency", "{:.1f}%")
            for side, name in sides.items()
        ),
    )
    return card(section("The figures", tell_source(now)), table.html())
