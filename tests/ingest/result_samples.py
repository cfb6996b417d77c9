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

TOOLS = {
    "asv": {
        "commit_hash": SHA[1],
        "env_name": "py3.12",
        "date": 1704110400000,
        "params": {"machine": "box"},
        "result_columns": ["result", "params", "stats_ci_99_a"],
        "results": {
            "io.Suite.time_parse": [[0.002, float("nan"), None], [["1", "2", "3"], ["'a'"]], [float("-inf")]],
            "io.peakmem_parse": [[4096], []],
        },
    },
    "asv 0.4": {
        "commit_hash": SHA[1],
        "results": {"time_a": 0.002, "time_b": {"result": [0.003]}, "time_c": None},
    },
    "pytest": {
        "machine_info": {"system": "Linux", "python_version": "3.12.1", "cpu": {"brand_raw": "Chip"}},
        "commit_info": {"id": "unversioned"},
        "benchmarks": [{"fullname": "t.py::test_parse", "stats": {"mean": 0.002, "stddev": 0.0001}}],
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
    "jmh": [
        {
            "benchmark": "io.Parse.run",
            "mode": "thrpt",
            "threads": 1,
            "params": {"size": "10"},
            "primaryMetric": {"score": 500.0, "scoreError": "NaN", "scoreUnit": "ops/s"},
            "secondaryMetrics": {"gc.alloc.rate.norm": {"score": 24.0, "scoreUnit": "B/op"}},
        }
    ],
    "hyperfine": {"results": [{"command": "tool --parse", "mean": 0.002, "stddev": None}]},
    "list": [{"name": "parse", "unit": "us", "value": 2000, "range": "3", "extra": "warm"}],
}
