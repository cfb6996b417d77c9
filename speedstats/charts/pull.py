"""The charts of one pull request."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from speedstats.answers.assessment import SAME_DAYS, company, worst_first
from speedstats.answers.facts import with_facts
from speedstats.answers.public import comparisons_table
from speedstats.charts import style
from speedstats.charts.grid import Panel, ValueAxis, arrange, fits_grid, small_multiples, value_axis
from speedstats.charts.heat import CHANGE_COLOURS, heat_map
from speedstats.charts.style import BAND, Chart, Spec, plain
from speedstats.charts.thinning import thinned
from speedstats.history.frames import History, Verdict
from speedstats.history.notes import Note
from speedstats.words.names import VERDICTS, families_of, reference_name, size_label, subject_name, with_kinds
from speedstats.words.quantities import scale_for, signed

MAX_BARS = 15

_COMPANY_POINTS = 40  # for each panel
_MAX_MODELS = 4
_OTHER_RUNNER = {"symbol": "circle-open", "size": 15, "color": style.NEUTRAL}


def change_map(history: History, rows: pl.DataFrame) -> Chart | None:
    """One run's change by size and mode; None where benchmarks have no sizes."""
    families = families_of(with_kinds(history.benchmarks).join(rows, on="benchmark", how="semi"))
    if not fits_grid(families) or not rows["change_pct"].count():
        return None
    cells = style.with_hovers(history, _with_kind(history, rows).unique("family", keep="first"), {})
    sizes = families.sort(pl.col("batch_size").is_null(), "size").select("batch_size", "num_workers")
    columns = list(dict.fromkeys(_size(*size) for size in sizes.iter_rows()))
    words = VERDICTS | {Verdict.UNCHANGED: "", None: ""}
    texts = [
        "n/a" if change is None else f"{signed(change)}<br>{words[verdict]}".removesuffix("<br>")
        for change, verdict in cells.select("change_pct", "verdict").iter_rows()
    ]
    # What is within noise stays pale, however large it is.
    shade = (
        pl.when(pl.col("verdict").is_in([Verdict.UNCHANGED, Verdict.ENVIRONMENT]))
        .then(0)
        .otherwise(pl.col("worse") * pl.col("change_pct").sign() * pl.col("change_pct").abs().sqrt())
    )
    drawn = cells.select(
        "hover",
        row="kind",
        z=shade.fill_null(0),
        text=pl.Series(texts),
        column=pl.Series([_size(*size) for size in cells.select("batch_size", "num_workers").iter_rows()]),
    )
    look = {"colorscale": CHANGE_COLOURS, "zmin": -4, "zmax": 4}
    figure = heat_map(drawn, families["kind"].unique(maintain_order=True).to_list(), columns, look, row_px=52)
    figure["layout"]["xaxis"] |= {
        "tickvals": list(range(len(columns))),
        "ticktext": [name.replace(" ", "<br>") for name in columns],
    }
    return Chart("change by size and mode", figure, lambda: comparisons_table(history, rows))


