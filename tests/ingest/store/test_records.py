"""Raw records: the migrations from earlier formats, imports, files and releases."""

from dataclasses import replace

import duckdb
import pytest

from ingest.errors import SpeedstatsError
from ingest.jobs.importing import import_files
from ingest.model import Comment, PullRequest, Release, ResultFile
from ingest.settings import Settings
from ingest.store import file
from ingest.store.queries import read_imports
from ingest.store.reading import read_sources, read_stored
from ingest.store.records import key_of, load
from ingest.store.schema import MIGRATIONS
from ingest.store.writer import save, writing
from tests.ingest.result_samples import SHA, data_js, entry
from tests.ingest.samples import REPO, at, comment, pull, run
from tests.releases import restore


def rows(db, query):
    with duckdb.connect(db, read_only=True) as con:
        return con.sql(query).fetchall()


def stored(db, repo=REPO):
    [found] = read_stored(db, None, [repo])
    return found


@pytest.mark.parametrize("release", ["da31f04", "e036d8a"])
def test_a_file_of_an_earlier_format_migrates_whole_on_its_first_write(db, release):
    restore(release, db)
    raw = "table_name SIMILAR TO 'seen_.*|repos|deleted_comments|contents|imports|brought'"
    tables = f"SELECT table_name, string_agg(column_name) FROM duckdb_columns() WHERE {raw} GROUP BY ALL"
    queries = [f"SELECT {columns} FROM {table} ORDER BY ALL" for table, columns in rows(db, tables)]
    queries.append("SELECT * REPLACE (if(pr ISNULL, NULL, run) AS run) FROM comparisons ORDER BY ALL")
    held, sources, imports = [rows(db, query) for query in queries], read_sources(db, None), read_imports(db)
    save(db, None)
    assert rows(db, "SELECT value FROM meta WHERE key = 'format_version'") == [("3",)]
    assert [rows(db, query) for query in queries] == held
    assert (read_sources(db, None), read_imports(db)) == (sources, imports)
    unclaimed = (
        "FROM seen_comments ANTI JOIN (FROM brought WHERE seen_table = 'seen_comments') USING (arrival)"
    )
    assert not rows(db, unclaimed)


def test_a_record_of_format_1_keeps_its_key_when_it_is_seen_with_more_facts(db):
    restore("da31f04", db)
    with file.opened(db) as con:
        pulls, comments = list(load(con, PullRequest, "")), list(load(con, Comment, ""))
    assert all(key_of(replace(each.record, head_commit="a1")) == each.key for each in pulls)
    assert all(key_of(replace(each.record, node_id="IC_1")) == each.key for each in comments)


def test_the_key_of_a_record_never_changes():
    """With another key, a later release would store again everything that it sees again."""
    assert key_of(comment(1, "LGTM")) == "45bb36dafc6806440c1369d9"


def test_a_migration_that_fails_midway_leaves_the_old_file(db, monkeypatch):
    restore("da31f04", db)
    released = db.read_bytes()
    migrations = (*MIGRATIONS[:-1], MIGRATIONS[-1] + "COPY meta TO 'no/such/folder.csv'")
    with writing(db, None) as writer, pytest.raises(SpeedstatsError, match="What it held is unchanged"):
        monkeypatch.setattr(file, "MIGRATIONS", migrations)
        writer.publish()
    assert db.read_bytes() == released
    assert not list(db.parent.glob("*.new*"))


def test_a_pull_request_that_is_seen_again_gains_its_head_commit(db):
    for head in (None, "a1", None):
        save(db, None, [pull(1, head_commit=head)])
    assert stored(db).pulls["head_commit"].to_list() == ["a1"]
    assert rows(db, "SELECT count(*) FROM seen_pulls") == [(1,)]


def test_each_import_that_had_a_record_is_known(db):
    first, second, third = (run(1, 100 + n, n) for n in range(3))
    for name, origin, comments in [
        ("both.json", "files", [first, second]),
        ("one.json", "files", [first]),
        ("the same again.json", "files", [first]),
        ("", "github", [second]),
        ("", "github", [third]),
    ]:
        with writing(db, None) as writer:
            writer.add(comments, origin=origin, name=name)
            writer.publish()
    assert rows(
        db,
        """SELECT kind, description, list(github_id ORDER BY github_id)
        FROM imports JOIN brought ON id = import_id JOIN seen_comments USING (arrival)
        GROUP BY id, kind, description ORDER BY id""",
    ) == [
        ("files", "both.json", [1000, 1001]),
        ("files", "one.json", [1000]),
        ("github", "all that was fetched from GitHub", [1001, 1002]),
    ]


def test_a_file_comes_back_as_it_came_and_its_content_is_stored_once(db):
    first = ResultFile(repo=REPO, content="多卡\0".encode(), commit="a1", measured_at=at(0))
    second = replace(first, pr=7, runner="arm")
    save(db, None, [first])
    save(db, None, [second, first])
    with file.opened(db) as con:
        assert [each.record for each in load(con, ResultFile, "")] == [first, second]
    assert rows(db, "SELECT count(*) FROM contents") == [(1,)]


def test_releases_are_in_order_of_date_as_last_seen(db):
    old, new = (Release(repo=REPO, tag=f"v{n}", released_at=at(n)) for n in (9, 10))
    save(db, None, [new, old])
    save(db, None, [replace(old, commit="a1")])
    assert stored(db).releases.rows() == [("v9", "a1", at(9), None), ("v10", None, at(10), None)]


def test_a_version_follows_its_own_content_and_the_settings_alone(db):
    def version(settings=None):
        return read_sources(db, settings)[0].version

    save(db, None, [run(1, 100)])
    first = version()
    with writing(db, None) as writer:
        writer.add([run(1, 100), run(1, 100, repo="other/repo")], origin="github")
        writer.repos[REPO] = replace(writer.repos[REPO], fetched_at=at(5))
        writer.publish()
    assert (version(), read_sources(db, None)[0].fetched_at) == (first, at(5))
    assert version(Settings(authors=("dev",))) != first
    save(db, None, [run(1, 110, 1)])
    assert version() != first


def test_repositories_with_the_same_commits_and_numbers_stay_apart(db):
    names = [REPO, "acme/other"]
    for n, name in enumerate(names):
        history = data_js(Benchmark=[entry(0), entry(n + 1)]).replace(REPO, name)
        import_files(db, None, [("data.js", history.encode())])
        merged = pull(8 + n, repo=name, state="merged", merge_commit=SHA[0])
        save(db, None, [merged, run(7, 100 + n, repo=name), Release(repo=name, tag="v1")])
    for n, own in enumerate(read_stored(db, None, names)):
        assert own.commits["commit", "pr"].rows() == [(SHA[0], 8 + n), (SHA[n + 1], None)]
        assert (own.runs.height, own.measurements.height, own.releases.height) == (3, 4, 1)
