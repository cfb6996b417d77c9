"""The default branch over time: a small panel for each benchmark, or one benchmark large."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import polars as pl

from speedstats.answers import names
from speedstats.answers.facts import with_facts
from speedstats.answers.findings import LIKELY_CULPRIT
from speedstats.answers.levels import level_index
from speedstats.answers.public import comparisons_table
from speedstats.answers.quantities import capitalised, change_of, day, figure_of, from_to, on_day, time_ratio
from speedstats.answers.selection import Selection
from speedstats.answers.summary import Summary
from speedstats.charts import style
from speedstats.charts.panels import LEAST_SPAN, MAX_PANELS, Panel, small_multiples, value_axis
from speedstats.charts.style import NEUTRAL, REFERENCE, SUBJECT, Chart, Spec, plain, tint
from speedstats.charts.trend_rows import Scale, Show, TrendRows, View, trend_rows
from speedstats.history.frames import SERIES, History, Kind, Row
from speedstats.history.notes import Note

_SMALL_CHANGES, _LARGE_CHANGES = 2, 60  # the largest, which a panel marks and tries to label
_SPIKES = 0.02  # this share of the runs at each end may lie off the scale, so that they do not flatten it
_LOG_SPAN = 10  # by default, a panel whose figures span this factor has a log scale
_TITLE_CHARACTERS = 18  # on each of two lines of a label


def trends(
    summary: Summary, selection: Selection, view: View, notes: Mapping[str, Note], width: int
) -> Chart | None:
    """Draw a panel for each row of a summary, which should be cut to one page. None if all are empty."""
    history, families = summary.history, summary.rows["family"].to_list()
    if not families:  # they ran on pull requests only
        measured = with_facts(history, selection.measurements(history).select("benchmark"), "family")
        families = measured["family"].unique(maintain_order=True)[:MAX_PANELS].to_list()
    selection = replace(selection, families=families)
    rows = trend_rows(summary, selection, view, notes)
    if rows is None:
        return None
    # Benchmarks that have sizes go in the order of these, which shows the pattern.
    known = names.families_of(names.with_kinds(history.benchmarks.filter(pl.col("family").is_in(families))))
    columns = {} if known["size"].has_nulls() else dict(known["family", "kind"].rows())
    changes, most = _changes(summary), _LARGE_CHANGES if view.is_large else _SMALL_CHANGES
    panels = [
        replace(
            _panel(summary, family, rows, changes.get(family, [])[:most], notes), column=columns.get(family)
        )
        for family in columns or families
        if family in rows.lines
    ]
    title = _title(history, selection.benchmarks(history), view.show)
    name = families[0] if view.is_large else "trends"
    plot_px = 280 if view.is_large else 115
    on_slide: dict[str, Any] = {"title": f"{name} · {title}"} if view.is_large else {"where": summary.where}
    figure = small_multiples(panels, rows.axis.spec, width, plot_px, days=rows.axis.days, **on_slide)
    count, is_guessed = summary.every_runner["family"].n_unique(), history.merges["guessed"].any()
    said = {
        "Drag sideways to zoom in, and double-click to zoom out.": rows.axis.days is not None,
        "Click a dot to open its run.": len(rows.dots),
        f"Of {count:,} benchmarks, those with the largest change come first.": count > MAX_PANELS,
        f"{len(rows.dots):,} of {rows.runs:,} runs are drawn.": len(rows.dots) < rows.runs,
        "Per cent is against the start of each line.": view.scale == Scale.PERCENT,
        "The runner's noise is removed from each run.": view.steady,
        "Pull requests with no known date are in the order of their numbers.": is_guessed,
    }
    note = " ".join(sentence for sentence, applies in said.items() if applies)
    return Chart(title, figure, lambda: selected_table(history, selection), name, note)


def selected_table(history: History, selection: Selection) -> pl.DataFrame:
    return comparisons_table(history, selection.measurements(history))


def figure_name(benchmarks: pl.DataFrame) -> str:
    """Say in a word what the figures of some rows of `History.benchmarks` are."""
    kinds = benchmarks.select(pl.when(pl.col("rate").is_null()).then("metric").otherwise(pl.lit("rate")))
    return capitalised(kinds.item(0, 0)) if kinds.n_unique() == 1 else "Result"


def _title(history: History, benchmarks: pl.DataFrame, show: Show) -> str:
    """Say what is drawn, and which way is better."""
    if show == Show.RELATIVE:
        return f"Time against {names.reference_name(history)}, lower is better"
    if show == Show.THROUGHPUT:
        return "Images per second, higher is better"
    worse = benchmarks.select(pl.when(pl.col("rate").is_null()).then("worse").otherwise(-pl.col("worse")))
    ways = {1: ", lower is better", -1: ", higher is better"}
    way = ways.get(worse.item(0, 0), "") if worse.n_unique() == 1 else ""
    units = benchmarks.select(pl.coalesce("rate", "unit").unique()).to_series()
    is_unsaid = len(units) == 1 and units[0] not in ("ms", "B", "", benchmarks["metric"][0])
    name = figure_name(benchmarks).replace("Result", "Each in its own unit")
    return name + (f" in {units[0]}" if is_unsaid else "") + way


def _changes(summary: Summary) -> dict[str, list[Row]]:
    """List the steps and drifts of each family, the largest first. A drift has no `patch`."""
    history = summary.history
    series = level_index(history).series.join(summary.rows, on="series", how="semi")
    steps = history.changes.with_columns(first_merge="merge", last_merge="merge")
    rows = pl.concat(
        (frame.join(series, on=SERIES, nulls_equal=True) for frame in (steps, history.drifts)), how="diagonal"
    ).filter(pl.col("last_merge") > summary.period.start, pl.col("first_merge") <= summary.period.end)
    size = (pl.col("after") / pl.col("before")).log().abs()
    rows = with_facts(history, rows.sort(size, "last_merge", descending=True), "title", "unit", "rate")
    return rows.rows_by_key("family", named=True)


def _panel(
    summary: Summary, family: str, rows: TrendRows, changes: list[Row], notes: Mapping[str, Note]
) -> Panel:
    history, view, line = summary.history, rows.view, rows.lines[family]
    level = next((row for row in summary.rows.iter_rows(named=True) if row["family"] == family), None)
    runner, unit = (level or line[0])["runner"], line[0]["shown_in"]
    own, dots = [point for point in line if point["runner"] == runner], rows.dots.filter(family=family)
    has_parity = view.show == Show.RELATIVE and unit != "%"

    in_view = [point["y"] for point in line] + [point[edge] for point in own for edge in ("low", "high")]
    in_view += [point["reference_y"] for point in (line if rows.axis.few_patches else own)]
    in_view += [dots["y"].quantile(_SPIKES), dots["y"].quantile(1 - _SPIKES), 1.0 if has_parity else None]
    heights = [height for height in in_view if height is not None]
    low, high = min(heights, default=0), max(heights, default=0)
    reach = 0.25 * max(high - low, LEAST_SPAN * abs(high))
    scale = low - reach, high + reach

    marked = [_described(change, view, notes) for change in _on_line(own, changes)]
    parity = [(rows.axis.spec["range"], [1, 1])] if has_parity else []
    not_run = [x for x, patch in enumerate(rows.axis.few_patches) if patch not in dots["patch"]]
    words = {"mode": "text", "text": "not<br>run", "textfont": {"size": 11, "color": NEUTRAL}}
    traces = [
        *_lines(history, family, runner, rows),
        style.line(parity, REFERENCE, capitalised(names.reference_name(history))),
        *_dots(history, dots, runner, scale, bool(rows.axis.few_patches)),
        *_change_marks(own, marked, 9 if view.is_large else 6),
        style.line([(not_run, [(low + high) / 2] * len(not_run))], NEUTRAL) | words,
    ]
    is_log = view.scale == Scale.LOG or (view.scale == Scale.AUTO and high > _LOG_SPAN * low)
    y_axis = value_axis([*heights, *dots["y"].clip(*scale)], unit, log=is_log)
    flags = [{"x": c["x"], "text": c["label"], "hovertext": c["hover"], "name": c["link"]} for c in marked]
    if view.is_large:  # the page has its name and its figures
        return Panel("", traces, y_axis, flags=flags)
    aside = _aside(level, view.show) if level and own else ""
    return Panel(family, traces, y_axis, names.benchmark_address(family), aside, flags)


def _aside(level: Row, show: Show) -> str:
    """Give the figure at the end of a line, and its change over the period."""
    if show == Show.RELATIVE:
        return time_ratio(level["relative_speed_after"])
    if show == Show.THROUGHPUT:
        return change_of(level | {"rate": "images/s"})
    return figure_of(level, "after") + ("" if level["change_pct"] is None else f" ({change_of(level)})")


def _pieces(line: list[Row], *heights: str) -> list[tuple[list[float], ...]]:
    """Give `x` and some heights for each piece of a line. It also breaks where one of them is unknown."""
    groups = groupby(line, lambda point: (point["piece"], all(point[name] is not None for name in heights)))
    pieces = [list(points) for (_, is_known), points in groups if is_known]
    return [tuple([point[name] for point in piece] for name in ("x", *heights)) for piece in pieces]


def _other_runner(history: History, runner: str | None) -> tuple[str, str]:
    """Give the colour and the name of a runner that is not the one that a panel is about."""
    if (rank := history.runners.index(runner)) < len(style.OTHERS):
        return style.OTHERS[rank - 1], f"On {runner or names.NO_RUNNER}"
    return NEUTRAL, "On other runners"


def _lines(history: History, family: str, runner: str | None, rows: TrendRows) -> Iterator[Spec]:
    """Draw each runner's level, and for the given `runner` also the reference and the band."""
    line, clickable = rows.lines[family], {}
    if not (rows.view.is_large or rows.axis.few_patches):  # there the dots take the clicks
        date = "%{x|%Y-%m-%d}<br>" if rows.axis.days == [] else ""
        hover = date + "%{y:,.4~r} " + plain(line[0]["shown_in"]).replace("%", "&#37;") + "<extra></extra>"
        clickable = {"hoverinfo": "all", "hovertemplate": hover, "meta": names.benchmark_address(family)}
    others = {name: list(points) for name, points in groupby(line, lambda point: point["runner"])}
    own = others.pop(runner, [])
    band, reference = _pieces(own, "low", "high"), capitalised(names.reference_name(history))
    name = names.subject_name(history) if history.has_reference else "Level" if band else "Runs in order"
    where = f" on {runner or names.NO_RUNNER}" if others and rows.view.is_large else ""
    yield style.line(_pieces(own, "y"), SUBJECT, name + where, 2) | clickable
    for other, points in others.items():
        yield style.line(_pieces(points, "y"), *_other_runner(history, other), 1.2) | clickable
    yield style.line(_pieces(own, "reference_y"), REFERENCE, reference, 1.2) | clickable
    yield style.band(band, "8 in 10 runs")


