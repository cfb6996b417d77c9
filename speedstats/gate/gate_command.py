"""The `gate` command: decides from the event what a job has to do, and announces what it finds."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from ingest.errors import SpeedstatsError
from ingest.github.auth import connect
from ingest.jobs.fetching import Request
from ingest.jobs.options import Command, api_url_option, config_option, db_option, say
from ingest.jobs.placing import Given, checked
from ingest.settings import Settings
from speedstats.commands import CHECK_FAILED
from speedstats.experiments.measuring import replay
from speedstats.gate.announcing import announce, carry_over
from speedstats.gate.heads import Pulls, open_pulls_at
from speedstats.gate.joint_status import State, set_status, worst
from speedstats.gate.pushes import import_pushes
from speedstats.gate.rulings import Rulings, by_history, by_measurement, measure_against_base
from speedstats.gate.trigger import read_trigger
from speedstats.gate.updating import Gate, fetch_news, set_output, sync_history, update_for_pulls
from speedstats.gate.workflow_jobs import BOT, MAX_JOBS, Job, forward, forwarded, this_job


@click.command("gate", cls=Command)
@click.argument("results", metavar="[RESULT]...", nargs=-1, envvar="INPUT_RESULTS")
@click.option("--runner", metavar="NAME", envvar="INPUT_RUNNER", help="The name to give this machine.")
@click.option(
    "--strict",
    is_flag=True,
    envvar="INPUT_STRICT",
    help="Also fail on run again, no baseline and missing benchmarks.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1, MAX_JOBS),
    default=1,
    envvar="INPUT_JOBS",
    help="How many jobs must report before the status can pass.",
)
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
    trigger = read_trigger(os.environ)
    job = this_job(os.environ, [*results, command or ""], runner, jobs) if results or command else BOT
    with connect(api_url) as hub:
        if not hub.token:
            raise SpeedstatsError("The gate needs a token. Set GH_TOKEN to ${{ github.token }}.")
        gate = Gate(hub, hub.token, trigger, db, settings, strict)
        if not trigger.ran:
            say("The benchmarks' workflow was skipped or cancelled, so the status stays as it is.")
            return
        pulls = {} if trigger.on_default_branch else open_pulls_at(hub, trigger.repo, trigger.commit)
        if trigger.queued_pr:
            state = carry_over(gate, trigger.queued_pr)
        elif pulls and forks:
            state = _judge_forwarded(gate, pulls)
        elif pulls and command:
            state = announce(gate, job, pulls, lambda: _measure(gate, job, pulls, command, results, setup))
        elif pulls:
            state = announce(gate, job, pulls, lambda: _judge_own(gate, job, pulls, results))
        elif not command and (trigger.on_default_branch or (trigger.branch and results)):
            _keep_history(gate, job, results)
            return
        else:
            say(f"{trigger.commit[:7]} is the head of no open pull request, so there is nothing to judge.")
            return
    # A `workflow_run` job belongs to the default branch, so its failure would show there.
    if state != State.SUCCESS and trigger.event != "workflow_run":
        sys.exit(CHECK_FAILED)


def _keep_history(gate: Gate, job: Job, results: Sequence[str]) -> None:
    """Saves this job's figures before it fetches anything, as only the fetch can be repeated."""
    trigger = gate.trigger
    set_output("keeps-history")  # first, so that even half a fetch is saved
    if results:
        branch = None if trigger.on_default_branch else trigger.branch
        given = replace(_given(gate, job), date=trigger.committed_at, branch=branch)
        import_pushes(gate.db, gate.settings, given, gate.beside_db("pushes"), results)
    sync_history(gate, write=True)
    if trigger.on_default_branch:
        fetch_news(gate, Request(trigger.repo))
        set_output("has-news")


def _given(gate: Gate, job: Job) -> Given:
    """Returns what the event says of this job's files, which goes before what they say themselves."""
    return checked(
        gate.trigger.repo, commit=gate.trigger.commit, runner=job.runner, overrides=True, trusted=True
    )


def _judge_own(gate: Gate, job: Job, pulls: Pulls, results: Sequence[str]) -> Rulings:
    update_for_pulls(gate, list(pulls), has_results=bool(results))
    pushes = gate.beside_db("pushes")
    rulings = _judge(gate, job, pulls, pushes, results)
    if results and not gate.trigger.may_post:
        forward(job, gate.beside_db("forward"), pushes)
    return rulings


def _judge(gate: Gate, job: Job, pulls: Pulls, pushes: Path, results: Sequence[str] = ()) -> Rulings:
    for pr in pulls if job != BOT else ():
        import_pushes(gate.db, gate.settings, replace(_given(gate, job), pr=pr), pushes, results)
    one_of_several = bool(job.runner) or job.expected > 1
    return {pr: by_history(gate, pr, labels, one_of_several=one_of_several) for pr, labels in pulls.items()}


def _measure(
    gate: Gate, job: Job, pulls: Pulls, command: str, results: Sequence[str], setup: str | None
) -> Rulings:
    if len(results) > 1:
        raise SpeedstatsError("With `command`, `results` is the one file that the command writes.")
    measured = measure_against_base(gate, command, Path(results[0]) if results else None, setup)
    if not gate.trigger.may_post:
        forward(job, gate.beside_db("forward"), measured.samples)
    return by_measurement(measured, pulls, strict=gate.strict)


def _judge_forwarded(gate: Gate, pulls: Pulls) -> State:
    """Judges the figures that a fork's jobs uploaded. Nothing else of theirs is trusted or posted."""
    clean = gate.beside_db("clean")

    def judge(job: Job, folder: Path) -> Rulings:
        if (samples := folder / "samples.json").is_file():
            return by_measurement(replay(samples.read_bytes(), gate.settings), pulls, strict=gate.strict)
        if not clean.exists():
            update_for_pulls(gate, list(pulls), has_results=True)
            shutil.copy(gate.db, clean)
        shutil.copy(clean, gate.db)  # each job is judged without the others' figures, as in its own workflow
        return _judge(gate, job, pulls, folder / "pushes")

    try:
        jobs = forwarded(gate.beside_db("forward"))
    except SpeedstatsError as error:
        set_status(gate.hub, gate.trigger, State.ERROR, f"Not judged: {error}", gate.trigger.job_url)
        raise
    try:
        return worst([announce(gate, job, pulls, partial(judge, job, folder)) for job, folder in jobs])
    finally:
        clean.unlink(missing_ok=True)
