"""A status covers what was seen when it was set, and a note follows its finding."""

import json

import pytest

from speedstats.answers.inbox import Topic, findings
from speedstats.history.notes import Note, read_notes
from tests.stories import REPO, by


def finding_of(story, pr):
    history = story.history()
    return next(f for f in findings(history, read_notes(story.db, history.source)) if f.pr == pr)


def marked(cli, story, pr, status):
    story.save()
    cli("note", "--pr", pr, "--status", status)
    assert not finding_of(story, pr).is_open


@pytest.mark.parametrize(
    ("later", "reopens"), [(by(5, 16, 8), False), (by(60, 16, 8), True), (by(4, 16, 8) | by(20, 2, 1), True)]
)
def test_clearly_worse_reopens_what_was_expected(cli, story, later, reopens):
    pr = story.run(story.run(story.open(), by(4, 16, 8)), by(4, 16, 8))
    marked(cli, story, pr, "expected")
    story.run(story.run(pr, later), later)
    assert finding_of(story, pr).is_open == reopens
    assert ("clearly worse" in cli("report", "--pr", pr, "--check", status=3 * reopens).stdout) == reopens


def test_a_note_of_format_1_covers_the_runs_before_it(cli, story, db):
    pr = story.run(story.open(), by(8))
    entry = {"repo": REPO, "pr": pr, "status": "expected", "note": "", "saved_at": story.now.isoformat()}
    db.with_name(f"{db.name}.notes.json").write_text(
        json.dumps({"format_version": 1, "entries": {"": entry}})
    )
    for change, status in ((by(8), 0), (by(60), 3)):
        story.run(pr, change)
        story.save()
        cli("report", "--pr", pr, "--check", status=status)


def test_a_run_that_is_still_slow_reopens_what_was_fixed(cli, story):
    pr = story.run(story.open(), by(30))
    marked(cli, story, pr, "fixed")
    story.run(pr, by(30))
    assert finding_of(story, pr).is_open


def test_the_main_line_reopens_what_was_called_not_real(cli, story):
    pr = story.run(story.open(), by(10))
    marked(cli, story, pr, "not real")
    story.merge(pr, by(10))
    finding = finding_of(story.quiet(10), pr)
    assert (finding.kind, finding.is_open) == (Topic.REGRESSION, True)


def test_a_note_follows_its_finding_to_another_culprit(story):
    pr = story.land(by(10, 16, 8))
    history = story.quiet(12).history()
    seen = {"net, batch 16": 10.0, "net, batch 8": 10.0}
    for note, follows in (
        (Note(f"#{pr - 1}", "expected", seen=seen, was_culprit=True), True),
        (Note(f"#{pr - 1}", "expected", seen=seen), False),
        (Note(f"#{pr - 1}", "expected", seen={"net, batch 1": 10.0}, was_culprit=True), False),
        (Note(f"#{pr - 20}", "expected", seen=seen, was_culprit=True), False),
    ):
        (finding,) = findings(history, {note.key: note})
        assert (finding.note == note, finding.is_open) == (follows, not follows)


def test_a_note_that_is_no_text_is_refused(cli):
    assert "not UTF-8" in cli("note", "--pr", 9277, "--status", "new", "--text", "caf\udce9", status=1).stderr
