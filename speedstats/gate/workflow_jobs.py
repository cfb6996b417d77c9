"""Tells the jobs of a workflow apart, and hands a fork's figures to a job that may post."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from ingest.errors import SpeedstatsError
from ingest.store.records import digest
from ingest.text import shortened

MAX_JOBS = 256  # in one matrix, which is GitHub's limit

_MAX_NAME = 60


class Job(msgspec.Struct, frozen=True):
    """A fork's job writes one of these, so the types are strict."""

    id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-z]{1,32}\Z")]
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=_MAX_NAME)]
    runner: Annotated[str, msgspec.Meta(max_length=1000)] | None = None
    expected: Annotated[int, msgspec.Meta(ge=1, le=MAX_JOBS)] = 1  # how many jobs must report


# Whichever workflow judges a bot's figures judges them all, so its result replaces any other's.
BOT = Job("bot", "Comments")


def this_job(
    environment: Mapping[str, str], measures: Sequence[str], runner: str | None, expected: int
) -> Job:
    """In a matrix, each job is a runner of its own, which by default is named by its values."""
    matrix = json.loads(environment.get("MATRIX") or "null")
    runner = runner or " ".join(_values(matrix)) or None
    workflow, key = environment.get("GITHUB_WORKFLOW"), environment.get("GITHUB_JOB")
    job_id = digest(workflow, key, json.dumps(matrix, sort_keys=True), runner, *measures)
    return Job(job_id, shortened(runner or key or "Results", _MAX_NAME), runner, expected)


def forward(job: Job, outbox: Path, figures: bytes | Path) -> None:
    """Puts a job's samples, or the folder of its pushes, where the action uploads them from."""
    folder = outbox / job.id
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "job.json").write_bytes(msgspec.json.encode(job))
    if isinstance(figures, bytes):
        (folder / "samples.json").write_bytes(figures)
    else:
        shutil.copytree(figures, folder / "pushes", dirs_exist_ok=True)


def forwarded(inbox: Path) -> list[tuple[Job, Path]]:
    """Lists each job that a fork's workflow uploaded, with its folder."""
    if not (paths := sorted(inbox.glob("*/job.json"))[:MAX_JOBS]):
        raise SpeedstatsError("The fork's workflow uploaded no figures. Its log says why.")
    try:
        jobs = {path.parent: msgspec.json.decode(path.read_bytes(), type=Job) for path in paths}
    except ValueError as error:
        raise SpeedstatsError(f"What the fork's workflow uploaded is damaged: {error}.") from error
    return [(replace(job, expected=max(job.expected, len(jobs))), folder) for folder, job in jobs.items()]


def _values(node: object) -> list[str]:
    if isinstance(node, dict | list):
        return [
            text for child in (node.values() if isinstance(node, dict) else node) for text in _values(child)
        ]
    return [] if node is None else [str(node)]
