"""Where the subject stands against the reference, now and in the past."""

from dataclasses import dataclass

import polars as pl

from ingest.text import counted
from speedstats.history.frames import History
from speedstats.history.coverage import is_recent
from speedstats.words.names import describe, families_of
from speedstats.words.quantities import between, day, listed_prs

_SMOOTHING = 25  # points of a long main line
_MOST_SENTENCES = 3

_speed = pl.col("relative_speed")


@dataclass(frozen=True)
class Claim:
    text: str
    families: list[str]  # its evidence


@dataclass(frozen=True)
class Position:
    headline: str
    behind: list[Claim]
    was_behind: list[Claim]


def position(history: History, rows: pl.DataFrame) -> Position | None:
    """From `rows` of the comparisons; None if none has a reference."""
    rows = rows.select("family", "pr", "place", "placed_at", "merge", "relative_speed").drop_nulls(
        "relative_speed"
    )
    if rows.is_empty():
        return None
    points = _points(history, rows)
    now = points.group_by("family", maintain_order=True).last().filter(is_recent())
    lagging = now.filter(_speed < 1).sort("relative_speed")
    count = counted(len(now), "benchmark")
    headline = (
        f"{history.subject} is behind {history.reference} in {len(lagging)} of {count}."
        if len(lagging)
        else f"{history.subject} is level with or ahead of {history.reference} in {count}."
    )
    past = points.filter(_speed < 1).join(lagging, on="family", how="anti")
    return Position(headline, _behind(history, lagging), _was_behind(history, past, rows, now))


def _points(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """A relative speed for each family and PR in order: its runs' median, or the smoothed main line."""
    if not history.is_short and rows["merge"].is_not_null().any():
        rows = rows.drop_nulls("merge")
    points = (
        rows.group_by("family", "pr")
        .agg(pl.median("relative_speed"), pl.max("place", "placed_at"))
        .sort("place", "family")
    )
    if history.is_short:
        return points
    smooth = _speed.rolling_median(_SMOOTHING, min_samples=1).over("family")
    settled = (
        pl.int_range(pl.len()).over("family") >= pl.min_horizontal(_SMOOTHING, pl.len().over("family")) - 1
    )
    return points.with_columns(smooth).filter(settled)


def _behind(history: History, lagging: pl.DataFrame) -> list[Claim]:
    kinds = lagging.join(
        families_of(history.benchmarks).select("family", "kind"), on="family", maintain_order="left"
    )
    claims = []
    for group in kinds.partition_by("kind")[: 2 * _MOST_SENTENCES]:
        speeds = between(group["relative_speed"][0], group["relative_speed"][-1])
        when = f"on #{group['pr'][0]}" if history.is_short else f"over the last {_SMOOTHING} merges"
        claims.append(_claim(history, group["family"].to_list(), f"is behind: {speeds} of its speed {when}."))
    return claims


def _was_behind(history: History, past: pl.DataFrame, rows: pl.DataFrame, now: pl.DataFrame) -> list[Claim]:
    spells = (
        past.group_by("family")
        .agg(
            "pr",
            low=_speed.min(),
            depth=(1 - _speed).sum(),
            first=pl.min("placed_at"),
            last=pl.max("placed_at"),
        )
        .filter(history.is_short | (pl.col("pr").list.len() >= _SMOOTHING))
        .join(now.select("family", now="relative_speed"), on="family", how="left")
        .sort("depth", "family", descending=True)
    )
    claims = []
    for spell in spells.head(_MOST_SENTENCES - 1).iter_rows(named=True):
        if history.is_short:
            speeds = rows.filter(pl.col("family") == spell["family"], pl.col("pr").is_in(spell["pr"]))[
                "relative_speed"
            ].sort()
            detail = (
                f"on {listed_prs(spell['pr'])} ({between(speeds[0], speeds[-1])} "
                f"in {counted(len(speeds), 'run')})"
            )
        else:
            detail = (
                f"for {len(spell['pr']):,} merges between {day(spell['first'])} and {day(spell['last'])} "
                f"(down to {spell['low']:.2f})"
            )
        today = "It is no longer measured." if spell["now"] is None else f"It is now at {spell['now']:.2f}."
        claims.append(_claim(history, [spell["family"]], f"was behind {detail}. {today}"))
    if rest := spells["family"].to_list()[_MOST_SENTENCES - 1 :]:
        claims.append(Claim(f"Also once behind, by less: {_names(history, rest)}.", rest))
    return claims


def _claim(history: History, families: list[str], predicate: str) -> Claim:
    return Claim(f"{_names(history, families)} {predicate}", families)


def _names(history: History, families: list[str]) -> str:
    return describe(history.benchmarks.filter(pl.col("family").is_in(families)))
