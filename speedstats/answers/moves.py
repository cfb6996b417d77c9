"""Changes, drifts and slower patches in one shape: a row for each benchmark that moved on each runner."""

from datetime import timedelta
from enum import StrEnum

import polars as pl

from ingest.store.columns import TIME
from speedstats.answers.facts import is_moot, is_seldom, kept, with_facts
from speedstats.history.frames import SERIES, SLOWER, History, Kind, Verdict

CONFIRMING_MERGES = 10  # by then, a real slowdown would have become a change of the main line
LONG_AGO = timedelta(days=183)  # what has not run since then is history

_SPARSE = pl.Schema({"since": TIME, "faded": pl.Boolean(), "part_of": pl.String()})  # changes have none
_SAME_DRIFT = 0.5  # the share of their merges that two benchmarks' drifts must have in common
_UNDONE = 0.3  # a drift or an old change is over once no more than this share of it is left


class Topic(StrEnum):
    """Each `Kind` of change, a drift, and a patch that is slower with no change to its name."""

    REGRESSION = Kind.REGRESSION
    SLOWER = "slower"
    IMPROVEMENT = Kind.IMPROVEMENT
    ENVIRONMENT = Kind.ENVIRONMENT
    DRIFT = "drift"


@kept
def moves(history: History) -> pl.DataFrame:
    """`topic` and `kind` say what a row is. It is `over` once it no longer describes the code of today."""
    return _finished(history, _changes(history, history.changes), _drifts(history), _slower(history))


def change_moves(history: History, changes: pl.DataFrame) -> pl.DataFrame:
    """The part of `moves` that some of `history.changes` are."""
    return _finished(history, _changes(history, changes))


def _finished(history: History, *parts: pl.DataFrame) -> pl.DataFrame:
    rows = pl.concat([*parts, _SPARSE.to_frame()], how="diagonal_relaxed").with_columns(
        pl.col("kind").cast(pl.String)
    )
    seen = history.measurements.select(*SERIES, "placed_at", "place", "level").join(
        rows, on="benchmark", how="semi"
    )
    last_seen = seen.group_by("benchmark").agg(last_seen=pl.max("placed_at"))
    now = seen.drop_nulls("level").group_by(SERIES).agg(now=pl.col("level").get(pl.col("place").arg_max()))
    # No single patch need have won it back. For a recent change, though, a level is too unsure to say so.
    is_back = (pl.col("now") - pl.col("before")) / (pl.col("after") - pl.col("before")) < _UNDONE
    is_back &= (pl.col("topic") == Topic.DRIFT) | _is_old(history, "at")
    # What was won back is taken as won back on a runner that runs too seldom to show it.
    seldom = is_seldom(history)
    elsewhere = (pl.col("over") & ~seldom).any().over("patch", "topic", "benchmark")
    return (
        rows.join(last_seen, on="benchmark", how="left", maintain_order="left")
        .join(now, on=SERIES, how="left", nulls_equal=True, maintain_order="left")
        .with_columns(pl.col("like_machine", "faded").fill_null(False), retired=_is_old(history, "last_seen"))
        .with_columns(over=pl.col("over") | pl.col("retired") | is_back.fill_null(False))
        .with_columns(over=pl.col("over") | (seldom & elsewhere))
    )


