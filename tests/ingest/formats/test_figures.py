import pytest

from ingest.formats.figures import HIGHER, LOWER, UnreadableError, figure, figures, unit_of
from ingest.formats.markup import plain
from ingest.formats.rows import Row, read_rows


@pytest.mark.parametrize(
    ("cell", "ms"),
    [
        ("1,234.5 ns", 0.0012345), ("1 234 µs", 1.234), ("5 μs", 0.005), ("5us", 0.005), ("0 ms", 0),
        ("12 ms ± 3 ms", 12), ("12.5 ± 0.3 ms", 12.5), ("12ms +/- 2%", 12), ("1.5e3 ms", 1500),
        ("1.5 min", 90_000), ("1m 30s", 90_000), ("**12 ms**", 12), ("`12` ms (`± 1`)", 12), ("~12 ms", 12),
        ("[12 ms](https://example.org/a_(b))", 12), ("🚀 12 ms :warning:", 12), ("<b>12</b>&nbsp;ms", 12),
        ("12 ms (+3.1%)", 12), ("12 ms +3.1%", 12), ("2,000 ops/sec ±1.2%", 0.5), ("2k ops/s", 0.5),
        ("2 Mops/s", 0.0005), ("50 it/s", 20), ("120 req/min", 500), ("310 ns/op", 0.00031), ("4 Hz", 250),
        ("5 &micro;s", 0.005), ("2 sec", 2000), ("N/A", None), ("—", None), ("", None),
    ],
)  # fmt: skip
def test_times_as_bots_write_them(cell, ms):
    found = [(each.unit.metric, each.value) for each in figures(plain(cell))]
    assert found == ([] if ms is None else [("time", pytest.approx(ms))])


@pytest.mark.parametrize(
    "cell",
    ["12", "12 m", "1,5 ms", "0,123 ms", "0 ops/s", "-3 ms", "+3 kB", "NaN ms", "<1 ms", "failed",
     "10 ms → 12 ms", "1e999 s", "1.2.3 ms"],
)  # fmt: skip
def test_what_is_no_figure_is_refused_not_guessed(cell):
    with pytest.raises(UnreadableError):
        figures(plain(cell))


@pytest.mark.parametrize(
    ("cell", "metric", "value", "unit", "worse"),
    [
        ("1.5 KiB", "size", 1536, "B", HIGHER), ("2 kB", "size", 2000, "B", HIGHER),
        ("3 bytes", "size", 3, "B", HIGHER), ("0 B/op", "memory", 0, "B", HIGHER),
        ("95.5 MB/s", "throughput", 95.5, "MB/s", LOWER), ("1.1 GB/s", "throughput", 1100, "MB/s", LOWER),
        ("10 Mb/s", "Mb/s", 10, "Mb/s", LOWER), ("3 allocs/op", "allocs/op", 3, "allocs/op", HIGHER),
        ("1,024 instructions", "instructions", 1024, "instructions", HIGHER),
        ("4 errors/s", "errors/s", 4, "errors/s", None), ("91 %", "%", 91, "%", None),
    ],
)  # fmt: skip
def test_other_metrics_have_a_direction_only_where_it_is_known(cell, metric, value, unit, worse):
    [found] = figures(cell)
    assert (found.unit[:3], found.value) == ((metric, unit, worse), pytest.approx(value))


def test_a_formats_direction_holds_except_for_times_and_speeds():
    rows = [Row("a", f"1 {unit}") for unit in ("points", "MB", "ms", "MB/s")]
    worse = [
        [each.benchmark.worse for each in read_rows(rows, usual_better=better)[0]]
        for better in ("higher", "lower")
    ]
    assert worse == [[LOWER, LOWER, HIGHER, LOWER], [HIGHER, HIGHER, HIGHER, LOWER]]


def test_a_spread_in_another_unit_leaves_the_value_in_its_own():
    [found], _ = read_rows([Row("a", "12 (+3%)", "ms", "30 us")])
    assert (found.value, found.spread) == (12, 0.03)


def test_long_names_that_differ_at_their_ends_stay_apart():
    found, _ = read_rows([Row("run " * 100 + flag, 1, "s") for flag in ("--old", "--new")])
    assert found[0].benchmark != found[1].benchmark


@pytest.mark.parametrize(
    ("cell", "heading", "value", "spread", "resolution"),
    [
        ("9.1±0.09ms", None, 9.1, 0.09, 0.1), ("2.00 s ± 30 ms", None, 2000, 30, 10),
        ("1,200 us/iter (+/- 1,000)", None, 1.2, 1, 0.001), ("50 ops/s ±2%", None, 20, 0.4, 0.4),
        ("250 iter/sec (stddev: 0.0001)", None, 4, 0.1, 0.016), ("33.8m ± 1%", "sec/op", 33.8, 0.338, 0.1),
        ("1.50Ki ± ∞ ¹", "B/op", 1536, None, 10.24), ("12", "allocs/op", 12, None, None),
        ("1m 30.5s", None, 90_500, None, 100), ("1.5e3 ms", None, 1500, None, 100),
    ],
)  # fmt: skip
def test_spread_and_last_digit_are_in_the_unit_of_the_value(cell, heading, value, spread, resolution):
    [found] = figures(cell, heading)
    assert found[1:] == pytest.approx((value, spread, resolution))


def test_a_line_of_go_has_one_time_and_keeps_its_other_figures():
    found, _ = read_rows([Row("B", "10 ns/op 2.5 ns/item 0 B/op 3 p99-hits -1 drift")])
    assert [(each.benchmark.name, each.value) for each in found] == [
        ("B", pytest.approx(1e-5)), ("B, ns/item", 2.5), ("B, memory", 0), ("B, p99-hits", 3),
    ]  # fmt: skip


@pytest.mark.parametrize("number", [float("nan"), float("inf"), -1, 10**400, "x"])
def test_a_number_from_a_file_must_be_real(number):
    with pytest.raises(UnreadableError):
        figure(str(number), unit_of("ms"))
