"""One benchmark over time: its level, its noise band, its runs and its flags."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from speedstats.answers.addresses import benchmark_address
from speedstats.answers.quantities import against, signed
from speedstats.charts import flags, style
from speedstats.charts.axes import TimeAxis, ValueAxis, value_axis
from speedstats.charts.grid import Panel
from speedstats.charts.style import Spec
from speedstats.charts.trend_rows import PIECE, Scale, Show, View, shown
from speedstats.history.notes import Note

_FAR = 0.01  # this share of many runs at each end become arrows at the edge, so that spikes do not flatten it
_MANY = 200


@dataclass(frozen=True)
class Setting:
    """What the panels of a figure share."""

    view: View
    axis: TimeAxis
    room: flags.Room
    notes: Mapping[str, Note]
    colours: Mapping[str | None, str]  # of the runners


def trend_panel(line: pl.DataFrame, runs: pl.DataFrame, moves: pl.DataFrame, setting: Setting) -> Panel:
    """For one family's rows of `line_rows`, `run_rows` and `moves_on`."""
    view, axis, room, family = setting.view, setting.axis, setting.room, line["family"][0]
    line, runs, unit = shown(line, runs, view)
    moves = _on(line, moves.join(axis.places, on="place", maintain_order="left"))
    placed = flags.placed(moves, axis, room, setting.notes)
    at_par = view.show == Show.RELATIVE and view.scale != Scale.PERCENT
    dots = runs["y"] if len(runs) < _MANY else runs["y"].clip(*map(runs["y"].quantile, (_FAR, 1 - _FAR)))
    reach = line["high"] / line["y"]  # is wide while the noise is being learned
    band = line.filter(reach <= (reach.quantile(0.9) or 0)) if unit != "%" else line
    values = [
        line["y"],
        band["low"],
        band["high"],
        line["control"],
        dots,
        pl.Series([1.0] * at_par, dtype=pl.Float64),
    ]
    tiers = max((flag.tier + 1 for flag in placed), default=0)
    y_axis = value_axis(
        pl.concat(values),
        unit,
        log=view.scale == Scale.LOG,
        free=tiers * room.tier,
        ticks=8 if room.titled else 5,
    )
    traces = [
        *_columns(axis, y_axis, set(runs["patch"])),
        *(style.parity([axis.low, axis.high], y_axis.at(0)) if at_par else []),
        *_band(line, setting),
        *_drifts(
            line,
            moves if room.titled else moves.filter(pl.col("x").is_in([flag.step["x"] for flag in placed])),
        ),
        *_dots(runs, y_axis, setting),
        *_lines(line, unit, setting),
        *(_steps(moves, setting) if room.titled else []),
        *flags.flag_traces(placed, y_axis, room, setting.notes),
    ]
    return Panel(
        family, traces, axis.spec, y_axis.spec, benchmark_address(family), _worded(line["y"][-1], unit)
    )


def _worded(value: float, unit: str) -> str:
    if not math.isfinite(value):
        return ""
    if unit in ("%", "×"):
        return signed(value) if unit == "%" else against(value)
    return f"{value:{',.0f' if value >= 100 or value.is_integer() else '#.3g'}} {unit}"


def _on(line: pl.DataFrame, moves: pl.DataFrame) -> pl.DataFrame:
    """Add `y`: where each of `moves` meets its runner's line."""
    lines = {runner or "": own for (runner,), own in line.partition_by("runner", as_dict=True).items()}
    heights = [
        np.interp(x, lines[runner]["x"], lines[runner]["y"]) for runner, x in moves["runner", "x"].rows()
    ]
    return moves.with_columns(y=pl.Series(heights, dtype=pl.Float64))


def _columns(axis: TimeAxis, y_axis: ValueAxis, measured: set[str]) -> Iterator[Spec]:
    """Every other one of a few patches is shaded, and a gap is explained."""
    edges = [y_axis.at(0)] * 2, [y_axis.at(1)] * 2
    if shaded := [([index, index + 1], *edges) for index in range(0, len(axis.columns), 2)]:
        yield style.bands(shaded, style.NEUTRAL, 0.08)
    if gaps := [index + 0.5 for index, patch in enumerate(axis.columns) if patch not in measured]:
        words = {
            "mode": "text",
            "text": style.coloured("not<br>run", style.NEUTRAL),
            "textfont": {"size": 11},
        }
        yield style.line(gaps, [y_axis.at(0.5)] * len(gaps), style.NEUTRAL) | words


