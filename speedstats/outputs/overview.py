"""A summary of a period as the Overview, Benchmark and Compare pages show it, and as release notes."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, islice

import humanize
import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.findings import Finding, Topic, tally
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
from speedstats.answers.quantities import (
    against,
    capitalised,
    change_of,
    day,
    figure_of,
    moved,
    on_day,
    time_ratio,
)
from speedstats.answers.selection import Selection
from speedstats.answers.summary import NOTABLE_PCT, Summary
from speedstats.answers.two_points import Comparison, findings_between
from speedstats.charts.panels import MAX_PANELS
from speedstats.charts.style import REFERENCE
from speedstats.charts.trend_rows import Show
from speedstats.history.frames import History, Kind, Row
from speedstats.outputs import markdown as md
from speedstats.outputs import tables
from speedstats.outputs.cards import brief
from speedstats.outputs.elements import (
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

_ATTENTION_ITEMS, _EARLIER_ITEMS = 4, 2
_FLAT = 0.1  # a sparkline spans at least this share of its level
_UNFOLDED_ROWS = 30  # of release notes
_CAUSES = {
    Kind.IMPROVEMENT: "Improvements",
    Kind.REGRESSION: "Regressions",
    Kind.ENVIRONMENT: "Runner changes",
}
_ORIGINS = {
    "sample": "Real runs from five pull requests. `speedstats ingest` gets the whole history.",
    "simulated": "Nothing here was measured, and none of these pull requests exists.",
}


def overview_title(history: History) -> str:
    versus = f"{subject_name(history)} against {reference_name(history)}"
    return versus if history.has_reference else history.repo


def source_line(history: History, *, live: bool = True) -> Markup:
    """Say whose data this is and how fresh. The line's `data-source` is the subtitle of a saved chart."""
    source, label, runs = history.source, label_of(history), history.runs
    counts = {"PR": runs.filter(on_branch=False)["patch"], "commit": runs.filter(on_branch=True)["commit"]}
    measured = " and ".join(counted(each.n_unique(), noun) for noun, each in counts.items() if len(each))
    facts = [history.repo, f"{counted(len(runs), 'run')} of {measured}" if measured else "no runs"]
    if history.newest_at:
        facts.append(f"up to {day(history.newest_at)}")
    if not live:
        facts.append(f"saved {day(datetime.now(UTC))}")
    elif source.fetched_at:
        facts.append(f"last fetched {humanize.naturaltime(datetime.now(UTC) - source.fetched_at)}")
    parts, subtitle = [" · ".join(facts)], f"{label} · {history.repo}" if label else history.repo
    if label:
        parts = [tag(label, "warn"), *parts, element("span", f" · {_ORIGINS[source.origin]}", look="minor")]
    warning = callout(f"This history is incomplete. {source.problem or ''}", "warn")
    line = element("p", *parts, look="source quiet", data_source=subtitle)
    return line + warning if source.complete is False else line


def headline_tiles(summary: Summary, waiting: list[Finding]) -> Markup:
    """Sum up the period, against the reference if there is one, and count the findings that are open."""
    history, speed = summary.history, summary.speed
    slower = sum(finding.kind == Topic.SLOWER for finding in waiting)
    lasting = len(waiting) - slower
    is_known, has_prs = has_line(history) or lasting, history.patches["pr"].count() > 0
    return tiles(
        *(_reference_tiles(summary, speed) if speed else _change_tiles(summary, f", {summary.when}")),
        tile(
            f"Open regressions on {branch_name(history)}",
            f"{lasting:,}" if is_known else "Unknown",
            "confirmed, from any period" if is_known else "too few commits were measured to tell",
            tone="bad" if lasting else "plain",
            to=address("regressions", kind=["Regression", "Drift"]),
        ),
        tile(
            "Slower pull requests" if has_prs else "Slower recent commits",
            f"{slower:,}",
            "open, or only just merged" if has_prs else "that later commits have yet to confirm",
            tone="bad" if slower else "plain",
            to=address("regressions", kind="Slower PR"),
        ),
    )


def _reference_tiles(summary: Summary, speed: float) -> Iterator[Markup]:
    rows, behind = summary.rows.drop_nulls("relative_speed_after"), summary.behind
    reference, to = reference_name(summary.history), address("trends", show=Show.RELATIVE)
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
        describe(summary.history, *behind["benchmark"], most=2) if len(behind) else "of the benchmarks shown",
        tone="warn" if len(behind) else "plain",
        trend=sparkline(counts.to_list(), REFERENCE, least_span=4),
        to=to,
    )


