"""The tables of the database file.

The stored format is `STORED` alone: what was seen, only ever added to. `DERIVED` is rebuilt from it
whenever the parser or the settings change, so it may change freely between releases.
"""

from ingest.store.naming import NAMING

FORMAT_VERSION = 2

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
# Format 2 adds these columns. They are in no key, so a record that is seen again fills them in.
LATER_COLUMNS = {
    "seen_pulls": {"head_commit": "VARCHAR"},
    "seen_comments": {"node_id": "VARCHAR", "commit": "VARCHAR", "edits_read": "BOOLEAN"},
}
_LATER_TABLES = """
-- `pr` is 0 for a file of the default branch. `content` is a digest in `contents`.
CREATE TABLE seen_files (
    arrival BIGINT NOT NULL, key VARCHAR NOT NULL, repo VARCHAR NOT NULL, pr BIGINT NOT NULL,
    content VARCHAR NOT NULL, commit VARCHAR, measured_at TIMESTAMPTZ, runner VARCHAR
);
CREATE TABLE contents (digest VARCHAR NOT NULL, zlib BLOB NOT NULL);
CREATE TABLE seen_releases (
    arrival BIGINT NOT NULL, key VARCHAR NOT NULL, repo VARCHAR NOT NULL, tag VARCHAR NOT NULL,
    commit VARCHAR, released_at TIMESTAMPTZ, url VARCHAR
);
-- What one command brought to one repository. `key` is a digest of that, and all fetches share one row.
CREATE TABLE imports (
    id BIGINT NOT NULL, key VARCHAR, repo VARCHAR NOT NULL, imported_at TIMESTAMPTZ, kind VARCHAR NOT NULL,
    description VARCHAR NOT NULL
);
-- A row for each import that had a record, whether or not it was the first.
CREATE TABLE brought (import_id BIGINT NOT NULL, seen_table VARCHAR NOT NULL, arrival BIGINT NOT NULL);
INSERT INTO imports SELECT row_number() OVER (ORDER BY repo), NULL, repo, NULL, 'earlier',
    'stored before imports were recorded' FROM repos;
"""
_ADD_COLUMNS = _COLUMN_VIEWS = ""
for _table, _added in LATER_COLUMNS.items():
    _ADD_COLUMNS += "".join(f"ALTER TABLE {_table} ADD {name} {kind};" for name, kind in _added.items())
    _nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in _added.items())
    _COLUMN_VIEWS += f"CREATE VIEW {_table} AS SELECT *, {_nulls} FROM stored.{_table};"

MIGRATION = f"""
{_LATER_TABLES} {_ADD_COLUMNS}
INSERT INTO brought SELECT id, 'seen_pulls', arrival FROM seen_pulls JOIN imports USING (repo);
INSERT INTO brought SELECT id, 'seen_comments', arrival FROM seen_comments JOIN imports USING (repo);
"""
STORED = _FORMAT_1 + MIGRATION
# For a reader, who may not migrate: these are made in memory, over a file attached as `stored`.
FORMAT_1_AS_2 = _LATER_TABLES + _COLUMN_VIEWS

# Each has the rows of one pull request replaced together. Runs of the default branch are those of `pr` 0.
PER_PULL_TABLES = ("pulls", "commits", "runs", "measurements", "warnings", "notices")
DERIVED = f"""
CREATE OR REPLACE TABLE pulls (
    repo VARCHAR, pr BIGINT, title VARCHAR, author VARCHAR, state VARCHAR, base_branch VARCHAR,
    default_branch VARCHAR, created_at TIMESTAMPTZ, updated_at TIMESTAMPTZ, closed_at TIMESTAMPTZ,
    merged_at TIMESTAMPTZ, merge_commit VARCHAR, head_commit VARCHAR, url VARCHAR
);
CREATE OR REPLACE TABLE commits (
    repo VARCHAR, pr BIGINT, commit VARCHAR, merged_pr BIGINT, title VARCHAR, author VARCHAR,
    committed_at TIMESTAMPTZ, url VARCHAR, position BIGINT
);
CREATE OR REPLACE TABLE runs (
    repo VARCHAR, pr BIGINT, run_id BIGINT, run BIGINT, commit VARCHAR, suite VARCHAR, runner VARCHAR,
    posted_at TIMESTAMPTZ, url VARCHAR, subject VARCHAR, reference VARCHAR, only_changes BOOLEAN, key VARCHAR,
    heading VARCHAR
);
CREATE OR REPLACE TABLE benchmarks (
    benchmark_id BIGINT, benchmark VARCHAR, family VARCHAR, qualifiers VARCHAR, model VARCHAR, mode VARCHAR,
    batch_size BIGINT, world_size BIGINT, num_workers BIGINT, metric VARCHAR, unit VARCHAR, worse TINYINT,
    rate VARCHAR, section VARCHAR
);
CREATE OR REPLACE TABLE measurements (
    repo VARCHAR, pr BIGINT, run_id BIGINT, position BIGINT, benchmark_id BIGINT, value DOUBLE, spread DOUBLE,
    tick DOUBLE, base DOUBLE, base_spread DOUBLE, reference DOUBLE, iterations BIGINT, printed_speed DOUBLE,
    time_gate VARCHAR, speed_gate VARCHAR
);
CREATE OR REPLACE TABLE warnings (
    repo VARCHAR, pr BIGINT, run_id BIGINT, line_number BIGINT, line VARCHAR, reason VARCHAR, family VARCHAR
);
CREATE OR REPLACE TABLE notices (
    repo VARCHAR, pr BIGINT, posted_at TIMESTAMPTZ, url VARCHAR, job VARCHAR, after_run BIGINT
);
{NAMING}
CREATE OR REPLACE VIEW comparisons AS
SELECT repo, nullif(pr, 0) AS pr, title, run, posted_at, runs.url, runner, benchmark, model, mode, batch_size,
    world_size, num_workers, iterations, subject, value AS subject_ms, runs.reference,
    m.reference AS reference_ms, m.reference / value AS relative_speed, printed_speed, time_gate, speed_gate,
    qualifiers, family
FROM measurements m JOIN job_runs runs USING (repo, pr, run_id)
    JOIN benchmark_names n USING (repo, benchmark_id) LEFT JOIN pulls USING (repo, pr)
WHERE metric = 'time' AND n.suite IS NOT DISTINCT FROM runs.suite ORDER BY repo, run_id, position;
"""
