"""The formats of result files. A new tool gets an entry in `TOOLS`, most often with a `JsonLayout`."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from ingest.formats.measurement_arrays import run_of
from ingest.formats.results import tools
from ingest.formats.results.data_js import read_entry, read_list
from ingest.formats.results.tools import Place, assignments, joined, objects_at, value_at
from ingest.formats.rows import Row
from ingest.model import Remark, Run, Statistic
from ingest.payloads import Json

CATCH2 = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+)*+<Catch(?:2TestRun)?[\s>]")


class Tool(NamedTuple):
    """How to recognise a tool's JSON, and how to read it.

    A file is read by the first of `TOOLS` whose `marks` it all has. A mark is a path of keys, such as
    `results/mean`. Only the keys are checked, not their values. `*` means every key of an object.
    """

    name: str
    marks: tuple[str, ...]
    read: Callable[[Any, Statistic], Run]


@dataclass(frozen=True, kw_only=True)
class JsonLayout:
    """Reads a tool's JSON from a description of where it keeps its figures.

    `benchmarks` is the path to the list of benchmarks. Each `Place` says where a value is within one
    benchmark. It is a function, or a path of keys such as `stats/mean`. To try several paths in turn, join
    them with `|`.
    """

    benchmarks: str = ""
    name: Place
    unit: str = ""  # the unit itself, for a tool that always has the same
    unit_at: Place = ""  # where the unit is, for a tool that writes it in the file
    mean: Place
    median: Place = ""
    min: Place = ""
    spread: Place = ""  # the standard deviation or error, in the same unit as the mean
    memory: Place = ""  # bytes allocated for each operation
    variant: Place = ""  # added to the name if several benchmarks share that name
    failed: Place = ""  # true for a benchmark that failed; one with no mean also counts as failed
    facts: Callable[[Any], Json] = lambda file: {}  # other fields of the `Run`, from the whole file

    def __call__(self, data: Any, statistic: Statistic) -> Run:
        found = objects_at(data, self.benchmarks)
        names = [str(value_at(each, self.name) or "") for each in found]
        if not all(names):
            raise msgspec.ValidationError("a benchmark has no name")
        uses, rows = Counter(names), []
        for name, each in zip(names, found, strict=True):
            row = {"name": joined(name, value_at(each, self.variant)) if uses[name] > 1 else name}
            wanted = value_at(each, getattr(self, statistic))
            value = None if value_at(each, self.failed) else wanted or value_at(each, self.mean)
            unit, spread = self.unit or value_at(each, self.unit_at), value_at(each, self.spread)
            rows.append(row | {"value": value, "unit": unit, "spread": spread})
            if value is not None and (memory := value_at(each, self.memory)) is not None:
                rows.append(row | {"value": memory, "unit": "B/op"})
        return run_of(msgspec.convert(rows, list[Row]), **self.facts(data))


_PYTEST = JsonLayout(
    benchmarks="benchmarks", name="fullname", unit="s", facts=tools.pytest_facts,
    mean="stats/mean", median="stats/median", min="stats/min", spread="stats/stddev",
)  # fmt: skip
_HYPERFINE = JsonLayout(
    benchmarks="results", name="command", unit="s", mean="mean", median="median", min="min", spread="stddev",
    variant=lambda each: joined(*assignments(each.get("parameters"))),
    failed=lambda each: any(code != 0 for code in msgspec.convert(each.get("exit_codes", []), list)),
)  # fmt: skip
_JMH = JsonLayout(
    name=tools.jmh_name, unit_at="primaryMetric/scoreUnit", spread="primaryMetric/scoreError",
    mean="primaryMetric/score", median="primaryMetric/scorePercentiles/50.0", min=tools.jmh_quickest,
    memory="secondaryMetrics/gc.alloc.rate.norm/score|secondaryMetrics/·gc.alloc.rate.norm/score",
)  # fmt: skip
_DOTNET = JsonLayout(
    benchmarks="Benchmarks", name="FullName", unit="ns", variant=tools.dotnet_job,
    mean="Statistics/Mean", median="Statistics/Median", min="Statistics/Min",
    spread="Statistics/StandardDeviation", memory="Memory/BytesAllocatedPerOperation",
    facts=lambda file: {"runner": value_at(file, "HostEnvironmentInfo/ProcessorName")},
)  # fmt: skip
_VITEST = JsonLayout(
    benchmarks="files/groups/benchmarks", unit="ms", mean="mean", median="median", min="min", spread="sd",
    name=lambda each: each.get("name") and f"{each.get('fullName', '')} > {each['name']}".removeprefix(" > "),
)  # fmt: skip
_TINYBENCH = JsonLayout(
    name="name", unit="ms", failed=lambda each: each.get("error") or each.get("aborted"),
    mean="latency/mean|mean", median="latency/p50", min="latency/min|min", spread="latency/sd|sd",
)  # fmt: skip

NAME_VALUE_LIST = Tool("a list of names, values and units", ("name", "value"), read_list)
TOOLS = [
    Tool("github-action-benchmark", ("benches",), read_entry),
    Tool("github-action-benchmark", ("bench_columns",), read_entry),
    Tool("asv", ("commit_hash", "results"), tools.read_asv),
    Tool("pytest-benchmark", ("machine_info", "benchmarks"), _PYTEST),
    Tool("pyperf", ("version", "benchmarks/runs/values"), tools.read_pyperf),
    Tool("Google Benchmark", ("context", "benchmarks/real_time"), tools.read_google),
    Tool("JMH", ("benchmark", "primaryMetric"), _JMH),
    Tool("hyperfine", ("results/command", "results/mean"), _HYPERFINE),
    Tool("BenchmarkDotNet", ("HostEnvironmentInfo", "Benchmarks"), _DOTNET),
    Tool("Vitest", ("files/filepath", "files/groups/benchmarks"), _VITEST),
    # tinybench writes no file itself, and scripts put its results in several places.
    Tool("tinybench", ("results/period", "results/totalTime"), replace(_TINYBENCH, benchmarks="results")),
    Tool("tinybench", ("result/period", "result/totalTime"), replace(_TINYBENCH, benchmarks="result")),
    Tool("tinybench", ("period", "totalTime"), _TINYBENCH),
    Tool("go test -json", ("Action", "Output"), tools.read_go_events),
    Tool("the Bencher Metric Format", ("*/*/value",), tools.read_bencher),
    Tool("the Bencher Metric Format", ("*/measures",), tools.read_bencher),
    NAME_VALUE_LIST,
]


@lru_cache(maxsize=1)  # a file is recognised and then read, and decoding is the slowest part of both
def decoded_json(content: bytes) -> Any:
    try:
        return msgspec.json.decode(content)
    except msgspec.DecodeError:  # the quicker decoder refuses the NaN and Infinity that some tools write
        return json.loads(content)


def tool_of(data: Any) -> Tool | None:
    return next((tool for tool in TOOLS if all(_has(data, mark) for mark in tool.marks)), None)


def _has(data: Any, path: str) -> bool:
    """Tells whether the JSON has this path of keys. In a list, one item that has it is enough."""
    if not path:
        return True
    key, _, rest = path.partition("/")
    if key == "*":
        return isinstance(data, dict) and bool(data) and all(_has(value, rest) for value in data.values())
    return any(key in each and _has(each[key], rest) for each in objects_at(data, ""))


def read_result(content: bytes, statistic: Statistic, runner: str | None) -> Run | None:
    """Reads a tool's file, or returns None. For a file of the wrong shape, an empty run's warning says why.

    `runner` is the one that the user named. It wins over the host name or processor that a tool saw, which
    changes on shared runners, but not over a table's own column.
    """
    if CATCH2.match(content[:1000].decode(errors="replace")):
        return replace(tools.read_catch2(content.decode()), runner=runner)
    try:
        data = decoded_json(content)
    except (ValueError, RecursionError):
        return None
    if not (tool := tool_of(data)):
        return None
    try:
        run = tool.read(data, statistic)
    except msgspec.ValidationError as error:
        return Run(warnings=(Remark(1, str(error), f"it is not the JSON of {tool.name}"),))
    machine = (run.runner or runner) if tool.read is read_entry else (runner or run.runner)
    return replace(run, runner=joined(machine, run.environment) or None)
