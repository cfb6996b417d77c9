"""The one visual language of all charts: colours, marks and hovers.

Colours are told apart by colour-blind readers and read on light and dark. No mark relies on colour.
"""

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from ingest.text import shortened
from speedstats.answers.facts import with_facts
from speedstats.answers.inbox import Topic
from speedstats.answers.selection import NO_RUNNER
from speedstats.history.frames import History, Verdict
from speedstats.history.notes import Note
from speedstats.words.names import VERDICTS, reference_name, subject_name
from speedstats.words.quantities import day, figure_of, ratio, signed

Spec = dict[str, Any]  # a figure, a trace or an axis, as Plotly takes it

SUBJECT = "#2f7ed8"
REFERENCE = "#e69f00"
SLOWER = "#d6336c"
FASTER = "#0ca678"
NEUTRAL = "#868e96"
BLANK = "#eef0f2"
CLEAR = "rgba(0,0,0,0)"
GRID = "rgba(134,142,150,0.18)"
DASHES = ("solid", "dot", "dash", "dashdot", "longdash")

BAND = 2  # a noise band reaches this many times the noise to each side

GATE_MARK = {"symbol": "x-thin-open", "size": 7, "color": NEUTRAL}
BEHIND_SYMBOL = "square-open"
VERDICT_MARKS: dict[str, Spec] = {
    Verdict.REGRESSED: {"symbol": "diamond", "color": SLOWER, "size": 9},
    Verdict.SUSPECT: {"symbol": "diamond-open", "color": SLOWER, "size": 9},
    Verdict.IMPROVED: {"symbol": "star", "color": FASTER, "size": 10},
    Verdict.ENVIRONMENT: {"symbol": "hourglass", "color": NEUTRAL, "size": 8},
}
KIND_COLOURS: dict[str, str] = {
    Topic.REGRESSION: SLOWER,
    Topic.SLOWER: SLOWER,
    Topic.IMPROVEMENT: FASTER,
    Topic.ENVIRONMENT: NEUTRAL,
}

_FAILED = (pl.col("time_gate") == "fail") | (pl.col("speed_gate") == "fail")


@dataclass(frozen=True)
class Chart:
    """A point whose `customdata` is a patch stands for it."""

    name: str  # for its file, and for screen readers
    figure: Spec
    rows: Callable[[], pl.DataFrame]  # what it draws, before any thinning


def figure(traces: list[Spec], height: int, **layout: Any) -> Spec:
    usual = {
        "height": height,
        "margin": {"l": 4, "r": 12, "t": 6, "b": 4},
        "hovermode": "closest",
        "dragmode": "zoom",
        # Streamlit hands a figure to Plotly more than once. With these two settled, that draws nothing.
        "datarevision": 1,
        "clickmode": "event+select",
        "hoverlabel": {
            "align": "left",
            "bgcolor": "#2b3036",
            "bordercolor": NEUTRAL,
            "font": {"color": "white"},
        },
        # No theme of Plotly's: the page shows through, and its style sheet colours the text.
        "font": {"family": "Source Sans, system-ui, sans-serif"},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "legend": {
            "orientation": "h",
            "yref": "container",
            "y": 1,
            "yanchor": "top",
            "x": 0,
            "itemclick": False,
            "itemdoubleclick": False,
        },
    }
    return {"data": traces, "layout": usual | layout}


def plain(text: str | None, most: int = 70) -> str:
    """Text that Plotly will not read as markup."""
    return html.escape(shortened(text or "", most), quote=False)


