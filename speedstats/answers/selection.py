"""Narrow a history to the benchmarks, runners and period that a person asked for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any

import polars as pl

from ingest.model import MAX_PR
from speedstats.answers.names import MODES, NO_RUNNER
from speedstats.answers.quantities import listed
from speedstats.history.frames import History

FILTERS = ("repo", "model", "mode", "batch", "benchmark", "search", "runner", "first_pr", "last_pr", "dates")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The filters of a page. Empty and None mean everything, and ranges include both ends."""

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

    def at_any_time(self) -> "Selection":
        return replace(self, first_pr=None, last_pr=None, since=None, until=None)

    def benchmarks(self, history: History) -> pl.DataFrame:
        chosen = self.models, self.modes, self.batch_sizes, self.families
        columns = zip(("model", "mode", "batch_size", "family"), chosen, strict=True)
        name = pl.col("benchmark").str.to_lowercase()
        has_words = [name.str.contains(word, literal=True) for word in self.search.lower().split()]
        has_values = [pl.col(column).is_in(list(values)) for column, values in columns if values]
        return history.benchmarks.filter(True, *has_values, *has_words)

    def runs(self, history: History) -> pl.DataFrame:
        return history.runs.filter(True, *self._run_tests("placed_at"))

    def measurements(self, history: History) -> pl.DataFrame:
        return self.narrow(history.measurements, history, "placed_at")

    def narrow(self, rows: pl.DataFrame, history: History, time: str) -> pl.DataFrame:
        """Keep those of `rows` that are selected, by their benchmark, runner, PR and the column `time`."""
        tests, names = self._run_tests(time), self.benchmarks(history)["benchmark"]
        if len(names) < len(history.benchmarks):
            tests.append(pl.col("benchmark").is_in(names.to_list()))
        return rows.filter(tests) if tests else rows

    def describe(self) -> dict[str, str]:
        """Put each filter that is set into words, under its name in an address."""
        dates = f"{self.since} to {self.until}" if self.until else f"since {self.since}"
        told = {
            "model": listed(self.models),
            "mode": listed(MODES[mode] for mode in self.modes),
            "batch": self.batch_sizes and f"batch {listed(map(str, self.batch_sizes), 8)}",
            "benchmark": listed(self.families),
            "search": self.search and f"“{self.search}”",
            "runner": self.runners and f"on {listed(self.runners)}",
            "first_pr": self.first_pr and f"from PR {self.first_pr}",
            "last_pr": self.last_pr and f"to PR {self.last_pr}",
            "dates": self.since and dates,
        }
        return {name: str(words) for name, words in told.items() if words}

    def _run_tests(self, time: str) -> list[pl.Expr]:
        ranges = (pl.col("pr"), self.first_pr, self.last_pr), (pl.col(time).dt.date(), self.since, self.until)
        tests = [value >= low for value, low, _ in ranges if low is not None]
        tests += [value <= high for value, _, high in ranges if high is not None]
        if self.runners:
            tests.append(pl.col("runner").fill_null(NO_RUNNER).is_in(list(self.runners)))
        return tests


def read_selection(
    history: History, asked: Mapping[str, Sequence[str]]
) -> tuple[Selection, list[tuple[str, str]]]:
    """Read the filters of an address. Also return the name and value of each that means nothing here."""
    benchmarks, unknown = history.benchmarks, []

    def read(name: str, parse: Callable[[str], Any]) -> tuple[Any, ...]:
        values = []
        for text in filter(None, asked.get(name, ())):
            try:
                values.append(parse(text.strip()))
            except (LookupError, ValueError):
                unknown.append((name, text))
        return tuple(values)

    families = dict(benchmarks["benchmark", "family"].rows()) | {name: name for name in benchmarks["family"]}
    days = sorted(read("dates", date.fromisoformat))
    selection = Selection(
        models=read("model", partial(_one_of, benchmarks["model"])),
        modes=read("mode", lambda text: _one_of(MODES, text.lower().removesuffix(" gpu"))),
        batch_sizes=read("batch", partial(_one_of, benchmarks["batch_size"].drop_nulls())),
        families=read("benchmark", lambda text: families[_one_of(families, text)]),
        search=" ".join(read("search", str)),
        runners=read("runner", partial(_one_of, [runner or NO_RUNNER for runner in history.runners])),
        first_pr=min(read("first_pr", _pr), default=None),
        last_pr=max(read("last_pr", _pr), default=None),
        since=days[0] if days else None,
        until=days[-1] if len(days) > 1 else None,
    )
    return selection, unknown


def _one_of(options: Iterable[Any], text: str) -> Any:
    """Find the option that a text names. Case matters only where two options differ in nothing else."""
    alike = [option for option in options if str(option).casefold() == text.casefold()]
    return text if text in alike else alike[0]


def _pr(text: str) -> int:
    if not 0 < (pr := int(text.removeprefix("#"))) <= MAX_PR:
        raise ValueError(text)
    return pr
