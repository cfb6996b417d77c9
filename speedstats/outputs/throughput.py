"""The Scaling page's parts: the headline figures, and a row for each benchmark."""

import polars as pl
from markupsafe import Markup

from speedstats.answers.names import MODES, reference_name, subject_name
from speedstats.answers.quantities import capitalised
from speedstats.charts.sizes import tell_source
from speedstats.history.frames import History, Row
from speedstats.outputs import tables
from speedstats.outputs.elements import card, section, tile, tiles


def scaling_tiles(history: History, now: pl.DataFrame) -> Markup:
    """Show each mode's highest throughput, and the efficiency at the smallest and the largest batch."""

    def both_sides(row: Row, label: str, column: str, pattern: str, below: str) -> Markup:
        if (theirs := row[f"reference_{column}"]) is not None:
            below += f" · {reference_name(history)}: {pattern.format(theirs)}"
        return tile(label, pattern.format(row[column]), below)

    each, size = [], pl.col("batch_size")
    best = now.drop_nulls("throughput").sort("throughput").unique("mode", keep="last", maintain_order=True)
    for row in best.to_dicts():
        gpus = f" on {row['world_size']} GPUs" if row["world_size"] else ""
        label = f"Highest throughput, {MODES[row['mode']]}{gpus}"
        each.append(both_sides(row, label, "throughput", "{:,.0f} images/s", f"at batch {row['batch_size']}"))
    for row in now.drop_nulls("efficiency").filter((size == size.min()) | (size == size.max())).to_dicts():
        label = f"Efficiency at batch {row['batch_size']}"
        each.append(both_sides(row, label, "efficiency", "{:.0f}%", "of DDP against one GPU"))
    return tiles(*each)


def scaling_list(history: History, now: pl.DataFrame) -> Markup:
    sides = ("", subject_name(history)), ("reference_", capitalised(reference_name(history)))
    table = tables.Table(
        now.sort(pl.col("mode") == "ddp", "batch_size"),
        tables.benchmark("family"),
        *(tables.figure(f"{name} time", f"{side}level") for side, name in sides),
        *(tables.number(f"{name} images/s", f"{side}throughput", "{:,.1f}") for side, name in sides),
        *(tables.number(f"{name} efficiency", f"{side}efficiency", "{:.1f}%") for side, name in sides),
        history=history,
    )
    return card(section("The figures", tell_source(now)), table.html())
