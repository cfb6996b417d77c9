import tomllib
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from ingest.model import PullRequest
from ingest.settings import settings_from
from speedstats.answers.public import comparisons_table
from tests.stories import (
    ALL,
    REPO,
    TABLE_SETTINGS,
    FrameStory,
    Story,
    TableStory,
    by,
    conclusion,
    found,
    verdicts,
)


@pytest.fixture
def story():
    """Thirty quiet merges in memory, with a reference."""
    return Story().quiet(30)


def test_a_slowdown_of_several_benchmarks_is_a_regression_of_just_those(story):
    pr = story.run(story.open(), by(6, 16, 8))
    history = story.history()
    assert verdicts(history, pr) == {
        16: "regressed",
        8: "regressed",
        4: "unchanged",
        2: "unchanged",
        1: "unchanged",
    }
    row = comparisons_table(history).filter(pr=pr, batch_size=16).row(0, named=True)
    assert row["baseline_ms"] == pytest.approx(140, rel=0.004)
    assert row["change_pct"] == pytest.approx(6, abs=1.2)


def test_a_speedup_is_an_improvement(story):
    pr = story.run(story.open(), by(-10))
    assert found(story.history(), pr) == {"improved"}


@pytest.mark.parametrize("percent", [5, 25])
def test_one_benchmark_once_is_suspect_and_twice_is_a_regression(story, percent):
    pr = story.run(story.run(story.open(), by(percent, 8)), by(percent, 8))
    history = story.history()
    assert [verdicts(history, pr, run)[8] for run in (1, 2)] == ["suspect", "regressed"]


def test_a_spike_is_forgotten(story):
    pr = story.run(story.run(story.open(), by(20, 8)))
    assert found(story.history(), pr) == {"unchanged"}


def test_a_busy_machine_is_not_blamed_on_the_code(story):
    pr = story.run(story.open(), busy=1.15)
    assert found(story.history(), pr) == {"environment"}


def test_a_faster_reference_is_no_news(story):
    story.times = {name: 0.7 * time for name, time in story.times.items()}
    pr = story.run(story.open())
    assert found(story.history(), pr) == {"unchanged"}


def test_after_the_machine_changes_for_good_the_baseline_follows(story):
    story.machine["A"] = 1.08
    first = story.land()
    story.quiet(4)
    clean, slow = story.run(story.open()), story.run(story.open(), by(5))
    history = story.history()
    assert [found(history, pr) for pr in (first, clean, slow)] == [
        {"environment"},
        {"unchanged"},
        {"regressed"},
    ]


def test_a_busy_last_run_does_not_keep_the_baseline_from_following_a_step(story):
    story.land(busy=1.25)
    story.machine["A"] = 1.08
    story.quiet(5)
    pr = story.run(story.open())
    assert found(story.history(), pr) == {"unchanged"}


def test_another_runner_has_no_baseline_until_it_has_its_own(story):
    story.machine["B"] = 1.3
    first = story.run(story.open(), runner="B")
    story.quiet(15, runner="B")
    later = story.run(story.open(), runner="B")
    history = story.history()
    assert (found(history, first), found(history, later)) == ({"no_baseline"}, {"unchanged"})


def test_a_step_seen_on_one_runner_is_not_blamed_on_the_next_run_of_another(story):
    story.quiet(15, runner="B")
    story.land(by(10))
    story.quiet(2)
    pr = story.run(story.open(), runner="B")
    assert found(story.history(), pr) == {"unchanged"}


def test_a_stale_branch_may_show_an_older_level_but_a_new_branch_may_not(story):
    stale, old_level = story.open(), story.level
    story.land(by(-12))
    story.quiet(5).wait(10)
    story.run(stale, level=old_level)
    fresh = story.run(story.open(), level=old_level)
    history = story.history()
    assert (found(history, stale), found(history, fresh)) == ({"unchanged"}, {"regressed"})


def test_a_slow_pr_never_becomes_its_own_baseline(story):
    slow = story.open()
    for _ in range(8):
        story.run(slow, by(8))
    following = story.run(story.open())
    history = story.history()
    assert (found(history, slow), found(history, following)) == ({"regressed"}, {"unchanged"})


def test_nor_when_its_run_is_posted_after_its_merge(story):
    pr = story.land(by(8))
    story.quiet(3).run(pr)
    assert found(story.history(), pr) == {"regressed"}


def test_the_pr_after_a_merged_regression_inherits_it(story):
    story.land(by(8, 16))
    pr = story.run(story.run(story.open()))
    assert found(story.history(), pr) == {"unchanged"}


def test_a_merge_into_another_branch_is_not_on_the_main_line(story):
    for _ in range(6):
        story.merge(story.run(story.open(), by(10)), base_branch="release")
    pr = story.run(story.open(), by(10))
    assert found(story.history(), pr) == {"regressed"}


