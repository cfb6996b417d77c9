"""Heat maps: benchmarks by period, and a patch's benchmarks by run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from speedstats.answers.facts import with_facts
from speedstats.answers.levels import change_pct, levels_at, runs_in
from speedstats.answers.names import (
    benchmark_address,
    families_of,
    patch_address,
    reference_name,
    short,
    short_names,
    with_kinds,
)
from speedstats.answers.quantities import against, change_of, figure_of, moved, time_ratio
from speedstats.answers.summary import Summary
from speedstats.charts import style
from speedstats.charts.style import Chart, Key, Spec, plain, tint
from speedstats.history.frames import History, Row
from speedstats.history.missing import expected_in

_MAX_ROWS, _MAX_COLUMNS = 20, 20
_ROW_PX = 24
_PERIODS = (  # each with its length in days, and how its last day names it
    ("1d", 1, "%F"),
    ("1w", 7, "%F"),
    ("1mo", 30.5, "%b %Y"),
    ("1q", 91.5, "Q%q %Y"),
    ("1y", math.inf, "%Y"),
)


@dataclass(frozen=True)
class _Cell:
    shade: float | None = None
    text: str = ""
    hover: str = ""
    link: str = ""


def _heat_map(
    cells: dict[tuple[str, str], _Cell], rows: Sequence[str], look: Spec, keys: list[Key], width: int
) -> Spec:
    """Lay out cells by their row and column. The columns go in the order of the cells."""
    columns = list(dict.fromkeys(column for _, column in cells))
    grid = [[cells.get((row, column), _Cell()) for column in columns] for row in rows]
    parts = {"z": "shade", "text": "text", "hovertext": "hover", "customdata": "link"}
    trace = {name: [[getattr(cell, part) for cell in row] for row in grid] for name, part in parts.items()}
    shared = {"type": "heatmap", "xgap": 2, "ygap": 2, "showscale": False, "hoverinfo": "text"}
    shared |= {"hoverongaps": False, "textfont": {"size": 11, "color": "#1c2128"}}

    def draw(width: int) -> tuple[list[Spec], Spec]:
        names = short_names(rows, min(48, width // 15))
        left = round(max(style.text_px(name, 11) for name in names)) + 10
        column_px = min((width - left) / len(columns), 260)
        text_fits = column_px >= max(style.text_px(cell.text, 11) for cell in cells.values()) + 4
        # Positions and not names go on the axes, where Plotly would take "2022" for a number.
        every = math.ceil((max(style.text_px(name, 11) for name in columns) + 6) / column_px)
        usual = {
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
            "tickfont": {"size": 11},
            "ticks": "",
        }
        labelled = range(every // 2, len(columns) - every // 2, every)
        across = {"tickvals": list(labelled), "ticktext": [plain(columns[index]) for index in labelled]}
        down = {"tickvals": list(range(len(rows))), "ticktext": list(map(plain, names))}
        return [trace | shared | look | {"texttemplate": "%{text}" if text_fits else ""}], {
            "height": len(rows) * _ROW_PX + 24,
            "margin": {"l": left, "r": max(0, width - left - column_px * len(columns)), "t": 20, "b": 4},
            "xaxis": usual | across | {"range": [-0.5, len(columns) - 0.5], "tickangle": 0, "side": "top"},
            "yaxis": usual | down | {"range": [len(rows) - 0.5, -0.5], "ticklabelstandoff": 4},
        }

    return style.figure(draw, keys, width)


def with_periods(runs: pl.DataFrame, history: History, most: int = _MAX_COLUMNS) -> pl.DataFrame:
    """Sort runs and add `column`: their day, week, month, quarter or year, or else a patch."""
    runs = runs.sort("place")
    times = runs["placed_at"].drop_nulls()
    if history.is_short or times.is_empty():
        number = pl.max("place").over("patch").rank("dense")
        runs = runs.with_columns(part=(number - 1) // ((number.max() - 1) // most + 1)).sort("part", "place")
        last = runs.select(pl.last("patch").over("part")).to_series()
        return runs.with_columns(column=pl.Series(map(short, last), dtype=pl.String))
    days = (times[-1] - times[0]) / timedelta(days=1)
    every, _, pattern = next(period for period in _PERIODS if days / period[1] < most)
    runs = runs.drop_nulls("placed_at").with_columns(part=pl.col("placed_at").dt.truncate(every))
    names = runs.group_by("part").agg(column=pl.max("placed_at").dt.strftime(pattern))
    return runs.join(names, on="part", maintain_order="left")


def overview_map(history: History, summary: Summary, width: int) -> Chart:
    """Show the level through a period: against the reference, or else against the start."""
    is_relative = summary.speed is not None
    rows = summary.largest_first()
    rows = rows.drop_nulls("relative_speed_after") if is_relative else rows
    count, rows = len(rows), rows.head(_MAX_ROWS)
    in_order = families_of(with_kinds(history.benchmarks.join(rows, on="family", how="semi")))
    families = (in_order if is_relative else summary.rows.join(rows, on="family", how="semi"))["family"]

    runs = with_periods(runs_in(history, summary.period), history)
    columns = runs.group_by("column", maintain_order=True).agg(pl.max("merge"), since=pl.min("merge"))
    facts = rows.select("series", "family", "before", "unit", "rate", "worse")
    levels = levels_at(history, columns.join(facts, how="cross", maintain_order="left"))
    levels = levels.filter(pl.col("measured_merge") >= pl.col("since")).with_columns(
        relative_speed=pl.col("reference_level") / pl.col("level"),
        change_pct=change_pct(pl.col("before"), pl.col("level")),
    )
    cells = {
        (row["family"], row["column"]): _level_cell(history, row, is_relative=is_relative)
        for row in levels.iter_rows(named=True)
    }

    bad, good = (style.REFERENCE, style.SUBJECT) if is_relative else (style.SLOWER, style.FASTER)
    # Steep near the middle, since which side a benchmark is on matters more than how far.
    stops = [(0, good, 0.6), (0.42, good, 0.2), (0.5, style.NEUTRAL, 0.1), (0.58, bad, 0.3), (1, bad, 0.75)]
    look = {"colorscale": [[at, tint(colour, alpha)] for at, colour, alpha in stops], "zmin": -1, "zmax": 1}
    than = f"than {reference_name(history) if is_relative else 'at the start'}"
    worse, better = ("Slower", "Faster") if summary.are_times else ("Worse", "Better")
    keys = [Key(f"{worse} {than}", bad, "square"), Key(f"{better} {than}", good, "square")]
    note = f"Where each benchmark stood{summary.where} at the end of each column."
    if count > len(rows):
        note += f" These are the {len(rows)} of {count:,} with the largest change."
    return Chart(
        f"Time against {reference_name(history)}" if is_relative else "Change since the start",
        _heat_map(cells, families.to_list(), look, keys, width),
        lambda: levels.select(
            repo=pl.lit(history.repo), benchmark="family", period="column", value="level", unit="unit",
            relative_speed="relative_speed", change_pct="change_pct",
        ),
        "over-time",
        " ".join([note, *summary.caveats]),
    )  # fmt: skip


def _level_cell(history: History, row: Row, *, is_relative: bool) -> _Cell:
    if is_relative and not row["relative_speed"]:
        return _Cell()
    if is_relative:
        shade, text = -math.log2(row["relative_speed"]), time_ratio(row["relative_speed"])
        words = against(row["relative_speed"], reference_name(history))
    else:
        shade = 1.5 * (row["worse"] or 0) * math.log2(min(max(1 + row["change_pct"] / 100, 0.01), 100))
        text, words = change_of(row), f"{moved(row)} since the start"
    hover = (
        f"<b>{row['column']}</b> {plain(row['family'])}<br>{plain(figure_of(row, 'level'))}, {plain(words)}"
    )
    link = patch_address(row["patch"]) if history.is_short else benchmark_address(row["family"])
    return _Cell(max(-1, min(shade, 1)), text, hover, link)


def coverage_map(history: History, patch: str, width: int) -> Chart | None:
    """Show each run of a patch by each benchmark that one of them lacked. None if all were measured."""
    runs = history.runs.filter(patch=patch).sort("run")
    states = {
        "measured": history.measurements_of(runs),
        "unreadable": history.warnings.join(runs, on="run_id", how="semi").drop_nulls("family"),
        "missing": expected_in(runs, history.expectations),
    }
    found = pl.concat(
        with_facts(history, rows, "family", "run").select("family", "run", state=pl.lit(state))
        for state, rows in states.items()
    ).unique(["family", "run"], keep="first", maintain_order=True)
    amiss = found.filter(pl.col("state") != "measured")["family"].unique(maintain_order=True)
    if amiss.is_empty():
        return None
    known = families_of(with_kinds(history.benchmarks)).filter(pl.col("family").is_in(amiss.implode()))
    families = list(dict.fromkeys([*known["family"], *amiss]))[:_MAX_ROWS]
    marks = {
        "measured": ("", style.SUBJECT),
        "missing": ("✕", style.SLOWER),
        "unreadable": ("?", style.REFERENCE),
    }
    cells = {
        (family, str(run)): _Cell(list(marks).index(state), marks[state][0], f"Run {run}: {state}")
        for family, run, state in found.sort("run").rows()
    }
    keys = [
        Key(f"{state.title()} {mark}", tint(shade, 0.3), "square") for state, (mark, shade) in marks.items()
    ]
    look = {"colorscale": [[index / 2, key.colour] for index, key in enumerate(keys)], "zmin": 0, "zmax": 2}
    which = f"{len(families)} of the {len(amiss):,}" if len(amiss) > len(families) else "the"
    return Chart(
        "What each run measured",
        _heat_map(cells, families, look, keys, width),
        lambda: found.select(
            repo=pl.lit(history.repo), pr=runs["pr"][0], run="run", benchmark="family", state="state"
        ),
        "coverage",
        f"Each column is a run. These are {which} benchmarks that one of them lacked.",
    )
