import pytest
from speedstats.answers.differences import tell_difference
from speedstats.answers.inbox import findings

from speedstats import SpeedstatsError
from speedstats.answers.assessment import Failure, assess, failure
from speedstats.answers.public import comparisons_table
from speedstats.answers.reasons import reasons
from speedstats.answers.two_runs import against, run_of
from speedstats.answers.verdict_line import headline, next_step
from speedstats.history.frames import pr_patch
from tests.ingest.bot_comments import CODSPEED_OLD, CODSPEED_QUIET
from tests.stories import Story, by

EMPTY = {"only": ()}
SLOW = {"change": by(8, 16, 8)}

STANDINGS = [
    ("unchanged", [{}]),
    ("slower", [{}, SLOW]),
    ("unchanged", [SLOW, SLOW, {}]),
    ("faster", [{"change": by(-8)}]),
    ("mixed", [{"change": by(8, 16, 8) | by(-8, 2, 1)}] * 2),
    ("run again", [{"change": by(8, 16)}]),
    ("run again", [{"busy": 1.2}]),
    ("run again", [{}, EMPTY]),
    ("cannot tell", [EMPTY]),
    ("cannot tell", []),
    ("cannot tell", [{"runner": "B"}]),
    # A slowdown is not mended by a run that cannot see it.
    ("slower", [SLOW, EMPTY]),
    ("slower", [SLOW, {"busy": 1.2}]),
    ("slower", [SLOW, {"runner": "B"}]),
    ("slower", [SLOW, {"only": (2, 1)}]),
]


def told(history, pr):
    return reasons(history, assess(history, pr_patch(pr)))


def test_a_prs_verdict_follows_its_latest_runs(story):
    prs = [story.open() for _ in STANDINGS]
    for pr, (_, runs) in zip(prs, STANDINGS, strict=True):
        for options in runs:
            story.run(pr, **options)
    history = story.history()
    verdicts = [assess(history, pr_patch(pr)) for pr in prs]
    assert [verdict.standing for verdict in verdicts] == [standing for standing, _ in STANDINGS]
    assert headline(history, verdicts[8]) == "Cannot tell: there is no result, as every run is empty."
    assert verdicts[-1].missing == ["net, batch 16", "net, batch 8", "net, batch 4"]


def test_the_reasons_can_be_checked(sample):
    verdict = assess(sample, "#9277")
    assert headline(sample, verdict).startswith("Slower: resnet50 DDP at batch 16 by 10.0%")
    text = " ".join(reasons(sample, verdict))
    for fact in (
        "in run 13, resnet50 DDP at batch 16 was 10.0% slower (139.3 ms → 153.2 ms)",
        "usual noise is 0.3%",
        "14 runs of #9267 and #8820",
        "in the order of their numbers",
        "about 3 months older",
        "may be inherited",
        "PyTorch was 3.1% faster",
        "began at run 12",
        "Run 2 ran on another machine, NVIDIA GeForce GTX 1080",
    ):
        assert fact in text


def test_missing_results_are_not_good_news(sample):
    assert "8 of 13 benchmarks did not run" in headline(sample, assess(sample, "#9267"))
    assert assess(sample, "#6444").missing == []  # 6084's inferred DDP is the same benchmark to a reader


def test_a_retired_benchmark_is_no_longer_expected(story):
    story.wait(200)
    pr = story.run(story.open(), only=(16,))
    assert assess(story.history(), pr_patch(pr)).missing == []


def test_other_prs_of_the_same_days_are_counted(story):
    story.wait(5)
    story.run(story.open())
    story.run(story.open(), by(8))
    pr = story.run(story.open(), by(8))
    assert "1 of 2 other pull requests in those days showed it too, so the cause may lie elsewhere." in told(
        story.history(), pr
    )


def test_an_unknown_pr_says_what_to_do(sample):
    with pytest.raises(SpeedstatsError, match="speedstats ingest"):
        assess(sample, "#1")


