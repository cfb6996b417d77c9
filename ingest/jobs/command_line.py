"""The commands that get data in. Each imports its machinery when it runs, so that `--help` is quick."""

import signal
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from ingest.errors import SpeedstatsError
from ingest.jobs.options import (
    PR_NUMBER,
    Command,
    api_url_option,
    checked_repo,
    config_option,
    db_option,
    say,
    show,
)
from ingest.model import Comment, ResultFile
from ingest.progress import no_progress, progress_line
from ingest.settings import Settings
from ingest.text import counted

_LISTED = 20  # of the imports and the warnings
_NO_TOKEN = (
    "There is no token, so GitHub allows 60 requests an hour, or about 6,000 comments. The job waits for "
    "each new hour, and keeps what it has if you stop it. To be quicker, set GH_TOKEN or run `gh auth login`."
)


def _date(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise click.BadParameter(f"{text!r} is not a date. Write it as 2023-01-31.") from error
    return max(moment, datetime.fromtimestamp(0, UTC))


def _heed_ctrl_c() -> None:
    """Undoes the effect of importing Polars, which makes a wait for standard input deaf to Ctrl-C."""
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))


_pr_option = partial(click.option, "--pr", type=PR_NUMBER, metavar="N")
_repo_option = partial(click.option, "--repo", metavar="OWNER/REPO", callback=checked_repo)


@click.command(cls=Command)
@click.argument("repo", metavar="[OWNER/REPO]", required=False, callback=checked_repo)
@_pr_option("prs", multiple=True, help="Only this pull request; repeatable.")
@click.option("--since", metavar="DATE", callback=_date, help="Only what changed since this date (UTC).")
@click.option("--full", is_flag=True, help="Read everything again, and retire comments that were deleted.")
@click.option("--no-wait", is_flag=True, help="Stop at a rate limit or a failed request, and do not wait.")
@api_url_option
@db_option
@config_option
def ingest(
    repo: str | None, no_wait: bool, api_url: str, db: Path, settings: Settings | None, **what: Any
) -> None:
    """Fetch what is new on GitHub.

    The repository defaults to that of the settings, else the database's only one, else Oneflow-Inc/oneflow.
    The token comes from GH_TOKEN, GITHUB_TOKEN or `gh auth token`.
    """
    from ingest.github.client import connect
    from ingest.jobs.explaining import survey
    from ingest.jobs.fetching import PAUSED, Request, fetch
    from ingest.store.repos import default_repo
    from ingest.store.writer import writing

    if what["prs"] and what["since"]:
        raise click.UsageError("--pr fetches whole pull requests, so it does not go with --since.")
    # A scheduler stops a job with SIGTERM, which should keep as much as Ctrl-C does.
    usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    context = click.get_current_context()
    context.call_on_close(lambda: signal.signal(signal.SIGTERM, usual_handler))
    if meanwhile := context.obj:  # what the calling program does with the database during a fetch
        context.with_resource(meanwhile(db))
    with connect(api_url, patient=not no_wait) as hub, writing(db, settings, progress=hub.progress) as writer:
        writer.catch_up()
        before, asked = writer.totals, repo or default_repo(writer.repos.values(), writer.parser.settings)
        say(f"Fetching {asked} into {db}" + ("" if hub.token else f"\n{_NO_TOKEN}"))
        fetched = fetch(hub, writer, Request(asked, **what))
    if fetched.repo.casefold() != asked.casefold():
        say(f"{asked} is now called {fetched.repo}, and is stored under that name.")
    say(f"Fetched {fetched.repo} in {counted(hub.requests, 'request')}: {writer.totals.news_since(before)}.")
    for line in fetched.remarks + ([] if before.runs else survey(db, settings, fetched.repo)):
        say(line)
    if fetched.paused:
        raise SpeedstatsError(f"The history is incomplete. {PAUSED}")
    if writer.totals.warnings > before.warnings:
        say("Some lines could not be read. `speedstats status` lists them.")
    if not writer.totals.runs:
        say("No comment holds results. For a bot with its own layout, declare a [[format]] in the settings.")


