"""One patch's verdict, with the evidence that a person can check, and whether it should stop a merge."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

import polars as pl

from speedstats.answers.facts import is_commit, require_patch, with_facts
from speedstats.history.coverage import missing_of
from speedstats.history.frames import SLOWER, Against, History, Row, Standing, Verdict
from speedstats.history.notes import ACCEPTED, Note
from speedstats.history.standing import standings, with_deciding
from speedstats.history.timeline import RETIRED_AFTER_DAYS
from speedstats.stats.levels import THIN

SAME_DAYS = timedelta(days=2)  # other patches' runs this close count as company

_OLD_BASELINE = timedelta(days=14)  # a change against an older one may be inherited
_SHOWS = 0.5  # the share of a change that an earlier run, or the reference, must have to show it too
_SHARES = 0.7  # and that another patch must have


@dataclass(frozen=True)
class Lineage:
    """The merges that a baseline rests on."""

    patches: list[str]  # the newest first
    age: timedelta
    is_thin: bool
    is_old: bool


@dataclass(frozen=True)
class Onset:
    """Where the unbroken row of runs begins that show a change."""

    run: int
    is_first_judged: bool
    signs: list[int]  # earlier runs with the same verdict


@dataclass(frozen=True)
class Case:
    """Of the measurements with the most urgent verdict, the one that stands out most from its noise."""

    lead: Row
    alike: int  # how many have that verdict
    lineage: Lineage | None  # None if no merge is known
    reference_change_pct: float | None  # the median of those alike
    reference_follows: bool
    onset: Onset | None
    company: int  # other patches that ran in those days
    company_showing: int


@dataclass(frozen=True)
class Assessment:
    patch: Row
    standing: Standing
    rows: pl.DataFrame  # the measurements that decide it, the worst first
    expected: list[str]  # the families that its latest runs should have
    missing: list[str]  # and those that they lack
    case: Case | None  # None if nothing could be judged
    elsewhere: dict[str | None, list[int]]  # its runs on runners that do not decide it
    commit: str | None  # the only one whose figures count, if one was asked for

    @property
    def ends_empty(self) -> bool:
        return not self.rows.is_empty() and self.patch["runs"] > self.patch["judged_run"]


class Failure(Enum):
    SLOWER = auto()
    NO_RESULT = auto()
    RUN_AGAIN = auto()
    MISSING = auto()


def assess(
    history: History, patch: str, commit: str | None = None, since: datetime | None = None
) -> Assessment:
    """With `commit`, only its figures count, and those that name none and were posted from `since` on."""
    if commit:
        history = _of_commit(history, patch, commit, since)
    facts = require_patch(history, patch)
    own = with_facts(history, history.measurements.filter(patch=patch), "posted_at", "metric", "unit", "rate")
    rows = worst_first(with_facts(history, own.filter("deciding"), "worse"))
    expected, missing = missing_of(history, patch)
    runs = history.runs.filter(patch=patch).drop_nulls("suite_id").sort("run")
    elsewhere = runs.join(rows, on="runner", how="anti", nulls_equal=True, maintain_order="left")
    return Assessment(
        patch=facts,
        standing=Standing(facts["standing"] or Standing.CANNOT_TELL),
        rows=rows,
        expected=expected,
        missing=missing,
        case=_case(history, own, rows.filter(pl.col("verdict") != Verdict.NO_BASELINE)),
        elsewhere=dict(elsewhere.group_by("runner", maintain_order=True).agg("run").iter_rows()),
        commit=commit,
    )


def _of_commit(history: History, patch: str, commit: str, since: datetime | None) -> History:
    """The history as if a patch had no runs but those of one commit."""
    runs = history.runs.filter(patch=patch)
    unnamed = pl.col("commit").is_null() & (pl.col("posted_at") >= since if since else False)
    own = runs.filter(is_commit(commit) | unnamed)
    if own.is_empty() and len(history.patches.filter(is_commit(commit), patch=patch)):
        return history  # what a pull request became has no run of its own, so its last run stands for it
    others, facts = pl.col("patch") != patch, history.patches.filter(patch=patch)
    rows = history.measurements.join(own.select("run_id", "suite_id"), on="run_id", maintain_order="left")
    rows = with_deciding(rows)
    stands = standings(own, rows)
    facts = facts.drop(stands.drop("patch").columns).join(stands, on="patch", how="left")

    def swapped(frame: pl.DataFrame, part: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([frame.filter(others), part.select(frame.columns).cast(frame.schema)])

    return replace(
        history,
        patches=swapped(history.patches, facts),
        runs=swapped(history.runs, own),
        measurements=swapped(history.measurements, rows),
    )


def failure(verdict: Assessment, note: Note | None, *, strict: bool) -> Failure | None:
    """Why `--check` fails, or None if it passes."""
    if verdict.standing in SLOWER and not (note and note.status in ACCEPTED):
        return Failure.SLOWER
    if not strict:
        return None
    if verdict.rows.is_empty():
        return Failure.NO_RESULT
    if verdict.standing == Standing.RUN_AGAIN or verdict.ends_empty:
        return Failure.RUN_AGAIN
    return Failure.MISSING if verdict.missing else None


def worst_first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("verdict", -pl.col("change_pct").abs(), nulls_last=True, maintain_order=True)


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


def _case(history: History, own: pl.DataFrame, judged: pl.DataFrame) -> Case | None:
    if judged.is_empty():
        return None
    alike = judged.filter(verdict=judged["verdict"][0])
    alike = alike.sort(pl.col("change_pct").abs() / pl.col("noise_pct"), descending=True)
    lead = alike.row(0, named=True)
    control, change = alike.select(pl.median("reference_change_pct", "change_pct")).row(0)
    others = company(history, alike.head(1)).group_by("patch").agg(pl.median("value"))
    share = (pl.col("value") - lead["baseline"]) / (lead["value"] - lead["baseline"])
    return Case(
        lead=lead,
        alike=len(alike),
        lineage=_lineage(history, lead),
        reference_change_pct=control,
        reference_follows=bool(control and change and control / change > _SHOWS),
        onset=_onset(own, lead) if lead["verdict"] in (Verdict.REGRESSED, Verdict.IMPROVED) else None,
        company=len(others),
        company_showing=len(others.filter(share > _SHARES)),
    )


def _lineage(history: History, lead: Row) -> Lineage | None:
    if lead["against"] == Against.UNMERGED:
        return None
    newest = require_patch(history, lead["baseline_patch"])
    merged = history.patches.filter(
        pl.col("merge") <= newest["merge"],
        pl.col("merged_at") > newest["merged_at"] - timedelta(days=RETIRED_AFTER_DAYS),
    )
    measured = history.measurements.filter(
        pl.col("benchmark") == lead["benchmark"], pl.col("runner").eq_missing(lead["runner"])
    )
    patches = merged.join(measured, on="patch", how="semi").sort("merge", descending=True)["patch"].to_list()
    age = lead["placed_at"] - newest["merged_at"]
    return Lineage(patches, age, is_thin=len(patches) < THIN, is_old=age > _OLD_BASELINE)


def _onset(own: pl.DataFrame, lead: Row) -> Onset:
    rows = own.filter(
        pl.col("benchmark") == lead["benchmark"],
        pl.col("run") <= lead["run"],
        ~pl.col("verdict").is_in([Verdict.NO_BASELINE, Verdict.ENVIRONMENT]),
    )
    shows = pl.col("change_pct") / lead["change_pct"] > _SHOWS
    last_without = rows.filter(~shows).select(pl.max("run")).item() or 0
    first = rows.filter(pl.col("run") > last_without).select(pl.min("run")).item() or lead["run"]
    signs = rows.filter(pl.col("run") < first, verdict=lead["verdict"])["run"].unique(maintain_order=True)
    return Onset(first, is_first_judged=not last_without, signs=signs.to_list())
