"""The one visual language of all charts: colours, marks, keys and hovers.

Colours are told apart by colour-blind readers and read on light and dark. No mark relies on colour.
"""

import html
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ingest.text import shortened
from speedstats.answers.addresses import patch_address
from speedstats.answers.facts import with_facts
from speedstats.answers.names import VERDICTS, reference_name, short, subject_name, verdict_name
from speedstats.answers.quantities import against, capitalised, change_of, day, figure_of
from speedstats.answers.selection import NO_RUNNER
from speedstats.history.frames import History, Kind, Verdict
from speedstats.history.notes import Note

Spec = dict[str, Any]  # a figure, a trace or an axis, as Plotly takes it

SUBJECT = "#2f7ed8"
REFERENCE = "#e69f00"
SLOWER = "#e0356f"
FASTER = "#0ca678"
NEUTRAL = "#868e96"
OTHERS = ("#9775fa", "#22b8cf", "#a9826b", "#74b816")  # further runners
CLEAR = "rgba(0,0,0,0)"
GRID = "rgba(134,142,150,0.18)"

BAND = 2  # a noise band reaches this many times the noise to each side
LINE_PX = 18  # of text

KIND_COLOURS: dict[str, str] = {Kind.REGRESSION: SLOWER, Kind.IMPROVEMENT: FASTER, Kind.ENVIRONMENT: NEUTRAL}
GATE_FAILED = (pl.col("time_gate") == "fail") | (pl.col("speed_gate") == "fail")

_MARKS: dict[str, tuple[str, str, str]] = {  # Plotly's symbol, the key's, and the colour
    Verdict.REGRESSED: ("diamond", "◆", SLOWER),
    Verdict.SUSPECT: ("diamond-open", "◇", SLOWER),
    Verdict.IMPROVED: ("star", "★", FASTER),
}


@dataclass(frozen=True)
class Chart:
    """A click opens an address: a point's `customdata`, a line's `meta` or a label's `name`."""

    title: str
    figure: Spec
    rows: Callable[[], pl.DataFrame]  # what it draws, before any thinning
    note: str = ""  # how to read it, and what it leaves out


def figure(traces: list[Spec], width: int, height: int, **layout: Any) -> Spec:
    """Margins and ranges are ours to give: Plotly draws again for each that it must find."""
    usual = {
        "width": width,
        "height": height,
        "hovermode": "closest",
        "dragmode": False,
        "showlegend": False,
        "datarevision": 1,  # Streamlit hands a figure to Plotly more than once; with this, that draws nothing
        "hoverlabel": {
            "align": "left",
            "bgcolor": "#23272e",
            "bordercolor": NEUTRAL,
            "font": {"color": "white"},
        },
        # No theme of Plotly's: the page shows through, and its style sheet colours the text.
        "font": {"family": "Source Sans, Helvetica, Arial, sans-serif", "size": 12, "color": "#1c2128"},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
    }
    return {"data": traces, "layout": usual | layout}


def plain(text: str | None, most: int = 70) -> str:
    """Text that Plotly will not read as markup."""
    return html.escape(shortened(text or "", most), quote=False)


def text_px(text: str, size: int = 12) -> float:
    """A generous guess at its width."""
    wide = sum(0.45 if unicodedata.east_asian_width(c) in "WF" else 0.15 * c.isupper() for c in text)
    return size * (0.53 * len(text) + wide)


def whole_pct(pct: float) -> str:
    return f"{round(pct, 0) + 0:+,.0f}%".replace("-", "−").replace("+0", "0").replace("+inf%", "new")


