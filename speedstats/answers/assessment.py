"""One patch's verdict: what it is, whether it should stop a merge, and the sentences that explain it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

import humanize
import polars as pl

from ingest.text import counted
from speedstats.answers.facts import is_commit, is_void, main_runners, own_rows, require_patch, with_facts
from speedstats.answers.findings import GUESSED_ORDER, Finding, Topic, findings, rows_of
from speedstats.answers.moves import CONFIRMING_MERGES, changes_by, with_later_merges
from speedstats.answers.names import branch_name, describe, is_unconfirmed, named, reference_name, runner_name
from speedstats.answers.quantities import capitalised, direction, from_to, listed, moved
from speedstats.answers.statuses import is_outgrown
from speedstats.history.frames import SLOWER, Against, Conclusion, History, Kind, Row, Verdict
from speedstats.history.missing import missing_of
from speedstats.history.notes import ACCEPTED, Note

_FACTS = "family", "unit", "rate", "worse", "sorted_at", "commit", "on_branch", "only_changes"
_ALLOWED = ", but allowed by your settings"
_OLD_BASELINE = timedelta(days=14)
_SHOWS = 0.6  # the share of a change that another run, or the reference, must have to show it too
_BASELINE_REMARKS = {
    Against.NEAREST: "This runner or branch has no history of its own, so only a large change can be told.",
    Against.EARLIER_LEVEL: "It seems to lack a later change, so it is compared with the time before that.",
    Against.LATER_LEVEL: "The baseline allows for a change that the latest commits suggest.",
}


@dataclass(frozen=True)
class Aftermath:
    """What the default branch has shown since a patch was merged."""

    caused: Sequence[Finding] = ()  # the changes that it is blamed for, a regression first
    harm: Finding | None = None  # that regression, unless a rule tolerates it
    suspected: Finding | None = None  # a regression that it may have caused, though another is blamed
    runner_changed: bool = False  # around its merge
    merges: int = 0  # that have measured what its own runs flagged; 0 if they flagged nothing

    @property
    def clears(self) -> bool:
        """Whether a slowdown would have shown by now, and has not."""
        return self.merges >= CONFIRMING_MERGES and not self.suspected and not self.harm

    def overrule(self, own: Conclusion) -> Conclusion:
        """Correct the conclusion of a patch's own few runs by the many that came later."""
        improved = any(finding.direction == Kind.IMPROVEMENT for finding in self.caused)
        if self.harm:
            return Conclusion.MIXED if improved else Conclusion.SLOWER
        if own in SLOWER and not self.clears:
            return own
        return Conclusion.FASTER if improved else Conclusion.UNCHANGED if self.clears else own


@dataclass(frozen=True)
class Assessment:
    history: History = field(repr=False)
    patch: Row
    conclusion: Conclusion
    own: pl.DataFrame  # the measurements of all its runs that count
    rows: pl.DataFrame  # those that decide, the worst first
    expected: list[str]  # the families that its latest runs should have
    missing: list[str]  # and those that they lack
    silent: list[str | None]  # the runners of a matrix that have not reported
    commit: str | None  # the only one whose figures count, if one was asked for
    aftermath: Aftermath
    ends_empty: bool  # it has results, and an empty run after them
    is_quiet: bool  # it has no rows since its bot lists only changes, and found none

    def accepted_by(self, note: Note | None) -> bool:
        """Tell whether a note lets the slowdown pass: it must be no worse than when that was written."""
        if note is None or note.status not in ACCEPTED:
            return False
        lasting = [rows_of(harm)] if (harm := self.aftermath.harm) else []
        return not is_outgrown(self.history, note, self.rows.filter(verdict=Verdict.REGRESSED), *lasting)

    def name_of(self, row: Row) -> str:
        """Name a row's benchmark, and its runner if the patch ran on several."""
        where = f" on {runner_name(row['runner'])}" if self.rows["runner"].n_unique() > 1 else ""
        return describe(self.history, row["benchmark"]) + where


class Failure(StrEnum):
    """Why a check fails, in words."""

    SLOWER = "it is slower"
    WORSE_THAN_MARKED = "it is clearly worse than when its status was set"
    NO_RESULT = "it has no result"
    RUN_AGAIN = "it needs another run"
    MISSING = "some benchmarks did not run"


