"""By batch size: the subject against the reference, throughput, and DDP's scaling."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from speedstats.answers.addresses import benchmark_address
from speedstats.answers.course import has_line, landed, slices
from speedstats.answers.names import MODES, reference_name, short, subject_name
from speedstats.answers.quantities import against
from speedstats.answers.scaling import latest_of, scaling, scaling_table, workloads
from speedstats.charts import style
from speedstats.charts.axes import ValueAxis, in_own_unit, time_axis, value_axis
from speedstats.charts.grid import Grid, Panel, grid_for, small_multiples
from speedstats.charts.style import Chart, Key, Spec, plain, tint
from speedstats.history.frames import History

_SIDES = {"": style.SUBJECT, "reference_": style.REFERENCE}  # by the start of their columns' names
_SLICES = 60
_SPEED_TICKS = (  # by the doublings that an axis spans
    (2, (0.1, 0.25, 0.5, 1, 2, 4, 10)),
    (0.7, (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3)),
    (0, (0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5)),
)


def versus_by_size(history: History, course: pl.DataFrame, width: int) -> Chart | None:
    """The main workload's relative speed at first and now, a single GPU beside DDP."""
    rows = scaling(history, landed(course)).drop_nulls("reference_level")
    rows = rows.filter(pl.col("workload").is_in(workloads(rows)[:1])).with_columns(
        speed=pl.col("reference_level") / pl.col("level")
    )
    if rows["batch_size"].n_unique() < 2:
        return None
    now = latest_of(rows)
    first = (
        rows.unique("family", keep="first").join(now, on=["family", "place"], how="anti").sort("batch_size")
    )
    sizes, modes = _sizes(rows), [mode for mode in MODES if mode in now["mode"]]
    heights = pl.concat([now["speed"], first["speed"], pl.Series([0.93, 1.07])]).log(2).sort()
    grid = Grid(width, len(modes) if width > 560 else 1, 270 if width > 560 else 160)
    reach = heights[-1] - heights[0]
    margin = reach * 24 / grid.plot_px  # for the labels
    steps = next(steps for least, steps in _SPEED_TICKS if reach >= least)
    y_axis = {
        "range": [heights[0] - margin, heights[-1] + margin],
        "tickvals": [math.log2(step) for step in steps],
        "ticktext": [_gain(step) if step != 1 else plain(history.reference or "level", 8) for step in steps],
    }
    panels = []
    for mode in modes:
        traces = [
            style.bands([([-0.5, len(sizes) - 0.5], [y_axis["range"][0]] * 2, [0, 0])], style.REFERENCE, 0.07)
        ]
        traces += _bars(history, first.filter(mode=mode), sizes, is_now=False, paired=True)
        traces += _bars(history, now.filter(mode=mode), sizes, is_now=True, paired=len(first) > 0)
        traces.append(style.line([-0.5, len(sizes) - 0.5], [0, 0], style.NEUTRAL, width=1))
        panels.append(Panel(MODES[mode], traces, _size_axis(sizes), y_axis))
    keys = [Key("Faster", style.SUBJECT, "■"), Key("Slower", style.REFERENCE, "■")]
    keys += [Key(f"Pale: {_when(history, first, 0)}", tint(style.NEUTRAL, 0.45), "■")] if len(first) else []
    keys.append(Key(f"Solid: {_when(history, now, -1)}", style.NEUTRAL, "■"))
    return Chart(
        f"{subject_name(history)} against {reference_name(history)} by batch size, on {rows['workload'][0]}",
        small_multiples(panels, grid, keys, barmode="overlay"),
        lambda: scaling_table(history, pl.concat([first, now])),
    )


def _bars(
    history: History, rows: pl.DataFrame, sizes: list[int], *, is_now: bool, paired: bool
) -> list[Spec]:
    speeds, shift = rows["speed"].to_list(), paired * (0.2 if is_now else -0.2)
    colours = [
        tint(style.REFERENCE if speed < 1 else style.SUBJECT, 1 if is_now else 0.38) for speed in speeds
    ]
    hovers = [
        f"<b>{plain(row['family'])}</b><br>{_when(history, pl.DataFrame([row]), 0)}: "
        f"{against(row['speed'], plain(reference_name(history)))}"
        for row in rows.select("family", "patch", "place", "placed_at", "speed").iter_rows(named=True)
    ]
    bars = {
        "type": "bar",
        "x": [sizes.index(size) + shift for size in rows["batch_size"]],
        "y": [math.log2(speed) for speed in speeds],
        "width": 0.36 if paired else 0.6,
        "marker": {"color": colours, "cornerradius": 3, "line": {"width": 0}},
        "customdata": [benchmark_address(family) for family in rows["family"]],
        "hovertext": hovers,
        "hoverinfo": "text",
        "text": [f"<b>{_gain(s)}</b>" if is_now else _gain(s) * (s < 0.995) for s in speeds],
        "textposition": "outside",
        "constraintext": "none",
        "textfont": {"size": 11 if is_now else 10},
    }
    return [bars] * bool(speeds)


def _gain(speed: float) -> str:
    return style.whole_pct(100 * (speed - 1))


