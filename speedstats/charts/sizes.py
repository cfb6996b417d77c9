"""By batch size: the subject against the reference, throughput, and DDP's scaling."""

from collections.abc import Iterator

import polars as pl

from speedstats.answers.levels import has_line
from speedstats.answers.names import MODES, benchmark_address, named, reference_name, short, subject_name
from speedstats.answers.quantities import against, in_own_unit, on_day, time_ratio
from speedstats.answers.scaling import scaling_table, with_sizes, workloads
from speedstats.answers.summary import Summary, public_rows
from speedstats.charts import style
from speedstats.charts.panels import Panel, small_multiples, value_axis
from speedstats.charts.style import Chart, Key, Spec, plain, tint
from speedstats.history.frames import History

_SIDES = {"": style.SUBJECT, "reference_": style.REFERENCE}  # by the start of their columns' names
_POINTS = 100  # of a line over time
_FROM_ZERO = {"rangemode": "tozero"}
_PLACE = pl.col("batch_size").rank("dense") - 1


def _size_axis(rows: pl.DataFrame) -> Spec:
    sizes = rows["batch_size"].unique().sort()
    ticks = {"tickvals": list(range(len(sizes))), "ticktext": list(map(str, sizes))}
    title = {"text": "Batch size", "font": {"size": 11}, "standoff": 4}
    return ticks | {"range": [-0.5, len(sizes) - 0.5], "title": title}


def versus_by_size(history: History, summary: Summary, width: int) -> Chart | None:
    """Show the main workload against the reference at both ends of a period, a single GPU beside DDP."""
    rows = with_sizes(history, summary.rows).drop_nulls("relative_speed_after")
    rows = rows.filter(pl.col("workload").is_in(workloads(rows)[:1])).with_columns(x=_PLACE).sort("x")
    if rows["batch_size"].n_unique() < 2:
        return None
    first, last = rows.sort("first_merge").row(0, named=True), rows.sort("last_at").row(-1, named=True)
    ends = {"before": (first["first_patch"], first["first_at"]), "after": (last["patch"], last["last_at"])}
    names = {
        side: f"{at:%F}" if at and has_line(history) else short(patch) + (f", {at:%b %Y}" if at else "")
        for side, (patch, at) in ends.items()
        if side == "after" or patch != last["patch"]
    }
    ratios = 1 / pl.concat([pl.Series([0.93, 1.07]), *(rows[f"relative_speed_{side}"] for side in names)])
    low, high = ratios.drop_nulls().sort().gather([0, -1])
    margin = 0.12 * (high - low)  # for the labels
    y_axis = {
        "range": [low - margin, high + margin],
        "ticksuffix": "×",
        "labelalias": {"1×": plain(history.reference or "1×", 8)},
    }
    across = _size_axis(rows)
    panels = []
    for own in rows.sort(pl.col("mode") == "ddp", "x").partition_by("mode"):
        behind = style.bands([(across["range"], [1, 1], [high + margin] * 2)], style.REFERENCE, 0.07)
        bars = [_bars(history, own, side, name, is_paired=len(names) > 1) for side, name in names.items()]
        parity = style.line(across["range"], [1, 1], style.NEUTRAL, width=1)
        panels.append(Panel(MODES[own["mode"][0]], [behind, *bars, parity], y_axis))
    reference = reference_name(history)
    keys = [Key("Faster", style.SUBJECT, "square"), Key("Slower", style.REFERENCE, "square")]
    keys += [Key(name, tint(style.NEUTRAL, _opacity(side)), "square") for side, name in names.items()]
    return Chart(
        f"{subject_name(history)}'s time against {reference}'s by batch size, on {rows['workload'][0]}",
        small_multiples(
            panels, lambda _: across, keys, width, plot_px=270 if width > 560 else 150, least_px=280
        ),
        lambda: public_rows(rows),
        "by-batch-size",
    )


def _opacity(side: str) -> float:
    return 1 if side == "after" else 0.4


def _bars(history: History, rows: pl.DataFrame, side: str, when: str, *, is_paired: bool) -> Spec:
    """Draw one end of the period as bars that start at the reference's time."""
    rows = rows.drop_nulls(f"relative_speed_{side}")
    speeds, is_latest = rows[f"relative_speed_{side}"].to_list(), side == "after"
    colours = [tint(style.REFERENCE if speed < 1 else style.SUBJECT, _opacity(side)) for speed in speeds]
    # Of the earlier bars only those that were behind get a label, which keeps the rest apart.
    labels = [f"<b>{time_ratio(s)}</b>" if is_latest else time_ratio(s) if s < 0.995 else "" for s in speeds]
    return {
        "type": "bar",
        "x": rows["x"].to_list(),
        "y": [1 / speed - 1 for speed in speeds],
        "base": 1,
        "width": 0.38 if is_paired else 0.6,
        "offset": -0.3 if not is_paired else 0.01 if is_latest else -0.39,
        "marker": {"color": colours, "cornerradius": 3, "line": {"width": 0}},
        "customdata": [benchmark_address(family) for family in rows["family"]],
        "hovertext": [
            f"<b>{plain(family)}</b><br>{when}: {plain(against(speed, reference_name(history)))}"
            for family, speed in zip(rows["family"], speeds, strict=True)
        ],
        "hoverinfo": "text",
        "text": [label.replace("×", "") for label in labels],
        "textposition": "outside",
        "constraintext": "none",
        "textfont": {"size": 11 if is_latest else 10},
    }


