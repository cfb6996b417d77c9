"""One status and one comment for several jobs, when they write at the same moment."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ingest.github.client import GitHub
from ingest.model import PullRequest
from speedstats.gate.announcing import Decision, State, announce
from speedstats.gate.workflow import Gate, WorkflowEvent, WorkflowJob, this_job
from tests.loopback_github import LoopbackGitHub
from tests.stories import HOSTILE, REPO

HEAD = "a" * 40
EVENT = WorkflowEvent("pull_request", REPO, "https://git.example", "https://git.example/run/7", HEAD)


@pytest.fixture
def hub():
    with LoopbackGitHub([PullRequest(repo=REPO, pr=1, head_commit=HEAD)]) as server:
        yield server


def end_job(hub, number, state, expected=1, report="Report", name=None):
    job = WorkflowJob(f"job{number}", name or f"Job {number}", expected=expected)
    with GitHub(hub.url, "token") as client:
        gate = Gate(client, EVENT, job, results=(), db=Path("unused"), settings=None, strict=False)
        announce(gate, {1: Decision(state, state.title(), "Alone", report)})


def shown(hub):
    [comment] = hub.thread(REPO, 1)
    return hub.statuses[HEAD][-1]["state"], comment.body


@pytest.mark.parametrize("seed", range(4))
def test_jobs_that_end_together_are_all_counted_and_no_success_shows_meanwhile(hub, seed):
    chance = random.Random(seed)
    hub.before = lambda request: time.sleep(chance.random() / 100)
    states = [State.FAILURE if number == seed else State.SUCCESS for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: end_job(hub, number, states[number], expected=4), range(4)))
    state, comment = shown(hub)
    assert (state, comment.count("### Job"), "Waiting" in comment) == ("failure", 4, False)
    assert "success" not in [status["state"] for status in hub.statuses[HEAD]]


def test_the_status_waits_for_every_job_and_a_job_that_runs_again_replaces_its_result(hub):
    end_job(hub, 0, State.SUCCESS, expected=2)
    assert shown(hub)[0] == "pending"
    end_job(hub, 1, State.FAILURE, expected=2, report="First try")
    end_job(hub, 1, State.SUCCESS, expected=2, report="Second try")
    state, comment = shown(hub)
    assert (state, "First try" in comment, "Second try" in comment) == ("success", False, True)


def test_long_reports_share_one_comment_and_the_failing_job_comes_first(hub):
    for number, state in enumerate([State.SUCCESS, State.SUCCESS, State.FAILURE]):
        end_job(hub, number, state, report=f"Verdict {number}\n\n<details>{str(number) * 60_000}</details>")
    state, comment = shown(hub)
    assert (state, "2" * 60_000 in comment) == ("failure", True)
    assert comment.index("Verdict 2") < comment.index("Verdict 0") < comment.index("Verdict 1")


def test_a_jobs_name_stays_text(hub):
    end_job(hub, 0, State.SUCCESS, expected=2, name=f"{HOSTILE} 🚀 &state=failure")
    end_job(hub, 1, State.SUCCESS, expected=2)
    state, comment = shown(hub)
    assert (state, "<b>" in comment, "@someone" in comment) == ("success", False, False)


def test_the_jobs_of_a_matrix_that_names_no_runner_are_named_by_their_values(monkeypatch):
    def job_for(version):
        monkeypatch.setenv("MATRIX", f'{{"os": "linux", "build": {{"python": "{version}"}}}}')
        return this_job(["results.json"], None, 1)

    one, other = job_for("3.12"), job_for("3.13")
    assert (one.runner, other.runner, one.id == other.id) == ("linux 3.12", "linux 3.13", False)
