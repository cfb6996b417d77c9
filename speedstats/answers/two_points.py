"""The main line at two points: each benchmark then and now, and what moved it in between."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import polars as pl

from ingest.errors import SpeedstatsError
from speedstats.answers.facts import is_commit, patch_of, require_patch, with_facts
from speedstats.answers.inbox import Finding, findings_in
from speedstats.answers.moves import CONFIRMING_MERGES, LONG_AGO, Topic, dated_merges, moves
from speedstats.answers.selection import Selection
from speedstats.history.frames import SERIES, History, Kind, pr_patch

COMPARE = (
    "benchmark", "runner", "metric", "before", "after", "unit", "change_pct", "relative_speed_before",
    "relative_speed_after",
)  # fmt: skip

_OF_RUNS = ("merge", "placed_at", "stretch", "step", "value", "relative_speed")
_NEAR_RUNS, _NEAR = 12, timedelta(days=45)  # how far a level reaches on each side


@dataclass(frozen=True)
class Point:
    """The main line just after a merge."""

    merge: int
    patch: str
    at: datetime | None
    label: str | None  # the date or the tag that was asked for
    is_first: bool = False  # what was asked for lies before the first measured merge, which stands in


@dataclass(frozen=True)
class Comparison:
    start: Point
    end: Point
    # A row for each benchmark on each runner, the worst first: `COMPARE`, `rate`, `worse`, and whether a
    # change or a drift of the code `moved` it. A side on which it was not measured is null.
    rows: pl.DataFrame
    overall_pct: float | None  # the geometric mean of the changes of the times that both sides have
    speed_before: float | None  # and of the relative speeds, over the benchmarks that both sides have
    speed_after: float | None
    findings: list[Finding]  # in the order of the merges
    guessed: bool  # that order is
    could_confirm: bool  # enough merges have runs for a change to be found


def compare(history: History, start: str, end: str | None, selection: Selection | None = None) -> Comparison:
    """With no `end`, up to the latest merge. Of `selection`, the benchmarks and the runners count."""
    if not history.runs["merge"].count():
        raise SpeedstatsError(
            "No merge has a run, so there is no main line to compare. Run `speedstats ingest`, or import "
            "results of the default branch."
        )
    first, last = point(history, start), point(history, end) if end else _at_merge(history, -1, None)
    if last.is_first:
        raise SpeedstatsError(f"{end} is before the first run of the main line. Choose a later point.")
    if first.merge >= last.merge:
        later = end or "the latest merge"
        if first.merge > last.merge:
            raise SpeedstatsError(f"{start} comes after {later}. Name the earlier point first.")
        raise SpeedstatsError(f"Nothing was merged between {start} and {later}. Choose points further apart.")
    chosen = (selection or Selection()).at_any_time()
    line = chosen.measurements(history).drop_nulls("merge").sort("merge", "place")
    # No run counts for both sides, or points that are close would always look alike.
    is_early = 2 * pl.col("merge") <= first.merge + last.merge
    line = with_facts(history, line.select(*SERIES, *_OF_RUNS), "family").with_columns(
        nth=pl.int_range(pl.len()).over(SERIES),
        side=pl.when(is_early).then(pl.lit("before")).otherwise(pl.lit("after")),
    )
    between = chosen.narrow(moves(history), history, "at").filter(
        pl.col("topic") != Topic.SLOWER,
        pl.coalesce("last_merge", "merge") > first.merge,
        pl.coalesce(pl.col("first_merge") + 1, "merge") <= last.merge,
    )
    rows = (
        _side(line, first, -1, "before")
        .join(
            _side(line, last, first.merge, "after"),
            on=["runner", "key"],
            how="full",
            coalesce=True,
            nulls_equal=True,
        )
        .with_columns(benchmark=pl.coalesce("benchmark_right", "benchmark"))
        .drop("key", "benchmark_right")
    )
    rows = _with_changes(history, rows, between.filter(pl.col("kind") != Kind.ENVIRONMENT))
    ratios = rows.filter(pl.col("before") > 0, pl.col("after") > 0, metric="time")
    speeds = rows.group_by("benchmark").agg(pl.col("^relative_speed_.*$").log().mean()).drop_nulls()
    speed_before, speed_after = speeds.drop("benchmark").select(pl.all().mean().exp()).row(0)
    return Comparison(
        first,
        last,
        rows,
        ratios.select(100 * ((pl.col("after") / pl.col("before")).log().mean().exp() - 1)).item(),
        speed_before,
        speed_after,
        sorted(findings_in(history, {}, between), key=lambda finding: finding.merge or 0),
        guessed=history.merges["guessed"][first.merge : last.merge + 1].any(),
        could_confirm=line["merge"].n_unique() >= CONFIRMING_MERGES,
    )


def compare_table(comparison: Comparison) -> pl.DataFrame:
    return comparison.rows.select(COMPARE)


def point(history: History, text: str) -> Point:
    """From a release's tag, a pull request with or without its #, a commit, or a date, whose end counts."""
    text = text.strip()
    for release in history.releases.filter(tag=text).iter_rows(named=True):
        tagged = history.merges.filter(is_commit(release["commit"]) if release["commit"] else False)
        if len(tagged):
            return _at_merge(history, tagged["merge"][-1], text)
        if release["at"]:
            return _at_time(history, release["at"], text)
    if re.fullmatch(r"#[0-9]{1,10}|[0-9]{1,6}", text):
        facts = require_patch(history, pr_patch(int(text.removeprefix("#"))))
        if facts["merge"] is None:
            raise SpeedstatsError(f"{facts['patch']} was not merged into the default branch. Choose another.")
        return _at_merge(history, history.merges.filter(patch=facts["patch"])["merge"][-1], None)
    if re.fullmatch(r"[0-9a-fA-F]{7,64}", text):
        merges = history.merges.filter(patch=patch_of(history, text)).sort(is_commit(text), "merge")
        if len(merges):
            return _at_merge(history, merges["merge"][-1], None)
    with suppress(ValueError):
        return _at_time(history, datetime.combine(date.fromisoformat(text), time.max, UTC), text)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return _at_time(history, moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC), text)
    tags = history.releases["tag"]
    tag = f"a release such as {tags[-1]}" if len(tags) else "a release's tag, of which none is stored"
    raise SpeedstatsError(
        f"{text!r} is no point of the main line. Write a date such as 2023-01-31, a pull request's number, "
        f"a commit, or {tag}."
    )


