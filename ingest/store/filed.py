"""Places the runs of result files in a history: each once, however many files and comments have it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise

from ingest.formats.parsing import Parser
from ingest.model import COMMIT_HASH, Commit, Notice, Reading, ResultFile, Run
from ingest.store.records import Seen

_LATEST = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Entry:
    """What one comment or file adds to a history."""

    key: str
    content: Reading | Notice
    posted_at: datetime | None
    url: str | None = None
    commit: str | None = None


def with_files(comments: Sequence[Entry], files: Iterable[Seen[ResultFile]], parser: Parser) -> list[Entry]:
    """Oldest first. The comments keep their order, as some have no date, and undated files come last."""
    read = [(key, run) for key, _, file in files for run in _runs(file, parser)]
    whole = _whole_hashes({run.commit.sha for _, run in read if run.commit})
    entries = []
    for key, run in read:
        if run.commit and run.commit.sha in whole:
            run = replace(run, commit=replace(run.commit, sha=whole[run.commit.sha]))
        entries.append(
            Entry(key, Reading((run,)), run.measured_at, commit=run.commit.sha if run.commit else None)
        )
    copies = _copies([*comments, *entries])
    entries = [entry for place, entry in enumerate(entries, len(comments)) if place not in copies]
    entries.sort(key=lambda entry: entry.posted_at or _LATEST)
    merged = []
    for comment in reversed(comments):
        while entries and not _is_before(entries[-1], comment):
            merged.append(entries.pop())
        merged.append(comment)
    return entries + merged[::-1]


def commits_of(entries: Iterable[Entry]) -> Iterable[Commit]:
    """Each measured commit, with what any of its runs says of it."""
    commits: dict[str, Commit] = {}
    for entry in entries:
        for commit in (run.commit for run in _runs_in(entry) if run.commit):
            if not commit.committed_at:
                commit = replace(commit, committed_at=entry.posted_at)
            if earlier := commits.get(commit.sha):
                commit = replace(commit, **{name: said for name, said in vars(earlier).items() if said})
            commits[commit.sha] = commit
    return commits.values()


def _runs_in(entry: Entry) -> Sequence[Run]:
    return entry.content.runs if isinstance(entry.content, Reading) else ()


def _runs(file: ResultFile, parser: Parser) -> Iterator[Run]:
    """What the user said fills in what the file does not say."""
    for run in parser.runs_of_file(file.content, file.runner):
        # On a pull request, a tool names the throwaway merge that CI checked out, and the user the head.
        if file.commit and (file.pr or not run.commit):
            run = replace(run, commit=Commit(file.commit))
        yield replace(run, measured_at=file.measured_at) if file.measured_at and not run.measured_at else run


def _whole_hashes(hashes: set[str]) -> dict[str, str]:
    """For each hash that is the start of a longer one, that one."""
    whole: dict[str, str] = {}
    for longer, short in pairwise(sorted(filter(COMMIT_HASH.fullmatch, hashes), reverse=True)):
        if longer.startswith(short):
            whole[short] = whole.get(longer, longer)
    return whole


def _copies(entries: Sequence[Entry]) -> set[int]:
    """The places of those with a run that another has too, at the precision of our exports."""
    alike: dict[tuple[Hashable, ...], list[tuple[int, Run]]] = defaultdict(list)
    for place, entry in enumerate(entries):
        for run in _runs_in(entry):
            at, commit = run.measured_at or entry.posted_at, run.commit.sha if run.commit else entry.commit
            for suite in {run.suite, run.suite or run.heading}:
                alike[at and int(at.timestamp()), commit, suite, run.runner].append((place, run))
    copies = set()
    for (dated, *_), runs in (each for each in alike.items() if len(each[1]) > 1):
        known: set[frozenset[Hashable]] = set()
        for place, run in sorted(runs, key=lambda each: -len(each[1].measurements)):
            figures = frozenset((each.benchmark.model, f"{each.value:.10g}") for each in run.measurements)
            # An export may have only the times of a run.
            if figures in known or (dated and any(figures < other for other in known)):
                copies.add(place)
            known.add(figures)
    return copies


def _is_before(entry: Entry, other: Entry) -> bool:
    return bool(entry.posted_at and other.posted_at and entry.posted_at < other.posted_at)
