"""Where a run belongs: in time, on a branch, and in a runner's history."""

from datetime import timedelta

import polars as pl
import pytest

from speedstats.history.missing import missing_of
from tests.stories import FrameStory, by, conclusion, flagged


def committed(story, count, **job):
    return [story.commit(**job) for _ in range(count)]


def run_twice(story, change, **job):
    return story.run(story.run(story.open(), change, **job), change, **job)


@pytest.mark.parametrize("commits_are_dated", [True, False])
def test_an_undated_result_is_the_newest(commits_are_dated):
    story = FrameStory()
    early = story.open()
    committed(story, 30)
    story.run(story.run(early, by(100, "a", "b")), by(100, "a", "b"))
    for run in story.runs[-2 if commits_are_dated else 0 :]:
        run |= {"posted_at": None, "from_file": True}
    for commit in () if commits_are_dated else story.commits:
        commit["committed_at"] = None
    history = story.history()
    assert flagged(history, early) == ["a", "b"]
    assert history.runs.sort("place")["pr"].to_list() == [None] * 30 + [early] * 2


def test_a_pull_request_of_unknown_state_is_not_taken_as_merged_among_known_ones(sample):
    assert sample.merges["pr"].to_list() == [6084, 6444, 9267, 9277]


def test_after_a_year_with_no_merge_other_pull_requests_show_what_is_expected(sample):
    expected, missing = missing_of(sample, "#9267")
    assert (len(expected), len(missing)) == (13, 8)


def test_commits_keep_their_true_order_where_dates_go_backwards():
    story = FrameStory()
    commits = committed(story, 6)
    story.commits[4]["committed_at"] -= timedelta(days=9)
    assert story.history().merges["commit"].to_list() == commits


def test_unmeasured_commits_are_candidates_and_retire_nothing():
    story = FrameStory()
    committed(story, 20)
    skipped = [story.commit(by(30, "a") if index == 2 else (), measured=False) for index in range(7)]
    first_seen, *_ = committed(story, 12)
    committed(story, 60, measured=False)
    slow = run_twice(story, by(20, "b", "c"), only="abcde")
    history = story.history()
    assert history.merges["measured"].rle().struct.field("len").to_list() == [20, 7, 12, 60]
    assert sorted(history.changes["candidates"].item()) == [*skipped, first_seen]
    assert (flagged(history, slow), missing_of(history, f"#{slow}")[1]) == (["b", "c"], ["f"])
    assert history.measurements["stretch"].max() == 0


def test_pushes_to_a_release_branch_are_a_line_of_their_own():
    story = FrameStory()
    old = story.level | {"a": 150.0, "b": 160.0}
    for _ in range(15):
        story.commit()
        story.commit(branch="release", level=old)
    backport, ordinary = run_twice(story, by(10, "c", "d"), level=old), run_twice(story, ())
    story.retarget(backport, "release")
    history = story.history()
    assert (flagged(history, backport), conclusion(history, ordinary)) == (["c", "d"], "unchanged")
    assert set(history.measurements.filter(pr=backport)["against"]) == {"main line"}
    assert (len(history.merges), len(history.changes)) == (15, 0)


def test_a_history_that_names_no_runner_goes_on_as_the_first_that_is_named():
    story = FrameStory()
    committed(story, 20)
    slow = run_twice(story, by(10, "a", "b"), runner="box")
    story.run(story.open(), runner="laptop")
    history = story.history()
    assert (history.runners, flagged(history, slow)) == (["box", "laptop"], ["a", "b"])
    assert history.runs["printed_runner"].null_count() == 20


@pytest.mark.parametrize("earlier", [None, "box"])
def test_changing_host_names_are_one_pool_even_if_some_return_or_a_long_history_came_first(earlier):
    story = FrameStory()
    committed(story, 40, runner=earlier)
    for host in (1, 2, 3, 1, 4, 5, 6, 2):
        story.commit(runner=f"host-{host}")
    history = story.history()
    assert history.runs["runner"].to_list() == [earlier] * 40 + [None] * 8


def test_a_history_with_no_figures_has_empty_frames():
    story = FrameStory()
    story.run(story.open(), only="")
    for history in (FrameStory().history(), story.history()):
        frames = history.measurements, history.repeats, history.changes, history.drifts, history.benchmarks
        assert all(map(pl.DataFrame.is_empty, frames))
