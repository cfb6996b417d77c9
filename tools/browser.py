"""A real server and a real browser, for the tests, the benchmarks and the screenshots."""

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

from playwright.sync_api import Browser, Page, sync_playwright

SPEEDSTATS = (sys.executable, "-m", "speedstats")
CHART = ".js-plotly-plot"
NO_CHROMIUM = "Chromium is not on PATH. Install it, for example with `sudo apt-get install chromium`."

_START_S = 120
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
    """A fresh server on 127.0.0.1, started in the database's folder, that nobody has visited yet."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "SPEEDSTATS_DB": str(db),
        "STREAMLIT_SERVER_PORT": str(port),
        "STREAMLIT_SERVER_HEADLESS": "true",
    }
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=db.parent, env=os.environ | settings, stdout=log, stderr=log)
        server, deadline = Server(f"http://127.0.0.1:{port}", process.pid, log), time.monotonic() + _START_S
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
    """Waits until the script has run and every chart is drawn, for the width that the window has now."""
    page.wait_for_function(
        """() => document.querySelector('.source, .callout')
            && (nav => Math.abs(nav?.offsetWidth - nav?.dataset.width) < 22)(document.querySelector('nav'))
            && document.querySelector('[data-test-script-state=notRunning]')
            && !document.querySelector('[data-testid=stSkeleton], [data-stale=true]')
            && [...document.querySelectorAll('[data-testid=stPlotlyChart]')].every(
                chart => Math.abs(chart.querySelector('.main-svg')?.clientWidth - chart.offsetWidth) < 2)""",
        timeout=_START_S * 1000,
    )


def go_to(page: Page, name: str) -> None:
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    page.locator("nav [aria-current]", has_text=name).wait_for()
    settle(page)


def misplaced(page: Page) -> list[str]:
    """Each label that lies on another or sticks out of its chart, and the page if it scrolls sideways."""
    return list(page.evaluate(_MISPLACED))


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
