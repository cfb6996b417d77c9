"""Whether the benchmarks themselves can be trusted."""

import pytest

from speedstats.answers import health
from speedstats.answers.assessment import assess
from speedstats.answers.selection import Selection
from tests.stories import Story, by


def current(history, selection=None):
    return [problem.text for problem in health.problems(history, selection) if problem.is_current]


def noise_of(history):
    return health.noise_table(history, health.latest_rows(history, Selection()))


def test_the_samples_health(sample):
    limit, outage, runner = health.problems(sample)
    assert [problem.is_current for problem in (limit, outage, runner)] == [True, False, False]
    assert "time limit for resnet50 DDP at batch 16 failed in 24 of its last 24 runs" in limit.text
    assert outage.text.startswith("Missing for 21 runs, from #9267 on 2022-10-18 until #9277")
    assert "NVIDIA GeForce GTX 1080" in runner.text


def test_a_filter_on_pull_requests_gives_their_problems(sample):
    assert any("swin dataloader" in text for text in current(sample, Selection(first_pr=9267, last_pr=9267)))
    assert not [p for p in health.problems(sample, Selection(last_pr=6444)) if "#9277" in p.text]


def test_a_suggested_limit_passes_ordinary_runs_and_stops_a_slow_one(sample):
    rows = sample.measurements.filter(pr=9267, benchmark="resnet50, DDP, batch 16, world size 2")
    limit = health.limit_table(sample, rows).filter(gate="Time")["limit"].item()
    assert rows["value"].max() < limit < rows["value"].median() * 1.03


def test_what_runs_are_said_to_detect_is_what_the_verdict_needs():
    story = Story().quiet(60)
    noise = noise_of(story.history())
    assert noise["noise_pct"].to_list() == pytest.approx([0.4] * 5, rel=0.4)
    assert "too few runs" in health.tell_detectable(noise.clear())
    one, two = noise.filter(benchmark="net, batch 16").select("one_run_pct", "two_runs_pct").row(0)
    assert two <= one
    above, below = (story.run(story.open(), by(share * one, 16)) for share in (1.25, 0.6))
    twice = story.run(story.run(story.open(), by(2 * two, 16)), by(2 * two, 16))
    history = story.history()
    assert [assess(history, f"#{pr}").conclusion == "slower" for pr in (above, below, twice)] == [
        True,
        False,
        True,
    ]


def test_noise_is_known_after_a_long_pause():
    story = Story().quiet(40)
    story.wait(400)
    assert len(noise_of(story.quiet(2).history())) == 5


@pytest.mark.parametrize("runs", [1, 4, 6])
def test_what_the_latest_runs_lack_is_missing(runs):
    (text,) = current(Story().quiet(30).quiet(runs, only=(16, 8)).history())
    assert (text.startswith("Missing"), text.endswith("net at batch 1, 2 and 4.")) == (True, True)


def test_empty_and_unreadable_runs_are_problems(db):
    story = Story(db).quiet(1).quiet(3, only=())
    story.say(story.open(), story.body([(16, 140, 168), (8, float("nan"), 100)], "A"))
    assert [text.split(",")[0] for text in current(story.history())][-2:] == [
        "3 of the last 5 runs had no result",
        "1 of the last 5 runs had lines that could not be read",
    ]


def test_a_flaky_benchmark_is_a_problem_and_a_retired_one_is_not():
    story = Story().quiet(30).quiet(6, only=(16, 8, 4, 2))
    story.wait(200)
    for _ in range(10):
        story.quiet(1, only=(16, 8, 4, 2)).quiet(4, only=(16, 8, 4))
    assert {problem.text: problem.is_current for problem in health.problems(story.history())} == {
        "Missing on and off, from 40 of the last 50 runs: net at batch 2.": True,
        "No longer run since #130 on 2023-01-05: net at batch 1.": False,
    }
