"""The one model of a table, which is written as HTML or as Markdown. columns.py has its columns."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import polars as pl
from markupsafe import Markup

from speedstats.history.frames import Row
from speedstats.outputs import markdown as md
from speedstats.outputs.columns import Cell, Column
from speedstats.outputs.elements import element, link, quiet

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
