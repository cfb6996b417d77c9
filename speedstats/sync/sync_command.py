"""The `sync` command."""

from pathlib import Path

import click

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.jobs.options import Command, checked_repo, config_option, db_option, say
from ingest.settings import Settings
from speedstats.sync.exchange import exchanging


@click.command(cls=Command)
@click.argument("remote", default="origin")
@click.option(
    "--repo",
    metavar="OWNER/REPO",
    callback=checked_repo,
    help="The repository to start sharing, if the remote's address names another.",
)
@db_option
@config_option
def sync(remote: str, repo: str | None, db: Path, settings: Settings | None) -> None:
    """Exchange results and notes with the branch speedstats-data of a git remote.

    REMOTE is a remote of this clone, by default origin, or a URL. Comments are never sent.
    """
    url = git.ask("config", "--get", f"remote.{remote}.url") or remote
    if url == remote and ":" not in remote and not Path(remote).exists():
        raise SpeedstatsError(
            f"There is no remote {remote!r} here. Run this in a clone, or give the remote's URL."
        )
    with exchanging(db, settings, remote) as exchange:
        received = exchange.receive()
        say(f"Received {received} from {exchange.branch.name}.")
        # One database may hold several projects, and each has a remote of its own.
        only = exchange.repos[0].repo if len(exchange.repos) == 1 else None
        sent = exchange.send(repo or (settings and settings.repo) or git.repo_at(url) or only)
        say(f"Sent {sent}.")
    for other in sent.other_repos:
        say(f"The results of {other} were not sent. To share them here, add --repo {other}.")
    if problems := received.problems + sent.problems:
        raise SpeedstatsError("\n".join(problems))
