"""Finds the files that paths, folders, globs and `-` stand for."""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO

from natsort import natsorted

from ingest.files.decoding import Warn
from ingest.limits import MAX_FILE_BYTES, check_size

# What lies beside saved pages without being one, such as the pictures that a browser saves with them.
_OTHER_KINDS = {
    ".css", ".duckdb", ".gif", ".ico", ".jpeg", ".jpg", ".js", ".lock", ".png", ".py",
    ".svg", ".toml", ".webp", ".woff", ".woff2",
}  # fmt: skip
_NUMBERED = re.compile(
    r"^(\d{1,9})(?:[ _-]+[^\W\d][^.]*| ?\(\d+\))?(?:\.[a-z]\w*)*$"
    r"|(?:(?<![a-z])(?:pr|pulls?|pull[ _-]request)[ _#-]*|#)(\d{1,9})(?!\d)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class InputFile:
    name: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]

    @property
    def pr(self) -> int | None:
        """Returns the pull request in a name such as 9277.txt or pr-9277.html, but not run2.txt or a date."""
        found = _NUMBERED.search(PurePath(self.name).name)
        return int(found[1] or found[2]) if found else None


def sources(paths: Iterable[str], warn: Warn) -> Iterator[InputFile]:
    """Lists the files. A path that leads nowhere is listed too, to fail by name while the others load."""
    for text in paths:
        if text == "-":
            yield InputFile("standard input", _standard_input)
            continue
        # The functions of os.path do not raise for `~$a.txt`, a loop of links or a name that is too long.
        given = os.path.expanduser(text)  # noqa: PTH111
        matches = [] if os.path.lexists(given) else glob.glob(given, recursive=True)  # noqa: PTH207
        # run2 goes before run10: the order of pasted files is the order of their runs.
        for path in map(Path, natsorted(matches) or [given]):
            files = _files_in(path, warn) if os.path.isdir(path) else [path]  # noqa: PTH112
            yield from (InputFile(str(file), partial(_open, file)) for file in files or [path])


def _files_in(folder: Path, warn: Warn) -> list[Path]:
    """Lists a folder's files, and the subfolders that cannot be listed, which then fail by name."""
    found: list[Path] = []
    others: list[str] = []
    for root, folders, names in os.walk(folder, onerror=lambda error: found.append(Path(error.filename))):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(root, name) for name in names if not name.startswith((".", "~$"))):
            if _describes_asv(path) or (os.path.exists(path) and not path.is_file()):  # noqa: PTH110
                continue
            if path.suffix.lower() in _OTHER_KINDS and not path.name.endswith("data.js"):
                others.append(path.name)
            else:
                found.append(path)
    if others:
        names = sorted(others)[:5] + ["…"] * (len(others) > 5)
        warn(f"{folder}: passed over files of other kinds: {', '.join(names)}")
    return natsorted(found, key=str)


def _describes_asv(path: Path) -> bool:
    """Recognises the two files that asv keeps beside its results. Another benchmarks.json may be results."""
    machines = path.parent.glob("*/machine.json") if path.name == "benchmarks.json" else ()
    return path.name == "machine.json" or any(machines)


def _standard_input() -> AbstractContextManager[IO[bytes]]:
    if sys.stdin is None:
        raise OSError(0, "It is closed")
    return nullcontext(sys.stdin.buffer)


def _open(path: Path) -> IO[bytes]:
    if path.is_dir():
        os.scandir(path).close()  # raises the cause, if it cannot be listed
        raise OSError(0, "The folder has no files to import")
    check_size(path.stat().st_size, MAX_FILE_BYTES)
    return path.open("rb")
