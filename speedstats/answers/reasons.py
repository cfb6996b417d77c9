"""The reasons for a patch's verdict, each one that a person can check."""

from collections.abc import Iterator

import polars as pl

from ingest.text import counted
from speedstats.answers.assessment import Assessment, Sequel
from speedstats.answers.case import Case, Lineage, Onset
from speedstats.answers.findings import GUESSED_ORDER, details, gist
from speedstats.answers.names import (
    describe,
    describe_families,
    name_of,
    named,
    patch_list,
    reference_name,
    runner_name,
)
from speedstats.answers.quantities import capitalised, from_to, listed, moved, span
from speedstats.answers.verdict_line import on_runner
from speedstats.history.frames import Against, History, Row, Verdict
from speedstats.stats.levels import MIN_POINTS

_STANDS_OUT = 3  # in units of noise: an unchanged benchmark that is further off needs explaining
_NOTABLE_MACHINE_PCT = 3


def reasons(history: History, verdict: Assessment) -> list[str]:
    said = [*_sequel(history, verdict.sequel)] if verdict.sequel else []
    if verdict.case:
        said += _evidence(history, verdict, verdict.case)
    return [*said, *_gaps(history, verdict)]


def _sequel(history: History, sequel: Sequel) -> Iterator[str]:
    for finding in sequel.caused:
        yield " ".join([f"On the main line, {gist(history, finding)}", *details(history, finding)])
    if suspected := sequel.suspected:
        count = len(suspected.candidates)
        doubt = (
            f"It is one of {count:,} merges that may have done that." if count > 1 else "It may be the cause."
        )
        yield f"Around its merge, {gist(history, suspected)} {doubt}"


def _evidence(history: History, verdict: Assessment, case: Case) -> Iterator[str]:
    lead, unchanged = case.lead, case.lead["verdict"] == Verdict.UNCHANGED
    has_runs = verdict.patch["runs"] > 1
    when = f"in run {lead['run']}" if has_runs else "in its run"
    yield _lead(
        history,
        verdict,
        lead,
        f"The clearest case: {when}" if case.alike > 1 and not unchanged else capitalised(when),
    )
    if lead["against"] == Against.BASE:
        yield "The baseline is its base, timed in the same job."
    elif case.lineage:
        yield from _baseline(history, lead, case.lineage)
    if case.reference_change_pct is None and abs(lead["machine_pct"] or 0) >= _NOTABLE_MACHINE_PCT:
        how = moved({"change_pct": lead["machine_pct"], "unit": "ms", "rate": None})
        yield f"This job's machine was {how} than usual. The baseline allows for that."
    if unchanged:
        return
    if case.reference_change_pct is not None:
        yield _reference(history, case, case.reference_change_pct)
    if case.onset and has_runs and not lead["on_branch"]:
        yield _onset(case.onset)
    if case.company and lead["verdict"] != Verdict.ENVIRONMENT:
        yield _company(case)


def _lead(history: History, verdict: Assessment, lead: Row, when: str) -> str:
    name, noise = name_of(history, lead["benchmark"]) + on_runner(verdict, lead), lead["noise_pct"]
    if lead["verdict"] == Verdict.UNCHANGED and lead["value"] == lead["baseline"]:
        return f"{when}, every figure equals its baseline."
    text = f"{when}, {name} was {moved(lead)} ({from_to(lead, 'baseline', 'value')})."
    if noise is not None:
        text += f" Its usual noise is {noise:.1f}%."
    if lead["verdict"] != Verdict.UNCHANGED:
        return text
    if noise and abs(lead["change_pct"] or 0) > _STANDS_OUT * noise:
        return f"{text} That stands out, but this run alone does not establish a change."
    return f"{text} No benchmark is nearer to a change."


