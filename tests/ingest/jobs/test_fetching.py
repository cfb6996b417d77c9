"""The `ingest` command against the loopback GitHub."""

import os
import signal
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from ingest.github import client
from ingest.model import Release
from ingest.store.reading import read_sources, read_stored
from ingest.store.writer import save
from tests.ingest.samples import REPO, at, comment, history, page, pull, read_tables, run, times
from tests.loopback_github import (
    BAD_GATEWAY,
    BAD_TOKEN,
    CUT_BODY,
    HANG_UP,
    NO_PERMISSION,
    LoopbackGitHub,
    Reply,
    primary_limit,
    refusal,
    secondary_limit,
)  # fmt: skip

EVERY_RUN = list(range(100, 550))


@pytest.fixture
def hub():
    with LoopbackGitHub(*history(), cap=200) as server:
        yield server


@pytest.fixture
def small():
    with LoopbackGitHub(*history(2, 4), crlf=True) as server:
        yield server


@pytest.fixture
def ingest(cli):
    return lambda hub, *more, repo=REPO, status=0: cli(
        "ingest", repo, "--api-url", hub.url, *more, status=status
    )


def state(db):
    return vars(read_sources(db, None)[0])


def test_a_history_arrives_whole_and_the_next_run_fetches_only_what_is_new(hub, ingest, db):
    hub.add(comments=[run(999, 1, 500), run(1, 2, 501, author=None), run(1, 3, 502, author="dev")])
    first = ingest(hub)
    assert sorted(times(db)) == EVERY_RUN
    assert (first.stdout, state(db)["complete"], state(db)["origin"]) == ("", True, "github")
    assert f"Fetched {REPO} in 8 requests: 450 new runs" in first.stderr

    hub.edit(1000, run(1, 77).body)
    hub.update(REPO, 2, title="Renamed", base_branch="release-1", head_commit="a" * 40)
    hub.merge(REPO, 2)
    hub.requests.clear()
    ingest(hub)
    assert len(hub.requests) == 4
    assert times(db, 1)[0] == 77
    facts = read_tables(db, None).pulls.select(
        "title", "author", "state", "branch", "merge_commit", "head_commit"
    )
    assert facts.row(1) == ("Renamed", "dev", "merged", "release-1", f"{2:040x}", "a" * 40)


def test_releases_come_with_their_commits_and_cost_a_quiet_fetch_one_request(small, ingest, db):
    def stored():
        return next(read_stored(db, None, [REPO])).releases.select("tag", "commit", "at").rows()

    def publish(numbers):
        small.releases[REPO] += [
            Release(repo=REPO, tag=f"v{n}", commit=f"{n:040x}", released_at=at(n)) for n in numbers
        ]
        small.releases[REPO] += [Release(repo=REPO, tag="draft")]
        ingest(small)
        assert stored() == [(f"v{n}", f"{n:040x}", at(n)) for n in range(numbers.stop)]

    publish(range(120))
    publish(range(120, 132))
    small.requests.clear()
    ingest(small)
    assert len(small.requests) == 4


def test_a_token_that_may_not_read_releases_gets_the_runs_but_a_failed_fetch_is_no_fresher(small, ingest, db):
    small.before = lambda request: NO_PERMISSION if request.path.endswith("/releases") else None
    assert "Releases were not fetched" in ingest(small).stderr
    assert (len(times(db)), state(db)["complete"]) == (4, True)
    fetched_at = state(db)["fetched_at"]
    small.before = lambda request: NO_PERMISSION if request.path.endswith("/pulls") else None
    ingest(small, status=1)
    assert state(db)["fetched_at"] == fetched_at


def test_a_record_dated_ahead_hides_nothing_that_comes_before_then(ingest, db):
    now = datetime.now(UTC).replace(microsecond=0)
    ahead = {"updated_at": now + timedelta(hours=1)}
    with LoopbackGitHub([pull(1, **ahead), *map(pull, range(2, 260))], [comment(1, "Hi", **ahead)]) as hub:
        ingest(hub)
        hub.add(
            [pull(pr, title="New", updated_at=now) for pr in range(2, 260)], [run(2, 100, 1, updated_at=now)]
        )
        ingest(hub)
    assert (times(db), read_tables(db, None).pulls.filter(title="New").height) == ([100], 258)


