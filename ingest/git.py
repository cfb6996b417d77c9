"""Running git, and asking a clone about its commits.

`run` raises when git fails. The questions answer None, or nothing, outside a clone and where git is not
installed, so that their callers work without one. `cwd` is by default the working folder.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ingest.errors import SpeedstatsError
from ingest.model import repo_name

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_HOSTED_URL = re.compile(r"(?:(?!file:)\w+://[^/]+/|[^/:]{2,}:(?!//))(?:.*/)?([^/]+/[^/]+)/?")
_USUAL_BRANCHES = ("main", "master", "trunk", "develop")


class GitError(SpeedstatsError):
    """Git failed, or is not installed. The message quotes git, without any credentials."""


@dataclass(frozen=True, slots=True)
class GitCommit:
    """`parent` is the first parent. A shallow clone may lack it, and the very first commit has none."""

    sha: str
    parent: str | None
    title: str
    author: str
    committed_at: datetime
    body: str = ""


def run(
    *arguments: str | Path, cwd: Path | None = None, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """Runs git and returns its standard output. `env` is added to the environment."""
    environment = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", **(env or {})}  # or a question may lock the index
    try:
        done = subprocess.run(["git", *arguments], cwd=cwd, input=stdin, env=environment, capture_output=True)
    except FileNotFoundError as error:
        raise GitError("This needs git, which was not found. Install it, or add it to PATH.") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
        raise GitError(without_credentials(f"git {arguments[0]} failed: {' '.join(said.split())}"))
    return done.stdout


def ask(*arguments: str | Path, cwd: Path | None = None) -> str | None:
    """Returns what git prints, without the last line's end, or None if it fails or prints nothing."""
    try:
        return run(*arguments, cwd=cwd).decode(errors="replace").rstrip("\n") or None
    except GitError:
        return None


def lines(*arguments: str, given: Iterable[str] = (), cwd: Path | None = None) -> list[str]:
    """Returns the lines that git prints for these lines of input, and none if it fails."""
    stdin = "".join(f"{line}\n" for line in given).encode()
    with suppress(GitError):  # a partial clone must not download what it lacks
        printed = run(*arguments, cwd=cwd, stdin=stdin, env={"GIT_NO_LAZY_FETCH": "1"})
        return printed.decode(errors="replace").splitlines()
    return []


def without_credentials(text: str) -> str:
    """Removes the user name and password, or token, from every URL in the text."""
    return _CREDENTIALS.sub("", text)


def root(cwd: Path | None = None) -> Path | None:
    """Returns the top folder of the working tree, or None outside a clone."""
    top = ask("rev-parse", "--show-toplevel", cwd=cwd)
    return Path(top) if top else None


def resolve(revision: str, cwd: Path | None = None) -> str | None:
    """Returns the full hash of a revision such as `HEAD~2` or a tag, if the clone has that commit."""
    sha = ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", cwd=cwd)
    return sha if sha and sha.isalnum() else None  # git answers `^main` with `^HASH`


def origin_repo(cwd: Path | None = None) -> str | None:
    """Returns OWNER/REPO from the address of `origin`."""
    return repo_at(ask("config", "--get", "remote.origin.url", cwd=cwd) or "")


def repo_at(url: str) -> str | None:
    """Returns OWNER/REPO from a remote's address. A remote that is a local folder names none."""
    hosted = _HOSTED_URL.fullmatch(url)
    try:
        return repo_name(hosted[1]) if hosted else None
    except SpeedstatsError:
        return None


def default_branch(cwd: Path | None = None) -> str | None:
    """Returns the name of the branch that `origin` calls its default, or else the first usual name in use."""
    declared = ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD", cwd=cwd)
    names = [declared.removeprefix("refs/remotes/origin/")] if declared else []
    return next((name for name in (*names, *_USUAL_BRANCHES) if branch_tips(name, cwd)), None)


def branch_tips(name: str, cwd: Path | None = None, remote: str = "origin") -> list[str]:
    """Returns the hashes of a branch at `remote`, which may be `*`, and then here. Any may be behind."""
    patterns = (f"refs/remotes/{remote}/{name}", f"refs/heads/{name}")
    refs = lines("for-each-ref", "--sort=-refname", "--format=%(objectname) %(refname)", *patterns, cwd=cwd)
    return list(dict.fromkeys(ref.partition(" ")[0] for ref in refs if ref.endswith(f"/{name}")))


def first_parent_log(revisions: str, cwd: Path | None = None, limit: int | None = None) -> list[GitCommit]:
    """Lists the commits of a revision or a range `A..B` along first parents, newest first."""
    fields = ("%H", "%P", "%s", "%aN", "%ct", "%b")
    options = ["--first-parent", "--no-show-signature", "--encoding=UTF-8", f"--max-count={limit or -1}"]
    layout = f"--format={'%x00'.join(fields)}"
    log = ask("log", "-z", layout, *options, "--end-of-options", revisions, "--", cwd=cwd) or ""
    values = log.split("\0")[:-1]
    commits = []
    for start in range(0, len(values), len(fields)):
        sha, parents, title, author, seconds, body = values[start : start + len(fields)]
        parent = parents.partition(" ")[0] or _recorded_parent(sha, cwd)
        committed_at = datetime.fromtimestamp(int(seconds), UTC)
        commits.append(GitCommit(sha, parent, title, author, committed_at, body.strip()))
    return commits


def _recorded_parent(sha: str, cwd: Path | None) -> str | None:
    """Reads the first parent from the commit itself, because the log hides it where a shallow clone ends."""
    found = re.match(r"tree \w+\nparent (\w+)", ask("cat-file", "commit", sha, cwd=cwd) or "")
    return found[1] if found else None
