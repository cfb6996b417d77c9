"""Result files and histories, from the file to the frames."""

import io
import json
from datetime import UTC, datetime

import polars as pl
import pytest

from ingest.files import tables
from ingest.jobs.importing import import_files
from ingest.store import file
from ingest.store.reading import data_version, read_stored
from ingest.store.writer import save
from tests.ingest.result_samples import HOME, SHA, TABLE, TOOLS, data_js, entry
from tests.ingest.samples import REPO, at, pull, run, shown


def load(db, *texts, **said):
    outcome = import_files(
        db,
        None,
        [("12.txt", t if isinstance(t, bytes) else t.encode()) for t in texts],
        **{"repo": REPO} | said,
    )
    assert not outcome.errors
    return next(read_stored(db, None, [REPO]))


def refusal(db, text, **said):
    [error] = import_files(
        db, None, [("r", text if isinstance(text, bytes) else text.encode())], **said
    ).errors
    assert not db.exists()
    return error


def figures(stored, *of_run):
    rows = stored.measurements.join(stored.runs, on="run_id", maintain_order="left")
    return rows.select(*of_run, "benchmark", pl.col("value").round_sig_figs(9)).rows()


def day(number, hour=0):
    return datetime(2024, 1, number, hour, tzinfo=UTC)


def test_data_js_gives_each_suite_as_runs_of_commits_with_their_pull_requests(db):
    save(db, None, [pull(9, state="merged", merge_commit=SHA[3]), run(9, None)])
    messages = [
        "Merge pull request #5 from fork/x\n\nFuse loops\n\nWhy",
        "Cache it (#6)\n\nWhy",
        "See #7",
        "Rebased",
    ]
    score = {"name": "score", "value": 3, "unit": "points"}
    on_pull = entry(4, "Try it", url=f"{HOME}/pull/8/commits/{SHA[4]}")
    text = data_js(
        Benchmark=[*(entry(n, message) for n, message in enumerate(messages)), on_pull],
        Quality=[entry(0, messages[0], score, tool="customBiggerIsBetter")],
    )
    stored = load(db, text, repo="on/screen", pr=3)
    assert stored.commits["pr", "title", "author", "committed_at"].rows() == [
        (5, "Fuse loops", "fork", day(1, 10)), (6, "Cache it", "someone", day(2, 10)),
        (None, "See #7", "someone", day(3, 10)), (9, "Rebased", "someone", day(4, 10)),
    ]  # fmt: skip
    assert stored.benchmarks["benchmark", "worse"].rows() == [("parse", 1), ("score, points", -1)]
    assert stored.measurements["value", "spread"].row(0) == pytest.approx((1e-3, 2e-5))
    assert stored.runs.filter(pr=8)["pr", "commit", "posted_at"].rows() == [(8, SHA[4], day(5, 12))]
    assert stored.runs["pr", "run"].rows() == [(None, 1), (5, 1), (5, 1), (6, 1), (8, 1), (9, 1), (9, 2)]
    assert stored.pulls.filter(pr=8)["title", "state"].rows() == [("Try it", None)]


def test_a_newer_data_js_stores_only_what_is_new_and_keeps_what_it_dropped(db):
    load(db, data_js(Benchmark=[entry(0), entry(1)]))
    newer = data_js(Benchmark=[entry(1), entry(2)])
    assert load(db, newer).runs["commit"].to_list() == SHA[:3]
    version = data_version(db, None)
    load(db, newer.partition("=")[2].replace("  ", "\t"))
    assert data_version(db, None) == version
    with file.opened(db) as con:
        assert con.sql("SELECT count(*) FROM contents").fetchall() == [(3,)]


def test_gos_figures_through_the_action_count_once_each(db):
    whole = {"name": "BenchmarkA", "value": 2000, "unit": "ns/op\t  64 B/op\t   0 allocs/op"}
    echo = {"name": "BenchmarkA - ns/op", "value": 2000, "unit": "ns/op"}
    stored = load(db, data_js(Benchmark=[entry(0, "x", whole, echo, tool="go")]))
    assert stored.measurements["value"].to_list() == [0.002, 64, 0]


@pytest.mark.parametrize(
    ("tool", "commit", "runner", "expected"),
    [
        (
            "asv",
            SHA[1],
            "mine, py3.12",
            [("io.Suite.time_parse(1, 'a')", 2), ("io.peakmem_parse, size", 4096)],
        ),
        ("asv 0.4", SHA[1], "mine", [("time_a", 2), ("time_b", 3)]),
        ("pytest", SHA[0], "mine", [("t.py::test_parse", 2)]),
        ("google", SHA[0], "mine", [("a", 2), ("b", 3)]),
        (
            "jmh",
            SHA[0],
            "mine",
            [("io.Parse.run, size=10, thrpt", 2), ("io.Parse.run, size=10, thrpt, memory", 24)],
        ),
        ("hyperfine", SHA[0], "mine", [("tool --parse", 2)]),
        ("list", SHA[0], "mine", [("parse", 2)]),
    ],
)
def test_a_tools_json_is_one_run_and_flags_fill_its_gaps(db, tool, commit, runner, expected):
    stored = load(db, json.dumps(TOOLS[tool]), commit=SHA[0], runner="mine")
    assert figures(stored) == expected
    assert stored.runs["commit", "runner", "on_branch"].rows() == [(commit, runner, True)]


def test_a_missing_commit_is_asked_for_and_a_missing_date_stays_missing(db):
    assert "--commit" in refusal(db, json.dumps(TOOLS["hyperfine"]))
    assert "--commit" in refusal(db, TABLE.replace(SHA[1], ""))
    for sha in (SHA[2], SHA[0]):
        stored = load(db, json.dumps(TOOLS["hyperfine"]), commit=sha)
    assert stored.commits["commit", "committed_at"].rows() == [(SHA[2], None), (SHA[0], None)]


