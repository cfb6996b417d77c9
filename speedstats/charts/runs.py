"""A patch's runs over their baseline, and the runs of each runner over time."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import cycle

import numpy as np
import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.answers.levels import has_line
from speedstats.answers.names import benchmark_address, branch_name
from speedstats.answers.public import comparisons_table
from speedstats.answers.quantities import change_of, in_own_unit
from speedstats.answers.selection import NO_RUNNER
from speedstats.charts import style
from speedstats.charts.heat import with_periods
from speedstats.charts.panels import MAX_PANELS, Panel, small_multiples, value_axis
from speedstats.charts.style import BAND, Chart, Key, Spec, plain
from speedstats.history.frames import SERIES, History, Row
from speedstats.history.notes import Note

_NEIGHBOURS = 15  # runs of the default branch on each side
_SAME_DAYS = timedelta(days=3)
_OTHER_RUNS = 30  # of other pull requests, at most
_RUN_LABEL_PX = 46


def run_by_run(
    history: History, deciding: pl.DataFrame, notes: Mapping[str, Note], width: int, *, every: bool
) -> Chart:
    """Draw a panel for each of a patch's deciding measurements, or without `every` for the first three."""
    leads = with_facts(history, deciding, "family", "rate")
    patch = history.patch(leads["patch"][0]) or {}
    changed = pl.col("benchmark").is_in(history.changes.filter(patch=patch["patch"])["benchmark"].implode())
    count, leads = len(leads), leads.sort(~changed, maintain_order=True).head(MAX_PANELS if every else 3)

    runs = _placed_runs(history, patch, leads["runner"])
    rows = history.measurements_of(runs).join(leads, on="benchmark", how="semi")
    drawn = style.with_hovers(history, rows.join(runs.select("run_id", "x", "part"), on="run_id"), notes)
    drawn = with_facts(history, drawn, "unit", "rate").sort("x")
    is_elsewhere = (pl.col("part") == "own") & pl.col("deciding_runner").is_null()
    drawn = drawn.join(leads.select(*SERIES, deciding_runner=True), on=SERIES, how="left", nulls_equal=True)
    drawn = drawn.with_columns(part=pl.when(is_elsewhere).then(pl.lit("elsewhere")).otherwise("part"))
    has_runners = leads["runner"].n_unique() > 1
    panels = [_panel(lead, drawn, patch["runs"], has_runners) for lead in leads.iter_rows(named=True)]

    own = drawn.filter(part="own")
    keys = {
        Key("Its runs", style.SUBJECT, "circle"): True,
        Key("Baseline and noise", style.tint(style.SUBJECT, 0.3), "square"): own["baseline"].count(),
        Key(f"Runs of {branch_name(history)}", style.NEUTRAL, "circle"): "branch" in drawn["part"],
        Key("Other PRs of those days", style.NEUTRAL, "circle-open"): "other" in drawn["part"],
        Key("On another runner", style.OTHERS[0], "circle"): "elsewhere" in drawn["part"],
    }
    legend = [key for key, is_drawn in keys.items() if is_drawn] + style.verdict_keys(own)
    return Chart(
        "Run by run",
        small_multiples(panels, lambda px: _run_axis(patch["runs"], runs["x"], px), legend, width),
        lambda: comparisons_table(history, rows),
        "run-by-run",
        f"The {len(leads)} of {count:,} benchmarks that matter most to the verdict." * (count > len(leads)),
    )


