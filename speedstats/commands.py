"""The commands that read the database: export, report, compare, note, digest and snapshot."""

import os
import re
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial, wraps
from pathlib import Path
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
from speedstats.answers.findings import findings, note_of, set_status
from speedstats.answers.names import label_of, named
from speedstats.answers.public import MEDIA_TYPES, TABLES, encode, table_of
from speedstats.answers.quantities import capitalised, listed
from speedstats.answers.statuses import SAMPLE_NOTES
from speedstats.answers.two_points import compare, compare_table, point
from speedstats.history.cache import load_histories, load_history
from speedstats.history.frames import History, pr_patch
from speedstats.history.notes import KEYED_KINDS, STATUSES, Note, note_key, notes_table, read_notes, split_key
from speedstats.outputs.digest import deliver, news, render_digest
from speedstats.outputs.overview import render_comparison
from speedstats.outputs.report import render_report

CHECK_FAILED = 3

_FILE = click.Path(dir_okay=False, path_type=Path)
_OUR_FILES = ("", ".notes.json", ".sample-notes.json", ".sent.json", ".lock", ".wal")  # after the database


@dataclass(frozen=True)
class _Database:
    """The data that a command was pointed at."""

    path: Path
    settings: Settings | None
    repo: str | None

    def history(self) -> History:
        return self._announced(load_history(self.path, self.settings, self.repo))

    def histories(self) -> list[History]:
        """Load the history of `repo`, or else all."""
        if self.repo:
            return [self.history()]
        return [self._announced(history) for history in load_histories(self.path, self.settings).values()]

    def _announced(self, history: History) -> History:
        """Say so if a history is not the user's own data, or not all of it."""
        if not self.path.exists():
            say(f"This is the bundled sample, as {self.path} does not exist. `speedstats ingest` makes it.")
        if history.source.origin == "simulated":
            say(f"{history.repo} is simulated data.")
        if history.source.complete is False:
            say(f"The history of {history.repo} is incomplete. {history.source.problem or ''}")
        return history

    def refuse_sample(self, why: str, *, only_if_named: bool = False) -> None:
        """Stop if the database does not exist; with `only_if_named`, only if --db named it."""
        is_named = click.get_current_context().get_parameter_source("db") == ParameterSource.COMMANDLINE
        if not self.path.exists() and (is_named or not only_if_named):
            problem = f"There is no database at {self.path}, and the bundled sample {why}."
            raise SpeedstatsError(f"{problem} Check the path, or run `speedstats ingest`.")

    def write(self, data: bytes, output: Path | None) -> None:
        """Write to standard output, or to any file but the database's own."""
        if output is None or str(output) == "-":
            _print(data)
            return
        for ending in _OUR_FILES:
            ours = Path(f"{self.path}{ending}")
            is_linked = output.exists() and ours.exists() and output.samefile(ours)
            if is_linked or os.path.realpath(output) == str(ours):
                what = "belongs to" if ending else "is"
                raise SpeedstatsError(f"{output} {what} the database. Choose another name for the output.")
        write_whole(output, data)
        say(f"Wrote {output}.")


def _print(data: bytes) -> None:
    """Write to standard output.

    Text may end up in the log of GitHub Actions, so anything that Actions would obey as a command is broken
    up. Parquet, and output that is redirected to a file, are written unchanged.
    """
    is_file = False
    with suppress(OSError):
        is_file = stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    is_parquet = data.startswith(b"PAR1")
    if not is_file and not is_parquet:
        data = inert(data.decode()).encode()
    rest = memoryview(data)
    while rest:  # if the output is unbuffered, one write may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.flush()


