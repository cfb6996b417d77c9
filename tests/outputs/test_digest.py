import hashlib
import json
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from ingest.settings import Settings
from speedstats import SpeedstatsError
from speedstats.answers.findings import findings
from speedstats.outputs import digest
from speedstats.outputs.cards import render_issue
from speedstats.outputs.digest import HEALTH, Item
from tests.loopback_github import LoopbackGitHub
from tests.stories import HOSTILE, REPO, Story, by


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(digest, "time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def hook(pauses):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
            status = 429 if server.refusals else server.status
            server.texts += [text] * (status == 200)
            self.send_response(status)
            if server.refusals:
                self.send_header("Retry-After", server.refusals.pop())
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.texts, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/a-secret"
        server.refusals = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def week(db):
    """#130 slowed the default branch a month ago, #139 this week, and #148 is open and slower."""
    story = Story(db, start=datetime.now(UTC) - timedelta(days=36)).quiet(30)
    story.land(by(9))
    story.quiet(8).wait(26)
    story.land(by(6, 16, 8), title=f"<!channel> {HOSTILE}")
    story.quiet(8, only=(16, 8, 4, 2)).run(story.open(), by(12))
    return story.save()


def test_what_began_earlier_is_news_when_it_shows():
    story = Story().quiet(30)
    story.land(by(9), only=(16, 8, 4, 2))
    story.wait(30)
    since = story.now
    change, gap = digest.news(story.quiet(6, only=(16, 8, 4, 2)).history(), {}, since, None)
    assert ("Regression, #130" in change.text, "from #130" in gap.text) == (True, True)


def test_a_quiet_period_says_how_old_the_data_is(cli):
    assert "No news. The latest run was on 2023-02-20." in cli("digest").stdout


def test_the_digest_has_the_periods_news_and_sends_each_item_once(cli, week, hook):
    text = cli("digest", "--webhook", hook.url).stdout
    for part in ("Regression, `#139`", "Regression in a pull request, `#148`", "Missing for 8 runs"):
        assert part in text
    assert ("#130" in text, "#130" in cli("digest", "--since", "6w").stdout) == (False, True)
    assert "7d" in cli("digest", "--since", "lately", status=2).stderr
    cli("digest", "--webhook", hook.url)
    later = week.run(week.open(), by(15))
    week.save()
    cli("digest", "--webhook", hook.url)
    first, second = hook.texts
    assert ("#139" in first, "#148" in first) == (True, True)
    assert (f"#{later}" in second, "#148" in second) == (True, False)
    assert "&lt;!channel&gt;" in first
    assert "@someone" not in first


def test_a_failed_delivery_keeps_the_address_secret_and_is_tried_again_after_its_period(
    cli, week, hook, tmp_path
):
    unreached = cli("digest", "--webhook", "a-secret", status=1).stderr
    assert ("could not be reached" in unreached, "a-secret" in unreached) == (True, False)
    hook.status = 500
    failed = cli("digest", "--webhook", hook.url, status=1)
    hook.status = 200
    cli("digest", "--webhook", hook.url, "--since", "1h")
    assert "answered 500" in failed.stderr
    assert "#139" in hook.texts[0]
    assert "a-secret" not in failed.output + (tmp_path / "test.duckdb.sent.json").read_text()


def test_a_record_of_format_1_is_honoured(cli, week, hook, tmp_path):
    channel = f"{hashlib.sha256(hook.url.encode()).hexdigest()[:16]} False {week.history().repo}"
    state = {
        "sent": {"regression 139": "2026-01-05T09:00:00+00:00"},
        "waiting": {"older": ["Open pull requests that are slower", "Left over from last time", None]},
    }
    record = {"format_version": 1, "entries": {channel: state}}
    (tmp_path / "test.duckdb.sent.json").write_text(json.dumps(record))
    cli("digest", "--webhook", hook.url)
    [text] = hook.texts
    assert ("Left over from last time" in text, "#139" in text, "#148" in text) == (True, False, True)


def test_notes_and_what_was_sent_follow_a_rename(cli, story, hook):
    pr, renamed = story.run(story.open(), by(12)), "example/motor"
    with LoopbackGitHub(story.pulls.values(), story.comments) as hub:
        cli("ingest", REPO, "--api-url", hub.url)
        cli("digest", "--webhook", hook.url)
        cli("note", "--pr", pr, "--status", "expected")
        hub.rename(REPO, renamed)
        cli("ingest", REPO, "--api-url", hub.url)
    cli("report", "--pr", pr, "--check", "--repo", renamed)
    cli("note", "--pr", pr, "--status", "investigating")
    assert f"#{pr}" in cli("digest", "--webhook", hook.url).stdout
    assert len(hook.texts) == 1


def test_messages_are_paced_and_a_request_to_wait_is_honoured(sample, db, hook, pauses):
    items = [Item(HEALTH, [str(number)], "News") for number in range(25)]
    hook.refusals = ["7"]
    assert digest.deliver(db, hook.url, sample, items, datetime.now(UTC)) == 25
    assert (len(hook.texts), pauses[:3]) == (3, [7, 1, 1])
    hook.refusals = ["3600"]
    with pytest.raises(SpeedstatsError, match="Try again later"):
        digest.deliver(db, hook.url, sample, [Item(HEALTH, ["more"], "News")], datetime.now(UTC))
    assert digest.deliver(db, hook.url, sample, [], datetime.now(UTC)) == 1


def test_a_finding_is_a_ready_issue():
    story, settings = Story().quiet(39), Settings(dashboard_url="https://perf.example")
    story.land(by(6, 16, 8), title=HOSTILE)
    (finding,) = findings(story.quiet(8).history(), {})
    title, body = render_issue(finding, settings)
    assert re.fullmatch(r"net at batch (8|16) is \d\.\d% slower since #139", title)
    for part in (
        "| net, batch 16 |",
        "| net, batch 8 |",
        "/pull/139)",
        "perf.example/benchmark?benchmark=net",
    ):
        assert part in body
    assert "@someone" not in body
