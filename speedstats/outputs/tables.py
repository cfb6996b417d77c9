"""Tables under a reader's headings, with each figure in its own unit. A click on a heading sorts."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import accumulate

import polars as pl
from markupsafe import Markup

from speedstats.answers.addresses import benchmark_address, patch_address
from speedstats.answers.facts import with_facts
from speedstats.answers.names import VERDICTS, reference_name, short, subject_name, verdict_name
from speedstats.answers.quantities import against, capitalised, change_of, day, figure_of
from speedstats.answers.short_names import short_names
from speedstats.answers.two_runs import Outcome
from speedstats.charts.style import BAND
from speedstats.history.frames import History, Kind, Row, Verdict
from speedstats.outputs import markdown as md
from speedstats.outputs.columns import Cell, Column
from speedstats.outputs.elements import Tone, element, link, quiet, tag
from speedstats.outputs.sparklines import sparkline

MAX_ROWS = 1000
TONES: dict[str | None, Tone] = {
    Verdict.REGRESSED: "bad", Kind.REGRESSION: "bad", Verdict.IMPROVED: "good", Kind.IMPROVEMENT: "good",
    Verdict.SUSPECT: "warn", Outcome.WORSE: "bad", Outcome.BETTER: "good",
}  # fmt: skip

_NAMES = ("benchmark", "family")
_FIGURES = ("value", "reference", "baseline", "before", "after", "level", "reference_level")
_NAME_CHARACTERS = 64
_UNSCROLLED = 30  # rows
_MOST_BYTES = 10_000_000
_FLAT = 0.1  # a trend spans at least this share of its level


class Table:
    """Rows under a reader's headings. A column with nothing to say is left out."""

    def __init__(self, rows: pl.DataFrame | Sequence[Row], *columns: Column, most: int = MAX_ROWS) -> None:
        shown = rows.head(most).to_dicts() if isinstance(rows, pl.DataFrame) else rows[:most]
        self._left_out = len(rows) - len(shown)
        filled = ((column, column.cells(shown)) for column in columns)
        self._columns = [(column, cells) for column, cells in filled if any(cells)]

    def html(self) -> Markup:
        """Write it for a page, where a click on a heading sorts. On a narrow one, each row is a card."""
        if not self._columns:
            return Markup()
        head = (element("th", element("button", c.heading), look=c.look) for c, _ in self._columns)
        written = ([_html_cell(column, cell) for cell in cells] for column, cells in self._columns)
        rows = [Markup(f"<tr>{''.join(row)}</tr>") for row in zip(*written, strict=True)]
        whole = element("table", element("thead", element("tr", *head)), element("tbody", *rows))
        look = "table scrolled" if len(rows) > _UNSCROLLED else "table"
        rest = f"{self._left_out:,} more rows are not shown." if self._left_out else ""
        return element("div", whole, look=look, tabindex=0) + quiet(rest)

    def markdown(self, most_bytes: int = _MOST_BYTES) -> str:
        """Write it for GitHub, without its pictures, and say how many rows did not fit."""
        columns = [(column, cells) for column, cells in self._columns if column.look != "picture"]
        if not columns:
            return ""
        header = _markdown_line(md.text(column.heading, md.MAX_NAME) for column, _ in columns)
        rule = "|" + "".join("--:|" if column.look == "figure" else ":--|" for column, _ in columns)
        rows = zip(*(cells for _, cells in columns), strict=True)
        lines = [header, rule, *(_markdown_line(map(_markdown_cell, row)) for row in rows)]
        sizes = accumulate(len(line.encode()) + 1 for line in lines)
        fitting = max(2, sum(size <= most_bytes for size in sizes))
        left_out = self._left_out + len(lines) - fitting
        return "\n".join(lines[:fitting]) + (f"\n\n{left_out:,} more did not fit." if left_out else "")


def _html_cell(column: Column, cell: Cell | None) -> Markup:
    if cell is None:
        return element("td", look=column.look)
    shown: str = cell.short or cell.text
    if cell.address:
        shown = link(shown, cell.address, title=cell.short and cell.text)
    return element(
        "td",
        shown,
        cell.aside and element("span", cell.aside, look="quiet"),
        look=column.look if cell.tone == "plain" else f"{column.look} change {cell.tone}",
        data_key=None if cell.order is None else f"{max(-1e300, min(cell.order, 1e300)):.10g}",
        data_label=column.heading or None,
    )


def _markdown_cell(cell: Cell | None) -> str:
    if cell is None:
        return "–"
    text = md.text(cell.text, md.MAX_NAME) + (f" {md.text(cell.aside, md.MAX_NAME)}" if cell.aside else "")
    return f"**{text}**" if cell.tone in ("bad", "good") else text


