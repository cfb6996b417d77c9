"""One commit status that covers every job of a matrix, in whatever order they end.

GitHub keeps every status that was ever set on a commit, and shows the newest. So each job sets the joint
status, with its own result after the # of the link. That makes a log in which no job can overwrite another.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from urllib.parse import parse_qsl, urlencode

import msgspec

from ingest.errors import SpeedstatsError
from ingest.github.client import PAGE_SIZE, GitHub, RefusedError
from ingest.payloads import Json
from ingest.text import counted, shortened
from speedstats.gate.trigger import Trigger

CONTEXT = "speedstats"
ROUNDS = 10  # of writing and reading back; another is needed only if a job wrote in between

_MAX_DESCRIPTION = 140


class State(StrEnum):
    """The worst comes first."""

    FAILURE = "failure"
    ERROR = "error"
    PENDING = "pending"
    SUCCESS = "success"


class JobResult(msgspec.Struct, frozen=True):
    """What one job found on a commit."""

    job: str  # its id, which stays the same when it runs again
    name: str
    expected: int  # how many jobs must report
    state: State
    summary: str  # a word or two, such as "Slower"
    url: str = ""


def worst(states: Sequence[State]) -> State:
    return min(states, key=list(State).index)


def joint_status(results: Sequence[JobResult]) -> tuple[State, str]:
    """Sums up several jobs, of which the worst comes first. It is never a success while one is awaited."""
    states = [result.state for result in results]
    description = "; ".join(f"{result.name}: {result.summary}" for result in results)
    if (awaited := max(result.expected for result in results) - len(results)) > 0:
        return worst([*states, State.PENDING]), f"Waiting for {counted(awaited, 'more job')}. {description}"
    return worst(states), description


def all_results(hub: GitHub, trigger: Trigger, own: JobResult) -> list[JobResult]:
    """Returns the latest result of each job on the commit, the worst first."""
    return _latest(list(statuses_of(hub, trigger.repo, trigger.commit)), own)


def report_result(hub: GitHub, trigger: Trigger, own: JobResult, description: str) -> None:
    """Logs a job's result, and sets the joint status. `description` is shown if the job is the only one."""
    fields = {name: value for name, value in msgspec.to_builtins(own).items() if name != "url"}
    link, is_logged = f"{own.url}#{urlencode(fields)}", False
    for _ in range(ROUNDS):
        statuses = list(statuses_of(hub, trigger.repo, trigger.commit))
        results = _latest(statuses, own)
        is_alone = len(results) == 1 and own.expected <= 1
        state, text = (own.state, description) if is_alone else joint_status(results)
        shown = [(each["state"], each["description"]) for each in statuses[:1]]
        if is_logged and (is_alone or shown == [(state, _fit(text))]):
            return
        set_status(hub, trigger, state, text, link)
        is_logged = True


def statuses_of(hub: GitHub, repo: str, commit: str) -> Iterator[Json]:
    """Yields our statuses on a commit, the newest first."""
    pages = hub.pages(hub.url(f"/repos/{repo}/commits/{commit}/statuses", per_page=PAGE_SIZE))
    return (item for page in pages for item in page.items if item["context"] == CONTEXT)


def set_status(hub: GitHub, trigger: Trigger, state: State, description: str, link: str) -> None:
    body = {"context": CONTEXT, "state": state, "description": _fit(description), "target_url": link}
    try:
        hub.object(f"/repos/{trigger.repo}/statuses/{trigger.commit}", "POST", body)
    except RefusedError as error:
        if error.status in (403, 404):
            raise SpeedstatsError(f"{error} To set a status, grant the job `statuses: write`.") from error
        raise


def _latest(statuses: Sequence[Json], own: JobResult) -> list[JobResult]:
    results = {own.job: own}
    for status in statuses:
        url, _, fragment = (status.get("target_url") or "").partition("#")
        try:
            result = msgspec.convert(dict(parse_qsl(fragment), url=url), JobResult, strict=False)
        except msgspec.ValidationError:
            continue  # it was set by hand, or by an older release
        results.setdefault(result.job, result)
    return sorted(results.values(), key=lambda each: (list(State).index(each.state), each.name, each.job))


def _fit(description: str) -> str:
    without_emoji = "".join(each for each in description if each <= "\uffff")  # GitHub refuses them here
    return shortened(without_emoji, _MAX_DESCRIPTION)
