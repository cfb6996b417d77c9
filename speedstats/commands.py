"""The commands that read the database."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import wraps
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
from speedstats.answers.facts import patch_of, require_patch
from speedstats.answers.public import TABLES, TIME, table_of
from speedstats.history.cache import load_histories, load_history
from speedstats.history.frames import History, pr_patch
from speedstats.history.notes import STATUSES, notes_table, read_notes, save_note
from speedstats.outputs.digest import news, render_digest
from speedstats.outputs.export import MEDIA_TYPES, encode
from speedstats.outputs.report import render_report
from speedstats.words.escaping import to_markdown
from speedstats.words.names import label_of
from speedstats.words.quantities import listed
from speedstats.words.reasons import why_it_fails

CHECK_FAILED = 3

_OUTPUT = click.Path(dir_okay=False, path_type=Path)
_pr_option = click.option("--pr", type=PR_NUMBER, metavar="N", required=True, help="The pull request.")


@dataclass(frozen=True)
class _Asked:
    """The data that a command was pointed at. Only what it asks for is judged."""

    db: Path
    settings: Settings | None
    repo: str | None

    def history(self) -> History:
        return self._announced([load_history(self.db, self.settings, self.repo)])[0]

    def histories(self) -> list[History]:
        """That of `repo`, or else all."""
        if self.repo:
            return [self.history()]
        return self._announced(list(load_histories(self.db, self.settings).values()))

    def write(self, data: bytes, output: Path | None = None) -> None:
        if output is None or str(output) == "-":
            sys.stdout.buffer.write(data)
            sys.stdout.flush()
        elif output.resolve() == self.db:
            raise SpeedstatsError(f"{output} is the database. Choose another name for the output.")
        else:
            output.write_bytes(data)
            say(f"Wrote {output}.")

    def _announced(self, histories: list[History]) -> list[History]:
        """Says where these are not the user's own data, or not all of it."""
        if not self.db.exists():
            where = f"as there is no database at {self.db}"
            say(f"This is the bundled sample, {where}. `speedstats ingest` makes one.")
        for source in (history.source for history in histories):
            if source.origin == "simulated":
                say(f"{source.repo} is simulated data.")
            if source.complete is False:
                say(f"The history of {source.repo} is incomplete. {source.problem or ''}")
        return histories


def _reads(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that name its data, as its first argument."""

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
        command(_Asked(db, settings, repo), **options)

    return reading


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
@click.option(
    "--metric", metavar="NAME", default=TIME, show_default=True, help="Which metric's rows, or all."
)
@_reads
def export(
    asked: _Asked, table: str, file_format: str | None, output: Path | None, prs: tuple[int, ...], metric: str
) -> None:
    """Write a table as CSV, JSON or Parquet."""
    if prs and table == "drifts":
        raise click.UsageError("A drift belongs to no pull request. Leave out --pr.")
    ending = output.suffix.lower().removeprefix(".") if output else None
    file_format = file_format or (ending if ending in MEDIA_TYPES else "csv")
    if file_format == "parquet" and output is None and sys.stdout.isatty():
        raise click.UsageError("Parquet is not text. Name a file with --output.")
    chosen = asked.histories()
    repos = [history.repo for history in chosen]
    rows = notes_table(asked.db, repos) if table == "notes" else table_of(table, chosen, metric)
    others = {name for history in chosen for name in history.benchmarks["metric"]} - {TIME}
    if others and metric == TIME and table != "notes":
        say(f"These are the times alone. `--metric all` adds {listed(sorted(others))}.")
    if prs:
        rows = rows.filter(pl.col("pr").is_in(prs))
        for pr in sorted(set(prs) - set(rows["pr"])):
            say(f"There are no {table} of #{pr}.")
    asked.write(encode(rows, file_format, for_excel=not sys.stdout.isatty() or bool(output)), output)


def _hash(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is None or re.fullmatch(r"[0-9a-fA-F]{7,64}", text):
        return text and text.lower()
    raise click.BadParameter(f"{text!r} is no commit. Give at least 7 digits of its hash.")


def _patch(history: History, pr: int | None, commit: str | None) -> str:
    if pr:
        return pr_patch(pr)
    if commit:
        return patch_of(history, commit)
    raise click.UsageError("Name a pull request with --pr, or a commit with --commit.")


@click.command(cls=Command)
@click.option("--pr", type=PR_NUMBER, metavar="N", help="The pull request.")
@click.option(
    "--commit",
    metavar="SHA",
    callback=_hash,
    help="A commit of the default branch. With --pr, only the figures of this commit count.",
)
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
@_reads
def report(
    asked: _Asked, pr: int | None, commit: str | None, check: bool, strict: bool, post: bool, api_url: str
) -> None:
    """Print the verdict on a pull request or a commit, as Markdown."""
    if post and not pr:
        raise click.UsageError("--post writes a comment on a pull request. Name it with --pr.")
    history = asked.history()
    if post and label_of(history):
        raise SpeedstatsError(f"{label_of(history)} is never posted. Run `speedstats ingest` first.")
    patch = _patch(history, pr, commit)
    verdict, note = assess(history, patch, commit), read_notes(asked.db, history.repo).get(patch)
    markdown = render_report(history, verdict, note, asked.settings)
    asked.write(markdown.encode())
    if post and pr:
        from ingest.github.posting import post_report

        say(f"Comment on #{pr}: {post_report(history.repo, pr, markdown, api_url)}.")
    if (check or strict) and (why := failure(verdict, note, strict=strict)):
        say(f"{patch} fails the check: {why_it_fails(verdict, why)}.")
        sys.exit(CHECK_FAILED)


@click.command(cls=Command)
@_pr_option
@click.option(
    "--status", type=click.Choice(STATUSES), required=True, help="With expected or not real, --check passes."
)
@click.option("--text", help="The note. Default: keep the one that is there.")
@_reads
def note(asked: _Asked, pr: int, status: str, text: str | None) -> None:
    """Set a pull request's status and note."""
    history = asked.history()
    require_patch(history, pr_patch(pr))
    save_note(asked.db, history.repo, pr_patch(pr), status, text)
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
@_reads
def digest(asked: _Asked, since: datetime, webhook: str | None) -> None:
    """Print the news: changes, slower PRs and health problems."""
    for history in asked.histories():
        items = news(history, read_notes(asked.db, history.repo), since, asked.settings)
        markdown = render_digest(history, items, since, escape=to_markdown, bold="**{}**", link="[Open]({})")
        asked.write(markdown.encode())
        if webhook is not None:
            from speedstats.outputs.webhook import deliver

            say(f"Sent {counted(deliver(asked.db, webhook, history, items, since), 'new item')}.")


@click.command(cls=Command)
@click.option("--output", type=_OUTPUT, metavar="FILE.html", required=True, help="The file to write.")
@_reads
def snapshot(asked: _Asked, output: Path) -> None:
    """Write the overview, trends and changes as one HTML file."""
    from speedstats.outputs.snapshot import render_snapshot

    history = asked.history()
    asked.write(render_snapshot(history, read_notes(asked.db, history.repo)).encode(), output)


COMMANDS = (export, report, note, digest, snapshot)
