"""Each example workflow, played with the action against the loopback GitHub and a bare repository."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from ingest.store.file import query
from ingest.store.queries import file_ids
from tests.gate.actions_runner import MAIN, REPO, ROOT, Event, Project
from tests.loopback_github import LoopbackGitHub
from tests.stories import Story, by

RELEASED = Path(__file__).with_name("released_workflow.yml")
DB = ".speedstats/speedstats.duckdb"
PAST = 20  # commits in data.js


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr("speedstats.sync.data_branch._MAX_PAUSE_S", 0)
    with LoopbackGitHub() as hub:
        yield Project(tmp_path, hub)


@pytest.fixture
def carry_over(project, cli):
    """Imports the history that github-action-benchmark kept, as the manual says."""

    def run(*runners, db=None):
        entries = []
        for number in range(PAST):
            at = datetime.now(UTC) - timedelta(PAST - number)
            commit = {"id": f"{number + 1:040x}"[::-1], "timestamp": at.isoformat(), "message": "A change"}
            benches = [{"name": "test_parse", "value": 10 + number * 7 % 5 / 100, "unit": "iter/sec"}]
            entries.append(
                {"commit": commit, "date": at.timestamp() * 1000, "tool": "pytest", "benches": benches}
            )
        data = {"repoUrl": f"https://github.com/{REPO}", "entries": {"Benchmark": entries}}
        Path("data.js").write_text(f"window.BENCHMARK_DATA = {json.dumps(data)}")
        for runner in runners:
            cli("import", "data.js", *(["--runner", runner] if runner else []), *(["--db", db] if db else []))
        if not db:
            cli("sync", project.remote)

    return run


def test_overlapping_pushes_and_a_laptops_note_reach_a_gate_that_lost_its_cache(project, carry_over, cli):
    carry_over("ubuntu-latest")
    jobs = [job for _ in range(2) for job in project.jobs("results", project.push())]
    project.overlap(jobs)
    assert (len(project.shared()), [job.failed for job in jobs]) == (PAST + 2, [False, False])

    event = project.pull_request({"ms": "200"})
    job = project.run("results", event, cache_fails=True)
    assert (project.status()[0], job.failed) == ("failure", True)
    assert ("22 runs" in project.comment(), "incomplete" in project.comment()) == (True, False)
    assert len(project.shared()) == PAST + 2  # although this job's token may write

    cli("note", "--pr", 7, "--status", "expected", "--text", "Checks more")
    cli("sync", project.remote)
    assert not project.run("results", event).failed
    assert "Checks more" in project.comment()


def test_a_release_branch_is_judged_by_its_branch_point_and_then_by_its_own_pushes(project, carry_over):
    carry_over("ubuntu-latest")
    project.dev.git("branch", "release/1.x")
    project.run("results", project.pull_request({"ms": "300"}, pr=5, base="release/1.x"))
    assert project.status()[0] == "failure"

    project.run("results", project.push({"ms": "300"}, "release/1.x"))
    project.run("results", project.pull_request({"ms": "300"}, pr=6, base="release/1.x"), cache_fails=True)
    assert (project.status()[0], "of release/1.x" in project.comment(6)) == ("success", True)
    project.run("results", project.pull_request({"ms": "300"}))
    assert (project.status()[0], f"{PAST} runs" in project.comment()) == ("failure", True)


def test_the_released_workflow_never_hides_a_longer_history_and_says_how_to_upgrade(project, carry_over):
    carry_over(None, db=f"saved/{DB}")
    project.caches.append(
        (MAIN, ".speedstats", "speedstats-history-41-1", Path("saved/.speedstats").resolve())
    )
    for cache_fails, runs in [(True, 1), (False, PAST + 2)]:
        job = project.run(RELEASED, project.push(), cache_fails=cache_fails)
        assert (job.failed, len(file_ids(job.work / DB))) == (False, runs)
    assert "::warning" in job.log and "contents: write" in job.log
    assert not project.shared()
    project.run(RELEASED, project.pull_request({"ms": "200"}))
    assert project.status()[0] == "failure"

    project.run("results", project.push())
    assert len(project.shared()) == PAST + 3


def test_without_write_access_each_job_of_a_matrix_keeps_its_runs_although_pushes_overlap(project):
    read_only = Path("matrix.yml").resolve()
    read_only.write_text(
        (ROOT / "examples/matrix.yml").read_text().replace("contents: write", "contents: read")
    )
    project.overlap(project.jobs(read_only, project.push()))
    slow, quick = (project.jobs(read_only, project.push())[0] for _ in range(2))
    while not slow.log:  # until its gate has run, and it has yet to save
        next(slow.steps)
    quick.finish()
    slow.finish()
    last = [job.finish() for job in project.jobs(read_only, project.push())]
    count = "SELECT count(*) FROM runs WHERE runner = ?"
    assert [query(job.work / DB, count, f"Python {job.env['VERSION']}") for job in last] == [[(4,)], [(2,)]]
    assert len({key.split("-")[2] for _, _, key, _ in project.caches if "-history-" in key}) == 2


def test_with_no_cache_an_unreadable_branch_is_an_error_and_not_a_pass(project):
    [job] = project.jobs("results", project.pull_request({"ms": "200"}))
    next(job.steps)  # the checkout
    shutil.rmtree(project.remote)
    assert (job.finish().failed, project.status()[0]) == (True, "error")
    assert "Not judged" in project.comment()


def test_a_matrix_has_one_comment_and_one_status_although_the_failing_job_ends_first(project, carry_over):
    carry_over("Python 3.12", "Python 3.13")
    project.overlap(project.jobs("matrix", project.push()))
    assert len(project.shared()) == 2 * PAST + 2

    jobs = project.jobs("matrix", project.pull_request({"ms3.12": "200"}))
    project.overlap(jobs)
    assert [job.failed for job in jobs] == [True, False]
    assert project.status() == ("failure", "Python 3.12: Slower; Python 3.13: Unchanged")
    assert "success" not in [status["state"] for status in project.hub.statuses[project.head]]
    assert project.comment().count("test\\_parse |") == 2


def test_a_forks_pushes_are_judged_together_by_a_job_that_may_post(project, carry_over):
    carry_over("Python 3.12", "Python 3.13")
    tip = project.dev.git("ls-remote", "origin", "speedstats-data")
    project.jobs("matrix", project.pull_request({"ms3.12": "112"}, fork=True))[0].finish()
    event = project.pull_request({"ms3.12": "112"}, fork=True)
    jobs = [job.finish() for job in project.jobs("matrix", event)]
    assert ([job.failed for job in jobs], "workflow_run" in jobs[0].log) == ([True, False], True)
    assert {request.method for request in project.hub.requests} == {"GET"}
    assert not project.run("forks", project.after(event)).failed
    assert project.status() == ("failure", "Python 3.12: Slower; Python 3.13: Unchanged")
    assert "run 2" in project.comment()
    assert tip == project.dev.git("ls-remote", "origin", "speedstats-data")
    assert {scope for scope, *_ in project.caches} == {event.ref}


def test_a_fork_that_uploads_nothing_or_nonsense_gets_an_error(project):
    event = project.pull_request({"ms": "100"}, fork=True)
    project.run("forks", project.after(event))
    assert project.status() == (
        "error",
        "Not judged: The fork's workflow uploaded no figures. Its log says why.",
    )
    project.artifacts[str(event.run_id), "speedstats-1"] = project.dev.folder / "upload"
    no_pairs = {"job": {"id": "a", "name": "x"}, "samples": {"base": "main", "pairs": []}}
    for upload in ({"job": {"id": "--> @everyone", "name": "x"}}, no_pairs):
        project.dev.write({"upload/a/job.json": json.dumps(upload)})
        project.run("forks", project.after(event))
        assert "damaged" in project.status()[1]


def test_a_command_gives_a_firm_verdict_with_no_history_and_never_sees_the_token(project):
    event = project.pull_request({"ms": "115"})
    assert (project.run("command", event).failed, project.status()[0]) == (True, "failure")
    assert "test\\_parse" in project.comment()
    assert set((project.folder / "calls").read_text().splitlines()) == {"no token"}
    project.hub.labels[7] = {"expected slowdown": project.hub.now}
    assert not project.run("command", event).failed

    event = project.pull_request({"ms": "100"}, pr=8, fork=True)
    assert not project.run("command", event).failed
    project.run("forks", project.after(event))
    assert (project.status()[0], "test\\_parse" in project.comment(8)) == ("success", True)
    assert not project.caches


def test_a_bots_figures_are_judged_with_the_cache_and_without(project, db):
    story = Story(db, start=datetime.now(UTC) - timedelta(9)).quiet(30)
    project.hub.add(story.pulls.values(), story.comments)
    job = project.run("bot", Event("schedule", {}, MAIN, project.dev.commits[0]), with_digest=True)
    assert (job.failed, REPO in job.summary) == (False, True)
    event = project.pull_request({}, pr=story.open())
    story.now = project.hub.now
    for _ in range(2):
        story.run(130, by(30))
    project.hub.add(comments=story.comments[-2:])
    for cache_fails in (False, True):
        project.run("bot", project.after(event), cache_fails=cache_fails)
        assert project.status()[0] == "failure"
    assert (len(project.caches), project.dev.git("ls-remote", "origin", "speedstats-data")) == (1, "")


def test_the_actions_python_finds_its_library_and_may_read_a_containers_checkout(tmp_path):
    (tmp_path / "speedstats").symlink_to(sys.prefix)
    env = {
        "RUNNER_TEMP": str(tmp_path),
        "SPEEDSTATS_PYTHON": "/cache/x64/bin/python",
        "GITHUB_WORKSPACE": "/w",
    }
    script = "import os; os.system('echo $LD_LIBRARY_PATH $JOB_LIBRARY_PATH; git config safe.directory')"
    printed = subprocess.check_output(
        ["bash", ROOT / "action/python.sh", "-c", script], env=os.environ | env | {"LD_LIBRARY_PATH": "/own"}
    )
    assert printed.decode().split() == ["/cache/x64/bin/../lib:/own", "/own", "/w"]


def test_the_action_pins_every_dependency_within_its_declared_range():
    lines = (ROOT / "action/constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert [
        each for each in map(Requirement, declared) if pins.get(each.name, "0") not in each.specifier
    ] == []
