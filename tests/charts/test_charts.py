import itertools

import plotly.graph_objects as go

from speedstats.answers.inbox import findings
from speedstats.answers.selection import Selection
from speedstats.answers.two_runs import run_of
from speedstats.charts import heat, pull, small
from speedstats.charts.trend_rows import View
from speedstats.charts.trends import trends
from speedstats.history.frames import pr_patch
from speedstats.history.notes import Note
from tests.stories import HOSTILE, REPO, by


def all_charts(history, pr):
    notes, run = (
        {pr_patch(pr): Note(pr_patch(pr), "expected", HOSTILE, "now")},
        run_of(history, pr_patch(pr), None),
    )
    for relative, by_date, scale in itertools.product(
        (False, True), (False, True), ("linear", "log", "percent")
    ):
        yield trends(
            history,
            Selection(),
            View(relative=relative, by_date=by_date, scale=scale, branches=by_date),
            notes,
        ).chart
    yield heat.overview_map(history, history.measurements)
    yield heat.coverage_map(history, pr_patch(pr))
    yield from (chart(history, run) for chart in (pull.change_map, pull.change_bars, pull.by_batch_size))
    yield pull.run_by_run(history, history.measurements.filter(pr=pr), notes)
    yield small.before_and_after(history, findings(history, notes)[0])
    yield small.runs_by_runner(history, history.runs)


def test_every_chart_is_valid_plotly_keeps_text_as_text_and_has_rows(story):
    story.run(story.open(), runner=HOSTILE)
    pr = story.land(by(9), title=HOSTILE)
    for chart in all_charts(story.quiet(15).history(), pr):
        checked = go.Figure(chart.figure)
        assert "<b>d</b>" not in str(checked.to_dict())
        assert set(chart.rows()["repo"]) == {REPO}


def test_runners_and_inferred_ddp_are_never_joined_in_one_line(sample):
    figure = trends(
        sample, Selection(families=["resnet50, DDP, batch 1"]), View(by_date=False), {}
    ).chart.figure
    lines = [t["x"] for t in figure["data"] if t["mode"] == "lines" and "name" not in t]
    pieces = [
        list(xs)
        for line in lines
        for is_gap, xs in itertools.groupby(line, lambda x: x is None)
        if not is_gap
    ]
    assert sorted(map(len, pieces)) == [1, 5, 26]


def test_behind_and_a_failed_gate_have_different_shapes(sample):
    figure = trends(sample, Selection(), View(relative=True), {}).chart.figure
    symbols = {trace.name: trace.marker.symbol for trace in go.Figure(figure).data}
    assert symbols["Behind PyTorch"] != symbols["CI gate failed"]


def test_a_step_is_labelled_with_its_culprit_and_its_note(story):
    pr = story.land(by(9, 16, 8))
    notes = {pr_patch(pr): Note(pr_patch(pr), "expected", "It buys accuracy", "now")}
    figure = trends(story.quiet(15).history(), Selection(batch_sizes=[16]), View(), notes).chart.figure
    (labels,) = [trace for trace in go.Figure(figure).data if trace.text]
    assert list(labels.text) == [f"#{pr}✎"]
    assert "It buys accuracy" in labels.hovertext[0]


def test_the_heat_map_groups_a_long_history_by_time(story, sample):
    history = story.quiet(15).history()
    assert heat.overview_map(history, history.measurements).rows()["period"][0] == "2023-01-02"
    cells = heat.overview_map(sample, sample.measurements).rows().filter(benchmark="resnet50, DDP, batch 1")
    assert cells["period"].to_list() == ["#6084", "#6444", "#8820", "#9267", "#9277"]