def _dots(
    history: History, dots: pl.DataFrame, runner: str | None, scale: tuple[float, float], are_few: bool
) -> Iterator[Spec]:
    """Draw the runs. Those of a few patches are bold, and come with the reference's."""
    if dots.is_empty():
        return
    y, (opacity, size) = pl.col("y"), (1, 5) if are_few else (0.45, 4)
    if are_few:
        yield style.points(dots.with_columns(y="reference_y"), REFERENCE, size=4)
    spikes, dots = dots.filter(~y.is_between(*scale)), dots.filter(y.is_between(*scale))
    symbols = ["triangle-up" if height > scale[1] else "triangle-down" for height in spikes["y"]]
    is_unmerged = pl.col("merge").is_null() & (not are_few)
    yield from style.judged_points(dots.filter(is_unmerged), tint(NEUTRAL, 0.45), "Unmerged run", 3.5)
    for own in dots.filter(~is_unmerged).partition_by("runner"):
        is_other = own["runner"][0] != runner
        colour, name = _other_runner(history, own["runner"][0]) if is_other else (SUBJECT, "Run")
        yield from style.judged_points(own, tint(colour, opacity), name, size)
    yield style.points(spikes.with_columns(y.clip(*scale)), NEUTRAL, "Run off the scale", 7, symbols)


