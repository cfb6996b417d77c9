"""Each tool's file, read in memory."""

import json
import random

import pytest

from ingest.errors import SpeedstatsError
from ingest.files.one_run import read_figures
from ingest.formats.measurement_arrays import MeasurementArrays, measurement_frame, run_of
from ingest.formats.parsing import parse_file
from ingest.formats.rows import Row
from ingest.settings import Settings
from tests.ingest.result_samples import CATCH2, SHA, TOOLS, data_js, entry


def read(file, statistic="mean"):
    text = file if isinstance(file, str) else json.dumps(file)
    return read_figures(text.encode(), Settings(statistic=statistic))


def values(file, statistic="mean"):
    return [(each.benchmark.name, float(f"{each.value:.9g}")) for each in read(file, statistic).measurements]


def stored(file, runner=None):
    [run] = parse_file(json.dumps(file).encode(), runner, Settings())
    return run


EXPECTED = {
    "asv": [("io.Suite.time_parse(1, 'a')", 2), ("io.PeakMemParse, size", 4096)],
    "asv 0.4": [("time_a", 2), ("time_b", 3)],
    "pytest": [("t.py::test_parse", 2)],
    "google": [("a", 2), ("b", 3)],
    "jmh": [("io.Parse.run, size=10, thrpt", 2), ("io.Parse.run, size=10, thrpt, memory", 24)],
    "hyperfine": [("tool --parse", 2)],
    "list": [("parse", 2)],
    "dotnet": [("App.Parse(N: 1)", 2), ("App.Parse(N: 1), memory", 24)],
    "vitest": [("a.bench.ts > text > parse", 2)],
    "tinybench": [("parse", 2)],
    "tinybench 2": [("parse", 2)],
    "pyperf": [("parse", 2), ("heap, size", 4096)],
    "bencher": [("parse", 2), ("parse, Throughput", 4), ("app, File Size, size", 42)],
    "bencher 1": [("parse, size=1", 2), ("parse, size=9", 18)],
    "go": [("BenchmarkParse-8, one", 2), ("BenchmarkParse-8, two", 3)],
}


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tools_json_gives_its_figures_in_our_units(tool):
    assert values(TOOLS[tool]) == EXPECTED[tool]


@pytest.mark.parametrize("tool", ["pytest", "hyperfine", "dotnet", "vitest", "tinybench", "pyperf", "jmh"])
def test_the_statistic_is_a_setting(tool):
    assert [values(TOOLS[tool], statistic)[0][1] for statistic in ("mean", "median", "min")] == [2, 1.25, 1]


def test_a_tool_without_that_statistic_gives_the_one_that_it_has():
    assert values(TOOLS["tinybench 2"], "median") == [("parse", 2)]


def test_googles_repetitions_are_kept_or_summed_up():
    rows = [{"name": "a", "real_time": ms, "time_unit": "ms"} for ms in (3, 1, 8)]
    file = {"context": {}, "benchmarks": rows}
    assert [[ms for _, ms in values(file, each)] for each in ("mean", "median", "min")] == [
        [3, 1, 8],
        [3],
        [1],
    ]


HYPERFINE_TEXT = """Benchmark 1: good
  Time (mean ± σ):       2.0 ms ±   0.1 ms    [User: 1.0 ms, System: 0.5 ms]
  Range (min … max):     1.0 ms …   4.0 ms    10 runs
Benchmark 2: bad
  Time (mean ± σ):       0.1 ms ±   0.1 ms    [User: 0.1 ms, System: 0.0 ms]
  Range (min … max):     0.1 ms …   0.2 ms    10 runs

  Warning: Ignoring non-zero exit code.
"""


@pytest.mark.parametrize(
    "text",
    [
        HYPERFINE_TEXT,
        "| Command | Mean [ms] | Min [ms] |\n|-|-|-|\n| `good` | 2.0 ± 0.1 | 1.0 |",
        "Name (time in ms)     Min     Mean\ngood               1.0000   2.0000",
        "| Benchmark | Min | Mean |\n|-|-|-|\n| good | 1 ms | 2 ms |",
    ],
)
def test_the_statistic_applies_to_printed_results_too(text):
    assert (values(text), values(text, "min")) == ([("good", 2)], [("good", 1)])


def timing(command, mean, **more):
    return {"command": command, "mean": mean} | more


FAILED = {
    "hyperfine": {
        "results": [timing("bad", 1e-5, exit_codes=[0, 1]), timing("killed", 1, exit_codes=[None])]
    },
    "google": {"context": {}, "benchmarks": [{"name": "bad", "real_time": 0, "error_occurred": True}]},
    "dotnet": {"HostEnvironmentInfo": {}, "Benchmarks": [{"FullName": "bad", "Statistics": None}]},
    "vitest": {"files": [{"filepath": "a.ts", "groups": [{"benchmarks": [{"name": "bad"}]}]}]},
    "tinybench": [{"name": "bad", "period": 1, "totalTime": 1, "mean": 1, "error": {"message": "no"}}],
    "go": [{"Action": "output", "Output": "--- FAIL: BenchmarkBad\n"}],
    "google in data.js": entry(0, "x", {"name": "bad", "value": 0, "unit": "ns/iter"}, tool="googlecpp"),
    "asv": {"commit_hash": SHA[0], "results": {"time_bad": None}},
    "asv build": {"commit_hash": SHA[0], "results": {}},
}


