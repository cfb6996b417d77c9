"""A stand-in for GitHub Actions, which plays a workflow file and action.yml step by step.

Git, the shell steps and `speedstats` are real. The cache and the artifacts are folders, with GitHub's rules
of scope and order. The action's Python is not installed: its commands are called in this process.
"""

import itertools
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from ingest.model import REPORT_MARKER, PullRequest
from speedstats.cli import main
from tests.repository import Repository

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
REPO, MAIN = "example/engine", "refs/heads/main"

# In place of `python -m pytest`: one benchmark, which takes as long as the checkout says, on an ever new CPU.
BENCHMARK = r"""#!/bin/sh
echo "${GH_TOKEN-no token}" >>"$CALLS"
awk -v n="$(wc -l <"$CALLS")" -v ms="$(cat "ms$VERSION" 2>/dev/null || cat ms)" 'BEGIN {
  s = ms * (1 + sin(7 * n) / 300) / 1000
  printf "{\"machine_info\": {\"node\": \"host%d\", \"cpu\": {\"brand_raw\": \"CPU %d\"}}, ", n, n
  printf "\"commit_info\": {}, \"benchmarks\": [{\"name\": \"test_parse\", \"fullname\": \"test_parse\", "
  printf "\"stats\": {\"mean\": %f, \"stddev\": 0.0002, \"rounds\": 50}}]}", s
}' >results.json
"""
_TOKEN = re.compile(r"'[^']*'|&&|\|\||[=!]=|[!()]|[\w.-]+")


def evaluate(expression, context):
    """Evaluates the part of GitHub's expression language that our files use."""
    words = {"&&": "and", "||": "or", "!": "not", "always": "always", "toJSON": "to_json"}

    def look_up(path):
        value = context
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    tokens = _TOKEN.findall(expression.strip().removeprefix("${{").removesuffix("}}"))
    python = [words.get(each) or (f"look_up({each!r})" if each[0].isalpha() else each) for each in tokens]
    return eval(" ".join(python), {"look_up": look_up, "always": lambda: True, "to_json": json.dumps})


def expand(value, context):
    def text(found):
        result = evaluate(found[1], context)
        return "" if result is None else str(result)

    return str(value).lower() if isinstance(value, bool) else re.sub(r"\$\{\{(.*?)\}\}", text, str(value))


@dataclass
class Event:
    name: str
    payload: dict
    ref: str
    sha: str
    base_ref: str = MAIN
    is_fork: bool = False
    run_id: int = field(default_factory=itertools.count(1).__next__)


