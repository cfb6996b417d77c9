"""Finds the files that paths, folders, globs and `-` stand for."""

import glob
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO

from natsort import natsorted

from ingest.files.decoding import check_size

# What lies beside saved pages without being one, such as the pictures that a browser saves with them.
_OTHER_KINDS = {
    ".css", ".duckdb", ".gif", ".ico", ".jpeg", ".jpg", ".lock", ".png", ".py",
    ".svg", ".toml", ".webp", ".woff", ".woff2",
}  # fmt: skip
_NUMBERED = re.compile(
    r"^(\d{1,9})(?:[ _-]+[^\W\d][^.]*| ?\(\d+\))?(?:\.[a-z]\w*)*$"
    r"|(?:(?<![a-z])(?:pr|pulls?|pull[ _-]request)[ _#-]*|#)(\d{1,9})(?!\d)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    name: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]

    @property
    def pr(self) -> int | None:
        """The number in a name such as 9277.txt or pr-9277.html. Those in run2.txt or a date are not one."""
        found = _NUMBERED.search(PurePath(self.name).name)
        return int(found[1] or found[2]) if found else None


def sources(paths: Iterable[str], warn: Callable[[str], None]) -> Iterator[Source]:
    """A path that leads nowhere is still a source, so that it fails by name while the others load."""
    for text in paths:
        if text == "-":
            yield Source("standard input", lambda: nullcontext(sys.stdin.buffer))
            continue
        given = Path(text).expanduser()
        matches = [] if given.exists() else glob.glob(str(given), recursive=True)  # noqa: PTH207
        # run2 goes before run10: the order of pasted files is the order of their runs.
        for path in natsorted(map(Path, matches), key=str) or [given]:
            files = _files_in(path, warn) if path.is_dir() else [path]
            yield from (Source(str(file), partial(_open, file)) for file in files or [path])


def _files_in(folder: Path, warn: Callable[[str], None]) -> list[Path]:
    files = [
        path
        for path in natsorted(folder.rglob("*"), key=str)
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if others := [path.name for path in files if path.suffix.lower() in _OTHER_KINDS]:
        warn(
            f"{folder}: passed over files of other kinds: {', '.join(others[:5])}{', …' * (len(others) > 5)}"
        )
    return [path for path in files if path.suffix.lower() not in _OTHER_KINDS]


def _open(path: Path) -> IO[bytes]:
    if path.is_dir():
        raise OSError(0, "The folder has no files to import")
    check_size(path.stat().st_size)
    return path.open("rb")
