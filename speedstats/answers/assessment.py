"""One patch's verdict: what it is, whether it should stop a merge, and how to say it in a line."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

import polars as pl

from ingest.text import counted
from speedstats.answers.facts import is_commit, is_moot, main_runners, own_rows, require_patch, with_facts
from speedstats.answers.findings import (
    GUESSED_ORDER,
    Finding,
    Topic,
    details,
    findings,
    gist,
    outcome,
    rows_of,
)
from speedstats.answers.moves import CONFIRMING_MERGES, changes_by, merges_since
from speedstats.answers.names import (
    branch_name,
    describe,
    describe_families,
    is_time,
    name_of,
    named,
    reference_name,
    runner_name,
)
from speedstats.answers.quantities import agreeing, capitalised, extent, from_to, listed, moved, span
from speedstats.answers.statuses import harms_of, is_outgrown
from speedstats.history.frames import SLOWER, Against, Conclusion, History, Kind, Row, Verdict
from speedstats.history.missing import missing_of
from speedstats.history.notes import ACCEPTED, Note

_RUN_FACTS = "posted_at", "sorted_at", "commit", "on_branch", "only_changes"
_ALLOWED = ", but allowed by your settings"


@dataclass(frozen=True)
class Aftermath:
    """What the default branch has shown since a patch was merged."""

    caused: list[Finding]  # the changes that it is blamed for, a regression first
    suspected: Finding | None  # a regression that it may have caused, though another is blamed
    runner_change: Finding | None  # around its merge
    merges: int  # that have measured what its own runs flagged; 0 if they flagged nothing

    @property
    def harm(self) -> Finding | None:
        return next((f for f in self.caused if f.way == Kind.REGRESSION and not f.is_tolerated), None)

    @property
    def clears(self) -> bool:
        """Whether a slowdown would have shown by now, and has not."""
        return self.merges >= CONFIRMING_MERGES and not self.suspected and not self.harm


@dataclass(frozen=True)
class Assessment:
    history: History = field(repr=False)
    patch: Row
    conclusion: Conclusion  # by later commits if they have spoken, and else by its own runs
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
        lasting = [rows_of(self.history, harm)] if (harm := self.aftermath.harm) else []
        harms = harms_of(self.history, self.rows.filter(verdict=Verdict.REGRESSED), *lasting)
        return not is_outgrown(self.history, note, harms)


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
    """Judge a patch. With `commit`, only its figures count, and those that name none from `since` on."""
    whole, history = history, _of_commit(history, patch, commit, since) if commit else history
    count, posted = require_patch(history, patch)["runs"], history.runs.filter(patch=patch)
    if len(telling := posted.filter(~is_moot(history))) < len(posted):
        history = history.with_runs(patch, telling)
    facts, is_quiet = require_patch(history, patch), telling.is_empty() and not posted.is_empty()
    conclusion = (
        Conclusion.UNCHANGED if is_quiet else Conclusion(facts["conclusion"] or Conclusion.CANNOT_TELL)
    )
    own = with_facts(history, own_rows(history, patch), "family", "unit", "rate", "worse", *_RUN_FACTS)
    rows = worst_first(own.filter("deciding"))
    expected, missing = missing_of(history, patch)
    aftermath = Aftermath([], None, None, 0) if commit and rows.is_empty() else _aftermath(whole, facts, rows)
    # A benchmark can be both measured and missing only if another runner should have had it too.
    lacks_runner = rows["family"].is_in(missing).any()
    return Assessment(
        history=whole,
        patch=facts | {"runs": count},
        conclusion=_conclusion(conclusion, aftermath),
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


def failure(verdict: Assessment, note: Note | None, *, strict: bool) -> Failure | None:
    """Say why `--check` fails, or return None if it passes."""
    if verdict.conclusion in SLOWER and not verdict.accepted_by(note):
        return Failure.WORSE_THAN_MARKED if note and note.status in ACCEPTED else Failure.SLOWER
    if (
        (strict or verdict.commit)
        and verdict.rows.is_empty()
        and verdict.conclusion == Conclusion.CANNOT_TELL
    ):
        return Failure.NO_RESULT
    if not strict:
        return None
    if verdict.conclusion == Conclusion.RUN_AGAIN or verdict.ends_empty:
        return Failure.RUN_AGAIN
    return Failure.MISSING if verdict.missing else None


def worst_first(rows: pl.DataFrame) -> pl.DataFrame:
    order = "verdict", pl.col("passed_by").is_null(), -pl.col("change_pct").abs()
    return rows.sort(order, nulls_last=True, maintain_order=True)


def with_lasting_changes(verdict: Assessment) -> pl.DataFrame:
    """Give the deciding rows, with the lasting change in place of one run's wherever that is known."""
    rows = verdict.rows
    for finding in verdict.aftermath.caused:
        lasting = rows_of(verdict.history, finding).select("benchmark", "change_pct")
        rows = rows.update(lasting, on="benchmark")
    harm = pl.col("change_pct") * pl.col("worse")
    return rows.sort(-harm, nulls_last=True) if verdict.aftermath.harm else rows