class Project:
    """A repository on GitHub, with the developer's clone that pushes to it."""

    def __init__(self, folder, hub):
        self.folder, self.hub, self.remote = folder, hub, folder / "remote.git"
        self.caches, self.artifacts, self.numbers = [], {}, itertools.count(1)
        self.dev = Repository(folder / "dev")
        self.dev.git("init", "--bare", "--template=", str(self.remote))
        self.dev.git("remote", "add", "origin", str(self.remote))
        self._script(self.remote / "hooks/pre-receive", '#!/bin/sh\ntest "${CONTENTS:-write}" = write\n')
        for name in ("python", "pytest"):
            self._script(folder / "bin" / name, BENCHMARK)
        self._script(folder / "action/python.sh", 'printf "%s\\0" "$@" >"$RUNNER_TEMP/arguments"')
        hub.add([PullRequest(repo=REPO, pr=1, state="closed", base_branch="main", default_branch="main")])
        self.push({"ms": "100", ".gitignore": "results.json\n"})

    def push(self, files=None, branch="main"):
        self.dev.git("switch", "-C", branch, *([branch] if self.dev.git("branch", "--list", branch) else []))
        sha = self.dev.commit(files)
        self.dev.git("push", "origin", branch)
        committed = {"timestamp": datetime.now(UTC).isoformat()}
        return Event("push", {"head_commit": committed}, f"refs/heads/{branch}", sha)

    def pull_request(self, files, pr=7, base="main", fork=False):
        """Opens a pull request, or pushes to it again."""
        self.dev.git("switch", "--detach", base)
        head, ref = self.dev.commit(files), f"refs/pull/{pr}/merge"
        merge = self.dev.git("commit-tree", "HEAD^{tree}", "-p", base, "-p", head, "-m", "Merge")
        self.dev.git("push", "origin", f"+{merge}:{ref}")
        self.hub.now, self.head = max(self.hub.now, datetime.now(UTC)), head
        self.hub.add(
            [
                PullRequest(
                    repo=REPO, pr=pr, state="open", base_branch=base, default_branch="main", head_commit=head
                )
            ]
        )
        source = {"sha": head, "repo": {"full_name": "stranger/engine" if fork else REPO}}
        pull = {"head": source, "updated_at": self.hub.now.isoformat()}
        return Event("pull_request", {"pull_request": pull}, ref, merge, f"refs/heads/{base}", fork)

    def after(self, event):
        """The `workflow_run` event that follows a pull request's."""
        pull = event.payload["pull_request"]
        run = {
            "id": event.run_id, "event": event.name, "conclusion": "success",
            "created_at": pull["updated_at"],
            "head_commit": {"id": pull["head"]["sha"]}, "head_repository": pull["head"]["repo"],
        }  # fmt: skip
        return Event("workflow_run", {"workflow_run": run}, MAIN, self.dev.git("rev-parse", "main"))

    def jobs(self, workflow, event, **switches):
        """The jobs that an event starts. `workflow` is the name of an example, or a path."""
        path = workflow if isinstance(workflow, Path) else ROOT / "examples" / f"{workflow}.yml"
        flow = yaml.safe_load(path.read_text(encoding="utf-8"))
        assert event.name in flow[True]  # to YAML, `on` means true
        [(key, job)] = flow["jobs"].items()
        axes = job.get("strategy", {}).get("matrix", {})
        matrix = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        return [PlayedJob(self, flow, key, event, matrix, index, **switches) for index in range(len(matrix))]

    def run(self, workflow, event, **switches):
        return [job.finish() for job in self.jobs(workflow, event, **switches)][-1]

    def overlap(self, jobs):
        """Plays the jobs a step at a time, by turns."""
        for _ in itertools.zip_longest(*(job.steps for job in jobs)):
            pass

    def status(self):
        newest = self.hub.statuses[self.head][-1]
        return newest["state"], newest["description"]

    def comment(self, pr=7):
        [body] = [each.body for each in self.hub.thread(REPO, pr) if REPORT_MARKER in each.body]
        return body

    def shared(self):
        """The results on the data branch."""
        if not self.dev.git("ls-remote", "origin", "speedstats-data"):
            return []
        listing = self.dev.git("-C", str(self.remote), "ls-tree", "-r", "--name-only", "speedstats-data")
        return [path for path in listing.split() if path.startswith("results/")]

    def _script(self, path, text):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)


