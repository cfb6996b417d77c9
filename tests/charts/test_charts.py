import itertools
import json
from dataclasses import replace
from datetime import date

import plotly.graph_objects as go
import pytest

from speedstats.answers.scaling import latest_of, scaling
from speedstats.answers.selection import Selection
from speedstats.answers.summary import summarise
from speedstats.charts import heat, runs, sizes, style
from speedstats.charts.trend_rows import Scale, Show, View
from speedstats.charts.trends import trends
from speedstats.history.frames import pr_patch
from speedstats.history.notes import Note
from tests.stories import HOSTILE, REPO, FrameStory, Story, by

ALL = Selection()
ONE = Selection(families=["net, batch 16"])
A = Selection(families=["a"])


def drawn(history, selection=A, is_large=True, notes=None, width=1300, **view):
    return trends(
        summarise(history, selection), selection, View(is_large=is_large, **view), notes or {}, width
    )


def labels(chart):
    return [label["text"] for label in chart.figure["layout"]["annotations"] if "ay" in label]


def legend(chart):
    return [trace["name"] for trace in chart.figure["data"] if trace["showlegend"]]


def level_line(chart):
    look = {"color": style.SUBJECT, "width": 2}
    (line,) = (trace for trace in chart.figure["data"] if trace.get("line") == look)
    return line


def pieces(line):
    return [list(xs) for is_gap, xs in itertools.groupby(line["x"], lambda x: x is None) if not is_gap]


def dots(chart):
    return [
        y for trace in chart.figure["data"] if trace.get("marker", {}).get("size") == 4 for y in trace["y"]
    ]


def test_every_chart_is_valid_plotly_keeps_text_as_text_and_has_rows():
    story = Story().quiet(30)
    story.run(story.open(), runner=HOSTILE)
    pr = story.run(story.open(HOSTILE), only=(16,))
    story.merge(story.run(pr, by(9)), by(9))
    history, patch = story.quiet(15).history(), pr_patch(pr)
    notes, summary = {patch: Note(patch, "expected", HOSTILE)}, summarise(history, ALL)
    charts = [
        drawn(
            history, ONE, is_large, notes, show=show, scale=scale, by_date=scale != Scale.LOG, branches=True
        )
        for show, scale in zip(Show, (Scale.AUTO, Scale.LOG, Scale.PERCENT), strict=True)
        for is_large in (False, True)
    ]
    for chart in [
        *charts,
        heat.overview_map(history, summary, 1000),
        heat.coverage_map(history, patch, 1000),
        sizes.versus_by_size(history, summary, 1000),
        sizes.by_size(history, latest_of(scaling(history, ALL)), 1000),
        runs.run_by_run(history, history.measurements.filter("deciding", patch=patch), notes, 1000, 15),
        heat.runner_map(history, history.runs, "", 1000),
    ]:
        assert "<b>d</b>" not in str(go.Figure(chart.figure).to_dict())
        assert len(chart.rows()) and set(chart.rows().get_column("repo", default=[REPO])) == {REPO}


def test_on_the_sample_each_pull_request_stands_apart_and_a_pytorch_dot_opens_its_run(sample):
    chart = drawn(sample, Selection(families=["resnet50, batch 1"]), is_large=False, by_date=False)
    assert [(round(piece[0]), len(piece)) for piece in pieces(level_line(chart))] == [
        (0, 5),
        (1, 2),
        (2, 2),
        (4, 2),
    ]
    assert [trace["x"] for trace in chart.figure["data"] if trace["mode"] == "text"] == [[3]]
    assert level_line(chart)["y"][4] == pytest.approx(37.148)  # the last run of #6084, which was merged
    theirs = next(t for t in chart.figure["data"] if t.get("marker", {}).get("color") == style.REFERENCE)
    assert theirs["customdata"][0] == "./pull_request?pr=6084"


def test_the_samples_batch_1_ddp_slowdown_is_the_highest_bar(sample):
    traces = sizes.versus_by_size(sample, summarise(sample, ALL), 700).figure["data"]
    _, hover = max(
        pair for t in traces if t.get("type") == "bar" for pair in zip(t["y"], t["hovertext"], strict=True)
    )
    assert hover == "<b>resnet50, DDP, batch 1</b><br>#6084, Aug 2021: 1.27× PyTorch's time"


def test_efficiency_is_drawn_over_time_for_each_batch_size(sample):
    figure = go.Figure(sizes.efficiency_over_time(sample, scaling(sample, ALL), 1000).figure)
    assert [trace.name for trace in figure.data] == ["OneFlow", "PyTorch"] * 5
    assert (figure.layout.xaxis.ticktext[0], round(figure.data[0].y[-1])) == ("#9277", 76)


