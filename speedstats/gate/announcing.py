"""Publishes what a job decided, in one status and one comment that cover every job of a matrix.

GitHub keeps every status that was ever set on a commit, and shows the newest. So each job sets the joint
status, with its own result after the # of the link. That makes a log in which no job can overwrite another.
In the comment, each job replaces its own section and keeps the others. GitHub cannot make a write
conditional, so a job reads both back until they need no change.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from urllib.parse import parse_qsl, urlencode

import click
import msgspec

from ingest.errors import SpeedstatsError
from ingest.github.client import RefusedError
from ingest.github.posting import update_report
from ingest.github.repository import one_pull
from ingest.jobs.options import say
from ingest.model import REPORT_MARKER
from ingest.payloads import Json
from ingest.text import counted, inert, shortened
from speedstats.gate.workflow import Gate
from speedstats.outputs.markdown import markdown_link, to_markdown
from speedstats.outputs.report import MAX_LENGTH

_CONTEXT = "speedstats"  # the name of the status
_ROUNDS = 10  # of writing and reading back; another is needed only if a job wrote in between
_MAX_DESCRIPTION = 140
_SECTION = re.compile(r"(<!-- job [^>\n]+ -->)\n(.*?)\n<!-- end of job -->", re.DOTALL)


class State(StrEnum):
    """The states of a commit status, from worst to best."""

    FAILURE = "failure"
    ERROR = "error"
    PENDING = "pending"
    SUCCESS = "success"

    def rank(self) -> int:
        return list(State).index(self)


@dataclass(frozen=True)
class Decision:
    """One job's verdict on one pull request."""

    state: State
    summary: str  # a word or two, for a status that lists several jobs
    headline: str  # for a status that is this job's alone
    report: str = ""  # in Markdown


Decisions = dict[int, Decision]  # by pull request


@dataclass(frozen=True)
class _JobResult:
    """An entry in the log of a commit's statuses."""

    job: str
    name: str
    expected: int
    state: State
    summary: str
    url: str


def announce(gate: Gate, decisions: Decisions) -> State:
    """Prints the reports, and posts them with the status if the job may. Returns the job's own state."""
    event, job = gate.event, gate.job
    worst = min(decisions.values(), key=lambda decision: decision.state.rank())
    say(f"{event.commit[:7]}: {worst.state}. {worst.headline}")
    reports = {pr: decision.report for pr, decision in decisions.items() if decision.report}
    click.echo(inert("".join(reports.values())).encode(), nl=False)
    if not event.may_post:
        return worst.state
    own = _JobResult(job.id, job.name, job.expected, worst.state, worst.summary, event.run_url)
    _set_joint_status(gate, own, worst.headline)
    for pr, report in reports.items():
        try:
            pull = one_pull(gate.hub, event.repo, pr)
            if pull and pull.head_commit == event.commit:  # otherwise a later push's job owns the comment
                _post_section(gate, pr, own, report)
        except SpeedstatsError as error:  # the status and the job's summary still carry the verdict
            say(f"Warning: {error}")
    return worst.state


def copy_status(gate: Gate, pr: int) -> State:
    """Gives a merge queue's commit the status of its pull request, as it also holds other people's work."""
    pull = one_pull(gate.hub, gate.event.repo, pr)
    status = next(_statuses(gate, pull.head_commit), None) if pull and pull.head_commit else None
    state, description = State.ERROR, f"The head of #{pr} has no verdict."
    if status and status["state"] != State.PENDING:
        state, description = State(status["state"]), f"#{pr}: {status['description'] or ''}"
    set_status(gate, state, description)
    say(f"{gate.event.commit[:7]}: {state}. {description}")
    return state


def set_status(gate: Gate, state: State, description: str, link: str | None = None) -> None:
    """Sets the status of the event's commit. By default it links to the workflow's run."""
    event = gate.event
    without_emoji = "".join(each for each in description if each <= "\uffff")  # GitHub refuses them here
    body = {"context": _CONTEXT, "state": state, "target_url": link or event.run_url}
    body["description"] = shortened(without_emoji, _MAX_DESCRIPTION)
    try:
        gate.hub.object(f"/repos/{event.repo}/statuses/{event.commit}", "POST", body)
    except RefusedError as error:
        if error.status in (403, 404):
            raise SpeedstatsError(f"{error} To set a status, grant the job `statuses: write`.") from error
        raise


