"""The whole method on the simulator's histories. The full figures come from benchmarks/accuracy.py."""

from dataclasses import replace
from statistics import fmean

import polars as pl
import pytest

from ingest.store.writer import save
from speedstats.answers.facts import with_facts
from speedstats.demo.simulation import REPO, simulate
from speedstats.history.cache import load_histories


def judged(db, pulls, comments):
    save(db, None, pulls, comments, origin="simulated")
    return load_histories(db, None)[REPO]


@pytest.fixture(scope="module")
def truth():
    return simulate(1200, seed=11)


@pytest.fixture(scope="module")
def history(truth, tmp_path_factory):
    return judged(tmp_path_factory.mktemp("simulated") / "db.duckdb", truth.pulls, truth.comments)


def test_slow_runs_are_caught_and_clean_ones_left_alone(truth, history):
    flagged = set(history.measurements.filter(verdict="regressed").select("pr", "run").iter_rows())
    assert fmean(run in flagged for run, slow in truth.slow_runs.items() if slow) > 0.85
    assert fmean(run in flagged for run, slow in truth.slow_runs.items() if not slow) < 0.003


def test_culprits_are_named(truth, history):
    named = set(history.changes.filter(pl.col("kind") != "environment").select("pr", "kind").iter_rows())
    assert len(truth.changes) > 8
    assert len(named ^ set(truth.changes.items())) <= 1


def test_later_history_never_changes_a_verdict(truth, history, db):
    cut = truth.comments[len(truth.comments) // 3].posted_at
    pulls = [
        pull
        if pull.updated_at <= cut
        else replace(pull, state="open", merged_at=None, closed_at=None, updated_at=cut)
        for pull in truth.pulls
        if pull.created_at <= cut
    ]
    early = judged(
        db, pulls, [comment for comment in truth.comments if comment.posted_at <= cut]
    ).measurements
    columns = "pr", "run", "benchmark", "verdict", "baseline"
    assert len(early) > 10_000
    assert early.select(columns).equals(
        with_facts(history, history.measurements, "posted_at")
        .filter(pl.col("posted_at") <= cut)
        .select(columns)
    )
