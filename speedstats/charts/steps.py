"""Steps of the main line and people's notes, drawn into a panel of Trends."""

from collections.abc import Mapping

import polars as pl

from speedstats.charts import style
from speedstats.charts.axes import TimeAxis
from speedstats.charts.style import Spec
from speedstats.history import History, Row
from speedstats.inbox import KINDS, LIKELY_CULPRIT
from speedstats.notes import Note
from speedstats.wording import day, duration, listed_prs, signed

_NARROWEST_PX = 660  # of all panels in a row together, on the smallest screen that we lay out for
_LABEL_PX = 36
_TIERS = (0.81, 0.89)  # the heights of labels, as shares of the panel


def steps_to_draw(
    history: History, changes: pl.DataFrame, axis: TimeAxis, notes: Mapping[int, Note]
) -> pl.DataFrame:
    """A row for each family that a change moved, the largest first; a note alone has no family."""
    last_runs = axis.runs.group_by("pr").agg(pl.last("x"))
    merges = axis.runs.drop_nulls("merge").select("merge", "x").sort("merge")
    steps = (
        changes.join(history.benchmarks.select("benchmark", "family"), on="benchmark")
        .sort("merge")
        .join_asof(merges, on="merge", strategy="forward")  # the culprit itself may have no run
        .drop_nulls("x")
        .sort(pl.col("change_pct").abs(), "runner", descending=True)
        .unique(["family", "pr"], keep="first", maintain_order=True)
    )
    noted = last_runs.filter(pl.col("pr").is_in(list(notes))).join(steps, on="pr", how="anti")
    rows = pl.concat([noted, steps], how="diagonal_relaxed").join(
        history.pulls.select("pr", "title"), on="pr", maintain_order="left"
    )
    described = [_described(row, notes.get(row["pr"])) for row in rows.iter_rows(named=True)]
    texts = pl.DataFrame(described, schema={"label": pl.String, "hover": pl.String}, orient="row")
    return rows.select("family", "pr", "x", "kind").hstack(texts)


def _described(step: Row, note: Note | None) -> tuple[str, str]:
    label, hover = f"#{step['pr']}", f"<b>#{step['pr']}</b> {style.plain(step['title'])}"
    if step["kind"]:
        if step["kind"] == "environment":
            label, hover = "machine", f"<b>The machine changed</b> around #{step['pr']}"
        elif step["chance"] < LIKELY_CULPRIT:
            label, hover = "unclear", f"<b>One of</b> {listed_prs(step['candidates'])}"
        hover += (
            f"<br>{KINDS[step['kind']]} · {day(step['merged_at'])} · {style.plain(step['runner'])}"
            f"<br>{duration(step['before_ms'])} → {duration(step['after_ms'])} ({signed(step['change_pct'])})"
        )
    return label + "✎" * (note is not None), hover + style.note_hover(note)


def step_traces(
    steps: pl.DataFrame, axis: TimeAxis, bottom: float, top: float, columns: int, *, log: bool
) -> list[Spec]:
    """A pointer for each step, which names it when hovered; and where there is room, a rule with a label."""
    if steps.is_empty():
        return []

    def height(share: float) -> float:
        return float(bottom * (top / bottom) ** share) if log else bottom + share * (top - bottom)

    room = (axis.high - axis.low) * _LABEL_PX * columns / _NARROWEST_PX
    taken: dict[float, list[float]] = {tier: [] for tier in _TIERS}
    places = []
    for x in steps["x"]:
        centre = min(max(x, axis.low + room / 2), axis.high - room / 2)
        tier = next(
            (tier for tier in _TIERS if all(abs(centre - other) >= room for other in taken[tier])), None
        )
        if tier is not None:
            taken[tier].append(centre)
        places.append((centre, tier and height(tier)))
    steps = steps.hstack(
        pl.DataFrame(places, schema={"centre": pl.Float64, "label_y": pl.Float64}, orient="row")
    )
    steps = steps.with_columns(
        y=height(0.77), colour=pl.col("kind").replace_strict(style.KIND_COLOURS, default=style.NEUTRAL)
    )

    traces = [
        style.points(alike, {"color": colour, "size": 6, "symbol": "triangle-down"})
        for (colour,), alike in steps.group_by("colour", maintain_order=True)
    ]
    for x, end in steps.select("x", "label_y").drop_nulls().iter_rows():
        traces.append(style.line([x, x], [bottom, end], style.tint(style.NEUTRAL, 0.4), width=1))
    named = steps.drop_nulls("label_y").with_columns(x="centre")
    font = {"size": 10, "color": named["colour"].to_list()}
    labels = style.points(named, {"opacity": 0, "size": 2}, "label_y")
    return [
        *traces,
        labels
        | {
            "mode": "markers+text",
            "text": named["label"].to_list(),
            "textfont": font,
            "textposition": "top center",
        },
    ]
