"""The default branch at two points that a person names: each benchmark then and now, and what moved it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.text import counted
from speedstats.answers.facts import is_commit, patch_of, require_patch
from speedstats.answers.findings import GUESSED_ORDER, Finding, Topic, findings
from speedstats.answers.levels import Period, levels_between, period_of, runs_in
from speedstats.answers.names import branch_name, named
from speedstats.answers.quantities import agreeing, day, listed
from speedstats.answers.selection import NO_RUNNER, Selection
from speedstats.answers.summary import Summary, public_rows, summary_of
from speedstats.history.frames import History, pr_patch
from speedstats.history.notes import Note

_USUAL_PERIOD, _USUAL_RUNS = timedelta(days=90), 40  # a comparison goes back at least this far unless asked
_OVERHANG = 0.1  # the share of a drift that may lie beyond either point, since its ends are never exact


@dataclass(frozen=True)
class Point:
    """The default branch just after a merge."""

    merge: int
    name: str  # the date or the tag that was asked for, or else the merge's own
    at: datetime | None
    is_first: bool = False  # what was asked for lies before the first measured merge, which stands in


@dataclass(frozen=True)
class Comparison:
    start: Point
    end: Point
    summary: Summary  # a side at which a benchmark had no level is null


def compare(history: History, start: str, end: str | None, selection: Selection | None = None) -> Comparison:
    """Compare two points; with no `end`, up to the latest. Of `selection`, benchmarks and runners count."""
    branch = branch_name(history)
    if not history.runs["merge"].count():
        raise SpeedstatsError(
            f"No commit of {branch} has a run, so there is nothing to compare. Run `speedstats ingest`, or "
            "import its results."
        )
    first, last = point(history, start), point(history, end) if end else _at_merge(history, -1, None)
    later = end or "the latest commit"
    if last.is_first:
        raise SpeedstatsError(f"{end} is before the first run of {branch}. Choose a later point.")
    if first.merge > last.merge:
        raise SpeedstatsError(f"{start} comes after {later}. Name the earlier point first.")
    if first.merge == last.merge:
        raise SpeedstatsError(f"Nothing was merged between {start} and {later}. Choose points further apart.")
    period = Period(first.merge, last.merge)
    had_level, has_level = ~pl.col("is_new"), pl.col("ran") & ~pl.col("is_retired")
    levels = levels_between(history, selection or Selection(), period).filter(had_level | has_level)
    levels = levels.with_columns(
        pl.when(had_level).then(pl.col("before", "relative_speed_before")),
        pl.when(has_level).then(pl.col("after", "relative_speed_after")),
        pl.when(had_level & has_level).then("change_pct"),
    )
    return Comparison(first, last, summary_of(history, levels, period))


def compare_table(comparison: Comparison) -> pl.DataFrame:
    return public_rows(comparison.summary.every_runner)


def findings_between(
    history: History, notes: Mapping[str, Note], selection: Selection, period: Period
) -> list[Finding]:
    """List the changes of the default branch that lie within a period. A drift must lie in it as a whole."""

    def is_within(finding: Finding) -> bool:
        if finding.kind != Topic.DRIFT:
            return finding.kind != Topic.SLOWER and period.start < (finding.merge or 0) <= period.end
        first, last = finding.first_merge or 0, finding.last_merge or 0
        slack = _OVERHANG * (last - first)
        return period.start - slack <= first and last <= period.end + slack

    return list(filter(is_within, findings(history, notes, selection.at_any_time())))


def tell_period(comparison: Comparison) -> str:
    start, end = comparison.start, comparison.end
    dates = f", from {day(start.at)} to {day(end.at)}" if start.at and end.at else ""
    return f"{counted(end.merge - start.merge, 'commit')}{dates}."


def tell_limits(history: History, comparison: Comparison) -> list[str]:
    """Say what a comparison leaves out, and what makes it less sure."""
    summary, start, end = comparison.summary, comparison.start, comparison.end
    said = ["No benchmark ran on the same runner at both points."] if summary.compared.is_empty() else []
    for side, where in (("before", start), ("after", end)):
        if count := summary.rows[side].null_count():
            said.append(f"{agreeing(count, 'benchmark', 'has', 'have')} no figure at {where.name}.")
    others = set(summary.every_runner.drop_nulls("change_pct")["runner"].fill_null(NO_RUNNER))
    if others := others - set(summary.runners):
        said.append(f"The CSV also has the figures of {listed(sorted(others))}.")
    said += summary.caveats
    if start.is_first:
        said.append(f"Nothing was measured that early, so this starts at {start.name}.")
    return [*said, GUESSED_ORDER] if history.merges["guessed"][start.merge : end.merge + 1].any() else said


def usual_start(history: History) -> str:
    """Choose where a comparison starts unless asked: the latest release, 90 days ago, or the first commit."""
    runs = runs_in(history, period_of(history, Selection())).sort("place")
    first, last = runs["placed_at"][0], runs["placed_at"][-1]
    if first and last:
        if len(releases := history.releases.filter(pl.col("at").is_between(first, last, "left"))):
            return str(releases["tag"][-1])
        start = min(last - _USUAL_PERIOD, runs["placed_at"].tail(_USUAL_RUNS)[0])
        if start > first:
            return f"{start:%F}"
    return str(runs["patch"][0][:12])


def point(history: History, text: str) -> Point:
    """Read a release's tag, a pull request with or without its #, a commit, or a date, whose end counts."""
    text = text.strip()
    for release in history.releases.filter(tag=text).iter_rows(named=True):
        tagged = history.merges.filter(is_commit(release["commit"]) if release["commit"] else False)
        if len(tagged):
            return _at_merge(history, tagged["merge"][-1], text)
        if release["at"]:
            return _at_time(history, release["at"], text)
    if re.fullmatch(r"#[0-9]{1,10}|[0-9]{1,6}", text):
        facts = require_patch(history, pr_patch(int(text.removeprefix("#"))))
        if facts["merge"] is None:
            raise SpeedstatsError(
                f"{facts['patch']} was not merged into {branch_name(history)}. Choose another."
            )
        return _at_merge(history, history.merges.filter(patch=facts["patch"])["merge"][-1], None)
    if re.fullmatch(r"[0-9a-fA-F]{7,64}", text):
        merges = history.merges.filter(patch=patch_of(history, text)).sort(is_commit(text), "merge")
        if len(merges):
            return _at_merge(history, merges["merge"][-1], None)
    with suppress(ValueError):
        return _at_time(history, datetime.combine(date.fromisoformat(text), time.max, UTC), text)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return _at_time(history, moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC), text)
    tags = history.releases["tag"]
    tag = f"a release such as {tags[-1]}" if len(tags) else "a release's tag, of which none is stored"
    raise SpeedstatsError(
        f"{text!r} names nothing on {branch_name(history)}. Write a date such as 2023-01-31, a pull "
        f"request's number, a commit, or {tag}."
    )


def _dates(history: History) -> pl.Series:
    """Give the time of each merge, or else that of its last run."""
    ran = history.runs.group_by("merge").agg(ran=pl.max("placed_at"))
    merges = history.merges.join(ran, on="merge", how="left", maintain_order="left")
    return merges.select(pl.coalesce("merged_at", "ran")).to_series()


def _at_time(history: History, moment: datetime, name: str) -> Point:
    dates = _dates(history)
    if not dates.count():
        raise SpeedstatsError("No commit has a date. Name a pull request or a commit.")
    earlier = (dates <= moment).arg_true()
    return _at_merge(history, earlier[-1], name) if len(earlier) else _first(history)


def _at_merge(history: History, merge: int, name: str | None) -> Point:
    row, first = history.merges.row(merge, named=True), _first(history)
    if row["merge"] < first.merge:
        return first
    return Point(row["merge"], name or named(row["patch"]), _dates(history)[merge])


def _first(history: History) -> Point:
    merge = history.runs.select(pl.min("merge")).item()
    return Point(merge, named(history.merges["patch"][merge]), _dates(history)[merge], is_first=True)
