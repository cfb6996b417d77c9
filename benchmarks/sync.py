"""Times `speedstats sync` of one more simulated run, with ten runs shared and with ten thousand.

python -m benchmarks.sync [RUNS]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ingest import git
from ingest.model import ResultFile
from ingest.store.writer import save

REPO, BENCHMARKS, REPEATS = "simulated/tool", 20, 3


def runs(numbers: Iterable[int]) -> Iterable[ResultFile]:
    for number in numbers:
        rng = random.Random(number)
        rows = [{"name": f"case_{k}", "value": rng.gauss(100, 1), "unit": "ms"} for k in range(BENCHMARKS)]
        yield ResultFile(
            repo=REPO,
            content=json.dumps(rows).encode(),
            commit=f"{rng.getrandbits(160):040x}",
            measured_at=datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=number),
        )


def synced(db: Path) -> float:
    """Returns the CPU seconds of one sync, with those of git on both ends."""
    command = [sys.executable, "-m", "speedstats", "sync", str(db.with_name("remote.git")), "--db", str(db)]
    _, status, used = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("The sync failed.")
    return used.ru_utime + used.ru_stime


def main(most: int) -> None:
    print("| Runs shared | Send one more | Receive one more | Nothing new | Receive all |")
    print("|--:" * 5 + "|")
    for count in (10, most):
        with tempfile.TemporaryDirectory() as folder:
            job, laptop = Path(folder, "job.duckdb"), Path(folder, "laptop.duckdb")
            git.run("init", "--bare", Path(folder, "remote.git"))
            save(job, None, runs(range(count)))
            synced(job)
            receive_all, rounds = synced(laptop), []
            for number in range(count, count + REPEATS):
                save(job, None, runs([number]))
                rounds.append((synced(job), synced(laptop), synced(laptop)))
        seconds = [*map(statistics.median, zip(*rounds, strict=True)), receive_all]
        print(f"| {count:,} | {' | '.join(f'{each:.2f} s' for each in seconds)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
