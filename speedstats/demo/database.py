"""The demo's own database, which is made once and kept in the user's cache folder."""

import hashlib
from pathlib import Path

from platformdirs import user_cache_path

from ingest.jobs.options import say
from ingest.settings import Settings
from ingest.store.writer import save
from speedstats.demo import simulation


def demo_database() -> Path:
    version = hashlib.sha256(Path(simulation.__file__).read_bytes()).hexdigest()[:8]
    db = user_cache_path("speedstats", appauthor=False) / f"demo-{version}.duckdb"
    if not db.exists():
        say(f"Simulating {simulation.USUAL_PULLS:,} pull requests into {db}…")
        story = simulation.simulate()
        save(db, Settings(), story.pulls, story.comments, origin="simulated")
    return db
