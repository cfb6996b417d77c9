"""Builds the derived tables from what was seen, pull request by pull request."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from duckdb import DuckDBPyConnection

from ingest.formats.parsing import Parser
from ingest.model import COMMIT_HASH, NO_PR, Benchmark, Comment, Notice, PullRequest, ResultFile, Run
from ingest.store.copies import events, facts
from ingest.store.filed import Entry, commits_of, with_files
from ingest.store.records import Row, Seen, Thread, append, load
from ingest.store.schema import DERIVED, PER_PULL_TABLES
from ingest.store.twins import Copy

_THREADS_AT_ONCE = 2000  # bounds the comments that are in memory together
_IDS_PER_PULL = 2**22  # so that a run's id depends on its own pull request alone, and fits a double
_CHOSEN = "SEMI JOIN chosen USING (repo, pr)"
_benchmark_values = attrgetter(
    "qualifiers",
    "model",
    "mode",
    "batch_size",
    "world_size",
    "num_workers",
    "metric",
    "unit",
    "worse",
    "rate",
    "section",
)


@dataclass(frozen=True)
class _Rows:
    benchmark_ids: dict[Row, int]
    known: dict[Benchmark, int] = field(default_factory=dict)
    tables: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))


def rebuild(con: DuckDBPyConnection, parser: Parser, repos: Collection[str] | None = None) -> None:
    """Creates the derived tables anew in the connection's default database, for `repos` or else for all."""
    con.execute(DERIVED)
    seen = " UNION ".join(f"SELECT repo, pr FROM seen_{kind}" for kind in ("pulls", "comments", "files"))
    refresh(con, parser, [each for each in con.sql(seen).fetchall() if repos is None or each[0] in repos])


def refresh(con: DuckDBPyConnection, parser: Parser, threads: Collection[Thread]) -> None:
    """Replaces the derived rows of these pull requests."""
    simulated = {repo for (repo,) in con.sql("SELECT repo FROM repos WHERE origin = 'simulated'").fetchall()}
    ids = {tuple(row): number for number, *row in con.sql("FROM benchmarks").fetchall()}
    known, ordered = len(ids), sorted(threads)
    for start in range(0, len(ordered), _THREADS_AT_ONCE):
        con.execute("CREATE OR REPLACE TEMP TABLE chosen (repo VARCHAR, pr BIGINT)")
        append(con, "chosen", ordered[start : start + _THREADS_AT_ONCE])
        rows = _Rows(ids)
        for pull, entries in _histories(con, parser):
            _add_history(rows, pull, entries, linked=pull.repo not in simulated)
        for table in PER_PULL_TABLES:
            con.execute(f"DELETE FROM {table} t USING chosen c WHERE t.repo = c.repo AND t.pr = c.pr")
            append(con, table, rows.tables[table])
    append(con, "benchmarks", [(number, *row) for row, number in ids.items() if number >= known])


def _histories(con: DuckDBPyConnection, parser: Parser) -> Iterator[tuple[PullRequest, list[Entry]]]:
    pulls: dict[Thread, list[PullRequest]] = defaultdict(list)
    for _, _, pull in load(con, PullRequest, _CHOSEN):
        pulls[pull.repo, pull.pr].append(pull)
    authors = con.sql(f"SELECT DISTINCT author FROM seen_comments {_CHOSEN}").fetchall()
    bots = [author for (author,) in authors if parser.is_bot(author)]
    copies: dict[Thread, list[Copy]] = defaultdict(list)
    for copy in load(
        con, Comment, f"{_CHOSEN} WHERE author IS NULL OR list_contains(?::VARCHAR[], author)", bots
    ):
        thread = copy.record.repo, copy.record.pr
        # GitHub lists the comments of issues with those of pull requests.
        if thread in pulls or f"/issues/{copy.record.pr}#" not in (copy.record.url or ""):
            copies[thread].append(copy)
    deleted: dict[Thread, set[int]] = defaultdict(set)
    for repo, pr, github_id in con.sql(f"FROM deleted_comments {_CHOSEN}").fetchall():
        deleted[repo, pr].add(github_id)
    filed: dict[Thread, list[Seen[ResultFile]]] = defaultdict(list)
    for seen in load(con, ResultFile, _CHOSEN):
        filed[seen.record.repo, seen.record.pr].append(seen)

    for thread in sorted(pulls.keys() | copies.keys() | filed.keys()):
        entries = [
            Entry(
                event.copy.key,
                event.content,
                event.posted_at,
                event.copy.record.url,
                event.copy.record.commit,
            )
            for event in events(copies[thread], deleted[thread], parser)
        ]
        entries = with_files(entries, filed[thread], parser) if thread in filed else entries
        if thread in pulls:
            yield facts(pulls[thread]), entries
        elif entries:
            yield PullRequest(repo=thread[0], pr=thread[1]), entries


