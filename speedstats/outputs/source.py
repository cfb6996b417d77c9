"""Whose data a page shows, how fresh it is, and whether it is real and whole."""

from datetime import UTC, datetime

import humanize
import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.names import label_of
from speedstats.answers.quantities import day, listed
from speedstats.history.frames import History
from speedstats.outputs.elements import callout, element, tag

_ORIGINS = {
    "sample": "Real runs from five pull requests. `speedstats ingest` gets the whole history.",
    "simulated": "Nothing here was measured, and none of these pull requests exists.",
}


def source_line(history: History, *, live: bool = True) -> Markup:
    """Say whose data this is. The line's `data-source` is the subtitle of every chart that is saved."""
    source, label = history.source, label_of(history)
    commits = history.runs.filter(pl.col("on_branch"))["commit"].n_unique()
    pulls = history.runs.filter(~pl.col("on_branch"))["patch"].n_unique()
    measured = [counted(count, noun) for count, noun in ((pulls, "PR"), (commits, "commit")) if count]
    facts = [history.repo, " of ".join(filter(None, [counted(len(history.runs), "run"), listed(measured)]))]
    if history.newest_at:
        facts.append(f"up to {day(history.newest_at)}")
    if not live:
        facts.append(f"saved {day(datetime.now(UTC))}")
    elif source.fetched_at:
        facts.append(f"last fetched {humanize.naturaltime(datetime.now(UTC) - source.fetched_at)}")
    origin = element("span", f" · {_ORIGINS[source.origin]}", look="minor") if label else ""
    line = element(
        "p",
        tag(label, "warn") if label else "",
        " · ".join(facts),
        origin,
        look="source quiet",
        data_source=" · ".join(filter(None, [label, history.repo])),
    )
    return line + (
        callout(f"This history is incomplete. {source.problem or ''}", "warn")
        if source.complete is False
        else ""
    )
