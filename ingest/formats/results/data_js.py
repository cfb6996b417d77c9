"""Reads one run of a history: an entry of github-action-benchmark's data.js, or a table's rows like one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from ingest.formats.figures import go_units, split_aggregate, without_go_unit
from ingest.formats.results.rows import Row, run_of, run_of_columns
from ingest.formats.results.tools import google_rows
from ingest.formats.spec import UNNAMED_SUITE
from ingest.model import MAX_PR, Commit, Run, Statistic, commit_from, moment
from ingest.text import shortened

_BETTER = {"customSmallerIsBetter": "lower", "customBiggerIsBetter": "higher"}


class _Person(msgspec.Struct):
    username: str | None = None
    name: str | None = None


class EntryCommit(msgspec.Struct):
    id: str | None = None
    message: str | None = None
    timestamp: str | None = None
    url: str | None = None
    author: _Person | None = None
    pr: int | None = None  # that a table says it merged


class _HistoryEntry(msgspec.Struct):
    """The action's fields, then those that are added where a history is split."""

    benches: list[Row] = []
    commit: EntryCommit | None = None
    date: float | str | None = None
    tool: str | None = None
    suite: str | None = None
    runner: str | None = None
    subject: str | None = None
    reference: str | None = None
    bench_columns: dict[str, list[str | None]] | None = None  # in place of `benches`, a list for each field


def read_entry(data: Any, statistic: Statistic) -> Run:
    entry = msgspec.convert(data, _HistoryEntry, strict=False)
    facts: dict[str, Any] = {
        "suite": None if entry.suite == UNNAMED_SUITE else entry.suite and shortened(entry.suite),
        "commit": _commit(entry.commit) if entry.commit else None,
        "measured_at": moment(entry.date),
        "runner": entry.runner,
        "subject": entry.subject,
        "reference": entry.reference,
    }
    if entry.bench_columns:
        return run_of_columns(entry.bench_columns, **facts)
    rows = [row for row in entry.benches if row.value is not None]
    for row in rows if entry.tool else ():
        row.unit = row.unit or "value"  # the action takes an empty unit
        row.better = _BETTER.get(entry.tool or "")
    if entry.tool == "googlecpp":
        names = {row.name for row in rows}
        parts = [split_aggregate(row.name, names) for row in rows]
        # The action drops the mark of a benchmark that failed, and leaves its time of zero.
        rows = [Row(name, row.value or None, row.unit) for row, (name, _) in zip(rows, parts, strict=True)]
        return run_of(google_rows(rows, [kind for _, kind in parts], statistic), **facts)
    return run_of(_go_rows(rows) if entry.tool == "go" else rows, **facts)


def _go_rows(rows: list[Row]) -> Iterator[Row]:
    """Gives each figure once, under the name of its benchmark.

    The action leaves all but a line's first figure in its unit. Since July 2023 it also gives each figure a
    row called `NAME - ns/op`, beside that row or in place of it.
    """
    names = {row.name for row in rows}
    seen: dict[str, tuple[str, ...]] = {}
    for row in rows:
        name = without_go_unit(row.name, row.unit or "")
        if name != row.name and name in names:
            continue
        words = [str(row.value), *(row.unit or "").split()]
        for number, printed in zip(words[::2], words[1::2], strict=False):
            earlier = seen.get(name, ())
            seen[name] = earlier if printed in earlier else (*earlier, printed)
            if not earlier or not number.startswith(
                ("-", "+", "N")
            ):  # a custom metric may be negative or NaN
                metric = go_units(seen[name])[printed].metric
                yield Row(name, number.replace(",", ""), printed, row.range, metric=metric)


def _commit(said: EntryCommit) -> Commit | None:
    if not said.id:
        return None
    author = (said.author.username or said.author.name) if said.author else None
    commit = commit_from(said.id, said.message or "", author, moment(said.timestamp), said.url)
    return replace(commit, pr=said.pr) if not commit.pr and 0 < (said.pr or 0) <= MAX_PR else commit
