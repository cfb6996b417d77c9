"""`measure` and `bisect` in real repositories. The benchmark prints a file of its tree, and takes no time."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from speedstats.cli import main
from tests.repository import Repository

PRINT = ("--", "cat", "figures.json")
WRITE = ("--results", "out.json", "--", "cp", "figures.json", "out.json")


def figures(ms):
    return {"figures.json": json.dumps([{"name": "parse", "value": ms + 0.001, "unit": "ms"}])}


def speedstats(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def every_file(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture
def clone(tmp_path, monkeypatch, scratch):
    repository = Repository(tmp_path / "my clone")
    repository.commit(figures(10))
    monkeypatch.chdir(repository.folder)
    return repository


@pytest.mark.parametrize("command", [PRINT, WRITE, ("--", "sh", "-c", "echo Running; cat figures.json >&2")])
def test_measure_judges_uncommitted_work_and_changes_no_file(clone, command):
    clone.write(figures(13) | {"staged": "x", "untracked": "y"})
    clone.git("add", "staged")
    before = every_file(clone.folder)
    done = speedstats("measure", "--check", *command)
    assert (done.exit_code, "parse is 30.0% slower" in done.stdout) == (3, True)
    assert speedstats("measure", *command).exit_code == 0
    assert every_file(clone.folder) == before


def test_the_base_is_where_the_branch_left_the_default_one(clone):
    clone.git("switch", "--create", "work")
    clone.commit()
    clone.git("switch", "main")
    clone.commit(figures(5))
    clone.git("switch", "work")
    assert f"No change against main ({clone.commits[0][:7]})" in speedstats("measure", *PRINT).stdout
    assert "100% slower" in speedstats("measure", "--base", "main", *PRINT).stdout


def test_on_the_default_branch_it_measures_what_is_not_pushed_even_if_shallow(clone, tmp_path, monkeypatch):
    clone.commit()
    clone.git("clone", "--depth=1", clone.folder.as_uri(), tmp_path / "shallow")
    shallow = Repository(tmp_path / "shallow")
    shallow.commit(figures(12))
    monkeypatch.chdir(shallow.folder)
    assert speedstats("measure", "--check", "--setup", "git log", *PRINT).exit_code == 3


def test_a_checkout_has_tags_and_submodules_and_is_entered_as_deep_as_the_user_is(
    clone, tmp_path, monkeypatch
):
    library = Repository(tmp_path / "library")
    library.commit(figures(20))
    clone.git("-c", "protocol.file.allow=always", "submodule", "add", library.folder, "vendor/library")
    clone.commit()
    clone.git("tag", "--annotate", "--message", "Release", "v1")
    clone.write({f"vendor/library/{name}": text for name, text in figures(30).items()})
    monkeypatch.chdir("vendor")
    before = every_file(clone.folder / ".git")
    done = speedstats("measure", "--setup", "git describe | grep v1", "--", "cat", "library/figures.json")
    assert "50.0% slower" in done.output
    assert every_file(clone.folder / ".git") == before


def test_inside_a_git_hook_the_repository_is_left_alone(clone, monkeypatch):
    clone.write(figures(13))
    monkeypatch.setenv("GIT_DIR", str(clone.folder / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    before = every_file(clone.folder)
    assert speedstats("measure", "--check", *PRINT).exit_code == 3
    assert every_file(clone.folder) == before


def test_setup_runs_once_in_each_tree_and_the_command_has_no_shell(clone, tmp_path):
    log = tmp_path / "log"
    clone.git("mv", "figures.json", "$HOME *")
    clone.commit()
    assert speedstats("measure", "--setup", f"pwd >> {log}", "--", "cat", "$HOME *").exit_code == 0
    base, own = log.read_text().splitlines()
    assert own == str(clone.folder) != base


def test_it_warns_of_an_editable_install_unless_the_command_avoids_it(clone, tmp_path, monkeypatch):
    installed = tmp_path / "site-packages/work-1.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: work\n")
    (installed / "direct_url.json").write_text(json.dumps({"url": clone.folder.as_uri()}))
    monkeypatch.syspath_prepend(installed.parent)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert "work is installed from this clone" in speedstats("measure", *PRINT).stderr
    assert "Warning" not in speedstats("measure", "--", "env", "PYTHONPATH=src", *PRINT[1:]).stderr


def test_a_guessed_table_and_a_line_that_was_not_read_are_told_once(clone):
    table = "|Benchmark|Time|\n|---|---|\n|a|10.01 ms|\n|b|20.01 ms|\n|c|30.01 ms|\n|d|<1 ms|"
    done = speedstats("measure", "--", "echo", table)
    assert (done.exit_code, done.stderr.count("a guess"), done.stderr.count("|d|")) == (0, 1, 1)


def test_max_runs_says_what_was_not_decided(clone):
    done = speedstats("measure", "--check", "--max-runs", "4", *PRINT)
    assert done.exit_code == 0
    assert "Cannot tell after 4 runs" in done.stdout
    assert "not every benchmark was judged" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--", "sh", "-c", "cat figures.json; echo Oh no >&2; exit 4"), ["exit status 4", "| Oh no"]),
        (("--results", "figures.json", "--", "echo", "Cached"), ["did not write figures.json", "| Cached"]),
        (("--", "echo", "Hello"), ["not understood", "--results", "| Hello"]),
        (("--setup", "echo No compiler; false", *PRINT), ["The setup at", "| No compiler"]),
        (("--", "./missing"), ["could not start", "--setup"]),
        (("--base", "nope", *PRINT), ["no commit 'nope'"]),
    ],
)
def test_a_failure_is_an_error_with_the_output_and_never_a_figure(clone, arguments, said):
    before = every_file(clone.folder)
    done = speedstats("measure", "--check", *arguments)
    assert (done.exit_code, done.stdout) == (1, "")
    assert [words for words in said if words not in done.stderr] == []
    assert every_file(clone.folder) == before


def test_outside_a_clone_it_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "not in a git clone" in speedstats("measure", *PRINT).stderr


@pytest.mark.parametrize(
    ("ending", "command"), [(signal.SIGINT, ["measure"]), (signal.SIGTERM, ["bisect", "HEAD~", "HEAD"])]
)
def test_a_signal_ends_the_children_and_removes_the_checkouts(clone, tmp_path, ending, command):
    clone.commit()
    note = tmp_path / "pid"
    script = f"(trap '' TERM; exec sleep 60) & echo $! > {note}.new; mv {note}.new {note}; wait"
    with subprocess.Popen(
        [sys.executable, "-m", "speedstats", *command, "--", "sh", "-c", script],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        while not note.exists() and job.poll() is None:
            time.sleep(0.02)
        job.send_signal(ending)
        assert job.communicate(timeout=30)[1].endswith("Error: Interrupted.\n")
    assert job.returncode == 1
    state = Path(f"/proc/{note.read_text().strip()}/status")
    assert not state.exists() or "sleeping" not in state.read_text()


def history(clone, *levels):
    return [clone.commit(figures(ms) if ms else {"figures.json": "broken"}) for ms in levels]


def test_bisect_starts_its_output_with_the_culprit_and_changes_no_file(clone):
    commits = history(clone, 10, 10, None, None, 10, 12, 12, 12)
    clone.write(figures(99))
    before = every_file(clone.folder)
    done = speedstats("bisect", "HEAD~8", "HEAD", *WRITE)
    assert (done.exit_code, done.stdout.splitlines()[0]) == (0, f"{commits[5]} Change 7")
    assert "+20.0% at this commit" in done.stdout
    assert every_file(clone.folder) == before


def test_bisect_lists_the_commits_that_remain(clone):
    commits = history(clone, 10, None, 12, 12)
    done = speedstats("bisect", "HEAD~4", "HEAD", *PRINT)
    assert (done.exit_code, done.stdout) == (1, "")
    assert [f"  {sha[:7]} Change" in done.stderr for sha in commits] == [False, True, True, False]
    assert "| broken" in done.stderr


def test_bisect_refuses_ends_that_are_alike_or_out_of_line(clone):
    history(clone, 10, 10)
    clone.git("switch", "--create", "side", "main~1")
    clone.commit()
    for ends, said in [
        (("main~2", "main"), "do not clearly differ"),
        (("main", "main~2"), "Name the earlier commit first"),
        (("side", "main"), f"Start from {clone.commits[1][:7]}"),
    ]:
        done = speedstats("bisect", *ends, *PRINT)
        assert (done.exit_code, said in done.stderr) == (1, True)
