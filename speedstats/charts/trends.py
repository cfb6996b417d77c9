"""The main line over time: a calm panel for each benchmark, or one benchmark large."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import cycle

import polars as pl

from speedstats.answers.captions import measure_of
from speedstats.answers.course import all_series, course, has_line
from speedstats.answers.names import reference_name, subject_name
from speedstats.answers.public import comparisons_table
from speedstats.answers.selection import NO_RUNNER, Selection
from speedstats.charts import flags, style
from speedstats.charts.axes import TimeAxis, time_axis
from speedstats.charts.grid import Grid, arranged, grid_for, leading, small_multiples
from speedstats.charts.style import Chart, Key, Spec
from speedstats.charts.trend_panel import Setting, trend_panel
from speedstats.charts.trend_rows import Scale, Show, View, drawable, line_rows, run_rows, through_runs
from speedstats.history.frames import SERIES, History
from speedstats.history.notes import Note

_SMALL_FLAGS, _LARGE_FLAGS = 4, 120  # the largest steps that a panel tries to label
_SMALL_RUNS, _LARGE_RUNS = 60, 600  # dots in a panel
_PX_A_POINT = 6  # of a line


@dataclass(frozen=True)
class _Rows:
    axis: TimeAxis
    line: pl.DataFrame
    runs: pl.DataFrame
    moves: pl.DataFrame
    total: int  # of the runs that are or could be dots


def trends(
    history: History,
    selection: Selection,
    view: View,
    notes: Mapping[str, Note],
    width: int,
    *,
    live: bool = True,
) -> Chart | None:
    """None if nothing is selected. A `live` chart is the dashboard's, where more can be asked for."""
    main = drawable(history, course(history, selection), view)
    if main.is_empty():
        return None
    benchmarks = history.benchmarks.join(main, on="benchmark", how="semi", maintain_order="left")
    families, count = leading(history, main)
    selection = replace(selection, families=families["family"].to_list())
    main = main.filter(pl.col("family").is_in(selection.families))
    grid = grid_for(width, len(families))
    view = replace(view, runs=view.runs or history.is_short or len(main) <= _SMALL_RUNS * len(families))
    rows = _rows(
        history, selection, main, view, notes, grid, _LARGE_RUNS // 3 if history.is_short else _SMALL_RUNS
    )
    colours = _colours(history, rows) if history.is_short else defaultdict(lambda: style.SUBJECT)
    setting = Setting(view, rows.axis, flags.Room(grid.plot_width, grid.plot_px, 1, False), notes, colours)
    lines = rows.line.partition_by("family", as_dict=True)
    panels = [
        trend_panel(
            lines[family,],
            rows.runs.filter(family=family),
            rows.moves.filter(family=family).head(_SMALL_FLAGS),
            setting,
        )
        if family
        else None
        for family in arranged(families, grid.columns)
    ]
    said = _said(history, rows, view)
    if has_line(history):
        said.append(
            f"Only the largest steps are flagged{', on the busiest runner' * (len(history.runners) > 1)}."
            + " Click a name for the rest." * live
        )
    if count > len(families):
        said.append(
            f"These are the {len(families)} of {count:,} benchmarks that moved most."
            + " Search for others." * live
        )
    figure = small_multiples(panels, grid, _keys(history, rows, setting), **_for_script(rows.axis))
    title = measure_of(history, benchmarks, view.show)
    return Chart(
        title, figure, lambda: comparisons_table(history, selection.measurements(history)), " ".join(said)
    )