def test_a_change_is_flagged_with_its_size_its_title_and_its_note():
    story = FrameStory(noise=0.0001).quiet(30)
    pr = story.land(by(9, "a", "b"), title="Copy the buffer")
    notes = {pr_patch(pr): Note(pr_patch(pr), "expected", "It buys accuracy")}
    (label,) = labels(drawn(story.quiet(15).history(), notes=notes))
    assert label.endswith(f"+9.0%</span></b> #{pr} ✎<br>Copy the buffer<br> ")


def test_a_drift_is_flagged_and_has_a_legend():
    story = FrameStory().quiet(40)
    for _ in range(100):
        story.land(by(0.2, "a"))
    chart = drawn(story.quiet(40).history())
    assert "gradually" in labels(chart)[0] and "Gradual regression" in legend(chart)


def test_months_without_runs_are_not_drawn_as_a_line():
    story = FrameStory().quiet(40)
    story.wait(400)
    before, after = pieces(level_line(drawn(story.quiet(4).history())))
    assert after[0] - before[-1] > 390 * 86_400_000 and after[-1] > after[0]
    assert len(pieces(level_line(drawn(story.history(), replace(A, first_pr=138))))) == 2


def test_the_band_holds_eight_runs_in_ten_and_a_spike_goes_off_the_scale():
    story = FrameStory(noise=0.01, machines=(1, 1, 1.1)).quiet(100)
    story.land(busy=9)
    chart = drawn(story.quiet(20).history())
    edges = [y for trace in chart.figure["data"] if trace.get("fill") for y in trace["y"] if y]
    inside = [min(edges) <= y <= max(edges) for y in dots(chart)]
    assert sum(inside) / len(inside) == pytest.approx(0.8, abs=0.05)
    assert max(dots(chart)) < 130 and {"Run off the scale", "8 in 10 runs", "Run"} <= set(legend(chart))


def test_the_runners_noise_can_be_removed():
    history = FrameStory(machines=(1, 1.3)).quiet(60).history()
    plain, steady = (dots(drawn(history, steady=steady)) for steady in (False, True))
    assert max(plain) / min(plain) > 1.25 and max(steady) / min(steady) < 1.1


def test_a_rate_is_drawn_as_a_rate():
    chart = drawn(FrameStory(rate="ops/s").quiet(15).history())
    assert level_line(chart)["y"][-1] == pytest.approx(1000 / 100, rel=0.01)
    assert chart.title == "Rate in ops/s, higher is better"


@pytest.mark.parametrize("worse", [1, -1])
def test_the_heat_map_knows_which_way_is_better_and_names_quarters(worse):
    story = FrameStory("a", worse=worse)
    for merge in range(60):
        story.land(by(20, "a") if merge == 30 else ())
        story.wait(15)
    history = story.history()
    chart = heat.overview_map(history, summarise(history, ALL), 1000)
    assert worse * chart.figure["data"][0]["z"][0][-1] > 0.3
    assert chart.rows()["period"][:2].to_list() == ["Q1 2023", "Q2 2023"]


def test_a_thinned_chart_says_so_and_a_short_period_is_whole():
    history = FrameStory("a").quiet(130).history()
    assert "44 of 130 runs are drawn" in drawn(history, is_large=False, runs=True).note
    recent = drawn(history, replace(A, since=date(2023, 1, 15)), is_large=False)
    assert dots(recent) and "are drawn" not in recent.note


def test_a_benchmark_that_was_never_merged_is_drawn_by_its_runs():
    story = FrameStory("ab").quiet(45, only="b")
    story.run(story.run(story.open()))
    assert len(level_line(drawn(story.history()))["y"]) == 2


def test_a_narrow_chart_carries_a_wide_one_for_saving(sample):
    narrow = drawn(sample, ALL, is_large=False, width=350).figure["layout"]
    slide = json.loads(narrow["meta"])["slide"]["layout"]
    assert [len(layout["grid"]["subplots"][0]) for layout in (narrow, slide)] == [1, 3]


def test_a_step_is_upright_and_a_large_one_gets_a_log_scale():
    story = FrameStory("a", noise=0.0001).quiet(30)
    story.wait(8)
    story.land(by(2000, "a"))
    history = story.quiet(15).history()
    line = level_line(drawn(history))
    points = list(zip(line["x"], line["y"], strict=True))
    assert all(x == next_x or y == next_y for (x, y), (next_x, next_y) in itertools.pairwise(points))
    axes = [drawn(history, scale=scale).figure["layout"]["yaxis"] for scale in (Scale.AUTO, Scale.LINEAR)]
    assert [axis.get("type") for axis in axes] == ["log", None]
    assert axes[0]["range"] == pytest.approx([-1.09, 0.41], abs=0.01)  # around 0.1 s and 2.1 s
