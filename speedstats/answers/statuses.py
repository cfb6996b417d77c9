"""Which finding a note belongs to, and what its status covers: what was seen, and nothing far worse."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from speedstats.answers.facts import own_rows, with_facts
from speedstats.answers.moves import CONFIRMING_MERGES, Topic, changes_by, moves
from speedstats.answers.quantities import on_day
from speedstats.history.frames import History, Kind, Verdict
from speedstats.history.notes import Note, Status, note_key, split_key

if TYPE_CHECKING:
    from speedstats.answers.findings import Finding

SAMPLE_NOTES = "Notes on the bundled sample stay with it. They will not show on your own data."

_GROWTH, _MARGIN_PCT = 1.5, 3.0  # clearly worse is half as much again, and three points on top
_FROM_ZERO_PCT = 1e6  # stands for a rise from zero, which has no percentage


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
        merge = (history.patch(split_key(note.key)[0]) or {}).get("merge")
        best = max(found, key=lambda finding: _fit(note, merge, finding), default=None)
        if best and _fit(note, merge, best):
            own_key = note.key if best.kind == Topic.DRIFT else note_key(best.patch, best.kind)
            if own_key == note.key or own_key not in notes:
                assigned[best.number] = replace(note, key=own_key)
    taken = set(notes)
    for finding in (finding for finding in found if finding.number not in assigned):
        # Two drifts can share the commit in their middle, so a drift takes its first commit that is free.
        keys = (note_key(patch, finding.kind) for patch in finding.candidates if finding.kind == Topic.DRIFT)
        key = next((key for key in keys if key not in taken), note_key(finding.patch, finding.kind))
        assigned[finding.number] = Note(key)
        taken.add(key)
    return assigned


def _fit(note: Note, merge: int | None, finding: "Finding") -> float:
    """Score how likely it is that a note, whose patch is at `merge`, was written on a finding.

    The finding that has the note's key scores 4, a like change nearby about 3, and another finding of the
    same patch less. Drifts score by how many benchmarks they share with the note. 0 rules it out.
    """
    patch, kind = split_key(note.key)
    if Topic.DRIFT in (kind, finding.kind):
        seen, own = set(note.seen or finding.benchmarks), set(finding.benchmarks)
        overlap = len(seen & own) / len(seen | own) * (2 if patch == finding.patch else 1)
        return overlap if kind == finding.kind and patch in finding.candidates else 0
    if patch == finding.patch and kind in (None, finding.kind):
        return {kind or Topic.REGRESSION: 4, Topic.SLOWER: 2}.get(finding.kind, 1)
    if finding.kind != (kind or Topic.REGRESSION):
        return 0
    if note.seen is None:  # format 1 does not say what a note was written on
        return 3 if patch in finding.candidates and not _came_after(finding, note) else 0
    if not note.was_culprit or merge is None or finding.merge is None:
        return 0
    distance = abs(merge - finding.merge) / CONFIRMING_MERGES
    return 3.5 - distance if distance <= 1 and not note.seen.keys().isdisjoint(finding.benchmarks) else 0


def seen_now(history: History, patch: str, finding: "Finding | None") -> tuple[dict[str, float] | None, bool]:
    """Work out a new note's `seen` and `was_culprit`: from its finding if it has one, else from its patch."""
    if finding:
        harms = _harms(history, moves(history).filter(number=finding.number))
        return dict.fromkeys(finding.benchmarks, 0.0) | harms, True
    changes = changes_by(history, patch).filter(patch=patch, kind=Kind.REGRESSION)
    judged = _judged(history, patch).filter("deciding")
    return _harms(history, changes, judged) if len(changes) or len(judged) else None, len(changes) > 0


def is_reopened(finding: "Finding", lasting: pl.DataFrame) -> bool:
    """Tell whether a finding's status no longer holds, given those of its moves that still last."""
    history, note = finding.history, finding.note
    if is_outgrown(history, note, lasting):
        return True
    if note.status == Status.NOT_REAL:
        return finding.kind == Topic.REGRESSION and not note.was_culprit and _came_after(finding, note)
    if note.status != Status.FIXED or note.as_of is None:
        return False
    later = history.runs.filter(pl.col("sorted_at") > note.as_of)
    if finding.kind == Topic.SLOWER:
        return finding.benchmark in history.measurements_of(later.filter(patch=finding.patch))["benchmark"]
    merges = history.measurements_of(later.drop_nulls("merge")).filter(benchmark=finding.benchmark)["merge"]
    return merges.n_unique() >= CONFIRMING_MERGES


def is_outgrown(history: History, note: Note, *slowdowns: pl.DataFrame) -> bool:
    """Tell whether any of some rows is clearly worse than its benchmark was when a note was saved."""
    seen = note.seen
    if seen is None and note.as_of is None:
        return False
    if seen is None:  # the note kept no figures, so it covers the runs before it, and at least the first
        rows = with_facts(history, _judged(history, note.key), "sorted_at")
        is_earlier = (pl.col("sorted_at") <= note.as_of).fill_null(True) | (pl.col("run") == pl.min("run"))
        changes = changes_by(history, note.key).filter((pl.col("merged_at") <= note.as_of).fill_null(True))
        seen = _harms(history, rows.filter(is_earlier), changes)
    harms = _harms(history, *slowdowns)
    return any(harm > _GROWTH * seen.get(benchmark, 0) + _MARGIN_PCT for benchmark, harm in harms.items())


def _harms(history: History, *parts: pl.DataFrame) -> dict[str, float]:
    """Find how much worse each benchmark got at most, in per cent, among rows that have a `change_pct`."""
    rows = with_facts(history, pl.concat(part.select("benchmark", "change_pct") for part in parts), "worse")
    harm = (pl.col("change_pct").fill_null(_FROM_ZERO_PCT) * pl.col("worse")).clip(None, _FROM_ZERO_PCT)
    worst = rows.group_by("benchmark").agg(harm=harm.max().round(1))
    return dict(worst.filter(pl.col("harm") > 0).sort("benchmark").iter_rows())


def _came_after(finding: "Finding", note: Note) -> bool:
    return bool(finding.at and note.as_of and finding.at > note.as_of)


def _judged(history: History, patch: str) -> pl.DataFrame:
    """Return a patch's measurements that have a baseline, without those that stayed at zero."""
    rows = own_rows(history, patch).filter(pl.col("verdict") != Verdict.NO_BASELINE)
    return rows.filter((pl.col("value") != pl.col("baseline")) | pl.col("change_pct").is_not_null())
