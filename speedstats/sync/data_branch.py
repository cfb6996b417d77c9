"""The branch `speedstats-data` of a git remote, as a set of files that is only ever added to.

Git works in a bare repository of its own beside the database, so nothing can touch the user's clone. The
clone is only asked how to reach the remote.
"""

import os
import random
import re
import time
from collections.abc import Collection, Mapping, Sequence
from io import BytesIO
from pathlib import Path

from ingest import git
from ingest.errors import SpeedstatsError

BRANCH = "speedstats-data"
FORMAT_VERSION = 1

_FIRST_FILES = {
    "format": f"{FORMAT_VERSION}\n".encode(),
    "README.md": b"Benchmark results and notes, written by `speedstats sync`. Do not merge this branch.\n",
}
_FETCHED = f"refs/fetched/{BRANCH}"
_CONNECTION_SETTINGS = re.compile(
    r"(url|http|credential|ssh|protocol)\..+|core\.(sshcommand|askpass)|remote\..+\.(url|pushurl|proxy)"
)
_OWN_SETTINGS = [("gc.autodetach", "false"), ("maintenance.autodetach", "false")]  # leave nothing running
_PUSH_TRIES = 100  # a push is lost only to one that succeeded, so this many jobs may push at once
_MAX_REFUSALS = 3  # a refusal may be no more than another job's lock on the branch
_MAX_PAUSE_S = 0.3

GitSetting = tuple[str, str]


class PushRefusedError(SpeedstatsError):
    """The remote could be read, but not written."""


class DataBranch:
    """A copy of the branch in `folder`. `remote` is a URL, or a remote of the clone that we are in."""

    def __init__(self, folder: Path, remote: str, credentials: Sequence[GitSetting]) -> None:
        self.paths: set[str] = set()  # of the branch's files, as of the last fetch
        self.name = f"{BRANCH} of {git.without_credentials(remote)}"
        self._remote, self._tip = remote, ""
        self._cwd = git.root()  # which is where git looks for a remote given by a relative path
        self._env = {"GIT_DIR": str(folder.resolve())}
        self._git("init", "--bare", "--quiet", "--template=")
        # Copy only what the clone adds to the user's own settings, as a header that is sent twice is refused.
        of_user = _connection_settings(self._env)
        of_clone = [each for each in _connection_settings({}) if each not in of_user] if self._cwd else []
        self._env |= settings_as_environment([*of_clone, *_OWN_SETTINGS, *credentials])

    def fetch(self) -> None:
        """Updates the copy, and refuses a branch that is not in our format."""
        refspec = f"+refs/heads/{BRANCH}*:{_FETCHED}*"  # with a pattern, a missing branch is no error
        try:
            self._git("fetch", "--quiet", "--prune", "--no-tags", "--refmap=", "--", self._remote, refspec)
        except git.GitError as error:
            raise SpeedstatsError(
                f"Cannot read {self.name}. Nothing is lost: check the remote's address and your access to "
                f"it, then sync again. ({error})"
            ) from error
        self._tip = self._git("for-each-ref", "--format=%(objectname)", _FETCHED).decode().strip()
        listing = self._git("ls-tree", "-r", "-z", "--name-only", self._tip) if self._tip else b""
        self.paths = set(listing.decode(errors="replace").split("\0")[:-1])
        version = self.read(self.paths & {"format"}).get("format", b"").strip()
        if self._tip and not re.fullmatch(rb"\d{1,9}", version):
            raise SpeedstatsError(
                f"{self.name} has no file `format` with a number in it, so it was left alone. Restore that "
                "file, or rename the branch if speedstats did not make it."
            )
        if self._tip and int(version) > FORMAT_VERSION:
            raise SpeedstatsError(f"A newer speedstats wrote {self.name}. Upgrade speedstats to sync.")

    def read(self, paths: Collection[str]) -> dict[str, bytes]:
        """Returns the content of these files, by path."""
        requests = "".join(f"{self._tip}:{path}\n" for path in paths).encode()
        # Each answer is a line with the size, the content, and a line break.
        answers = BytesIO(self._git("cat-file", "--batch=%(objectsize)", stdin=requests) if paths else b"")
        return {path: answers.read(int(answers.readline()) + 1)[:-1] for path in paths}

    def add(self, files: Mapping[str, bytes]) -> None:
        """Pushes the files in one commit. If another job pushed first, it commits again on top of that."""
        refusals = 0
        for _ in range(_PUSH_TRIES):
            if not (new := {path: data for path, data in files.items() if path not in self.paths}):
                return
            parent = self._tip
            commit = self._commit(new if parent else _FIRST_FILES | new)
            refspec = f"{commit}:refs/heads/{BRANCH}"
            try:
                self._git("push", "--no-verify", "--no-signed", "--", self._remote, refspec)
                return
            except git.GitError as error:
                time.sleep(random.uniform(0, _MAX_PAUSE_S))
                self.fetch()
                refusals = refusals + 1 if self._tip == parent else 0
                if refusals == _MAX_REFUSALS:
                    raise PushRefusedError(
                        f"Cannot write {self.name}. Nothing is lost: check that you may push to that "
                        f"branch, then sync again. ({error})"
                    ) from error
        raise SpeedstatsError(f"Other jobs kept pushing to {self.name} first. Sync again.")

    def _commit(self, files: Mapping[str, bytes]) -> str:
        """Commits on top of the fetched tip. `fast-import` rewrites only the folders that gain a file."""

        def block(data: bytes) -> bytes:
            return b"data %d\n%s\n" % (len(data), data)

        script = [
            f"commit refs/draft\nmark :1\ncommitter speedstats <> {int(time.time())} +0000\n".encode(),
            block(b"Add benchmark records [skip ci]"),
            f"from {self._tip}\n".encode() if self._tip else b"",
            *(f"M 644 inline {path}\n".encode() + block(data) for path, data in files.items()),
            b"\nget-mark :1\n",
        ]
        # `--force` is for the private draft, which the last attempt may have left.
        return self._git("fast-import", "--quiet", "--force", stdin=b"".join(script)).decode().strip()

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git.run(*arguments, cwd=self._cwd, stdin=stdin, env=self._env)


def settings_as_environment(settings: Sequence[GitSetting]) -> dict[str, str]:
    """Passes settings to git in variables, so that a credential is in no file and no list of processes."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    environment = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, first):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return environment


def _connection_settings(env: Mapping[str, str]) -> list[GitSetting]:
    """Lists the git settings that say how to reach remotes. To git, a key with no value is true."""
    entries = os.fsdecode(git.run("config", "--list", "-z", env=env)).split("\0")
    settings = ((entry if "\n" in entry else f"{entry}\ntrue").split("\n", 1) for entry in entries)
    return [(key, value) for key, value in settings if _CONNECTION_SETTINGS.fullmatch(key)]
