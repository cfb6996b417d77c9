"""The whole method on simulated shared runners, counted as benchmarks/planted.py counts it."""

import numpy as np
import polars as pl
import pytest

from benchmarks import untouched
from benchmarks.planted import SMALL, noise_of, padded, trial
from ingest.errors import SpeedstatsError
from ingest.store.columns import BENCHMARKS, MEASUREMENTS
from tests.stories import FrameStory, by


def shared_runners(runs, *, base, width=16, resolution=0.1):
    """Code that never changes. Each job draws a kind of machine and a load, and neighbours spike together."""
    rng = np.random.default_rng(1)
    times, noise = np.geomspace(4, 900, width), rng.uniform(0.005, 0.025, width)
    kinds, loads = rng.choice([0, 0.1, 0.3], runs, p=[0.6, 0.25, 0.15]), rng.normal(0, 0.03, runs)
    machine = np.column_stack([kinds, loads]) @ rng.uniform(0.4, 1.4, (2, width))

    def timed():
        near = np.abs(np.arange(width) - rng.uniform(0, width, (runs, 1))) < rng.uniform(0.5, 2, (runs, 1))
        spikes = near * (rng.random((runs, 1)) < 0.05) * rng.exponential(0.15, (runs, 1))
        exact = times * np.exp(machine + spikes + noise * rng.standard_t(5, machine.shape))
        return resolution * np.round(exact.ravel() / resolution)

    names = [f"case_{index}" for index in range(width)]
    benchmarks = dict.fromkeys(("benchmark", "family", "model"), names) | {"metric": "time", "worse": 1}
    figures = {"run_id": np.arange(runs).repeat(width), "benchmark": names * runs, "value": timed()}
    figures |= {"resolution": resolution, "base": timed() if base else None}
    return padded(pl.DataFrame(benchmarks), BENCHMARKS), padded(pl.DataFrame(figures), MEASUREMENTS)


@pytest.mark.parametrize(("base", "run_again"), [(False, 0.1), (True, 0.05)], ids=["alone", "with a base"])
def test_changes_are_found_on_shared_runners(base, run_again):
    counts = trial(*shared_runners(1000, base=base), SMALL, seed=1)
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


def test_the_measure_of_untouched_histories_tells_a_right_claim_from_a_wrong_one():
    story = FrameStory("ab")
    for index in range(70):
        story.commit(by(40, "a") if index == 40 else ())
    history = story.history()
    series, wrong = untouched.plain_series(history), {(None, "a"): [(20, 0.3)]}
    assert untouched.count_findings(series, *untouched.our_claims(history)) == dict.fromkeys(
        ("evident", "evident_named", "blamed", "borne_out"), 1
    )
    assert +untouched.count_findings(series, wrong, wrong) == {"evident": 1, "blamed": 1}
