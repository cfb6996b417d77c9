"""Heat maps: benchmarks by period, and a patch's benchmarks by run."""

import math
from collections.abc import Sequence
from datetime import timedelta

import polars as pl
from natsort import natsorted

from speedstats.answers.addresses import benchmark_address, patch_address
from speedstats.answers.course import has_line
from speedstats.answers.facts import with_facts
from speedstats.answers.names import families_of, reference_name, short, with_kinds
from speedstats.answers.quantities import against, figure_of, moved, shown_pct
from speedstats.answers.short_names import short_names
from speedstats.charts import style
from speedstats.charts.grid import leading
from speedstats.charts.style import Chart, Key, Spec, plain, tint
from speedstats.history.coverage import expected_in
from speedstats.history.frames import History

MAX_ROWS = 24

_MAX_COLUMNS = 40
_ROW_PX = 24
_PERIODS = (
    ("1d", 1, "%b %-d"),
    ("1w", 7, "%b %-d"),
    ("1mo", 30.5, "%b %Y"),
    ("1q", 91.5, "%b %Y"),
    ("1y", math.inf, "%Y"),
)


def heat_map(cells: pl.DataFrame, rows: Sequence[str], look: Spec, keys: list[Key], width: int) -> Spec:
    """`cells` has `row`, `column`, `z`, `text`, `hover` and `link`, and is in the order of its columns."""
    columns = cells["column"].unique(maintain_order=True).to_list()
    names = short_names(rows, 44 if width > 900 else 34 if width > 500 else 22)
    left = round(max(style.text_px(name, 11) for name in names)) + 10
    column_px = min((width - left) / len(columns), 260)
    found = {(cell["row"], cell["column"]): cell for cell in cells.iter_rows(named=True)}

    def matrix(name: str, otherwise: object = "") -> list[list[object]]:
        return [[found.get((row, column), {}).get(name, otherwise) for column in columns] for row in rows]

    trace = {"type": "heatmap", "z": matrix("z", None), "xgap": 2, "ygap": 2, "showscale": False}
    trace |= {
        "hovertext": matrix("hover"),
        "customdata": matrix("link"),
        "hoverinfo": "text",
        "hoverongaps": False,
    }
    if column_px >= style.text_px(max(cells["text"], key=len), 11) + 6:
        trace |= {
            "text": matrix("text"),
            "texttemplate": "%{text}",
            "textfont": {"size": 11, "color": "#1c2128"},
        }
    # Positions and not names go on the axes, where Plotly would take "2022" for a number.
    every = math.ceil((max(style.text_px(name, 11) for name in columns) + 4) / column_px)
    usual = {"showgrid": False, "zeroline": False, "fixedrange": True, "tickfont": {"size": 11}, "ticks": ""}
    across = {"tickvals": list(range(0, len(columns), every)), "ticktext": list(map(plain, columns[::every]))}
    down = {"tickvals": list(range(len(rows))), "ticktext": list(map(plain, names))}
    lines = style.legend(keys, width)
    below = {"xref": "paper", "yref": "paper", "x": 0, "y": 0, "xanchor": "left", "yanchor": "top"}
    bottom = 8 + style.LINE_PX * len(lines)
    return style.figure(
        [trace | look],
        width,
        len(rows) * _ROW_PX + 22 + bottom,
        margin={"l": left, "r": max(0, width - left - column_px * len(columns)), "t": 22, "b": bottom},
        xaxis=usual | across | {"range": [-0.5, len(columns) - 0.5], "tickangle": 0, "side": "top"},
        yaxis=usual | down | {"range": [len(rows) - 0.5, -0.5], "ticklabelstandoff": 4},
        annotations=[
            below
            | {"text": "<br>".join(lines), "showarrow": False, "align": "left", "xshift": -left, "yshift": -6}
        ],
    )


def with_periods(rows: pl.DataFrame, history: History, most: int = _MAX_COLUMNS) -> pl.DataFrame:
    """Add `column`: the patch in a short history, else the day, week, month, quarter or year. In order."""
    rows = rows.sort("place", maintain_order=True)
    times = rows["placed_at"].drop_nulls()
    if history.is_short or times.is_empty():
        latest = rows["patch"].reverse().unique(maintain_order=True)[:_MAX_COLUMNS]
        rows = rows.filter(pl.col("patch").is_in(latest.implode()))
        names = pl.DataFrame({"patch": latest, "column": map(short, latest)})
        return rows.sort(pl.max("place").over("patch"), maintain_order=True).join(
            names, on="patch", maintain_order="left"
        )
    days = (times[-1] - times[0]) / timedelta(days=1)
    every, _, pattern = next(period for period in _PERIODS if days / period[1] < most)
    rows = rows.drop_nulls("placed_at").with_columns(period=pl.col("placed_at").dt.truncate(every))
    names = rows.select(pl.col("period").unique()).with_columns(column=pl.col("period").dt.strftime(pattern))
    return rows.join(names, on="period", maintain_order="left")