def _markdown_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(
    history: History, rows: pl.DataFrame, columns: str, headings: Mapping[str, str] = {}, most: int = MAX_ROWS
) -> Markup:
    """`columns` are named in order. A narrow screen drops those marked "?", and a middling one "??".

    `bar` draws `change_pct`, and `runner` follows the name where there are several.
    A change takes its colour from the row's `verdict` or `kind`, never its size.
    """
    total, rows = len(rows), with_facts(history, rows.head(most), "metric", "unit", "rate", "worse")
    if "bar" in columns:
        rows = rows.with_columns(bar="change_pct", reach=_reach(rows))
    rows = _with_labels(history, rows, with_runners="runner" in columns)
    marked = {column.rstrip("?"): ("", "minor", "extra")[column.count("?")] for column in columns.split()}
    looks = {
        name: f"{_look(name, rows.schema[name])} {rank}"
        for name, rank in marked.items()
        if name == "patch" or (rows[name].count() and name != "runner")
    }
    head = (
        element("th", element("button", headings.get(name, _heading(history, name))), look=look)
        for name, look in looks.items()
    )
    body = (
        element(
            "tr",
            *(
                element("td", _written(row, name), look=look, data_key=_key(row, name))
                for name, look in looks.items()
            ),
        )
        for row in rows.iter_rows(named=True)
    )
    whole = element("table", element("thead", element("tr", *head)), element("tbody", *body))
    rest = f"The first {len(rows):,} of {total:,} rows. Narrow the filters to see others." * (
        total > len(rows)
    )
    return element("div", whole, look="table" + " scrolled" * (len(rows) > _UNSCROLLED), tabindex=0) + quiet(
        rest
    )


def _with_labels(history: History, rows: pl.DataFrame, *, with_runners: bool) -> pl.DataFrame:
    """Add `label`, the shortest name that tells a row's benchmark from the others', and `where` it ran."""
    if "benchmark" not in rows.columns:
        return rows
    rows = with_facts(history, rows, "family")
    names = rows.select(
        pl.when(pl.n_unique("benchmark").over("family") > 1).then("benchmark").otherwise("family")
    )
    labels = pl.Series(short_names(names.to_series().to_list(), _NAME_CHARACTERS), dtype=pl.String)
    several = with_runners and rows["runner"].n_unique() > 1
    return rows.with_columns(label=labels, where=" on " + pl.col("runner") if several else None)


def _look(name: str, kind: pl.DataType) -> str:
    if name in (*_NAMES, "title", "line", "reason", "note"):
        return "long"
    return "picture" if name in ("bar", "trend") else "figure" if kind.is_numeric() else ""


def _key(row: Row, name: str) -> object:
    """What a cell is sorted by, where its text would not do."""
    value = row["change_pct"] if name == "trend" else row[name]
    if name in ("change_pct", "bar", "trend") and value is not None:
        value *= row.get("worse") or 1
    return f"{value:.6g}" if isinstance(value, float) else value if isinstance(value, int) else None


def _written(row: Row, name: str) -> str:
    value, tone = row[name], TONES.get(row.get("verdict") or row.get("kind"), "plain")
    if value is None:
        return element("span", row.get("unblamed") or "", look="quiet") if name == "patch" else ""
    match name:
        case "benchmark" | "family":
            return link(row["label"], benchmark_address(value), title=value) + element(
                "span", row["where"] or "", look="quiet"
            )
        case "patch" | "recovered_by":
            return link(short(value), patch_address(value))
        case "verdict":
            return tag(verdict_name(row) if value in VERDICTS else value, tone)
        case "change_pct":
            return element("span", change_of(row), look=f"change {tone}")
        case "bar":
            return _bar(row, tone)
        case "trend":
            shown = [1 / level for level in value] if row["rate"] and all(value) else value
            return sparkline(shown, least_span=_FLAT * shown[-1])
    return _worded(row, name)


def _worded(row: Row, name: str) -> str:
    value = row[name]
    if name in _FIGURES:
        return figure_of(row, name)
    if "relative_speed" in name:
        return element("span", against(value), look="change warn" * (value < 1))
    if name.endswith(("_pct", "efficiency")):
        return f"{value:.1f}%"
    if isinstance(value, datetime):
        return day(value)
    return f"{value:,.1f}" if isinstance(value, float) else str(value)


def _reach(rows: pl.DataFrame) -> float:
    """The change that fills half a bar's width."""
    sizes = [rows[name].abs() for name in ("change_pct", "reference_change_pct") if name in rows.columns]
    sizes += [1.2 * BAND * rows["noise_pct"]] if "noise_pct" in rows.columns else []
    return max([5.0, *pl.concat(sizes).drop_nulls().top_k(1)])


def _bar(row: Row, tone: Tone) -> Markup:
    """The change, over the reach of the noise, with a tick where the reference went. Right is worse."""

    def at(change: float) -> float:
        return float(round(50 + 50 * max(-1, min((row["worse"] or 1) * change / row["reach"], 1)), 1))

    def span(look: str, ends: Sequence[float]) -> Markup:
        low, high = sorted(map(at, ends))
        return element("i", look=look, style=f"left:{low}%;width:{high - low:.1f}%")

    parts = [span(f"size {tone}", (0, row["change_pct"]))]
    if noise := row.get("noise_pct"):
        parts.insert(0, span("noise", (-BAND * noise, BAND * noise)))
    if (control := row.get("reference_change_pct")) is not None:
        parts.append(span("control", (control, control)))
    return element("div", *parts, look="bar")


def _heading(history: History, column: str) -> str:
    reference = reference_name(history)
    headings = {
        "patch": "PR" if history.patches["pr"].count() else "Commit",
        "family": "Benchmark",
        "value": history.subject or "Result",
        "level": subject_name(history) if history.has_reference else "Now",
        "reference": capitalised(reference),
        "reference_level": capitalised(reference),
        "relative_speed": f"Against {reference}",
        "merged_at": "Merged",
        "noise": "Usual noise",
        "line_number": "Line no.",
        "bar": "",
    }
    name = column.removesuffix("_pct")
    return headings.get(name, capitalised(name.replace("_", " ")))
