"""The one model of a table, which is written as HTML or as Markdown.

To add a column, add a line such as `tables.number("Batch", "batch_size")` where its `Table` is made. The
field is a column of the rows. If the table is given `history=`, it may also be a column of BENCHMARKS, RUNS
or PATCHES in history/frames.py, provided that the rows have `benchmark`, `run_id` or `patch` to find it by.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import polars as pl
from markupsafe import Markup

from speedstats.answers.facts import with_facts
from speedstats.answers.names import benchmark_address, patch_address, runner_name, short, short_names
from speedstats.answers.quantities import change_of, day, figure_of, time_ratio
from speedstats.history.frames import History, Kind, Row, Verdict
from speedstats.outputs import markdown as md
from speedstats.outputs.elements import Tone, element, link, quiet

Look = Literal["text", "long", "figure", "picture"]  # "long" may wrap, and "figure" is aligned right

MAX_ROWS = 1000

_UNSCROLLED_ROWS = 30
_NAME_CHARACTERS = 64
_LEAST_BAR_PCT = 5.0  # a bar of full length stands for at least this change
_TONES: dict[str | None, Tone] = {
    Verdict.REGRESSED: "bad",
    Verdict.SUSPECT: "warn",
    Verdict.IMPROVED: "good",
    Kind.REGRESSION: "bad",
    Kind.IMPROVEMENT: "good",
}


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = "plain"
    order: float | None = None  # what it is sorted by, where its text would not do
    html: Markup | None = None  # what a page shows in place of the text


@dataclass(frozen=True)
class Column:
    heading: str
    field: str
    cells: Callable[[Sequence[Row]], Iterable[Cell | None]]  # None where there is nothing to say
    look: Look = "text"


class Table:
    """Up to `most` rows under their headings. A column with nothing to say is left out."""

    def __init__(
        self,
        rows: pl.DataFrame | Sequence[Row],
        *columns: Column,
        most: int = MAX_ROWS,
        history: History | None = None,  # where the fields that a frame lacks are looked up
    ) -> None:
        self._left_out = max(0, len(rows) - most)
        if isinstance(rows, pl.DataFrame):
            fields = dict.fromkeys(column.field for column in columns)
            rows = (with_facts(history, rows.head(most), *fields) if history else rows.head(most)).to_dicts()
        filled = ((column, list(column.cells(rows[:most]))) for column in columns)
        self._columns = [(column, cells) for column, cells in filled if any(cells)]

    def html(self) -> Markup:
        """Write it for a page, where a click on a heading sorts. On a narrow one, each row is a card."""
        if not self._columns:
            return Markup()
        head = (element("th", element("button", c.heading), look=c.look) for c, _ in self._columns)
        written = ([_html_cell(column, cell) for cell in cells] for column, cells in self._columns)
        rows = [element("tr", *row) for row in zip(*written, strict=True)]
        whole = element("table", element("thead", element("tr", *head)), element("tbody", *rows))
        look = "table scrolled" if len(rows) > _UNSCROLLED_ROWS else "table"
        rest = f"{self._left_out:,} more rows are not shown." if self._left_out else ""
        return element("div", whole, look=look, tabindex=0) + quiet(rest)

    def markdown(self, most_bytes: float = math.inf) -> str:
        """Write it for GitHub, without its pictures, and say how many rows did not fit."""
        columns = [(column, cells) for column, cells in self._columns if column.look != "picture"]
        if not columns:
            return ""
        header = _markdown_line(Cell(column.heading) for column, _ in columns)
        rule = "|" + "".join("--:|" if column.look == "figure" else ":--|" for column, _ in columns)
        lines = [header, rule, *map(_markdown_line, zip(*(cells for _, cells in columns), strict=True))]
        sizes = accumulate(len(line.encode()) + 1 for line in lines)
        fitting = max(2, sum(size <= most_bytes for size in sizes))
        left_out = self._left_out + len(lines) - fitting
        return "\n".join(lines[:fitting]) + (f"\n\n{left_out:,} more did not fit." if left_out else "")


def _html_cell(column: Column, cell: Cell | None) -> Markup:
    if cell is None:
        return element("td", look=column.look)
    look = column.look if cell.tone == "plain" else f"{column.look} change {cell.tone}"
    key = None if cell.order is None else f"{max(-1e300, min(cell.order, 1e300)):.10g}"
    return element("td", cell.html or cell.text, look=look, data_key=key, data_label=column.heading or None)


def _markdown_line(cells: Iterable[Cell | None]) -> str:
    def written(cell: Cell) -> str:
        text = md.text(cell.text, 2 * md.MAX_NAME)
        return f"**{text}**" if cell.tone in ("bad", "good") else text

    return f"| {' | '.join(written(cell) if cell else '–' for cell in cells)} |"


def tone_of(row: Row) -> Tone:
    """Choose the colour of a row's change: its own `tone`, or else that of its `verdict` or `kind`."""
    return row.get("tone") or _TONES.get(row.get("verdict") or row.get("kind"), "plain")


