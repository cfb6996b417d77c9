"""Look up what a history knows of a patch, or of the benchmark, run and patch that a row names."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import wraps
from typing import TypeVar

import polars as pl

from ingest.errors import SpeedstatsError
from speedstats.history.frames import History, Row

LONG_AGO = timedelta(days=183)  # a benchmark or a pull request that has not run for so long has stopped

_Answer = TypeVar("_Answer")


def once_per_history(answer: Callable[[History], _Answer]) -> Callable[[History], _Answer]:
    """Cache a function's result on the history, as `cached_property` would."""

    @wraps(answer)
    def cached(history: History) -> _Answer:
        stored: dict[str, _Answer] = vars(history)
        if (name := f"{answer.__module__}.{answer.__name__}") not in stored:
            stored[name] = answer(history)
        return stored[name]

    return cached


def with_facts(history: History, rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Add those of `columns` that `rows` lack, from their benchmarks, or else their runs or patches."""
    frames = {"benchmark": history.benchmarks, "run_id": history.runs, "patch": history.patches}
    for key, frame in frames.items():
        wanted = [name for name in columns if name in frame.columns and name not in rows.columns]
        if wanted and key in rows.columns:
            rows = rows.join(frame.select(key, *wanted), on=key, how="left", maintain_order="left")
    return rows


def require_patch(history: History, patch: str) -> Row:
    if facts := history.patch(patch):
        return facts
    raise SpeedstatsError(f"Nothing is stored of {patch}. Check the number, or run `speedstats ingest`.")


def own_rows(history: History, patch: str) -> pl.DataFrame:
    """Read one patch's measurements, and no others."""
    return history.measurements_of(history.runs.filter(patch=patch))


def is_commit(commit: str) -> pl.Expr:
    """Match the rows of a commit. Either hash may be abbreviated."""
    stored, asked = pl.col("commit"), pl.lit(commit.lower())
    return (stored.str.starts_with(asked) | asked.str.starts_with(stored)).fill_null(False)


def patch_of(history: History, commit: str) -> str:
    """Find the patch that a commit belongs to: its pull request, or else itself."""
    landed = (history.runs.filter("on_branch"), history.patches, history.merges)
    found = pl.concat(rows.filter(is_commit(commit))["patch"] for rows in landed).unique()
    if found.is_empty():
        found = history.runs.filter(is_commit(commit))["patch"].tail(1)
    if len(found) > 1:
        raise SpeedstatsError(f"Several commits begin with {commit}. Give more of the hash.")
    if found.is_empty():
        raise SpeedstatsError(f"No commit {commit} is stored. Check the hash, or import its results.")
    return str(found[0])


@once_per_history
def dated_merges(history: History) -> pl.DataFrame:
    """List the commits of the default branch, each `at` the time when it was merged, or else when it ran."""
    ran = history.runs.group_by("merge").agg(ran=pl.max("placed_at"))
    merges = history.merges.join(ran, on="merge", how="left", maintain_order="left")
    return merges.select("merge", "patch", "pr", "guessed", "contiguous", at=pl.coalesce("merged_at", "ran"))


@once_per_history
def main_runners(history: History) -> list[str | None]:
    """List the busiest runner, and those with at least half as many runs, as in a matrix."""
    counts = history.runs.drop_nulls("suite_id")["runner"].value_counts()["count"]
    return history.runners[: len(counts.filter(2 * counts >= counts.max()))] if len(counts) else []


def retired_families(history: History, at: datetime | None) -> set[str]:
    """List the benchmarks that runs once had, and by some time were no longer expected to have."""
    ends = history.expectations.group_by("family").agg(pl.max("until"))
    return set(ends.filter(pl.col("until") < at)["family"]) if at else set()


def is_stale(at: datetime | None, column: str) -> pl.Expr:
    """Match the rows whose time in `column` was long ago by the time `at`."""
    return (pl.col(column) < at - LONG_AGO).fill_null(False) if at else pl.lit(False)


def is_void(history: History) -> pl.Expr:
    """Match the runs of a bot that lists only changes, if they list none or were edited since.

    A text with a line that could not be read may have listed a change, so it clears nothing.
    """
    is_whole = pl.col("only_changes") & ~pl.col("run_id").is_in(history.warnings["run_id"].implode())
    latest = pl.when(is_whole).then("run").max().over("patch", "url", "suite", "runner")
    is_edited = pl.col("only_changes") & (pl.col("run") < latest)
    return (is_edited | (is_whole & pl.col("suite_id").is_null())).fill_null(False)


def bare(patch: str) -> str:
    """Write a patch as addresses and stored keys have it: a pull request is its number alone."""
    return patch.removeprefix("#")
