"""Steps, drifts and notes as labelled flags above a line, placed so that no two touch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import polars as pl

from ingest.text import shortened
from speedstats.answers.facts import with_facts
from speedstats.answers.inbox import LIKELY_CULPRIT
from speedstats.answers.names import short
from speedstats.answers.quantities import day, figure_of, listed, moved
from speedstats.charts import style
from speedstats.charts.axes import TimeAxis, ValueAxis
from speedstats.charts.style import Spec, plain
from speedstats.history.frames import SERIES, History, Kind, Row
from speedstats.history.notes import Note

_TITLE_CHARACTERS = 24
_CLEARANCE_PX = 12


@dataclass(frozen=True)
class Room:
    """What a panel gives to flags."""

    width_px: float
    height_px: int
    tiers: int
    titled: bool  # flags have a second line

    @property
    def font(self) -> int:
        return 12 if self.titled else 11

    @property
    def tier(self) -> float:
        """As a share of the height."""
        return (34 if self.titled else 19) / self.height_px


@dataclass(frozen=True)
class Flag:
    step: Row
    lines: list[str]
    tier: int  # from the top
    pole: float  # in pixels, as are the two edges of its label
    left: float
    right: float


def moves_on(history: History, line: pl.DataFrame) -> pl.DataFrame:
    """The changes and drifts along rows of the main line, each with the `place` at which it is flagged.

    A family has one row for each, that of the runner with most points. Those that matter come first: by
    size, where a regression that lasts counts double and the machine half.
    """
    series = line.drop_nulls("merge").group_by("family", *SERIES)
    spans = series.agg(first=pl.min("merge"), last=pl.max("merge"), points=pl.len())
    drifts = history.drifts.with_columns(merge=(pl.col("first_merge") + pl.col("last_merge")) // 2)
    moves = (
        pl.concat([history.changes, drifts], how="diagonal")
        .join(spans, on=SERIES, nulls_equal=True)
        .filter(pl.col("merge").is_between("first", "last"))
        .filter(pl.col("patch").is_not_null() | (pl.col("points") == pl.max("points").over("family")))
        .sort("points", "runner", descending=True)
        .unique(["family", "merge", "patch"], keep="first")
    )
    places = line.drop_nulls("merge").select(*SERIES, "place", at="merge")
    after = (  # the culprit itself may have no run
        moves.with_columns(pl.col("runner").fill_null(""))
        .sort("merge")
        .join_asof(
            places.with_columns(pl.col("runner").fill_null("")).sort("at"),
            left_on="merge",
            right_on="at",
            by=SERIES,
            strategy="forward",
            check_sortedness=False,
        )
    )
    lasts = (pl.col("kind") == Kind.REGRESSION) & pl.col("recovered_by").is_null()
    weight = pl.when(lasts).then(2).when(kind=Kind.ENVIRONMENT).then(0.5).otherwise(1)
    size = weight * (1 + pl.col("change_pct") / 100).log().abs()
    return with_facts(
        history, after.sort(size, "merge", descending=True), "title", "metric", "unit", "rate", "worse"
    )


def placed(moves: pl.DataFrame, axis: TimeAxis, room: Room, notes: Mapping[str, Note]) -> list[Flag]:
    """For rows of `moves_on` that have `x`. Each in turn takes the first free spot, or goes unlabelled."""
    flags: list[Flag] = []
    for step in moves.iter_rows(named=True):
        pole = room.width_px * (step["x"] - axis.low) / (axis.high - axis.low)
        for lines, tier, side in product(_wordings(step, room, notes), range(room.tiers), (1, -1)):
            left, right = sorted(
                (pole, pole + side * (8 + max(style.text_px(line, room.font) for line in lines)))
            )
            flag = Flag(step, lines, tier, pole, left, right)
            if left >= 0 and right <= room.width_px and not any(_touch(flag, other) for other in flags):
                flags.append(flag)
                break
    return flags


def _wordings(step: Row, room: Room, notes: Mapping[str, Note]) -> Iterator[list[str]]:
    """The fullest first."""
    size = moved(step) + " ✎" * (step["patch"] in notes)
    who, title = _who(step)
    if room.titled:
        yield [f"{size} {who}", shortened(title, _TITLE_CHARACTERS)]
    yield [size, who] if room.titled else [f"{size} {who}"]


def _who(step: Row) -> tuple[str, str]:
    if step["patch"] is None:
        first, last = step["first_at"], step["last_at"]
        pattern = "%b %d" if first and last and first.year == last.year else "%b %Y"
        return "drift", f"{first:{pattern}} to {last:{pattern}}" if first and last else ""
    if step["kind"] == Kind.ENVIRONMENT:
        return "machine", "not the code"
    if step["chance"] < LIKELY_CULPRIT:
        return "culprit unknown", f"one of {len(step['candidates']):,} merges"
    return short(step["patch"]), step["title"] or ""


def _touch(one: Flag, other: Flag) -> bool:
    """Two labels of a tier, or a label and the pole of a higher one."""
    if one.tier == other.tier:
        return one.left < other.right + _CLEARANCE_PX and other.left < one.right + _CLEARANCE_PX
    high, low = sorted((one, other), key=lambda flag: flag.tier)
    return low.left - 2 < high.pole < low.right + 2


def flag_traces(
    flags: Sequence[Flag], y_axis: ValueAxis, room: Room, notes: Mapping[str, Note]
) -> list[Spec]:
    if not flags:
        return []
    heads = [y_axis.at(1 - (flag.tier + 0.5) * room.tier) for flag in flags]
    steps = pl.DataFrame([{name: flag.step[name] for name in ("x", "patch")} for flag in flags])
    poles = style.line(
        style.joined([flag.step["x"]] * 2 for flag in flags),
        style.joined([flag.step["y"], head] for flag, head in zip(flags, heads, strict=True)),
        style.tint(style.NEUTRAL, 0.55),
        width=1,
    )
    hovers = [step_hover(flag.step, notes) for flag in flags]
    labels = style.points(steps.with_columns(y=pl.Series(heads), hover=pl.Series(hovers)), _look(flags)) | {
        "mode": "markers+text",
        "text": [_text(flag) for flag in flags],
        "textposition": ["middle right" if flag.left == flag.pole else "middle left" for flag in flags],
        "textfont": {"size": room.font},
    }
    return [poles, labels]


def _text(flag: Flag) -> str:
    size = moved(flag.step)
    return "<br>".join(map(plain, flag.lines)).replace(plain(size), f"<b>{plain(size)}</b>", 1)


def _look(flags: Sequence[Flag]) -> Spec:
    return {"color": [style.KIND_COLOURS[flag.step["kind"]] for flag in flags], "size": 7}


def step_hover(step: Row, notes: Mapping[str, Note]) -> str:
    if step["patch"] is None:
        lead = f"<b>A drift</b> from {day(step['first_at'])} to {day(step['last_at'])}"
    elif step["kind"] == Kind.ENVIRONMENT:
        lead = f"<b>The machine changed</b> on {day(step['merged_at'])}"
    elif step["chance"] < LIKELY_CULPRIT:
        lead = f"<b>One of</b> {listed(map(short, step['candidates']))}<br>{day(step['merged_at'])}"
    else:
        lead = f"{style.patch_hover(step['patch'], step['title'])}<br>{day(step['merged_at'])}"
    before, after = (plain(figure_of(step, name)) for name in ("before", "after"))
    where = f" on {plain(step['runner'])}" if step["runner"] else ""
    return f"{lead}<br>{moved(step)}{where}: {before} → {after}" + style.note_hover(notes.get(step["patch"]))
