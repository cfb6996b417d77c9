"""Bots that edit one comment or review, through the `ingest` command."""

import json
from pathlib import Path

import pytest

from ingest.github import comments as fetched_comments
from tests.ingest.samples import BOT, REPO, at, comment, pull, read_tables, run, times
from tests.loopback_github import BAD_GATEWAY, LoopbackGitHub, Reply

SETTINGS = """[[format]]
marker = "Timings"
table = { name = "Case", value = "Mean" }
edited_in_place = true
"""


def table(ms):
    return f"Timings\n\n| Case | Mean |\n|--|--|\n| parse | {ms} ms |\n"


def queries(hub):
    return [request.body["variables"]["ids"] for request in hub.requests if request.path.endswith("graphql")]


@pytest.fixture
def ingest(cli):
    def fetch(hub, *more, reviews=False, status=0):
        Path("speedstats.toml").write_text(SETTINGS + "in_reviews = true" * reviews)
        hub.requests.clear()
        return cli("ingest", REPO, "--api-url", hub.url, *more, status=status).stderr

    return fetch


@pytest.fixture
def reviewed():
    with LoopbackGitHub([pull(1, updated_at=at(9))]) as hub:
        hub.reviews[REPO, 1] = [comment(1, table(10), 5, commit="a" * 40)]
        yield hub


@pytest.mark.parametrize("prefix", ["", "/api/v3"])
def test_each_earlier_text_is_a_run_and_only_comments_with_such_runs_are_asked_for(ingest, db, prefix):
    comments = [comment(1, table(10), 1), comment(1, "LGTM", 2), run(2, 100, 3), comment(2, table(50), 4)]
    with LoopbackGitHub([pull(1), pull(2)], comments, prefix=prefix) as hub:
        for text in ("Running…", table(11), "Running…", table(12)):
            hub.edit(1001, text)
        hub.edit(1002, "Looks good")
        hub.edit(1003, run(2, 101).body)
        ingest(hub)
        assert (times(db), queries(hub)) == ([10, 11, 12, 101, 50], [["IC_1001"]])
        assert read_tables(db, None).runs.filter(pr=1)["posted_at"].to_list() == [at(1), at(6), at(8)]
        ingest(hub)
        assert (len(hub.requests), queries(hub)) == (4, [])
        for ms in (13, 14):
            hub.edit(1001, table(ms))
        ingest(hub, "--pr", 1)
        assert times(db, 1) == [10, 11, 12, 13, 14]


def test_a_review_edited_before_the_first_fetch_gets_its_true_date(reviewed, ingest, db):
    reviewed.edit_review(REPO, 1, table(12))
    ingest(reviewed, reviews=True)
    runs = read_tables(db, None).runs.select("posted_at", "commit").rows()
    assert (times(db), runs) == ([10, 12], [(at(5), "a" * 40), (at(10), None)])
    ingest(reviewed, reviews=True)
    assert len(reviewed.requests) == 5


def test_a_failure_keeps_the_newest_text_last_and_says_so_until_it_is_over(reviewed, ingest, db):
    failures = {
        "Limit exceeded": Reply(200, {"errors": [{"type": "RATE_LIMITED", "message": "Limit exceeded"}]}),
        "no data": Reply(200, {"data": None}),
        "502": BAD_GATEWAY,
    }
    reviewed.edit_review(REPO, 1, table(11))
    ingest(reviewed, reviews=True)
    for ms in (12, 13):
        reviewed.edit_review(REPO, 1, table(ms))
    for cause, reply in failures.items():
        reviewed.before = lambda request, reply=reply: reply if request.method == "POST" else None
        said = ingest(reviewed, reviews=True)
        assert ("Earlier texts of 1 comment" in said, cause in said) == (True, True)
    assert times(db) == [10, 11, 13]
    reviewed.before = lambda _: None
    assert "Earlier texts" not in ingest(reviewed, reviews=True)
    assert times(db) == [10, 11, 12, 13]


def test_without_a_token_the_newest_text_is_kept(reviewed, ingest, db, monkeypatch, tmp_path):
    monkeypatch.delenv("GH_TOKEN")
    monkeypatch.setenv("PATH", str(tmp_path))
    reviewed.edit_review(REPO, 1, table(12))
    assert "only to a token" in ingest(reviewed, reviews=True)
    assert (times(db), queries(reviewed)) == ([12], [])


def test_batches_shrink_when_they_time_out_and_pass_over_what_was_deleted(ingest, db, monkeypatch):
    def before(request):
        if request.method == "POST" and 1001 in hub.comments:
            hub.delete(1001)
        return BAD_GATEWAY if request.method == "POST" and len(request.body["variables"]["ids"]) > 2 else None

    monkeypatch.setattr(fetched_comments, "_EDITS_AT_ONCE", 8)
    prs = range(1, 10)
    with LoopbackGitHub(map(pull, prs), [comment(pr, table(10), pr) for pr in prs], before=before) as hub:
        for pr in prs:
            hub.edit(1000 + pr, table(11))
        assert "Earlier texts" not in ingest(hub)
    assert times(db) == [11] + [10, 11] * 8


@pytest.mark.parametrize("node_id", [{"id": "PRR_1005"}, {}])
def test_an_old_export_of_a_review_yields_to_its_newer_text(reviewed, ingest, cli, db, node_id):
    review = {"author": {"login": BOT}, "body": table(10), "submittedAt": at(5).isoformat()} | node_id
    Path("speedstats.toml").write_text(SETTINGS)
    cli("import", "-", "--repo", REPO, stdin=json.dumps({"number": 1, "reviews": [review]}))
    assert times(db) == [10]
    reviewed.edit_review(REPO, 1, table(12))
    reviewed.graphql = False
    ingest(reviewed, reviews=True)
    assert times(db) == [12]


def test_a_first_fetch_of_reviews_is_newest_first_leaves_a_reserve_and_goes_on(ingest, db):
    with LoopbackGitHub([pull(pr, created_at=at(pr * 2000)) for pr in range(1, 41)], quota=275) as hub:
        for pr in range(1, 41):
            hub.reviews[REPO, pr] = [comment(pr, table(pr), pr)]
        assert "The next `ingest` goes on" in ingest(hub, reviews=True, status=1)
        assert (hub.quota, times(db)) == (250, list(range(20, 41)))
        assert not read_tables(db, None).repos["complete"].item()
        hub.quota = 1000
        ingest(hub, reviews=True)
        assert (hub.quota, times(db)) == (1000 - 4 - 1 - 19, list(range(1, 41)))
        assert read_tables(db, None).repos["complete"].item()


def test_unread_reviews_are_not_missed_once_no_format_wants_them(ingest, db):
    with LoopbackGitHub(list(map(pull, range(1, 10))), quota=250) as hub:
        ingest(hub, reviews=True, status=1)
        ingest(hub)
    assert read_tables(db, None).repos["complete"].item()


def test_with_no_settings_runs_in_reviews_are_found_and_a_quiet_fetch_seeks_none(cli, db):
    with LoopbackGitHub([pull(pr) for pr in range(1, 16)]) as hub:
        for expected in (4 + 10, 4):
            hub.requests.clear()
            cli("ingest", REPO, "--api-url", hub.url)
            assert len(hub.requests) == expected
        hub.reviews[REPO, 1], hub.reviews[REPO, 2] = [run(1, 100, 1)], [run(2, 101, 2)]
        hub.update(REPO, 2)
        cli("ingest", REPO, "--api-url", hub.url)
    assert times(db) == [100, 101]
