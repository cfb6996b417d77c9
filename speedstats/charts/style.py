"""The one visual language of all charts: colours, marks, legends and hovers.

Colours are told apart by colour-blind readers and read on light and dark. No mark relies on colour.
"""

import html
import json
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ingest.text import shortened
from speedstats.answers.facts import with_facts
from speedstats.answers.names import (
    VERDICTS,
    patch_address,
    reference_name,
    short,
    subject_name,
    verdict_name,
)
from speedstats.answers.quantities import capitalised, change_of, day, figure_of, time_ratio
from speedstats.history.frames import History, Kind, Verdict
from speedstats.history.notes import Note

Spec = dict[str, Any]  # a figure, a trace or an axis, as Plotly takes it

SUBJECT = "#2f7ed8"
REFERENCE = "#e69f00"
SLOWER = "#e0356f"
FASTER = "#0ca678"
NEUTRAL = "#868e96"
GRID = "rgba(134,142,150,0.18)"
OTHERS = ("#9775fa", "#22b8cf", "#a9826b", "#74b816")  # further runners
KIND_COLOURS: dict[str, str] = {Kind.REGRESSION: SLOWER, Kind.IMPROVEMENT: FASTER, Kind.ENVIRONMENT: NEUTRAL}

BAND = 2  # a baseline's band reaches this many times the noise to each side

_MARKS: dict[str, tuple[str, str]] = {
    Verdict.REGRESSED: (SLOWER, "diamond"),
    Verdict.SUSPECT: (SLOWER, "diamond-open"),
    Verdict.IMPROVED: (FASTER, "star"),
}
_SLIDE_PX, _NARROW_PX = 1232, 1000  # a chart that is narrow is laid out again for saving
_LEGEND_LINE_PX = 20
_LAYOUT = {
    "hovermode": "closest",
    "hoverdistance": 10,
    "dragmode": False,
    "datarevision": 1,  # Streamlit hands a figure to Plotly more than once; with this, that draws nothing
    "hoverlabel": {"align": "left", "bgcolor": "#23272e", "bordercolor": NEUTRAL, "font": {"color": "white"}},
    "legend": {
        "orientation": "h", "xref": "container", "yref": "container", "x": 0, "y": 1, "yanchor": "top",
        "itemclick": False, "itemdoubleclick": False,
    },
    "showlegend": True,
    # No theme of Plotly's: the page shows through, and its style sheet colours the text.
    "font": {"family": "Source Sans, Helvetica, Arial, sans-serif", "size": 12, "color": "#1c2128"},
    "paper_bgcolor": "rgba(0,0,0,0)",
    "plot_bgcolor": "rgba(0,0,0,0)",
}  # fmt: skip


@dataclass(frozen=True)
class Chart:
    """A figure with its words. A click opens a point's `customdata`, a line's `meta` or a label's `name`."""

    title: str
    figure: Spec
    rows: Callable[[], pl.DataFrame]  # what it draws, before any thinning
    name: str  # of its downloads
    note: str = ""  # how to read it, and what it leaves out


@dataclass(frozen=True)
class Key:
    """An entry of a legend."""

    name: str
    colour: str
    symbol: str = "line"  # or one of Plotly's markers


def figure(
    draw: Callable[[int], tuple[list[Spec], Spec]], keys: Sequence[Key], width: int, **for_script: Any
) -> Spec:
    """Make a figure with a legend on top, from a function that gives the traces and layout for a width.

    The page's script reads `for_script`, and saves the `slide` there if the figure itself is too narrow.
    """

    def at(width: int) -> Spec:
        traces, layout = draw(width)
        legend_px = _legend_px(keys, width)
        # Plotly draws everything again if it has to find a margin by itself.
        margin = layout["margin"] | {"t": layout["margin"]["t"] + legend_px, "autoexpand": False}
        size = {"width": width, "height": layout["height"] + legend_px, "margin": margin}
        data = [trace | {"showlegend": False} for trace in traces] + [_legend_entry(key) for key in keys]
        return {"data": data, "layout": _LAYOUT | layout | size}

    drawn = at(width)
    # As text, since Plotly would take an object for a new one each time, and draw again.
    drawn["layout"]["meta"] = json.dumps(
        for_script | {"slide": at(_SLIDE_PX) if width < _NARROW_PX else None}
    )
    return drawn


def _legend_entry(key: Key) -> Spec:
    entry = {"type": "scatter", "x": [None], "y": [None], "name": plain(key.name, 40)}
    if key.symbol == "line":
        return entry | {"mode": "lines", "line": {"color": key.colour, "width": 2}}
    outline = {"width": 2 if key.symbol.endswith("open") else 0}
    marker = {"symbol": key.symbol, "color": key.colour, "size": 11 if key.symbol == "square" else 8}
    return entry | {"mode": "markers", "marker": marker | {"line": outline}}


