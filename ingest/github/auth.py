"""Connects to GitHub with the user's token, which it finds where the `gh` command does."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub
from ingest.progress import progress_line

_GH_TIMEOUT_S = 10
_USUAL = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


@contextmanager
def connect(api_url: str, patient: bool = True) -> Iterator[GitHub]:
    """Opens a connection that shows its progress. Unless it is `patient`, it fails where it would wait."""
    with progress_line() as progress, GitHub(api_url, _find_token(api_url), progress, patient) as hub:
        progress("Asking GitHub")
        yield hub


def _find_token(api_url: str) -> str | None:
    """GH_TOKEN is usually for github.com, so any other host gets it only if it has no token of its own."""
    host = (urlsplit(api_url).hostname or "").removeprefix("api.")
    if host == "github.com":
        return _from_variables(_USUAL) or _from_gh(host)
    return _from_variables(_ENTERPRISE) or _from_gh(host) or _from_variables(_USUAL)


def _from_variables(names: tuple[str, ...]) -> str | None:
    return next(
        (_checked(token, name) for name in names if (token := os.environ.get(name, "").strip())), None
    )


def _from_gh(host: str) -> str | None:
    env = {name: value for name, value in os.environ.items() if name not in _USUAL}  # or gh may echo them
    try:
        command = ["gh", "auth", "token", "--hostname", host]
        login = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_GH_TIMEOUT_S
        )
    except (OSError, subprocess.SubprocessError):
        return None
    token = login.stdout.decode(errors="replace").strip()
    return _checked(token, "What `gh auth token` prints") if token else None


def _checked(token: str, source: str) -> str:
    """`requests` would refuse such a header too, but with the token in its message."""
    if not re.fullmatch(r"[!-~]+", token):
        raise SpeedstatsError(f"{source} is not a token: it has spaces or unusual characters. Set it again.")
    return token
