import csv
import io
from datetime import timedelta

import pytest

from ingest.model import Release
from ingest.store.writer import save
from speedstats import SpeedstatsError
from speedstats.answers.selection import Selection
from speedstats.answers.two_points import compare, findings_between, point, usual_start
from speedstats.history.cache import load_history
from speedstats.outputs.overview import render_comparison
from tests.stories import REPO, FrameStory, Story, by


def between(history, start, end):
    return findings_between(history, {}, Selection(), compare(history, start, end).summary.period)


@pytest.fixture(scope="module")
def released_db(tmp_path_factory):
    """#130 slows two benchmarks by 10% and #143 speeds one up by 20%, between v1 and v2."""
    story = Story(tmp_path_factory.mktemp("released") / "test.duckdb").quiet(30)
    tagged = [Release(repo=REPO, tag="v1", released_at=story.now + timedelta(minutes=1))]
    story.merge(story.run(story.open("Check bounds"), by(10, 16, 8)), by(10, 16, 8), author="ada")
    story.quiet(12).land(by(-20, 1))
    story.quiet(12).merge(story.run(story.open()), merge_commit="c" * 40)
    story.run(story.open(), by(50))
    story.save()
    save(story.db, None, [*tagged, Release(repo=REPO, tag="v2", commit="c" * 40)])
    return story.db


@pytest.fixture(scope="module")
def releases(released_db):
    return load_history(released_db, None, None)


def test_two_releases_give_levels_culprits_and_authors(cli, monkeypatch, released_db, releases):
    monkeypatch.setenv("SPEEDSTATS_DB", str(released_db))
    rows = csv.DictReader(io.StringIO(cli("compare", "v1", "v2", "--format", "csv").stdout))
    assert [float(row["change_pct"]) for row in rows] == pytest.approx([10, 10, 0, 0, -20], abs=0.7)
    text = cli("compare", "v1", "v2").stdout
    assert "/pull/130) Check bounds, by ada" in text and "/pull/143)" in text
    assert "went from 0.83× PyTorch's time to 0.83×" in text
    comparison = compare(releases, "v1", "v2")
    assert comparison.summary.overall["change_pct"] == pytest.approx(
        100 * ((1.1 * 1.1 * 0.8) ** 0.2 - 1), abs=0.3
    )
    # A point stands for the branch just after it.
    assert [finding.pr for finding in between(releases, "#129", "130")] == [130]
    assert [finding.pr for finding in between(releases, "130", None)] == [143]


def test_a_point_is_a_date_a_pull_request_a_commit_or_a_tag(releases):
    points = {
        "2023-01-02": "#106",
        "#110": "#110",
        " 110": "#110",
        "CCCCCCC": "#156",
        "v1": "#129",
    }
    assert {text: releases.merges["patch"][point(releases, text)[0]] for text in points} == points
    assert usual_start(releases) == "v1"
    assert compare(releases, "2020-01-01", None).start == "#100 (the first measured)"
    for start, end, message in (
        ("v2", "v1", "Name the earlier point first"),
        ("v1", "129", "Nothing was merged"),
        ("v3", None, "a release such as v"),
        ("157", None, "not merged"),
        ("2019-01-01", "2020-01-01", "before the first run"),
    ):
        with pytest.raises(SpeedstatsError, match=message):
            compare(releases, start, end)


def test_a_few_merges_are_not_smoothed_into_no_change(sample):
    comparison = compare(sample, "6084", "9277")
    assert comparison.summary.rows.filter(benchmark="resnet50, batch 1")["change_pct"].item() < -20
    assert len(comparison.summary.rows) == 13  # DDP that was only inferred is the same benchmark
    assert "These are single runs" in comparison.scope


def test_a_runner_that_seldom_runs_neither_brings_an_earlier_change_nor_repeats_a_benchmark():
    story = Story()
    for merge in range(120):
        story.land(by(-20) if merge == 61 else (), runner="B" if merge % 6 == 0 else "A")
    history = story.history()
    comparison = compare(history, "163", None)
    assert comparison.summary.every_runner["change_pct"].to_list() == pytest.approx([0] * 10, abs=1)
    notes = render_comparison(comparison)
    assert "over 5 benchmarks on A" in notes and "figures of B" in notes and notes.count("net, batch 16") == 1


def test_of_a_long_drift_only_the_part_in_between_counts():
    story = FrameStory().quiet(40)
    for _ in range(100):
        story.land(by(0.2, "a"))
    history = story.quiet(40).history()
    assert compare(history, "170", "190").summary.rows["change_pct"][0] == pytest.approx(4, abs=1)
    assert not between(history, "170", "190") and between(history, "110", None)


def test_a_level_from_before_a_long_pause_is_not_quoted_for_the_run_after_it():
    story = FrameStory().quiet(30)
    before_the_pause = story.land()
    story.wait(400)
    resumed = story.land(by(50, "a"))
    history = story.history()
    assert compare(history, "#110", None).end == f"#{before_the_pause}"
    assert compare(history, "#110", f"#{resumed}").summary.rows["after"].count() == 0
