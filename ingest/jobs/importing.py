"""Stores what files hold. The `import` command and the dashboard's uploads both come through here."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from ingest.errors import SpeedstatsError
from ingest.files.contents import Contents, read_contents
from ingest.files.sources import Source
from ingest.formats.parsing import Parser, parse
from ingest.model import MAX_PR, Comment, PullRequest, Reading, repo_name
from ingest.payloads import UNKNOWN_PR, UNKNOWN_REPO
from ingest.settings import Settings
from ingest.store.writer import LOCK_WAIT_S, Writer, writing
from ingest.text import counted

_UPLOAD_WAIT_S = 2.0
_WARNINGS_SHOWN = 20  # for each file; `status` has the rest
_Record = TypeVar("_Record", PullRequest, Comment)


@dataclass
class ImportResult:
    """Each warning and error starts with the name of its file."""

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
) -> ImportResult:
    """Imports files given as (name, content). `repo` and `pr` override what a file says."""
    sources = (Source(name, partial(io.BytesIO, data)) for name, data in files)
    return import_sources(db, settings, sources, repo=repo, pr=pr, wait_s=_UPLOAD_WAIT_S)


def import_sources(
    db: Path,
    settings: Settings | None,
    sources: Iterable[Source],
    *,
    repo: str | None = None,
    pr: int | None = None,
    wait_s: float = LOCK_WAIT_S,
) -> ImportResult:
    repo = repo_name(repo) if repo else None
    if pr is not None and not 0 < pr <= MAX_PR:
        raise SpeedstatsError(f"{pr} is not the number of a pull request.")
    result, loaded = ImportResult(), 0
    with writing(db, settings, wait_s) as writer:
        writer.catch_up()
        before = writer.totals
        files = list(_readable(sources, writer.parser, result.errors))
        # A file that names no repository belongs to the one that the others name, so those go first.
        for source, contents in sorted(files, key=lambda file: not (repo or _repos_named(file[1]))):
            try:
                _place(contents, source, repo, pr, writer.default_repo())
                _add(writer, contents, source.name)
            except SpeedstatsError as error:
                result.errors.append(f"{source.name}: {error}")
                continue
            loaded += 1
            result.warnings += [f"{source.name}: {warning}" for warning in contents.warnings]
        repos = ", ".join(sorted(name for name, _ in writer.batch.imports))
        writer.publish()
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
        kept = len(contents.pulls) + len(contents.comments)
        if contents.error:
            note = f" What came before that was read: {counted(kept, 'record')}." if kept else ""
            errors.append(f"{source.name}: {contents.error}{note}")
        if kept or not contents.error:
            yield source, contents


def _repos_named(contents: Contents) -> set[str]:
    return ({pull.repo for pull in contents.pulls} | {c.repo for c in contents.comments}) - {UNKNOWN_REPO}


def read_source(source: Source, parser: Parser) -> Contents:
    try:
        with source.open() as stream:
            return read_contents(stream, parser.is_bot)
    except OSError as error:
        raise SpeedstatsError(f"{error.strerror or error}.") from error


def _place(contents: Contents, source: Source, repo: str | None, pr: int | None, default_repo: str) -> None:
    """Gives each record its repository and pull request: as the user says, else the file, else its name."""
    records: list[PullRequest | Comment] = [*contents.pulls, *contents.comments]
    numbers = {record.pr for record in records} - {UNKNOWN_PR}
    if pr and len(numbers) > 1:
        raise SpeedstatsError(f"it holds {len(numbers):,} pull requests, so import it without --pr.")
    named, repos = source.pr, _repos_named(contents)
    if len(repos) == 1:
        default_repo = repos.pop()

    def placed(record: _Record) -> _Record:
        place = repo or record.repo or default_repo, pr or record.pr or named or UNKNOWN_PR
        if place == (record.repo, record.pr):
            return record
        moved = record.pr not in (UNKNOWN_PR, place[1])  # its address would open another pull request
        return replace(record, repo=place[0], pr=place[1], url=None if moved else record.url)

    contents.pulls = [placed(pull) for pull in contents.pulls]
    contents.comments = [placed(comment) for comment in contents.comments]


def _add(writer: Writer, contents: Contents, name: str) -> None:
    parser = writer.parser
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
        raise SpeedstatsError(
            "it is not a saved page or an export, and holds no benchmark results. For another bot's "
            "comment, declare a [[format]] and check it with `speedstats try`."
        )
    if not all(pull.pr for pull in contents.pulls) or not all(comment.pr for comment in contents.comments):
        raise SpeedstatsError("it does not show which pull request it is from. Give the number with --pr.")
    contents.warnings += problems[:_WARNINGS_SHOWN]
    if len(problems) > _WARNINGS_SHOWN:
        contents.warnings.append(f"{len(problems) - _WARNINGS_SHOWN:,} more; `speedstats status` lists them.")
    if strangers and not found:
        names = ", ".join(sorted(strangers)[:5])
        contents.warnings.append(f"results posted by {names} are not runs, unless `authors` names them.")
    writer.add([] if contents.pasted else contents.pulls, contents.comments, name=name)
