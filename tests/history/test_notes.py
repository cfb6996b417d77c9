import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from ingest.store.columns import Source
from ingest.store.writer import writing
from speedstats import SpeedstatsError
from speedstats.history.frames import pr_patch
from speedstats.history.notes import Note, merge_notes, notes_table, read_notes, save_note, stored_notes
from tests.stories import HOSTILE, REPO, Story

SOURCE = Source(REPO, "files", None, None, None, (), "")
ENTRY = {"repo": REPO, "pr": 7, "status": "not real", "note": "多卡", "saved_at": "2024-05-06T07:08:09+00:00"}


@pytest.fixture
def file(db):
    db.touch()
    return db.with_name("test.duckdb.notes.json")


def format_1(file, *entries):
    file.write_text(json.dumps({"format_version": 1, "entries": dict(enumerate(entries))}))


def test_a_note_is_saved_during_ingestion_and_survives_it(cli, db, tmp_path):
    story = Story(db).quiet(2).save()
    with writing(db, None):
        save_note(db, SOURCE, Note("#101", "investigating", HOSTILE))
    (tmp_path / "speedstats.toml").write_text('runner_aliases = { A = "B" }')
    story.quiet(1).save()
    cli("note", "--pr", 101, "--status", "expected")
    (row,) = json.loads(cli("export", "notes", "--format", "json").stdout)
    assert (row["repo"], row["pr"], row["status"], row["note"]) == (REPO, 101, "expected", HOSTILE)


def test_notes_saved_at_once_are_all_kept(file, db):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda pr: save_note(db, SOURCE, Note(pr_patch(pr), "fixed")), range(16)))
    assert set(read_notes(db, SOURCE)) == set(map(pr_patch, range(16)))


def test_a_file_of_format_1_opens_and_stays_whole_beside_new_kinds_of_note(file, db):
    format_1(file, ENTRY, ENTRY | {"repo": "other/repo"})
    for key in ("a" * 40, "#7 drift"):
        save_note(db, SOURCE, Note(key, "expected"))
    at = datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)
    assert read_notes(db, SOURCE)["#7"] == Note("#7", "not real", "多卡", at, at)
    assert list(read_notes(db, replace(SOURCE, repo="other/repo"))) == ["#7"]
    assert notes_table(db, [SOURCE]).select("pr", "commit", "drift").rows() == [
        (7, None, None),
        (None, "a" * 40, None),
        (None, None, "#7"),
    ]


def test_notes_follow_a_rename(file, db):
    format_1(file, ENTRY, ENTRY | {"pr": 8})
    renamed = replace(SOURCE, repo="example/motor", former_names=(REPO,))
    save_note(db, renamed, Note("#8", "fixed"))
    assert notes_table(db, [renamed]).select("repo", "pr", "status").rows() == [
        ("example/motor", 7, "not real"),
        ("example/motor", 8, "fixed"),
    ]


def test_a_file_of_format_2_opens_and_becomes_format_3_with_the_next_note(file, db):
    kept = {"as_of": "2024-05-01T00:00:00Z", "seen": {"parse": 9.5}, "was_culprit": True}
    entries = {"a": ENTRY | kept, "b": ENTRY | {"pr": None, "drift": "abcdef0"}}
    file.write_text(json.dumps({"format_version": 2, "entries": entries}))
    before = read_notes(db, SOURCE)
    assert (list(before), before["#7"].seen) == (["#7", "abcdef0 drift"], {"parse": 9.5})
    saved = save_note(db, SOURCE, Note("#7 improvement", "expected"))
    assert read_notes(db, SOURCE) == before | {"#7 improvement": saved}
    assert json.loads(file.read_text())["format_version"] == 3


def test_two_writers_lose_no_text_and_one_can_rewrite_their_own(file, db):
    save_note(db, SOURCE, Note("#7", "expected", "Mine"), shown_text="")
    both = save_note(db, SOURCE, Note("#7", "fixed", "No, mine"), shown_text="")
    assert (both.status, both.note) == ("fixed", "Mine\n\nNo, mine")
    assert save_note(db, SOURCE, Note("#7", "fixed", "Agreed"), shown_text=both.note).note == "Agreed"


def test_machines_that_exchange_notes_agree_even_if_a_clock_is_behind(file, db, tmp_path):
    other, future = tmp_path / "other.duckdb", ENTRY | {"saved_at": "2999-01-01T00:00:00+00:00"}
    assert merge_notes(db, [ENTRY, future | {"note": "b"}, future | {"note": "a"}]) == 1
    assert read_notes(db, SOURCE)["#7"].note == "b"
    assert merge_notes(other, stored_notes(db)) == 1
    save_note(db, SOURCE, Note("#7", "fixed"))
    assert (merge_notes(db, stored_notes(other)), merge_notes(other, stored_notes(db))) == (0, 1)
    assert stored_notes(other) == stored_notes(db)
    with pytest.raises(SpeedstatsError, match="damaged"):
        merge_notes(db, [ENTRY | {"pr": 8}, {"repo": REPO}])
    assert list(read_notes(db, SOURCE)) == ["#7"]


@pytest.mark.parametrize(
    "edited",
    [{"pr": "7"}, {"note": None}, {"saved_at": None}, {"saved_at": "2024-05-06"}, {"note": "caf\udce9"}],
)
def test_a_file_edited_by_hand_loses_no_note(file, db, edited):
    format_1(file, ENTRY | edited, None)
    assert notes_table(db, [SOURCE]).select("pr", "status").rows() == [(7, "not real")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"{cut", "damaged"),
        (b"null", "damaged"),
        (b'{"format_version": 1, "entries": {"caf\xe9": null}}', "not UTF-8"),
        (b'{"format_version": 1, "entries": {"a": {"repo": "a/b", "pr": null}}}', "damaged at 'a'"),
        (b'{"format_version": 1, "entries": {"a": {"repo": "a/b", "pr": 1, "saved_at": "May"}}}', "at 'a'"),
        (b'{"format_version": 4, "entries": {}}', "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_left_untouched(file, db, content, message):
    file.write_bytes(content)
    with pytest.raises(SpeedstatsError, match=message):
        save_note(db, SOURCE, Note("#1", "fixed"))
    assert file.read_bytes() == content


def test_notes_on_the_sample_stay_with_the_sample(db):
    save_note(db, SOURCE, Note("#101", "expected"))
    assert list(read_notes(db, SOURCE)) == ["#101"]
    db.touch()
    assert read_notes(db, SOURCE) == {}
