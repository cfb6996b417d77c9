"""The public tables, whose columns are promised to users, and the file formats in which tables leave."""

import io
import warnings
from collections.abc import Callable, Collection
from pathlib import Path

import polars as pl
import polars.selectors as cs

from ingest.errors import SpeedstatsError
from ingest.locations import database_path
from ingest.settings import load_settings
from speedstats.answers.facts import with_facts
from speedstats.answers.selection import Selection
from speedstats.history.cache import load_histories
from speedstats.history.frames import History

COMPARISONS = (
    "repo", "pr", "title", "run", "posted_at", "url", "runner", "benchmark", "model", "mode", "batch_size",
    "world_size", "num_workers", "iterations", "subject", "subject_ms", "reference", "reference_ms",
    "relative_speed", "printed_speed", "time_gate", "speed_gate", "baseline_ms", "change_pct", "verdict",
    "commit", "author", "merged_at", "on_main_line", "metric", "value", "unit", "base_value", "suite",
)  # fmt: skip
CHANGES = (
    "repo", "pr", "candidates", "merged_at", "kind", "runner", "benchmark", "before_ms", "after_ms",
    "change_pct", "title", "chance", "recovered_by",
    "commit", "author", "metric", "before", "after", "unit", "recovered_by_commit",
)  # fmt: skip
DRIFTS = (
    "repo", "runner", "benchmark", "metric", "first_at", "last_at", "before", "after", "unit", "change_pct",
)  # fmt: skip
MEDIA_TYPES = {"csv": "text/csv", "json": "application/json", "parquet": "application/vnd.apache.parquet"}

_TIMES = "value", "reference", "baseline", "before", "after"
_DIGITS = 10  # drops the rounding errors of binary arithmetic, and nothing that was measured


def load(table: str, db: Path | str | None = None, *, metric: str = "time") -> pl.DataFrame:
    """Return the table `comparisons`, `changes` or `drifts`, as `speedstats export` gives it.

    The database and the settings are found as for the commands. While the database does not exist,
    this gives the bundled sample, with a warning.
    """
    if table not in TABLES:
        raise SpeedstatsError(f"There is no table {table!r}. Choose from: {', '.join(TABLES)}.")
    path = database_path(db)
    if not path.exists():
        warnings.warn(f"There is no database at {path}, so this is the bundled sample.", stacklevel=2)
    return table_of(table, load_histories(path, load_settings()).values(), metric)


def table_of(name: str, histories: Collection[History], metric: str = "time") -> pl.DataFrame:
    """Publish a whole table over several repositories, for one metric or for "all"."""
    known = {"all", "time"}.union(*(history.benchmarks["metric"] for history in histories))
    if metric not in known:
        raise SpeedstatsError(f"Nothing has the metric {metric!r}. Choose from: {', '.join(sorted(known))}.")
    rows = pl.concat(TABLES[name](history, selected(history, Selection(), name)) for history in histories)
    return rows if metric == "all" else rows.filter(metric=metric)


def selected(history: History, selection: Selection, name: str) -> pl.DataFrame:
    """Select the rows that a public table is made from. A drift counts where it ends."""
    if name == "comparisons":
        return selection.measurements(history)
    if name == "changes":
        return selection.narrow(history.changes, history, "merged_at")
    last_prs = history.merges["pr"].gather(history.drifts["last_merge"])
    return selection.narrow(history.drifts.with_columns(last_prs), history, "last_at")


def published(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Give any rows public types, and their repository. A time comes again in a column ending in _ms."""
    rows = with_facts(history, rows, "metric", "unit")
    for name in (name for name in _TIMES if name in rows and "unit" in rows):
        in_ms = "subject_ms" if name == "value" else f"{name}_ms"
        rows = rows.with_columns(pl.when(unit="ms").then(name).alias(in_ms))
    if "recovered_by" in rows:
        patch = pl.col("recovered_by").cast(pl.String)
        pr, commit = patch.str.extract(r"^#(\d+)$").cast(pl.Int64), patch.str.extract(r"^(\w+)$")
        rows = rows.with_columns(recovered_by=pr, recovered_by_commit=commit)
    return rows.with_columns(cs.enum().cast(pl.String)).select(pl.lit(history.repo).alias("repo"), pl.all())


def comparisons_table(history: History, rows: pl.DataFrame | None = None) -> pl.DataFrame:
    """Publish some rows of `history.measurements`, by default all."""
    rows = published(history, _with_repeats(history, history.measurements if rows is None else rows))
    names = history.runs.select("run_id", "subject", "printed_runner", reference_name="reference")
    rows = rows.join(names, on="run_id", maintain_order="left").with_columns(
        reference=pl.when(pl.col("reference").is_not_null()).then("reference_name"),
        on_main_line=pl.col("merge").is_not_null(),
        base_value="base",
        runner="printed_runner",
    )
    return with_facts(history, rows, *COMPARISONS).select(COMPARISONS)


def _with_repeats(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each printed figure. The repeats of a measurement share its baseline and verdict."""
    if history.repeats.is_empty():
        return rows
    key = ["run_id", "benchmark"]
    shared = rows.drop(set(history.repeats.columns) - set(key))
    value, baseline = pl.col("value"), pl.col("baseline")
    repeats = history.repeats.join(shared, on=key).with_columns(
        relative_speed=pl.when(value != 0).then(pl.col("reference") / value),
        change_pct=pl.when(baseline != 0).then(100 * (value / baseline - 1)),
    )
    return pl.concat([rows.join(repeats, on=key, how="anti"), repeats], how="diagonal").sort("position")


def _changes_table(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(pl.col("candidates").list.join(" ").str.replace_all("#", ""))
    return published(history, with_facts(history, rows, "title", "author")).select(CHANGES)


TABLES: dict[str, Callable[[History, pl.DataFrame], pl.DataFrame]] = {
    "comparisons": comparisons_table,
    "changes": _changes_table,
    "drifts": lambda history, rows: published(history, rows).select(DRIFTS),
}


def encode(frame: pl.DataFrame, file_format: str, *, for_excel: bool = True) -> bytes:
    """Write a frame as a file. Excel needs a byte order mark to read UTF-8; a terminal does not."""
    out = io.BytesIO()
    as_text = cs.float().round_sig_figs(_DIGITS), cs.datetime().dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    if file_format == "parquet":
        frame.write_parquet(out)
    elif file_format == "json":
        frame.with_columns(as_text).write_json(out)
    else:
        # A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
        no_formulas = cs.string().str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}")
        frame.with_columns(*as_text, no_formulas).write_csv(out, include_bom=for_excel)
    return out.getvalue()
