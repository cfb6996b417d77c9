"""What may need a person: changes of the main line, and patches that are slower as they stand."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import polars as pl
from natsort import natsorted

from speedstats.answers.facts import with_facts
from speedstats.answers.public import published
from speedstats.answers.selection import Selection
from speedstats.history.frames import SLOWER, History, Kind, Verdict
from speedstats.history.notes import SETTLED, Note

LIKELY_CULPRIT = 0.3  # below this chance, no single patch is blamed

_CONFIRMING_MERGES = 10  # by then, a real slowdown would have become a change of the main line
_MOSTLY = 0.6  # the share of its benchmarks that must be back for a regression to count as recovered


class Topic(StrEnum):
    """Each `Kind` of change, and a patch that is slower with no change of the main line to its name."""

    REGRESSION = Kind.REGRESSION
    SLOWER = "slower"
    IMPROVEMENT = Kind.IMPROVEMENT
    ENVIRONMENT = Kind.ENVIRONMENT


@dataclass(frozen=True)
class Finding:
    """The figures are those of the benchmark that moved most."""

    patch: str
    pr: int | None
    title: str | None
    state: str | None
    kind: Topic
    at: datetime | None
    benchmarks: list[str]
    benchmark: str
    unit: str
    rate: str | None
    runner: str | None
    before: float
    after: float
    change_pct: float
    candidates: list[str]
    chance: float
    recovered_by: str | None
    faded: bool  # a slower patch was merged, and the main line has not kept the slowdown
    note: Note

    @property
    def is_open(self) -> bool:
        """Whether it still slows the main line, or would if it were merged."""
        pending = self.kind == Topic.SLOWER and self.state != "closed" and not self.faded
        live = pending or self.kind == Topic.REGRESSION
        return live and self.recovered_by is None and self.note.status not in SETTLED

    @property
    def blames(self) -> bool:
        return self.kind != Topic.ENVIRONMENT and self.chance >= LIKELY_CULPRIT


@dataclass(frozen=True)
class Shift:
    """The latest change of the code on the main line, or how much its absence says."""

    latest: Finding | None
    merges: int  # with a run
    could_confirm: bool
    slower_when_merged: list[str]


def findings(
    history: History, notes: Mapping[str, Note], selection: Selection | None = None
) -> list[Finding]:
    """The worst first: those still open, and then by size."""
    selection = selection or Selection()
    changes = selection.changes(history).with_columns(pl.col("kind").cast(pl.String))
    rows = pl.concat([changes, _slower(history, selection)], how="diagonal_relaxed")
    # The busiest runner has the best figures, so it speaks for the change where it saw it.
    ranks = pl.Series([history.runners.index(runner) for runner in rows["runner"]], dtype=pl.Int64)
    recovered = pl.col("recovered_by")
    measured = history.runs["merge"].drop_nulls().sort()
    faded = pl.col("merge") < (measured[-_CONFIRMING_MERGES] if len(measured) >= _CONFIRMING_MERGES else 0)
    grouped = (
        rows.with_columns(rank=ranks)
        .sort("rank", -pl.col("change_pct").abs())
        .group_by("patch", "kind")
        .agg(
            pl.first("benchmark", "runner", "before", "after", "change_pct", "candidates", "chance"),
            at=pl.first("merged_at"),
            benchmarks=pl.col("benchmark").unique(maintain_order=True),
            recovered_by=pl.when(recovered.is_not_null().mean() >= _MOSTLY).then(
                recovered.drop_nulls().first()
            ),
        )
        .join(
            history.patches.select("patch", "pr", "title", "state", faded=faded.fill_null(False)), on="patch"
        )
    )
    found = []
    for row in with_facts(history, grouped, "unit", "rate").iter_rows(named=True):
        row["kind"] = Topic(row["kind"])
        found.append(Finding(**row, note=notes.get(row["patch"]) or Note(row["patch"])))
    harmless = (Topic.IMPROVEMENT, Topic.ENVIRONMENT)
    return sorted(
        found, key=lambda f: (not f.is_open, f.kind in harmless, -abs(f.change_pct), f.patch, f.kind)
    )


def _slower(history: History, selection: Selection) -> pl.DataFrame:
    """The measurements that make patches slower, in the shape of changes."""
    patches = history.patches.filter(pl.col("standing").is_in(SLOWER)).join(
        history.changes.filter(kind=Kind.REGRESSION), on="patch", how="anti"
    )
    rows = history.measurements.filter("deciding", verdict=Verdict.REGRESSED)
    return selection.narrow(rows.join(patches, on="patch", how="semi"), history, "placed_at").select(
        "patch",
        "runner",
        "benchmark",
        "change_pct",
        before="baseline",
        after="value",
        merged_at="placed_at",
        kind=pl.lit(Topic.SLOWER.value),
        candidates=pl.concat_list("patch"),
        chance=1.0,
    )


def still_open(found: list[Finding], kind: Topic) -> list[Finding]:
    return [finding for finding in found if finding.is_open and finding.kind == kind]


def needing_attention(found: list[Finding], most: int = 4) -> list[Finding]:
    """The latest open findings, shared fairly between slower patches and regressions of the main line."""
    latest = sorted(found, key=_recency, reverse=True)
    slower, lasting = still_open(latest, Topic.SLOWER), still_open(latest, Topic.REGRESSION)
    slower = slower[: max(most // 2, most - len(lasting))]
    return slower + lasting[: most - len(slower)]


def latest_shift(history: History, found: list[Finding]) -> Shift:
    shifts = (finding for finding in found if finding.kind in (Topic.REGRESSION, Topic.IMPROVEMENT))
    merges = history.runs["merge"].drop_nulls().n_unique()
    return Shift(
        latest=max(shifts, key=_recency, default=None),
        merges=merges,
        could_confirm=merges >= _CONFIRMING_MERGES,
        slower_when_merged=natsorted(finding.patch for finding in found if finding.state == "merged"),
    )


def findings_table(history: History, found: list[Finding]) -> pl.DataFrame:
    """A row for each finding, with its status and note."""
    columns = (
        "pr",
        "title",
        "kind",
        "at",
        "benchmark",
        "runner",
        "before",
        "after",
        "change_pct",
        "recovered_by",
    )
    rows = [
        {name: getattr(f, name) for name in columns} | {"status": f.note.status, "note": f.note.note}
        for f in found
    ]
    return published(history, pl.DataFrame(rows, infer_schema_length=None))


def _recency(finding: Finding) -> float:
    return finding.at.timestamp() if finding.at else finding.pr or 0
