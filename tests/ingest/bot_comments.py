"""Comments laid out as each ready format's tool prints them, with what must be read from each.

A row is the benchmark's name, its value and its base, in ms, bytes or the printed unit.
"""

# ruff: noqa: E501

ACTION = """# Codec suite

<details>

| Benchmark suite | Current: 0a1b2c3d4e5f60718293a4b5c6d7e8f901234567 | Previous: 3d4e5f | Ratio |
|-|-|-|-|
| `fib_20` | `1000` ns/iter (`± 12`) | `900` ns/iter (`± 9`) | `1.11` |
| `test_io.py::read[big]` | `250` iter/sec (`stddev: 0.0001`) | | |
| `BenchmarkPack` | `50` ns/op\t      16 B/op\t       1 allocs/op | | |
| `BenchmarkPack - ns/op` | `50` ns/op | | |
| `BenchmarkPack - B/op` | `16` B/op | | |
| `BenchmarkPack - allocs/op` | `1` allocs/op | | |

</details>
"""
CODSPEED_OLD = """## [CodSpeed Performance Report](https://codspeed.io/acme/flow/branches/topic)

### Merging #7 will **degrade performances by 8.2%**

<sub>Comparing <code>topic</code> (1c3e87f) with <code>main</code> (709abd5)</sub>

`❌ 1` regressions
`✅ 24` untouched benchmarks

|     | Benchmark | `main` | `topic` | Change |
| --- | --------- | ------ | ------- | ------ |
| ❌ | `lex[big.py]` | 940 µs | 1,024.5 µs | -8.2% |
| 🆕 | `lex[tiny.py]` | N/A | 3 µs | N/A |
| ⁉️ | `lex[gone.py]` | 2 ms | N/A | N/A |
| ... | ... | ... | ... | ... |
"""
CODSPEED_NEW = f"""<!-- __CODSPEED_PERFORMANCE_REPORT_COMMENT__ -->
## Merging this PR will **degrade performance by 4.4%**

### Performance Changes

|     | Mode | Benchmark | `BASE` | `HEAD` | Efficiency |
| --- | ---- | --------- | ------ | ------ | ---------- |
| ❌ | WallTime | [`` build[a] ``](https://codspeed.io/acme/flow?uri={"x" * 1200}) | 22 s | 23 s | -4.4% |
| ⚡ | Memory | [`` build[a] ``](https://codspeed.io/acme/flow) | 4.4 MB | 2 MB | ×2.2 |
"""
CODSPEED_QUIET = """<!-- __CODSPEED_PERFORMANCE_REPORT_COMMENT__ -->
## Merging this PR will **not alter performance**

`✅ 53` untouched benchmarks
"""
_TESTBED = "<table><tr><td>Branch</td><td>topic</td></tr><tr><td>Testbed</td><td>arm-box</td></tr></table>"
_PLOT = '📈 <a href="https://bencher.dev/perf/flow?a=1&b=2">view plot</a>'
BENCHER_OLD = (
    f'<h1><a href="https://bencher.dev">Bencher</a></h1>{_TESTBED}<table><tr><th>Benchmark</th><th>Latency</th>'
    "<th>Latency Results<br/>nanoseconds (ns) | (Δ%)</th><th>Latency Upper Boundary<br/>nanoseconds (ns) | (%)"
    f"</th></tr><tr><td>Codec::Json</td><td>✅ ({_PLOT})</td><td>3445.600 (+1.52%)</td><td>3600.000 (95.71%)</td>"
    "</tr></table>"
)
BENCHER_NEW = (
    f"<h2>Bencher Report</h2>{_TESTBED}<table><tr><th>Benchmark</th><th>Measure<br/>Units</th><th>View</th>"
    "<th>Benchmark Result<br/>(Result Δ%)</th></tr><tr><td>Codec::Json</td><td>Latency<br/>microseconds (µs)</td>"
    f"<td>{_PLOT}</td><td><b>3.45<br/>(+1.52%)</b></td></tr></table>"
    "<details><summary>Click to view all benchmark results</summary><table><thead><tr><th>Benchmark</th>"
    "<th>Latency</th><th>Benchmark Result<br />microseconds (µs)<br />(Result Δ%)</th>"
    "<th>Upper Boundary<br />microseconds (µs)<br />(Limit %)</th><th>Instructions</th>"
    "<th>instructions x 1e3</th></tr></thead><tbody><tr><td>Codec::Json</td>"
    f"<td>{_PLOT}</td><td><b><details><summary>3.45 µs<br />(+1.52%)</summary>Baseline: 3.40 µs</details></b></td>"
    f"<td>3.36 µs<br />(102.48%)</td><td>{_PLOT}</td><td>1,204.50 x 1e3</td></tr></tbody></table></details>"
)
SIZE_LIMIT = """## size-limit report 📦
| Path          | Size                | Loading time (3g)  |
| ------------- | ------------------- | ------------------ |
| dist/index.js | 10.5 KB (+1.2% 🔺)  | 211 ms (+1.2% 🔺)  |
| dist/tiny.js  | 512 B (0%)          | 10 ms (0%)         |
| dist/gone.js  | 0 B (-100% 🔽)      | 0 ms (-100% 🔽)    |
"""
CRITCMP = """```
group              changes                                main
-----              -------                                ----
added              1.00     10.0±1.00ns        ? ?/sec
lex/long file      1.10   1100.0±9.00µs    14.9 MB/sec    1.00   1000.0±8.00µs    16.4 MB/sec
removed                                                   1.00      2.5±0.10ms        ? B/sec
```"""
CRITCMP_ACTION = """## Benchmark for 0a1b2c3
<details>
  <summary>Click to view benchmark</summary>

| Test | Base         | PR               | % |
|------|--------------|------------------|---|
| lex | 22.2±0.41ms | **21.6±0.53ms** | **-2.70%** |
| removed | 5.0±0.10ms | N/A | N/A |

</details>"""
BENCHSTAT_OLD = """```
name      old time/op    new time/op    delta
pkg:example.org/codec goos:linux goarch:amd64
Pack-8      1.50µs ± 2%    1.20µs ± 1%  -20.00%  (p=0.008 n=5+5)
[Geo mean]  1.50µs         1.20µs       -20.00%

name      old alloc/op   new alloc/op   delta
Pack-8      1.50kB ± 0%     0.00B       -100.00%  (p=0.008 n=5+5)

name      old allocs/op  new allocs/op  delta
Pack-8        5.00 ± 0%      5.00 ± 0%     ~     (all equal)

name      old speed      new speed      delta
Pack-8     900MB/s ± 2%  1.10GB/s ± 1%  +22.22%  (p=0.008 n=5+5)
```"""
BENCHSTAT_NEW = """```
goos: linux
pkg: example.org/codec
cpu: Test CPU
          │   old.txt    │               new.txt               │
          │    sec/op    │   sec/op     vs base                │
Pack-8      2.558n ±  1%   33.83µ ± 2%  +99.00% (p=0.000 n=10)
Slow-8      1.500m ± ∞ ¹   1.500m ± ∞ ¹       ~ (p=1.000 n=1) ²
Removed-8   7.000n ±  1%
Added-8                    9.000n ± 1%
geomean     225.8n         247.4n        +9.54%
¹ need >= 6 samples for confidence interval at level 0.95

       │   old.txt    │               new.txt               │
       │     B/op     │    B/op      vs base                │
Pack-8   1.000Ki ± 0%    64.00 ± 0%  -93.75% (p=0.000 n=10)

       │  old.txt   │              new.txt               │
       │ allocs/op  │ allocs/op   vs base                │
Pack-8   5.000 ± 0%   0.000 ± 0%  -100.00% (p=0.000 n=10)
```"""
ASV_OLD = """```
       before           after         ratio
     [3bfda9c6]       [bf719488]
     <main>           <topic>
+      11.5±0.08μs       13.0±0.1μs     1.13  codec.Suite.time_pack(10, 'a b') [fv-az95-499/virtualenv-py3.12]
            40.4m            44.4m     1.10  codec.Suite.peakmem_pack
              n/a              n/a      n/a  codec.Suite.time_skipped
```"""
ASV_NEW = """| Change   | Before [22b920c6] <main>   | After [fcf8c079]   | Ratio   | Benchmark (Parameter)   |
|----------|----------------------------|--------------------|---------|-------------------------|
| -        | 563±7ms                    | 354±7ms            | 0.63    | codec.time_pack('a|b')  |
| +        | 120                        | 150                | 1.25    | codec.track_nodes       |
|          | failed                     | 1.00±0s            | n/a     | codec.time_mended       |
"""
GO = """```
goos: linux
pkg: example.org/codec
cpu: Test CPU @ 2.00GHz
BenchmarkEncode/<p>-8   \t 1000000\t      1052 ns/op\t  95.05 MB/s\t      64 B/op\t 0 allocs/op
BenchmarkEncode/<b>-8   \t     100\t     0.250    ns/op\t 7.5 hits/op
BenchmarkTalks-8        \twarming 2 caches
done
     200\t   3000000 ns/op
PASS
```"""
CARGO = """```
     Running benches/codec.rs (target/release/deps/codec-9018e75de0255784)
test plain_test ... ignored
test pack::small ... bench:       1,316.19 ns/iter (+/- 11.94) = 760 MB/s
test pack::none  ... bench:           0 ns/iter (+/- 0)
```"""
CRITERION = """```
Benchmarking pack: Analyzing
pack                    time:   [999.95 ns 1.0068 µs 1.0176 µs]
                        change: [-1.2000% +0.3000% +1.9000%] (p = 0.70 > 0.05)
a group with a long name/1024
                        time:   [2.1503 s 2.1504 s 2.1505 s]
                        thrpt:  [476.1 B/s 476.2 B/s 476.3 B/s]
                 change:
                        time:   [-2.0000% -1.0000% +0.1000%] (p = 0.10 > 0.05)
```"""
PYTEST = """```
------------------------------ benchmark 'small': 2 tests ------------------------------
Name (time in us)               Min                  Mean             StdDev      Rounds
----------------------------------------------------------------------------------------
test_pack[a b]              15.0620 (1.0)         15.7732 (1.0)       1.1873 (1.0)     318
test_walk (NOW)          3,190.5690 (211.83)   3,205.9376 (203.25)   26.9729 (22.72)    262
test_walk (0001_0a1b2c)  3,290.5690 (218.47)   3,305.9376 (209.59)   26.9729 (22.72)    262
----------------------------------------------------------------------------------------

------------- benchmark 'large': 1 tests -------------
Name (time in ms)         Min     Mean  StdDev  Rounds
------------------------------------------------------
test_load             17.0000  17.9000  0.5000       5
------------------------------------------------------
```"""
HYPERFINE_TABLE = """| Command | Mean [ms] | Min [ms] | Max [ms] | Relative |
|:---|---:|---:|---:|---:|
| `flow pack -j 2` | 153.2 ± 1.1 | 151.0 | 155.0 | 1.00 |
"""
HYPERFINE_TEXT = """```
Benchmark #1: flow pack
  Time (mean ± σ):      2.153 s ±  0.012 s    [User: 0.001 s, System: 0.002 s]
  Range (min … max):    2.140 s …  2.170 s    10 runs

Benchmark 2: flow walk
  Time (abs ≡):         12.5 ms               [User: 1.0 ms, System: 2.0 ms]
```"""