def _band(line: pl.DataFrame, setting: Setting) -> Iterator[Spec]:
    pieces = [
        tuple(piece[name].to_list() for name in ("x", "low", "high"))
        for piece in line.drop_nulls("low").partition_by(PIECE)
        if setting.colours[piece["runner"][0]] == style.SUBJECT
    ]
    if pieces:
        yield style.bands(pieces, style.SUBJECT)


def _drifts(line: pl.DataFrame, moves: pl.DataFrame) -> Iterator[Spec]:
    """A broad stroke along the line, from where each began to where it ended."""
    for drift in moves.filter(pl.col("patch").is_null()).iter_rows(named=True):
        along = line.filter(
            pl.col("runner").fill_null("") == drift["runner"],
            pl.col("merge").is_between(drift["first_merge"], drift["last_merge"]),
        )
        yield style.line(
            along["x"].to_list(),
            along["y"].to_list(),
            style.tint(style.KIND_COLOURS[drift["kind"]], 0.3),
            width=9,
        )


def _lines(line: pl.DataFrame, unit: str, setting: Setting) -> Iterator[Spec]:
    """A click on one opens its benchmark. The reference is drawn beside the first runner only."""
    by_colour: dict[str, list[pl.DataFrame]] = {}
    for piece in line.partition_by(PIECE):
        by_colour.setdefault(setting.colours[piece["runner"][0]], []).append(piece)
    is_dated = setting.axis.spec.get("type") == "date"
    figure = "%{y:,.4~r} " + style.plain(unit).replace("%", "&#37;")
    hover = "%{x|%Y-%m-%d}<br>" * is_dated + figure + "<extra></extra>"
    for colour, pieces in sorted(by_colour.items(), key=lambda pair: pair[0] == style.SUBJECT):
        x, y, control = (style.joined(piece[name] for piece in pieces) for name in ("x", "y", "control"))
        told = {"hoverinfo": "all", "hovertemplate": hover, "meta": benchmark_address(line["family"][0])}
        if colour == style.SUBJECT and line["control"].count():
            dotted = {"mode": "lines+markers", "marker": {"size": 4}} if setting.axis.columns else {}
            yield style.line(x, control, style.REFERENCE, width=1.2) | told | dotted
        has_dots = setting.axis.columns or setting.room.titled
        yield style.line(x, y, colour, width=2 if colour == style.SUBJECT else 1.2) | (
            {} if has_dots else told
        )


def _dots(runs: pl.DataFrame, y_axis: ValueAxis, setting: Setting) -> Iterator[Spec]:
    is_few, (bottom, top) = bool(setting.axis.columns), map(y_axis.at, (0.01, 1 - y_axis.free))
    for symbol, edge, is_off in (("up", top, pl.col("y") > top), ("down", bottom, pl.col("y") < bottom)):
        if len(off := runs.filter(is_off)):
            yield style.points(
                off.with_columns(y=edge), {"symbol": f"triangle-{symbol}", "color": style.NEUTRAL, "size": 6}
            )
    runs = runs.filter(pl.col("y").is_between(bottom, top))
    is_branch = pl.col("merge").is_null() & setting.view.branches
    if len(branches := runs.filter(is_branch)):
        yield from style.measurements(branches, style.tint(style.NEUTRAL, 0.4), 3)
    for own in runs.filter(~is_branch).partition_by("runner"):
        colour = setting.colours[own["runner"][0]]
        yield from style.measurements(own, style.tint(colour, 1 if is_few else 0.4), 5 if is_few else 4)
    if setting.room.titled and len(failed := runs.filter(style.GATE_FAILED)):
        mark = {"symbol": "line-ns-open", "size": 7, "color": style.NEUTRAL}
        yield style.points(failed.with_columns(y=y_axis.at(0.012)), mark)


def _steps(moves: pl.DataFrame, setting: Setting) -> Iterator[Spec]:
    """A ring on the line for each, with a flag or without."""
    if len(moves):
        hovers = pl.Series([flags.step_hover(step, setting.notes) for step in moves.iter_rows(named=True)])
        colours = [style.KIND_COLOURS[kind] for kind in moves["kind"]]
        ring = {"symbol": "circle-open", "size": 9, "color": colours, "line": {"width": 2}}
        yield style.points(moves.with_columns(hover=hovers), ring)
