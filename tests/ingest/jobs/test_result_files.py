"""Result files and histories, from the file to the frames."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from ingest.jobs.importing import import_files
from ingest.model import ResultFile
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


def test_a_tools_json_is_one_run_and_flags_fill_its_gaps(db):
    stored = load(
        db, json.dumps(TOOLS["hyperfine"]), json.dumps(TOOLS["asv 0.4"]), commit=SHA[0], runner="mine"
    )
    assert sorted(figures(stored, "commit", "runner")) == [
        (SHA[0], "mine", "tool --parse", 2), (SHA[1], "mine", "time_a", 2), (SHA[1], "mine", "time_b", 3),
    ]  # fmt: skip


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


def test_a_table_that_an_earlier_release_stored_and_a_newer_one_are_one_history(db):
    row = {"name": "a.B.sort", "value": "500", "unit": "ops/s"}
    earlier = json.dumps({"commit": {"id": None}, "benches": [row]}).encode()
    save(db, None, [ResultFile(repo=REPO, content=earlier, commit=SHA[0], measured_at=day(1))])
    newer = "Benchmark,Mode,Threads,Samples,Score,Unit,Param: n\na.B.sort,thrpt,1,5,250,ops/s,10"
    assert figures(load(db, newer, commit=SHA[1], date=day(2))) == [("a.B.sort", 2), ("a.B.sort", 4)]


def test_a_column_that_tells_rows_apart_shows_in_their_names(db):
    text = f"Commit,Benchmark,Size,Time (ms)\n{SHA[0]},sort,10,1\n{SHA[0]},sort,99,7\n{SHA[0]},load,,2"
    assert figures(load(db, text)) == [("sort, Size 10", 1), ("sort, Size 99", 7), ("load", 2)]


def test_a_table_of_pull_requests_may_have_a_base_and_a_unit_with_no_direction(db):
    text = "pr,system,benchmark,main,head\n#7,Linux,parse,9.0±0.5ms,1200±20µs\n7,Linux,rank,3 stars,4 stars"
    [warning] = import_files(db, None, [("t.csv", text.encode())], repo=REPO).warnings
    assert "better in stars" in warning
    stored = next(read_stored(db, None, [REPO]))
    assert stored.runs["pr", "suite"].rows() == [(7, "Linux")]
    assert stored.measurements["value", "spread", "base", "base_spread"].row(0) == (1.2, 0.02, 9, 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("commit,benchmark,value\nabc,parse,12", "has no unit"),
        ("commit,parse,emit\nabc,1,2", "a table with the columns commit, parse, emit"),
        (data_js(), "holds no runs"),
        ('{"results": [{"command": "a", "mean": []}]}', "not the JSON of hyperfine"),
        (b"PK\3\4", "Excel workbook"),
    ],
    ids=range(5),
)
def test_what_is_not_understood_is_refused_and_stores_nothing(db, text, cause):
    assert cause in refusal(db, text)


def test_try_shows_only_the_last_run_of_a_history(cli):
    shown = cli("try", "-", stdin=data_js(Benchmark=[entry(0), entry(1)])).stdout
    assert ("with 2 runs" in shown, "1.001 µs" in shown, shown.count("parse")) == (True, True, 1)