def tell_source(rows: pl.DataFrame) -> str:
    """Say which run some rows of `scaling` are from, or the latest if they are from several."""
    last = rows.sort("place").row(-1, named=True)
    where = f", on {last['runner']}" if last["runner"] else ""
    return f"As of run {last['run']} of {named(last['patch'])}{on_day(last['placed_at'])}{where}."


def by_size(history: History, now: pl.DataFrame, width: int) -> Chart:
    """Draw time, throughput and efficiency, from one workload's rows of `scaling`, one for each benchmark."""
    drawn, unit = in_own_unit(now.with_columns(x=_PLACE).sort("x"), "level", "reference_level")
    measures = [
        ("Time per iteration", "level", unit),
        ("Images per second", "throughput", "images/s"),
        ("DDP's scaling efficiency", "efficiency", "%"),
    ]
    panels = [
        Panel(
            title, list(_curves(history, drawn, column, unit)), value_axis(drawn[column], unit) | _FROM_ZERO
        )
        for title, column, unit in measures
        if now[column].count()
    ]
    keys = style.side_keys(history) if now["reference_level"].count() else []
    if now["mode"].n_unique() > 1:
        keys += [
            Key(MODES["single"], style.NEUTRAL, "circle-open"),
            Key(MODES["ddp"], style.NEUTRAL, "circle"),
        ]
    note = tell_source(now)
    if "ddp" in now["mode"]:
        note += " Under DDP the batch is each GPU's. At 100% efficiency, each GPU is as quick as one alone."
    figure = small_multiples(panels, lambda _: _size_axis(now), keys, width, plot_px=170, least_px=230)
    title = f"{now['workload'][0]} by batch size"
    return Chart(title, figure, lambda: scaling_table(history, now), title, note)


def _curves(history: History, rows: pl.DataFrame, column: str, unit: str) -> Iterator[Spec]:
    for part in rows.partition_by("mode"):
        is_single = part["mode"][0] != "ddp" and rows["mode"].n_unique() > 1
        for (side, colour), key in zip(_SIDES.items(), style.side_keys(history), strict=True):
            own = part.select("x", "family", y=side + column).drop_nulls()
            yield style.line(own["x"], own["y"], colour, width=2, dash="dot" if is_single else "solid") | {
                "mode": "lines+markers",
                "marker": {"size": 7, "symbol": "circle-open" if is_single else "circle"},
                "hovertext": [
                    f"<b>{plain(family)}</b><br>{plain(key.name)}: {y:,.1f} {unit}"
                    for _, family, y in own.rows()
                ],
                "hoverinfo": "text",
                "customdata": [benchmark_address(family) for family in own["family"]],
            }


def efficiency_over_time(history: History, sized: pl.DataFrame, width: int) -> Chart | None:
    """Draw both sides' efficiency in a panel for each batch size. None if it is known at just one merge."""
    rows = sized.drop_nulls("efficiency")
    if rows["merge"].n_unique() < 2:
        return None
    is_sample = pl.int_range(pl.len()).reverse() % (pl.len() // _POINTS + 1) == 0
    drawn = rows.filter(is_sample.over("batch_size")).sort("batch_size", "merge")
    by_date = not (history.is_short or drawn["placed_at"].has_nulls())
    look = {"hoverinfo": "all", "hovertemplate": "%{y:.0f}%<extra></extra>"}
    look |= {} if by_date else {"mode": "lines+markers"}
    y_axis = value_axis(pl.concat([drawn["efficiency"], drawn["reference_efficiency"]]), "%") | {
        "matches": "y"
    }
    panels = []
    for own in drawn.partition_by("batch_size"):
        x = own["placed_at"].dt.epoch("ms").to_list() if by_date else list(map(short, own["patch"]))
        lines = [style.line(x, own[f"{side}efficiency"], colour) | look for side, colour in _SIDES.items()]
        panels.append(Panel(f"Batch {own['batch_size'][0]}", lines, y_axis))
    across = {"type": "date" if by_date else "category", "nticks": 5}
    keys = style.side_keys(history) if rows["reference_efficiency"].count() else []
    figure = small_multiples(panels, lambda _: across, keys, width)
    return Chart("Scaling efficiency over time", figure, lambda: scaling_table(history, rows), "efficiency")