def _placed_runs(history: History, patch: Row, runners: pl.Series) -> pl.DataFrame:
    """Give the runs to draw, each with its `part` and its `x`. The patch's own spread from 0 to 1."""
    last, is_own = patch["runs"], pl.col("patch") == patch["patch"]
    own = history.runs.filter(is_own).drop_nulls("suite_id").sort("run")
    others = history.runs.filter(~is_own).join(own, on="suite_id", how="semi")
    others = others.join(runners.to_frame(), on="runner", how="semi", nulls_equal=True).sort("place")

    merged, is_before = (
        others.drop_nulls("merge").filter(has_line(history)),
        pl.col("place") < own["place"].max(),
    )
    nth = (pl.int_range(pl.len()) + 1).over("runner", "suite_id")
    distance = nth * max(0.3, 2 / last) / _NEIGHBOURS
    before = merged.filter(is_before).reverse().filter(nth <= _NEIGHBOURS)
    after = merged.filter(~is_before, patch["merge"] is not None).filter(nth <= _NEIGHBOURS)
    parts = [
        own.with_columns(part=pl.lit("own"), x=(pl.col("run") - 0.5) / last),
        before.with_columns(part=pl.lit("branch"), x=-distance),
        after.with_columns(part=pl.lit("branch"), x=1 + distance),
    ]
    if len(dated := own.drop_nulls("posted_at")) > 1:
        # Other pull requests' runs go between the patch's own, by their time.
        times = pl.Series(
            [dated["posted_at"][0] - _SAME_DAYS, *dated["posted_at"], dated["posted_at"][-1] + _SAME_DAYS]
        )
        near = others.filter(pl.col("merge").is_null(), pl.col("posted_at").is_between(times[0], times[-1]))
        near = near.gather_every(len(near) // _OTHER_RUNS + 1)
        spots = [0, *((dated["run"] - 0.5) / last), 1]
        x = np.interp(near["posted_at"].dt.epoch("s"), times.dt.epoch("s"), spots)
        parts.append(near.with_columns(part=pl.lit("other"), x=x))
    return pl.concat(parts)


def _run_axis(last: int, x: pl.Series, px: float) -> Spec:
    low, high = min(0, *x) - 0.02, max(1, *x) + 0.02
    every = -(-last // max(1, int(px / _RUN_LABEL_PX / (high - low))))
    ticks = {(run - 0.5) / last: str(run) for run in range(last, 0, -every)}
    ticks[min(ticks)] = f"run {ticks[min(ticks)]}"
    if low < -0.2:
        ticks[0.7 * low] = "before"
    if high > 1.2:
        ticks[1 + 0.6 * (high - 1)] = "after"
    return {"range": [low, high], "tickvals": list(ticks), "ticktext": list(ticks.values())}


def _panel(lead: Row, drawn: pl.DataFrame, last_run: int, has_runners: bool) -> Panel:
    rows = drawn.filter(benchmark=lead["benchmark"]).sort("x")
    rows, unit = in_own_unit(rows.with_columns(y="value"), "y", "baseline")
    here, elsewhere = rows.filter(pl.col("runner").eq_missing(lead["runner"])), rows.filter(part="elsewhere")
    reach, half = 1 + BAND * pl.col("noise_pct") / 100, 0.5 / last_run
    own = here.filter(part="own").with_columns(
        low=pl.col("baseline") / reach, high=pl.col("baseline") * reach
    )
    band = [
        ([x - half, x + half], [low] * 2, [high] * 2)
        for x, low, high in own["x", "low", "high"].drop_nulls().rows()
    ]
    # A spike in somebody else's run must not flatten the patch's own.
    others = here.filter(pl.col("part") != "own")
    typical = others["y"].clip(others["y"].quantile(0.05), others["y"].quantile(0.95))
    heights = pl.concat([own["y"], own["low"], own["high"], elsewhere["y"], typical]).drop_nulls()
    others = others.filter(pl.col("y").is_between(heights.min(), heights.max()))
    traces = [
        style.bands(band, style.SUBJECT, 0.2),
        style.points(
            others.filter(part="other"), {"color": style.NEUTRAL, "size": 5, "symbol": "circle-open"}
        ),
        style.points(others.filter(part="branch"), {"color": style.tint(style.NEUTRAL, 0.75), "size": 4}),
        style.points(elsewhere, {"color": style.OTHERS[0], "size": 6}),
        style.line(own["x"], own["y"], style.SUBJECT),
        *style.judged_points(own, style.SUBJECT, 6),
    ]
    title = lead["family"] + (f" on {lead['runner'] or NO_RUNNER}" if has_runners else "")
    aside = "not judged" if lead["change_pct"] is None else change_of(lead)
    return Panel(title, traces, value_axis(heights, unit), benchmark_address(lead["family"]), aside)


def runs_by_runner(history: History, runs: pl.DataFrame, note: str, width: int) -> Chart:
    """Show how many runs each runner made in each period, and how many were empty."""
    busiest: Sequence[str] = [runner or NO_RUNNER for runner in history.runners[: len(style.OTHERS)]]
    runner = pl.col("runner").fill_null(NO_RUNNER)
    name = (
        pl.when(pl.col("suite_id").is_null())
        .then(pl.lit("Empty run"))
        .when(runner.is_in(busiest))
        .then(runner)
    )
    counts = (
        with_periods(runs, history, most=40)
        .group_by(period="column", runner=name.otherwise(pl.lit("Other runners")), maintain_order=True)
        .len("runs")
    )
    periods = counts["period"].unique(maintain_order=True).to_list()
    colours = dict(zip(busiest, cycle([style.SUBJECT, *style.OTHERS])))
    colours |= {"Other runners": style.NEUTRAL, "Empty run": style.SLOWER}
    keys = [Key(name, colour, "square") for name, colour in colours.items() if name in counts["runner"]]
    traces = []
    for key in keys:
        own = counts.filter(runner=key.name)
        bars = {"type": "bar", "x": own["period"].to_list(), "y": own["runs"].to_list()}
        hovers = [f"{period}: {count:,} · {plain(key.name)}" for period, _, count in own.rows()]
        traces.append(bars | {"marker": {"color": key.colour}, "hovertext": hovers, "hoverinfo": "text"})

    def x_axis(px: float) -> Spec:
        return {"type": "category", "categoryarray": periods, "nticks": int(px / 80) + 1}

    figure = small_multiples([Panel("", traces, {})], x_axis, keys, width)
    table = counts.select(pl.lit(history.repo).alias("repo"), pl.all())
    return Chart("Runs by runner", figure, lambda: table, "runs-by-runner", note)