def _aftermath(history: History, patch: Row, rows: pl.DataFrame) -> Aftermath:
    name = patch["patch"]
    found = findings(history, {}) if len(changes_by(history, name)) else []
    found = [f for f in found if f.kind not in (Topic.SLOWER, Topic.DRIFT) and name in f.candidates]
    caused = [finding for finding in found if finding.patch == name and finding.blames]
    flagged = rows.filter(pl.col("verdict").is_in([Verdict.REGRESSED, Verdict.SUSPECT, Verdict.ENVIRONMENT]))
    is_followed = patch["merge"] is not None and (history.runs["merge"] > patch["merge"]).any()
    return Aftermath(
        caused,
        suspected=next((f for f in found if f.way == Kind.REGRESSION and f not in caused), None),
        runner_change=next((f for f in found if f.way == Kind.ENVIRONMENT), None),
        merges=min(merges_since(history, flagged)["later"]) if is_followed and len(flagged) else 0,
    )


def _conclusion(own: Conclusion, aftermath: Aftermath) -> Conclusion:
    """Let many later runs outrank a patch's own few."""
    improved = any(finding.way == Kind.IMPROVEMENT for finding in aftermath.caused)
    if aftermath.harm:
        return Conclusion.MIXED if improved else Conclusion.SLOWER
    if own in SLOWER and not aftermath.clears:
        return own
    return Conclusion.FASTER if improved else Conclusion.UNCHANGED if aftermath.clears else own


def _of_commit(history: History, patch: str, commit: str, since: datetime | None) -> History:
    """Give the history as if a patch had only one commit's runs, and earlier slow ones that still count."""
    runs = history.runs.filter(patch=patch)
    unnamed = pl.col("commit").is_null() & (pl.col("posted_at") >= since if since else False)
    own = runs.filter(is_commit(commit) | unnamed)
    if own.is_empty() and len(history.patches.filter(is_commit(commit), patch=patch)):
        return history  # what a pull request became has no run of its own, so its last run stands for it
    measured = own.drop_nulls("suite_id")["run"].max() or 0
    slow = own_rows(history, patch).filter("deciding", pl.col("run") < measured, verdict=Verdict.REGRESSED)
    return history.with_runs(patch, runs.filter(pl.col("run_id").is_in([*own["run_id"], *slow["run_id"]])))


def headline(verdict: Assessment) -> str:
    """Say what happened, in a line that can stand alone as a commit's status."""
    history = verdict.history
    aftermath, rows = verdict.aftermath, verdict.rows
    if aftermath.caused and (aftermath.harm or verdict.conclusion not in SLOWER):
        return " ".join(_caused(history, verdict, finding) for finding in aftermath.caused)
    if aftermath.clears and aftermath.runner_change:
        said = ["Not the code: the runner changed around this commit."]
    elif aftermath.clears:
        said = [f"No lasting change: the {aftermath.merges:,} commits since do not show what its run did."]
    else:
        said = [_of_runs(history, verdict) if len(rows) else _of_no_result(verdict)]
    if verdict.silent:
        said.append(f"Nothing ran on {listed(map(runner_name, verdict.silent))}.")
    elif verdict.missing and len(rows):
        lacking = f"{len(verdict.missing):,} of {counted(len(verdict.expected), 'benchmark')} did not run."
        said.insert(0 if verdict.conclusion == Conclusion.CANNOT_TELL else 1, lacking)
    if (rows["against"] == Against.NEAREST).any():
        said.append("Judged loosely, against another runner's or branch's history.")
    return " ".join(said)


