"""Every page on awkward data, without a browser. tests/browser works the controls."""

import html
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

import speedstats
from ingest.jobs.importing import import_files
from ingest.model import PullRequest
from ingest.settings import load_settings
from ingest.store.queries import read_imports
from ingest.store.writer import save
from speedstats.ui import router
from tests.loopback_github import BAD_TOKEN, LoopbackGitHub
from tests.stories import REPO, TABLE_SETTINGS, Story, TableStory, by

DASHBOARD = Path(__file__).parents[2] / "dashboard.py"
PAGES = sorted(page.stem for page in DASHBOARD.parent.glob("pages/*.py"))


@pytest.fixture(autouse=True)
def _no_packaged_components(monkeypatch):
    """We have none, and looking through every installed package for them takes most of a visit's time."""
    monkeypatch.setattr(
        "streamlit.components.v2.manifest_scanner.scan_component_manifests", lambda *_, **__: []
    )


@pytest.fixture
def _on_the_sample(monkeypatch, tmp_path_factory):
    """Give tests the same missing database, so that the sample is analysed once for all of them."""
    monkeypatch.setenv("SPEEDSTATS_DB", str(tmp_path_factory.getbasetemp() / "none.duckdb"))


def visit(page, /, **query):
    app = AppTest.from_file(DASHBOARD, default_timeout=60).switch_page(f"pages/{page}.py")
    app.query_params.update(query)
    app.run()
    assert not app.exception, app.exception[0].stack_trace
    return app


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()


def markup(app):
    return " ".join(element.proto.body for element in app.main.get("html"))


def words(app):
    return html.unescape(re.sub(r"<[^>]+>", "", markup(app)))


def failed(app):
    """Whether the page ended in an error message."""
    return '<div class="callout bad" role="status"><p>' in markup(app)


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
    story.merge(story.run(story.open(), by(9)), by(9))
    story.quiet(15).run(story.open(), by(9))
    story.save()


def two_bots(db):
    Path("speedstats.toml").write_text(TABLE_SETTINGS)
    story, other = Story(db).quiet(8), TableStory(db, 3).quiet(8)
    comments = [replace(comment, github_id=1000 + comment.github_id) for comment in other.comments]
    save(db, load_settings(), story.pulls.values(), story.comments + comments)


def commits_with_zeros_and_rates(db):
    def figures(n):
        return ("parse", 0 if n < 25 else 3, "allocs/op"), ("send", 900 + n % 7, "ops/s"), ("odd", 5, "foo")

    rows = [
        f"{n + 0xA0000:x}{'c' * 35},2024-{1 + n // 28:02}-{1 + n % 28:02},{name},{value},{unit}"
        for n in range(50)
        for name, value, unit in figures(n)
    ]
    table = "\n".join(["commit,date,benchmark,value,unit", *rows])
    assert not import_files(db, None, [("history.csv", table.encode())], repo=REPO).errors


@pytest.mark.parametrize(
    ("prepare", "page", "expected", "failing"),
    [
        (lambda db: None, "overview", "Bundled sample", []),
        (no_facts, "trends", "in the order of their numbers", []),
        (one_run, "pull_request", "no earlier result", ["compare"]),
        (only_empty_runs, "overview", "No run has a result", []),
        (long_history, "regressions", "#130", []),
        (two_bots, "pull_request", "no clear change in 8 benchmarks", []),
        (commits_with_zeros_and_rates, "overview", "ops/s", []),
    ],
)
def test_every_page_copes(db, prepare, page, expected, failing):
    prepare(db)
    apps = {name: visit(name) for name in PAGES}
    if prepare is long_history:
        apps["culprit"] = visit("pull_request", pr="130")
    apps |= {view: visit("pull_request", view=view) for view in ("Run by run", "Against batch size")}
    assert [name for name, app in apps.items() if failed(app)] == failing
    assert all("<h1>" in markup(app) or "No run has a result" in words(app) for app in apps.values())
    assert expected in words(apps[page])


@pytest.mark.parametrize(
    ("prepare", "expected"),
    [
        (lambda db: save(db, None, [PullRequest(repo=REPO, pr=1)], []), "no runs yet"),
        (lambda db: db.write_bytes(b"not a database"), "test.duckdb"),
        (lambda db: Path("speedstats.toml").write_text("repos = 1"), "repos"),
    ],
)
def test_every_page_says_what_is_wrong(db, prepare, expected):
    prepare(db)
    assert all(expected in words(visit(name)) for name in PAGES if name != "data")
    visit("data")


@pytest.mark.parametrize("page", sorted(set(PAGES) - {"pull_request", "compare", "regressions"}))
@pytest.mark.usefixtures("_on_the_sample")
def test_filters_that_match_nothing_say_what_to_do(page):
    assert "Widen" in words(visit(page, first_pr="99999"))


