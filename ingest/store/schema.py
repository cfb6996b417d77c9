"""The tables of the database file, and the migrations between its formats.

The stored format is the raw records alone. The `DERIVED` tables are rebuilt from them whenever the parser
or the settings change, so they may change freely between releases.
"""

import hashlib
from functools import cache
from pathlib import Path

from ingest.store.naming import NAMING

_FORMAT_1 = """
CREATE TABLE meta (key VARCHAR NOT NULL, value VARCHAR NOT NULL);
CREATE TABLE repos (
    repo VARCHAR NOT NULL, origin VARCHAR NOT NULL, default_branch VARCHAR, fetched_at TIMESTAMPTZ,
    complete BOOLEAN, problem VARCHAR, github_id BIGINT, former_names VARCHAR[] NOT NULL, cursor VARCHAR
);
-- A row for each different copy. `key` is a digest of the row, and `arrival` counts up.
CREATE TABLE seen_pulls (
    arrival BIGINT NOT NULL, key VARCHAR NOT NULL, repo VARCHAR NOT NULL, pr BIGINT NOT NULL,
    title VARCHAR, author VARCHAR, state VARCHAR, base_branch VARCHAR, default_branch VARCHAR,
    created_at TIMESTAMPTZ, updated_at TIMESTAMPTZ, closed_at TIMESTAMPTZ, merged_at TIMESTAMPTZ,
    merge_commit VARCHAR, url VARCHAR, from_page BOOLEAN NOT NULL
);
-- `page` groups the comments without an id that came from one file. A review has its id negated.
CREATE TABLE seen_comments (
    arrival BIGINT NOT NULL, key VARCHAR NOT NULL, repo VARCHAR NOT NULL, pr BIGINT NOT NULL,
    body VARCHAR NOT NULL, author VARCHAR, github_id BIGINT, posted_at TIMESTAMPTZ, updated_at TIMESTAMPTZ,
    url VARCHAR, hour_only BOOLEAN NOT NULL, page VARCHAR
);
CREATE TABLE deleted_comments (repo VARCHAR NOT NULL, pr BIGINT NOT NULL, github_id BIGINT NOT NULL);
"""
EARLIER_IMPORTS = """
INSERT INTO imports SELECT row_number() OVER (ORDER BY repo), NULL, repo, NULL, 'earlier',
    'stored before imports were recorded' FROM repos;
"""
_FORMAT_2 = f"""
ALTER TABLE seen_pulls ADD head_commit VARCHAR;
ALTER TABLE seen_comments ADD node_id VARCHAR;
ALTER TABLE seen_comments ADD commit VARCHAR;
ALTER TABLE seen_comments ADD edits_read BOOLEAN;
-- `pr` is 0 for a file that measures a commit of a branch. `content` is a digest in `contents`.
CREATE TABLE seen_files (
    arrival BIGINT NOT NULL, key VARCHAR NOT NULL, repo VARCHAR NOT NULL, pr BIGINT NOT NULL,
    content VARCHAR NOT NULL, commit VARCHAR, measured_at TIMESTAMPTZ, runner VARCHAR
);
CREATE TABLE contents (digest VARCHAR NOT NULL, zlib BLOB NOT NULL);
CREATE TABLE seen_releases (
    arrival BIGINT NOT NULL, key VARCHAR NOT NULL, repo VARCHAR NOT NULL, tag VARCHAR NOT NULL,
    commit VARCHAR, released_at TIMESTAMPTZ, url VARCHAR
);
-- What one command brought, with a row for each repository. `key` is a digest of its records, except
-- that all fetches of a repository are one import.
CREATE TABLE imports (
    id BIGINT NOT NULL, key VARCHAR, repo VARCHAR NOT NULL, imported_at TIMESTAMPTZ, kind VARCHAR NOT NULL,
    description VARCHAR NOT NULL
);
-- A row for each import that had a record, whether or not it was the first.
CREATE TABLE brought (import_id BIGINT NOT NULL, seen_table VARCHAR NOT NULL, arrival BIGINT NOT NULL);
{EARLIER_IMPORTS}
INSERT INTO brought SELECT id, 'seen_pulls', arrival FROM seen_pulls JOIN imports USING (repo);
INSERT INTO brought SELECT id, 'seen_comments', arrival FROM seen_comments JOIN imports USING (repo);
"""
_FORMAT_3 = """
ALTER TABLE seen_files ADD branch VARCHAR;
ALTER TABLE seen_files ADD reimported BIGINT;
-- What a clone says of a commit of the default branch, measured or not. It belongs to no import.
CREATE TABLE seen_commits (
    repo VARCHAR NOT NULL, commit VARCHAR NOT NULL, parent VARCHAR, merged_pr BIGINT, title VARCHAR,
    author VARCHAR, committed_at TIMESTAMPTZ
);
-- The rows of `seen_files` that `forget` removed, so that `sync` does not bring them back.
CREATE TABLE forgotten_files (repo VARCHAR NOT NULL, pr BIGINT NOT NULL, key VARCHAR NOT NULL);
"""
# `MIGRATIONS[n:]` bring a file of format n up to date. An empty file has format 0.
MIGRATIONS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
FORMAT_VERSION = len(MIGRATIONS)