def next_step(verdict: Assessment, note: Note | None) -> str:
    if verdict.patch["state"] == "closed":
        return "It was closed, so there is nothing to do."
    if verdict.conclusion in SLOWER and note and verdict.accepted_by(note):
        return f"It is marked {note.status}, so the slowdown needs no action."
    if verdict.patch["state"] == "merged":
        return _after_merge(verdict)
    if verdict.conclusion in SLOWER:
        return "Fix it before merging, or mark it as expected."
    if verdict.conclusion == Conclusion.RUN_AGAIN or (verdict.rows.is_empty() and not verdict.is_quiet):
        return f"Run the benchmarks {'again ' if verdict.patch['runs'] else ''}before merging."
    if verdict.missing:
        return "Find out why before merging."
    return "Judge the figures by eye." if verdict.conclusion == Conclusion.CANNOT_TELL else "Fine to merge."


def _after_merge(verdict: Assessment) -> str:
    harm, suspected = verdict.aftermath.harm, verdict.aftermath.suspected
    if harm and not harm.lasting:
        return outcome(verdict.history, harm)
    if harm and harm.like_machine:
        return "Check whether the runner changed. If it did not, fix or revert this."
    if harm:
        return "Fix or revert it, or mark it as expected."
    if suspected and suspected.lasting:
        return "Check whether it caused the regression around its merge."
    is_unsure = verdict.conclusion in (*SLOWER, Conclusion.RUN_AGAIN) and verdict.patch["merge"] is not None
    return "Later commits will show whether it lasts." if is_unsure else ""


def _caused(history: History, verdict: Assessment, finding: Finding) -> str:
    where = "from this commit on" if finding.contiguous is False else f"on {branch_name(history)}"
    what = _what_moved(history, verdict, finding.row, finding.benchmarks)
    return (
        f"{_direction(finding.way, finding.row)} {where}{_ALLOWED if finding.is_tolerated else ''}: {what}."
    )


def _direction(way: Kind, row: Row) -> str:
    of_time, of_other = ("Slower", "Worse") if way == Kind.REGRESSION else ("Faster", "Better")
    return of_time if is_time(row) else of_other


def _of_no_result(verdict: Assessment) -> str:
    if verdict.is_quiet:
        return "Unchanged: its bot lists only what changed, and lists nothing."
    if verdict.commit:
        return f"Cannot tell: there is no result for {named(verdict.commit)}."
    why = "every run is empty" if verdict.patch["runs"] else "no run was posted"
    return f"Cannot tell: there is no result, as {why}."


def _of_runs(history: History, verdict: Assessment) -> str:
    rows = verdict.rows

    def tell(way: Kind, group: pl.DataFrame, remark: str = "") -> list[str]:
        if group.is_empty():
            return []
        largest = group.row(0, named=True)
        what = _what_moved(history, verdict, largest, group["benchmark"].to_list())
        return [f"{_direction(way, largest)}{remark}: {what}."]

    allowed = tell(Kind.REGRESSION, rows.drop_nulls("passed_by"), _ALLOWED)
    if verdict.conclusion == Conclusion.RUN_AGAIN:
        is_past = verdict.patch["state"] in ("merged", "closed")
        return " ".join([f"{'Unclear' if is_past else 'Run again'}: {_doubt(history, verdict)}", *allowed])
    slower, faster = rows.filter(verdict=Verdict.REGRESSED), rows.filter(verdict=Verdict.IMPROVED)
    if said := tell(Kind.REGRESSION, slower) + allowed + tell(Kind.IMPROVEMENT, faster):
        return " ".join(said)
    if unchanged := rows.filter(verdict=Verdict.UNCHANGED)["benchmark"].n_unique():
        unjudged = len(rows.filter(verdict=Verdict.NO_BASELINE))
        rest = f" {agreeing(unjudged, 'other')} not judged." if unjudged else ""
        return f"Unchanged: no clear change in {counted(unchanged, 'benchmark')}.{rest}"
    if not rows["worse"].count():
        return "Cannot tell: it is not known whether higher or lower is better."
    largest = rows.row(0, named=True)
    if largest["change_pct"] is None:
        return "Cannot tell: there is no earlier result to compare with."
    change = f"{name_of(history, largest['benchmark'])} looks {moved(largest)}"
    return f"Cannot tell: {change}, but there is too little history to know the noise."


def _doubt(history: History, verdict: Assessment) -> str:
    suspects = verdict.rows.filter(verdict=Verdict.SUSPECT)
    if len(suspects):
        row = suspects.row(0, named=True)
        what = _what_moved(history, verdict, row, list(suspects["benchmark"]))
        return f"this may be noise, but it looks {_direction(Kind.REGRESSION, row).lower()}: {what}."
    if (verdict.rows["verdict"] == Verdict.ENVIRONMENT).any():
        return "the runner was unusually slow or fast."
    return f"the latest run, number {verdict.patch['runs']}, is empty."


