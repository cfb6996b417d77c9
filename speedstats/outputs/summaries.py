"""Headline figures with their trends, and the list of benchmarks below them."""

from collections.abc import Iterator

import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.addresses import address
from speedstats.answers.captions import SINCE
from speedstats.answers.headlines import Headlines
from speedstats.answers.names import describe, families_of, reference_name, with_kinds
from speedstats.answers.quantities import against, capitalised, change_of, day, figure_of
from speedstats.charts.style import REFERENCE, SLOWER
from speedstats.history.frames import History, Kind
from speedstats.outputs.elements import card, section, tile, tiles
from speedstats.outputs.sparklines import columns, sparkline
from speedstats.outputs.tables import TONES, table


def headline_tiles(history: History, told: Headlines) -> Markup:
    standing = _against_reference(history, told) if told.speed else _against_itself(told)
    regressions, slower = told.regressions, told.slower
    drifts = f"and {counted(told.drifts, 'drift')}, " * bool(told.drifts)
    return tiles(
        *standing,
        tile(
            "Open regressions",
            f"{regressions.now:,}" if told.can_confirm or regressions.now else "Unknown",
            drifts + "on the main line" if told.can_confirm else "too few merges to confirm one",
            tone="bad" if regressions.now else "plain",
            trend=sparkline(regressions.trend, SLOWER) if any(regressions.trend) else "",
            to=address("regressions", kind="Regression"),
        ),
        tile(
            "Slower pull requests" if history.patches["pr"].count() else "Slower commits",
            f"{slower.now:,}",
            "open, or merged and not yet confirmed",
            tone="bad" if slower.now else "plain",
            trend=columns(slower.trend, SLOWER),
            to=address("regressions", kind="Slower PR"),
        ),
    )


def _against_reference(history: History, told: Headlines) -> Iterator[Markup]:
    reference, to = reference_name(history), address("trends", show="Relative speed")
    count = told.benchmarks.filter("measured")["relative_speed"].count()
    if told.speed and told.behind:
        yield tile(
            f"Overall against {reference}",
            against(told.speed.now),
            f"geometric mean of {counted(count, 'benchmark')}",
            tone="warn" if told.speed.now < 1 else "plain",
            trend=sparkline(told.speed.trend, least_span=0.1),
            to=to,
        )
        yield tile(
            f"Behind {reference}",
            f"{told.behind.now:,} of {count:,}",
            _names(history, told.benchmarks.filter("measured", pl.col("relative_speed") < 1)),
            tone="warn" if told.behind.now else "plain",
            trend=sparkline(told.behind.trend, REFERENCE, least_span=4),
            to=to,
        )


def _against_itself(told: Headlines) -> Iterator[Markup]:
    current, when = told.benchmarks.filter("measured"), SINCE[told.since].lower()
    worse = current.filter("confirmed", pl.col("change_pct") * pl.col("worse") > 0)
    is_time = (current["metric"] == "time").all()
    size = (
        f"{abs(told.cost.now):.1f}% {(('worse', 'better'), ('slower', 'faster'))[is_time][told.cost.now < 0]}"
    )
    yield tile(
        f"Overall, {when}",
        size if current["change_pct"].count() else "Unknown",
        f"geometric mean of {counted(len(current), 'benchmark')}",
        tone="bad" if len(worse) and told.cost.now > 0 else "plain",
        trend=sparkline(told.cost.trend, least_span=0.1),
        to=address("trends"),
    )
    yield tile(
        f"{'Slower' if is_time else 'Worse'}, {when}",
        f"{len(worse):,} of {len(current):,}" if told.can_confirm else "Unknown",
        "benchmarks, by a confirmed step or drift",
        tone="bad" if len(worse) else "plain",
        to=address("trends"),
    )


def _names(history: History, rows: pl.DataFrame) -> str:
    return describe(history, rows["benchmark"], 2) if len(rows) else "benchmarks"


def benchmark_tiles(history: History, told: Headlines) -> Markup:
    """For the headlines of one family."""
    row = _with_kinds(told.benchmarks).row(0, named=True)
    now = "Now" if row["measured"] else f"Last measured on {day(row['placed_at'])}"
    each = [
        tile(now, figure_of(row, "level"), f"on {row['runner']}" if row["runner"] else "on the main line"),
        tile(
            SINCE[told.since],
            "Unknown" if row["change_pct"] is None else change_of(row),
            "confirmed by a step or drift" if row["confirmed"] else "no confirmed step or drift",
            tone=TONES.get(row["kind"], "plain"),
        ),
    ]
    if speed := row["relative_speed"]:
        reference = reference_name(history)
        theirs = f"{capitalised(reference)}: {figure_of(row, 'reference_level')}"
        each.append(
            tile(f"Against {reference}", against(speed), theirs, tone="warn" if speed < 1 else "plain")
        )
    if row["noise_pct"] is not None:
        each.append(tile("Usual noise", f"{row['noise_pct']:.1f}%", "of one run"))
    return tiles(*each)


def _with_kinds(benchmarks: pl.DataFrame) -> pl.DataFrame:
    """Add `cost`, the confirmed change where higher is worse, and its `kind`."""
    cost = pl.when("confirmed").then(pl.col("change_pct") * pl.col("worse"))
    kind = pl.when(cost > 0).then(pl.lit(Kind.REGRESSION)).when(cost < 0).then(pl.lit(Kind.IMPROVEMENT))
    return benchmarks.with_columns(cost=cost, kind=kind)


def benchmark_list(history: History, told: Headlines) -> Markup:
    """The confirmed changes come first, the worst on top, and then the rest in their usual order."""
    order = families_of(with_kinds(history.benchmarks)).select("family")
    rows = order.join(_with_kinds(told.benchmarks), on="family", maintain_order="left").with_columns(
        last_measured=pl.when(~pl.col("measured")).then("placed_at")
    )
    rows = rows.sort("measured", "cost", descending=True, nulls_last=True, maintain_order=True)
    shown = (
        "family level change_pct trend? reference_level?? relative_speed? noise_pct?? last_measured?? runner"
    )
    return card(
        section(
            "Benchmarks",
            "A change is coloured where a step or drift confirms it. Steps of the machine are left out.",
        ),
        table(history, rows, shown, {"change_pct": SINCE[told.since]}),
    )
