"""Decides which runs are of one job and what each benchmark is called, which takes the whole history.

A figure's own comment says which benchmark it is of. The name shows only as much of that as it must:
`parse` until the repository has a `parse` in two packages or suites, and then `parse, Linux`.
"""

# Headings such as "Linux" and "Windows" name jobs, while "No regressions" and "2 slower" do not. The former
# come together: in a few pull requests at least, and in most of those of their time.
_FEWEST_PULLS, _MOST = 3, 0.75

NAMING = f"""
CREATE OR REPLACE VIEW job_runs AS
WITH headed AS (
    SELECT *, dense_rank() OVER (PARTITION BY repo ORDER BY pr) AS place,
        count(DISTINCT pr) OVER (PARTITION BY repo, heading) AS pulls
    FROM (SELECT DISTINCT repo, pr, heading, coalesce(runner, '') AS runner FROM runs WHERE heading NOTNULL)
    QUALIFY pulls >= {_FEWEST_PULLS}
), suites AS (
    SELECT repo, a.heading FROM headed a JOIN headed b USING (repo, pr, runner) WHERE a.heading != b.heading
    GROUP BY repo, a.heading, b.heading
    HAVING count(DISTINCT pr) >= greatest(
        {_FEWEST_PULLS}, {_MOST} * min(least(a.pulls, b.pulls)), {_MOST} * (max(a.place) - min(a.place) + 1)
    )
    UNION SELECT repo, suite FROM runs WHERE suite NOTNULL
)
SELECT runs.* REPLACE (coalesce(suite, suites.heading) AS suite)
FROM runs LEFT JOIN suites USING (repo, heading);

CREATE OR REPLACE VIEW benchmark_names AS
SELECT * REPLACE (
    concat_ws(', ', benchmark, more) AS benchmark, concat_ws(', ', family, more) AS family,
    nullif(concat_ws(', ', qualifiers, more), '') AS qualifiers
) FROM (
    SELECT *, nullif(concat_ws(', ',
        CASE WHEN count(DISTINCT section) OVER namesakes > 1 THEN section END,
        CASE WHEN count(DISTINCT coalesce(suite, '')) OVER namesakes > 1 THEN suite END
    ), '') AS more, family AS printed_family
    FROM (SELECT DISTINCT repo, suite, benchmark_id FROM measurements JOIN job_runs USING (repo, run_id))
    JOIN benchmarks USING (benchmark_id)
    WINDOW namesakes AS (PARTITION BY repo, family)
);
"""
