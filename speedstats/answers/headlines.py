"""Where things stand and where they came from: a row for each benchmark, and a few figures for them all."""

from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

from speedstats.answers.course import RECENT, has_line, landed, slices, still_measured
from speedstats.answers.facts import with_facts
from speedstats.answers.inbox import Finding, still_open
from speedstats.answers.moves import Topic
from speedstats.answers.selection import Selection
from speedstats.history.frames import SERIES, SLOWER, History, Kind

_SLICES = 36  # of a trend
_speed = pl.col("reference_level") / pl.col("level")


class Since(Enum):
    """What a recent change is measured from."""

    RECENTLY = auto()
    START = auto()  # of the chosen period, or of a history that is young or undated
    PATCH_BEFORE = auto()


@dataclass(frozen=True)
class Figure:
    now: float
    trend: list[float]  # the oldest first


@dataclass(frozen=True)
class Headlines:
    # A row for each family: its latest point, `relative_speed`, recent `change_pct`, `trend`, whether
    # a change or drift of the code has `confirmed` that, and whether it is still `measured`.
    benchmarks: pl.DataFrame
    since: Since
    can_confirm: bool  # there are merges enough for a step to be found
    speed: Figure | None  # the geometric mean of the relative speeds
    behind: Figure | None
    cost: Figure  # the mean recent change in per cent, where higher is worse
    regressions: Figure  # open ones
    drifts: int  # and these
    slower: Figure  # open findings now, and in the trend all patches that were slower


def headlines(
    history: History, selection: Selection, course: pl.DataFrame, found: list[Finding]
) -> Headlines:
    """For a `course` that is not empty."""
    rows = _with_moves(history, landed(course))
    since, is_lately = _lately(history, selection, rows)
    rows = rows.with_columns(slices(rows, _SLICES), lately=is_lately)
    sliced = rows.group_by("family", "slice", maintain_order=True).agg(
        pl.last("level"), speed=_speed.last(), cost=(pl.col("move") * pl.col("worse")).fill_nan(0).sum()
    )
    benchmarks = _benchmarks(history, rows, sliced)
    current = benchmarks.filter("measured")
    lasting = still_open(found, Topic.REGRESSION)
    return Headlines(
        benchmarks,
        since,
        has_line(history),
        *_against_reference(current, sliced),
        cost=_cost(current, sliced),
        regressions=Figure(len(lasting), _regressions(history, rows, found)),
        drifts=len(still_open(found, Topic.DRIFT)),
        slower=Figure(len(still_open(found, Topic.SLOWER)), _slower(history, selection)),
    )


def _with_moves(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Add `move`: the logarithm of the level against the one before. A step of the machine is none."""
    machine = history.changes.filter(kind=Kind.ENVIRONMENT).select(*SERIES, step="merge", machine=True)
    rows = rows.join(
        machine.unique(), on=[*SERIES, "step"], how="left", nulls_equal=True, maintain_order="left"
    )
    before = pl.col("level").shift().over(SERIES)
    excused = pl.col("machine") & pl.col("step").ne_missing(pl.col("step").shift().over(SERIES))
    move = pl.when(excused | (pl.col("level") == before)).then(0).otherwise((pl.col("level") / before).log())
    move = move.fill_null(0).replace([float("inf"), float("-inf")], float("nan"))  # from or to zero
    return with_facts(history, rows.with_columns(move=move), "worse")


def _lately(history: History, selection: Selection, rows: pl.DataFrame) -> tuple[Since, pl.Expr]:
    if not has_line(history):
        return Since.PATCH_BEFORE, pl.col("place") == pl.max("place").over("family")
    times = rows["placed_at"]
    if selection.since or selection.first_pr or times.has_nulls() or times[-1] - times[0] < RECENT:
        return Since.START, pl.lit(True)
    return Since.RECENTLY, pl.col("placed_at") > times[-1] - RECENT


def _benchmarks(history: History, rows: pl.DataFrame, sliced: pl.DataFrame) -> pl.DataFrame:
    lately = rows.filter("lately")
    code = pl.col("kind") != Kind.ENVIRONMENT
    moves = pl.concat(
        [
            history.changes.filter(code).select(*SERIES, "merge"),
            history.drifts.filter(code).select(*SERIES, merge="last_merge"),
        ]
    )
    confirmed = (
        lately.group_by("family", *SERIES)
        .agg(first=pl.min("merge"), last=pl.max("merge"))
        .join(moves, on=SERIES, nulls_equal=True)
        .filter(pl.col("merge").is_between("first", "last"))["family"]
    )
    change = pl.when(pl.len() > 1, pl.col("lately").any()).then(
        100 * (pl.col("move").filter("lately").sum().exp() - 1)
    )
    latest = rows.group_by("family", maintain_order=True).agg(
        pl.last(*SERIES, "patch", "placed_at", "level", "reference_level", "noise_pct"),
        change_pct=change.fill_nan(None),
    )
    latest = latest.join(sliced.group_by("family").agg(trend="level"), on="family", maintain_order="left")
    return with_facts(history, latest, "metric", "unit", "rate", "worse").with_columns(
        relative_speed=_speed,
        measured=still_measured(history),
        confirmed=pl.col("family").is_in(confirmed.to_list()),
    )


def _against_reference(current: pl.DataFrame, sliced: pl.DataFrame) -> tuple[Figure | None, Figure | None]:
    if not current["relative_speed"].count():
        return None, None
    # A benchmark that is away for a while keeps its last speed, or the trend would jump with each outage.
    grid = (
        sliced.select(pl.col("slice").unique().sort())
        .join(current.select("family"), how="cross", maintain_order="left")
        .join(sliced, on=["slice", "family"], how="left", maintain_order="left")
        .with_columns(pl.col("speed").forward_fill().over("family"))
        .drop_nulls("speed")
        .group_by("slice", maintain_order=True)
        .agg(pl.col("speed").log().mean().exp(), behind=(pl.col("speed") < 1).sum())
    )
    return Figure(grid["speed"][-1], grid["speed"].to_list()), Figure(
        grid["behind"][-1], grid["behind"].to_list()
    )


def _cost(current: pl.DataFrame, sliced: pl.DataFrame) -> Figure:
    mean = ((1 + pl.col("change_pct") / 100).log() * pl.col("worse")).mean()
    now = current.select(100 * (mean.fill_null(0).exp() - 1)).item()
    return Figure(
        now, sliced.group_by("slice").agg(pl.mean("cost")).sort("slice")["cost"].cum_sum().to_list()
    )


def _regressions(history: History, rows: pl.DataFrame, found: list[Finding]) -> list[float]:
    """How many were open at the end of each slice. One that a note has settled never counts."""
    merges = dict(history.patches.select("patch", "merge").drop_nulls().iter_rows())
    spans = [
        (merges[f.patch], float("inf") if f.is_open else merges.get(f.recovered_by, 0))
        for f in found
        if f.kind == Topic.REGRESSION
    ]
    ends = rows.group_by("slice").agg(pl.max("merge")).sort("slice")["merge"].drop_nulls()
    return [sum(start <= end < stop for start, stop in spans) for end in ends]


def _slower(history: History, selection: Selection) -> list[float]:
    runs = with_facts(history, selection.runs(history).unique("patch", keep="last"), "standing")
    counts = runs.group_by(slices(runs, _SLICES)).agg(slower=pl.col("standing").is_in(SLOWER).sum())
    by_slice = dict(counts.iter_rows())
    return [by_slice.get(index, 0) for index in range(_SLICES)]
