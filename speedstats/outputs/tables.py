"""The one model of a table, which is written as HTML or as Markdown. columns.py has its columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import polars as pl
from markupsafe import Markup

from speedstats.answers.names import benchmark_address, patch_address, runner_name, short, short_names
from speedstats.answers.quantities import change_of, day, figure_of, time_ratio
from speedstats.charts.style import BAND
from speedstats.history.frames import Kind, Row, Verdict
from speedstats.outputs import markdown as md
from speedstats.outputs.elements import Tone, element, link, quiet

Look = Literal["text", "long", "figure", "picture"]  # "long" may wrap, and "figure" is aligned right

TONES: dict[str | None, Tone] = {
    Verdict.REGRESSED: "bad",
    Verdict.SUSPECT: "warn",
    Verdict.IMPROVED: "good",
    Kind.REGRESSION: "bad",
    Kind.IMPROVEMENT: "good",
}

_NAME_CHARACTERS = 64
_LEAST_REACH_PCT = 5.0


@dataclass(frozen=True)
class Cell:
    text: str  # all that Markdown shows; HTML takes `Markup` as it is
    tone: Tone = "plain"
    address: str | None = None  # where it links to in the dashboard
    order: float | None = None  # what it is sorted by, where its text would not do
    short: str | None = None  # what a page shows in place of a long text
    aside: str = ""  # follows the text, more quietly


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Callable[[Sequence[Row]], Sequence[Cell | None]]  # None where there is nothing to say
    look: Look = "text"


def tone_of(row: Row) -> Tone:
    return row.get("tone") or TONES.get(row.get("verdict") or row.get("kind"), "plain")


def custom(heading: str, field: str, write: Callable[[Row], Cell | str], look: Look = "text") -> Column:
    """Make a column that writes each row whose `field` is not null. A number there is what it sorts by."""

    def cell(row: Row) -> Cell | None:
        if (value := row.get(field)) is None:
            return None
        written = write(row)
        if isinstance(written, Cell):
            return written
        return Cell(written, order=value if isinstance(value, int | float) else None)

    return Column(heading, lambda rows: [cell(row) for row in rows], look)


def words(heading: str, field: str, look: Look = "text") -> Column:
    return custom(heading, field, lambda row: str(row[field]), look)


def number(heading: str, field: str, pattern: str = "{:,.0f}") -> Column:
    return custom(heading, field, lambda row: pattern.format(row[field]), "figure")


def figure(heading: str, field: str) -> Column:
    return custom(heading, field, lambda row: figure_of(row, field), "figure")


def date(heading: str, field: str) -> Column:
    return custom(heading, field, lambda row: day(row[field]))


def patch(heading: str, field: str = "patch") -> Column:
    return custom(heading, field, lambda row: Cell(short(row[field]), address=patch_address(row[field])))


def ratio(heading: str, field: str = "relative_speed") -> Column:
    """Show a relative speed as the time against the reference's."""

    def cell(row: Row) -> Cell:
        return Cell(time_ratio(row[field]), "warn" if row[field] < 1 else "plain", order=-row[field])

    return custom(heading, field, cell, "figure")


def change(heading: str = "Change", field: str = "change_pct") -> Column:
    """Show a signed change, sorted from worst to best. Only `change_pct` takes the row's tone."""

    def cell(row: Row) -> Cell:
        tone = tone_of(row) if field == "change_pct" else "plain"
        return Cell(change_of(row, field), tone, order=row[field] * (row.get("worse") or 1))

    return custom(heading, field, cell, "figure")


def benchmark(field: str = "benchmark", heading: str = "Benchmark") -> Column:
    """Show a name, cut to what tells it from the others, and its runner if the rows have several.

    It links to the row's `address`, or else to the benchmark's page.
    """

    def cells(rows: Sequence[Row]) -> list[Cell]:
        has_runners = len({row.get("runner") for row in rows}) > 1
        labels = short_names([row[field] for row in rows], _NAME_CHARACTERS)
        return [
            Cell(
                row[field],
                address=row.get("address") or benchmark_address(row[field]),
                short=label,
                aside=f" on {runner_name(row['runner'])}" if has_runners else "",
            )
            for row, label in zip(rows, labels, strict=True)
        ]

    return Column(heading, cells, "long")


def bar() -> Column:
    """Draw `change_pct` over the band of `noise_pct`, with a tick for the reference. Right is worse."""

    def cells(rows: Sequence[Row]) -> list[Cell | None]:
        sizes = [abs(row.get(name) or 0) for row in rows for name in ("change_pct", "reference_change_pct")]
        bands = [1.2 * BAND * (row.get("noise_pct") or 0) for row in rows]
        reach = max(size for size in (_LEAST_REACH_PCT, *sizes, *bands) if size < float("inf"))
        return [None if row["change_pct"] is None else Cell(_bar(row, reach)) for row in rows]

    return Column("", cells, "picture")


def _bar(row: Row, reach: float) -> Markup:
    def span(look: str, *ends: float) -> Markup:
        shares = (max(-1, min((row.get("worse") or 1) * end / reach, 1)) for end in ends)
        left, right = sorted(50 + 50 * share for share in shares)
        return element("i", look=look, style=f"left:{left:.1f}%;width:{right - left:.1f}%")

    band, control = BAND * (row.get("noise_pct") or 0), row.get("reference_change_pct")
    return element(
        "div",
        span("noise", -band, band),
        span(f"size {tone_of(row)}", 0, row["change_pct"]),
        "" if control is None else span("control", control, control),
        look="bar",
    )


MAX_ROWS = 1000

_UNSCROLLED = 30  # rows
_MOST_BYTES = 10_000_000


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
