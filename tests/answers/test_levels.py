"""Every figure comes from one level, whatever the history, the period and the filters."""

import random
from dataclasses import replace
from datetime import timedelta
from functools import cache
from statistics import geometric_mean

import polars as pl
import pytest

from speedstats.answers.quantities import change_of, figure_of, moved
from speedstats.answers.selection import Selection
from speedstats.answers.summary import NOTABLE_PCT, summarise
from speedstats.answers.two_points import compare, compare_table
from speedstats.charts.heat import overview_map
from speedstats.charts.trend_rows import Scale, View
from speedstats.charts.trends import trends
from speedstats.outputs.overview import (
    benchmark_list,
    benchmark_tiles,
    comparison_list,
    headline_tiles,
    render_comparison,
)
from tests.stories import FrameStory, by

NAMES = "abcdef"
SEEDS = range(6)


@cache
def random_history(seed):
    """Steps, a drift, pauses, a second runner, and a benchmark that starts late and one that ends early."""
    chance = random.Random(seed)
    story = FrameStory(NAMES, noise=chance.choice([0.003, 0.02]), rate="ops/s" if seed == 1 else None)
    commits = chance.randrange(70, 130)
    for commit in range(commits):
        change = by(0.4, "a") if 20 < commit < 60 and seed % 2 else {}
        if chance.random() < 0.05:
            change |= by(chance.choice([-40, -15, 12, 30, 150]), *chance.sample(NAMES, chance.randint(1, 3)))
        absent = "e" * (commit < commits // 3) + "f" * (commit > commits // 2)
        runner = "B" if chance.random() < 0.15 else "A"
        story.commit(change, runner=runner, only=[name for name in NAMES if name not in absent])
        story.wait(chance.choices([0.2, 1, 200], [50, 50, 1])[0])
    return story.history()


@cache
def random_selections(seed):
    history, chance = random_history(seed), random.Random(seed)
    days = history.runs["placed_at"].dt.date().unique().sort().to_list()
    found = []
    for _ in range(4):
        since, until = sorted(chance.sample(days[1:], 2))
        families = chance.sample(NAMES, chance.choice([0, 0, 3]))
        selection = Selection(
            since=since, until=until, families=families, runners=chance.choice([(), (), ["B"]])
        )
        if len((summary := summarise(history, selection)).rows):
            found.append((history, selection, summary))
    return found


def changes(rows, key="family"):
    return dict(rows.drop_nulls("change_pct").select(key, "change_pct").rows())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_headline_can_be_recomputed_from_its_rows(seed):
    for _history, _, summary in random_selections(seed):
        rows = summary.compared.to_dicts()
        if not rows:
            continue
        factor = geometric_mean(row["after"] / row["before"] for row in rows)
        slower = sum(100 * (row["after"] / row["before"] - 1) >= NOTABLE_PCT for row in rows)
        assert summary.overall["change_pct"] == pytest.approx(100 * (factor - 1), abs=1e-6)

        tiles, table = headline_tiles(summary, []), benchmark_list(summary, summary.rows)
        assert f">{moved(summary.overall)}<" in tiles and f">{slower} of {len(rows)}<" in tiles
        assert (
            all(row["runner"] in summary.runners for row in rows) and " and ".join(summary.runners) in tiles
        )
        assert table.count("<tr>") == 1 + summary.rows["family"].n_unique()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_changes_from_a_to_b_and_from_b_to_c_make_that_from_a_to_c(seed):
    history, chance, checked = random_history(seed), random.Random(seed), 0
    for _ in range(4):
        a, b, c = (history.merges["commit"][n] for n in sorted(chance.sample(range(len(history.merges)), 3)))
        first, second, whole = (
            changes(compare(history, *ends).summary.every_runner, "series")
            for ends in ((a, b), (b, c), (a, c))
        )
        for series in first.keys() & second.keys():
            assert (100 + first[series]) * (100 + second[series]) / 100 == pytest.approx(100 + whole[series])
            checked += 1
    assert checked


@pytest.mark.parametrize("seed", SEEDS)
def test_a_benchmark_has_the_same_change_on_every_page_and_in_compare(seed):
    for history, selection, summary in random_selections(seed)[:2]:
        row = summary.rows.row(0, named=True)
        family, written = row["family"], change_of(row)
        one = replace(selection, families=[family])
        alone = summarise(history, one)
        assert f">{written}<" in benchmark_list(summary, summary.rows)
        assert f">{written}<" in benchmark_tiles(alone)
        assert f">{figure_of(row, 'after')}<" in benchmark_tiles(alone)
        labels = trends(summary, selection, View(), {}, 1300).figure["layout"]["annotations"]
        assert f"{figure_of(row, 'after')} ({written})" in [label["text"] for label in labels]
        cells = overview_map(history, summary, 1300).rows().filter(benchmark=family)
        assert cells["change_pct"][-1] == pytest.approx(row["change_pct"])
        trend = alone.sampled(alone.rows)["level"]
        assert (trend[-1] == row["after"]) and (row["is_new"] or trend[0] == row["before"])
        traces = trends(alone, one, View(is_large=True, scale=Scale.PERCENT), {}, 1300).figure["data"]
        line = next(trace for trace in traces if trace.get("line", {}).get("width") == 2)
        shown = row["before"] / row["after"] if row["rate"] else row["after"] / row["before"]
        assert line["y"][-1] == pytest.approx(100 * (shown - 1), abs=0.01, rel=1e-4)

        comparison = compare(
            history, str(selection.since - timedelta(days=1)), str(selection.until), selection
        )
        compared = changes(comparison.summary.rows)
        assert compared == changes(summary.rows.filter(~pl.col("is_new"), ~pl.col("is_retired")))
        if family in compared:
            assert row["change_pct"] in compare_table(comparison).filter(runner=row["runner"])["change_pct"]
            assert f">{written}<" in comparison_list(comparison, comparison.summary.rows, "")
            assert written in render_comparison(comparison)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_level_lies_within_the_figures_measured_around_it(seed):
    for history, _, summary in random_selections(seed):
        for row in summary.every_runner.iter_rows(named=True):
            runs = history.measurements.filter(benchmark=row["benchmark"], runner=row["runner"]).sort("merge")
            for level, merge in ((row["before"], row["first_merge"]), (row["after"], summary.period.end)):
                nth = runs["merge"].search_sorted(merge, side="right")
                around = runs["value"][max(0, nth - 10) : nth + 10]
                assert around.min() <= level <= around.max()
