"""The level of each benchmark along the default branch, from which every page takes its figures.

A series is one benchmark on one runner, under the name that a reader knows: its `family`. Its level at a
merge is that of its last run up to there, and its change between two merges is the ratio of those levels.
"""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from speedstats.answers.facts import kept, with_facts
from speedstats.answers.names import address
from speedstats.answers.selection import NO_RUNNER, Selection
from speedstats.history.frames import SERIES, History, Kind

_FEWEST_MERGES = 10  # with fewer measured, there are no levels, and each merge's last run stands in
_RETIREMENT = timedelta(days=183)  # a benchmark that has not run for so long has no level any more
_RECENT_RUNS = 60  # that decide which runner speaks for a benchmark
_EVIDENCE_RUNS = 30  # shown on each side of a finding
_PER_SERIES = 2**32  # a point's `key` is its series times this, plus a merge


@dataclass(frozen=True)
class Period:
    """The merges after `start`, up to and including `end`."""

    start: int
    end: int


@dataclass(frozen=True)
class LevelIndex:
    """The runs of the default branch, sorted so that any level is one binary search away."""

    series: pl.DataFrame  # `series`, its number, for each `runner` and `benchmark`, with that one's `family`
    points: pl.DataFrame  # `key`, `series`, `merge`, both levels, and their `row` in the measurements


@kept
def has_line(history: History) -> bool:
    """Whether enough merges were measured to tell a level from noise."""
    return history.runs["merge"].drop_nulls().n_unique() >= _FEWEST_MERGES


def _merge(history: History) -> pl.Expr:
    """Number the merges. If nothing was ever merged, every run counts as one."""
    return pl.col("merge" if history.runs["merge"].count() else "place").alias("merge")


@kept
def level_index(history: History) -> LevelIndex:
    sources = ("level", "reference_level") if has_line(history) else ("value", "reference")
    points = (
        history.measurements.select(
            *SERIES, "place", "step", _merge(history), level=sources[0], reference_level=sources[1]
        )
        .with_row_index("row")
        .drop_nulls(["merge", "level"])
    )
    names = with_facts(history, points.select(SERIES).unique(), "family")
    series = names.with_columns(series=pl.struct("family", "runner").rank("dense").cast(pl.Int64))
    points = points.join(series.drop("family"), on=SERIES, nulls_equal=True).drop(SERIES)
    points = points.sort(pl.col("series") * _PER_SERIES + pl.col("merge"), "place")

    # A step holds from its culprit on, even if this runner measured only a later merge.
    merge, step = pl.col("merge"), pl.col("step")
    follows_step = (pl.col("series") == pl.col("series").shift()) & (step > merge.shift())
    holds_from = pl.when(follows_step).then(pl.min_horizontal(step, merge)).otherwise(merge)
    key = pl.col("series") * _PER_SERIES + holds_from
    return LevelIndex(series, points.with_columns(key=key).drop("place", "step").rechunk())


def period_of(history: History, selection: Selection) -> Period:
    """Find the merges that a selection's dates and pull requests cover. It is empty if none has a run."""
    merges = selection.runs(history).drop_nulls("suite_id").select(_merge(history)).drop_nulls()
    first, last = merges.select(first=pl.min("merge"), last=pl.max("merge")).row(0)
    return Period(first - 1, last) if len(merges) else Period(-1, -1)


def runs_in(history: History, period: Period) -> pl.DataFrame:
    """Return the runs with results that measure the merges of a period."""
    runs = history.runs.drop_nulls("suite_id").with_columns(_merge(history))
    return runs.filter(pl.col("merge").is_between(period.start + 1, period.end))


def _points_up_to(history: History, rows: pl.DataFrame, merge: pl.Expr) -> pl.Series:
    """Count the points of the index that come before each row's `series`, or are its own up to `merge`."""
    wanted = rows.select(key=pl.col("series") * _PER_SERIES + merge)["key"]
    return level_index(history).points["key"].search_sorted(wanted, side="right").cast(pl.Int64)