@pytest.mark.parametrize("tool", FAILED)
def test_a_failed_benchmark_has_no_figure(tool):
    run = stored(FAILED[tool])
    assert (len(run.measurements), run.failed) == (0, True)


def test_catch2_keeps_test_cases_apart_and_leaves_out_one_that_failed():
    run = read(CATCH2)
    assert values(CATCH2) == [("insert, map, small", 2), ("insert, set", 3)]
    assert (run.measurements[0].spread, [each.line for each in run.warnings]) == (0.5, ["broken"])


def test_parameters_and_jobs_are_added_only_to_a_name_that_needs_them():
    runs = [timing("sleep", 1, parameters={"n": "1"}), timing("sleep", 9, parameters={"n": "9"})]
    assert values({"results": runs}) == [("sleep, n=1", 1000), ("sleep, n=9", 9000)]
    assert values({"results": runs[:1]}) == [("sleep", 1000)]
    jobs = [
        {"FullName": "A.B", "DisplayInfo": f"A.B: Job-ABCDEF(Runtime={name})", "Statistics": {"Mean": 1e6}}
        for name in ("8", "9")
    ]
    file = {"HostEnvironmentInfo": {}, "Benchmarks": jobs}
    assert values(file) == [("A.B, Job(Runtime=8)", 1), ("A.B, Job(Runtime=9)", 1)]


@pytest.mark.parametrize(
    ("tool", "own", "given"),
    [
        ("asv", "box, py3.12", "mine, py3.12"),
        ("pytest", "Linux, Python 3.12, Chip", "mine"),
        ("google", "box", "mine"),
        ("dotnet", "Chip", "mine"),
        ("go", "Chip", "mine"),
        ("hyperfine", None, "mine"),
    ],
)
def test_a_given_runner_wins_over_the_machine_that_the_tool_saw(tool, own, given):
    assert (stored(TOOLS[tool]).runner, stored(TOOLS[tool], "mine").runner) == (own, given)


def test_asv_gives_each_benchmark_its_version():
    assert [stored(TOOLS[tool]).measurements[0].benchmark.version for tool in ("asv", "asv 0.4")] == [
        "0123abcd"
    ] * 2


@pytest.mark.parametrize("count", [1, 50])
def test_asvs_figures_are_not_rounded_in_a_file_of_any_size(count):
    file = {"commit_hash": SHA[0], "results": {f"time_{n}": 0.002 for n in range(count)}}
    assert {each.resolution for each in stored(file).measurements} == {None}


def test_pytest_tells_of_uncommitted_changes():
    assert stored(TOOLS["pytest"] | {"commit_info": {"id": SHA[0], "dirty": True}}).dirty


def history(tool, *rows):
    benches = [{"name": name, "value": value, "unit": unit} for name, value, unit in rows]
    return data_js(Benchmark=[entry(0, "x", *benches, tool=tool)])


def test_go_through_the_action_has_the_same_names_in_each_of_its_layouts():
    whole = ("Benchmark", 2e6, "ns/op\t  64 B/op\t  5 ns/item")
    pieces = [
        (f"Benchmark - {unit}", value, unit) for value, unit in ((2e6, "ns/op"), (64, "B/op"), (5, "ns/item"))
    ]
    printed = "Benchmark \t 10\t 2000000 ns/op\t 64 B/op\t 5 ns/item"
    for file in (printed, history("go", whole), history("go", whole, *pieces), history("go", *pieces)):
        assert values(file) == [("Benchmark", 2), ("Benchmark, memory", 64), ("Benchmark, ns/item", 5)]
    comment = "| Benchmark suite | Current: a1b2c3d |\n|-|-|\n| `BenchmarkA - B/op` | `64` B/op |"
    assert values(comment) == [("BenchmarkA, memory", 64)]


def test_googles_aggregates_through_the_action_are_folded():
    times = {
        "a_mean": 9,
        "a_median": 2,
        "a_stddev": 5,
        "a_cv": 0.1,
        "b": 3,
        "b_mean": 3,
        "b_stddev": 1,
        "c_mean": 4,
    }
    rows = [(name, ms, "ms/iter") for name, ms in times.items()]
    comment = "| Benchmark suite | Current |\n" + "\n".join(
        f"| `{name}` | `{ms}` {unit} |" for name, ms, unit in rows
    )
    for file in (history("googlecpp", *rows), comment):
        assert values(file) == [("a", 2), ("b", 3), ("c_mean", 4)]


