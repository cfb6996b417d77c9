"""The headline figures of a period, its list of benchmarks, and what needs attention."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

import humanize
import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.findings import Finding, Topic, tally
from speedstats.answers.findings import summary as tell_finding
from speedstats.answers.health import problems
from speedstats.answers.levels import has_line
from speedstats.answers.names import (
    address,
    branch_name,
    describe,
    label_of,
    named,
    reference_name,
    subject_name,
)
from speedstats.answers.quantities import against, capitalised, change_of, day, figure_of, listed, time_ratio
from speedstats.answers.selection import Selection
from speedstats.answers.summary import NOTABLE_PCT, Summary, lags, tell_overall
from speedstats.answers.two_points import Comparison, findings_between, tell_limits, tell_period
from speedstats.charts.panels import MAX_PANELS
from speedstats.charts.style import REFERENCE
from speedstats.charts.trend_rows import Show
from speedstats.history.frames import History, Kind, Row
from speedstats.outputs import markdown as md
from speedstats.outputs import tables
from speedstats.outputs.cards import brief
from speedstats.outputs.elements import (
    Tone,
    callout,
    card,
    element,
    link,
    section,
    sentence,
    sparkline,
    tag,
    tile,
    tiles,
)
from speedstats.outputs.tables import Table

_ATTENTION_ITEMS = 4
_FLAT = 0.1  # a sparkline spans at least this share of its level


def overview_title(history: History) -> str:
    if history.has_reference:
        return f"{subject_name(history)} against {reference_name(history)}"
    return history.repo


def headline_tiles(summary: Summary, waiting: list[Finding]) -> Markup:
    """Sum up the period, against the reference if there is one, and count the findings that are open."""
    history = summary.history
    speed, has_prs = summary.speed, history.patches["pr"].count() > 0
    own = _reference_tiles(history, summary, speed) if speed else change_tiles(summary)
    slower = sum(finding.kind == Topic.SLOWER for finding in waiting)
    lasting = len(waiting) - slower
    is_known = has_line(history) or lasting
    return tiles(
        *own,
        tile(
            f"Open regressions on {branch_name(history)}",
            f"{lasting:,}" if is_known else "Unknown",
            "from any period, and still slower" if is_known else "too few commits were measured to tell",
            tone="bad" if lasting else "plain",
            to=address("regressions", kind=["Regression", "Drift"]),
        ),
        tile(
            "Slower pull requests" if has_prs else "Slower recent commits",
            f"{slower:,}",
            "open, or only just merged" if has_prs else "too new to tell if it lasts",
            tone="bad" if slower else "plain",
            to=address("regressions", kind="Slower PR"),
        ),
    )


def _reference_tiles(history: History, summary: Summary, speed: float) -> Iterator[Markup]:
    rows = summary.rows.drop_nulls("relative_speed_after")
    reference, behind, to = reference_name(history), summary.behind, address("trends", show=Show.RELATIVE)
    ratio = pl.col("level") / pl.col("reference_level")
    trend = summary.sampled(rows).drop_nulls("reference_level").group_by("merge", maintain_order=True)
    ratios, counts = trend.agg(mean=ratio.log().mean().exp(), behind=(ratio > 1).sum())["mean", "behind"]
    yield tile(
        f"Overall {'slower' if speed < 1 else 'faster'} than {reference}",
        against(speed),
        f"{counted(len(rows), 'benchmark')}{summary.where}",
        tone="warn" if speed < 1 else "plain",
        trend=sparkline(ratios.to_list(), least_span=_FLAT),
        to=to,
    )
    yield tile(
        f"Slower than {reference}",
        f"{len(behind):,} of {len(rows):,}",
        describe(history, behind["benchmark"], 2) if len(behind) else "benchmarks",
        tone="warn" if len(behind) else "plain",
        trend=sparkline(counts.to_list(), REFERENCE, least_span=4),
        to=to,
    )


def change_tiles(summary: Summary) -> Iterator[Markup]:
    """Give the average change of a summary's rows, and count those that are worse and better."""
    rows = summary.compared
    if overall := summary.overall:
        averaged = summary.averaged
        growth = (pl.col("level") / pl.col("before")).log().sum() / len(averaged)
        trend = summary.sampled(averaged).group_by("merge", maintain_order=True).agg(growth)
        what = counted(len(averaged), "benchmark" if len(averaged) == len(rows) else "time")
        yield tile(
            "Average change",
            tell_overall(overall),
            f"of {what}{summary.where}, {summary.when}. {summary.machine_note}",
            tone=tables.tone_of(overall),
            trend=sparkline((trend["level"] * (-1 if overall["rate"] else 1)).to_list(), least_span=_FLAT),
        )
    worse, better = ("slower", "faster") if summary.are_times else ("worse", "better")
    yield tile(
        f"Benchmarks {worse}",
        f"{len(summary.worse):,} of {len(rows):,}",
        f"by {NOTABLE_PCT}% or more, and {len(summary.better):,} {better}",
        tone="bad" if Kind.REGRESSION in summary.worse["kind"] else "plain",
    )


