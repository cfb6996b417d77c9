"""Checks out a commit in a scratch folder, and leaves no trace in the user's repository.

`git worktree` would register the folder there, and a killed process would leave that entry behind.
"""

import shutil
from pathlib import Path

from ingest import git

_SUBMODULE_MODE = "160000"


def check_out(clone: Path, sha: str, folder: Path) -> None:
    """Fills a new folder with a commit, and with those of its submodules that the clone has."""
    folder.mkdir(parents=True, exist_ok=True)
    _borrow_history(clone, sha, folder)
    # The clone's own git writes the files, because it has the filters, and can complete a partial clone.
    git.run(
        *("-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", f"--work-tree={folder}"),
        *("read-tree", "--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules", sha),
        cwd=clone,
        env={"GIT_INDEX_FILE": str(folder / ".git/index")},
    )
    for entry in (git.ask("ls-tree", "-r", "-d", "-z", sha, cwd=clone) or "").split("\0"):
        facts, _, path = entry.partition("\t")
        if facts.startswith(_SUBMODULE_MODE) and (clone / path / ".git").exists():
            check_out(clone / path, facts.split()[-1], folder / path)


def _borrow_history(clone: Path, sha: str, folder: Path) -> None:
    """Makes the folder a repository that reads the clone's objects, for builds that ask git for a version."""
    own = folder / ".git"
    # Inside a git hook, these variables would otherwise name the user's repository.
    env = {"GIT_DIR": str(own), "GIT_WORK_TREE": str(folder)}
    shared = clone / (git.ask("rev-parse", "--git-common-dir", cwd=clone) or ".git")
    hashing = git.ask("rev-parse", "--show-object-format", cwd=clone)
    git.run("init", "--template=", f"--object-format={hashing}", cwd=folder, env=env)
    (own / "objects/info/alternates").write_bytes(bytes(shared / "objects"))
    (own / "HEAD").write_text(f"{sha}\n")
    tags = git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", cwd=clone)
    (own / "packed-refs").write_bytes(tags)
    if (shared / "shallow").exists():
        shutil.copy(shared / "shallow", own)
