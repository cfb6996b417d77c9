"""Small multiples on Plotly's grid, in as many columns as there is room for, with labels above each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product, zip_longest
from typing import Any, NamedTuple

import polars as pl

from speedstats.answers.names import short_names
from speedstats.charts.style import GRID, NEUTRAL, Key, Spec, figure, plain, text_px, tint

MAX_PANELS = 15

_Y_LABELS_PX, _GAP_PX, _TITLE_PX, _X_LABELS_PX, _LINE_PX = 56, 22, 26, 40, 16
_LEAST_SPAN = 0.04  # of an axis, as a share of its figures, or a quiet benchmark would look wild
_POLE_COLOUR = tint(NEUTRAL, 0.5)
_POLE = {"type": "line", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 1, "color": _POLE_COLOUR}}
_AXIS = {"tickfont": {"size": 11}, "zeroline": False, "fixedrange": True, "tickangle": 0}
_X_AXIS = _AXIS | {"showline": True, "linecolor": GRID, "showgrid": False}
_Y_AXIS = _AXIS | {"gridcolor": GRID, "ticklabelstandoff": 3, "exponentformat": "SI"}


@dataclass(frozen=True)
class Flag:
    """A label on a pole, at a point in time."""

    x: float
    size: str  # the part of the label that is coloured
    wordings: list[list[str]]  # its lines, the fullest first
    colour: str
    hover: str
    link: str | None


@dataclass(frozen=True)
class Panel:
    title: str
    traces: list[Spec]
    y_axis: Spec
    link: str | None = None  # where a click on the title leads
    aside: str = ""  # stands opposite the title
    flags: Sequence[Flag] = ()  # the most important first
    column: str | None = None  # panels that share this stand in one column, if there is one for each


def value_axis(values: pl.Series, unit: str, *, log: bool = False) -> Spec:
    """Describe an axis for some figures. Plotly finds its range, which spans a few per cent at least."""
    values = values.filter(values.is_finite()).sort()
    suffix = unit if unit in ("%", "×") else f" {plain(unit)}" if len(unit) <= 3 else ""
    if values.is_empty():
        return {"ticksuffix": suffix}
    if log and values[-1] > values[0] * (1 + _LEAST_SPAN) > 0:  # over less, both scales look the same
        return {"ticksuffix": suffix, "type": "log", "minorloglabels": "complete"}
    middle = (values[0] + values[-1]) / 2
    reach = 1 if unit == "%" else abs(middle) * _LEAST_SPAN / 2
    return {"ticksuffix": suffix, "autorangeoptions": {"include": [middle - reach, middle + reach]}}


def small_multiples(
    panels: Sequence[Panel],
    x_axis: Callable[[float], Spec],
    keys: Sequence[Key],
    width: int,
    *,
    plot_px: int = 125,
    least_px: int = 330,
    tiers: int = 1,
    **for_script: Any,
) -> Spec:
    """Lay out panels that are at least `least_px` wide. `x_axis` describes their axis for a width."""

    def draw(width: int) -> tuple[list[Spec], Spec]:
        columns = max(1, min(len(panels), width // least_px, 3))
        rows = _arranged(panels, columns)
        plot_width = (width + _GAP_PX) / columns - _GAP_PX - _Y_LABELS_PX
        height = max(plot_px, 200) if len(rows) == 1 else plot_px
        across = _X_AXIS | x_axis(plot_width)
        flags = [_flag_labels(panel.flags, across.get("range"), plot_width, tiers) for panel in panels]
        flags_px = max((_label_px(label["text"]) - label["ay"] for own in flags for label in own), default=0)
        aside_px = max(text_px(panel.aside, 13) for panel in panels)
        titles = short_names([panel.title for panel in panels], int((plot_width + 48 - aside_px) / 7))

        traces, labels, poles, layout = [], [], [], {}
        for index, panel in enumerate(panels):
            x, y = _axis_name("x", index), _axis_name("y", index)
            layout[f"xaxis{x[1:]}"] = across
            layout[f"yaxis{y[1:]}"] = _Y_AXIS | {"nticks": 3 + height // 55} | panel.y_axis
            traces += [trace | {"xaxis": x, "yaxis": y} for trace in panel.traces if trace["x"]]
            above = {"yref": f"{y} domain", "y": 1, "yanchor": "bottom", "borderpad": 0}
            heading = above | {"xref": f"{x} domain", "yshift": flags_px + 3, "showarrow": False}
            labels += [heading | label for label in _heading_labels(panel, titles[index])]
            labels += [above | {"xref": x} | label for label in flags[index]]
            where = {"xref": x, "yref": f"{y} domain"}
            poles += [_POLE | where | {"x0": label["x"], "x1": label["x"]} for label in flags[index]]

        top_px, bottom_px = (
            flags_px + (_TITLE_PX if any(titles) else 6),
            _X_LABELS_PX + 8 * ("title" in across),
        )
        cell_px = top_px + height + bottom_px
        cells = [
            ["" if at is None else _axis_name("x", at) + _axis_name("y", at) for at in row] for row in rows
        ]
        return traces, layout | {
            "grid": {
                "subplots": cells,
                "xgap": (_GAP_PX + _Y_LABELS_PX) * columns / (width + _GAP_PX),
                "ygap": (top_px + bottom_px) / cell_px,
            },
            "height": cell_px * len(rows),
            "margin": {"l": _Y_LABELS_PX, "r": 4, "t": top_px, "b": bottom_px},
            "annotations": labels,
            "shapes": poles,
            "dragmode": not across["fixedrange"] and "zoom",
            "barmode": "relative",
        }

    return figure(draw, keys, width, **for_script)


def _axis_name(axis: str, index: int) -> str:
    return f"{axis}{index + 1}" if index else axis


def _arranged(panels: Sequence[Panel], columns: int) -> list[tuple[int | None, ...]]:
    """Give the panels' numbers row by row, with None for an empty cell."""
    kinds: dict[str | None, list[int]] = {}
    for index, panel in enumerate(panels):
        kinds.setdefault(panel.column, []).append(index)
    if len(kinds) == columns and None not in kinds:
        return list(zip_longest(*kinds.values()))
    return list(zip_longest(*(range(column, len(panels), columns) for column in range(columns))))