# A run's `key` is that of its comment or file; `columns.py` explains most other columns. The runs that
# measure a commit of a branch have `pr` 0.
_DERIVED_TABLES = """
CREATE OR REPLACE TABLE pulls (
    repo VARCHAR, pr BIGINT, title VARCHAR, author VARCHAR, state VARCHAR, base_branch VARCHAR,
    created_at TIMESTAMPTZ, updated_at TIMESTAMPTZ, closed_at TIMESTAMPTZ, merged_at TIMESTAMPTZ,
    merge_commit VARCHAR, head_commit VARCHAR, url VARCHAR
);
-- A measured commit, as its files describe it. `prefix` is shared by its short and its full hash.
CREATE OR REPLACE TABLE commits (
    repo VARCHAR, prefix VARCHAR, commit VARCHAR, branch VARCHAR, merged_pr BIGINT, title VARCHAR,
    author VARCHAR, committed_at TIMESTAMPTZ, url VARCHAR, measured_at TIMESTAMPTZ, first_run BIGINT
);
-- The commit of each file that has been parsed, even if the file only repeats another.
CREATE OR REPLACE TABLE commit_files (repo VARCHAR, key VARCHAR, prefix VARCHAR);
CREATE OR REPLACE TABLE runs (
    repo VARCHAR, run_id BIGINT, pr BIGINT, prefix VARCHAR, run BIGINT, commit VARCHAR, suite VARCHAR,
    runner VARCHAR, posted_at TIMESTAMPTZ, url VARCHAR, subject VARCHAR, reference VARCHAR,
    only_changes BOOLEAN, key VARCHAR, heading VARCHAR, from_file BOOLEAN, digest UBIGINT, lineup UBIGINT
);
CREATE OR REPLACE TABLE benchmarks (
    benchmark_id BIGINT, benchmark VARCHAR, family VARCHAR, qualifiers VARCHAR, model VARCHAR, mode VARCHAR,
    batch_size BIGINT, world_size BIGINT, num_workers BIGINT, metric VARCHAR, unit VARCHAR, worse TINYINT,
    rate VARCHAR, section VARCHAR, version VARCHAR
);
CREATE OR REPLACE TABLE measurements (
    repo VARCHAR, run_id BIGINT, position INTEGER, benchmark_id BIGINT, value DOUBLE, spread DOUBLE,
    resolution DOUBLE, base DOUBLE, base_spread DOUBLE, reference DOUBLE, iterations BIGINT,
    printed_speed DOUBLE, time_gate VARCHAR, speed_gate VARCHAR
);
CREATE OR REPLACE TABLE warnings (
    repo VARCHAR, run_id BIGINT, line_number BIGINT, line VARCHAR, reason VARCHAR, family VARCHAR
);
CREATE OR REPLACE TABLE notices (
    repo VARCHAR, pr BIGINT, posted_at TIMESTAMPTZ, url VARCHAR, job VARCHAR, after_run BIGINT
);
"""
_COMPARISONS = """
SELECT repo, nullif(pr, 0) AS pr, title, run, posted_at, runs.url, runner, benchmark, model, mode, batch_size,
    world_size, num_workers, iterations, subject, value AS subject_ms, runs.reference,
    m.reference AS reference_ms, m.reference / value AS relative_speed, printed_speed, time_gate, speed_gate,
    qualifiers, family
FROM measurements m JOIN job_runs runs USING (repo, run_id)
    JOIN benchmark_names n USING (repo, benchmark_id) LEFT JOIN pulls USING (repo, pr)
WHERE metric = 'time' AND n.suite IS NOT DISTINCT FROM runs.suite
ORDER BY repo, pr, if(pr = 0, posted_at, NULL), run_id, position
"""
DERIVED = _DERIVED_TABLES + "".join(
    f"CREATE OR REPLACE VIEW {name} AS {query};"
    for name, query in {**NAMING, "comparisons": _COMPARISONS}.items()
)

_PARSER_SOURCES = ("formats/**/*.py", "store/*.py", "limits.py", "model.py", "settings.py", "text.py")


@cache
def parser_fingerprint() -> str:
    """Identifies the code that fills the derived tables, so that nobody has to raise a version by hand."""
    package = Path(__file__).parents[1]
    paths = [path for pattern in _PARSER_SOURCES for path in sorted(package.glob(pattern))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
