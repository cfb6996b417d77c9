"""What readers get from the database. They never write, and never wait for a writer."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ingest.locations import sample_path
from ingest.model import DEFAULT_REPO
from ingest.settings import Settings
from ingest.store import columns
from ingest.store.columns import Source, Stored
from ingest.store.fingerprint import parser_fingerprint

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SOURCES = """
SELECT repo, origin, fetched_at, complete, problem, former_names, default_branch, content
FROM repos LEFT JOIN (
    SELECT repo, sum(mark) AS content FROM (
        SELECT repo, hash(arrival, key, pr, head_commit) AS mark FROM seen_pulls
        UNION ALL SELECT repo, hash(arrival, key, pr, commit) FROM seen_comments
        UNION ALL SELECT repo, hash(arrival, key, pr) FROM seen_files
        UNION ALL SELECT repo, hash(arrival, key) FROM seen_releases
        UNION ALL SELECT repo, hash(pr, github_id) FROM deleted_comments
    ) GROUP BY repo
) USING (repo) ORDER BY repo
"""
# Where no source names the default branch, it is the one that most pull requests go to. When master is
# renamed to main, the pull requests that were merged before keep the old name.
_PULLS = """
SELECT *,
    CASE WHEN base_branch != main AND (base_branch, main) != ('master', 'main') THEN base_branch END AS branch