def _heading_labels(panel: Panel, title: str) -> list[Spec]:
    name = {"text": f"<b>{plain(title, 200)}</b>", "x": 0, "xanchor": "left", "xshift": -_Y_LABELS_PX}
    name |= {"name": panel.link, "hovertext": plain(panel.title, 120)} if panel.link else {}
    aside = {"text": plain(panel.aside), "x": 1, "xanchor": "right"}
    return [label | {"font": {"size": 13}} for label, text in ((name, title), (aside, panel.aside)) if text]


class _Spot(NamedTuple):
    """Where a flag's label stands, in pixels from the left of its plot."""

    tier: int  # from the plot upwards
    pole: float
    left: float
    right: float


def _flag_labels(flags: Sequence[Flag], ends: Any, width: float, tiers: int) -> list[Spec]:
    """Give each flag in turn the highest free spot beside its pole. One that finds none gets no label."""
    placed: list[tuple[_Spot, Flag, list[str]]] = []
    for flag in flags:
        pole = width * (flag.x - ends[0]) / (ends[1] - ends[0])
        for lines, tier, way in product(flag.wordings, reversed(range(tiers)), (1, -1)):
            far_edge = pole + way * (10 + max(map(text_px, lines)))
            spot = _Spot(tier, pole, *sorted((pole, far_edge)))
            if 0 <= far_edge <= width and not any(_collide(spot, other) for other, _, _ in placed):
                placed.append((spot, flag, lines))
                break
    lowest = min((spot.tier for spot, _, _ in placed), default=0)
    return [_flag_label(spot._replace(tier=spot.tier - lowest), flag, lines) for spot, flag, lines in placed]


def _collide(*spots: _Spot) -> bool:
    """Tell whether two labels of a tier touch, or the higher one's pole crosses the lower one."""
    low, high = sorted(spots)
    if low.tier == high.tier:
        return low.left < high.right + 6 and high.left < low.right + 6
    return low.left - 3 < high.pole < low.right + 3


def _flag_label(spot: _Spot, flag: Flag, lines: list[str]) -> Spec:
    size, words = (
        f'<b><span style="color:{flag.colour}">{flag.size}</span></b>',
        "<br>".join(map(plain, lines)),
    )
    side = "left" if spot.left == spot.pole else "right"
    label = {"text": words.replace(flag.size, size, 1), "hovertext": flag.hover, "name": flag.link}
    place = {"x": flag.x, "ax": 0, "ay": -spot.tier * _label_px(words), "xanchor": side, "align": side}
    arrow = {"showarrow": spot.tier > 0, "arrowhead": 0, "arrowwidth": 1, "arrowcolor": _POLE_COLOUR}
    return label | place | arrow


def _label_px(text: str) -> int:
    return 4 + _LINE_PX * (1 + text.count("<br>"))
