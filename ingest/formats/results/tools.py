"""Reads the files, or the parts of files, that take more than a `JsonLayout` to describe."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import Any
from xml.etree import ElementTree

from msgspec import Struct, ValidationError, convert

from ingest.formats import declared
from ingest.formats.figures import asv_unit
from ingest.formats.measurement_arrays import run_of
from ingest.formats.rows import FAILED, Cell, Row
from ingest.model import COMMIT_HASH, Commit, Remark, Run, Statistic, is_usable, moment
from ingest.payloads import Json
from ingest.settings import ready_format
from ingest.text import plain_lines, shortened

Place = str | Callable[[Json], Any]  # a path, as `JsonLayout` explains, or a function that finds the value

_SUMMARIES: dict[Statistic, Any] = {"mean": statistics.fmean, "median": statistics.median, "min": min}
_MOST_ASV_PARAMETERS = 20
_PYPERF_UNITS = {"second": "s", "byte": "B", "integer": "count"}
# Bencher's own measures: the unit of each, and what its comments add to a benchmark's name.
_BENCHER_MEASURES = {
    "latency": ("ns", None), "throughput": ("ops/s", "Throughput"),
    "build-time": ("s", "Build Time"), "file-size": ("B", "File Size"),
}  # fmt: skip
_GO_FAILURE = re.compile(r"--- FAIL: (Benchmark\S*)")


def objects_at(data: Any, path: str) -> list[Json]:
    """Returns the objects at a path, through any lists on the way, each with the keys of those above it."""
    found = _objects(data)
    for key in filter(None, path.split("/")):
        found = [parent | child for parent in found for child in _objects(parent.get(key))]
    return found


def _objects(value: Any) -> list[Json]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def value_at(data: Any, place: Place) -> Any:
    """Returns the value at a place, or None."""
    if callable(place):
        return place(data)
    for path in filter(None, place.split("|")):
        value = data
        for key in path.split("/"):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def assignments(parameters: object) -> list[str]:
    """Writes an object of parameters as `size=10`."""
    return [f"{key}={value}" for key, value in sorted(convert(parameters or {}, Json).items())]


def _commit_of(sha: object, date: object) -> Commit | None:
    """Makes a commit of a hash. Outside a repository, tools write words such as `unversioned` there."""
    return Commit(str(sha), committed_at=moment(date)) if COMMIT_HASH.fullmatch(str(sha)) else None


class _Asv(Struct):
    commit_hash: str
    results: dict[str, Any]
    date: float | None = None  # of the commit
    env_name: str | None = None
    params: dict[str, Any] = {}
    result_columns: list[str] | None = None  # since asv 0.5
    benchmark_version: dict[str, str | None] = {}  # before that


class _AsvResult(Struct):
    result: list[float | None] | float | None = None
    params: tuple[tuple[str, ...], ...] | None = None
    version: str | None = None


def read_asv(data: Any, _statistic: Statistic) -> Run:
    file, rows = convert(data, _Asv), []
    for name, said in file.results.items():
        if file.result_columns and isinstance(said, list):
            said = dict(zip(file.result_columns, said, strict=False))
        found = convert(said if isinstance(said, dict) else {"result": said}, _AsvResult)
        values = found.result if isinstance(found.result, list) else [found.result]
        names, unit = _asv_names(name, found.params or (), len(values))
        version = (found.version or file.benchmark_version.get(name) or "")[:8] or None
        # A benchmark that failed has null, and one that was skipped has NaN, which is not equal to itself.
        rows += [
            Row(each, value, unit, version=version)
            for each, value in zip(names, values, strict=False)
            if value is not None and value == value
        ]
    commit, machine = _commit_of(file.commit_hash, file.date), file.params.get("machine")
    return run_of(
        rows, is_rounded=False, commit=commit, runner=machine, environment=file.env_name, failed=not rows
    )


@lru_cache(maxsize=2**14)
def _asv_names(name: str, parameters: tuple[tuple[str, ...], ...], most: int) -> tuple[list[str], str]:
    """Returns the name of each combination of parameters, in the order of the values, and their unit."""
    if len(parameters) > _MOST_ASV_PARAMETERS:
        raise ValidationError(f"{name} has more than the limit of {_MOST_ASV_PARAMETERS} parameters")
    combinations = islice(product(*parameters), most)
    names = [f"{name}({', '.join(each)})" if each else name for each in combinations]
    return names, asv_unit(name) or "value"


class _GoogleRow(Struct):
    name: str
    run_name: str | None = None
    aggregate_name: str | None = None
    real_time: float | None = None
    time_unit: str = "ns"
    error_occurred: bool = False
    skipped: bool = False


def read_google(data: Any, statistic: Statistic) -> Run:
    found = [each for each in convert(value_at(data, "benchmarks"), list[_GoogleRow]) if not each.skipped]
    rows = [
        Row(each.run_name or each.name, None if each.error_occurred else each.real_time, each.time_unit)
        for each in found
    ]
    kept = google_rows(rows, [each.aggregate_name for each in found], statistic)
    date, host = value_at(data, "context/date"), value_at(data, "context/host_name")
    return run_of(kept, measured_at=moment(date), runner=host)


def google_rows(rows: Sequence[Row], aggregates: Sequence[str | None], statistic: Statistic) -> Iterator[Row]:
    """Yields each repetition, or their median or minimum. If there are only aggregates, the median counts."""
    by_name: dict[str, dict[str | None, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row, aggregate in zip(rows, aggregates, strict=True):
        by_name[row.name][aggregate].append(row)
    for name, kinds in by_name.items():
        kept = kinds[None] or kinds["median"] or kinds["mean"]
        if kept and statistic != "mean":
            values = [row.value for row in kept if isinstance(row.value, int | float)]
            yield Row(name, _SUMMARIES[statistic](values) if values else None, kept[0].unit)
        else:
            yield from kept


def jmh_name(benchmark: Json) -> str:
    settings = jmh_settings(benchmark.get("params"), benchmark.get("threads"), benchmark.get("mode"))
    return joined(benchmark.get("benchmark"), settings)


def jmh_settings(parameters: object, threads: object, mode: object) -> str:
    """Names what tells one run of a JMH method from another, leaving out the defaults."""
    count = str(threads or 1).removesuffix(".0")
    return joined(*assignments(parameters), count != "1" and f"{count} threads", mode != "avgt" and mode)


def jmh_quickest(benchmark: Json) -> Any:
    percentile = "100.0" if benchmark.get("mode") == "thrpt" else "0.0"
    return value_at(benchmark, f"primaryMetric/scorePercentiles/{percentile}")


def dotnet_job(benchmark: Json) -> str:
    """Names BenchmarkDotNet's job without the letters that it may draw anew for each run."""
    return re.sub("Job-[A-Z]{6}", "Job", str(benchmark.get("DisplayInfo")).partition(": ")[2])


