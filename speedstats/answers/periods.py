"""The main line at two points, in words."""

import polars as pl

from ingest.text import counted
from speedstats.answers.findings import GUESSED_ORDER
from speedstats.answers.moves import Topic
from speedstats.answers.names import named, reference_name, subject_name
from speedstats.answers.quantities import against, agreeing, capitalised, day, listed, moved
from speedstats.answers.two_points import Comparison, Point
from speedstats.history.frames import History, Kind


def point_name(point: Point) -> str:
    return point.label if point.label and not point.is_first else named(point.patch)


def comparison_title(comparison: Comparison) -> str:
    return f"Performance from {point_name(comparison.start)} to {point_name(comparison.end)}"


def tell_period(comparison: Comparison) -> str:
    start, end = comparison.start, comparison.end
    dates = f", from {day(start.at)} to {day(end.at)}" if start.at and end.at else ""
    return f"{counted(end.merge - start.merge, 'merge')}{dates}."


def tell_comparison(history: History, comparison: Comparison) -> list[str]:
    """The overall figure first, and last what limits it."""
    rows, found = comparison.rows, comparison.findings
    shared = rows.drop_nulls(["before", "after"])
    said = []
    if comparison.overall_pct is not None:
        how = moved({"change_pct": comparison.overall_pct, "unit": "ms", "rate": None})
        count = counted(shared.filter(metric="time")["benchmark"].n_unique(), "benchmark")
        said.append(f"{'Unchanged' if how.startswith('0.0%') else capitalised(how)} on average over {count}.")
    elif shared.is_empty():
        said.append("No benchmark ran on the same runner at both points.")
    if comparison.speed_before and comparison.speed_after:
        then, now = against(comparison.speed_before, reference_name(history)), against(comparison.speed_after)
        said.append(f"{subject_name(history)} went from {then} to {now}.")
    kinds = ((Topic.REGRESSION, "regression"), (Topic.IMPROVEMENT, "improvement"), (Topic.DRIFT, "drift"))
    counts = [counted(n, noun) for kind, noun in kinds if (n := sum(f.kind == kind for f in found))]
    if counts:
        said.append(f"In between: {listed(counts)}.")
    elif comparison.could_confirm:
        said.append("No lasting change of the code was found in between.")
    else:
        said.append("Too few merges have runs to tell a change from noise.")
    if machines := [day(f.at) for f in found if f.way == Kind.ENVIRONMENT]:
        said.append(f"The figures include what the machine did on {listed(machines)}.")
    alone = rows.join(shared, on="benchmark", how="anti")
    for side, place in (("after", "first"), ("before", "second")):
        if count_alone := alone.filter(pl.col(side).is_not_null())["benchmark"].n_unique():
            said.append(f"{agreeing(count_alone, 'benchmark', 'has', 'have')} no match at the {place} point.")
    if comparison.start.is_first:
        said.append(f"Nothing was measured that early, so this starts at {named(comparison.start.patch)}.")
    return [*said, GUESSED_ORDER] if comparison.guessed else said
