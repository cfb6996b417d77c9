"""What anyone would conclude from the plain figures is reported, and what only looks like it is not."""

import numpy as np
import pytest

from speedstats.stats import tuning
from tests.stories import FrameStory, by, conclusion, flagged

LOTTERY = (0.85, 0.9, 1, 1.05, 1.15, 1.25)


def names(count):
    return [f"b{index:03}" for index in range(count)]


def commits(story, count, **job):
    return [story.commit(**job) for _ in range(count)]


def pull(story, *changes, **job):
    """An open pull request with a run for each change."""
    pr = story.open()
    for change in changes:
        story.run(pr, change, **job)
    return pr


def conclusions(story, *pulls):
    history = story.history()
    return [conclusion(history, pr) for pr in pulls]


def found(history):
    return set(history.changes.select("commit", "benchmark").rows())


@pytest.mark.parametrize("width", [1, 2, 8, 300])
def test_far_slower_fails_in_one_run_for_one_benchmark_or_all(width):
    story = FrameStory(names(width), noise=0.01)
    commits(story, 60)
    pulls = [pull(story, {"b000": factor}) for factor in (1.6, 10, 1000)] + [pull(story, (), busy=2)]
    clean = pull(story, ())
    history = story.history()
    assert [flagged(history, pr) for pr in pulls] == [["b000"]] * 3 + [names(width)]
    assert flagged(history, clean) == []


@pytest.mark.parametrize("count", [1, 3])
def test_from_the_first_commit_on_only_what_is_beyond_doubt_fails(count):
    story = FrameStory(noise=0.01)
    commits(story, count)
    assert conclusions(story, pull(story, {"a": 10}), pull(story, {"a": 1.5})) == ["slower", "cannot tell"]


def test_spikes_excuse_no_more_than_their_own_size():
    story = FrameStory(noise=0.01)
    for index in range(80):
        story.commit(level=story.level | {"c": story.level["c"] * (3 if index % 14 == 5 else 1)})
    once, twice, beyond = pull(story, {"c": 3}), pull(story, {"c": 3}, {"c": 3}), pull(story, {"c": 40})
    history = story.history()
    assert [flagged(history, pr) for pr in (once, twice, beyond)] == [[], ["c"], ["c"]]


def test_slow_machines_excuse_no_more_than_they_have_done():
    story = FrameStory(noise=0.01)
    for index in range(80):
        story.commit(busy=2 if index % 8 == 3 else 1)
    usual, beyond = conclusions(story, pull(story, (), busy=2), pull(story, (), busy=6))
    assert (usual != "slower", beyond) == (True, "slower")


def test_a_new_runner_is_judged_loosely_against_the_nearest():
    story = FrameStory()
    commits(story, 20, runner="old")
    far, near = (pull(story, (), runner="new", busy=busy) for busy in (3, 1.3))
    history = story.history()
    assert [conclusion(history, pr) for pr in (far, near)] == ["slower", "cannot tell"]
    assert set(history.measurements.filter(pr=far)["against"]) == {"nearest"}


def test_the_slowdown_that_one_run_is_said_to_detect_is_the_one_that_fails():
    story = FrameStory(noise=0.01)
    commits(story, 60)
    one_run, two_runs = story.history().benchmarks.select("one_run_pct", "two_runs_pct").row(0)
    over, under = pull(story, by(one_run + 5, "a")), pull(story, by(one_run - 5, "a"))
    twice = pull(story, *[by(1.5 * two_runs, "a")] * 2)
    assert conclusions(story, over, under, twice) == ["slower", "run again", "slower"]


def test_spikes_in_three_different_neighbours_are_no_slowdown():
    story = FrameStory(noise=0.01).quiet(30)
    pr = pull(story, *(by(40, name) for name in "abc"))
    assert flagged(story.history(), pr) == []


def test_a_spike_among_the_first_runs_makes_nothing_look_faster():
    story = FrameStory("a", noise=0)
    for time in (86, 163, 86, 88):
        story.commit(level={"a": time})
    pr = story.open()
    for time in (87, 85):
        story.run(pr, level={"a": time})
    assert conclusions(story, pr) == ["unchanged"]


def test_a_steady_bias_against_the_base_is_learned_as_a_bias():
    story, bias = FrameStory(base=True, noise=0.01), by(25, "a", "b")
    for _ in range(40):
        story.merge(story.run(story.open(), bias))
    clean, slow = pull(story, bias, bias), pull(story, *[by(62.5, "a", "b")] * 2)
    assert conclusions(story, clean, slow) == ["unchanged", "slower"]


def test_a_step_in_the_first_week_is_found_however_long_the_history():
    story = FrameStory(names(24), noise=0.01, machines=LOTTERY)
    slower = dict(zip(names(24)[2:], np.geomspace(2, 400, 22), strict=True))
    commits(story, 6)
    culprit = story.commit(slower)
    commits(story, tuning.BLOCK + 60)
    history = story.history()
    assert found(history) == {(culprit, name) for name in slower}
    assert history.drifts.is_empty()


