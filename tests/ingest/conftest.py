import time
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from ingest.github import client
from ingest.jobs.command_line import COMMANDS


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store" / "test.duckdb"


@pytest.fixture(autouse=True)
def _own_folder_and_token(tmp_path, db, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPEEDSTATS_DB", str(db))
    monkeypatch.setenv("SPEEDSTATS_CONFIG", "")  # so that what --config exports is undone
    monkeypatch.setenv("GH_TOKEN", "test-token")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("GITHUB_TOKEN", "GITHUB_REPOSITORY", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def slept(monkeypatch):
    """The seconds of each sleep of a countdown, which tests do not sit through."""
    seconds = []
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=seconds.append, time=time.time))
    return seconds


@pytest.fixture
def cli():
    """Runs a command, and checks its exit status. An unexpected exception fails the test."""

    def run(*arguments, status=0, stdin=None):
        group = click.Group(commands=COMMANDS)
        result = CliRunner().invoke(group, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
