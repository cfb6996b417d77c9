"""Connects to GitHub with the user's token, which it finds where the `gh` command does."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub
from ingest.progress import progress_line

_GH = "What `gh auth token` prints"
_USUAL = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


@contextmanager
def connect(api_url: str, patient: bool = True) -> Iterator[GitHub]:
    """Opens a connection that shows its progress. Unless it is `patient`, it fails where it would wait."""
    with progress_line() as progress, GitHub(api_url, _find_token(api_url), progress, patient) as hub:
        progress("Asking GitHub")
        yield hub


def _find_token(api_url: str) -> str | None:
    host = (urlsplit(api_url).hostname or "").removeprefix("api.")
    # GH_TOKEN is usually for github.com, so any other host gets it only if it has no token of its own.
    for source in (*_USUAL, _GH) if host == "github.com" else (*_ENTERPRISE, _GH, *_USUAL):
        token = (_ask_gh(host) if source == _GH else os.environ.get(source, "")).strip()
        if re.fullmatch(r"[!-~]+", token):
            return token
        if token:  # `requests` would refuse it too, but with the token in its message
            raise SpeedstatsError(f"{source} is no token: it has spaces or odd characters. Set it again.")
    return None


def _ask_gh(host: str) -> str:
    env = {name: value for name, value in os.environ.items() if name not in _USUAL}  # or gh may echo them
    command = ["gh", "auth", "token", "--hostname", host]
    with suppress(OSError, subprocess.SubprocessError):
        login = subprocess.run(command, env=env, input=b"", capture_output=True, check=True, timeout=10)
        return login.stdout.decode(errors="replace")
    return ""
