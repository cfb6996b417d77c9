"""Restores the files that an earlier release wrote, from tests/fixtures.

Release da31f04 stored a simulated history of 160 pull requests. Release e036d8a stored one of 110, the
bundled sample, and three simulated result files, which lie in its archive beside the database and the cache.
"""

import gzip
import shutil
import tarfile
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"


def restore(release, db):
    """Puts the release's database at `db`, with all that it kept beside it."""
    db.parent.mkdir(exist_ok=True)
    if release == "da31f04":
        db.write_bytes(gzip.decompress((FIXTURES / release / "speedstats.duckdb.gz").read_bytes()))
        for side in ("notes", "sent"):
            shutil.copy(FIXTURES / release / f"speedstats.duckdb.{side}.json", f"{db}.{side}.json")
        return
    with tarfile.open(FIXTURES / release / "stored.tar.xz") as archive:
        archive.extractall(db.parent, filter="data")
    for path in list(db.parent.glob("speedstats.duckdb*")):
        path.rename(path.with_name(path.name.replace("speedstats.duckdb", db.name)))