def test_too_little_history_is_no_baseline():
    story = Story().quiet(3)
    pr = story.run(story.open())
    assert found(story.history(), pr) == {"no_baseline"}


def test_a_benchmark_that_was_away_is_not_blamed_for_what_happened_meanwhile(story):
    story.land(by(10, 2, 1), only=(16, 8, 4))
    story.quiet(30, only=(16, 8, 4))
    back = story.land()
    after = story.quiet(2).run(story.open())
    history = story.history()
    assert verdicts(history, back) == dict.fromkeys(ALL, "unchanged") | {2: "no_baseline", 1: "no_baseline"}
    assert found(history, after) == {"unchanged"}


def test_without_noise_a_change_must_still_be_large_enough_to_matter():
    story = Story(noise=0).quiet(20)
    same, tiny, real = (story.run(story.open(), by(percent)) for percent in (0, 0.5, 2))
    history = story.history()
    assert [found(history, pr) for pr in (same, tiny, real)] == [{"unchanged"}, {"unchanged"}, {"regressed"}]


def test_among_hundreds_of_young_benchmarks_none_is_quiet_by_luck(db):
    story = TableStory(db, 500).quiet(20)
    pr = story.run(story.run(story.open(), change := by(25, "case_3", "case_4")), change)
    rows = story.history(settings_from(tomllib.loads(TABLE_SETTINGS))).measurements
    flagged = rows.filter(verdict="regressed").select("pr", "run", "benchmark")
    assert flagged.rows() == [(pr, 2, "case_3"), (pr, 2, "case_4")]
    assert rows.filter(pl.col("pr") != pr, verdict="suspect")["pr"].n_unique() <= 5


def test_repeats_in_a_run_share_its_verdict_and_are_each_kept(db):
    story = Story(db).quiet(10)
    pr = story.open()
    story.say(pr, story.body([(16, ms, 168) for ms in (139.8, 140.1, 190)], "A"))
    rows = comparisons_table(story.history()).filter(pr=pr)
    assert rows.select("subject_ms", "verdict").rows() == [
        (139.8, "unchanged"),
        (140.1, "unchanged"),
        (190, "unchanged"),
    ]


def test_with_no_facts_earlier_runs_are_the_baseline(db):
    story = Story(db).quiet(10)
    pr = story.run(story.open(), by(10))
    story.pulls = {}
    story.comments = [replace(comment, posted_at=None, updated_at=None) for comment in story.comments]
    assert found(story.history(), pr) == {"regressed"}


def test_a_baseline_of_more_than_half_a_year_ago_is_none(story):
    story.now += timedelta(days=200)
    pr = story.run(story.open(), by(10))
    assert found(story.history(), pr) == {"no_baseline"}


@pytest.mark.parametrize(
    ("pr", "run", "where", "expected"),
    [
        (6444, 2, {"mode": "single", "batch_size": 16}, {"regressed"}),
        (6444, 2, {"mode": "ddp"}, {"no_baseline"}),  # 6084's DDP ran as one process
        (9277, 2, {}, {"no_baseline"}),
        (9277, 7, {"batch_size": 16}, {"suspect"}),
        (9277, 8, {}, {"unchanged"}),
        (9277, 13, {"mode": "ddp", "batch_size": 4}, {"regressed"}),
        (9277, 13, {"mode": "ddp", "batch_size": 1}, {"improved"}),
    ],
)
def test_the_real_sample(sample, pr, run, where, expected):
    assert set(comparisons_table(sample).filter(pr=pr, run=run, **where)["verdict"]) == expected


def test_with_no_merge_known_a_slow_run_does_not_clear_its_own_pr():
    story = FrameStory().quiet(20)
    slow = story.open()
    for _ in range(6):
        story.run(slow, by(10, "a", "b"))
    story.pulls = {pr: PullRequest(repo=REPO, pr=pr, base_branch="main") for pr in story.pulls}
    assert conclusion(story.history(), slow) == "slower"


def test_an_undated_pr_is_judged_where_its_number_puts_it_and_is_not_taken_for_a_merge():
    story = FrameStory().quiet(10)
    undated = story.land()
    story.land(by(30, "a", "b"))
    story.quiet(10).pulls[undated] = PullRequest(repo=REPO, pr=undated, base_branch="main")
    story.runs[10]["posted_at"] = None
    history = story.history()
    assert conclusion(history, undated) == "unchanged"
    assert undated not in history.merges["pr"]


def test_repeats_are_folded_into_the_one_figure_that_is_judged():
    story = FrameStory().quiet(20)
    pr = story.run(story.open(), by(5, "a"))
    story.figures += [story.figures[-6] | {"value": value} for value in (105.0, 70.0)]
    rows = story.history().measurements.filter(pr=pr, benchmark="a")
    assert rows.select("change_pct", "verdict").rows() == [(pytest.approx(5, abs=1), "suspect")]
