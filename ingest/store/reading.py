"""What readers get from the database. They never write, and never wait for a writer.

DuckDB is imported only when it is needed: a caller that finds its answer cached never loads it.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ingest import payloads
from ingest.locations import sample_path
from ingest.model import DEFAULT_REPO
from ingest.progress import no_progress
from ingest.settings import Settings
from ingest.store import columns
from ingest.store.columns import Source, Stored
from ingest.store.naming import NAMING
from ingest.store.repos import github_url, read_repos
from ingest.store.schema import MIGRATIONS, parser_fingerprint

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

ReadFigures = Callable[[pl.Series], pl.DataFrame]

# Where no source names the default branch, it is the one that most pull requests go to.
_GUESSED_BRANCH = """
SELECT coalesce(
    arg_max(default_branch, coalesce(updated_at, 'epoch')),
    mode(base_branch ORDER BY base_branch NOT IN ('main', 'master'), base_branch)
) FROM seen_pulls WHERE repo = ?
"""
# A checksum of each repository's raw records.
_CONTENTS = """
SELECT repo, sum(mark) FROM (
    SELECT repo, hash(arrival, key, pr, head_commit) AS mark FROM seen_pulls
    UNION ALL SELECT repo, hash(arrival, key, pr, commit) FROM seen_comments
    UNION ALL SELECT repo, hash(arrival, key, pr) FROM seen_files
    UNION ALL SELECT repo, hash(arrival, key) FROM seen_releases
    UNION ALL SELECT repo, hash(commit) FROM seen_commits
    UNION ALL SELECT repo, hash(pr, github_id) FROM deleted_comments
) GROUP BY repo
"""
# When master is renamed to main, the pull requests that were merged before keep the old name.
_PULLS = """
SELECT *, if(base_branch != $2 AND (base_branch, $2) != ('master', 'main'), base_branch, NULL) AS branch
FROM pulls WHERE repo = $1 ORDER BY pr
"""
# The commits that were measured, and those that git knows. A file may give only the start of a hash, which
# is kept as `printed`. Files go before git for the title and author, since they may know GitHub's names.
_KNOWN_COMMITS = """
WITH from_git AS (FROM seen_commits WHERE repo = $1), joined AS (
    SELECT coalesce(g.commit, c.commit) AS commit, c.commit AS printed, g.commit NOTNULL AS in_git, parent,
        if(in_git, NULL, branch) AS branch, coalesce(c.merged_pr, g.merged_pr) AS merged_pr,
        coalesce(c.title, g.title) AS title, coalesce(c.author, g.author) AS author,
        coalesce(g.committed_at, c.committed_at, measured_at) AS committed_at, measured_at, first_run,
        coalesce(url, if(in_git, $2 || g.commit, NULL)) AS url
    FROM (FROM commits WHERE repo = $1) c
    FULL JOIN from_git g ON prefix = g.commit[:7] AND starts_with(g.commit, c.commit)
)
SELECT c.*, coalesce(p.pr, merged_pr) AS pr FROM joined c
LEFT JOIN (FROM pulls WHERE repo = $1) p
    ON merge_commit[:7] = commit[:7] AND starts_with(merge_commit, commit)
