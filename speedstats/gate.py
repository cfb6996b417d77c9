"""The `gate` command: from an event of GitHub Actions to a comment and a commit status."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from ingest.errors import SpeedstatsError
from ingest.github.actions import Trigger, read_trigger
from ingest.github.auth import find_token
from ingest.github.client import GitHub
from ingest.github.heads import CommitStatus, is_test_merge, labelled_at, open_pulls_at, set_status, status_of
from ingest.github.posting import post_report
from ingest.github.progress import progress
from ingest.github.pulls import one_pull
from ingest.jobs.fetching import PAUSED, Request, sync
from ingest.jobs.options import Command, api_url_option, config_option, db_option, say
from ingest.jobs.placing import Given, checked
from ingest.jobs.pushes import import_push, import_results
from ingest.settings import Settings
from ingest.store.writer import writing
from speedstats.answers.assessment import Failure, assess, failure
from speedstats.answers.verdict_line import headline
from speedstats.commands import CHECK_FAILED
from speedstats.history.cache import load_history
from speedstats.history.frames import History, Standing, pr_patch
from speedstats.history.notes import Note, Status, read_notes
from speedstats.outputs.report import render_report

EXPECTED_LABEL = "expected slowdown"
# What a pull request's job fetches if no history was saved. All of it could use up the shared quota.
_WITHOUT_HISTORY = timedelta(days=90)
_WORST_FIRST = ("failure", "error", "success")


@dataclass(frozen=True)
class _Job:
    hub: GitHub
    trigger: Trigger
    db: Path
    settings: Settings | None
    results: Sequence[str]
    given: Given
    strict: bool


@click.command(cls=Command)
@click.argument("results", metavar="[RESULT]...", nargs=-1, envvar="INPUT_RESULTS")
@click.option("--runner", metavar="NAME", envvar="INPUT_RUNNER", help="The machine, if the files name none.")
@click.option(
    "--strict",
    is_flag=True,
    envvar="INPUT_STRICT",
    help="Also fail on run again, no baseline and missing benchmarks.",
)
@api_url_option
@db_option
@config_option
def gate(
    results: tuple[str, ...],
    runner: str | None,
    strict: bool,
    api_url: str,
    db: Path,
    settings: Settings | None,
) -> None:
    """In GitHub Actions, judge the event's commit, post the report and set the commit's status.

    RESULT files are this job's figures; a bot's need none. On the default branch it only adds to the history.
    """
    trigger = read_trigger(os.environ)
    if not (token := find_token(api_url)):
        raise SpeedstatsError("The gate needs a token. Set GH_TOKEN to ${{ github.token }}.")
    given = checked(trigger.repo, commit=trigger.commit, runner=runner, overrides=True)
    with progress() as shown, GitHub(api_url, token, shown.wait) as hub:
        job = _Job(hub, trigger, db, settings, results, given, strict)
        if trigger.on_default_branch:
            _keep_history(job)
        elif (status := _decide(job)) and status.state != "success" and not trigger.is_bystander:
            sys.exit(CHECK_FAILED)


def _keep_history(job: _Job) -> None:
    if output := os.environ.get("GITHUB_OUTPUT"):  # first, so that even half a fetch is saved
        with Path(output).open("a", encoding="utf-8") as file:
            file.write("keeps-history=true\n")
    try:
        _fetch(job, Request(job.trigger.repo))
    finally:  # the fetch can be repeated, and this job's figures cannot
        if job.results:
            date = job.trigger.began_at or datetime.now(UTC)
            import_results(job.db, job.settings, job.results, replace(job.given, date=date))


def _decide(job: _Job) -> CommitStatus | None:
    """None where there is nothing to judge. The commit then gets no status, which is not a green one."""
    trigger = job.trigger
    if not trigger.ran:
        say("The benchmarks' workflow was skipped or cancelled, so the status stays as it is.")
        return None
    if trigger.queued_pr:
        return _announced(job, _carried_over(job, trigger.queued_pr))
    if not (pulls := open_pulls_at(job.hub, trigger.repo, trigger.commit)):
        say(f"{trigger.commit[:7]} is the head of no open pull request, so there is nothing to judge.")
        return None
    if not trigger.may_write:
        say("A fork's `pull_request` job may not post or set a status. A `workflow_run` job may.")
    _announced(job, CommitStatus("pending", "Judging."))  # so that a crash leaves no earlier green
    try:
        statuses = _judge_all(job, pulls)
    except SpeedstatsError as error:
        _announced(job, CommitStatus("error", f"Not judged: {error}"))
        raise
    return _announced(job, min(statuses, key=lambda status: _WORST_FIRST.index(status.state)))


def _carried_over(job: _Job, pr: int) -> CommitStatus:
    """A queue's commit also holds other people's changes, so it takes the verdict on its own pull request."""
    pull = one_pull(job.hub, job.trigger.repo, pr)
    status = status_of(job.hub, job.trigger.repo, pull.head_commit) if pull and pull.head_commit else None
    if status is None or status.state == "pending":
        return CommitStatus("error", f"The head of #{pr} has no verdict.")
    return replace(status, description=f"#{pr}: {status.description}")


def _judge_all(job: _Job, pulls: dict[int, list[str]]) -> list[CommitStatus]:
    floor = None if job.db.exists() else (job.trigger.began_at or datetime.now(UTC)) - _WITHOUT_HISTORY
    # GitHub's lists of what changed lag, and never show an edited review.
    _fetch(job, Request(job.trigger.repo, since=floor), Request(job.trigger.repo, prs=list(pulls)))
    for pr in pulls if job.results else ():
        shelf = job.db.with_name(f"{job.db.name}.pushes")
        import_push(job.db, job.settings, job.results, replace(job.given, pr=pr), shelf)
    history = load_history(job.db, job.settings, job.trigger.repo)
    return [_judge(job, history, pr, labels) for pr, labels in pulls.items()]


def _judge(job: _Job, history: History, pr: int, labels: list[str]) -> CommitStatus:
    patch, head = pr_patch(pr), job.trigger.commit
    named = history.runs.filter(patch=patch).sort("run")["commit"].drop_nulls().last()
    is_other = isinstance(named, str) and not head.startswith(named)
    measured = str(named) if is_other and is_test_merge(job.hub, history.repo, str(named), head) else head
    verdict = assess(history, patch, measured, job.trigger.began_at)
    note = read_notes(job.db, history.source).get(patch)
    if EXPECTED_LABEL in labels:
        since = labelled_at(job.hub, history.repo, pr, EXPECTED_LABEL)
        note = Note(patch, Status.EXPECTED, f"It has the label “{EXPECTED_LABEL}”.", as_of=since)
    report = render_report(history, verdict, note, job.settings)
    sys.stdout.buffer.write(report.encode())
    if job.trigger.may_write:
        try:
            say(f"Comment on #{pr}: {post_report(history.repo, pr, report, job.hub.api_url)}.")
        except SpeedstatsError as error:  # the status and the job's summary still carry the verdict
            say(f"Warning: {error}")
    said = headline(history, verdict)
    if failure(verdict, note, strict=True) == Failure.NO_RESULT:
        return CommitStatus("error", said)
    if failure(verdict, note, strict=job.strict) or (job.strict and verdict.standing == Standing.CANNOT_TELL):
        return CommitStatus("failure", said)
    is_excused = note and failure(verdict, None, strict=job.strict)
    return CommitStatus("success", f"Marked {note.status}. {said}" if note and is_excused else said)


def _fetch(job: _Job, *requests: Request) -> None:
    with writing(job.db, job.settings) as writer:
        writer.catch_up()
        before = writer.totals
        for request in requests:
            fetched = sync(job.hub, writer, request, lambda _: None)
            for remark in [*fetched.remarks, PAUSED] if fetched.paused else fetched.remarks:
                say(remark)
    say(f"Fetched {job.trigger.repo}: {writer.totals.news_since(before)}.")


def _announced(job: _Job, status: CommitStatus) -> CommitStatus:
    if job.trigger.may_write:
        set_status(job.hub, job.trigger, status)
    say(f"{job.trigger.commit[:7]}: {status.state}. {status.description}")
    return status
