"""The tables of the database file.

The stored format is `STORED` alone: what was seen, only ever added to. `DERIVED` is rebuilt from it
whenever the parser or the settings change, so it may change freely between releases.
"""

# A change to STORED raises this, and `file._check_version` is where older files are then told apart.
FORMAT_VERSION = 1

STORED = """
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
PULL_FIELDS = (
    "repo", "pr", "title", "author", "state", "base_branch", "default_branch", "created_at", "updated_at",
    "closed_at", "merged_at", "merge_commit", "url", "from_page",
)  # fmt: skip
COMMENT_FIELDS = ("repo", "pr", "body", "author", "github_id", "posted_at", "updated_at", "url", "hour_only")

PER_PULL_TABLES = ("pulls", "runs", "measurements", "warnings", "notices")
DERIVED = """
CREATE OR REPLACE TABLE pulls (
    repo VARCHAR, pr BIGINT, title VARCHAR, author VARCHAR, state VARCHAR, base_branch VARCHAR,
    default_branch VARCHAR, created_at TIMESTAMPTZ, updated_at TIMESTAMPTZ, closed_at TIMESTAMPTZ,
    merged_at TIMESTAMPTZ, merge_commit VARCHAR, url VARCHAR
);
CREATE OR REPLACE TABLE runs (
    repo VARCHAR, pr BIGINT, run BIGINT, posted_at TIMESTAMPTZ, url VARCHAR, runner VARCHAR,
    subject VARCHAR, reference VARCHAR, comment_key VARCHAR
);
CREATE OR REPLACE TABLE benchmarks (
    benchmark_id BIGINT, benchmark VARCHAR, family VARCHAR, qualifiers VARCHAR, model VARCHAR, mode VARCHAR,
    batch_size BIGINT, world_size BIGINT, num_workers BIGINT
);
CREATE OR REPLACE TABLE measurements (
    repo VARCHAR, pr BIGINT, run BIGINT, position BIGINT, benchmark_id BIGINT, subject_ms DOUBLE,
    reference_ms DOUBLE, iterations BIGINT, printed_speed DOUBLE, time_gate VARCHAR, speed_gate VARCHAR
);
CREATE OR REPLACE TABLE warnings (
    repo VARCHAR, pr BIGINT, run BIGINT, line_number BIGINT, line VARCHAR, reason VARCHAR, family VARCHAR
);
CREATE OR REPLACE TABLE notices (
    repo VARCHAR, pr BIGINT, posted_at TIMESTAMPTZ, url VARCHAR, job VARCHAR, after_run BIGINT
);
CREATE OR REPLACE VIEW comparisons AS
SELECT repo, pr, title, run, posted_at, runs.url, runner, benchmark, model, mode, batch_size, world_size,
    num_workers, iterations, subject, subject_ms, reference, reference_ms,
    reference_ms / subject_ms AS relative_speed, printed_speed, time_gate, speed_gate, qualifiers, family
FROM measurements JOIN benchmarks USING (benchmark_id) JOIN runs USING (repo, pr, run)
    JOIN pulls USING (repo, pr)
ORDER BY repo, pr, run, position;
"""
