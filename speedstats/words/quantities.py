"""Numbers, dates and lists as a person writes them. Everything here gives plain text."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from ingest.text import counted

NO_RUNNER = "unnamed runner"
MODES = {"single": "Single GPU", "ddp": "DDP"}
VERDICTS = {
    "regressed": "slower",
    "improved": "faster",
    "suspect": "run again",
    "environment": "machine",
    "unchanged": "unchanged",
    "no_baseline": "no baseline",
}

_UNITS = ((60_000.0, "min"), (1000.0, "s"), (1.0, "ms"), (1e-3, "µs"), (1e-6, "ns"))
_SPANS = (
    ("year", 365.25 * 86_400),
    ("month", 30.4 * 86_400),
    ("day", 86_400),
    ("hour", 3600),
    ("minute", 60),
)


def unit_for(ms: float) -> tuple[float, str]:
    """The unit that suits a time: how many milliseconds it has, and its name."""
    return next((unit for unit in _UNITS if ms >= unit[0] * (2 if unit[1] == "min" else 1)), _UNITS[-1])


def duration(ms: float | None) -> str:
    if ms is None:
        return "–"
    size, name = unit_for(ms)
    value = ms / size
    return f"{value:.{1 if value >= 20 else 2 if value >= 2 else 3}f} {name}"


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


def listed_prs(prs: Iterable[int], most: int = 4) -> str:
    return listed((f"#{pr}" for pr in prs), most)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
