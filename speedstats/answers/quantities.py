"""Numbers, dates and lists as a person writes them. A row needs its benchmark's `unit`, `rate` and `worse`.

One rule holds on every page and in every report. A change is a per cent of the figure as it is shown:
"+10.0%", or in a sentence "10.0% slower". Against the reference it is a ratio: "1.75× PyTorch's time".
"""

import math
from collections.abc import Iterable
from datetime import datetime

import polars as pl

from speedstats.history.frames import Row

_SCALES = {  # each with the value from which it is used, its size and its name
    "ms": ((120_000, 60_000, "min"), (1000, 1000, "s"), (1, 1, "ms"), (1e-3, 1e-3, "µs"), (0, 1e-6, "ns")),
    "B": ((2**30, 2**30, "GiB"), (2**20, 2**20, "MiB"), (2**10, 2**10, "KiB"), (0, 1, "B")),
}
_DOWN_AND_UP = {"B": ("smaller", "larger"), None: ("better", "worse")}  # an average of several units has none


def scale_for(value: float, unit: str) -> tuple[float, str]:
    """Choose the multiple of `unit` that suits a value, and return its size and its name."""
    suitable = ((size, name) for least, size, name in _SCALES.get(unit, ()) if abs(value) >= least)
    return next(suitable, (1, unit))


def in_own_unit(rows: pl.DataFrame, *columns: str) -> tuple[pl.DataFrame, str]:
    """Convert one benchmark's `columns` to a unit that suits the first, or to the rate that was printed."""
    if rate := rows["rate"][0]:
        return rows.with_columns((1000 / pl.col(name)).alias(name) for name in columns), rate
    size, unit = scale_for(rows.select(pl.median(columns[0]).fill_null(1)).item(), rows["unit"][0])
    return rows.with_columns(pl.col(columns) / size), unit


def figure_of(row: Row, column: str) -> str:
    """Write one figure of a row with its unit. A time that was printed as a rate is shown as that rate."""
    value, unit = row[column], row["unit"]
    if value is None:
        return "–"
    if row["rate"] and value:
        value, unit = 1000 / value, row["rate"]
    size, name = scale_for(value, unit)
    value /= size
    if unit != "ms" and size == 1 and (math.isclose(value, round(value)) or value >= 1000):
        return f"{value:,.0f} {name}".strip()
    if 0 < value < 0.1 and unit not in _SCALES:
        return f"{value:.3g} {name}".strip()
    decimals = 1 if value >= 20 else 2 if value >= 2 else 3
    return f"{value:.{decimals}f} {name}".strip()


def from_to(row: Row, before: str = "before", after: str = "after") -> str:
    return f"{figure_of(row, before)} → {figure_of(row, after)}"


def shown_pct(pct: float, rate: str | None) -> float:
    """Convert a stored change to that of the figure as it is shown: a rate falls as its time rises."""
    return 100 * (100 / (100 + pct) - 1) if rate and pct > -100 else pct


def change_of(row: Row, column: str = "change_pct") -> str:
    """Write a row's change with its sign, such as "+9.7%"."""
    return "–" if row[column] is None else signed(shown_pct(row[column], row["rate"]))


def signed(pct: float) -> str:
    if math.isinf(pct):
        return "from zero"
    if -100 < pct < -99.9:  # rounding must not turn a small figure into none
        return f"−{min(-pct, 99.99):.2f}%"
    size = f"{pct:,.0f}%" if pct >= 99.95 else f"{abs(pct):.1f}%"
    return size if size == "0.0%" else f"{'+' if pct > 0 else '−'}{size}"


def is_time(row: Row) -> bool:
    """Tell whether a row's benchmark is a time of which less is better, so that it gets slower and faster."""
    return bool(row["unit"] == "ms" and row.get("worse") != -1)


def direction(row: Row, *, is_worse: bool) -> str:
    """Choose between "slower" and "faster" for a time, and between "worse" and "better" for the rest."""
    return (("faster", "slower") if is_time(row) else ("better", "worse"))[is_worse]


def moved(row: Row) -> str:
    """Write a row's change for a sentence, such as "9.7% slower", "12.0% larger" or "up from zero"."""
    pct = row["change_pct"]
    if pct is None or math.isinf(pct):
        return "up from zero"
    if pct <= -100:
        return "down to zero"
    if (size := change_of(row).lstrip("+−")) == "0.0%":
        return "unchanged"
    if row["unit"] == "ms":
        return f"{size} {direction(row, is_worse=pct * (row.get('worse') or 1) > 0)}"
    return f"{size} {_DOWN_AND_UP.get(row['unit'], ('lower', 'higher'))[pct > 0]}"


def time_ratio(speed: float | None) -> str:
    """Write a relative speed as the subject's time over the reference's, such as "1.75×" for 0.57."""
    return f"{1 / speed:,.{2 if speed <= 10 else 3}f}×" if speed else "–"


def against(speed: float, reference: str | None = None) -> str:
    """Write a relative speed for a sentence: "1.75× PyTorch's time", or with no name "1.75× the time"."""
    whose = f"{reference}'s" if reference else "the"
    return f"{time_ratio(speed)} {whose} time"


def day(moment: datetime | None) -> str:
    return "date unknown" if moment is None else f"{moment:%Y-%m-%d}"


def on_day(moment: datetime | None) -> str:
    """Write " on 2023-01-31" to follow a verb, or nothing if the date is unknown."""
    return "" if moment is None else f" on {day(moment)}"


def listed(items: Iterable[str], most: int = 4, last: str = "and") -> str:
    """Write "a, b and c", or "a, b and 7 more". Items that look like lists are set apart by semicolons."""
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    if len(names) < 2:
        return "".join(names)
    if any(", " in name or " and " in name for name in names):
        return f"{'; '.join(names[:-1])}; {last} {names[-1]}"
    return f"{', '.join(names[:-1])} {last} {names[-1]}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
