"""The main line over time: its level, its noise band, its runs, and its steps with their culprits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.answers.public import comparisons_table
from speedstats.answers.selection import NO_RUNNER, Selection
from speedstats.charts import style
from speedstats.charts.axes import TimeAxis, time_axis
from speedstats.charts.grid import ValueAxis, arrange, columns_of, small_multiples, value_axis
from speedstats.charts.step_marks import step_traces, steps_to_draw
from speedstats.charts.style import Chart, Spec
from speedstats.charts.thinning import SERIES
from speedstats.charts.trend_rows import View, rows_to_draw
from speedstats.history.frames import FLAGGED, History, Verdict
from speedstats.history.notes import Note
from speedstats.words.names import reference_name, subject_name, with_kinds
from speedstats.words.quantities import scale_for

_BRANCH_MARKS: dict[str | None, Spec] = {
    None: {"symbol": "circle", "color": style.NEUTRAL},
    Verdict.REGRESSED: style.VERDICT_MARKS[Verdict.REGRESSED],
    Verdict.IMPROVED: style.VERDICT_MARKS[Verdict.IMPROVED],
}


@dataclass(frozen=True)
class Trends:
    chart: Chart
    axis: TimeAxis
    panels: int
    drawn: int
    total: int


def trends(history: History, selection: Selection, view: View, notes: Mapping[str, Note]) -> Trends | None:
    """None if nothing is selected."""
    rows = selection.measurements(history)
    if view.relative:
        rows = rows.drop_nulls("relative_speed")
    if not (history.is_short or view.branches) and rows["merge"].count():
        rows = rows.drop_nulls("merge")
    if rows.is_empty():
        return None
    panels = arrange(
        with_kinds(history.benchmarks).join(
            rows.select("benchmark"), on="benchmark", how="semi", maintain_order="left"
        )
    )
    rows = with_facts(history, rows, "family", "unit")
    if len(panels) < history.benchmarks["family"].n_unique():
        rows = rows.filter(pl.col("family").is_in([panel.family for panel in panels]))
    axis = time_axis(history, selection.runs(history), by_date=view.by_date, columns=columns_of(panels))
    drawn = rows_to_draw(history, rows, axis, view, notes)
    steps = steps_to_draw(history, selection.changes(history), axis, notes)
    by_family = drawn.partition_by("family", as_dict=True)
    contents = []
    for panel in panels:
        own_steps = steps.filter(pl.col("family").is_null() | (pl.col("family") == panel.family))
        contents.append(_panel(history, by_family[panel.family,], own_steps, view, axis))
    figure = small_multiples(panels, contents, axis.spec, _legend(history, drawn, steps, view))
    chart = Chart("trends", figure, lambda: comparisons_table(history, rows))
    return Trends(chart, axis, len(panels), int(drawn["is_point"].sum()), len(rows))


def _panel(
    history: History, rows: pl.DataFrame, steps: pl.DataFrame, view: View, axis: TimeAxis
) -> tuple[list[Spec], ValueAxis]:
    suffix = "%" if view.scale == "percent" else "×"
    if view.scale != "percent" and not view.relative:
        size, unit = scale_for(rows.select(pl.median("y")).item(), rows["unit"][0])
        rows, suffix = rows.with_columns(pl.col("y", "level", "low", "high", "control") / size), f" {unit}"
    rows = rows.with_columns(pl.col("y", "level", "low", "high", "control").round_sig_figs(5))  # less to send
    at_par = view.relative and view.scale != "percent"
    values = pl.concat([rows["y"], rows["control"], pl.Series([1.0] * at_par, dtype=pl.Float64)])
    y_axis = value_axis(values, suffix, log=view.scale == "log", headroom=0.42 if len(steps) else 0.08)
    return [
        *(style.parity([axis.low, axis.high], y_axis.at(0)) if at_par else []),
        *_branch_points(rows.filter("is_branch")),
        *_lines(rows.filter("on_line"), dotted=history.is_short),
        *style.measurements(rows.filter("is_point", is_branch=False), 5 if history.is_short else 3),
        *step_traces(steps, axis, y_axis),
    ], y_axis


def _branch_points(rows: pl.DataFrame) -> Iterator[Spec]:
    for (verdict,), part in rows.group_by(pl.when(FLAGGED).then("verdict"), maintain_order=True):
        mark = _BRANCH_MARKS[verdict]
        yield style.points(
            part, {"symbol": mark["symbol"], "color": style.tint(mark["color"], 0.35), "size": 4}
        )


def _lines(rows: pl.DataFrame, *, dotted: bool) -> Iterator[Spec]:
    """The busiest runner gets a band and full colour. `dotted` marks the reference's runs on its line."""
    for part in rows.partition_by(*SERIES, "stretch"):
        order, x = part["order"][0], part["x"].to_list()
        dash, width, alpha = style.dash(order), 1 if order else 1.6, 0.5 if order else 1
        if not order and not part["low"].has_nulls():
            yield style.band(x, part["low"].to_list(), part["high"].to_list(), style.SUBJECT, 0.2)
        if part["control"].count():
            control = style.line(
                x, part["control"].to_list(), style.tint(style.REFERENCE, alpha), width=width, dash=dash
            )
            yield control | (
                {"mode": "lines+markers", "marker": {"size": 4, "color": style.REFERENCE}} if dotted else {}
            )
        yield style.line(x, part["level"].to_list(), style.tint(style.SUBJECT, alpha), width=width, dash=dash)


def _legend(history: History, drawn: pl.DataFrame, steps: pl.DataFrame, view: View) -> list[Spec]:
    keys = [style.key(subject_name(history), line={"color": style.SUBJECT})]
    if history.has_reference and (drawn["control"].count() or view.relative):
        keys.append(style.key(reference_name(history), line={"color": style.REFERENCE}))
    runners = drawn.unique("order").sort("order")["runner"]
    if len(runners) > 1:
        for runner, dash in zip(runners, style.DASHES, strict=False):
            keys.append(style.key(runner or NO_RUNNER, line={"color": style.NEUTRAL, "dash": dash}))
    if drawn["is_branch"].any():
        keys.append(style.key("Branch run", marker={"color": style.tint(style.NEUTRAL, 0.5), "size": 5}))
    if steps["family"].count():
        keys.append(style.key("Step", marker={"symbol": "triangle-down", "size": 8, "color": style.NEUTRAL}))
    return keys + style.measurement_keys(history, drawn.filter("is_point"))
