"""Runs the `speedstats` commands in the manual's code blocks, page by page and in order.

They run in an example project that has the files, tags and pull requests which the manual names. Its origin
is a bare repository, every URL leads to the loopback GitHub, and one small script stands in for the benchmark
tools. A block that names something new needs it added to `project` below.
"""

import gzip
import json
import os
import re
import shlex
import subprocess
from datetime import timedelta
from pathlib import Path

import click
import pytest

from ingest.model import Comment, PullRequest
from ingest.settings import load_settings
from speedstats.cli import main
from tests.github_json import comment_json
from tests.loopback_github import BOT, LoopbackGitHub, Reply
from tests.repository import START, Repository

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REPO = "acme/tool"
PULLS = (7, 12, 9277)
SERVERS = ("dashboard", "demo")  # they run until interrupted, so the browser tests start them
TOOLS = ("cargo", "go", "hyperfine", "make", "python")
TOOL = """#!/bin/sh
case "$*" in
  *venv*) mkdir -p .bench/bin && cp "$0" .bench/bin/pip && cp "$0" .bench/bin/pytest ;;
  *results.json*) echo '[{"name": "parse", "value": '"$(cat time)"', "unit": "ns"}]' >results.json ;;
  *) echo "BenchmarkParse-2 1000 $(cat time) ns/op" ;;
esac
"""
SPEED_STATS = """Speed stats:

OneFlow resnet50 time: 128.0ms (= 12800.0ms / 100, input_shape=[16, 3, 224, 224])
PyTorch resnet50 time: 160.0ms (= 16000.0ms / 100, input_shape=[16, 3, 224, 224])
Relative speed: 1.25 (= 160.0ms / 128.0ms)
"""

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def shell_lines(page):
    for language, text in blocks(page, "sh", "console", "crontab"):
        for line in text.replace("\\\n", " ").splitlines():
            if language != "console" or line.startswith("$ "):
                yield line.removeprefix("$ ")


def calls(line):
    """Yields each `speedstats` call of a line: the command that is piped into it, and its arguments."""
    words = r"""(?:'[^']*'|"[^"]*"|[^&|>#'"])*"""
    yield from re.findall(rf"(?:^|&& |^(.*) \| )speedstats ({words})", line)


def bash(script):
    return subprocess.run(["bash", "-c", script], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Six commits, of which the last two are slower. Gives the clone and the address of its GitHub."""
    clone = Repository(tmp_path / "tool")
    history = []
    for number, time in enumerate([1001, 1001, 1001, 1001, 1301, 1301]):
        sha, at = clone.commit({"time": str(time)}), START + timedelta(days=number)
        commit = {"id": sha, "message": f"Change {number + 1}", "timestamp": at.isoformat()}
        benches = [{"name": "parse", "value": time, "unit": "ns"}]
        history.append({"commit": commit, "date": at.timestamp() * 1000, "tool": "cargo", "benches": benches})
    clone.git("tag", "v0.8.0", "HEAD~4")
    clone.git("tag", "v0.9.0", "HEAD~1")
    clone.git("clone", "--bare", ".", tmp_path / "origin.git")
    clone.git("remote", "add", "origin", tmp_path / "origin.git")

    data = {"repoUrl": f"https://github.com/{REPO}", "entries": {"Benchmark": history}}
    clone.write(
        {
            "speedstats.toml": f'repo = "{REPO}"',
            "data.js": f"window.BENCHMARK_DATA = {json.dumps(data)}",
            "results.json": json.dumps(benches),
            "saved-pages/12.txt": SPEED_STATS,
            "webhook-url": "https://hooks.example.org/secret",
        }
        | {f"bin/{tool}": TOOL for tool in TOOLS}
    )
    for tool in TOOLS:
        (clone.folder / "bin" / tool).chmod(0o755)

    pulls = [PullRequest(repo=REPO, pr=pr, state="open", head_commit=sha, created_at=at) for pr in PULLS]
    comments = [Comment(repo=REPO, pr=pr, author=BOT, body=SPEED_STATS) for pr in PULLS]
    with LoopbackGitHub(pulls, comments) as hub:
        export = json.dumps([comment_json(comment) for comment in hub.comments.values()])
        (clone.folder / "exports").mkdir()
        (clone.folder / "exports/comments.json.gz").write_bytes(gzip.compress(export.encode()))
        hub.before = lambda request: Reply(200, b"ok") if request.path == "/webhook" else None
        monkeypatch.chdir(clone.folder)
        monkeypatch.setenv("PATH", f"{clone.folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("GITHUB_API_URL", hub.url)
        yield clone, hub.url


def localised(arguments, clone, url):
    """Replaces what an example cannot know: addresses, hashes and placeholders."""
    hashes = iter(clone.commits[3::2])
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if "://" in word:
            yield {"--api-url": url, "--webhook": f"{url}/webhook"}.get(previous, "origin")
        elif re.fullmatch(r"(?=.*[a-f])[0-9a-f]{7}", word):
            yield next(hashes)
        else:
            yield word.replace("OWNER/REPO", REPO)


def commands_to_run(page):
    return {words.split()[0] for line in shell_lines(page) for _, words in calls(line)} - set(SERVERS)


@pytest.mark.parametrize("page", list(filter(commands_to_run, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, project, cli):
    if commands_to_run(page) - {"measure", "bisect"}:  # those two need no database
        cli("ingest")
        cli("import", "data.js")
    for line in shell_lines(page):
        for source, words in calls(line):
            arguments = list(localised(bash(rf"printf '%s\0' {words}").split("\0")[:-1], *project))
            if arguments[0] not in SERVERS:
                print(line)
                consent = ["--yes"] if arguments[0] == "forget" else []  # it asks only on a terminal
                cli(*arguments, *consent, stdin=bash(source) if source else None)


@pages
def test_every_command_and_flag_that_is_mentioned_exists(page):
    mentions = re.findall(r"`speedstats ([a-z][^`]*)`", page.read_text(encoding="utf-8"))
    mentions += [words for line in shell_lines(page) for _, words in calls(line)]
    for mention in mentions:
        name, *words = shlex.split(mention.partition(" -- ")[0])
        command = main.get_command(click.Context(main), name)
        assert command, mention
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, mention
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:^|`)make (\w+)", page.read_text(encoding="utf-8"), re.MULTILINE)) <= {*targets}


@pages
def test_the_settings_load(page, tmp_path):
    for _, text in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(text, encoding="utf-8")
        assert load_settings(tmp_path / "example.toml")
