"""A patch's verdict in words: a headline, and reasons that a person can check."""

from collections.abc import Iterator

import polars as pl

from ingest.text import counted
from speedstats.answers.assessment import Assessment, Case, Failure, Onset
from speedstats.answers.selection import NO_RUNNER
from speedstats.history.frames import Against, History, Standing, Verdict
from speedstats.stats.levels import MIN_POINTS
from speedstats.words.names import describe, describe_families, reference_name
from speedstats.words.quantities import capitalised, figure_of, listed, signed, span


def headline(history: History, verdict: Assessment) -> str:
    text = f"{capitalised(verdict.standing)}: {_summary(history, verdict)}."
    if verdict.missing and len(verdict.rows):
        text += f" {len(verdict.missing)} of {len(verdict.expected)} not measured."
    return text


def reasons(history: History, verdict: Assessment) -> list[str]:
    return [*(_evidence(history, verdict.case) if verdict.case else ()), *_gaps(history, verdict)]


def why_it_fails(verdict: Assessment, why: Failure) -> str:
    return {
        Failure.SLOWER: "it is slower as it stands",
        Failure.NO_RESULT: "it has no result",
        Failure.RUN_AGAIN: "it needs another run",
        Failure.MISSING: f"{counted(len(verdict.missing), 'benchmark')} did not run",
    }[why]


def _summary(history: History, verdict: Assessment) -> str:
    rows, runs = verdict.rows, verdict.patch["runs"]
    if rows.is_empty() and verdict.commit:
        return f"no result for commit {verdict.commit[:7]}"
    if rows.is_empty():
        return "no result, " + ("as every run is empty" if runs else "as no run was posted")
    groups = {name: group for (name,), group in rows.group_by("verdict", maintain_order=True)}
    if verdict.standing == Standing.RUN_AGAIN:
        if Verdict.SUSPECT in groups:
            return f"{_moved(history, groups[Verdict.SUSPECT])}, but one spike would look the same"
        if Verdict.ENVIRONMENT in groups:
            return f"{reference_name(history)} moved too, so it was the machine"
        return f"the latest run, number {runs}, is empty"
    if moved := [_moved(history, groups[v]) for v in (Verdict.REGRESSED, Verdict.IMPROVED) if v in groups]:
        return ", but ".join(moved)
    if Verdict.UNCHANGED in groups:
        unchanged = groups[Verdict.UNCHANGED]["benchmark"].n_unique()
        return f"no change beyond noise in {counted(unchanged, 'benchmark')}"
    return f"there is no baseline on {rows['runner'][0] or 'this runner'}"


def _moved(history: History, group: pl.DataFrame) -> str:
    worst = group.row(0, named=True)
    rose = (worst["verdict"] == Verdict.IMPROVED) == (worst["worse"] == -1)
    size = f"{'up to ' if len(group) > 1 else ''}{abs(worst['change_pct']):.1f}%"
    return (
        f"{size} {'more' if rose else 'less'} {worst['metric']} on {describe(history, group['benchmark'], 2)}"
    )


def _evidence(history: History, case: Case) -> Iterator[str]:
    lead, unchanged = case.lead, case.lead["verdict"] == Verdict.UNCHANGED
    yield (
        f"{'Nearest to a change' if unchanged else 'The clearest case'} is {lead['benchmark']}: "
        f"{figure_of(lead, 'value')} in run {lead['run']} against {figure_of(lead, 'baseline')} "
        f"({signed(lead['change_pct'])}), where the usual noise is {lead['noise_pct']:.1f}%."
    )
    yield _baseline(history, case)
    if unchanged:
        return
    if case.reference_change_pct is not None:
        meaning = "within its own noise" if case.reference_follows else "so it was not the machine"
        if lead["verdict"] == Verdict.ENVIRONMENT:
            meaning = "as a change of the machine would have it"
        where = "there" if case.alike == 1 else f"across the {case.alike} affected (median)"
        moved = signed(case.reference_change_pct)
        yield f"{capitalised(reference_name(history))} moved {moved} {where}, {meaning}."
    if case.onset:
        yield _onset(case.onset)
    if case.company:
        showing = case.company_showing or "none"
        yield f"Of {counted(case.company, 'other PR')} run in those days, {showing} took such a time."


def _baseline(history: History, case: Case) -> str:
    lead, lineage = case.lead, case.lineage
    where = f" on {lead['runner'] or NO_RUNNER}" if any(history.runners) else ""
    if lineage is None:
        return (
            f"No merged PR has a run before it, so the baseline is the {lead['baseline_runs']} earlier runs"
            f"{where}, whichever PR they belong to."
        )
    if lineage.is_thin:
        text = f"The baseline is thin: {lead['baseline_runs']} runs of {listed(lineage.patches)}{where}"
    else:
        text = f"The baseline is the main line{where}, most recently {listed(lineage.patches[:3])}"
    text += f", {'about ' if lead['posted_at'] is None else ''}{span(lineage.age)} earlier."
    if lead["against"] == Against.EARLIER_LEVEL:
        text += " The branch seems to lack a later change of the main line, so the level before that applies."
    if lead["against"] == Against.LATER_LEVEL:
        text += " It allows for a step that the latest merges suggest, perhaps on another runner."
    if lineage.is_old and lead["verdict"] != Verdict.UNCHANGED:
        text += " At that age, the change may be inherited from the main line."
    return text


def _onset(onset: Onset) -> str:
    began = "It is there from the first run judged," if onset.is_first_judged else "It began at"
    signs = f", after signs in run {listed(map(str, onset.signs))}" if onset.signs else ""
    return f"{began} run {onset.run}{signs}."


def _gaps(history: History, verdict: Assessment) -> Iterator[str]:
    if verdict.ends_empty:
        judged = verdict.patch["judged_run"]
        yield f"The latest run with results is run {judged}; what came after it is empty."
    for runner, runs in verdict.elsewhere.items():
        yield f"Run {listed(map(str, runs))} ran on {runner or NO_RUNNER}, which counts as another machine."
    if verdict.missing:
        yield f"Not measured: {describe_families(history, verdict.missing)}."
    if len(unjudged := verdict.rows.filter(verdict=Verdict.NO_BASELINE)):
        yield (
            f"Not judged: {describe(history, unjudged['benchmark'])}. A baseline needs {MIN_POINTS} recent "
            "runs of merged PRs on the same runner."
        )
