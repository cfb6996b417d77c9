"""Choose the rows that a trend draws, and work out where each goes."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.answers.scaling import IMAGES_A_STEP
from speedstats.charts.axes import TimeAxis, in_own_unit
from speedstats.charts.style import BAND, with_hovers
from speedstats.history.frames import SERIES, History
from speedstats.history.notes import Note

PIECE = (*SERIES, "stretch")  # no line is drawn from one to the next

_FACTS = "family", "unit", "rate", "worse", "mode", "batch_size", "world_size"


class Show(StrEnum):
    """The values are those of the pages' addresses."""

    VALUE = "Latency"
    RELATIVE = "Relative speed"
    THROUGHPUT = "Throughput"


class Scale(StrEnum):
    LINEAR = "Linear"
    LOG = "Log"
    PERCENT = "Per cent"


@dataclass(frozen=True, kw_only=True)
class View:
    show: Show = Show.VALUE
    scale: Scale = Scale.LINEAR
    by_date: bool = True
    runs: bool = False  # dots for the main line's
    branches: bool = False  # and for all others
    reference: bool = True
    machine: bool = True  # without it, each job's machine's share is taken out of its figures


def drawable(history: History, rows: pl.DataFrame, view: View) -> pl.DataFrame:
    """Those measurements that have what the view shows."""
    if view.show == Show.THROUGHPUT:
        sized = history.benchmarks.filter(IMAGES_A_STEP.is_not_null())
        return rows.join(sized, on="benchmark", how="semi", maintain_order="left")
    return rows.drop_nulls("reference") if view.show == Show.RELATIVE else rows


def line_rows(history: History, rows: pl.DataFrame, axis: TimeAxis, count: int) -> pl.DataFrame:
    """Of rows of the main line, about `count` for each series, and those on both sides of each step."""
    part = ((pl.col("x") - axis.low) * count / (axis.high - axis.low)).floor()
    rows = rows.join(axis.places, on="place", maintain_order="left").with_columns(part=part)
    level = [*PIECE, "step"]
    parts = rows.group_by(*level, "part", maintain_order=True).agg(
        pl.median("level", "reference_level", "noise_pct"),
        pl.first("family", "merge"),
        start=pl.min("x"),
        end=pl.max("x"),
        latest=pl.last("level"),
    )
    middle = (pl.col("start") + pl.col("end")) / 2
    index, last = pl.int_range(pl.len()).over(level), pl.len().over(level) - 1
    ends = (
        parts.filter(index == 0).with_columns(x="start"),
        parts.filter(index == last).with_columns(x="end", level="latest"),
    )
    inner = parts.filter(index > 0, index < last).with_columns(x=middle)
    # The reference does not step with the code, and is too noisy to be taken from a short stretch.
    calm = pl.col("reference_level").rolling_median(5, center=True, min_samples=1).over(PIECE)
    drawn = pl.concat([*ends, inner]).sort("x", maintain_order=True).with_columns(calm)
    return with_facts(history, drawn, *_FACTS)


def run_rows(
    history: History, rows: pl.DataFrame, axis: TimeAxis, most: int, notes: Mapping[str, Note]
) -> pl.DataFrame:
    """Of measurements, up to `most` for each family."""
    keys = with_facts(history, rows.select("benchmark", "place"), "family").with_row_index().sort("place")
    kept = keys.filter((pl.int_range(pl.len()) % ((pl.len() - 1) // most + 1) == 0).over("family"))
    drawn = rows[kept["index"]].join(axis.places, on="place", maintain_order="left").sort("x")
    drawn = with_hovers(history, drawn, notes)
    if len(drawn) < len(rows):  # marks on some runs would be taken for all there are
        drawn = drawn.with_columns(pl.when(False).then(pl.col("verdict", "time_gate", "speed_gate")))
    return with_facts(history, drawn, *_FACTS)


def through_runs(runs: pl.DataFrame, axis: TimeAxis) -> pl.DataFrame:
    """Where there is no main line to draw, a line goes through the runs: within each of a few patches."""
    return runs.with_columns(
        level="value",
        reference_level="reference",
        noise_pct=pl.lit(None, pl.Float64),
        stretch=pl.col("patch") if axis.columns else pl.lit(0),
    )


def shown(line: pl.DataFrame, runs: pl.DataFrame, view: View) -> tuple[pl.DataFrame, pl.DataFrame, str]:
    """One family's line and runs with `y` and `control`, the line's band too, and the unit of them all."""
    share = 1 if view.machine else pl.col("luck")
    rows = pl.concat(
        [
            line.with_columns(y="level", control="reference_level", on_line=True),
            runs.with_columns(y=pl.col("value") / share, control="reference", on_line=False),
        ],
        how="diagonal_relaxed",
    )
    y, control = pl.col("y"), pl.col("control")
    if view.show == Show.RELATIVE:
        rows, unit = rows.with_columns(y=control / y, control=pl.lit(None, pl.Float64)), "×"
    elif view.show == Show.THROUGHPUT:
        rows = rows.with_columns(y=1000 * IMAGES_A_STEP / y, control=1000 * IMAGES_A_STEP / control)
        unit = "images/s"
    else:
        rows, unit = in_own_unit(rows, "y", "control")
    reach = 1 + BAND * pl.col("noise_pct").backward_fill().forward_fill().over(*SERIES, "on_line") / 100
    rows = rows.with_columns(low=y / reach, high=y * reach, control=pl.when(view.reference).then(control))
    if view.scale == Scale.PERCENT:
        rows, unit = (
            rows.with_columns(
                (pl.col("y", "low", "high") / y.first().over(SERIES) - 1) * 100,
                (control / control.drop_nulls().first().over(SERIES) - 1) * 100,
            ),
            "%",
        )
    rows = rows.with_columns(pl.col("y", "low", "high", "control").round_sig_figs(5))  # less to send
    return rows.filter("on_line"), rows.filter(on_line=False), unit
