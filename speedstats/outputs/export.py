"""The public tables, and the file formats in which they leave."""

import io
from collections.abc import Callable, Iterable

import polars as pl
import polars.selectors as cs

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
MEDIA_TYPES = {"csv": "text/csv", "json": "application/json", "parquet": "application/vnd.apache.parquet"}

_ISO = "%Y-%m-%dT%H:%M:%SZ"
_DIGITS = 10  # drops the dust of binary arithmetic and nothing that was measured


def comparisons_table(history: History, rows: pl.DataFrame | None = None) -> pl.DataFrame:
    """The `comparisons` table, or the part of it that `rows` of `history.comparisons` are."""
    return (
        (history.comparisons if rows is None else rows)
        .join(history.pulls.select("pr", "title"), on="pr", maintain_order="left")
        .join(history.runs.select("pr", "run", "url"), on=["pr", "run"], maintain_order="left")
        .with_columns(repo=pl.lit(history.repo))
        .select(COMPARISONS)
    )


def changes_table(history: History, rows: pl.DataFrame | None = None) -> pl.DataFrame:
    """The `changes` table, or the part of it that `rows` of `history.changes` are."""
    return (
        (history.changes if rows is None else rows)
        .join(history.pulls.select("pr", "title"), on="pr", maintain_order="left")
        .with_columns(pl.col("candidates").cast(pl.List(pl.String)).list.join(" "), repo=pl.lit(history.repo))
        .select(CHANGES)
    )


TABLES: dict[str, Callable[[History], pl.DataFrame]] = {
    "comparisons": comparisons_table,
    "changes": changes_table,
}


def table_of(name: str, histories: Iterable[History]) -> pl.DataFrame:
    """A public table over several repositories."""
    return pl.concat(TABLES[name](history) for history in histories)


def encode(frame: pl.DataFrame, file_format: str, *, for_excel: bool = True) -> bytes:
    """The frame as a file. Excel needs a byte order mark to read UTF-8; a pipe is better off without."""
    out = io.BytesIO()
    if file_format == "parquet":
        frame.write_parquet(out)
        return out.getvalue()
    frame = frame.with_columns(cs.float().round_sig_figs(_DIGITS), cs.datetime().dt.strftime(_ISO))
    if file_format == "json":
        frame.write_json(out)
    else:
        # A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
        frame = frame.with_columns(cs.string().str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}"))
        frame.write_csv(out, include_bom=for_excel)
    return out.getvalue()
