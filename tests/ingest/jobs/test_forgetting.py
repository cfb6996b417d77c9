import duckdb
import pytest

from ingest.errors import SpeedstatsError
from ingest.jobs.forgetting import forget
from ingest.jobs.importing import import_files
from ingest.store.imports import read_imports
from ingest.store.reading import read_sources, read_stored
from ingest.store.writer import save
from tests.ingest.result_samples import SHA, data_js, entry
from tests.ingest.samples import REPO, page, pull, run, times
from tests.loopback_github import LoopbackGitHub
from tests.test_release_da31f04 import restore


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


def test_a_file_of_the_last_release_lists_what_it_holds_as_one_import(db):
    db.parent.mkdir()
    restore(db)
    released, [earlier] = db.read_bytes(), read_imports(db)
    assert "0 runs stay" in forget(db, None, import_id=earlier.id, preview=True)
    assert db.read_bytes() == released
