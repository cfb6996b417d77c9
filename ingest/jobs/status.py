"""Describes what a database holds, how fresh it is, and what could not be read."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import polars as pl

from ingest.store.reading import Tables
from ingest.text import counted

_ORIGINS = {"files": "imported from files", "sample": "the bundled sample", "simulated": "simulated"}
_AGES = ((86_400, "day"), (3600, "hour"), (60, "minute"))


def describe(db: Path, tables: Tables, now: datetime, most_warnings: int | None) -> Iterator[str]:
    if db.exists():
        yield f"Database: {db} ({db.stat().st_size / 1e6:.1f} MB)"
    else:
        yield f"There is no database at {db} yet, so this is the bundled sample. Run `speedstats ingest`."
    for repo in tables.repos.iter_rows(named=True):
        here = pl.col("repo") == repo["repo"]
        pulls, runs, comparisons = (t.filter(here) for t in (tables.pulls, tables.runs, tables.comparisons))
        empty = runs.height - comparisons.select("pr", "run").n_unique()
        yield ""
        yield repo["repo"]
        yield (
            f"  {counted(pulls.height, 'pull request')}, {counted(runs.height, 'run')} ({empty:,} empty), "
            f"{counted(comparisons.height, 'comparison')} of "
            f"{counted(comparisons['benchmark'].n_unique(), 'benchmark')}"
        )
        if isinstance(latest := runs["posted_at"].max(), datetime):
            yield f"  Latest dated run: {_when(latest, now)}"
        if repo["fetched_at"]:
            yield f"  Last fetched: {_when(repo['fetched_at'], now)}"
            yield "  The history is complete." if repo["complete"] else f"  Incomplete. {repo['problem']}"
        else:
            yield f"  Never fetched: {_ORIGINS.get(repo['origin'], repo['origin'])}."
        yield from _warnings(tables.warnings.filter(here), most_warnings)


def _warnings(warnings: pl.DataFrame, most: int | None) -> Iterator[str]:
    shown = warnings if most is None else warnings.tail(most)
    rest = f" (the last {most}; --all lists every one)" if shown.height < warnings.height else ""
    yield f"  {counted(warnings.height, 'warning')}{rest}"
    for warning in shown.iter_rows(named=True):
        yield "    PR {pr}, run {run}, line {line_number}: {reason}".format(**warning)
        yield f"      {warning['line']}"


def _when(moment: datetime, now: datetime) -> str:
    age = int((now - moment).total_seconds())
    ago = next((f"{counted(age // size, unit)} ago" for size, unit in _AGES if age >= size), "just now")
    return f"{moment:%Y-%m-%d %H:%M} UTC ({ago})"
