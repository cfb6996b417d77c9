"""The commands that read the database."""

import os
import re
import stat
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial, wraps
from pathlib import Path
from typing import TextIO
from urllib.parse import parse_qs

import click
import polars as pl
from click.core import ParameterSource

from ingest import git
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
from ingest.model import COMMIT_HASH
from ingest.settings import Settings
from ingest.text import counted, inert
from ingest.whole_files import write_whole
from speedstats.answers.assessment import assess, failure
from speedstats.answers.facts import patch_of
from speedstats.answers.findings import findings, gist, note_of, set_status
from speedstats.answers.names import label_of, named
from speedstats.answers.public import MEDIA_TYPES, TABLES, TIME, encode, table_of
from speedstats.answers.quantities import capitalised, listed
from speedstats.answers.statuses import SAMPLE_NOTES
from speedstats.answers.two_points import compare, compare_table, point
from speedstats.history.cache import load_histories, load_history
from speedstats.history.frames import History, pr_patch
from speedstats.history.notes import KEYED_KINDS, STATUSES, Note, note_key, notes_table, read_notes, split_key
from speedstats.outputs.digest import deliver, news, render_digest
from speedstats.outputs.markdown import markdown_link, to_markdown
from speedstats.outputs.overview import render_comparison
from speedstats.outputs.report import render_report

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


CHECK_FAILED = 3


@click.command(cls=Command)
@click.argument("table", type=click.Choice([*TABLES, "notes"]))
@click.option(
    "--format",
    "file_format",
    type=click.Choice(list(MEDIA_TYPES)),
    help="Default: by the name of the output, else csv.",
)
@click.option("--output", type=OUTPUT, help="The file to write. Default: standard output.")
@click.option(
    "--pr", "prs", type=PR_NUMBER, metavar="N", multiple=True, help="Only this pull request; repeatable."
)
@click.option(
    "--metric", metavar="NAME", default=TIME, show_default=True, help="Which metric's rows, or all."
)
@reads
def export(
    asked: Asked, table: str, file_format: str | None, output: Path | None, prs: tuple[int, ...], metric: str
) -> None:
    """Write a table as CSV, JSON or Parquet."""
    if prs and table == "drifts":
        raise click.UsageError("A drift belongs to no pull request. Leave out --pr.")
    ending = output.suffix.lower().removeprefix(".") if output else None
    file_format = file_format or (ending if ending in MEDIA_TYPES else "csv")
    if file_format == "parquet" and output is None and sys.stdout.isatty():
        raise click.UsageError("Parquet is not text. Name a file with --output.")
    chosen = asked.histories()
    sources = [history.source for history in chosen]
    rows = notes_table(asked.db, sources) if table == "notes" else table_of(table, chosen, metric)
    others = {name for history in chosen for name in history.benchmarks["metric"]} - {TIME}
    if others and metric == TIME and table != "notes":
        say(f"These are the times alone. `--metric all` adds {listed(sorted(others))}.")
    if prs:
        rows = rows.filter(pl.col("pr").is_in(prs))
        for pr in sorted(set(prs) - set(rows["pr"])):
            say(f"There are no {table} of #{pr}.")
    asked.write(encode(rows, file_format, for_excel=not sys.stdout.isatty() or bool(output)), output)


@click.command(cls=Command)
@pr_option
@commit_option("A commit of the default branch. With --pr, only the figures of this commit count.")
@click.option(
    "--check",
    is_flag=True,
    help=f"Exit {CHECK_FAILED} if it is slower and not marked as expected.",
)
@click.option(
    "--strict",
    is_flag=True,
    help="Like --check, and also fail on run again, missing benchmarks and no result.",
)
@click.option("--post", is_flag=True, help="Keep this report in one comment on the pull request.")
@api_url_option
@reads
def report(
    asked: Asked, pr: int | None, commit: str | None, check: bool, strict: bool, post: bool, api_url: str
) -> None:
    """Print the verdict on a pull request or a commit, as Markdown."""
    if post and not pr:
        raise click.UsageError("--post writes a comment on a pull request. Name it with --pr.")
    if post:
        asked.refuse_sample("is never posted")
    if (check or strict) and asked.names_db:
        asked.refuse_sample("is not yours to check")
    history = asked.history()
    if post and label_of(history):
        raise SpeedstatsError(f"{label_of(history)} is never posted. Run `speedstats ingest` first.")
    patch = chosen_patch(history, pr, commit)
    verdict, note = (
        assess(history, patch, commit),
        note_of(history, read_notes(asked.db, history.source), patch),
    )
    markdown = render_report(verdict, note, asked.settings)
    asked.write(markdown.encode())
    if post and pr:
        from ingest.github.posting import post_report

        say(f"Comment on #{pr}: {post_report(history.repo, pr, markdown, api_url)}.")
    if check or strict:
        if why := failure(verdict, note, strict=strict):
            say(f"{capitalised(named(patch))} fails the check: {why}.")
            sys.exit(CHECK_FAILED)
        asked.refuse_sample("never passes a check")
        if why := failure(verdict, note, strict=True):
            say(f"Warning: it passes, but {why}. With --strict that fails.")


