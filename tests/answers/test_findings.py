"""Findings: their order, their groups, their commits and their words."""

import shlex
from dataclasses import fields
from datetime import timedelta

import polars as pl
import pytest

from speedstats.answers.findings import findings, open_findings, rows_of, set_status, tally
from speedstats.answers.selection import Selection
from speedstats.answers.summary import summarise
from speedstats.history.frames import History, pr_patch
from speedstats.history.notes import Note, read_notes
from speedstats.outputs.digest import news
from tests.stories import TIMES, FrameStory, Story, by


@pytest.fixture
def story():
    return Story().quiet(30)


def with_frames(history, **frames):
    """Copy a history, with some frames in place of those that the analysis would give."""
    own = {field.name: frames.get(field.name, getattr(history, field.name)) for field in fields(history)}
    return type("Told", (History,), frames)(**own)


def test_open_findings_are_ranked_by_what_they_still_cost(story):
    fixed = story.land(by(60, 16, 8))
    fix = story.quiet(12).land(by(100 / 1.6 - 100, 16, 8))
    wide = story.quiet(12).land(by(6))
    narrow = story.quiet(12).land(by(20, 1))
    story.quiet(12)
    accepted = story.run(story.run(story.open(), by(20)), by(20))
    history = story.history()
    found = findings(history, {pr_patch(accepted): Note(pr_patch(accepted), "expected")})
    assert [f.pr for f in found if f.is_open] == [wide, narrow]
    assert {f.pr for f in found if not f.is_open} == {fixed, fix, accepted}
    assert tally(history, found) == "2 open regressions on the default branch."
    assert tally(history, findings(history, {})).endswith("2 on the default branch and 1 in pull requests.")
    assert "and all 4 other benchmarks moved with it" in found[0].paragraph
    assert f"Fixed by #{fix}." in next(f for f in found if f.pr == fixed).paragraph
    assert {f.pr for f in findings(history, {}, Selection(batch_sizes=[4]))} == {wide, accepted}


def test_open_is_open_in_any_period(story):
    pr = story.land(by(20))
    story.quiet(12).wait(60)
    history, lately = story.quiet(12).history(), Selection(since=(story.now - timedelta(days=9)).date())
    assert findings(history, {}, lately) == []
    assert [f.pr for f in open_findings(history, {}, lately)] == [pr]


def test_a_slowdown_that_later_commits_do_not_show_is_closed(story):
    pr = story.merge(story.run(story.run(story.open(), by(10)), by(10)))
    history = story.quiet(12).history()
    (finding,) = findings(history, {})
    assert (finding.pr, finding.is_open) == (pr, False)
    assert "Later commits do not show it" in finding.paragraph


def test_a_partly_fixed_regression_stays_open_with_the_figure_that_lasts(story):
    pr = story.land(by(40, 16, 8, 4) | by(10, 2, 1))
    fix = story.quiet(15).land(by(100 / 1.4 - 100, 16, 8, 4))
    history = story.quiet(12).history()
    finding = findings(history, {})[0]
    assert (finding.pr, finding.is_open, finding.change_pct) == (pr, True, pytest.approx(10, abs=1))
    assert f"Not fixed in 2 of the 5 benchmarks that got worse; #{fix} fixed others." in finding.paragraph
    assert not open_findings(history, {}, Selection(batch_sizes=[16]))


def test_a_quicker_runner_does_not_fix_a_regression(story):
    pr = story.land(by(20, 16, 8))
    story.quiet(20).machine["A"] = 0.7
    history = story.quiet(20).history()
    found = findings(history, {})
    assert [(f.label, f.is_open) for f in found] == [("Regression", True), ("Runner change", False)]
    assert (found[0].pr, len(found[1].benchmarks)) == (pr, 5)


def test_a_regression_of_a_benchmark_that_no_longer_runs_is_closed(story):
    story.land(by(30, 16))
    story.quiet(12).wait(200)
    history = story.quiet(5, only=(8, 4)).history()
    (finding,) = findings(history, {})
    assert not finding.is_open
    assert "no longer measured" in finding.paragraph


def test_all_that_moves_at_once_is_one_finding_whichever_way_it_goes():
    story = FrameStory("abcdefghij")
    for number in range(60):
        story.commit(by(40, *"abcdefgh") | by(-30, *"ij") if number == 30 else {})
    history = story.history()
    history = with_frames(history, changes=history.changes.with_columns(like_machine=True))
    (finding,) = findings(history, {})
    assert (len(finding.benchmarks), len(finding.lasting)) == (10, 8)
    assert finding.paragraph.endswith("the runner may have changed. Not fixed.")


