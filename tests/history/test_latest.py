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


def test_viewers_are_told_the_progress_and_share_one_analysis_until_the_data_changes(story, monkeypatch):
    monkeypatch.setattr(latest, "_PROGRESS_EVERY_S", 0.002)
    story.save()
    stages = set()
    first = newest(lambda stage, _: stages.add(stage))
    assert {"Reading the history", "Finding changes"} <= stages
    assert newest()[1] is first[1]
    assert not is_updating()
    story.quiet(2).save()
    assert is_updating()
    assert (pulls_in(first), pulls_in(analysis_after(first[0]))) == (30, 32)
    assert not is_updating()


def test_an_error_is_not_kept_once_the_file_is_replaced_or_another_program_lets_go_of_it(story, db):
    db.write_bytes(b"not a database")
    with pytest.raises(SpeedstatsError, match="corrupt"):
        newest()[1].result()
    db.unlink()
    story.save()
    hold = "import duckdb, sys; con = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, db], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as client:
        client.stdout.readline()
        with pytest.raises(SpeedstatsError, match="open for writing"):
            newest()[1].result()
    assert pulls_in(newest()) == 30
