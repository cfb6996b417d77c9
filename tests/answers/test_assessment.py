"""A patch's verdict, its words and its reasons."""

import pytest

from ingest.settings import BenchmarkRule, Settings
from speedstats import SpeedstatsError
from speedstats.answers.assessment import Failure, assess, failure, headline, next_step, reasons
from speedstats.answers.findings import findings
from speedstats.answers.names import verdict_name
from speedstats.answers.two_runs import against_run, run_of
from speedstats.history.frames import pr_patch
from speedstats.outputs.report import render_report
from tests.ingest.bot_comments import CODSPEED_OLD, CODSPEED_QUIET
from tests.stories import FrameStory, Story, by

EMPTY = {"only": ()}
SLOW = {"change": by(8, 16, 8)}

STANDINGS = [
    ("unchanged", "Fine to merge.", [{}]),
    ("slower", "Fix it before merging", [{}, SLOW, SLOW]),
    ("unchanged", "Fine to merge.", [SLOW, SLOW, {}]),
    ("faster", "Fine to merge.", [{"change": by(-8)}] * 2),
    ("mixed", "Fix it before merging", [{"change": by(8, 16, 8) | by(-8, 2, 1)}] * 2),
    ("run again", "Run the benchmarks again", [{"change": by(8, 16)}]),
    ("run again", "Run the benchmarks again", [{"busy": 1.2}]),
    ("run again", "Run the benchmarks again", [{}, EMPTY]),
    ("cannot tell", "Run the benchmarks again", [EMPTY]),
    ("cannot tell", "Run the benchmarks before", []),
    ("unchanged", "Find out why", [{"only": (16, 8)}]),
    # A slowdown is not fixed by a run that cannot see it.
    ("slower", "Fix it", [SLOW, SLOW, EMPTY]),
    ("slower", "Fix it", [SLOW, SLOW, {"busy": 1.2}]),
    ("slower", "Fix it", [SLOW, SLOW, {"only": (2, 1)}]),
]


@pytest.fixture
def story():
    return Story().quiet(30)


def told(history, pr):
    return " ".join(reasons(assess(history, pr_patch(pr))))


def report(history, patch):
    return render_report(assess(history, patch), None, None)


def test_the_verdict_and_the_next_step_follow_the_latest_runs(story):
    prs = [story.open() for _ in STANDINGS]
    for pr, (*_, runs) in zip(prs, STANDINGS, strict=True):
        for options in runs:
            story.run(pr, **options)
    history = story.history()
    verdicts = [assess(history, pr_patch(pr)) for pr in prs]
    for verdict, (conclusion, step, runs) in zip(verdicts, STANDINGS, strict=True):
        assert (verdict.conclusion, next_step(verdict, None)[: len(step)]) == (conclusion, step), runs
    assert headline(verdicts[8]) == "Cannot tell: there is no result, as every run is empty."
    assert "It began at run 2." in told(history, prs[1])
    assert verdicts[-1].missing == ["net, batch 16", "net, batch 8", "net, batch 4"]


def test_the_reasons_can_be_checked(sample):
    assert headline(assess(sample, "#9277")).startswith("Slower: resnet50 DDP at batch 16 by 9.")
    for fact in (
        "in run 13: resnet50 DDP at batch 16 was 9.",
        "→ 153.2 ms)",
        "12 runs of master on GeForce GTX 1080, up to #9267",
        "3 months before this run",
        "So it was not the runner",
        "began at run 12",
    ):
        assert fact in told(sample, 9277)


def test_missing_results_are_not_good_news(sample):
    assert "8 of 13 benchmarks did not run" in headline(assess(sample, "#9267"))
    assert assess(sample, "#6444").missing == []  # 6084's inferred DDP is the same benchmark to a reader


def test_a_headline_says_that_all_moved_when_all_did(story):
    every, some = story.run(story.open(), by(200)), story.run(story.open(), by(200, 16, 8))
    history = story.history()
    assert headline(assess(history, pr_patch(every))).startswith("Slower: all 5 benchmarks, most of all")
    assert headline(assess(history, pr_patch(some))).endswith(", and 1 other benchmark.")


def test_the_second_commit_shows_its_baseline_and_its_change():
    story = FrameStory("a", noise=0)
    first, second = story.commit(), story.commit(by(10, "a"))
    assert "no earlier result" in report(story.history(), first)
    unfolded = report(story.history(), second).partition("<details>")[0]
    assert "| a | not judged | 100.0 ms | 110.0 ms | +10.0% |" in unfolded


def test_a_report_says_when_it_judged_against_the_nearest_history(story):
    pr = story.run(story.open(), by(300), runner="B")
    text = report(story.history(), pr_patch(pr))
    assert ("**Slower" in text, "Judged loosely" in text, "no history of its own" in text) == (
        True,
        True,
        True,
    )


def test_a_report_says_what_a_rule_let_pass_and_which_rule_matches_nothing(story):
    rules = (
        BenchmarkRule(match="*16", tolerate=15),
        BenchmarkRule(match="*8", ignore=True),
        BenchmarkRule(match="nothing", ignore=True),
    )
    pr = story.run(story.run(story.open(), **SLOW), **SLOW)
    history = story.history(Settings(rules=rules))
    assert failure(assess(history, pr_patch(pr)), None, strict=True) is None
    unfolded = report(history, pr_patch(pr)).partition("<details>")[0]
    for part in ("Slower, but allowed by your settings", "16 | tolerated |", "8 | ignored |", "nothing"):
        assert part in unfolded