def tint(colour: str, alpha: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"


def coloured(text: str, colour: str, size: int = 11) -> str:
    return f'<span style="color:{colour};font-size:{size}px">{text}</span>'


@dataclass(frozen=True)
class Key:
    """An entry of a legend."""

    name: str
    colour: str
    glyph: str = "━"


def legend(keys: Iterable[Key], width: int) -> list[str]:
    """Its lines. They are text, whose height is known before Plotly has drawn anything."""
    lines: list[str] = []
    room = 0.0
    for key in keys:
        needs = text_px(key.name[:40]) + 34
        if needs > room:
            lines, room = [*lines, ""], width
        lines[-1] += f"{coloured(key.glyph, key.colour, 15)} {plain(key.name, 40)}\u2003"
        room -= needs
    return lines


def side_keys(history: History, *, reference: bool) -> list[Key]:
    keys = [Key(subject_name(history), SUBJECT), Key(capitalised(reference_name(history)), REFERENCE)]
    return keys if reference else []


def line(x: Sequence[Any], y: Sequence[Any], colour: str, *, width: float = 1.5, dash: str = "solid") -> Spec:
    look = {"color": colour, "width": width, "dash": dash}
    return {"type": "scatter", "mode": "lines", "x": list(x), "y": list(y), "line": look, "hoverinfo": "skip"}


def joined(pieces: Iterable[Iterable[Any]]) -> list[Any]:
    """Several lines' coordinates as one trace's. Plotly's time goes by traces far more than by points."""
    return [value for piece in pieces for value in (*piece, None)][:-1]


def bands(pieces: Sequence[tuple[Sequence[Any], ...]], colour: str, alpha: float = 0.16) -> Spec:
    """Each piece is its x, its lower edge and its upper."""
    x, y = joined([*x, *x[::-1]] for x, _, _ in pieces), joined([*hi, *lo[::-1]] for _, lo, hi in pieces)
    return line(x, y, colour, width=0) | {"fill": "toself", "fillcolor": tint(colour, alpha)}


def parity(ends: Sequence[float], bottom: float, level: float = 1) -> list[Spec]:
    """The line where both sides are as quick, with the side that is behind shaded."""
    return [bands([(ends, [bottom] * 2, [level] * 2)], REFERENCE, 0.11), line(ends, [level] * 2, REFERENCE)]


def points(rows: pl.DataFrame, marker: Spec) -> Spec:
    """Markers that can be hovered and clicked, for rows with `x`, `y`, `hover` and `patch`."""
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


def measurements(rows: pl.DataFrame, colour: str, size: float) -> list[Spec]:
    """Runs as dots, and as their marks where they are slower, faster or to be run again."""
    parts = [
        (
            rows.filter(~pl.col("verdict").is_in(list(_MARKS)).fill_null(False)),
            {"color": colour, "size": size},
        )
    ]
    for verdict, (symbol, _, shade) in _MARKS.items():
        parts.append((rows.filter(verdict=verdict), {"symbol": symbol, "color": shade, "size": size + 3.5}))
    return [points(part, marker) for part, marker in parts if len(part)]


def measurement_keys(rows: pl.DataFrame) -> list[Key]:
    found = set(rows["verdict"].unique())
    return [
        Key(capitalised(VERDICTS[v]), shade, glyph) for v, (_, glyph, shade) in _MARKS.items() if v in found
    ]


def with_hovers(history: History, rows: pl.DataFrame, notes: Mapping[str, Note]) -> pl.DataFrame:
    """Add `hover` to measurements: the patch, its title, the date, the runner and both figures."""
    subject, reference = plain(subject_name(history)), plain(reference_name(history))
    told = with_facts(history, rows, "title", "posted_at", "metric", "unit", "rate", "worse")
    texts = []
    for row in told.with_columns(failed=GATE_FAILED).iter_rows(named=True):
        facts = f"Run {row['run']}", day(row["posted_at"]), plain(row["runner"] or NO_RUNNER)
        lines = [patch_hover(row["patch"], row["title"]), " · ".join(facts), plain(figure_of(row, "value"))]
        if row["reference"] is not None:
            theirs = plain(figure_of(row, "reference"))
            lines[-1] = f"{subject} {lines[-1]} · {reference} {theirs} · {against(row['relative_speed'])}"
        if row["change_pct"] is not None and row["verdict"] is not None:
            lines.append(f"{change_of(row)} against the baseline: {verdict_name(row)}")
        lines += ["CI gate failed"] * bool(row["failed"])
        texts.append("<br>".join(lines) + note_hover(notes.get(row["patch"])))
    return rows.with_columns(hover=pl.Series(texts, dtype=pl.String))


def patch_hover(patch: str, title: str | None) -> str:
    return f"<b>{short(patch)}</b> {plain(title, 50)}"


def note_hover(note: Note | None) -> str:
    return "" if note is None else f"<br><i>Marked {plain(note.status)}</i> {plain(note.note, 60)}"
