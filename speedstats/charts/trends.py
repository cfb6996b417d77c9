"""The default branch over time: a small panel for each benchmark, or one benchmark large."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import cycle

import polars as pl

from ingest.text import shortened
from speedstats.answers.facts import with_facts
from speedstats.answers.findings import LIKELY_CULPRIT
from speedstats.answers.levels import level_index
from speedstats.answers.names import (
    benchmark_address,
    families_of,
    patch_address,
    reference_name,
    short,
    subject_name,
    with_kinds,
)
from speedstats.answers.public import comparisons_table
from speedstats.answers.quantities import capitalised, change_of, day, figure_of, from_to, on_day, time_ratio
from speedstats.answers.selection import NO_RUNNER, Selection
from speedstats.answers.summary import Summary
from speedstats.charts import style
from speedstats.charts.panels import MAX_PANELS, Flag, Panel, small_multiples, value_axis
from speedstats.charts.style import Chart, Key, Spec, plain
from speedstats.charts.trend_rows import Scale, Show, TimeAxis, TrendRows, View, trend_rows
from speedstats.history.frames import SERIES, History, Kind, Row
from speedstats.history.notes import Note

_SMALL_FLAGS, _LARGE_FLAGS = 3, 60  # the largest changes, which a panel marks and tries to label
_SPIKES = 0.02  # this share of the runs at each end may lie off the scale, so that they do not flatten it
_TITLE_CHARACTERS = 24
_CHANGE_NAMES = {
    Kind.REGRESSION: "Regression",
    Kind.IMPROVEMENT: "Improvement",
    Kind.ENVIRONMENT: "Runner change",
}


@dataclass(frozen=True)
class _Setting:
    """What the panels of a figure share."""

    history: History
    view: View
    axis: TimeAxis
    notes: Mapping[str, Note]
    keys: dict[Key, None]  # each panel adds those of its marks, so that the legend has all and no others

    def explain(self, name: str, colour: str, symbol: str = "line") -> None:
        self.keys[Key(name, colour, symbol)] = None


def trends(
    summary: Summary, selection: Selection, view: View, notes: Mapping[str, Note], width: int
) -> Chart | None:
    """Draw a panel for each row of a summary, which should be cut to one page. None if all are empty."""
    history = summary.history
    families = summary.rows["family"].to_list() or _unmerged_families(history, selection)
    selection = replace(selection, families=families)
    rows = trend_rows(summary, selection, view, notes)
    if rows is None:
        return None
    setting = _Setting(history, view, rows.axis, notes, keys={})
    title = _title(history, selection.benchmarks(history), view.show)
    name = families[0] if view.is_large else "trends"
    figure = small_multiples(
        _panels(families, summary, rows, setting),
        rows.axis.spec,
        list(setting.keys),
        width,
        plot_px=(340 if width > 600 else 260) if view.is_large else 115,
        tiers=4 if view.is_large else 1,
        days=rows.axis.days,
        title=f"{name} · {title}" if view.is_large else title,
        where="" if view.is_large else summary.where,
    )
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


def _unmerged_families(history: History, selection: Selection) -> list[str]:
    families = with_facts(history, selection.measurements(history).select("benchmark"), "family")["family"]
    return families.unique(maintain_order=True)[:MAX_PANELS].to_list()


def figure_name(benchmarks: pl.DataFrame) -> str:
    """Say in a word what the figures of some rows of `History.benchmarks` are."""
    names = benchmarks.select(pl.when(pl.col("rate").is_null()).then("metric").otherwise(pl.lit("rate")))
    return capitalised(names.item(0, 0)) if names.n_unique() == 1 else "Result"


def _title(history: History, benchmarks: pl.DataFrame, show: Show) -> str:
    """Say what is drawn, and which way is better."""
    if show == Show.RELATIVE:
        return f"Time against {reference_name(history)}, lower is better"
    if show == Show.THROUGHPUT:
        return "Images per second, higher is better"
    worse = benchmarks.select(pl.when(pl.col("rate").is_null()).then("worse").otherwise(-pl.col("worse")))
    ways = {1: ", lower is better", -1: ", higher is better"}
    way = ways.get(worse.item(0, 0), "") if worse.n_unique() == 1 else ""
    units = benchmarks.select(pl.coalesce("rate", "unit").unique()).to_series()
    is_unsaid = len(units) == 1 and units[0] not in ("ms", "B", "", benchmarks["metric"][0])
    name = figure_name(benchmarks).replace("Result", "Each in its own unit")
    return name + (f" in {units[0]}" if is_unsaid else "") + way


def _panels(families: list[str], summary: Summary, rows: TrendRows, setting: _Setting) -> list[Panel]:
    """Make the panels. Those of benchmarks with sizes go in the order of these, which shows the pattern."""
    history = setting.history
    known = families_of(with_kinds(history.benchmarks.filter(pl.col("family").is_in(families))))
    columns = {} if known["size"].has_nulls() else dict(known["family", "kind"].rows())
    levels = {row["family"]: row for row in summary.rows.iter_rows(named=True)}
    changes = _changes(history, summary)
    return [
        replace(_panel(family, rows, changes, levels.get(family), setting), column=columns.get(family))
        for family in columns or families
        if family in rows.line["family"]
    ]


def _changes(history: History, summary: Summary) -> pl.DataFrame:
    """List the steps and drifts along the summary's series, the largest first. A drift has no `patch`."""
    series = level_index(history).series.join(summary.rows, on="series", how="semi")
    steps = history.changes.with_columns(first_merge="merge", last_merge="merge")
    rows = pl.concat(
        (frame.join(series, on=SERIES, nulls_equal=True) for frame in (steps, history.drifts)), how="diagonal"
    ).filter(pl.col("last_merge") > summary.period.start, pl.col("first_merge") <= summary.period.end)
    size = (pl.col("after") / pl.col("before")).log().abs()
    return with_facts(history, rows.sort(size, "last_merge", descending=True), "title", "unit", "rate")


