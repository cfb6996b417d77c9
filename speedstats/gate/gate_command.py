"""The `gate` command, which works out from the event what a job has to do."""

import sys
from functools import partial
from pathlib import Path

import click

from ingest.errors import SpeedstatsError
from ingest.github.client import connect
from ingest.jobs.options import Command, api_url_option, config_option, db_option, say
from ingest.settings import Settings
from speedstats.commands import CHECK_FAILED
from speedstats.gate.announcing import State, copy_status
from speedstats.gate.deciding import announce_uploads, announced, by_history, by_measuring, open_pulls
from speedstats.gate.job_history import extend_history
from speedstats.gate.workflow import BOT_JOB, MAX_JOBS, Gate, read_event, this_job

_JOBS = click.IntRange(1, MAX_JOBS)


@click.command("gate", cls=Command)
@click.argument("results", metavar="[RESULT]...", nargs=-1, envvar="INPUT_RESULTS")
@click.option("--runner", metavar="NAME", envvar="INPUT_RUNNER", help="The name to give this machine.")
@click.option("--strict", is_flag=True, envvar="INPUT_STRICT", help="Also fail on an unclear verdict.")
@click.option("--jobs", type=_JOBS, default=1, envvar="INPUT_JOBS", help="How many jobs must report.")
# These three mean something only between the steps of the action.
@click.option("--command", hidden=True, envvar="INPUT_COMMAND")
@click.option("--setup", hidden=True, envvar="INPUT_SETUP")
@click.option("--forks", hidden=True, is_flag=True, envvar="INPUT_FORKS")
@api_url_option
@db_option
@config_option
def gate_command(
    results: tuple[str, ...],
    runner: str | None,
    strict: bool,
    jobs: int,
    command: str | None,
    setup: str | None,
    forks: bool,
    api_url: str,
    db: Path,
    settings: Settings | None,
) -> None:
    """In GitHub Actions, judge the event's commit, post the report and set the commit's status.

    RESULT files are this job's figures; a bot's need none. On a branch it adds them to the history.
    """
    event = read_event()
    if not event.ran:
        say("The benchmarks' workflow was skipped or cancelled, so the status stays as it is.")
        return
    if not event.may_post:
        say("A fork's `pull_request` job may not post or set a status. A `workflow_run` job may.")
    job = this_job([*results, command or ""], runner, jobs) if results or command else BOT_JOB
    keeps_history = not command and (event.on_default_branch or (event.branch and results))
    state = State.SUCCESS
    with connect(api_url) as hub:
        if not hub.token:
            raise SpeedstatsError("The gate needs a token. Set GH_TOKEN to ${{ github.token }}.")
        gate = Gate(hub, event, job, results, db, settings, strict)
        pulls = {} if event.on_default_branch or event.queued_pr else open_pulls(gate)
        if event.queued_pr:
            state = copy_status(gate, event.queued_pr)
        elif pulls and forks:
            state = announce_uploads(gate, pulls)
        elif pulls:
            state = announced(gate, pulls, partial(by_measuring, command, setup) if command else by_history)
        elif keeps_history:
            extend_history(gate)
        else:
            say(f"{event.commit[:7]} is the head of no open pull request, so there is nothing to judge.")
    # A `workflow_run` job belongs to the default branch, so its failure would show there.
    if state != State.SUCCESS and event.name != "workflow_run":
        sys.exit(CHECK_FAILED)
