"""Measure time and memory on simulated histories of any size. docs/benchmarks.md explains each case.

python -m benchmarks.scale speed [PULLS]
python -m benchmarks.scale everyday [PULLS]
python -m benchmarks.scale suite [COMMITS [BENCHMARKS [ENVIRONMENTS]]]
python -m benchmarks.scale data_js [COMMITS [BENCHMARKS]]
python -m benchmarks.scale small_files [FILES]
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import requests

from speedstats.demo.simulation import BOT, REPO, USUAL_PULLS, simulate
from speedstats.stats.arrays import Floats
from tests.loopback_github import LoopbackGitHub
from tools.browser import SPEEDSTATS

LATENCY_S = 0.1
ROUNDS = 3  # of what takes only seconds; the median counts
ASV_FIGURES = 40_000  # asv's detector is timed on whole series with about this many, and scaled up
PARAMETERS = 10  # of each of asv's benchmark functions
ASV_STATISTICS = {"stats_ci_99_a": 0.97, "stats_ci_99_b": 1.03, "stats_q_25": 0.99, "stats_q_75": 1.01}

# A child starts with its parent's peak memory, so a small process in between does the measuring.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float  # the peak of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.gigabytes:.2f} GB"


def cost_of(folder: Path, *arguments: object) -> Cost:
    """Run a command on the database in this folder."""
    settings = {"SPEEDSTATS_DB": str(folder / "db.duckdb"), "GH_TOKEN": "made-up", "NO_PROXY": "127.0.0.1"}
    command, start = [sys.executable, "-c", _MEASURE, *SPEEDSTATS, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stderr)
    cpu_seconds, peak = map(float, done.stdout.split())
    return Cost(
        time.perf_counter() - start, cpu_seconds, peak / (2**30 if sys.platform == "darwin" else 2**20)
    )


def total(*costs: Cost) -> Cost:
    seconds, cpu_seconds, gigabytes = zip(*costs, strict=True)
    return Cost(sum(seconds), sum(cpu_seconds), max(gigabytes))


def typical(costs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def show(what: str, figure: object) -> None:
    print(f"  {what}: {figure}", flush=True)


def speed(folder: Path, pulls: int = USUAL_PULLS) -> None:
    """Go from nothing to a judged export, against downloading alone."""
    story = simulate(pulls)
    with LoopbackGitHub(story.pulls, story.comments, cap=10**9, latency=LATENCY_S) as hub:
        floor = download(hub.url)
        show("download alone", f"{floor:.1f} s")
        show("ingest", ingest := cost_of(folder, "ingest", REPO, "--api-url", hub.url))
    export = "export", "comparisons", "--output", "all.parquet"
    show("judge and export", judge := cost_of(folder, *export))
    show("export again", cost_of(folder, *export))
    show("against download alone", f"{(ingest.seconds + judge.seconds) / floor:.2f} times")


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


def everyday(folder: Path, pulls: int = USUAL_PULLS) -> None:
    """Fetch and report after one new run, against the same when nothing is new."""
    story = simulate(pulls)
    still_open = {pull.pr for pull in story.pulls if pull.state == "open"}
    last = next(
        c for c in reversed(story.comments) if c.pr in still_open and c.author == BOT and "GPU" in c.body
    )
    with LoopbackGitHub(story.pulls, story.comments, cap=10**9) as hub:
        ingest, report = ("ingest", REPO, "--api-url", hub.url), ("report", "--pr", last.pr)
        show("first ingest, with no latency", cost_of(folder, *ingest))
        show("first report", cost_of(folder, *report))
        quiet, busy = [], []
        for _ in range(ROUNDS):
            quiet.append(total(cost_of(folder, *ingest), cost_of(folder, *report)))
            at = hub.now + timedelta(minutes=10)
            hub.add(comments=[replace(last, github_id=max(hub.comments) + 1, posted_at=at, updated_at=at)])
            busy.append(total(cost_of(folder, *ingest), cost_of(folder, *report)))
    show("nothing new", typical(quiet))
    show("one new run", typical(busy))
    show("one new run against nothing new", f"{typical(busy).seconds / typical(quiet).seconds:.2f} times")


def suite(folder: Path, commits: int = 200, benchmarks: int = 5000, environments: int = 1) -> None:
    """Import and analyse asv's own files, against asv's step detection alone. Then add one more commit."""
    times = simulated_times(commits + ROUNDS, benchmarks, environments)
    write_asv_files(folder / "history", times, range(commits))
    show("figures", f"{np.isfinite(times[:commits]).sum():,}")
    show("import", imported := cost_of(folder, "import", "history", "--repo", REPO))
    show("report of the last commit", report := cost_of(folder, "report", "--commit", hash_of(commits - 1)))
    show("find changes", changes := cost_of(folder, "export", "changes"))
    ours, theirs = total(imported, report, changes), asv_cpu_seconds(times[:commits])
    show("all three", ours)
    show("asv's step detection alone", f"{theirs:.1f} CPU s")
    show("against asv", f"{ours.cpu_seconds / theirs:.2f} times its CPU")
    additions = []
    for commit in range(commits, commits + ROUNDS):
        write_asv_files(folder / str(commit), times, range(commit, commit + 1))
        added = cost_of(folder, "import", commit, "--repo", REPO)
        additions.append(total(added, cost_of(folder, "report", "--commit", hash_of(commit))))
    show("one more commit, imported and reported", typical(additions))
    show(
        "against starting from nothing", f"{typical(additions).seconds / total(imported, report).seconds:.2f}"
    )
    show("find changes again", cost_of(folder, "export", "changes"))


def data_js(folder: Path, commits: int = 5600, benchmarks: int = 100) -> None:
    """Import a long history of github-action-benchmark, against only decoding its JSON."""
    runs = [
        {
            "commit": {"id": hash_of(commit), "message": f"Change (#{commit + 1})"},
            "date": date_of(commit),
            "tool": "cargo",
            "benches": [
                {
                    "name": f"parser/group_{index % 7}/large_input_of_kind_{index}",
                    "value": round(seconds * 1e9),
                    "range": f"± {round(seconds * 1e7)}",
                    "unit": "ns/iter",
                }
                for index, seconds in enumerate(np.nan_to_num(times, nan=1).tolist())
            ],
        }
        for commit, (times,) in enumerate(simulated_times(commits, benchmarks, 1))
    ]
    history = {"repoUrl": f"https://github.com/{REPO}", "entries": {"Benchmark": runs}}
    text = json.dumps(history, indent=2, ensure_ascii=False)
    (folder / "data.js").write_text(f"window.BENCHMARK_DATA = {text}", encoding="utf-8")
    start = time.process_time()
    json.loads(text)
    floor = time.process_time() - start
    show(f"import {len(text) / 1e6:.0f} MB", imported := cost_of(folder, "import", "data.js"))
    show("against json.loads", f"{imported.cpu_seconds / floor:.1f} times its CPU")


def small_files(folder: Path, files: int = 2000) -> None:
    """Import many of Go's result files, all of one pull request."""
    (folder / "runs").mkdir()
    for file in range(files):
        lines = (f"BenchmarkCase{case}-8 1000 {1000 * case + file + 1} ns/op\n" for case in range(10))
        (folder / "runs" / f"run{file}.txt").write_text("".join(lines))
    show("import", cost_of(folder, "import", "runs", "--pr", 1))


