"""Describes what a database holds, how fresh it is, and what could not be read."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import polars as pl

from ingest.jobs.explaining import survey
from ingest.settings import Settings
from ingest.store.queries import read_imports
from ingest.store.reading import open_stored, read_sources
from ingest.text import counted

_ORIGINS = {"files": "imported files", "sample": "the bundled sample", "simulated": "simulated"}
_AGES = ((86_400, "day"), (3600, "hour"), (60, "minute"))


def describe(db: Path, settings: Settings | None, now: datetime, most: int | None) -> Iterator[str]:
    sources = read_sources(db, settings)
    imports = read_imports(db)
    if db.exists():
        yield f"Database: {db} ({db.stat().st_size / 1e6:.1f} MB)"
    else:
        yield f"There is no database at {db} yet, so this is the bundled sample. Run `speedstats ingest`."
    for source in sources:
        with open_stored(db, settings, source.repo) as (stored, figures):
            runs, measurements = stored.runs, figures(stored.runs["run_id"]).height
        empty = runs.filter(pl.col("digest").is_null(), ~pl.col("only_changes")).height
        measured = runs.filter("on_branch")["commit"].n_unique()
        commits = f"{counted(measured, 'commit')}, " if measured else ""
        yield ""
        yield source.repo
        yield (
            f"  {counted(stored.pulls.height, 'pull request')}, {commits}{counted(runs.height, 'run')} "
            f"({empty:,} empty), {counted(measurements, 'measurement')} of "
            f"{counted(stored.benchmarks.height, 'benchmark')}"
        )
        if isinstance(latest := runs["posted_at"].max(), datetime):
            yield f"  Latest dated run: {_when(latest, now)}"
        if source.fetched_at:
            yield f"  Last fetched: {_when(source.fetched_at, now)}"
            yield "  The history is complete." if source.complete else f"  Incomplete. {source.problem}"
        else:
            yield f"  Source: {_ORIGINS.get(source.origin, source.origin)}."
        own = [each for each in imports if each.repo == source.repo]
        shown = own[-(most or len(own)) :]
        if len(shown) < len(own):
            yield f"  {counted(len(own), 'import')} (the last {most}; --all lists every one)"
        yield from (f"  {each}" for each in shown)
        yield from (f"  {line}" for line in survey(db, settings, source.repo))
        yield from _warnings(stored.warnings.join(runs, on="run_id", maintain_order="left"), most)


def _warnings(warnings: pl.DataFrame, most: int | None) -> Iterator[str]:
    shown = warnings if most is None else warnings.tail(most)
    rest = f" (the last {most}; --all lists every one)" if shown.height < warnings.height else ""
    yield f"  {counted(warnings.height, 'warning')}{rest}"
    for warning in shown.iter_rows(named=True):
        owner = f"Commit {warning['commit'][:7]}" if warning["on_branch"] else f"PR {warning['pr']}"
        yield "    {}, run {run}, line {line_number}: {reason}".format(owner, **warning)
        yield f"      {warning['line']}"


def _when(moment: datetime, now: datetime) -> str:
    age = int((now - moment).total_seconds())
    ago = next((f"{counted(age // size, unit)} ago" for size, unit in _AGES if age >= size), "just now")
    return f"{moment:%Y-%m-%d %H:%M} UTC ({ago})"
