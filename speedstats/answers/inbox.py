"""What may need a person: changes of the main line, and pull requests that are slower as they stand."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from ingest.text import counted
from speedstats.answers.selection import Selection
from speedstats.history.frames import History
from speedstats.history.notes import SETTLED, Note
from speedstats.history.standing import SLOWER, deciding
from speedstats.words.names import describe
from speedstats.words.quantities import capitalised, day, duration, listed_prs, signed

KINDS = {
    "regression": "Regression",
    "slower": "Slower PR",
    "improvement": "Improvement",
    "environment": "Machine",
}
LIKELY_CULPRIT = 0.3  # below this chance, no single PR is blamed

_CONFIRMING_MERGES = 10  # by then, a real slowdown would have become a change of the main line


@dataclass(frozen=True)
class Finding:
    """The figures are those of the benchmark that moved most."""

    pr: int
    title: str | None
    state: str | None
    kind: str
    at: datetime | None
    benchmarks: list[str]
    benchmark: str
    runner: str | None
    before_ms: float
    after_ms: float
    change_pct: float
    candidates: list[int]
    chance: float
    recovered_by: int | None
    faded: bool  # a slower PR was merged, and the main line has not kept the slowdown
    note: Note

    @property
    def is_open(self) -> bool:
        """Whether it still slows the main line, or would if it were merged."""
        live = self.kind == "regression" or (
            self.kind == "slower" and self.state != "closed" and not self.faded
        )
        return live and self.recovered_by is None and self.note.status not in SETTLED

    @property
    def blames(self) -> bool:
        return self.kind != "environment" and self.chance >= LIKELY_CULPRIT


def findings(
    history: History, notes: Mapping[int, Note], selection: Selection | None = None
) -> list[Finding]:
    """The worst first: those still open, and then by size."""
    selection = selection or Selection()
    changes = selection.changes(history)
    slower = history.pulls.filter(pl.col("standing").is_in(SLOWER)).join(
        history.changes.filter(kind="regression"), on="pr", how="anti"
    )
    regressed = (
        deciding(history.comparisons.filter(pl.col("pr").is_in(slower["pr"].to_list())))
        .filter(verdict="regressed")
        .pipe(selection.narrow, history, "placed_at")
        .select(
            "pr",
            "runner",
            "benchmark",
            "change_pct",
            before_ms="baseline_ms",
            after_ms="subject_ms",
            merged_at="placed_at",
            kind=pl.lit("slower"),
            candidates=pl.concat_list("pr"),
            chance=pl.lit(1.0),
        )
    )
    recovered = pl.col("recovered_by")
    # The busiest runner has the best figures, so it speaks for the change where it saw it.
    rank = {runner: index for index, runner in enumerate(history.runners)}
    rows = pl.concat([changes, regressed], how="diagonal_relaxed")
    measured = history.runs["merge"].drop_nulls().sort()
    faded = pl.col("merge") < (measured[-_CONFIRMING_MERGES] if len(measured) >= _CONFIRMING_MERGES else 0)
    grouped = (
        rows.with_columns(rank=pl.Series([rank[runner] for runner in rows["runner"]], dtype=pl.Int64))
        .sort("rank", -pl.col("change_pct").abs())
        .group_by("pr", "kind")
        .agg(
            pl.first("benchmark", "runner", "before_ms", "after_ms", "change_pct", "candidates", "chance"),
            at=pl.first("merged_at"),
            benchmarks=pl.col("benchmark").unique(maintain_order=True),
            recovered_by=pl.when(recovered.is_not_null().mean() >= 0.6).then(recovered.drop_nulls().first()),
        )
        .join(history.pulls.select("pr", "title", "state", faded=faded.fill_null(False)), on="pr")
    )
    found = [
        Finding(**row, note=notes.get(row["pr"]) or Note(history.repo, row["pr"]))
        for row in grouped.iter_rows(named=True)
    ]
    harmless = ("improvement", "environment")
    return sorted(found, key=lambda f: (not f.is_open, f.kind in harmless, -abs(f.change_pct), f.pr, f.kind))


def explain(history: History, finding: Finding) -> str:
    """What moved, by how much, who else may have done it, and what became of it."""
    names = describe(history.benchmarks.filter(pl.col("benchmark").is_in(finding.benchmarks)))
    most = "up to " if len(finding.benchmarks) > 1 else ""
    when = "Merged" if finding.blames else "Seen on"
    parts = [
        f"{names}: {most}{signed(finding.change_pct)} ({duration(finding.before_ms)} "
        f"→ {duration(finding.after_ms)}).",
        f"{when} {day(finding.at)}." if finding.kind != "slower" else _fate(finding),
    ]
    if finding.kind == "environment":
        parts.append(f"{finding.runner or 'The runner'} changed, not the code.")
    elif not finding.blames:
        parts.append(
            f"Any of {len(finding.candidates):,} merges may have done it, "
            f"such as {listed_prs(finding.candidates[:3])}."
        )
    elif len(finding.candidates) > 1:
        parts.append(f"It may also be {listed_prs(finding.candidates[1:])}.")
    if finding.recovered_by:
        parts.append(f"Recovered by #{finding.recovered_by}.")
    elif finding.kind == "regression":
        parts.append("Not recovered.")
    return " ".join(parts)


def _fate(finding: Finding) -> str:
    if finding.state == "merged":
        later = (
            "later merges do not show it"
            if finding.faded
            else "too few merges have runs to tell whether this PR brought it"
        )
        return f"Merged {day(finding.at)}; {later}."
    state = {"closed": "Closed without merging", "open": "Still open"}.get(
        finding.state or "", "Not known to be merged"
    )
    return f"{state}; last run {day(finding.at)}."


def needing_attention(found: list[Finding], most: int = 4) -> list[Finding]:
    """The latest open findings, shared fairly between slower PRs and regressions of the main line."""
    latest = sorted(
        (f for f in found if f.is_open), key=lambda f: f.at.timestamp() if f.at else f.pr, reverse=True
    )
    slower, lasting = ([f for f in latest if f.kind == kind] for kind in ("slower", "regression"))
    slower = slower[: max(most // 2, most - len(lasting))]
    return slower + lasting[: most - len(slower)]


def tally(found: list[Finding]) -> str:
    slower, regressions = (
        sum(f.is_open and f.kind == kind for f in found) for kind in ("slower", "regression")
    )
    parts = [f"{counted(slower, 'pull request')} {'is' if slower == 1 else 'are'} slower"] * bool(slower)
    parts += [f"the main line has {counted(regressions, 'open regression')}"] * bool(regressions)
    return capitalised(f"{', and '.join(parts)}.") if parts else "No regression is open."


def latest_shift(history: History, found: list[Finding]) -> str:
    """The latest change of the code on the main line, in a sentence or two."""
    shifts = [f for f in found if f.kind in ("regression", "improvement")]
    if shifts:
        last = max(shifts, key=lambda f: f.at.timestamp() if f.at else 0)
        return (
            f"The main line last shifted {'with' if last.blames else 'around'} "
            f"#{last.pr}. {explain(history, last)}"
        )
    merges = history.runs.drop_nulls("merge")["pr"].n_unique()
    if merges >= _CONFIRMING_MERGES:
        return "The main line has no lasting step here."
    slower = [f.pr for f in found if f.state == "merged"]
    return f"The main line has {counted(merges, 'merge')} with a run, too few to confirm a lasting step." + (
        f" Slower when merged: {listed_prs(sorted(slower))}." if slower else ""
    )


def findings_table(history: History, found: list[Finding]) -> pl.DataFrame:
    """A row for each finding, with its status and note."""
    figures = (
        "pr",
        "title",
        "kind",
        "at",
        "benchmark",
        "runner",
        "before_ms",
        "after_ms",
        "change_pct",
        "recovered_by",
    )
    rows = [
        {"repo": history.repo}
        | {name: getattr(f, name) for name in figures}
        | {"status": f.note.status, "note": f.note.note}
        for f in found
    ]
    return pl.DataFrame(rows, infer_schema_length=None)