def simulated_times(commits: int, benchmarks: int, environments: int) -> Floats:
    """Make seconds by commit, environment and benchmark, with noise, spikes, steps and failures (NaN).

    One commit in 25 moves a few neighbouring benchmarks for good, and a tenth of the benchmarks begin late.
    """
    rng, shape = np.random.default_rng(0), (commits, environments, benchmarks)
    steps = np.zeros((commits, 1, benchmarks))
    for commit in rng.choice(commits, commits // 25, replace=False):
        first = rng.integers(benchmarks)
        steps[commit, 0, first : first + rng.integers(1, 40)] = rng.choice([-1, 1]) * rng.uniform(0.05, 0.7)
    levels = rng.uniform(-13, 0, benchmarks) + rng.normal(0, 0.1, shape[1:]) + steps.cumsum(axis=0)
    machine = rng.normal(0, 0.005, (commits, environments, 1))
    noise = rng.uniform(0.003, 0.03, benchmarks) * rng.standard_t(5, shape)
    spikes = (rng.random(shape) < 0.001) * rng.exponential(0.2, shape)
    begins = (rng.random(benchmarks) < 0.1) * rng.integers(commits, size=benchmarks)
    is_missing = (np.arange(commits)[:, None, None] < begins) | (rng.random(shape) < 0.0001)
    return np.where(is_missing, np.nan, np.exp(levels + machine + noise + spikes))


def write_asv_files(folder: Path, times: Floats, commits: range) -> None:
    folder.mkdir()
    for commit in commits:
        for environment, values in enumerate(times[commit].tolist()):
            groups = (values[first : first + PARAMETERS] for first in range(0, len(values), PARAMETERS))
            results = {
                f"bench_simulated.Suite{index // 10}.time_case_{index}": asv_row(group)
                for index, group in enumerate(groups)
            }
            file = {
                "commit_hash": hash_of(commit), "date": date_of(commit), "version": 2,
                "env_name": f"virtualenv-py3.{9 + environment}", "params": {"machine": "simulated"},
                "result_columns": ["result", "params", "version", *ASV_STATISTICS], "results": results,
            }  # fmt: skip
            (folder / f"{hash_of(commit)[:8]}-{file['env_name']}.json").write_text(json.dumps(file))


def asv_row(values: list[float]) -> list[object]:
    """Write one function's results, its parameters, its version, and its statistics to five digits."""
    statistics = [[float(f"{value * factor:.5g}") for value in values] for factor in ASV_STATISTICS.values()]
    return [values, [list(map(str, range(len(values))))], "1", *statistics]


def date_of(commit: int) -> int:
    """Give milliseconds since 1970, an hour apart."""
    return 1_600_000_000_000 + commit * 3_600_000


def hash_of(commit: int) -> str:
    return hashlib.sha256(str(commit).encode()).hexdigest()[:40]


def asv_cpu_seconds(times: Floats) -> float:
    from asv.step_detect import detect_steps  # pip install ".[peers]"

    series = times.reshape(len(times), -1).T
    sample = series[:: max(1, series.size // ASV_FIGURES)]
    start = time.process_time()
    for values in sample:
        detect_steps(values[np.isfinite(values)].tolist())
    return (time.process_time() - start) * len(series) / len(sample)


if __name__ == "__main__":
    functions: list[Callable[..., None]] = [speed, everyday, suite, data_js, small_files]
    cases = {function.__name__: function for function in functions}
    if len(sys.argv) < 2 or sys.argv[1] not in cases:
        sys.exit(__doc__)
    print(*sys.argv[1:], flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        cases[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
