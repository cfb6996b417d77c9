"""The before-and-after chart of a finding, and the runs of each runner over time."""

import polars as pl

from speedstats.answers.facts import bare
from speedstats.answers.inbox import Finding, Topic
from speedstats.answers.public import comparisons_table
from speedstats.answers.selection import NO_RUNNER
from speedstats.charts import style
from speedstats.charts.grid import value_axis
from speedstats.charts.heat import with_periods
from speedstats.charts.style import Chart, plain
from speedstats.history.frames import History
from speedstats.stats.steps import NEARBY
from speedstats.words.quantities import scale_for

_RUNNER_LOOKS = (("#8d99a6", ""), ("#9775fa", "/"), ("#22b8cf", "."), ("#74b816", "\\"), ("#a9826b", "-"))


def before_and_after(history: History, finding: Finding) -> Chart:
    """The main line before a finding; then the main line after it, or the slower PR's own runs."""
    series = history.measurements.filter(
        pl.col("benchmark") == finding.benchmark, pl.col("runner").eq_missing(finding.runner)
    )
    main = series if history.is_short else series.drop_nulls("merge")
    if finding.kind == Topic.SLOWER:
        after = series.filter(patch=finding.patch).sort("run").tail(NEARBY)
        before = main.filter(pl.col("place") < after["place"][-1], pl.col("patch") != finding.patch)
    else:
        later = pl.col("placed_at") >= finding.at
        before, after = main.filter(~later), main.filter(later).sort("place").head(NEARBY)
    before = before.sort("place").tail(NEARBY)
    rows = pl.concat([before, after])
    size, unit = scale_for(finding.before, finding.unit)
    drawn = rows.with_columns(x=pl.int_range(pl.len()), y=pl.col("value") / size)
    drawn = style.with_hovers(history, drawn, {finding.patch: finding.note} if finding.note.saved_at else {})
    edge, colour = len(before) - 0.5, style.KIND_COLOURS[finding.kind]
    levels = [finding.before / size, finding.after / size]
    traces = [
        style.line([-0.5, edge], levels[:1] * 2, style.SUBJECT, width=1),
        style.line([edge, len(rows) - 0.5], levels[1:] * 2, colour, width=1),
        style.points(drawn[: len(before)], {"color": style.SUBJECT, "size": 5}),
        style.points(drawn[len(before) :], {"color": colour, "size": 6, "symbol": "diamond"}),
    ]
    y_axis = value_axis(pl.concat([drawn["y"], pl.Series(levels)]), f" {unit}")
    names = ["before", "its runs" if finding.kind == Topic.SLOWER else "after"]
    usual = {
        "fixedrange": True,
        "automargin": True,
        "tickfont": {"size": 10},
        "zeroline": False,
        "gridcolor": style.GRID,
    }
    x_axis = {"tickvals": [edge / 2, (edge + len(rows) - 0.5) / 2], "ticktext": names, "showgrid": False}
    figure = style.figure(traces, 110, xaxis=usual | x_axis, yaxis=usual | y_axis.spec | {"nticks": 4})
    return Chart(f"{finding.kind} {bare(finding.patch)}", figure, lambda: comparisons_table(history, rows))


def runs_by_runner(history: History, runs: pl.DataFrame) -> Chart:
    """How many runs each runner made in each period, and how many were empty."""
    name = (
        pl.when(pl.col("suite_id").is_null())
        .then(pl.lit("Empty run"))
        .otherwise(pl.col("runner").fill_null(NO_RUNNER))
    )
    counts = (
        with_periods(runs, history).group_by(period="column", runner=name, maintain_order=True).len("runs")
    )
    periods = counts["period"].unique(maintain_order=True).to_list()
    looks = {
        runner or NO_RUNNER: _RUNNER_LOOKS[index % len(_RUNNER_LOOKS)]
        for index, runner in enumerate(history.runners)
    }
    traces = []
    for runner, (colour, pattern) in (looks | {"Empty run": (style.SLOWER, "x")}).items():
        if len(own := counts.filter(pl.col("runner") == runner)):
            marker = {"color": colour, "pattern": {"shape": pattern, "size": 5, "fillmode": "overlay"}}
            traces.append(
                {
                    "type": "bar",
                    "name": plain(runner, 40),
                    "x": own["period"].to_list(),
                    "y": own["runs"].to_list(),
                    "marker": marker,
                }
            )
    x_axis = {
        "type": "category",
        "categoryarray": periods,
        "nticks": 7,
        "tickangle": 0,
        "fixedrange": True,
        "automargin": True,
    }
    y_axis = {"title": {"text": "Runs"}, "gridcolor": style.GRID, "fixedrange": True, "automargin": True}
    figure = style.figure(
        traces, 280, barmode="stack", showlegend=True, hovermode="x unified", xaxis=x_axis, yaxis=y_axis
    )
    return Chart(
        "runs by runner", figure, lambda: counts.select(pl.lit(history.repo).alias("repo"), pl.all())
    )