def test_pytest_through_the_action_is_the_benchmark_of_its_own_json():
    assert values(history("pytest", ("t.py::test_parse", 500, "iter/sec"))) == values(TOOLS["pytest"])


@pytest.mark.parametrize(
    ("file", "worse"),
    [
        (history("customBiggerIsBetter", ("uptime", 9, "s")), -1),
        (history("customBiggerIsBetter", ("load", 9, "ops/s")), 1),  # stored as the time for one
        (history("customSmallerIsBetter", ("traffic", 9, "MB/s")), 1),
        ("benchmark,value,better\nuptime,9 s,higher", -1),
    ],
)
def test_a_stated_direction_wins_over_the_units(file, worse):
    assert read(file).measurements[0].benchmark.worse == worse


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ({"results": [{"name": "a", "mean": 5}]}, "JSON with the keys results"),
        ({"context": {}, "benchmarks": [{"name": "a", "metrics": {}}]}, "JSON with the keys context"),
        ({"title": "Nightly", "message": "done", "timings": [1]}, "JSON with the keys title, message"),
        ({"a": {"b": {"value": 1}}, "c": 2}, "JSON with the keys a, c"),
        ([{"period": 1, "totalTime": 1, "mean": 1}], "tinybench: a benchmark has no name"),
        ({"results": [timing("a", [])]}, "not the JSON of hyperfine"),
        (
            json.dumps({"results": [timing("a", 1, more="X")]}).replace('"X"', "[" * 150 + "]" * 150),
            "limit of 100",
        ),
        ('window.BENCHMARK_DATA = [{"a": 1}, {"a": 2}];', "whole JSON, but not in the layout"),
        (CATCH2[:-30], "Catch2's XML is cut off"),
        ('window.BENCHMARK_DATA = {"runs": []}', "whole JSON, but not in the layout"),
        ('window.BENCHMARK_DATA = {"entries": {"a": [{"rows": []}]}}', "missing required field `benches`"),
        (data_js(Benchmark=[entry(0)])[:-30], "cut off or damaged"),
        (data_js(Benchmark=[entry(0), entry(1)]), "a history of 2 commits"),
        ("make: nothing to be done", "holds no benchmark results"),
    ],
    ids=range(14),
)
def test_anything_else_is_refused_with_its_true_cause(file, cause):
    with pytest.raises(SpeedstatsError, match=cause):
        read(file)


def test_brackets_in_text_are_not_nesting():
    assert values({"results": [timing('echo \\" ' + "[" * 150 + "]" * 150, 1)]})[0][1] == 1000


def damaged(value, rng):
    """The same JSON with one value, at any depth, replaced by another kind of value."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.15:
        return rng.choice(
            [None, "", "x", 0, -1, 10**400, float("inf"), True, [], [[]], [None], {}, {"a": {}}]
        )
    copy = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = damaged(value[key], rng)
    return copy


@pytest.mark.parametrize("tool", [*TOOLS, "data.js"])
def test_a_file_of_the_wrong_shape_is_read_or_refused_but_never_crashes(tool):
    rng = random.Random(tool)
    whole = TOOLS.get(tool) or entry(0, "x", {"name": "a", "value": 1, "unit": "ns/op\t1 B/op"}, tool="go")
    for _ in range(150):
        for run in parse_file(json.dumps(damaged(whole, rng)).encode(), None, Settings()):
            assert all(
                0 <= each.value < 1e15 and isinstance(each.benchmark.name, str) for each in run.measurements
            )


@pytest.mark.parametrize("seed", range(5))
def test_arrays_hold_what_reading_row_by_row_gives(seed):
    rng = random.Random(seed)
    rows = [
        Row(
            f"b{rng.randrange(20)}",
            rng.choice([rng.randrange(1, 999), rng.random(), "1.50", "3E-5", 2e-7]),
            rng.choice(["ns", "s", "ops/s", "kB", "allocs/op", "points"]),
            rng.choice([None, 0, 0.25, "± 3", "±2%", "stddev: 0.01", "NaN"]),
            better=rng.choice([None, "higher"]),
        )
        for _ in range(200)
    ] + [Row("none", 0, "B")]
    arrays = run_of(rows).measurements
    singles = [run_of([row]).measurements[0] for row in rows]
    assert isinstance(arrays, MeasurementArrays)
    assert list(arrays) == singles
    frame, benchmarks = measurement_frame([singles[:3], (), arrays])
    assert [
        (run, at, benchmarks[place], value)
        for run, at, place, value in frame["run", "position", "benchmark", "value"].rows()
    ] == [
        (run, at, each.benchmark, each.value)
        for run, some in ((0, singles[:3]), (2, singles))
        for at, each in enumerate(some)
    ]
    assert len(run_of([*rows, Row("bad", -1, "s")]).warnings) == 1
