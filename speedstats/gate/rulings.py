"""The two ways to judge a pull request: against the history, or by measuring it beside its base."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from ingest import git
from ingest.errors import SpeedstatsError
from speedstats.answers.assessment import Failure, assess, failure, headline
from speedstats.experiments.measuring import Measured, measure
from speedstats.experiments.running import BenchmarkCommand
from speedstats.gate.heads import Pulls, is_test_merge, labelled_at
from speedstats.gate.joint_status import State
from speedstats.gate.updating import Gate
from speedstats.history.cache import load_history
from speedstats.history.frames import Conclusion, pr_patch
from speedstats.history.missing import missing_of
from speedstats.history.notes import Note, Status, read_notes
from speedstats.outputs.report import render_report
from speedstats.sync.data_branch import settings_as_environment

EXPECTED_LABEL = "expected slowdown"

_HAS_LABEL = f"It has the label “{EXPECTED_LABEL}”."
_INCOMPLETE = ", with benchmarks missing"


@dataclass(frozen=True)
class Ruling:
    """One job's verdict on one pull request."""

    state: State
    summary: str  # a word or two, for a status that lists several jobs
    line: str  # for a status that is this job's alone
    report: str = ""  # in Markdown


Rulings = dict[int, Ruling]  # by pull request


def by_history(gate: Gate, pr: int, labels: list[str], *, one_of_several: bool) -> Ruling:
    """Judges the head against the history. A job that is one of several does not lack the others' figures."""
    history = load_history(gate.db, gate.settings, gate.trigger.repo)
    patch, head = pr_patch(pr), gate.trigger.commit
    # A bot may name the test merge that CI checked out, in place of the head.
    named = history.runs.filter(patch=patch).sort("run")["commit"].drop_nulls().last()
    is_other = isinstance(named, str) and not head.startswith(named)
    measured = str(named) if is_other and is_test_merge(gate.hub, history.repo, str(named), head) else head
    verdict = assess(history, patch, measured, gate.trigger.began_at)
    if one_of_several:
        expected, missing = missing_of(history, patch, whole_matrix=False)
        verdict = replace(verdict, expected=expected, missing=missing, silent=[])
    note = read_notes(gate.db, history.source).get(patch)
    if EXPECTED_LABEL in labels:
        since = labelled_at(gate.hub, history.repo, pr, EXPECTED_LABEL)
        note = Note(patch, Status.EXPECTED, _HAS_LABEL, as_of=since)

    line, report = headline(verdict), render_report(verdict, note, gate.settings)
    if failure(verdict, note, strict=True) == Failure.NO_RESULT:
        return Ruling(State.ERROR, "No figures", line, report)
    cannot_tell = verdict.conclusion == Conclusion.CANNOT_TELL
    fails = failure(verdict, note, strict=gate.strict) or (gate.strict and cannot_tell)
    summary = verdict.conclusion.capitalize() + (_INCOMPLETE if verdict.missing else "")
    ruling = Ruling(State.FAILURE if fails else State.SUCCESS, summary, line, report)
    is_excused = not fails and failure(verdict, None, strict=gate.strict)
    return _excused(ruling, note.status) if note and is_excused else ruling


def by_measurement(measured: Measured, pulls: Pulls, *, strict: bool) -> Rulings:
    fails = measured.slower or (strict and (measured.undecided or measured.missing))
    summary = "Slower" if measured.slower else "Cannot tell" if measured.undecided else "Not slower"
    summary += _INCOMPLETE if measured.missing else ""
    plain = Ruling(State.FAILURE if fails else State.SUCCESS, summary, measured.headline, measured.markdown)
    excused = replace(_excused(plain, Status.EXPECTED), report=f"{_HAS_LABEL}\n\n{plain.report}")
    return {pr: excused if measured.slower and EXPECTED_LABEL in pulls[pr] else plain for pr in pulls}


def measure_against_base(gate: Gate, script: str, results: Path | None, setup: str | None) -> Measured:
    """Measures the test merge that the job checked out against its first parent."""
    header = (git.ask("cat-file", "commit", "HEAD") or "").partition("\n\n")[0]  # a shallow log hides parents
    parents = [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]
    if gate.trigger.event != "pull_request" or parents[1:] != [gate.trigger.commit]:
        raise SpeedstatsError("`command` needs a pull_request event, and actions/checkout with no `ref`.")
    if not git.resolve(parents[0]):
        credentials = settings_as_environment(gate.credentials)
        git.run("fetch", "--quiet", "--no-tags", "--depth=1", "origin", parents[0], env=credentials)
    # The benchmarks get the job's own environment: not our token, nor the libraries of our Python.
    for name in ("GH_TOKEN", "GH_ENTERPRISE_TOKEN"):
        os.environ.pop(name, None)
    if "JOB_LIBRARY_PATH" in os.environ:
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("JOB_LIBRARY_PATH")
    arguments = (shutil.which("bash") or "bash", "-eo", "pipefail", "-c", script)  # as for a step's `run`
    return measure(BenchmarkCommand(arguments, results, setup), base=parents[0], settings=gate.settings)


def _excused(ruling: Ruling, status: str) -> Ruling:
    return Ruling(State.SUCCESS, f"Marked {status}", f"Marked {status}. {ruling.line}", ruling.report)