def levels_at(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Look up the level of each row's `series` at its `merge`. Every figure on a page comes from here.

    Adds `level` and `reference_level`, and the `benchmark`, `patch`, `placed_at` and `measured_merge` of the
    run that has them. All are null before a series' first run.
    """
    points = level_index(history).points
    found = points[(_points_up_to(history, rows, pl.col("merge")) - 1).clip(0)]
    is_own = (found["series"] == rows["series"]) & (found["key"] % _PER_SERIES <= rows["merge"])
    run = history.measurements.select("benchmark", "patch", "placed_at")[found["row"]]
    found = found.select("level", "reference_level", measured_merge="merge").hstack(run)
    return rows.hstack(found.select(pl.when(is_own).then(pl.all())))


def runs_of(history: History, series: pl.Series, period: Period) -> pl.DataFrame:
    """Return the measurements of some series within a period, in order, with their `series` and levels."""
    rows = series.to_frame("series")
    first, stop = (_points_up_to(history, rows, pl.lit(merge)) for merge in (period.start, period.end))
    numbers = pl.select(pl.int_ranges(first, stop)).to_series().explode().drop_nulls()
    points = level_index(history).points[numbers]
    measured = history.measurements.drop("merge", "level", "reference_level")[points["row"]]
    return measured.hstack(points.drop("key", "row"))


def levels_between(history: History, selection: Selection, period: Period) -> pl.DataFrame:
    """Compare the selected series at the two ends of a period. The selection's own period is ignored.

    A row has `before`, `after`, `change_pct` (infinite from zero), the relative speeds, and `machine_pct`,
    the part of the change that is the machine's. `first_at` and `last_at` date the two levels. A series
    that `is_new` had no level at the start, and is compared with its first; one that `is_retired` has
    none at the end, and is compared at its last. It has no change if it never `ran` in the period,
    or if both levels are those of one commit.
    """
    index = level_index(history)
    series = selection.at_any_time().narrow(index.series, history, "").select("series", "runner", "family")
    series = series.unique().sort("series")
    start, end = (levels_at(history, series.with_columns(merge=at)) for at in (period.start, period.end))
    first, stop = (_points_up_to(history, series, pl.lit(at)) for at in (period.start, period.end))
    series = series.with_columns(
        ran=stop > first,
        is_new=start["level"].is_null() | _is_stale(history, start, period.start),
        is_retired=_is_stale(history, end, period.end),
        next_merge=index.points["key"].gather(first.clip(0, len(index.points) - 1)) % _PER_SERIES,
    )
    begins = pl.when("is_new", "ran").then("next_merge").otherwise(period.start)
    start = levels_at(history, series.with_columns(merge=begins))
    speed = pl.when(pl.col("level") > 0).then(pl.col("reference_level") / pl.col("level"))
    rows = start.select(
        *("series", "runner", "family", "ran", "is_new", "is_retired"),
        first_merge="merge", first_measured="measured_merge", first_patch="patch", first_at="placed_at",
        before="level", relative_speed_before=speed,
    ).hstack(
        end.select(
            "benchmark", "patch", "measured_merge", "reference_level",
            last_at="placed_at", after="level", relative_speed_after=speed,
        )
    )  # fmt: skip
    rows = rows.filter(pl.col("ran") | ~pl.col("is_new"))
    has_change = pl.col("first_measured") != pl.col("measured_merge")
    rows = rows.with_columns(
        change_pct=pl.when(has_change).then(change_pct(pl.col("before"), pl.col("after")))
    )
    return with_facts(history, _with_machine(history, rows, period.end), "metric", "unit", "rate", "worse")


def _is_stale(history: History, levels: pl.DataFrame, merge: int) -> pl.Series:
    """Tell which of some `levels_at` a merge are of a benchmark that had stopped running by then."""
    latest = runs_in(history, Period(-1, merge)).select(pl.max("placed_at")).to_series()
    ends = history.expectations.group_by("family").agg(pl.max("until"))
    until = levels.join(ends, on="family", how="left", maintain_order="left")["until"]
    return ((latest - levels["placed_at"] > _RETIREMENT) | (until < latest)).fill_null(False)


def change_pct(before: pl.Expr, after: pl.Expr) -> pl.Expr:
    """Give the change from one level to another in per cent. It is infinite from zero."""
    return pl.when(before == after).then(0.0).otherwise(100 * (after / before - 1))


def _with_machine(history: History, rows: pl.DataFrame, end: int) -> pl.DataFrame:
    """Add `machine_pct`. A drift counts by the share of its merges that lie in the period."""
    steps = history.changes.with_columns(first_merge=pl.col("merge") - 1, last_merge="merge")
    moves = pl.concat(
        frame.filter(pl.col("before") > 0, pl.col("after") > 0, kind=Kind.ENVIRONMENT).select(
            *SERIES, since="first_merge", until="last_merge", size=(pl.col("after") / pl.col("before")).log()
        )
        for frame in (steps, history.drifts)
    )
    inside = pl.col("until").clip(upper_bound=end) - pl.max_horizontal("since", "first_merge")
    share = inside.clip(0) / (pl.col("until") - pl.col("since"))
    machine = (
        moves.join(level_index(history).series, on=SERIES, nulls_equal=True)
        .join(rows.select("series", "first_merge"), on="series")
        .group_by("series")
        .agg(machine_pct=100 * ((share * pl.col("size")).sum().exp() - 1))
    )
    rows = rows.join(machine, on="series", how="left", maintain_order="left")
    return rows.with_columns(pl.col("machine_pct").fill_null(0))


def on_one_runner(history: History, rows: pl.DataFrame, period: Period) -> pl.DataFrame:
    """Keep one row of `levels_between` for each benchmark: that of the busiest runner still at work."""
    recent = runs_in(history, Period(-1, period.end)).sort("place")
    counts = dict(recent.tail(_RECENT_RUNS)["runner"].fill_null(NO_RUNNER).value_counts().rows())
    busiest = [runner or NO_RUNNER for runner in history.runners]
    most = max(counts.values(), default=0)
    ranked = sorted(busiest, key=lambda runner: 2 * counts.get(runner, 0) < most)
    rank = pl.col("runner").fill_null(NO_RUNNER).cast(pl.Enum(ranked))
    preferred = rows.sort(~pl.col("ran"), "is_retired", rank)
    return preferred.unique("family", keep="first").sort("series")


def evidence_address(
    history: History, benchmark: str, runner: str | None, first_merge: int, last_merge: int
) -> str:
    """Link to a benchmark's chart on one runner, zoomed to the runs around some merges."""
    index = level_index(history)
    series = index.series.filter(pl.col("runner").eq_missing(runner), benchmark=benchmark)["series"]
    points = index.points.filter(pl.col("series").is_in(series.implode()))
    first, last = points["merge"].search_sorted(pl.Series([first_merge, last_merge]))
    margin = max(_EVIDENCE_RUNS, (last - first) // 2)
    shown = points["row"][max(0, first - margin) : last + margin]
    days = history.measurements["placed_at"].gather(shown).dt.date().drop_nulls().sort()
    return address(
        "benchmark",
        benchmark=benchmark,
        runner=[runner or NO_RUNNER] if len(history.runners) > 1 else [],
        dates=[days[0], days[-1]] if len(days) and not history.is_short else [],
    )
