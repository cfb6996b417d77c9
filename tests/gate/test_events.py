"""The `gate` command, given the events of Actions, against the loopback GitHub."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ingest import git
from ingest.model import REPORT_MARKER
from speedstats.gate.gate_command import gate_command
from tests.ingest.bot_comments import CODSPEED_QUIET
from tests.loopback_github import NO_PERMISSION, LoopbackGitHub
from tests.stories import REPO, TABLE_SETTINGS, Story, TableStory, by

HEADS = [letter * 40 for letter in "abcd"]
COMMANDS = ["##[error]x", "::error::x"]
BASE, QUEUED, TEST_MERGE = "1" * 40, "2" * 40, "3" * 40


class Actions:
    """A repository with one open pull request. Each job starts from the saved history, as on a new runner."""

    def __init__(self, story, hub, cli):
        self.story, self.hub, self.cli, self.pr = story, hub, cli, story.open()
        self.server = Path("server").resolve().as_uri()
        git.run("init", "--bare", "--template=", f"server/{REPO}")
        self.cache = story.db.with_name("saved.duckdb")
        hub.add(story.pulls.values(), story.comments)

    def push(self, head):
        self.story.wait(1)
        self.head, self.pushed_at, self.hub.now = head, self.story.now.isoformat(), self.story.now
        self.hub.update(REPO, self.pr, head_commit=head)

    def figures(self, change=()):
        self.story.run(self.pr, change)
        return replace(self.story.comments[-1], github_id=None)

    def job(self, name, event, *arguments, status=0, sha=BASE, ref="refs/heads/main"):
        self.story.db.unlink(missing_ok=True)
        if self.cache.exists():
            shutil.copy(self.cache, self.story.db)
        Path("event.json").write_text(json.dumps(event | {"repository": {"default_branch": "main"}}))
        Path("output").write_text("")
        given = {
            "EVENT_NAME": name, "EVENT_PATH": "event.json", "REPOSITORY": REPO, "SHA": sha, "REF": ref,
            "SERVER_URL": self.server, "RUN_ID": "7", "API_URL": self.hub.url, "OUTPUT": "output",
        }  # fmt: skip
        with pytest.MonkeyPatch.context() as patch:
            for variable, value in given.items():
                patch.setenv(f"GITHUB_{variable}", value)
            result = self.cli("gate", *arguments, status=status)
        if "keeps-history=true" in Path("output").read_text():
            shutil.copy(self.story.db, self.cache)
        return result

    def after_ci(self, *arguments, status=0, **fields):
        run = {
            "event": "pull_request", "head_sha": self.head, "head_commit": {"id": self.head},
            "head_branch": "x", "created_at": self.pushed_at, "conclusion": "success",
        }  # fmt: skip
        return self.job("workflow_run", {"workflow_run": run | fields}, *arguments, status=status)

    def in_ci(self, *arguments, status=0):
        pull = {"head": {"sha": self.head, "repo": {"full_name": REPO}}, "updated_at": self.pushed_at}
        return self.job("pull_request", {"pull_request": pull}, *arguments, status=status, sha=TEST_MERGE)

    def status(self, commit=None):
        """Its state, and the first words of its description."""
        newest = self.hub.statuses[commit or self.head][-1]
        return newest["state"], newest["description"].partition(":")[0]

    def reports(self):
        return [each.body for each in self.hub.thread(REPO, self.pr) if REPORT_MARKER in each.body]


@pytest.fixture
def hub():
    with LoopbackGitHub() as server:
        yield server


@pytest.fixture
def actions(story, hub, cli):
    """With OneFlow's bot, which names no commit."""
    actions = Actions(story, hub, cli)
    actions.push(HEADS[0])
    return actions