def _with_kind(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    named = with_kinds(history.benchmarks).select("benchmark", "kind")
    rows = with_facts(history, rows, "family", "model", "mode", "batch_size", "num_workers", "unit", "worse")
    return rows.join(named, on="benchmark", maintain_order="left")


def _size(batch_size: int | None, num_workers: int | None) -> str:
    return size_label(batch_size, num_workers) or ""


def change_bars(history: History, rows: pl.DataFrame) -> Chart | None:
    """The subject's change beside the reference's, over the reach of the noise. The worst are on top."""
    judged = worst_first(rows.drop_nulls("change_pct")).head(MAX_BARS)
    if judged.is_empty():
        return None
    judged = style.with_hovers(history, with_facts(history, judged, "family"), {})
    y, reach = list(range(len(judged))), BAND * judged["noise_pct"]
    bar = {
        "type": "bar",
        "orientation": "h",
        "y": y,
        "hovertext": judged["hover"].to_list(),
        "hoverinfo": "text",
    }
    noise = {"name": "Usual noise", "x": (2 * reach).to_list(), "base": (-reach).to_list(), "width": 0.9}
    traces = [bar | noise | {"marker": {"color": style.tint(style.NEUTRAL, 0.2)}, "hoverinfo": "skip"}]
    sides = [
        (subject_name(history), "change_pct", style.SUBJECT),
        (reference_name(history), "reference_change_pct", style.REFERENCE),
    ]
    sides = [side for side in sides if judged[side[1]].count()]
    for index, (name, column, colour) in enumerate(sides):
        place = {"width": 0.7 / len(sides), "offset": -0.35 + 0.35 * index}
        traces.append(
            bar | place | {"name": plain(name), "x": judged[column].to_list(), "marker": {"color": colour}}
        )
    figure = style.figure(
        traces,
        24 * len(judged) + 100,
        barmode="overlay",
        xaxis={
            "ticksuffix": "%",
            "title": {"text": "Change in time; right is slower"},
            "gridcolor": style.GRID,
            "showgrid": True,
            "automargin": True,
            "fixedrange": True,
        },
        yaxis={
            "tickvals": y,
            "ticktext": [plain(name, 34) for name in judged["family"]],
            "autorange": "reversed",
            "automargin": True,
            "fixedrange": True,
            "showgrid": False,
        },
    )
    return Chart("change beside the reference", figure, lambda: comparisons_table(history, rows))


def run_by_run(history: History, rows: pl.DataFrame, notes: Mapping[str, Note]) -> Chart:
    """Each benchmark's runs over its baseline's band, among other PRs' runs of the same days."""
    concern = pl.col("change_pct").abs() * pl.when(pl.col("verdict") == Verdict.UNCHANGED).then(
        1e-3
    ).otherwise(1)
    concerns = rows.group_by("benchmark").agg(concern=concern.max())
    panels = arrange(
        with_kinds(history.benchmarks).join(concerns, on="benchmark", maintain_order="left"), first="concern"
    )
    facts = "family", "unit", "posted_at"
    rows = with_facts(history, rows, *facts).filter(
        pl.col("family").is_in([panel.family for panel in panels])
    )
    last = history.runs.filter(patch=rows["patch"][0]).select(pl.max("run")).item()
    others = with_facts(history, company(history, rows), *facts)
    own = style.with_hovers(history, rows.with_columns(x=pl.col("run").cast(pl.Float64)), notes)
    near = thinned(others.sort("place"), _COMPANY_POINTS, pl.lit(False))
    near = style.with_hovers(history, near.with_columns(x=_between_runs(rows, near)), notes)
    contents = [
        _runs_panel(history, own.filter(family=panel.family), near.filter(family=panel.family))
        for panel in panels
    ]
    legend = [style.key(subject_name(history), line={"color": style.SUBJECT})]
    if rows["baseline"].count():
        legend.append(
            style.key("Baseline and its noise", line={"color": style.tint(style.SUBJECT, 0.25), "width": 9})
        )
    if len(near):
        legend.append(
            style.key("Other PRs, same days", marker={"color": style.tint(style.NEUTRAL, 0.6), "size": 5})
        )
    if own["runner"].n_unique() > 1:
        legend.append(style.key("On another runner", marker=_OTHER_RUNNER))
    x_axis = {
        "range": [0.3, last + 0.7],
        "tick0": 1,
        "dtick": -(-last // 4),
        "tickprefix": "run ",
        "showtickprefix": "first",
        "fixedrange": True,
        "tickangle": 0,
    }
    figure = small_multiples(panels, contents, x_axis, legend + style.measurement_keys(history, own))
    return Chart("run by run", figure, lambda: comparisons_table(history, pl.concat([rows, others])))


def _between_runs(own: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    """Where other runs fall in time between the PR's own, on an axis of run numbers."""
    if others.is_empty():
        return pl.Series(dtype=pl.Float64)
    dated = own.drop_nulls("posted_at").unique("run").sort("run")
    times, runs, margin = dated["posted_at"].dt.epoch("s"), dated["run"], SAME_DAYS.total_seconds()
    known = [times[0] - margin, *times, times[-1] + margin], [runs[0] - 0.6, *runs, runs[-1] + 0.6]
    return pl.Series(np.interp(others["posted_at"].dt.epoch("s"), *known))


def _runs_panel(history: History, own: pl.DataFrame, near: pl.DataFrame) -> tuple[list[Spec], ValueAxis]:
    size, unit = scale_for(own["value"][0], own["unit"][0])
    reach, level = 1 + BAND * pl.col("noise_pct") / 100, pl.col("baseline") / size
    own = own.with_columns(y=pl.col("value") / size, low=level / reach, high=level * reach)
    near = near.with_columns(y=pl.col("value") / size)
    traces = [style.points(near, {"color": style.tint(style.NEUTRAL, 0.45), "size": 4})]
    for part in own.partition_by("runner", "benchmark"):
        order, judged = history.runners.index(part["runner"][0]), part.drop_nulls("low")
        for stretch in judged.with_columns(
            gap=(pl.col("x").diff() > 1).fill_null(False).cum_sum()
        ).partition_by("gap"):
            x = [edge for x in stretch["x"] for edge in (x - 0.5, x + 0.5)]
            low, high = (stretch[side].to_numpy().repeat(2).tolist() for side in ("low", "high"))
            traces.append(style.band(x, low, high, style.SUBJECT, 0.22))
        traces.append(
            style.line(
                part["x"].to_list(),
                part["y"].to_list(),
                style.SUBJECT,
                dash=style.dash(order),
            )
        )
    usual_runner = min(own["runner"], key=history.runners.index)
    traces.append(style.points(own.filter(pl.col("runner").ne_missing(usual_runner)), _OTHER_RUNNER))
    typical = near["y"].clip(near["y"].quantile(0.05), near["y"].quantile(0.95))
    axis = value_axis(pl.concat([own["y"], own["low"], own["high"], typical]), f" {unit}", headroom=0.12)
    return traces + style.measurements(own, 6), axis


def by_batch_size(history: History, rows: pl.DataFrame) -> Chart | None:
    """One run's latency and relative speed against batch size, a row of panels for each model."""
    sized = _with_kind(history, rows).drop_nulls("batch_size").sort("batch_size")
    if sized.is_empty():
        return None
    sizes = sized["batch_size"].unique().sort().to_list()
    kinds = sized.sort("mode", "kind", descending=True)["kind"].unique(maintain_order=True).to_list()
    sized = style.with_hovers(history, sized.with_columns(x=pl.col("batch_size").rank("dense")), {})
    panels, contents = [], []
    for row, model in enumerate(sized.partition_by("model")[:_MAX_MODELS]):
        size, unit = scale_for(model["value"][0], model["unit"][0])
        model = model.with_columns(pl.col("value", "reference") / size)
        measures = [("Latency", f" {unit}", {"value": style.SUBJECT, "reference": style.REFERENCE})]
        if model["relative_speed"].count():
            measures.append(("Relative speed", "×", {"relative_speed": style.SUBJECT}))
        for column, (title, suffix, colours) in enumerate(measures):
            panels.append(Panel("", f"{title}, {model['model'][0]}", row, column))
            axis = value_axis(
                pl.concat([*(model[name] for name in colours), pl.Series([float(column)])]), suffix
            )
            traces = style.parity([0.5, len(sizes) + 0.5], axis.at(0)) if column else []
            for part in model.partition_by("kind"):
                dash = style.dash(kinds.index(part["kind"][0]))
                for name, colour in colours.items():
                    look = {"mode": "lines+markers", "line": {"color": colour, "dash": dash}}
                    traces.append(style.points(part, {"color": colour, "size": 7}, name) | look)
            contents.append((traces, axis))
    legend = [
        style.key(name, line={"color": colour})
        for name, colour in (
            (subject_name(history), style.SUBJECT),
            (reference_name(history), style.REFERENCE),
        )
        if colour == style.SUBJECT or history.has_reference
    ]
    legend += [
        style.key(kind, line={"color": style.NEUTRAL, "dash": dash})
        for kind, dash in zip(kinds, style.DASHES, strict=False)
    ]
    x_axis = {
        "tickvals": list(range(1, len(sizes) + 1)),
        "ticktext": [f"batch {size}" for size in sizes],
        "range": [0.5, len(sizes) + 0.5],
        "fixedrange": True,
    }
    return Chart(
        "against batch size",
        small_multiples(panels, contents, x_axis, legend),
        lambda: comparisons_table(history, _with_kind(history, rows).drop_nulls("batch_size")),
    )
