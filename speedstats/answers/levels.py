"""The level of each benchmark along the default branch, from which every page takes its figures.

A series is one benchmark on one runner, under the name that a reader knows: its `family`. Its level at a
merge is that of its last run up to there, and its change between two merges is the ratio of those levels.
"""

from dataclasses import dataclass

import polars as pl

from speedstats.answers.facts import is_stale, once_per_history, retired_families, with_facts
from speedstats.answers.names import NO_RUNNER, address, patch_address
from speedstats.answers.selection import Selection
from speedstats.history.frames import SERIES, History, Kind, Row

_FEWEST_MERGES = 10  # with fewer measured, there are no levels, and each merge's last run stands in
_EVIDENCE_RUNS = 30  # shown on each side of a finding
_PER_SERIES = 2**32  # a point's `key` is its series times this, plus the merge from which its level holds


@dataclass(frozen=True)
class Period:
    """The merges after `start`, up to and including `end`. By default, all."""

    start: int = -1
    end: int = 2**31 - 1


@dataclass(frozen=True)
class LevelIndex:
    """The runs of the default branch, sorted so that any level is one binary search away."""

    series: pl.DataFrame  # a row for each `runner` and `benchmark`, with its `family` and its `series` number
    points: pl.DataFrame  # a row for each measurement: `key`, `series`, `merge`, both levels, and its `row`
    numbers: dict[tuple[str | None, str], int]  # the series of each runner and benchmark, from 1 up
    # A row for each series that has runs with no level, as after a long pause: when it last ran so.
    without_level: pl.DataFrame


@once_per_history
def has_line(history: History) -> bool:
    """Tell whether enough merges were measured to tell a level from noise."""
    return history.runs["merge"].drop_nulls().n_unique() >= _FEWEST_MERGES


def _merge(history: History) -> pl.Expr:
    """Select the number of a row's merge. If nothing was ever merged, every run counts as one."""
    return pl.col("merge" if history.runs["merge"].count() else "place").alias("merge")


@once_per_history
def level_index(history: History) -> LevelIndex:
    own, theirs = ("level", "reference_level") if has_line(history) else ("value", "reference")
    columns = *SERIES, "place", "placed_at", "step", _merge(history)
    runs = history.measurements.select(columns, level=own, reference_level=theirs).with_row_index("row")
    points = runs.drop("placed_at").drop_nulls(["merge", "level"])
    names = with_facts(history, points.select(SERIES).unique(), "family")
    series = names.with_columns(series=pl.struct("family", "runner").rank("dense").cast(pl.Int64))
    points = points.join(series.drop("family"), on=SERIES, nulls_equal=True).drop(SERIES)
    points = points.sort(pl.col("series") * _PER_SERIES + pl.col("merge"), "place")

    # A step holds from its culprit on, even if this runner measured only a later merge.
    merge, step = pl.col("merge"), pl.col("step")
    follows_step = (pl.col("series") == pl.col("series").shift()) & (step > merge.shift())
    holds_from = pl.when(follows_step).then(pl.min_horizontal(step, merge)).otherwise(merge)
    key = pl.col("series") * _PER_SERIES + holds_from
    numbers = dict(zip(series.select(SERIES).rows(), series["series"], strict=True))
    without_level = (
        runs.filter(pl.col("level").is_null(), merge.is_not_null())
        .join(series, on=SERIES, nulls_equal=True)
        .group_by("series")
        .agg(pl.max("merge"), ran_at=pl.max("placed_at"))
    )
    return LevelIndex(
        series, points.with_columns(key=key).drop("place", "step").rechunk(), numbers, without_level
    )


def series_of(history: History, row: Row) -> pl.Series:
    """Find the series of a row's `benchmark` and `runner`. One that has no level gets an unused number."""
    return pl.Series([level_index(history).numbers.get((row["runner"], row["benchmark"]), 0)])


def period_of(history: History, selection: Selection) -> Period:
    """Find the merges that a selection's dates and pull requests cover. It is empty if none has a run."""
    merges = selection.runs(history).drop_nulls("suite_id").select(_merge(history)).drop_nulls()
    first, last = merges.select(first=pl.min("merge"), last=pl.max("merge")).row(0)
    return Period(first - 1, last) if len(merges) else Period(-1, -1)


def runs_in(history: History, period: Period) -> pl.DataFrame:
    """Return the runs with results that measure the merges of a period."""
    runs = history.runs.drop_nulls("suite_id").with_columns(_merge(history))
    return runs.filter(pl.col("merge").is_between(period.start + 1, period.end))


def _position_after(history: History, series: pl.Series, merge: pl.Series | int) -> pl.Series:
    """Find where in the index each series' points up to a merge end."""
    keys = level_index(history).points["key"]
    return keys.search_sorted(series * _PER_SERIES + merge, side="right").cast(pl.Int64)


