"""Reads what GitHub Actions says of the event that started a job."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import msgspec

from ingest.errors import SpeedstatsError
from ingest.model import repo_name
from ingest.payloads import Json

_QUEUE_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d{1,9})-[0-9a-f]+")
_TRUSTED = ("push", "schedule", "workflow_dispatch")  # no stranger can start these
_NEEDED = ("EVENT_NAME", "EVENT_PATH", "REPOSITORY", "SHA", "REF", "SERVER_URL", "RUN_ID")


@dataclass(frozen=True)
class Trigger:
    """The event that started the job."""

    event: str
    repo: str
    server_url: str
    job_url: str
    commit: str  # that the event is about
    began_at: datetime | None = None  # CI on that commit; what was posted earlier is of another
    committed_at: datetime | None = None  # of a commit that was pushed
    branch: str | None = None  # only for an event on a branch that no stranger can start
    on_default_branch: bool = False
    queued_pr: int | None = None  # the commit is a merge queue's, made of this pull request
    ran: bool = True  # false if the workflow that measures was skipped or cancelled
    may_post: bool = True  # a fork's own job may not


def read_trigger(environment: Mapping[str, str]) -> Trigger:
    if missing := [name for name in _NEEDED if not environment.get(f"GITHUB_{name}")]:
        raise SpeedstatsError(
            f"GITHUB_{missing[0]} is not set, so this is not GitHub Actions. Elsewhere, use "
            "`speedstats report --pr N --post --check`."
        )
    name, path, repo, sha, ref, server, run_id = (environment[f"GITHUB_{each}"] for each in _NEEDED)
    job = Trigger(name, repo_name(repo), server, f"{server}/{repo}/actions/runs/{run_id}", sha)
    try:
        return _with_event(job, msgspec.json.decode(Path(path).read_bytes(), type=Json), ref)
    except (msgspec.DecodeError, KeyError, TypeError, ValueError) as error:
        raise SpeedstatsError(f"{path} is not a {name} event as Actions writes it ({error}).") from error


def _with_event(job: Trigger, event: Json, ref: str) -> Trigger:
    name = job.event
    if name == "workflow_run":
        run = event["workflow_run"]
        return replace(
            job,
            commit=run["head_commit"]["id"],  # after `pull_request_target`, `head_sha` is the base's
            began_at=datetime.fromisoformat(run["created_at"]),
            # A fork may give its branch any name.
            queued_pr=_queued_pr(run["head_branch"]) if run["event"] == "merge_group" else None,
            ran=run["conclusion"] not in ("skipped", "cancelled"),
        )
    if name in ("pull_request", "pull_request_target"):
        pull = event["pull_request"]
        is_fork = (pull["head"]["repo"] or {}).get("full_name") != job.repo
        return replace(
            job,
            commit=pull["head"]["sha"],
            began_at=datetime.fromisoformat(pull["updated_at"]),
            may_post=not (is_fork and name == "pull_request"),
        )
    if name == "merge_group":
        group = event["merge_group"]
        return replace(job, commit=group["head_sha"], queued_pr=_queued_pr(group["head_ref"]))
    if name not in _TRUSTED:
        raise SpeedstatsError(f"A {name} event names no commit to judge. Use workflow_run or pull_request.")
    if not ref.startswith("refs/heads/") or _QUEUE_BRANCH.fullmatch(ref):
        return job  # a tag, or a merge queue's branch, has no history of its own
    branch, committed_at = ref.removeprefix("refs/heads/"), (event.get("head_commit") or {}).get("timestamp")
    return replace(
        job,
        branch=branch,
        on_default_branch=name == "schedule" or branch == event["repository"]["default_branch"],
        committed_at=datetime.fromisoformat(committed_at) if committed_at else None,
    )


def _queued_pr(branch: str) -> int:
    if not (found := _QUEUE_BRANCH.fullmatch(branch)):
        raise ValueError("its branch names no pull request")
    return int(found[1])
