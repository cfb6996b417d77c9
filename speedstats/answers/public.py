"""The public tables. Their columns are promised to users, so they alone keep to times in milliseconds."""

from collections.abc import Callable, Iterable

import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.history.frames import History

COMPARISONS = (
    "repo", "pr", "title", "run", "posted_at", "url", "runner", "benchmark", "model", "mode", "batch_size",
    "world_size", "num_workers", "iterations", "subject", "subject_ms", "reference", "reference_ms",
    "relative_speed", "printed_speed", "time_gate", "speed_gate", "baseline_ms", "change_pct", "verdict",
)  # fmt: skip
CHANGES = (
    "repo", "pr", "candidates", "merged_at", "kind", "runner", "benchmark", "before_ms", "after_ms",
    "change_pct", "title", "chance", "recovered_by",
)  # fmt: skip

_TIMES = {
    "value": "subject_ms",
    "reference": "reference_ms",
    "baseline": "baseline_ms",
    "before": "before_ms",
    "after": "after_ms",
}


def published(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Any rows under the public names and types, led by their repository."""
    return (
        rows.rename(_TIMES, strict=False)
        .with_columns(
            pl.selectors.enum().cast(pl.String),
            pl.col("^recovered_by$").cast(pl.String).str.extract(r"^#(\d+)$").cast(pl.Int64),
        )
        .select(pl.lit(history.repo).alias("repo"), pl.all())
    )


def comparisons_table(history: History, rows: pl.DataFrame | None = None) -> pl.DataFrame:
    """The `comparisons` table, or the part of it that `rows` of `history.measurements` are."""
    rows = _unfolded(history, _times(history, history.measurements if rows is None else rows))
    sides = history.runs.select("run_id", "subject", "reference")
    rows = published(history, rows).join(sides, on="run_id", maintain_order="left")
    named = rows.with_columns(pl.when(pl.col("reference_ms").is_not_null()).then("reference"))
    return with_facts(history, named, *COMPARISONS).select(COMPARISONS)


def changes_table(history: History, rows: pl.DataFrame | None = None) -> pl.DataFrame:
    """The `changes` table, or the part of it that `rows` of `history.changes` are."""
    rows = with_facts(history, _times(history, history.changes if rows is None else rows), "title")
    candidates = pl.col("candidates").list.join(" ").str.replace_all("#", "")
    return published(history, rows.with_columns(candidates)).select(CHANGES)


TABLES: dict[str, Callable[[History], pl.DataFrame]] = {
    "comparisons": comparisons_table,
    "changes": changes_table,
}


def table_of(name: str, histories: Iterable[History]) -> pl.DataFrame:
    """A public table over several repositories."""
    return pl.concat(TABLES[name](history) for history in histories)


def _times(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    return with_facts(history, rows, "unit").filter(unit="ms")


def _unfolded(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each printed figure. The repeats of a measurement share its baseline and verdict."""
    if history.repeats.is_empty():
        return rows
    key = ["run_id", "benchmark"]
    shared = rows.drop(set(history.repeats.columns) - set(key))
    repeats = history.repeats.join(shared, on=key).with_columns(
        relative_speed=pl.col("reference") / pl.col("value"),
        change_pct=100 * (pl.col("value") / pl.col("baseline") - 1),
    )
    return pl.concat([rows.join(repeats, on=key, how="anti"), repeats], how="diagonal").sort("position")
