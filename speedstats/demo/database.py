"""The demo's own database, which is made once and kept in the user's cache folder."""

import hashlib
from pathlib import Path

from platformdirs import user_cache_path

from ingest.jobs.options import say
from ingest.progress import progress_line
from ingest.settings import Settings
from ingest.store.writer import save
from speedstats.demo import simulation


def demo_database() -> Path:
    version = hashlib.sha256(Path(simulation.__file__).read_bytes()).hexdigest()[:8]
    db = user_cache_path("speedstats", appauthor=False) / f"demo-{version}.duckdb"
    if not db.exists():
        say(f"The demo's data is made once, and kept in {db}.")
        with progress_line() as show:
            show(f"Simulating {simulation.USUAL_PULLS:,} pull requests")
            story = simulation.simulate()
            show(f"Storing {len(story.comments):,} simulated comments")
            save(db, Settings(), story.pulls, story.comments, origin="simulated")
    return db
