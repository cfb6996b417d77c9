"""What may need a person: changes and drifts of the main line, and patches that are slower as they stand."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl
from natsort import natsorted

from speedstats.answers.facts import with_facts
from speedstats.answers.moves import CONFIRMING_MERGES, moves
from speedstats.answers.moves import Topic as Topic
from speedstats.answers.public import published
from speedstats.answers.selection import Selection
from speedstats.answers.statuses import harms_of, is_outgrown
from speedstats.history.frames import History, Kind, Row
from speedstats.history.notes import DRIFT, SETTLED, Note, Status, drift_key

LIKELY_CULPRIT = 0.3  # below this chance, no single patch is blamed

_OF_LEAD = (
    "benchmark", "runner", "before", "after", "change_pct", "candidates", "chance", "at", "since", "merge",
    "guessed", "like_machine", "part_of", "noise_pct",
)  # fmt: skip


@dataclass(frozen=True)
class Finding:
    """The figures are those of the benchmark that moved most, among those that have not recovered."""

    patch: str  # for a drift, a merge in its middle
    pr: int | None
    title: str | None
    author: str | None
    state: str | None
    merge: int | None
    kind: Topic
    way: Kind  # for the worse, for the better, or by the machine
    at: datetime | None
    since: datetime | None  # when a drift began
    guessed: bool  # the order of the merges is
    benchmarks: list[str]
    benchmark: str
    metric: str
    unit: str
    rate: str | None
    runner: str | None
    before: float
    after: float
    change_pct: float  # infinite from zero
    noise_pct: float | None
    candidates: list[str]
    chance: float
    like_machine: bool
    lasting: list[str]  # those of `benchmarks` that it still slows, or would if it were merged
    recovered: list[str]  # and those that a later patch won back
    mended_by: list[str]  # those patches
    retired: bool  # none of its benchmarks runs any longer
    faded: bool  # a slower patch was merged, and the main line has not kept the slowdown
    part_of: str | None  # or it has, and blames this patch
    note: Note
    reopened: bool = False  # its status no longer covers it

    @property
    def key(self) -> str:
        """What its note hangs on."""
        return drift_key(self.patch) if self.kind == Topic.DRIFT else self.patch

    @property
    def row(self) -> Row:
        return vars(self)

    @property
    def is_open(self) -> bool:
        return bool(self.lasting) and (self.reopened or self.note.status not in SETTLED)

    @property
    def recovered_by(self) -> str | None:
        return self.mended_by[-1] if self.mended_by and not self.lasting else None

    @property
    def blames(self) -> bool:
        return self.way != Kind.ENVIRONMENT and self.chance >= LIKELY_CULPRIT


@dataclass(frozen=True)
class Shift:
    """The latest change of the code on the main line, or how much its absence says."""

    latest: Finding | None
    machine_steps: int
    merges: int  # with a run
    could_confirm: bool
    slower_when_merged: list[str]


def findings(
    history: History, notes: Mapping[str, Note], selection: Selection | None = None
) -> list[Finding]:
    """The worst first: those still open, and then by size."""
    return findings_in(history, notes, (selection or Selection()).narrow(moves(history), history, "at"))


def findings_in(history: History, notes: Mapping[str, Note], rows: pl.DataFrame) -> list[Finding]:
    """From `rows` of `moves`."""
    # The busiest runner has the best figures, so it speaks for a change where it saw it.
    ranks = pl.Series([history.runners.index(runner) for runner in rows["runner"]], dtype=pl.Int64)
    rows = rows.with_columns(pl.col("change_pct").fill_null(math.inf), rank=ranks)
    benchmark, mended = pl.col("benchmark"), pl.col("recovered_by").is_not_null()
    grouped = (
        rows.sort("over", "rank", -pl.col("change_pct").abs(), "benchmark")
        .group_by("patch", "topic", "kind")
        .agg(
            pl.first(*_OF_LEAD),
            pl.all("retired", "faded"),
            benchmarks=benchmark.unique(maintain_order=True),
            lasting=benchmark.filter(~pl.col("over"), kind=Kind.REGRESSION).unique(maintain_order=True),
            recovered=benchmark.filter(mended).unique(maintain_order=True),
            mended_by=pl.col("recovered_by").drop_nulls().unique(maintain_order=True),
        )
        .with_columns(pl.col("guessed").fill_null(False))
    )
    facts = with_facts(history, grouped, "metric", "unit", "rate", "pr", "title", "author", "state")
    found, strays = [], _strays(history, notes)
    for row in facts.iter_rows(named=True):
        row["way"], row["kind"] = Kind(row["kind"]), Topic(row.pop("topic"))
        finding = Finding(**row, note=Note(""))
        followers = (note for note, merge in strays if _follows(note, merge, finding))
        note = notes.get(finding.key) or next(followers, Note(finding.key))
        found.append(_with_note(history, note, finding, rows))
    return sorted(
        found, key=lambda f: (not f.is_open, f.way != Kind.REGRESSION, -abs(f.change_pct), f.patch, f.kind)
    )


def _with_note(history: History, note: Note, finding: Finding, rows: pl.DataFrame) -> Finding:
    if note.status not in SETTLED or not finding.lasting:
        return replace(finding, note=note)
    own = rows.filter(~pl.col("over"), patch=finding.patch, topic=finding.kind, kind=finding.way)
    reopened = is_outgrown(history, note, harms_of(history, own)) or _is_refuted(history, note, finding)
    return replace(finding, note=note, reopened=reopened)


def _strays(history: History, notes: Mapping[str, Note]) -> list[tuple[Note, int | None]]:
    """The notes whose patch is blamed for no regression now, the latest first, each with its merge."""
    blamed = set(history.changes.filter(kind=Kind.REGRESSION)["patch"])
    merges = dict(history.patches.filter(pl.col("patch").is_in(list(notes))).select("patch", "merge").rows())
    return [(notes[key], merges.get(key)) for key in reversed(list(notes)) if key not in blamed]


def _follows(note: Note, merge: int | None, finding: Finding) -> bool:
    """Whether a note was written on this finding while it went by another patch."""
    if finding.way != Kind.REGRESSION or (
        note.seen is not None and note.seen.keys().isdisjoint(finding.benchmarks)
    ):
        return False
    if finding.kind == Topic.DRIFT:
        return note.key.endswith(DRIFT) and note.key.removesuffix(DRIFT) in finding.candidates
    if finding.kind != Topic.REGRESSION:
        return False
    if note.was_culprit:
        return merge is not None and abs(merge - (finding.merge or 0)) <= CONFIRMING_MERGES
    # Format 1 does not say what a note was written on.
    return note.seen is None and note.key in finding.candidates and not _is_later(finding.at, note)


def _is_refuted(history: History, note: Note, finding: Finding) -> bool:
    """Whether what came after a status shows that it is not true."""
    if note.status == Status.NOT_REAL:
        return finding.kind == Topic.REGRESSION and _is_later(finding.at, note)
    if note.status != Status.FIXED or note.as_of is None:
        return False
    if finding.kind == Topic.SLOWER:
        runs = history.measurements.filter("deciding", patch=finding.patch, benchmark=finding.benchmark)
        return bool((with_facts(history, runs, "sorted_at")["sorted_at"] > note.as_of).any())
    later = history.measurements.filter(pl.col("placed_at") > note.as_of, benchmark=finding.benchmark)
    return later["merge"].drop_nulls().n_unique() >= CONFIRMING_MERGES


def _is_later(moment: datetime | None, note: Note) -> bool:
    return bool(moment and note.as_of and moment > note.as_of)


def still_open(found: list[Finding], kind: Topic) -> list[Finding]:
    return [finding for finding in found if finding.is_open and finding.kind == kind]


def needing_attention(found: list[Finding]) -> list[Finding]:
    return [finding for finding in found if finding.is_open]


def latest_shift(history: History, found: list[Finding]) -> Shift:
    shifts = (f for f in found if f.kind != Topic.SLOWER and f.way != Kind.ENVIRONMENT)
    merges = history.runs["merge"].drop_nulls().n_unique()
    return Shift(
        latest=max(shifts, key=lambda finding: finding.merge or 0, default=None),
        machine_steps=sum(finding.way == Kind.ENVIRONMENT for finding in found),
        merges=merges,
        could_confirm=merges >= CONFIRMING_MERGES,
        slower_when_merged=natsorted(
            f.patch for f in found if f.kind == Topic.SLOWER and f.state == "merged"
        ),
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
        {name: getattr(f, name) for name in columns}
        | {"status": f.note.status, "note": f.note.note, "author": f.author, "open": f.is_open}
        | {"commit": None if f.pr else f.patch}
        | (dict.fromkeys(("pr", "commit", "title", "author")) if f.kind == Topic.DRIFT else {})
        | ({"change_pct": None} if math.isinf(f.change_pct) else {})
        for f in found
    ]
    return published(history, pl.DataFrame(rows, infer_schema_length=None))
