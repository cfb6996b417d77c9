"""A patch's runs over their baseline, among the runs of the default branch and of other pull requests."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np
import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.answers.levels import has_line
from speedstats.answers.names import NO_RUNNER, benchmark_address, branch_name
from speedstats.answers.public import comparisons_table
from speedstats.answers.quantities import change_of, in_own_unit
from speedstats.charts import style
from speedstats.charts.panels import Panel, small_multiples, value_axis
from speedstats.charts.style import BAND, NEUTRAL, SUBJECT, Chart
from speedstats.history.frames import History, Row
from speedstats.history.notes import Note

_NEIGHBOURS = 15  # runs of the default branch on each side
_SAME_DAYS = timedelta(days=3)
_OTHER_RUNS = 30  # of other pull requests, at most


def run_by_run(
    history: History, deciding: pl.DataFrame, notes: Mapping[str, Note], width: int, most: int
) -> Chart:
    """Draw a panel for the first `most` of the measurements that decide a patch's verdict."""
    patch = history.patch(deciding["patch"][0]) or {}
    lasted = pl.col("benchmark").is_in(history.changes.filter(patch=patch["patch"])["benchmark"].implode())
    leads = with_facts(history, deciding.sort(~lasted, maintain_order=True).head(most), "family", "rate")
    runs = _placed_runs(history, patch, leads["runner"])
    rows = history.measurements_of(runs).join(leads, on="benchmark", how="semi")
    drawn = style.with_hovers(history, rows.join(runs.select("run_id", "x", "part"), on="run_id"), notes)
    drawn = with_facts(history, drawn, "unit", "rate").sort("x").with_columns(y="value")
    panels = [_panel(history, lead, drawn, leads["runner"].n_unique() > 1) for lead in leads.to_dicts()]

    last = patch["runs"]
    low, high = min(1, *runs["x"]) - 0.7, max(last, *runs["x"]) + 0.7
    labels: dict[float, str] = {0.7 * low: "before"} if low < 0 else {}
    labels |= {run: f"run {run}" for run in range(1, last + 1)}
    labels |= {(last + 2 * high) / 3: "after"} if high > last + 1 else {}
    figure = small_multiples(panels, style.labelled_axis(labels, low, high), width, 125)
    note = f"The {most} of {len(deciding):,} benchmarks that matter most to the verdict."
    note = note if len(deciding) > most else ""
    return Chart("Run by run", figure, lambda: comparisons_table(history, rows), "run-by-run", note)


def _placed_runs(history: History, patch: Row, runners: pl.Series) -> pl.DataFrame:
    """Give the runs to draw, each with its `part` and its `x`, which for the patch's own is their number."""
    last, is_own = patch["runs"], pl.col("patch") == patch["patch"]
    own = history.runs.filter(is_own).drop_nulls("suite_id").sort("run")
    others = history.runs.filter(~is_own).join(own, on="suite_id", how="semi")
    others = others.join(runners.to_frame(), on="runner", how="semi", nulls_equal=True).sort("place")

    merged = others.drop_nulls("merge").filter(has_line(history))
    is_before = pl.col("place") < own["place"].max()
    nth = (pl.int_range(pl.len()) + 1).over("runner", "suite_id")
    distance = 0.5 + nth / _NEIGHBOURS * max(2, 0.3 * last)
    before = merged.filter(is_before).reverse().filter(nth <= _NEIGHBOURS)
    after = merged.filter(~is_before, patch["merge"] is not None).filter(nth <= _NEIGHBOURS)
    parts = [
        own.with_columns(part=pl.lit("own"), x=pl.col("run") * 1.0),
        before.with_columns(part=pl.lit("branch"), x=1 - distance),
        after.with_columns(part=pl.lit("branch"), x=last + distance),
    ]
    if len(dated := own.drop_nulls("posted_at")) > 1:
        # Other pull requests' runs go between the patch's own, by their time.
        own_times = dated["posted_at"]
        times = pl.Series([own_times[0] - _SAME_DAYS, *own_times, own_times[-1] + _SAME_DAYS])
        near = others.filter(pl.col("merge").is_null(), pl.col("posted_at").is_between(times[0], times[-1]))
        near = near.gather_every(len(near) // _OTHER_RUNS + 1)
        x = np.interp(near["posted_at"].dt.epoch("s"), times.dt.epoch("s"), [0.5, *dated["run"], last + 0.5])
        parts.append(near.with_columns(part=pl.lit("other"), x=x))
    return pl.concat(parts)


def _panel(history: History, lead: Row, drawn: pl.DataFrame, names_runner: bool) -> Panel:
    rows, unit = in_own_unit(drawn.filter(benchmark=lead["benchmark"]), "y", "baseline")
    is_own, is_here = pl.col("part") == "own", pl.col("runner").eq_missing(lead["runner"])
    own, elsewhere = rows.filter(is_own, is_here), rows.filter(is_own, ~is_here)
    reach = 1 + BAND * pl.col("noise_pct") / 100
    noise = own.select("x", low=pl.col("baseline") / reach, high=pl.col("baseline") * reach).drop_nulls()
    boxes = (([x - 0.5, x + 0.5], [low, low], [high, high]) for x, low, high in noise.rows())
    # A spike in somebody else's run must not flatten the patch's own.
    others = rows.filter(~is_own, is_here)
    typical = others["y"].clip(others["y"].quantile(0.05), others["y"].quantile(0.95))
    heights = pl.concat([own["y"], noise["low"], noise["high"], elsewhere["y"], typical]).drop_nulls()
    others = others.filter(pl.col("y").is_between(heights.min(), heights.max()))
    traces = [
        style.band(boxes, "Baseline and noise"),
        style.points(others.filter(part="branch"), NEUTRAL, f"Runs of {branch_name(history)}", 4),
        style.points(others.filter(part="other"), NEUTRAL, "Other PRs of those days", 5, "circle-open"),
        style.points(elsewhere, style.OTHERS[0], "On another runner", 6),
        style.line([(own["x"], own["y"])], SUBJECT),
        *style.judged_points(own, SUBJECT, "Its runs", 6),
    ]
    title = lead["family"] + (f" on {lead['runner'] or NO_RUNNER}" if names_runner else "")
    aside = "not judged" if lead["change_pct"] is None else change_of(lead)
    return Panel(title, traces, value_axis(heights, unit), benchmark_address(lead["family"]), aside)
