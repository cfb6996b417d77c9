"""Time and memory up to a judged export, against downloading alone: `python -m benchmarks.scale [PRS]`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import requests

from speedstats.demo.simulation import REPO, USUAL_PULLS, simulate
from tests.loopback_github import LoopbackGitHub
from tools.browser import SPEEDSTATS

LATENCY_S = 0.1

# A child starts with its parent's peak memory, so a small process in between does the measuring.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def measured(folder: Path, *arguments: str) -> tuple[float, float]:
    """Seconds, and the peak memory in MB of the command's largest process."""
    settings = {"SPEEDSTATS_DB": str(folder / "db.duckdb"), "GH_TOKEN": "made-up", "NO_PROXY": "127.0.0.1"}
    command, start = [sys.executable, "-c", _MEASURE, *SPEEDSTATS, *arguments], time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=os.environ | settings, check=True, capture_output=True)
    return time.perf_counter() - start, int(done.stdout) / 1024


def download(api_url: str) -> float:
    start = time.perf_counter()
    with requests.Session() as session:
        session.trust_env = False
        session.headers["User-Agent"] = "speedstats-benchmark"
        for path in ("pulls?state=all&per_page=100", "issues/comments?per_page=100"):
            url: str | None = f"{api_url}/repos/{REPO}/{path}"
            while url:
                reply = session.get(url, timeout=60)
                reply.raise_for_status()
                reply.json()
                url = reply.links.get("next", {}).get("url")
    return time.perf_counter() - start


def main(sizes: list[int]) -> None:
    print("| PRs | Download alone | Ingest | Judge and export | Both, against download | Export again |")
    print("|---|---|---|---|---|---|")
    for pulls in sizes:
        story = simulate(pulls)
        hub = LoopbackGitHub(story.pulls, story.comments, cap=10**9, latency=LATENCY_S)
        with hub, tempfile.TemporaryDirectory() as folder:
            floor = download(hub.url)
            ingest = measured(Path(folder), "ingest", REPO, "--api-url", hub.url)
            judge, again = (
                measured(Path(folder), "export", "comparisons", "--output", "all.parquet") for _ in range(2)
            )
        first, second, third = (
            f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in (ingest, judge, again)
        )
        ratio = (ingest[0] + judge[0]) / floor
        print(f"| {pulls:,} | {floor:.1f} s | {first} | {second} | {ratio:.2f}× | {third} |", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [USUAL_PULLS, 10 * USUAL_PULLS])
