"""The x axis of a history: by date, or by the order of runs and merges."""

from dataclasses import dataclass
from datetime import UTC, date, datetime

import polars as pl

from speedstats.charts.style import Spec
from speedstats.history.frames import History

_BETWEEN_PRS = 4  # places left empty in a short history, so that each PR stands apart
_DATE_FORMATS = [  # on two lines, to fit a narrow panel
    {"dtickrange": [None, 86_399_999], "value": "%H:%M<br>%b %-d"},
    {"dtickrange": [86_400_000, 27 * 86_400_000], "value": "%b %-d<br>%Y"},
    {"dtickrange": ["M1", "M11"], "value": "%b<br>%Y"},
    {"dtickrange": ["M12", None], "value": "%Y"},
]


@dataclass(frozen=True)
class TimeAxis:
    runs: pl.DataFrame  # the selected runs in order, with `x`
    spec: Spec
    low: float
    high: float
    columns: int  # how many panels share the width

    def period(self, low: float | str, high: float | str) -> tuple[date, date] | None:
        """The days between two values that Plotly reported; None if no dated run is there."""
        ends = sorted(
            datetime.fromisoformat(end).replace(tzinfo=UTC).timestamp() * 1000
            if isinstance(end, str)
            else end
            for end in (low, high)
        )
        days = self.runs.filter(pl.col("x").is_between(ends[0], ends[1]))["placed_at"].drop_nulls().dt.date()
        return (days[0], days[-1]) if len(days) else None


def time_axis(history: History, runs: pl.DataFrame, *, by_date: bool, columns: int) -> TimeAxis:
    """For `runs`, which is not empty. Dates are used only if every run can be placed in time."""
    runs = runs.select("patch", "run", "place", "placed_at", "merge").sort("place")
    ticks = max(3, 10 // columns)
    if by_date and not runs["placed_at"].has_nulls():
        runs = runs.with_columns(x=pl.col("placed_at").dt.epoch("ms").cast(pl.Float64))
        spec: Spec = {"type": "date", "nticks": ticks + 1, "tickangle": 0, "tickformatstops": _DATE_FORMATS}
        least = 86_400_000.0
    else:
        gaps = _BETWEEN_PRS * history.is_short * pl.col("patch").rle_id()
        runs = runs.with_columns(x=(pl.col("place") + gaps).cast(pl.Float64))
        spec, least = _pr_ticks(history, runs, ticks), 1.0
    low, high = runs["x"][0], runs["x"][-1]
    margin = 0.03 * (high - low) or least
    return TimeAxis(
        runs, spec | {"range": [low - margin, high + margin]}, low - margin, high + margin, columns
    )


def _pr_ticks(history: History, runs: pl.DataFrame, ticks: int) -> Spec:
    if history.is_short:
        named = runs.group_by(pl.col("patch").rle_id().alias("visit"), maintain_order=True).agg(
            pl.first("patch"), pl.mean("x")
        )
        ticks *= 3
    else:
        named = runs.drop_nulls("merge") if runs["merge"].count() else runs
    named = named.gather_every(-(-len(named) // ticks), offset=len(named) // (2 * ticks))
    labels = named["patch"].to_list()
    return {"tickvals": named["x"].to_list(), "ticktext": labels, "tickangle": -60 if history.is_short else 0}
