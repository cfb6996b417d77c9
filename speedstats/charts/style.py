"""What all charts share: their colours, their kinds of trace, the legend and the hovers.

Colour-blind readers can tell the colours apart, on light and on dark. No mark relies on colour alone.
"""

import html
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from ingest.text import shortened
from speedstats.answers import names
from speedstats.answers.facts import with_facts
from speedstats.answers.quantities import capitalised, change_of, day, figure_of, time_ratio
from speedstats.history.frames import History, Kind, Verdict
from speedstats.history.notes import Note

Spec = dict[str, Any]  # a figure, a trace or an axis, as Plotly takes it

SUBJECT = "#2f7ed8"
REFERENCE = "#e69f00"
SLOWER = "#e0356f"
FASTER = "#0ca678"
NEUTRAL = "#868e96"
OTHERS = ("#9775fa", "#22b8cf", "#a9826b", "#74b816")  # further runners
KIND_COLOURS: dict[str, str] = {Kind.REGRESSION: SLOWER, Kind.IMPROVEMENT: FASTER, Kind.ENVIRONMENT: NEUTRAL}

BAND = 2  # a baseline's band reaches this many times the noise to each side
AXIS = {"tickfont": {"size": 11}, "tickangle": 0, "showgrid": False, "zeroline": False, "fixedrange": True}

_MARKS: dict[str, tuple[str, str]] = {
    Verdict.REGRESSED: (SLOWER, "diamond"),
    Verdict.SUSPECT: (SLOWER, "diamond-open"),
    Verdict.IMPROVED: (FASTER, "star"),
}
_POINT_COLUMNS = {"x": "x", "y": "y", "hovertext": "hover", "customdata": "link"}
_SLIDE_PX, _NARROW_PX = 1232, 1000  # a chart that is narrow is laid out again for saving
_LEGEND_LINE_PX, _LEGEND_MARK_PX, _LABEL_GAP_PX = 20, 43, 8
_LEGEND = {"orientation": "h", "xref": "container", "yref": "container", "x": 0, "y": 1, "yanchor": "top"}
_LAYOUT = {
    "hoverdistance": 10,
    "dragmode": False,
    "datarevision": 1,  # Streamlit hands a figure to Plotly more than once; with this, that draws nothing
    "hoverlabel": {"align": "left", "bgcolor": "#23272e", "bordercolor": NEUTRAL, "font": {"color": "white"}},
    "legend": _LEGEND | {"itemclick": False, "itemdoubleclick": False},
    "showlegend": True,
    # No theme of Plotly's: the page shows through, and its style sheet colours the text.
    "font": {"family": "Source Sans, Helvetica, Arial, sans-serif", "size": 12, "color": "#1c2128"},
    "paper_bgcolor": "rgba(0,0,0,0)",
    "plot_bgcolor": "rgba(0,0,0,0)",
}


@dataclass(frozen=True)
class Chart:
    """A figure with its words. A click opens a point's `customdata`, a line's `meta` or a label's `name`."""

    title: str
    figure: Spec
    rows: Callable[[], pl.DataFrame]  # what it draws, before any thinning
    name: str  # of its downloads
    note: str = ""  # how to read it, and what it leaves out


def figure(draw: Callable[[int], tuple[list[Spec], Spec]], width: int, **for_script: Any) -> Spec:
    """Make a figure from a function that gives its traces and its layout for a width.

    The page's script reads `for_script`, and saves the `slide` there if the figure itself is too narrow.
    """
    drawn = _with_legend(*draw(width), width)
    slide = _with_legend(*draw(_SLIDE_PX), _SLIDE_PX) if width < _NARROW_PX else None
    # As text, since Plotly would take an object for a new one each time, and draw again.
    drawn["layout"]["meta"] = json.dumps(for_script | {"slide": slide})
    return drawn