READ_AS = [
    ("github-action-benchmark", ACTION, [
        ("fib_20", 0.001, None), ("test_io.py::read[big]", 4, None), ("BenchmarkPack", 5e-5, None),
        ("BenchmarkPack, memory", 16, None), ("BenchmarkPack, allocs/op", 1, None),
    ]),
    ("codspeed", CODSPEED_OLD, [("lex[big.py]", 1.0245, 0.94), ("lex[tiny.py]", 0.003, None)]),
    ("codspeed", CODSPEED_NEW, [("build[a]", 23_000, 22_000), ("build[a], size", 2e6, 4.4e6)]),
    ("codspeed", CODSPEED_QUIET, []),
    ("bencher", BENCHER_OLD, [("Codec::Json", 0.0034456, None)]),
    ("bencher", BENCHER_NEW, [("Codec::Json", 0.00345, None), ("Codec::Json, instructions", 1_204_500, None)]),
    ("size-limit", SIZE_LIMIT, [("dist/index.js, size", 10_752, None), ("dist/tiny.js, size", 512, None)]),
    ("critcmp", CRITCMP, [("added", 1e-5, None), ("lex/long file", 1.1, 1)]),
    ("critcmp", CRITCMP_ACTION, [("lex", 21.6, 22.2)]),
    ("benchstat", BENCHSTAT_OLD, [
        ("Pack-8", 0.0012, 0.0015), ("Pack-8, memory", 0, 1500), ("Pack-8, allocs/op", 5, 5),
        ("Pack-8, throughput", 1100, 900),
    ]),
    ("benchstat", BENCHSTAT_NEW, [
        ("Pack-8", 0.03383, 2.558e-6), ("Slow-8", 1.5, 1.5), ("Added-8", 9e-6, None),
        ("Pack-8, memory", 64, 1024), ("Pack-8, allocs/op", 0, 5),
    ]),
    ("asv", ASV_OLD, [
        ("codec.Suite.time_pack(10, 'a b') [virtualenv-py3.12]", 0.013, 0.0115),
        ("codec.Suite.peakmem_pack, size", 44.4e6, 40.4e6),
    ]),
    ("asv", ASV_NEW, [
        ("codec.time_pack('a|b')", 354, 563), ("codec.track_nodes, units", 150, 120),
        ("codec.time_mended", 1000, None),
    ]),
    ("asv", "BENCHMARKS NOT SIGNIFICANTLY CHANGED.", []),
    ("go", GO, [
        ("BenchmarkEncode/<p>-8", 0.001052, None), ("BenchmarkEncode/<p>-8, throughput", 95.05, None),
        ("BenchmarkEncode/<p>-8, memory", 64, None), ("BenchmarkEncode/<p>-8, allocs/op", 0, None),
        ("BenchmarkEncode/<b>-8", 2.5e-7, None), ("BenchmarkEncode/<b>-8, hits/op", 7.5, None),
        ("BenchmarkTalks-8", 3, None),
    ]),
    ("cargo", CARGO, [("pack::small", 0.00131619, None), ("pack::none", 0, None)]),
    ("criterion", CRITERION, [("pack", 0.0010068, None), ("a group with a long name/1024", 2150.4, None)]),
    ("pytest-benchmark", PYTEST, [
        ("test_pack[a b]", 0.0157732, None), ("test_walk", 3.2059376, None), ("test_load", 17.9, None),
    ]),
    ("hyperfine", HYPERFINE_TABLE, [("flow pack -j 2", 153.2, None)]),
    ("hyperfine", HYPERFINE_TEXT, [("flow pack", 2153, None), ("flow walk", 12.5, None)]),
]  # fmt: skip
