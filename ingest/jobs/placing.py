"""Gives what a file holds its repository, pull request and commit: from the file, its name, or the user."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.files.contents import Contents
from ingest.formats.parsing import Parser
from ingest.jobs.clone_facts import in_clone
from ingest.model import COMMIT_HASH, DEFAULT_REPO, MAX_PR, Reading, ResultFile, Run, repo_name
from ingest.payloads import UNKNOWN_PR, UNKNOWN_REPO
from ingest.store import file
from ingest.store.repos import NEUTRAL_REPO, default_repo, find_repo
from ingest.store.writer import Writer
from ingest.text import counted, printable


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


def checked(repo: str | None = None, pr: int | None = None, commit: str | None = None, **rest: Any) -> Given:
    """Makes a `Given` of what the user typed. In a clone, `commit` may be any revision."""
    if pr is not None and not 0 < pr <= MAX_PR:
        raise SpeedstatsError(f"{pr} is not the number of a pull request.")
    revision = (commit or "").strip()
    sha = (git.resolve(revision) or revision.lower()) if revision else None
    if sha and not COMMIT_HASH.fullmatch(sha):
        raise SpeedstatsError(f"{revision!r} is not a hash, nor a revision of a clone here. Give the hash.")
    runner = printable(rest.pop("runner", None) or "").strip() or None
    return Given(repo_name(repo) if repo else None, pr, sha, runner=runner, **rest)


def repos_named(contents: Contents) -> set[str]:
    return {record.repo for record in contents.records} - {UNKNOWN_REPO}


def _runs(contents: Contents, parser: Parser, runner: str | None) -> list[Run]:
    return [run for each in contents.results for run in parser.runs_of_file(each.content, runner)]


def repo_chooser(
    writer: Writer, given: Given, files: list[Contents], shown_repo: str | None
) -> Callable[[Contents], str]:
    """Returns a function that chooses the repository for one of these files that names none.

    It is the user's, else the one that the other files name or that is on screen, else a default.
    """
    parser, named = writer.parser, list(map(repos_named, files))
    spellings = {name.casefold(): name for names in (*named, [shown_repo]) for name in names if name}
    choices = sorted(spellings.values())
    if shown_repo and len(choices) > 1 and not given.repo and not all(named):
        problem = "Some of the files do not say which repository they are of"
        raise SpeedstatsError(f"{problem}. Give {' or '.join(choices)} as --repo, and import them again.")

    @cache
    def of_another_project() -> str:
        runs = (run for contents in files for run in _runs(contents, parser, given.runner))
        return _likeliest_repo(writer, [given.commit or "", *(run.commit.sha for run in runs if run.commit)])

    def choose(contents: Contents) -> str:
        if given.repo or len(choices) == 1:
            return given.repo or choices[0]
        pasted = (parser(comment) for comment in contents.comments if comment.pasted)
        runs = [run for each in pasted if isinstance(each, Reading) for run in each.runs]
        runs += _runs(contents, parser, given.runner)
        if parser.settings.repo or all(run.subject == "OneFlow" for run in runs if run.measurements):
            return default_repo(writer.repos.values(), parser.settings)
        return of_another_project()

    return choose


def _likeliest_repo(writer: Writer, commits: Iterable[str]) -> str:
    """Chooses between the repository of the working folder and the database's only one."""
    in_actions = os.environ.get("GITHUB_REPOSITORY")
    here = repo_name(in_actions) if in_actions else git.origin_repo()
    real = [repo.repo for repo in writer.repos.values() if repo.origin != "simulated"]
    if DEFAULT_REPO in real and not file.query(writer.db, "FROM seen_files WHERE repo = ?", DEFAULT_REPO):
        real.remove(DEFAULT_REPO)
    if len(real) != 1 or (here and find_repo(writer.repos.values(), here)):
        return here or NEUTRAL_REPO
    # The database's only repository, unless these are plainly another's commits. A fork has its name.
    is_fork = here and here.partition("/")[2].casefold() == real[0].partition("/")[2].casefold()
    return here if here and not is_fork and real[0] != NEUTRAL_REPO and in_clone(commits) else real[0]


def place(
    contents: Contents, named_pr: int | None, given: Given, parser: Parser, choose: Callable[[Contents], str]
) -> None:
    """Fills in the contents' records. `named_pr` is the number in the file's name."""
    numbers, repos = {record.pr for record in contents.records} - {UNKNOWN_PR}, repos_named(contents)
    if contents.pasted and (given.commit or given.date or given.runner):  # a tool's text, and no comment
        texts, contents.comments = contents.comments, []
        contents.results = [ResultFile(repo=c.repo, pr=c.pr, content=c.body.encode()) for c in texts]
    runs = _runs(contents, parser, given.runner)
    commits = {run.commit.sha for run in runs if run.commit}
    repo, pr = (given.repo, given.pr) if given.overrides else (None, None)
    if pr and len(numbers) > 1:
        raise SpeedstatsError(f"it holds {len(numbers):,} pull requests, so import it without --pr.")
    if pr and len(commits) > 1 and not all(each.pr for each in contents.results):
        raise SpeedstatsError(f"it is a history of {len(commits):,} commits, so import it without --pr.")
    if given.commit and not (commits or numbers or given.pr) and len({run.measured_at for run in runs}) > 1:
        raise SpeedstatsError("it is a history of several dates, so import it without --commit.")

    warn = contents.warnings.append
    if pr and numbers - {pr}:
        warn(f"it is of #{min(numbers)}, and was filed under #{pr} as --pr says.")
    if repo and (others := sorted(name for name in repos if name.casefold() != repo.casefold())):
        warn(f"it is of {others[0]}, and was filed under {repo} as --repo says.")
    if given.commit and commits and not given.pr and given.commit[:7] not in {sha[:7] for sha in commits}:
        warn(f"it names {counted(len(commits), 'commit')} itself, so --commit was not used.")
    runner = dict(parser.settings.runner_aliases).get(given.runner or "", given.runner)
    if runner and runs and not any(runner in (run.runner or "") for run in runs):
        warn(f"it names its own runner, {runs[0].runner}, so --runner was not used.")

    usual_repo = repos.pop() if len(repos) == 1 else choose(contents)
    # A result file is as often named by the number of a build.
    usual_pr = (None if contents.results else named_pr) or (given.pr if len(commits) < 2 else None) or 0

    def placed(record: Any) -> Any:
        its_repo, its_pr = repo or record.repo or usual_repo, pr or record.pr or usual_pr
        if isinstance(record, ResultFile):
            record = replace(record, commit=given.commit, measured_at=given.date, runner=given.runner)
            return replace(record, repo=its_repo, pr=its_pr, branch=None if its_pr else given.branch)
        if (its_repo, its_pr) == (record.repo, record.pr):
            return record
        is_moved = record.pr not in (UNKNOWN_PR, its_pr)  # its address would open another pull request
        return replace(record, repo=its_repo, pr=its_pr, url=None if is_moved else record.url)

    contents.pulls = [] if contents.pasted else list(map(placed, contents.pulls))
    contents.comments = list(map(placed, contents.comments))
    contents.results = list(map(placed, contents.results))
