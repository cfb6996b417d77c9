"""Changes, drifts and slower patches in one frame: a row for each benchmark that moved on each runner."""

from datetime import timedelta
from enum import StrEnum

import polars as pl

from ingest.store.columns import TIME
from speedstats.answers.facts import is_moot, is_seldom, kept, retired_families, with_facts
from speedstats.answers.levels import level_index, levels_at
from speedstats.history.frames import CHANGES, SERIES, SLOWER, History, Kind, Verdict

CONFIRMING_MERGES = 10  # by then, a real slowdown would have become a change of the default branch
LONG_AGO = timedelta(days=183)  # what has not run since then is history

_UNDONE = 0.3  # a regression is over once no more than this share of it is left
_STILL_LARGE = 0.2  # unless that is still this much, as a logarithm


class Topic(StrEnum):
    """What a finding is about: each `Kind` of change, a drift, or a patch that only its own runs accuse."""

    REGRESSION = Kind.REGRESSION
    SLOWER = "slower"
    IMPROVEMENT = Kind.IMPROVEMENT
    ENVIRONMENT = Kind.ENVIRONMENT
    DRIFT = "drift"


@kept
def moves(history: History) -> pl.DataFrame:
    """Gather all that moved. Rows that moved together share a `number`, and each group is one finding.

    `topic` and `way` say what a group is, and `kind` which way the row itself went. It happened after
    `first_merge`, up to `last_merge`. `lost` is what it still costs today, as a logarithm, or else 0.
    """
    optional = pl.Schema({"since": TIME, "part_of": pl.String(), "is_past": pl.Boolean()}).to_frame()
    rows = pl.concat(
        [_changes(history), _drifts(history), _slower(history), optional], how="diagonal_relaxed"
    )
    rows = with_facts(history, rows, "worse", "family", "metric", "unit", "rate").with_columns(
        pl.col("like_machine", "is_past").fill_null(False),
        number=pl.struct("patch", "topic", "way", "span").rank("dense"),
    )
    return _with_lost(history, _with_today(history, rows))


