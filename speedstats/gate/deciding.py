"""Decides on pull requests: against the history, by measuring beside the base, or from a fork's upload."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import msgspec

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.github.client import CAPPED, GONE, RefusedError
from ingest.text import shortened
from speedstats.answers.assessment import Failure, assess, failure, headline
from speedstats.experiments.measuring import Samples, judge_samples, measure
from speedstats.experiments.workspace import BenchmarkCommand
from speedstats.gate.announcing import Decision, Decisions, State, announce, set_status
from speedstats.gate.job_history import import_pushes, read_history
from speedstats.gate.workflow import BOT_JOB, MAX_JOBS, Gate, WorkflowJob
from speedstats.history.cache import load_history
from speedstats.history.frames import Conclusion, pr_patch
from speedstats.history.missing import missing_of
from speedstats.history.notes import Note, Status, read_notes
from speedstats.outputs.markdown import to_markdown
from speedstats.outputs.report import render_report
from speedstats.sync.data_branch import settings_as_environment

EXPECTED_LABEL = "expected slowdown"

_HAS_LABEL = f"It has the label “{EXPECTED_LABEL}”."
_INCOMPLETE = ", with benchmarks missing"

Pulls = dict[int, bool]  # whether each pull request has the label, by its number


class _Upload(msgspec.Struct):
    """What a fork's job hands to a job that may post. If it has no samples, its pushes lie beside it."""

    job: WorkflowJob
    samples: Samples | None = None


def open_pulls(gate: Gate) -> Pulls:
    """Finds the pull requests whose head is the event's commit, since the event names none for a fork."""
    return {
        pull["number"]: any(label["name"] == EXPECTED_LABEL for label in pull.get("labels") or ())
        for pull in gate.listing("pulls", state="open")
        if pull["head"].get("sha") == gate.event.commit
    }


def announced(gate: Gate, pulls: Pulls, decide: Callable[[Gate, Pulls], Decisions]) -> State:
    """Decides and announces the outcome, even if that is an error. A crash leaves the status pending."""
    announce(gate, dict.fromkeys(pulls, Decision(State.PENDING, "Judging", "Judging.")))
    try:
        decisions = decide(gate, pulls)
    except SpeedstatsError as error:
        why = f"Not judged: {error}"
        failed = Decision(State.ERROR, "Not judged", why, to_markdown(shortened(why)))
        announce(gate, dict.fromkeys(pulls, failed))
        raise
    return announce(gate, decisions)


def by_history(gate: Gate, pulls: Pulls) -> Decisions:
    """Judges the job's result files, or else a bot's figures, against the history."""
    read_history(gate, list(pulls), has_results=bool(gate.results))
    decisions = _judge_pushes(gate, pulls, gate.beside_db("pushes"))
    if gate.results and not gate.event.may_post:
        shutil.copytree(gate.beside_db("pushes"), _write_upload(gate) / "pushes", dirs_exist_ok=True)
    return decisions


def by_measuring(script: str, setup: str | None, gate: Gate, pulls: Pulls) -> Decisions:
    """Measures the test merge that the job checked out against its first parent."""
    if len(gate.results) > 1:
        raise SpeedstatsError("With `command`, `results` is the one file that the command writes.")
    header = (git.ask("cat-file", "commit", "HEAD") or "").partition("\n\n")[0]  # a shallow log hides parents
    parents = re.findall(r"^parent (\w+)", header, re.MULTILINE)
    if gate.event.name != "pull_request" or parents[1:] != [gate.event.commit]:
        raise SpeedstatsError("`command` needs a pull_request event, and actions/checkout with no `ref`.")
    if not git.resolve(parents[0]):
        credentials = settings_as_environment(gate.git_credentials())
        git.run("fetch", "--quiet", "--no-tags", "--depth=1", "origin", parents[0], env=credentials)
    # The benchmarks get the job's own environment: not our token, nor the libraries of our Python.
    for name in ("GH_TOKEN", "GH_ENTERPRISE_TOKEN"):
        os.environ.pop(name, None)
    if "JOB_LIBRARY_PATH" in os.environ:
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("JOB_LIBRARY_PATH")
    arguments = ("bash", "-eo", "pipefail", "-c", script)  # as for a step's `run`
    results = Path(gate.results[0]) if gate.results else None
    samples = measure(BenchmarkCommand(arguments, results, setup), parents[0], gate.settings)
    if not gate.event.may_post:
        _write_upload(gate, samples)
    return _judge_samples(gate, pulls, samples)


def announce_uploads(gate: Gate, pulls: Pulls) -> State:
    """Judges the figures that a fork's jobs uploaded. Nothing else of theirs is trusted or posted."""

    @cache
    def clean_database() -> bytes:
        read_history(gate, list(pulls), has_results=True)
        return gate.db.read_bytes()

    def decide(folder: Path, gate: Gate, pulls: Pulls) -> Decisions:
        if samples := uploads[folder].samples:
            return _judge_samples(gate, pulls, samples)
        gate.db.write_bytes(clean_database())  # as in its own workflow, a job sees no other job's figures
        return _judge_pushes(gate, pulls, folder / "pushes")

    try:
        uploads = _read_uploads(gate.beside_db("forward"))
    except SpeedstatsError as error:
        set_status(gate, State.ERROR, f"Not judged: {error}")
        raise
    states = []
    for folder, upload in uploads.items():
        job = msgspec.structs.replace(upload.job, expected=max(upload.job.expected, len(uploads)))
        states.append(announced(replace(gate, job=job, results=()), pulls, partial(decide, folder)))
    return min(states, key=State.rank)


