"""`status --verify` against the loopback GitHub."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.ingest.samples import REPO, comment, history, pull
from tests.loopback_github import LoopbackGitHub


@pytest.fixture
def hub(cli):
    with LoopbackGitHub(*history(40, 80)) as server:
        cli("ingest", REPO, "--api-url", server.url)
        server.requests.clear()
        yield server


def verify(cli, hub, status):
    return cli("status", "--verify", "--api-url", hub.url, status=status).output


def test_a_whole_fetch_agrees_whatever_came_or_went_since_and_what_it_missed_is_told(hub, cli):
    soon = datetime.now(UTC) + timedelta(minutes=1)
    hub.add([pull(41, created_at=soon)], [comment(40, "New", 999, posted_at=soon, updated_at=soon)])
    hub.delete(1038)
    said = verify(cli, hub, 0)
    assert "Pull requests: 40 stored, 40 on GitHub." in said
    assert "Comments: none missing in 25 of 40 pull requests." in said
    assert len(hub.requests) <= 30

    hub.add([pull(42, created_at=datetime(2020, 1, 1, tzinfo=UTC))], [comment(40, "Missed", -500)])
    said = verify(cli, hub, 1)
    assert "40 stored, 41 on GitHub" in said
    assert "#40 lacks 1 comment." in said
    assert "ingest --full" in said
    cli("ingest", "--full", "--api-url", hub.url)
    verify(cli, hub, 0)


def test_with_nothing_fetched_there_is_nothing_to_verify(cli):
    with LoopbackGitHub() as hub:
        assert "Nothing here was fetched" in verify(cli, hub, 1)
