"""How CI is laid out: matrices, shards, target branches, bases, and runs of commits."""

import polars as pl
import pytest

from tests.stories import FrameStory, Story, by, changes, conclusion, flagged

LOTTERY = (1, 1.02, 1.25, 1.5)


def push(story, pr, change=(), *, jobs):
    """Only the first of `jobs` feels the change."""
    for index, job in enumerate(jobs):
        story.run(pr, () if index else change, **job)
    return pr


@pytest.mark.parametrize(
    "jobs",
    [({"runner": "Linux"}, {"runner": "macOS"}), ({"only": "abc"}, {"only": "def"})],
    ids=["matrix", "shards"],
)
def test_each_job_of_a_push_decides_and_reaches_the_main_line_whichever_posts_last(jobs):
    story = FrameStory()
    story.machine["macOS"] = 1.7
    for _ in range(20):
        story.merge(push(story, story.open(), jobs=jobs))
    slow, fixed, clean = story.open(), story.open(), push(story, story.open(), jobs=jobs)
    for pr in (slow, slow, fixed, fixed):
        push(story, pr, by(30, "a", "b"), jobs=jobs)
    push(story, fixed, jobs=jobs)
    history = story.history()
    assert [conclusion(history, pr) for pr in (slow, fixed, clean)] == ["slower", "unchanged", "unchanged"]
    assert flagged(history, slow) == ["a", "b"]
    assert history.runs.filter(pl.col("merge") > 0).height == 2 * 19


def test_another_target_branch_has_its_own_baseline():
    story = FrameStory().quiet(15)
    old = story.level | {"a": 150.0, "b": 160.0}

    def backport(change=(), state="merged"):
        pr = story.run(story.run(story.open(), change, level=old), change, level=old)
        if state == "merged":
            return story.merge(pr, base_branch="release")
        story._set(pr, state="open", base_branch="release")
        return pr

    for _ in range(15):
        backport()
    clean, slow = backport(state="open"), backport(by(10, "c", "d"), state="open")
    history = story.quiet(5).history()
    assert (conclusion(history, clean), flagged(history, slow)) == ("unchanged", ["c", "d"])
    assert changes(history) == []


def test_renamed_benchmarks_stop_being_expected_and_get_a_baseline_of_their_own():
    story = FrameStory("abcdxy").quiet(20, only="abcd").quiet(40, only="abxy")
    clean, slow = story.run(story.open(), only="abxy"), story.open()
    for _ in range(2):
        story.run(slow, by(10, "x", "y"), only="abxy")
    history = story.history()
    assert (conclusion(history, clean), flagged(history, slow)) == ("unchanged", ["x", "y"])
    assert sorted(history.expectations.filter(pl.col("until") < story.now)["family"]) == ["c", "d"]
    assert changes(history) == []


def test_host_names_that_never_return_are_one_pool():
    story = FrameStory()
    for host in range(20):
        story.land(runner=f"host-{host}")
    slow = story.run(story.run(story.open(), by(50, "a", "b"), runner="x"), by(50, "a", "b"), runner="y")
    history = story.history()
    assert (history.runners, conclusion(history, slow)) == ([None], "slower")
    assert history.runs["printed_runner"].n_unique() == 22


def test_a_base_judges_the_very_first_run():
    story = FrameStory(base=True, machines=LOTTERY)
    slow = story.run(story.run(story.open(), by(40, "a", "b")), by(40, "a", "b"))
    clean = story.run(story.open(), busy=2)
    history = story.history()
    assert [conclusion(history, pr) for pr in (slow, clean)] == ["slower", "unchanged"]
    assert history.measurements["baseline"].to_list() == pytest.approx(history.measurements["base"].to_list())


def test_two_systems_of_one_comment_bear_each_other_out(db):
    story = Story(db)
    story.author = "github-actions[bot]"

    def standing_after(linux, windows):
        tables = (
            f"#### {system}\n```\n"
            "group    main                            pr\n-----    ----                            --\n"
            f"lex      1.00  100.0±1.00µs  ? ?/sec     1.30  {time}.0±1.00µs  ? ?/sec\n"
            "parse    1.00  200.0±1.00µs  ? ?/sec     1.00  200.0±1.00µs  ? ?/sec\n```\n"
            for system, time in (("Linux", linux), ("Windows", windows))
        )
        story.say(pr := story.open(), "\n".join(tables))
        return conclusion(story.history(), pr)

    assert [standing_after(130, 130), standing_after(130, 100)] == ["slower", "run again"]


def test_bases_are_points_of_the_main_line_and_clear_the_merges_that_lack_the_step():
    story = FrameStory(base=True, machines=LOTTERY).quiet(25)
    culprit = story.land(by(15, "c", "d"))
    following = story.land()
    history = story.quiet(15).history()
    assert (changes(history), conclusion(history, following)) == ([(culprit, "regression")], "unchanged")
    assert history.changes["change_pct"].to_list() == pytest.approx([15, 15], abs=1.5)


def test_a_step_of_everything_that_no_run_shows_against_its_base_is_the_machine():
    story = FrameStory(base=True).quiet(25).quiet(20, busy=1.2)
    assert [kind for _, kind in changes(story.history())] == ["environment"]


def test_a_bot_that_lists_only_changes_is_believed_and_its_silence_is_no_outage():
    story = FrameStory(base=True).quiet(5, only="", only_changes=True)
    small = story.land(by(3, "a"), only="a", only_changes=True)
    large = story.open()
    for _ in range(2):
        story.run(large, by(40, "b", "c"), only="bc", only_changes=True)
    history = story.quiet(5, only="", only_changes=True).history()
    assert [conclusion(history, pr) for pr in (small, large)] == ["run again", "slower"]
    assert history.outages.is_empty()


@pytest.mark.parametrize("names", ["a", "abcdef"])
def test_runs_of_commits_name_the_commit(names):
    story = FrameStory(names)
    commits = [story.commit(by(12, "a") if index == 25 else ()) for index in range(40)]
    history = story.history()
    assert history.changes.select("commit", "benchmark", "kind").rows() == [(commits[25], "a", "regression")]
    assert history.merges["commit"].to_list() == commits


def test_a_value_of_zero_is_steady_and_a_rise_from_it_has_no_percentage():
    story = FrameStory("abc", noise=0, metric="allocs/op", unit="allocs/op")
    story.level |= {"a": 0.0, "b": 0.0}
    for _ in range(20):
        story.commit()
    story.level["a"] = 4.0
    culprit, *_ = (story.commit() for _ in range(10))
    history = story.history()
    assert history.changes.select("commit", "benchmark", "before", "after", "change_pct").rows() == [
        (culprit, "a", 0, pytest.approx(4), None)
    ]
    assert history.measurements.filter(verdict="regressed").select("patch", "benchmark").rows() == [
        (culprit, "a")
    ]


@pytest.mark.parametrize("names", ["a", "abc"])
@pytest.mark.parametrize("runs", [1, 3, 7])
def test_a_handful_of_runs_give_no_findings_and_no_early_all_clear(names, runs):
    story = FrameStory(names)
    for _ in range(runs):
        story.commit()
    history = story.history()
    assert history.patches["conclusion"].to_list() == (["cannot tell"] * 4 + ["unchanged"] * 3)[:runs]
    assert history.changes.is_empty() and history.drifts.is_empty()
