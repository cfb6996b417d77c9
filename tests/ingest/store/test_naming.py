import json

import pytest

from ingest.jobs.importing import import_files
from ingest.settings import settings_from
from ingest.store.reading import read_stored
from ingest.store.writer import save
from tests.ingest.result_samples import SHA, TOOLS, data_js, entry
from tests.ingest.samples import REPO, comment, read_tables

TABLES = settings_from({"format": [{"table": {"name": "Case", "value": "Mean", "runner": "Machine"}}]})


def table(heading, ms, more=""):
    return f"### {heading}\n| Case | Mean | Machine |\n|-|-|-|\n| parse | {ms} ms | {more} |\n\n"


def go(**packages):
    return "".join(f"pkg: {name}\nBenchmarkNew-8 10 {ms}000000 ns/op\n" for name, ms in packages.items())


def series(db, pulls, settings=TABLES):
    """Each benchmark's values, from a list of comments for each pull request."""
    texts = [(pr, text) for pr, bodies in enumerate(pulls, 1) for text in bodies]
    save(db, settings, [], [comment(pr, text, minutes) for minutes, (pr, text) in enumerate(texts)])
    [stored] = read_stored(db, None, [REPO])
    return dict(stored.measurements.group_by("benchmark").agg("value").rows())


def test_a_package_is_in_the_name_only_once_two_have_that_name(db):
    assert series(db, [[go(codec=5)]], None) == {"BenchmarkNew-8": [5]}
    assert series(db, [[go(codec=5)], [go(codec=6, store=90)], [go(store=91)]], None) == {
        "BenchmarkNew-8, codec": [5, 6],
        "BenchmarkNew-8, store": [90, 91],
    }


def test_a_job_keeps_its_history_when_the_other_is_missing_from_a_comment(db):
    pulls = [[table("Linux", 1) + table("macOS", 7)], [table("macOS", 8)], [table("Linux", "oops")]]
    assert series(db, pulls) == {"parse, Linux": [1], "parse, macOS": [7, 8]}
    assert read_tables(db, None).comparisons["benchmark"].to_list() == ["parse, Linux"] + ["parse, macOS"] * 2
    assert read_tables(db, None).warnings["family"].to_list() == ["parse, Linux"]


def test_so_does_a_runner(db):
    pulls = [[table("All", 1, "a") + table("All", 7, "b")], [table("All", 8, "b")]]
    assert series(db, pulls) == {"parse, on a": [1], "parse, on b": [7, 8]}


def test_headings_that_come_together_on_most_pull_requests_are_jobs(db):
    pulls = [[table(f"Linux for {n}a1b2c3", 1), table("macOS", 7)][: 1 + (n > 3)] for n in range(8)]
    assert series(db, pulls) == {"parse, Linux": [1] * 8, "parse, macOS": [7] * 4}


@pytest.mark.parametrize(
    "headings",
    [
        lambda n: [f"Results for change {n}", f"Results for change {n}, again"],
        lambda n: ["Slower", "All fine"][n % 3 != 0 :],
        lambda n: ["Old title"] * (n < 8) + ["New title"] * (n > 4),
    ],
)
def test_other_headings_never_split_a_history(db, headings):
    assert list(series(db, [[table(each, 1) for each in headings(n)] for n in range(14)])) == ["parse"]


def test_jobs_that_their_runners_tell_apart_keep_their_plain_names(db):
    assert list(series(db, [[table("Linux", 1, "a"), table("macOS", 7, "b")]] * 4)) == ["parse"]


def names_after(db, *files):
    for text, commit in files:
        assert not import_files(db, None, [("results", text.encode())], repo=REPO, commit=commit).errors
    [stored] = read_stored(db, None, [REPO])
    return stored.measurements["benchmark"].to_list()


def test_a_tools_own_files_continue_the_one_suite_of_a_data_js(db):
    as_a_rate = {"name": "parse", "value": 500, "unit": "iter/sec"}
    history = data_js(Python=[entry(n, "Tidy up", as_a_rate) for n in range(3)])
    assert names_after(db, (history, None), (json.dumps(TOOLS["list"]), SHA[2])) == ["parse"] * 4


def test_an_unnamed_suite_that_runs_beside_a_named_one_stays_apart(db):
    history = data_js(Benchmark=[entry(0), entry(1)], Nightly=[entry(1)])
    assert sorted(names_after(db, (history, None))) == ["parse", "parse", "parse, Nightly"]


def test_the_newest_version_of_a_benchmark_has_its_plain_name(db):
    def asv(n, version):
        facts = {
            "commit_hash": SHA[n],
            "date": 1704110400000 + n * 1000,
            "result_columns": ["result", "version"],
        }
        return json.dumps(facts | {"results": {"time_a": [[0.002], version]}}), None

    assert names_after(db, asv(1, "new"), asv(0, "old")) == ["time_a", "time_a, version old"]
