"""What the commands that read the database share: which data was asked for, and where the answer goes."""

import os
import stat
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TextIO

import click
from click.core import ParameterSource

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.jobs.options import PR_NUMBER, checked_repo, config_option, db_option, say
from ingest.model import COMMIT_HASH
from ingest.settings import Settings
from ingest.text import inert
from ingest.whole_files import write_whole
from speedstats.answers.facts import patch_of
from speedstats.history.cache import load_histories, load_history
from speedstats.history.frames import History, pr_patch

OUTPUT = click.Path(dir_okay=False, path_type=Path)

_OURS = ("", ".notes.json", ".sample-notes.json", ".sent.json", ".lock", ".wal")  # after the database's name


@dataclass(frozen=True)
class Asked:
    """The data that a command was pointed at. Only what it asks for is judged."""

    db: Path
    settings: Settings | None
    repo: str | None

    @property
    def names_db(self) -> bool:
        return click.get_current_context().get_parameter_source("db") == ParameterSource.COMMANDLINE

    def history(self) -> History:
        return self._announced([load_history(self.db, self.settings, self.repo)])[0]

    def histories(self) -> list[History]:
        """Load the history of `repo`, or else all."""
        if self.repo:
            return [self.history()]
        return self._announced(list(load_histories(self.db, self.settings).values()))

    def refuse_sample(self, why: str) -> None:
        if not self.db.exists():
            raise SpeedstatsError(
                f"There is no database at {self.db}, and the bundled sample {why}. "
                "Check the path, or run `speedstats ingest`."
            )

    def write(self, data: bytes, output: Path | None = None) -> None:
        if output is None or str(output) == "-":
            # A job's log obeys some text. Files stay as they are, and so does Parquet (PAR1).
            if not data.startswith(b"PAR1") and not _is_file(sys.stdout):
                data = inert(data.decode()).encode()
            rest = memoryview(data)
            while rest:  # unbuffered, a write may take only a part
                rest = rest[sys.stdout.buffer.write(rest) :]
            sys.stdout.flush()
            return
        for ending in _OURS:
            ours = Path(f"{self.db}{ending}")
            is_linked = output.exists() and ours.exists() and output.samefile(ours)
            if is_linked or os.path.realpath(output) == str(ours):
                what = "belongs to" if ending else "is"
                raise SpeedstatsError(f"{output} {what} the database. Choose another name for the output.")
        write_whole(output, data)
        say(f"Wrote {output}.")

    def _announced(self, histories: list[History]) -> list[History]:
        """Say where these are not the user's own data, or not all of it."""
        if not self.db.exists():
            where = f"as there is no database at {self.db}"
            say(f"This is the bundled sample, {where}. `speedstats ingest` makes one.")
        for source in (history.source for history in histories):
            if source.origin == "simulated":
                say(f"{source.repo} is simulated data.")
            if source.complete is False:
                say(f"The history of {source.repo} is incomplete. {source.problem or ''}")
        return histories


def _is_file(stream: TextIO) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


def reads(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that name its data, as its first argument."""

    @click.option(
        "--repo",
        metavar="OWNER/REPO",
        callback=checked_repo,
        help="Which repository, if the database has several.",
    )
    @db_option
    @config_option
    @wraps(command)
    def reading(db: Path, settings: Settings | None, repo: str | None, **options: object) -> None:
        command(Asked(db, settings, repo), **options)

    return reading


def _hash(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is None or COMMIT_HASH.fullmatch(text.lower()):
        return text and text.lower()
    if commit := git.resolve(text):
        return commit
    raise click.BadParameter(
        f"{text!r} is no commit. Give at least 7 digits of its hash, or in a clone a revision such as HEAD."
    )


pr_option = click.option("--pr", type=PR_NUMBER, metavar="N", help="The pull request.")


def commit_option(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--commit", metavar="REV", callback=_hash, help=meaning)


def chosen_patch(history: History, pr: int | None, commit: str | None) -> str:
    if pr:
        return pr_patch(pr)
    if commit:
        return patch_of(history, commit)
    raise click.UsageError("Name a pull request with --pr, or a commit with --commit.")
