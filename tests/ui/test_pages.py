"""Every page on awkward data, without a browser. tests/browser has the journeys."""

import html
import re
from dataclasses import replace
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from ingest.model import PullRequest
from ingest.settings import load_settings
from ingest.store.writer import save
from tests.loopback_github import BAD_TOKEN, LoopbackGitHub
from tests.stories import REPO, TABLE_SETTINGS, Story, TableStory, by

DASHBOARD = Path(__file__).parents[2] / "dashboard.py"
PAGES = ("overview", "trends", "pull_request", "regressions", "health", "data")


def visit(page, **query):
    app = AppTest.from_file(DASHBOARD, default_timeout=60).switch_page(f"pages/{page}.py")
    app.query_params.update(query)
    app.run()
    assert not app.exception, app.exception[0].stack_trace
    return app


def words(app):
    return html.unescape(re.sub(r"<[^>]+>", "", " ".join(element.proto.body for element in app.get("html"))))


def no_facts(db):
    story = Story(db).quiet(45)
    story.run(story.open(), by(9))
    save(db, None, [], [replace(comment, posted_at=None, updated_at=None) for comment in story.comments])


def one_run(db):
    story = Story(db)
    story.run(story.open(), only=(16,))
    story.save()


def only_empty_runs(db):
    Story(db).quiet(2, only=()).save()


def long_history(db):
    story = Story(db).quiet(30)
    story.merge(story.open(), by(9))
    story.quiet(15).run(story.open(), by(9))
    story.save()


def two_bots(db):
    Path("speedstats.toml").write_text(TABLE_SETTINGS)
    story, other = Story(db).quiet(8), TableStory(db, 3).quiet(8)
    comments = [replace(comment, github_id=1000 + comment.github_id) for comment in other.comments]
    save(db, load_settings(), story.pulls.values(), story.comments + comments)


@pytest.mark.parametrize(
    ("prepare", "page", "expected"),
    [
        (lambda db: None, "overview", "Bundled sample"),
        (lambda db: save(db, None, [PullRequest(repo=REPO, pr=1)], []), "trends", "no runs yet"),
        (lambda db: db.write_bytes(b"not a database"), "data", "test.duckdb"),
        (lambda db: Path("speedstats.toml").write_text("repos = 1"), "health", "repos"),
        (no_facts, "trends", "in the order of their numbers"),
        (one_run, "pull_request", "there is no baseline"),
        (only_empty_runs, "overview", "No run has a result"),
        (long_history, "regressions", "The cause may also be #130"),
        (two_bots, "pull_request", "no clear change in 8 benchmarks.In "),
    ],
)
def test_every_page_copes(db, prepare, page, expected):
    prepare(db)
    texts = {name: words(visit(name)) for name in PAGES}
    for view in ("Run by run", "Against batch size"):
        visit("pull_request", view=view)
    assert expected in texts[page]


@pytest.mark.parametrize("page", ["overview", "trends", "regressions", "health", "data"])
def test_filters_that_match_nothing_say_what_to_do(page):
    assert "Widen" in words(visit(page, first_pr="99999"))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"pr": "1"}, "Nothing is stored of #1"),
        ({"pr": "<b>abc"}, "“<b>abc” is not the number"),
        ({"pr": "9" * 40}, "is not the number"),
        ({}, "#9277 add generic_ctor"),
        ({"pr": "9277", "against": "8820"}, "against run 2 of #8820"),
        ({"pr": "9277", "against_run": "3"}, "Run 3 of #9277 has no results"),
        ({"pr": "9277"}, "cuda-misc failed after run 1"),
        ({"pr": "9277", "view": "Run by run"}, "Grey points"),
        ({"pr": "9277", "run": "2", "against_run": "1"}, "different machines"),
    ],
)
def test_the_pull_request_page(query, expected):
    assert expected in words(visit("pull_request", **query))


def test_a_runs_raw_comment_is_shown():
    assert "NVIDIA GeForce GTX 1080" in visit("pull_request", pr="9277", comment="2").code[-1].value


def test_a_pull_request_is_found_by_its_title():
    app = visit("pull_request")
    assert "#9267 Multi tensor optimizer" in words(app.text_input(key="find").set_value("TENSOR multi").run())


def test_read_only_turns_off_notes_and_uploads(monkeypatch):
    assert (len(visit("regressions").text_area), len(visit("data").get("file_uploader"))) == (2, 1)
    monkeypatch.setenv("SPEEDSTATS_READ_ONLY", "1")
    assert (len(visit("regressions").text_area), len(visit("data").get("file_uploader"))) == (0, 0)


def test_an_incomplete_history_is_said_on_every_page(cli, story):

    with LoopbackGitHub(story.quiet(120).pulls.values(), story.comments, faults={5: BAD_TOKEN}) as hub:
        cli("ingest", story.repo, "--api-url", hub.url, status=1)
    assert all("This history is incomplete" in words(visit(page)) for page in ("overview", "data"))


def test_one_of_several_repositories_is_chosen_in_the_url(db):
    for repo in ("example/one", "example/two"):
        Story(db, repo=repo).quiet(2).save()
    assert "example/two · 2 runs" in words(visit("overview", repo="example/two"))