@click.command("import", cls=Command)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@_repo_option(help="Overrides what the files say.")
@_pr_option(help="The pull request; overrides what the files say.")
@click.option("--commit", metavar="REV", help="The commit that was measured, if the file does not say.")
@click.option("--date", metavar="WHEN", callback=_date, help="When it ran (UTC), if the file does not say.")
@click.option("--runner", metavar="NAME", help="The machine that measured it, in place of a host's name.")
@db_option
@config_option
def import_(paths: tuple[str, ...], db: Path, settings: Settings | None, **given: Any) -> None:
    """Read result files, saved pages, pasted text and GitHub's JSON.

    A PATH is a file (gzip too), a folder, a glob, or - for standard input. Results are a run of the pull
    request given by --pr, and otherwise of their commit. In a clone, git fills in what they leave out.
    """
    from ingest.files.sources import sources
    from ingest.jobs.importing import import_sources
    from ingest.jobs.placing import checked

    _heed_ctrl_c()
    found = sources(paths, lambda message: say(f"Warning: {message}"))
    with progress_line() as progress:
        result = import_sources(db, settings, found, checked(**given, overrides=True), progress)
    for warning in result.warnings:
        say(f"Warning: {warning}")
    for error in result.errors:
        say(f"Error: {error}")
    say(result.summary)
    if result.errors:
        raise click.exceptions.Exit(1)


@click.command(cls=Command)
@click.option("--all", "every", is_flag=True, help=f"List every warning and import, not the last {_LISTED}.")
@click.option("--verify", is_flag=True, help="Spot-check what was fetched against GitHub's own counts.")
@api_url_option
@db_option
@config_option
def status(every: bool, verify: bool, api_url: str, db: Path, settings: Settings | None) -> None:
    """Show what is stored, how fresh it is, and the warnings."""
    from ingest.jobs.status import describe, spot_check

    for line in describe(db, settings, None if every else _LISTED):
        show(line)
    for line in spot_check(db, api_url) if verify else ():
        show(line)


@click.command("try", cls=Command)
@click.argument("path", metavar="[FILE]", required=False)
@_pr_option(help="Use this pull request's comments in place of a file.")
@_repo_option(help="The repository of --pr.")
@api_url_option
@db_option
@config_option
def try_(
    path: str | None, pr: int | None, repo: str | None, api_url: str, db: Path, settings: Settings | None
) -> None:
    """Show what the formats read from a comment, storing nothing.

    FILE is anything that `import` reads. With --pr, the comments come from the database if it has them, and
    otherwise from GitHub. The exit status is 1 if no comment is a run.
    """
    from ingest.files.sources import sources
    from ingest.formats.parsing import Parser
    from ingest.jobs.explaining import explain, is_run
    from ingest.jobs.fetching import comments_of
    from ingest.jobs.importing import read_files
    from ingest.store.queries import settings_in_force

    parser, problems = Parser(settings_in_force(db, settings)), list[str]()
    records: list[Comment | ResultFile] = []
    if pr is not None and path is None:
        records += comments_of(db, parser.settings, repo, pr, api_url)
    elif path is not None and pr is None:
        for source, contents in read_files(list(sources([path], say)), parser, None, problems, no_progress):
            records += [*contents.comments, *contents.results]
            problems += [f"{source.name}: {warning}" for warning in contents.warnings]
    else:
        raise click.UsageError("Give either a FILE or --pr N.")
    if problems and not records:
        raise SpeedstatsError("\n".join(problems))
    for problem in problems:
        say(f"Warning: {problem}")
    show("\n".join(explain(records, parser)))
    if not any(is_run(each, parser) for each in records):
        raise SpeedstatsError("No comment is a run. Check `authors`, `marker` and the format's other keys.")


@click.command(cls=Command)
@click.option("--import", "import_id", type=int, metavar="ID", help="An import, as `status` numbers it.")
@_pr_option(help="All that is filed under this pull request.")
@click.option("--commit", metavar="REV", help="The runs that measured this commit.")
@_repo_option(help="A whole repository, or that of --pr or --commit.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@db_option
@config_option
def forget(yes: bool, db: Path, settings: Settings | None, **what: Any) -> None:
    """Remove what was filed wrongly, after saying what will go.

    What another import brought too stays, and so do your notes.
    """
    from ingest.jobs import forgetting

    def run(preview: bool) -> str:
        with progress_line() as progress:
            return forgetting.forget(db, settings, **what, preview=preview, progress=progress)

    named = {name for name, value in what.items() if value not in (None, "")}
    if named not in ({"import_id"}, {"repo"}, {"pr"}, {"commit"}, {"repo", "pr"}, {"repo", "commit"}):
        raise click.UsageError("Give one of --import, --pr, --commit or --repo. `status` lists the imports.")
    if not yes:
        _heed_ctrl_c()
        say(run(preview=True))
        if not (sys.stdin and sys.stdin.isatty() and click.confirm("Go on?", err=True)):
            raise SpeedstatsError("Nothing was removed. To remove it without being asked, add --yes.")
    say(run(preview=False))


COMMANDS = (ingest, import_, status, forget, try_)
