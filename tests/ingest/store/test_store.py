import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import duckdb
import polars as pl
import pytest

from ingest.errors import SpeedstatsError
from ingest.jobs.importing import import_files
from ingest.locations import database_path, sample_path
from ingest.model import DEFAULT_REPO
from ingest.settings import Settings
from ingest.store import file
from ingest.store.reading import data_version, read_stored, snapshot
from ingest.store.writer import save, writing
from tests.github_json import comment_json
from tests.ingest.samples import (
    REPO,
    at,
    body,
    body_of,
    comment,
    dated_page,
    frames_of,
    page,
    pull,
    read_tables,
    result,
    run,
    shown,
    times,
)

ALIASED = Settings(runner_aliases=(("GeForce GTX 1080", "rack 1"),))


@pytest.fixture(scope="module")
def _one_run(tmp_path_factory):
    save(path := tmp_path_factory.mktemp("one_run") / "db", None, [run(1, 100)])
    return path


@pytest.fixture
def saved(db, _one_run):
    """Starts the test with a database that holds one run, of 100 ms on pull request 1."""
    db.parent.mkdir()
    shutil.copy2(_one_run, db)


def load(db, *texts):
    outcome = import_files(db, None, [("7.txt", text.encode()) for text in texts], repo=REPO)
    assert not outcome.errors


def change(db, statement):
    with duckdb.connect(db) as con:
        con.execute(statement)


def test_the_sample_is_shown_while_there_is_no_database(db):
    tables = read_tables(db, Settings(authors=("another-bot",)))
    assert tables.repos["origin"].to_list() == ["sample"]
    unlabelled = tables.comparisons.filter(pr=6084)
    assert (unlabelled.height, unlabelled["benchmark"].n_unique()) == (50, 10)
    assert (tables.runs.height, tables.comparisons.height, tables.warnings.height) == (34, 227, 0)
    assert tables.runs.drop_nulls("posted_at")["pr"].unique().to_list() == [9267]
    assert tables.notices.select("job", "after_run").rows() == [("cuda-misc", 1), ("cuda-speed-test", 2)]
    assert "NVIDIA" in body_of(db, 9277, 2)
    assert not db.parent.exists()


def test_empty_tables_have_the_types_of_full_ones_and_none_of_the_sample(db):
    [sample] = read_stored(db, None, [DEFAULT_REPO])
    save(db, None, [], [comment(1, "LGTM", author="dev")])
    [empty] = read_stored(db, None, [REPO])
    for name, frame in frames_of(empty).items():
        assert (frame.height, frame.schema) == (0, vars(sample)[name].schema)
    assert empty.runs.schema["posted_at"] == pl.Datetime("us", "UTC")


def test_runs_are_numbered_by_date_with_notices_and_warnings_among_them(db):
    broken = comment(7, body(result(100).replace("10000.0ms", "nanms"), result(60, 8)), 30)
    notice = comment(7, "CI failed when running job: cuda. PR label automerge has been removed", 20)
    save(db, None, [], [broken, notice, run(7, None, 10, github_id=9000)])
    tables = read_tables(db, None)
    assert times(db) == [None, 60]
    assert tables.notices.select("job", "after_run").rows() == [("cuda", 1)]
    assert tables.warnings.join(tables.runs, on="run_id").select("run", "line_number", "family").rows() == [
        (2, 7, "resnet50, batch 16")
    ]
    assert tables.pulls.select("updated_at", "url").rows() == [(at(30), f"https://github.com/{REPO}/pull/7")]
    assert body_of(db, 7, 2) == broken.body


def test_importing_again_does_not_touch_the_file(db):
    load(db, page(100, 110))
    version = data_version(db, None)
    load(db, page(100, 110))
    assert data_version(db, None) == version
    load(db, page(100, 110, 120))
    assert data_version(db, None) != version
    assert times(db) == [100, 110, 120]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_a_comment_is_one_run_by_whichever_routes_it_arrives(db, order):
    figures = [100, 100, None, 110]
    export = json.dumps([comment_json(run(7, ms, 60 * n + 25)) for n, ms in enumerate(figures[:3], 1)])
    routes = [page(*figures, 120), dated_page(*figures), export]
    for route in order:
        load(db, routes[route])
    assert times(db) == [*figures, 120]
    assert read_tables(db, None).runs["posted_at"].to_list() == [at(85), at(145), at(205), at(240), None]


