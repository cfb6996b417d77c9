"""The axes of a history: time across, by date or by order, and a benchmark's own unit up."""

import math
from dataclasses import dataclass, field

import polars as pl

from speedstats.answers.names import short
from speedstats.answers.quantities import scale_for
from speedstats.charts.style import Spec, plain
from speedstats.history.frames import History

FEW_PATCHES = 12  # up to here, each has a shaded column of its own

_DAY_MS = 86_400_000
_DATE_FORMATS = [
    {"dtickrange": [None, _DAY_MS - 1], "value": "%b %-d %H:%M"},
    {"dtickrange": [_DAY_MS, 27 * _DAY_MS], "value": "%b %-d"},
    {"dtickrange": ["M1", "M11"], "value": "%b %Y"},
    {"dtickrange": ["M12", None], "value": "%Y"},
]
_DATE_PX, _PATCH_PX = 84, 52  # room for a label
_ZOOM_STOPS = 300
_LEAST_SPAN = 0.04
_SHORT_UNIT = 3  # characters that fit after each tick


@dataclass(frozen=True)
class TimeAxis:
    places: pl.DataFrame  # the `x` of each run's `place`
    spec: Spec
    low: float
    high: float
    zoom: list[tuple[float, str]] | None  # the day at each x, if x is no date. None if there are no dates
    columns: list[str] = field(default_factory=list)  # a few patches, the first from 0 to 1 and so on


def time_axis(history: History, runs: pl.DataFrame, *, by_date: bool, px: float) -> TimeAxis:
    """For `runs`, which is not empty. Dates are used only if every run can be placed in time."""
    runs = runs.select("patch", "place", "placed_at", "merge").sort("place")
    is_dated = not runs["placed_at"].has_nulls()
    if history.is_short and not (by_date and is_dated):
        return _by_patch(runs, px)
    if by_date and is_dated:
        runs = runs.with_columns(x=pl.col("placed_at").dt.epoch("ms").cast(pl.Float64))
        spec: Spec = {"type": "date", "nticks": max(3, int(px / _DATE_PX)), "tickformatstops": _DATE_FORMATS}
        least, zoom = float(_DAY_MS), []
    else:
        runs = runs.with_columns(x=pl.col("place").cast(pl.Float64))
        count, least = int(px / _DATE_PX), 1.0
        spots = pl.DataFrame(
            {"x": [runs["x"][0] + (runs["x"][-1] - runs["x"][0]) * (n + 0.5) / count for n in range(count)]}
        )
        named = spots.join_asof(runs.with_columns(at="x"), on="x", strategy="nearest").unique("patch")
        spec = {"tickvals": named["at"].to_list(), "ticktext": [short(p) for p in named["patch"]]}
        stops = runs.gather_every(len(runs) // _ZOOM_STOPS + 1).drop_nulls("placed_at")
        zoom = stops.select("x", pl.col("placed_at").dt.strftime("%F")).rows()
    margin = 0.015 * (runs["x"][-1] - runs["x"][0]) or least
    low, high = runs["x"][0] - margin, runs["x"][-1] + margin
    spec |= {"range": [low, high], "fixedrange": not is_dated}
    return TimeAxis(runs.select("place", "x"), spec, low, high, zoom if is_dated else None)


def _by_patch(runs: pl.DataFrame, px: float) -> TimeAxis:
    """Each patch gets the same width, however many runs it has."""
    column = pl.max("place").over("patch").rank("dense") - 1
    within = ((pl.int_range(pl.len()) + 0.5) / pl.len()).over("patch")
    runs = runs.with_columns(x=column + 0.08 + 0.84 * within).sort("x")
    patches = runs.unique("patch", keep="last", maintain_order=True).select("patch", "placed_at").rows()
    every, is_few = math.ceil(len(patches) * _PATCH_PX / px), len(patches) <= FEW_PATCHES
    labels = [short(patch) + (f"<br>{at:%b %Y}" if at and is_few else "") for patch, at in patches]
    spec = {
        "tickvals": [index + 0.5 for index in range(0, len(patches), every)],
        "ticktext": labels[::every],
        "range": [0, len(patches)],
        "fixedrange": True,
    }
    columns = [patch for patch, _ in patches] if is_few else []
    return TimeAxis(runs.select("place", "x"), spec, 0, len(patches), None, columns)


@dataclass(frozen=True)
class ValueAxis:
    """On a `log` axis, `low` and `high` are powers of ten, as Plotly has them."""

    low: float
    high: float
    unit: str
    log: bool = False
    free: float = 0  # the share at the top that is kept clear for labels
    ticks: int = 5  # at most

    @property
    def spec(self) -> Spec:
        scale = {"type": "log", "minorloglabels": "complete"} if self.log else self._ticks()
        suffix = self.unit if self.unit in "%×" else f" {plain(self.unit)}" * (len(self.unit) <= _SHORT_UNIT)
        return {"range": [self.low, self.high], "ticksuffix": suffix, "exponentformat": "SI", **scale}

    def _ticks(self) -> Spec:
        """Plotly's own would draw lines through the labels."""
        top = self.at(1 - self.free)
        power = 10 ** math.floor(math.log10((top - self.low) / self.ticks))
        step = next(n * power for n in (1, 2, 5, 10) if (top - self.low) / (n * power) <= self.ticks)
        return {
            "tickvals": [
                round(n * step, 12) for n in range(math.ceil(self.low / step), math.floor(top / step) + 1)
            ]
        }

    def at(self, share: float) -> float:
        """The value at this share of the height."""
        value = self.low + share * (self.high - self.low)
        return 10**value if self.log else value


def value_axis(
    values: pl.Series, unit: str, *, log: bool = False, free: float = 0, ticks: int = 5
) -> ValueAxis:
    """An axis around `values`, with a `free` share of its height above them.

    It spans some per cent at least, or a quiet benchmark would look wild.
    """
    values = values.filter(values.is_finite())
    log = log and not values.is_empty() and (values > 0).all()
    scaled = values.log10() if log else values
    low, high = scaled.to_frame("v").select(low=pl.min("v"), high=pl.max("v")).fill_null(0).row(0)
    least = 2 if unit == "%" else math.log10(1 + _LEAST_SPAN) if log else _LEAST_SPAN * abs(high) or 1
    reach = 1.16 * max(high - low, least)
    bottom = (low + high - reach) / 2
    return ValueAxis(bottom, bottom + reach / (1 - free), unit, log, free, ticks)


def in_own_unit(rows: pl.DataFrame, *columns: str) -> tuple[pl.DataFrame, str]:
    """One benchmark's `columns` in a unit that suits the first, and a rate as the rate that was printed."""
    if rate := rows["rate"][0]:
        return rows.with_columns((1000 / pl.col(name)).alias(name) for name in columns), rate
    size, unit = scale_for(rows.select(pl.median(columns[0]).fill_null(1)).item(), rows["unit"][0])
    return rows.with_columns(pl.col(columns) / size), unit
