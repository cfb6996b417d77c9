"""Imports the result files of a CI job, with those that earlier jobs of its pull request left.

A pull request's job may not save the shared history, yet it takes a second run to tell a slowdown from a
spike. So its files go on a shelf of their own, in a folder named by their time and commit.
"""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ingest.errors import SpeedstatsError
from ingest.files.sources import Source, sources
from ingest.jobs.importing import import_sources
from ingest.jobs.options import say
from ingest.jobs.placing import Given
from ingest.settings import Settings

_KEPT = 5  # each is imported again by every later job
_TIME = "%Y%m%dT%H%M%S.%f%z"


def import_results(db: Path, settings: Settings | None, paths: Iterable[str], given: Given) -> None:
    """A file that cannot be read is an error, as the figures that it lacks might be the slow ones."""
    result = import_sources(db, settings, sources(paths, say), given)
    for warning in result.warnings:
        say(f"Warning: {warning}")
    if result.errors:
        raise SpeedstatsError(" ".join(result.errors))
    say(result.summary)


def import_push(db: Path, settings: Settings | None, paths: Sequence[str], given: Given, shelf: Path) -> None:
    earlier = sorted(shelf.glob(f"{given.pr}/*_*"))
    for folder in earlier[:-_KEPT]:
        shutil.rmtree(folder)
    for folder in earlier[-_KEPT:]:
        at, _, commit = folder.name.partition("_")
        then = replace(given, commit=commit, date=datetime.strptime(at, _TIME).astimezone(UTC))
        import_sources(db, settings, sources([str(folder)], say), then)
    now = datetime.now(UTC)
    import_results(db, settings, paths, replace(given, date=now))
    _shelve(sources(paths, lambda _: None), shelf / str(given.pr) / f"{now:{_TIME}}_{given.commit}")


def _shelve(files: Iterable[Source], folder: Path) -> None:
    folder.mkdir(parents=True)
    for number, file in enumerate(files):
        with file.open() as content:
            (folder / f"{number}-{Path(file.name).name}").write_bytes(content.read())