def test_an_empty_run_is_matched_by_its_place_on_the_page(db):
    save(db, None, [], [run(7, 110, 2), run(7, None, 3)])
    load(db, page(100, None, 110, None))
    assert times(db) == [100, None, 110, None]
    assert read_tables(db, None).runs["posted_at"].to_list() == [None, None, at(2), at(3)]


def test_a_copy_that_was_cut_off_or_lost_its_marks_yields_to_the_whole_one(db):
    load(db, shown(100)[:-130], shown(100).replace("✔️", "?"), shown(100))
    tables = read_tables(db, None)
    assert (tables.comparisons["speed_gate"].to_list(), tables.warnings.height) == (["pass", "fail"], 0)


def test_an_edit_corrects_a_run_and_an_older_copy_never_undoes_it(db):
    first = run(7, 100)
    save(db, None, [], [replace(run(7, 105), updated_at=at(5))])
    save(db, None, [], [first, replace(first, updated_at=None)])
    load(db, page(100))
    assert times(db) == [105]


def test_the_newest_facts_win_in_any_order_and_a_saved_page_yields(db):
    reopened = pull(7, title="New", updated_at=at(20), repo="ACME/Flow")
    save(db, None, [pull(8), reopened], [])
    save(db, None, [pull(7, title="Old", state="closed", closed_at=at(10), updated_at=at(10))], [])
    load(db, page(100))
    pulls = read_tables(db, None).pulls.filter(pr=7)
    assert pulls.select("repo", "title", "state").rows() == [(REPO, "New", "open")]


def test_links_are_web_addresses_and_a_simulation_has_none(db):
    save(db, None, [pull(1, url="javascript:alert(1)")], [run(1, 100, url="file:///etc")])
    save(db, None, [pull(1, repo="made/up")], [run(1, 100, repo="made/up")], origin="simulated")
    tables = read_tables(db, None)
    assert (
        tables.runs["url"].to_list()
        == tables.pulls["url"].to_list()
        == [f"https://github.com/{REPO}/pull/1", None]
    )


def test_special_characters_stay_text(db, cli):
    title = '=SUM(1,2) | "x" *y* @name <b> ![](u) 多卡 \'; DROP TABLE runs'
    save(
        db, None, [pull(1, title=title)], [comment(1, body(result(100), "OneFlow [red]x time: \x1b]0;\x07"))]
    )
    assert read_tables(db, None).comparisons["title"].to_list() == [title]
    assert "OneFlow [red]x time: \ufffd]0;\ufffd" in cli("status").stdout


def test_new_settings_apply_to_readers_at_once_and_are_remembered_by_the_next_writer(db, saved):
    def runners(settings):
        with snapshot(db, settings) as con:
            return con.sql("SELECT runner FROM runs").pl()["runner"].to_list()

    stored = db.read_bytes()
    assert (runners(ALIASED), runners(None)) == (["rack 1"], ["GeForce GTX 1080"])
    assert data_version(db, ALIASED) != data_version(db, None)
    assert db.read_bytes() == stored
    save(db, ALIASED, [], [])
    save(db, None, [], [run(2, 100, 1)])
    assert (runners(None), runners(Settings())) == (["rack 1"] * 2, ["GeForce GTX 1080"] * 2)


def test_tables_made_by_another_parser_are_not_trusted(db, saved):
    change(
        db, "UPDATE meta SET value = 'old' WHERE key = 'parser'; DROP TABLE runs; DELETE FROM measurements"
    )
    assert times(db) == [100]
    save(db, None, [], [])
    with duckdb.connect(db, read_only=True) as con:
        assert con.sql("SELECT benchmark, subject_ms FROM comparisons").fetchall()[0] == (
            "resnet50, batch 16",
            100,
        )


