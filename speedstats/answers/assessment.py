"""One pull request's verdict, with reasons that a person can check."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from ingest.text import counted
from speedstats.history.baselines import EARLIER, LATER
from speedstats.history.frames import History, Row
from speedstats.history.coverage import expected_in
from speedstats.history.standing import deciding
from speedstats.history.timeline import RETIRED_AFTER_DAYS
from speedstats.stats.levels import MIN_POINTS, THIN
from speedstats.words.names import describe
from speedstats.words.quantities import NO_RUNNER, capitalised, duration, listed, listed_prs, signed, span

SAME_DAYS = timedelta(days=2)  # other PRs' runs this close count as company

_OLD_BASELINE = timedelta(days=14)
_URGENCY = ["regressed", "suspect", "environment", "improved", "unchanged", "no_baseline"]


@dataclass(frozen=True)
class Assessment:
    pull: Row
    standing: str
    headline: str
    reasons: list[str]
    rows: pl.DataFrame  # the comparisons that decide it, the worst first
    missing: list[str]  # the families that its latest run lacks

    @property
    def has_result(self) -> bool:
        return not self.rows.is_empty()


def assess(history: History, pr: int) -> Assessment:
    pull = history.require_pull(pr)
    own, runs = history.comparisons.filter(pr=pr), history.runs.filter(pr=pr)
    rows = worst_first(deciding(own))
    latest = runs.drop_nulls("suite").filter(pl.col("run") == pl.max("run").over("suite"))
    expected = expected_in(latest if len(latest) else runs.tail(1), history.expectations)["family"].unique(
        maintain_order=True
    )
    measured = set(own.join(latest, on=["pr", "run"], how="semi")["family"])
    missing = [family for family in expected if family not in measured]
    standing = pull["standing"] or "cannot tell"
    headline = f"{capitalised(standing)}: {_summary(history, pull, rows)}."
    if missing and len(rows):
        headline += f" {len(missing)} of {len(expected)} not measured."
    reasons = [*_findings(history, own, rows), *_gaps(history, pull, rows, missing)]
    return Assessment(pull, standing, headline, reasons, rows, missing)


def worst_first(rows: pl.DataFrame) -> pl.DataFrame:
    urgency = pl.col("verdict").cast(pl.Enum(_URGENCY))
    return rows.sort(urgency, -pl.col("change_pct").abs(), nulls_last=True, maintain_order=True)


def company(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Other PRs' comparisons from the days of `rows`, for the same benchmarks and runners."""
    first, last = rows.select(first=pl.min("posted_at"), last=pl.max("posted_at")).row(0)
    if first is None:
        return rows.clear()
    return history.comparisons.filter(
        pl.col("posted_at").is_between(first - SAME_DAYS, last + SAME_DAYS), pl.col("pr") != rows["pr"][0]
    ).join(rows, on=["benchmark", "runner"], how="semi", nulls_equal=True)


def _summary(history: History, pull: Row, rows: pl.DataFrame) -> str:
    if rows.is_empty():
        return "no result, " + ("as every run is empty" if pull["runs"] else "as no run was posted")
    by_verdict = {verdict: group for (verdict,), group in rows.group_by("verdict", maintain_order=True)}

    def moved(verdict: str, word: str) -> str:
        group = by_verdict[verdict]
        names = describe(history.benchmarks.join(group, on="benchmark", how="semi"), 2)
        most = "up to " if len(group) > 1 else ""
        return f"{most}{abs(group['change_pct'][0]):.1f}% {word} on {names}"

    found = [
        moved(v, word)
        for v, word in (("regressed", "more time"), ("improved", "less time"))
        if v in by_verdict
    ]
    if pull["standing"] == "run again":
        if "suspect" in by_verdict:
            return f"{moved('suspect', 'more time')}, but one spike would look the same"
        if "environment" in by_verdict:
            return f"{history.reference} moved too, so it was the machine"
        return f"the latest run, number {pull['runs']}, is empty"
    if found:
        return ", but ".join(found)
    if "unchanged" in by_verdict:
        return (
            "no change beyond noise in "
            f"{counted(by_verdict['unchanged']['benchmark'].n_unique(), 'benchmark')}"
        )
    return f"there is no baseline on {rows['runner'][0] or 'this runner'}"


