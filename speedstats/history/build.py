"""One repository's history with everything that the analysis adds. All that reads, reads this."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.store.reading import Tables
from speedstats.history import coverage
from speedstats.history.changes import find_changes
from speedstats.history.smoothing import with_levels
from speedstats.history.standing import standings
from speedstats.history.timeline import build_timeline, with_sort_time
from speedstats.history.verdicts import judge
from speedstats.words.names import with_kinds

Row = dict[str, Any]

SHORT_HISTORY_PRS = 40  # up to here, pages show every run and every PR by itself

_LABELS = {"sample": "Bundled sample", "simulated": "Simulated data"}


@dataclass(frozen=True)
class History:
    """Frames are never changed in place: the dashboard's viewers share them.

    `place` orders all runs as Trends draws them, with the last run of a merged PR at its merge.
    `merge` counts the merges into the default branch, and is set only for runs on the main line.
    """

    source: pl.DataFrame  # one row: the repository, where its data came from and how fresh it is
    pulls: pl.DataFrame  # with each one's standing, if it has a run
    runs: pl.DataFrame  # in time order, empty ones too
    comparisons: pl.DataFrame  # by PR and run, with verdicts; titles and links are in `pulls` and `runs`
    benchmarks: pl.DataFrame  # in printed order; `interest` is higher for those that moved
    changes: pl.DataFrame  # a row for each benchmark on each runner that a change moved
    expectations: pl.DataFrame
    outages: pl.DataFrame
    warnings: pl.DataFrame
    notices: pl.DataFrame

    @property
    def repo(self) -> str:
        return str(self.source["repo"][0])

    @property
    def label(self) -> str | None:
        """What must be said wherever this data appears, if it is not the user's own."""
        return _LABELS.get(self.source["origin"][0])

    @cached_property
    def subject(self) -> str:
        return self._name("subject", "This project")

    @cached_property
    def reference(self) -> str | None:
        """None where nothing was timed beside the subject."""
        return self._name("reference", "the reference") if self.benchmarks["has_reference"].any() else None

    @cached_property
    def runners(self) -> list[str | None]:
        """The busiest first."""
        counts = self.runs.drop_nulls("suite").group_by("runner", maintain_order=True).len()
        return counts.sort("len", descending=True, maintain_order=True)["runner"].to_list()

    @cached_property
    def is_short(self) -> bool:
        return self.runs["pr"].n_unique() <= SHORT_HISTORY_PRS

    @cached_property
    def newest_at(self) -> datetime | None:
        newest = self.runs["sorted_at"].max()
        return newest if isinstance(newest, datetime) else None

    def pull(self, pr: int) -> Row | None:
        return next(self.pulls.filter(pr=pr).iter_rows(named=True), None)

    def require_pull(self, pr: int) -> Row:
        if pull := self.pull(pr):
            return pull
        raise SpeedstatsError(f"Nothing is stored of #{pr}. Check the number, or run `speedstats ingest`.")

    def _name(self, column: str, otherwise: str) -> str:
        names = self.benchmarks.filter(pl.col("has_reference") | (column == "subject"))[column].unique()
        return str(names[0]) if len(names) == 1 and names[0] else otherwise


def analyse(tables: Tables) -> dict[str, History]:
    """Each repository's history, by its name. A database always holds one at least."""
    return {repo: _analyse(tables, repo) for repo in tables.repos["repo"]}


