"""Heat maps of benchmarks by pull request, by period or by run."""

import math
from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from ingest.text import counted
from speedstats.answers.facts import with_facts
from speedstats.answers.public import published
from speedstats.answers.selection import NO_RUNNER
from speedstats.charts import style
from speedstats.charts.style import Chart, Spec, plain
from speedstats.history.coverage import expected_in
from speedstats.history.frames import History
from speedstats.words.names import families_of, reference_name, subject_name, with_kinds
from speedstats.words.quantities import day, figure_of, signed

MAX_ROWS = 24

CHANGE_COLOURS = [[0, "#3fc3a0"], [0.5, style.BLANK], [1, "#ee7099"]]  # light enough for dark text

_MAX_COLUMNS = 40
_MAX_LABELLED_COLUMNS = 12
_ROW_PX, _MAP_PX = 30, 520
_PERIODS = (
    ("1d", 1, "%Y-%m-%d"),
    ("1w", 7, "%Y-%m-%d"),
    ("1mo", 30.5, "%b %Y"),
    ("1q", 91.5, "%b %Y"),
    ("1y", math.inf, "%Y"),
)


def heat_map(
    cells: pl.DataFrame, rows: Sequence[str], columns: Sequence[str], look: Spec, *, row_px: int = _ROW_PX
) -> Spec:
    """`cells` has `row`, `column`, `z` and `hover`, and may have `text` and `patch`."""
    # Positions and not names go on the axes, where Plotly would take "2022" for a number.
    cells = cells.with_columns(
        x=pl.col("column").replace_strict(columns, range(len(columns))),
        y=pl.col("row").replace_strict(rows, range(len(rows))),
    )

    def matrix(name: str, otherwise: object) -> list[list[object]]:
        values = {(y, x): value for y, x, value in cells.select("y", "x", name).iter_rows()}
        return [[values.get((y, x), otherwise) for x in range(len(columns))] for y in range(len(rows))]

    trace = {
        "type": "heatmap",
        "z": matrix("z", None),
        "xgap": 2,
        "ygap": 2,
        "hoverongaps": False,
        "showscale": "colorbar" in look,
    }
    if "text" in cells.columns:
        trace |= {
            "text": matrix("text", ""),
            "texttemplate": "%{text}",
            "textfont": {"size": 12, "color": "#111"},
        }
    if "patch" in cells.columns:  # the cells of a heat map cannot be clicked, so unseen markers lie on them
        traces = [
            trace | look | {"hoverinfo": "skip"},
            style.points(cells, {"opacity": 0, "size": row_px, "symbol": "square"}),
        ]
    else:
        traces = [trace | look | {"hovertext": matrix("hover", ""), "hoverinfo": "text"}]
    every = -(-len(columns) // (14 if max(map(len, columns)) < 4 else 6))
    usual = {"showgrid": False, "zeroline": False, "automargin": True, "fixedrange": True}
    x_axis = {
        "tickvals": list(range(len(columns)))[::every],
        "ticktext": [plain(name) for name in columns[::every]],
        "side": "top",
    }
    y_axis = {"tickvals": list(range(len(rows))), "ticktext": [plain(name, 34) for name in rows]}
    return style.figure(
        traces,
        len(rows) * row_px + 40 + 60 * ("colorbar" in look),
        xaxis=usual | x_axis | {"range": [-0.5, len(columns) - 0.5], "tickangle": 0},
        yaxis=usual | y_axis | {"range": [len(rows) - 0.5, -0.5]},
    )


def with_periods(rows: pl.DataFrame, history: History) -> pl.DataFrame:
    """Add `column`: the PR in a short history, else the day, week, month, quarter or year. In order."""
    rows = rows.sort("place", maintain_order=True)
    times = rows["placed_at"].drop_nulls()
    if history.is_short or times.is_empty():
        latest = rows.filter(
            pl.col("patch").is_in(
                rows["patch"].reverse().unique(maintain_order=True)[:_MAX_COLUMNS].to_list()
            )
        )
        return latest.sort(pl.max("place").over("patch"), maintain_order=True).with_columns(column="patch")
    days = (times[-1] - times[0]) / timedelta(days=1)
    every, _, pattern = next(period for period in _PERIODS if days / period[1] < _MAX_COLUMNS)
    rows = rows.drop_nulls("placed_at").with_columns(period=pl.col("placed_at").dt.truncate(every))
    names = rows.select(pl.col("period").unique()).with_columns(column=pl.col("period").dt.strftime(pattern))
    return rows.join(names, on="period", maintain_order="left")


def leading_families(history: History, rows: pl.DataFrame) -> list[str]:
    """The families of `rows` in the usual order; of too many, those that moved most."""
    families = families_of(with_kinds(history.benchmarks)).filter(
        pl.col("family").is_in(rows["family"].unique().to_list())
    )
    if len(families) > MAX_ROWS:
        families = families.sort("interest", descending=True, nulls_last=True, maintain_order=True).head(
            MAX_ROWS
        )
    return families["family"].to_list()


def overview_map(history: History, rows: pl.DataFrame) -> Chart:
    """Relative speed, diverging at 1.0. With no reference, time against the start of the period."""
    relative = rows["relative_speed"].count() > 0
    kept = "benchmark", "run_id", "patch", "runner", "place", "placed_at", "merge", "value", "reference"
    rows = with_facts(history, rows.select(*kept, "relative_speed"), "family", "unit", "rate", "posted_at")
    if relative:
        rows = rows.drop_nulls("relative_speed")
    if not history.is_short and rows["merge"].count():
        rows = rows.drop_nulls("merge")
    families = leading_families(history, rows)
    rows = with_periods(rows.filter(pl.col("family").is_in(families)), history)
    start = pl.col("value").head(5).median().over("family", "runner")
    cells = (
        rows.with_columns(ratio=pl.col("relative_speed") if relative else pl.col("value") / start)
        .group_by("family", "column", maintain_order=True)
        .agg(
            pl.median("ratio", "value", "reference"),
            pl.last("patch", "posted_at", "unit", "rate"),
            runner=pl.col("runner").mode().sort().first(),
            runs=pl.len(),
        )
        .join(history.patches.select("patch", "title"), on="patch", maintain_order="left")
    )
    columns = cells["column"].unique(maintain_order=True).to_list()
    by_patch = columns[0] == rows["patch"][0]
    shown = [f"{value:.2f}" if relative else signed(100 * (value - 1)) for value in cells["ratio"]]
    hovers = [
        f"<b>{cell['column']}</b> {plain(cell['title']) if by_patch else ''}"
        f"<br>{plain(cell['family'])}: {text}"
        f"<br>{plain(subject_name(history))} {plain(figure_of(cell, 'value'))}"
        + (f" · {plain(reference_name(history))} {plain(figure_of(cell, 'reference'))}" if relative else "")
        + (
            f"<br>Median of {counted(cell['runs'], 'run')} · {day(cell['posted_at'])} "
            f"· {plain(cell['runner'] or NO_RUNNER)}"
        )
        for cell, text in zip(cells.iter_rows(named=True), shown, strict=True)
    ]
    drawn = cells.select(
        "column", *["patch"] * by_patch, row="family", z=pl.col("ratio").log(2), hover=pl.Series(hovers)
    )
    if len(columns) <= _MAX_LABELLED_COLUMNS:
        drawn = drawn.with_columns(text=pl.Series(shown))
    table = cells.select(
        pl.col("family").alias("benchmark"),
        pl.col("column").alias("period"),
        pl.col("ratio").alias("relative_speed" if relative else "time_ratio"),
        "value",
        "reference",
        "runs",
    )
    return Chart(
        "heat map",
        heat_map(
            drawn, families, columns, _overview_look(relative), row_px=min(_ROW_PX, _MAP_PX // len(families))
        ),
        lambda: published(history, table),
    )


def _overview_look(relative: bool) -> Spec:
    bar = {
        "orientation": "h",
        "y": 0,
        "yanchor": "top",
        "thickness": 10,
        "len": 0.85,
        "outlinewidth": 0,
        "tickfont": {"size": 11},
        "tickangle": 0,
    }
    if relative:
        # Steep near 1.0, since which side a benchmark is on matters more than how far.
        colours = [[0, "#dd8f0a"], [0.38, "#f6d088"], [0.5, style.BLANK], [0.62, "#b0cff2"], [1, "#4690e0"]]
        ticks = {"tickvals": [-1, 0, 1], "ticktext": ["0.5 behind", "1.0 level", "2.0 ahead"]}
        return {"colorscale": colours, "zmin": -1, "zmax": 1, "colorbar": bar | ticks}
    ends = [math.log2(0.8), 0, math.log2(1.25)]
    ticks = {"tickvals": ends, "ticktext": ["−20% faster", "as at first", "+25% slower"]}
    return {"colorscale": CHANGE_COLOURS, "zmin": ends[0], "zmax": ends[2], "colorbar": bar | ticks}


def coverage_map(history: History, patch: str) -> Chart | None:
    """Each run of a PR by each benchmark expected of it: measured, missing or unreadable."""
    runs = history.runs.filter(patch=patch).sort("run")
    states = {
        "measured": history.measurements.filter(patch=patch),
        "unreadable": history.warnings.join(runs, on="run_id", how="semi").drop_nulls("family"),
        "missing": expected_in(runs, history.expectations),
    }
    cells = pl.concat(
        with_facts(history, rows, "family", "run").select("family", "run", state=pl.lit(state))
        for state, rows in states.items()
    )
    cells = cells.unique(["family", "run"], keep="first", maintain_order=True)
    if cells.is_empty():
        return None
    families = list(dict.fromkeys([*families_of(with_kinds(history.benchmarks))["family"], *cells["family"]]))
    trouble = dict(cells.group_by("family").agg((pl.col("state") != "measured").sum()).iter_rows())
    families = [family for family in families if family in trouble]
    if len(families) > MAX_ROWS:
        families = sorted(families, key=lambda family: -trouble[family])[:MAX_ROWS]
    state = pl.col("state").replace_strict
    drawn = cells.filter(pl.col("family").is_in(families)).select(
        row="family",
        column=pl.col("run").cast(pl.String),
        z=state({"measured": 0, "missing": 1, "unreadable": 2}),
        text=state({"measured": "●", "missing": "✕", "unreadable": "?"}),
        hover=pl.format("Run {}: {}", "run", "state"),
    )
    look = {"colorscale": [[0, "#9cc3ee"], [0.5, "#f2b8cc"], [1, "#f3c466"]], "zmin": 0, "zmax": 2}
    figure = heat_map(drawn, families, [str(run) for run in runs["run"]], look, row_px=24)
    return Chart(
        "coverage",
        figure,
        lambda: cells.select(
            repo=pl.lit(history.repo), pr=runs["pr"][0], run="run", benchmark="family", state="state"
        ),
    )
