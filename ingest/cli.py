"""The commands that get data in. Each imports its machinery when it runs, so that `--help` is quick."""

from pathlib import Path

import click

from ingest.options import PR_NUMBER, Command, checked_repo, config_option, db_option, say
from ingest.settings import Settings


@click.command("import", cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--repo", metavar="OWNER/REPO", callback=checked_repo, help="Overrides what the files say.")
@click.option("--pr", type=PR_NUMBER, metavar="N", help="The pull request; overrides what the files say.")
@db_option
@config_option
def import_(
    paths: tuple[str, ...], repo: str | None, pr: int | None, db: Path, settings: Settings | None
) -> None:
    """Read saved pages, pasted text and GitHub's JSON.

    A PATH is a file (gzip too), a folder, a glob, or - for standard input.
    """
    from ingest.files.sources import sources
    from ingest.importing import import_sources

    found = sources(paths, lambda message: say(f"Warning: {message}"))
    result = import_sources(db, settings, found, repo=repo, pr=pr)
    for warning in result.warnings:
        say(f"Warning: {warning}")
    for error in result.errors:
        say(f"Error: {error}")
    say(result.summary)
    if result.errors:
        raise click.exceptions.Exit(1)


COMMANDS = (import_,)
