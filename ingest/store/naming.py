"""Decides which suite each run is of and what each benchmark is called, which takes the whole history.

A figure's own comment says which benchmark it is of. The name shows only as much of that as it must:
`parse` until the repository has a `parse` in two packages or suites, and then `parse, Linux`.
"""

# Runs with the same `lineup` have the same benchmarks in the same order, so it is enough to read one.
_LINEUPS = """
SELECT repo, lineup, position, benchmark_id FROM measurements
JOIN (SELECT repo, lineup, min(run_id) AS run_id FROM runs GROUP BY ALL) USING (repo, run_id)
"""

# Headings such as "Linux" and "Windows" name suites, while "No regressions" and "2 slower" do not. The
# former come together: in a few pull requests at least, and in most of those of their time.
_FEWEST_PULLS, _MOST = 3, 0.75
_SUITE_HEADINGS = f"""
WITH headed AS (
    SELECT *, dense_rank() OVER (PARTITION BY repo ORDER BY pr) AS place,
        count(DISTINCT pr) OVER (PARTITION BY repo, heading) AS pulls
    FROM (SELECT DISTINCT repo, pr, heading, coalesce(runner, '') AS runner FROM runs WHERE heading NOTNULL)
    QUALIFY pulls >= {_FEWEST_PULLS}
)
SELECT repo, a.heading FROM headed a JOIN headed b USING (repo, pr, runner) WHERE a.heading != b.heading
GROUP BY repo, a.heading, b.heading
HAVING count(DISTINCT pr) >= greatest(
    {_FEWEST_PULLS}, {_MOST} * min(least(a.pulls, b.pulls)), {_MOST} * (max(a.place) - min(a.place) + 1)
)
UNION SELECT repo, suite FROM runs WHERE suite NOTNULL
"""

# A data.js names its suite, and the tool's own files that follow it name none. They continue that suite if
# no other has their benchmarks, unless both measured most of its commits, as two jobs side by side do.
_CONTINUED_SUITES = """
WITH filed AS (
    SELECT repo, suite, lineup, commit FROM runs WHERE from_file
), members AS (
    SELECT repo, suite, lineup, benchmark FROM (SELECT DISTINCT repo, suite, lineup FROM filed)
    SEMI JOIN (SELECT repo FROM filed GROUP BY repo HAVING count(suite) NOT IN (0, count(*))) USING (repo)
    JOIN lineups USING (repo, lineup) JOIN benchmarks USING (benchmark_id)
), successors AS (
    SELECT repo, suite FROM filed
    LEFT JOIN (SELECT DISTINCT repo, commit, 1 AS shared FROM filed WHERE suite ISNULL) USING (repo, commit)
    WHERE suite NOTNULL GROUP BY ALL HAVING 2 * count(shared) < count(*)
)
SELECT repo, lineup, suite FROM (
    SELECT repo, lineup, min(named.suite) AS suite
    FROM (SELECT DISTINCT repo, suite, benchmark FROM members WHERE suite NOTNULL) named
    JOIN (FROM members WHERE suite ISNULL) USING (repo, benchmark)
    GROUP BY ALL HAVING count(DISTINCT named.suite) = 1
) SEMI JOIN successors USING (repo, suite)
"""

_JOB_RUNS = """
SELECT runs.* REPLACE (coalesce(runs.suite, h.heading, if(from_file, c.suite, NULL)) AS suite)
FROM runs LEFT JOIN suite_headings h USING (repo, heading) LEFT JOIN continued_suites c USING (repo, lineup)
"""

# A row for each benchmark of each suite. A name gains the section, suite or version only where another
# benchmark shares it. The version that the default branch measured last keeps the plain name.
_BENCHMARK_NAMES = """
WITH uses AS (
    SELECT repo, suite, lineup, dense_rank() OVER (ORDER BY repo, suite) AS job,
        row_number() OVER (ORDER BY min(run_id)) AS first_use,
        row_number() OVER (
            ORDER BY max((pr = 0 AND branch ISNULL, coalesce(committed_at, posted_at, 'infinity'), run_id))
        ) AS last_use
    FROM job_runs LEFT JOIN commits USING (repo, prefix, commit) GROUP BY repo, suite, lineup
), measured AS (
    SELECT * EXCLUDE (job) FROM (SELECT DISTINCT job, repo, suite FROM uses) JOIN (
        SELECT job, benchmark_id, min((first_use << 32) + position) AS first_printed,
            max(last_use) AS last_use
        FROM uses JOIN lineups USING (repo, lineup) GROUP BY ALL
    ) USING (job)
), qualified AS (
    SELECT *, family AS printed_family, nullif(concat_ws(', ',
        CASE WHEN count(DISTINCT section) OVER namesakes > 1 THEN section END,
        CASE WHEN count(DISTINCT coalesce(suite, '')) OVER namesakes > 1 THEN suite END,
        CASE WHEN version != arg_max(version, last_use) OVER namesakes THEN 'version ' || version END
    ), '') AS more
    FROM measured JOIN benchmarks USING (benchmark_id) WINDOW namesakes AS (PARTITION BY repo, family)
)
SELECT * REPLACE (
    concat_ws(', ', benchmark, more) AS benchmark, concat_ws(', ', family, more) AS family,
    nullif(concat_ws(', ', qualifiers, more), '') AS qualifiers
) FROM qualified
"""

# Each query may use those before it by name.
NAMING = {
    "lineups": _LINEUPS,
    "suite_headings": _SUITE_HEADINGS,
    "continued_suites": _CONTINUED_SUITES,
    "job_runs": _JOB_RUNS,
    "benchmark_names": _BENCHMARK_NAMES,
}
