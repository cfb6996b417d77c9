"""The rule by which copies of a run are matched, without a database."""

from datetime import timedelta

from ingest.model import Benchmark, Measurement, Reading, Run
from ingest.store.duplicates import Entry, merged
from tests.ingest.samples import at


def entry(key, posted_at=None, runner=None, commit=None, **figures):
    measurements = [Measurement(Benchmark(name), value) for name, value in figures.items()]
    return Entry(key, Reading((Run(measurements=measurements, runner=runner),)), posted_at, commit)


def keys(*sources):
    return [each.key for each in merged([], sources)]


def test_parts_join_the_whole_run_in_the_place_of_the_first_and_take_its_date():
    sources = [entry("a", at(5), a=1)], [entry("other", a=9)], [entry("b", b=2)], [entry("whole", a=1, b=2)]
    assert [(each.key, each.posted_at) for each in merged([], sources)] == [("whole", at(5)), ("other", None)]


def test_equal_figures_are_two_runs_if_anything_that_both_state_differs():
    first = {"posted_at": at(0), "runner": "arm", "commit": "c1"}
    for other in ({"posted_at": at(0) + timedelta(seconds=1)}, {"runner": "x86"}, {"commit": "c2"}):
        assert keys([entry("first", **first, a=1)], [entry("other", **other, a=1)]) == ["first", "other"]
    assert keys([entry("first", **first, a=1)], [entry("copy", a=1)]) == ["first"]


def test_an_empty_run_is_no_part_of_another():
    assert keys([entry("empty")], [entry("full", a=1)], [entry("copy")]) == ["empty", "full"]


def test_what_only_one_page_has_stands_beside_its_neighbours():
    first = [entry("2", a=2), entry("empty"), entry("4", a=4), entry("5", a=5), entry("6", a=6)]
    second = [entry("1", a=1), entry("2", a=2), entry("3", a=3), entry("4", a=4)]
    assert keys(second, first) == ["1", "2", "3", "empty", "4", "5", "6"]
