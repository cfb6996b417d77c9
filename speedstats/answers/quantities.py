"""Numbers, dates and lists as a person writes them. Everything here gives plain text."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta

from ingest.text import counted
from speedstats.history.frames import Row

_SCALES = {  # each with the value from which it is used, its size and its name
    "ms": ((120_000, 60_000, "min"), (1000, 1000, "s"), (1, 1, "ms"), (1e-3, 1e-3, "µs"), (0, 1e-6, "ns")),
    "B": ((2**30, 2**30, "GiB"), (2**20, 2**20, "MiB"), (2**10, 2**10, "KiB"), (0, 1, "B")),
}
_WAYS = {"ms": ("faster", "slower"), "B": ("smaller", "larger")}
_SPANS = (
    ("year", 365.25 * 86_400),
    ("month", 30.4 * 86_400),
    ("day", 86_400),
    ("hour", 3600),
    ("minute", 60),
)


def scale_for(value: float, unit: str) -> tuple[float, str]:
    """The multiple of `unit` that suits a value: its size and its name."""
    return next(
        ((size, name) for least, size, name in _SCALES.get(unit, ()) if abs(value) >= least), (1, unit)
    )


def quantity(value: float | None, unit: str, rate: str | None = None) -> str:
    """A time that was printed as a `rate` is shown as one."""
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
    """For a row that has its benchmark's `unit` and `rate`."""
    return quantity(row[column], row["unit"], row["rate"])


def from_to(row: Row, before: str = "before", after: str = "after") -> str:
    return f"{figure_of(row, before)} → {figure_of(row, after)}"


def shown_pct(pct: float, rate: str | None) -> float:
    """A change of the figure as it is shown: a rate falls as its time rises."""
    return 100 * (100 / (100 + pct) - 1) if rate and pct > -100 else pct


def change_of(row: Row, column: str = "change_pct") -> str:
    """For a row that has its benchmark's `rate`."""
    return signed(None if row[column] is None else shown_pct(row[column], row["rate"]))


def extent(row: Row) -> str:
    """How far a row's figure moved, whichever way: "9.7%", or from twofold on "2.5×"."""
    factor = 1 + row["change_pct"] / 100
    if factor > 0 and max(factor, 1 / factor) >= 2:
        return f"{max(factor, 1 / factor):,.1f}×"
    return f"{abs(shown_pct(row['change_pct'], row['rate'])):.1f}%"


def moved(row: Row) -> str:
    """What a row's benchmark is now: "9.7% slower" for a time or a rate, else "larger" or "higher"."""
    pct = row["change_pct"]
    if pct is None or math.isinf(pct):
        return "up from zero"
    if pct <= -100:
        return "down to zero"
    return f"{extent(row)} {_WAYS.get(row['unit'], ('lower', 'higher'))[pct > 0]}"


def against(speed: float, reference: str | None = None) -> str:
    """A relative speed, such as "9% slower than PyTorch" for 0.91."""
    gap = 100 * abs(speed - 1)
    size = f"{speed:,.1f}×" if speed >= 2 else f"{gap:.{int(gap < 1)}f}%"
    return f"{size} {'slower' if speed < 1 else 'faster'}{f' than {reference}' if reference else ''}"


def against_range(low: float, high: float, reference: str | None = None) -> str:
    """Relative speeds that are all behind, such as "9% to 21% slower"."""
    least, most = against(high), against(low, reference)
    return most if most.startswith(least) else f"{least.split()[0]} to {most}"


def ratio(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def signed(pct: float | None) -> str:
    if pct is not None and math.isinf(pct):
        return "from zero"
    return "–" if pct is None else f"{round(pct, 1) + 0:+.1f}%".replace("-", "−")


def day(moment: datetime | None) -> str:
    return "date unknown" if moment is None else f"{moment:%Y-%m-%d}"


def on_day(moment: datetime | None) -> str:
    """To follow a verb; nothing if the date is unknown."""
    return "" if moment is None else f" on {day(moment)}"


def span(length: timedelta) -> str:
    seconds = length.total_seconds()
    for name, size in _SPANS:
        if seconds >= 1.5 * size:
            return counted(round(seconds / size), name)
    return "a minute"


def listed(items: Iterable[str], most: int = 4) -> str:
    """ "a, b and c", or "a, b and 7 more". Names with commas are set apart by semicolons."""
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    if any(", " in name for name in names):
        return "; ".join(names[:-1]) + "; and " + names[-1] if len(names) > 2 else " and ".join(names)
    return ", ".join(names[:-1]) + " and " + names[-1] if len(names) > 1 else "".join(names)


def agreeing(number: int, noun: str, one: str = "is", several: str = "are") -> str:
    """A count with its verb, such as "3 benchmarks are"."""
    return f"{counted(number, noun)} {one if number == 1 else several}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