def _panel(
    family: str, rows: TrendRows, changes: pl.DataFrame, level: Row | None, setting: _Setting
) -> Panel:
    line, dots, changes = (frame.filter(family=family) for frame in (rows.line, rows.dots, changes))
    unit = line["shown_in"][0]
    lead = (level or line.row(0, named=True))["runner"]
    drawn = {*line["runner"].unique(), *dots["runner"].unique()}
    others = [runner for runner in setting.history.runners if runner in drawn and runner != lead]
    colours = {lead: style.SUBJECT} | dict(zip(others, cycle(style.OTHERS)))
    own = line.filter(pl.col("runner").eq_missing(lead))
    at_par = setting.view.show == Show.RELATIVE and unit != "%"

    usual = [dots["y"].quantile(share) for share in (_SPIKES, 1 - _SPIKES)] + [1.0] * at_par
    heights = pl.concat([line["y"], *own["low", "high", "control"], pl.Series(usual, dtype=pl.Float64)])
    low, high = heights.drop_nulls().sort().gather([0, -1]) if heights.count() else (0, 0)
    reach = 0.25 * max(high - low, 0.04 * abs(high))

    most = _LARGE_FLAGS if setting.view.is_large else _SMALL_FLAGS
    steps = list(_on_line(own, changes.head(most))) if len(own) else []
    traces = [
        *_lines(line, own, colours, setting),
        *_dots(dots, (low - reach, high + reach), colours, setting),
        *_change_marks(own, steps, setting),
    ]
    if at_par:
        traces.insert(0, style.line(setting.axis.ends, [1, 1], style.REFERENCE))
        setting.explain(capitalised(reference_name(setting.history)), style.REFERENCE)
    traces += _not_run(setting.axis.columns, set(dots["patch"]), (low + high) / 2)
    y_axis = value_axis(heights, unit, log=setting.view.scale == Scale.LOG)
    flags = [_flag(step, setting) for step in steps]
    if setting.view.is_large:  # the page has its name and its figures
        return Panel("", traces, y_axis, flags=flags)
    return Panel(family, traces, y_axis, benchmark_address(family), _aside(level, own, setting.view), flags)


