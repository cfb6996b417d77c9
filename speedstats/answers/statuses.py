"""Which finding a note belongs to, and what its status covers: what was seen, and nothing far worse."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ingest.errors import SpeedstatsError
from speedstats.answers.facts import own_rows, with_facts
from speedstats.answers.moves import CONFIRMING_MERGES, Topic, changes_by, moves
from speedstats.answers.quantities import on_day
from speedstats.history.frames import History, Kind, Verdict
from speedstats.history.notes import Note, Status, note_key, save_note, split_key

if TYPE_CHECKING:
    from speedstats.answers.findings import Finding

Harms = Mapping[str, float]  # how much worse each benchmark is, in per cent

SAMPLE_NOTES = "Notes on the bundled sample stay with it. They will not show on your own data."

_GROWTH, _MARGIN_PCT = 1.5, 3.0  # clearly worse is half as much again, and three points on top
_FROM_ZERO_PCT = 1e6  # stands for a rise from zero, which has no percentage


def mark(
    db: Path,
    history: History,
    key: str,
    status: str,
    text: str,
    finding: "Finding | None" = None,
    shown_text: str | None = None,
) -> Note:
    """Set the status under a key, and record what there was to see. A key with a kind needs its `finding`."""
    if text.encode(errors="replace").decode() != text:
        raise SpeedstatsError("The note is not UTF-8 text. Check the encoding of your terminal or script.")
    if finding:
        changes = moves(history).filter(number=finding.number)
        seen = dict.fromkeys(finding.benchmarks, 0.0) | harms_of(history, changes)
    else:
        changes = changes_by(history, key).filter(patch=key, kind=Kind.REGRESSION)
        shown = changes, _judged(history, key).filter("deciding")
        seen = harms_of(history, *shown) if any(map(len, shown)) else None
    # A pull request that only CI has measured is unknown here. The status covers its runs up to now.
    as_of = history.newest_at if history.patch(split_key(key)[0]) else datetime.now(UTC)
    note = Note(key, status, text.strip(), as_of=as_of, seen=seen, was_culprit=len(changes) > 0)
    return save_note(db, history.source, note, shown_text)


def tell_note(note: Note, reopened: bool = False) -> str:
    """Write a status with its date, without the note's own text."""
    why = "later runs still show it" if note.status == Status.FIXED else "later runs show more of it"
    return f"Marked {note.status}{on_day(note.saved_at)}{f', but {why}' if reopened else ''}."


def assign_notes(history: History, notes: Mapping[str, Note], found: Sequence["Finding"]) -> dict[int, Note]:
    """Give each finding, by its number, a note of its own, under the key where the next is to be saved.

    New runs can move the blame or stretch a drift, so each note goes to the one finding that it fits best.
    """
    assigned: dict[int, Note] = {}
    for note in notes.values():  # the newest comes last, and wins
        merge = history.patches.filter(patch=split_key(note.key)[0])["merge"].first()
        best = max(found, key=lambda finding: _fit(note, merge, finding), default=None)
        if best and _fit(note, merge, best):
            own_key = note.key if best.kind == Topic.DRIFT else note_key(best.patch, best.kind)
            if own_key == note.key or own_key not in notes:
                assigned[best.number] = replace(note, key=own_key)
    taken = set(notes)
    for finding in (finding for finding in found if finding.number not in assigned):
        keys = (note_key(patch, finding.kind) for patch in finding.candidates if finding.kind == Topic.DRIFT)
        key = next((key for key in keys if key not in taken), note_key(finding.patch, finding.kind))
        assigned[finding.number] = Note(key)
        taken.add(key)
    return assigned


def _fit(note: Note, merge: int | None, finding: "Finding") -> float:
    """Score how likely it is that a note was written on a finding. 0 rules it out."""
    patch, kind = split_key(note.key)
    if kind == Topic.DRIFT or finding.kind == Topic.DRIFT:
        if kind != finding.kind or patch not in finding.candidates:
            return 0
        seen, own = set(note.seen or finding.benchmarks), set(finding.benchmarks)
        return len(seen & own) / len(seen | own) * (2 if patch == finding.patch else 1)
    if patch == finding.patch and kind in (None, finding.kind):
        return {kind or Topic.REGRESSION: 4, Topic.SLOWER: 2}.get(finding.kind, 1)
    if finding.kind != (kind or Topic.REGRESSION):
        return 0
    if note.seen is None:  # format 1 does not say what a note was written on
        return 3 if patch in finding.candidates and not _is_later(finding.at, note) else 0
    if not note.was_culprit or merge is None or finding.merge is None:
        return 0
    distance = abs(merge - finding.merge) / CONFIRMING_MERGES
    return 3.5 - distance if distance <= 1 and not note.seen.keys().isdisjoint(finding.benchmarks) else 0


def is_reopened(history: History, note: Note, finding: "Finding", harms: Harms) -> bool:
    """Tell whether what came after a status shows that it no longer holds."""
    if is_outgrown(history, note, harms):
        return True
    if note.status == Status.NOT_REAL:
        return finding.kind == Topic.REGRESSION and not note.was_culprit and _is_later(finding.at, note)
    if note.status != Status.FIXED or note.as_of is None:
        return False
    later = history.runs.filter(pl.col("sorted_at") > note.as_of)
    if finding.kind == Topic.SLOWER:
        return finding.benchmark in history.measurements_of(later.filter(patch=finding.patch))["benchmark"]
    merges = history.measurements_of(later.drop_nulls("merge")).filter(benchmark=finding.benchmark)["merge"]
    return merges.n_unique() >= CONFIRMING_MERGES


def _is_later(moment: datetime | None, note: Note) -> bool:
    return bool(moment and note.as_of and moment > note.as_of)


def harms_of(history: History, *parts: pl.DataFrame) -> dict[str, float]:
    """Find the worst change of each benchmark that got worse, among rows that have a `change_pct`."""
    rows = with_facts(history, pl.concat(part.select("benchmark", "change_pct") for part in parts), "worse")
    harm = (pl.col("change_pct").fill_null(_FROM_ZERO_PCT) * pl.col("worse")).clip(None, _FROM_ZERO_PCT)
    worst = rows.group_by("benchmark").agg(harm=harm.max().round(1))
    return dict(worst.filter(pl.col("harm") > 0).sort("benchmark").iter_rows())


def is_outgrown(history: History, note: Note, harms: Harms) -> bool:
    if note.seen is None and note.as_of is None:
        return False
    seen = _seen_by_then(history, note) if note.seen is None else note.seen
    return any(harm > _GROWTH * seen.get(benchmark, 0) + _MARGIN_PCT for benchmark, harm in harms.items())


def _seen_by_then(history: History, note: Note) -> Harms:
    """Work out what a note that kept no figures covers. One from before any result covers the first."""
    rows = with_facts(history, _judged(history, note.key), "sorted_at")
    is_earlier = (pl.col("sorted_at") <= note.as_of).fill_null(True) | (pl.col("run") == pl.min("run"))
    changes = changes_by(history, note.key).filter((pl.col("merged_at") <= note.as_of).fill_null(True))
    return harms_of(history, rows.filter(is_earlier), changes)


def _judged(history: History, patch: str) -> pl.DataFrame:
    rows = own_rows(history, patch).filter(pl.col("verdict") != Verdict.NO_BASELINE)
    return rows.filter((pl.col("value") != pl.col("baseline")) | pl.col("change_pct").is_not_null())