def test_on_a_pull_request_the_given_commit_is_its_head(db):
    stored = load(db, json.dumps(TOOLS["asv"]), pr=7, commit=SHA[0], date=at(3))
    assert stored.runs["pr", "commit", "on_branch", "posted_at"].rows() == [(7, SHA[0], False, at(3))]


def test_a_tools_text_is_a_run_of_the_given_commit_whatever_its_file_is_called(db):
    stored = load(db, shown(100), commit=SHA[0], date=at(3))
    assert stored.runs["pr", "commit", "posted_at"].rows() == [(None, SHA[0], at(3))]


def test_a_short_hash_is_the_commit_that_it_begins(db):
    save(db, None, [pull(9, state="merged", merge_commit=SHA[1])])
    load(db, TABLE.replace(SHA[0], SHA[0][:7]).replace(SHA[1], SHA[1][:7]))
    stored = load(db, data_js(Benchmark=[entry(0)]))
    assert stored.commits["commit", "pr"].rows() == [(SHA[0], None), (SHA[1][:7], 9)]


def parquet(text):
    out = io.BytesIO()
    pl.read_csv(text.encode(), try_parse_dates=True).write_parquet(out)
    return out.getvalue()


def changed(*pairs):
    text = TABLE
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        text = text.replace(old, new)
    return text


SAVED_AS = {
    "plain": TABLE,
    "german": changed(",", ";", "; ", ", ", "1234.5", "1.234,5", "0.25", "0,25", "2024-01-02", "02.01.2024"),
    "american": changed("1300", '"1,300"', "2024-01-02", "1/2/24", "2024-01-13", "1/13/24"),
    "unicode text": changed(",", "\t", "\t ", ", ", "\n", "\r\n").encode("utf-16"),
    "titled": f"Nightly,,,,\n,,,,\n{changed('commit,date', 'Commit SHA, Date')},,,,\nThe end\n",
    "day numbers": changed("2024-01-02", "45293", "2024-01-13", "13 Jan 2024"),
    "unit in the heading": changed("value,unit", "Time (ms)", ",ms", "", ",s", " s"),
    "typed": changed(SHA[0], SHA[0].upper(), "1300", "１３００", ",s", ",sec.") + "Total,,,2534.75,\n",
    "parquet": parquet(TABLE),
    "json lines": pl.read_csv(TABLE.encode()).write_ndjson(),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_a_table_however_saved_reads_like_the_clean_one(db, saved_as):
    assert figures(load(db, SAVED_AS[saved_as]), "commit", "posted_at") == [
        (SHA[0], day(2), "parse", 1234.5),
        (SHA[0], day(2), "emit, wide", 250),
        (SHA[1], day(13), "parse", 1300),
    ]


def test_a_table_of_pull_requests_may_have_a_base_and_a_unit_with_no_direction(db):
    text = "pr,system,benchmark,main,head\n#7,Linux,parse,9.0±0.5ms,1200±20µs\n7,Linux,rank,3 stars,4 stars"
    [warning] = import_files(db, None, [("t.csv", text.encode())], repo=REPO).warnings
    assert "better in stars" in warning
    stored = next(read_stored(db, None, [REPO]))
    assert stored.runs["pr", "suite"].rows() == [(7, "Linux")]
    assert stored.measurements["value", "spread", "base", "base_spread"].row(0) == (1.2, 0.02, 9, 0.5)


def test_rows_with_times_of_their_own_are_one_run_until_a_benchmark_comes_again(db):
    rows = [f"{SHA[0]},2024-01-02 10:0{n},{name},5,points,higher" for n, name in enumerate("abab")]
    stored = load(db, "\n".join(["commit,date,benchmark,value,unit,better", *rows]))
    assert stored.measurements["run_id"].to_list() == [0, 0, 1, 1]
    assert stored.benchmarks["worse"].to_list() == [-1, -1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE.replace("2024-01-13", "03/01/2024"), "line 4, '03/01/2024' can be read in two ways"),
        ("commit;benchmark;value;unit\nabc;parse;1,234;ms", "line 2, '1,234' can be read in two ways"),
        (TABLE.replace("2024-01-13", "soon"), "'soon' is not a date"),
        (TABLE.replace(SHA[1], "1.23E+45"), "turned the commit into the number"),
        (TABLE.replace('"', ""), "line 3 has more cells"),
        ("commit,benchmark,value\nabc,parse,12", "has no unit"),
        ("commit,parse,emit\nabc,1,2", "a table with the columns commit, parse, emit"),
        (TABLE + TABLE, "limit of 4 rows"),
        (parquet(TABLE + TABLE), "limit of 4 rows"),
        (parquet(TABLE)[:-9], "looks like Parquet"),
        (data_js(Benchmark=[entry(0)])[:-30], "cut off or damaged"),
        (data_js(), "holds no runs"),
        ('{"results": [{"command": "a", "mean": []}]}', "not the JSON of hyperfine"),
        ('{"lockfileVersion": 3}', "JSON with the keys lockfileVersion"),
        (b"PK\3\4", "Excel workbook"),
    ],
    ids=range(15),
)
def test_what_is_unclear_or_not_understood_is_refused_with_its_cause(db, monkeypatch, text, cause):
    monkeypatch.setattr(tables, "MAX_TABLE_ROWS", 4)
    assert cause in refusal(db, text)


def test_try_shows_only_the_last_run_of_a_history(cli):
    shown = cli("try", "-", stdin=data_js(Benchmark=[entry(0), entry(1)])).stdout
    assert ("with 2 runs" in shown, "1.001 µs" in shown, shown.count("parse")) == (True, True, 1)