def assess(
    history: History, patch: str, commit: str | None = None, since: datetime | None = None
) -> Assessment:
    """Judge a patch. With `commit`, only its figures count, and those that name no commit from `since` on."""
    narrowed = _with_one_commit(history, patch, commit, since) if commit else history
    run_count, posted = require_patch(narrowed, patch)["runs"], narrowed.runs.filter(patch=patch)
    if len(telling := posted.filter(~is_void(history))) < len(posted):
        narrowed = narrowed.with_runs(patch, telling)
    facts, is_quiet = require_patch(narrowed, patch), telling.is_empty() and not posted.is_empty()
    by_runs = Conclusion.UNCHANGED if is_quiet else Conclusion(facts["conclusion"] or Conclusion.CANNOT_TELL)
    own = with_facts(narrowed, own_rows(narrowed, patch), *_FACTS)
    rows = worst_first(own.filter("deciding"))
    expected, missing = missing_of(narrowed, patch)
    aftermath = Aftermath() if commit and rows.is_empty() else _aftermath(history, facts, rows)
    # A benchmark can be both measured and missing only if another runner should have had it too.
    lacks_runner = rows["family"].is_in(missing).any()
    return Assessment(
        history=history,
        patch=facts | {"runs": run_count},
        conclusion=aftermath.overrule(by_runs),
        own=own,
        rows=rows,
        expected=expected,
        missing=missing,
        silent=[name for name in main_runners(history) if lacks_runner and name not in set(rows["runner"])],
        commit=commit,
        aftermath=aftermath,
        ends_empty=not rows.is_empty() and facts["runs"] > facts["judged_run"],
        is_quiet=is_quiet,
    )


def _with_one_commit(history: History, patch: str, commit: str, since: datetime | None) -> History:
    """Return the history as if a patch had only one commit's runs, and earlier slow ones that still count."""
    runs = history.runs.filter(patch=patch)
    unnamed = pl.col("commit").is_null() & (pl.col("posted_at") >= since if since else False)
    own = runs.filter(is_commit(commit) | unnamed)
    if own.is_empty() and len(history.patches.filter(is_commit(commit), patch=patch)):
        return history  # a merge commit has no run of its own, so its pull request's last run stands for it
    measured = own.drop_nulls("suite_id")["run"].max() or 0
    slow = own_rows(history, patch).filter("deciding", pl.col("run") < measured, verdict=Verdict.REGRESSED)
    return history.with_runs(patch, runs.filter(pl.col("run_id").is_in([*own["run_id"], *slow["run_id"]])))


def _aftermath(history: History, patch: Row, rows: pl.DataFrame) -> Aftermath:
    name = patch["patch"]
    if patch["merge"] is None or not (history.runs["merge"] > patch["merge"]).any():
        return Aftermath()
    found = findings(history, {}) if len(changes_by(history, name)) else []
    found = [f for f in found if f.kind not in (Topic.SLOWER, Topic.DRIFT) and name in f.candidates]
    caused = [finding for finding in found if finding.patch == name and finding.blames]
    flagged = rows.filter(pl.col("verdict").is_in([Verdict.REGRESSED, Verdict.SUSPECT, Verdict.ENVIRONMENT]))
    flagged = flagged.select("benchmark").with_columns(merge=pl.lit(patch["merge"], pl.Int64))
    return Aftermath(
        caused,
        harm=next((f for f in caused if f.direction == Kind.REGRESSION and not f.is_tolerated), None),
        suspected=next((f for f in found if f.direction == Kind.REGRESSION and f not in caused), None),
        runner_changed=any(finding.direction == Kind.ENVIRONMENT for finding in found),
        merges=min(with_later_merges(history, flagged)["later"]) if len(flagged) else 0,
    )


def worst_first(rows: pl.DataFrame) -> pl.DataFrame:
    order = "verdict", pl.col("passed_by").is_null(), -pl.col("change_pct").abs()
    return rows.sort(order, nulls_last=True, maintain_order=True)


def with_lasting_changes(verdict: Assessment) -> pl.DataFrame:
    """Return the deciding rows, with the lasting change in place of one run's wherever that is known."""
    rows = verdict.rows
    for finding in verdict.aftermath.caused:
        rows = rows.update(rows_of(finding).select("benchmark", "change_pct"), on="benchmark")
    harm = pl.col("change_pct") * pl.col("worse")
    return rows.sort(-harm, nulls_last=True) if verdict.aftermath.harm else rows


