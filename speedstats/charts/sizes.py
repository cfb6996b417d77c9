"""Charts by batch size: the subject against the reference, throughput, and DDP's scaling."""

from collections.abc import Iterator

import polars as pl

from speedstats.answers.levels import has_line
from speedstats.answers.names import MODES, benchmark_address, named, reference_name, short, subject_name
from speedstats.answers.quantities import against, capitalised, in_own_unit, on_day, time_ratio
from speedstats.answers.scaling import scaling_table, with_sizes, workloads
from speedstats.answers.summary import Summary, public_rows
from speedstats.charts import style
from speedstats.charts.panels import Panel, small_multiples, value_axis
from speedstats.charts.style import REFERENCE, SUBJECT, Chart, Spec, plain, tint
from speedstats.history.frames import History

_POINTS = 100  # of a line over time
_X = pl.col("batch_size").rank("dense").cast(pl.Int64) - 1


def _size_axis(rows: pl.DataFrame) -> Spec:
    labels = {x: str(size) for x, size in rows["x", "batch_size"].sort("x").rows()}
    title = {"text": "Batch size", "font": {"size": 11}, "standoff": 2}
    return style.labelled_axis(labels, -0.5, len(labels) - 0.5) | {"title": title}


def _sides(history: History) -> list[tuple[str, str, str]]:
    """List the subject and the reference: how their columns' names begin, their colours and their names."""
    reference = capitalised(reference_name(history))
    return [("", SUBJECT, subject_name(history)), ("reference_", REFERENCE, reference)]


def versus_by_size(history: History, summary: Summary, width: int) -> Chart | None:
    """Show the main workload against the reference at both ends of a period, a single GPU beside DDP."""
    rows = with_sizes(history, summary.rows).drop_nulls("relative_speed_after")
    rows = rows.filter(pl.col("workload").is_in(workloads(rows)[:1])).with_columns(x=_X)
    if rows["batch_size"].n_unique() < 2:
        return None
    first = rows.sort("first_merge")["first_patch", "first_at"].row(0)
    last = rows.sort("last_at")["patch", "last_at"].row(-1)
    ends = {"after": last} if first[0] == last[0] else {"before": first, "after": last}
    dates = {
        end: f"{at:%F}" if at and has_line(history) else short(patch) + (f", {at:%b %Y}" if at else "")
        for end, (patch, at) in ends.items()
    }
    ratios = 1 / pl.concat(rows[f"relative_speed_{end}"] for end in ends).drop_nulls()
    room = [1 + 1.2 * (ratio - 1) for ratio in (0.93, 1.07, *ratios)]  # for each bar and its label
    y_axis = value_axis(room, "×") | {"labelalias": {"1×": plain(history.reference or "1×", 8)}}
    panels = []
    for own in rows.sort(pl.col("mode") == "ddp", "x").partition_by("mode"):
        bars = [bar for end, date in dates.items() for bar in _bars(history, own, end, date)]
        panels.append(Panel(MODES[own["mode"][0]], bars, y_axis))
    figure = small_multiples(panels, _size_axis(rows), width, 280 if width > 560 else 150, least_px=280)
    title = f"{subject_name(history)}'s time against {reference_name(history)}'s by batch size"
    return Chart(f"{title}, on {rows['workload'][0]}", figure, lambda: public_rows(rows), "by-batch-size")


def _bars(history: History, rows: pl.DataFrame, end: str, date: str) -> Iterator[Spec]:
    """Draw one end of the period as bars that start at the reference's time."""
    rows = rows.select("x", "family", speed=f"relative_speed_{end}").drop_nulls()
    for (is_slower,), part in rows.sort("speed").group_by(slower=pl.col("speed") < 1, maintain_order=True):
        x, families, speeds = part["x", "family", "speed"]
        word, colour, pale = ("slower", REFERENCE, 0.65) if is_slower else ("faster", SUBJECT, 0.35)
        told = [f"{date}: {against(speed, reference_name(history))}" for speed in speeds]
        # Of the earlier bars only the slower ones get a label, which keeps the rest apart.
        has_labels = end == "after" or is_slower
        yield {
            "type": "bar",
            "name": f"{date}: {word}",
            "offsetgroup": end,
            "x": x.to_list(),
            "y": (1 / speeds - 1).to_list(),
            "base": 1,
            "marker": {"color": tint(colour, 1 if end == "after" else pale), "line": {"width": 0}},
            "customdata": list(map(benchmark_address, families)),
            "hovertext": [style.hover(name, "", words) for name, words in zip(families, told, strict=True)],
            "hoverinfo": "text",
            "text": [f"<b>{time_ratio(speed).removesuffix('×')}</b>" for speed in speeds],
            "textposition": "outside" if has_labels else "none",
            "constraintext": "none",
            "textfont": {"size": 11},
        }


