"""The formats of result files, each with the marks by which it is known. A new tool gets an entry here."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree import ElementTree

from msgspec import ValidationError, convert

from ingest.formats.results import tools
from ingest.formats.results.data_js import read_entry
from ingest.formats.results.layouts import Json, JsonLayout, commit_of, joined, objects_at, value_at
from ingest.formats.results.rows import Row, run_of
from ingest.model import Remark, Run, Statistic, moment

CATCH2 = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+)*+<Catch(?:2TestRun)?[\s>]")
_GENERATED_JOB_NAME = re.compile(r"Job-[A-Z]{6}")  # BenchmarkDotNet may draw a new one for each run


class Tool(NamedTuple):
    """A file is this tool's if it has every path of `marks`, in which `*` is every key."""

    name: str
    marks: tuple[str, ...]
    read: Callable[[Any, Statistic], Run]


def _pytest_facts(file: Any) -> Json:
    python = tools.python_name(value_at(file, "machine_info.python_version"))
    cpu = value_at(file, "machine_info.cpu.brand_raw|machine_info.cpu.brand")
    return {
        "commit": commit_of(value_at(file, "commit_info.id"), value_at(file, "commit_info.time")),
        "dirty": value_at(file, "commit_info.dirty") is True,
        "measured_at": moment(value_at(file, "datetime")),
        "runner": joined(value_at(file, "machine_info.system"), python, cpu),
    }


def _read_list(data: Any, _statistic: Statistic) -> Run:
    return run_of(row for row in convert(data, list[Row], strict=False) if row.value is not None)


_PYTEST = JsonLayout(
    benchmarks="benchmarks", name=("fullname",), unit="s",
    mean="stats.mean", median="stats.median", min="stats.min", spread="stats.stddev", facts=_pytest_facts,
)  # fmt: skip
_HYPERFINE = JsonLayout(
    benchmarks="results", name=("command",), unit="s",
    mean="mean", median="median", min="min", spread="stddev",
    variant=lambda each: joined(*(f"{k}={v}" for k, v in convert(each.get("parameters", {}), Json).items())),
    failed=lambda each: any(code != 0 for code in convert(each.get("exit_codes", []), list)),
)  # fmt: skip
_DOTNET = JsonLayout(
    benchmarks="Benchmarks", name=("FullName",), unit="ns",
    mean="Statistics.Mean", median="Statistics.Median", min="Statistics.Min",
    spread="Statistics.StandardDeviation", memory="Memory.BytesAllocatedPerOperation",
    variant=lambda each: _GENERATED_JOB_NAME.sub("Job", str(each.get("DisplayInfo")).partition(": ")[2]),
    facts=lambda file: {"runner": joined(value_at(file, "HostEnvironmentInfo.ProcessorName"))},
)  # fmt: skip
_VITEST = JsonLayout(
    benchmarks="files.groups.benchmarks", name=("fullName", "name"), unit="ms",
    mean="mean", median="median", min="min", spread="sd",
)  # fmt: skip


def _tinybench(path: str) -> Tool:
    """Describes tinybench's results at this path. It writes no file, so scripts put them in several."""
    layout = JsonLayout(
        benchmarks=path, name=("name",), unit="ms",
        mean="latency.mean|mean", median="latency.p50", min="latency.min|min", spread="latency.sd|sd",
        failed=lambda each: bool(each.get("error") or each.get("aborted")),
    )  # fmt: skip
    return Tool("tinybench", (f"{path}.period", f"{path}.totalTime"), layout)


NAME_VALUE_LIST = Tool("a list of names, values and units", ("name", "value"), _read_list)
TOOLS = [
    Tool("github-action-benchmark", ("benches",), read_entry),
    Tool("github-action-benchmark", ("bench_columns",), read_entry),
    Tool("asv", ("commit_hash", "results"), tools.read_asv),
    Tool("pytest-benchmark", ("machine_info", "benchmarks"), _PYTEST),
    Tool("pyperf", ("version", "benchmarks.runs.values"), tools.read_pyperf),
    Tool("Google Benchmark", ("context", "benchmarks.real_time"), tools.read_google),
    Tool("JMH", ("benchmark", "primaryMetric"), tools.read_jmh),
    Tool("hyperfine", ("results.command", "results.mean"), _HYPERFINE),
    Tool("BenchmarkDotNet", ("HostEnvironmentInfo", "Benchmarks"), _DOTNET),
    Tool("Vitest", ("files.filepath", "files.groups.benchmarks"), _VITEST),
    *map(_tinybench, ("results", "result", "")),
    Tool("go test -json", ("Action", "Output"), tools.read_go_events),
    Tool("the Bencher Metric Format", ("*.*.value",), tools.read_bencher),
    Tool("the Bencher Metric Format", ("*.measures",), tools.read_bencher),
    NAME_VALUE_LIST,
]


@lru_cache(maxsize=1)  # a file is recognised and then read, and decoding is the dearest part of both
def decoded_json(content: bytes) -> Any:
    return json.loads(content)  # msgspec refuses the NaN and Infinity that these tools write


def tool_of(data: Any) -> Tool | None:
    return next((tool for tool in TOOLS if all(_has(data, mark.strip(".")) for mark in tool.marks)), None)


def _has(data: Any, path: str) -> bool:
    if not path:
        return True
    key, _, rest = path.partition(".")
    if key == "*":
        return isinstance(data, dict) and bool(data) and all(_has(value, rest) for value in data.values())
    return any(key in each and _has(each[key], rest) for each in objects_at(data, ""))


def read_result(content: bytes, statistic: Statistic, runner: str | None) -> Run | None:
    """Gives None if it is no tool's file. If it has the wrong shape, the run is empty and a warning says why.

    `runner` is the one that the user named. It wins over the host name or processor that a tool saw, which
    changes on shared runners, but not over a table's own column.
    """
    if CATCH2.match(content[:1000].decode(errors="replace")):
        try:
            root = ElementTree.fromstring(content.decode().lstrip())
        except ElementTree.ParseError as error:
            return Run(warnings=(Remark(1, str(error), "Catch2's XML is cut off or has other text in it"),))
        return replace(tools.read_catch2(root), runner=runner)
    try:
        data = decoded_json(content)
    except (ValueError, RecursionError):
        return None
    if not (tool := tool_of(data)):
        return None
    try:
        run = tool.read(data, statistic)
    except ValidationError as error:
        return Run(warnings=(Remark(1, str(error), f"it is not the JSON of {tool.name}"),))
    machine = (run.runner or runner) if tool.read is read_entry else (runner or run.runner)
    return replace(run, runner=joined(machine, run.environment))
