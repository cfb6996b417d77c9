"""Choose the rows that a trend draws, and work out where each goes."""

from collections.abc import Mapping, Sequence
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
from speedstats.charts.style import NEUTRAL, Spec, labelled_axis, tint, with_hovers
from speedstats.history.frames import History, Row
from speedstats.history.notes import Note

_SMALL_DOTS, _LARGE_DOTS = 60, 600  # in a panel
_FEW_PATCHES = 12  # up to here, each has a column of its own
_NAMED_PATCHES = 300  # at most this many patches get a label on the axis, and a zoom can end at those
_AXIS_MARGIN = 0.015  # the space at each end of the time axis, as a share of its length
_COLUMN_FILL = 0.84  # the share of a patch's column that its runs are spread over
_DAY_MS = 86_400_000
_GAP_RUNS = 10  # no line crosses a pause as long as this many runs usually take
_GAP_LIMITS = timedelta(days=45), timedelta(days=183)  # that length is kept between these
_LINE_POINTS = 80  # a sloping line is drawn through about this many points
_SHORTEST_PIECE = 0.006  # each piece of a line spans at least this share of the axis, so that it can be seen
_JUMP = 0.005  # a level that moves by this share between two runs is drawn on both sides
_BAND_RUNS = 20  # with fewer at one level, the band comes from all runs of the series


class Show(StrEnum):
    """What a trend draws. The values are those of the pages' addresses."""

    VALUE = "Latency"
    RELATIVE = "Relative speed"
    THROUGHPUT = "Throughput"


class Scale(StrEnum):
    AUTO = "Auto"  # linear, unless a line spans orders of magnitude
    LINEAR = "Linear"
    LOG = "Log"
    PERCENT = "Per cent"


@dataclass(frozen=True)
class View:
    is_large: bool = False  # one benchmark on every runner, with its runs and each change by name
    show: Show = Show.VALUE
    scale: Scale = Scale.AUTO
    by_date: bool = True
    runs: bool = False  # dots for those of the default branch
    branches: bool = False  # and for all others
    reference: bool = True
    steady: bool = False  # each run is divided by its machine effect


@dataclass(frozen=True)
class TimeAxis:
    places: pl.DataFrame  # the `x` of each run's `place`
    spec: Spec
    days: list[tuple[float, str]] | None  # the day at each x, if x is no date; None if it cannot zoom
    few_patches: Sequence[str] = ()  # if they are so few that each has a column, around 0, 1 and so on


@dataclass(frozen=True)
class TrendRows:
    """A point has its `runner`, `x`, `y`, the reference's `reference_y`, and its unit in `shown_in`."""

    view: View
    axis: TimeAxis
    # The points of each family's line, with the band's `low` and `high`, and the `piece` that is drawn
    # without a break. They are so few that Python handles them faster than Polars.
    lines: dict[str, list[Row]]
    dots: pl.DataFrame  # a point for each run, with the columns of its measurement, its `hover` and `link`
    runs: int  # how many dots there were before thinning


def trend_rows(
    summary: Summary, selection: Selection, view: View, notes: Mapping[str, Note]
) -> TrendRows | None:
    """Place a summary's rows and their runs. Return None if there is nothing to draw."""
    history, levels = summary.history, summary.every_runner if view.is_large else summary.rows
    runs = merged = _drawable(history, runs_of(history, levels["series"], summary.period), view)
    has_levels = has_line(history) and len(merged) > 0
    if view.branches or history.is_short or not has_levels:
        runs = _drawable(history, selection.measurements(history), view)
    if runs.is_empty():
        return None
    # In a short history, a patch that lacks these benchmarks keeps its place.
    places = pl.concat([merged["place"], (selection.runs(history) if history.is_short else runs)["place"]])
    axis = _time_axis(history.runs.filter(pl.col("place").is_in(places.implode())), by_date=view.by_date)

    most_dots = _LARGE_DOTS if view.is_large or history.is_short else _SMALL_DOTS
    is_crowded = len(runs) > most_dots * runs["family"].n_unique()
    if is_crowded and has_levels and not (view.is_large or view.runs or view.branches):
        runs = runs.clear()
    stride = (pl.len() - 1) // most_dots + 1
    dots = runs.sort("place").filter((pl.int_range(pl.len()) % stride == 0).over("family"))
    if has_levels:  # the line now says what a merged run's verdict could only guess
        dots = dots.with_columns(verdict=pl.when(pl.col("merge").is_null()).then("verdict"))
    dots = with_hovers(history, dots, notes).join(axis.places, on="place", maintain_order="left")
    dots = dots.with_columns(y=_value(view), reference_y="reference")
    line = _level_line(merged, levels, axis, view) if has_levels else _through_runs(dots, axis)
    line, dots = _in_view(history, line, dots, view)
    line = line["family", "runner", "merge", "piece", "x", "y", "reference_y", "low", "high", "shown_in"]
    return TrendRows(view, axis, line.rows_by_key("family", named=True), dots, len(runs))