def _statuses(gate: Gate, commit: str) -> Iterator[Json]:
    """Yields our statuses on a commit, the newest first."""
    return (item for item in gate.listing(f"commits/{commit}/statuses") if item["context"] == _CONTEXT)


def _job_results(gate: Gate, own: _JobResult) -> list[_JobResult]:
    """Reads the latest result of each job from the statuses, and returns them from worst to best."""
    results = {own.job: own}
    for status in _statuses(gate, gate.event.commit):
        url, _, fragment = (status.get("target_url") or "").partition("#")
        try:
            result = msgspec.convert(dict(parse_qsl(fragment), url=url), _JobResult, strict=False)
        except msgspec.ValidationError:
            continue  # it was set by hand, or by an older release
        results.setdefault(result.job, result)
    return sorted(results.values(), key=lambda result: (result.state.rank(), result.name, result.job))


def _joint_status(results: Sequence[_JobResult]) -> tuple[State, str] | None:
    """Sums up several jobs, and is None for a job on its own. It is no success while a job is awaited."""
    state, description = results[0].state, "; ".join(f"{each.name}: {each.summary}" for each in results)
    if (awaited := max(result.expected for result in results) - len(results)) > 0:
        waiting = f"Waiting for {counted(awaited, 'more job')}."
        return min(state, State.PENDING, key=State.rank), f"{waiting} {description}"
    return (state, description) if len(results) > 1 else None


def _set_joint_status(gate: Gate, own: _JobResult, headline: str) -> None:
    fields = asdict(own)
    link = f"{fields.pop('url')}#{urlencode(fields)}"
    written = None
    for _ in range(_ROUNDS):
        status = _joint_status(_job_results(gate, own)) or (own.state, headline)
        if status == written:
            return
        set_status(gate, *status, link)
        written = status


def _post_section(gate: Gate, pr: int, own: _JobResult, report: str) -> None:
    def rewrite(comment: str) -> str:
        sections = dict(_SECTION.findall(comment.replace("\r\n", "\n")))
        sections[_opening(own, gate.event.commit)] = report.removeprefix(REPORT_MARKER).strip()
        return _joint_comment(_job_results(gate, own), sections, gate.event.commit)

    for _ in range(_ROUNDS):
        if update_report(gate.hub, gate.event.repo, pr, rewrite) == "unchanged":
            return


def _joint_comment(results: Sequence[_JobResult], sections: dict[str, str], commit: str) -> str:
    """Joins the sections. A job whose section is lost, or does not fit, gets its summary and a link."""
    joint = _joint_status(results)
    top = f"{REPORT_MARKER}\n**{to_markdown(joint[1])}**" if joint else REPORT_MARKER

    def joined(bodies: dict[_JobResult, str]) -> str:
        blocks = [f"### {to_markdown(job.name)}\n\n{body}" if joint else body for job, body in bodies.items()]
        return "\n\n".join([top, *blocks]) + "\n"

    bodies = {job: f"{to_markdown(job.summary)}. {markdown_link('See the job', job.url)}." for job in results}
    for result in results:  # the worst get their room first
        opening = _opening(result, commit)
        report = sections.get(opening, "")
        without_details = report.partition("\n\n<details>")[0]
        for text in filter(None, (without_details, report)):
            fuller = bodies | {result: f"{opening}\n{text}\n<!-- end of job -->"}
            if len(joined(fuller).encode()) <= MAX_LENGTH:
                bodies = fuller
    return joined(bodies)


def _opening(result: _JobResult, commit: str) -> str:
    """Marks a section, so that one of an earlier push or attempt is never taken for the present one."""
    return f"<!-- job {result.job} {commit} {result.state} -->"
