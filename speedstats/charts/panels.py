"""Small multiples on Plotly's grid, in as many columns as there is room for, with labels above each."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from speedstats.answers.names import short_names
from speedstats.charts.style import AXIS, NEUTRAL, Spec, figure, fitted_axis, plain, text_px, tint

MAX_PANELS = 15
LEAST_SPAN = 0.04  # of an axis, as a share of its figures, or a quiet benchmark would look wild

_Y_LABELS_PX, _X_LABELS_PX, _GAP_PX, _TITLE_PX, _LINE_PX = 56, 42, 22, 26, 16
_GRID_COLOUR, _POLE_COLOUR = tint(NEUTRAL, 0.18), tint(NEUTRAL, 0.5)
_X_AXIS = {"showline": True, "linecolor": _GRID_COLOUR}
_Y_AXIS = AXIS | {"showgrid": True, "gridcolor": _GRID_COLOUR, "ticklabelstandoff": 3, "exponentformat": "SI"}
_Y_AXIS |= {"ticklabeloverflow": "allow"}  # or Plotly would measure every label
_ARROW = {"arrowhead": 0, "arrowwidth": 1, "arrowcolor": _POLE_COLOUR}


@dataclass(frozen=True)
class Panel:
    title: str
    traces: list[Spec]
    y_axis: Spec
    link: str | None = None  # where a click on the title leads
    aside: str = ""  # stands opposite the title
    flags: Sequence[Spec] = ()  # annotations that each stand on a pole at their `x`, the most important first
    column: str | None = None  # panels that share this stand in one column, if there is one for each


def value_axis(figures: Iterable[float | None], unit: str, *, log: bool = False) -> Spec:
    """Describe an axis that holds some figures, and spans a few per cent at least.

    Plotly must not find the range by itself: when Streamlit hands it a figure again, it may then label
    the axis for another range than the one that it drew.
    """
    values = [value for value in figures if value is not None and math.isfinite(value)]
    low, high = min(values, default=0), max(values, default=0)
    axis: Spec = {"ticksuffix": unit if unit in ("%", "×") else f" {plain(unit)}" if len(unit) <= 3 else ""}
    least_span = 2 if unit == "%" else LEAST_SPAN * abs(high) or 1
    if log and high > low * (1 + LEAST_SPAN) > 0:  # over less, both scales look the same
        low, high, least_span = math.log10(low), math.log10(high), 0
        # Plotly's own ticks would crowd a small panel. "D2" has them at 1, 2 and 5.
        step = round((high - low) / 3) if high - low > 2 else "D2" if high - low > 0.6 else None
        axis |= {"type": "log", "minorloglabels": "complete", "dtick": step}
    middle, reach = (low + high) / 2, 0.57 * max(high - low, least_span)
    return axis | {"range": [middle - reach, middle + reach]}


def small_multiples(
    panels: Sequence[Panel], x_axis: Spec, width: int, plot_px: int, least_px: int = 330, **for_script: Any
) -> Spec:
    """Lay out panels that are `plot_px` high and at least `least_px` wide."""

    def draw(width: int) -> tuple[list[Spec], Spec]:
        columns = max(1, min(len(panels), width // least_px, 3))
        rows = _arranged(panels, columns)
        plot_width = (width + _GAP_PX) / columns - _GAP_PX - _Y_LABELS_PX
        height = max(plot_px, 200) if len(rows) == 1 else plot_px
        across = _X_AXIS | fitted_axis(x_axis, plot_width)
        flags = [list(_spread(panel.flags, x_axis, plot_width)) for panel in panels]
        flags_px = max((1.5 * _flag_px(flag) for own in flags for flag in own), default=0)
        aside_px = max(text_px(panel.aside, 13) for panel in panels)
        titles = short_names([panel.title for panel in panels], int((plot_width + 48 - aside_px) / 7))

        traces, labels, layout = [], [], {}
        for index, (panel, title, own_flags) in enumerate(zip(panels, titles, flags, strict=True)):
            x, y = f"x{_number(index)}", f"y{_number(index)}"
            poles = {"tickvals": [f["x"] for f in own_flags], "showgrid": True, "gridcolor": _POLE_COLOUR}
            layout[f"xaxis{_number(index)}"] = across | {"minor": poles} if own_flags else across
            layout[f"yaxis{_number(index)}"] = _Y_AXIS | {"nticks": 3 + height // 55} | panel.y_axis
            traces += [trace | {"xaxis": x, "yaxis": y} for trace in panel.traces if trace["x"]]
            above = {"yref": f"{y} domain", "y": 1, "yanchor": "bottom", "borderpad": 0}
            heading = above | {"xref": f"{x} domain", "yshift": flags_px + 3, "showarrow": False}
            labels += [heading | label for label in _heading(panel, title)]
            labels += [above | {"xref": x} | flag for flag in own_flags]

        top_px = flags_px + (_TITLE_PX if any(titles) else 6)
        cell_px = top_px + height + _X_LABELS_PX
        cells = [["" if at is None else f"x{_number(at)}y{_number(at)}" for at in row] for row in rows]
        x_gap = (_GAP_PX + _Y_LABELS_PX) * columns / (width + _GAP_PX)
        return traces, layout | {
            "grid": {"subplots": cells, "xgap": x_gap, "ygap": 1 - height / cell_px},
            "height": cell_px * len(rows),
            "margin": {"l": _Y_LABELS_PX, "r": 4, "t": top_px, "b": _X_LABELS_PX},
            "annotations": labels,
            "dragmode": not across["fixedrange"] and "zoom",
        }

    return figure(draw, width, **for_script)


def _number(index: int) -> str:
    """Number a panel as Plotly does its axes: x, x2, x3 and so on."""
    return str(index + 1) if index else ""


def _arranged(panels: Sequence[Panel], columns: int) -> list[tuple[int | None, ...]]:
    """Give the panels' indexes row by row, with None for an empty cell."""
    kinds: dict[str | None, list[int]] = {}
    for index, panel in enumerate(panels):
        kinds.setdefault(panel.column, []).append(index)
    if len(kinds) == columns and None not in kinds:
        return list(zip_longest(*kinds.values()))
    return list(zip_longest(*(range(column, len(panels), columns) for column in range(columns))))


