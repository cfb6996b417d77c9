"""Identifies the code that derives runs from comments, so that nobody has to remember to raise a version."""

import hashlib
from functools import cache
from pathlib import Path

_SOURCES = ("formats/**/*.py", "store/*.py", "limits.py", "model.py", "settings.py", "text.py")


@cache
def parser_fingerprint() -> str:
    package = Path(__file__).parents[1]
    paths = [path for pattern in _SOURCES for path in sorted(package.glob(pattern))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