def benchmark_tiles(summary: Summary) -> Markup:
    """Give the figures of a summary that has one benchmark."""
    history = summary.history
    row, reference = summary.rows.row(0, named=True), reference_name(history)
    when = f"On {day(row['last_at'])}" if row["last_at"] else "Latest"
    each = [tile(when, figure_of(row, "after"), f"at {named(row['patch'])}{summary.where}")]
    if row["change_pct"] is not None:
        since = day(row["first_at"]) if row["first_at"] else named(row["first_patch"])
        below = " ".join([f"from {figure_of(row, 'before')}.", summary.machine_note, *summary.caveats])
        each.append(tile(f"Change since {since}", change_of(row), below, tone=tables.tone_of(row)))
    if speed := row["relative_speed_after"]:
        theirs = f"{capitalised(reference)}: {figure_of(row, 'reference_level')}"
        tone: Tone = "warn" if speed < 1 else "plain"
        each.append(tile(f"Time against {reference}", time_ratio(speed), theirs, tone=tone))
    return tiles(*each)


def level_table(
    history: History, rows: pl.DataFrame, headings: tuple[str, str], *more: tables.Column
) -> Table:
    """Set some rows of a summary under the names of their two ends. `more` follows the change."""
    is_notable = (pl.col("machine_pct").abs() >= NOTABLE_PCT) & pl.col("change_pct").is_not_null()
    against = f"Time against {reference_name(history)}"
    is_alone = pl.col("change_pct").is_null() & pl.col("after").is_not_null()  # it has no earlier level
    rows = rows.with_columns(pl.when(~is_alone).then(pl.col("before", "relative_speed_before")))
    return Table(
        rows.with_columns(pl.when(is_notable).then("machine_pct")),
        tables.benchmark("family"),
        tables.change(),
        *more,
        tables.change("Of which the runner", "machine_pct"),
        tables.figure(headings[0], "before"),
        tables.figure(headings[1], "after"),
        tables.ratio(f"{against}, before", "relative_speed_before"),
        tables.ratio(f"{against}, after", "relative_speed_after"),
    )


def benchmark_list(summary: Summary, rows: pl.DataFrame, pages: str = "") -> Markup:
    """List one page of a summary's rows, each with its trend."""
    history = summary.history
    shown = pl.when(pl.col("rate").is_null()).then("level").otherwise(1 / pl.col("level"))
    trends = summary.sampled(rows).group_by("series").agg(trend=shown)
    rows = rows.join(trends, on="series", how="left", maintain_order="left")
    said = f"The change{summary.where} {summary.when}, the worst first."
    if summary.rows["first_merge"].n_unique() > 1:
        said += " One that began later counts from its first run."
    if retired := summary.every_runner["family"].n_unique() - len(summary.rows):
        said += f" Trends has {retired:,} more that no longer run."
    said = " ".join([said, *summary.caveats])
    table = level_table(
        history, rows, ("Before", "After"), tables.custom("Trend", "trend", _trend, "picture")
    )
    return card(section("Benchmarks", said), table.html(), element("div", pages, look="controls"))


def _trend(row: Row) -> Markup:
    return sparkline(row["trend"], least_span=_FLAT * row["trend"][-1])


