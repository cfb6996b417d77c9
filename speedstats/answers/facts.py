"""Look up what a history knows of a patch, or of the benchmark, run and patch that a row names."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import TypeVar

import polars as pl

from ingest.errors import SpeedstatsError
from speedstats.history.frames import History, Row

_Answer = TypeVar("_Answer")


def kept(answer: Callable[[History], _Answer]) -> Callable[[History], _Answer]:
    """Work an answer out once for each history, and store it there as `cached_property` would."""

    @wraps(answer)
    def cached(history: History) -> _Answer:
        stored: dict[str, _Answer] = vars(history)
        if (name := f"{answer.__module__}.{answer.__name__}") not in stored:
            stored[name] = answer(history)
        return stored[name]

    return cached


def with_facts(history: History, rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Add those of `columns` that `rows` lack, from their benchmarks, or else their runs or patches."""
    for key, frame in (
        ("benchmark", history.benchmarks),
        ("run_id", history.runs),
        ("patch", history.patches),
    ):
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
    """Tell whether a row's `commit` is that one. Either hash may be cut short."""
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


@kept
def main_runners(history: History) -> list[str | None]:
    """List the busiest runner, and those with at least half as many runs, as in a matrix."""
    counts = history.runs.drop_nulls("suite_id")["runner"].value_counts()["count"]
    return history.runners[: len(counts.filter(2 * counts >= counts.max()))] if len(counts) else []


def retired_families(history: History, at: datetime | None) -> set[str]:
    """List the benchmarks that runs were once expected to have, and at some time no longer are."""
    ends = history.expectations.group_by("family").agg(pl.max("until"))
    return set(ends.filter(pl.col("until") < at)["family"]) if at else set()


def is_seldom(history: History) -> pl.Expr:
    """Tell whether a row is of none of the `main_runners`."""
    return ~pl.col("runner").fill_null("").is_in([runner or "" for runner in main_runners(history)])


def is_moot(history: History) -> pl.Expr:
    """Tell whether a run of a bot that lists only changes has none to show, or was since edited.

    A text with a line that could not be read proves nothing.
    """
    is_whole = pl.col("only_changes") & ~pl.col("run_id").is_in(history.warnings["run_id"].implode())
    latest = pl.when(is_whole).then("run").max().over("patch", "url", "suite", "runner")
    is_edited = pl.col("only_changes") & (pl.col("run") < latest)
    return (is_edited | (is_whole & pl.col("suite_id").is_null())).fill_null(False)


def bare(patch: str) -> str:
    """Write a patch as addresses and stored keys have it: a pull request is its number alone."""
    return patch.removeprefix("#")