def _findings(history: History, own: pl.DataFrame, rows: pl.DataFrame) -> Iterator[str]:
    judged = rows.filter(pl.col("verdict") != "no_baseline")
    if judged.is_empty():
        return
    alike = judged.filter(verdict=judged["verdict"][0])
    alike = alike.sort(pl.col("change_pct").abs() / pl.col("noise_pct"), descending=True)
    lead = alike.row(0, named=True)
    opening = "Nearest to a change is " if lead["verdict"] == "unchanged" else "The clearest case is "
    yield (
        f"{opening}{lead['benchmark']}: {duration(lead['subject_ms'])} in run {lead['run']} against "
        f"{duration(lead['baseline_ms'])} ({signed(lead['change_pct'])}), where the usual noise is "
        f"{lead['noise_pct']:.1f}%."
    )
    yield _baseline(history, lead)
    if lead["verdict"] == "unchanged":
        return
    control, change = alike.select(pl.median("reference_change_pct", "change_pct")).row(0)
    if control is not None:
        meaning = "within its own noise" if control / change > 0.5 else "so it was not the machine"
        meaning = "as a change of the machine would have it" if lead["verdict"] == "environment" else meaning
        where = "there" if len(alike) == 1 else f"across the {len(alike)} affected (median)"
        yield f"{capitalised(history.reference or '')} moved {signed(control)} {where}, {meaning}."
    if lead["verdict"] in ("regressed", "improved"):
        yield _onset(own.filter(pl.col("benchmark") == lead["benchmark"], pl.col("run") <= lead["run"]), lead)
    others = company(history, alike.head(1)).group_by("pr").agg(pl.median("subject_ms"))
    if len(others):
        share = (pl.col("subject_ms") - lead["baseline_ms"]) / (lead["subject_ms"] - lead["baseline_ms"])
        showing = len(others.filter(share > 0.7)) or "none"
        yield f"Of {counted(len(others), 'other PR')} run in those days, {showing} took such a time."


def _baseline(history: History, lead: Row) -> str:
    where = f" on {lead['runner'] or NO_RUNNER}" if any(history.runners) else ""
    if not lead["baseline_is_merged"]:
        return (
            f"No merged PR has a run before it, so the baseline is the {lead['baseline_runs']} earlier runs"
            f"{where}, whichever PR they belong to."
        )
    newest = history.require_pull(lead["baseline_pr"])
    merged = history.pulls.filter(
        pl.col("merge") <= newest["merge"],
        pl.col("merged_at") > newest["merged_at"] - timedelta(days=RETIRED_AFTER_DAYS),
    )
    measured = history.comparisons.filter(
        pl.col("benchmark") == lead["benchmark"], pl.col("runner").eq_missing(lead["runner"])
    )
    prs = merged.join(measured, on="pr", how="semi").sort("merge", descending=True)["pr"]
    age = lead["placed_at"] - newest["merged_at"]
    if len(prs) < THIN:
        text = f"The baseline is thin: {lead['baseline_runs']} runs of {listed_prs(prs)}{where}"
    else:
        text = f"The baseline is the main line{where}, most recently {listed_prs(prs[:3])}"
    text += f", {'about ' if lead['posted_at'] is None else ''}{span(age)} earlier."
    if lead["baseline_when"] == EARLIER:
        text += " The branch seems to lack a later change of the main line, so the level before that applies."
    if lead["baseline_when"] == LATER:
        text += " It allows for a step that the latest merges suggest, perhaps on another runner."
    if age > _OLD_BASELINE and lead["verdict"] != "unchanged":
        text += " At that age, the change may be inherited from the main line."
    return text


def _onset(rows: pl.DataFrame, lead: Row) -> str:
    """Where the unbroken row of runs begins that show at least half of the change."""
    rows = rows.filter(~pl.col("verdict").is_in(["no_baseline", "environment"]))
    shows = pl.col("change_pct") / lead["change_pct"] > 0.5
    last_without = rows.filter(~shows).select(pl.max("run")).item() or 0
    first = rows.filter(pl.col("run") > last_without).select(pl.min("run")).item() or lead["run"]
    text = (
        f"It began at run {first}" if last_without else f"It is there from the first run judged, run {first}"
    )
    earlier = rows.filter(pl.col("run") < first, verdict=lead["verdict"])["run"].unique(maintain_order=True)
    return text + (f", after signs in run {listed(map(str, earlier))}." if len(earlier) else ".")


def _gaps(history: History, pull: Row, rows: pl.DataFrame, missing: list[str]) -> Iterator[str]:
    def named(column: str, names: list[str]) -> str:
        return describe(history.benchmarks.filter(pl.col(column).is_in(names)))

    if len(rows) and pull["runs"] > pull["judged_run"]:
        yield f"The latest run with results is run {pull['judged_run']}; what came after it is empty."
    runs = history.runs.filter(pr=pull["pr"]).drop_nulls("suite").sort("run")
    for (runner,), group in runs.join(rows, on="runner", how="anti", nulls_equal=True).group_by(
        "runner", maintain_order=True
    ):
        yield (
            f"Run {listed(map(str, group['run']))} ran on {runner or NO_RUNNER}, "
            "which counts as another machine."
        )
    if missing:
        yield f"Not measured: {named('family', missing)}."
    if unjudged := rows.filter(verdict="no_baseline")["benchmark"].to_list():
        yield (
            f"Not judged: {named('benchmark', unjudged)}. A baseline needs {MIN_POINTS} recent runs of "
            "merged PRs on the same runner."
        )
