"""Writes files that appear whole or not at all, in a folder that several jobs and users may share."""

import glob
import os
import secrets
import shutil
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ingest.errors import SpeedstatsError

_RENAME_TRIES = 50  # Windows refuses the rename while a reader has the file open


def write_whole(path: Path, content: bytes) -> None:
    """Writes the file. If this fails, or the process is killed, `path` holds what it held."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
            path.write_bytes(content)
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f"{_draft_prefix(target)}{secrets.token_hex(4)}.new")
        try:
            draft.write_bytes(content)
            put_in_place(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SpeedstatsError(f"Cannot write {path}: {error.strerror}. It is left as it was.") from error


def _draft_prefix(target: Path) -> str:
    """Returns how the names of a file's drafts begin. The file's whole name might make them too long."""
    return f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}."


def put_in_place(draft: Path, path: Path) -> None:
    """Renames a finished draft over `path`, whose permissions and group it takes."""
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    with suppress(OSError):  # there is no such file yet, or its file system or group is not ours to set
        shutil.copymode(path, draft)
        if hasattr(os, "chown"):
            os.chown(draft, -1, path.stat().st_gid)
    for tries_left in reversed(range(_RENAME_TRIES)):
        try:
            draft.replace(path)
            return
        except PermissionError:
            if not tries_left:
                raise
            time.sleep(0.1)


@contextmanager
def locked(path: Path, wait_s: float) -> Iterator[None]:
    """Keeps other writers of `path` out, and makes its folder. The system frees the lock of a killed job."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        shared = path.parent.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        # Taking the lock needs the right to write its file, which holds nothing.
        held = FileLock(f"{path}.lock", mode=0o666 if shared else 0o644).acquire(timeout=wait_s)
    except Timeout as error:
        raise SpeedstatsError(f"Another job is writing to {path}. Try again when it has finished.") from error
    except OSError as error:
        problem = f"Cannot write {error.filename or path}: {error.strerror}"
        raise SpeedstatsError(f"{problem}. Check its permissions, or choose another --db.") from error
    with held:
        target = Path(os.path.realpath(path))
        for draft in target.parent.glob(f"{glob.escape(_draft_prefix(target))}*.new"):
            with suppress(OSError):  # a writer that was killed left it
                draft.unlink()
        yield
