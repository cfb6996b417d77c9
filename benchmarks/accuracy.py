"""How often verdicts and findings are right: `python -m benchmarks.accuracy [DATABASE ...]`.

Each repository of each database is measured untouched, beside asv's detector (`pip install ".[peers]"`), and
with changes planted in its noise. One simulated history stands in for OneFlow's, whose truth is unknown.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from benchmarks import planted, untouched
from ingest.errors import SpeedstatsError
from ingest.store.columns import Source, Stored
from ingest.store.reading import read_sources, read_stored
from ingest.store.writer import save
from speedstats.demo.simulation import Simulation, simulate
from speedstats.history.build import analyse
from speedstats.history.frames import History, Kind, Verdict

SHUFFLES = 4

# Each heading, with the counts whose ratio it is.
PLANTED = {
    "Slow PRs caught": ("caught", "slow"),
    "In one run": ("at_once", "first_runs"),
    "False alarms": ("alarms", "clean"),
    "Run again": ("again", "clean"),
    "Culprits named": ("right", "culprits"),
    "Blame right": ("right", "named"),
}
UNTOUCHED = {
    "Evident steps named": ("evident_named", "evident"),
    "Blame borne out": ("borne_out", "blamed"),
    "False alarms": ("commit_alarms", "commits"),
    "Run again": ("commits_again", "commits"),
}


@dataclass(frozen=True)
class Project:
    source: Source
    stored: Stored

    def history(self) -> History:
        return analyse(self.source, self.stored)


@dataclass(frozen=True)
class Trials:
    """The histories that accuracy is measured on."""

    of_commits: list[Project]  # those that can be judged untouched
    noise: dict[
        bool, list[tuple[pl.DataFrame, pl.DataFrame]]
    ]  # benchmarks and figures, by whether with a base
    simulated: Project
    truth: Simulation

    @classmethod
    def of(cls, databases: Sequence[Path], pulls: int) -> "Trials":
        of_commits: list[Project] = []
        noise: dict[bool, list[tuple[pl.DataFrame, pl.DataFrame]]] = {False: [], True: []}
        for project in (project for db in databases for project in _projects(db)):
            has_base = project.stored.measurements["base"].count() > 0
            of_commits += [] if has_base else [project]
            with suppress(SpeedstatsError):  # too short to plant in
                figures = planted.noise_of(project.history(), project.stored)
                noise[has_base].append((project.stored.benchmarks, figures))
        truth = simulate(pulls, seed=1)
        with tempfile.TemporaryDirectory() as folder:
            db = Path(folder, "simulated.duckdb")
            save(db, None, truth.pulls, truth.comments, origin="simulated")
            return cls(of_commits, noise, _projects(db)[0], truth)

    def count_planted(self, sizes: tuple[float, float], shuffles: int, *, has_base: bool) -> Counter[str]:
        counts = (
            planted.trial(*each, sizes, seed) for each in self.noise[has_base] for seed in range(shuffles)
        )
        return sum(counts, Counter())

    def count_untouched(self) -> Counter[str]:
        counts = Counter[str]()
        for history in map(Project.history, self.of_commits):
            series = untouched.plain_series(history)
            counts += untouched.count_findings(series, *untouched.our_claims(history))
            counts += untouched.count_verdicts(series)
        return counts

    def count_asv(self) -> Counter[str]:
        counts = Counter[str]()
        for series in (untouched.plain_series(project.history()) for project in self.of_commits):
            claims = untouched.asv_claims(series)
            counts += untouched.count_findings(series, claims, claims)
        return counts

    def count_simulated(self) -> Counter[str]:
        """Here every run counts by itself, the first of a pull request and the later ones."""
        history, counts = self.simulated.history(), Counter[str]()
        slower, suspect = (
            set(history.measurements.filter(verdict=verdict).select("pr", "run").iter_rows())
            for verdict in (Verdict.REGRESSED, Verdict.SUSPECT)
        )
        for run, is_slow in self.truth.slow_runs.items():
            if is_slow:
                counts.update(slow=1, caught=run in slower)
            else:
                counts.update(clean=1, alarms=run in slower, again=run in suspect - slower)
        named = set(
            history.changes.filter(pl.col("kind") != Kind.ENVIRONMENT).select("pr", "kind").iter_rows()
        )
        true = set(self.truth.changes.items())
        return counts + Counter(culprits=len(true), named=len(named), right=len(true & named))


def _projects(db: Path) -> list[Project]:
    if not db.exists():
        sys.exit(f"There is no database {db}. Make one with: speedstats import FILE --db {db}")
    sources = read_sources(db, None)
    return list(map(Project, sources, read_stored(db, None, [source.repo for source in sources])))


def print_table(columns: dict[str, tuple[str, str]], rows: dict[str, Counter[str]]) -> None:
    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, counts in rows.items():
        cells = (
            f"{counts[part] / counts[whole]:.2%} of {counts[whole]:,}" if counts[whole] else ""
            for part, whole in columns.values()
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(databases: Sequence[Path]) -> None:
    trials = Trials.of(databases, pulls=4000)
    print_table(UNTOUCHED, {"speedstats": trials.count_untouched(), "asv": trials.count_asv()})
    rows = {
        "5 to 40%": trials.count_planted(planted.SMALL, SHUFFLES, has_base=False),
        "10 to 60%": trials.count_planted(planted.MEDIUM, SHUFFLES, has_base=False),
        "3 to 10 times": trials.count_planted(planted.LARGE, SHUFFLES, has_base=False),
        "5 to 40%, with a base": trials.count_planted(planted.SMALL, SHUFFLES, has_base=True),
        "OneFlow, simulated": trials.count_simulated(),
    }
    print_table(PLANTED, rows)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