def test_a_push_with_no_figures_is_not_green_by_the_verdict_before_nor_by_the_label(actions, hub):
    hub.add(comments=[actions.figures()])
    actions.after_ci("--strict")
    actions.after_ci(conclusion="skipped", created_at="2030-01-01T00:00:00Z")
    assert actions.status() == ("success", "Unchanged")
    assert hub.statuses[HEADS[0]][-1]["target_url"].startswith(f"{actions.server}/{REPO}/actions/runs/7#")

    actions.push(HEADS[1])
    hub.labels[actions.pr] = {"expected slowdown": actions.story.now}
    summary = actions.after_ci().stdout
    [report] = actions.reports()
    assert actions.status() == ("error", "Cannot tell")
    assert "bbbbbbb" in report and summary.removeprefix(REPORT_MARKER) in report
    assert "no open pull request" in actions.after_ci(head_commit={"id": HEADS[0]}).stderr
    assert actions.reports() == [report]
    assert not actions.cache.exists()


def test_a_bot_that_edits_in_place_is_slower_from_the_second_push(db, hub, cli):
    Path("speedstats.toml").write_text(TABLE_SETTINGS + "edited_in_place = true")
    actions, states = Actions(TableStory(db, 6).quiet(30), hub, cli), []
    for head in HEADS[:2]:
        actions.push(head)
        figures = actions.figures(by(30, "case_1"))
        if states:
            hub.edit(hub.thread(REPO, actions.pr)[0].github_id, figures.body)
        else:
            hub.add(comments=[figures])
        actions.after_ci()
        states.append(actions.status())
    assert states == [("success", "Run again"), ("failure", "Slower")]


def _slower_twice(actions, hub):
    for head in HEADS[:2]:
        actions.push(head)
        hub.add(comments=[actions.figures(by(30, 16))])


def test_the_label_covers_what_was_seen_when_it_was_added(actions, hub):
    _slower_twice(actions, hub)
    hub.labels[actions.pr] = {"expected slowdown": actions.story.now}
    actions.push(HEADS[2])
    hub.add(comments=[actions.figures(by(200, 16, 8))])
    actions.after_ci()
    assert actions.status()[0] == "failure"
    hub.labels[actions.pr] = {"expected slowdown": actions.story.now}
    actions.after_ci()
    assert actions.status() == ("success", "Marked expected. Slower")


def test_a_slow_benchmark_that_stops_running_is_not_fixed(actions, hub):
    _slower_twice(actions, hub)
    actions.push(HEADS[2])
    actions.story.run(actions.pr, only=(8, 4, 2, 1))
    hub.add(comments=[replace(actions.story.comments[-1], github_id=None)])
    actions.after_ci()
    assert actions.status()[0] == "failure"


def test_a_review_that_names_a_commit_counts_for_it_alone_however_late(db, hub, cli):
    def state_after(named):
        heading = f"| Benchmark suite | Current: {named} | Previous: {BASE} | Ratio |\n|-|-|-|-|"
        hub.edit_review(REPO, actions.pr, f"# Benchmark\n\n{heading}\n| `parse` | `120` ns/iter | | |")
        actions.after_ci()
        return actions.status()[0]

    actions = Actions(Story(db), hub, cli)
    actions.push(HEADS[0])
    hub.reviews[REPO, actions.pr] = [replace(actions.figures(), github_id=1, body="Running", commit=HEADS[0])]
    hub.parents[TEST_MERGE] = [BASE, HEADS[0]]
    assert state_after(TEST_MERGE) == "success"
    actions.push(HEADS[2])
    assert [state_after(named) for named in (TEST_MERGE, HEADS[2])] == ["error", "success"]


def test_a_bot_that_found_no_change_passes_the_commit_that_it_names(db, hub, cli):
    actions, states = Actions(Story(db), hub, cli), []
    body = f"{CODSPEED_QUIET}\nComparing topic ({HEADS[0][:7]}) with main ({BASE[:7]})"
    hub.add(comments=[replace(actions.figures(), body=body, author="codspeed-hq[bot]")])
    for head in HEADS[:2]:
        actions.push(head)
        actions.after_ci("--strict")
        states.append(actions.status())
    assert states == [("success", "Unchanged"), ("error", "Cannot tell")]


