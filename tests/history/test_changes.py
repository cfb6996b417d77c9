import polars as pl
import pytest

from ingest.model import PullRequest
from speedstats.history.frames import pr_patch
from tests.stories import REPO, FrameStory, Story, by, changes, conclusion


@pytest.fixture
def story():
    """Thirty quiet merges in memory, with a reference."""
    return Story().quiet(30)


def test_steps_of_several_benchmarks_are_one_change_with_its_culprit(story):
    culprit = story.land(by(7, 16, 8, 4))
    history = story.quiet(20).history()
    assert changes(history) == [(culprit, "regression")]
    assert history.changes["candidates"].to_list() == [[pr_patch(culprit)]] * 3
    assert history.changes["change_pct"].to_list() == pytest.approx([7] * 3, abs=0.6)
    assert history.changes["recovered_by"].null_count() == 3


def test_a_merge_without_a_run_stays_a_candidate(story):
    unmeasured = story.merge(story.open())
    first_seen = story.land(by(7))
    assert story.quiet(10).history().changes["candidates"][0].to_list() == [
        pr_patch(first_seen),
        pr_patch(unmeasured),
    ]


def test_it_is_the_culprit_if_other_branches_showed_the_step_before_the_next_merge(story):
    unmeasured = story.merge(story.open(), by(7))
    other = story.run(story.open())
    story.land()
    story.merge(story.run(other))
    assert changes(story.quiet(10).history()) == [(unmeasured, "regression")]


def test_an_old_pr_merged_after_a_step_is_not_blamed(story):
    old = story.run(story.open())
    culprit = story.land(by(7))
    story.quiet(2).merge(story.run(old))
    assert changes(story.quiet(10).history()) == [(culprit, "regression")]


def test_a_culprit_that_ran_on_the_other_runner_is_named(story):
    story.machine["B"] = 1.2
    for _ in range(2):
        for _ in range(6):
            story.quiet(3).land(runner="B")
        culprit = story.land(by(7), runner="B")
    assert changes(story.history())[0] == (culprit - 25, "regression")


def test_a_change_of_the_machine_is_told_from_one_of_the_code(story):
    story.machine["A"] = 1.08
    assert [kind for _, kind in changes(story.quiet(20).history())] == ["environment"]


def test_a_recovery_names_its_pr_and_a_partial_one_does_not_count(story):
    culprit = story.land(by(20))
    partly = story.quiet(10).land(by(-4))
    fully = story.quiet(10).land(by(-13))
    history = story.quiet(10).history()
    assert changes(history) == [(culprit, "regression"), (partly, "improvement"), (fully, "improvement")]
    assert set(history.changes.filter(pr=culprit)["recovered_by"]) == {pr_patch(fully)}


def test_one_pr_can_bring_a_regression_and_an_improvement(story):
    pr = story.land(by(9, 16, 8) | by(-9, 1))
    assert sorted(changes(story.quiet(10).history())) == [(pr, "improvement"), (pr, "regression")]


def test_spikes_busy_runs_and_slow_branches_are_no_changes(story):
    story.merge(story.run(story.open(), by(30, 16)))
    story.quiet(5).land(busy=1.2)
    story.run(story.open(), by(10))
    assert changes(story.quiet(10).history()) == []


def test_a_step_while_a_benchmark_was_away_has_every_merge_as_a_candidate(story):
    story.quiet(10, only=(16,)).land(by(10, 2, 1), only=(16,))
    change = story.quiet(10, only=(16,)).quiet(10).history().changes.row(0, named=True)
    assert len(change["candidates"]) == 22
    assert change["chance"] < 0.1


def test_two_steps_are_not_blamed_on_one_merge_because_one_came_in_an_outage():
    story = FrameStory().quiet(30)
    first = story.land(by(10, "a", "b"), only="abcd")
    hidden = story.quiet(8, only="abcd").land(by(25, "e", "f"), only="abcd")
    rows = story.quiet(5, only="abcd").quiet(15).history().changes
    assert rows.filter(pl.col("benchmark") < "e")["candidates"].to_list() == [[pr_patch(first)]] * 2
    assert rows["benchmark"].sort().to_list() == ["a", "b", "e", "f"]
    assert pr_patch(hidden) in rows.filter(benchmark="e")["candidates"][0]
    assert rows.filter(benchmark="e")["chance"].item() < 0.2


def test_an_old_branch_that_fixes_a_part_is_faster_and_recovers_only_that_part():
    story = FrameStory("abcdefgh").quiet(30)
    culprit = story.land(by(5, *"abc") | by(40, *"de"))
    fix, fixes = story.quiet(15).open(), by(-4.76, *"abc")
    story.merge(story.run(story.run(fix, fixes), fixes), fixes)
    history = story.quiet(15).history()
    assert conclusion(history, fix) == "faster"
    assert dict(history.changes.filter(pr=culprit).select("benchmark", "recovered_by").rows()) == (
        dict.fromkeys("abc", pr_patch(fix)) | dict.fromkeys("de")
    )


def test_a_revert_recovers_the_pr_that_it_names_though_a_later_one_is_as_large():
    story = FrameStory().quiet(30)
    first = story.land(by(10, "a", "b"))
    second = story.quiet(10).land(by(10, "a", "b"))
    revert = story.quiet(10).land(by(-9.1, "a", "b"), title=f"Revert #{first}")
    rows = story.quiet(10).history().changes.filter(benchmark="a", kind="regression")
    assert rows.select("pr", "recovered_by").rows() == [(first, pr_patch(revert)), (second, None)]


def test_with_no_facts_a_step_is_found_in_the_order_of_numbers_and_that_is_a_guess():
    story = FrameStory().quiet(19)
    culprit = story.land(by(25, *"abcdef"))
    story.quiet(10)
    story.pulls = {pr: PullRequest(repo=REPO, pr=pr, base_branch="main") for pr in story.pulls}
    story.runs = [run | {"posted_at": None} for run in story.runs]
    history = story.history()
    assert changes(history) == [(culprit, "regression")]
    assert history.merges["guessed"].all()