def test_a_saved_page_is_not_counted_again_and_only_full_retires_its_deleted_comment(small, ingest, cli, db):
    cli("import", "-", "--pr", 1, "--repo", REPO.upper(), stdin=page(100, 102))
    ingest(small)
    assert read_tables(db, None).runs.select("repo", "posted_at").row(0) == (REPO, at(0))
    small.delete(1000)
    ingest(small, "--pr", 1)
    assert times(db, 1) == [100, 102]
    ingest(small, "--full")
    assert times(db, 1) == [102]


def test_chosen_pull_requests_are_read_past_their_first_page_and_are_not_a_whole_history(ingest, db):
    comments = [
        *(comment(1, "LGTM", n) for n in range(103)),
        run(1, 200, 103),
        run(1, 201, 104),
        run(2, 5, 105),
    ]
    with LoopbackGitHub([pull(1), pull(2)], comments) as hub:
        assert "no pull request #9" in ingest(hub, "--pr", 9, status=1).stderr
        assert not db.exists()
        ingest(hub, "--pr", 1)
        assert (times(db), state(db)["complete"]) == ([200, 201], False)
        ingest(hub)
        ingest(hub, "--pr", 1)
        assert (times(db), state(db)["complete"]) == ([200, 201, 5], True)


def test_since_leaves_a_hole_that_a_plain_run_fills(hub, ingest, db):
    ingest(hub, "--since", "2022-03-01T07:00")
    assert sorted(times(db)) == EVERY_RUN[420:]
    assert "since 2022-03-01" in state(db)["problem"]
    ingest(hub)
    assert (sorted(times(db)), state(db)["problem"]) == (EVERY_RUN, None)


def test_limits_and_broken_replies_are_waited_out_with_a_countdown(hub, ingest, db, slept):
    faults = [
        secondary_limit(),
        secondary_limit(),
        secondary_limit(429, retry_after=7),
        BAD_GATEWAY,
        CUT_BODY,
    ]
    hub.faults = {
        1: HANG_UP,
        4: primary_limit(429, 600),
        6: Reply(200, b"<html>"),
        **dict(enumerate(faults, 8)),
    }
    shown = ingest(hub).stderr
    assert sorted(times(db)) == EVERY_RUN
    assert sum(slept) == pytest.approx(0.5 + 601 + 0.5 + 60 + 120 + 7 + 0.5 + 1, abs=30)
    assert "rate limit is reached. Waiting 2 minutes" in shown
    assert "rate limit is reached. Waiting 1 minute " in shown


def test_a_request_that_hangs_is_tried_again(small, ingest, db, monkeypatch):
    retried = threading.Event()
    small.before = lambda _: retried.wait(30) and None if len(small.requests) == 1 else retried.set()
    monkeypatch.setattr(client, "_TIMEOUT_S", 0.3)
    assert "timed out" in ingest(small).stderr
    assert len(times(db)) == 4


def test_a_fetch_that_stops_says_so_keeps_its_pages_and_is_completed_later(hub, ingest, db):
    stops = [
        (primary_limit(), ["--no-wait"], "rate limit"),
        (secondary_limit(), [], "not lifting"),
        (BAD_TOKEN, [], "refused the token"),
        (NO_PERMISSION, [], "not accessible"),
    ]
    for reply, options, cause in stops:
        hub.before = lambda request, reply=reply: (
            reply if len(hub.requests) > 4 and request.path.endswith("/comments") else None
        )
        shown = ingest(hub, *options, status=1).stderr
        assert (cause in shown, "incomplete" in shown, cause in state(db)["problem"]) == (True, True, True)
    assert (len(times(db)), state(db)["complete"]) == (199, False)
    hub.before = lambda _: None
    hub.requests.clear()
    ingest(hub)
    assert (sorted(times(db)), state(db)["complete"], len(hub.requests)) == (EVERY_RUN, True, 6)


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_signal_leaves_a_whole_database_with_its_progress(hub, ingest, db, name):
    hub.before = lambda _: primary_limit(seconds=3000) if len(hub.requests) > 4 else None
    quicker = "import ingest.jobs.fetching as f; f._PERIOD_S = 0.5"
    command = [sys.executable, "-c", f"{quicker}; import ingest.__main__", REPO, "--api-url", hub.url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        next(line for line in job.stderr if "Waiting" in line)
        while name == "SIGKILL" and not db.exists():  # it publishes while it waits
            time.sleep(0.02)
        job.send_signal(getattr(signal, name))
        rest = job.stderr.read()
    assert job.returncode == (-9 if name == "SIGKILL" else 1)
    assert "Traceback" not in rest
    assert (len(times(db)), state(db)["complete"]) == (199, False)
    if name == "SIGKILL":
        hub.before = lambda _: None
        ingest(hub)
        assert sorted(times(db)) == EVERY_RUN


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_leaves_the_database_as_it_was(hub, db):
    save(db, None, [], [run(1, 100)])
    before = db.read_bytes()
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before)},) * 2)"
    command = [sys.executable, "-c", f"{limit}; import ingest.__main__", REPO, "--api-url", hub.url]
    job = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (job.returncode, db.read_bytes() == before) == (1, True)
    assert "free space" in job.stderr
    assert "Traceback" not in job.stderr
    assert not list(db.parent.glob("*.new*"))