def _with_legend(traces: list[Spec], layout: Spec, width: int) -> Spec:
    """Put the first trace of each name in the legend, and make room for that on top.

    Plotly could find the room by itself, but it would then draw everything twice.
    """
    entries = {trace["name"]: trace for trace in reversed(traces) if trace.get("name")}
    widths = [text_px(name, 10) + _LEGEND_MARK_PX for name in entries] or [1]
    per_line = len(widths) if sum(widths) <= width - 60 else max(1, (width - 60) // max(widths))
    room = -(-len(entries) // per_line) * _LEGEND_LINE_PX + 10
    margin = layout["margin"] | {"t": layout["margin"]["t"] + room, "autoexpand": False}
    return {
        "data": [trace | {"showlegend": entries.get(trace.get("name")) is trace} for trace in traces],
        "layout": _LAYOUT | layout | {"width": width, "height": layout["height"] + room, "margin": margin},
    }


def labelled_axis(labels: Mapping[float, str], low: float, high: float) -> Spec:
    """Describe an axis that has words, given in their order, in place of numbers."""
    return {"range": [low, high], "tickvals": list(labels), "ticktext": list(labels.values())}


def fitted_axis(axis: Spec, px: float) -> Spec:
    """Keep as many labels of a horizontal axis as fit side by side, beginning with the last."""
    if "ticktext" not in axis:
        return AXIS | axis | {"nticks": max(3, int(px / 84) + 1)}
    (low, high), kept, free_px = axis["range"], {}, px + _LABEL_GAP_PX / 2
    for value, text in zip(axis["tickvals"][::-1], axis["ticktext"][::-1], strict=True):
        middle, half = px * (value - low) / (high - low), text_px(text, 11) / 2
        if half <= middle <= free_px - half:
            kept[value], free_px = text, middle - half - _LABEL_GAP_PX
    return AXIS | axis | labelled_axis(kept, low, high)


def plain(text: str | None, most: int = 70) -> str:
    """Escape text, so that Plotly will not read it as markup."""
    return html.escape(shortened(text or "", most), quote=False)


def text_px(markup: str, size: int = 12) -> int:
    """Guess the width of a label, generously."""

    def in_ems(character: str) -> float:
        return 1 if unicodedata.east_asian_width(character) in "WF" else 0.68 if character.isupper() else 0.53

    lines = (re.sub("<[^>]*>", "", line) for line in markup.split("<br>"))
    return round(size * max(sum(map(in_ems, line)) for line in lines))


def tint(colour: str, alpha: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"


def line(pieces: Iterable[tuple[Any, ...]], colour: str, name: str = "", width: float = 1.5) -> Spec:
    """Draw a line that is broken into pieces, each given as its x and its y.

    They share a trace, since Plotly's time goes by traces far more than by points.
    """
    x, y = [], []
    for piece_x, piece_y in pieces:
        x += [*piece_x, None]
        y += [*piece_y, None]
    look = {"mode": "lines", "line": {"color": colour, "width": width}, "hoverinfo": "skip"}
    return {"name": plain(name, 40), "x": x[:-1], "y": y[:-1]} | look


def band(pieces: Iterable[tuple[Any, ...]], name: str) -> Spec:
    """Shade some areas, each given as its x, its lower edge and its upper edge."""
    outlines = (([*x, *x[::-1]], [*high, *low[::-1]]) for x, low, high in pieces)
    return line(outlines, SUBJECT, name, width=0) | {"fill": "toself", "fillcolor": tint(SUBJECT, 0.18)}


def points(rows: pl.DataFrame, colour: str, name: str = "", size: float = 5, symbol: Any = "circle") -> Spec:
    """Draw markers that can be hovered and clicked, for rows with `x`, `y`, `hover` and `link`."""
    data = {part: rows[column].to_list() for part, column in _POINT_COLUMNS.items()}
    marker = {"color": colour, "size": size, "symbol": symbol, "line": {"width": 1.5 * ("open" in symbol)}}
    return data | {"mode": "markers", "name": plain(name, 40), "hoverinfo": "text", "marker": marker}


def swatch(name: str, colour: str, symbol: str = "square") -> Spec:
    """Make an entry of the legend that no trace stands for."""
    marker = {"color": colour, "size": 10, "symbol": symbol}
    return line([([None], [None])], colour, name) | {"mode": "markers", "marker": marker}


def judged_points(rows: pl.DataFrame, colour: str, name: str, size: float) -> list[Spec]:
    """Draw runs as dots, or as their verdict's mark where they are slower, faster or in doubt."""
    is_marked = pl.col("verdict").is_in(list(_MARKS)).fill_null(False)
    traces = [points(rows.filter(~is_marked), colour, name, size)]
    for marked in rows.filter(is_marked).partition_by("verdict"):
        verdict = marked["verdict"][0]
        shade, symbol = _MARKS[verdict]
        traces.append(points(marked, shade, capitalised(names.VERDICTS[verdict]), size + 3.5, symbol))
    return traces


def with_hovers(history: History, rows: pl.DataFrame, notes: Mapping[str, Note]) -> pl.DataFrame:
    """Add to measurements a `link` to their patch, and a `hover` with its title, the run and the figures."""
    subject, reference = names.subject_name(history), names.reference_name(history)
    hovers = []
    for row in with_facts(history, rows, "title", "posted_at", "unit", "rate", "worse").to_dicts():
        facts = f"Run {row['run']}", day(row["posted_at"]), row["runner"]
        figures = figure_of(row, "value")
        if row["reference"] is not None:
            theirs = figure_of(row, "reference")
            figures = f"{subject} {figures} · {reference} {theirs} · {time_ratio(row['relative_speed'])}"
        lines = [" · ".join(filter(None, facts)), figures]
        if row["change_pct"] is not None and row["verdict"] is not None:
            lines.append(f"{change_of(row)} against the baseline: {names.verdict_name(row)}")
        if "fail" in (row["time_gate"], row["speed_gate"]):
            lines.append("Beyond CI's own limit")
        hovers.append(hover(names.short(row["patch"]), row["title"], *lines, note=notes.get(row["patch"])))
    links = pl.Series(map(names.patch_address, rows["patch"]), dtype=pl.String)
    return rows.with_columns(hover=pl.Series(hovers, dtype=pl.String), link=links)


def hover(name: str, title: str | None, *lines: str, note: Note | None = None) -> str:
    """Write a hover, from plain text: a name in bold with its title, some lines, and any note."""
    noted = [f"<i>Marked {plain(note.status)}</i> {plain(note.note, 60)}"] if note else []
    heading = f"<b>{plain(name)}</b> {plain(title, 50)}".rstrip()
    return "<br>".join([heading, *(plain(text, 120) for text in lines), *noted])
