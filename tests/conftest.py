import os

import pytest
from click.testing import CliRunner

from speedstats.cli import main
from speedstats.history.cache import load_histories
from tests.stories import Story


@pytest.fixture(autouse=True, scope="session")
def _nothing_of_the_users():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if (
                name.endswith("_TOKEN")
                or name.startswith(("GITHUB_", "INPUT_"))
                or name
                in (
                    "SPEEDSTATS_DB",
                    "SPEEDSTATS_CONFIG",
                    "SPEEDSTATS_READ_ONLY",
                )
            ):
                patch.delenv(name)
        patch.setenv("GH_TOKEN", "test-token")
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield


@pytest.fixture(autouse=True)
def db(tmp_path, monkeypatch):
    """Where the database would be. Every test works in a folder of its own."""
    path = tmp_path / "test.duckdb"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPEEDSTATS_DB", str(path))
    monkeypatch.setenv("SPEEDSTATS_CONFIG", "")  # so that what --config exports is undone
    return path


@pytest.fixture
def cli():
    """Runs a command, and checks its exit status. An unexpected exception fails the test."""

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def story(db):
    """Thirty quiet merges, for a test to go on from."""
    return Story(db).quiet(30)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    (history,) = load_histories(tmp_path_factory.mktemp("sample") / "none.duckdb", None).values()
    return history
