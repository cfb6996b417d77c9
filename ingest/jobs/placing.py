"""Gives what a file holds its repository, pull request and commit: from the file, its name, or the user."""

import os
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.files.contents import Contents
from ingest.formats.parsing import Parser
from ingest.model import (
    COMMIT_HASH,
    DEFAULT_REPO,
    MAX_PR,
    NO_PR,
    Comment,
    PullRequest,
    Reading,
    ResultFile,
    Run,
    repo_name,
)
from ingest.payloads import UNKNOWN_PR, UNKNOWN_REPO
from ingest.store import file
from ingest.store.repos import NEUTRAL_REPO, default_repo, find_repo
from ingest.store.writer import Writer
from ingest.text import counted, printable

_Record = TypeVar("_Record", PullRequest, Comment, ResultFile)


@dataclass(frozen=True)
class Given:
    """What the user said of the files. It fills the gaps that they leave."""

    repo: str | None = None
    pr: int | None = None
    commit: str | None = None
    date: datetime | None = None
    runner: str | None = None
    overrides: bool = False  # `repo` and `pr` also go before what a file says
    branch: str | None = None  # None for the default branch
    trusted: bool = False  # a CI event said which branch it is, so the clone is not asked
    usual_repo: str | None = None  # for a file that names none, where the user did not either


def checked(
    repo: str | None = None,
    pr: int | None = None,
    commit: str | None = None,
    date: datetime | None = None,
    runner: str | None = None,
    overrides: bool = False,
    branch: str | None = None,
    trusted: bool = False,
) -> Given:
    """Checks what the user said. In a clone, `commit` may be any revision."""
    if pr is not None and not 0 < pr <= MAX_PR:
        raise SpeedstatsError(f"{pr} is not the number of a pull request.")
    revision = (commit or "").strip()
    sha = (git.resolve(revision) or revision.lower()) if revision else None
    if sha and not COMMIT_HASH.fullmatch(sha):
        where = (
            "nor a revision of this clone" if git.root() else "and there is no clone here to look it up in"
        )
        raise SpeedstatsError(f"{revision!r} is not a commit's hash, {where}. Give the full hash.")
    runner = printable(runner or "").strip() or None
    return Given(repo_name(repo) if repo else None, pr, sha, date, runner, overrides, branch, trusted)


def repos_named(contents: Contents) -> set[str]:
    return {record.repo for record in contents.records} - {UNKNOWN_REPO}


def runs_of(contents: Contents, parser: Parser, runner: str | None) -> list[Run]:
    return [run for each in contents.results for run in parser.runs_of_file(each.content, runner)]


@dataclass(frozen=True)
class Home:
    """Chooses the repository of the files that name none."""

    writer: Writer
    in_clone: bool  # the clone in the working folder has a commit that they measured

    def of(self, contents: Contents, runner: str | None) -> str:
        parser = self.writer.parser
        readings = (parser(comment) for comment in contents.comments if comment.pasted)
        runs = runs_of(contents, parser, runner)
        runs += [run for reading in readings if isinstance(reading, Reading) for run in reading.runs]
        if parser.settings.repo or all(run.subject == "OneFlow" for run in runs if run.measurements):
            return default_repo(self.writer.repos.values(), parser.settings)
        return self._of_another_project

    @cached_property
    def _of_another_project(self) -> str:
        repos = self.writer.repos
        in_actions = os.environ.get("GITHUB_REPOSITORY")
        here = repo_name(in_actions) if in_actions else git.origin_repo()
        if here and find_repo(repos.values(), here):
            return here
        real = [repo.repo for repo in repos.values() if repo.origin != "simulated"]
        if DEFAULT_REPO in real and not file.query(
            self.writer.db, "FROM seen_files WHERE repo = ? LIMIT 1", DEFAULT_REPO
        ):
            real.remove(DEFAULT_REPO)
        if len(real) != 1:
            return here or NEUTRAL_REPO
        # The database's only repository, unless these are plainly another's commits. A fork has its name.
        is_fork = here and here.partition("/")[2].casefold() == real[0].partition("/")[2].casefold()
        return here if here and self.in_clone and not is_fork and real[0] != NEUTRAL_REPO else real[0]


def place(contents: Contents, named_pr: int | None, given: Given, home: Home) -> None:
    """Fills in the contents' records. `named_pr` is the number in the file's name."""
    parser = home.writer.parser
    numbers, repos = {record.pr for record in contents.records} - {UNKNOWN_PR}, repos_named(contents)
    if contents.pasted and (given.commit or given.date or given.runner):  # a tool's text, and no comment
        texts, contents.comments = contents.comments, []
        contents.results = [ResultFile(repo=c.repo, pr=c.pr, content=c.body.encode()) for c in texts]
    runs = runs_of(contents, parser, given.runner)
    commits = {run.commit.sha for run in runs if run.commit}
    repo, pr = (given.repo, given.pr) if given.overrides else (None, None)
    if pr and len(numbers) > 1:
        raise SpeedstatsError(f"it holds {len(numbers):,} pull requests, so import it without --pr.")
    if pr and len(commits) > 1 and not all(each.pr for each in contents.results):
        raise SpeedstatsError(f"it is a history of {len(commits):,} commits, so import it without --pr.")
    if given.commit and not (commits or numbers or given.pr) and len({run.measured_at for run in runs}) > 1:
        raise SpeedstatsError("it is a history of several dates, so import it without --commit.")
    if pr and numbers - {pr}:
        contents.warnings.append(f"it is of #{min(numbers)}, and was filed under #{pr} as --pr says.")
    if repo and (others := sorted(name for name in repos if name.casefold() != repo.casefold())):
        contents.warnings.append(f"it is of {others[0]}, and was filed under {repo} as --repo says.")
    said_repo = repos.pop() if len(repos) == 1 else given.repo or given.usual_repo
    usual_repo = said_repo or home.of(contents, given.runner)
    # A result file is as often named by the number of a build.
    usual_pr = (None if contents.results else named_pr) or (given.pr if len(commits) < 2 else None)

    def placed(record: _Record) -> _Record:
        where = repo or record.repo or usual_repo, pr or record.pr or usual_pr or NO_PR
        if isinstance(record, ResultFile):
            return ResultFile(
                repo=where[0], pr=where[1], content=record.content, commit=given.commit,
                measured_at=given.date, runner=given.runner, branch=None if where[1] else given.branch,
            )  # fmt: skip
        if where == (record.repo, record.pr):
            return record
        moved = record.pr not in (UNKNOWN_PR, where[1])  # its address would open another pull request
        return replace(record, repo=where[0], pr=where[1], url=None if moved else record.url)

    contents.pulls = [] if contents.pasted else list(map(placed, contents.pulls))
    contents.comments = list(map(placed, contents.comments))
    contents.results = list(map(placed, contents.results))
    is_named = any(sha[:7] == (given.commit or "")[:7] for sha in commits)
    if given.commit and commits and not (given.pr or is_named):
        contents.warnings.append(
            f"it names {counted(len(commits), 'commit')} itself, so --commit was not used."
        )
    runner = dict(parser.settings.runner_aliases).get(given.runner or "", given.runner)
    if runner and runs and not any(runner in (run.runner or "") for run in runs):
        contents.warnings.append(f"it names its own runner, {runs[0].runner}, so --runner was not used.")
