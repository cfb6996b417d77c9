"""What readers get from the database. They never write, and never wait for a writer."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ingest.locations import sample_path
from ingest.settings import Settings
from ingest.store import columns
from ingest.store.columns import Source, Stored
from ingest.store.fingerprint import parser_fingerprint

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Where no source names the default branch, it is the one that most pull requests go to.
_REPOS = """
SELECT repo, origin, coalesce(default_branch, said, usual) AS default_branch, fetched_at, complete, problem
FROM repos LEFT JOIN (
    SELECT repo, arg_max(default_branch, coalesce(updated_at, 'epoch')) AS said,
        mode(base_branch ORDER BY base_branch NOT IN ('main', 'master'), base_branch) AS usual
    FROM pulls GROUP BY repo
) USING (repo)
"""
_QUERIES = {
    "repos": f"{_REPOS} ORDER BY repo",
    # When master is renamed to main, the pull requests that were merged before keep the old name.
    "pulls": f"""
        SELECT repo, pr, title, author, state,
            base_branch IS NULL OR base_branch = r.default_branch
                OR (base_branch = 'master' AND r.default_branch = 'main') AS on_default_branch,
            created_at, updated_at, closed_at, merged_at, merge_commit, url
        FROM pulls JOIN ({_REPOS}) r USING (repo) ORDER BY repo, pr
    """,
    "runs": "SELECT repo, pr, run, posted_at, url, runner FROM runs ORDER BY repo, pr, run",
    "comparisons": "FROM comparisons",
    "warnings": "FROM warnings ORDER BY repo, pr, run, line_number, reason",
    "notices": "FROM notices ORDER BY repo, pr, after_run, posted_at, job",
}


@dataclass(frozen=True)
class Tables:
    """One row is a repository, a pull request, a run, a benchmark in a run, an unread line, a failed job."""

    repos: pl.DataFrame
    pulls: pl.DataFrame
    runs: pl.DataFrame
    comparisons: pl.DataFrame
    warnings: pl.DataFrame
    notices: pl.DataFrame


def data_version(db: Path, settings: Settings | None) -> str:
    """A token that changes whenever `read_tables` could give something else. It opens no database."""
    source = db if db.exists() else sample_path()
    status = source.stat()
    identity = source, status.st_ino, status.st_mtime_ns, status.st_size
    parts = identity, parser_fingerprint(), settings and settings.to_json()
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def read_tables(db: Path, settings: Settings | None) -> Tables:
    """With `settings` None, those that the file was last written with apply."""
    with _snapshot(db, settings) as con:
        frames = {name: con.sql(query).pl() for name, query in _QUERIES.items()}
    in_utc = pl.selectors.datetime().dt.convert_time_zone("UTC")
    return Tables(**{name: frame.with_columns(in_utc) for name, frame in frames.items()})


def read_bodies(db: Path, settings: Settings | None, repo: str, pr: int) -> dict[int, str]:
    """Each run's raw comment, by run number."""
    query = """
        SELECT run, body FROM runs JOIN seen_comments USING (repo, pr)
        WHERE repo = ? AND pr = ? AND key = comment_key ORDER BY run
    """
    with _snapshot(db, settings) as con:
        return dict(con.sql(query, params=[repo, pr]).fetchall())


def _snapshot(db: Path, settings: Settings | None) -> AbstractContextManager["DuckDBPyConnection"]:
    # A caller that finds its results cached under `data_version` never needs DuckDB.
    from ingest.store.current import snapshot

    return snapshot(db, settings)


def read_sources(db: Path, settings: Settings | None) -> list[Source]:
    """Each repository of the database, by name."""
    version = data_version(db, settings)
    query = "SELECT repo, origin, fetched_at, complete, problem, former_names FROM repos ORDER BY repo"
    with _snapshot(db, settings) as con:
        return [Source(*(*row[:5], tuple(row[5]), version)) for row in con.sql(query).fetchall()]  # type: ignore[call-arg]


def read_stored(db: Path, settings: Settings | None, repos: Sequence[str]) -> Iterator[Stored]:
    """The frames of each of `repos`."""
    tables = read_tables(db, settings)

    def fitted(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
        return frame.match_to_schema(schema, missing_columns="insert", extra_columns="ignore")

    for repo in repos:
        rows = tables.comparisons.filter(repo=repo)
        runs = tables.runs.filter(repo=repo).with_columns(
            run_id=pl.int_range(pl.len()), on_branch=False, only_changes=False
        )
        names = rows.group_by("pr", "run").agg(pl.first("subject", "reference"))
        runs = runs.join(names, on=["pr", "run"], how="left", maintain_order="left")
        ids = runs.select("pr", "run", "run_id")
        branch = pl.when(~pl.col("on_default_branch")).then(pl.lit("other"))
        benchmarks = rows.unique("benchmark", keep="first", maintain_order=True).with_columns(
            metric=pl.lit("time"), unit=pl.lit("ms"), worse=pl.lit(1, pl.Int8)
        )
        rows = rows.join(ids, on=["pr", "run"], maintain_order="left")
        warnings = tables.warnings.filter(repo=repo).join(ids, on=["pr", "run"], maintain_order="left")
        yield Stored(
            fitted(tables.pulls.filter(repo=repo).with_columns(branch=branch), columns.PULLS),
            columns.COMMITS.to_frame(),
            fitted(runs, columns.RUNS),
            fitted(benchmarks, columns.BENCHMARKS),
            fitted(rows.with_columns(value="subject_ms", reference="reference_ms"), columns.MEASUREMENTS),
            fitted(warnings, columns.WARNINGS),
            fitted(tables.notices.filter(repo=repo), columns.NOTICES),
            columns.RELEASES.to_frame(),
        )
