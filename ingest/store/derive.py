"""Builds the derived tables from what was seen, pull request by pull request."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter, itemgetter

from duckdb import DuckDBPyConnection

from ingest.formats.parsing import Parser
from ingest.model import (
    COMMIT_HASH,
    NO_PR,
    Comment,
    Measurement,
    Notice,
    PullRequest,
    ResultFile,
)
from ingest.store.copies import events, facts
from ingest.store.filed import Entry, commits_of, with_files
from ingest.store.records import Row, Seen, Thread, append, load
from ingest.store.schema import DERIVED, PER_PULL_TABLES
from ingest.store.twins import Copy

_THREADS_AT_ONCE = 2000  # bounds the comments that are in memory together
_IDS_PER_PULL = 2**22  # so that a run's id depends on its own pull request alone, and fits a double
_CHOSEN = "SEMI JOIN chosen USING (repo, pr)"
_described = attrgetter(
    "name", "family", "qualifiers", "model", "mode", "batch_size", "world_size", "num_workers", "metric",
    "unit", "worse", "rate", "section",
)  # fmt: skip


@dataclass(frozen=True)
class _Rows:
    tables: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    figures: list[tuple[str, int, int, Sequence[Measurement]]] = field(default_factory=list)  # of each run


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
        rows = _Rows()
        for pull, entries in _histories(con, parser):
            _add_history(rows, pull, entries, linked=pull.repo not in simulated)
        for table in PER_PULL_TABLES:
            con.execute(f"DELETE FROM {table} t USING chosen c WHERE t.repo = c.repo AND t.pr = c.pr")
            append(con, table, rows.tables[table])
        if rows.figures:
            _append_figures(con, rows, ids)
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
        links = _add_commits(rows, pull.repo, entries, linked)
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

    run_ids, number = count(pull.pr * _IDS_PER_PULL), 0  # `reading.py` numbers the runs of commits again
    for entry in entries:
        url = _first_link(entry.url, pull_url, links.get(entry.commit)) if linked else None
        if isinstance(entry.content, Notice):
            rows.tables["notices"].append((*thread, entry.posted_at, url, entry.content.job, number))
            continue
        number += 1
        for run in entry.content.runs:
            place = *thread, next(run_ids)
            rows.tables["runs"].append((
                *place, number, run.commit.sha if run.commit else entry.commit, run.suite, run.runner,
                run.measured_at or entry.posted_at, url, run.subject, run.reference, run.only_changes,
                entry.key, run.heading,
            ))  # fmt: skip
            rows.figures.extend([(*place, run.measurements)] if run.measurements else [])
            rows.tables["warnings"] += [
                (*place, each.line_number, each.line, each.reason, each.family) for each in run.warnings
            ]


def _add_commits(rows: _Rows, repo: str, entries: list[Entry], linked: bool) -> dict[str | None, str | None]:
    """Gives the address of each."""
    links: dict[str | None, str | None] = {}
    for position, each in enumerate(commits_of(entries)):
        usual = f"https://github.com/{repo}/commit/{each.sha}" if COMMIT_HASH.fullmatch(each.sha) else None
        url = links[each.sha] = _first_link(each.url, usual) if linked else None
        row = repo, NO_PR, each.sha, each.pr, each.title, each.author, each.committed_at, url, position
        rows.tables["commits"].append(row)
    return links


def _append_figures(con: DuckDBPyConnection, rows: _Rows, ids: dict[Row, int]) -> None:
    """By columns, which is several times quicker than by rows. New benchmarks are added to `ids`."""
    import polars as pl

    figures = [each for *_, measurements in rows.figures for each in measurements]
    benchmarks = [each[0] for each in figures]
    distinct = {
        id(each): each for each in benchmarks
    }  # readers give one object for all of a benchmark's figures
    numbers = {key: ids.setdefault(_described(each), len(ids)) for key, each in distinct.items()}
    runs = pl.DataFrame(
        [(*place, len(each)) for *place, each in rows.figures], ["repo", "pr", "run_id", "size"], orient="row"
    )
    types = con.sql("FROM measurements LIMIT 0").pl().schema
    frame = (
        runs.select(pl.exclude("size"), position=pl.int_ranges("size"))
        .explode("position")
        .with_columns(
            pl.Series("benchmark_id", [numbers[id(each)] for each in benchmarks]),
            *(
                pl.Series(name, list(map(itemgetter(at), figures)), types[name], strict=False)
                for at, name in enumerate(Measurement._fields)
                if at
            ),
        )
    )
    con.register("figures", frame)
    con.execute("INSERT INTO measurements BY NAME FROM figures")
    con.unregister("figures")


def _first_link(*urls: str | None) -> str | None:
    return next((url for url in urls if url and url.startswith(("https://", "http://"))), None)