def _aside(level: Row | None, line: pl.DataFrame, view: View) -> str:
    """Give the figure at the end of a line, and its change over the period."""
    if level is None or line.is_empty():
        return ""
    if view.show == Show.RELATIVE:
        return time_ratio(level["relative_speed_after"])
    if view.show == Show.THROUGHPUT:
        return change_of(level | {"rate": "images/s"})
    return figure_of(level, "after") + ("" if level["change_pct"] is None else f" ({change_of(level)})")


def _pieces(line: pl.DataFrame, axis: TimeAxis, *columns: str) -> list[list[list[float]]]:
    """Give `x` and some columns for each piece of a line. One that is too short to see is made a dash."""
    least = 0.006 * (axis.ends[1] - axis.ends[0])
    pieces = []
    for x, *values in line.group_by("piece", maintain_order=True).agg("x", *columns).drop("piece").rows():
        is_short = x[-1] - x[0] < least
        pieces.append([[x[-1] - least, *x], *([v[0], *v] for v in values)] if is_short else [x, *values])
    return pieces


def _lines(
    line: pl.DataFrame, own: pl.DataFrame, colours: Mapping[str | None, str], setting: _Setting
) -> Iterator[Spec]:
    """Draw each runner's level, and for the first also its band and the reference."""
    history, axis = setting.history, setting.axis
    date = "%{x|%Y-%m-%d}<br>" if axis.days == [] else ""
    hover = date + "%{y:,.4~r} " + plain(line["shown_in"][0]).replace("%", "&#37;") + "<extra></extra>"
    opens = {"hoverinfo": "all", "hovertemplate": hover, "meta": benchmark_address(line["family"][0])}
    opens = {} if setting.view.is_large or axis.columns else opens  # there the dots take the clicks

    def drawn(rows: pl.DataFrame, column: str, colour: str, width: float) -> Spec:
        x, y = zip(*_pieces(rows, axis, column), strict=True)
        return style.line(style.joined(x), style.joined(y), colour, width=width) | opens

    has_band = own["low"].count() > 0
    if has_band:
        yield style.bands(
            [tuple(p) for p in _pieces(own.drop_nulls("low"), axis, "low", "high")], style.SUBJECT
        )
    if own["control"].count():
        yield drawn(own, "control", style.REFERENCE, 1.2)
    name = subject_name(history) if history.has_reference else "Level" if has_band else "Runs in order"
    for runner, colour in colours.items():
        where = f" on {runner or NO_RUNNER}" if len(colours) > 1 and setting.view.is_large else ""
        if colour == style.SUBJECT:
            setting.explain(name + where, colour)
        elif list(colours).index(runner) <= len(style.OTHERS):
            setting.explain(f"On {runner or NO_RUNNER}", colour, "line" if has_band else "circle")
        if len(rows := line.filter(pl.col("runner").eq_missing(runner))):
            yield drawn(rows, "y", colour, 2 if colour == style.SUBJECT else 1.2)
    if own["control"].count():
        setting.explain(capitalised(reference_name(history)), style.REFERENCE)
    if has_band:
        setting.explain("8 in 10 runs", style.tint(style.SUBJECT, 0.25), "square")


def _dots(
    dots: pl.DataFrame, scale: tuple[float, float], colours: Mapping[str | None, str], setting: _Setting
) -> Iterator[Spec]:
    if dots.is_empty():
        return
    is_few, y = bool(setting.axis.columns), pl.col("y")
    if is_few:
        yield style.points(dots.with_columns(y="control"), {"color": style.REFERENCE, "size": 4})
    if len(off := dots.filter(~y.is_between(*scale))):
        symbols = ["triangle-up" if height > scale[1] else "triangle-down" for height in off["y"]]
        yield style.points(
            off.with_columns(y.clip(*scale)), {"symbol": symbols, "color": style.NEUTRAL, "size": 7}
        )
        setting.explain("Run off the scale", style.NEUTRAL, "triangle-up")
    dots = dots.filter(y.is_between(*scale))
    is_unmerged = pl.col("merge").is_null() & (not is_few)
    if len(unmerged := dots.filter(is_unmerged)):
        yield from style.judged_points(unmerged, style.tint(style.NEUTRAL, 0.45), 3.5)
        setting.explain("Unmerged run", style.NEUTRAL, "circle")
    for own in dots.filter(~is_unmerged).partition_by("runner"):
        colour = style.tint(colours[own["runner"][0]], 1 if is_few else 0.45)
        yield from style.judged_points(own, colour, 5 if is_few else 4)
        setting.explain("Run", style.tint(style.SUBJECT, 1 if is_few else 0.45), "circle")
    setting.keys.update(dict.fromkeys(style.verdict_keys(dots)))


