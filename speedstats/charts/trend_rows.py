"""Choose the rows that a trend draws, and work out where each goes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.answers.levels import has_line, runs_of
from speedstats.answers.names import short
from speedstats.answers.quantities import scale_for
from speedstats.answers.scaling import IMAGES_A_STEP
from speedstats.answers.selection import Selection
from speedstats.answers.summary import Summary
from speedstats.charts.style import GRID, Spec, with_hovers
from speedstats.history.frames import History
from speedstats.history.notes import Note

_SMALL_DOTS, _LARGE_DOTS = 60, 600  # in a panel
_FEW_PATCHES = 12  # up to here, each has a column of its own
_DATE_PX, _PATCH_PX = 84, 56  # room for a label
_ZOOM_STOPS = 300
_GAP_RUNS = 10  # no line crosses a pause as long as this many runs usually take
_GAP_LIMITS = timedelta(days=45), timedelta(days=183)  # that length is kept between these
_LINE_POINTS = 80  # that a slope is drawn through
_JUMP = 0.005  # a level that moves by this share between two runs is drawn on both sides
_BAND_RUNS = 20  # with fewer at one level, the band comes from all runs of the series


class Show(StrEnum):
    """What a trend draws. The values are those of the pages' addresses."""

    VALUE = "Latency"
    RELATIVE = "Relative speed"
    THROUGHPUT = "Throughput"


class Scale(StrEnum):
    LINEAR = "Linear"
    LOG = "Log"
    PERCENT = "Per cent"


@dataclass(frozen=True, kw_only=True)
class View:
    is_large: bool = False  # one benchmark on every runner, with its runs and each change by name
    show: Show = Show.VALUE
    scale: Scale = Scale.LINEAR
    by_date: bool = True
    runs: bool = False  # dots for those of the default branch
    branches: bool = False  # and for all others
    reference: bool = True
    steady: bool = False  # each run is divided by the effect of the machine that it drew


@dataclass(frozen=True)
class TimeAxis:
    places: pl.DataFrame  # the `x` of each run's `place`
    spec: Callable[[float], Spec]  # for a width
    ends: list[float]
    days: list[tuple[float, str]] | None = None  # the day at each x, if x is no date; None if it cannot zoom
    columns: tuple[str, ...] = ()  # a few patches, the first from 0 to 1 and so on


@dataclass(frozen=True)
class TrendRows:
    """Both frames have `family`, `runner`, `x`, `y`, the reference's `control`, and the unit `shown_in`."""

    axis: TimeAxis
    line: pl.DataFrame  # also the band's `low` and `high`, and the `piece` that is drawn without a break
    dots: pl.DataFrame
    runs: int  # that are or could be dots


def trend_rows(
    summary: Summary, selection: Selection, view: View, notes: Mapping[str, Note]
) -> TrendRows | None:
    """Place a summary's rows and their runs. Return None if there is nothing to draw."""
    history, levels = summary.history, summary.every_runner if view.is_large else summary.rows
    most_dots = _LARGE_DOTS if view.is_large or history.is_short else _SMALL_DOTS
    main = _drawable(history, runs_of(history, levels["series"], summary.period), view)
    has_levels = has_line(history) and len(main) > 0
    runs = main
    if view.branches or history.is_short or not has_levels:
        runs = _drawable(history, selection.measurements(history), view)
    if runs.is_empty():
        return None
    is_drawn = pl.col("place").is_in(pl.concat([main["place"], runs["place"]]).implode())
    if history.is_short:  # a patch that lacks these benchmarks keeps its place
        is_drawn |= pl.col("place").is_in(selection.runs(history)["place"].implode())
    placed = history.runs.filter(is_drawn)
    axis = _time_axis(history, placed, by_date=view.by_date)
    is_sparse = len(runs) <= most_dots * runs["family"].n_unique()
    runs = (
        runs if view.is_large or view.runs or view.branches or is_sparse or not has_levels else runs.clear()
    )

    stride = (pl.len() - 1) // most_dots + 1
    dots = runs.sort("place").filter((pl.int_range(pl.len()) % stride == 0).over("family"))
    if has_levels:  # the line now says what a merged run's verdict could only guess
        dots = dots.with_columns(verdict=pl.when(pl.col("merge").is_null()).then("verdict"))
    dots = with_hovers(history, dots, notes).join(axis.places, on="place", maintain_order="left")
    if has_levels:
        line = _level_line(main.join(axis.places, on="place", maintain_order="left"), levels, view)
    else:
        line = _through_runs(dots, axis)
    dots = dots.with_columns(y=_value(view), control="reference")
    return TrendRows(axis, *_in_view(history, line, dots, view), len(runs))


