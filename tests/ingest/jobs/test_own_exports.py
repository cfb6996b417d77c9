"""What `export comparisons` writes is read back as the same measurements."""

from polars.testing import assert_frame_equal

from ingest.jobs.importing import import_files
from ingest.locations import sample_path
from speedstats.answers.public import encode, table_of
from speedstats.history.cache import load_histories
from tests.ingest.result_samples import data_js, entry

SIZE = {"name": "=app", "value": 3, "unit": "MiB"}


def comparisons(db):
    return table_of("comparisons", load_histories(db, None).values(), "all")


def figures(rows):
    # An export has no row for an empty run, and so no number for it.
    return rows.drop("run", "baseline_ms", "change_pct", "verdict").sort(
        "repo", "pr", "commit", "benchmark", "value"
    )


def test_an_export_gives_the_same_rows_and_adds_nothing_to_its_own_database(db, tmp_path):
    runs = [entry(0, "Fix (#5)"), entry(1, "-x", SIZE)]
    files = [("sample", sample_path().read_bytes()), ("data.js", data_js(Linux=runs, Mac=runs).encode())]
    assert not import_files(db, None, files).errors
    rows = comparisons(db)
    exports = [(kind, encode(rows, kind)) for kind in ("csv", "json", "parquet")]
    for kind, content in exports:
        outcome = import_files(empty := tmp_path / f"{kind}.duckdb", None, [(kind, content)])
        assert (outcome.errors, outcome.warnings) == ([], [])
        assert_frame_equal(figures(comparisons(empty)), figures(rows))
    assert ": 0 new runs." in import_files(db, None, exports).summary


def test_another_of_our_tables_is_refused_by_name(db):
    changes = b"repo,pr,kind,benchmark,before_ms,after_ms\nacme/flow,5,regression,parse,1,2\n"
    assert "`comparisons` is read" in import_files(db, None, [("changes.csv", changes)]).errors[0]
