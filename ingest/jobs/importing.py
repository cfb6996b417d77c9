"""Stores what files hold. The `import` command and the dashboard's uploads both come through here."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from ingest.errors import SpeedstatsError
from ingest.files.contents import Contents, not_understood, read_contents
from ingest.files.sources import InputFile
from ingest.formats.measurement_arrays import MeasurementArrays
from ingest.formats.parsing import Parser, parse
from ingest.jobs import clone_facts
from ingest.jobs.placing import Given, Home, checked, place, repos_named, runs_of
from ingest.model import Reading, ResultFile, Run
from ingest.progress import Progress, no_progress
from ingest.settings import Settings
from ingest.store import file
from ingest.store.repos import NEUTRAL_REPO
from ingest.store.writer import LOCK_WAIT_S, Writer, writing
from ingest.text import counted

_UPLOAD_WAIT_S = 2.0
_WARNINGS_SHOWN = 20  # for each file; `status` has the rest
_UNDATED = "Some results have no date, so they count as the newest, in this order. --date gives one."
_UNNAMED = f"The results name no repository, so they are filed under {NEUTRAL_REPO}. --repo names yours."
_NO_RUNS = "no comment in it holds results in a known format. `speedstats try` shows why, and what to do."
_OFF_BRANCH = "{} is not on the default branch, so it is filed under {}. For a pull request, give --pr."
_GUESSED = "no format knows its table, so its columns are a guess. `speedstats try` shows what was read."
_DATED_HISTORIES = "SELECT DISTINCT repo FROM commits WHERE commit LIKE '____-__-__%'"

_File = tuple[InputFile, Contents]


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
    repo: str | None = None,
    shown_repo: str | None = None,
    pr: int | None = None,
    commit: str | None = None,
    date: datetime | None = None,
    runner: str | None = None,
    progress: Progress = no_progress,
) -> ImportResult:
    """Imports uploads, each a name and a content. The other arguments fill in what a file does not say."""
    sources = (InputFile(name, partial(io.BytesIO, data)) for name, data in files)
    given = checked(repo, pr, commit, date, runner)
    return import_sources(db, settings, sources, given, _UPLOAD_WAIT_S, progress, shown_repo)


def import_sources(
    db: Path,
    settings: Settings | None,
    sources: Iterable[InputFile],
    given: Given,
    wait_s: float = LOCK_WAIT_S,
    progress: Progress = no_progress,
    shown_repo: str | None = None,
) -> ImportResult:
    """Stores every file that can be read as one import. Until that is whole, the database is unchanged."""
    result = ImportResult()
    with writing(db, settings, wait_s, progress) as writer:
        writer.catch_up()
        before = writer.totals
        files = list(_read(list(sources), writer.parser, given, result, progress))
        if not given.repo:
            given = replace(given, usual_repo=_shared_repo(files, shown_repo))
        if not (files := _placed(files, given, writer, result)):
            return result
        progress("Storing the files")
        result.warnings += _ask_the_clone(files, given, writer)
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


def read_source(source: InputFile, parser: Parser) -> Contents:
    try:
        with source.open() as stream:
            return read_contents(stream, parser.is_bot)
    except OSError as error:
        raise SpeedstatsError(f"{error.strerror or error}.") from error


def _read(
    sources: list[InputFile], parser: Parser, given: Given, result: ImportResult, progress: Progress
) -> Iterator[_File]:
    """Gives the files that hold something. Their results are parsed now, where the progress shows."""
    for number, source in enumerate(sources, 1):
        reading = f"Reading {source.name}" + (f", file {number:,} of {len(sources):,}" if sources[1:] else "")
        progress(reading)
        try:
            contents = read_source(source, parser)
            for done, each in enumerate(contents.results):
                progress(f"{reading}: run {done:,} of {len(contents.results):,}" if done else reading)
                parser.runs_of_file(each.content, given.runner)
        except SpeedstatsError as error:
            contents = Contents(error=str(error))
        kept = len(contents.records)
        if contents.error:
            note = f" What came before that was read: {counted(kept, 'record')}." if kept else ""
            result.errors.append(f"{source.name}: {contents.error}{note}")
        if kept or not contents.error:
            yield source, contents


def _shared_repo(files: list[_File], shown_repo: str | None) -> str | None:
    """A file that names no repository belongs to the one that the others name, or that is on screen."""
    named = {name for _, contents in files for name in repos_named(contents)}
    unnamed = [source.name for source, contents in files if not repos_named(contents)]
    if not unnamed:
        return None
    choices = sorted({name.casefold(): name for name in (*named, shown_repo) if name}.values())
    if shown_repo and len(choices) > 1:
        raise SpeedstatsError(
            f"{unnamed[0]} does not say which repository it is of. Give {' or '.join(choices)} as --repo, "
            "and import the files again."
        )
    return choices[0] if len(choices) == 1 else None


def _placed(files: list[_File], given: Given, writer: Writer, result: ImportResult) -> list[_File]:
    """Places each file and checks it. Gives those that passed."""
    parser, passed = writer.parser, []
    runs = [run for _, contents in files for run in runs_of(contents, parser, given.runner)]
    commits = [given.commit or "", *(run.commit.sha for run in runs if run.commit)]
    home = Home(writer, in_clone=not given.repo and bool(clone_facts.in_clone(commits)))
    for source, contents in files:
        try:
            place(contents, source.pr, given, home)
            problems = (
                _check_results(contents, writer) if contents.results else _check_comments(contents, parser)
            )
        except SpeedstatsError as error:
            result.errors.append(f"{source.name}: {error}")
            continue
        passed.append((source, contents))
        if (rest := len(problems) - _WARNINGS_SHOWN) > 0:
            problems[_WARNINGS_SHOWN:] = [f"{rest:,} more; `speedstats status` lists them."]
        result.warnings += [f"{source.name}: {warning}" for warning in contents.warnings + problems]
    if not any(contents.results or any(map(parser, contents.comments)) for _, contents in passed):
        result.warnings += [f"{source.name}: {_NO_RUNS}" for source, contents in passed if contents.comments]
    return passed


def _ask_the_clone(files: list[_File], given: Given, writer: Writer) -> list[str]:
    """Moves the results of other branches' commits to those branches, and gives what to warn of."""
    runs = {
        each: run
        for _, contents in files
        for each in contents.results
        for run in writer.parser.runs_of_file(each.content, each.runner)
        if not (each.pr or each.branch)
    }
    commits = {each: run.commit.sha if run.commit else each.commit or "" for each, run in runs.items()}
    branches: dict[str, str | None] = {}  # of the commits that the clone has
    for repo in {each.repo for each in commits}:
        hashes = {sha for each, sha in commits.items() if each.repo == repo}
        branches |= clone_facts.locate(writer, writer.stored_name(repo), hashes, given.trusted)
    for _, contents in files:
        contents.results = [
            replace(each, branch=branches.get(commits[each])) if each in commits else each
            for each in contents.results
        ]
    warnings = [_OFF_BRANCH.format(sha[:7], branch) for sha, branch in branches.items() if branch]
    dates = (
        commits[each] in branches
        or each.measured_at
        or run.measured_at
        or (run.commit and run.commit.committed_at)
        for each, run in runs.items()
    )
    return warnings[:_WARNINGS_SHOWN] + ([] if all(dates) else [_UNDATED])


