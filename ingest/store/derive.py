"""Keeps the derived tables up to date with the raw records.

The runs of one pull request, or of one commit, depend on each other and on nothing else. So a new or
removed record has only those runs derived again, and the cost follows what changed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ingest.formats.parsing import Parser
from ingest.model import (
    COMMIT_HASH,
    NO_PR,
    Benchmark,
    Comment,
    Commit,
    Measurement,
    Notice,
    PullRequest,
    Reading,
    ResultFile,
    Run,
)
from ingest.progress import Progress
from ingest.store.comment_history import newest_facts, read_comments
from ingest.store.duplicates import Entry, merged
from ingest.store.records import Row, Seen, Thread, append, choose, load
from ingest.store.repos import github_url
from ingest.store.schema import DERIVED

_PULLS_AT_ONCE, _FIGURES_AT_ONCE = 2000, 200_000  # these bound what is in memory together
_SHORTEST_HASH = 7
# A pull request or a commit has a range of run ids of its own, so an id never depends on another's runs.
# The ranges of pull requests lie above those of commits, and every id still fits a double.
_IDS_EACH, _FIRST_PULL = 2**20, 2**31
_OF_CHOSEN_PULLS = "SEMI JOIN chosen USING (repo, pr)"
_description = attrgetter(
    "name", "family", "qualifiers", "model", "mode", "batch_size", "world_size", "num_workers", "metric",
    "unit", "worse", "rate", "section", "version",
)  # fmt: skip


class _CommitFile(NamedTuple):
    """A result file that measures a commit of a branch, with its runs."""

    arrival: int
    key: str
    prefix: str
    branch: str | None
    entries: list[Entry]


class _DerivedRows:
    """Replaces the derived rows of the pull requests or commits in the table `chosen`.

    Call `delete_chosen`, then add their rows, then `flush`.
    """

    def __init__(self, con: DuckDBPyConnection) -> None:
        self.tables: dict[str, list[Row]] = defaultdict(list)  # the rows of all but `runs` and `measurements`
        self._con = con
        self._runs: list[Row] = []
        self._measurements: list[Sequence[Measurement]] = []  # of each of those runs
        self._figures = 0  # how many those are
        self._simulated = {row[0] for row in con.sql("FROM repos WHERE origin = 'simulated'").fetchall()}
        benchmarks = con.sql("FROM benchmarks").fetchall()
        self._benchmark_ids: dict[Row, int] = {row[1:]: row[0] for row in benchmarks}

    def link(self, repo: str, *urls: str | None) -> str | None:
        """Returns the first that is a web address. Simulated data links to nothing."""
        addresses = (url for url in urls if url and url.startswith(("https://", "http://")))
        return None if repo in self._simulated else next(addresses, None)

    def add(self, entry: Entry, repo: str, first_id: int, owner: Row, url: str | None) -> None:
        """Adds an entry's runs. `owner` is their `pr`, `prefix` and `run`."""
        from_file = entry.comment is None
        for run_id, run in enumerate(entry.runs, first_id):
            commit = run.commit.sha if run.commit and not from_file else entry.commit
            self._runs.append((
                repo, run_id, *owner, commit, run.suite, run.runner, run.measured_at or entry.posted_at, url,
                run.subject, run.reference, run.only_changes, entry.key, run.heading, from_file,
            ))  # fmt: skip
            self._measurements.append(run.measurements)
            self._figures += len(run.measurements)
            self.tables["warnings"] += [
                (repo, run_id, each.line_number, each.line, each.reason, each.family) for each in run.warnings
            ]
        if self._figures >= _FIGURES_AT_ONCE:
            self.flush()

    def delete_chosen(self, column: str, *own_tables: str) -> None:
        """Deletes the runs that `chosen` picks by this column, and its rows of the other tables."""
        old_runs = f"(SELECT repo, run_id FROM runs JOIN chosen USING (repo, {column}))"
        for table in ("measurements", "warnings"):
            self._delete(table, old_runs, "run_id")
        for table in ("runs", *own_tables):
            self._delete(table, "chosen", column)

    def flush(self) -> None:
        hashes = self._write_measurements() if self._figures else {}
        self.tables["runs"] = [(*row, *hashes.get(at, (None, None))) for at, row in enumerate(self._runs)]
        for table, rows in self.tables.items():
            append(self._con, table, rows)
        self.tables.clear()
        self._runs, self._measurements, self._figures = [], [], 0

    def _delete(self, table: str, chosen: str, column: str) -> None:
        same = f"t.repo = c.repo AND t.{column} = c.{column}"
        self._con.execute(f"DELETE FROM {table} t USING {chosen} c WHERE {same}")

    def _write_measurements(self) -> dict[int, tuple[int, int]]:
        """Returns the `digest` and the `lineup` of each run that has any, by its place in the list."""
        import polars as pl  # a fetch with no news can do without it

        from ingest.formats.measurement_arrays import measurement_frame

        figures, benchmarks = measurement_frame(self._measurements)
        owners = pl.DataFrame([row[:2] for row in self._runs], ["repo", "run_id"], orient="row")
        ids = pl.Series(list(map(self._id_of, benchmarks)))
        # Ids are given anew when the tables are rebuilt, so the hashes rest on the descriptions.
        descriptions = pl.Series([repr(_description(each)) for each in benchmarks]).hash()
        unused = [column.name for column in figures if column.null_count() == len(column)]
        rows = figures.drop("run", "benchmark", *unused).with_columns(
            *owners[figures["run"]], benchmark_id=ids.gather(figures["benchmark"])
        )
        self._con.register("figures", rows)
        self._con.execute("INSERT INTO measurements BY NAME FROM figures")
        self._con.unregister("figures")

        lineup = pl.struct("position", "benchmark", pl.col("base", "reference").is_null())
        hashes = (
            figures.with_columns(benchmark=descriptions.gather(figures["benchmark"]))
            .select("run", digest=pl.struct(pl.exclude("run")).hash(), lineup=lineup.hash())
            .group_by("run")
            .agg(pl.all().bitwise_xor())
        )
        return {run: (digest, lineup) for run, digest, lineup in hashes.iter_rows()}

    def _id_of(self, benchmark: Benchmark) -> int:
        description = _description(benchmark)
        if description not in self._benchmark_ids:
            self._benchmark_ids[description] = len(self._benchmark_ids)
            self.tables["benchmarks"].append((self._benchmark_ids[description], *description))
        return self._benchmark_ids[description]