def _change_tiles(summary: Summary, when: str = "") -> Iterator[Markup]:
    """Show the average change of a summary's rows, and count those that are worse and better."""
    rows, averaged = summary.compared, summary.averaged
    if overall := summary.overall:
        sign = -1 if overall["rate"] else 1  # a rate falls as its time rises
        growth = sign * (pl.col("level") / pl.col("before")).log().sum() / len(averaged)
        trend = summary.sampled(averaged).group_by("merge", maintain_order=True).agg(growth=growth)["growth"]
        some = "" if len(averaged) == len(rows) else f"{len(averaged):,} of "
        below = f"over {some}{counted(len(rows), 'benchmark')}{summary.where}{when}. {summary.runner_note}"
        line = sparkline(trend.to_list(), least_span=_FLAT)
        yield tile("Average change", moved(overall), below, tone=tables.tone_of(overall), trend=line)
    worse, better = ("slower", "faster") if summary.are_times else ("worse", "better")
    yield tile(
        f"Benchmarks {worse}",
        f"{len(summary.worse):,} of {len(rows):,}",
        f"by {NOTABLE_PCT}% or more, and {len(summary.better):,} {better}",
        tone="bad" if Kind.REGRESSION in summary.worse["kind"] else "plain",
    )


def benchmark_tiles(summary: Summary) -> Markup:
    """Show the figures of a summary that has one benchmark."""
    row, reference = summary.rows.row(0, named=True), reference_name(summary.history)
    label = ("Typical figure" if has_line(summary.history) else "Figure") + on_day(row["last_at"])
    each = [tile(label, figure_of(row, "after"), f"as of {named(row['patch'])}{summary.where}")]
    if row["change_pct"] is not None:
        since = day(row["first_at"]) if row["first_at"] else named(row["first_patch"])
        below = " ".join([f"from {figure_of(row, 'before')}.", summary.runner_note, *summary.caveats])
        each.append(tile(f"Change since {since}", change_of(row), below, tone=tables.tone_of(row)))
    if speed := row["relative_speed_after"]:
        label, theirs = f"Time against {reference}", f"{reference} took {figure_of(row, 'reference_level')}"
        each.append(tile(label, time_ratio(speed), theirs, tone="warn" if speed < 1 else "plain"))
    return tiles(*each)


def comparison_tiles(comparison: Comparison) -> Markup:
    summary, (before, after) = comparison.summary, comparison.speeds
    each = list(_change_tiles(summary))
    if after:
        both = summary.rows.drop_nulls(["relative_speed_before", "relative_speed_after"])
        was = f"was {time_ratio(before)}, on average over the {len(both):,} that ran at both points"
        each.append(tile(f"Time against {reference_name(summary.history)}", time_ratio(after), was))
    return tiles(*each) if len(summary.compared) else Markup()


def level_table(
    history: History, rows: pl.DataFrame, *pictures: tables.Column, start: str = "Before", end: str = "After"
) -> tables.Table:
    """Make the table of benchmarks that the Overview, the Compare page and release notes share.

    `rows` are some of `Summary.rows`. `pictures` are further columns, such as a trend or a bar.
    """
    has_change = pl.col("change_pct").is_not_null()
    # Blank two kinds of cell: a "before" that is the same measurement as the "after", and a runner's part
    # that is too small to mention.
    rows = rows.with_columns(
        pl.when(has_change | pl.col("after").is_null()).then(pl.col("before", "relative_speed_before")),
        pl.when(has_change & (pl.col("machine_pct").abs() >= NOTABLE_PCT)).then("machine_pct"),
    )
    return tables.Table(
        rows,
        tables.benchmark("family"),
        tables.change(),
        *pictures,
        tables.change("Of which the runner", "machine_pct"),
        tables.figure(capitalised(start), "before"),
        tables.figure(capitalised(end), "after"),
        tables.ratio(f"Time against {reference_name(history)}, before", "relative_speed_before"),
        tables.ratio(f"Time against {reference_name(history)}, after", "relative_speed_after"),
        history=history,
    )