def _legend_px(keys: Sequence[Key], width: int) -> int:
    """Estimate a legend's height. One that needs several lines is set in columns of equal width."""
    widths = [text_px(key.name[:40], 10) + 43 for key in keys]
    per_line = len(keys) if sum(widths) <= width - 60 else max(1, (width - 60) // max(widths))
    return int(-(-len(keys) // per_line) * _LEGEND_LINE_PX + 10) if keys else 0


def side_keys(history: History) -> list[Key]:
    return [Key(subject_name(history), SUBJECT), Key(capitalised(reference_name(history)), REFERENCE)]


def plain(text: str | None, most: int = 70) -> str:
    """Escape text, so that Plotly will not read it as markup."""
    return html.escape(shortened(text or "", most), quote=False)


def text_px(text: str, size: int = 12) -> float:
    """Guess the width of some text, generously."""
    wide = sum(0.45 if unicodedata.east_asian_width(c) in "WF" else 0.15 * c.isupper() for c in text)
    return size * (0.53 * len(text) + wide)


def tint(colour: str, alpha: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"


def line(x: Iterable[Any], y: Iterable[Any], colour: str, *, width: float = 1.5, dash: str = "solid") -> Spec:
    look = {"color": colour, "width": width, "dash": dash}
    return {"type": "scatter", "mode": "lines", "x": list(x), "y": list(y), "line": look, "hoverinfo": "skip"}


def joined(pieces: Iterable[Iterable[Any]]) -> list[Any]:
    """Join several lines' coordinates for one trace. Plotly's time goes by traces far more than by points."""
    return [value for piece in pieces for value in (*piece, None)][:-1]


def bands(pieces: Sequence[tuple[Sequence[Any], ...]], colour: str, alpha: float = 0.16) -> Spec:
    """Shade some areas, each given as its x, its lower edge and its upper."""
    x, y = joined([*x, *x[::-1]] for x, _, _ in pieces), joined([*hi, *lo[::-1]] for _, lo, hi in pieces)
    return line(x, y, colour, width=0) | {"fill": "toself", "fillcolor": tint(colour, alpha)}


def points(rows: pl.DataFrame, marker: Spec) -> Spec:
    """Draw markers that can be hovered and clicked, for rows with `x`, `y`, `hover` and `patch`."""
    return {
        "type": "scatter",
        "mode": "markers",
        "x": rows["x"].to_list(),
        "y": rows["y"].to_list(),
        "customdata": [patch and patch_address(patch) for patch in rows["patch"]],
        "hovertext": rows["hover"].to_list(),
        "hoverinfo": "text",
        "marker": marker,
    }


def judged_points(rows: pl.DataFrame, colour: str, size: float) -> list[Spec]:
    """Draw runs as dots, or as their verdict's mark where they are slower, faster or in doubt."""
    is_marked = pl.col("verdict").is_in(list(_MARKS)).fill_null(False)
    parts = [(rows.filter(~is_marked), {"color": colour, "size": size})]
    for verdict, (shade, symbol) in _MARKS.items():
        parts.append((rows.filter(verdict=verdict), {"symbol": symbol, "color": shade, "size": size + 3.5}))
    return [points(part, marker) for part, marker in parts if len(part)]


def verdict_keys(rows: pl.DataFrame) -> list[Key]:
    found = set(rows["verdict"].unique())
    return [
        Key(capitalised(VERDICTS[verdict]), *mark) for verdict, mark in _MARKS.items() if verdict in found
    ]


def with_hovers(history: History, rows: pl.DataFrame, notes: Mapping[str, Note]) -> pl.DataFrame:
    """Add `hover` to measurements: the patch, its title, the date, the runner and both figures."""
    subject, reference = plain(subject_name(history)), plain(reference_name(history))
    texts = []
    for row in with_facts(history, rows, "title", "posted_at", "unit", "rate").iter_rows(named=True):
        facts = f"Run {row['run']}", day(row["posted_at"]), plain(row["runner"])
        figures = plain(figure_of(row, "value"))
        if row["reference"] is not None:
            theirs = plain(figure_of(row, "reference"))
            figures = f"{subject} {figures} · {reference} {theirs} · {time_ratio(row['relative_speed'])}"
        lines = [patch_hover(row["patch"], row["title"]), " · ".join(filter(None, facts)), figures]
        if row["change_pct"] is not None and row["verdict"] is not None:
            lines.append(f"{change_of(row)} against the baseline: {verdict_name(row)}")
        if "fail" in (row["time_gate"], row["speed_gate"]):
            lines.append("Beyond CI's own limit")
        texts.append("<br>".join(lines) + note_hover(notes.get(row["patch"])))
    return rows.with_columns(hover=pl.Series(texts, dtype=pl.String))


def patch_hover(patch: str, title: str | None) -> str:
    return f"<b>{short(patch)}</b> {plain(title, 50)}"


def note_hover(note: Note | None) -> str:
    return "" if note is None else f"<br><i>Marked {plain(note.status)}</i> {plain(note.note, 60)}"
