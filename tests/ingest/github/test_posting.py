import pytest

from ingest.errors import SpeedstatsError
from ingest.github.posting import post_report
from ingest.model import REPORT_MARKER
from tests.ingest.samples import BOT, REPO, comment, pull
from tests.loopback_github import BAD_GATEWAY, NO_PERMISSION, LoopbackGitHub

SLOWER, FIXED = f"{REPORT_MARKER}\nSlower.\n", f"{REPORT_MARKER}\nNo change.\n"


def writes(hub):
    return [request.method for request in hub.requests if request.method != "GET"]


def bodies(hub, author=BOT, repo=REPO):
    return [each.body for each in hub.thread(repo, 1) if each.author == author]


@pytest.mark.parametrize("login", [None, "maintainer"])
def test_one_comment_is_kept_up_to_date_and_copies_by_people_are_left_alone(login):
    others = [comment(1, "LGTM", n, author="dev") for n in range(120)]
    others += [comment(1, SLOWER, 120, author="dev"), comment(1, f"> {SLOWER}", 121, author=login or "dev")]
    with LoopbackGitHub([pull(1)], others, login=login, crlf=True) as hub:
        outcomes = [post_report(REPO, 1, text, hub.url) for text in (SLOWER, SLOWER, FIXED)]
    assert (outcomes, writes(hub)) == (["created", "unchanged", "updated"], ["POST", "PATCH"])
    assert [each.body for each in hub.thread(REPO, 1)] == [*(each.body for each in others), FIXED]


@pytest.mark.parametrize(("switches", "posts"), [({"lost_posts": 1}, 1), ({"faults": {2: BAD_GATEWAY}}, 2)])
def test_a_failed_post_is_repeated_only_if_it_did_not_land(switches, posts):
    with LoopbackGitHub([pull(1)], **switches) as hub:
        assert post_report(REPO, 1, SLOWER, hub.url) == "created"
    assert (bodies(hub), writes(hub)) == ([SLOWER], ["POST"] * posts)


def test_the_doubles_of_two_simultaneous_jobs_become_one():
    with LoopbackGitHub([pull(1)], [comment(1, SLOWER, n) for n in range(2)]) as hub:
        assert post_report(REPO, 1, FIXED, hub.url) == "updated"
    assert bodies(hub) == [FIXED]


def test_a_renamed_repository_still_gets_the_report():
    with LoopbackGitHub([pull(1)]) as hub:
        hub.rename(REPO, "acme/stream")
        assert post_report(REPO, 1, SLOWER, hub.url) == "created"
    assert bodies(hub, repo="acme/stream") == [SLOWER]


def test_a_missing_permission_pull_request_or_token_is_explained(monkeypatch, tmp_path):
    with LoopbackGitHub([pull(1)], faults={2: NO_PERMISSION}) as hub:
        with pytest.raises(SpeedstatsError, match="pull-requests: write"):
            post_report(REPO, 1, SLOWER, hub.url)
        with pytest.raises(SpeedstatsError, match="no pull request #2"):
            post_report(REPO, 2, SLOWER, hub.url)
        hub.locked.add(1)
        with pytest.raises(SpeedstatsError, match="#1 is locked"):
            post_report(REPO, 1, SLOWER, hub.url)
        monkeypatch.delenv("GH_TOKEN")
        monkeypatch.setenv("PATH", str(tmp_path))
        with pytest.raises(SpeedstatsError, match="needs a token"):
            post_report(REPO, 1, SLOWER, hub.url)
    assert not hub.comments
