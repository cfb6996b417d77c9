"""What a status covers: the slowdown that was there to see when it was set, and nothing clearly worse."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from ingest.errors import SpeedstatsError
from speedstats.answers.facts import require_patch, with_facts
from speedstats.history.frames import History, Kind, Verdict
from speedstats.history.notes import DRIFT, Note, read_notes, save_note

Harms = Mapping[str, float]  # how much worse each benchmark is, in per cent

_GROWTH, _MARGIN_PCT = 1.5, 3.0  # clearly worse is half as much again, and three points on top
_FROM_ZERO_PCT = 1e6  # stands for a rise from zero, which has no percentage


def mark(
    db: Path, history: History, key: str, status: str, text: str | None, over: Note | None = None
) -> None:
    """Sets the status of a patch or a finding's `key`. With `text` None, the note stays as it is."""
    facts = require_patch(history, key.removesuffix(DRIFT))
    if text is None:
        text = read_notes(db, history.source).get(key, Note(key)).note
    elif text.encode(errors="replace").decode() != text:
        raise SpeedstatsError("The note is not UTF-8 text. Check the encoding of your terminal or script.")
    changes = history.changes.filter(patch=key, kind=Kind.REGRESSION)
    if key.endswith(DRIFT):
        shown = [history.drifts.filter(pl.lit(facts["merge"]).is_between("first_merge", "last_merge"))]
    else:
        shown = [changes, _judged(history, key).filter("deciding")]
    rows = pl.concat(part.select("benchmark", "change_pct") for part in shown)
    seen = harms_of(history, rows) if len(rows) else None
    note = Note(key, status, text.strip(), as_of=history.newest_at, seen=seen, was_culprit=len(changes) > 0)
    save_note(db, history.source, note, over.note if over else None)


def harms_of(history: History, rows: pl.DataFrame) -> dict[str, float]:
    """For rows that have a `benchmark` and its `change_pct`."""
    harm = (pl.col("change_pct").fill_null(_FROM_ZERO_PCT) * pl.col("worse")).clip(None, _FROM_ZERO_PCT)
    worst = with_facts(history, rows, "worse").group_by("benchmark").agg(harm=harm.max().round(1))
    return dict(worst.filter(pl.col("harm") > 0).sort("benchmark").iter_rows())


def is_outgrown(history: History, note: Note, harms: Harms) -> bool:
    if note.seen is None and note.as_of is None:
        return False
    seen = _seen_by_then(history, note) if note.seen is None else note.seen
    return any(harm > _GROWTH * seen.get(benchmark, 0) + _MARGIN_PCT for benchmark, harm in harms.items())


def _seen_by_then(history: History, note: Note) -> Harms:
    """For a note that kept no figures. One that was written before any result covers the first."""
    rows = with_facts(history, _judged(history, note.key), "sorted_at")
    earlier = (pl.col("sorted_at") <= note.as_of).fill_null(True) | (pl.col("run") == pl.min("run"))
    changes = history.changes.filter(
        pl.col("candidates").list.contains(note.key), (pl.col("merged_at") <= note.as_of).fill_null(True)
    )
    shown = (part.select("benchmark", "change_pct") for part in (rows.filter(earlier), changes))
    return harms_of(history, pl.concat(shown))


def _judged(history: History, patch: str) -> pl.DataFrame:
    rows = history.measurements.filter(pl.col("verdict") != Verdict.NO_BASELINE, patch=patch)
    return rows.filter((pl.col("value") != pl.col("baseline")) | pl.col("change_pct").is_not_null())
