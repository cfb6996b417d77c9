"""Reads the JSON of one run, as each benchmark tool writes it."""

import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from msgspec import Struct, ValidationError, convert, field

from ingest.formats.results.data_js import moment
from ingest.formats.results.rows import Number, Row, run_of
from ingest.model import COMMIT_HASH, Commit, Run

_ASV_KIND = re.compile(r"(?:^|\.)(?:(?P<s>time(?:raw)?_|Time(?:raw)?[A-Z_])|(?P<B>(?:peak)?mem_))[^.]*$")


class _Asv(Struct):
    commit_hash: str
    results: dict[str, Any]
    date: float | None = None  # of the commit
    env_name: str | None = None
    params: dict[str, Any] = {}
    result_columns: list[str] | None = None  # since asv 0.5


class _AsvResult(Struct):
    result: list[float | None] | float | None = None
    params: list[list[str]] | None = None


def read_asv(data: Any, runner: str | None) -> Run:
    """Each environment has a history of its own, as each machine has."""
    file = convert(data, _Asv)
    machine = runner or file.params.get("machine")  # a host's name, which changes on a shared runner
    return run_of(
        (row for name, said in file.results.items() for row in _asv_rows(name, said, file.result_columns)),
        commit=_commit(file.commit_hash, file.date),
        runner=", ".join(str(part) for part in (machine, file.env_name) if part),
    )


def _asv_rows(name: str, said: Any, columns: list[str] | None) -> Iterator[Row]:
    if columns and isinstance(said, list):
        said = dict(zip(columns, said, strict=False))
    found = convert(said if isinstance(said, dict) else {"result": said}, _AsvResult)
    values = found.result if isinstance(found.result, list) else [found.result]
    kind = _ASV_KIND.search(name[-300:])
    if len(found.params or ()) > 20:
        raise ValidationError(f"{name} has more than the limit of 20 parameters")
    for value, chosen in zip(values, product(*found.params or ()), strict=False):
        if value is not None and not math.isnan(value):  # it failed, or was skipped
            yield Row(
                f"{name}({', '.join(chosen)})" if chosen else name, value, kind.lastgroup if kind else "value"
            )


class _Timing(Struct):
    mean: float
    stddev: float | None = None
    command: str = ""


class _Test(Struct):
    fullname: str
    stats: _Timing


class _PytestCommit(Struct):
    id: str | None = None
    time: str | None = None


class _PytestMachine(Struct):
    system: str | None = None
    python_version: str | None = None
    cpu: dict[str, Any] = {}


class _Pytest(Struct):
    benchmarks: list[_Test]
    machine_info: _PytestMachine
    commit_info: _PytestCommit = field(default_factory=_PytestCommit)
    datetime: str | None = None


def read_pytest(data: Any, _runner: str | None) -> Run:
    file = convert(data, _Pytest, strict=False)
    machine = file.machine_info
    python = machine.python_version and f"Python {machine.python_version.rpartition('.')[0]}"
    parts = machine.system, python, machine.cpu.get("brand_raw") or machine.cpu.get("brand")
    return run_of(
        (Row(each.fullname, each.stats.mean, "s", each.stats.stddev) for each in file.benchmarks),
        commit=_commit(file.commit_info.id, file.commit_info.time),
        measured_at=moment(file.datetime),
        runner=", ".join(str(part) for part in parts if part) or None,
    )


class _Hyperfine(Struct):
    results: list[_Timing]


def read_hyperfine(data: Any, _runner: str | None) -> Run:
    return run_of(
        Row(each.command, each.mean, "s", each.stddev)
        for each in convert(data, _Hyperfine, strict=False).results
    )


class _GoogleRow(Struct):
    name: str
    run_name: str | None = None
    aggregate_name: str | None = None
    real_time: float | None = None
    time_unit: str = "ns"
    error_occurred: bool = False
    skipped: bool = False


class _GoogleContext(Struct):
    date: str | None = None
    host_name: str | None = None


class _Google(Struct):
    context: _GoogleContext
    benchmarks: list[_GoogleRow]


def read_google(data: Any, runner: str | None) -> Run:
    """Each repetition, or their median where the file has only aggregates."""
    file = convert(data, _Google, strict=False)
    timed = [each for each in file.benchmarks if not each.error_occurred and not each.skipped]
    repeated = {each.run_name for each in timed if not each.aggregate_name}
    return run_of(
        (
            Row(each.run_name or each.name, each.real_time, each.time_unit)
            for each in timed
            if each.aggregate_name == (None if each.run_name in repeated else "median")
        ),
        measured_at=moment(file.context.date),
        runner=runner or file.context.host_name,  # which changes on a shared runner
    )


class _Score(Struct, rename="camel"):
    score: Number
    score_unit: str
    score_error: float | str | None = None


class _Jmh(Struct, rename="camel"):
    benchmark: str
    primary_metric: _Score
    mode: str = "avgt"
    threads: int = 1
    params: dict[str, str] = {}
    secondary_metrics: dict[str, _Score] = {}


def read_jmh(data: Any, _runner: str | None) -> Run:
    return run_of(row for each in convert(data, list[_Jmh], strict=False) for row in _jmh_rows(each))


def _jmh_rows(each: _Jmh) -> Iterator[Row]:
    parts = [each.benchmark, *(f"{key}={value}" for key, value in sorted(each.params.items()))]
    parts += [f"{each.threads} threads"] * (each.threads != 1) + [each.mode] * (each.mode != "avgt")
    allocated = [score for key, score in each.secondary_metrics.items() if key.endswith("gc.alloc.rate.norm")]
    for score in (each.primary_metric, *allocated):
        yield Row(", ".join(parts), score.score, score.score_unit, score.score_error)


def _commit(sha: str | None, at: float | str | None) -> Commit | None:
    """Outside a repository, tools write words such as `unversioned`."""
    return Commit(sha, committed_at=moment(at)) if sha and COMMIT_HASH.fullmatch(sha) else None
