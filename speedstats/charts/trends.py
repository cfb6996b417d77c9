"""The main line over time: its level, its noise band, its runs, and its steps with their culprits."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from speedstats.analysis.coverage import MIN_OUTAGE_RUNS
from speedstats.analysis.trend import FLAGGED, SERIES, at_corners, thinned
from speedstats.charts import style
from speedstats.charts.axes import TimeAxis, time_axis
from speedstats.charts.grid import arrange, columns_of, small_multiples, value_axis
from speedstats.charts.steps import step_traces, steps_to_draw
from speedstats.charts.style import Chart, Spec
from speedstats.export import comparisons_table
from speedstats.history import History
from speedstats.notes import Note
from speedstats.selection import Selection
from speedstats.wording import NO_RUNNER, unit_for

POINTS = 500  # for the whole figure, beside those that are flagged
BAND = 2  # the noise band reaches this many times the noise to each side

_DRAWN = (
    *SERIES, "order", "family", "pr", "stretch", "is_point", "on_line", "is_branch", "x", "y", "level",
    "low", "high", "control", "hover", "verdict", "relative_speed", "time_gate", "speed_gate",
)  # fmt: skip
_BRANCH_MARKS: dict[str | None, Spec] = {
    None: {"symbol": "circle", "color": style.NEUTRAL},
    "regressed": style.VERDICT_MARKS["regressed"],
    "improved": style.VERDICT_MARKS["improved"],
}


@dataclass(frozen=True, kw_only=True)
class View:
    relative: bool = False  # relative speed in place of latency
    by_date: bool = True
    scale: str = "linear"  # or "log" or "percent"
    branches: bool = False


@dataclass(frozen=True)
class Trends:
    chart: Chart
    axis: TimeAxis
    panels: int
    drawn: int
    total: int


def trends(history: History, selection: Selection, view: View, notes: Mapping[int, Note]) -> Trends | None:
    """None if nothing is selected."""
    rows = selection.comparisons(history)
    if view.relative:
        rows = rows.drop_nulls("relative_speed")
    main = rows.drop_nulls("merge")
    # A short history, or one without merges, has too little main line: there, every run is drawn.
    every_run = history.is_short or main.is_empty()
    rows = rows if every_run or view.branches else main
    if rows.is_empty():
        return None
    panels = arrange(
        history.benchmarks.filter(pl.col("benchmark").is_in(rows["benchmark"].unique().to_list()))
    )
    if len(panels) < history.benchmarks["family"].n_unique():
        rows = rows.filter(pl.col("family").is_in([panel.family for panel in panels]))
    axis = time_axis(history, selection.runs(history), by_date=view.by_date, columns=columns_of(panels))
    drawn = _drawn(history, rows, axis, view, notes, POINTS // len(panels), every_run=every_run)
    steps = steps_to_draw(history, selection.changes(history), axis, notes)
    by_family = drawn.partition_by("family", as_dict=True)
    contents = []
    for panel in panels:
        own = steps.filter(pl.col("family").is_null() | (pl.col("family") == panel.family))
        traces, y_axis, bottom, top = _panel(
            history, by_family[panel.family,], view, axis, labelled=len(own) > 0
        )
        contents.append(
            (
                traces + step_traces(own, axis, bottom, top, columns_of(panels), log=view.scale == "log"),
                y_axis,
            )
        )
    figure = small_multiples(panels, contents, axis.spec, _legend(history, drawn, steps, view))
    chart = Chart("trends", figure, lambda: comparisons_table(history, rows))
    return Trends(chart, axis, len(panels), int(drawn["is_point"].sum()), len(rows))


def _drawn(
    history: History,
    rows: pl.DataFrame,
    axis: TimeAxis,
    view: View,
    notes: Mapping[int, Note],
    most: int,
    *,
    every_run: bool,
) -> pl.DataFrame:
    """The rows that get a marker (`is_point`) or shape a line (`on_line`), with what to draw for each."""
    keys = (
        rows.select(*SERIES, "pr", "place", "merge", "verdict", "stretch", "step")
        .with_row_index()
        .sort("place", "index")
    )
    keep = FLAGGED | pl.col("pr").is_in(list(notes))
    lined = keys if every_run else keys.drop_nulls("merge")
    branches = keys.clear() if every_run else keys.filter(pl.col("merge").is_null())
    marked = pl.concat([thinned(part, most, keep)["index"] for part in (lined, branches)])
    on_line = thinned(lined, most, at_corners() | (keep if every_run else False))["index"]
    chosen = pl.concat([marked, on_line]).unique()
    drawn = (
        rows[chosen]
        .with_columns(is_point=chosen.is_in(marked.implode()), on_line=chosen.is_in(on_line.implode()))
        .with_columns(is_branch=pl.col("merge").is_null() & (not every_run))
        .join(axis.runs.select("place", "x"), on="place")
        .sort("place", "benchmark")
    )
    if every_run:
        skipped = pl.col("place").diff().over(SERIES) > MIN_OUTAGE_RUNS
        drawn = drawn.with_columns(
            level_ms="subject_ms",
            reference_level_ms="reference_ms",
            noise_pct=pl.lit(None, pl.Float64),
            stretch=skipped.fill_null(False) & history.is_short,
        ).with_columns(pl.col("stretch").cum_sum().over(SERIES))
    runners = [runner for runner in history.runners if runner in set(drawn["runner"].unique())]
    drawn = _with_values(drawn, view).with_row_index()
    drawn = drawn.with_columns(order=pl.Series([runners.index(runner) for runner in drawn["runner"]]))
    if not history.is_short:  # the reference on the busiest runner is enough; a filter shows another's
        drawn = drawn.with_columns(
            pl.when(pl.col("order") == pl.min("order").over("benchmark")).then("control")
        )
    hovers = style.with_hovers(history, drawn.filter("is_point"), notes).select("index", "hover")
    return drawn.join(hovers, on="index", how="left", maintain_order="left").select(_DRAWN)


def _with_values(rows: pl.DataFrame, view: View) -> pl.DataFrame:
    """Add `y`, `level`, the band's `low` and `high`, and `control`: the reference's level."""
    y, level, control = pl.col("subject_ms"), pl.col("level_ms"), pl.col("reference_level_ms")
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


def _panel(
    history: History, rows: pl.DataFrame, view: View, axis: TimeAxis, *, labelled: bool
) -> tuple[list[Spec], Spec, float, float]:
    suffix = "%" if view.scale == "percent" else "×"
    if view.scale != "percent" and not view.relative:
        size, unit = unit_for(rows.select(pl.median("y")).item())
        rows, suffix = rows.with_columns(pl.col("y", "level", "low", "high", "control") / size), f" {unit}"
    at_par = view.relative and view.scale != "percent"
    values = pl.concat([rows["y"], rows["control"], pl.Series([1.0] * at_par, dtype=pl.Float64)])
    y_axis, bottom, top = value_axis(
        values, suffix, log=view.scale == "log", headroom=0.42 if labelled else 0.08
    )
    traces = []
    if at_par:
        ends = [axis.low, axis.high]
        traces += [
            style.band(ends, [bottom] * 2, [1, 1], style.REFERENCE, 0.13),
            style.line(ends, [1, 1], style.REFERENCE),
        ]
    branches = rows.filter("is_branch")
    traces += [
        style.points(part, {"symbol": mark["symbol"], "color": style.tint(mark["color"], 0.35), "size": 4})
        for verdict, mark in _BRANCH_MARKS.items()
        if len(branches)
        and len(part := branches.filter(pl.when(FLAGGED).then("verdict").eq_missing(verdict)))
    ]
    for part in rows.filter("on_line").partition_by(*SERIES, "stretch"):
        order, x = part["order"][0], part["x"].to_list()
        dash, width = style.DASHES[order % len(style.DASHES)], 1 if order else 1.6
        ours, theirs = (
            style.tint(colour, 0.5 if order else 1) for colour in (style.SUBJECT, style.REFERENCE)
        )
        if not order and not part["low"].has_nulls():
            traces.append(style.band(x, part["low"].to_list(), part["high"].to_list(), style.SUBJECT, 0.2))
        if part["control"].count():
            control = style.line(x, part["control"].to_list(), theirs, width=width, dash=dash)
            traces.append(
                control | ({"mode": "lines+markers", "marker": {"size": 4}} if history.is_short else {})
            )
        traces.append(style.line(x, part["level"].to_list(), ours, width=width, dash=dash))
    traces += style.measurements(rows.filter("is_point", ~pl.col("is_branch")), 5 if history.is_short else 3)
    return traces, y_axis, bottom, top


def _legend(history: History, drawn: pl.DataFrame, steps: pl.DataFrame, view: View) -> list[Spec]:
    keys = [style.key(history.subject, line={"color": style.SUBJECT})]
    if history.reference and (drawn["control"].count() or view.relative):
        keys.append(style.key(history.reference, line={"color": style.REFERENCE}))
    runners = drawn.unique("order").sort("order")["runner"]
    if len(runners) > 1:
        for runner, dash in zip(runners, style.DASHES, strict=False):
            keys.append(style.key(runner or NO_RUNNER, line={"color": style.NEUTRAL, "dash": dash}))
    if drawn["is_branch"].any():
        keys.append(style.key("Branch run", marker={"color": style.tint(style.NEUTRAL, 0.5), "size": 5}))
    if steps["family"].count():
        keys.append(style.key("Step", marker={"symbol": "triangle-down", "size": 8, "color": style.NEUTRAL}))
    return keys + style.measurement_keys(history, drawn.filter("is_point"))
