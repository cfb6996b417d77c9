"""The repositories that a database holds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ingest.model import DEFAULT_REPO
from ingest.settings import Settings

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

NEUTRAL_REPO = "local/project"  # for results that nothing names a repository for


@dataclass(frozen=True)
class Repo:
    """A row of `repos`. `cursor` is where the next fetch resumes, as JSON that only the fetcher reads."""

    repo: str
    origin: str
    default_branch: str | None = None
    fetched_at: datetime | None = None
    complete: bool | None = None
    problem: str | None = None
    github_id: int | None = None
    former_names: tuple[str, ...] = ()
    cursor: str | None = None

    def also_called(self, *names: str) -> "Repo":
        former = {name.casefold() for name in (*self.former_names, *names)} - {self.repo.casefold()}
        return replace(self, former_names=tuple(sorted(former)))


def repo_of(row: tuple[Any, ...]) -> Repo:
    repo = Repo(*row)
    return replace(repo, former_names=tuple(repo.former_names))


def read_repos(con: "DuckDBPyConnection") -> dict[str, Repo]:
    return {row[0]: repo_of(row) for row in con.sql("FROM repos").fetchall()}


def write_repos(con: "DuckDBPyConnection", repos: Collection[Repo]) -> None:
    con.execute("DELETE FROM repos")
    with con.appender("repos") as appender:
        rows = (vars(repo) | {"former_names": list(repo.former_names)} for repo in repos)
        appender.append_rows([tuple(row.values()) for row in rows])


def find_repo(repos: Collection[Repo], name: str) -> Repo | None:
    """Finds a repository by its name in any case, or by the name that it had before a rename."""
    wanted = name.casefold()
    current = (repo for repo in repos if repo.repo.casefold() == wanted)
    former = (repo for repo in repos if wanted in repo.former_names)
    return next(current, None) or next(former, None)


def default_repo(repos: Collection[Repo], settings: Settings) -> str:
    """Returns the repository meant where none is named: the settings', else the only one, else OneFlow."""
    real = [repo.repo for repo in repos if repo.origin != "simulated" and repo.repo != NEUTRAL_REPO]
    return settings.repo or (real[0] if len(real) == 1 else DEFAULT_REPO)


def github_url(repo: str, path: str) -> str | None:
    return None if repo == NEUTRAL_REPO else f"https://github.com/{repo}/{path}"
