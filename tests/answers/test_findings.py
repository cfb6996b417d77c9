"""The inbox, the position against the reference, and health."""

import re
from dataclasses import replace

import polars as pl
import pytest
from speedstats.answers.claims import claims
from speedstats.answers.inbox import findings
from speedstats.answers.problems import tell_detectable, tell_problem

from speedstats.answers import health
from speedstats.answers.findings import explain, tally
from speedstats.answers.selection import Selection
from speedstats.answers.statuses import mark
from speedstats.answers.versus import position
from speedstats.history.frames import pr_patch
from speedstats.history.notes import Note, read_notes
from speedstats.outputs.digest import news
from tests.stories import TIMES, Story, by


def test_the_inbox_puts_the_worst_open_finding_first(story):
    mended = story.land(by(30, 16, 8))
    fix = story.quiet(8).land(by(-23, 16, 8))
    lasting = story.quiet(8).land(by(5))
    story.quiet(12).wait(10)
    slow, accepted = story.run(story.open(), by(10, 2, 1)), story.run(story.open(), by(20))
    history = story.history()
    found = findings(history, {pr_patch(accepted): Note(pr_patch(accepted), "expected")})
    assert [(f.pr, f.is_open) for f in found] == [
        (slow, True),
        (lasting, True),
        (mended, False),
        (accepted, False),
        (fix, False),
    ]
    assert tally(found) == "The main line has 1 open regression. 1 pull request is slower."
    assert f"Recovered by #{fix}." in explain(history, found[2])
    assert {f.pr for f in findings(history, {}, Selection(batch_sizes=[4]))} == {lasting, accepted}


def test_a_slowdown_that_later_merges_do_not_show_is_closed(story):
    pr = story.merge(story.run(story.open(), by(10)))
    history = story.quiet(12).history()
    (finding,) = [f for f in findings(history, {}) if f.pr == pr]
    assert not finding.is_open
    assert "Later merges do not show it" in explain(history, finding)


def test_the_sample_is_behind_on_the_data_loader_and_was_on_ddp_at_batch_1(sample):
    standing = position(sample, sample.measurements)
    assert (len(standing.behind), standing.measured) == (3, 13)
    behind, once, *_ = claims(sample, standing)
    assert behind.text.startswith("swin dataloader with 1, 4 and 8 workers is 36% to 46% slower than PyTorch")
    assert "DDP at batch 1 was 9% to 21% slower than PyTorch on #6084 and #6444" in once.text


def test_a_long_history_is_told_by_its_main_line(story):
    story.land(by(40, 1))
    story.quiet(40).land(by(-40, 1) | by(40, 16))
    history = story.quiet(30).history()
    standing = position(history, history.measurements)
    assert standing.behind["family"].to_list() == ["net, batch 16"]
    assert [spell.family for spell in standing.was_behind] == ["net, batch 1"]


def test_the_samples_health(sample):
    gate, outage, runner = health.problems(sample)
    assert gate.is_current
    assert "DDP at batch 16 tells nobody anything: it was red in 25 of its last 25 runs" in tell_problem(
        sample, gate
    )
    assert tell_problem(sample, outage).startswith("Missing for 21 runs, from #9267 (2022-10-18) until #9277")
    assert "NVIDIA GeForce GTX 1080" in tell_problem(sample, runner)
    loader = health.gate_table(sample, sample.measurements).filter(benchmark="swin dataloader, 1 worker")
    assert set(loader["state"]) == {"absent"}


def test_a_suggested_limit_passes_ordinary_runs_and_stops_a_slow_one(story):
    history = story.history()
    limit = (
        health.gate_table(history, history.measurements)
        .filter(benchmark="net, batch 16", gate="Time")["limit"]
        .item()
    )
    assert history.measurements.filter(benchmark="net, batch 16")["value"].max() < limit < 140 * 1.03


def test_noise_is_learned_for_each_benchmark(story):
    history = story.quiet(60).history()
    noise = health.noise_table(history, history.measurements)
    assert noise["noise_pct"].to_list() == pytest.approx([0.4] * 5, rel=0.3)
    two, one = map(float, re.findall(r"about ([\d.]+)%", tell_detectable(noise)))
    assert 0.4 < two <= one < 4
    assert "too few runs" in tell_detectable(noise.clear())