def _check_results(contents: Contents, writer: Writer) -> list[str]:
    """Refuses results with no figures or no place, and gives their warnings."""
    parse_file = writer.parser.runs_of_file
    runs = [(each, run) for each in contents.results for run in parse_file(each.content, each.runner)]
    if not any(run.measurements or run.failed for _, run in runs):
        first = next((warning for _, run in runs for warning in run.warnings), None)
        if contents.pasted and not first:
            raise not_understood(contents.results[0].content.decode())
        raise SpeedstatsError(f"{first.reason}: {first.line}." if first else "it holds no figures.")
    unplaced = [(each, run) for each, run in runs if not (each.pr or each.commit)]
    if any(run.dirty for _, run in unplaced):
        raise SpeedstatsError(
            "it measured uncommitted changes, so it is no run of its commit. To check such work, use "
            "`speedstats measure -- COMMAND`. To store it all the same, give --pr or --commit."
        )
    lost = [(each, run) for each, run in unplaced if not run.commit]
    if lost and not (len(lost) == len(runs) and _is_history_by_date(lost, writer)):
        names = [each.benchmark.name for _, run in lost for each in run.measurements]
        some = f"{counted(len(names), 'figure')} ({', '.join(names[:3])}) do"
        raise SpeedstatsError(
            f"{'it does' if len(lost) == len(runs) else some} not say which commit was measured. Give it "
            "with --commit, or a pull request with --pr."
        )
    contents.warnings += [_GUESSED] if any(run.guessed for _, run in runs) else []
    if units := {unit for _, run in runs for unit in _units_with_no_direction(run)}:
        contents.warnings.append(
            f"it does not say whether more is better in {', '.join(sorted(units)[:5])}, so those figures are "
            "not judged. In a table or a list, a column `better` with higher or lower says it."
        )
    return [f"{_owner(each, run)}: {w.reason}: {w.line}" for each, run in runs for w in run.warnings]


def _is_history_by_date(runs: list[tuple[ResultFile, Run]], writer: Writer) -> bool:
    """A single dated run more likely lacks its --commit, unless it continues such a history."""
    dates = {run.measured_at or each.measured_at for each, run in runs}
    repo = writer.stored_name(runs[0][0].repo)
    return None not in dates and (len(dates) > 1 or (repo,) in file.query(writer.db, _DATED_HISTORIES))


def _units_with_no_direction(run: Run) -> set[str]:
    found = run.measurements
    benchmarks = found.benchmarks if isinstance(found, MeasurementArrays) else [m.benchmark for m in found]
    return {benchmark.unit for benchmark in benchmarks if benchmark.worse is None}


def _owner(result: ResultFile, run: Run) -> str:
    commit = run.commit.sha if run.commit else result.commit
    return f"PR {result.pr}" if result.pr else f"commit {commit[:7]}" if commit else "a run"


def _check_comments(contents: Contents, parser: Parser) -> list[str]:
    """Refuses comments with no place, and pasted text with no figures. Gives their warnings."""
    found, is_guess, problems, strangers = 0, False, [], set()
    for comment in contents.comments:
        content = parser(comment)
        found += content is not None
        if isinstance(content, Reading):
            is_guess |= any(run.guessed for run in content.runs)
            problems += [
                f"PR {comment.pr}, line {w.line_number}: {w.reason}: {w.line}" for w in content.warnings
            ]
        elif not found and not parser.is_bot(comment.author) and parse(comment.body, None, parser.settings):
            strangers.add(comment.author or "an unnamed author")
    if contents.pasted and not found:
        raise not_understood(contents.comments[0].body)
    if not all(record.pr for record in contents.records):
        raise SpeedstatsError(
            "it does not show which pull request it is from. Give the number with --pr"
            + (", or the commit that was measured with --commit." if contents.pasted else ".")
        )
    contents.warnings += [_GUESSED] if is_guess else []
    if strangers and not found:
        names = ", ".join(sorted(strangers)[:5])
        contents.warnings.append(f"results posted by {names} are not read, unless `authors` names them.")
    return problems
