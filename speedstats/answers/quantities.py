"""Numbers, dates and lists as a person writes them. Everything here gives plain text.

One rule holds on every page and in every report. A change is a per cent of the figure as it is shown:
"+10.0%", or in a sentence "10.0% slower". Against the reference it is a ratio: "1.75× PyTorch's time".
"""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta

import polars as pl

from ingest.text import counted
from speedstats.history.frames import Row

_SCALES = {  # each with the value from which it is used, its size and its name
    "ms": ((120_000, 60_000, "min"), (1000, 1000, "s"), (1, 1, "ms"), (1e-3, 1e-3, "µs"), (0, 1e-6, "ns")),
    "B": ((2**30, 2**30, "GiB"), (2**20, 2**20, "MiB"), (2**10, 2**10, "KiB"), (0, 1, "B")),
}
_DIRECTIONS = {"ms": ("faster", "slower"), "B": ("smaller", "larger")}
_SPANS = (
    ("year", 365.25 * 86_400),
    ("month", 30.4 * 86_400),
    ("day", 86_400),
    ("hour", 3600),
    ("minute", 60),
)


def scale_for(value: float, unit: str) -> tuple[float, str]:
    """Choose the multiple of `unit` that suits a value, and return its size and its name."""
    return next(
        ((size, name) for least, size, name in _SCALES.get(unit, ()) if abs(value) >= least), (1, unit)
    )


def in_own_unit(rows: pl.DataFrame, *columns: str) -> tuple[pl.DataFrame, str]:
    """Convert one benchmark's `columns` to a unit that suits the first, or to the rate that was printed."""
    if rate := rows["rate"][0]:
        return rows.with_columns((1000 / pl.col(name)).alias(name) for name in columns), rate
    size, unit = scale_for(rows.select(pl.median(columns[0]).fill_null(1)).item(), rows["unit"][0])
    return rows.with_columns(pl.col(columns) / size), unit


def quantity(value: float | None, unit: str, rate: str | None = None) -> str:
    """Write a figure with its unit. A time that was printed as a `rate` is shown as one."""
    if value is None:
        return "–"
    if rate and value:
        value, unit = 1000 / value, rate
    size, name = scale_for(value, unit)
    value /= size
    if unit != "ms" and size == 1 and (math.isclose(value, round(value)) or value >= 1000):
        return f"{value:,.0f} {name}".strip()
    if 0 < value < 0.1 and unit not in _SCALES:
        return f"{value:.3g} {name}".strip()
    return f"{value:.{1 if value >= 20 else 2 if value >= 2 else 3}f} {name}".strip()


def figure_of(row: Row, column: str) -> str:
    """Write one figure of a row that has its benchmark's `unit` and `rate`."""
    return quantity(row[column], row["unit"], row["rate"])


def from_to(row: Row, before: str = "before", after: str = "after") -> str:
    return f"{figure_of(row, before)} → {figure_of(row, after)}"


def shown_pct(pct: float, rate: str | None) -> float:
    """Convert a stored change to that of the figure as it is shown: a rate falls as its time rises."""
    return 100 * (100 / (100 + pct) - 1) if rate and pct > -100 else pct


def change_of(row: Row, column: str = "change_pct") -> str:
    """Write the signed change of a row that has its benchmark's `rate`."""
    return signed(None if row[column] is None else shown_pct(row[column], row["rate"]))


def signed(pct: float | None) -> str:
    """Write a change with its sign, such as "+9.7%"."""
    if pct is None:
        return "–"
    if math.isinf(pct):
        return "from zero"
    size = _unsigned(pct)
    return size if size == "0.0%" else f"{'+' if pct > 0 else '−'}{size}"


def _unsigned(pct: float) -> str:
    if -100 < pct < -99.9:  # rounding must not turn a small figure into none
        return f"{min(-pct, 99.99):.2f}%"
    return f"{pct:,.0f}%" if pct >= 99.95 else f"{abs(pct):.1f}%"


def extent(row: Row) -> str:
    """Write how far a row's figure moved without saying which way, such as "9.7%"."""
    return _unsigned(shown_pct(row["change_pct"], row["rate"]))


def moved(row: Row) -> str:
    """Write a row's change for a sentence: "9.7% slower" for a time or a rate, else "larger" or "higher"."""
    pct = row["change_pct"]
    if pct is None or math.isinf(pct):
        return "up from zero"
    if pct <= -100:
        return "down to zero"
    unit = None if row.get("worse") == -1 else row["unit"]  # a time of which more is better is not "slower"
    direction = _DIRECTIONS.get(unit or "", ("lower", "higher"))[pct > 0]
    return "unchanged" if extent(row) == "0.0%" else f"{extent(row)} {direction}"


def time_ratio(speed: float | None) -> str:
    """Write a relative speed as the subject's time over the reference's, such as "1.75×" for 0.57."""
    return f"{1 / speed:,.{2 if speed <= 10 else 3}f}×" if speed else "–"


def against(speed: float, reference: str | None = None) -> str:
    """Write a relative speed for a sentence: "1.75× PyTorch's time", or with no name "1.75× the time"."""
    whose = f"{reference}'s" if reference else "the"
    return f"{time_ratio(speed)} {whose} time"


def against_range(low: float, high: float, reference: str | None = None) -> str:
    """Write a range of relative speeds, such as "1.10× to 1.27× the time"."""
    least, most = time_ratio(high), against(low, reference)
    return most if most.startswith(least) else f"{least} to {most}"


def day(moment: datetime | None) -> str:
    return "date unknown" if moment is None else f"{moment:%Y-%m-%d}"


def on_day(moment: datetime | None) -> str:
    """Write " on 2023-01-31" to follow a verb, or nothing if the date is unknown."""
    return "" if moment is None else f" on {day(moment)}"


def span(length: timedelta) -> str:
    seconds = length.total_seconds()
    for name, size in _SPANS:
        if seconds >= 1.5 * size:
            return counted(round(seconds / size), name)
    return "a minute"


def listed(items: Iterable[str], most: int = 4) -> str:
    """Write "a, b and c", or "a, b and 7 more". Names with commas are set apart by semicolons."""
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    if any(", " in name for name in names):
        return "; ".join(names[:-1]) + "; and " + names[-1] if len(names) > 2 else " and ".join(names)
    return ", ".join(names[:-1]) + " and " + names[-1] if len(names) > 1 else "".join(names)


def agreeing(number: int, noun: str, one: str = "is", several: str = "are") -> str:
    """Write a count with its verb, such as "3 benchmarks are"."""
    return f"{counted(number, noun)} {one if number == 1 else several}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
