import itertools
from dataclasses import replace
from datetime import date

import plotly.graph_objects as go
import polars as pl
import pytest

from speedstats.answers.assessment import assess
from speedstats.answers.course import course
from speedstats.answers.scaling import latest_of, scaling
from speedstats.answers.selection import Selection
from speedstats.charts import heat, runs, sizes, style
from speedstats.charts.trend_rows import Scale, Show, View
from speedstats.charts.trends import large, trends
from speedstats.history.frames import DRIFTS, pr_patch
from speedstats.history.notes import Note
from tests.stories import HOSTILE, REPO, by

ALL = Selection()
ONE = Selection(families=["net, batch 16"])


def all_charts(history, patch):
    notes, rows = {patch: Note(patch, "expected", HOSTILE)}, course(history, ALL)
    for show, scale in zip(Show, Scale, strict=True):
        view = View(show=show, scale=scale, by_date=scale != Scale.LOG, branches=scale == Scale.LOG)
        yield from (draw(history, ONE, view, notes, 1000) for draw in (trends, large))
    yield heat.overview_map(history, rows, 1000)
    yield heat.coverage_map(history, patch, 1000)
    yield sizes.versus_by_size(history, rows, 1000)
    yield sizes.by_size(history, latest_of(scaling(history, rows)), 1000)
    yield runs.run_by_run(history, assess(history, patch).rows, notes, 1000, every=True)
    yield runs.runs_by_runner(history, history.runs, "", 1000)


def labels(chart):
    return [
        text for trace in chart.figure["data"] if trace["mode"] == "markers+text" for text in trace["text"]
    ]


def main_line(chart):
    (line,) = (
        t
        for t in chart.figure["data"]
        if t.get("line") == {"color": style.SUBJECT, "width": 2, "dash": "solid"}
    )
    return line


def with_benchmarks(history, **facts):
    return replace(
        history, benchmarks=history.benchmarks.with_columns(**{k: pl.lit(v) for k, v in facts.items()})
    )


def test_every_chart_is_valid_plotly_keeps_text_as_text_and_has_rows(story):
    story.run(story.open(), runner=HOSTILE)
    pr = story.run(story.open(HOSTILE), only=(16,))
    story.merge(story.run(pr, by(9)), by(9))
    for chart in all_charts(story.quiet(15).history(), pr_patch(pr)):
        assert "<b>d</b>" not in str(go.Figure(chart.figure).to_dict())
        assert set(chart.rows()["repo"]) == {REPO}


def test_on_the_sample_each_pull_request_stands_apart_and_gaps_are_explained(sample):
    chart = trends(sample, Selection(families=["resnet50, batch 1"]), View(by_date=False), {}, 1000)
    pieces = [
        list(xs) for is_gap, xs in itertools.groupby(main_line(chart)["x"], lambda x: x is None) if not is_gap
    ]
    assert [(int(piece[0]), len(piece)) for piece in pieces] == [(0, 5), (1, 2), (2, 2), (4, 2)]
    assert [trace["x"] for trace in chart.figure["data"] if trace["mode"] == "text"] == [[3.5]]


def test_the_samples_batch_1_ddp_slowdown_is_a_bar_below_the_line(sample):
    bars = [
        t for t in sizes.versus_by_size(sample, course(sample, ALL), 700).figure["data"] if t["type"] == "bar"
    ]
    below = [hover for bar in bars for hover, y in zip(bar["hovertext"], bar["y"], strict=True) if y < -0.2]
    assert below == ["<b>resnet50, DDP, batch 1</b><br>#6084, Aug 2021: 21% slower than PyTorch"]


def test_a_step_is_flagged_with_its_size_its_title_and_its_note(story):
    story.noise = 0
    pr = story.quiet(15).land(by(9, 16, 8), title="Copy the buffer")
    notes = {pr_patch(pr): Note(pr_patch(pr), "expected", "It buys accuracy")}
    (label,) = labels(large(story.quiet(15).history(), ONE, View(), notes, 1000))
    assert label.endswith(f"% slower</b> ✎ #{pr}<br>Copy the buffer")


def test_a_drift_is_flagged(story):
    history = story.quiet(15).history()
    drift = {
        "first_merge": 5,
        "last_merge": 40,
        "kind": "regression",
        "runner": "A",
        "benchmark": "net, batch 16",
    }
    drifts = pl.DataFrame([drift | {"before": 140.0, "after": 154.0, "change_pct": 10.0}], DRIFTS)
    assert labels(trends(replace(history, drifts=drifts), ONE, View(), {}, 1000)) == [
        "<b>10.0% slower</b> drift"
    ]


def test_a_rate_is_drawn_as_a_rate(story):
    chart = large(with_benchmarks(story.history(), rate="ops/s"), ONE, View(), {}, 1000)
    assert main_line(chart)["y"][-1] == pytest.approx(1000 / 140, rel=0.01)
    assert chart.title == "Rate in ops/s, higher is better"


def test_the_machines_share_can_be_taken_out(story):
    history = story.history()
    history = replace(history, measurements=history.measurements.with_columns(luck=1.25))
    for machine, expected in ((True, 140), (False, 112)):
        traces = large(history, ONE, View(machine=machine), {}, 1000).figure["data"]
        assert [t["y"][0] for t in traces if t["mode"] == "markers"] == [pytest.approx(expected, rel=0.02)]


@pytest.mark.parametrize(("worse", "sign"), [(1, -1), (-1, 1)])
def test_the_heat_map_knows_which_way_is_better(story, worse, sign):
    story.land(by(20))
    history = with_benchmarks(story.quiet(15).history(), worse=worse)
    rows = course(history, ALL).with_columns(reference_level=None)
    assert sign * heat.overview_map(history, rows, 1000).figure["data"][0]["z"][0][-1] > 0.3


def test_a_thinned_chart_says_so_and_a_short_period_is_whole(story):
    history = story.quiet(100).history()
    assert "44 of 130 runs are drawn" in trends(history, ONE, View(runs=True), {}, 1000).note
    assert (
        "Each dot is a run" in trends(history, replace(ONE, since=date(2023, 1, 15)), View(), {}, 1000).note
    )


def test_the_heat_map_has_a_column_for_each_of_a_few_pull_requests(sample):
    cells = (
        heat.overview_map(sample, course(sample, ALL), 1000).rows().filter(benchmark="resnet50, DDP, batch 1")
    )
    assert cells["period"].to_list() == ["#6084", "#6444", "#8820", "#9267", "#9277"]
