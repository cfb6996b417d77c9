"""What real machines do: a new one for each job, noise that grows, rounding, creep."""

import polars as pl
import pytest

from tests.stories import FrameStory, by, changes, conclusion, flagged

NAMES = "abcdef"


def twice(story, change, **job):
    return story.run(story.run(story.open(), change, **job), change, **job)


def alarms(history):
    return history.measurements.filter(pl.col("verdict").is_in(["regressed", "suspect"]))["pr"].unique()


def test_a_slow_machine_is_no_regression_and_does_not_hide_one():
    story = FrameStory(machines=(1, 1.02, 1.25, 1.5)).quiet(40)
    unlucky = story.run(story.open(), busy=1.15)
    slow = twice(story, change := by(6, "c", "d"))
    story.merge(slow, change)
    history = story.quiet(15).history()
    assert (conclusion(history, unlucky), flagged(history, slow)) == ("unchanged", ["c", "d"])
    assert changes(history) == [(slow, "regression")]
    assert history.changes["change_pct"].to_list() == pytest.approx([6, 6], abs=1)
    assert not history.changes["like_machine"].any()


def test_a_step_of_everything_is_reported_and_said_to_look_like_a_new_machine():
    story = FrameStory(machines=(1, 1.02, 1.04)).quiet(30)
    culprit = story.land(by(30, *NAMES))
    history = story.quiet(15).history()
    assert changes(history) == [(culprit, "regression")]
    assert history.changes["like_machine"].to_list() == [True] * 6


def test_noise_that_grows_is_learned_again_soon():
    story = FrameStory().quiet(60)
    story.noise *= 8
    settled = story.quiet(30).open()
    history = story.quiet(40).history()
    assert (alarms(history) > settled).sum() <= 4
    assert history.measurements["noise_pct"].tail(6).mean() == pytest.approx(3.2, rel=0.35)
    assert changes(history) == []


def test_a_figure_is_never_surer_than_its_last_digit():
    story = FrameStory("abc", resolution=1)
    story.level = {"a": 10.45, "b": 20.4, "c": 7.0}
    story.quiet(300)
    slow = twice(story, by(45, "c"))
    history = story.history()
    assert history.measurements.filter(benchmark="a")["value"].n_unique() == 2
    assert (alarms(history).to_list(), conclusion(history, slow), changes(history)) == ([slow], "slower", [])


def test_creep_is_a_drift_with_no_culprit():
    story = FrameStory().quiet(30)
    for _ in range(80):
        story.land(by(0.2, "a", "b"))
    history = story.quiet(30).history()
    assert changes(history) == []
    assert sorted(history.drifts.select("benchmark", "kind").rows()) == [
        ("a", "regression"),
        ("b", "regression"),
    ]
    assert history.drifts["change_pct"].to_list() == pytest.approx([17.3, 17.3], abs=2.5)
    assert history.drifts.select("first_merge", "last_merge").row(0) == pytest.approx((30, 110), abs=10)


def test_a_count_that_never_varied_needs_no_second_run():
    story = FrameStory(noise=0, metric="allocs/op", unit="allocs/op").quiet(15)
    more, fewer = (story.run(story.open(), by(percent, "a")) for percent in (2, -2))
    history = story.history()
    assert (flagged(history, more), conclusion(history, fewer)) == (["a"], "faster")
