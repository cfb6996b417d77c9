"""A comparison of two points, as a page shows it and as Markdown for release notes."""

import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.findings import Finding, summary
from speedstats.answers.names import reference_name, subject_name
from speedstats.answers.quantities import against, capitalised, time_ratio
from speedstats.answers.selection import Selection
from speedstats.answers.summary import NOTABLE_PCT, tell_overall
from speedstats.answers.two_points import Comparison, findings_between, tell_limits, tell_period
from speedstats.history.frames import History, Kind
from speedstats.outputs import columns as col
from speedstats.outputs import markdown as md
from speedstats.outputs.elements import card, element, section, tile, tiles
from speedstats.outputs.overview import change_tiles, level_table

_SECTIONS = {
    Kind.IMPROVEMENT: "Improvements",
    Kind.REGRESSION: "Regressions",
    Kind.ENVIRONMENT: "Runner changes",
}
_UNFOLDED = 30  # rows of release notes


def _speeds(comparison: Comparison) -> tuple[float | None, float | None]:
    """Give the geometric mean of the relative speeds at each point, over the rows that have both."""
    speeds = comparison.summary.rows.select("relative_speed_before", "relative_speed_after").drop_nulls()
    return speeds.select(pl.all().log().mean().exp()).row(0)


def comparison_tiles(history: History, comparison: Comparison) -> Markup:
    if comparison.summary.compared.is_empty():
        return Markup()
    each = list(change_tiles(comparison.summary))
    before, after = _speeds(comparison)
    if after:
        was = f"was {time_ratio(before)}, on average over those that ran at both points"
        each.append(tile(f"Time against {reference_name(history)}", time_ratio(after), was))
    return tiles(*each)


def comparison_list(history: History, comparison: Comparison, rows: pl.DataFrame, pages: str) -> Markup:
    """List one page of a comparison's rows."""
    start, end = comparison.start.name, comparison.end.name
    title = f"From {start} to {end}{comparison.summary.where}"
    return card(
        section(title, " ".join([tell_period(comparison), *tell_limits(history, comparison)])),
        level_table(history, rows, (capitalised(start), capitalised(end)), col.bar()).html(),
        element("div", pages, look="controls"),
    )


def render_comparison(history: History, comparison: Comparison, selection: Selection | None = None) -> str:
    """Write release notes: the headline, the benchmarks that changed most, the causes, and then the rest."""
    links, told = md.github_links(history), comparison.summary
    title = f"Performance from {comparison.start.name} to {comparison.end.name}"
    said = [tell_period(comparison), *tell_limits(history, comparison)]
    before, after = _speeds(comparison)
    if before and after:
        then = against(before, reference_name(history))
        said.insert(0, f"{subject_name(history)} went from {then} to {time_ratio(after)}.")
    headline = ""
    if overall := told.overall:
        over = f"{counted(len(told.averaged), 'benchmark')}{told.where}"
        headline = f"**{md.text(f'{capitalised(tell_overall(overall))} on average over {over}.')}** "
        said.insert(0, told.machine_note)

    largest = told.largest_first().filter(pl.col("change_pct").abs() >= NOTABLE_PCT).head(_UNFOLDED)
    is_listed = pl.col("series").is_in(largest["series"].implode())
    listed, rest = (
        level_table(history, told.rows.filter(test), ("Before", "After")).markdown()
        for test in (is_listed, ~is_listed)
    )
    others = counted(len(told.rows) - len(largest), "more benchmark" if listed else "benchmark")
    return md.document(
        f"## {md.text(title, links=links)}",
        md.caveats(history),
        headline + md.text(" ".join(said), links=links),
        listed,
        *_causes(history, findings_between(history, {}, selection or Selection(), told.period), links),
        md.folded(others, rest),
    )


def _causes(history: History, found: list[Finding], links: md.Links) -> list[str]:
    found = sorted(found, key=lambda finding: -abs(finding.change_pct))
    return [
        f"### {heading}\n\n{md.bullets(lines, links)}"
        for way, heading in _SECTIONS.items()
        if (lines := [summary(history, finding) for finding in found if finding.way == way])
    ]