def _when(history: History, rows: pl.DataFrame, index: int) -> str:
    row = rows.sort("place").row(index, named=True)
    month = row["placed_at"] and f"{row['placed_at']:%b %Y}"
    return ", ".join(filter(None, [None if month and has_line(history) else short(row["patch"]), month]))


def _sizes(rows: pl.DataFrame) -> list[int]:
    return rows["batch_size"].unique().sort().to_list()


def _size_axis(sizes: Sequence[int]) -> Spec:
    ticks = {"tickvals": list(range(len(sizes))), "ticktext": list(map(str, sizes))}
    title = {"text": "Batch size", "font": {"size": 11}, "standoff": 4}
    return ticks | {"range": [-0.5, len(sizes) - 0.5], "title": title}


def by_size(history: History, now: pl.DataFrame, width: int) -> Chart:
    """Latency, throughput and efficiency, for one workload's rows of `scaling` with one for each family."""
    sizes, (drawn, unit) = _sizes(now), in_own_unit(now, "level", "reference_level")
    drawn = drawn.with_columns(x=pl.col("batch_size").rank("dense") - 1).sort("x")
    measures = [
        ("Latency of a step", "level", unit),
        ("Images per second", "throughput", "images/s"),
        ("DDP's scaling efficiency", "efficiency", "%"),
    ]
    panels = []
    for title, column, suffix in (measure for measure in measures if now[measure[1]].count()):
        top = value_axis(pl.concat([drawn[column], drawn[f"reference_{column}"]]), suffix).high
        y_axis = ValueAxis(0, max(top, 105) if suffix == "%" else top, suffix)
        panels.append(
            Panel(title, list(_curves(history, drawn, column, suffix)), _size_axis(sizes), y_axis.spec)
        )
    keys = style.side_keys(history, reference=now["reference_level"].count() > 0)
    if now["mode"].n_unique() > 1:
        keys += [Key(MODES["single"], style.NEUTRAL, "○"), Key(MODES["ddp"], style.NEUTRAL, "●")]
    note = "Under DDP the batch is each GPU's. At 100% efficiency, each GPU is as quick as one alone."
    figure = small_multiples(panels, grid_for(width, len(panels), least_px=230, plot_px=170), keys)
    title = f"{now['workload'][0]} by batch size"
    return Chart(title, figure, lambda: scaling_table(history, now), note * ("ddp" in now["mode"]))


def _curves(history: History, rows: pl.DataFrame, column: str, unit: str) -> Iterator[Spec]:
    names = subject_name(history), reference_name(history)
    for part in rows.partition_by("mode"):
        is_single = part["mode"][0] != "ddp" and rows["mode"].n_unique() > 1
        for (side, colour), name in zip(_SIDES.items(), names, strict=True):
            if len(own := part.drop_nulls(side + column)):
                figures = own["family", side + column].rows()
                yield style.line(
                    own["x"].to_list(),
                    own[side + column].to_list(),
                    colour,
                    width=2,
                    dash="dot" if is_single else "solid",
                ) | {
                    "mode": "lines+markers",
                    "marker": {"size": 7, "symbol": "circle-open" if is_single else "circle"},
                    "hovertext": [
                        f"<b>{plain(family)}</b><br>{plain(name)}: {y:,.1f} {unit}" for family, y in figures
                    ],
                    "hoverinfo": "text",
                    "customdata": [benchmark_address(family) for family, _ in figures],
                }


def over_time(history: History, sized: pl.DataFrame, width: int) -> Chart | None:
    """Both sides' efficiency in a panel for each batch size. None if it is known at fewer than two times."""
    rows = sized.drop_nulls("efficiency")
    if rows["place"].n_unique() < 2:
        return None
    grid = grid_for(width, len(_sizes(rows)))
    runs = rows.unique("place")
    axis = time_axis(history, runs, by_date=not history.is_short, px=grid.plot_width)
    parts = pl.col("place") if history.is_short else slices(rows, _SLICES)
    drawn = (
        rows.join(axis.places, on="place", maintain_order="left")
        .group_by("batch_size", parts, maintain_order=True)
        .agg(pl.median("x", "efficiency", "reference_efficiency"))
        .sort("batch_size", "x")
    )
    y_axis = value_axis(pl.concat([drawn["efficiency"], drawn["reference_efficiency"]]), "%")
    told = {"hoverinfo": "all", "hovertemplate": "%{y:.0f}%<extra></extra>"}
    told |= {"mode": "lines+markers"} if history.is_short else {}
    panels = [
        Panel(
            f"Batch {own['batch_size'][0]}",
            [
                style.line(
                    own["x"].to_list(), own[f"{side}efficiency"].to_list(), colour, width=1.2 if side else 2
                )
                | told
                for side, colour in reversed(_SIDES.items())
            ],
            axis.spec | {"fixedrange": True},
            y_axis.spec,
        )
        for own in drawn.partition_by("batch_size")
    ]
    keys = style.side_keys(history, reference=rows["reference_efficiency"].count() > 0)
    return Chart(
        "Scaling efficiency over time",
        small_multiples(panels, grid, keys),
        lambda: scaling_table(history, rows),
    )
