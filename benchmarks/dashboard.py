"""The dashboard in Chromium beside a bare Streamlit page: `python -m benchmarks.dashboard [WHAT ...]`.

Each WHAT is a number of pull requests to simulate, or a database file.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page, expect

from ingest.store.writer import save
from speedstats.answers.names import patch_address
from speedstats.charts.panels import MAX_PANELS
from speedstats.demo.simulation import REPO, USUAL_PULLS, Simulation, simulate
from speedstats.history.cache import load_histories
from tests.loopback_github import LoopbackGitHub
from tools.browser import CHART, SPEEDSTATS, chromium, downloaded_rows, serving

REPEATS = 3
VIEWERS = 10

_BARE = (
    *(sys.executable, "-m", "streamlit", "run", str(Path(__file__).with_name("bare_page.py"))),
    *("--server.address=127.0.0.1", "--browser.gatherUsageStats=false", "--server.fileWatcherType=none"),
)
_SLOW_LINK = {"offline": False, "latency": 150, "downloadThroughput": -1, "uploadThroughput": -1}
_DRAWN = f"document.querySelector('{CHART} :is(.trace, .hm)')?.checkVisibility({{visibilityProperty: true}})"
_CONTENT = "chart => JSON.stringify(chart._fullData?.map(trace => [trace.x, trace.y, trace.z]))"
_CONTENTS = f"[...document.querySelectorAll('{CHART}')].map({_CONTENT})"
_HAS_RUN = "document.querySelector('[data-test-script-state=notRunning]')"
_REDRAWN = f"{_HAS_RUN} && (now => now.every(Boolean) && now.join() !== before.join())({_CONTENTS})"
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def _patient_page(browser: Browser) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    return page


def visit(
    browser: Browser, db: Path, command: Sequence[str], path: str, typed: Sequence[str]
) -> tuple[float, float | None]:
    """Time the first chart from the server's start, and the redrawing after each filter that is `typed`."""
    page = _patient_page(browser)
    start = time.perf_counter()
    with serving(db, command) as server:
        page.goto(f"{server.url}/{path}")
        page.wait_for_function(_DRAWN)
        page.evaluate(_PAINTED)
        first = time.perf_counter() - start
        redraws = [_redraw(page, text) for text in typed]
    page.close()
    return first, median(redraws) if redraws else None


def _redraw(page: Page, text: str) -> float:
    """Type a number as the first pull request, or anything else as a search."""
    page.wait_for_timeout(1000)
    if text.isdigit() and (form := page.get_by_role("button", name="Filter")).count():
        form.click()
    field = page.get_by_label("From PR" if text.isdigit() else "Search benchmarks")
    field.fill(text)
    page.wait_for_timeout(1000)
    page.evaluate(f"() => {{ window.before = {_CONTENTS} }}")
    start = time.perf_counter()
    field.press("Enter")
    page.wait_for_function(f"{_DRAWN} && {_REDRAWN}")
    page.evaluate(_PAINTED)
    return time.perf_counter() - start


def speed(browser: Browser, db: Path) -> None:
    """Print each page's times beside the bare page's, as the median of some rounds."""
    history = next(iter(load_histories(db, None).values()))  # and so it is cached, as after an earlier visit
    changed = history.changes["patch"][-1] if len(history.changes) else history.runs["patch"][-1]
    # The filters leave enough to fill the page, so that as much as possible is drawn again.
    prs, models = history.runs["pr"].drop_nulls(), history.benchmarks["model"].str.head(12)
    if history.benchmarks["family"].n_unique() > MAX_PANELS:
        typed = models.value_counts(sort=True)["model"][:3].to_list()
    else:
        typed = [str(int(prs.quantile(share) or 0)) for share in (0.05, 0.1, 0.15) if len(prs)]
    dashboard = (*SPEEDSTATS, "dashboard")
    pages = {
        "Bare page": (_BARE, "", ["1", "2", "3"]),
        "Overview": (dashboard, "", typed),
        "Trends": (dashboard, "trends", typed),
        "Benchmark": (dashboard, "benchmark", []),
        "Pull request": (dashboard, patch_address(changed).removeprefix("./"), []),
    }
    rounds = [{name: visit(browser, db, *page) for name, page in pages.items()} for _ in range(REPEATS)]
    print("| Page | First chart | Change of filter |\n|---|---|---|")
    for name in pages:
        cells = []
        for part in (0, 1):
            ours, bare = (median(each[key][part] or 0 for each in rounds) for key in (name, "Bare page"))
            cells.append(f"{ours:.2f} s ({ours / bare:.2f}×)" if ours else "")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def crowd(browser: Browser, db: Path, story: Simulation) -> None:
    """Have viewers on a slow link each download a PR of their own, again and again, while ingestion runs."""
    prs = sorted({pr for pr, _ in story.slow_runs})[10::10][:VIEWERS]
    settings = {"SPEEDSTATS_DB": str(db), "GH_TOKEN": "made-up", "NO_PROXY": "127.0.0.1"}
    half = len(story.comments) // 2
    save(db, None, story.pulls, story.comments[:half])
    with serving(db) as server, LoopbackGitHub(story.pulls, story.comments, latency=0.3) as hub:
        viewers = {pr: _patient_page(browser) for pr in prs}
        for page in viewers.values():
            page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", _SLOW_LINK)
        command = [*SPEEDSTATS, "ingest", REPO, "--api-url", hub.url]
        with subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL) as job:
            right = during = 0
            while not right or job.poll() is None:
                for page in viewers.values():
                    page.goto(f"{server.url}/trends", wait_until="commit")
                for pr, page in viewers.items():
                    page.wait_for_function(_DRAWN)
                    page.goto(f"{server.url}/data?first_pr={pr}&last_pr={pr}", wait_until="commit")
                for pr, page in viewers.items():
                    assert {row["pr"] for row in downloaded_rows(page)} == {str(pr)}
                    expect(page.get_by_test_id("stException")).to_have_count(0)
                    right, during = right + 1, during + (job.poll() is None)
        assert job.returncode == 0 and "Traceback" not in server.output(), server.output()
        assert during, "Ingestion ended before any download, so nothing was shown. Raise the latency."
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
    print(
        f"{VIEWERS} viewers: {right} right downloads, {during} of them during ingestion; "
        f"peak memory {int(peak_kb) / 1024:.0f} MB"
    )


def main(wanted: Sequence[str]) -> None:
    for what in wanted:
        with tempfile.TemporaryDirectory() as folder, chromium() as browser:
            print(f"\n{what}\n")
            if not what.isdigit():
                speed(browser, Path(what).resolve(strict=True))
                continue
            db, story = Path(folder, "db.duckdb"), simulate(int(what))
            save(db, None, story.pulls, story.comments, origin="simulated")
            speed(browser, db)
            if int(what) == USUAL_PULLS:
                crowd(browser, Path(folder, "crowd.duckdb"), story)


if __name__ == "__main__":
    main(sys.argv[1:] or [str(USUAL_PULLS), str(10 * USUAL_PULLS)])
