import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingest.store.writer import writing
from speedstats import SpeedstatsError
from speedstats.history.frames import pr_patch
from speedstats.history.notes import Note, read_notes, save_note
from tests.stories import HOSTILE, REPO


@pytest.fixture
def file(story):
    return story.save().db.with_name("test.duckdb.notes.json")


def test_a_note_is_saved_during_ingestion_and_survives_it(cli, story, file, db, tmp_path):
    with writing(db, None):
        save_note(db, REPO, "#101", "investigating", HOSTILE)
    (tmp_path / "speedstats.toml").write_text('runner_aliases = { A = "B" }')
    story.quiet(1).save()
    cli("note", "--pr", 101, "--status", "expected")
    (row,) = json.loads(cli("export", "notes", "--format", "json").stdout)
    assert (row["repo"], row["pr"], row["status"], row["note"]) == (REPO, 101, "expected", HOSTILE)


def test_notes_saved_at_once_are_all_kept(file, db):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda pr: save_note(db, REPO, pr_patch(pr), "fixed", ""), range(16)))
    assert set(read_notes(db, REPO)) == set(map(pr_patch, range(16)))


def test_a_file_of_format_1_opens(file, db):
    entry = {
        "repo": REPO,
        "pr": 7,
        "status": "not real",
        "note": "多卡",
        "saved_at": "2024-05-06T07:08:09+00:00",
    }
    file.write_text(json.dumps({"format_version": 1, "entries": {f"{REPO}#7": entry}}))
    assert read_notes(db, REPO) == {"#7": Note("#7", "not real", "多卡", entry["saved_at"])}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{cut", "damaged"),
        ("[]", "damaged"),
        ('{"format_version": 1, "entries": {"a": {"repo": 1}}}', "damaged"),
        ('{"format_version": 2, "entries": {}}', "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_left_untouched(file, db, content, message):
    file.write_text(content)
    with pytest.raises(SpeedstatsError, match=message):
        save_note(db, REPO, "#1", "fixed", "")
    assert file.read_text() == content


def test_notes_on_the_sample_stay_with_the_sample(story, db):
    save_note(db, REPO, "#101", "expected", "")
    assert list(read_notes(db, REPO)) == ["#101"]
    assert read_notes(story.save().db, REPO) == {}