def on_runner(verdict: Assessment, row: Row) -> str:
    return f" on {runner_name(row['runner'])}" if verdict.rows["runner"].n_unique() > 1 else ""


def _what_moved(history: History, verdict: Assessment, largest: Row, benchmarks: list[str]) -> str:
    """Write "parse by 9.7%, and 3 other benchmarks", or "all 8 benchmarks, most of all parse by 9.7%"."""
    how = moved(largest)
    size = f", {how}" if how.endswith("zero") else f" by {extent(largest)}"
    lead = name_of(history, largest["benchmark"]) + on_runner(verdict, largest) + size
    count = len(set(benchmarks))
    if count == 1:
        return lead
    if len(verdict.rows) and verdict.rows["benchmark"].is_in(benchmarks).all():
        return f"all {count:,} benchmarks, most of all {lead}"
    return f"{lead}, and {counted(count - 1, 'other benchmark')}"


_SAME_DAYS = timedelta(days=2)  # other pull requests that ran this close to it are compared with it
_OLD_BASELINE = timedelta(days=14)
_SHOWS = 0.6  # the share of a change that another run must have to show it too
_NOTABLE_RUNNER_PCT = 3


def reasons(verdict: Assessment) -> list[str]:
    history = verdict.history
    said = [sentence for finding in verdict.aftermath.caused for sentence in details(history, finding)]
    if suspected := verdict.aftermath.suspected:
        said.append(f"Around its merge, {gist(history, suspected)} It may be the cause.")
    judged = verdict.rows.drop_nulls("baseline")
    if len(judged) and not verdict.aftermath.caused:
        said += _evidence(history, verdict, judged.filter(verdict=judged["verdict"][0]))
    return list(dict.fromkeys([*said, *_rules(history, verdict), *_gaps(history, verdict)]))


def _evidence(history: History, verdict: Assessment, alike: pl.DataFrame) -> Iterator[str]:
    """Explain the first of the rows that have the most urgent verdict, which is the headline's."""
    lead = alike.row(0, named=True)
    has_runs = verdict.patch["runs"] > 1
    name = name_of(history, lead["benchmark"]) + on_runner(verdict, lead)
    how = "unchanged" if lead["value"] == lead["baseline"] else moved(lead)
    noise = f" Runs of the same code differ by about {lead['noise_pct']:.1f}%." if lead["noise_pct"] else ""
    when = f" in run {lead['run']}" if has_runs else ""
    yield f"The largest change{when}: {name} was {how} ({from_to(lead, 'baseline', 'value')}).{noise}"
    yield from _baseline(history, lead)
    control = alike.select(pl.median("reference_change_pct")).item()
    if control is None and abs(lead["machine_pct"] or 0) >= _NOTABLE_RUNNER_PCT:
        how = moved({"change_pct": lead["machine_pct"], "unit": "ms", "rate": None})
        yield f"The runner was {how} than usual in this run. The baseline allows for that."
    if lead["verdict"] in (Verdict.UNCHANGED, Verdict.NO_BASELINE) or not lead["change_pct"]:
        return
    if control is not None:
        how = moved(lead | {"change_pct": control})
        where = (
            "in that benchmark" if len(alike) == 1 else f"in the median of these {len(alike):,} benchmarks"
        )
        if lead["verdict"] == Verdict.ENVIRONMENT:
            meaning = "That points to the runner."
        else:
            follows = control / lead["change_pct"] > _SHOWS
            meaning = "That is within its own noise." if follows else "So it was not the runner."
        yield f"{capitalised(reference_name(history))} was {how} {where}. {meaning}"
    if lead["verdict"] != Verdict.ENVIRONMENT and not lead["on_branch"]:
        yield from _onset(verdict, lead) if has_runs else ()
        yield from _other_pulls(history, verdict, lead)


def _baseline(history: History, lead: Row) -> Iterator[str]:
    if lead["against"] == Against.BASE:
        yield "The baseline is its base, timed in the same run."
    if lead["against"] == Against.BASE or not lead["baseline_patch"]:
        return
    newest, is_near = require_patch(history, lead["baseline_patch"]), lead["against"] == Against.NEAREST
    branch, runs = newest["branch"] or branch_name(history), counted(lead["baseline_runs"] or 1, "run")
    where = f" on {runner_name(lead['runner'])}" if len(history.runners) > 1 and not is_near else ""
    said = [f"The baseline is from {runs} of {branch}{where}, up to {named(newest['patch'])}."]
    if is_near:
        said.append("This runner or branch has no history of its own, so only a large change can be told.")
    if (
        lead["sorted_at"]
        and newest["merged_at"]
        and (age := lead["sorted_at"] - newest["merged_at"]) > _OLD_BASELINE
    ):
        said.append(
            f"That is about {span(age)} before this run, so a change may be from a commit in between."
        )
    if lead["against"] == Against.EARLIER_LEVEL:
        said.append(
            f"It seems to lack a later change of {branch}, so it is compared with the time before that."
        )
    if lead["against"] == Against.LATER_LEVEL:
        said.append("It allows for a change that the latest commits suggest.")
    yield " ".join(said)
    if history.merges.filter(patch=newest["patch"])["guessed"].any():
        yield GUESSED_ORDER