def benchmark_list(summary: Summary, rows: pl.DataFrame, pages: str = "") -> Markup:
    """List one page of a summary's rows, each with its trend."""

    def trend(row: Row) -> Markup:
        return sparkline(row["trend"], least_span=_FLAT * row["trend"][-1])

    shown = pl.when(pl.col("rate").is_null()).then("level").otherwise(1 / pl.col("level"))
    trends = summary.sampled(rows).group_by("series").agg(trend=shown)
    rows = rows.join(trends, on="series", how="left", maintain_order="left")
    said = [f"The change{summary.where} {summary.when}, the worst first.", *summary.caveats]
    if summary.rows["first_merge"].n_unique() > 1:
        said.append("One that began later counts from its first run.")
    if retired := summary.every_runner["family"].n_unique() - len(summary.rows):
        said.append(f"Trends also has those that no longer run ({retired:,}).")
    table = level_table(summary.history, rows, tables.custom("Trend", "trend", trend, "picture"))
    return card(section("Benchmarks", " ".join(said)), table.html(), element("div", pages, look="controls"))


def comparison_list(comparison: Comparison, rows: pl.DataFrame, pages: str) -> Markup:
    """List one page of a comparison's rows."""
    start, end, summary = comparison.start, comparison.end, comparison.summary
    heading = section(f"From {start} to {end}{summary.where}", comparison.scope)
    table = level_table(summary.history, rows, tables.bar(), start=start, end=end)
    return card(heading, table.html(), element("div", pages, look="controls"))


def attention(selection: Selection, summary: Summary, waiting: list[Finding]) -> Markup:
    """Make the card "Needs attention".

    Open findings come first. If they leave room, it adds where the subject is slower than the reference. It
    ends with the first current problem from the Health page.
    """

    def item(*content: str) -> Markup:
        return element("div", element("p", *map(sentence, content)), look="finding")

    history, room = summary.history, _ATTENTION_ITEMS - len(waiting)
    items = [brief(finding) for finding in waiting[:_ATTENTION_ITEMS]] or [item(tally(history, waiting))]
    now = ((tag("Behind", "warn"), *lag) for lag in summary.behind_now())
    earlier = ((tag("Earlier"), *lag) for lag in islice(summary.behind_earlier(), _EARLIER_ITEMS))
    for label, families, text in islice(chain(now, earlier), max(0, room) if summary.speed else 0):
        trend = address("trends", benchmark=families[:MAX_PANELS], show=Show.RELATIVE)
        items.append(item(label, text, " ", link("See the trend", trend, "onward")))
    if current := [problem for problem in problems(history, selection.at_any_time()) if problem.is_current]:
        rest = link(f"{len(current) - 1:,} more" if current[1:] else "Details", address("health"), "onward")
        items.append(item(tag("Health", "warn"), current[0].text, " ", rest))
    onward = link(f"{-room:,} more" if room < 0 else "All findings", address("regressions"), "onward")
    return card(section("Needs attention", aside=onward), *items)


def render_comparison(comparison: Comparison, selection: Selection | None = None) -> str:
    """Write release notes: the headline, the benchmarks that changed most, the causes, and then the rest."""
    summary, (before, after) = comparison.summary, comparison.speeds
    history, urls, said = summary.history, md.patch_urls(summary.history), [summary.runner_note]
    if before and after:
        then = against(before, reference_name(history))
        said.append(f"{subject_name(history)} went from {then} to {time_ratio(after)}.")
    opening = md.text(" ".join([*said, comparison.scope]), urls=urls)
    if overall := summary.overall:
        over = f"{counted(len(summary.averaged), 'benchmark')}{summary.where}"
        opening = f"**{md.text(f'{capitalised(moved(overall))} on average over {over}.')}** {opening}"

    largest = summary.largest_first().filter(pl.col("change_pct").abs() >= NOTABLE_PCT).head(_UNFOLDED_ROWS)
    is_shown = pl.col("series").is_in(largest["series"].implode())
    shown, rest = summary.rows.filter(is_shown), summary.rows.filter(~is_shown)
    title = md.text(f"Performance from {comparison.start} to {comparison.end}", urls=urls)
    blocks = [f"## {title}", md.caveats(history), opening, level_table(history, shown).markdown()]
    found = findings_between(history, {}, selection or Selection(), summary.period)
    found.sort(key=lambda finding: -abs(finding.change_pct))
    for kind, heading in _CAUSES.items():
        if lines := [capitalised(finding.paragraph) for finding in found if finding.direction == kind]:
            blocks += [f"### {heading}", md.bullets(lines, urls)]
    others = counted(len(rest), "more benchmark" if len(shown) else "benchmark")
    return md.document(*blocks, md.folded(others, level_table(history, rest).markdown()))
