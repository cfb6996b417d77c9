"""The main line at two points: the headline figures, and each benchmark then and now."""

import polars as pl
from markupsafe import Markup

from speedstats.answers.facts import is_echo
from speedstats.answers.names import reference_name
from speedstats.answers.periods import point_name, tell_comparison
from speedstats.answers.quantities import against, moved
from speedstats.answers.two_points import Comparison
from speedstats.history.frames import History, Kind
from speedstats.outputs.elements import Tone, card, section, tile, tiles
from speedstats.outputs.tables import table

_COST = pl.when("moved").then(pl.col("change_pct") * pl.col("worse"))


def comparison_tiles(history: History, comparison: Comparison) -> Markup:
    rows, each = comparison.rows, []
    worse, better = (rows.filter(test)["benchmark"].n_unique() for test in (_COST > 0, _COST < 0))
    if (overall := comparison.overall_pct) is not None:
        size = moved({"change_pct": overall, "unit": "ms", "rate": None})
        tone: Tone = "bad" if worse and overall > 0 else "good" if better and overall < 0 else "plain"
        each.append(tile("Overall", size, "geometric mean of the times", tone=tone))
    if comparison.speed_before and comparison.speed_after:
        was = f"was {against(comparison.speed_before)}"
        each.append(tile(f"Against {reference_name(history)}", against(comparison.speed_after), was))
    total, why = rows.drop_nulls(["before", "after"])["benchmark"].n_unique(), "by a confirmed step or drift"
    each.append(tile("Benchmarks worse", f"{worse:,} of {total:,}", why, tone="bad" if worse else "plain"))
    each.append(
        tile("Benchmarks better", f"{better:,} of {total:,}", why, tone="good" if better else "plain")
    )
    return tiles(*each)


def comparison_list(history: History, comparison: Comparison) -> Markup:
    kind = pl.when(_COST > 0).then(pl.lit(Kind.REGRESSION)).when(_COST < 0).then(pl.lit(Kind.IMPROVEMENT))
    reference = reference_name(history)
    headings = {
        "before": "Then",
        "after": "Now",
        "relative_speed_before": f"Against {reference} then",
        "relative_speed_after": f"Against {reference} now",
    }
    columns = "benchmark change_pct bar? before? after relative_speed_before?? relative_speed_after?? runner"
    return card(
        section(
            f"From {point_name(comparison.start)} to {point_name(comparison.end)}",
            " ".join(tell_comparison(history, comparison)),
        ),
        table(history, comparison.rows.filter(~is_echo(history)).with_columns(kind=kind), columns, headings),
    )
