"""Keeps the result files of a job's last few pushes, in a folder for each that is named by time and commit.

A pull request's job may not write the shared history, yet it takes a second run to tell a slowdown from a
spike. On a branch, they restore the run of a job that could not save the history.
"""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ingest.errors import SpeedstatsError
from ingest.files.sources import sources
from ingest.jobs.importing import import_sources
from ingest.jobs.options import say
from ingest.jobs.placing import Given
from ingest.model import COMMIT_HASH
from ingest.settings import Settings
from ingest.store.records import digest

_KEPT = 5  # each is imported again by every later job
_TIME = "%Y%m%dT%H%M%S.%f%z"


def import_pushes(db: Path, settings: Settings | None, given: Given, store: Path, new: Sequence[str]) -> None:
    """Imports the earlier pushes in `store`, and then the `new` files, which join them."""
    owner = digest(given.branch, given.runner) if given.runner or not given.pr else None
    folder = store / "-".join(str(part) for part in (given.pr, owner) if part)
    earlier = sorted(folder.glob("*_*"))
    for push in earlier[:-_KEPT]:
        shutil.rmtree(push)
    for push in earlier[-_KEPT:]:
        import_sources(db, settings, sources([str(push)], say), _as_it_was(given, push.name))
    if new:
        date = (given.date or datetime.now(UTC)).astimezone(UTC)
        _import_all(db, settings, new, replace(given, date=date))
        # A job that runs again has the same date and commit.
        _copy(new, folder / f"{date:{_TIME}}_{given.commit}_{datetime.now(UTC):{_TIME}}")


def _as_it_was(given: Given, name: str) -> Given:
    at, commit, *_ = name.split("_")
    try:
        if COMMIT_HASH.fullmatch(commit):
            return replace(given, commit=commit, date=datetime.strptime(at, _TIME).astimezone(UTC))
    except (ValueError, OverflowError):
        pass
    raise SpeedstatsError(f"The saved results {name!r} are not named by a time and a commit.")


def _import_all(db: Path, settings: Settings | None, paths: Iterable[str], given: Given) -> None:
    """A file that cannot be read is an error, as the figures that it lacks might be the slow ones."""
    result = import_sources(db, settings, sources(paths, say), given)
    for warning in result.warnings:
        say(f"Warning: {warning}")
    if result.errors:
        raise SpeedstatsError(" ".join(result.errors))
    say(result.summary)


def _copy(paths: Iterable[str], folder: Path) -> None:
    folder.mkdir(parents=True)
    for number, file in enumerate(sources(paths, lambda _: None)):
        with file.open() as content:
            (folder / f"{number}-{Path(file.name).name}").write_bytes(content.read())
