import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tools.browser import NO_CHROMIUM, chromium, find_chromium, serving, settle

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("SPEEDSTATS_REQUIRE_BROWSER") else pytest.skip)(NO_CHROMIUM)
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails its test if it asks anything of another origin than the one that it shows."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        opened, urls = context.new_page(), []
        opened.on("request", lambda request: urls.append(request.url))
        yield opened
        assert len({url.split("/")[2] for url in urls if url.startswith(("http", "file"))}) == 1


@pytest.fixture
def dashboard(db, page):
    """Starts a cold server on the test's database, and makes `path` its first visit."""

    @contextmanager
    def start(path=""):
        with serving(db) as server:
            page.goto(f"{server.url}/{path}")
            settle(page)
            yield server
            assert "Traceback" not in server.output(), server.output()

    return start