def custom(heading: str, field: str, write: Callable[[Row], Cell | str], look: Look = "text") -> Column:
    """Make a column that writes each row whose `field` is not null. A number there is what it sorts by."""

    def cell(row: Row) -> Cell:
        written, order = write(row), row[field] if isinstance(row[field], int | float) else None
        return written if isinstance(written, Cell) else Cell(written, order=order)

    return Column(heading, field, lambda rows: [None if r[field] is None else cell(r) for r in rows], look)


def words(heading: str, field: str, look: Look = "text") -> Column:
    """Show a value as it is. `Markup` stays HTML."""
    return custom(heading, field, lambda r: r[field] if isinstance(r[field], str) else str(r[field]), look)


def number(heading: str, field: str, pattern: str = "{:,.0f}") -> Column:
    return custom(heading, field, lambda row: pattern.format(row[field]), "figure")


def figure(heading: str, field: str) -> Column:
    """Show a measured value with a unit that suits its size, which need not be the stored `unit`."""
    return custom(heading, field, lambda row: figure_of(row, field), "figure")


def date(heading: str, field: str) -> Column:
    return custom(heading, field, lambda row: day(row[field]))


def patch(heading: str, field: str = "patch") -> Column:
    def cell(row: Row) -> Cell:
        return Cell(short(row[field]), html=link(short(row[field]), patch_address(row[field])))

    return custom(heading, field, cell)


def ratio(heading: str, field: str = "relative_speed") -> Column:
    """Show a relative speed as the time against the reference's."""

    def cell(row: Row) -> Cell:
        return Cell(time_ratio(row[field]), "warn" if row[field] < 1 else "plain", -row[field])

    return custom(heading, field, cell, "figure")


def change(heading: str = "Change", field: str = "change_pct") -> Column:
    """Show a signed change, sorted from worst to best. Only `change_pct` takes the row's tone."""

    def cell(row: Row) -> Cell:
        tone = tone_of(row) if field == "change_pct" else "plain"
        return Cell(change_of(row, field), tone, row[field] * (row.get("worse") or 1))

    return custom(heading, field, cell, "figure")


def benchmark(field: str = "benchmark", heading: str = "Benchmark") -> Column:
    """Show a name, and its runner if the rows have several. It links to the row's `address`, if any."""

    def cells(rows: Sequence[Row]) -> Iterable[Cell]:
        has_runners = len({row.get("runner") for row in rows}) > 1
        for row, label in zip(rows, short_names((row[field] for row in rows), _NAME_CHARACTERS), strict=True):
            name, where = row[field], f" on {runner_name(row['runner'])}" if has_runners else ""
            linked = link(label, row.get("address") or benchmark_address(name), title=name)
            yield Cell(name + where, html=linked + (where and element("span", where, look="quiet")))

    return Column(heading, field, cells, "long")


def bar() -> Column:
    """Draw each change as a bar from the middle, to the right if it is for the worse."""

    def cells(rows: Sequence[Row]) -> Iterable[Cell | None]:
        harms = [(row["change_pct"] or 0) * (row["worse"] or 1) for row in rows]
        reach = max(filter(math.isfinite, [_LEAST_BAR_PCT, *map(abs, harms)]))
        for row, harm in zip(rows, harms, strict=True):
            width = 50 * min(abs(harm) / reach, 1)
            style = f"left:{50 if harm > 0 else 50 - width:.1f}%;width:{width:.1f}%"
            drawn = element("div", element("i", look=f"size {tone_of(row)}", style=style), look="bar")
            yield None if row["change_pct"] is None else Cell(drawn)

    return Column("", "change_pct", cells, "picture")
