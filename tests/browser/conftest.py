"""One server and one browser for all tests. Each test gets a new tab, and puts its own data behind it."""

import os
import shutil

import pytest
from playwright.sync_api import expect

from tools.browser import NO_CHROMIUM, chromium, find_chromium, serving, settle

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("SPEEDSTATS_REQUIRE_BROWSER") else pytest.skip)(NO_CHROMIUM)
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def tabs(browser):
    """One profile for all tabs, so that the browser loads and compiles Streamlit's scripts once."""
    with browser.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce") as context:
        yield context


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served") / "test.duckdb") as started:
        yield started


@pytest.fixture(autouse=True)
def db(server, monkeypatch):
    """The server's database, which does not exist yet. The test works in its folder, as the server does."""
    for left in server.db.parent.iterdir():
        shutil.rmtree(left) if left.is_dir() else left.unlink()
    monkeypatch.chdir(server.db.parent)
    monkeypatch.setenv("SPEEDSTATS_DB", str(server.db))
    monkeypatch.setenv("SPEEDSTATS_CONFIG", "")
    return server.db


@pytest.fixture
def page(tabs):
    """Fails its test if it asks anything of another origin than its own, or if its script fails."""
    opened, urls, errors = tabs.new_page(), [], []
    opened.on("request", lambda request: urls.append(request.url))
    opened.on("pageerror", errors.append)
    yield opened
    for tab in tabs.pages:
        tab.close()
    assert len({url.split("/")[2] for url in urls if url.startswith(("http", "file"))}) == 1
    assert not errors


@pytest.fixture
def visit(server, page):
    """Opens a path on the data that the test has saved, or else on the sample."""

    def open_path(path="", tab=page):
        tab.goto(f"{server.url}/{path}")
        settle(tab)
        return tab

    logged = len(server.output())
    yield open_path
    assert "Traceback" not in server.output()[logged:], server.output()[logged:]
