"""The short words of charts and headline figures."""

import polars as pl

from speedstats.answers.course import RECENT
from speedstats.answers.headlines import Since
from speedstats.answers.names import MODES, reference_name, subject_name
from speedstats.answers.quantities import capitalised, listed
from speedstats.answers.selection import Selection
from speedstats.history.frames import History

SINCE = {
    Since.RECENTLY: f"Last {RECENT.days} days",
    Since.START: "In this period",
    Since.PATCH_BEFORE: "Latest change",
}


def overview_title(history: History) -> str:
    if history.has_reference:
        return f"{subject_name(history)} against {reference_name(history)}"
    return history.repo


def value_name(benchmarks: pl.DataFrame) -> str:
    """What the figures of rows of `History.benchmarks` are, in a word."""
    kinds = benchmarks.select(
        pl.when(pl.col("rate").is_null()).then("metric").otherwise(pl.lit("rate"))
    ).to_series()
    return "Measured" if kinds.n_unique() > 1 else "Latency" if kinds[0] == "time" else capitalised(kinds[0])


def measure_of(history: History, benchmarks: pl.DataFrame, show: str) -> str:
    """The title of a trend: what is drawn, and which way is better."""
    if show == "Relative speed":
        return f"Speed relative to {reference_name(history)}, higher is better"
    if show == "Throughput":
        return "Images per second, higher is better"
    ways = benchmarks.select(pl.col("worse") * pl.when(pl.col("rate").is_null()).then(1).otherwise(-1))[
        "worse"
    ]
    way = {1: ", lower is better", -1: ", higher is better"}.get(ways[0], "") if ways.n_unique() == 1 else ""
    units = benchmarks.select(pl.coalesce("rate", "unit").unique()).to_series()
    name = value_name(benchmarks).replace("Measured", "Each in its own unit")
    is_unsaid = len(units) == 1 and units[0] not in ("ms", "B", "", benchmarks["metric"][0])
    return name + f" in {units[0]}" * is_unsaid + way


def filters_told(selection: Selection) -> dict[str, str]:
    """Each filter that is set, by its name in an address."""
    since, until = selection.since, selection.until
    told = {
        "model": listed(selection.models),
        "mode": listed(MODES[mode] for mode in selection.modes),
        "batch": selection.batch_sizes and f"batch {listed(map(str, selection.batch_sizes), 8)}",
        "benchmark": listed(selection.families),
        "search": selection.search and f"“{selection.search}”",
        "runner": selection.runners and f"on {listed(selection.runners)}",
        "first_pr": selection.first_pr and f"from PR {selection.first_pr}",
        "last_pr": selection.last_pr and f"to PR {selection.last_pr}",
        "dates": since and (f"{since} to {until}" if until else f"since {since}"),
    }
    return {name: str(words) for name, words in told.items() if words}