@pytest.mark.parametrize("state", ["success", "failure", None])
def test_a_merge_queue_gets_the_status_of_the_pull_requests_head(actions, hub, state):
    hub.statuses[HEADS[0]] = [
        {"context": context, "state": each, "description": "As judged."}
        for context, each in [("speedstats", "pending"), ("speedstats", state), ("lint", "success")]
        if each
    ]
    branch = f"gh-readonly-queue/release/1.x/pr-{actions.pr}-{BASE}"
    group = {"head_sha": QUEUED, "head_ref": f"refs/heads/{branch}"}
    actions.job("merge_group", {"merge_group": group}, status=0 if state == "success" else 3)
    actions.after_ci(event="merge_group", head_branch=branch, head_commit={"id": QUEUED})
    actions.after_ci(head_branch=branch, head_commit={"id": HEADS[1]})  # a fork's branch of that name
    assert [each["state"] for each in hub.statuses[QUEUED]] == [state or "error"] * 2
    assert not hub.statuses[HEADS[1]]


def test_a_job_that_ends_after_the_next_push_sets_its_heads_status_and_leaves_the_comment(story, cli):
    """It runs on Enterprise Server, and after `pull_request_target`, whose event also names the base."""

    def push_meanwhile(request):
        if request.method == "POST" and "/statuses/" in request.path:
            hub.update(REPO, actions.pr, head_commit=HEADS[1])

    with LoopbackGitHub(prefix="/api/v3") as hub:
        actions = Actions(story, hub, cli)
        actions.push(HEADS[0])
        hub.add(comments=[actions.figures(by(30)), actions.figures(by(30))])
        hub.before = push_meanwhile
        actions.after_ci(event="pull_request_target", head_sha=BASE)
    assert (actions.status(), hub.statuses[BASE], actions.reports()) == (("failure", "Slower"), [], [])


def test_strict_fails_what_needs_another_run_and_a_locked_thread_still_gets_its_status(actions, hub):
    hub.add(comments=[actions.figures(by(30, 16))])
    hub.locked.add(actions.pr)
    assert "is locked" in actions.after_ci("--strict").stderr
    assert [each["state"] for each in hub.statuses[HEADS[0]]] == ["pending", "failure"]


def test_a_failed_fetch_is_an_error_and_a_refused_status_names_the_permission(actions, hub):
    hub.before = lambda request: NO_PERMISSION if request.path.endswith("/issues/comments") else None
    actions.after_ci(status=1)
    assert actions.status() == ("error", "Not judged")
    hub.before = lambda request: NO_PERMISSION if request.method == "POST" else None
    assert "statuses: write" in actions.after_ci(status=1).stderr


def test_strict_fails_with_no_history_and_names_that_look_like_commands_stay_text(actions, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    rows = [{"name": name, "value": value, "unit": "ms"} for name in COMMANDS for value in (5, "x")]
    Path("results.json").write_text(json.dumps(rows))
    log = actions.in_ci("results.json", "--runner", COMMANDS[0], "--strict", status=3).output
    assert actions.status() == ("failure", "Cannot tell")
    actions.push(HEADS[1])
    log += actions.in_ci("missing\n::error::x", status=1).output
    assert ("## [error]x" in log, actions.status()[0]) == (True, "error")
    assert not re.search(r"^\s*::|##\[", log, re.MULTILINE)


def test_what_is_no_event_to_judge_gets_a_sentence(actions, cli):
    assert "not GitHub Actions" in cli("gate", status=1).stderr
    assert "names no commit" in actions.job("issue_comment", {}, status=1).stderr
    assert "is not a workflow_run event" in actions.job("workflow_run", {}, status=1).stderr
    actions.job("push", {}, ref="refs/heads/other")
    assert not actions.cache.exists()


def test_the_action_gives_the_command_the_inputs_that_it_reads():
    action = (Path(__file__).parents[2] / "action.yml").read_text(encoding="utf-8")
    read = {option.envvar for option in gate_command.params} - {None, "GITHUB_API_URL"}
    assert set(re.findall(r"INPUT_\w+", action)) == read
