"""Small multiples: a panel for each family of benchmarks, sizes across and kinds down."""

import math
from dataclasses import dataclass

import polars as pl

from speedstats.charts.packing import packed
from speedstats.charts.style import GRID, Spec, figure, plain
from speedstats.words.names import families_of, size_label

MAX_PANELS = 12  # where benchmarks have no sizes to be arranged by

_MAX_ROWS = 6
_MAX_COLUMNS = 6
_WRAP = 3
_LEAST_SPAN = 0.04
_SPACE_PX, _HEADING_PX, _TITLE_PX, _AXIS_PX = 10, 22, 20, 42
_MARGIN = {"l": 56, "r": 20, "t": 30, "b": 44}  # fixed, since Plotly draws again for each that it must find
_GAP = 0.062  # between columns, as a share of the width: room for an axis with its unit


@dataclass(frozen=True)
class Panel:
    family: str
    title: str
    row: int
    column: int
    heading: str | None = None  # of the row, on its first panel


@dataclass(frozen=True)
class ValueAxis:
    """On a `log` axis, `low` and `high` are powers of ten, as Plotly has them."""

    low: float
    high: float
    suffix: str
    log: bool

    @property
    def spec(self) -> Spec:
        scale = {"type": "log", "minorloglabels": "complete"} if self.log else {}
        return {"range": [self.low, self.high], "ticksuffix": self.suffix, **scale}

    def at(self, share: float) -> float:
        """The value at this share of the height."""
        value = self.low + share * (self.high - self.low)
        return 10**value if self.log else value


def arrange(benchmarks: pl.DataFrame, first: str = "interest") -> list[Panel]:
    """Panels for rows of `History.benchmarks`. Of too many, those stay that are highest in `first`."""
    families = families_of(benchmarks.with_columns(interest=pl.col(first)))
    if not fits_grid(families):
        chosen = families.sort("interest", descending=True, nulls_last=True, maintain_order=True).head(
            MAX_PANELS
        )
        return [Panel(name, name, *divmod(index, _WRAP)) for index, name in enumerate(chosen["family"])]
    batches = families["batch_size"].drop_nulls().unique().sort().to_list()
    return [
        Panel(
            family["family"],
            size_label(family["batch_size"], family["num_workers"]) or "",
            row,
            index if family["batch_size"] is None else batches.index(family["batch_size"]),
            None if index else family["kind"],
        )
        for row, kind in enumerate(families.partition_by("kind"))
        for index, family in enumerate(kind.iter_rows(named=True))
    ]


def fits_grid(families: pl.DataFrame) -> bool:
    """Whether rows of `families_of` can be laid out by kind and size."""
    widest = max(families["batch_size"].n_unique() - 1, *families["kind"].value_counts()["count"], 0)
    return (
        families["size"].null_count() == 0
        and families["kind"].n_unique() <= _MAX_ROWS
        and widest <= _MAX_COLUMNS
        and not families.select("kind", "size").is_duplicated().any()
    )


def columns_of(panels: list[Panel]) -> int:
    return max(panel.column for panel in panels) + 1


def small_multiples(
    panels: list[Panel], contents: list[tuple[list[Spec], ValueAxis]], x_axis: Spec, legend: list[Spec]
) -> Spec:
    """`contents` gives each panel's traces and y axis. All panels share the x axis."""
    rows, columns = panels[-1].row + 1, columns_of(panels)
    header = _SPACE_PX + _TITLE_PX + _HEADING_PX * any(panel.heading for panel in panels)
    plot_px = 340 if rows == 1 else 165
    row_px = header + plot_px + _AXIS_PX
    total_px = rows * row_px - _AXIS_PX
    width = (1 - _GAP * (columns - 1)) / columns
    traces, labels, layout = [], [], {}
    for number, (panel, (own, y_axis)) in enumerate(zip(panels, contents, strict=True), 1):
        suffix = "" if number == 1 else number
        x, y = f"x{suffix}", f"y{suffix}"
        left, top = panel.column * (width + _GAP), 1 - (panel.row * row_px + header) / total_px
        usual = {"tickfont": {"size": 10}, "gridcolor": GRID, "zeroline": False, "ticklabeloverflow": "allow"}
        across = {
            "domain": [left, min(left + width, 1)],
            "anchor": y,
            "showline": True,
            "linecolor": GRID,
            "showgrid": False,
        }
        down = {
            "domain": [max(top - plot_px / total_px, 0), top],
            "anchor": x,
            "nticks": 5,
            "fixedrange": True,
        }
        layout[f"xaxis{suffix}"] = usual | across | x_axis | ({"matches": "x"} if suffix else {})
        layout[f"yaxis{suffix}"] = usual | down | y_axis.spec
        traces += [trace | {"xaxis": x, "yaxis": y} for trace in packed(own)]
        labels.append(_label(plain(panel.title, 96 // columns), left, top, 2, 12))
        if panel.heading:
            labels.append(_label(f"<b>{plain(panel.heading)}</b>", 0, top, _TITLE_PX, 14))
    return figure(
        legend + traces,
        total_px + _MARGIN["t"] + _MARGIN["b"],
        annotations=labels,
        margin=_MARGIN,
        showlegend=True,
        **layout,
    )


def _label(text: str, x: float, y: float, lift_px: int, size: int) -> Spec:
    place = {"xref": "paper", "yref": "paper", "x": x, "y": y, "xanchor": "left", "yanchor": "bottom"}
    return place | {"text": text, "yshift": lift_px, "showarrow": False, "font": {"size": size}}


def value_axis(values: pl.Series, suffix: str, *, log: bool = False, headroom: float = 0.08) -> ValueAxis:
    """An axis around `values`. It spans some per cent at least, or a quiet benchmark would look wild."""
    scaled = values.log10() if log else values
    low, high = scaled.to_frame("v").select(low=pl.min("v"), high=pl.max("v")).row(0)
    least = 2 if suffix == "%" else math.log10(1 + _LEAST_SPAN) if log else _LEAST_SPAN * abs(high)
    reach, middle = max(high - low, least), (low + high) / 2
    return ValueAxis(middle - 0.58 * reach, middle + (0.5 + headroom) * reach, suffix, log)
