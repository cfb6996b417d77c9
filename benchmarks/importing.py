"""Times the import of a large data.js against `json.loads`, and of many small files against a tenth as many.

python -m benchmarks.importing [MEGABYTES]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BENCHMARKS, BYTES_PER_RUN = 100, 17_900
FILES = 2000


def write_data_js(path: Path, megabytes: float) -> str:
    """A simulated history, laid out as the action writes it. Gives its JSON."""
    rng = random.Random(0)
    runs = [
        {
            "commit": {"id": f"{rng.getrandbits(160):040x}", "message": f"Change (#{n + 1})"},
            "date": 1_600_000_000_000 + n * 3_600_000,
            "tool": "cargo",
            "benches": [
                {
                    "name": f"parser/group_{k % 7}/large_input_of_kind_{k}",
                    "value": round(rng.gauss(1e6, 1e4)),
                    "range": f"± {rng.randrange(10**4)}",
                    "unit": "ns/iter",
                }
                for k in range(BENCHMARKS)
            ],
        }
        for n in range(int(megabytes * 1e6 / BYTES_PER_RUN))
    ]
    history = {"repoUrl": "https://github.com/simulated/tool", "entries": {"Benchmark": runs}}
    text = json.dumps(history, indent=2, ensure_ascii=False)
    path.write_text(f"window.BENCHMARK_DATA = {text}", encoding="utf-8")
    return text


def imported(path: Path, *flags: str) -> tuple[float, float]:
    """The CPU seconds and gigabytes of memory that `import` takes, into a new database."""
    command = [sys.executable, "-m", "speedstats", "import", str(path), "--db", f"{path}.duckdb", *flags]
    _, status, used = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit("The import failed.")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def write_runs(folder: Path, count: int) -> Path:
    folder.mkdir()
    for n in range(count):
        lines = (f"BenchmarkCase{k}-8 1000 {1000 * k + n + 1} ns/op\n" for k in range(10))
        (folder / f"run{n}.txt").write_text("".join(lines))
    return folder


def main(megabytes: float = 100) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (
            imported(write_runs(Path(scratch, f"{n}-files"), n), "--pr", "1")[0] for n in (FILES // 10, FILES)
        )
        path = Path(scratch, "data.js")
        text = write_data_js(path, megabytes)
        start = time.process_time()
        json.loads(text)
        floor = time.process_time() - start
        del text
        seconds, memory = imported(path)
        print(f"{FILES} files of one pull request: {many:.1f} s; {FILES // 10} files: {few:.1f} s")
        print(
            f"data.js of {path.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s, {seconds / floor:.1f} times "
            f"json.loads (goal 10), {memory:.2f} GB (goal 2)"
        )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
