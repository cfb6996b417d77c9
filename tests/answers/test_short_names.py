import pytest

from speedstats.answers.names import short_names

START = "tests/test_serialization.py::test_roundtrip"


@pytest.mark.parametrize(
    "names",
    [
        [f"{START}[json-1000]", f"{START}[json-10]", f"{START}[pickle-1000]"],
        [f"{START}[{kind}-with-a-very-long-tail-that-all-share]" for kind in ("json", "pickle")],
        [f"{kind}/{START}" for kind in ("linter", "formatter")],
    ],
)
def test_what_differs_is_what_shows(names):
    cut = short_names(names, 24)
    assert len(set(cut)) == len(names)
    assert max(map(len, cut)) <= 24


def test_gos_package_and_unit_go_unless_they_tell_two_names_apart():
    names = [
        f"Benchmark_{name} (github.com/acme/web/{package}) - ns/op" for name, package in ("Aa", "Ba", "Bb")
    ]
    assert short_names(names, 60) == ["Benchmark_A", *names[1:]]


def test_names_that_differ_in_several_places_stay_apart():
    names = [
        f'RecordBenchmark.threads{threads} ( {{"temporality":"{mode}","instrument":"{kind}_EXPONENTIAL"}} )'
        for threads in (1, 4)
        for mode in ("DELTA", "CUMULATIVE")
        for kind in ("SUM", "GAUGE")
    ]
    cut = short_names(names, 40)
    assert len(set(cut)) == 8 and cut[0] == "…threads1 DELTA SUM_EXPONENTIAL"
