"""A patch's verdict in one line: what happened, and what to do next."""

import polars as pl

from ingest.text import counted
from speedstats.answers.assessment import Assessment, Failure, Sequel
from speedstats.answers.findings import outcome
from speedstats.answers.inbox import Finding
from speedstats.answers.names import name_of, named, reference_name, runner_name
from speedstats.answers.quantities import agreeing, capitalised, extent, listed, moved
from speedstats.history.frames import SLOWER, History, Kind, Row, Standing, Verdict
from speedstats.history.notes import Note


def headline(history: History, verdict: Assessment) -> str:
    sequel = verdict.sequel
    if sequel and sequel.caused and (sequel.harm or verdict.standing == Standing.FASTER):
        return " ".join(_caused(history, finding) for finding in sequel.caused)
    if sequel and sequel.clears:
        text = f"No lasting change: the {sequel.merges:,} merges since do not show what its own run did."
    else:
        text = _of_runs(history, verdict)
    if verdict.silent:
        text += f" Nothing ran on {listed(map(runner_name, verdict.silent))}."
    elif verdict.missing and len(verdict.rows):
        text += f" {len(verdict.missing):,} of {counted(len(verdict.expected), 'benchmark')} did not run."
    return text


def next_step(history: History, verdict: Assessment, note: Note | None) -> str:
    if verdict.patch["state"] == "closed":
        return "It was closed, so there is nothing to do."
    if verdict.standing in SLOWER and note and verdict.accepted_by(note):
        return f"It is marked {note.status}, so the slowdown needs no action."
    if verdict.patch["state"] == "merged":
        return _after_merge(history, verdict, verdict.sequel)
    if verdict.standing in SLOWER:
        onset = verdict.case and verdict.case.onset
        if not onset or onset.is_first_judged:
            return "Mend it before merging, or mark it as expected."
        end = f", up to {named(onset.commit)}" if onset.commit else ""
        return f"Look at the push before run {onset.run}{end}."
    if verdict.standing == Standing.RUN_AGAIN or (verdict.rows.is_empty() and not verdict.is_quiet):
        return f"Run the benchmarks {'again ' if verdict.patch['runs'] else ''}before merging."
    if verdict.missing:
        return "Find out why before merging."
    if verdict.standing == Standing.CANNOT_TELL:
        return "Judge the figures by eye."
    return "Fine to merge."


def why_it_fails(verdict: Assessment, why: Failure) -> str:
    return {
        Failure.SLOWER: "it is slower",
        Failure.WORSE_THAN_MARKED: "it is clearly worse than when its status was set",
        Failure.NO_RESULT: "it has no result",
        Failure.RUN_AGAIN: "it needs another run",
        Failure.MISSING: f"{counted(len(verdict.missing), 'benchmark')} did not run",
    }[why]


def _after_merge(history: History, verdict: Assessment, sequel: Sequel | None) -> str:
    if sequel and sequel.harm:
        if sequel.harm.lasting and sequel.harm.like_machine:
            return "Check whether the machine changed. If it did not, mend or revert this."
        if sequel.harm.lasting:
            return "Mend or revert it, or mark it as expected."
        return outcome(history, sequel.harm)
    if sequel and sequel.suspected and sequel.suspected.lasting:
        return "Check whether it caused the regression around its merge."
    if sequel and verdict.standing in (*SLOWER, Standing.RUN_AGAIN):
        return "Later merges cannot yet confirm or clear it."
    return "It is merged." if verdict.patch["pr"] else "It is on the main line."


def _caused(history: History, finding: Finding) -> str:
    way = {Kind.REGRESSION: ("Slowed", "Worsened"), Kind.IMPROVEMENT: ("Sped up", "Improved")}[finding.way]
    return f"{way[finding.unit != 'ms']} the main line: {_by(history, finding.row, finding.benchmarks)}."


def _of_runs(history: History, verdict: Assessment) -> str:
    rows, runs = verdict.rows, verdict.patch["runs"]
    if verdict.is_quiet:
        return "Unchanged: its bot lists only what changed, and lists nothing."
    if rows.is_empty():
        if verdict.commit:
            return f"Cannot tell: there is no result for {named(verdict.commit)}."
        return f"Cannot tell: there is no result, as {'every run is empty' if runs else 'no run was posted'}."
    groups = {name: group for (name,), group in rows.group_by("verdict", maintain_order=True)}
    if verdict.standing == Standing.RUN_AGAIN:
        is_past = verdict.patch["state"] in ("merged", "closed")
        return f"{'Unclear' if is_past else 'Run again'}: {_doubt(history, verdict, groups)}"
    said = [
        _flagged(history, verdict, groups[key], *words)
        for key, *words in ((Verdict.REGRESSED, "Slower", "Worse"), (Verdict.IMPROVED, "Faster", "Better"))
        if key in groups
    ]
    if said:
        return " ".join(said)
    if Verdict.UNCHANGED in groups:
        count = groups[Verdict.UNCHANGED]["benchmark"].n_unique()
        text = f"Unchanged: no clear change in {counted(count, 'benchmark')}."
        unjudged = len(groups.get(Verdict.NO_BASELINE, ()))
        return f"{text} {agreeing(unjudged, 'other')} not judged." if unjudged else text
    if not rows["worse"].count():
        return "Cannot tell: it is not known whether higher or lower is better."
    return f"Cannot tell: there is no baseline yet{f' on {runner}' if (runner := rows['runner'][0]) else ''}."


def _doubt(history: History, verdict: Assessment, groups: dict[str, pl.DataFrame]) -> str:
    if Verdict.SUSPECT in groups:
        row = groups[Verdict.SUSPECT].row(0, named=True)
        subject = name_of(history, row["benchmark"]) + on_runner(verdict, row)
        return f"{subject} looks {moved(row)}. That may be noise."
    if Verdict.ENVIRONMENT in groups:
        has_rival = groups[Verdict.ENVIRONMENT]["reference"].count()
        witness = f" {capitalised(reference_name(history))} moved too." if has_rival else ""
        return f"the machine was disturbed.{witness}"
    return f"the latest run, number {verdict.patch['runs']}, is empty."


def _flagged(history: History, verdict: Assessment, group: pl.DataFrame, of_time: str, other: str) -> str:
    row = group.row(0, named=True)
    word = of_time if row["unit"] == "ms" else other
    return f"{word}: {_by(history, row, group['benchmark'].to_list(), on_runner(verdict, row))}."


def on_runner(verdict: Assessment, row: Row) -> str:
    return f" on {runner_name(row['runner'])}" if verdict.rows["runner"].n_unique() > 1 else ""


def _by(history: History, row: Row, benchmarks: list[str], where: str = "") -> str:
    """ "resnet50 at batch 16 by 9.7%, and 3 other benchmarks"."""
    how = moved(row)
    size = f", {how}" if how.endswith("zero") else f" by {extent(row)}"
    others = len(set(benchmarks)) - 1
    return (
        name_of(history, row["benchmark"])
        + where
        + size
        + (f", and {counted(others, 'other benchmark')}" if others else "")
    )
