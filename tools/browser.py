"""A real server and a real browser, for the tests, the benchmarks and the screenshots."""

import csv
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from playwright.sync_api import Browser, Download, Page, sync_playwright

SPEEDSTATS = (sys.executable, "-m", "speedstats")
CHART = ".js-plotly-plot"
NO_CHROMIUM = "Chromium is not on PATH. Install it, for example with `sudo apt-get install chromium`."

_START_S = 120
# At rest, the count of the page's drawings and the browser's history stand still for 0.25 seconds.
_UNREST = """async () => {
    const state = () => `${document.body.dataset.drawing} ${history.length} ${location.href}`;
    const isRunning = () => !document.querySelector('[data-test-script-state=notRunning]');
    const seen = [state()];
    for (let still = 0; still < 5; still++) {
        await new Promise(done => setTimeout(done, 50));
        if (state() !== seen.at(-1)) seen.push(state()), (still = 0);
        if (isRunning()) still = 0;
        if (seen.length > 4) return seen.join(', ');
    }
}"""
_MISPLACED = """() => {
    const found = [], main = document.querySelector('[data-testid=stMain]') ?? document.documentElement;
    if (main.scrollWidth > main.clientWidth) found.push('the page is too wide');
    for (const chart of document.querySelectorAll('.js-plotly-plot')) {
        const frame = chart.getBoundingClientRect();
        const labels = [...chart.querySelectorAll('text')]
            .filter(text => text.textContent.trim() && text.checkVisibility({opacityProperty: true}))
            .map(text => [text.textContent, text.getBoundingClientRect()]);
        labels.forEach(([text, a], index) => {
            if (a.left < frame.left - 1 || a.right > frame.right + 1) found.push(`${text} is cut`);
            // A box is a few pixels taller than its letters.
            for (const [other, b] of labels.slice(index + 1))
                if (a.left < b.right && b.left < a.right && a.top + 4 < b.bottom && b.top + 4 < a.bottom)
                    found.push(`${text} lies on ${other}`);
        });
    }
    return found;
}"""


@dataclass(frozen=True)
class Server:
    url: str
    db: Path
    pid: int
    log: IO[bytes]

    def output(self) -> str:
        return os.pread(self.log.fileno(), 1 << 20, 0).decode(errors="replace")


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium() or sys.exit(NO_CHROMIUM))


@contextmanager
def serving(db: Path, command: Sequence[str] = (*SPEEDSTATS, "dashboard")) -> Iterator[Server]:
    """Start a server on 127.0.0.1, in the database's folder."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "SPEEDSTATS_DB": str(db),
        "STREAMLIT_SERVER_PORT": str(port),
        "STREAMLIT_SERVER_HEADLESS": "true",
    }
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=db.parent, env=os.environ | settings, stdout=log, stderr=log)
        server = Server(f"http://127.0.0.1:{port}", db, process.pid, log)
        deadline = time.monotonic() + _START_S
        try:
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start:\n{server.output()}")
                time.sleep(0.02)
            yield server
        finally:
            process.kill()
            process.wait()


def settle(page: Page) -> None:
    """Wait until the script has run and every chart is drawn, for the width that the window has now."""
    page.wait_for_function(
        """() => document.querySelector('.source, .callout')
            && (nav => Math.abs(nav?.offsetWidth - nav?.dataset.width) < 22)(document.querySelector('nav'))
            && document.querySelector('[data-test-script-state=notRunning]')
            && !document.querySelector('[data-testid=stSkeleton], [data-stale=true], .updating')
            && [...document.querySelectorAll('[data-testid=stPlotlyChart]')].every(
                chart => Math.abs(chart.querySelector('.main-svg')?.clientWidth - chart.offsetWidth) < 2)""",
        timeout=_START_S * 1000,
    )


def at_rest(page: Page) -> None:
    """Settle, and then fail if the page's script runs again or its address changes with no one acting."""
    settle(page)
    if unrest := page.evaluate(_UNREST):
        raise AssertionError(f"The page does not come to rest: {unrest}")
    settle(page)


def shows(page: Page, text: str) -> None:
    """Wait until the page shows some text, and has come to rest."""
    page.wait_for_function("text => document.body.innerText.includes(text)", arg=text, polling=50)
    at_rest(page)


def rests_at(page: Page, query: str) -> None:
    """Wait until the page has come to rest at an address that ends in `query`."""
    page.wait_for_function("query => location.href.endsWith(query)", arg=query, polling=50)
    at_rest(page)


def type_into(page: Page, label: str, text: str) -> None:
    """Replace what a text box holds, key by key, and press Enter. An empty `text` empties it."""
    box = page.get_by_label(label, exact=True)
    box.click()
    box.press("ControlOrMeta+a")
    box.press("Delete")
    box.press_sequentially(text)
    box.press("Enter")


def download(page: Page, label: str) -> Download:
    with page.expect_download() as started:
        page.get_by_role("button", name=label).first.click()
    return started.value


def downloaded_rows(page: Page, label: str = "Download CSV") -> list[dict[str, str]]:
    with download(page, label).path().open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def go_to(page: Page, name: str) -> None:
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    page.locator("nav [aria-current]", has_text=name).wait_for()
    settle(page)


def misplaced(page: Page) -> list[str]:
    """List each label that lies on another or sticks out of its chart, and a page that scrolls sideways."""
    return list(page.evaluate(_MISPLACED))


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