def _at_time(history: History, moment: datetime, label: str) -> Point:
    dates = dated_merges(history)["at"]
    if not dates.count():
        raise SpeedstatsError("No merge has a date. Name a pull request or a commit.")
    earlier = (dates <= moment).arg_true()
    return _at_merge(history, earlier[-1], label) if len(earlier) else _first(history, label)


def _at_merge(history: History, merge: int, label: str | None) -> Point:
    row = history.merges.row(merge, named=True)
    if row["merge"] < history.runs.select(pl.min("merge")).item():
        return _first(history, label)
    return Point(row["merge"], row["patch"], dated_merges(history)["at"][merge], label)


def _first(history: History, label: str | None) -> Point:
    merge = history.runs.select(pl.min("merge")).item()
    return Point(
        merge, history.merges["patch"][merge], dated_merges(history)["at"][merge], label, is_first=True
    )


def _side(line: pl.DataFrame, at: Point, after: int, name: str) -> pl.DataFrame:
    """Each series' level around its last run up to a point: a median that crosses no step.

    That run must come `after` a merge, and not be long before the point.
    """
    last = line.filter(pl.col("merge").is_between(after + 1, at.merge)).unique(SERIES, keep="last")
    if at.at:
        last = last.filter((pl.col("placed_at") > at.at - LONG_AGO).fill_null(True))
    same = [*SERIES, "stretch", "step"]
    near = line.join(last.select(*same, centre="nth", then="placed_at"), on=same, nulls_equal=True).filter(
        (pl.col("nth") - pl.col("centre")).abs() <= _NEAR_RUNS,
        ((pl.col("placed_at") - pl.col("then")).abs() <= _NEAR).fill_null(True),
        pl.col("side") == name,
    )
    levels = (
        pl.concat([near.select(last.columns), last])
        .unique([*SERIES, "nth"])
        .group_by(SERIES)
        .agg(
            pl.median("value").alias(name),
            pl.median("relative_speed").alias(f"relative_speed_{name}"),
            pl.first("family"),
        )
    )
    # A benchmark that is only printed in another way now is still the same one.
    alone = pl.len().over("runner", "family") == 1
    return levels.with_columns(key=pl.when(alone).then("family").otherwise("benchmark")).drop("family")


def _with_changes(history: History, rows: pl.DataFrame, moved: pl.DataFrame) -> pl.DataFrame:
    before, after = pl.col("before"), pl.col("after")
    change = pl.when(before == after).then(0.0).when(before != 0).then(100 * (after / before - 1))
    rows = rows.join(moved.select(*SERIES, moved=True).unique(), on=SERIES, how="left", nulls_equal=True)
    return (
        with_facts(history, rows, "metric", "unit", "rate", "worse")
        .join(history.benchmarks.select("benchmark").with_row_index("order"), on="benchmark")
        .with_columns(pl.col("moved").fill_null(False), change_pct=change)
        .sort(-pl.col("change_pct") * pl.col("worse").fill_null(1), "order", "runner", nulls_last=True)
        .drop("order")
    )