def overwrite_the_data(db):
    data = db.read_bytes()
    db.write_bytes(data[:12_288] + bytes(byte ^ 1 for byte in data[12_288:]))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda db: db.write_bytes(b"not a database"), "corrupt"),
        (lambda db: db.write_bytes(b""), "corrupt"),
        (lambda db: db.write_bytes(db.read_bytes()[:20_000]), "corrupt"),
        (overwrite_the_data, "corrupt"),
        (lambda db: change(db, "UPDATE meta SET value = '4' WHERE key = 'format_version'"), "newer"),
        (lambda db: change(db, "DROP TABLE meta"), "not a speedstats database"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_and_left_untouched(db, damage, cause, saved):
    damage(db)
    before = db.read_bytes()
    with pytest.raises(SpeedstatsError, match=cause):
        read_tables(db, None).runs.head()
    with pytest.raises(SpeedstatsError, match=cause):
        save(db, None, [], [run(1, 110, 1)])
    assert db.read_bytes() == before


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (duckdb.OutOfMemoryException("failed to allocate"), "not enough memory"),
        (duckdb.IOException("Cannot open file: File is already open in python.exe"), "Another program"),
        (duckdb.IOException("Cannot open file: Too many open files"), "Too many open files. The file is"),
    ],
)
def test_a_sound_file_that_cannot_be_read_now_is_not_called_corrupt(db, error, cause, saved):
    with pytest.raises(SpeedstatsError, match=cause), file.opened(db):
        raise error


def test_a_reader_and_a_writer_do_not_block_each_other(db, saved):
    with file.opened(db) as open_page, writing(db, None) as writer:
        writer.add([], [run(1, 110, 1)])
        assert times(db) == [100]
        writer.publish()
        assert times(db) == [100, 110]
        assert open_page.sql("SELECT count(*) FROM runs").fetchall() == [(1,)]


def test_readers_on_several_threads_each_get_their_own_rows(db):
    save(db, None, [], [run(pr, 100 + pr, pr) for pr in range(1, 5)])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda pr: times(db, pr), range(1, 5))) == [[101], [102], [103], [104]]


def test_the_next_write_keeps_another_clients_log_and_clears_a_killed_writers_draft(db, saved):
    code = "import duckdb, os, sys; c = duckdb.connect(sys.argv[1]); c.execute(sys.argv[2]); os._exit(0)"
    subprocess.run([sys.executable, "-c", code, db, "CREATE TABLE mine AS SELECT 42"], check=True)
    assert db.with_name(f"{db.name}.wal").exists()
    db.with_name(f"{db.name}.new-1").write_bytes(b"half a draft")
    save(db, None, [], [run(1, 110, 1)])
    assert not list(db.parent.glob("*.new*"))
    with file.opened(db) as con:
        assert con.sql("FROM mine, (SELECT count(*) FROM runs)").fetchall() == [(42, 2)]


def test_a_second_writer_leaves_with_a_clear_message(db):
    with writing(db, None), pytest.raises(SpeedstatsError, match="Another job"), writing(db, None, wait_s=0):
        pass


def test_status_shows_what_is_stored(cli, db):
    assert "bundled sample" in cli("status").stdout
    save(db, None, [], [run(1, 100), run(1, None, 1), comment(2, body("OneFlow x time: 1"), 2)])
    described = cli("status").stdout
    assert "2 pull requests, 3 runs (2 empty), 2 measurements of 2 benchmarks" in described
    assert "PR 2, run 1, line 7: the line is cut off" in described


def test_the_database_is_the_option_then_the_variable_then_beside_the_sample(db, tmp_path, monkeypatch):
    assert (database_path("other.db"), database_path()) == (tmp_path / "other.db", db)
    monkeypatch.delenv("SPEEDSTATS_DB")
    assert database_path() == sample_path().with_name("speedstats.duckdb")


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("store.reading", "click duckdb requests rich"), ("jobs.command_line", "duckdb polars requests")],
)
def test_imports_are_light(module, heavy):
    code = f"import sys, ingest.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert set(heavy.split()).isdisjoint(loaded.split())
