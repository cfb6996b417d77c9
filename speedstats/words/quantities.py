"""Numbers, dates and lists as a person writes them. Everything here gives plain text."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from ingest.text import counted
from speedstats.history.frames import Row

_SCALES = {  # each with the value from which it is used, its size and its name
    "ms": ((120_000, 60_000, "min"), (1000, 1000, "s"), (1, 1, "ms"), (1e-3, 1e-3, "µs"), (0, 1e-6, "ns")),
    "B": ((2**30, 2**30, "GiB"), (2**20, 2**20, "MiB"), (2**10, 2**10, "KiB"), (0, 1, "B")),
}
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
    if unit != "ms" and size == 1 and (value.is_integer() or value >= 1000):
        return f"{value:,.0f} {name}".strip()
    if 0 < value < 0.1 and unit not in _SCALES:
        return f"{value:.3g} {name}".strip()
    return f"{value:.{1 if value >= 20 else 2 if value >= 2 else 3}f} {name}".strip()


def figure_of(row: Row, column: str) -> str:
    """For a row that has its benchmark's `unit` and `rate`."""
    return quantity(row[column], row["unit"], row["rate"])


def ratio(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def signed(pct: float | None) -> str:
    return "–" if pct is None else f"{round(pct, 1) + 0:+.1f}%".replace("-", "−")


def between(low: float, high: float) -> str:
    """A range of relative speeds."""
    return f"{low:.2f}" if f"{low:.2f}" == f"{high:.2f}" else f"{low:.2f} to {high:.2f}"


def day(moment: datetime | None) -> str:
    return "date unknown" if moment is None else f"{moment:%Y-%m-%d}"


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


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
