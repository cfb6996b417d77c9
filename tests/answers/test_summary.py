from datetime import date

import polars as pl
import pytest

from speedstats.answers.levels import evidence_address
from speedstats.answers.scaling import latest_of, scaling
from speedstats.answers.selection import Selection, read_selection
from speedstats.answers.summary import summarise
from speedstats.outputs.overview import benchmark_tiles, headline_tiles
from tests.stories import FrameStory, Story, by

ALL = Selection()


@pytest.fixture
def story():
    return Story().quiet(30)


def test_the_figures_follow_a_step_at_once(story):
    story.land(by(50, 16, 8))
    summary = summarise(story.quiet(12).history(), ALL)
    assert set(summary.behind["family"]) == set(summary.worse["family"]) == {"net, batch 16", "net, batch 8"}
    assert summary.speed == pytest.approx(1.2 / 1.5**0.4, rel=0.02)
    assert summary.worse["change_pct"].to_list() == pytest.approx([50, 50], abs=2)


def test_what_the_chart_did_comes_first_and_then_the_runners_part(story):
    story.machine["A"] = 1.3
    story.quiet(30).land(by(-10, 16))
    history = story.quiet(20).history()
    summary = summarise(history, Selection(batch_sizes=[16]))
    row = summary.rows.row(0, named=True)
    assert (row["change_pct"], row["machine_pct"]) == pytest.approx((17, 30), abs=1.5)
    assert "for the code" in benchmark_tiles(summary)
    assert row["kind"] == "environment" and "change good" not in benchmark_tiles(summary)


def test_a_runner_that_took_over_speaks_for_a_benchmark_and_a_guest_does_not(story):
    assert summarise(story.quiet(3, runner="B").history(), ALL).runners == ["A"]
    assert summarise(story.quiet(50, runner="B").history(), ALL).runners == ["B"]


def test_a_change_from_zero_is_worse_and_stays_out_of_the_average():
    story = FrameStory("ab", noise=0, metric="allocations", unit="allocs")
    story.level["a"] = 0
    story.quiet(20).level["a"] = 3
    history = story.quiet(20).history()
    summary = summarise(history, ALL)
    assert (summary.worse["family"].to_list(), summary.averaged["family"].to_list()) == (["a"], ["b"])
    assert ">unchanged<" in headline_tiles(summary, [])


def test_a_retired_benchmark_is_left_out_unless_it_is_asked_for(story):
    story.wait(200)
    history = story.quiet(12, only=(16, 8)).history()
    assert len(summarise(history, ALL).still_running().rows) == 2
    assert len(summarise(history, Selection(batch_sizes=[1])).still_running().rows) == 1


def test_the_sample_is_behind_with_the_dataloader_and_once_was_with_ddp_at_batch_1(sample):
    summary = summarise(sample, ALL)
    ((_, behind),), (_, once) = summary.behind_now(), next(summary.behind_earlier())
    assert behind.startswith("swin dataloader with 1, 4 and 8 workers takes 1.55× to 1.75× PyTorch's time")
    assert "DDP at batch 1 took 1.10× to 1.27× PyTorch's time on #6084 and #6444" in once


def test_a_long_history_tells_what_is_behind_and_what_was_for_long(story):
    story.land(by(40, 1))
    story.quiet(40).land(by(-40, 1) | by(40, 16))
    history = story.quiet(30).history()
    summary = summarise(history, ALL)
    assert [families for families, _ in summary.behind_now()] == [["net, batch 16"]]
    assert [families for families, _ in summary.behind_earlier()] == [["net, batch 1"]]


def test_the_evidence_for_a_change_is_the_days_around_it(story):
    history = story.quiet(170).history()
    move = {"benchmark": "net, batch 16", "runner": "A", "first_merge": 100, "last_merge": 100}
    link = evidence_address(history, move)
    assert link == "./benchmark?benchmark=net%2C+batch+16&dates=2023-01-10&dates=2023-01-18"


def test_throughput_counts_every_gpu_and_efficiency_is_against_one_even_if_that_is_filtered_out(sample):
    (single,) = latest_of(scaling(sample, Selection(batch_sizes=[16], modes=["single"]))).to_dicts()
    rows = scaling(sample, Selection(batch_sizes=[16], modes=["ddp"]))
    (ddp,) = latest_of(rows).to_dicts()
    assert single["throughput"] == pytest.approx(16 / 0.1413, rel=0.001)
    assert ddp["throughput"] == pytest.approx(2 * 16 / 0.1532, rel=0.001)
    assert ddp["efficiency"] == pytest.approx(100 * 141.3 / 153.2, rel=0.001)
    no_world_size = rows.filter(pl.col("patch") == "#6084")
    assert len(no_world_size) and not no_world_size["throughput"].count()


def test_filters_are_read_in_any_case_and_what_means_nothing_is_reported(sample):
    asked = {"mode": ["ddp"], "batch": ["1", "3"], "dates": ["2022-12-31", "2022-01-01"], "first_pr": ["x"]}
    selection, unknown = read_selection(sample, asked)
    assert (selection.modes, selection.batch_sizes, selection.since) == (("ddp",), (1,), date(2022, 1, 1))
    assert sorted(unknown) == [("batch", "3"), ("first_pr", "x")]