def test_a_first_fetch_leaves_the_reserve_of_the_quota_and_the_next_goes_on(ingest, db):
    with LoopbackGitHub(*history(runs=1200), quota=260) as hub:
        assert "leave a quarter" in ingest(hub, status=1).stderr
        assert (hub.quota, state(db)["complete"]) == (250, False)
        hub.quota = 1000
        ingest(hub)
        hub.quota = 100
        ingest(hub)  # the few requests for the news are always made
    assert (len(times(db)), state(db)["complete"]) == (1200, True)


def test_what_cannot_begin_gets_one_sentence_and_no_database(ingest, db, slept):
    with LoopbackGitHub([pull(1)], faults={1: BAD_TOKEN}) as hub:
        assert "refused the token" in ingest(hub, status=1).stderr
        assert "acme/secret was not found" in ingest(hub, repo="acme/secret", status=1).stderr
        assert len(hub.requests) == 2
    assert "Cannot reach 127.0.0.1" in ingest(hub, status=1).stderr
    assert not db.exists()
    assert not slept


@pytest.mark.parametrize(
    "wrong", [["flow"], ["a/.."], ["--since", "May"], ["--pr", 0], ["--pr", 1, "--since", "2022-01-01"]]
)
def test_wrong_usage_exits_2(cli, small, wrong):
    cli("ingest", "--api-url", small.url, *wrong, status=2)
    assert not small.requests


@pytest.mark.parametrize("asked", [REPO, "acme/stream"])
def test_a_renamed_repository_keeps_its_history(small, ingest, cli, db, asked):
    ingest(small)
    small.rename(REPO, "acme/stream")
    small.add(comments=[run(1, 104, 9, repo="acme/stream")])
    ingest(small, repo=asked)
    cli("import", "-", "--pr", 1, "--repo", REPO, stdin=page(100))
    assert read_tables(db, None).repos["repo"].to_list() == ["acme/stream"]
    assert times(db, 1) == [100, 102, 104]


def test_one_database_holds_repositories_of_several_servers(small, ingest, cli, db):
    ingest(small)
    cli("ingest", "--api-url", small.url)
    records = [pull(1, repo="corp/tool"), pull(1)], [run(1, 7, repo="corp/tool")]
    with LoopbackGitHub(*records, prefix="/api/v3") as enterprise:
        ingest(enterprise, repo="corp/tool")
        assert "another repository" in ingest(enterprise, status=1).stderr
    assert times(db) == [100, 102, 101, 103, 7]


def test_the_token_goes_only_to_the_api_and_is_never_shown_or_stored(ingest, db, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    records = history(120, 4)
    with LoopbackGitHub(*records) as elsewhere, LoopbackGitHub(*records, link_origin=elsewhere.url) as hub:
        hub.faults = {
            1: refusal(302, "Found", Location=f"{elsewhere.url}/repos/{REPO}"),
            5: refusal(400, "test-token?"),
        }
        shown = ingest(hub, status=1).output
    assert {request.headers["Authorization"] for request in hub.requests} == {"Bearer test-token"}
    assert [request.headers["Authorization"] for request in elsewhere.requests] == [None]
    assert read_tables(db, None).pulls.height == 120
    assert "test-token" not in shown + state(db)["problem"]


@pytest.mark.skipif(os.name != "posix", reason="stands in for gh with a shell script")
def test_the_token_comes_from_gh_and_its_absence_is_explained(small, ingest, tmp_path, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "two words")
    assert "two words" not in ingest(small, status=1).output
    monkeypatch.delenv("GH_TOKEN")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "60 requests an hour" in ingest(small).stderr
    (tmp_path / "gh").write_text('#!/bin/sh\necho "${GH_TOKEN:-token-for-$4}"')
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("GH_TOKEN", "for-github.com")
    ingest(small)
    assert small.requests[-1].headers["Authorization"] == "Bearer token-for-127.0.0.1"