def _baseline(history: History, lead: Row, lineage: Lineage) -> Iterator[str]:
    where = f" on {runner_name(lead['runner'])}" if len(history.runners) > 1 else ""
    if lineage.is_thin:
        runs = counted(lead["baseline_runs"], "run")
        text = f"The baseline is thin: {runs} of {patch_list(lineage.patches)}{where}."
    else:
        line = f"the branch {lineage.branch}" if lineage.branch else "the main line"
        text = f"The baseline is {line}{where}, up to {named(lineage.patches[0])}."
    if lineage.age and lineage.is_old:
        text += (
            f" It is {'about ' if lead['posted_at'] is None else ''}{span(lineage.age)} older than this run"
        )
        text += "." if lead["verdict"] == Verdict.UNCHANGED else ", so the change may be inherited."
    if lead["against"] == Against.EARLIER_LEVEL:
        text += " The branch seems to lack a later change of the main line, so the level before that applies."
    if lead["against"] == Against.LATER_LEVEL:
        text += " It allows for a step that the latest merges suggest."
    yield text
    if lineage.is_guessed:
        yield GUESSED_ORDER


def _reference(history: History, case: Case, pct: float) -> str:
    how = moved({"change_pct": pct, "unit": case.lead["unit"], "rate": case.lead["rate"]})
    where = "in that benchmark" if case.alike == 1 else f"across the {case.alike:,} benchmarks that moved"
    if case.lead["verdict"] == Verdict.ENVIRONMENT:
        meaning = "That points to the machine."
    elif case.reference_follows:
        meaning = "That is within its own noise."
    else:
        meaning = "So it was not the machine."
    return f"{capitalised(reference_name(history))} was {how} {where}. {meaning}"


def _runs(numbers: list[int]) -> str:
    return f"run{'s' * (len(numbers) > 1)} {listed(map(str, numbers))}"


def _onset(onset: Onset) -> str:
    if onset.is_first_judged:
        return f"It has been there since run {onset.run}, the first that could be judged."
    signs = f" There were signs of it in {_runs(onset.signs)}." if onset.signs else ""
    return f"It began at run {onset.run}.{signs}"


def _company(case: Case) -> str:
    others, showing = counted(case.company, "other pull request"), case.company_showing
    if 2 * showing >= case.company:
        return f"{showing:,} of {others} in those days showed it too, so the cause may lie elsewhere."
    share = f"Only {showing:,}" if showing else "None"
    fact = (
        "The one other pull request in those days did not show it"
        if case.company == 1
        else f"{share} of {others} in those days showed it"
    )
    return f"{fact}, which points to this one." if case.onset else f"{fact}."


def _gaps(history: History, verdict: Assessment) -> Iterator[str]:
    if verdict.commit and verdict.rows.is_empty() and not verdict.is_quiet:
        commits = history.runs.filter(patch=verdict.patch["patch"])["commit"]
        if commits.has_nulls():
            yield "Its runs do not say which commit they measured."
        elif len(commits):
            yield f"Its latest run is of {named(commits[-1])}."
    if verdict.ends_empty:
        yield f"Run {verdict.patch['judged_run']} is the latest with results. What came after it is empty."
    for runner, runs in verdict.elsewhere.items():
        yield f"{capitalised(_runs(runs))} ran on another machine, {runner_name(runner)}."
    if verdict.missing and not verdict.silent:
        yield f"Did not run: {describe_families(history, verdict.missing)}."
    if verdict.rows["only_changes"].any():
        yield "Its bot lists only the benchmarks that changed."
    unjudged, aimless = verdict.rows.filter(verdict=Verdict.NO_BASELINE), pl.col("worse").is_null()
    for rows, why in (
        (
            unjudged.filter(~aimless),
            f"A baseline needs {MIN_POINTS} recent runs of the main line on the same runner.",
        ),
        (unjudged.filter(aimless), "It is not known whether higher or lower is better."),
    ):
        if len(rows):
            yield f"Not judged: {describe(history, rows['benchmark'])}. {why}"
