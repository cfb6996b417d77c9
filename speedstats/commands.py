"""The commands that read the database."""

import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
import polars as pl

from ingest.errors import SpeedstatsError
from ingest.jobs.options import (
    PR_NUMBER,
    Command,
    api_url_option,
    checked_repo,
    config_option,
    db_option,
    say,
)
from ingest.settings import Settings
from ingest.text import counted
from speedstats.answers.assessment import assess, failure
from speedstats.answers.facts import require_patch
from speedstats.answers.public import TABLES, table_of
from speedstats.history.cache import load_histories, load_history
from speedstats.history.frames import History, pr_patch
from speedstats.history.notes import STATUSES, notes_table, read_notes, save_note
from speedstats.outputs.digest import news, render_digest
from speedstats.outputs.export import MEDIA_TYPES, encode
from speedstats.outputs.report import render_report
from speedstats.words.escaping import to_markdown
from speedstats.words.names import label_of
from speedstats.words.reasons import why_it_fails

CHECK_FAILED = 3

_OUTPUT = click.Path(dir_okay=False, path_type=Path)
_repo_option = click.option(
    "--repo",
    metavar="OWNER/REPO",
    callback=checked_repo,
    help="Which repository, if the database has several.",
)


@click.command(cls=Command)
@click.argument("table", type=click.Choice([*TABLES, "notes"]))
@click.option(
    "--format",
    "file_format",
    type=click.Choice(list(MEDIA_TYPES)),
    help="Default: by the name of the output, else csv.",
)
@click.option("--output", type=_OUTPUT, help="The file to write. Default: standard output.")
@click.option(
    "--pr", "prs", type=PR_NUMBER, metavar="N", multiple=True, help="Only this pull request; repeatable."
)
@_repo_option
@db_option
@config_option
def export(
    table: str,
    file_format: str | None,
    output: Path | None,
    prs: tuple[int, ...],
    repo: str | None,
    db: Path,
    settings: Settings | None,
) -> None:
    """Write a table as CSV, JSON or Parquet."""
    ending = output.suffix.lower().removeprefix(".") if output else None
    file_format = file_format or (ending if ending in MEDIA_TYPES else "csv")
    if file_format == "parquet" and output is None and sys.stdout.isatty():
        raise click.UsageError("Parquet is not text. Name a file with --output.")
    chosen = _histories(db, settings, repo)
    rows = (
        notes_table(db, [history.repo for history in chosen]) if table == "notes" else table_of(table, chosen)
    )
    if prs:
        rows = rows.filter(pl.col("pr").is_in(prs))
        for pr in sorted(set(prs) - set(rows["pr"])):
            say(f"There are no {table} of #{pr}.")
    _write(encode(rows, file_format, for_excel=not sys.stdout.isatty() or bool(output)), output, db)


@click.command(cls=Command)
@click.option("--pr", type=PR_NUMBER, metavar="N", required=True, help="The pull request.")
@click.option(
    "--check",
    is_flag=True,
    help=f"Exit {CHECK_FAILED} if it is slower as it stands and not marked as expected.",
)
@click.option(
    "--strict",
    is_flag=True,
    help="Like --check, and also fail on run again, missing benchmarks and no result.",
)
@click.option("--post", is_flag=True, help="Keep this report in one comment on the pull request.")
@api_url_option
@_repo_option
@db_option
@config_option
def report(
    pr: int,
    check: bool,
    strict: bool,
    post: bool,
    api_url: str,
    repo: str | None,
    db: Path,
    settings: Settings | None,
) -> None:
    """Print a pull request's verdict as Markdown."""
    history = _history(db, settings, repo)
    if post and label_of(history):
        raise SpeedstatsError(f"{label_of(history)} is never posted. Run `speedstats ingest` first.")
    verdict, note = assess(history, pr_patch(pr)), read_notes(db, history.repo).get(pr_patch(pr))
    markdown = render_report(history, verdict, note, settings)
    _write(markdown.encode(), None, db)
    if post:
        from ingest.github.posting import post_report

        say(f"Comment on #{pr}: {post_report(history.repo, pr, markdown, api_url)}.")
    if (check or strict) and (why := failure(verdict, note, strict=strict)):
        say(f"#{pr} fails the check: {why_it_fails(verdict, why)}.")
        sys.exit(CHECK_FAILED)