def rebuild(con: DuckDBPyConnection, parser: Parser, repo: str | None, progress: Progress) -> None:
    """Creates the derived tables anew in the connection's default database, for `repo` or else for all."""
    con.execute(DERIVED)
    seen = " UNION ".join(f"SELECT repo, pr FROM seen_{kind}" for kind in ("pulls", "comments", "files"))
    refresh(con, parser, [each for each in con.sql(seen).fetchall() if repo in (None, each[0])], progress)


def refresh(con: DuckDBPyConnection, parser: Parser, threads: Collection[Thread], progress: Progress) -> None:
    """Derives these pull requests again. Number 0 stands for the commits whose files have changed."""
    if not threads:
        return
    rows = _DerivedRows(con)
    pulls = sorted(thread for thread in threads if thread[1] != NO_PR)
    for start in range(0, len(pulls), _PULLS_AT_ONCE):
        choose(con, "repo VARCHAR, pr BIGINT", pulls[start : start + _PULLS_AT_ONCE])
        rows.delete_chosen("pr", "pulls", "notices")
        for done, (pull, entries) in enumerate(_chosen_pulls(con, parser), start):
            progress(f"Storing the runs of pull request {done + 1:,} of {len(pulls):,}")
            _add_pull(rows, pull, entries)
        rows.flush()
    for repo in sorted(repo for repo, pr in threads if pr == NO_PR):
        commits = _changed_commits(con, parser, repo, progress)
        rows.delete_chosen("prefix", "commits")
        for done, (prefix, files) in enumerate(commits.items()):
            progress(f"Storing the runs of commit {done + 1:,} of {len(commits):,}")
            _add_commit(rows, repo, prefix, files)
        rows.flush()