def failure(verdict: Assessment, note: Note | None, *, strict: bool) -> Failure | None:
    """Say why `--check` fails, or return None if it passes."""
    if verdict.conclusion in SLOWER and not verdict.accepted_by(note):
        return Failure.WORSE_THAN_MARKED if note and note.status in ACCEPTED else Failure.SLOWER
    has_no_result = verdict.rows.is_empty() and verdict.conclusion == Conclusion.CANNOT_TELL
    if has_no_result and (strict or verdict.commit):
        return Failure.NO_RESULT
    if strict and (verdict.conclusion == Conclusion.RUN_AGAIN or verdict.ends_empty):
        return Failure.RUN_AGAIN
    return Failure.MISSING if strict and verdict.missing else None


def headline(verdict: Assessment) -> str:
    """Say what happened, in a line that can stand alone as a commit's status."""
    aftermath, rows = verdict.aftermath, verdict.rows
    if aftermath.caused and (aftermath.harm or verdict.conclusion not in SLOWER):
        return " ".join(_tell_lasting(verdict, finding) for finding in aftermath.caused)
    if aftermath.clears and aftermath.runner_changed:
        said = ["Not the code: the runner changed around this commit."]
    elif aftermath.clears:
        said = [f"No lasting change: the {aftermath.merges:,} commits since do not show what its run did."]
    else:
        said = [_tell_runs(verdict) if len(rows) else _tell_no_result(verdict)]
    if verdict.silent:
        said.append(f"Nothing ran on {listed(map(runner_name, verdict.silent))}.")
    elif verdict.missing and len(rows):
        lacking = f"{len(verdict.missing):,} of {counted(len(verdict.expected), 'benchmark')} did not run."
        said.insert(0 if verdict.conclusion == Conclusion.CANNOT_TELL else 1, lacking)
    if (rows["against"] == Against.NEAREST).any():
        said.append("Judged loosely, against another runner's or branch's history.")
    return " ".join(said)


def _tell_lasting(verdict: Assessment, finding: Finding) -> str:
    way = direction(finding.row, is_worse=finding.direction == Kind.REGRESSION).capitalize()
    where = "from this commit on" if finding.contiguous is False else f"on {branch_name(verdict.history)}"
    what = _what_moved(verdict, finding.row, finding.benchmarks)
    return f"{way} {where}{_ALLOWED if finding.is_tolerated else ''}: {what}."


def _tell_no_result(verdict: Assessment) -> str:
    if verdict.is_quiet:
        return "Unchanged: its bot lists only what changed, and lists nothing."
    if verdict.commit:
        return f"Cannot tell: there is no result for {named(verdict.commit)}."
    why = "every run is empty" if verdict.patch["runs"] else "no run was posted"
    return f"Cannot tell: there is no result, as {why}."


def _tell_runs(verdict: Assessment) -> str:
    rows = verdict.rows

    def tell(group: pl.DataFrame, opening: str = "{}", *, is_worse: bool = True) -> list[str]:
        if group.is_empty():
            return []
        largest = group.row(0, named=True)
        what = _what_moved(verdict, largest, group["benchmark"].to_list())
        return [f"{capitalised(opening.format(direction(largest, is_worse=is_worse)))}: {what}."]

    allowed = tell(rows.drop_nulls("passed_by"), "{}" + _ALLOWED)
    if verdict.conclusion == Conclusion.RUN_AGAIN:
        lead = "Unclear" if verdict.patch["state"] in ("merged", "closed") else "Run again"
        is_runner = (rows["verdict"] == Verdict.ENVIRONMENT).any()
        why = "the runner was unusually slow or fast" if is_runner else "the latest run is empty"
        doubt = tell(rows.filter(verdict=Verdict.SUSPECT), lead + ": this may be noise, but it looks {}")
        return " ".join((doubt or [f"{lead}: {why}."]) + allowed)
    slower, faster = rows.filter(verdict=Verdict.REGRESSED), rows.filter(verdict=Verdict.IMPROVED)
    if said := tell(slower) + allowed + tell(faster, is_worse=False):
        return " ".join(said)
    if len(unchanged := rows.filter(verdict=Verdict.UNCHANGED)):
        said = [f"Unchanged: no clear change in {counted(unchanged['benchmark'].n_unique(), 'benchmark')}."]
        if spikes := sum(map(is_unconfirmed, unchanged["verdict", "change_pct", "noise_pct"].to_dicts())):
            said.append(f"{spikes:,} moved far beyond the noise, but that is not confirmed.")
        if unjudged := len(rows.filter(verdict=Verdict.NO_BASELINE)):
            said.append(f"{counted(unjudged, 'other')} could not be judged.")
        return " ".join(said)
    if not rows["worse"].count():
        return "Cannot tell: it is not known whether higher or lower is better."
    if (largest := rows.row(0, named=True))["change_pct"] is None:
        return "Cannot tell: there is no earlier result to compare with."
    change = f"{verdict.name_of(largest)} looks {moved(largest)}"
    return f"Cannot tell: {change}, but there is too little recent history to judge it."


