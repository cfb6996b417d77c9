"""What earlier releases stored opens whole. Their verdicts and wording are not pinned: those may improve."""

import io
import json
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from speedstats.history.cache import load_history
from speedstats.outputs.digest import _Channel, news
from tests.releases import FIXTURES, restore

SIMULATED = "simulated/framework"
# The method decides these, and which runs are on the main line.
JUDGED = ("baseline_ms", "change_pct", "verdict", "on_main_line")
EXPORTS = {"da31f04": FIXTURES / "da31f04" / "simulated", "e036d8a": FIXTURES / "e036d8a"}


def then_and_now(cli, path):
    """Gives a table as the release exported it and as it is exported now, with the released columns."""
    exported = cli("export", path.name.partition(".")[0]).stdout_bytes
    then, now = (pl.read_csv(source, infer_schema=False) for source in (path, io.BytesIO(exported)))
    assert now.columns[: then.width] == then.columns
    return then, now.select(then.columns)


def assert_same_measurements(cli, exports):
    then, now = then_and_now(cli, exports / "comparisons.csv.gz")
    assert_frame_equal(now.drop(JUDGED, strict=False), then.drop(JUDGED, strict=False), check_row_order=False)


def test_the_sample_is_exported_as_it_was(cli):
    assert_same_measurements(cli, FIXTURES / "da31f04" / "sample")


@pytest.mark.parametrize("release", EXPORTS)
def test_the_database_cache_notes_and_sent_news_of_a_release_open_whole(cli, db, release):
    restore(release, db)
    released = db.read_bytes()
    assert_same_measurements(cli, EXPORTS[release])
    then, now = then_and_now(cli, EXPORTS[release] / "changes.csv")
    assert set(then.filter(kind="regression")["pr"]) & set(now["pr"])

    cli("note", "--repo", SIMULATED, "--pr", 1099, "--status", "fixed")
    then, now = then_and_now(cli, EXPORTS[release] / "notes.csv")
    assert_frame_equal(now.filter(pl.col("pr").ne_missing("1099")), then, check_row_order=False)

    (channel,) = json.loads(Path(f"{db}.sent.json").read_bytes())["entries"].values()
    assert msgspec.convert(channel, _Channel).sent == channel["sent"]
    items = news(load_history(db, None, SIMULATED), {}, datetime(2000, 1, 1, tzinfo=UTC), None)
    known_again = {key for item in items for key in item.keys} & channel["sent"].keys()
    assert {key.split()[0] for key in known_again} >= {"regression", "slower", "red", "missing", "runner"}
    assert db.read_bytes() == released


def test_files_that_the_last_release_imported_are_not_new_to_this_one(cli, db):
    restore("e036d8a", db)
    tool = "--repo", "simulated/tool"
    of_pull = "--pr", 9, "--commit", "e" * 40, "--date", "2024-01-05"
    for arguments in (["data.js"], ["table.csv", *tool], ["results.json", *tool, *of_pull]):
        assert ": 0 new runs. The database has 441 runs" in cli("import", *arguments).stderr
