"""The whole method on simulated shared runners, counted as benchmarks/planted.py counts it."""

import polars as pl
import pytest

from benchmarks.planted import noise_of, trial
from ingest.errors import SpeedstatsError
from speedstats.demo.simulation import shared_runners
from tests.stories import FrameStory, by


@pytest.mark.parametrize(("base", "run_again"), [(False, 0.1), (True, 0.05)], ids=["alone", "with a base"])
def test_changes_are_found_on_shared_runners(base, run_again):
    counts = trial(*shared_runners(1000, seed=1, base=base), seed=1)
    assert counts["caught"] > 0.7 * counts["slow"] > 20
    assert counts["alarms"] < 0.01 * counts["clean"]
    assert counts["again"] < run_again * counts["clean"]
    assert counts["right"] > 0.85 * max(counts["culprits"], counts["named"]) > 10


def test_the_noise_of_a_history_is_its_busiest_jobs_without_the_levels():
    story = FrameStory("abc", noise=0.01).quiet(10, runner="seldom", busy=2).quiet(60)
    story.land(by(50, "a"))
    noise = noise_of(story.quiet(70).history(), story.stored())
    spreads = noise.group_by("benchmark").agg(pl.col("value").log().std())["value"]
    assert noise["run_id"].n_unique() == 131
    assert spreads.to_list() == pytest.approx([0.01] * 3, rel=0.25)


def test_a_short_history_is_refused():
    story = FrameStory().quiet(5)
    with pytest.raises(SpeedstatsError, match="has 5 whole runs"):
        noise_of(story.history(), story.stored())