def test_what_is_wrong_now_is_a_current_problem(story):
    pr = story.quiet(6, only=(16, 8)).open()
    story.say(pr, story.body([(16, 140, 168), (8, float("nan"), 100)], "A"))
    for _ in range(5):
        story.run(pr, only=())
    history = story.history()
    texts = [tell_problem(history, problem) for problem in health.problems(history) if problem.is_current]
    assert [text.split(",")[0] for text in texts] == [
        "Missing since #130 (2023-01-05)",
        "5 of the last 42 runs are empty",
        "1 of the last 42 runs has lines that could not be read",
    ]


def test_a_short_history_of_empty_runs_is_not_healthy(db):
    story = Story(db).quiet(1).quiet(3, only=())
    assert [problem.trouble for problem in health.problems(story.history())] == [health.Trouble.EMPTY_RUNS]


def test_falling_behind_is_told_as_soon_as_the_step_is(story):
    story.quiet(30).land(by(50))
    history = story.quiet(11).history()
    standing = position(history, history.measurements)
    assert (len(standing.behind), standing.measured) == (5, 5)
    assert standing.behind["relative_speed"].to_list() == pytest.approx([0.8] * 5, abs=0.02)


@pytest.mark.parametrize("selection", [Selection(first_pr=9267, last_pr=9267), Selection(modes=["single"])])
def test_what_is_missing_is_said_under_a_filter_that_leaves_no_row_of_it(sample, selection):
    outages = [p for p in health.problems(sample, selection) if p.trouble == health.Trouble.OUTAGE]
    assert sum(len(problem.facts["families"]) for problem in outages) == 8


def test_a_flaky_benchmark_is_a_problem_and_a_retired_one_is_not(story):
    story.quiet(6, only=(16, 8, 4, 2)).wait(200)
    for _ in range(10):
        story.quiet(1, only=(16, 8, 4, 2)).quiet(4, only=(16, 8, 4))
    history = story.history()
    said = {tell_problem(history, problem): problem.is_current for problem in health.problems(history)}
    assert said == {
        "Missing on and off, from 40 of the last 50 runs: net at batch 2.": True,
        "No longer run since #130 (2023-01-05): net at batch 1.": False,
    }


def test_a_partly_recovered_regression_stays_open_with_the_figure_that_lasts(story):
    pr = story.land(by(40, 16, 8, 4) | by(10, 2, 1))
    fix = story.quiet(15).land(by(100 / 1.4 - 100, 16, 8, 4))
    history = story.quiet(12).history()
    finding = findings(history, {})[0]
    assert (finding.pr, finding.is_open, finding.change_pct) == (pr, True, pytest.approx(10, abs=1))
    assert f"Partly recovered: #{fix} won back 3 of its 5 benchmarks." in explain(history, finding)
    assert not any(f.is_open for f in findings(history, {}, Selection(batch_sizes=[16])))


def test_a_slowdown_of_years_ago_is_history(sample):
    assert {finding.pr: finding.is_open for finding in findings(sample, {})}[6444] is False


def test_benchmarks_that_drift_together_are_one_finding_that_takes_a_note(story, db):
    history = story.history()
    rows = [
        {
            "first_merge": first,
            "last_merge": last,
            "kind": "regression",
            "runner": "A",
            "benchmark": f"net, batch {batch}",
        }
        | {"first_at": history.merges["merged_at"][first], "last_at": history.merges["merged_at"][last]}
        | {"before": TIMES[batch] / 1.2, "after": TIMES[batch], "change_pct": 20.0 + batch}
        for batch, first, last in ((16, 2, 20), (8, 4, 22), (1, 24, 29))
    ]

    def drifting(later):
        drifts = pl.DataFrame(rows, history.drifts.schema)
        return replace(history, drifts=drifts.with_columns(pl.col("first_merge") + later))

    wide, narrow = findings(drifting(0), {})
    assert (len(wide.benchmarks), wide.is_open, wide.blames, narrow.benchmarks) == (
        2,
        True,
        False,
        ["net, batch 1"],
    )
    assert "gradually got 36.0% slower" in explain(history, wide)
    assert tally([wide, narrow]) == "The main line has 2 drifts."
    mark(db, drifting(0), wide.key, "expected", "")
    moved_on = findings(drifting(3), read_notes(db, history.source))
    assert [(f.benchmark, f.is_open) for f in moved_on] == [("net, batch 1", True), ("net, batch 16", False)]
    sent, again = (news(drifting(later), {}, history.runs["sorted_at"][0], None)[0] for later in (0, 3))
    assert sent.keys[0] in again.keys