def large(
    history: History, selection: Selection, view: View, notes: Mapping[str, Note], width: int
) -> Chart | None:
    """For a selection of one family: every runner, its runs, and each step by name."""
    main = drawable(history, all_series(history, selection), view)
    if main.is_empty():
        return None
    grid, view = Grid(width, 1, 440 if width > 600 else 360), replace(view, runs=True)
    rows = _rows(history, selection, main, view, notes, grid, _LARGE_RUNS)
    room = flags.Room(grid.plot_width, grid.plot_px, 4 if width > 600 else 3, True)
    setting = Setting(view, rows.axis, room, notes, _colours(history, rows))
    panel = trend_panel(rows.line, rows.runs, rows.moves.head(_LARGE_FLAGS), setting)
    keys = _keys(history, rows, setting) + [Key("Step", style.NEUTRAL, "○")] * bool(len(rows.moves))
    keys += [Key("CI gate failed", style.NEUTRAL, "╷")] * bool(len(rows.runs.filter(style.GATE_FAILED)))
    title = measure_of(history, history.benchmarks.filter(family=panel.title), view.show)
    more = _for_script(rows.axis, f"{panel.title}: {title}")
    figure = small_multiples([replace(panel, title="", aside="")], grid, keys, **more)
    said = _said(history, rows, view) + ["The machine's share is taken out of each run."] * (not view.machine)
    return Chart(
        title, figure, lambda: comparisons_table(history, selection.measurements(history)), " ".join(said)
    )


def _rows(
    history: History,
    selection: Selection,
    main: pl.DataFrame,
    view: View,
    notes: Mapping[str, Note],
    grid: Grid,
    most: int,
) -> _Rows:
    """`main` is what the line would go through."""
    every_run = view.branches or history.is_short or not has_line(history)
    runs = selection.runs(history)
    if not every_run:
        runs = runs.drop_nulls("merge").filter(
            pl.col("place").is_between(main["place"][0], main["place"][-1])
        )
    axis = time_axis(history, runs, by_date=view.by_date, px=grid.plot_width)
    dots = history.measurements.clear()
    if every_run:
        dots = selection.measurements(history)
    elif view.runs:
        dots = (
            selection.measurements(history)
            .drop_nulls("merge")
            .join(main, on=SERIES, how="semi", nulls_equal=True)
        )
    dots = drawable(history, dots, view)
    drawn = run_rows(history, dots, axis, most, notes)
    count = int(grid.plot_width / _PX_A_POINT)
    line = line_rows(history, main, axis, count) if has_line(history) else through_runs(drawn, axis)
    return _Rows(axis, line, drawn, flags.moves_on(history, main), len(dots))


def _colours(history: History, rows: _Rows) -> dict[str | None, str]:
    drawn = {*rows.line["runner"].unique(), *rows.runs["runner"].unique()}
    first, *others = (runner for runner in history.runners if runner in drawn)
    return {first: style.SUBJECT} | dict(zip(others, cycle(style.OTHERS)))


def _keys(history: History, rows: _Rows, setting: Setting) -> list[Key]:
    view, keys = setting.view, []
    runners = list(setting.colours.items()) if len(set(setting.colours.values())) > 1 else []
    if rows.line["reference_level"].count() and (view.reference or view.show == Show.RELATIVE):
        keys = style.side_keys(history, reference=True)
        runners = [
            (f"{subject_name(history)} on {name or NO_RUNNER}", colour) for name, colour in runners[1:]
        ]
    keys += [Key(name or NO_RUNNER, colour, "●") for name, colour in runners[: len(style.OTHERS) + 1]]
    keys += [Key("Branch run", style.NEUTRAL, "●")] * view.branches
    return keys + style.measurement_keys(rows.runs)


def _said(history: History, rows: _Rows, view: View) -> list[str]:
    said = ["The main line's level, in the band of its usual noise."] * has_line(history)
    if view.show == Show.RELATIVE:
        said.append(f"Below the orange line, {reference_name(history)} is faster.")
    if view.scale == Scale.PERCENT:
        said.append("Per cent is against each line's first point.")
    if len(rows.runs) < rows.total:
        said.append(
            f"{len(rows.runs):,} of {rows.total:,} runs are drawn. "
            "A shorter period has them all, and marks those that were slower or faster."
        )
    elif len(rows.runs):
        said.append("Each dot is a run; click one to open it.")
    if history.runs["sorted_at"].has_nulls() or history.merges["guessed"].any():
        said.append("Pull requests with no known date are in the order of their numbers.")
    return said


def _for_script(axis: TimeAxis, title: str | None = None) -> Spec:
    """What the page's script needs to turn a drag into a period, and to title a picture.

    As text, since Plotly would take an object for a new one each time, and draw again.
    """
    meta = json.dumps({"days": axis.zoom, "title": title})
    return {"dragmode": False if axis.zoom is None else "zoom", "meta": meta}
