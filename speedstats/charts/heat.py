"""Heat maps: benchmarks by period, runners by period, and a patch's benchmarks by run."""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from speedstats.answers import names
from speedstats.answers.facts import with_facts
from speedstats.answers.levels import change_pct, levels_at, runs_in
from speedstats.answers.names import NO_RUNNER
from speedstats.answers.quantities import against, change_of, figure_of, moved, time_ratio
from speedstats.answers.summary import Summary
from speedstats.charts import style
from speedstats.charts.style import Chart, Spec, plain, text_px, tint
from speedstats.history.frames import History, Row
from speedstats.history.missing import expected_in

_MAX_ROWS, _MAX_COLUMNS = 20, 20
_ROW_PX, _WIDEST_COLUMN_PX = 24, 260
_PERIODS = (  # each with its length in days, and how its last day names it
    ("1d", 1, "%F"),
    ("1w", 7, "%F"),
    ("1mo", 30.5, "%b %Y"),
    ("1q", 91.5, "Q%q %Y"),
    ("1y", math.inf, "%Y"),
)
_HEAT_MAP = {"type": "heatmap", "xgap": 2, "ygap": 2, "zmin": -1, "zmax": 1, "showscale": False}
_LOOK = {"hoverinfo": "text", "hoverongaps": False, "textfont": {"size": 11, "color": "#1c2128"}}
_BLUE_TO_RED = style.SUBJECT, style.SLOWER


class _Square(NamedTuple):
    """A cell of a heat map, under Plotly's names for its parts."""

    z: float | None = None  # its shade, from -1 for good to 1 for bad
    text: str = ""
    hovertext: str = ""
    customdata: str = ""  # where a click leads


_Squares = dict[tuple[str, str], _Square]  # by row and column, in the order of the columns


