"""What `export comparisons` writes is read back as the same measurements."""

import pytest
from polars.testing import assert_frame_equal

from ingest.jobs.importing import import_files
from ingest.locations import sample_path
from speedstats.answers.public import encode, table_of
from speedstats.history.cache import load_histories
from tests.ingest.result_samples import data_js, entry

SIZE = {"name": "=app", "value": 3, "unit": "MiB"}


def comparisons(db):
    rows = table_of("comparisons", load_histories(db, None).values(), "all")
    # An export has no row for an empty run, and so no number for it.
    return rows.drop("run", "baseline_ms", "change_pct", "verdict").sort(
        "repo", "pr", "commit", "benchmark", "value"
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    db = tmp_path_factory.mktemp("source") / "source.duckdb"
    runs = [entry(0, "Fix (#5)"), entry(1, "-x", SIZE)]
    files = [("sample", sample_path().read_bytes()), ("data.js", data_js(Linux=runs, Mac=runs).encode())]
    assert not import_files(db, None, files).errors
    return db


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_an_export_gives_the_same_rows_and_adds_nothing_to_its_own_database(source, db, kind):
    exported = encode(table_of("comparisons", load_histories(source, None).values(), "all"), kind)
    outcome = import_files(db, None, [("export", exported)])
    assert (outcome.errors, outcome.warnings) == ([], [])
    assert_frame_equal(comparisons(db), comparisons(source))
    assert ": 0 new runs." in import_files(source, None, [("export", exported)]).summary


def test_another_of_our_tables_is_refused_by_name(db):
    changes = b"repo,pr,kind,benchmark,before_ms,after_ms\nacme/flow,5,regression,parse,1,2\n"
    assert "`comparisons` is read" in import_files(db, None, [("changes.csv", changes)]).errors[0]
