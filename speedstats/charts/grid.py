"""Small multiples, in as many columns as the screen has room for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import polars as pl

from speedstats.answers.course import still_measured
from speedstats.answers.names import families_of, with_kinds
from speedstats.answers.short_names import short_names
from speedstats.charts.style import GRID, LINE_PX, Key, Spec, figure, legend, plain, text_px
from speedstats.history.frames import SERIES, History

MAX_PANELS = 15

_AXIS_PX, _GAP_PX, _TITLE_PX, _TICKS_PX = 52, 22, 26, 30


@dataclass(frozen=True)
class Panel:
    title: str
    traces: list[Spec]
    x: Spec
    y: Spec
    link: str | None = None  # where a click on the title leads
    aside: str = ""  # stands opposite the title


@dataclass(frozen=True)
class Grid:
    width: int
    columns: int
    plot_px: int  # the height of each panel's plot

    @property
    def plot_width(self) -> float:
        return (self.width - _GAP_PX * (self.columns - 1)) / self.columns - _AXIS_PX


def grid_for(width: int, panels: int, *, least_px: int = 330, plot_px: int = 130) -> Grid:
    """A single row is given more height."""
    columns = max(1, min(panels, width // least_px, 3))
    return Grid(width, columns, round(1.6 * plot_px) if panels <= columns and width > 600 else plot_px)


def leading(history: History, course: pl.DataFrame, most: int = MAX_PANELS) -> tuple[pl.DataFrame, int]:
    """The families of a course in their order, and how many it has. Of too many, those that moved most."""
    moved = course.group_by("family", *SERIES).agg(
        pl.max("placed_at"), reach=pl.max("level") / pl.min("level")
    )
    moved = moved.group_by("family").agg(pl.max("placed_at"), pl.col("reach").fill_nan(1).max())
    families = families_of(with_kinds(history.benchmarks)).join(moved, on="family", maintain_order="left")
    if len(families) <= most:
        return families, len(families)
    live = still_measured(history)
    return families.sort(live, "reach", descending=True, maintain_order=True).head(most), len(families)


def arranged(families: pl.DataFrame, columns: int) -> list[str | None]:
    """Row by row. Where there is a column for each kind, such as DDP, sizes go down."""
    kinds = [kind["family"].to_list() for kind in families.partition_by("kind")]
    if len(kinds) != columns or families["size"].has_nulls():
        return families["family"].to_list()
    return [family for row in zip_longest(*kinds) for family in row]


def small_multiples(panels: Sequence[Panel | None], grid: Grid, keys: Iterable[Key], **more: Any) -> Spec:
    lines, drawn = legend(keys, grid.width), [(at, panel) for at, panel in enumerate(panels) if panel]
    top_px = LINE_PX * len(lines) + 6 * bool(lines)
    title_px = _TITLE_PX if any(panel.title for _, panel in drawn) else 4
    two_lines = any("<br>" in text for text in drawn[0][1].x.get("ticktext", ()))
    row_px = title_px + grid.plot_px + _TICKS_PX + 14 * two_lines + 18 * ("title" in drawn[0][1].x)
    height = top_px + row_px * (drawn[-1][0] // grid.columns + 1)
    room = grid.plot_width + _AXIS_PX - max(text_px(panel.aside, 13) for _, panel in drawn) - 8
    titles = short_names([panel.title for _, panel in drawn], int(room / 7))
    labels = [_label(text, 0, 1 - LINE_PX * (n + 1) / height, size=12) for n, text in enumerate(lines)]
    traces, axes = [], {}
    for number, ((at, panel), title) in enumerate(zip(drawn, titles, strict=True), 1):
        x, y = (f"{axis}{number if number > 1 else ''}" for axis in "xy")
        edge = at % grid.columns * (grid.plot_width + _AXIS_PX + _GAP_PX) / grid.width
        left, right = edge + _AXIS_PX / grid.width, edge + (_AXIS_PX + grid.plot_width - 4) / grid.width
        top = 1 - (top_px + at // grid.columns * row_px + title_px) / height
        usual = {"tickfont": {"size": 11}, "zeroline": False, "fixedrange": True, "tickangle": 0}
        across = {
            "domain": [left, right],
            "anchor": y,
            "showline": True,
            "linecolor": GRID,
            "showgrid": False,
        }
        down = {
            "domain": [top - grid.plot_px / height, top],
            "anchor": x,
            "gridcolor": GRID,
            "ticklabelstandoff": 3,
        }
        axes[f"xaxis{x[1:]}"] = usual | across | {"ticklabeloverflow": "hide past div"} | panel.x
        axes[f"yaxis{y[1:]}"] = usual | down | {"nticks": 2 + grid.plot_px // 60} | panel.y
        traces += [trace | {"xaxis": x, "yaxis": y} for trace in panel.traces]
        if title:
            link = {"name": panel.link, "hovertext": plain(panel.title, 120)} if panel.link else {}
            labels.append(_label(f"<b>{plain(title, 200)}</b>", edge, top + 3 / height) | link)
        if panel.aside:
            labels.append(_label(plain(panel.aside), right, top + 3 / height) | {"xanchor": "right"})
    margin = dict.fromkeys("lrtb", 0)
    return figure(traces, grid.width, height, annotations=labels, margin=margin, **axes, **more)


def _label(text: str, x: float, y: float, size: int = 13) -> Spec:
    place = {"xref": "paper", "yref": "paper", "x": x, "y": y, "xanchor": "left", "yanchor": "bottom"}
    return place | {"text": text, "showarrow": False, "font": {"size": size}, "borderpad": 0}