def _analyse(tables: Tables, repo: str) -> History:
    def own(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(repo=repo).drop("repo")

    pulls = own(tables.pulls)
    merges = pulls.filter(pl.col("merged_at").is_not_null(), "on_default_branch").sort("merged_at", "pr")
    pulls = pulls.join(merges.select("pr", merge=pl.int_range(pl.len())), on="pr", how="left").sort("pr")
    comparisons = coverage.with_suites(own(tables.comparisons).drop("title", "url"))
    runs = _placed(own(tables.runs), pulls, comparisons)
    comparisons, changes = _judged(pulls, runs, comparisons)
    changes = changes.join(pulls.select("pr", "merged_at", "merge"), on="pr", maintain_order="left")
    comparisons = comparisons.join(
        runs.select("pr", "run", "place", "placed_at", "merge"), on=["pr", "run"], maintain_order="left"
    )
    seen = coverage.sightings(runs, comparisons)
    return History(
        source=tables.repos.filter(repo=repo),
        pulls=pulls.join(standings(runs, comparisons), on="pr", how="left").sort("pr"),
        runs=runs,
        comparisons=with_levels(comparisons, changes),
        benchmarks=_benchmarks(comparisons, changes),
        changes=changes.sort("merge", maintain_order=True),
        expectations=coverage.expectations(seen),
        outages=coverage.outages(seen),
        warnings=own(tables.warnings),
        notices=own(tables.notices),
    )


def _placed(runs: pl.DataFrame, pulls: pl.DataFrame, comparisons: pl.DataFrame) -> pl.DataFrame:
    suites = comparisons.group_by("pr", "run").agg(pl.first("suite"))
    last_empty = pl.col("run").filter(pl.col("suite").is_null()).max().over("pr").fill_null(0)
    is_last = (pl.col("run") == pl.max("run").over("pr", "suite")) & (pl.col("run") > last_empty)
    return (
        with_sort_time(runs, pulls)
        .join(suites, on=["pr", "run"], how="left", maintain_order="left")
        .join(pulls.select("pr", "merge", "merged_at"), on="pr", how="left", maintain_order="left")
        .with_columns(merge=pl.when(is_last).then("merge"))
        .with_columns(placed_at=pl.when(pl.col("merge").is_null()).then("sorted_at").otherwise("merged_at"))
        .with_columns(
            place=pl.arg_sort_by("placed_at", "pr", "run", nulls_last=True).arg_sort().cast(pl.Int64)
        )
        .drop("merged_at")
    )


def _judged(
    pulls: pl.DataFrame, runs: pl.DataFrame, comparisons: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    verdicts, changes = [], []
    for rows in comparisons.partition_by("suite") or [comparisons]:
        # An empty run may have been any suite's.
        own_runs = runs.filter(pl.col("suite").is_null() | pl.col("suite").is_in(rows["suite"][:1].to_list()))
        timeline = build_timeline(pulls, own_runs.drop("merge"), rows)
        verdicts.append(judge(timeline))
        changes.append(find_changes(timeline, verdicts[-1]))
    judged = comparisons.join(pl.concat(verdicts), on=["pr", "run", "benchmark"], maintain_order="left")
    return judged.with_columns(
        change_pct=100 * (pl.col("subject_ms") / pl.col("baseline_ms") - 1),
        reference_change_pct=100 * (pl.col("reference_ms") / pl.col("reference_baseline_ms") - 1),
    ), pl.concat(changes)


def _benchmarks(comparisons: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    found = pl.concat(
        [
            changes.filter(pl.col("kind") != "environment").select("pr", "benchmark", "change_pct"),
            comparisons.filter(verdict="regressed").select("pr", "benchmark", "change_pct"),
        ]
    )
    # The further benchmarks of one PR count for less, or one wide change would fill every page.
    size = pl.col("change_pct").abs()
    found = found.group_by("pr", "benchmark", maintain_order=True).agg(size.max())
    found = found.with_columns(size / size.rank("ordinal", descending=True).over("pr"))
    moved = found.group_by("benchmark").agg(interest=size.max())
    described = "family", "model", "mode", "qualifiers", "batch_size", "num_workers", "subject", "reference"
    return (
        comparisons.group_by("benchmark", maintain_order=True)
        .agg(pl.first(*described), has_reference=pl.col("reference_ms").is_not_null().any())
        .join(moved, on="benchmark", how="left", maintain_order="left")
        .pipe(with_kinds)
    )
