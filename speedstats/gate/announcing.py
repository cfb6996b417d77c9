"""Tells what a job found: in the commit's status, the pull request's comment, and the job's own summary."""

import sys
from collections.abc import Callable

from ingest.errors import SpeedstatsError
from ingest.github.pulls import one_pull
from ingest.jobs.options import say
from ingest.text import inert, shortened
from speedstats.gate.heads import Pulls
from speedstats.gate.joint_comment import post_section
from speedstats.gate.joint_status import JobResult, State, report_result, set_status, statuses_of, worst
from speedstats.gate.rulings import Ruling, Rulings
from speedstats.gate.updating import Gate
from speedstats.gate.workflow_jobs import Job
from speedstats.outputs.markdown import to_markdown


def carry_over(gate: Gate, pr: int) -> State:
    """A queue's commit also holds other people's changes, so it takes the status of its own pull request."""
    hub, repo = gate.hub, gate.trigger.repo
    pull = one_pull(hub, repo, pr)
    status = next(statuses_of(hub, repo, pull.head_commit), None) if pull and pull.head_commit else None
    state, line = State.ERROR, f"The head of #{pr} has no verdict."
    if status and status["state"] != State.PENDING:
        state, line = State(status["state"]), f"#{pr}: {status['description'] or ''}"
    set_status(hub, gate.trigger, state, line, gate.trigger.job_url)
    say(f"{gate.trigger.commit[:7]}: {state}. {line}")
    return state


def announce(gate: Gate, job: Job, pulls: Pulls, judge: Callable[[], Rulings]) -> State:
    """Calls `judge` and tells the outcome, even if that is an error. Returns the job's own state."""
    if not gate.trigger.may_post:
        say("A fork's `pull_request` job may not post or set a status. A `workflow_run` job may.")
    # So that a crash leaves no earlier success in place.
    _publish(gate, job, dict.fromkeys(pulls, Ruling(State.PENDING, "Judging", "Judging.")))
    try:
        rulings = judge()
    except SpeedstatsError as error:
        line = f"Not judged: {error}"
        failed = Ruling(State.ERROR, "Not judged", line, to_markdown(shortened(line)))
        _publish(gate, job, dict.fromkeys(pulls, failed))
        raise
    return _publish(gate, job, rulings)


def _publish(gate: Gate, job: Job, rulings: Rulings) -> State:
    hub, trigger = gate.hub, gate.trigger
    state = worst([ruling.state for ruling in rulings.values()])
    line, summary = next((each.line, each.summary) for each in rulings.values() if each.state == state)
    result = JobResult(job.id, job.name, job.expected, state, summary, trigger.job_url)
    say(f"{trigger.commit[:7]}: {state}. {line}")
    reports = {pr: ruling.report for pr, ruling in rulings.items() if ruling.report}
    sys.stdout.buffer.write(inert("".join(reports.values())).encode())
    if not trigger.may_post:
        return state
    report_result(hub, trigger, result, line)
    for pr, report in reports.items():
        try:
            pull = one_pull(hub, trigger.repo, pr)
            if pull and pull.head_commit == trigger.commit:  # or a later push's job owns the comment
                post_section(hub, trigger, pr, result, report)
        except SpeedstatsError as error:  # the status and the job's summary still carry the verdict
            say(f"Warning: {error}")
    return state
