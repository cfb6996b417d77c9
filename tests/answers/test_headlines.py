from datetime import date

import polars as pl
import pytest

from speedstats.answers.course import course
from speedstats.answers.headlines import headlines
from speedstats.answers.inbox import findings
from speedstats.answers.scaling import latest_of, scaling
from speedstats.answers.searching import matching, read_selection
from speedstats.answers.selection import Selection
from tests.stories import by

ALL = Selection()


def told(history):
    return headlines(history, ALL, course(history, ALL), findings(history, {}))


def test_the_figures_follow_a_step_at_once(story):
    story.quiet(30).land(by(50, 16, 8))
    figures = told(story.quiet(12).history())
    assert (figures.behind.trend[0], figures.behind.now, figures.regressions.now) == (0, 2, 1)
    assert figures.speed.now == pytest.approx(1.2 / 1.5**0.4, rel=0.02)
    changes = dict(figures.benchmarks.filter("confirmed")["family", "change_pct"].rows())
    assert changes == pytest.approx({"net, batch 16": 50, "net, batch 8": 50}, abs=2)


def test_a_step_of_the_machine_is_no_change(story):
    story.machine["A"] = 1.3
    figures = told(story.quiet(30).history())
    assert figures.cost.now == pytest.approx(0, abs=2)
    assert figures.benchmarks["level"][0] == pytest.approx(1.3 * 140, rel=0.02)


def test_a_runner_that_took_over_speaks_for_a_benchmark_and_a_guest_does_not(story):
    story.quiet(12, runner="B").quiet(1, runner="C").quiet(3, runner="B")
    runners = course(story.history(), Selection(batch_sizes=[1]))["runner"]
    assert runners.to_list() == ["A"] * 30 + ["B"] * 15


def test_throughput_counts_every_gpu_and_efficiency_is_against_one(sample):
    rows = scaling(sample, course(sample, Selection(batch_sizes=[16])))
    single, ddp = latest_of(rows).sort("world_size").iter_rows(named=True)
    assert single["throughput"] == pytest.approx(16 / 0.1413, rel=0.001)
    assert ddp["throughput"] == pytest.approx(2 * 16 / 0.1532, rel=0.001)
    assert ddp["efficiency"] == pytest.approx(100 * 141.3 / 153.2, rel=0.001)
    assert rows.filter(patch="#6084", mode="ddp")["throughput"].to_list() == [
        None
    ]  # no world size was printed


def test_filters_are_read_in_any_case_and_what_means_nothing_is_reported(sample):
    asked = {"mode": ["ddp"], "batch": ["1", "3"], "dates": ["2022-12-31", "2022-01-01"], "first_pr": ["x"]}
    selection, unknown = read_selection(sample, asked)
    assert (selection.modes, selection.batch_sizes, selection.since) == (("ddp",), (1,), date(2022, 1, 1))
    assert sorted(unknown) == [("batch", "3"), ("first_pr", "x")]


@pytest.mark.parametrize(
    "words",
    [
        "9267",
        "#9267 Multi tensor optimizer",
        "https://github.com/Oneflow-Inc/oneflow/pull/9267/files",
        "TENSOR multi",
    ],
)
def test_a_pull_request_is_found(sample, words):
    assert matching(sample, words)["patch"].to_list() == ["#9267"]


def test_a_long_line_is_thinned_but_keeps_both_sides_of_its_step(story):
    pr = story.quiet(301).land(by(20), only=(16,))
    rows = course(story.quiet(300, only=(16,)).history(), Selection(batch_sizes=[16]))
    assert len(rows) < 400
    assert rows.filter(pl.col("pr").is_in([pr - 1, pr]))["level"].to_list() == pytest.approx(
        [140, 168], rel=0.01
    )