QUALIFY row_number() OVER (PARTITION BY coalesce(printed, commit) ORDER BY p.pr, first_run) = 1
"""
# A commit's runs belong to the pull request that it merged, and are numbered after that one's own.
_RUNS = """
FROM (
    SELECT *, false AS on_branch FROM job_runs WHERE pr != 0
    UNION ALL BY NAME
    SELECT r.* REPLACE (
        c.pr AS pr, c.commit AS commit,
        coalesce(own, 0) + row_number() OVER (
            PARTITION BY coalesce(c.pr::VARCHAR, c.commit), suite, runner ORDER BY posted_at, run_id
        ) AS run
    ), true AS on_branch
    FROM (FROM job_runs WHERE pr = 0) r JOIN known_commits c ON printed = r.commit
    LEFT JOIN (SELECT pr, max(run) AS own FROM job_runs GROUP BY pr) o ON o.pr = c.pr
) SELECT * REPLACE (if(lineup ISNULL, NULL, hash(lineup, suite)) AS lineup)
ORDER BY pr NULLS FIRST, on_branch, if(on_branch, posted_at, NULL), run_id
"""
# A row for each benchmark of each suite, in the order in which they were first printed. `row` is its place
# in `Stored.benchmarks`, which several share if they have one name.
_NAMED = """
SELECT *, (dense_rank() OVER (ORDER BY name_printed) - 1)::UINTEGER AS row
FROM (SELECT *, min(first_printed) OVER (PARTITION BY benchmark) AS name_printed FROM benchmark_names)
ORDER BY first_printed
"""
_WARNINGS = """
SELECT w.* REPLACE (coalesce(n.family, w.family) AS family)
FROM warnings w JOIN job_runs r USING (repo, run_id) LEFT JOIN (
    SELECT suite, printed_family, min(family) AS family FROM benchmark_names GROUP BY ALL
) n ON printed_family = w.family AND n.suite IS NOT DISTINCT FROM r.suite
ORDER BY run_id, line_number, reason
"""
_NOTICES = "FROM notices WHERE repo = $1 ORDER BY pr, after_run, posted_at, job"
_RELEASES = """
SELECT *, released_at AS "at" FROM seen_releases WHERE repo = $1
QUALIFY arrival = max(arrival) OVER (PARTITION BY tag) ORDER BY released_at, tag
"""


def data_version(db: Path, settings: Settings | None) -> str:
    """Returns a token that changes whenever a read could give something else. It opens no database."""
    source = db if db.exists() else sample_path()
    status = source.stat()
    identity = source, status.st_ino, status.st_mtime_ns, status.st_size
    return _token(identity, parser_fingerprint(), settings and settings.to_json())


def read_sources(db: Path, settings: Settings | None) -> list[Source]:
    """Lists the repositories of the database by name. It reads no figures, and parses nothing."""
    if not db.exists():
        version, rules = data_version(db, settings), settings.rules if settings else ()
        return [Source(DEFAULT_REPO, "sample", None, None, None, (), version, "master", rules)]
    from ingest.store import file

    with file.opened(db) as con:
        return _sources(con, settings or file.remembered_settings(con))


def _sources(con: "DuckDBPyConnection", settings: Settings) -> list[Source]:
    sources, contents = [], dict(con.sql(_CONTENTS).fetchall())
    for name, repo in sorted(read_repos(con).items()):
        branch = repo.default_branch or con.sql(_GUESSED_BRANCH, params=[name]).fetchall()[0][0]
        content = name, repo.origin, branch, contents.get(name)
        version = _token(content, parser_fingerprint(), settings.to_json())
        facts = name, repo.origin, repo.fetched_at, repo.complete, repo.problem, repo.former_names
        sources.append(Source(*facts, version, branch, settings.rules))
    return sources


@contextmanager
def open_stored(db: Path, settings: Settings | None, repo: str) -> Iterator[tuple[Stored, ReadFigures]]:
    """Yields a repository's frames with no measurements, and a function that reads those of chosen runs.

    Both are of one version of the file. In place of its name, the function gives each benchmark's row in
    `Stored.benchmarks`. Leave the block soon: on Windows, a reader holds up the writer.
    """
    from ingest.store.file import remembered_settings

    with snapshot(db, settings, repo) as con:
        sources = _sources(con, settings or remembered_settings(con))
        source = next((each for each in sources if each.repo == repo), None)
        version = source.version if source and source.origin != "sample" else data_version(db, settings)

        frame = partial(_frame, con)
        # These hide the views of the same names, so that each is worked out once and for one repository.
        for name, query in NAMING.items():
            con.execute(f"CREATE TEMP TABLE {name} AS FROM ({query}) WHERE repo = $1", [repo])
        commit_url = github_url(repo, "commit/")
        con.execute(f"CREATE TEMP TABLE known_commits AS {_KNOWN_COMMITS}", [repo, commit_url])
        named, runs = frame(_NAMED), frame(_RUNS)
        frames = {
            "pulls": frame(_PULLS, repo, source and source.default_branch),
            "commits": _in_order(frame("FROM known_commits")),
            "runs": runs,
            "benchmarks": named.unique("row", keep="first", maintain_order=True),
            "measurements": columns.MEASUREMENTS.to_frame(),
            "warnings": frame(_WARNINGS),
            "notices": frame(_NOTICES, repo),
            "releases": frame(_RELEASES, repo),
        }

        schemas = {name: getattr(columns, name.upper()) for name in frames}
        declared = {name: frames[name].select(*schema).cast(schema) for name, schema in schemas.items()}
        yield Stored(**declared, version=version), partial(_figures, con, repo, runs, named)


def _figures(
    con: "DuckDBPyConnection", repo: str, runs: pl.DataFrame, named: pl.DataFrame, run_ids: pl.Series
) -> pl.DataFrame:
    """Reads the measurements of these runs, with each benchmark as its row in `Stored.benchmarks`."""
    wanted = runs.select("run_id", "suite").filter(pl.col("run_id").is_in(run_ids.implode()))
    con.register("wanted", wanted.select("run_id"))
    query = "SELECT * EXCLUDE (repo) FROM measurements WHERE repo = $1 AND run_id IN (FROM wanted)"
    # A scan gives each run's figures as they were appended. Sorting and naming them is far quicker here.
    rows = _frame(con, query, repo).sort("run_id", "position")
    keys = rows.select("run_id", "benchmark_id").join(wanted, on="run_id", maintain_order="left")
    names = named.select("suite", "benchmark_id", "row")
    places = keys.join(names, on=["suite", "benchmark_id"], nulls_equal=True, maintain_order="left")
    return rows.with_columns(benchmark=places["row"]).select(*columns.MEASUREMENTS)


def _frame(con: "DuckDBPyConnection", query: str, *params: object) -> pl.DataFrame:
    found: pl.DataFrame = con.sql(query, params=list(params)).pl()
    return found


def read_stored(db: Path, settings: Settings | None, repos: Sequence[str]) -> Iterator[Stored]:
    """Yields the frames of each of `repos`, with all their measurements."""
    for repo in repos:
        with open_stored(db, settings, repo) as (stored, figures):
            rows = figures(stored.runs["run_id"])
        names = stored.benchmarks["benchmark"].gather(rows["benchmark"])
        yield replace(stored, measurements=rows.with_columns(names))


def read_bodies(db: Path, settings: Settings | None, repo: str, run_ids: Collection[int]) -> dict[int, str]:
    """Returns the raw comment of each of these runs that came from one."""
    query = """
        SELECT run_id, body FROM runs JOIN seen_comments USING (repo, pr, key)
        WHERE repo = ? AND list_contains(?::BIGINT[], run_id) ORDER BY run_id
    """
    with snapshot(db, settings, repo) as con:
        return dict(con.sql(query, params=[repo, list(run_ids)]).fetchall())


@contextmanager
def snapshot(db: Path, settings: Settings | None, repo: str | None = None) -> Iterator["DuckDBPyConnection"]:
    """Opens the file, or the sample while there is none. Stale tables are derived again in memory."""
    from ingest.store import file

    if db.exists():
        with file.opened(db) as con:
            settings = settings or file.remembered_settings(con)
            if not file.is_current(con, settings):
                from ingest.formats.parsing import Parser
                from ingest.store.derive import rebuild

                rebuild(con, Parser(settings), repo, no_progress)
            yield con
        return
    from ingest.store.writer import Writer

    lines = sample_path().read_text(encoding="utf-8").splitlines()
    # Another project's authors and formats would leave nothing of the sample.
    writer = Writer(db, Settings(runner_aliases=settings.runner_aliases if settings else ()))
    writer.add((record for line in lines for record in payloads.records(json.loads(line))), origin="sample")
    with file.connect() as con:
        con.execute("".join(MIGRATIONS))
        writer.apply(con)
        yield con


def _in_order(known: pl.DataFrame) -> pl.DataFrame:
    """Returns the default branch's commits from the first measured one to the last, then other branches'.

    They are in git's order where that is known, and otherwise by date. `known` comes from `_KNOWN_COMMITS`.
    """
    known = known.sort("committed_at", "measured_at", "first_run", nulls_last=True)
    known = known.unique("commit", keep="first", maintain_order=True)
    default = known.filter(pl.col("branch").is_null())
    seconds = pl.col("committed_at").dt.epoch("s").cast(pl.Float64).fill_null(float("inf"))
    dates = dict(default.select("commit", seconds).iter_rows())
    parents = dict(default.filter("in_git").select("commit", "parent").iter_rows())
    # Only a commit that was measured has a `printed` hash. Its rank is its place by date.
    measured = {commit: rank for rank, commit in enumerate(default.drop_nulls("printed")["commit"])}

    # Commits sort by (date, rank, depth in their chain). Those of one chain share a rank, so they keep
    # git's order when their dates are equal.
    sort_keys = {commit: (dates[commit], rank, 0) for commit, rank in measured.items()}
    for chain in _chains(dates, parents, measured):
        rank = min((measured[commit] for commit in chain if commit in measured), default=0)
        # A rebase or a wrong clock can date a commit before its parent, so take the latest date so far.
        for depth, date in enumerate(accumulate((dates[commit] for commit in chain), max)):
            sort_keys[chain[depth]] = date, rank, depth
    order = sorted(sort_keys, key=sort_keys.__getitem__)

    places = [place for place, commit in enumerate(order) if commit in measured]
    first_to_last = order[places[0] : places[-1] + 1] if places else []
    span = pl.Series("commit", first_to_last, pl.String).to_frame()

    commits = pl.concat([span.join(default, on="commit", maintain_order="left"), known.drop_nulls("branch")])
    return commits.with_columns(contiguous=(pl.col("parent") == pl.col("commit").shift()).fill_null(False))


def _chains(
    dates: Mapping[str, float], parents: Mapping[str, str | None], measured: Collection[str]
) -> Iterator[list[str]]:
    """Follows first parents back from each tip. Shallow clones leave several chains, with gaps between."""
    visited = set()
    for tip in sorted(parents.keys() - parents.values(), key=lambda tip: (dates[tip], tip), reverse=True):
        chain, commit = [], tip
        while commit in parents and commit not in visited:
            visited.add(commit)
            chain.append(commit)
            commit = parents[commit] or ""
        if commit in visited:  # a force push replaced this chain, so only its measured commits still matter
            chain = [each for each in chain if each in measured]
        yield chain[::-1]


def _token(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