class PlayedJob:
    """One job on a new machine. With `cache_fails`, every restore is a miss.

    The digest takes an analysis of its own, so that step is played only `with_digest`.
    """

    def __init__(self, project, flow, key, event, matrix, index, cache_fails=False, with_digest=False):
        self.project, self.event, self.cache_fails = project, event, cache_fails
        self.commands = ("gate", "digest") if with_digest else ("gate",)
        self.failed, self.log, self.summary = False, "", ""
        self.temp = project.folder / f"job{next(project.numbers)}"
        self.work = self.temp / "work"
        self.work.mkdir(parents=True)
        payload = event.payload | {"repository": {"default_branch": "main"}}
        (self.temp / "event.json").write_text(json.dumps(payload))
        github = {
            "event_name": event.name, "repository": REPO, "sha": event.sha, "ref": event.ref, "job": key,
            "workflow": flow["name"], "run_id": event.run_id, "run_attempt": self.temp.name.strip("job"),
            "server_url": project.hub.origin, "api_url": project.hub.url, "actions": "true",
            "event_path": self.temp / "event.json", "action_path": project.folder, "workspace": self.work,
            "output": self.temp / "output", "step_summary": self.temp / "summary",
        }  # fmt: skip
        self.permissions = {"contents": "read"} if event.is_fork else flow["permissions"]
        self.env = {f"GITHUB_{name.upper()}": str(value) for name, value in github.items()} | {
            "RUNNER_TEMP": str(self.temp), "CONTENTS": self.permissions["contents"], "VERSION": "",
            "PATH": f"{project.folder / 'bin'}:{os.environ['PATH']}", "CALLS": str(project.folder / "calls"),
            "GIT_CONFIG_GLOBAL": os.devnull,
        }  # fmt: skip
        context = {
            "github": github | {"event": payload, "token": "job-token"},
            "matrix": matrix[index] or None,
            "strategy": {"job-index": index, "job-total": len(matrix)},
        }
        job = flow["jobs"][key]
        self.steps = self._play(job["steps"] if evaluate(job.get("if", "1"), context) else [], context)

    def finish(self):
        for _ in self.steps:
            pass
        return self

    def _play(self, steps, context):
        context = context | {"steps": {}}
        for step in steps:
            condition = step.get("if", "1")
            if (self.failed and "always()" not in condition) or not evaluate(condition, context):
                continue
            given = {name: expand(value, context) for name, value in step.get("with", {}).items()}
            uses = step.get("uses", "").partition("@")[0]
            if uses == "OWNER/speedstats":
                defaults = {
                    name: expand(each.get("default", ""), context) for name, each in ACTION["inputs"].items()
                }
                yield from self._play(ACTION["runs"]["steps"], context | {"inputs": defaults | given})
            elif uses:
                outputs = getattr(self, re.sub(r"\W", "_", uses))(given)
                context["steps"][step.get("id")] = {"outputs": outputs}
            else:
                env = {name: expand(value, context) for name, value in step.get("env", {}).items()}
                context["steps"][step.get("id")] = {"outputs": self._run(step["run"], self.env | env)}
            yield

    def _run(self, script, env):
        output, arguments = self.temp / "output", self.temp / "arguments"
        output.write_text("")
        arguments.write_text("")
        inherited = {name: value for name, value in os.environ.items() if name != "GH_TOKEN"}
        subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], cwd=self.work, env=inherited | env, check=True
        )
        words = arguments.read_text().split("\0")[:-1]
        if words[:2] == ["-m", "speedstats"] and words[2] in self.commands:
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(self.work)
                result = CliRunner().invoke(main, words[2:], env=env, catch_exceptions=False)
            self.log, self.summary = self.log + result.stderr, self.summary + result.stdout
            self.failed = bool(result.exit_code)
        return dict(line.split("=", 1) for line in output.read_text().splitlines())

    def actions_checkout(self, given):
        script = 'git init -q --template=; git remote add origin "$0"; git fetch -q --depth=1 origin "$1"'
        command = ["sh", "-ec", f'{script}; git checkout -q "$1"', self.project.remote, self.event.sha]
        subprocess.run(command, cwd=self.work, check=True, capture_output=True)

    def actions_setup_python(self, given):
        if given.get("update-environment") != "false":
            self.env["VERSION"] = given["python-version"]

    def actions_cache_restore(self, given):
        prefixes = [given["key"], *given.get("restore-keys", "").split()]
        for scope, prefix in itertools.product((self.event.ref, self.event.base_ref, MAIN), prefixes):
            for saved_scope, path, key, folder in [] if self.cache_fails else reversed(self.project.caches):
                if (saved_scope, path) == (scope, given["path"]) and key.startswith(prefix):
                    if not given.get("lookup-only"):
                        shutil.copytree(folder, self.work / path, dirs_exist_ok=True)
                    return {"cache-matched-key": key}
        return {}

    def actions_cache_save(self, given):
        assert self.event.name != "workflow_run", "GitHub gives this event a read-only cache"
        path, key = given["path"], given["key"]
        assert re.fullmatch(r"[\w-]+", key) and key not in [each[2] for each in self.project.caches]
        if (self.work / path).exists():
            folder = shutil.copytree(self.work / path, self.temp / key)
            self.project.caches.append((self.event.ref, path, key, folder))

    def actions_upload_artifact(self, given):
        if (folder := self.work / given["path"]).exists():
            self.project.artifacts[str(self.event.run_id), given["name"]] = folder

    def actions_download_artifact(self, given):
        assert (self.permissions.get("actions"), given["merge-multiple"]) == ("read", "true")
        for (run_id, name), folder in self.project.artifacts.items():
            if run_id == given["run-id"] and name.startswith(given["pattern"].rstrip("*")):
                shutil.copytree(folder, self.work / given["path"], dirs_exist_ok=True)