def _what_moved(verdict: Assessment, largest: Row, benchmarks: list[str]) -> str:
    """Write "parse by 9.7%, and 3 other benchmarks", or "all 8 benchmarks, most of all parse by 9.7%"."""
    how, count = moved(largest), len(set(benchmarks))
    lead = verdict.name_of(largest) + (f" by {how.split()[0]}" if "%" in how else f", {how}")
    if count == 1:
        return lead
    if len(verdict.rows) and verdict.rows["benchmark"].is_in(benchmarks).all():
        return f"all {count:,} benchmarks, most of all {lead}"
    return f"{lead}, and {counted(count - 1, 'other benchmark')}"


def next_step(verdict: Assessment, note: Note | None) -> str:
    if verdict.patch["state"] == "closed":
        return "It was closed, so there is nothing to do."
    if verdict.conclusion in SLOWER and note and verdict.accepted_by(note):
        return f"It is marked {note.status}, so the slowdown needs no action."
    if verdict.patch["state"] == "merged":
        return _step_after_merge(verdict)
    if verdict.conclusion in SLOWER:
        return "Fix it before merging, or mark it as expected."
    if verdict.conclusion == Conclusion.RUN_AGAIN or (verdict.rows.is_empty() and not verdict.is_quiet):
        return f"Run the benchmarks {'again ' if verdict.patch['runs'] else ''}before merging."
    if verdict.missing:
        return "Find out why before merging."
    return "Judge the figures by eye." if verdict.conclusion == Conclusion.CANNOT_TELL else "Fine to merge."


def _step_after_merge(verdict: Assessment) -> str:
    harm, suspected = verdict.aftermath.harm, verdict.aftermath.suspected
    if harm and not harm.lasting:
        return harm.outcome
    if harm and harm.like_machine:
        return "Check whether the runner changed. If it did not, fix or revert this."
    if harm:
        return "Fix or revert it, or mark it as expected."
    if suspected and suspected.lasting:
        return "Check whether it caused the regression around its merge."
    is_unsure = verdict.conclusion in (*SLOWER, Conclusion.RUN_AGAIN) and verdict.patch["merge"] is not None
    return "Too few commits have run since to tell whether it lasts." if is_unsure else ""


def reasons(verdict: Assessment) -> list[str]:
    """Explain a verdict in sentences that a person can check."""
    said = [sentence for finding in verdict.aftermath.caused for sentence in finding.details()]
    if suspected := verdict.aftermath.suspected:
        said += [f"Around its merge, {suspected.gist} It may be the cause.", *suspected.details()]
    judged = verdict.rows.drop_nulls("baseline")
    if len(judged) and not verdict.aftermath.caused:
        said += _evidence(verdict, judged.row(0, named=True))
    return list(dict.fromkeys([*said, *_left_out(verdict), *verdict.history.unmatched_rules]))


def _evidence(verdict: Assessment, lead: Row) -> Iterator[str]:
    """Explain the row that the headline names: its size, its baseline, the reference, and when it began."""
    how = "unchanged" if lead["value"] == lead["baseline"] else moved(lead)
    change = f"{verdict.name_of(lead)} was {how} ({from_to(lead, 'baseline', 'value')})"
    noise = f" Runs of the same code differ by about {lead['noise_pct']:.1f}%." if lead["noise_pct"] else ""
    when = f" in run {lead['run']}" if verdict.patch["runs"] > 1 else ""
    yield f"The largest change{when}: {change}.{noise}"
    yield from _baseline(verdict.history, lead)
    if lead["verdict"] in (Verdict.REGRESSED, Verdict.SUSPECT, Verdict.IMPROVED) and lead["change_pct"]:
        yield from _origin(verdict, lead)


