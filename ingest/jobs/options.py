"""What every command shares: the common options, and how a failure reaches the user."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from ingest.errors import SpeedstatsError
from ingest.locations import database_path
from ingest.model import MAX_PR, repo_name
from ingest.settings import CONFIG_VARIABLE, Settings, load_settings, settings_path
from ingest.text import inert, printable

GITHUB_API = "https://api.github.com"
PR_NUMBER = click.IntRange(1, MAX_PR)


class Command(click.Command):
    """Ends an expected failure with one line on standard error and exit status 1."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if sys.stdout is None:  # it was closed; what is written to it now fails, and says so
            sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
        with _reporting_failures(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _reporting_failures(ctx):
            result = super().invoke(ctx)
            sys.stdout.flush()  # a closed pipe or a full disk must fail here, not while Python exits
            return result


@contextmanager
def _reporting_failures(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except SpeedstatsError as error:
        raise click.ClickException(_safe(str(error))) from error
    except KeyboardInterrupt as error:
        raise click.ClickException("Interrupted.") from error
    except MemoryError as error:
        raise click.ClickException("There is not enough memory. What was stored is unchanged.") from error
    except OSError as error:
        _drop_unwritable_output()
        if isinstance(error, BrokenPipeError):  # the reader, such as `head`, has what it wanted
            ctx.exit(1)
        where = f"{error.filename}: " if error.filename else ""
        cause = "Standard output is closed" if error.errno == errno.EBADF else error.strerror or error
        raise click.ClickException(_safe(f"{where}{cause}.")) from error


def _drop_unwritable_output() -> None:
    """Discards what cannot be written, or Python would try again as it exits and print that failure too."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _safe(text: str) -> str:
    """Leaves nothing in the text that a terminal or a job's log would obey."""
    return inert(printable(text))


def show(line: str) -> None:
    """Writes a line for people to standard output, whose encoding may lack some of its characters."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(_safe(line).encode(encoding, "replace").decode(encoding))


def say(message: str) -> None:
    """Writes to standard error, where progress and warnings go."""
    click.echo(_safe(message), err=True)


def checked_repo(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    try:
        return None if text is None else repo_name(text)
    except SpeedstatsError as error:
        raise click.BadParameter(str(error)) from error


def _settings(_context: click.Context, _option: click.Parameter, path: Path | None) -> Settings | None:
    settings = load_settings(path)
    if path:
        os.environ[CONFIG_VARIABLE] = str(settings_path(path))  # for a dashboard that the command starts
    return settings


def _api_url(_context: click.Context, _option: click.Parameter, url: str) -> str:
    try:
        parts = urlsplit(url)
        if re.fullmatch(r"https?://[^\s@?#]+", url) and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    # The address is not repeated, because it may hold a password.
    raise click.BadParameter("write it as https://HOST/api/v3, with no user name or password.")


db_option = click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=lambda _context, _option, path: database_path(path),
    help="The database file. Default: $SPEEDSTATS_DB, else data/ in a checkout or your data folder.",
)
config_option = click.option(
    "--config",
    "settings",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_settings,
    help="The settings file. Default: $SPEEDSTATS_CONFIG, else speedstats.toml in this folder.",
)
api_url_option = click.option(
    "--api-url",
    metavar="URL",
    default=GITHUB_API,
    envvar="GITHUB_API_URL",  # which Actions sets
    show_envvar=True,
    show_default=True,
    callback=_api_url,
    help="GitHub's API; for Enterprise Server, https://HOST/api/v3.",
)
