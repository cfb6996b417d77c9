"""Reads one run of a history: an entry of github-action-benchmark's data.js, or a table's rows like one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import starmap, zip_longest
from operator import attrgetter
from typing import Annotated, Any

from msgspec import Meta, Struct, convert

from ingest.formats.figures import go_pairs, go_units, split_aggregate, without_go_unit
from ingest.formats.measurement_arrays import run_of
from ingest.formats.results.tools import google_rows
from ingest.formats.rows import Cell, Row, read_rows
from ingest.formats.spec import UNNAMED_SUITE
from ingest.model import MAX_PR, Benchmark, Commit, Run, Statistic, commit_from, is_usable, moment
from ingest.text import shortened

_BETTER = {"customSmallerIsBetter": "lower", "customBiggerIsBetter": "higher"}
_ROW_FIELDS = ("name", "value", "unit", "range", "base", "better", "metric", "section")  # in a `Row`'s order
_row_fields = attrgetter(*_ROW_FIELDS)
_Count = Annotated[int, Meta(ge=0, le=2**53)]


class Bench(Struct, gc=False):
    """One stored figure: the action's fields, those of tables, and from `model` on those of our exports."""

    name: str
    value: Cell = None
    unit: str | None = None
    range: float | str | None = None
    better: str | None = None
    base: Cell = None
    metric: str | None = None
    section: str | None = None
    model: str | None = None
    mode: str | None = None
    batch_size: _Count | None = None
    world_size: _Count | None = None
    num_workers: _Count | None = None
    iterations: _Count | None = None
    reference_ms: float | None = None
    printed_speed: float | None = None
    time_gate: str | None = None
    speed_gate: str | None = None


class _Person(Struct):
    username: str | None = None
    name: str | None = None


class EntryCommit(Struct):
    id: str | None = None
    message: str | None = None
    timestamp: str | None = None
    url: str | None = None
    author: _Person | None = None
    pr: int | None = None  # that a table says it merged


class _HistoryEntry(Struct):
    """The action's fields, then those that are added where a history is split."""

    benches: list[Bench] = []
    commit: EntryCommit | None = None
    date: float | str | None = None
    tool: str | None = None
    suite: str | None = None
    runner: str | None = None
    subject: str | None = None
    reference: str | None = None
    bench_columns: dict[str, list[str | None]] = {}  # in place of `benches`, a list for each field


def read_list(data: Any, statistic: Statistic) -> Run:
    """Reads the list of names, values and units that the action's custom tools take."""
    return read_entry({"benches": data}, statistic)


def read_entry(data: Any, statistic: Statistic) -> Run:
    entry = convert(data, _HistoryEntry, strict=False)
    facts: dict[str, Any] = {
        "suite": None if entry.suite == UNNAMED_SUITE else entry.suite and shortened(entry.suite),
        "commit": _commit(entry.commit) if entry.commit else None,
        "measured_at": moment(entry.date),
        "runner": entry.runner,
        "subject": entry.subject,
        "reference": entry.reference,
    }
    columns, benches = entry.bench_columns, entry.benches
    if "model" in columns:
        objects = [dict(zip(columns, cells, strict=True)) for cells in zip_longest(*columns.values())]
        benches = convert(objects, list[Bench], strict=False)
    if benches and benches[0].model:
        return _exported_run(benches, facts)
    cells = (
        map(_row_fields, benches) if benches else zip_longest(*(columns.get(key, ()) for key in _ROW_FIELDS))
    )
    rows = [row for row in starmap(Row, cells) if row.name is not None and row.value is not None]
    for row in rows if entry.tool else ():
        row.unit = row.unit or "value"  # the action takes an empty unit
        row.better = _BETTER.get(entry.tool or "")
    if entry.tool == "googlecpp":
        names, aggregates = {row.name for row in rows}, []
        for row in rows:
            row.name, aggregate = split_aggregate(row.name, names)
            row.value = row.value or None  # the action leaves only a time of zero where a benchmark failed
            aggregates.append(aggregate)
        return run_of(google_rows(rows, aggregates, statistic), **facts)
    return run_of(_go_rows(rows) if entry.tool == "go" else rows, **facts)


def _go_rows(rows: list[Row]) -> Iterator[Row]:
    """Yields each figure once, under the name of its benchmark.

    The action leaves all but a line's first figure in its unit. Since July 2023 it also gives each figure a
    row called `NAME - ns/op`, beside that row or in place of it.
    """
    names = {row.name for row in rows}
    units_of: dict[str, tuple[str, ...]] = {}
    for row in rows:
        name = without_go_unit(row.name, row.unit or "")
        if name != row.name and name in names:
            continue
        for unit, number in go_pairs(f"{row.value} {row.unit}"):
            earlier = units_of.get(name, ())
            units_of[name] = earlier if unit in earlier else (*earlier, unit)
            if number[0].isdigit() or not earlier:  # a custom metric may be negative or NaN
                metric = go_units(units_of[name])[unit].metric
                yield Row(name, number.replace(",", ""), unit, row.spread, metric=metric)


def _commit(said: EntryCommit) -> Commit | None:
    if not said.id:
        return None
    author = (said.author.username or said.author.name) if said.author else None
    commit = commit_from(said.id, said.message or "", author, moment(said.timestamp), said.url)
    return replace(commit, pr=said.pr) if not commit.pr and 0 < (said.pr or 0) <= MAX_PR else commit


def _exported_run(benches: Sequence[Bench], facts: dict[str, Any]) -> Run:
    """Reads rows of our own export, which has more columns but does not show how figures were rounded."""
    measurements, warnings = [], []
    for bench in benches:
        found, faults = read_rows([Row(*_row_fields(bench))], is_rounded=False)
        fields = (
            bench.model or "",
            bench.mode or "single",
            bench.batch_size,
            bench.world_size,
            bench.num_workers,
        )
        warnings += faults
        measurements += [
            each._replace(
                benchmark=_taken_apart(each.benchmark, bench.metric or each.benchmark.metric, fields),
                reference=bench.reference_ms if is_usable(bench.reference_ms or 0) else None,
                iterations=bench.iterations,
                printed_speed=bench.printed_speed,
                time_gate=bench.time_gate,
                speed_gate=bench.speed_gate,
            )
            for each in found
        ]
    return Run(measurements=tuple(measurements), warnings=tuple(warnings), **facts)


@lru_cache(maxsize=4096)
def _taken_apart(whole: Benchmark, metric: str, fields: tuple[Any, ...]) -> Benchmark:
    """Finds the benchmark that has this exported name, since some parameters have no column of their own."""
    known = replace(Benchmark(*fields), inferred="DDP (inferred)" in whole.model)
    if not f"{whole.model}, ".startswith(f"{known.name}, "):
        return replace(whole, metric=metric)
    listed, _, section = f"{whole.model.removeprefix(known.name)}, ".partition(f", {metric}, ")
    known = replace(
        known, details=tuple(filter(None, listed.split(", "))), section=section.removesuffix(", ") or None
    )
    return replace(known, metric=metric, unit=whole.unit, worse=whole.worse)