def levels_at(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Look up the level of each row's `series` at its `merge`. Every figure on a page comes from here.

    This adds `level` and `reference_level`, and the `benchmark`, `patch`, `placed_at` and `measured_merge` of
    the run that has them. All are null before a series' first run.
    """
    found = level_index(history).points[(_position_after(history, rows["series"], rows["merge"]) - 1).clip(0)]
    is_own = (found["series"] == rows["series"]) & (found["key"] % _PER_SERIES <= rows["merge"])
    run = history.measurements.select("benchmark", "patch", "placed_at")[found["row"]]
    found = found.select("level", "reference_level", measured_merge="merge").hstack(run)
    return rows.hstack(found.select(pl.when(is_own).then(pl.all())))


def runs_of(history: History, series: pl.Series, period: Period) -> pl.DataFrame:
    """Return the measurements of some series within a period, in order, with their `series` and levels."""
    first, stop = (_position_after(history, series, merge) for merge in (period.start, period.end))
    points = level_index(history).points[pl.int_ranges(first, stop, eager=True).explode().drop_nulls()]
    measured = history.measurements.drop("merge", "level", "reference_level")[points["row"]]
    return measured.hstack(points.drop("key", "row"))


def latest_levels(history: History, series: pl.DataFrame, merge: int) -> pl.DataFrame:
    """Look up the levels of some series at one merge.

    A series `is_retired` if it had stopped running by then. Its level then `is_outdated`, and stays so for
    the first runs after it resumes.
    """
    at = runs_in(history, Period(end=merge)).select(pl.max("placed_at")).item()
    is_dropped = pl.col("family").is_in(retired_families(history, at))
    resumed = level_index(history).without_level.filter(pl.col("merge") <= merge).drop("merge")
    return (
        levels_at(history, series.with_columns(merge=merge))
        .join(resumed, on="series", how="left", maintain_order="left")
        .with_columns(ran_at=pl.max_horizontal("ran_at", "placed_at"))
        .with_columns(
            is_retired=is_dropped | is_stale(at, "ran_at"), is_outdated=is_dropped | is_stale(at, "placed_at")
        )
    )


def levels_between(history: History, selection: Selection, period: Period) -> pl.DataFrame:
    """Make a row for each selected series, with its levels at the two ends of a period and their change.

    A series that `is_new` had no level at the start, and is compared with its first. One that `is_outdated`
    has none at the end, and is compared at its last. The change is null if both levels are of one commit.
    """
    index = level_index(history)
    series = selection.at_any_time().narrow(index.series, history, "").select("series", "runner", "family")
    series = series.unique().sort("series")
    start, end = (latest_levels(history, series, merge) for merge in (period.start, period.end))
    first, stop = (_position_after(history, series["series"], merge) for merge in (period.start, period.end))
    ran, is_new = stop > first, start["level"].is_null() | start["is_outdated"]
    first_run = index.points["key"].gather(first.clip(0, len(index.points) - 1)) % _PER_SERIES
    begins = pl.when(is_new & ran).then(first_run).otherwise(period.start)
    start = levels_at(history, series.with_columns(merge=begins))
    has_change = start["measured_merge"] != end["measured_merge"]
    rows = end.select(
        *("series", "runner", "family", "benchmark", "patch", "reference_level", "is_retired", "is_outdated"),
        ran=ran,
        is_new=is_new,
        first_merge=start["merge"],
        first_patch=start["patch"],
        first_at=start["placed_at"],
        last_at="placed_at",
        before=start["level"],
        after="level",
        change_pct=pl.when(has_change).then(change_pct(pl.lit(start["level"]), pl.col("level"))),
        relative_speed_before=pl.when(start["level"] > 0).then(start["reference_level"] / start["level"]),
        relative_speed_after=pl.when(end["level"] > 0).then(end["reference_level"] / end["level"]),
    )
    rows = _with_runner_part(history, rows.filter(ran | ~is_new), period.end)
    return with_facts(history, rows, "metric", "unit", "rate", "worse")


def change_pct(before: pl.Expr, after: pl.Expr) -> pl.Expr:
    """Compute the change from one level to another in per cent. It is infinite from zero."""
    return pl.when(before == after).then(0.0).otherwise(100 * (after / before - 1))


def _with_runner_part(history: History, rows: pl.DataFrame, end: int) -> pl.DataFrame:
    """Add `machine_pct`: the runner's part of the change. Of a drift, what lies in the period counts."""
    steps = history.changes.with_columns(first_merge=pl.col("merge") - 1, last_merge="merge")
    shifts = pl.concat(
        frame.filter(pl.col("before") > 0, pl.col("after") > 0, kind=Kind.ENVIRONMENT).select(
            *SERIES, since="first_merge", until="last_merge", size=(pl.col("after") / pl.col("before")).log()
        )
        for frame in (steps, history.drifts)
    )
    merges_inside = pl.col("until").clip(upper_bound=end) - pl.max_horizontal("since", "first_merge")
    share = merges_inside.clip(0) / (pl.col("until") - pl.col("since"))
    shifts = shifts.join(level_index(history).series, on=SERIES, nulls_equal=True)
    shifts = shifts.join(rows.select("series", "first_merge"), on="series")
    parts = shifts.group_by("series").agg(machine_pct=100 * ((share * pl.col("size")).sum().exp() - 1))
    rows = rows.join(parts, on="series", how="left", maintain_order="left")
    return rows.with_columns(pl.col("machine_pct").fill_null(0))


def evidence_address(history: History, move: Row) -> str:
    """Link to the chart around a row of `moves`. A slower patch is on no chart, so it links to its runs."""
    if move["first_merge"] is None:
        return patch_address(move["patch"])
    merges = pl.Series([Period().start, move["first_merge"] - 1, move["last_merge"] - 1, Period().end])
    start, first, last, stop = _position_after(history, series_of(history, move), merges)
    margin = max(_EVIDENCE_RUNS, (last - first) // 2)
    shown = level_index(history).points["row"][max(start, first - margin) : min(last + margin, stop)]
    days = history.measurements["placed_at"].gather(shown).dt.date().drop_nulls().sort()
    runner = [move["runner"] or NO_RUNNER] if len(history.runners) > 1 else []
    dates = [days[0], days[-1]] if len(days) and not history.is_short else []
    return address("benchmark", benchmark=move["benchmark"], runner=runner, dates=dates)
