"""The verdict and the report of `measure`, on figures that are given."""

import pytest

from ingest.errors import SpeedstatsError
from ingest.settings import BenchmarkRule, Settings
from speedstats.experiments.measuring import Samples, judge_samples
from speedstats.experiments.pairs import Observation, run_pair

WOBBLE = (1.0, 1.004, 0.997, 1.002, 0.998, 0.999)


def judged(base, head, *rules, wobble=WOBBLE, **kind):
    def side(values, factor):
        return {name: Observation(value * factor, **kind) for name, value in values.items()}

    pairs = [(side(base, 1), side(head, factor)) for factor in wobble]
    return judge_samples(Samples("main", pairs), Settings(rules=rules))


def test_the_report_gives_each_change_with_its_interval():
    verdict = judged({"a": 10, "b": 20, "c": 30}, {"a": 10, "b": 25, "c": 15})
    assert (verdict.slower, verdict.undecided) == (True, False)
    assert verdict.headline == "Against main, b is 25.0% slower."
    rows = [line.strip("| ").split(" | ") for line in verdict.markdown.splitlines() if line.startswith("| ")]
    assert [row[:2] for row in rows[1:]] == [["b", "slower"], ["c", "faster"], ["a", "unchanged"]]
    assert rows[1][2:5] == ["20.0 ms", "25.0 ms", "**+25.0%**"]
    low, high = map(float, rows[1][5].replace("%", "").split(" to "))
    assert 24 < low < 25 < high < 26


@pytest.mark.parametrize("wobble", [(1.0,), (1.0, 0.7, 1.4, 0.8, 1.2)])
def test_too_few_or_too_noisy_runs_are_never_an_all_clear(wobble):
    verdict = judged({"a": 10}, {"a": 10}, wobble=wobble)
    assert (verdict.slower, verdict.undecided) == (False, True)
    assert verdict.markdown.startswith("❔ **Cannot tell")
    assert "Undecided: a." in verdict.markdown


def test_a_benchmark_that_went_missing_is_never_an_all_clear():
    verdict = judged({"a": 10, "gone": 5}, {"a": 10, "added": 5})
    assert verdict.missing
    assert verdict.markdown.startswith("❔")
    assert "| added | new |" in verdict.markdown


def test_sides_with_nothing_in_common_are_an_error():
    with pytest.raises(SpeedstatsError, match="the base has a, and the change has b"):
        judged({"a": 10}, {"b": 10})


@pytest.mark.parametrize(
    ("kind", "before", "after", "slower", "shown"),
    [
        ({"rate": "ops/s"}, 10, 20, True, "ops/s | **−50.0%** | −50."),
        ({"worse": -1}, 10, 20, False, "| better |"),
        ({"unit": "points", "worse": -1}, 10, 20, False, "| better |"),
        ({"unit": "points", "worse": None}, 10, 20, False, "| changed |"),
        ({"unit": "allocs"}, 0, 3, True, "**from zero**"),
        ({"unit": "allocs"}, 3, 0, False, "**−100.0%**"),
        ({"unit": "allocs"}, 0, 0, False, "| unchanged |"),
    ],
)
def test_other_metrics_keep_their_direction(kind, before, after, slower, shown):
    verdict = judged({"a": before}, {"a": after}, **kind)
    assert verdict.slower == slower
    assert shown in verdict.markdown


@pytest.mark.parametrize(
    ("rule", "slower", "said"),
    [
        (BenchmarkRule(match="io/*", ignore=True), False, "ignores io/read"),
        (BenchmarkRule(match="io/*", tolerate=25), False, "tolerates io/read"),
        (BenchmarkRule(match="io/*", tolerate=15), True, "20.0% slower"),
        (BenchmarkRule(match="oi/*", ignore=True), True, "matches no benchmark"),
    ],
)
def test_a_rule_that_lets_a_slowdown_pass_or_matches_nothing_is_named(rule, slower, said):
    verdict = judged({"a": 10, "io/read": 10}, {"a": 10, "io/read": 12}, rule)
    assert verdict.slower == slower
    assert said in verdict.markdown


def test_a_renamed_benchmark_is_compared_with_its_earlier_name():
    rule = BenchmarkRule(match="new", was=("old",))
    assert judged({"old": 10}, {"new": 12}, rule).slower
    assert judged({"old, memory": 10}, {"new, memory": 12}, rule, model="new").slower
    assert "rule" not in judged({"new": 10}, {"new": 10}, rule).markdown


def test_a_wide_suite_with_odd_names_fits_in_a_comment_and_stays_text():
    suite = {f"<b>@team|{'x' * 90}{number}": 10 for number in range(1200)}
    markdown = judged(suite, suite, wobble=WOBBLE[:3]).markdown
    assert len(markdown.encode()) < 65_536
    assert "more did not fit" in markdown
    assert "<b>" not in markdown and "@team" not in markdown


def test_each_side_goes_first_as_often():
    order = []
    pairs = [
        run_pair(n, lambda: order.append("A") or "a", lambda: order.append("B") or "b") for n in range(4)
    ]
    assert ("".join(order), set(pairs)) == ("ABBAABBA", {("a", "b")})
