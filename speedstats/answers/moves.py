"""Changes, drifts and slower patches in one frame: a row for each benchmark that moved on each runner."""

from enum import StrEnum

import polars as pl

from ingest.store.columns import TIME
from speedstats.answers.facts import (
    dated_merges,
    is_stale,
    is_void,
    main_runners,
    once_per_history,
    with_facts,
)
from speedstats.answers.levels import Period, latest_levels, level_index
from speedstats.history.frames import CHANGES, SERIES, SLOWER, History, Kind, Verdict

CONFIRMING_MERGES = 10  # by then, a real slowdown would have become a change of the default branch

_UNDONE = 0.3  # a regression is over once no more than this share of it is left
_STILL_LARGE = 0.2  # unless that is still this much, as a logarithm


class Topic(StrEnum):
    """What a finding is about: each `Kind` of change, a drift, or a patch that is slower in its own runs."""

    REGRESSION = Kind.REGRESSION
    SLOWER = "slower"
    IMPROVEMENT = Kind.IMPROVEMENT
    ENVIRONMENT = Kind.ENVIRONMENT
    DRIFT = "drift"


@once_per_history
def moves(history: History) -> pl.DataFrame:
    """Gather all that moved. Rows that moved together share a `number`, and make one finding.

    The columns are the fields of `Finding`, except that its kind is `topic` here: a row's `kind` says which
    way that benchmark itself went.
    """
    optional = pl.Schema({"since": TIME, "part_of": pl.String(), "is_past": pl.Boolean()}).to_frame()
    parts = _changes(history), _drifts(history), _slower(history), optional
    rows = with_facts(history, pl.concat(parts, how="diagonal_relaxed"), "worse", "metric", "unit", "rate")
    number = pl.struct("patch", "topic", "direction", "length").rank("dense")
    rows = rows.with_columns(pl.col("like_machine", "is_past").fill_null(False), number=number)
    return _with_lost(history, _with_runner_factor(_with_today(history, rows)))


def _changes(history: History) -> pl.DataFrame:
    """List the steps, each with the range of merges that its candidates span."""
    merges = history.merges.unique("patch", keep="first").select("merge", candidates="patch")
    suspects = history.changes.unique(["patch", "kind"]).select("patch", "kind", "candidates")
    ranges = suspects.explode("candidates").join(merges, on="candidates").group_by("patch", "kind")
    ends = ranges.agg(first_merge=pl.min("merge") - 1, last_merge=pl.max("merge"))
    # Where everything moved at once, that is one event. It is a regression, which sorts last, if any part is.
    kind = pl.col("kind").cast(pl.String)
    whole = pl.when("like_machine").then(kind.max().over("patch", "like_machine")).otherwise(kind)
    rows = history.changes.join(dated_merges(history).drop("patch", "pr"), on="merge")
    return rows.join(ends, on=["patch", "kind"], how="left").with_columns(
        last_merge=pl.max_horizontal("last_merge", "merge"), topic=whole, direction=whole, kind=kind
    )