def _with_today(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the latest level as `now`, whether that is `retired`, and what runners have added to it since."""
    series = level_index(history).series.join(rows, on=SERIES, how="semi", nulls_equal=True)
    latest = levels_at(history, series.select("series", merge=len(history.merges) + len(history.runs)))
    today = series.select(SERIES).hstack(latest.select(now="level", retired=_is_old(history, "placed_at")))
    by_runner = rows.filter(pl.col("before") > 0, pl.col("after") > 0, way=Kind.ENVIRONMENT)
    later = (
        rows.select(*SERIES, "number", "last_merge")
        .join(by_runner.select(*SERIES, "before", "after", began="first_merge"), on=SERIES, nulls_equal=True)
        .filter(pl.col("began") >= pl.col("last_merge"))
        .group_by(*SERIES, "number")
        .agg(runner_factor=(pl.col("after") / pl.col("before")).product())
    )
    rows = rows.join(today, on=SERIES, how="left", nulls_equal=True, maintain_order="left")
    rows = rows.join(later, on=[*SERIES, "number"], how="left", nulls_equal=True, maintain_order="left")
    is_dropped = pl.col("family").is_in(retired_families(history, history.newest_at))
    return rows.with_columns(
        pl.col("retired").fill_null(False) | is_dropped, pl.col("runner_factor").fill_null(1)
    )


def _with_lost(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    before, after = pl.col("before"), pl.col("after")
    offset = pl.when(before * after == 0).then(before + after).otherwise(0)  # from zero counts as doubling

    def harm(level: pl.Expr) -> pl.Expr:
        return pl.col("worse") * ((level + offset) / (before + offset)).log()

    today = pl.when(pl.col("topic") != Topic.SLOWER).then(pl.col("now") / pl.col("runner_factor"))
    left = pl.min_horizontal(harm(after), harm(today))
    is_over = (
        (pl.col("kind") != Kind.REGRESSION)
        | pl.any_horizontal("is_past", "retired", pl.col("recovered_by", "passed_by").is_not_null())
        | ((left < _UNDONE * harm(after)) & (left < _STILL_LARGE))
    )
    # What was fixed on a main runner is taken as fixed on one that runs too seldom to show it.
    seldom = is_seldom(history)
    is_over |= seldom & (is_over & ~seldom).any().over("number", "benchmark")
    return rows.with_columns(size=harm(after).abs(), lost=pl.when(~is_over).then(left.clip(0)).otherwise(0))


def _is_old(history: History, column: str) -> pl.Expr:
    return (pl.col(column) < pl.lit(history.newest_at, TIME) - LONG_AGO).fill_null(False)


@kept
def dated_merges(history: History) -> pl.DataFrame:
    """List the commits of the default branch, each `at` the time when it was merged, or else when it ran."""
    ran = history.runs.group_by("merge").agg(ran=pl.max("placed_at"))
    merges = history.merges.join(ran, on="merge", how="left", maintain_order="left")
    return merges.select("merge", "patch", "pr", "guessed", "contiguous", at=pl.coalesce("merged_at", "ran"))


def _changes(history: History) -> pl.DataFrame:
    first_merges = history.merges.unique("patch", keep="first").select("merge", candidates="patch")
    ranges = (
        history.changes.unique(["patch", "kind"])
        .select("patch", "kind", "candidates")
        .explode("candidates")
        .join(first_merges, on="candidates")
        .group_by("patch", "kind")
        .agg(first_merge=pl.min("merge") - 1, last_merge=pl.max("merge"))
    )
    # Where everything moved at once, that is one event, and a regression if anything got worse.
    kind, is_wide = pl.col("kind").cast(pl.String), pl.col("like_machine")
    way = pl.when(is_wide).then(kind.max().over("patch", "like_machine")).otherwise(kind)
    return (
        history.changes.join(dated_merges(history).drop("patch", "pr"), on="merge", maintain_order="left")
        .join(ranges, on=["patch", "kind"], how="left", maintain_order="left")
        .with_columns(last_merge=pl.max_horizontal("last_merge", "merge"), topic=way, way=way, kind=kind)
    )


def _drifts(history: History) -> pl.DataFrame:
    """Name each drift after the commit in its middle."""
    first, last, kind = pl.col("first_merge"), pl.col("last_merge"), pl.col("kind").cast(pl.String)
    return (
        history.drifts.with_columns(merge=(first + last + 1) // 2, span=last - first)
        .join(dated_merges(history).drop("at"), on="merge", maintain_order="left")
        .with_columns(kind=kind, way=kind, topic=pl.lit(Topic.DRIFT.value), chance=0.0)
        .rename({"first_at": "since", "last_at": "at"})
    )


def _slower(history: History) -> pl.DataFrame:
    """Find the slower patches with no change to their name. One may be `part_of` another's regression."""
    regressions = history.changes.filter(kind=Kind.REGRESSION)
    patches = history.patches.filter(pl.col("conclusion").is_in(SLOWER)).join(
        regressions, on="patch", how="anti"
    )
    runs = history.runs.filter(~is_moot(history)).join(patches, on="patch", how="semi")
    rows = history.measurements_of(runs).filter("deciding", verdict=Verdict.REGRESSED)
    rows = rows.select(
        "patch", "pr", *SERIES, "change_pct", "noise_pct", before="baseline", after="value", at="placed_at"
    )
    by_runner = history.changes.filter(kind=Kind.ENVIRONMENT).select("benchmark", patch="candidates")
    rows = rows.join(by_runner.explode("patch"), on=["benchmark", "patch"], how="anti")
    suspects = regressions.select("benchmark", part_of="patch", patch="candidates").explode("patch")
    suspects = suspects.unique(["benchmark", "patch"], keep="first")
    rows = merges_since(history, rows.join(suspects, on=["benchmark", "patch"], how="left"))
    is_settled = pl.col("later") >= CONFIRMING_MERGES
    return with_facts(history, rows, "state").with_columns(
        topic=pl.lit(Topic.SLOWER.value),
        kind=pl.lit(Kind.REGRESSION.value),
        way=pl.lit(Kind.REGRESSION.value),
        candidates=pl.concat_list("patch"),
        chance=1.0,
        is_past=is_settled | pl.col("state").eq_missing("closed") | _is_old(history, "at"),
    )


def merges_since(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Add a row's `merge`, and `later`: how many commits since have measured its benchmark, on any runner."""
    rows = rows.drop("merge", strict=False).with_row_index()
    rows = rows.join(history.patches.select("patch", "merge"), on="patch").sort("merge")
    measured = (
        history.measurements.select("benchmark", following="merge")
        .drop_nulls()
        .join(rows.drop_nulls("merge"), on="benchmark", how="semi")
        .unique()
        .sort("following")
        .with_columns(later=pl.int_range(pl.len(), 0, -1).over("benchmark"))
    )
    counted = rows.join_asof(
        measured,
        left_on="merge",
        right_on="following",
        by="benchmark",
        strategy="forward",
        allow_exact_matches=False,
        check_sortedness=False,
    )
    return counted.with_columns(pl.col("later").fill_null(0)).sort("index").drop("index", "following")


def changes_by(history: History, patch: str) -> pl.DataFrame:
    """Return the changes that a patch may have caused. The search is costly, and needs later commits."""
    merge, newest = history.patches.filter(patch=patch)["merge"].first(), history.runs["merge"].max()
    if merge is None or newest is None or merge == newest:
        return CHANGES.to_frame()
    return history.changes.filter(pl.col("candidates").list.contains(patch))