@pytest.mark.parametrize(
    ("page", "query", "expected"),
    [
        ("pull_request", {"pr": "1"}, "Nothing is stored of #1"),
        ("pull_request", {"pr": "<b>abc"}, "“<b>abc” is not the number"),
        ("pull_request", {"pr": "9" * 40}, "is not the number"),
        ("pull_request", {"commit": "abcdef0"}, "No commit abcdef0"),
        ("pull_request", {"pr": "9277", "against": "nothing"}, "names no single pull request"),
        ("regressions", {"kind": "Slower PR", "status": "new", "page": "9"}, "#9277"),
        ("regressions", {"search": "nosuch"}, "No results match these filters"),
        ("health", {"search": "nosuch"}, "No results match these filters"),
        ("regressions", {"find": "batch 8"}, "+9.3%"),
        ("regressions", {"finding": "#1"}, "cleared that finding"),
        ("health", {"first_pr": "9267", "last_pr": "9267"}, "swin dataloader"),
        ("pull_request", {}, "#9277 add generic_ctor"),
        ("pull_request", {"pr": "9277", "against_run": "3"}, "No run 3 of #9277 has results"),
        ("pull_request", {"pr": "9277"}, "cuda-misc failed after run 1"),
        ("pull_request", {"pr": "9277", "coverage": "true"}, "Each column is a run"),
        ("pull_request", {"pr": "9277", "run": "2", "against_run": "1"}, "different runners"),
        ("pull_request", {"find": "TENSOR multi"}, "#9267 Multi tensor optimizer"),
        ("data", {"mode": "ddp", "batch": "1"}, "32 rows."),
        ("data", {"mode": "tpu"}, "“mode=tpu” means nothing here"),
    ],
)
@pytest.mark.usefixtures("_on_the_sample")
def test_an_address_on_the_sample(page, query, expected):
    assert expected in words(visit(page, **query))


def test_the_grid_shows_the_figures_of_its_download(db):
    commits_with_zeros_and_rates(db)
    app, exported = visit("data"), speedstats.load("comparisons", metric="all").reverse()
    assert "a rate is given as the time" in words(app)
    assert list(app.dataframe[0].value["value"]) == pytest.approx(exported["value"].to_list(), rel=1e-4)


def test_read_only_turns_off_notes_and_uploads(monkeypatch, db):
    assert len(visit("data").get("file_uploader")) == 1
    monkeypatch.setenv("SPEEDSTATS_READ_ONLY", "1")
    app = visit("data")
    assert len(app.get("file_uploader")) == 0
    form = {"id": "", "key": "#9277", "status": "expected", "text": "", "shown": ""}
    router.save_status(app.session_state["_shown"], form)
    assert list(db.parent.iterdir()) == []


def test_an_incomplete_history_is_said_on_every_page(cli, story):
    with LoopbackGitHub(story.quiet(120).pulls.values(), story.comments, faults={5: BAD_TOKEN}) as hub:
        cli("ingest", story.repo, "--api-url", hub.url, status=1)
    assert all("This history is incomplete" in words(visit(page)) for page in ("overview", "data"))


def test_an_open_page_stays_with_its_repository_when_another_arrives(db):
    Story(db, repo="example/two").quiet(2).save()
    app = visit("health")
    Story(db, repo="example/one").quiet(3).save()
    visit("health", repo="example/one")
    assert "example/two · 2 runs" in words(app.run())


def test_an_upload_goes_to_the_repository_on_screen_and_warns_if_it_has_no_run(db):
    for repo in ("example/one", "example/two"):
        Story(db, repo=repo).quiet(2).save()
    app = visit("data", repo="example/two")
    app.file_uploader[0].upload("go.txt", b"BenchmarkParse-8   1000   1200 ns/op\n")
    app.text_input(key="its-commit-0").set_value("a" * 40)
    press(app, "Import")
    assert [each.repo for each in read_imports(db)][2:] == ["example/two"]
    comment = {
        "id": 9,
        "body": "Nice",
        "user": {"login": "a"},
        "issue_url": "https://api.github.com/repos/example/two/issues/1",
    }
    app.file_uploader[0].upload("chat.json", json.dumps([comment]).encode())
    press(app, "Import")
    assert ("callout warn" in markup(app), "chat.json" in words(app)) == (True, True)


def test_a_period_with_one_run_after_a_long_pause_says_that_it_is_too_few(db):
    story = Story(db).quiet(45)
    story.wait(400)
    story.quiet(1).save()
    assert "too few runs" in words(visit("overview", dates="2024-01-01"))