def _drawable(history: History, rows: pl.DataFrame, view: View) -> pl.DataFrame:
    """Keep the measurements that have what the view shows."""
    rows = with_facts(history, rows, "family")
    if view.show == Show.THROUGHPUT:
        sized = history.benchmarks.filter(IMAGES_A_STEP.is_not_null())
        return rows.join(sized, on="benchmark", how="semi", maintain_order="left")
    return rows.drop_nulls("reference") if view.show == Show.RELATIVE else rows


def _value(view: View) -> pl.Expr:
    return pl.col("value") / pl.col("machine_effect") if view.steady else pl.col("value")


def _level_line(merged: pl.DataFrame, levels: pl.DataFrame, axis: TimeAxis, view: View) -> pl.DataFrame:
    """Reduce the levels to the points that are needed to draw them, and break the line at gaps.

    Each point also gets `low` and `high`, the edges of the band that holds 8 in 10 runs.
    """
    pause = pl.col("placed_at").diff()
    longest_pause = (_GAP_RUNS * pause.mean().over("series")).clip(*_GAP_LIMITS)
    begins_piece = (pause > longest_pause) | pl.any_horizontal(pl.col("series", "stretch").diff() != 0)
    ratio = _value(view) / pl.col("level")
    if view.show == Show.RELATIVE:
        ratio = ratio * pl.col("reference_level") / pl.col("reference")
    rows = merged.select(
        "series", "family", "runner", "benchmark", "merge", "place", "step", y="level",
        reference_y="reference_level", piece=begins_piece.fill_null(False).cum_sum(), ratio=ratio.fill_nan(1),
    )  # fmt: skip
    is_sample = (pl.int_range(pl.len()) % (pl.len() // _LINE_POINTS + 1) == 0).over("series")
    slopes = pl.any_horizontal(pl.col("y", "reference_y").diff() != 0).fill_null(False)
    rows = rows.with_columns(low=_band_edge(0.1), high=_band_edge(0.9))
    rows = rows.filter(_is_corner(1) | _is_corner(-1) | (is_sample & slopes))
    return _with_corners(rows.join(axis.places, on="place", maintain_order="left"), levels, axis)


def _with_corners(line: pl.DataFrame, levels: pl.DataFrame, axis: TimeAxis) -> pl.DataFrame:
    """Add points to the line, so that it is drawn as a staircase.

    One before each step makes the step vertical. One at the start of each piece makes a short piece visible,
    and starts a series at the level that it had before the period.
    """
    line, (low, high) = line.with_row_index("order"), axis.spec["range"]
    steps_next = (pl.col("piece").diff(-1) == 0) & pl.col("step").ne_missing(pl.col("step").shift(-1))
    holds = line.with_columns(pl.col("x", "merge").shift(-1)).filter(steps_next)
    start_x = pl.min_horizontal("x", pl.max("x").over("piece") - _SHORTEST_PIECE * (high - low))
    starts = line.with_columns(x=start_x).unique("piece", keep="first")
    first_pieces = line.group_by("series").agg(pl.min("piece")).join(levels, on="series")
    reference = pl.col("before") * pl.col("relative_speed_before")
    starts = starts.update(first_pieces.select("piece", y="before", reference_y=reference), on="piece")
    return pl.concat([starts, line, holds]).sort("order", maintain_order=True)


def _band_edge(share: float) -> pl.Expr:
    """Give a quantile of `ratio`, which is each run's figure divided by its level.

    It is taken over the runs between two steps, or over the whole series if those are too few.
    """
    quantile, between_steps = pl.col("ratio").quantile(share), ("piece", "step")
    own = pl.when(pl.len().over(between_steps) >= _BAND_RUNS).then(quantile.over(between_steps))
    return pl.coalesce(own, quantile.over("series"))


def _is_corner(side: int) -> pl.Expr:
    """Tell whether the line jumps or ends between a point and its neighbour on one side."""
    figures, part = pl.col("y", "reference_y"), pl.col("piece", "step")
    jumps = (figures - figures.shift(side)).abs() > _JUMP * figures
    return pl.any_horizontal(jumps.fill_null(False), part.ne_missing(part.shift(side)))


def _through_runs(dots: pl.DataFrame, axis: TimeAxis) -> pl.DataFrame:
    """Where there are no levels yet, join the runs: within each of a few patches, or else all of them."""
    piece = pl.struct("family", "runner", *(["patch"] if axis.few_patches else [])).rank("dense")
    no_band = pl.lit(None, pl.Float64)
    return dots.with_columns(piece=piece, low=no_band, high=no_band).sort("piece", "x")


def _in_view(
    history: History, line: pl.DataFrame, dots: pl.DataFrame, view: View
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Convert stored figures to what the view shows. The band goes from ratios of `y` to figures."""
    rows = pl.concat([line.with_columns(is_line=True), dots.with_columns(is_line=False)], how="diagonal")
    rows = with_facts(history, rows, "unit", "rate", "mode", "batch_size", "world_size")
    y, reference, figures = pl.col("y"), pl.col("reference_y"), pl.col("y", "low", "high", "reference_y")
    rows, per_second = rows.with_columns(pl.col("low", "high") * y), figures.pow(-1) * 1000
    if view.show == Show.RELATIVE:
        rows = rows.with_columns(figures / reference, shown_in=pl.lit("×"))
    elif view.show == Show.THROUGHPUT:
        rows = rows.with_columns(per_second * IMAGES_A_STEP, shown_in=pl.lit("images/s"))
    else:
        latest = rows.group_by("family").agg(y.last(), pl.last("unit"))
        scales = [(family, *scale_for(value, unit)) for family, value, unit in latest.rows()]
        sizes = pl.DataFrame(scales, {"family": str, "size": float, "shown_in": str}, orient="row")
        scaled = pl.when(pl.col("rate").is_null()).then(figures / pl.col("size")).otherwise(per_second)
        rows = rows.join(sizes, on="family", maintain_order="left")
        rows = rows.with_columns(scaled, shown_in=pl.coalesce("rate", "shown_in"))
    if view.scale == Scale.PERCENT:
        rows = rows.with_columns(
            (pl.col("y", "low", "high") / y.first().over("family", "runner") - 1) * 100,
            (reference / reference.drop_nulls().first().over("family", "runner") - 1) * 100,
            shown_in=pl.lit("%"),
        )
    rows = rows.with_columns(pl.when(view.reference and view.show != Show.RELATIVE).then(reference))
    rows = rows.with_columns(pl.when(figures.is_finite()).then(figures.round_sig_figs(5)))  # less to send
    return rows.filter("is_line"), rows.filter(is_line=False)


def _time_axis(runs: pl.DataFrame, *, by_date: bool) -> TimeAxis:
    """Place runs by date if that is asked for and all of them have one. Otherwise place them by patch."""
    is_dated = not runs["placed_at"].has_nulls()
    return _date_axis(runs) if by_date and is_dated else _patch_axis(runs, is_dated=is_dated)


def _date_axis(runs: pl.DataFrame) -> TimeAxis:
    places = runs.select("place", x=pl.col("placed_at").dt.epoch("ms") * 1.0)
    first, last = places["x"].sort().gather([0, -1])
    margin = _AXIS_MARGIN * (last - first) or _DAY_MS
    spec: Spec = {"type": "date", "range": [first - margin, last + margin], "fixedrange": False}
    return TimeAxis(places, spec, days=[])


def _patch_axis(runs: pl.DataFrame, *, is_dated: bool) -> TimeAxis:
    """Give each patch a column of the same width, and label the columns. Only a dated axis can zoom."""
    runs = _in_patch_columns(runs)
    columns = runs.unique("column", keep="last", maintain_order=True)
    count = len(columns)
    margin = max(0.5, _AXIS_MARGIN * count)

    labelled = columns["column", "patch", "placed_at"].gather_every(count // _NAMED_PATCHES + 1).rows()
    labels = {x: short(patch) + (f"<br>{at:%b %Y}" if at else "") for x, patch, at in labelled}
    spec = labelled_axis(labels, -margin, count - 1 + margin) | {"fixedrange": not is_dated}
    days = [(x, f"{at:%F}") for x, _, at in labelled] if is_dated else None

    # If there are only a few patches, a faint line separates their columns.
    few_patches = columns["patch"].to_list() if count <= _FEW_PATCHES else []
    borders = [x + 0.5 for x in range(len(few_patches) - 1)]
    spec["minor"] = {"tickvals": borders, "showgrid": bool(borders), "gridcolor": tint(NEUTRAL, 0.18)}
    return TimeAxis(runs.select("place", "x"), spec, days, few_patches)


def _in_patch_columns(runs: pl.DataFrame) -> pl.DataFrame:
    """Add each run's `column`, counted from 0, and an `x` that spreads a column's runs evenly across it."""
    # A patch has a column for each of its merges. A run that is not on the main line goes in the last one.
    runs = runs.with_columns(landed=pl.col("merge").fill_null(pl.max("merge").over("patch")))
    same_column = "patch", "landed"
    # Columns are ordered by their last run on the main line, or by their last run if they have none there.
    last_place = pl.coalesce(pl.col("place").filter(pl.col("merge").is_not_null()).max(), pl.max("place"))
    column = last_place.over(same_column).rank("dense") - 1
    offset = ((pl.col("run").rank("ordinal") - 0.5) / pl.len()).over(same_column) - 0.5  # from -0.5 to 0.5
    return runs.with_columns(column=column, x=column + _COLUMN_FILL * offset).sort("x")