def _add_history(rows: _Rows, pull: PullRequest, entries: list[Entry], linked: bool) -> None:
    thread, pull_url = (pull.repo, pull.pr), None
    links: dict[str | None, str | None] = {}
    if pull.pr == NO_PR:
        for commit in commits_of(entries):
            made = (
                f"https://github.com/{pull.repo}/commit/{commit.sha}"
                if COMMIT_HASH.fullmatch(commit.sha)
                else None
            )
            links[commit.sha] = _first_link(commit.url, made) if linked else None
            rows.tables["commits"].append(
                (
                    *thread,
                    commit.sha,
                    commit.pr,
                    commit.title,
                    commit.author,
                    commit.committed_at,
                    links[commit.sha],
                    len(links),
                )
            )
    else:
        pages = ((entry.url or "").partition("#")[0] for entry in entries)
        if linked:
            pull_url = _first_link(pull.url, *pages, f"https://github.com/{pull.repo}/pull/{pull.pr}")
        moments = [pull.created_at, pull.updated_at, pull.closed_at, pull.merged_at]
        updated_at = max(filter(None, moments + [entry.posted_at for entry in entries]), default=None)
        rows.tables["pulls"].append((
            *thread, pull.title, pull.author, pull.state, pull.base_branch, pull.default_branch,
            pull.created_at, updated_at, pull.closed_at, pull.merged_at, pull.merge_commit, pull.head_commit,
            pull_url,
        ))  # fmt: skip

    run_ids, numbers = count(pull.pr * _IDS_PER_PULL), Counter[object]()
    for entry in entries:
        url, owner = (
            _first_link(entry.url, pull_url, links.get(entry.commit)) if linked else None,
            pull.pr or entry.commit,
        )
        if isinstance(entry.content, Notice):
            rows.tables["notices"].append((*thread, entry.posted_at, url, entry.content.job, numbers[owner]))
            continue
        numbers[owner] += 1
        for run in entry.content.runs:
            place = *thread, next(run_ids)
            rows.tables["runs"].append((
                *place, numbers[owner], run.commit.sha if run.commit else entry.commit, run.suite, run.runner,
                run.measured_at or entry.posted_at, url, run.subject, run.reference, run.only_changes,
                entry.key, run.heading,
            ))  # fmt: skip
            _add_figures(rows, place, run)


def _add_figures(rows: _Rows, place: Row, run: Run) -> None:
    ids, known, table = rows.benchmark_ids, rows.known, rows.tables["measurements"]
    for position, figure in enumerate(run.measurements):
        benchmark = figure.benchmark
        if (number := known.get(benchmark)) is None:
            described = benchmark.name, benchmark.family, *_benchmark_values(benchmark)
            number = known[benchmark] = ids.setdefault(described, len(ids))
        table.append((*place, position, number) + figure[1:])  # noqa: RUF005
    rows.tables["warnings"] += [
        (*place, each.line_number, each.line, each.reason, each.family) for each in run.warnings
    ]


def _first_link(*urls: str | None) -> str | None:
    return next((url for url in urls if url and url.startswith(("https://", "http://"))), None)
