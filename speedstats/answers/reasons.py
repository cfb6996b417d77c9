"""The reasons for a patch's verdict, each one that a person can check."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from ingest.text import counted
from speedstats.answers.assessment import Assessment, on_runner
from speedstats.answers.facts import require_patch
from speedstats.answers.findings import GUESSED_ORDER, details, gist
from speedstats.answers.names import (
    branch_name,
    describe,
    describe_families,
    name_of,
    named,
    reference_name,
    runner_name,
)
from speedstats.answers.quantities import capitalised, from_to, listed, moved, span
from speedstats.history.frames import Against, History, Row, Verdict

_SAME_DAYS = timedelta(days=2)  # other pull requests that ran this close to it are compared with it
_OLD_BASELINE = timedelta(days=14)
_SHOWS = 0.6  # the share of a change that another run must have to show it too
_NOTABLE_RUNNER_PCT = 3


def reasons(history: History, verdict: Assessment) -> list[str]:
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
