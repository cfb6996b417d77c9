"""The headings, labels and asides of the report, the digest, the issue and the release notes."""

from datetime import datetime

from ingest.text import counted
from speedstats.answers.moves import Topic
from speedstats.answers.names import label_of, reference_name
from speedstats.answers.quantities import capitalised, day, on_day
from speedstats.history.frames import History

CHANGES, SLOWER, HEALTH = "Changes of the main line", "Slower as they stand", "New health problems"
SECTIONS = {Topic.IMPROVEMENT: "Improvements", Topic.REGRESSION: "Regressions", Topic.DRIFT: "Drifts"}
STEP_COLUMNS = ("Benchmark", "Before", "After", "Change")
OPEN, CHARTS, THE_RUN = "Open", "Charts", "The run"


def verdict_columns(history: History, with_reference: bool) -> list[str]:
    reference = reference_name(history)
    beside = [f"{capitalised(reference)}'s change", f"Against {reference}"] if with_reference else []
    return ["Benchmark", "Verdict", "Baseline", "Now", "Change", "Usual noise", *beside]


def comparison_columns(history: History) -> list[str]:
    beside = [f"Against {reference_name(history)} {when}" for when in ("before", "after")]
    return [*STEP_COLUMNS, *(beside if history.has_reference else [])]


def more_benchmarks(count: int, *, after_some: bool, changed: int = 0, own_run: bool = False) -> str:
    """What a folded table holds."""
    text = counted(count, "more benchmark" if after_some else "benchmark")
    if own_run:
        return f"{text} in its own run"
    return f"{text}, {changed:,} of them changed" if changed else text


def did_not_fit(count: int) -> str:
    return f"{count:,} more did not fit."


def caveats(history: History) -> str:
    """What must be said of the data wherever it goes."""
    said = [f"{label}."] if (label := label_of(history)) else []
    if history.source.complete is False:
        said.append("The stored history is incomplete, so this may be out of date.")
    return " ".join(said)


def tell_incomplete(history: History) -> str:
    return f"The history is incomplete. {history.source.problem or ''}".strip()


def digest_title(history: History, since: datetime) -> str:
    label = f" ({label_of(history)})" if label_of(history) else ""
    return f"{history.repo}{label}, since {day(since)}"


def no_news(history: History) -> str:
    if history.runs.is_empty():
        return "No news, as no run is stored."
    return f"No news. The latest run was{on_day(history.newest_at) or ' not dated'}."