def _heading(panel: Panel, title: str) -> list[Spec]:
    name = {"text": f"<b>{plain(title, 200)}</b>", "x": 0, "xanchor": "left", "xshift": -_Y_LABELS_PX}
    name |= {"name": panel.link, "hovertext": plain(panel.title, 120)} if panel.link else {}
    aside = {"text": plain(panel.aside), "x": 1, "xanchor": "right"}
    return [label | {"font": {"size": 13}} for label, text in ((name, title), (aside, panel.aside)) if text]


def _spread(flags: Sequence[Spec], x_axis: Spec, width: float) -> Iterator[Spec]:
    """Set the first flags that fit in one row, each as near to its pole as its neighbours allow."""
    slot_px = 8 + max((text_px(flag["text"]) for flag in flags), default=0)
    fitting = sorted(flags[: int(width / slot_px)], key=lambda flag: flag["x"])
    middle = -slot_px / 2
    for index, flag in enumerate(fitting):
        low, high = x_axis["range"]
        pole = width * (flag["x"] - low) / (high - low)
        last_chance = width - slot_px * (len(fitting) - index - 0.5)  # or the later ones would not fit
        middle = min(max(pole, middle + slot_px), last_chance)
        shift = middle - pole
        if abs(shift) < slot_px / 2 and "<br>" not in flag["text"]:  # an arrow is slow to draw
            yield flag | {"showarrow": False, "xshift": shift}
        else:
            yield flag | _ARROW | {"ax": shift, "ay": -_flag_px(flag) / 2}


def _flag_px(flag: Spec) -> int:
    return _LINE_PX * (1 + str(flag["text"]).count("<br>"))