def _drawable(history: History, rows: pl.DataFrame, view: View) -> pl.DataFrame:
    """Keep the measurements that have what the view shows."""
    rows = with_facts(history, rows, "family")
    if view.show == Show.THROUGHPUT:
        sized = history.benchmarks.filter(IMAGES_A_STEP.is_not_null())
        return rows.join(sized, on="benchmark", how="semi", maintain_order="left")
    return rows.drop_nulls("reference") if view.show == Show.RELATIVE else rows


def _value(view: View) -> pl.Expr:
    return pl.col("value") / pl.col("machine_effect") if view.steady else pl.col("value")


def _level_line(main: pl.DataFrame, levels: pl.DataFrame, view: View) -> pl.DataFrame:
    """Thin the levels to their corners, break them at gaps, and add the band that holds 8 in 10 runs."""
    pause = pl.col("placed_at").diff()
    longest_pause = (_GAP_RUNS * pause.mean().over("series")).clip(*_GAP_LIMITS)
    begins_piece = (pause > longest_pause) | pl.any_horizontal(pl.col("series", "stretch").diff() != 0)
    ratio = _value(view) / pl.col("level")
    if view.show == Show.RELATIVE:
        ratio = ratio * pl.col("reference_level") / pl.col("reference")
    rows = main.select(
        "series", "family", "runner", "benchmark", "merge", "x", "level", "reference_level", "step",
        piece=begins_piece.fill_null(False).cum_sum(), ratio=ratio.fill_nan(1),
    )  # fmt: skip
    is_sample = (pl.int_range(pl.len()) % (pl.len() // _LINE_POINTS + 1) == 0).over("series")
    slopes = pl.any_horizontal(pl.col("level", "reference_level").diff() != 0).fill_null(False)
    rows = rows.with_columns(low=_band_edge(0.1), high=_band_edge(0.9))
    rows = rows.filter(_is_corner(1) | _is_corner(-1) | (is_sample & slopes))
    # A line starts from the level that its change is measured from.
    start = levels.select("series", "before", "relative_speed_before")
    first = rows.unique("series", keep="first").join(start, on="series")
    first = first.with_columns(
        level="before", reference_level=pl.col("before") * pl.col("relative_speed_before")
    )
    line = pl.concat([first.select(rows.columns), rows]).sort("series", maintain_order=True)
    return line.with_columns(y="level", control="reference_level")


def _band_edge(share: float) -> pl.Expr:
    """Give a quantile of the runs' `ratio` to their level, between two steps if there are enough."""
    quantile, between_steps = pl.col("ratio").quantile(share), ("piece", "step")
    own = pl.when(pl.len().over(between_steps) >= _BAND_RUNS).then(quantile.over(between_steps))
    return pl.coalesce(own, quantile.over("series"))


def _is_corner(side: int) -> pl.Expr:
    """Tell whether the line jumps or ends between a point and its neighbour on one side."""
    figures, part = pl.col("level", "reference_level"), pl.col("piece", "step")
    jumps = (figures - figures.shift(side)).abs() > _JUMP * figures
    return pl.any_horizontal(jumps.fill_null(False), part.ne_missing(part.shift(side)))


def _through_runs(dots: pl.DataFrame, axis: TimeAxis) -> pl.DataFrame:
    """Where there are no levels yet, join the runs: within each of a few patches, or else all of them."""
    piece = pl.struct("family", "runner", *(["patch"] if axis.columns else [])).rank("dense")
    no_band = pl.lit(None, pl.Float64)
    return dots.with_columns(y="value", control="reference", piece=piece, low=no_band, high=no_band).sort("x")


def _in_view(
    history: History, line: pl.DataFrame, dots: pl.DataFrame, view: View
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Convert stored figures to what the view shows. The band goes from ratios of `y` to figures."""
    rows = pl.concat([line.with_columns(is_line=True), dots.with_columns(is_line=False)], how="diagonal")
    rows = with_facts(history, rows, "unit", "rate", "mode", "batch_size", "world_size")
    y, control, figures = pl.col("y"), pl.col("control"), pl.col("y", "low", "high", "control")
    rows = rows.with_columns(pl.col("low", "high") * y)
    if view.show == Show.RELATIVE:
        rows = rows.with_columns(figures / control, shown_in=pl.lit("×"))
    elif view.show == Show.THROUGHPUT:
        rows = rows.with_columns(figures.pow(-1) * 1000 * IMAGES_A_STEP, shown_in=pl.lit("images/s"))
    else:
        typical = rows.group_by("family").agg(y.last(), pl.last("unit"))
        scales = [(family, *scale_for(value, unit)) for family, value, unit in typical.rows()]
        sizes = pl.DataFrame(scales, {"family": str, "size": float, "shown_in": str}, orient="row")
        scaled = (
            pl.when(pl.col("rate").is_null()).then(figures / pl.col("size")).otherwise(figures.pow(-1) * 1000)
        )
        rows = rows.join(sizes, on="family", maintain_order="left")
        rows = rows.with_columns(scaled, shown_in=pl.coalesce("rate", "shown_in"))
    if view.scale == Scale.PERCENT:
        series = "family", "runner"
        rows = rows.with_columns(
            (pl.col("y", "low", "high") / y.first().over(series) - 1) * 100,
            (control / control.drop_nulls().first().over(series) - 1) * 100,
            shown_in=pl.lit("%"),
        )
    has_control = view.reference and view.show != Show.RELATIVE
    rows = rows.with_columns(control=pl.when(has_control).then(control))
    rows = rows.with_columns(pl.when(figures.is_finite()).then(figures.round_sig_figs(5)))  # less to send
    return rows.filter("is_line"), rows.filter(is_line=False)


def _time_axis(history: History, runs: pl.DataFrame, *, by_date: bool) -> TimeAxis:
    """Place runs by date if all have one and it is asked for, and else in their order."""
    runs = runs.select("patch", "run", "place", "placed_at").sort("place")
    is_dated = not runs["placed_at"].has_nulls()
    by_date &= is_dated
    if history.is_short and not by_date:
        return _patch_axis(runs)
    runs = runs.with_columns(x=(pl.col("placed_at").dt.epoch("ms") if by_date else pl.col("place")) * 1.0)
    first, last = runs["x"][0], runs["x"][-1]
    margin = 0.015 * (last - first) or (timedelta(days=1) / timedelta(milliseconds=1) if by_date else 1)
    ends = [first - margin, last + margin]

    def spec(px: float) -> Spec:
        count = max(2, int(px / _DATE_PX))
        ticks: Spec = {"type": "date", "nticks": count + 1}
        if not by_date:
            spots = pl.Series([first + (last - first) * (n + 0.5) / count for n in range(count)])
            named = runs[runs["x"].search_sorted(spots)].unique("patch")
            ticks = {"tickvals": named["x"].to_list(), "ticktext": _tick_labels(named)}
        return ticks | {"range": ends, "fixedrange": not is_dated}

    stops = runs.gather_every(len(runs) // _ZOOM_STOPS + 1).select("x", pl.col("placed_at").dt.strftime("%F"))
    days = [] if by_date else stops.rows() if is_dated else None
    return TimeAxis(runs.select("place", "x"), spec, ends, days)


def _patch_axis(runs: pl.DataFrame) -> TimeAxis:
    """Give each patch the same width, however many runs it has."""
    column = pl.max("place").over("patch").rank("dense") - 1
    within = ((pl.col("run").rank("ordinal") - 0.5) / pl.len()).over("patch")
    runs = runs.with_columns(x=column + 0.08 + 0.84 * within).sort("x")
    patches = runs.unique("patch", keep="last", maintain_order=True)
    is_few, ends = len(patches) <= _FEW_PATCHES, [0.0, len(patches)]

    def spec(px: float) -> Spec:
        every = math.ceil(len(patches) * _PATCH_PX / px)
        middles = [index + 0.5 for index in range(len(patches))]
        borders = {"tickvals": list(range(1, len(patches))), "showgrid": is_few, "gridcolor": GRID}
        return {
            "tickvals": middles[::every],
            "ticktext": _tick_labels(patches[::every]),
            "range": ends,
            "minor": borders,
        }

    return TimeAxis(runs.select("place", "x"), spec, ends, None, tuple(patches["patch"]) if is_few else ())


def _tick_labels(runs: pl.DataFrame) -> list[str]:
    return [
        short(patch) + (f"<br>{at:%b %Y}" if at else "") for patch, at in runs["patch", "placed_at"].rows()
    ]