def _chosen_pulls(con: DuckDBPyConnection, parser: Parser) -> Iterator[tuple[PullRequest, list[Entry]]]:
    """Yields each pull request in `chosen` with its runs and notices, oldest first."""
    pulls: dict[Thread, list[PullRequest]] = defaultdict(list)
    for pull in load(con, PullRequest, _OF_CHOSEN_PULLS):
        pulls[pull.record.repo, pull.record.pr].append(pull.record)
    authors = con.sql(f"SELECT DISTINCT author FROM seen_comments {_OF_CHOSEN_PULLS}").fetchall()
    bots = [author for (author,) in authors if parser.is_bot(author)]
    comments: dict[Thread, list[Seen[Comment]]] = defaultdict(list)
    by_bots = f"{_OF_CHOSEN_PULLS} WHERE author IS NULL OR list_contains(?::VARCHAR[], author)"
    for copy in load(con, Comment, by_bots, bots):
        thread = copy.record.repo, copy.record.pr
        # GitHub lists the comments of issues with those of pull requests.
        if thread in pulls or f"/issues/{copy.record.pr}#" not in (copy.record.url or ""):
            comments[thread].append(copy)
    deleted: dict[Thread, set[int]] = defaultdict(set)
    for repo, pr, github_id in con.sql(f"FROM deleted_comments {_OF_CHOSEN_PULLS}").fetchall():
        deleted[repo, pr].add(github_id)
    files: dict[Thread, list[Entry]] = defaultdict(list)
    for file in load(con, ResultFile, _OF_CHOSEN_PULLS):
        files[file.record.repo, file.record.pr] += _entries_of(file, parser)

    for thread in sorted(pulls.keys() | comments.keys() | files.keys()):
        history, pages = read_comments(comments[thread], deleted[thread], parser)
        sources = [*pages, *([entry] for entry in _with_full_hashes(files[thread]))]
        entries = [entry for entry in merged(history, sources) if not entry.deleted]
        if thread in pulls:
            yield newest_facts(pulls[thread]), entries
        elif entries:
            yield PullRequest(repo=thread[0], pr=thread[1]), entries


def _changed_commits(
    con: DuckDBPyConnection, parser: Parser, repo: str, progress: Progress
) -> dict[str, list[_CommitFile]]:
    """Returns all the files of each commit that gained or lost one, and leaves those commits in `chosen`."""

    def parsed(join: str) -> Iterator[_CommitFile]:
        for done, file in enumerate(load(con, ResultFile, f"{join} WHERE repo = ? AND pr = 0", repo), 1):
            progress(f"Reading stored result {done:,}")
            entries = _entries_of(file, parser)
            commit = next((entry.commit for entry in entries if entry.commit), "")
            prefix = commit[:_SHORTEST_HASH] if COMMIT_HASH.fullmatch(commit) else commit
            yield _CommitFile(file.arrival, file.key, prefix, file.record.branch, entries)

    stored = "SELECT key FROM seen_files WHERE repo = $1 AND pr = 0"
    removal = f"DELETE FROM commit_files WHERE repo = $1 AND key NOT IN ({stored}) RETURNING prefix"
    lost_a_file = {prefix for (prefix,) in con.execute(removal, [repo]).fetchall()}
    new = list(parsed("ANTI JOIN commit_files USING (repo, key)"))
    changed = lost_a_file | {file.prefix for file in new}
    choose(con, "repo VARCHAR, prefix VARCHAR", [(repo, prefix) for prefix in changed])
    earlier = list(parsed("SEMI JOIN (FROM commit_files JOIN chosen USING (repo, prefix)) USING (repo, key)"))
    append(con, "commit_files", [(repo, file.key, file.prefix) for file in new])
    commits = defaultdict(list)
    for file in sorted(earlier + new, key=lambda file: file.arrival):
        if file.prefix:  # else these settings find no run in it
            commits[file.prefix].append(file)
    return commits


