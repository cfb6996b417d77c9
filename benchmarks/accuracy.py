"""How often verdicts and culprits are right, on simulated histories: `python -m benchmarks.accuracy`."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean

import polars as pl

from ingest.store.writer import save
from speedstats.demo.simulation import REPO, Simulation, simulate
from speedstats.history.cache import load_histories
from speedstats.history.frames import History

SEEDS = range(1, 5)
CONDITIONS: dict[str, dict[str, float]] = {
    "Usual": {},
    "1.5 times the noise": {"noise": 1.5},
    "Twice the noise": {"noise": 2},
    "Drift of twice the noise": {"drift": 2},
}

Culprits = set[tuple[int, str]]


def histories(**condition: float) -> Iterator[tuple[Simulation, History]]:
    for seed in SEEDS:
        story = simulate(4000, seed=seed, **condition)
        with tempfile.TemporaryDirectory() as folder:
            db = Path(folder, "simulated.duckdb")
            save(db, None, story.pulls, story.comments, origin="simulated")
            yield story, load_histories(db, None)[REPO]


def culprits(history: History) -> Culprits:
    return set(history.changes.filter(pl.col("kind") != "environment").select("pr", "kind").iter_rows())


def blame(results: Iterable[tuple[Simulation, Culprits]]) -> str:
    """Two cells: the share of true culprits that were named, and of named ones that were true."""
    counts = [
        (len(named & set(story.changes.items())), len(story.changes), len(named)) for story, named in results
    ]
    right, true, named = map(sum, zip(*counts, strict=True))
    return f"{right / true:.1%} | {right / named:.1%}"


def main() -> None:
    print(
        "| Condition | Slow runs caught | False alarms | Culprits named "
        "| Blame right |\n|---|---|---|---|---|"
    )
    for name, condition in CONDITIONS.items():
        alarms: dict[bool, list[bool]] = {True: [], False: []}
        results = []
        for story, history in histories(**condition):
            flagged = set(history.measurements.filter(verdict="regressed").select("pr", "run").iter_rows())
            for run, is_slow in story.slow_runs.items():
                alarms[is_slow].append(run in flagged)
            results.append((story, culprits(history)))
        print(
            f"| {name} | {fmean(alarms[True]):.1%} | {fmean(alarms[False]):.2%} | {blame(results)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
