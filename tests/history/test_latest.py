import subprocess
import sys
import time

import pytest

from ingest.errors import SpeedstatsError
from speedstats.history import latest
from speedstats.history.latest import is_updating, newest


def analysis_after(version):
    deadline = time.monotonic() + 60
    while (analysis := newest())[0] == version and time.monotonic() < deadline:
        time.sleep(0.05)
    return analysis


def pulls_in(analysis):
    (history,) = analysis[1].result().values()
    return len(history.patches)


def test_viewers_share_one_analysis_until_the_data_changes(story):
    story.save()
    first = newest()
    assert newest()[1] is first[1]
    assert not is_updating()
    story.quiet(2).save()
    assert is_updating()
    assert (pulls_in(first), pulls_in(analysis_after(first[0]))) == (30, 32)
    assert not is_updating()


def test_a_viewer_who_must_wait_is_told_how_far_the_analysis_is(story, monkeypatch):
    monkeypatch.setattr(latest, "_PROGRESS_EVERY_S", 0.002)
    story.save()
    stages = set()
    assert newest(lambda stage, _: stages.add(stage))[1].done()
    assert {"Reading the history", "Finding changes"} <= stages


def test_a_damaged_database_is_an_error_only_until_it_is_mended(story, db):
    db.write_bytes(b"not a database")
    version, analysis = newest()
    with pytest.raises(SpeedstatsError, match="corrupt"):
        analysis.result()
    db.unlink()
    story.save()
    assert pulls_in(analysis_after(version)) == 30


def test_an_error_that_passes_without_a_change_to_the_file_is_not_kept(story, db):
    story.save()
    hold = "import duckdb, sys; con = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, db], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as client:
        client.stdout.readline()
        with pytest.raises(SpeedstatsError, match="open for writing"):
            newest()[1].result()
    assert pulls_in(newest()) == 30
