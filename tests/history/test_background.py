"""What is stored during a fetch is judged meanwhile, in another process."""

import time

from speedstats.history import background
from speedstats.history.cache import load_histories
from tests.stories import REPO, Story, by, conclusion


def test_a_reader_takes_the_verdicts_that_were_made_during_the_fetch(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "_FIRST_AFTER_S", 0)
    story = Story(tmp_path / "db.duckdb").quiet(15)
    slow = story.run(story.open(), by(30))
    with background.judging_meanwhile(story.db):
        story.save()
        deadline = time.monotonic() + 60
        while not (summaries := list(tmp_path.glob("*.cache/*/summary"))) and time.monotonic() < deadline:
            time.sleep(0.05)
    (summary,) = summaries
    written = summary.stat().st_mtime_ns
    assert conclusion(load_histories(story.db, None)[REPO], slow) == "slower"
    assert summary.stat().st_mtime_ns == written