FROM pulls JOIN (
    SELECT repo, coalesce(
        any_value(repos.default_branch),
        arg_max(pulls.default_branch, coalesce(updated_at, 'epoch')),
        mode(base_branch ORDER BY base_branch NOT IN ('main', 'master'), base_branch)
    ) AS main FROM pulls JOIN repos USING (repo) WHERE repo IN $1 GROUP BY repo
) USING (repo) ORDER BY pr
"""
# A table may give only the start of a hash.
_COMMITS = """
SELECT c.* REPLACE (coalesce(p.pr, merged_pr) AS pr) FROM commits c
LEFT JOIN pulls p ON p.repo = c.repo AND merge_commit[:7] = commit[:7] AND starts_with(merge_commit, commit)
WHERE c.repo IN $1 QUALIFY row_number() OVER (PARTITION BY c.repo, commit ORDER BY p.pr) = 1
ORDER BY committed_at, position
"""
# A commit's runs belong to the pull request that it merged, and are numbered after that one's own.
_RUNS = f"""
SELECT r.* REPLACE (
    coalesce(nullif(r.pr, 0), c.pr) AS pr,
    CASE WHEN r.pr != 0 THEN run ELSE coalesce(own, 0) + row_number() OVER (
        PARTITION BY r.repo, r.pr, coalesce(c.pr::VARCHAR, r.commit), suite, runner ORDER BY run_id
    ) END AS run
), r.pr = 0 AS on_branch
FROM job_runs r LEFT JOIN ({_COMMITS}) c ON c.repo = r.repo AND c.commit = if(r.pr = 0, r.commit, NULL)
LEFT JOIN (SELECT repo, pr, max(run) AS own FROM runs GROUP BY ALL) o ON o.repo = c.repo AND o.pr = c.pr
WHERE r.repo IN $1 ORDER BY coalesce(nullif(r.pr, 0), c.pr, 0), on_branch, run_id
"""
_WARNINGS = """
SELECT w.* REPLACE (coalesce(n.family, w.family) AS family)
FROM warnings w JOIN job_runs r USING (repo, run_id) LEFT JOIN (
    SELECT repo, suite, printed_family, min(family) AS family FROM named GROUP BY ALL
) n ON n.repo = w.repo AND printed_family = w.family AND n.suite IS NOT DISTINCT FROM r.suite
WHERE w.repo IN $1 ORDER BY run_id, line_number, reason
"""
_NOTICES = "FROM notices WHERE repo IN $1 ORDER BY pr, after_run, posted_at, job"
_RELEASES = """
SELECT *, released_at AS "at" FROM seen_releases WHERE repo IN $1
QUALIFY arrival = max(arrival) OVER (PARTITION BY repo, tag) ORDER BY released_at, tag
"""


def data_version(db: Path, settings: Settings | None) -> str:
    """A token that changes whenever a read could give something else. It opens no database."""
    source = db if db.exists() else sample_path()
    status = source.stat()
    identity = source, status.st_ino, status.st_mtime_ns, status.st_size
    return _token(identity, parser_fingerprint(), settings and settings.to_json())


def read_sources(db: Path, settings: Settings | None) -> list[Source]:
    """Each repository of the database, by name. It reads no figures, and parses nothing."""
    if not db.exists():
        version, rules = data_version(db, settings), settings.rules if settings else ()
        return [Source(DEFAULT_REPO, "sample", None, None, None, (), version, "master", rules)]
    from ingest.store import file

    with file.opened(db) as con:
        settings = settings or file.remembered_settings(con)
        reader = parser_fingerprint(), settings.to_json()
        rows = con.sql(_SOURCES).fetchall()
    return [
        Source(
            repo,
            origin,
            fetched_at,
            complete,
            problem,
            tuple(names),
            _token(repo, origin, content, reader),
            content[0],
            settings.rules,
        )
        for repo, origin, fetched_at, complete, problem, names, *content in rows
    ]


def read_stored(db: Path, settings: Settings | None, repos: Sequence[str]) -> Iterator[Stored]:
    """The frames of each of `repos`, all from one version of the file."""
    with _snapshot(db, settings, repos) as con:
        stored = _stored(con, repos) if repos else []
    return iter(stored)  # with the file closed: on Windows, a reader holds up the writer


def read_bodies(db: Path, settings: Settings | None, repo: str, run_ids: Collection[int]) -> dict[int, str]:
    """The raw comment of each of these runs that came from one."""
    query = """
        SELECT run_id, body FROM runs JOIN seen_comments USING (repo, pr, key)
        WHERE repo = ? AND list_contains(?::BIGINT[], run_id) ORDER BY run_id
    """
    with _snapshot(db, settings, [repo]) as con:
        return dict(con.sql(query, params=[repo, list(run_ids)]).fetchall())


def _stored(con: "DuckDBPyConnection", repos: Sequence[str]) -> list[Stored]:
    """Each query is for all of them, as even an empty one takes milliseconds."""

    def rows(query: str) -> pl.DataFrame:
        found: pl.DataFrame = con.sql(query, params=[list(repos)]).pl()
        return found

    def split(frame: pl.DataFrame, schema: pl.Schema) -> list[pl.DataFrame]:
        frame = frame.select("repo", *schema).cast(schema)
        parts = frame.partition_by("repo", as_dict=True, include_key=False)
        return [parts.get((repo,), schema.to_frame()) for repo in repos]

    con.execute("CREATE OR REPLACE TEMP TABLE named AS FROM benchmark_names WHERE repo IN $1", [list(repos)])
    named, runs = rows("FROM named WHERE repo IN $1").with_row_index("row"), rows(_RUNS)
    # A scan gives each run's figures as they were appended. Sorting and naming them is far quicker here.
    figures = rows("FROM measurements WHERE repo IN $1").sort("run_id", maintain_order=True)
    key = ["repo", "suite", "benchmark_id"]
    places = (
        figures.select("repo", "run_id", "benchmark_id")
        .join(runs.select("repo", "run_id", "suite"), on=["repo", "run_id"], maintain_order="left")
        .join(named.select("row", *key), on=key, nulls_equal=True, maintain_order="left")["row"]
    )
    benchmarks = named[places.unique(maintain_order=True)]
    frames = (
        split(rows(_PULLS), columns.PULLS),
        split(rows(_COMMITS), columns.COMMITS),
        split(runs, columns.RUNS),
        split(
            benchmarks.unique(["repo", "benchmark"], keep="first", maintain_order=True), columns.BENCHMARKS
        ),
        split(figures.with_columns(named["benchmark"].gather(places)), columns.MEASUREMENTS),
        split(rows(_WARNINGS), columns.WARNINGS),
        split(rows(_NOTICES), columns.NOTICES),
        split(rows(_RELEASES), columns.RELEASES),
    )
    return [Stored(*each) for each in zip(*frames, strict=True)]


def _token(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _snapshot(
    db: Path, settings: Settings | None, repos: Sequence[str]
) -> AbstractContextManager["DuckDBPyConnection"]:
    # A caller that finds its results cached under `data_version` never needs DuckDB.
    from ingest.store.current import snapshot

    return snapshot(db, settings, repos)