def test_a_step_early_in_a_late_benchmarks_life_is_found():
    story = FrameStory(noise=0.01, machines=LOTTERY)
    commits(story, 60, only="abcde")
    commits(story, 4)
    culprit = story.commit({"f": 0.45})
    commits(story, 40)
    assert found(story.history()) == {(culprit, "f")}


@pytest.mark.parametrize("offset", [-1, 0, 1])
def test_a_step_at_the_edge_of_a_block_is_found_once(offset):
    story = FrameStory("ab")
    commits(story, tuning.BLOCK + offset)
    culprit = story.commit(by(10, "a"))
    commits(story, 60)
    assert story.history().changes["commit"].to_list() == [culprit]


def test_a_step_of_many_benchmarks_three_commits_ago_is_found():
    story = FrameStory(names(400), noise=0.01)
    commits(story, 40)
    culprit = story.commit(by(20, *names(30)))
    commits(story, 2)
    changes = found(story.history())
    assert changes <= {(culprit, name) for name in names(30)} and len(changes) > 24


def test_a_replaced_fleet_is_one_finding_even_with_stand_ins_between():
    story = FrameStory(names(60), noise=0.01, machines=(1, 1, 1, 0.8))
    commits(story, 80)
    story.machines = (1,)
    commits(story, 6, busy=0.45)
    first = story.commit(dict(zip(names(60), np.geomspace(1.1, 2, 60), strict=True)))
    commits(story, 30)
    history = story.history()
    assert history.changes.select("commit", "like_machine").unique().rows() == [(first, True)]
    assert history.drifts.is_empty()


def test_a_step_between_runs_of_one_commit_is_the_environments():
    story = FrameStory()
    *_, nightly = commits(story, 20)
    for night in range(12):
        story._job(
            {"pr": None, "commit": nightly, "run": 2 + night, "on_branch": True}, {}, busy=1 + (night > 5)
        )
    commits(story, 20, busy=2)
    assert set(story.history().changes["kind"]) == {"environment"}


def test_noise_alone_yields_nothing_in_a_wide_suite():
    story = FrameStory(names(300), noise=0.017, machines=(0.99, 1, 1.01))
    commits(story, 120)
    history = story.history()
    assert history.changes.is_empty() and history.drifts.is_empty()
    assert history.measurements.filter(verdict="regressed").is_empty()


def test_a_run_after_a_long_pause_has_no_level_until_others_follow():
    story = FrameStory("a")
    commits(story, 30)
    story.wait(400)
    story.commit(busy=1.5)
    assert story.history().measurements["level"].tail(2).to_list() == [pytest.approx(100, abs=1), None]
    commits(story, 3, busy=1.5)
    assert story.history().measurements["level"][-1] == pytest.approx(150, abs=2)


def test_new_machines_are_never_part_of_a_drift():
    story = FrameStory(names(12), noise=0.01)
    moved = by(40, *names(12)[1:8]) | by(-20, *names(12)[8:])
    for index in range(120):
        story.commit({60: moved | by(2.2, "b000"), 35: by(2.2, "b000"), 85: by(2.2, "b000")}.get(index, ()))
    history = story.history()
    assert history.drifts.is_empty() and history.changes.filter(merge=60).height >= 11


def test_benchmarks_that_are_not_neighbours_are_all_named():
    story = FrameStory(names(12), noise=0.01, machines=LOTTERY).quiet(40)
    pr = pull(story, *[by(15, "b001", "b005", "b010")] * 2)
    assert flagged(story.history(), pr) == ["b001", "b005", "b010"]


def test_a_streak_of_slow_machines_hides_no_large_step():
    story = FrameStory(noise=0.01, machines=(0.9, 1, 1.1))
    commits(story, 80)
    commits(story, 8, busy=1.3)
    culprit = story.commit(by(20, "a"))
    commits(story, 80)
    assert (culprit, "a") in found(story.history())


def test_a_step_between_two_bases_with_no_merge_between_is_still_the_codes():
    story = FrameStory(base=True, noise=0.01).quiet(40)
    stale = dict(story.level)
    story.merge(story.open(), by(30, "a", "b"))
    for level in (stale, None):
        for _ in range(4):
            story.run(story.open(), level=level)
    changes = story.quiet(30).history().changes
    assert set(changes.select("benchmark", "kind").rows()) == {("a", "regression"), ("b", "regression")}


def test_a_doubling_is_found_among_figures_with_several_modes():
    story = FrameStory("a", noise=0.01, machines=(1, 1, 1, 0.55, 1.9))
    commits(story, 30)
    story.commit({"a": 2.1})
    commits(story, 60)
    (change,) = story.history().changes.iter_rows(named=True)
    assert abs(change["merge"] - 30) <= 2 and change["change_pct"] == pytest.approx(110, abs=10)
