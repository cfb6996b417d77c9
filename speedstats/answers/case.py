"""The evidence for a verdict that a person can check: the baseline, the controls, and where it began."""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from speedstats.answers.facts import require_patch, with_facts
from speedstats.answers.moves import LONG_AGO
from speedstats.history.frames import Against, History, Row, Verdict
from speedstats.stats.levels import THIN

SAME_DAYS = timedelta(days=2)  # other patches' runs this close count as company

_OLD_BASELINE = timedelta(days=14)  # a change against an older one may be inherited
_SHOWS = 0.5  # the share of a change that an earlier run, or the reference, must have to show it too
_SHARES = 0.7  # and that another patch must have


@dataclass(frozen=True)
class Lineage:
    """The merges that a baseline rests on."""

    patches: list[str]  # the newest first
    branch: str | None  # None for the default one
    age: timedelta | None
    is_thin: bool
    is_old: bool
    is_guessed: bool


@dataclass(frozen=True)
class Onset:
    """Where the unbroken row of runs begins that show a change."""

    run: int
    commit: str | None  # that this run measured
    is_first_judged: bool
    signs: list[int]  # earlier runs with the same verdict


@dataclass(frozen=True)
class Case:
    """Of the measurements with the most urgent verdict, the one that stands out most from its noise."""

    lead: Row
    alike: int  # how many have that verdict
    lineage: Lineage | None  # None against a base, or if no merge is known
    reference_change_pct: float | None  # the median of those alike
    reference_follows: bool
    onset: Onset | None
    company: int  # other pull requests that ran in those days, before this one was merged
    company_showing: int


def case_of(history: History, own: pl.DataFrame, judged: pl.DataFrame) -> Case | None:
    """From a patch's `own` measurements, and the `judged` ones that decide it, the most urgent first."""
    if judged.is_empty():
        return None
    alike = judged.filter(verdict=judged["verdict"][0])
    clarity = pl.col("change_pct").abs() / pl.col("noise_pct")
    alike = alike.sort(clarity.fill_nan(0), descending=True, nulls_last=True, maintain_order=True)
    lead = alike.row(0, named=True)
    control, change = alike.select(pl.median("reference_change_pct", "change_pct")).row(0)
    others = _peers(history, alike.head(1))
    has_onset = lead["verdict"] in (Verdict.REGRESSED, Verdict.IMPROVED) and lead["change_pct"]
    return Case(
        lead=lead,
        alike=len(alike),
        lineage=_lineage(history, lead),
        reference_change_pct=control,
        reference_follows=bool(control and change and control / change > _SHOWS),
        onset=_onset(own, lead) if has_onset else None,
        company=len(others),
        company_showing=sum(pct / lead["change_pct"] > _SHARES for pct in others),
    )


def company(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Other patches' measurements from the days of `rows`, for the same benchmarks and runners."""
    times = with_facts(history, rows, "posted_at")["posted_at"].drop_nulls().sort()
    if times.is_empty():
        return history.measurements.clear()
    runs = history.runs.filter(
        pl.col("posted_at").is_between(times[0] - SAME_DAYS, times[-1] + SAME_DAYS),
        pl.col("patch") != rows["patch"][0],
    )
    near = history.measurements.filter(pl.col("run_id").is_in(runs["run_id"].implode()))
    return near.join(rows, on=["benchmark", "runner"], how="semi", nulls_equal=True)


def _peers(history: History, lead: pl.DataFrame) -> list[float]:
    """The change that each other pull request had. After its merge, they would inherit this one's."""
    if lead["on_branch"][0] or not lead["change_pct"][0]:
        return []
    rows = with_facts(history, company(history, lead), "posted_at", "on_branch").filter(~pl.col("on_branch"))
    if merged_at := require_patch(history, lead["patch"][0])["merged_at"]:
        rows = rows.filter(pl.col("posted_at") < merged_at)
    return rows.group_by("patch").agg(pl.median("change_pct"))["change_pct"].drop_nulls().to_list()


def _lineage(history: History, lead: Row) -> Lineage | None:
    newest = history.patch(lead["baseline_patch"]) if lead["baseline_patch"] else None
    if lead["against"] == Against.BASE or newest is None:
        return None
    measured = history.measurements.filter(
        pl.col("benchmark") == lead["benchmark"], pl.col("runner").eq_missing(lead["runner"])
    )
    merged = history.patches.filter(pl.col("branch").eq_missing(newest["branch"]))
    order = "merge" if newest["merge"] is not None else "merged_at"
    merged = merged.filter(pl.col(order) <= newest[order]).join(measured, on="patch", how="semi")
    age = None
    if newest["merged_at"]:
        merged = merged.filter((pl.col("merged_at") > newest["merged_at"] - LONG_AGO).fill_null(True))
        age = lead["sorted_at"] and abs(lead["sorted_at"] - newest["merged_at"])
    patches = merged.sort(order, descending=True)["patch"].to_list() or [newest["patch"]]
    return Lineage(
        patches,
        newest["branch"],
        age,
        is_thin=len(patches) < THIN,
        is_old=bool(age and age > _OLD_BASELINE),
        is_guessed=history.merges.filter(pl.col("patch").is_in(patches[:THIN]))["guessed"].any(),
    )


def _onset(own: pl.DataFrame, lead: Row) -> Onset:
    rows = own.filter(
        pl.col("benchmark") == lead["benchmark"],
        pl.col("run") <= lead["run"],
        ~pl.col("verdict").is_in([Verdict.NO_BASELINE, Verdict.ENVIRONMENT]),
    )
    if own.filter("deciding", benchmark=lead["benchmark"])["runner"].n_unique() > 1:  # a matrix
        rows = rows.filter(pl.col("runner").eq_missing(lead["runner"]))
    shows = pl.col("change_pct") / lead["change_pct"] > _SHOWS
    last_without = rows.filter(~shows).select(pl.max("run")).item() or 0
    first = next(rows.filter(pl.col("run") > last_without).sort("run").iter_rows(named=True), lead)
    signs = rows.filter(pl.col("run") < first["run"], verdict=lead["verdict"])["run"].unique(
        maintain_order=True
    )
    return Onset(first["run"], first["commit"], is_first_judged=not last_without, signs=signs.to_list())