def _on_line(line: list[Row], changes: list[Row]) -> Iterator[Row]:
    """Add the `x` and `y` of the line just after each step, or in the middle of each drift."""
    by_merge = {point["merge"]: point for point in line if point["merge"] is not None}
    for change in changes if by_merge else []:
        middle = (change["first_merge"] + change["last_merge"]) // 2
        point = by_merge[min((merge for merge in by_merge if merge >= middle), default=max(by_merge))]
        yield change | {"x": point["x"], "y": point["y"]}


def _described(change: Row, view: View, notes: Mapping[str, Note]) -> Row:
    """Add a change's `label`, `hover` and `link`, which say how large it was and what caused it."""
    patch, note = change["patch"], notes.get(change["patch"])
    if patch is None:
        cause, detail = "gradually", f"{day(change['first_at'])} to {day(change['last_at'])}"
    elif change["kind"] == Kind.ENVIRONMENT:
        cause, detail = "runner", "not the code"
    elif change["chance"] < LIKELY_CULPRIT:
        cause, detail = f"near {names.short(patch)}", f"one of {len(change['candidates']):,} commits"
    else:
        cause, detail = names.short(patch), change["title"] or ""
    size = change_of(change | {"rate": "images/s"} if view.show == Show.THROUGHPUT else change)
    colour = style.KIND_COLOURS[change["kind"]]
    lines = [f'<b><span style="color:{colour}">{size}</span></b> {cause}{" ✎" if note else ""}']
    if view.is_large:
        title = textwrap.wrap(detail, _TITLE_CHARACTERS, max_lines=2, placeholder="…")
        lines += [*map(plain, title), " ", " "][:2]
    figures = f"{change_of(change)}{on_day(change['merged_at'])}: {from_to(change)}"
    hover, link = style.hover(cause, detail, figures, note=note), patch and names.patch_address(patch)
    return change | {"label": "<br>".join(lines), "hover": hover, "link": link}


def _change_marks(line: list[Row], changes: list[Row], size: int) -> Iterator[Spec]:
    """Draw a ring at each step, and a broad stroke along each drift."""
    for kind, colour in style.KIND_COLOURS.items():
        name = "runner change" if kind == Kind.ENVIRONMENT else kind
        own = [change for change in changes if change["kind"] == kind]
        if steps := [change for change in own if change["patch"]]:
            rings = pl.DataFrame(steps, ["x", "y", "hover", "link"])
            yield style.points(rings, colour, name.capitalize(), size, "circle-open")
        for drift in (change for change in own if not change["patch"]):
            along = [p for p in line if drift["first_merge"] <= (p["merge"] or 0) <= drift["last_merge"]]
            yield style.line(_pieces(along, "y"), tint(colour, 0.3), f"Gradual {name}", width=9)