def _onset(verdict: Assessment, lead: Row) -> Iterator[str]:
    """Say where the unbroken row of runs begins that show the change."""
    runs = verdict.own.filter(
        pl.col("run") <= lead["run"],
        pl.col("runner").eq_missing(lead["runner"]),
        ~pl.col("verdict").is_in([Verdict.NO_BASELINE, Verdict.ENVIRONMENT]),
        benchmark=lead["benchmark"],
    ).sort("run")
    without = runs.filter(pl.col("change_pct") / lead["change_pct"] <= _SHOWS)["run"]
    if len(without) and len(since := runs.filter(pl.col("run") > without[-1])):
        commit = f", which measured {named(since['commit'][0])}" if since["commit"][0] else ""
        yield f"It began at run {since['run'][0]}{commit}. Look at the push before that run."
    elif len(runs) > 1:
        yield f"It shows in every run since run {runs['run'][0]}, the first that could be judged."


def _other_pulls(history: History, verdict: Assessment, lead: Row) -> Iterator[str]:
    """Say whether other pull requests of those days show it too. After its merge, they would inherit it."""
    if (at := lead["posted_at"]) is None:
        return
    until = min(at + _SAME_DAYS, verdict.patch["merged_at"] or at + _SAME_DAYS)
    runs = history.runs.filter(
        pl.col("posted_at").is_between(at - _SAME_DAYS, until),
        pl.col("patch") != lead["patch"],
        pl.col("runner").eq_missing(lead["runner"]),
        on_branch=False,
    )
    rows = history.measurements_of(runs).filter(benchmark=lead["benchmark"])
    changes = rows.group_by("patch").agg(pl.median("change_pct"))["change_pct"].drop_nulls()
    if len(changes):
        showing = int((changes / lead["change_pct"] > _SHOWS).sum())
        doubt = " The cause may lie elsewhere." if 2 * showing >= len(changes) else ""
        others = counted(len(changes), "other pull request")
        yield f"It shows in {showing:,} of {others} of those days.{doubt}"


def _rules(history: History, verdict: Assessment) -> Iterator[str]:
    for (rule,), rows in verdict.rows.drop_nulls("passed_by").group_by("passed_by", maintain_order=True):
        yield f"Passes by the rule “{rule}” in your settings: {describe(history, rows['benchmark'])}."
    yield from history.unmatched_rules


def _gaps(history: History, verdict: Assessment) -> Iterator[str]:
    rows, runs = verdict.rows, history.runs.filter(patch=verdict.patch["patch"]).sort("run")
    if verdict.commit and rows.is_empty() and not verdict.is_quiet and len(runs):
        latest = runs["commit"][-1]
        yield f"Its latest run is of {named(latest)}." if latest else "Its runs do not name their commits."
    if verdict.ends_empty:
        yield f"Run {verdict.patch['judged_run']} is the latest with results. What came after it is empty."
    elsewhere = runs.drop_nulls("suite_id").join(rows, on="runner", how="anti", nulls_equal=True)
    for runner, numbers in (
        elsewhere.group_by("runner", maintain_order=True).agg("run").rows() if len(rows) else ()
    ):
        which = f"Run{'s' if numbers[1:] else ''} {listed(map(str, sorted(numbers)))}"
        yield f"{which} ran on another runner, {runner_name(runner)}."
    if verdict.missing and not verdict.silent:
        yield f"Did not run: {describe_families(history, verdict.missing)}."
    if rows["only_changes"].any():
        yield "Its bot lists only the benchmarks that changed."
    unjudged = rows.filter(verdict=Verdict.NO_BASELINE)
    for (is_aimless,), group in unjudged.group_by(pl.col("worse").is_null(), maintain_order=True):
        why = (
            "It is not known whether higher or lower is better"
            if is_aimless
            else "There is too little history"
        )
        yield f"Not judged: {describe(history, group['benchmark'])}. {why}."