def _origin(verdict: Assessment, lead: Row) -> Iterator[str]:
    """Say where a change came from: whether the reference shows it too, and at which run it began."""
    if (control := lead["reference_change_pct"]) is not None:
        follows = control / lead["change_pct"] > _SHOWS
        meaning = "That is within its own noise." if follows else "So it was not the runner."
        reference = capitalised(reference_name(verdict.history))
        yield f"{reference} was {moved(lead | {'change_pct': control})} in that benchmark. {meaning}"
    is_judged = ~pl.col("verdict").is_in([Verdict.NO_BASELINE, Verdict.ENVIRONMENT])
    runs = verdict.own.filter(pl.col("runner").eq_missing(lead["runner"]), benchmark=lead["benchmark"])
    runs = runs.filter(is_judged, pl.col("run") <= lead["run"], on_branch=False).sort("run")
    without = runs.filter(pl.col("change_pct") / lead["change_pct"] <= _SHOWS)["run"]
    if len(without) and len(since := runs.filter(pl.col("run") > without[-1])):
        commit = f", which measured {named(since['commit'][0])}" if since["commit"][0] else ""
        yield f"It began at run {since['run'][0]}{commit}. Look at the push before that run."
    elif len(runs) > 1:
        yield f"It shows in every run since run {runs['run'][0]}, the first that could be judged."


def _baseline(history: History, lead: Row) -> Iterator[str]:
    """Say what the measurement `lead` was compared with, and how much that can be trusted."""
    if lead["against"] == Against.BASE:
        yield "The baseline is its base, timed in the same run."
    elif lead["baseline_patch"]:
        newest = require_patch(history, lead["baseline_patch"])
        branch = newest["branch"] or branch_name(history)
        runs = counted(lead["baseline_runs"] or 1, "run")
        is_same_runner = lead["against"] != Against.NEAREST
        where = f" on {runner_name(lead['runner'])}" if is_same_runner and len(history.runners) > 1 else ""
        yield f"The baseline is from {runs} of {branch}{where}, up to {named(newest['patch'])}."
        age = lead["sorted_at"] and newest["merged_at"] and lead["sorted_at"] - newest["merged_at"]
        if age and age > _OLD_BASELINE:
            yield f"That is {humanize.naturaldelta(age)} before this run, so the cause may lie in between."
        if lead["against"] in _BASELINE_REMARKS:
            yield _BASELINE_REMARKS[lead["against"]]
        if history.merges.filter(patch=newest["patch"])["guessed"].any():
            yield GUESSED_ORDER


def _left_out(verdict: Assessment) -> Iterator[str]:
    """Say what did not count: what a rule let pass, what did not run, and what could not be judged."""
    history, rows = verdict.history, verdict.rows
    for (rule,), passed in rows.drop_nulls("passed_by").group_by("passed_by", maintain_order=True):
        yield f"Passes by the rule “{rule}” in your settings: {describe(history, *passed['benchmark'])}."
    commits = history.runs.filter(patch=verdict.patch["patch"]).sort("run")["commit"]
    if verdict.commit and rows.is_empty() and not verdict.is_quiet and len(commits):
        yield f"Its latest run is of {named(commits[-1])}." if commits[-1] else "Its runs name no commit."
    if verdict.ends_empty:
        yield f"Run {verdict.patch['judged_run']} is the latest with results. What came after it is empty."
    if verdict.missing and not verdict.silent:
        yield f"Did not run: {describe(history, *verdict.missing)}."
    if rows["only_changes"].any():
        yield "Its bot lists only the benchmarks that changed."
    unjudged = rows.filter(verdict=Verdict.NO_BASELINE)
    for (has_direction,), group in unjudged.group_by(pl.col("worse").is_not_null(), maintain_order=True):
        why = "too little recent history" if has_direction else "no known direction that is better"
        yield f"Not judged, with {why}: {describe(history, *group['benchmark'])}."