def _write_upload(gate: Gate, samples: Samples | None = None) -> Path:
    """Describes the job in the folder that the action uploads, and returns that folder."""
    folder = gate.beside_db("forward") / gate.job.id
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "job.json").write_bytes(msgspec.json.encode(_Upload(gate.job, samples)))
    return folder


def _read_uploads(inbox: Path) -> dict[Path, _Upload]:
    if not (paths := sorted(inbox.glob("*/job.json"))[:MAX_JOBS]):
        raise SpeedstatsError("The fork's workflow uploaded no figures. Its log says why.")
    try:
        return {path.parent: msgspec.json.decode(path.read_bytes(), type=_Upload) for path in paths}
    except (ValueError, RecursionError) as error:
        raise SpeedstatsError(f"What the fork's workflow uploaded is damaged: {error}.") from error


def _judge_samples(gate: Gate, pulls: Pulls, samples: Samples) -> Decisions:
    found = judge_samples(samples, gate.settings)
    fails = found.slower or (gate.strict and (found.undecided or found.missing))
    summary = "Slower" if found.slower else "Cannot tell" if found.undecided else "Not slower"
    summary += _INCOMPLETE if found.missing else ""
    plain = Decision(State.FAILURE if fails else State.SUCCESS, summary, found.headline, found.markdown)
    excused = _excused(Status.EXPECTED, found.headline, f"{_HAS_LABEL}\n\n{found.markdown}")
    return {pr: excused if found.slower and has_label else plain for pr, has_label in pulls.items()}


def _judge_pushes(gate: Gate, pulls: Pulls, pushes: Path) -> Decisions:
    if gate.job != BOT_JOB:
        for pr in pulls:
            import_pushes(gate, pushes, pr)
    return {pr: _judge_head(gate, pr, has_label) for pr, has_label in pulls.items()}


def _judge_head(gate: Gate, pr: int, has_label: bool) -> Decision:
    history = load_history(gate.db, gate.settings, gate.event.repo)
    patch, commit = pr_patch(pr), gate.event.commit
    # A bot may name the test merge that CI checked out, in place of the head.
    named = history.runs.filter(patch=patch).sort("run")["commit"].drop_nulls().last()
    if isinstance(named, str) and not commit.startswith(named) and _is_test_merge(gate, named):
        commit = named
    verdict = assess(history, patch, commit, gate.event.began_at)
    if gate.job.runner or gate.job.expected > 1:  # one job of several does not lack the others' figures
        expected, missing = missing_of(history, patch, whole_matrix=False)
        verdict = replace(verdict, expected=expected, missing=missing, silent=[])
    note = read_notes(gate.db, history.source).get(patch)
    if has_label:
        note = Note(patch, Status.EXPECTED, _HAS_LABEL, as_of=_labelled_at(gate, pr))

    line, report = headline(verdict), render_report(verdict, note, gate.settings)
    if failure(verdict, note, strict=True) == Failure.NO_RESULT:
        return Decision(State.ERROR, "No figures", line, report)
    cannot_tell = verdict.conclusion == Conclusion.CANNOT_TELL
    fails = failure(verdict, note, strict=gate.strict) or (gate.strict and cannot_tell)
    if note and not fails and failure(verdict, None, strict=gate.strict):
        return _excused(note.status, line, report)
    summary = verdict.conclusion.capitalize() + (_INCOMPLETE if verdict.missing else "")
    return Decision(State.FAILURE if fails else State.SUCCESS, summary, line, report)


def _excused(status: str, line: str, report: str) -> Decision:
    return Decision(State.SUCCESS, f"Marked {status}", f"Marked {status}. {line}", report)


def _labelled_at(gate: Gate, pr: int) -> datetime | None:
    """Returns when the label was last added, or None if that was too recently for GitHub to list it."""
    labellings = (item for item in gate.listing(f"issues/{pr}/events") if item["event"] == "labeled")
    times = [item["created_at"] for item in labellings if item["label"]["name"] == EXPECTED_LABEL]
    return max(map(datetime.fromisoformat, times), default=None)


def _is_test_merge(gate: Gate, commit: str) -> bool:
    """Says whether a commit is the head merged into a base, which is what a `pull_request` job checks out."""
    try:
        found = gate.hub.object(f"/repos/{gate.event.repo}/commits/{quote(commit, safe='')}")
    except RefusedError as error:
        if error.status not in (CAPPED, *GONE):  # 422 is also how GitHub says that there is no such commit
            raise
        return False
    return [parent["sha"] for parent in found.get("parents") or ()][1:] == [gate.event.commit]
