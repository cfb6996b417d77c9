"""Result files as tools write them, with figures of our own."""

import json

SHA = [digit * 40 for digit in "abcdef"]
HOME = "https://github.com/acme/flow"


def entry(n, message="Tidy up", *benches, tool="cargo", url=None):
    commit = {
        "author": {"name": "Some One", "username": "someone"}, "id": SHA[n], "message": message,
        "timestamp": f"2024-01-0{n + 1}T12:00:00+02:00", "url": url or f"{HOME}/commit/{SHA[n]}",
    }  # fmt: skip
    benches = benches or [{"name": "parse", "value": 1000 + n, "range": "± 20", "unit": "ns/iter"}]
    return {"commit": commit, "date": 1704110400_000 + n * 86400_000, "tool": tool, "benches": benches}


def data_js(**suites):
    history = {"lastUpdate": 1, "repoUrl": HOME, "entries": suites}
    return f"window.BENCHMARK_DATA = {json.dumps(history, indent=2)}"


TABLE = f"""commit,date,benchmark,value,unit
{SHA[0]},2024-01-02,parse,1234.5,ms
{SHA[0]},2024-01-02,"emit, wide",0.25,s
{SHA[1]},2024-01-13,parse,1300,ms
"""

# Where a tool has them, the first benchmark's mean is 2 ms, its median 1.25 ms and its minimum 1 ms.
SECONDS = {"mean": 0.002, "median": 0.00125, "min": 0.001}
TOOLS = {
    "asv": {
        "commit_hash": SHA[1],
        "env_name": "py3.12",
        "date": 1704110400000,
        "params": {"machine": "box"},
        "result_columns": ["result", "params", "version", "stats_ci_99_a"],
        "results": {
            "io.Suite.time_parse": [
                [0.002, float("nan"), None], [["1", "2", "3"], ["'a'"]], "0123abcd99", [float("-inf")],
            ],
            "io.PeakMemParse": [[4096], []],
        },
    },
    "asv 0.4": {
        "commit_hash": SHA[1],
        "results": {"time_a": 0.002, "time_b": {"result": [0.003]}, "time_c": None},
        "benchmark_version": {"time_a": "0123abcd99"},
    },
    "pytest": {
        "machine_info": {"system": "Linux", "python_version": "3.12.1", "cpu": {"brand_raw": "Chip"}},
        "commit_info": {"id": "unversioned"},
        "benchmarks": [{"fullname": "t.py::test_parse", "stats": SECONDS | {"stddev": 0.0001}}],
        "datetime": "2024-01-01T12:00:00.5",
    },
    "google": {
        "context": {"date": "2024-01-01T12:00:00+00:00", "host_name": "box"},
        "benchmarks": [
            {"name": "a", "run_name": "a", "real_time": 2000.0, "time_unit": "us"},
            {"name": "a_median", "run_name": "a", "aggregate_name": "median", "real_time": 2000.0},
            {"name": "b_stddev", "run_name": "b", "aggregate_name": "stddev", "real_time": 1.0},
            {"name": "b_median", "run_name": "b", "aggregate_name": "median", "real_time": 3e6},
            {"name": "c", "run_name": "c", "error_occurred": True, "real_time": 0.0},
        ],
    },
    "jmh": [{
        "benchmark": "io.Parse.run", "mode": "thrpt", "threads": 1, "params": {"size": "10"},
        "primaryMetric": {
            "score": 500.0, "scoreError": "NaN", "scoreUnit": "ops/s",
            "scorePercentiles": {"0.0": 100.0, "50.0": 800.0, "100.0": 1000.0},
        },
        "secondaryMetrics": {"gc.alloc.rate.norm": {"score": 24.0, "scoreUnit": "B/op"}},
    }],
    "hyperfine": {"results": [{"command": "tool --parse", "stddev": None, "exit_codes": [0, 0]} | SECONDS]},
    "list": [{"name": "parse", "unit": "us", "value": 2000, "range": "3", "extra": "warm"}],
    "dotnet": {
        "HostEnvironmentInfo": {"ProcessorName": "Chip"},
        "Benchmarks": [{
            "FullName": "App.Parse(N: 1)", "Statistics": {"Mean": 2e6, "Median": 1.25e6, "Min": 1e6},
            "Memory": {"BytesAllocatedPerOperation": 24},
        }],
    },
    "vitest": {"files": [{"filepath": "/home/a.bench.ts", "groups": [{
        "fullName": "a.bench.ts > text",
        "benchmarks": [{"name": "parse", "mean": 2, "median": 1.25, "min": 1, "sd": 0.1}],
    }]}]},
    "tinybench": {"results": [
        {"name": "parse", "period": 2, "totalTime": 500, "latency": {"mean": 2, "p50": 1.25, "min": 1}},
    ]},
    "tinybench 2": [{"name": "parse", "result": {"period": 2, "totalTime": 500, "hz": 500, "mean": 2}}],
    "pyperf": {
        "version": "1.0",
        "metadata": {"name": "parse", "cpu_model_name": "Chip"},
        "benchmarks": [
            {"runs": [{"warmups": [[8, 0.5]]}, {"values": [0.001, 0.00125]}, {"values": [0.00375]}]},
            {"metadata": {"name": "heap", "unit": "byte"}, "runs": [{"values": [4096]}]},
        ],
    },
    "bencher": {
        "parse": {"latency": {"value": 2e6, "lower_value": 1e6}, "throughput": {"value": 250}},
        "app": {"file-size": {"value": 42}},
    },
    "bencher 1": {
        "parse": [{"parameters": {"size": n}, "measures": {"latency": {"mean": n * 2e6}}} for n in (1, 9)],
    },
    "go": [
        {"Action": "start", "Package": "one"},
        {"Action": "output", "Package": "one", "Output": "pkg: one\ncpu: Chip\nBenchmarkParse-8   \t"},
        {"Action": "output", "Package": "two", "Output": "pkg: two\nBenchmarkParse-8 \t 9\t 3000000 ns/op\n"},
        {"Action": "output", "Package": "one", "Output": "  10\t 2000000 ns/op\n"},
    ],
}  # fmt: skip

CATCH2 = """<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="speed">
  <TestCase name="map"><Section name="small">
    <BenchmarkResults name="insert"><mean value="2e+06"/><standardDeviation value="5e5"/></BenchmarkResults>
  </Section><OverallResult success="true"/></TestCase>
  <TestCase name="set">
    <BenchmarkResults name="insert"><mean value="3e+06"/></BenchmarkResults>
  </TestCase>
  <TestCase name="list">
    <BenchmarkResults name="broken"><mean value="1"/></BenchmarkResults><OverallResult success="false"/>
  </TestCase>
</Catch2TestRun>
"""