def _not_run(patches: tuple[str, ...], measured: set[str], height: float) -> list[Spec]:
    """Say so in the column of each of a few patches that lacks this benchmark."""
    x = [index + 0.5 for index, patch in enumerate(patches) if patch not in measured]
    words = {"mode": "text", "text": "not<br>run", "textfont": {"size": 11, "color": style.NEUTRAL}}
    return [style.line(x, [height] * len(x), style.NEUTRAL) | words]


def _on_line(line: pl.DataFrame, changes: pl.DataFrame) -> Iterator[Row]:
    """Add the `x` and `y` of the line just after each step, or in the middle of each drift."""
    merges = changes.select((pl.col("first_merge") + pl.col("last_merge")) // 2).to_series()
    found = line[line["merge"].search_sorted(merges).clip(1, len(line) - 1)]
    return changes.hstack(found.select("x", "y")).iter_rows(named=True)


def _change_marks(line: pl.DataFrame, steps: list[Row], setting: _Setting) -> Iterator[Spec]:
    """Draw a ring at each step, and a broad stroke along each drift."""
    rings = []
    for step in steps:
        colour, name = style.KIND_COLOURS[step["kind"]], _CHANGE_NAMES[step["kind"]]
        if step["patch"]:
            hover, patch = _hover(step, setting.notes), step["patch"]
            rings.append({"x": step["x"], "y": step["y"], "patch": patch, "hover": hover, "colour": colour})
            setting.explain(name, colour, "circle-open")
        else:
            along = line.filter(pl.col("merge").is_between(step["first_merge"], step["last_merge"]))
            x, y = zip(*_pieces(along, setting.axis, "y"), strict=True) if len(along) else ((), ())
            yield style.line(style.joined(x), style.joined(y), style.tint(colour, 0.3), width=9)
            setting.explain(f"Gradual {name.lower()}", style.tint(colour, 0.4), "square")
    if rings:
        rows = pl.DataFrame(rings)
        look = {"symbol": "circle-open", "color": rows["colour"].to_list(), "line": {"width": 1.5}}
        yield style.points(rows, look | {"size": 9 if setting.view.is_large else 6})


def _cause(step: Row) -> tuple[str, str]:
    """Say what caused a change, in a word and in a line."""
    if step["patch"] is None:
        return "gradually", f"{day(step['first_at'])} to {day(step['last_at'])}"
    if step["kind"] == Kind.ENVIRONMENT:
        return "runner", "not the code"
    if step["chance"] < LIKELY_CULPRIT:
        return f"near {short(step['patch'])}", f"one of {len(step['candidates']):,} commits"
    return short(step["patch"]), step["title"] or ""


def _flag(step: Row, setting: _Setting) -> Flag:
    cause, detail = _cause(step)
    size = change_of(step) if setting.view.show != Show.THROUGHPUT else change_of(step | {"rate": "images/s"})
    cause += " ✎" if step["patch"] in setting.notes else ""
    wordings = [[f"{size} {cause}"]]
    if setting.view.is_large:
        wordings = [[f"{size} {cause}", shortened(detail, _TITLE_CHARACTERS) or " "], [size, cause]]
    link, colour = step["patch"] and patch_address(step["patch"]), style.KIND_COLOURS[step["kind"]]
    return Flag(step["x"], size, wordings, colour, _hover(step, setting.notes), link)


def _hover(step: Row, notes: Mapping[str, Note]) -> str:
    cause, detail = _cause(step)
    figures = f"{change_of(step)}{on_day(step['merged_at'])}: {plain(from_to(step))}"
    return f"<b>{cause}</b> {plain(detail, 50)}<br>{figures}{style.note_hover(notes.get(step['patch']))}"