def test_several_candidates_give_a_range_its_diff_and_the_line_that_bisects_it():
    name = "parse it's $HOME"
    story = FrameStory([name, "b"])
    good = [story.commit() for _ in range(30)][-1]
    story.commit(by(50, name), measured=False)
    story.commit(measured=False)
    bad, *_ = [story.commit() for _ in range(15)]
    history = story.history()
    urls = history.patches.with_columns(url="https://example.org/a/b/commit/" + pl.col("commit"))
    history = with_frames(history, patches=urls)
    (finding,) = findings(history, {})
    assert shlex.split(finding.bisect_line) == [
        *("speedstats", "bisect", good[:12], bad[:12], "--benchmark", name, "--", "YOUR_COMMAND")
    ]
    assert finding.diff[1] == f"https://example.org/a/b/compare/{good}...{bad}"


@pytest.mark.parametrize("contiguous", [True, False])
def test_a_culprit_is_only_first_seen_where_commits_may_have_been_skipped(contiguous):
    story = FrameStory()
    for number in range(45):
        story.commit(by(50, "a") if number == 30 else {})
    history = story.history()
    history = with_frames(history, merges=history.merges.with_columns(contiguous=contiguous))
    (finding,) = findings(history, {})
    assert finding.paragraph.startswith("commit" if contiguous else "first seen at commit")
    assert (finding.bisect_line is None) == contiguous


def test_a_slowdown_of_years_ago_is_history(sample):
    found = findings(sample, {})
    assert [finding.pr for finding in found if finding.is_open] == [9277]
    assert "never confirmed" in next(finding for finding in found if finding.pr == 6444).outcome


def test_a_history_too_short_to_confirm_anything_gives_no_all_clear(sample):
    assert tally(sample, findings(sample, {})) == "1 open regression in just-merged code."
    assert "too few commits" in tally(sample, [])


def test_each_drift_has_a_status_of_its_own_that_follows_it(story, db):
    history = story.history()
    rows = [
        {"first_merge": first, "last_merge": last, "kind": "regression", "runner": "A"}
        | {"benchmark": f"net, batch {batch}", "before": TIMES[batch] / 1.2, "after": TIMES[batch]}
        | {"first_at": history.merges["merged_at"][first], "last_at": history.merges["merged_at"][last]}
        | {"change_pct": 20.0}
        for batch, first, last in ((16, 2, 20), (8, 2, 20), (1, 3, 19))
    ]

    def drifting(later):
        drifts = pl.DataFrame(rows, history.drifts.schema)
        return with_frames(history, drifts=drifts.with_columns(pl.col("first_merge", "last_merge") + later))

    def statuses(later):
        found = findings(drifting(later), read_notes(db, history.source))
        return {len(finding.benchmarks): finding for finding in found}

    wide, narrow = statuses(0)[2], statuses(0)[1]
    assert (wide.label, wide.blames, len(rows_of(wide))) == ("Gradual regression", False, 2)
    assert wide.key != narrow.key
    set_status(db, drifting(0), narrow.key, "not real", "")
    assert (statuses(3)[2].is_open, statuses(3)[1].is_open) == (True, False)
    set_status(db, drifting(3), statuses(3)[1].key, "new", "")
    assert (statuses(3)[1].is_open, len(read_notes(db, history.source))) == (True, 1)
    sent, again = (news(drifting(later), {}, history.runs["sorted_at"][0], None)[0] for later in (0, 3))
    assert sent.keys[0] in again.keys


def test_one_run_after_a_long_pause_closes_no_regression():
    story = FrameStory().quiet(30)
    culprit = story.land(by(30, "a", "b"))
    story.quiet(30).wait(400)
    story.land(only="acdef")
    (finding,) = open_findings(story.history(), {}, Selection())
    assert (finding.pr, finding.lasting) == (culprit, ["a"])


def test_what_may_be_new_machines_is_no_fix_and_does_not_explain_a_slowdown():
    story = FrameStory().quiet(30)
    story.land(by(30, "a"))
    story.quiet(30).land(by(2000, "f"))
    machines = story.quiet(30).land(by(-35, *"abcde") | by(5, "f"))
    history = story.quiet(30).history()
    found = {finding.benchmark: finding for finding in findings(history, {}) if finding.pr != machines}
    assert found["a"].outcome.startswith(f"It went away with #{machines}, where the runner may have changed.")
    assert summarise(history, Selection()).runner_note == ""
    assert "change of the runner" in summarise(history, Selection(first_pr=machines - 10)).runner_note