@click.command(cls=Command)
@click.option("--pr", type=PR_NUMBER, metavar="N", required=True, help="The pull request.")
@click.option(
    "--status", type=click.Choice(STATUSES), required=True, help="With expected or not real, --check passes."
)
@click.option("--text", help="The note. Default: keep the one that is there.")
@_repo_option
@db_option
@config_option
def note(
    pr: int, status: str, text: str | None, repo: str | None, db: Path, settings: Settings | None
) -> None:
    """Set a pull request's status and note."""
    history = _history(db, settings, repo)
    require_patch(history, pr_patch(pr))
    save_note(db, history.repo, pr_patch(pr), status, text)
    say(f"#{pr} is marked {status}.")


def _since(_context: click.Context, _option: click.Parameter, text: str) -> datetime:
    try:
        if found := re.fullmatch(r"(\d+)([hdw])", text.strip().lower()):
            return datetime.now(UTC) - int(found[1]) * timedelta(hours={"h": 1, "d": 24, "w": 168}[found[2]])
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError) as error:
        raise click.BadParameter(
            f"{text!r} is no period. Write 12h, 7d, 2w, or a date such as 2023-01-31."
        ) from error
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@click.command(cls=Command)
@click.option(
    "--since",
    metavar="PERIOD",
    default="7d",
    show_default=True,
    callback=_since,
    help="12h, 7d, 2w, or a date.",
)
@click.option(
    "--webhook", metavar="URL", help="Send what was not sent before to this Slack-compatible address."
)
@_repo_option
@db_option
@config_option
def digest(
    since: datetime, webhook: str | None, repo: str | None, db: Path, settings: Settings | None
) -> None:
    """Print the news: changes, slower PRs and health problems."""
    for history in _histories(db, settings, repo):
        items = news(
            history, read_notes(db, history.repo), since, settings.dashboard_url if settings else None
        )
        _write(
            render_digest(
                history, items, since, escape=to_markdown, bold="**{}**", link="[Open]({})"
            ).encode(),
            None,
            db,
        )
        if webhook is not None:
            from speedstats.outputs.webhook import deliver

            say(f"Sent {counted(deliver(db, webhook, history, items, since), 'new item')}.")


@click.command(cls=Command)
@click.option("--output", type=_OUTPUT, metavar="FILE.html", required=True, help="The file to write.")
@_repo_option
@db_option
@config_option
def snapshot(output: Path, repo: str | None, db: Path, settings: Settings | None) -> None:
    """Write the overview, trends and changes as one HTML file."""
    from speedstats.outputs.snapshot import render_snapshot

    history = _history(db, settings, repo)
    _write(render_snapshot(history, read_notes(db, history.repo)).encode(), output, db)


def _history(db: Path, settings: Settings | None, repo: str | None) -> History:
    return _announced(db, [load_history(db, settings, repo)])[0]


def _histories(db: Path, settings: Settings | None, repo: str | None) -> list[History]:
    """That of `repo`, or else all."""
    return (
        [_history(db, settings, repo)] if repo else _announced(db, [*load_histories(db, settings).values()])
    )


def _announced(db: Path, histories: list[History]) -> list[History]:
    """Says where these are not the user's own data, or not all of it."""
    if not db.exists():
        say(f"This is the bundled sample, as there is no database at {db}. `speedstats ingest` makes one.")
    for history in histories:
        source = history.source
        if source.origin == "simulated":
            say(f"{history.repo} is simulated data.")
        if source.complete is False:
            say(f"The history of {history.repo} is incomplete. {source.problem or ''}")
    return histories


def _write(data: bytes, output: Path | None, db: Path) -> None:
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    elif output.resolve() == db:
        raise SpeedstatsError(f"{output} is the database. Choose another name for the output.")
    else:
        output.write_bytes(data)
        say(f"Wrote {output}.")


COMMANDS = (export, report, note, digest, snapshot)