def _entries_of(seen: Seen[ResultFile], parser: Parser) -> list[Entry]:
    """Returns an entry for each run of a file. What the user said fills in what the file does not say."""
    file, entries = seen.record, []
    for run in parser.runs_of_file(file.content, file.runner):
        measured_at = run.measured_at or file.measured_at
        # For a pull request, the user's commit wins even if the tool recorded one. The tool saw the
        # temporary merge commit that CI checked out, whereas the user gave the pull request's head.
        if file.commit and (file.pr or not run.commit):
            run = replace(run, commit=Commit(file.commit))
        elif measured_at and not (run.commit or file.pr):  # with no commit, the date is used as its name
            run = replace(run, commit=Commit(f"{measured_at:%Y-%m-%dT%H:%M:%S}".removesuffix("T00:00:00")))
        entries.append(Entry(seen.key, Reading((run,)), measured_at, run.commit.sha if run.commit else None))
    return entries


def _with_full_hashes(entries: list[Entry]) -> list[Entry]:
    """Replaces each hash that is the start of another entry's with that one."""
    hashes = {entry.commit for entry in entries if entry.commit and COMMIT_HASH.fullmatch(entry.commit)}
    for entry in entries:
        if entry.commit in hashes:  # a hash sorts before those that begin with it
            entry.commit = max(sha for sha in hashes if sha.startswith(entry.commit))
    return entries


def _add_pull(rows: _DerivedRows, pull: PullRequest, entries: list[Entry]) -> None:
    comment_urls = [entry.comment.url if entry.comment else None for entry in entries]
    pages = [url.partition("#")[0] for url in comment_urls if url]
    pull_url = rows.link(pull.repo, pull.url, *pages, github_url(pull.repo, f"pull/{pull.pr}"))
    moments = [pull.created_at, pull.updated_at, pull.closed_at, pull.merged_at]
    updated_at = max(filter(None, moments + [entry.posted_at for entry in entries]), default=None)
    rows.tables["pulls"].append((
        pull.repo, pull.pr, pull.title, pull.author, pull.state, pull.base_branch, pull.created_at,
        updated_at, pull.closed_at, pull.merged_at, pull.merge_commit, pull.head_commit, pull_url,
    ))  # fmt: skip
    run_id, number = (_FIRST_PULL + pull.pr) * _IDS_EACH, 0
    for entry, comment_url in zip(entries, comment_urls, strict=True):
        url = rows.link(pull.repo, comment_url, pull_url)
        if isinstance(notice := entry.content, Notice):
            rows.tables["notices"].append((pull.repo, pull.pr, entry.posted_at, url, notice.job, number))
        else:
            number += 1
            rows.add(entry, pull.repo, run_id, (pull.pr, None, number), url)
            run_id += len(entry.runs)


def _add_commit(rows: _DerivedRows, repo: str, prefix: str, files: list[_CommitFile]) -> None:
    """Adds the runs of the files with this prefix, which nearly always measure one commit."""
    branch = files[0].branch if all(file.branch for file in files) else None
    read = _with_full_hashes([entry for file in files for entry in file.entries if entry.commit])
    runs = [(entry.commit, run) for entry in read for run in entry.runs]
    urls: dict[str | None, str | None] = {}
    first_id = (files[0].arrival - 1) * _IDS_EACH
    for place, entry in enumerate(merged([], [[entry] for entry in read])):
        if entry.commit not in urls:
            commit = _described(entry.commit or "", [run for sha, run in runs if sha == entry.commit])
            on_github = github_url(repo, f"commit/{commit.sha}")
            url = rows.link(repo, commit.url, on_github if COMMIT_HASH.fullmatch(commit.sha) else None)
            urls[commit.sha] = url
            rows.tables["commits"].append((
                repo, prefix, commit.sha, branch, commit.pr, commit.title, commit.author, commit.committed_at,
                url, entry.posted_at, first_id + place,
            ))  # fmt: skip
        rows.add(entry, repo, first_id + place, (NO_PR, prefix, place + 1), urls[entry.commit])


def _described(sha: str, runs: list[Run]) -> Commit:
    """Gathers what any of a commit's runs says of it. The first to say a thing wins."""
    said = [vars(run.commit) for run in reversed(runs) if run.commit]
    facts = {name: value for each in said for name, value in each.items() if value and name != "sha"}
    return Commit(sha, **facts)