def test_a_time_of_which_more_is_better_gets_better_or_worse():
    story = FrameStory("ab", worse=-1).quiet(30)
    up, down = (story.run(story.run(story.open(), by(pct, "a")), by(pct, "a")) for pct in (100, -50))
    history = story.history()
    for pr, word in ((up, "Better"), (down, "Worse")):
        text = report(history, pr_patch(pr)).lower()
        assert (f"**{word.lower()}: a by" in text, "faster" in text, "slower" in text) == (True, False, False)


def test_a_change_far_beyond_the_noise_is_never_called_unchanged():
    row = {"verdict": "unchanged", "noise_pct": 1.3}
    assert [verdict_name(row | {"change_pct": pct}) for pct in (-52, 3)] == ["unconfirmed", "unchanged"]


def test_an_unknown_pr_says_what_to_do(sample):
    with pytest.raises(SpeedstatsError, match="speedstats ingest"):
        assess(sample, "#1")


def test_a_run_can_be_compared_with_any_other(sample):
    compared = against_run(run_of(sample, "#9277", None), run_of(sample, "#8820", None))
    unknown = compared.rows.filter(benchmark="resnet50, batch 16").row(0, named=True)
    assert (unknown["change_pct"], unknown["verdict"]) == (pytest.approx(10.15, abs=0.05), None)
    assert compared.text.startswith("Run 13 of #9277 against run 2 of #8820.")
    assert "different runners" in against_run(run_of(sample, "#9277", 1), run_of(sample, "#9277", 2)).text
    with pytest.raises(SpeedstatsError, match="no benchmark in common"):
        against_run(run_of(sample, "#9267", None), run_of(sample, "#6084", None))


def test_a_stale_branch_is_told_of_its_baseline(story):
    stale, old_level = story.open(), story.level
    story.land(by(10))
    story.quiet(8).run(stale, level=old_level)
    usual = story.run(story.open())
    history = story.history()
    assert ["seems to lack a later change" in told(history, pr) for pr in (stale, usual)] == [True, False]


def test_a_merged_pr_shows_what_is_known_now(story):
    spike = story.merge(story.run(story.open(), by(8, 16)))
    lasting = story.quiet(12).land(by(20, 8))
    history = story.quiet(12).history()
    kept, cleared = assess(history, pr_patch(lasting)), assess(history, pr_patch(spike))
    assert (kept.conclusion, cleared.conclusion) == ("slower", "unchanged")
    assert headline(kept).startswith("Slower on the default branch: net at batch 8 by ")
    assert headline(cleared).startswith("No lasting change: the 25 commits since")
    unfolded, own_run = report(history, pr_patch(lasting)).split("<details>")
    assert ("| Before | After |" in unfolded, "Verdict" in unfolded, "Verdict" in own_run) == (
        True,
        False,
        True,
    )


def test_a_commit_at_which_the_runner_changed_is_not_said_to_be_unchanged(story):
    story.machine["A"] = 1.3
    pr = story.land()
    history = story.quiet(20).history()
    assert headline(assess(history, pr_patch(pr))).startswith("Not the code: the runner changed")
    assert [finding.direction for finding in findings(history, {})] == ["environment"]


def test_a_tolerated_change_is_shown_and_passes(story):
    pr = story.land(by(8, 16, 8))
    history = story.quiet(15).history(Settings(rules=(BenchmarkRule(match="*", tolerate=15),)))
    verdict = assess(history, pr_patch(pr))
    assert headline(verdict).startswith("Slower on the default branch, but allowed by your settings")
    assert failure(verdict, None, strict=True) is None
    assert [finding.is_open for finding in findings(history, {})] == [False]


def test_the_report_on_an_open_pr_or_the_newest_commit_reads_no_others_and_seeks_no_changes(story):
    newest = story.land(by(9))
    pr = story.run(story.run(story.open(), by(30)), by(30))
    history = story.history()
    assert all("Slower" in report(history, pr_patch(each)) for each in (pr, newest))
    assert {"measurements", "detected"}.isdisjoint([*vars(history), *vars(history.analyser)])


def test_a_bot_that_lists_only_changes_clears_a_pr_by_listing_none(db):
    story = Story(db)
    story.author = "codspeed-hq[bot]"
    slow, no_table = CODSPEED_OLD.replace("1,024.5", "2,024.5"), CODSPEED_OLD.partition("|")[0]
    tales = {
        (CODSPEED_QUIET,): None,
        (slow, slow, CODSPEED_QUIET): None,
        (CODSPEED_QUIET, slow, slow): Failure.SLOWER,
        (CODSPEED_QUIET, no_table): Failure.NO_RESULT,
    }
    for bodies in tales:
        pr = story.open()
        for body in bodies:
            story.say(pr, body)
    history = story.history()
    found = [assess(history, pr_patch(pr)) for pr in story.pulls]
    assert [failure(each, None, strict=True) for each in found] == list(tales.values())
    assert (found[1].conclusion, next_step(found[1], None)) == ("unchanged", "Fine to merge.")
    assert [finding.patch for finding in findings(history, {})] == ["#102"]


def test_a_commit_that_may_be_the_cause_says_how_many_others_may_be():
    story = FrameStory("a").quiet(30)
    for _ in range(7):
        story.commit(measured=False)
    first, *_ = [story.commit(by(40, "a") if number == 0 else {}) for number in range(15)]
    text = report(story.history(), first)
    assert "Any of 8 commits may be the cause" in text
    assert "Nearly all benchmarks" not in text
