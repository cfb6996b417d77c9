"""Choose the rows that Trends draws, and work out where each goes."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from speedstats.charts.axes import TimeAxis
from speedstats.charts.style import BAND, with_hovers
from speedstats.charts.thinning import SERIES, at_corners, thinned
from speedstats.history.coverage import MIN_OUTAGE_RUNS
from speedstats.history.frames import FLAGGED, History
from speedstats.history.notes import Note

IN_FULL = 1500  # up to this many points, all are drawn
THINNED = 400  # and of more, about this many beside those that are flagged

_COLUMNS = (
    *SERIES, "order", "family", "unit", "patch", "stretch", "is_point", "on_line", "is_branch", "x",
    "y", "level", "low", "high", "control", "hover", "verdict", "relative_speed", "time_gate", "speed_gate",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class View:
    relative: bool = False  # relative speed in place of latency
    by_date: bool = True
    scale: str = "linear"  # or "log" or "percent"
    branches: bool = False


def rows_to_draw(
    history: History, rows: pl.DataFrame, axis: TimeAxis, view: View, notes: Mapping[str, Note]
) -> pl.DataFrame:
    """The rows that get a marker (`is_point`) or shape a line (`on_line`). `order` ranks their runners."""
    # A short history, or one without merges, has too little main line: there, every run is on the line.
    every_run = history.is_short or not rows["merge"].count()
    drawn = (
        _thinned(rows.with_columns(is_branch=pl.col("merge").is_null() & (not every_run)), notes, every_run)
        .join(axis.runs.select("place", "x"), on="place")
        .sort("place", "benchmark")
    )
    if every_run:
        skipped = (pl.col("place").diff().over(SERIES) > MIN_OUTAGE_RUNS).fill_null(False) & history.is_short
        drawn = drawn.with_columns(
            level="value",
            reference_level="reference",
            noise_pct=pl.lit(None, pl.Float64),
            stretch=skipped,
        ).with_columns(pl.col("stretch").cum_sum().over(SERIES))
    runners = sorted(drawn["runner"].unique(), key=history.runners.index)
    order = pl.Series([runners.index(runner) for runner in drawn["runner"]])
    drawn = _with_values(drawn, view).with_columns(order=order).with_row_index()
    if not history.is_short:  # the reference on the busiest runner is enough; a filter shows another's
        is_busiest = pl.col("order") == pl.min("order").over("benchmark")
        drawn = drawn.with_columns(pl.when(is_busiest).then("control"))
    hovers = with_hovers(history, drawn.filter("is_point"), notes).select("index", "hover")
    return drawn.join(hovers, on="index", how="left", maintain_order="left").select(_COLUMNS)


def _thinned(rows: pl.DataFrame, notes: Mapping[str, Note], every_run: bool) -> pl.DataFrame:
    most = len(rows) if len(rows) <= IN_FULL else THINNED // rows["family"].n_unique()
    keys = rows.select(*SERIES, "patch", "place", "is_branch", "verdict", "stretch", "step").with_row_index()
    keys = keys.sort("place", "index")
    lined, branches = keys.filter(is_branch=False), keys.filter("is_branch")
    keep = FLAGGED | pl.col("patch").is_in(list(notes))
    marked = pl.concat([thinned(part, most, keep)["index"] for part in (lined, branches)])
    on_line = thinned(lined, most, at_corners() | (keep & every_run))["index"]
    chosen = pl.concat([marked, on_line]).unique()
    return rows[chosen].with_columns(
        is_point=chosen.is_in(marked.implode()), on_line=chosen.is_in(on_line.implode())
    )


def _with_values(rows: pl.DataFrame, view: View) -> pl.DataFrame:
    """Add `y`, `level`, the band's `low` and `high`, and `control`: the reference's level."""
    y, level, control = pl.col("value"), pl.col("level"), pl.col("reference_level")
    reach = 1 + BAND * pl.col("noise_pct").fill_null(strategy="backward").over(SERIES) / 100
    if view.relative:
        y, level, control = pl.col("relative_speed"), control / level, pl.lit(None, pl.Float64)
    rows = rows.with_columns(y=y, level=level, low=level / reach, high=level * reach, control=control)
    if view.scale != "percent":
        return rows
    start = pl.coalesce(pl.col("level").drop_nulls().first(), pl.first("y")).over(SERIES)
    return rows.with_columns(
        (pl.col("y", "level", "low", "high") / start - 1) * 100,
        (pl.col("control") / pl.col("control").drop_nulls().first().over(SERIES) - 1) * 100,
    )