@click.command("compare", cls=Command)
@click.argument("start", metavar="FROM")
@click.argument("end", metavar="[TO]", required=False)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["markdown", "csv", "json"]),
    default="markdown",
    show_default=True,
    help="Markdown is for release notes.",
)
@reads
def compare_points(asked: Asked, start: str, end: str | None, file_format: str) -> None:
    """Compare the default branch at two points.

    A point is a date such as 2023-01-31, a pull request's number, a commit, a release's tag, or in a
    clone any revision. Without TO, it is the latest commit.
    """
    history = asked.history()
    comparison = compare(history, _point(history, start), end and _point(history, end))
    if file_format == "markdown":
        asked.write(render_comparison(comparison).encode())
    else:
        asked.write(encode(compare_table(comparison), file_format, for_excel=not sys.stdout.isatty()))


def _point(history: History, text: str) -> str:
    """Leave a point that the history knows as it is, and ask the clone about any other."""
    try:
        point(history, text)
    except SpeedstatsError:
        if text.isdecimal() or not (commit := git.resolve(text)):
            raise
        return commit
    return text


@click.command(cls=Command)
@pr_option
@commit_option("Or a commit of the default branch.")
@click.option(
    "--status", type=click.Choice(STATUSES), required=True, help="With expected or not real, --check passes."
)
@click.option("--text", help="The note. Default: keep the one that is there.")
@click.option(
    "--kind",
    type=click.Choice(KEYED_KINDS),
    help="Mark the gradual change, improvement or runner change there, and not its own verdict.",
)
@reads
def note(
    asked: Asked, pr: int | None, commit: str | None, status: str, text: str | None, kind: str | None
) -> None:
    """Set the status and note of a pull request, a commit or another finding."""
    if asked.names_db:
        asked.refuse_sample("is not where this note belongs")
    history = asked.history()
    patch, notes = chosen_patch(history, pr, commit), read_notes(asked.db, history.source)
    earlier = _note_on(history, notes, patch, kind) if kind else note_of(history, notes, patch)
    set_status(asked.db, history, earlier.key, status, earlier.note if text is None else text)
    subject = f"The {kind} at {named(patch)}" if kind else capitalised(named(patch))
    say(f"{subject} is marked {status}.")
    if not history.patch(patch):
        say(f"Warning: nothing of {patch} is stored here. The status covers its runs up to now.")
    if history.source.origin == "sample":
        say(SAMPLE_NOTES)


def _note_on(history: History, notes: dict[str, Note], patch: str, kind: str) -> Note:
    """Find the note of the one finding of a kind that goes by a patch, or else spans it."""
    spanning = [f for f in findings(history, notes) if f.kind == kind and patch in f.candidates]
    found = [finding for finding in spanning if finding.key == note_key(patch, kind)] or spanning
    if len(found) == 1:
        return found[0].note
    if not found:
        raise SpeedstatsError(f"There is no {kind} at {named(patch)}. The Regressions page lists them.")
    choices = (f"{split_key(finding.key)[0]}: {gist(history, finding)}" for finding in found)
    raise SpeedstatsError("\n".join([f"Several findings span {named(patch)}. Name one of these:", *choices]))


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
@reads
def digest(asked: Asked, since: datetime, webhook: str | None) -> None:
    """Print the news: changes, slower pull requests and problems with the benchmarks."""
    if webhook is not None:
        asked.refuse_sample("is never sent")
    for history in asked.histories():
        items = news(history, read_notes(asked.db, history.source), since, asked.settings)
        markdown = render_digest(
            history, items, since, escape=to_markdown, bold="**{}**", link=partial(markdown_link, "Open")
        )
        asked.write(markdown.encode())
        if webhook is not None:
            say(f"Sent {counted(deliver(asked.db, webhook, history, items, since), 'new item')}.")


@click.command(cls=Command)
@click.option("--output", type=OUTPUT, metavar="FILE.html", required=True, help="The file to write.")
@click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="NAME=VALUE",
    help="As in the dashboard's addresses, such as mode=DDP. Repeat it, or give a whole address.",
)
@reads
def snapshot(asked: Asked, output: Path, filters: tuple[str, ...]) -> None:
    """Write the overview, trends and changes as one HTML file."""
    from speedstats.outputs.snapshot import render_snapshot

    query = parse_qs("&".join(text.rpartition("?")[2] for text in filters))
    if filters and not query:
        raise click.BadParameter("write it as NAME=VALUE, such as mode=DDP.", param_hint="--filter")
    history = replace(asked, repo=asked.repo or query.get("repo", [None])[0]).history()
    asked.write(render_snapshot(history, read_notes(asked.db, history.source), query).encode(), output)
