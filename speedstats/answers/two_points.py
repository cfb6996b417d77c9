"""The default branch at two points that a person names: each benchmark then and now, and what moved it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.text import counted
from speedstats.answers.facts import dated_merges, is_commit, patch_of, require_patch
from speedstats.answers.findings import GUESSED_ORDER, Finding, Topic, findings
from speedstats.answers.levels import Period, has_line, level_index, levels_between, runs_in
from speedstats.answers.names import NO_RUNNER, branch_name, named
from speedstats.answers.quantities import day, listed
from speedstats.answers.selection import Selection
from speedstats.answers.summary import Summary, public_rows, summary_of
from speedstats.history.frames import History, pr_patch
from speedstats.history.notes import Note

_USUAL_PERIOD, _USUAL_RUNS = timedelta(days=90), 40  # a comparison goes back at least this far unless asked
_OVERHANG = 0.1  # the share of a drift that may lie beyond either point, since its ends are never exact


@dataclass(frozen=True)
class Comparison:
    start: str  # the date or the tag that was asked for, or else the name of the merge
    end: str
    summary: Summary  # a side at which a benchmark had no level is null

    @property
    def speeds(self) -> tuple[float | None, float | None]:
        """The geometric mean of the relative speeds at each point, over the rows that have both."""
        speeds = self.summary.rows.select("relative_speed_before", "relative_speed_after").drop_nulls()
        return speeds.select(pl.all().log().mean().exp()).row(0)

    @property
    def scope(self) -> str:
        """Sentences on what the comparison covers, what it leaves out, and what makes it less sure."""
        summary, period = self.summary, self.summary.period
        merges = dated_merges(summary.history)[period.start : period.end + 1]
        first, last = merges["at"][0], merges["at"][-1]
        dates = f", from {day(first)} to {day(last)}" if first and last else ""
        said = [f"{counted(len(merges) - 1, 'commit')}{dates}."]
        if has_line(summary.history):
            said.append("Each figure is typical of the runs around its point.")
        if summary.compared.is_empty():
            said.append("No benchmark ran on the same runner at both points.")
        for side, name in (("before", self.start), ("after", self.end)):
            if count := summary.rows[side].null_count():
                said.append(f"{counted(count, 'benchmark')} had no figure at {name}.")
        compared_on = set(summary.every_runner.drop_nulls("change_pct")["runner"].fill_null(NO_RUNNER))
        if others := compared_on - set(summary.runners):
            said.append(f"The CSV also has the figures of {listed(sorted(others))}.")
        return " ".join(said + summary.caveats + ([GUESSED_ORDER] if merges["guessed"].any() else []))


def compare(history: History, start: str, end: str | None, selection: Selection | None = None) -> Comparison:
    """Compare two points; with no `end`, up to the latest. Of `selection`, benchmarks and runners count."""
    branch, earliest = branch_name(history), history.runs.select(pl.min("merge")).item()
    if earliest is None:
        raise SpeedstatsError(f"No commit of {branch} has a run. Run `speedstats ingest`, or import results.")
    first, start_name = point(history, start)
    last, end_name = point(history, end) if end else _named(history, _latest_merge(history))
    if first < earliest:
        first, start_name = earliest, f"{_named(history, earliest)[1]} (the first measured)"
    if last < earliest:
        raise SpeedstatsError(f"{end} is before the first run of {branch}. Choose a later point.")
    if first > last:
        raise SpeedstatsError(f"{start} comes after {end}. Name the earlier point first.")
    if first == last:
        raise SpeedstatsError(f"Nothing was merged from {start} to {end_name}. Choose points further apart.")
    period = Period(first, last)
    had_level, has_level = ~pl.col("is_new"), pl.col("ran") & ~pl.col("is_outdated")
    levels = levels_between(history, selection or Selection(), period).filter(had_level | has_level)
    levels = levels.with_columns(
        pl.when(had_level).then(pl.col("before", "relative_speed_before")),
        pl.when(has_level).then(pl.col("after", "relative_speed_after")),
        pl.when(had_level & has_level).then("change_pct"),
    )
    return Comparison(start_name, end_name, summary_of(history, levels, period))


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


def usual_start(history: History) -> str:
    """Choose where a comparison starts unless asked: the latest release, 90 days ago, or the first commit."""
    runs = runs_in(history, Period()).sort("place")
    first, last = runs["placed_at"][0], runs["placed_at"][-1]
    if first and last:
        if len(releases := history.releases.filter(pl.col("at").is_between(first, last, "left"))):
            return str(releases["tag"][-1])
        if (start := min(last - _USUAL_PERIOD, runs["placed_at"].tail(_USUAL_RUNS)[0])) > first:
            return day(start)
    return str(runs["patch"][0][:12])


def point(history: History, text: str) -> tuple[int, str]:
    """Read a release's tag, a pull request, a commit or a date, as the last merge up to there and a name."""
    text, merges, branch = text.strip(), history.merges, branch_name(history)
    for release in history.releases.filter(tag=text).iter_rows(named=True):
        if release["commit"] and len(tagged := merges.filter(is_commit(release["commit"]))):
            return tagged["merge"][-1], text
        if release["at"]:
            return _last_merge_by(history, release["at"]), text
    if re.fullmatch(r"#[0-9]{1,10}|[0-9]{1,6}", text):
        patch = require_patch(history, pr_patch(int(text.removeprefix("#"))))["patch"]
        if patch not in merges["patch"]:
            raise SpeedstatsError(f"{patch} was not merged into {branch}. Choose another.")
        return _named(history, merges.filter(patch=patch)["merge"][-1])
    if re.fullmatch(r"[0-9a-fA-F]{7,64}", text) and len(own := merges.filter(patch=patch_of(history, text))):
        return _named(history, own.sort(is_commit(text), "merge")["merge"][-1])
    with suppress(ValueError):
        return _last_merge_by(history, datetime.combine(date.fromisoformat(text), time.max, UTC)), text
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return _last_merge_by(history, moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)), text
    tags = history.releases["tag"]
    tag = f"a release such as {tags[-1]}" if len(tags) else "a release's tag, of which none is stored"
    advice = f"Write a date such as 2023-01-31, a pull request's number, a commit, or {tag}."
    raise SpeedstatsError(f"{text!r} names nothing on {branch}. {advice}")


def _latest_merge(history: History) -> int:
    """Find the last merge, or the last with a level if the runs after that are too few to have one."""
    with_level = level_index(history).points.select(pl.max("merge")).item()
    is_resuming = with_level is not None and with_level < history.runs["merge"].max()
    return int(with_level) if is_resuming else len(history.merges) - 1


def _named(history: History, merge: int) -> tuple[int, str]:
    return merge, named(history.merges["patch"][merge])


def _last_merge_by(history: History, moment: datetime) -> int:
    dates = dated_merges(history)["at"]
    if not dates.count():
        raise SpeedstatsError("No commit has a date. Name a pull request or a commit.")
    return int(max((dates <= moment).arg_true(), default=-1))
