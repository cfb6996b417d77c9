import csv
import io
from datetime import timedelta

import pytest

from ingest.model import Release
from ingest.store.writer import save
from speedstats import SpeedstatsError
from speedstats.answers.periods import tell_comparison
from speedstats.answers.two_points import compare, point
from speedstats.history.cache import load_history
from tests.stories import REPO, by


@pytest.fixture
def releases(story):
    """#130 slows two benchmarks by 10% and #143 speeds one up by 20%, between v1 and v2."""
    tagged = [Release(repo=REPO, tag="v1", released_at=story.now + timedelta(minutes=1))]
    story.merge(story.run(story.open("Check bounds"), by(10, 16, 8)), by(10, 16, 8), author="ada")
    story.quiet(12).land(by(-20, 1))
    story.quiet(12).merge(story.run(story.open()), merge_commit="c" * 40)
    story.run(story.open(), by(50))
    story.save()
    save(story.db, None, [*tagged, Release(repo=REPO, tag="v2", commit="c" * 40)])
    return load_history(story.db, None, None)


def test_two_releases_give_levels_culprits_and_authors(cli, releases):
    rows = csv.DictReader(io.StringIO(cli("compare", "v1", "v2", "--format", "csv").stdout))
    assert [float(row["change_pct"]) for row in rows] == pytest.approx([10, 10, 0, 0, -20], abs=0.7)
    text = cli("compare", "v1", "v2").stdout
    assert "/pull/130) Check bounds, by ada: net at batch" in text
    assert "1 regression and 1 improvement" in text
    comparison = compare(releases, "v1", "v2")
    assert comparison.overall_pct == pytest.approx(100 * ((1.1 * 1.1 * 0.8) ** 0.2 - 1), abs=0.3)
    assert (comparison.speed_before, comparison.speed_after) == pytest.approx((1.2, 1.208), abs=0.01)
    # A point stands for the main line just after it.
    assert [finding.pr for finding in compare(releases, "#129", "130").findings] == [130]
    assert [finding.pr for finding in compare(releases, "130", None).findings] == [143]


def test_a_point_is_a_date_a_pull_request_a_commit_or_a_tag(releases):
    points = {
        "2023-01-02": "#106",
        "#110": "#110",
        " 110": "#110",
        "CCCCCCC": "#156",
        "v1": "#129",
        "2020-01-01": "#100",
    }
    assert {text: point(releases, text).patch for text in points} == points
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
    assert comparison.rows.filter(benchmark="resnet50, batch 1")["change_pct"].item() < -20
    assert len(comparison.rows) == 13  # DDP that was only inferred is the same benchmark
    assert "Too few merges have runs to tell a change from noise." in tell_comparison(sample, comparison)
