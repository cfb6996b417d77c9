"""Stores what files hold. The `import` command and the dashboard's uploads both come through here."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from ingest.errors import SpeedstatsError
from ingest.files.contents import Contents, read_contents
from ingest.files.results import not_understood
from ingest.files.sources import Source
from ingest.formats.parsing import Parser, parse
from ingest.jobs.placing import Given, checked, place, repos_named
from ingest.jobs.survey import survey
from ingest.model import DEFAULT_REPO, Reading, ResultFile, Run, repo_name
from ingest.settings import Settings
from ingest.store.writer import LOCK_WAIT_S, Writer, writing
from ingest.text import counted

_UPLOAD_WAIT_S = 2.0
_WARNINGS_SHOWN = 20  # for each file; `status` has the rest
_UNDATED = "Some results have no date, so they count as the newest, in this order. --date gives one."


@dataclass
class ImportResult:
    """Each warning and error about one file starts with its name."""

    summary: str = ""
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def import_files(
    db: Path,
    settings: Settings | None,
    files: Iterable[tuple[str, bytes]],
    *,
    repo: str | None = None,
    pr: int | None = None,
    commit: str | None = None,
    date: datetime | None = None,
    runner: str | None = None,
) -> ImportResult:
    """Imports files given as (name, content). The other arguments only fill in what a file does not say."""
    sources = (Source(name, partial(io.BytesIO, data)) for name, data in files)
    return import_sources(db, settings, sources, checked(repo, pr, commit, date, runner), _UPLOAD_WAIT_S)


def import_sources(
    db: Path, settings: Settings | None, sources: Iterable[Source], given: Given, wait_s: float = LOCK_WAIT_S
) -> ImportResult:
    result, loaded = ImportResult(), 0
    with writing(db, settings, wait_s) as writer:
        writer.catch_up()
        before, parser = writer.totals, writer.parser
        files = list(_readable(sources, parser, result.errors))
        # A file that names no repository belongs to the one that the others name, so those go first.
        for source, contents in sorted(files, key=lambda file: not (given.repo or repos_named(file[1]))):
            try:
                place(contents, source.pr, given, _default_repo(writer, contents, given), parser)
                problems = (
                    _checked_results(contents, parser, result)
                    if contents.results
                    else _checked_comments(contents, parser)
                )
            except SpeedstatsError as error:
                result.errors.append(f"{source.name}: {error}")
                continue
            writer.add(contents.records, name=source.name)
            loaded += 1
            if (rest := len(problems) - _WARNINGS_SHOWN) > 0:
                problems[_WARNINGS_SHOWN:] = [f"{rest:,} more; `speedstats status` lists them."]
            result.warnings += [f"{source.name}: {warning}" for warning in contents.warnings + problems]
        repos = ", ".join(sorted(name for name, _ in writer.batch.imports))
        writer.publish()
    if not writer.totals.runs and any(survey(db, settings, name) for name in repos.split(", ")):
        result.warnings.append(
            "A bot posts figures that no format reads. `speedstats status` says what to do."
        )
    read = counted(loaded, "file") + (f" of {repos}" if repos else "")
    result.summary = (
        f"Read {read}: {writer.totals.news_since(before)}." if loaded else "Nothing was imported."
    )
    return result


def _readable(
    sources: Iterable[Source], parser: Parser, errors: list[str]
) -> Iterator[tuple[Source, Contents]]:
    for source in sources:
        try:
            contents = read_source(source, parser)
        except SpeedstatsError as error:
            contents = Contents(error=str(error))
        kept = len(contents.records)
        if contents.error:
            note = f" What came before that was read: {counted(kept, 'record')}." if kept else ""
            errors.append(f"{source.name}: {contents.error}{note}")
        if kept or not contents.error:
            yield source, contents


def read_source(source: Source, parser: Parser) -> Contents:
    try:
        with source.open() as stream:
            return read_contents(stream, parser.is_bot)
    except OSError as error:
        raise SpeedstatsError(f"{error.strerror or error}.") from error


def _default_repo(writer: Writer, contents: Contents, given: Given) -> str:
    """A tool's results are hardly OneFlow's, unless the database or the settings are."""
    usual = writer.default_repo()
    unsaid = not (given.repo or repos_named(contents) or writer.parser.settings.repo or usual in writer.repos)
    if unsaid and (contents.results or given.commit):
        if in_actions := os.environ.get("GITHUB_REPOSITORY"):
            return repo_name(in_actions)
        contents.warnings.append(
            f"it names no repository, so it is filed under {DEFAULT_REPO}. --repo names yours."
        )
    return usual


def _checked_results(contents: Contents, parser: Parser, result: ImportResult) -> list[str]:
    """Refuses results with no figures or no place, and gives their warnings."""
    runs = [
        (file, run) for file in contents.results for run in parser.runs_of_file(file.content, file.runner)
    ]
    if not any(run.measurements for _, run in runs):
        first = next((warning for _, run in runs for warning in run.warnings), None)
        if contents.pasted and not first:
            raise not_understood(contents.results[0].content.decode())
        raise SpeedstatsError(f"{first.reason}: {first.line}." if first else "it holds no figures.")
    if lost := [run for file, run in runs if not (file.pr or file.commit or run.commit)]:
        names = [each.benchmark.name for run in lost for each in run.measurements]
        what = (
            "it does"
            if len(lost) == len(runs)
            else f"{counted(len(names), 'figure')} ({', '.join(names[:3])}) do"
        )
        raise SpeedstatsError(
            f"{what} not say which commit was measured. Give it with --commit, or a pull request with --pr."
        )
    dates = (
        file.pr or file.measured_at or run.measured_at or (run.commit and run.commit.committed_at)
        for file, run in runs
    )
    if not all(dates) and _UNDATED not in result.warnings:
        result.warnings.append(_UNDATED)
    if units := {m.benchmark.unit for _, run in runs for m in run.measurements if m.benchmark.worse is None}:
        contents.warnings.append(
            f"it does not say whether more is better in {', '.join(sorted(units)[:5])}, so those figures are "
            "not judged. In a table or a list, a column `better` with higher or lower says it."
        )
    return [f"{_owner(file, run)}: {each.reason}: {each.line}" for file, run in runs for each in run.warnings]


def _owner(file: ResultFile, run: Run) -> str:
    return f"PR {file.pr}" if file.pr else f"commit {run.commit.sha if run.commit else file.commit:.7}"


def _checked_comments(contents: Contents, parser: Parser) -> list[str]:
    """Refuses comments with no place, and pasted text with no figures. Gives their warnings."""
    found, problems, strangers = 0, [], set()
    for comment in contents.comments:
        content = parser(comment)
        found += content is not None
        if isinstance(content, Reading):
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
    if strangers and not found:
        names = ", ".join(sorted(strangers)[:5])
        contents.warnings.append(f"results posted by {names} are not runs, unless `authors` names them.")
    return problems
