"""Steps of the main line and people's notes, drawn into a panel of Trends."""

from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from speedstats.answers.inbox import LIKELY_CULPRIT
from speedstats.charts import style
from speedstats.charts.axes import TimeAxis
from speedstats.charts.grid import ValueAxis
from speedstats.charts.style import Spec
from speedstats.history.frames import History, Kind, Row
from speedstats.history.notes import Note
from speedstats.words.findings import KINDS
from speedstats.words.quantities import day, figure_of, listed, signed

_NARROWEST_PX = 660  # of all panels in a row together, on the smallest screen that we lay out for
_LABEL_PX = 36
_HEAD, _TIERS = 0.77, (0.81, 0.89)  # the heights of pointers and of labels, as shares of the panel


def steps_to_draw(
    history: History, changes: pl.DataFrame, axis: TimeAxis, notes: Mapping[str, Note]
) -> pl.DataFrame:
    """A row for each family that a change moved, the largest first; a note alone has no family."""
    last_runs = axis.runs.group_by("patch").agg(pl.last("x"))
    merges = axis.runs.drop_nulls("merge").select("merge", "x").sort("merge")
    steps = (
        changes.join(history.benchmarks.select("benchmark", "family", "unit", "rate"), on="benchmark")
        .sort("merge")
        .join_asof(merges, on="merge", strategy="forward")  # the culprit itself may have no run
        .drop_nulls("x")
        .sort(pl.col("change_pct").abs(), "runner", descending=True)
        .unique(["family", "patch"], keep="first", maintain_order=True)
    )
    noted = last_runs.filter(pl.col("patch").is_in(list(notes))).join(steps, on="patch", how="anti")
    rows = pl.concat([noted, steps], how="diagonal_relaxed").join(
        history.patches.select("patch", "title"), on="patch", maintain_order="left"
    )
    described = [_described(row, notes.get(row["patch"])) for row in rows.iter_rows(named=True)]
    texts = pl.DataFrame(described, schema={"label": pl.String, "hover": pl.String}, orient="row")
    colour = pl.col("kind").cast(pl.String).replace_strict(style.KIND_COLOURS, default=style.NEUTRAL)
    return rows.select("family", "patch", "x", colour=colour).hstack(texts)


def _described(step: Row, note: Note | None) -> tuple[str, str]:
    label, hover = step["patch"], f"<b>{step['patch']}</b> {style.plain(step['title'])}"
    if step["kind"]:
        if step["kind"] == Kind.ENVIRONMENT:
            label, hover = "machine", f"<b>The machine changed</b> around {step['patch']}"
        elif step["chance"] < LIKELY_CULPRIT:
            label, hover = "unclear", f"<b>One of</b> {listed(step['candidates'])}"
        hover += (
            f"<br>{KINDS[step['kind']]} · {day(step['merged_at'])} · {style.plain(step['runner'])}"
            f"<br>{style.plain(figure_of(step, 'before'))} → "
            f"{style.plain(figure_of(step, 'after'))} ({signed(step['change_pct'])})"
        )
    return label + "✎" * (note is not None), hover + style.note_hover(note)


def step_traces(steps: pl.DataFrame, axis: TimeAxis, y_axis: ValueAxis) -> list[Spec]:
    """A pointer for each step, which names it when hovered; and where there is room, a rule with a label."""
    if steps.is_empty():
        return []

    room = (axis.high - axis.low) * _LABEL_PX * axis.columns / _NARROWEST_PX
    taken: dict[float, list[float]] = {tier: [] for tier in _TIERS}
    heads: dict[str, list[Row]] = defaultdict(list)
    rules, named = [], []
    for step in steps.iter_rows(named=True):
        heads[step["colour"]].append(step | {"y": y_axis.at(_HEAD)})
        centre = min(max(step["x"], axis.low + room / 2), axis.high - room / 2)
        tier = next((t for t in _TIERS if all(abs(centre - other) >= room for other in taken[t])), None)
        if tier is not None:
            taken[tier].append(centre)
            named.append(step | {"x": centre, "y": y_axis.at(tier)})
            rules.append(
                style.line(
                    [step["x"]] * 2, [y_axis.at(0), y_axis.at(tier)], style.tint(style.NEUTRAL, 0.4), width=1
                )
            )
    labels = style.points(pl.DataFrame(named), {"opacity": 0, "size": 2}) | {
        "mode": "markers+text",
        "text": [step["label"] for step in named],
        "textfont": {"size": 10, "color": [step["colour"] for step in named]},
        "textposition": "top center",
    }
    pointer = {"size": 6, "symbol": "triangle-down"}
    return [
        *rules,
        *(style.points(pl.DataFrame(own), pointer | {"color": colour}) for colour, own in heads.items()),
        labels,
    ]
