"""Going on from a checkpoint gives what judging from the start does."""

import random
import shutil
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ingest.store.reading import read_sources, read_stored
from ingest.store.writer import save
from speedstats.demo.simulation import REPO, simulate
from speedstats.history import build
from speedstats.history.cache import load_histories
from speedstats.history.frames import SCHEMAS
from speedstats.stats.replay import Replay


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    db, story = tmp_path_factory.mktemp("resume") / "db.duckdb", simulate(90, seed=3)
    save(db, None, story.pulls, story.comments, origin="simulated")
    return read_sources(db, None)[0], next(iter(read_stored(db, None, [REPO])))


def without(stored, runs):
    kept = ~pl.col("run_id").is_in(list(runs))
    return replace(stored, runs=stored.runs.filter(kept), measurements=stored.measurements.filter(kept))


def edited(stored, rng, runs):
    value = pl.col("value") * pl.when(run_id=rng.choice(runs)).then(1.3).otherwise(1)
    return replace(stored, measurements=stored.measurements.with_columns(value))


def unmerged(stored, rng, runs):
    other = pl.col("pr") != stored.runs.filter(run_id=rng.choice(runs))["pr"][0]
    pulls = stored.pulls.with_columns(
        pl.when(other).then("merged_at"), pl.when(other).then("state").otherwise(pl.lit("open"))
    )
    return replace(stored, pulls=pulls)


EARLIER = {
    "new runs": lambda stored, rng, runs: without(stored, runs[-rng.randint(1, 60) :]),
    "a late run": lambda stored, rng, runs: without(stored, [rng.choice(runs)]),
    "an edit": edited,
    "a merge": unmerged,
    "other settings": lambda stored, *_: replace(stored, runs=stored.runs.with_columns(runner=pl.lit("one"))),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("difference", EARLIER)
def test_resuming_equals_judging_from_the_start(whole, difference, seed):
    """The second seed goes backwards, so that runs are deleted, and touches only the latest ones."""
    source, stored = whole
    runs = stored.runs.sort("posted_at")["run_id"].to_list()[-20 if seed else 0 :]
    before, after = (EARLIER[difference](stored, random.Random(seed), runs), stored)[:: -1 if seed else 1]
    _, checkpoint = build.resume(source, before, {})
    (resumed, _), fresh = build.resume(source, after, checkpoint), build.analyse(source, after)
    assert all(checkpoint.values())
    for name in SCHEMAS:
        assert_frame_equal(getattr(resumed, name), getattr(fresh, name), check_exact=True)


def test_after_one_new_run_only_the_latest_are_judged_again(story, db, monkeypatch):
    story.quiet(40).history()
    pr, posts, post = story.run(story.open()), [], Replay.post
    monkeypatch.setattr(Replay, "post", lambda *arguments: posts.append(1) or post(*arguments))
    resumed = story.history()
    assert len(posts) == 21
    shutil.rmtree(f"{db}.cache")
    assert_frame_equal(resumed.measurements, load_histories(db, None)[story.repo].measurements)
    assert resumed.patch(f"#{pr}")["standing"] == "unchanged"


def test_a_damaged_checkpoint_only_costs_time(whole):
    history, checkpoint = build.resume(*whole, {})
    damaged = {name: content[:-9] for name, content in checkpoint.items()}
    assert_frame_equal(build.resume(*whole, damaged)[0].measurements, history.measurements)
