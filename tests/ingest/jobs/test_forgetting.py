import duckdb
import pytest

from ingest.errors import SpeedstatsError
from ingest.jobs.forgetting import forget
from ingest.jobs.importing import import_files
from ingest.store.queries import read_imports
from ingest.store.reading import read_sources, read_stored
from ingest.store.writer import save
from tests.ingest.result_samples import SHA, data_js, entry
from tests.ingest.samples import REPO, at, comment, page, pull, run, times
from tests.loopback_github import LoopbackGitHub
from tests.releases import restore


def test_an_import_goes_but_for_what_another_brought_too(cli, db):
    for name, runs in {"old.js": (0, 1), "new.js": (1, 2)}.items():
        import_files(db, None, [(name, data_js(Benchmark=list(map(entry, runs))).encode())])
    assert "UTC: new.js" in cli("status").stdout
    before = db.read_bytes()
    asked = cli("forget", "--import", 2, status=1).stderr
    assert f"import 2 of {REPO} (new.js) removes 1 run, 1 commit. 2 runs stay" in asked
    assert db.read_bytes() == before
    cli("forget", "--import", 2, "--yes")
    assert next(read_stored(db, None, [REPO])).runs["commit"].to_list() == SHA[:2]
    with duckdb.connect(db, read_only=True) as con:
        assert con.sql("SELECT count(*) FROM contents").fetchall() == [(2,)]
    assert "no import 2" in cli("forget", "--import", 2, status=1).stderr
    cli("forget", "--import", 1, "--pr", 1, status=2)


def test_a_pull_request_goes_from_one_repository_and_the_last_repository_takes_the_file(db):
    save(db, None, [run(1, 100), run(2, 200, 1), run(1, 300, 2, repo="acme/other")])
    for wrong, cause in [
        ({"pr": 1}, "--repo"),
        ({}, "--repo"),
        ({"pr": 9, "repo": REPO}, "Nothing is filed"),
    ]:
        with pytest.raises(SpeedstatsError, match=cause):
            forget(db, None, **wrong)
    forget(db, None, pr=1, repo=REPO.upper())
    assert sorted(times(db)) == [200, 300]
    forget(db, None, repo="acme/other")
    assert [source.repo for source in read_sources(db, None)] == [REPO]
    forget(db, None, pr=2)
    assert not db.exists()


def test_after_forgetting_what_was_fetched_the_next_fetch_is_whole(cli, db):
    import_files(db, None, [("9.txt", page(90).encode())], repo=REPO)
    with LoopbackGitHub([pull(1), pull(2)], [run(1, 100), run(2, 200, 9000)]) as hub:
        cli("ingest", REPO, "--api-url", hub.url)
        forget(db, None, import_id=2)
        assert (times(db), read_sources(db, None)[0].fetched_at) == ([90], None)
        cli("ingest", REPO, "--api-url", hub.url)
    assert times(db) == [100, 200, 90]


def test_a_file_of_format_1_lists_what_it_holds_as_one_import(db):
    restore("da31f04", db)
    released, [earlier] = db.read_bytes(), read_imports(db)
    assert "0 runs stay" in forget(db, None, import_id=earlier.id, preview=True)
    assert db.read_bytes() == released


def test_a_commit_goes_with_all_its_copies_under_any_spelling(cli, db):
    table = f"commit,date,benchmark,value,unit\n{SHA[0][:7]},2024-01-01 12:00,parse,1000,ns\n"
    files = [("data.js", data_js(Benchmark=[entry(0), entry(1)]).encode()), ("copy.csv", table.encode())]
    assert import_files(db, None, files).new_runs == 2
    assert "removed 1 run, 1 commit. 1 run stays" in cli("forget", "--commit", SHA[0][:9], "--yes").stderr
    assert "Nothing is filed under commit" in cli("forget", "--commit", SHA[0], status=1).stderr
    cli("forget", "--commit", SHA[1], "--pr", 1, status=2)


def test_one_upload_is_undone_at_once_in_every_repository(db):
    save(db, None, [run(1, 100)])
    history = data_js(Benchmark=[entry(0)])
    upload = [("ours.js", history.encode()), ("theirs.js", history.replace(REPO, "acme/other").encode())]
    first, again = (import_files(db, None, upload).import_id for _ in range(2))
    assert again is None
    told = forget(db, None, import_id=first)
    assert f"of {REPO} and acme/other (ours.js, theirs.js) removed 2 runs" in told
    assert (times(db), len(read_sources(db, None))) == ([100], 1)


def test_forgetting_an_import_that_hid_runs_says_that_they_come_back(db):
    save(db, None, [run(1, 100)])
    save(db, None, [comment(1, "Removed", updated_at=at(5))])
    assert "brings back 1 run that they hid" in forget(db, None, import_id=2)