def overview_map(history: History, course: pl.DataFrame, width: int) -> Chart:
    """Relative speed, diverging at parity. With no reference, each level against that at the start."""
    is_relative = course["reference_level"].count() > 0
    rows = course.drop_nulls("reference_level") if is_relative else course
    chosen, count = leading(history, rows, MAX_ROWS)
    families = natsorted(chosen["family"]) if count > MAX_ROWS else chosen["family"].to_list()
    rows = rows.filter(pl.col("family").is_in(families))
    rows = with_periods(rows, history, _MAX_COLUMNS if width > 600 else _MAX_COLUMNS // 2)
    cells = (
        rows.group_by("family", "column", maintain_order=True)
        .agg(pl.median("level", "reference_level"), pl.last("patch", "benchmark"))
        .with_columns(
            speed=pl.col("reference_level") / pl.col("level"),
            change_pct=(100 * (pl.col("level") / pl.first("level").over("family") - 1)).fill_nan(0),
        )
    )
    cells = with_facts(history, cells, "title", "metric", "unit", "rate", "worse")
    by_patch, drawn = "period" not in rows.columns, []
    for cell in cells.iter_rows(named=True):
        if is_relative:
            z, words = math.log2(cell["speed"]), f"{against(cell['speed'])} than {reference_name(history)}"
            size = 100 * (cell["speed"] - 1)
        else:
            z = -1.5 * (cell["worse"] or 0) * math.log2(max(1 + cell["change_pct"] / 100, 0.01))
            words = f"{moved(cell)} than at the start"
            size = shown_pct(cell["change_pct"], cell["rate"])
        lead = style.patch_hover(cell["patch"], cell["title"]) if by_patch else f"<b>{cell['column']}</b>"
        hover = f"{lead}<br>{plain(cell['family'])}: {plain(figure_of(cell, 'level'))}<br>{plain(words)}"
        link = patch_address(cell["patch"]) if by_patch else benchmark_address(cell["family"])
        text = words.partition(" than ")[0] if width > 900 and by_patch else style.whole_pct(size)
        drawn.append((cell["family"], cell["column"], max(-1, min(z, 1)), text, hover, link))
    bad, good = (style.REFERENCE, style.SUBJECT) if is_relative else (style.SLOWER, style.FASTER)
    # Steep near the middle, since which side a benchmark is on matters more than how far.
    stops = [(0, bad, 0.75), (0.42, bad, 0.3), (0.5, style.NEUTRAL, 0.1), (0.58, good, 0.2), (1, good, 0.6)]
    look = {"colorscale": [[at, tint(colour, alpha)] for at, colour, alpha in stops], "zmin": -1, "zmax": 1}
    than = f"than {reference_name(history) if is_relative else 'at the start'}"
    ways = ("Slower", "Faster") if (cells["metric"] == "time").all() else ("Worse", "Better")
    keys = [Key(f"{ways[0]} {than}", bad, "■"), Key(f"{ways[1]} {than}", good, "■")]
    schema = {"row": str, "column": str, "z": float, "text": str, "hover": str, "link": str}
    note = (
        "The main line's level in each period." if has_line(history) else "By each pull request's last run."
    )
    if count > len(families):
        note += f" These are the {len(families)} of {count:,} benchmarks that moved most."
    return Chart(
        f"Against {reference_name(history)} over time" if is_relative else "Change over time",
        heat_map(pl.DataFrame(drawn, schema, orient="row"), families, look, keys, width),
        lambda: cells.select(
            repo=pl.lit(history.repo), benchmark="family", period="column", value="level", unit="unit",
            relative_speed="speed", change_pct="change_pct",
        ),
        note,
    )  # fmt: skip


def coverage_map(history: History, patch: str, width: int) -> Chart | None:
    """Each run of a patch by each benchmark that was ever amiss in one. None if all were measured."""
    runs = history.runs.filter(patch=patch).sort("run")
    states = {
        "measured": history.measurements.filter(patch=patch),
        "unreadable": history.warnings.join(runs, on="run_id", how="semi").drop_nulls("family"),
        "missing": expected_in(runs, history.expectations),
    }
    cells = pl.concat(
        with_facts(history, rows, "family", "run").select("family", "run", state=pl.lit(state))
        for state, rows in states.items()
    ).unique(["family", "run"], keep="first", maintain_order=True)
    amiss = cells.filter(pl.col("state") != "measured")["family"].unique(maintain_order=True)
    if amiss.is_empty():
        return None
    known = families_of(with_kinds(history.benchmarks)).filter(pl.col("family").is_in(amiss.implode()))[
        "family"
    ]
    families = list(dict.fromkeys([*known, *amiss]))[:MAX_ROWS]
    state = pl.col("state").replace_strict
    drawn = cells.sort("run").select(
        row="family",
        column=pl.col("run").cast(pl.String),
        z=state({"measured": 0, "missing": 1, "unreadable": 2}),
        text=state({"measured": "", "missing": "✕", "unreadable": "?"}),
        hover=pl.format("Run {}: {}", "run", "state"),
        link=pl.lit(""),
    )
    keys = [
        Key("Measured", style.SUBJECT, "■"),
        Key("Missing", style.SLOWER, "✕"),
        Key("Unreadable", style.REFERENCE, "?"),
    ]
    look = {
        "colorscale": [[n / 2, tint(key.colour, 0.25)] for n, key in enumerate(keys)],
        "zmin": 0,
        "zmax": 2,
    }
    return Chart(
        "What each run measured",
        heat_map(drawn, families, look, keys, width),
        lambda: cells.select(
            repo=pl.lit(history.repo), pr=runs["pr"][0], run="run", benchmark="family", state="state"
        ),
        f"Runs go across. These are {len(families)} of the {len(amiss):,} benchmarks that one of them lacked."
        if len(amiss) > len(families)
        else "Runs go across. Only the benchmarks that one of them lacked are listed.",
    )
