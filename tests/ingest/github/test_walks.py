"""The walks through GitHub's lists, without a database."""

from dataclasses import replace

import pytest

from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub, UnavailableError
from ingest.github.comments import walk_comments
from ingest.github.cursor import Cursor
from ingest.github.repository import walk_pulls
from ingest.model import Listing
from tests.ingest.samples import REPO, at, comment, pull
from tests.loopback_github import BAD_GATEWAY, LoopbackGitHub

PULLS = [pull(pr) for pr in range(1, 11)]
ENDINGS = ["422", "no next", "empty page"]


def chatter(count, crowd=range(0)):
    """Those in `crowd` share one timestamp."""
    comments = [comment(1 + n % 10, "LGTM", n) for n in range(count)]
    return [replace(c, updated_at=at(crowd[0])) if n in crowd else c for n, c in enumerate(comments)]


def walk(hub, which, cursor=None):
    """The pull requests' numbers or the comments' ids that a walk gives, and the cursor that it ends at."""
    cursor = cursor or Cursor(pulls_at=at(10) if which is walk_comments else None)
    with GitHub(hub.url, None) as client:
        pages = which(client, REPO, cursor, *([range(1, 11)] if which is walk_comments else []))
        records = [record for page in pages if not isinstance(page, Listing) for record in page]
    return {getattr(record, "github_id", record.pr) for record in records}, cursor


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("inclusive", [True, False])
def test_all_comments_arrive_past_the_cap_and_cheaply(ending, inclusive):
    with LoopbackGitHub(PULLS, chatter(2000), cap=100, cap_ending=ending, inclusive_since=inclusive) as hub:
        found, cursor = walk(hub, walk_comments)
        assert found == hub.comments.keys()
        assert len(hub.requests) <= 22
        hub.requests.clear()
        assert len(walk(hub, walk_comments, cursor)[0]) <= 6
        assert len(hub.requests) == 1


@pytest.mark.parametrize("crowd", [range(450), range(130, 580), range(250, 700)])
@pytest.mark.parametrize("switches", [{}, {"inclusive_since": False}, {"cursor_links": True}])
def test_more_than_a_page_in_one_second(crowd, switches):
    with LoopbackGitHub(PULLS, chatter(700, crowd), **switches) as hub:
        assert walk(hub, walk_comments)[0] == hub.comments.keys()
        assert len(hub.requests) <= 16


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("crowd", [range(50, 500), range(150, 600)])
def test_a_crowd_past_the_cap_is_read_pull_request_by_pull_request(ending, crowd):
    with LoopbackGitHub(PULLS, chatter(600, crowd), cap=200, cap_ending=ending) as hub:
        assert walk(hub, walk_comments)[0] == hub.comments.keys()


@pytest.mark.parametrize("crowd", [range(0), range(520)])
@pytest.mark.parametrize("disturb", [LoopbackGitHub.delete, lambda hub, victim: hub.edit(victim, "Edited")])
def test_edits_and_deletions_between_pages_hide_no_comment(crowd, disturb):
    with LoopbackGitHub(PULLS, chatter(600, crowd)) as hub:
        victims = iter(list(hub.comments))

        def before(_):
            for _ in range(7 if 1 < len(hub.requests) < 6 else 0):
                disturb(hub, next(victims))

        hub.before = before
        assert walk(hub, walk_comments)[0] >= hub.comments.keys()


def test_a_comment_that_shows_up_late_is_still_found():
    with LoopbackGitHub(PULLS, chatter(50)) as hub:
        _, cursor = walk(hub, walk_comments)
        hub.add(comments=[comment(1, "Late", 47, github_id=7)])
        assert 7 in walk(hub, walk_comments, cursor)[0]


@pytest.mark.parametrize(("largest", "asks_each_pull"), [(50, False), (0, True)])
def test_a_list_that_keeps_failing_is_asked_for_in_smaller_pieces(largest, asks_each_pull):
    def before(request):
        too_slow = request.path.endswith("/issues/comments") and int(request.query["per_page"]) > largest
        return BAD_GATEWAY if too_slow else None

    with LoopbackGitHub(PULLS, chatter(230), before=before) as hub:
        found, cursor = walk(hub, walk_comments)
        assert found == hub.comments.keys()
        assert any("/issues/3/" in request.path for request in hub.requests) == asks_each_pull
        assert cursor.comments_at
        assert cursor.threads_after is None


def test_an_outage_ends_the_walk_after_a_bounded_number_of_tries():
    with (
        LoopbackGitHub(PULLS, before=lambda _: BAD_GATEWAY) as hub,
        pytest.raises(UnavailableError, match="502"),
    ):
        walk(hub, walk_comments)
    assert len(hub.requests) <= 18


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("cap", [100, 200, 10**9])
def test_all_pull_requests_arrive_whatever_caps_their_list(ending, cap):
    pulls = [pull(pr) for pr in range(1, 231) if pr % 40]
    with LoopbackGitHub(pulls, pulls_cap=cap, cap_ending=ending) as hub:
        assert walk(hub, walk_pulls)[0] == {each.pr for each in pulls}


@pytest.mark.parametrize("switches", [{}, {"cursor_links": True}])
@pytest.mark.parametrize("largest", [50, 5])
def test_a_page_of_pull_requests_that_keeps_timing_out_is_asked_for_in_smaller_pieces(largest, switches):
    def before(request):
        is_later = request.query.get("page", "1") != "1" or "after" in request.query
        return BAD_GATEWAY if is_later and int(request.query["per_page"]) > largest else None

    with LoopbackGitHub([pull(pr) for pr in range(1, 231)], before=before, **switches) as hub:
        assert walk(hub, walk_pulls)[0] == set(range(1, 231))
    assert all(
        request.path.endswith("/pulls") and "desc" not in request.query.values()
        for request in hub.requests[1:]
    )


def test_a_pull_request_that_changes_during_the_walk_is_found_by_the_next():
    with LoopbackGitHub([pull(pr) for pr in range(1, 451)]) as hub:
        hub.before = lambda _: hub.merge(REPO, 3) if len(hub.requests) == 4 else None
        _, cursor = walk(hub, walk_pulls)
        for pr in range(200, 420):
            hub.update(REPO, pr, title="Relabelled")
        assert walk(hub, walk_pulls, cursor)[0] >= {3, *range(200, 420)}


def test_a_cursor_as_format_1_stored_it_is_read():
    stored = f'{{"floor_at": null, "pulls_at": "{at(5).isoformat()}", "pulls_page": 3}}'
    cursor = Cursor.from_json(stored)
    assert cursor == Cursor(pulls_at=at(5), pulls_page=3) == Cursor.from_json(cursor.to_json())


@pytest.mark.parametrize("stored", ['{"page": 3}', '{"pulls_at": 3}', "{"])
def test_a_damaged_cursor_names_the_way_out(stored):
    with pytest.raises(SpeedstatsError, match="--full"):
        Cursor.from_json(stored)
