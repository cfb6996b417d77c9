"""What release da31f04 stored and printed, for the sample and for a simulated history of 160 PRs."""

import gzip
import io
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

RELEASED = Path(__file__).parent / "fixtures" / "da31f04"


def restore(db):
    db.write_bytes(gzip.decompress((RELEASED / "speedstats.duckdb.gz").read_bytes()))
    for side in ("notes", "sent"):
        shutil.copy(RELEASED / f"speedstats.duckdb.{side}.json", f"{db}.{side}.json")


@pytest.fixture(params=["sample", "simulated"])
def printed(request, db):
    if request.param == "simulated":
        restore(db)
    return RELEASED / request.param


def test_exports_start_with_the_released_columns_and_values(printed, cli):
    for path in printed.glob("*.csv*"):
        then = pl.read_csv(path, infer_schema=False)
        now = pl.read_csv(
            io.BytesIO(cli("export", path.name.partition(".")[0]).stdout_bytes), infer_schema=False
        )
        assert_frame_equal(now[:, : then.width], then)


def test_reports_are_the_same(printed, cli):
    for path in printed.glob("*.md"):
        assert cli("report", "--pr", path.stem).stdout == path.read_text(encoding="utf-8")