def _drifts(history: History) -> pl.DataFrame:
    """List the drifts, each under the commit in its middle."""
    first, last, kind = pl.col("first_merge"), pl.col("last_merge"), pl.col("kind").cast(pl.String)
    return (
        history.drifts.with_columns(merge=(first + last + 1) // 2, length=last - first)
        .join(dated_merges(history).drop("at"), on="merge")
        .with_columns(kind=kind, direction=kind, topic=pl.lit(Topic.DRIFT.value), chance=0.0)
        .rename({"first_at": "since", "last_at": "at"})
    )


def _slower(history: History) -> pl.DataFrame:
    """List the patches that are slower in their own runs, and are not blamed for a step."""
    regressions = history.changes.filter(kind=Kind.REGRESSION)
    patches = history.patches.filter(pl.col("conclusion").is_in(SLOWER))
    patches = patches.join(regressions, on="patch", how="anti")
    runs = history.runs.filter(~is_void(history)).join(patches, on="patch", how="semi")
    rows = history.measurements_of(runs).filter("deciding", verdict=Verdict.REGRESSED)
    rows = rows.select("patch", "pr", *SERIES, "change_pct", before="baseline", after="value", at="placed_at")
    by_runner = history.changes.filter(kind=Kind.ENVIRONMENT).select("benchmark", patch="candidates")
    rows = rows.join(by_runner.explode("patch"), on=["benchmark", "patch"], how="anti")
    suspects = regressions.select("benchmark", part_of="patch", patch="candidates").explode("patch")
    rows = rows.join(suspects.unique(["benchmark", "patch"], keep="first"), ["benchmark", "patch"], "left")
    is_over = (pl.col("later") >= CONFIRMING_MERGES) | pl.col("state").eq_missing("closed")
    return with_later_merges(history, with_facts(history, rows, "merge", "state")).with_columns(
        topic=pl.lit(Topic.SLOWER.value),
        kind=pl.lit(Kind.REGRESSION.value),
        direction=pl.lit(Kind.REGRESSION.value),
        candidates=pl.concat_list("patch"),
        chance=1.0,
        is_past=is_over | is_stale(history.newest_at, "at"),
    )


def with_later_merges(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Add `later`: how many commits after a row's `merge` have measured its benchmark, on any runner."""
    measured = history.measurements.select("benchmark", next="merge").drop_nulls()
    measured = measured.join(rows.drop_nulls("merge"), on="benchmark", how="semi").unique().sort("next")
    measured = measured.with_columns(later=pl.int_range(pl.len(), 0, -1).over("benchmark"))
    rows = rows.with_columns(next=pl.col("merge") + 1).sort("next")
    rows = rows.join_asof(measured, on="next", by="benchmark", strategy="forward", check_sortedness=False)
    return rows.with_columns(pl.col("later").fill_null(0))


def _with_today(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Add each row's latest level as `now`, and whether its benchmark is `retired`."""
    series = level_index(history).series.join(rows, on=SERIES, how="semi", nulls_equal=True)
    latest = latest_levels(history, series.select("series", "family"), Period().end)
    today = series.select(*SERIES, now=latest["level"], retired=latest["is_retired"])
    rows = rows.join(today, on=SERIES, how="left", nulls_equal=True)
    return rows.with_columns(pl.col("retired").fill_null(False))


def _with_runner_factor(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the factor by which the runner itself has changed since each move."""
    shifts = rows.filter(pl.col("before") > 0, pl.col("after") > 0, direction=Kind.ENVIRONMENT)
    shifts = shifts.select(*SERIES, began="first_merge", runner_factor=pl.col("after") / pl.col("before"))
    pairs = rows.select(*SERIES, "number", "last_merge").join(shifts, on=SERIES, nulls_equal=True)
    since = pairs.filter(pl.col("began") >= pl.col("last_merge")).group_by(*SERIES, "number")
    factors = since.agg(pl.col("runner_factor").product())
    rows = rows.join(factors, on=[*SERIES, "number"], how="left", nulls_equal=True)
    return rows.with_columns(pl.col("runner_factor").fill_null(1))


def _with_lost(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the `size` of each move and how much of it is still `lost` today, both as logarithms."""
    before, after = pl.col("before"), pl.col("after")
    offset = pl.when(before * after == 0).then(before + after).otherwise(0)  # from zero counts as doubling

    def harm(level: pl.Expr) -> pl.Expr:
        return pl.col("worse") * ((level + offset) / (before + offset)).log()

    today = pl.when(pl.col("topic") != Topic.SLOWER).then(pl.col("now") / pl.col("runner_factor"))
    left = pl.min_horizontal(harm(after), harm(today))
    is_undone = (left < _UNDONE * harm(after)) & (left < _STILL_LARGE)
    is_closed = pl.any_horizontal("is_past", "retired", pl.col("recovered_by", "passed_by").is_not_null())
    is_over = (pl.col("kind") != Kind.REGRESSION) | is_closed | is_undone
    # What was fixed on a main runner is taken as fixed on one that runs too seldom to show it.
    is_main = pl.col("runner").fill_null("").is_in([runner or "" for runner in main_runners(history)])
    is_over |= ~is_main & (is_over & is_main).any().over("number", "benchmark")
    return rows.with_columns(size=harm(after).abs(), lost=pl.when(~is_over).then(left.clip(0)).otherwise(0))


def changes_by(history: History, patch: str) -> pl.DataFrame:
    """Return the changes that a patch may have caused. With no later commit, nothing is searched."""
    merge, newest = history.patches.filter(patch=patch)["merge"].first(), history.runs["merge"].max()
    if merge is None or newest is None or merge == newest:
        return CHANGES.to_frame()
    return history.changes.filter(pl.col("candidates").list.contains(patch))
