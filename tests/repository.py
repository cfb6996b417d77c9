"""A real git repository for tests, which owes nothing to the machine's git settings."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

START = datetime(2024, 1, 1, tzinfo=UTC)


class Repository:
    """Starts empty on `main`. Its commits are a day apart, and titled "Change 1", "Change 2" and so on."""

    def __init__(self, folder, branch="main"):
        self.folder, self.commits = folder, []
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch", branch)

    def git(self, *arguments):
        person = {
            "NAME": "dev",
            "EMAIL": "dev@example.org",
            "DATE": str(START + timedelta(len(self.commits))),
        }
        env = {f"GIT_{role}_{key}": person[key] for role in ("AUTHOR", "COMMITTER") for key in person}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(
            ["git", *arguments], cwd=self.folder, env=os.environ | env, check=True, capture_output=True
        )
        return done.stdout.decode().strip()

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text, encoding="utf-8")

    def commit(self, files=None, title=None):
        """Writes the files, commits everything, and returns the hash."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", title or f"Change {len(self.commits) + 1}")
        self.commits.append(self.git("rev-parse", "HEAD"))
        return self.commits[-1]