def tint(colour: str, alpha: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"


def key(name: str, **look: Any) -> Spec:
    """An entry of the legend, for a `line` or a `marker`."""
    mode = "lines" if "line" in look else "markers"
    return {"type": "scatter", "x": [None], "y": [None], "mode": mode, "name": plain(name, 40), **look}


def line(x: list[Any], y: list[Any], colour: str, *, width: float = 1.5, dash: str = "solid") -> Spec:
    look = {"color": colour, "width": width, "dash": dash}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": y,
        "line": look,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def band(x: list[Any], low: list[float], high: list[float], colour: str, alpha: float = 0.16) -> Spec:
    outline = line([*x, *x[::-1]], [*high, *low[::-1]], colour, width=0)
    return outline | {"fill": "toself", "fillcolor": tint(colour, alpha)}


def parity(ends: list[float], bottom: float) -> list[Spec]:
    """The line where relative speed is 1, with the side that is behind shaded."""
    return [band(ends, [bottom] * 2, [1, 1], REFERENCE, 0.13), line(ends, [1, 1], REFERENCE)]


def dash(order: int) -> str:
    return DASHES[order % len(DASHES)]


def points(rows: pl.DataFrame, marker: Spec, y: str = "y") -> Spec:
    """Markers that can be hovered and clicked, for rows with `x`, `hover` and `patch`."""
    return {
        "type": "scatter",
        "mode": "markers",
        "x": rows["x"].to_list(),
        "y": rows[y].to_list(),
        "customdata": rows["patch"].to_list(),
        "hovertext": rows["hover"].to_list(),
        "hoverinfo": "text",
        "marker": marker,
        "showlegend": False,
    }


def measurements(rows: pl.DataFrame, size: float) -> list[Spec]:
    """The subject's points, with the marks for behind the reference, a failed gate and each verdict."""
    behind = (pl.col("relative_speed") < 1).fill_null(False)
    colour = tint(SUBJECT, 1 if size >= 5 else 0.55)  # small points are many, and must not hide the line
    parts = [
        (rows.filter(~behind), {"color": colour, "size": size}),
        (rows.filter(behind), {"color": colour, "size": size + 1, "symbol": BEHIND_SYMBOL}),
        (
            rows.filter(_FAILED),
            GATE_MARK | {"size": 1.5 * size},
        ),
        *(
            (rows.filter(verdict=verdict), mark | {"size": size + 3.5})
            for verdict, mark in VERDICT_MARKS.items()
        ),
    ]
    return [points(part, marker) for part, marker in parts if len(part)]


def measurement_keys(history: History, rows: pl.DataFrame) -> list[Spec]:
    """The legend for those marks of `measurements` that `rows` have."""
    keys = []
    if (rows["relative_speed"] < 1).any():
        keys.append(
            key(
                f"Behind {reference_name(history)}",
                marker={"color": SUBJECT, "symbol": BEHIND_SYMBOL, "size": 7},
            )
        )
    if len(rows.filter(_FAILED)):
        keys.append(key("CI gate failed", marker=GATE_MARK))
    found = set(rows["verdict"].unique())
    return keys + [
        key(VERDICTS[v].capitalize(), marker=mark) for v, mark in VERDICT_MARKS.items() if v in found
    ]


def with_hovers(history: History, rows: pl.DataFrame, notes: Mapping[str, Note]) -> pl.DataFrame:
    """Add `hover` to measurements: the patch, its title, the date, the runner and both figures."""
    subject, reference = plain(subject_name(history)), plain(reference_name(history))
    told = with_facts(history, rows, "title", "posted_at", "unit", "rate").with_columns(failed=_FAILED)
    texts = []
    for row in told.iter_rows(named=True):
        text = (
            f"<b>{row['patch']}</b> {plain(row['title'])}<br>Run {row['run']} · {day(row['posted_at'])} · "
            f"{plain(row['runner'] or NO_RUNNER)}<br>{subject} {plain(figure_of(row, 'value'))}"
        )
        if row["reference"] is not None:
            text += f" · {reference} {plain(figure_of(row, 'reference'))}"
            text += f" · relative speed {ratio(row['relative_speed'])}"
        if row["change_pct"] is not None and row["verdict"] is not None:
            text += f"<br>{signed(row['change_pct'])} against the baseline: {VERDICTS[row['verdict']]}"
        text += "<br>CI gate failed" if row["failed"] else ""
        texts.append(text + note_hover(notes.get(row["patch"])))
    return rows.with_columns(hover=pl.Series(texts, dtype=pl.String))


def note_hover(note: Note | None) -> str:
    return "" if note is None else f"<br><i>Marked {plain(note.status)}</i> {plain(note.note, 90)}"