def merges_since(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Add `later`: how many merges after a row's patch have measured its benchmark, on any runner."""
    measured = (
        history.measurements.select("benchmark", "merge")
        .drop_nulls()
        .join(rows, on="benchmark", how="semi")
        .unique()
        .sort("merge")
        .with_columns(later=pl.int_range(pl.len(), 0, -1).over("benchmark"))
    )
    merged = history.patches.select("patch", following=pl.col("merge") + 1)
    rows = rows.with_row_index().join(merged, on="patch").sort("following")
    counted = rows.join_asof(
        measured.rename({"merge": "following"}),
        on="following",
        by="benchmark",
        strategy="forward",
        check_sortedness=False,
    )
    return counted.with_columns(pl.col("later").fill_null(0)).sort("index").drop("index", "following")


def _is_old(history: History, column: str) -> pl.Expr:
    return (
        (pl.col(column) < history.newest_at - LONG_AGO).fill_null(False)
        if history.newest_at
        else pl.lit(False)
    )


def dated_merges(history: History) -> pl.DataFrame:
    """Each merge's patch, with when it was merged, or else when it ran."""
    ran = history.runs.group_by("merge").agg(ran=pl.max("placed_at"))
    merges = history.merges.join(ran, on="merge", how="left", maintain_order="left")
    return merges.select("merge", "patch", "pr", "guessed", at=pl.coalesce("merged_at", "ran"))


def _changes(history: History, changes: pl.DataFrame) -> pl.DataFrame:
    dates = dated_merges(history).select("merge", "guessed", "at")
    return changes.join(dates, on="merge", maintain_order="left").with_columns(
        topic=pl.col("kind").cast(pl.String), over=pl.col("recovered_by").is_not_null()
    )


def _drifts(history: History) -> pl.DataFrame:
    """Those of about the same period go by one patch: the merge in the middle of the largest."""
    drifts = history.drifts.sort(-pl.col("change_pct").abs(), maintain_order=True)
    patches = history.merges["patch"].to_list()
    periods: list[tuple[str, range]] = []
    chosen = []
    for kind, first, last in drifts.select("kind", "first_merge", "last_merge").iter_rows():
        own = range(first, last + 1)
        same = next((other for its, other in periods if its == kind and _overlap(own, other)), None)
        if same is None:
            periods.append((kind, own))
        chosen.append(same or own)
    middles = [period[len(period) // 2] for period in chosen]
    candidates = [
        [patches[middle], *patches[p.start : p.stop]] for middle, p in zip(middles, chosen, strict=True)
    ]
    return (
        drifts.with_columns(
            merge=pl.Series(middles, dtype=pl.Int64),
            candidates=pl.Series(candidates, dtype=pl.List(pl.String)),
        )
        .join(dated_merges(history).drop("at"), on="merge", maintain_order="left")
        .with_columns(topic=pl.lit(Topic.DRIFT.value), chance=0.0, over=False)
        .rename({"first_at": "since", "last_at": "at"})
    )


def _overlap(one: range, other: range) -> bool:
    shared = min(one.stop, other.stop) - max(one.start, other.start)
    return shared >= _SAME_DRIFT * max(len(one), len(other))


def _slower(history: History) -> pl.DataFrame:
    """`part_of` is the likeliest culprit of a regression that this patch may have caused instead."""
    regressions = history.changes.filter(kind=Kind.REGRESSION)
    patches = history.patches.filter(pl.col("standing").is_in(SLOWER)).join(
        regressions, on="patch", how="anti"
    )
    rows = history.measurements.filter("deciding", verdict=Verdict.REGRESSED).join(
        patches, on="patch", how="semi"
    )
    rows = rows.join(history.runs.filter(is_moot(history)), on="run_id", how="anti").select(
        "patch", "pr", *SERIES, "change_pct", "noise_pct", before="baseline", after="value", at="placed_at"
    )
    suspects = regressions.select("benchmark", part_of="patch", patch="candidates").explode("patch")
    rows = rows.join(
        suspects.unique(["benchmark", "patch"], keep="first"), on=["benchmark", "patch"], how="left"
    )
    settled = pl.col("later") >= CONFIRMING_MERGES
    return with_facts(history, merges_since(history, rows), "state", "merge").with_columns(
        topic=pl.lit(Topic.SLOWER.value),
        kind=pl.lit(Kind.REGRESSION, history.changes.schema["kind"]),
        candidates=pl.concat_list("patch"),
        chance=1.0,
        faded=settled & pl.col("part_of").is_null(),
        over=settled | pl.col("state").eq_missing("closed") | _is_old(history, "at"),
    )
