"""The team's own rules: ignore, tolerate and was."""

import polars as pl
import pytest

from ingest.settings import BenchmarkRule, Settings
from speedstats.history.missing import missing_of
from tests.stories import REPO, FrameStory, Story, by, changes, conclusion, flagged


def rules(*tables):
    return Settings(rules=tuple(BenchmarkRule(**table) for table in tables))


def run_twice(story, change, **job):
    return story.run(story.run(story.open(), change, **job), change, **job)


def passed(history, pr):
    rows = history.measurements.filter("deciding", pr=pr).drop_nulls("passed_by")
    return rows.select(
        "benchmark", "verdict", "passed_by", (pl.col("change_pct").abs() / 10).round() * 10
    ).rows()


def test_an_ignored_benchmark_is_charted_but_never_slower_missing_or_a_finding():
    story = FrameStory().quiet(20)
    culprit = story.land(by(50, "a"))
    story.quiet(15)
    slow, partial = run_twice(story, by(30, "a")), story.run(story.open(), only="bcdef")
    plain, history = story.history(), story.history(rules({"match": "a", "ignore": True}))
    assert (conclusion(plain, slow), changes(plain)) == ("slower", [(culprit, "regression")])
    assert missing_of(plain, f"#{partial}")[1] == ["a"]
    assert (conclusion(history, slow), changes(history)) == ("unchanged", [])
    assert missing_of(history, f"#{partial}")[1] == []
    assert passed(history, slow) == [("a", "unchanged", "ignore", 30)]
    assert history.measurements["level"].equals(plain.measurements["level"])


@pytest.mark.parametrize("kind", [{}, {"metric": "throughput", "unit": "MB/s", "worse": -1}])
def test_a_slowdown_passes_only_while_it_is_smaller_than_the_tolerance(kind):
    story, sign = FrameStory(**kind).quiet(20), kind.get("worse", 1)
    small = run_twice(story, by(10 * sign, "a", "b"))
    large = run_twice(story, by(10 * sign, "a") | by(30 * sign, "b"))
    faster = run_twice(story, by(-10 * sign, "a", "b"))
    history = story.history(rules({"match": "*", "tolerate": 5}, {"match": "[ab]", "tolerate": 20}))
    assert [conclusion(history, pr) for pr in (small, large, faster)] == ["unchanged", "slower", "faster"]
    assert passed(history, small) == [(name, "unchanged", "tolerate", 10) for name in "ab"]
    assert flagged(history, large) == ["b"]


def test_a_merged_slowdown_passes_the_check_if_it_is_tolerated(cli, db, tmp_path):
    story = Story(db).quiet(15)
    culprit = story.land(by(10, 16, 8))
    story.quiet(10).save()
    cli("report", "--pr", culprit, "--check", status=3)
    (tmp_path / "speedstats.toml").write_text('[[benchmark]]\nmatch = "net"\ntolerate = 15\n')
    assert "tolera" in cli("report", "--pr", culprit, "--check").stdout


def test_a_tolerated_change_of_the_branch_is_shown_as_such():
    story = FrameStory().quiet(20)
    story.land(by(10, "a") | by(30, "b"))
    history = story.quiet(15).history(rules({"match": "*", "tolerate": 20}))
    assert history.changes.select("benchmark", "passed_by").rows() == [("a", "tolerate"), ("b", None)]


def test_a_benchmark_keeps_its_history_through_two_renames():
    story = FrameStory("abcxy")
    story.level |= dict.fromkeys("xy", story.level["a"])
    story.quiet(20, only="abc").quiet(1, only="xbc")
    slow = run_twice(story, by(20, "y"), only="ybc")
    history = story.history(rules({"match": "y", "was": ("x",)}, {"match": "x", "was": ("a",)}))
    assert (flagged(story.history(), slow), flagged(history, slow)) == ([], ["y"])
    assert sorted(history.benchmarks["benchmark"]) == ["b", "c", "y"]
    assert (missing_of(history, f"#{slow}")[1], history.unmatched_rules) == ([], [])


def test_rules_from_the_settings_file_cover_each_metric_and_reach_the_check(cli, tmp_path):
    lines = ["commit,date,benchmark,value,unit"]
    for day in range(1, 21):
        lines += [
            f"{day:02}{'a' * 38},2024-01-{day:02},{row}" for row in ("old,100,ms", "old,64,B", "other,50,ms")
        ]
    (tmp_path / "history.csv").write_text("\n".join(lines))
    (tmp_path / "new.csv").write_text("benchmark,value,unit\nnew,100,ms\nnew,80,B\nother,50,ms")
    cli("import", "history.csv", "--repo", REPO)
    cli("import", "new.csv", "--repo", REPO, "--pr", 7)
    settings = tmp_path / "speedstats.toml"
    settings.write_text('[[benchmark]]\nmatch = "new"\nwas = "old"\n')
    cli("report", "--pr", 7, "--check", status=3)
    settings.write_text(settings.read_text() + "tolerate = 30\n")
    cli("report", "--pr", 7, "--check")


def test_a_rule_that_has_no_effect_gets_a_warning():
    tables = {"match": "z*", "ignore": True}, {"match": "a", "was": ("q",)}, {"match": "b", "tolerate": 5}
    assert FrameStory().quiet(1).history(rules(*tables)).unmatched_rules == [
        'The rule with match = "z*" matches no benchmark. Check the name.',
        'The rule for "a" finds no history of "q". Check the name.',
    ]