def tell_source(rows: pl.DataFrame) -> str:
    """Say which run some rows of `scaling` are from, or the latest if they are from several."""
    last = rows.sort("place").row(-1, named=True)
    where = f", on {last['runner']}" if last["runner"] else ""
    return f"As of run {last['run']} of {named(last['patch'])}{on_day(last['placed_at'])}{where}."


def by_size(history: History, now: pl.DataFrame, width: int) -> Chart:
    """Draw time, throughput and efficiency, from one workload's rows of `scaling`, one for each benchmark."""
    rows, time_unit = in_own_unit(now.with_columns(x=_X).sort("x"), "level", "reference_level")
    measures = [
        ("Time per iteration", "level", time_unit),
        ("Images per second", "throughput", "images/s"),
        ("DDP's scaling efficiency", "efficiency", "%"),
    ]
    panels = []
    for title, column, unit in measures:
        if rows[column].count():
            y_axis = value_axis([0, *rows[column], *rows[f"reference_{column}"]], unit)
            panels.append(Panel(title, list(_curves(history, rows, column, unit)), y_axis))
    note = tell_source(now)
    if "ddp" in now["mode"]:
        note += " Under DDP the batch is each GPU's. At 100% efficiency, each GPU is as quick as one alone."
    figure = small_multiples(panels, _size_axis(rows), width, 170, least_px=230)
    title = f"{now['workload'][0]} by batch size"
    return Chart(title, figure, lambda: scaling_table(history, now), title, note)


def _curves(history: History, rows: pl.DataFrame, column: str, unit: str) -> Iterator[Spec]:
    """Draw a curve for each side in each mode. Where there are two modes, a single GPU's is dotted."""
    for side, colour, name in _sides(history):
        for part in rows.drop_nulls(side + column).partition_by("mode"):
            mode = part["mode"][0] if rows["mode"].n_unique() > 1 else None
            figures = part["family", side + column].rows()
            hovers = pl.Series(style.hover(family, "", f"{name}: {y:,.1f} {unit}") for family, y in figures)
            links = pl.Series(map(benchmark_address, part["family"]))
            part = part.with_columns(y=side + column, hover=hovers, link=links)
            symbol, dash = ("circle-open", "dot") if mode == "single" else ("circle", "solid")
            curve = style.points(part, colour, f"{name}, {MODES[mode]}" if mode else name, 7, symbol)
            yield curve | {"mode": "lines+markers", "line": {"color": colour, "dash": dash}}


def efficiency_over_time(history: History, sized: pl.DataFrame, width: int) -> Chart | None:
    """Draw both sides' efficiency in a panel for each batch size. None if it is known at just one merge."""
    rows = sized.drop_nulls("efficiency")
    if rows["merge"].n_unique() < 2:
        return None
    is_sample = pl.int_range(pl.len()).reverse() % (pl.len() // _POINTS + 1) == 0
    drawn = rows.filter(is_sample.over("batch_size")).sort("batch_size", "merge")
    by_date = not (history.is_short or drawn["placed_at"].has_nulls())
    patches = drawn.sort("merge")["patch"].unique(maintain_order=True).to_list()
    look = {"mode": "lines" if by_date else "lines+markers", "hoverinfo": "y", "yhoverformat": ".0f"}
    y_axis, panels = value_axis([*drawn["efficiency"], *drawn["reference_efficiency"]], "%"), []
    for own in drawn.partition_by("batch_size"):
        x = own["placed_at"].dt.epoch("ms") if by_date else list(map(patches.index, own["patch"]))
        lines = [
            style.line([(x, own[f"{side}efficiency"])], colour, name) | look
            for side, colour, name in _sides(history)
            if own[f"{side}efficiency"].count()
        ]
        panels.append(Panel(f"Batch {own['batch_size'][0]}", lines, y_axis))
    x_axis: Spec = {"type": "date", "range": drawn["placed_at"].dt.epoch("ms").sort()[[0, -1]].to_list()}
    if not by_date:
        x_axis = style.labelled_axis(dict(enumerate(map(short, patches))), -0.5, len(patches) - 0.5)
    figure = small_multiples(panels, x_axis, width, 125)
    return Chart("Scaling efficiency over time", figure, lambda: scaling_table(history, rows), "efficiency")