def test_a_run_can_be_compared_with_any_other(sample):
    other = run_of(sample, "#8820", None)
    compared = against(sample, run_of(sample, "#9277", None), other)
    assert comparisons_table(sample, compared.rows).filter(mode="single", batch_size=16)[
        "change_pct"
    ].item() == pytest.approx(10.15, abs=0.05)
    assert "run 2 of #8820" in tell_difference(sample, compared)
    elsewhere = run_of(sample, "#9277", 2)
    assert "different machines" in tell_difference(
        sample, against(sample, run_of(sample, "#9277", 1), elsewhere)
    )
    with pytest.raises(SpeedstatsError, match="no benchmark in common"):
        against(sample, run_of(sample, "#9267", None), run_of(sample, "#6084", None))


def test_a_baseline_other_than_the_current_level_is_explained(story):
    story.quiet(15, runner="B")
    stale, old_level = story.open(), story.level
    story.land(by(10))
    story.quiet(3)
    story.run(stale, level=old_level)
    elsewhere, usual = story.run(story.open(), runner="B"), story.run(story.open())
    history = story.history()
    said = [" ".join(told(history, pr)) for pr in (stale, elsewhere, usual)]
    assert ["seems to lack a later change" in text for text in said] == [True, False, False]
    assert ["allows for a step" in text for text in said] == [False, True, False]


def test_a_merged_pr_leads_with_what_the_main_line_showed_since(story):
    spike = story.merge(story.run(story.open(), by(8, 16)))
    lasting = story.quiet(12).land(by(20, 8))
    history = story.quiet(12).history()
    kept, cleared = assess(history, pr_patch(lasting)), assess(history, pr_patch(spike))
    assert (kept.patch["standing"], cleared.patch["standing"]) == ("run again", "run again")
    assert (kept.standing, cleared.standing) == ("slower", "unchanged")
    assert headline(history, kept).startswith("Slowed the main line: net at batch 8 by ")
    assert headline(history, cleared).startswith("No lasting change: the 25 merges since")
    # Those that ran after its merge inherited the slowdown, and are no alibi.
    assert any(reason.startswith("None of 1") for reason in reasons(history, kept))


def test_the_next_step_is_to_merge_run_again_or_look_at_a_push(story):
    steps = {
        "Fine to merge.": [{}],
        "Run the benchmarks again before merging.": [{"change": by(8, 16)}],
        "Look at the push before run 2.": [{}, SLOW, SLOW],
        "Mend it before merging, or mark it as expected.": [SLOW],
        "Find out why before merging.": [{"only": (16, 8)}],
    }
    prs = [story.open() for _ in steps]
    for pr, runs in zip(prs, steps.values(), strict=True):
        for options in runs:
            story.run(pr, **options)
    history = story.history()
    assert [next_step(history, assess(history, pr_patch(pr)), None) for pr in prs] == list(steps)


def test_a_benchmark_whose_noise_is_unknown_is_untested(sample):
    found = against(sample, run_of(sample, "#9277", None), run_of(sample, "#8820", None))
    assert found.rows.filter(found.rows["noise_pct"].is_null())["outcome"].to_list() == ["untested"] * 8
    assert "8 benchmarks are untested" in tell_difference(sample, found)


def test_a_bot_that_lists_only_changes_clears_a_pr_by_listing_none(db):
    story = Story(db)
    story.author = "codspeed-hq[bot]"
    slow, no_table = CODSPEED_OLD.replace("1,024.5", "2,024.5"), CODSPEED_OLD.partition("|")[0]
    tales = (
        [CODSPEED_QUIET],
        [slow, slow, CODSPEED_QUIET],
        [CODSPEED_QUIET, slow, slow],
        [CODSPEED_QUIET, no_table],
    )
    for bodies in tales:
        pr = story.open()
        for body in bodies:
            story.say(pr, body)
    history = story.history()
    found = [assess(history, pr_patch(pr)) for pr in story.pulls]
    assert [failure(each, None, strict=True) for each in found] == [
        None,
        None,
        Failure.SLOWER,
        Failure.NO_RESULT,
    ]
    assert (found[1].standing, next_step(history, found[1], None)) == ("unchanged", "Fine to merge.")
    assert [finding.patch for finding in findings(history, {})] == ["#102"]
