"""The course of each benchmark over time, which the headlines, the lists and the charts all rest on."""

from datetime import timedelta

import polars as pl

from ingest.store.columns import TIME
from speedstats.answers.facts import kept, with_facts
from speedstats.answers.selection import Selection
from speedstats.history.coverage import is_recent
from speedstats.history.frames import SERIES, History

RECENT = timedelta(days=90)

_LINE_MERGES = 10  # with fewer measured, the main line has no levels worth the name
_MERGES_KEPT, _END_MERGES = 500, 30
_FADING = 0.85  # what a point counts beside the next, when series compete to speak for their family
_VARYING_PCT = 1  # a machine's usual share from which it is worth taking out
_COLUMNS = (
    *SERIES, "run_id", "patch", "pr", "run", "place", "placed_at", "merge", "value", "reference", "level",
    "reference_level", "noise_pct", "luck", "step", "stretch",
)  # fmt: skip


@kept
def has_line(history: History) -> bool:
    return history.runs["merge"].drop_nulls().n_unique() >= _LINE_MERGES


@kept
def main_rows(history: History) -> pl.DataFrame:
    """The main line's measurements in order, each the `nth` of its series, and perhaps a step's `corner`."""
    rows = history.measurements.select(_COLUMNS).drop_nulls("merge").sort("place")
    inside = pl.int_range(pl.len()).is_between(1, pl.len() - 2).over(*SERIES, "stretch", "step")
    return with_facts(history, rows, "family").with_columns(
        nth=pl.int_range(pl.len()).over(SERIES), corner=~inside
    )


def all_series(history: History, selection: Selection) -> pl.DataFrame:
    """The main line in order, with each row's `family`. Without a line, each patch's last measurements.

    Levels are smooth, so of a long line only some rows are kept: its corners, its ends and a few between.
    """
    if not has_line(history):
        rows = selection.narrow(history.measurements.select(_COLUMNS), history, "placed_at").sort("place")
        rows = rows.unique([*SERIES, "patch"], keep="last", maintain_order=True)
        return with_facts(history, rows.with_columns(level="value", reference_level="reference"), "family")
    rows, merge = selection.narrow(main_rows(history), history, "placed_at"), pl.col("merge")
    stride = rows["merge"].n_unique() // _MERGES_KEPT + 1
    inside = merge.is_between(merge.min() + _END_MERGES, merge.max() - _END_MERGES)
    return rows.filter(pl.col("corner") | (pl.col("nth") % stride == 0) | ~inside)


def course(history: History, selection: Selection) -> pl.DataFrame:
    """Of `all_series`, one for each family at a time: the busiest of late, and before it began, the next."""
    rows = all_series(history, selection)
    age = pl.int_range(pl.len()).reverse().over("family")
    series = (
        rows.select("family", *SERIES, "place", weight=_FADING**age)
        .group_by("family", *SERIES)
        .agg(pl.sum("weight"), pl.min("place"))
        .sort("weight", "place", descending=True)
        .select(*SERIES, until=pl.col("place").cum_min().shift().over("family"))
    )
    rows = rows.join(series, on=SERIES, nulls_equal=True, maintain_order="left")
    return rows.filter((pl.col("place") < pl.col("until")).fill_null(True)).drop("until")


def landed(rows: pl.DataFrame) -> pl.DataFrame:
    """Less what was never merged, unless that is all."""
    return rows.drop_nulls("merge") if rows["merge"].count() else rows


def slices(rows: pl.DataFrame, count: int) -> pl.Expr:
    """Which of `count` equal parts of their period each of `rows` is in: by date, or else by order."""
    at = pl.col("place") if rows["placed_at"].has_nulls() else pl.col("placed_at").dt.epoch("s")
    return ((at - at.min()) * count // (at.max() - at.min() + 1)).alias("slice")


def machines_vary(history: History, benchmarks: pl.DataFrame) -> bool:
    """Whether the job's machine has a say in the figures of these rows of `History.benchmarks`."""
    own = main_rows(history).filter(pl.col("benchmark").is_in(benchmarks["benchmark"].implode()))
    return bool(own.select(100 * (pl.col("luck") - 1).abs().mean() >= _VARYING_PCT).item())


def usual_start(history: History) -> str:
    """Where a comparison starts unless asked: the latest release, a quarter ago, or the first merge."""
    main = landed(history.runs.drop_nulls("suite_id")).sort("place")
    first, last = main["placed_at"][0], main["placed_at"][-1]
    if (
        first
        and last
        and len(releases := history.releases.filter(pl.col("at").is_between(first, last, "left")))
    ):
        return str(releases["tag"][-1])
    if first and last and has_line(history) and last - first > RECENT:
        return f"{last - RECENT:%Y-%m-%d}"
    return str(main["patch"][0] if main["pr"][0] else main["patch"][0][:12])


def still_measured(history: History) -> pl.Expr:
    """For the last row of each family: whether runs were still expected to have it at the latest of all."""
    ends = dict(history.expectations.group_by("family").agg(pl.max("until")).iter_rows())
    until = pl.col("family").replace_strict(ends, default=None, return_dtype=TIME)
    return is_recent() & (until >= pl.max("placed_at")).fill_null(True)