def pytest_facts(file: Any) -> Json:
    python = _python_name(value_at(file, "machine_info/python_version"))
    cpu = value_at(file, "machine_info/cpu/brand_raw|machine_info/cpu/brand")
    return {
        "commit": _commit_of(value_at(file, "commit_info/id"), value_at(file, "commit_info/time")),
        "dirty": value_at(file, "commit_info/dirty") is True,
        "measured_at": moment(value_at(file, "datetime")),
        "runner": joined(value_at(file, "machine_info/system"), python, cpu),
    }


def read_pyperf(data: Any, statistic: Statistic) -> Run:
    """Reads pyperf, which moves the facts that all benchmarks share, even a lone one's name, to the top."""
    rows: list[Row] = []
    facts: Json = {}
    for each in objects_at(data, "benchmarks"):
        facts = convert(value_at(data, "metadata") or {}, Json) | convert(each.get("metadata", {}), Json)
        processes = convert([run.get("values", []) for run in objects_at(each, "runs")], list[list[float]])
        values = [value for process in processes for value in process]
        unit = convert(facts.get("unit", "second"), str)
        row = Row(convert(facts.get("name"), str), unit=_PYPERF_UNITS.get(unit, unit), better="lower")
        if values and all(map(is_usable, values)):
            row.value, row.spread = _SUMMARIES[statistic](values), statistics.pstdev(values)
        rows.append(row)
    commit = _commit_of(facts.get("commit_id"), facts.get("commit_date"))  # which pyperformance adds
    runner = joined(_python_name(facts.get("python_version")), facts.get("cpu_model_name"))
    return run_of(rows, commit=commit, runner=runner)


def _python_name(version: object) -> str | None:
    found = re.match(r"\d+\.\d+", str(version))
    return found and f"Python {found[0]}"


class _BencherVariant(Struct):
    measures: dict[str, dict[str, Cell]]
    parameters: dict[str, Any] = {}


def read_bencher(data: Any, statistic: Statistic) -> Run:
    """Reads version 0, where a benchmark has measures, and 1, where it has variants with parameters."""
    rows = []
    for name, said in convert(data, dict[str, Any]).items():
        for each in convert(said if isinstance(said, list) else [{"measures": said}], list[_BencherVariant]):
            for measure, metrics in each.measures.items():
                unit, title = _BENCHER_MEASURES.get(measure.lower().replace(" ", "-"), (measure, None))
                value = value_at(metrics, f"{statistic}|value|typical|mean|median")
                rows.append(Row(joined(name, *assignments(each.parameters), title), value, unit))
    return run_of(rows)


def read_go_events(data: Any, _statistic: Statistic) -> Run:
    """Joins up the text of `go test -json`, whose pieces may end within a line and mix the packages."""
    pieces = defaultdict(list)
    for event in objects_at(data, ""):
        pieces[str(event.get("Package"))].append(convert(event.get("Output", ""), str))
    lines = plain_lines("\n".join("".join(package) for package in pieces.values()))
    runs = declared.parse(lines, ready_format("go"))
    failures = [
        Remark(number, found[1], FAILED)
        for number, line in enumerate(lines, 1)
        if (found := _GO_FAILURE.search(line))
    ]
    return Run(
        measurements=tuple(each for run in runs for each in run.measurements),
        runner=runs[0].runner,
        warnings=(*runs[0].warnings, *failures),
        failed=bool(failures),
    )


def read_catch2(text: str) -> Run:
    """Reads Catch2's XML. A benchmark's section is its test case and the `SECTION`s around it."""
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        return Run(warnings=(Remark(1, str(error), "Catch2's XML is cut off or has other text in it"),))
    rows = []
    for case in root.iter("TestCase"):
        passed = case.find("OverallResult[@success='false']") is None
        places = {case: case.get("name")}
        for parent in case.iter():
            places |= {child: shortened(joined(places[parent], child.get("name"))) for child in parent}
            for each in parent.iterfind("BenchmarkResults"):
                said = {child.tag: child.get("value") for child in each if passed}
                mean, spread = said.get("mean"), said.get("standardDeviation")
                rows.append(Row(each.get("name", ""), mean, "ns", spread, section=places[parent]))
    return run_of(rows)
