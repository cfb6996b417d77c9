"""Stores what files hold. The `import` command and the dashboard's uploads both come through here."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ingest.errors import SpeedstatsError
from ingest.files.contents import Contents, not_understood, read_contents
from ingest.files.sources import InputFile
from ingest.formats.measurement_arrays import MeasurementArrays
from ingest.formats.parsing import Parser
from ingest.jobs import clone_facts
from ingest.jobs.placing import Given, checked, place, repo_chooser, repos_named
from ingest.model import Reading, ResultFile, Run
from ingest.progress import Progress, no_progress
from ingest.settings import Settings
from ingest.store import file
from ingest.store.repos import NEUTRAL_REPO
from ingest.store.writer import Writer, writing
from ingest.text import counted

_WARNINGS_SHOWN = 20  # for each file; `status` has the rest
_UNDATED = "Some results have no date, so they count as the newest, in this order. --date gives one."
_UNNAMED = f"The results name no repository, so they are filed under {NEUTRAL_REPO}. --repo names yours."
_NO_RUNS = "no comment in it holds results in a known format. `speedstats try` shows why, and what to do."
_OFF_BRANCH = "{} is not on the default branch, so it is filed under {}. For a pull request, give --pr."
_GUESSED = "no format knows its table, so its columns are a guess. `speedstats try` shows what was read."
_NO_DIRECTION = "it does not say whether more is better in {}, so that is not judged. Add a column `better`."
_DIRTY = "it measured uncommitted changes. Check those with `speedstats measure`, or give --pr or --commit."
_DATED_HISTORIES = "SELECT DISTINCT repo FROM commits WHERE commit LIKE '____-__-__%'"

_ReadFile = tuple[InputFile, Contents]


@dataclass
class ImportResult:
    """Each warning and error about one file starts with its name."""

    summary: str = "Nothing was imported."
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    import_id: int | None = None  # what `forget` takes to undo it
    new_runs: int = 0


def import_files(
    db: Path,
    settings: Settings | None,
    files: Iterable[tuple[str, bytes]],
    *,
    shown_repo: str | None = None,
    progress: Progress = no_progress,
    **given: Any,
) -> ImportResult:
    """Imports uploads, each a name and a content. `given` has fields of `Given`, as the user typed them."""
    sources = (InputFile(name, partial(io.BytesIO, data)) for name, data in files)
    return import_sources(db, settings, sources, checked(**given), progress, shown_repo)


def import_sources(
    db: Path,
    settings: Settings | None,
    sources: Iterable[InputFile],
    given: Given,
    progress: Progress = no_progress,
    shown_repo: str | None = None,
) -> ImportResult:
    """Stores every file that can be read as one import. Until that is whole, the database is unchanged."""
    result = ImportResult()
    with writing(db, settings, progress=progress) as writer:
        writer.catch_up()
        before, parser = writer.totals, writer.parser
        files = list(read_files(list(sources), parser, given.runner, result.errors, progress))
        if not (files := list(_placed(files, given, writer, shown_repo, result))):
            return result
        if not any(contents.results or any(map(parser, contents.comments)) for _, contents in files):
            result.warnings += [f"{each.name}: {_NO_RUNS}" for each, contents in files if contents.comments]
        progress("Storing the files")
        result.warnings += _file_under_branches([contents for _, contents in files], given, writer)
        for source, contents in files:
            writer.add(contents.records, name=source.name, revive=not given.trusted)
        repos = sorted({writer.stored_name(name) for _, contents in files for name in repos_named(contents)})
        writer.publish()
    if repos == [NEUTRAL_REPO] and not before.runs:
        result.warnings.append(_UNNAMED)
    read = counted(len(files), "file") + (f" of {', '.join(repos)}" if repos else "")
    result.summary = f"Read {read}: {writer.totals.news_since(before)}."
    result.import_id, result.new_runs = writer.import_id, writer.totals.runs - before.runs
    return result


def read_files(
    sources: list[InputFile], parser: Parser, runner: str | None, errors: list[str], progress: Progress
) -> Iterator[_ReadFile]:
    """Yields the files that hold something. Their results are parsed now, while the progress shows."""
    for number, source in enumerate(sources, 1):
        reading = f"Reading {source.name}" + (f", file {number:,} of {len(sources):,}" if sources[1:] else "")
        progress(reading)
        try:
            with source.open() as stream:
                contents = read_contents(stream, parser.is_bot)
            for done, each in enumerate(contents.results):
                progress(f"{reading}: run {done:,} of {len(contents.results):,}" if done else reading)
                parser.runs_of_file(each.content, runner)
        except SpeedstatsError as error:
            contents = Contents(error=str(error))
        except OSError as error:
            contents = Contents(error=f"{error.strerror or error}.")
        kept = len(contents.records)
        if contents.error:
            note = f" What came before that was read: {counted(kept, 'record')}." if kept else ""
            errors.append(f"{source.name}: {contents.error}{note}")
        if kept or not contents.error:
            yield source, contents


def _placed(
    files: list[_ReadFile], given: Given, writer: Writer, shown_repo: str | None, result: ImportResult
) -> Iterator[_ReadFile]:
    """Places each file and checks it. Yields those that pass."""
    choose_repo = repo_chooser(writer, given, [contents for _, contents in files], shown_repo)
    for source, contents in files:
        try:
            place(contents, source.pr, given, writer.parser, choose_repo)
            check = _checked_results if contents.results else _checked_comments
            runs = check(contents, writer)
        except SpeedstatsError as error:
            result.errors.append(f"{source.name}: {error}")
            continue
        warnings = contents.warnings + ([_GUESSED] if any(run.guessed for _, run in runs) else [])
        remarks = ((owner, each) for owner, run in runs for each in run.warnings)
        unread = [f"{owner}, line {each.line_number}: {each.reason}: {each.line}" for owner, each in remarks]
        if (rest := len(unread) - _WARNINGS_SHOWN) > 0:
            unread[_WARNINGS_SHOWN:] = [f"{rest:,} more; `speedstats status` lists them."]
        result.warnings += [f"{source.name}: {warning}" for warning in warnings + unread]
        yield source, contents


def _checked_comments(contents: Contents, writer: Writer) -> list[tuple[str, Run]]:
    """Refuses comments with no place, and pasted text with no figures. Returns the runs with their owners."""
    read = [(comment.pr, writer.parser(comment)) for comment in contents.comments]
    if contents.pasted and not any(content for _, content in read):
        raise not_understood(contents.comments[0].body)
    if not all(record.pr for record in contents.records):
        other_way = ", or the commit that was measured with --commit" if contents.pasted else ""
        raise SpeedstatsError(
            f"it does not show which pull request it is from. Give it with --pr{other_way}."
        )
    return [(f"PR {pr}", run) for pr, content in read if isinstance(content, Reading) for run in content.runs]


def _checked_results(contents: Contents, writer: Writer) -> list[tuple[str, Run]]:
    """Refuses results with no figures or no place. Returns the runs with their owners."""
    runs = _runs_of(contents.results, writer.parser)
    if not any(run.measurements or run.failed for _, run in runs):
        first = next((warning for _, run in runs for warning in run.warnings), None)
        if contents.pasted and not first:
            raise not_understood(contents.results[0].content.decode())
        raise SpeedstatsError(f"{first.reason}: {first.line}." if first else "it holds no figures.")
    unplaced = [(each, run) for each, run in runs if not (each.pr or each.commit)]
    if any(run.dirty for _, run in unplaced):
        raise SpeedstatsError(_DIRTY)
    homeless = sum(not run.commit for _, run in unplaced)
    if homeless and not (homeless == len(runs) and _is_history_by_date(runs, writer)):
        part = "it does" if homeless == len(runs) else "some of its rows do"
        raise SpeedstatsError(f"{part} not say which commit was measured. Give --commit, or else --pr.")
    if units := {unit for _, run in runs for unit in _units_with_no_direction(run)}:
        contents.warnings.append(_NO_DIRECTION.format(", ".join(sorted(units)[:5])))
    return [(f"PR {each.pr}" if each.pr else f"run {_commit_of(each, run)[:7]}", run) for each, run in runs]


def _is_history_by_date(runs: list[tuple[ResultFile, Run]], writer: Writer) -> bool:
    """Says whether dates can stand for commits. With a single date, --commit was more likely forgotten."""
    dates = {run.measured_at or each.measured_at for each, run in runs}
    repo = writer.stored_name(runs[0][0].repo)
    return None not in dates and (len(dates) > 1 or (repo,) in file.query(writer.db, _DATED_HISTORIES))


def _units_with_no_direction(run: Run) -> set[str]:
    found = run.measurements
    benchmarks = found.benchmarks if isinstance(found, MeasurementArrays) else [m.benchmark for m in found]
    return {benchmark.unit for benchmark in benchmarks if benchmark.worse is None}


def _file_under_branches(files: list[Contents], given: Given, writer: Writer) -> list[str]:
    """Asks the clone which branch each measured commit is on, and returns what to warn of."""
    results = [each for contents in files for each in contents.results if not (each.pr or each.branch)]
    runs = _runs_of(results, writer.parser)
    commits = {each: _commit_of(each, run) for each, run in runs}
    branches: dict[str, str | None] = {}  # of the commits that the clone has
    for repo in {each.repo for each in commits}:
        hashes = {sha for each, sha in commits.items() if each.repo == repo}
        branches |= clone_facts.locate(writer, writer.stored_name(repo), hashes, given.trusted)
    moved = {each: replace(each, branch=branches[sha]) for each, sha in commits.items() if branches.get(sha)}
    for contents in files:
        contents.results = [moved.get(each, each) for each in contents.results]
    warnings = [_OFF_BRANCH.format(sha[:7], branch) for sha, branch in branches.items() if branch]
    dated = (
        each.measured_at or run.measured_at or (run.commit and run.commit.committed_at)
        for each, run in runs
        if commits[each] not in branches
    )
    return warnings[:_WARNINGS_SHOWN] + ([] if all(dated) else [_UNDATED])


def _runs_of(results: list[ResultFile], parser: Parser) -> list[tuple[ResultFile, Run]]:
    return [(each, run) for each in results for run in parser.runs_of_file(each.content, each.runner)]


def _commit_of(result: ResultFile, run: Run) -> str:
    return run.commit.sha if run.commit else result.commit or ""
