"""What release da31f04 measured and stored, for the sample and for a simulated history of 160 PRs.

Its verdicts and its wording are not pinned: they may improve.
"""

import gzip
import io
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from speedstats.history.cache import load_history
from speedstats.outputs.digest import news
from speedstats.outputs.webhook import _Channel

RELEASED = Path(__file__).parent / "fixtures" / "da31f04"
JUDGED = ("baseline_ms", "change_pct", "verdict")


def restore(db):
    db.write_bytes(gzip.decompress((RELEASED / "speedstats.duckdb.gz").read_bytes()))
    for side in ("notes", "sent"):
        shutil.copy(RELEASED / f"speedstats.duckdb.{side}.json", f"{db}.{side}.json")


@pytest.fixture(params=["sample", "simulated"])
def printed(request, db):
    if request.param == "simulated":
        restore(db)
    return RELEASED / request.param


def then_and_now(cli, path):
    exported = cli("export", path.name.partition(".")[0]).stdout_bytes
    return (pl.read_csv(source, infer_schema=False) for source in (path, io.BytesIO(exported)))


def test_exports_start_with_the_released_columns(printed, cli):
    for path in printed.glob("*.csv*"):
        then, now = then_and_now(cli, path)
        assert now.columns[: then.width] == then.columns


def test_what_was_measured_is_the_same(printed, cli):
    then, now = then_and_now(cli, next(printed.glob("comparisons.csv*")))
    assert_frame_equal(now[:, : then.width].drop(JUDGED), then.drop(JUDGED))


def test_notes_are_the_same_after_another_is_saved(cli, db):
    restore(db)
    cli("note", "--pr", 1153, "--status", "fixed")
    then, now = then_and_now(cli, RELEASED / "simulated" / "notes.csv")
    assert_frame_equal(now[:-1, : then.width], then)


def test_news_that_it_sent_is_not_sent_again(db):
    restore(db)
    (channel,) = json.loads(Path(f"{db}.sent.json").read_bytes())["entries"].values()
    items = news(load_history(db, None, None), {}, datetime(2000, 1, 1, tzinfo=UTC), None)
    assert {key for item in items for key in item.keys} >= channel["sent"].keys()
    assert msgspec.convert(channel, _Channel).sent == channel["sent"]
