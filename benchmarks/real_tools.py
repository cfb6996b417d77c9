"""Counts how `measure` and `bisect` fare with a real benchmark tool, in this machine's own noise.

python -m benchmarks.real_tools hyperfine|pytest-benchmark measure|bisect min|mean [TRIALS]

The tool must be on PATH. Half of the trials change nothing, and in the others one loop does 10% more work.
"""

import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean

from tests.repository import Repository

COMMITS = 17
COMMANDS = {
    "hyperfine": "hyperfine -N --runs 5 --export-json results.json 'awk -f work.awk'",
    "pytest-benchmark": "pytest -q --assert=plain --benchmark-max-time=0.02 --benchmark-json results.json",
}
FIXED_FILES = {
    ".gitignore": "__pycache__\n.benchmarks\n.pytest_cache\n",
    "conftest.py": "def pytest_benchmark_generate_machine_info():\n    return {}  # saves a second\n",
    "test_work.py": (
        "import work\n"
        "def test_total(benchmark):\n    benchmark(work.total)\n"
        "def test_join(benchmark):\n    benchmark(work.join)\n"
    ),
}


def source(is_slower: bool) -> dict[str, str]:
    work = 110 if is_slower else 100
    return {
        "work.awk": f"BEGIN {{ for (i = 0; i < {work * 2000}; i++) total += i }}\n",
        "work.py": (
            f"def total():\n    return sum(range({work * 100}))\n"
            "def join():\n    return ','.join(map(str, range(1000)))\n"
        ),
    }


def trial(folder: Path, tool: str, command: str, statistic: str, is_slower: bool) -> tuple[str, int]:
    """Returns how one trial ended, and how often it ran the tool."""
    clone = Repository(folder)
    clone.commit(FIXED_FILES | source(False) | {"speedstats.toml": f'statistic = "{statistic}"'})
    culprit = random.randrange(1, COMMITS)
    if command == "measure":
        clone.write(source(is_slower))
    else:
        for position in range(1, COMMITS):
            clone.commit(source(is_slower and position >= culprit))
    ends = [clone.commits[0], "HEAD"] if command == "bisect" else []
    arguments = [command, *ends, "--results", "results.json", "--", *shlex.split(COMMANDS[tool])]
    done = subprocess.run(
        [sys.executable, "-m", "speedstats", *arguments], cwd=folder, capture_output=True, text=True
    )
    runs = re.search(r"(\d+) runs", done.stdout + done.stderr)
    if runs is None:
        sys.exit(done.stderr)
    if command == "measure":
        ending = {"🔺": "slower", "🚀": "faster", "✅": "unchanged", "❔": "undecided"}[done.stdout[0]]
    elif done.returncode:
        ending = "ends alike" if "do not clearly differ" in done.stderr else "several remain"
    else:
        ending = "right" if is_slower and done.stdout.startswith(clone.commits[culprit]) else "wrong"
    return ending, int(runs[1])


def main(tool: str, command: str, statistic: str, trials: str = "20") -> None:
    """Prints a row of a Markdown table for each half of the trials."""
    print("| Tool | Command | Statistic | Change | Endings | Mean runs |\n|---|---|---|---|---|--:|")
    for is_slower in (False, True):
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, str(number)) for number in range(int(trials))]
            results = [trial(folder, tool, command, statistic, is_slower) for folder in folders]
        endings, runs = zip(*results, strict=True)
        counts = ", ".join(f"{count} {ending}" for ending, count in Counter(endings).most_common())
        change = "10% more work" if is_slower else "none"
        print(f"| {tool} | `{command}` | {statistic} | {change} | {counts} | {fmean(runs):.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
