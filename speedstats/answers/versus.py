"""Where the subject is slower than the reference, and where it once was."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from speedstats.answers.levels import runs_of
from speedstats.answers.names import describe_families, named, patch_list, reference_name, with_kinds
from speedstats.answers.quantities import against, against_range, day, time_ratio
from speedstats.answers.summary import Summary
from speedstats.history.frames import History

_LEAST_MERGES = 25  # in a long history, a shorter time behind is not worth telling
_MOST_EARLIER = 2


@dataclass(frozen=True)
class Lag:
    """A sentence on some benchmarks that are behind the reference, or were."""

    text: str
    families: list[str]
    is_current: bool


def lags(history: History, summary: Summary) -> Iterator[Lag]:
    """Tell what is behind at the end of a summary's period, the slowest first, and then what was earlier."""
    if summary.speed is None:
        return
    reference = reference_name(history)
    kinds = with_kinds(history.benchmarks).select("benchmark", group="kind")
    for group in summary.behind.join(kinds, on="benchmark", maintain_order="left").partition_by("group"):
        families, speeds = group["family"].to_list(), group["relative_speed_after"]
        how = against_range(speeds[0], speeds[-1], reference)
        text = f"{describe_families(history, families)} takes {how}, as of {named(group['patch'][0])}."
        yield Lag(text, families, is_current=True)

    for row in _earlier(history, summary).head(_MOST_EARLIER).iter_rows(named=True):
        if history.is_short or not row["first"]:
            how = f"{against_range(row['low'], row['high'], reference)} on {patch_list(row['patches'])}"
        else:
            how = f"up to {against(row['low'], reference)} between {day(row['first'])} and {day(row['last'])}"
        today = f"As of {named(row['patch'])} it takes {time_ratio(row['relative_speed_after'])}."
        families = [row["family"]]
        yield Lag(f"{describe_families(history, families)} took {how}. {today}", families, is_current=False)


def _earlier(history: History, summary: Summary) -> pl.DataFrame:
    """Find the benchmarks that were behind within the period and end ahead, the worst time behind first."""
    ahead, speed = summary.rows.filter(pl.col("relative_speed_after") >= 1), pl.col("speed")
    levels = runs_of(history, ahead["series"], summary.period).with_columns(
        speed=pl.col("reference_level") / pl.col("level")
    )
    behind = levels.select("series", "merge", "patch", "placed_at", "speed").filter(
        (pl.col("merge") != pl.col("merge").shift(-1)).fill_null(True), speed < 1
    )
    spells = behind.group_by("series").agg(
        patches="patch", low=speed.min(), high=speed.max(), depth=(1 - speed).sum(),
        first=pl.min("placed_at"), last=pl.max("placed_at"),
    )  # fmt: skip
    spells = spells.filter(history.is_short | (pl.col("patches").list.len() >= _LEAST_MERGES))
    return spells.join(ahead, on="series").sort("depth", "series", descending=True)
