"""Narrow a history to the benchmarks, runners and period that a person asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from speedstats.history.frames import History

NO_RUNNER = "unnamed runner"  # how a run that names none is asked for, and shown


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Empty and None mean everything. Ranges include both ends."""

    models: Sequence[str] = ()
    modes: Sequence[str] = ()
    batch_sizes: Sequence[int] = ()
    families: Sequence[str] = ()
    search: str = ""
    runners: Sequence[str] = ()
    first_pr: int | None = None
    last_pr: int | None = None
    since: date | None = None
    until: date | None = None

    def benchmarks(self, history: History) -> pl.DataFrame:
        chosen = {
            "model": self.models,
            "mode": self.modes,
            "batch_size": self.batch_sizes,
            "family": self.families,
        }
        name = pl.col("benchmark").str.to_lowercase()
        return history.benchmarks.filter(
            True,
            *(pl.col(column).is_in(list(values)) for column, values in chosen.items() if values),
            *(name.str.contains(word, literal=True) for word in self.search.lower().split()),
        )

    def at_any_time(self) -> "Selection":
        return replace(self, first_pr=None, last_pr=None, since=None, until=None)

    def runs(self, history: History) -> pl.DataFrame:
        return history.runs.filter(True, *self._run_tests("placed_at"))

    def measurements(self, history: History) -> pl.DataFrame:
        return self.narrow(history.measurements, history, "placed_at")

    def changes(self, history: History) -> pl.DataFrame:
        return self.narrow(history.changes, history, "merged_at")

    def drifts(self, history: History) -> pl.DataFrame:
        """By where each ends."""
        rows = history.drifts.join(history.merges.select("pr", last_merge="merge"), on="last_merge")
        return self.narrow(rows, history, "last_at").drop("pr")

    def narrow(self, rows: pl.DataFrame, history: History, time: str) -> pl.DataFrame:
        """Those of `rows` that are selected, by their benchmark, runner, PR and the column `time`."""
        tests, names = self._run_tests(time), self.benchmarks(history)["benchmark"]
        if len(names) < len(history.benchmarks):
            tests.append(pl.col("benchmark").is_in(names.to_list()))
        return rows.filter(tests) if tests else rows

    def _run_tests(self, time: str) -> list[pl.Expr]:
        ranges = (pl.col("pr"), self.first_pr, self.last_pr), (pl.col(time).dt.date(), self.since, self.until)
        tests = [value >= low for value, low, _ in ranges if low is not None]
        tests += [value <= high for value, _, high in ranges if high is not None]
        if self.runners:
            tests.append(pl.col("runner").fill_null(NO_RUNNER).is_in(list(self.runners)))
        return tests
