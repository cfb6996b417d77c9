"""Measures imports of simulated results: a long data.js, a wide suite, an asv folder and many small files.

python -m benchmarks.importing [CASE ...] [--scale 0.1]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, TypeVar

import click

REPO = "simulated/tool"
START = datetime(2020, 1, 1, tzinfo=UTC)
_T = TypeVar("_T")


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} s of CPU, {self.gigabytes:.2f} GB"


def cost(db: Path, *commands: list[object]) -> Cost:
    """Runs commands of speedstats one after another, outside any clone."""
    start, cpu_s, peak = time.perf_counter(), 0.0, 0
    for command in commands:
        line = [sys.executable, "-m", "speedstats", *map(str, command), "--db", str(db)]
        process = subprocess.Popen(line, cwd=db.parent, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"speedstats {command[0]} failed.")
        cpu_s, peak = cpu_s + used.ru_utime + used.ru_stime, max(peak, used.ru_maxrss)
    return Cost(time.perf_counter() - start, cpu_s, peak / (1e9 if sys.platform == "darwin" else 1e6))


def apart(function: Callable[..., _T], *arguments: object) -> _T:
    """Calls a generator in another process, since a command's peak memory would include this one's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def commit_hash(number: int) -> str:
    return f"{random.Random(number).getrandbits(160):040x}"


def timings(commit: int, count: int, seed: int = 0) -> list[float]:
    """Gives seconds with 2% of noise. One benchmark in fifty gets a third slower at some commit."""
    rng = random.Random(f"{commit} {seed}")
    steps = (4 / 3 if k % 50 == 0 and commit > 20 + k % 397 else 1 for k in range(count))
    return [1e-5 * (1 + k % 911) * step * rng.gauss(1, 0.02) for k, step in enumerate(steps)]


def write_data_js(path: Path, commits: range, benchmarks: int) -> None:
    """Writes a history as github-action-benchmark lays it out."""
    runs = [
        {
            "commit": {"id": commit_hash(n), "message": f"Change (#{n + 1})"},
            "date": (START + timedelta(hours=n)).timestamp() * 1000,
            "tool": "cargo",
            "benches": [
                {
                    "name": f"parser/group_{k % 7}/large_input_of_kind_{k}",
                    "value": round(seconds * 1e9),
                    "range": f"± {round(seconds * 1e7)}",
                    "unit": "ns/iter",
                }
                for k, seconds in enumerate(timings(n, benchmarks))
            ],
        }
        for n in commits
    ]
    history = {"repoUrl": f"https://github.com/{REPO}", "entries": {"Benchmark": runs}}
    text = json.dumps(history, indent=2, ensure_ascii=False)
    path.write_text(f"window.BENCHMARK_DATA = {text}", encoding="utf-8")


def write_asv_folder(folder: Path, commits: int, environments: int, benchmarks: int) -> None:
    """Writes asv's own files, with their statistics. Each benchmark function has four parameters."""
    columns = ["result", "params", "version", "started_at", "duration"]
    columns += ["stats_ci_99_a", "stats_ci_99_b", "stats_q_25", "stats_q_75", "stats_number", "stats_repeat"]
    (folder / "box").mkdir(parents=True)
    (folder / "box" / "machine.json").write_text('{"machine": "box", "version": 1}')
    for n in range(commits):
        date = (START + timedelta(days=n)).timestamp() * 1000
        for env in range(environments):
            seconds, results = timings(n, benchmarks, env), {}
            for k in range(benchmarks // 4):
                values = seconds[4 * k : 4 * k + 4]
                bounds = [[float(f"{each * by:.5g}") for each in values] for by in (0.97, 1.03, 0.99, 1.01)]
                facts = [[["10", "100", "1000", "10000"]], commit_hash(-k - 1), date, 1.5]
                results[f"bench_{k % 20}.Suite.time_case_{k}"] = [values, *facts, *bounds, [9] * 4, [10] * 4]
            name = f"virtualenv-py3.{10 + env}"
            content = {
                "commit_hash": commit_hash(n), "env_name": name, "date": date, "params": {"machine": "box"},
                "result_columns": columns, "results": results, "version": 2,
            }  # fmt: skip
            (folder / "box" / f"{commit_hash(n)[:8]}-{name}.json").write_text(json.dumps(content))


def json_loads_s(path: Path) -> float:
    text = path.read_text(encoding="utf-8").partition("=")[2]
    start = time.process_time()
    json.loads(text)
    return time.process_time() - start


def long_history(scratch: Path, scale: float) -> str:
    path = scratch / "data.js"
    apart(write_data_js, path, range(round(5600 * scale)), 100)
    floor, used = apart(json_loads_s, path), cost(scratch / "db", ["import", path])
    return f"data.js of {path.stat().st_size / 1e6:.0f} MB: {used}; {used.cpu_s / floor:.1f} times json.loads"


def wide_suite(scratch: Path, scale: float) -> str:
    commits, costs = round(200 * scale), []
    for chosen in (range(commits), range(commits, commits + 1)):
        apart(write_data_js, scratch / "data.js", chosen, 5000)
        imported = cost(scratch / "db", ["import", "data.js"])
        costs.append((imported, cost(scratch / "db", ["report", "--commit", commit_hash(chosen[-1])])))
    whole, one = (imported.cpu_s + reported.cpu_s for imported, reported in costs)
    return (
        f"{commits} commits of 5,000 benchmarks: import {costs[0][0]}; report {costs[0][1]}\n"
        f"One more commit: import {costs[1][0]}; report {costs[1][1]}; {one / whole:.2f} the CPU (goal 0.1)"
    )


def asv_folder(scratch: Path, scale: float) -> str:
    commits, environments, benchmarks = round(462 * scale), 3, 1880
    write_asv_folder(scratch / "results", commits, environments, benchmarks)
    imported = cost(scratch / "db", ["import", "results", "--repo", REPO])
    analysed = cost(scratch / "db", ["export", "changes"])
    from asv.step_detect import detect_steps

    sampled = list(zip(*(timings(n, benchmarks)[::20] for n in range(commits)), strict=True))
    start = time.process_time()
    for values in sampled:
        detect_steps(list(values))
    peer = (time.process_time() - start) * environments * benchmarks / len(sampled)
    return (
        f"{commits * environments * benchmarks:,} figures in asv's files: import {imported}; analysis "
        f"{analysed}; {(imported.cpu_s + analysed.cpu_s) / peer:.2f} times asv's step detection (goal 0.5)"
    )


def small_files(scratch: Path, scale: float) -> str:
    (scratch / "runs").mkdir()
    count = round(2000 * scale)
    for n in range(count):
        lines = (f"BenchmarkCase{k}-8 1000 {1000 * k + n + 1} ns/op\n" for k in range(10))
        (scratch / "runs" / f"run{n}.txt").write_text("".join(lines))
    return f"{count:,} files of one pull request: {cost(scratch / 'db', ['import', 'runs', '--pr', 1])}"


CASES: dict[str, Callable[[Path, float], str]] = {
    "long": long_history, "wide": wide_suite, "asv": asv_folder, "small": small_files,
}  # fmt: skip


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--scale", default=1.0, help="Multiplies the number of commits or files.")
def main(cases: tuple[str, ...], scale: float) -> None:
    for case in cases or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            print(CASES[case](Path(scratch), scale))


if __name__ == "__main__":
    main()
