"""What GitHub Actions tells a job about itself, and about the event that started it."""

import base64
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from ingest.errors import SpeedstatsError
from ingest.github.client import PAGE_SIZE, GitHub
from ingest.model import repo_name
from ingest.payloads import Json
from ingest.settings import Settings
from ingest.store.records import digest
from ingest.text import shortened
from speedstats.sync.data_branch import GitSetting

MAX_JOBS = 256  # in one matrix, which is GitHub's limit

_MAX_NAME = 60
_QUEUE_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d{1,9})-[0-9a-f]+")
_TRUSTED_EVENTS = ("push", "schedule", "workflow_dispatch")  # no stranger can start these
_VARIABLES = ("EVENT_NAME", "EVENT_PATH", "REPOSITORY", "SHA", "REF", "SERVER_URL", "RUN_ID")


@dataclass(frozen=True)
class WorkflowEvent:
    """The event that started the job."""

    name: str
    repo: str
    server_url: str
    run_url: str
    commit: str  # that the event is about
    began_at: datetime | None = None  # when CI began on that commit; earlier comments are about another
    committed_at: datetime | None = None  # of a commit that was pushed
    branch: str | None = None  # only for a trusted event
    on_default_branch: bool = False
    queued_pr: int | None = None  # the commit is a merge queue's, made of this pull request
    ran: bool = True  # false if the workflow that measures was skipped or cancelled
    may_post: bool = True  # a fork's own job may not


class WorkflowJob(msgspec.Struct, frozen=True):
    """One job that reports on a commit. A fork's job uploads this, so the types are strict."""

    id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-z]{1,32}\Z")]  # stays the same when it runs again
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=_MAX_NAME)]
    runner: Annotated[str, msgspec.Meta(max_length=1000)] | None = None
    expected: Annotated[int, msgspec.Meta(ge=1, le=MAX_JOBS)] = 1  # how many jobs must report


# Whichever workflow judges a bot's figures judges them all, so its result replaces any other's.
BOT_JOB = WorkflowJob("bot", "Comments")


@dataclass(frozen=True)
class Gate:
    """Everything that one run of the gate works with."""

    hub: GitHub
    event: WorkflowEvent
    job: WorkflowJob
    results: Sequence[str]  # the job's result files, if it has any
    db: Path
    settings: Settings | None
    strict: bool

    def beside_db(self, suffix: str) -> Path:
        return self.db.with_name(f"{self.db.name}.{suffix}")

    def listing(self, path: str, **query: object) -> Iterator[Json]:
        """Yields the items of one of the repository's lists on GitHub."""
        url = self.hub.url(f"/repos/{self.event.repo}/{path}", per_page=PAGE_SIZE, **query)
        return (item for page in self.hub.pages(url) for item in page.items)

    def git_credentials(self) -> list[GitSetting]:
        """Gives git the job's token for this server alone. The empty value drops that of the checkout."""
        key = f"http.{self.event.server_url}/.extraheader"
        basic = base64.b64encode(f"x-access-token:{self.hub.token}".encode()).decode()
        return [(key, ""), (key, f"Authorization: basic {basic}")]


def read_event() -> WorkflowEvent:
    """Reads the event from the variables and the file that Actions provides."""
    if missing := [name for name in _VARIABLES if not os.environ.get(f"GITHUB_{name}")]:
        raise SpeedstatsError(
            f"GITHUB_{missing[0]} is not set, so this is not GitHub Actions. Elsewhere, use "
            "`speedstats report --pr N --post --check`."
        )
    name, path, repo, sha, ref, server, run_id = (os.environ[f"GITHUB_{each}"] for each in _VARIABLES)
    event = WorkflowEvent(name, repo_name(repo), server, f"{server}/{repo}/actions/runs/{run_id}", sha)
    try:
        return _with_payload(event, msgspec.json.decode(Path(path).read_bytes(), type=Json), ref)
    except (KeyError, TypeError, ValueError) as error:
        raise SpeedstatsError(f"{path} is not a {name} event as Actions writes it ({error}).") from error


def _with_payload(event: WorkflowEvent, payload: Json, ref: str) -> WorkflowEvent:
    name = event.name
    if name == "workflow_run":
        run = payload["workflow_run"]
        return replace(
            event,
            commit=run["head_commit"]["id"],  # after `pull_request_target`, `head_sha` is the base's
            began_at=datetime.fromisoformat(run["created_at"]),
            # The branch's name alone proves nothing, as a fork may choose any.
            queued_pr=_queued_pr(run["head_branch"]) if run["event"] == "merge_group" else None,
            ran=run["conclusion"] not in ("skipped", "cancelled"),
        )
    if name in ("pull_request", "pull_request_target"):
        pull = payload["pull_request"]
        is_fork = (pull["head"]["repo"] or {}).get("full_name") != event.repo
        may_post = not is_fork or name == "pull_request_target"
        began_at = datetime.fromisoformat(pull["updated_at"])
        return replace(event, commit=pull["head"]["sha"], began_at=began_at, may_post=may_post)
    if name == "merge_group":
        group = payload["merge_group"]
        return replace(event, commit=group["head_sha"], queued_pr=_queued_pr(group["head_ref"]))
    if name not in _TRUSTED_EVENTS:
        raise SpeedstatsError(f"A {name} event names no commit to judge. Use workflow_run or pull_request.")
    if not ref.startswith("refs/heads/") or _QUEUE_BRANCH.fullmatch(ref):
        return event  # a tag, or a merge queue's branch, has no history of its own
    branch = ref.removeprefix("refs/heads/")
    is_default = name == "schedule" or branch == payload["repository"]["default_branch"]
    timestamp = (payload.get("head_commit") or {}).get("timestamp")
    committed_at = datetime.fromisoformat(timestamp) if timestamp else None
    return replace(event, branch=branch, on_default_branch=is_default, committed_at=committed_at)


def _queued_pr(branch: str) -> int:
    if not (found := _QUEUE_BRANCH.fullmatch(branch)):
        raise ValueError("its branch names no pull request")
    return int(found[1])


def this_job(inputs: Sequence[str], runner: str | None, expected: int) -> WorkflowJob:
    """Identifies the job. In a matrix each job is a runner of its own, by default named by its values."""
    matrix = json.loads(os.environ.get("MATRIX") or "null")
    runner = runner or " ".join(_leaves(matrix)) or None
    workflow, key = os.environ.get("GITHUB_WORKFLOW"), os.environ.get("GITHUB_JOB")
    job_id = digest(workflow, key, json.dumps(matrix, sort_keys=True), runner, *inputs)
    return WorkflowJob(job_id, shortened(runner or key or "Results", _MAX_NAME), runner, expected)


def _leaves(node: object) -> Iterator[str]:
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _leaves(child)
    elif node is not None:
        yield str(node)