def attention(selection: Selection, summary: Summary, waiting: list[Finding]) -> Markup:
    """List the open findings; in the room that they leave, where the subject is behind; and one problem."""
    history = summary.history
    more = len(waiting) - _ATTENTION_ITEMS
    onward = link("All findings", address("regressions"), "onward")
    if more > 0:
        onward = link(f"{more:,} more", address("regressions"))
    items = [brief(history, finding) for finding in waiting[:_ATTENTION_ITEMS]]
    if not waiting:
        items.append(_item(tally(history, waiting)))
    for lag in islice(lags(history, summary), max(0, -more)):
        trend = address("trends", benchmark=lag.families[:MAX_PANELS], show=Show.RELATIVE)
        label = tag("Behind", "warn") if lag.is_current else tag("Earlier")
        items.append(_item(label, lag.text, " ", link("See the trend", trend, "onward")))
    if current := [problem for problem in problems(history, selection.at_any_time()) if problem.is_current]:
        rest = link(f"{len(current) - 1:,} more" if current[1:] else "Details", address("health"), "onward")
        items.append(_item(tag("Health", "warn"), current[0].text, " ", rest))
    return card(section("Needs attention", aside=onward), *items)


def _item(*content: str) -> Markup:
    return element("div", element("p", *map(sentence, content)), look="finding")


_ORIGINS = {
    "sample": "Real runs from five pull requests. `speedstats ingest` gets the whole history.",
    "simulated": "Nothing here was measured, and none of these pull requests exists.",
}


def source_line(history: History, *, live: bool = True) -> Markup:
    """Say whose data this is. The line's `data-source` is the subtitle of every chart that is saved."""
    source, label = history.source, label_of(history)
    commits = history.runs.filter(pl.col("on_branch"))["commit"].n_unique()
    pulls = history.runs.filter(~pl.col("on_branch"))["patch"].n_unique()
    measured = [counted(count, noun) for count, noun in ((pulls, "PR"), (commits, "commit")) if count]
    facts = [history.repo, " of ".join(filter(None, [counted(len(history.runs), "run"), listed(measured)]))]
    if history.newest_at:
        facts.append(f"up to {day(history.newest_at)}")
    if not live:
        facts.append(f"saved {day(datetime.now(UTC))}")
    elif source.fetched_at:
        facts.append(f"last fetched {humanize.naturaltime(datetime.now(UTC) - source.fetched_at)}")
    origin = element("span", f" · {_ORIGINS[source.origin]}", look="minor") if label else ""
    line = element(
        "p",
        tag(label, "warn") if label else "",
        " · ".join(facts),
        origin,
        look="source quiet",
        data_source=" · ".join(filter(None, [label, history.repo])),
    )
    return line + (
        callout(f"This history is incomplete. {source.problem or ''}", "warn")
        if source.complete is False
        else ""
    )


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


def comparison_tiles(comparison: Comparison) -> Markup:
    history = comparison.summary.history
    if comparison.summary.compared.is_empty():
        return Markup()
    each = list(change_tiles(comparison.summary))
    before, after = _speeds(comparison)
    if after:
        was = f"was {time_ratio(before)}, on average over those that ran at both points"
        each.append(tile(f"Time against {reference_name(history)}", time_ratio(after), was))
    return tiles(*each)


def comparison_list(comparison: Comparison, rows: pl.DataFrame, pages: str) -> Markup:
    """List one page of a comparison's rows."""
    history = comparison.summary.history
    start, end = comparison.start.name, comparison.end.name
    title = f"From {start} to {end}{comparison.summary.where}"
    return card(
        section(title, " ".join([tell_period(comparison), *tell_limits(history, comparison)])),
        level_table(history, rows, (capitalised(start), capitalised(end)), tables.bar()).html(),
        element("div", pages, look="controls"),
    )


def render_comparison(comparison: Comparison, selection: Selection | None = None) -> str:
    """Write release notes: the headline, the benchmarks that changed most, the causes, and then the rest."""
    history = comparison.summary.history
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
        if (lines := [tell_finding(history, finding) for finding in found if finding.way == way])
    ]
