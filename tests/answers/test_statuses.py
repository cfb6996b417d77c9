"""A status covers what was seen when it was set, and a note follows its finding."""

import json

from speedstats.answers.assessment import Failure, assess, failure
from speedstats.answers.findings import Topic, findings, note_of, set_status
from speedstats.history.notes import Note, read_notes
from speedstats.outputs.report import render_report
from tests.stories import REPO, Story, by


def check(history, db, pr):
    """Say why `report --check` would fail, if it would, and give the report."""
    verdict, note = assess(history, f"#{pr}"), note_of(history, read_notes(db, history.source), f"#{pr}")
    return failure(verdict, note, strict=False), render_report(verdict, note, None)


def test_what_comes_after_a_status_can_reopen_its_finding(db):
    story = Story().quiet(30)
    little = by(4, 16, 8)
    cases = [  # what it showed, its status, what it shows next, and whether that reopens it
        (little, "expected", by(5, 16, 8), False),
        (little, "expected", by(60, 16, 8), True),
        (little, "expected", little | by(20, 2, 1), True),
        (by(30), "fixed", by(30), True),
        (by(10), "not real", by(10), False),
    ]
    prs = [story.run(story.run(story.open(), first), first) for first, *_ in cases]

    def opened(history):
        return {f.pr: f.kind for f in findings(history, read_notes(db, history.source)) if f.is_open}

    history = story.history()
    for pr, (_, status, later, _) in zip(prs, cases, strict=True):
        set_status(db, history, f"#{pr}", status, "")
        story.run(story.run(pr, later), later)
    assert opened(history) == {}
    history = story.history()
    assert set(opened(history)) == {pr for pr, case in zip(prs, cases, strict=True) if case[-1]}
    (passes, _), (fails, report) = (check(history, db, pr) for pr in prs[:2])
    assert (passes, fails, "later runs show more of it" in report) == (None, Failure.WORSE_THAN_MARKED, True)
    story.merge(prs[-1], by(10))
    assert opened(story.quiet(10).history())[prs[-1]] == Topic.REGRESSION


def test_a_note_of_format_1_covers_the_runs_before_it(db):
    db.touch()
    story = Story().quiet(30)
    pr = story.run(story.open(), by(8))
    entry = {"repo": REPO, "pr": pr, "status": "expected", "note": "", "saved_at": story.now.isoformat()}
    db.with_name(f"{db.name}.notes.json").write_text(
        json.dumps({"format_version": 1, "entries": {"": entry}})
    )
    for change, why in ((by(8), None), (by(60), Failure.WORSE_THAN_MARKED)):
        story.run(pr, change)
        assert check(story.history(), db, pr)[0] == why


def test_a_note_follows_its_finding_to_another_culprit():
    story = Story().quiet(30)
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
        assert (finding.key, finding.is_open) == (f"#{pr}", not follows)
        assert note_of(history, {note.key: note}, f"#{pr}") == finding.note


def test_note_sets_each_finding_of_a_commit_by_itself_and_again(cli, story, db):
    pr = story.land(by(20, 16, 8) | by(-20, 2, 1))
    history = story.quiet(12).history()

    def marked():
        return {
            f.kind: (f.note.status, f.note.note) for f in findings(history, read_notes(db, history.source))
        }

    cli("note", "--pr", pr, "--kind", "improvement", "--status", "not real", "--text", "A cache")
    assert marked() == {"regression": ("new", ""), "improvement": ("not real", "A cache")}
    cli("report", "--pr", pr, "--check", status=3)
    cli("note", "--pr", pr, "--status", "expected")
    cli("note", "--pr", pr, "--kind", "improvement", "--status", "new")
    assert marked() == {"regression": ("expected", ""), "improvement": ("new", "A cache")}
    assert "no drift at" in cli("note", "--pr", pr, "--kind", "drift", "--status", "new", status=1).stderr


def test_a_status_can_be_set_before_the_runs_arrive(cli, story):
    story.save()
    assert "nothing of #130 is stored" in cli("note", "--pr", 130, "--status", "expected").stderr
    story.run(story.run(story.open(), by(20)), by(20))
    story.save()
    assert "Slower" in cli("report", "--pr", 130, "--check").stdout


def test_a_note_that_is_no_text_is_refused(cli):
    assert "not UTF-8" in cli("note", "--pr", 9277, "--status", "new", "--text", "caf\udce9", status=1).stderr