def _reads(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that name its data, and pass them as its first argument."""

    @click.option("--repo", metavar="OWNER/REPO", callback=checked_repo, help="Which, if there are several.")
    @db_option
    @config_option
    @wraps(command)
    def reading(db: Path, settings: Settings | None, repo: str | None, **options: object) -> None:
        command(_Database(db, settings, repo), **options)

    return reading


def _hash(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is None or COMMIT_HASH.fullmatch(text.lower()):
        return text and text.lower()
    if commit := git.resolve(text):
        return commit
    advice = "Give at least 7 digits of its hash, or in a clone a revision such as HEAD."
    raise click.BadParameter(f"{text!r} is no commit. {advice}")


_pr_option = partial(click.option, "--pr", type=PR_NUMBER, metavar="N")
_commit_option = partial(click.option, "--commit", metavar="REV", callback=_hash)
_format_option = partial(click.option, "--format", "file_format")


def _chosen_patch(history: History, pr: int | None, commit: str | None) -> str:
    if pr:
        return pr_patch(pr)
    if commit:
        return patch_of(history, commit)
    raise click.UsageError("Name a pull request with --pr, or a commit with --commit.")


@click.command(cls=Command)
@click.argument("table", type=click.Choice([*TABLES, "notes"]))
@_format_option(type=click.Choice(list(MEDIA_TYPES)), help="Default: by the name of the output, else csv.")
@click.option("--output", type=_FILE, help="The file to write. Default: standard output.")
@_pr_option("prs", multiple=True, help="Only this pull request; repeatable.")
@click.option("--metric", metavar="NAME", default="time", help="Which metric's rows, or all. Default: time.")
@_reads
def export(
    db: _Database, table: str, file_format: str | None, output: Path | None, prs: tuple[int, ...], metric: str
) -> None:
    """Write a table as CSV, JSON or Parquet."""
    if prs and table == "drifts":
        raise click.UsageError("A drift belongs to no pull request. Leave out --pr.")
    ending = output.suffix.lower().removeprefix(".") if output else None
    file_format = file_format or (ending if ending in MEDIA_TYPES else "csv")
    to_terminal = output is None and sys.stdout.isatty()
    if file_format == "parquet" and to_terminal:
        raise click.UsageError("Parquet is not text. Name a file with --output.")
    histories = db.histories()
    sources = [history.source for history in histories]
    rows = notes_table(db.path, sources) if table == "notes" else table_of(table, histories, metric)
    others = {name for history in histories for name in history.benchmarks["metric"]} - {"time"}
    if others and metric == "time" and table != "notes":
        say(f"These are the times alone. `--metric all` adds {listed(sorted(others))}.")
    if prs:
        rows = rows.filter(pl.col("pr").is_in(prs))
        for pr in sorted(set(prs) - set(rows["pr"])):
            say(f"There are no {table} of #{pr}.")
    db.write(encode(rows, file_format, for_excel=not to_terminal), output)


@click.command(cls=Command)
@_pr_option(help="The pull request.")
@_commit_option(help="A commit of the default branch. With --pr, only the figures of this commit count.")
@click.option("--check", is_flag=True, help=f"Exit {CHECK_FAILED} if it is slower and not marked expected.")
@click.option("--strict", is_flag=True, help="As --check; also fail on run again, or on missing results.")
@click.option("--post", is_flag=True, help="Keep this report in one comment on the pull request.")
@api_url_option
@_reads
def report(
    db: _Database, pr: int | None, commit: str | None, check: bool, strict: bool, post: bool, api_url: str
) -> None:
    """Print the verdict on a pull request or a commit, as Markdown."""
    if post and not pr:
        raise click.UsageError("--post writes a comment on a pull request. Name it with --pr.")
    if check or strict:
        db.refuse_sample("is not yours to check", only_if_named=True)
    history = db.history()
    if post and label_of(history):
        raise SpeedstatsError(f"{label_of(history)} is never posted. Run `speedstats ingest` first.")
    patch = _chosen_patch(history, pr, commit)
    verdict = assess(history, patch, commit)
    note = note_of(history, read_notes(db.path, history.source), patch)
    markdown = render_report(verdict, note, db.settings)
    _print(markdown.encode())
    if post and pr:
        from ingest.github.posting import post_report  # slow to load, and seldom needed

        say(f"Comment on #{pr}: {post_report(history.repo, pr, markdown, api_url)}.")
    if check or strict:
        if why := failure(verdict, note, strict=strict):
            say(f"{capitalised(named(patch))} fails the check: {why}.")
            sys.exit(CHECK_FAILED)
        db.refuse_sample("never passes a check")
        if why := failure(verdict, note, strict=True):
            say(f"Warning: it passes, but {why}. With --strict that fails.")


@click.command("compare", cls=Command)
@click.argument("start", metavar="FROM")
@click.argument("end", metavar="[TO]", required=False)
@_format_option(type=click.Choice(["markdown", "csv", "json"]), help="Default: markdown, as release notes.")
@_reads
def compare_points(db: _Database, start: str, end: str | None, file_format: str | None) -> None:
    """Compare the default branch at two points.

    A point is a date such as 2023-01-31, a pull request's number, a commit, a release's tag, or in a
    clone any revision. Without TO, it is the latest commit.
    """
    history = db.history()
    comparison = compare(history, _resolved(history, start), end and _resolved(history, end))
    if file_format in MEDIA_TYPES:
        _print(encode(compare_table(comparison), file_format, for_excel=not sys.stdout.isatty()))
    else:
        _print(render_comparison(comparison).encode())


def _resolved(history: History, text: str) -> str:
    """Leave a point that the history knows as it is, and ask the clone about any other."""
    try:
        point(history, text)
    except SpeedstatsError:
        return text if text.isdecimal() else git.resolve(text) or text
    return text


@click.command(cls=Command)
@_pr_option(help="The pull request.")
@_commit_option(help="Or a commit of the default branch.")
@click.option("--status", type=click.Choice(STATUSES), required=True, help="The new status.")
@click.option("--text", help="The note. Default: keep the one that is there.")
@click.option("--kind", type=click.Choice(KEYED_KINDS), help="Mark this finding there, not its own verdict.")
@_reads
def note(
    db: _Database, pr: int | None, commit: str | None, status: str, text: str | None, kind: str | None
) -> None:
    """Set the status and note of a pull request, a commit or another finding.

    A slowdown that is marked expected or not real passes `report --check`.
    """
    db.refuse_sample("is not where this note belongs", only_if_named=True)
    history = db.history()
    patch, notes = _chosen_patch(history, pr, commit), read_notes(db.path, history.source)
    earlier = _note_on(history, notes, patch, kind) if kind else note_of(history, notes, patch)
    set_status(db.path, history, earlier.key, status, earlier.note if text is None else text)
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
    choices = (f"{split_key(finding.key)[0]}: {finding.gist}" for finding in found)
    raise SpeedstatsError("\n".join([f"Several findings span {named(patch)}. Name one of these:", *choices]))


def _since(_context: click.Context, _option: click.Parameter, text: str) -> datetime:
    with suppress(ValueError, OverflowError):
        if found := re.fullmatch(r"(\d+)([hdw])", text.strip().lower()):
            return datetime.now(UTC) - int(found[1]) * timedelta(hours={"h": 1, "d": 24, "w": 168}[found[2]])
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    raise click.BadParameter(f"{text!r} is no period. Write 12h, 7d, 2w, or a date such as 2023-01-31.")


@click.command(cls=Command)
@click.option("--since", metavar="WHEN", default="7d", callback=_since, help="7d (default), 12h or a date.")
@click.option("--webhook", metavar="URL", help="Send what is new to this Slack-compatible address.")
@_reads
def digest(db: _Database, since: datetime, webhook: str | None) -> None:
    """Print the news: changes, slower pull requests and problems with the benchmarks."""
    if webhook is not None:
        db.refuse_sample("is never sent")
    for history in db.histories():
        items = news(history, read_notes(db.path, history.source), since, db.settings)
        _print(render_digest(history, items, since).encode())
        if webhook is not None:
            say(f"Sent {counted(deliver(db.path, webhook, history, items, since), 'new item')}.")


@click.command(cls=Command)
@click.option("--output", type=_FILE, metavar="FILE.html", required=True, help="The file to write.")
@click.option("--filter", "filters", multiple=True, metavar="NAME=VALUE", help="As in a page's address.")
@_reads
def snapshot(db: _Database, output: Path, filters: tuple[str, ...]) -> None:
    """Write the overview, trends and changes as one HTML file.

    A filter is one of the dashboard's, such as mode=DDP. Repeat --filter, or give it a whole address.
    """
    from speedstats.outputs.snapshot import render_snapshot  # slow to load

    query = parse_qs("&".join(text.rpartition("?")[2] for text in filters))
    if filters and not query:
        raise click.BadParameter("write it as NAME=VALUE, such as mode=DDP.", param_hint="--filter")
    history = replace(db, repo=db.repo or query.get("repo", [None])[0]).history()
    db.write(render_snapshot(history, read_notes(db.path, history.source), query).encode(), output)
