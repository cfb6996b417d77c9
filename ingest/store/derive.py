"""Builds the derived tables from what was seen, pull request by pull request."""

import gc
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

from duckdb import DuckDBPyConnection

from ingest.formats.parsing import Parser
from ingest.formats.results import Notice
from ingest.model import Comment, PullRequest
from ingest.store.copies import Copy, Event, events, facts
from ingest.store.schema import COMMENT_FIELDS, DERIVED, PER_PULL_TABLES, PULL_FIELDS

Thread = tuple[str, int]  # a repository and a pull request's number
Row = tuple[Any, ...]

_THREADS_AT_ONCE = 2000  # bounds the comments that are in memory together
_benchmark_values = attrgetter(
    "name", "family", "qualifiers", "model", "mode", "batch_size", "world_size", "num_workers"
)
_CHOSEN = "SEMI JOIN chosen USING (repo, pr)"


def append(con: DuckDBPyConnection, table: str, rows: Iterable[Row]) -> None:
    with con.appender(table) as appender:
        appender.append_rows(rows)


def rebuild(con: DuckDBPyConnection, parser: Parser) -> None:
    """Creates the derived tables anew, in the connection's default database."""
    con.execute(DERIVED)
    threads = con.sql("SELECT repo, pr FROM seen_pulls UNION SELECT repo, pr FROM seen_comments").fetchall()
    refresh(con, parser, threads)


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """By default, a third of the time goes on searching millions of new rows for reference cycles."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_fewer_collections()
def refresh(con: DuckDBPyConnection, parser: Parser, threads: Collection[Thread]) -> None:
    """Replaces the derived rows of these pull requests."""
    simulated = {repo for (repo,) in con.sql("SELECT repo FROM repos WHERE origin = 'simulated'").fetchall()}
    ids = {tuple(row): number for number, *row in con.sql("FROM benchmarks").fetchall()}
    known, ordered = len(ids), sorted(threads)
    for start in range(0, len(ordered), _THREADS_AT_ONCE):
        con.execute("CREATE OR REPLACE TEMP TABLE chosen (repo VARCHAR, pr BIGINT)")
        append(con, "chosen", ordered[start : start + _THREADS_AT_ONCE])
        rows: dict[str, list[Row]] = {table: [] for table in PER_PULL_TABLES}
        for pull, found in _histories(con, parser):
            _add_rows(rows, ids, pull, found, linked=pull.repo not in simulated)
        for table in PER_PULL_TABLES:
            con.execute(f"DELETE FROM {table} t USING chosen c WHERE t.repo = c.repo AND t.pr = c.pr")
            append(con, table, rows[table])
    append(con, "benchmarks", [(number, *row) for row, number in ids.items() if number >= known])


def _histories(con: DuckDBPyConnection, parser: Parser) -> Iterator[tuple[PullRequest, list[Event]]]:
    pulls: dict[Thread, list[PullRequest]] = defaultdict(list)
    copies: dict[Thread, list[Copy]] = defaultdict(list)
    for row in con.sql(
        f"SELECT {', '.join(PULL_FIELDS)} FROM seen_pulls {_CHOSEN} ORDER BY arrival"
    ).fetchall():
        pulls[row[:2]].append(PullRequest(**dict(zip(PULL_FIELDS, row, strict=True))))
    authors = con.sql(f"SELECT DISTINCT author FROM seen_comments {_CHOSEN}").fetchall()
    bots = [author for (author,) in authors if parser.is_bot(author)]
    query = f"""
        SELECT key, page, {", ".join(COMMENT_FIELDS)} FROM seen_comments {_CHOSEN}
        WHERE author IS NULL OR list_contains(?::VARCHAR[], author) ORDER BY arrival
    """
    for key, page, *values in con.sql(query, params=[bots]).fetchall():
        comment = Comment(**dict(zip(COMMENT_FIELDS, values, strict=True)))
        thread = comment.repo, comment.pr
        # GitHub lists the comments of issues with those of pull requests.
        if thread in pulls or f"/issues/{comment.pr}#" not in (comment.url or ""):
            copies[thread].append(Copy(key, page, comment))
    deleted: dict[Thread, set[int]] = defaultdict(set)
    for repo, pr, github_id in con.sql(f"FROM deleted_comments {_CHOSEN}").fetchall():
        deleted[repo, pr].add(github_id)

    for thread in sorted(pulls.keys() | copies.keys()):
        found = events(copies[thread], deleted[thread], parser)
        if thread in pulls:
            yield facts(pulls[thread]), found
        elif found:
            yield PullRequest(repo=thread[0], pr=thread[1]), found


def _add_rows(
    rows: dict[str, list[Row]], ids: dict[Row, int], pull: PullRequest, events: Sequence[Event], linked: bool
) -> None:
    repo, pr = pull.repo, pull.pr
    threads = ((event.copy.comment.url or "").partition("#")[0] for event in events)
    pull_url = _first_link(pull.url, *threads, f"https://github.com/{repo}/pull/{pr}") if linked else None
    moments = [
        pull.created_at,
        pull.updated_at,
        pull.closed_at,
        pull.merged_at,
        *(e.posted_at for e in events),
    ]
    rows["pulls"].append((
        repo, pr, pull.title, pull.author, pull.state, pull.base_branch, pull.default_branch, pull.created_at,
        max(filter(None, moments), default=None), pull.closed_at, pull.merged_at, pull.merge_commit, pull_url,
    ))  # fmt: skip
    number = 0
    for event in events:
        run = event.content
        url = _first_link(event.copy.comment.url, pull_url) if linked else None
        if isinstance(run, Notice):
            rows["notices"].append((repo, pr, event.posted_at, url, run.job, number))
            continue
        number += 1
        rows["runs"].append(
            (repo, pr, number, event.posted_at, url, run.runner, run.subject, run.reference, event.copy.key)
        )
        rows["warnings"] += [
            (repo, pr, number, w.line_number, w.line, w.reason, w.family) for w in run.warnings
        ]
        rows["measurements"] += [
            (
                repo,
                pr,
                number,
                position,
                ids.setdefault(_benchmark_values(each.benchmark), len(ids)),
                *each[1:],
            )
            for position, each in enumerate(run.comparisons)
        ]


def _first_link(*urls: str | None) -> str | None:
    return next((url for url in urls if url and url.startswith(("https://", "http://"))), None)
