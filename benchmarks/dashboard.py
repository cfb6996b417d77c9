"""The dashboard in Chromium beside a bare Streamlit page: `python -m benchmarks.dashboard [PRS ...]`."""

import csv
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
from speedstats.demo.simulation import REPO, USUAL_PULLS, Simulation, simulate
from speedstats.history.cache import load_histories
from tests.loopback_github import LoopbackGitHub
from tools.browser import CHART, SPEEDSTATS, chromium, serving, settle

REPEATS = 3
VIEWERS = 10

_BARE = (
    *(sys.executable, "-m", "streamlit", "run", str(Path(__file__).with_name("bare_page.py"))),
    *("--server.address=127.0.0.1", "--browser.gatherUsageStats=false", "--server.fileWatcherType=none"),
)
_DRAWN = f"document.querySelector('{CHART} :is(.trace, .hm)')?.checkVisibility({{visibilityProperty: true}})"
_CONTENT = "chart => JSON.stringify(chart._fullData?.map(trace => [trace.x, trace.y, trace.z]))"
_CONTENTS = f"[...document.querySelectorAll('{CHART}')].map({_CONTENT})"
_REDRAWN = f"(now => before.every((old, index) => now[index] && now[index] !== old))({_CONTENTS})"
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def visit(browser: Browser, db: Path, command: Sequence[str], path: str) -> tuple[float, float | None]:
    """Seconds from starting the server to the first chart, and for a change of filter to be drawn."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    start = time.perf_counter()
    with serving(db, command) as server:
        page.goto(f"{server.url}/{path}")
        page.wait_for_function(_DRAWN)
        page.evaluate(_PAINTED)
        first = time.perf_counter() - start
        redraws = (
            [] if path.startswith(("pull", "benchmark")) else [_redraw(page, pr) for pr in (1200, 1400, 1600)]
        )
    page.close()
    return first, median(redraws) if redraws else None


def _redraw(page: Page, first_pr: int) -> float:
    """The filter hardly narrows anything, so that as much as possible is drawn again."""
    page.wait_for_timeout(1000)
    if (form := page.get_by_role("button", name="Filter")).count():
        form.click()
    field = page.get_by_label("From PR")
    field.fill(str(first_pr))
    page.wait_for_timeout(1000)
    page.evaluate(f"() => {{ window.before = {_CONTENTS} }}")
    start = time.perf_counter()
    field.press("Enter")
    page.wait_for_function(f"{_DRAWN} && {_REDRAWN}")
    page.evaluate(_PAINTED)
    return time.perf_counter() - start


def speed(browser: Browser, db: Path, pr: int) -> None:
    dashboard = (*SPEEDSTATS, "dashboard")
    pages = {
        "Bare page": (_BARE, ""),
        "Overview": (dashboard, ""),
        "Trends": (dashboard, "trends"),
        "Benchmark": (dashboard, "benchmark"),
        "Pull request": (dashboard, f"pull_request?pr={pr}"),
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
    """Each viewer filters to a PR of its own and downloads it, again and again, while ingestion runs."""
    prs = sorted({pr for pr, _ in story.slow_runs})[100::100][:VIEWERS]
    settings = {"SPEEDSTATS_DB": str(db), "GH_TOKEN": "made-up", "NO_PROXY": "127.0.0.1"}
    half = len(story.comments) // 2
    save(db, None, story.pulls, story.comments[:half])
    with serving(db) as server, LoopbackGitHub(story.pulls, story.comments, latency=0.3) as hub:
        viewers = {pr: browser.new_page() for pr in prs}
        command = [*SPEEDSTATS, "ingest", REPO, "--api-url", hub.url]
        with subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL) as job:
            right = during = 0
            while not right or job.poll() is None:
                for path in ("trends", "data?first_pr={0}&last_pr={0}"):
                    for pr, page in viewers.items():
                        page.goto(f"{server.url}/{path.format(pr)}", wait_until="commit", timeout=120_000)
                    for page in viewers.values():
                        settle(page)
                for pr, page in viewers.items():
                    with page.expect_download(timeout=120_000) as download:
                        page.get_by_role("button", name="Download CSV").click(timeout=120_000)
                    with download.value.path().open(encoding="utf-8-sig") as file:
                        assert {row["pr"] for row in csv.DictReader(file)} == {str(pr)}
                    expect(page.get_by_test_id("stException")).to_have_count(0)
                    right, during = right + 1, during + (job.poll() is None)
        assert job.returncode == 0 and "Traceback" not in server.output(), server.output()
        assert during, "Ingestion ended before any download, so nothing was shown. Raise the latency."
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
    print(
        f"{VIEWERS} viewers: {right} right downloads, {during} of them during ingestion; "
        f"peak memory {int(peak_kb) / 1024:.0f} MB"
    )


def main(sizes: Sequence[int]) -> None:
    for pulls in sizes:
        story = simulate(pulls)
        with tempfile.TemporaryDirectory() as folder, chromium() as browser:
            db = Path(folder, "db.duckdb")
            save(db, None, story.pulls, story.comments, origin="simulated")
            load_histories(db, None)  # the verdicts are cached, as after any earlier visit
            print(f"\n{pulls:,} pull requests\n")
            speed(browser, db, max(story.changes))
            if pulls == USUAL_PULLS:
                crowd(browser, Path(folder, "crowd.duckdb"), story)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [USUAL_PULLS, 10 * USUAL_PULLS])
