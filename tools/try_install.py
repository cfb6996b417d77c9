"""Use an installed `speedstats` from an empty folder: sample, ingestion, export, measure and dashboard.

python -m tools.try_install PATH/TO/bin/speedstats
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from speedstats.demo.simulation import REPO, simulate
from tests.loopback_github import LoopbackGitHub
from tests.repository import Repository
from tools.browser import CHART, chromium, serving


def main(program: str) -> None:
    story = simulate(60)
    with tempfile.TemporaryDirectory() as folder, LoopbackGitHub(story.pulls, story.comments) as hub:
        for name in ("SPEEDSTATS_DB", "SPEEDSTATS_CONFIG"):
            os.environ.pop(name, None)
        os.environ.update(XDG_DATA_HOME=folder, GH_TOKEN="made-up", NO_PROXY="127.0.0.1")

        def run(*arguments: str) -> str:
            return subprocess.run(
                [program, *arguments], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
            ).stdout

        assert len(run("export", "comparisons").splitlines()) == 1 + 227, "the sample is not in the package"
        run("ingest", REPO, "--api-url", hub.url)
        db = Path(folder, "speedstats", "speedstats.duckdb")
        assert db.exists(), "the database is not in the user's data folder"
        assert REPO in run("export", "comparisons")
        run("snapshot", "--output", "snapshot.html")
        Repository(Path(folder)).git("commit", "--allow-empty", "--message", "Start")
        assert "No change" in run("measure", "--", "echo", "BenchmarkParse 1000 1234 ns/op")
        pr = max(story.slow_runs)[0]
        with serving(db, [program, "dashboard"]) as server, chromium() as browser:
            page = browser.new_page()
            page.goto(f"{server.url}/pull_request?pr={pr}")
            expect(page.get_by_role("heading", name=f"#{pr}")).to_be_visible(timeout=60_000)
            expect(page.locator(CHART).first).to_be_visible(timeout=60_000)


if __name__ == "__main__":
    main(sys.argv[1])
