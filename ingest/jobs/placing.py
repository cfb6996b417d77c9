"""Gives what a file holds its repository, pull request and commit: from the file, its name, or the user."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from ingest.errors import SpeedstatsError
from ingest.files.contents import Contents
from ingest.formats.parsing import Parser
from ingest.model import COMMIT_HASH, MAX_PR, NO_PR, Comment, PullRequest, ResultFile, repo_name
from ingest.payloads import UNKNOWN_PR, UNKNOWN_REPO
from ingest.text import counted, printable

_Record = TypeVar("_Record", PullRequest, Comment, ResultFile)


@dataclass(frozen=True)
class Given:
    """What the user said of the files. It fills gaps; with `overrides`, `repo` and `pr` beat a file's."""

    repo: str | None
    pr: int | None
    commit: str | None
    date: datetime | None
    runner: str | None
    overrides: bool


def checked(
    repo: str | None = None,
    pr: int | None = None,
    commit: str | None = None,
    date: datetime | None = None,
    runner: str | None = None,
    overrides: bool = False,
) -> Given:
    if pr is not None and not 0 < pr <= MAX_PR:
        raise SpeedstatsError(f"{pr} is not the number of a pull request.")
    if commit and not COMMIT_HASH.fullmatch(commit := commit.strip().lower()):
        raise SpeedstatsError(f"{commit!r} is not a commit's hash. Give what `git rev-parse HEAD` prints.")
    runner = printable(runner or "").strip() or None
    return Given(repo_name(repo) if repo else None, pr, commit or None, date, runner, overrides)


def repos_named(contents: Contents) -> set[str]:
    return {record.repo for record in contents.records} - {UNKNOWN_REPO}


def place(contents: Contents, named_pr: int | None, given: Given, default_repo: str, parser: Parser) -> None:
    """`named_pr` is the number in the file's name."""
    numbers, repos = {record.pr for record in contents.records} - {UNKNOWN_PR}, repos_named(contents)
    if contents.pasted and (given.commit or given.date or given.runner):  # a tool's text, and no comment
        contents.results = [
            ResultFile(repo=c.repo, pr=c.pr, content=c.body.encode()) for c in contents.comments
        ]
        contents.comments = []
    runs = [run for file in contents.results for run in parser.runs_of_file(file.content, given.runner)]
    commits = {run.commit.sha for run in runs if run.commit}
    repo, pr = (given.repo, given.pr) if given.overrides else (None, None)
    if pr and len(numbers) > 1:
        raise SpeedstatsError(f"it holds {len(numbers):,} pull requests, so import it without --pr.")
    if pr and len(commits) > 1 and not all(file.pr for file in contents.results):
        raise SpeedstatsError(f"it is a history of {len(commits):,} commits, so import it without --pr.")
    if pr and numbers - {pr}:
        contents.warnings.append(f"it is of #{min(numbers)}, and was filed under #{pr} as --pr says.")
    if repo and (others := sorted(name for name in repos if name.casefold() != repo.casefold())):
        contents.warnings.append(f"it is of {others[0]}, and was filed under {repo} as --repo says.")
    default_repo = repos.pop() if len(repos) == 1 else given.repo or default_repo
    # A result file is as often named by the number of a build.
    default_pr = (None if contents.results else named_pr) or (given.pr if len(commits) < 2 else None)

    def placed(record: _Record) -> _Record:
        where = repo or record.repo or default_repo, pr or record.pr or default_pr or NO_PR
        if isinstance(record, ResultFile):
            return ResultFile(
                repo=where[0], pr=where[1], content=record.content,
                commit=given.commit, measured_at=given.date, runner=given.runner,
            )  # fmt: skip
        if where == (record.repo, record.pr):
            return record
        moved = record.pr not in (UNKNOWN_PR, where[1])  # its address would open another pull request
        return replace(record, repo=where[0], pr=where[1], url=None if moved else record.url)

    contents.pulls = [] if contents.pasted else list(map(placed, contents.pulls))
    contents.comments = list(map(placed, contents.comments))
    contents.results = list(map(placed, contents.results))
    if given.commit and not given.pr and commits and not any(sha.startswith(given.commit) for sha in commits):
        contents.warnings.append(
            f"it names {counted(len(commits), 'commit')} itself, so --commit was not used."
        )
    runner = dict(parser.settings.runner_aliases).get(given.runner or "", given.runner)
    if runner and runs and not any(runner in (run.runner or "") for run in runs):
        contents.warnings.append(f"it names its machine, {runs[0].runner}, so --runner was not used.")
