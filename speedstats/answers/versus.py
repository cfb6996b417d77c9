"""Where the subject stands against the reference, now and in the past."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.history.coverage import is_recent
from speedstats.history.frames import History

_SPELL = 25  # merges: on a long main line, a shorter time behind is not worth telling

_speed = pl.col("relative_speed")


@dataclass(frozen=True)
class Spell:
    """The time in which a family was behind, though it is no longer."""

    family: str
    patches: list[str]
    first: datetime | None
    last: datetime | None
    low: float
    speeds: list[float]  # of those patches' runs, the slowest first
    now: float | None  # None if it is no longer measured


@dataclass(frozen=True)
class Position:
    measured: int  # families
    behind: pl.DataFrame  # each `family` with its latest `patch` and `relative_speed`, the slowest first
    was_behind: list[Spell]  # the deepest first


def position(history: History, rows: pl.DataFrame) -> Position | None:
    """From `rows` of the measurements; None if none has a reference."""
    if not history.is_short and rows["merge"].count():  # levels are smooth, and yet follow a step at once
        rows = rows.drop_nulls("merge").with_columns(
            relative_speed=pl.col("reference_level") / pl.col("level")
        )
    rows = rows.select("benchmark", "patch", "place", "placed_at", _speed).drop_nulls("relative_speed")
    if rows.is_empty():
        return None
    rows = with_facts(history, rows, "family")
    points = rows.group_by("family", "patch").agg(_speed.median(), pl.max("place", "placed_at"))
    points = points.sort("place", "family")
    now = points.group_by("family", maintain_order=True).last().filter(is_recent())
    behind = now.filter(_speed < 1).sort("relative_speed")
    past = points.filter(_speed < 1).join(behind, on="family", how="anti", maintain_order="left")
    speeds = rows.join(past, on=["family", "patch"], how="semi").group_by("family").agg(speeds=_speed.sort())
    spells = (
        past.group_by("family")
        .agg(
            patches="patch",
            low=_speed.min(),
            depth=(1 - _speed).sum(),
            first=pl.min("placed_at"),
            last=pl.max("placed_at"),
        )
        .filter(history.is_short | (pl.col("patches").list.len() >= _SPELL))
        .join(speeds, on="family")
        .join(now.select("family", now=_speed), on="family", how="left")
        .sort("depth", "family", descending=True)
    )
    return Position(len(now), behind, [Spell(**row) for row in spells.drop("depth").iter_rows(named=True)])
