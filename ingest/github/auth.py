"""Finds the user's token where the `gh` command looks for it."""

import os
import re
import subprocess
from urllib.parse import urlsplit

from ingest.errors import SpeedstatsError

_GH_TIMEOUT_S = 10


def find_token(api_url: str) -> str | None:
    host = (urlsplit(api_url).hostname or "").removeprefix("api.")
    enterprise = [] if host == "github.com" else ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]
    for variable in [*enterprise, "GH_TOKEN", "GITHUB_TOKEN"]:
        if token := os.environ.get(variable, "").strip():
            return _checked(token, variable)
    try:
        command = ["gh", "auth", "token", "--hostname", host]
        login = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_GH_TIMEOUT_S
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