def _heat_map(
    squares: _Squares, rows: Sequence[str], colours: tuple[str, str], width: int, *legend: Spec
) -> Spec:
    """Lay out a heat map. Its `colours` are those of good and of bad."""
    columns = list(dict.fromkeys(column for _, column in squares))
    grid = [[squares.get((row, column), _Square()) for column in columns] for row in rows]
    data = {part: [[getattr(square, part) for square in row] for row in grid] for part in _Square._fields}
    # The scale is steep near the middle, since which side a benchmark is on matters more than how far.
    good, bad = colours
    stops = [(0, good, 0.6), (0.42, good, 0.2), (0.5, style.NEUTRAL, 0.1), (0.58, bad, 0.3), (1, bad, 0.75)]
    trace = _HEAT_MAP | _LOOK | data | {"colorscale": [[at, tint(hue, alpha)] for at, hue, alpha in stops]}
    across = style.labelled_axis(dict(enumerate(columns)), -0.5, len(columns) - 0.5) | {"side": "top"}

    def draw(width: int) -> tuple[list[Spec], Spec]:
        labels = [plain(name) for name in names.short_names(rows, min(48, width // 15))]
        down = style.labelled_axis(dict(enumerate(labels)), len(rows) - 0.5, -0.5)
        left_px = max(text_px(label, 11) for label in labels) + 10
        plot_px = min(width - left_px, _WIDEST_COLUMN_PX * len(columns))
        text_fits = plot_px / len(columns) >= max(text_px(each.text, 11) for each in squares.values()) + 4
        return [trace | {"texttemplate": "%{text}" if text_fits else ""}, *legend], {
            "height": len(rows) * _ROW_PX + 24,
            "margin": {"l": left_px, "r": width - left_px - plot_px, "t": 20, "b": 4},
            "xaxis": style.fitted_axis(across, plot_px) | {"ticks": ""},
            "yaxis": style.AXIS | down | {"ticks": "", "ticklabelstandoff": 4},
        }

    return style.figure(draw, width)


def _in_map_columns(history: History, runs: pl.DataFrame) -> pl.DataFrame:
    """Sort runs, and add as `column` the heading of the heat map's column that each belongs in.

    A column is a day, week, month, quarter or year. In a short or undated history, it is one or more patches.
    """
    runs = runs.sort("place")
    times = runs["placed_at"].drop_nulls()
    if history.is_short or times.is_empty():
        number = pl.max("place").over("patch").rank("dense") - 1
        runs = runs.with_columns(part=number // (number.max() // _MAX_COLUMNS + 1)).sort("part", "place")
        last_patches = runs.select(pl.last("patch").over("part")).to_series()
        return runs.with_columns(column=pl.Series(map(names.short, last_patches), dtype=pl.String))
    days = (times[-1] - times[0]) / timedelta(days=1)
    every, _, pattern = next(period for period in _PERIODS if days / period[1] < _MAX_COLUMNS)
    runs = runs.drop_nulls("placed_at").with_columns(part=pl.col("placed_at").dt.truncate(every))
    return runs.with_columns(column=pl.max("placed_at").dt.strftime(pattern).over("part"))


def overview_map(history: History, summary: Summary, width: int) -> Chart:
    """Show the level through a period: against the reference, or else against the start."""
    is_relative, reference = summary.speed is not None, names.reference_name(history)

    # The rows of the map: the benchmarks that changed most.
    rows = summary.largest_first()
    rows = rows.drop_nulls("relative_speed_after") if is_relative else rows
    count = len(rows)
    rows = rows.head(_MAX_ROWS)
    in_order = names.families_of(names.with_kinds(history.benchmarks)) if is_relative else summary.rows
    families = in_order.filter(pl.col("family").is_in(rows["family"].implode()))["family"].to_list()

    # Its squares: the level at each column's last merge, if the benchmark was measured within that column.
    runs = _in_map_columns(history, runs_in(history, summary.period))
    columns = runs.group_by("column", maintain_order=True).agg(pl.max("merge"), since=pl.min("merge"))
    facts = rows.select("series", "family", "before", "unit", "rate", "worse")
    levels = levels_at(history, columns.join(facts, how="cross", maintain_order="left"))
    levels = levels.filter(pl.col("measured_merge") >= pl.col("since")).with_columns(
        relative_speed=pl.col("reference_level") / pl.col("level"),
        change_pct=change_pct(pl.col("before"), pl.col("level")),
    )
    squares = {(r["family"], r["column"]): _level_square(history, r, is_relative) for r in levels.to_dicts()}

    # Its legend and note, and the table to download.
    good, bad = (style.SUBJECT, style.REFERENCE) if is_relative else (style.FASTER, style.SLOWER)
    than = f"than {reference if is_relative else 'at the start'}"
    worse, better = ("Slower", "Faster") if summary.are_times else ("Worse", "Better")
    legend = style.swatch(f"{worse} {than}", bad), style.swatch(f"{better} {than}", good)
    note = f"Where each benchmark stood{summary.where} at the end of each column."
    if count > len(rows):
        note += f" These are the {len(rows)} of {count:,} with the largest change."
    table = levels.select(
        repo=pl.lit(history.repo), benchmark="family", period="column", value="level", unit="unit",
        relative_speed="relative_speed", change_pct="change_pct",
    )  # fmt: skip
    title = f"Time against {reference}" if is_relative else "Change since the start"
    figure = _heat_map(squares, families, (good, bad), width, *legend)
    return Chart(title, figure, lambda: table, "over-time", " ".join([note, *summary.caveats]))


def _level_square(history: History, row: Row, is_relative: bool) -> _Square:
    if not is_relative:
        ratio = max(1 + row["change_pct"] / 100, 0.01)
        shade = 1.5 * (row["worse"] or 0) * math.log2(min(ratio, 100))
        text, words = change_of(row), f"{moved(row)} since the start"
    elif speed := row["relative_speed"]:
        shade, text = -math.log2(speed), time_ratio(speed)
        words = against(speed, names.reference_name(history))
    else:
        return _Square()
    hover = style.hover(row["column"], row["family"], f"{figure_of(row, 'level')}, {words}")
    link = names.patch_address(row["patch"]) if history.is_short else names.benchmark_address(row["family"])
    return _Square(max(-1, min(shade, 1)), text, hover, link)


def runner_map(history: History, runs: pl.DataFrame, note: str, width: int) -> Chart:
    """Show how many runs each runner made in each period, and how many were empty."""
    empty = "Empty runs"
    runner = (
        pl.when(pl.col("suite_id").is_null()).then(pl.lit(empty)).otherwise("runner").fill_null(NO_RUNNER)
    )
    dated = _in_map_columns(history, runs)
    counts = dated.group_by(period="column", runner=runner, maintain_order=True).len("runs")
    shaded = counts.with_columns(share=pl.col("runs") / pl.max("runs"))
    # A positive shade is red, for empty runs. A negative one is blue, for those of a runner.
    squares = {
        (name, period): _Square(share if name == empty else -share, f"{count:,}", style.hover(period, name))
        for period, name, count, share in shaded.rows()
    }
    in_order = [empty, *(name or NO_RUNNER for name in history.runners)]
    rows = [name for name in in_order if name in counts["runner"]][:_MAX_ROWS]
    figure = _heat_map(squares, rows, _BLUE_TO_RED, width)
    table = counts.select(pl.lit(history.repo).alias("repo"), pl.all())
    return Chart("Runs by runner", figure, lambda: table, "runs-by-runner", note)


def coverage_map(history: History, patch: str, width: int) -> Chart | None:
    """Show each run of a patch by each benchmark that one of them lacked. None if all were measured."""
    runs = history.runs.filter(patch=patch).sort("run")
    states = {
        "measured": history.measurements_of(runs),
        "unreadable": history.warnings.join(runs, on="run_id", how="semi").drop_nulls("family"),
        "missing": expected_in(runs, history.expectations),
    }
    found = pl.concat(
        with_facts(history, rows, "family", "run").select("run", benchmark="family", state=pl.lit(state))
        for state, rows in states.items()
    ).unique(["benchmark", "run"], keep="first", maintain_order=True)
    lacked = found.filter(pl.col("state") != "measured")["benchmark"].unique(maintain_order=True).to_list()
    if not lacked:
        return None
    marks = {"measured": (-0.3, "✓"), "unreadable": (0.3, "?"), "missing": (0.3, "✕")}
    squares = {
        (benchmark, str(run)): _Square(*marks[state], f"Run {run}: {state}")
        for run, benchmark, state in found.sort("run").rows()
    }
    which = f"{_MAX_ROWS} of the {len(lacked):,}" if len(lacked) > _MAX_ROWS else "the"
    note = f"Each column is a run. These are {which} benchmarks that one missed (✕) or left unreadable (?)."
    table = found.select(pl.lit(history.repo).alias("repo"), pl.lit(runs["pr"][0]).alias("pr"), pl.all())
    figure = _heat_map(squares, lacked[:_MAX_ROWS], _BLUE_TO_RED, width)
    return Chart("What each run measured", figure, lambda: table, "coverage", note)
