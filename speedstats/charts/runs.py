"""A patch's runs over their baseline, and the runs of each runner over time."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import polars as pl

from speedstats.answers.addresses import benchmark_address
from speedstats.answers.case import SAME_DAYS, company
from speedstats.answers.course import has_line
from speedstats.answers.facts import with_facts
from speedstats.answers.public import comparisons_table
from speedstats.answers.quantities import change_of
from speedstats.answers.selection import NO_RUNNER
from speedstats.charts import style
from speedstats.charts.axes import in_own_unit, value_axis
from speedstats.charts.grid import MAX_PANELS, Grid, Panel, grid_for, small_multiples
from speedstats.charts.heat import with_periods
from speedstats.charts.style import BAND, Chart, Key, Spec, plain
from speedstats.history.frames import SERIES, History
from speedstats.history.notes import Note

_COMPANY_POINTS = 30  # for each panel
_NEIGHBOURS = 15  # merges on each side


def run_by_run(
    history: History, deciding: pl.DataFrame, notes: Mapping[str, Note], width: int, *, every: bool
) -> Chart:
    """A panel for each of a patch's deciding measurements, or without `every` for one row of them."""
    most = MAX_PANELS if every else max(2, grid_for(width, MAX_PANELS).columns)
    leads = with_facts(history, deciding, "family", "metric", "unit", "rate", "worse")
    changed = history.changes.filter(patch=leads["patch"][0])["benchmark"].implode()
    count, leads = len(leads), leads.sort(~pl.col("benchmark").is_in(changed), maintain_order=True).head(most)
    series = history.measurements.filter(pl.col("benchmark").is_in(leads["benchmark"].implode()))
    patch = history.patch(leads["patch"][0]) or {}
    own = with_facts(history, series.filter(patch=patch["patch"]), "posted_at")
    last, stands_at = patch["runs"], own["place"].max()
    main = (
        series.drop_nulls("merge").filter(pl.col("patch") != patch["patch"], has_line(history)).sort("place")
    )
    main = main.join(leads, on=SERIES, how="semi", nulls_equal=True, maintain_order="left")
    wing = max(0.3, 2 / last)  # the width for those of one side, where its own runs have 1
    step = (pl.int_range(pl.len()) + 1).over(SERIES) * wing / _NEIGHBOURS
    before = main.filter(pl.col("place") < stands_at).reverse().with_columns(x=-step)
    after = main.filter(pl.col("place") > stands_at, patch["merge"] is not None).with_columns(x=1 + step)
    wings = pl.concat([before, after]).filter(pl.col("x").is_between(-wing, 1 + wing))
    others = with_facts(history, company(history, own), "posted_at").filter(
        pl.col("merge").is_null(), last > 1
    )
    near = others.filter((pl.int_range(pl.len()) % (pl.len() // _COMPANY_POINTS + 1) == 0).over(SERIES))
    parts = {
        "own": own.with_columns(x=(pl.col("run") - 0.5) / last),
        "main": wings,
        "near": near.with_columns(x=(_between_runs(own, near) - 0.5) / last),
    }
    drawn = pl.concat((rows.with_columns(part=pl.lit(name)) for name, rows in parts.items()), how="diagonal")
    drawn = with_facts(history, style.with_hovers(history, drawn, notes), "unit", "rate")
    grid = grid_for(width, len(leads))
    x_axis = _run_axis(last, wings["x"], wing, grid)
    panels = [
        _panel(lead, drawn.filter(benchmark=lead["benchmark"]), x_axis, 0.5 / last, leads)
        for lead in leads.iter_rows(named=True)
    ]
    keys = [Key("Its runs", style.SUBJECT, "●")]
    keys += [Key("Baseline and its noise", style.tint(style.SUBJECT, 0.3), "■")] * bool(
        own["baseline"].count()
    )
    keys += [Key("Main line", style.NEUTRAL, "●")] * bool(len(wings))
    keys += [Key("Other PRs of those days", style.NEUTRAL, "○")] * bool(len(near))
    elsewhere = own.join(leads, on=SERIES, how="anti", nulls_equal=True)
    keys += [Key("On another runner", style.OTHERS[0], "●")] * bool(len(elsewhere))
    return Chart(
        "Run by run",
        small_multiples(panels, grid, keys + style.measurement_keys(own)),
        lambda: comparisons_table(history, pl.concat([own, others])),
        f"The {len(leads)} of {count:,} benchmarks that matter most to the verdict." * (count > len(leads)),
    )


def _between_runs(own: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    """Where other runs fall in time between the patch's own, on an axis of run numbers."""
    if others.is_empty():
        return pl.Series(dtype=pl.Float64)
    dated = own.drop_nulls("posted_at").unique("run").sort("run")
    times, runs, margin = dated["posted_at"].dt.epoch("s"), dated["run"], SAME_DAYS.total_seconds()
    known = [times[0] - margin, *times, times[-1] + margin], [runs[0] - 0.5, *runs, runs[-1] + 0.5]
    return pl.Series(np.interp(others["posted_at"].dt.epoch("s"), *known))


def _run_axis(last: int, wings: pl.Series, wing: float, grid: Grid) -> Spec:
    every = -(-last // max(1, int(grid.plot_width / 46 / (1 + 2 * wing * bool(len(wings))))))
    ticks = {(run - 0.5) / last: str(run) for run in range(last, 0, -every)}
    ticks[min(ticks)] = f"run {ticks[min(ticks)]}"
    low, high = -0.02, 1.02
    if (wings < 0).any():
        ticks[-0.7 * wing], low = "before", low - wing
    if (wings > 1).any():
        ticks[1 + 0.6 * wing], high = "after", high + wing
    return {"range": [low, high], "tickvals": list(ticks), "ticktext": list(ticks.values())}


def _panel(lead: Spec, rows: pl.DataFrame, x_axis: Spec, half: float, leads: pl.DataFrame) -> Panel:
    rows, unit = in_own_unit(rows.with_columns(y="value"), "y", "baseline")
    is_here, reach = pl.col("runner").eq_missing(lead["runner"]), 1 + BAND * pl.col("noise_pct") / 100
    own = rows.filter(is_here, part="own").with_columns(
        low=pl.col("baseline") / reach, high=pl.col("baseline") * reach
    )
    main, near = rows.filter(is_here, part="main"), rows.filter(is_here, part="near")
    elsewhere = rows.filter(part="own").join(leads, on=SERIES, how="anti", nulls_equal=True)
    band = [
        ([x - half, x + half], [low] * 2, [high] * 2)
        for x, low, high in own["x", "low", "high"].drop_nulls().rows()
    ]
    own = own.sort("x")
    traces = [
        style.bands(band, style.SUBJECT, 0.2),
        style.points(near, {"color": style.tint(style.NEUTRAL, 0.6), "size": 5, "symbol": "circle-open"}),
        style.points(main, {"color": style.tint(style.NEUTRAL, 0.75), "size": 4}),
        style.points(elsewhere, {"color": style.OTHERS[0], "size": 6}),
        style.line(own["x"].to_list(), own["y"].to_list(), style.SUBJECT),
        *style.measurements(own, style.SUBJECT, 6),
    ]
    others = pl.concat([near["y"], main["y"]])
    typical = others.clip(others.quantile(0.05), others.quantile(0.95))
    y_axis = value_axis(pl.concat([own["y"], own["low"], own["high"], elsewhere["y"], typical]), unit)
    title = (
        f"{lead['family']} on {lead['runner'] or NO_RUNNER}"
        if leads["runner"].n_unique() > 1
        else lead["family"]
    )
    aside = "no baseline" if lead["change_pct"] is None else change_of(lead)
    return Panel(
        title, [t for t in traces if t["x"]], x_axis, y_axis.spec, benchmark_address(lead["family"]), aside
    )


def runs_by_runner(history: History, runs: pl.DataFrame, note: str, width: int) -> Chart:
    """How many runs each runner made in each period, and how many were empty."""
    busiest: Sequence[str] = [runner or NO_RUNNER for runner in history.runners[: len(style.OTHERS)]]
    runner = pl.col("runner").fill_null(NO_RUNNER)
    name = (
        pl.when(pl.col("suite_id").is_null())
        .then(pl.lit("Empty run"))
        .when(runner.is_in(busiest))
        .then(runner)
    )
    counts = (
        with_periods(runs, history)
        .group_by(period="column", runner=name.otherwise(pl.lit("Other runners")), maintain_order=True)
        .len("runs")
    )
    periods = counts["period"].unique(maintain_order=True).to_list()
    colours = dict(zip(busiest, cycle([style.SUBJECT, *style.OTHERS])))
    colours |= {"Other runners": style.NEUTRAL, "Empty run": style.SLOWER}
    keys = [Key(name, colour, "■") for name, colour in colours.items() if name in counts["runner"]]
    traces = []
    for key in keys:
        own = counts.filter(runner=key.name)
        hovers = [
            f"{period}: {count:,} · {plain(key.name)}" for period, count in own["period", "runs"].rows()
        ]
        bars = {"x": [periods.index(period) for period in own["period"]], "y": own["runs"].to_list()}
        traces.append(
            bars | {"type": "bar", "marker": {"color": key.colour}, "hovertext": hovers, "hoverinfo": "text"}
        )
    every = -(-len(periods) * 64 // (width - 50))
    x_axis = {"tickvals": list(range(0, len(periods), every)), "ticktext": periods[::every]}
    figure = small_multiples([Panel("", traces, x_axis, {})], Grid(width, 1, 170), keys, barmode="stack")
    return Chart(
        "Runs by runner", figure, lambda: counts.select(pl.lit(history.repo).alias("repo"), pl.all()), note
    )
