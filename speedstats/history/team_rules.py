"""Apply the team's own rules, the [[benchmark]] tables of its settings."""

from collections.abc import Sequence

import polars as pl

from ingest.settings import BenchmarkRule
from ingest.store.reading import ReadFigures
from speedstats.history.frames import Row

_ADDED = pl.Schema({"ignored": pl.Boolean, "tolerate": pl.Float64, "renamed": pl.UInt32})


def with_rules(benchmarks: pl.DataFrame, rules: Sequence[BenchmarkRule]) -> pl.DataFrame:
    """Add `ignored`, `tolerate` and `renamed`: the row of the benchmark that carries on this one's history.

    Of several tolerances, the last in the file counts.
    """
    count = len(benchmarks)
    rows = benchmarks.select("benchmark", "family", "model").rows(named=True) if rules else []
    row_named = {row["benchmark"]: index for index, row in enumerate(rows)}
    ignored, renamed = [False] * count, list(range(count))
    tolerate: list[float | None] = [None] * count
    for rule in rules:
        for index in (index for index, row in enumerate(rows) if _matches(rule, row)):
            ignored[index] |= rule.ignore
            tolerate[index] = rule.tolerate or tolerate[index]
            for name in _earlier_names(rule, rows[index]) & row_named.keys():
                renamed[row_named[name]] = index
    for _ in rules:  # a benchmark may have been renamed more than once
        renamed = [renamed[index] for index in renamed]
    return benchmarks.hstack(pl.DataFrame([ignored, tolerate, renamed], _ADDED, orient="col"))


def following_renames(read: ReadFigures, benchmarks: pl.DataFrame) -> ReadFigures:
    """Wrap `read` so that it gives a renamed benchmark's figures to its successor."""
    successor = pl.lit(benchmarks["renamed"]).gather("benchmark")
    return lambda run_ids: read(run_ids).with_columns(benchmark=successor)


def unmatched_rules(benchmarks: pl.DataFrame, rules: Sequence[BenchmarkRule]) -> list[str]:
    """Write a warning for each rule that has no effect, which is most often a misspelt name."""
    rows = benchmarks.select("benchmark", "family", "model").rows(named=True) if rules else []
    names = {row["benchmark"] for row in rows}
    warnings = []
    for rule in rules:
        matched = [row for row in rows if _matches(rule, row)]
        if not matched:
            warnings.append(f'The rule with match = "{rule.match}" matches no benchmark. Check the name.')
        elif rule.was and not any(_earlier_names(rule, row) & names for row in matched):
            earlier = " or ".join(f'"{name}"' for name in rule.was)
            warnings.append(f'The rule for "{rule.match}" finds no history of {earlier}. Check the name.')
    return warnings


def passing_rule() -> pl.Expr:
    """Name the rule that lets a row's slowdown pass, from `ignored`, `tolerate`, `change_pct` and `worse`."""
    is_tolerated = pl.col("change_pct") * pl.col("worse") < pl.col("tolerate")
    return pl.when("ignored").then(pl.lit("ignore")).when(is_tolerated).then(pl.lit("tolerate"))


def _matches(rule: BenchmarkRule, benchmark: Row) -> bool:
    """A rule may give the name as it is shown, or the benchmark's own name without its suite or metric."""
    return any(rule.matches(name) for name in set(benchmark.values()) if name)


def _earlier_names(rule: BenchmarkRule, benchmark: Row) -> set[str]:
    """List a benchmark's names under `was`. Each metric keeps its own: `new, memory` was `old, memory`."""
    name, own_name = benchmark["benchmark"], benchmark["model"]
    renamed_part = own_name if own_name and rule.matches(own_name) else name
    return {name.replace(renamed_part, earlier, 1) for earlier in rule.was} - {name}
