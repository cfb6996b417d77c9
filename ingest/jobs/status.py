"""Describes what a database holds, and spot-checks it against GitHub."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from humanize import naturaltime

from ingest import payloads
from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub, connect, query_of
from ingest.github.comments import read_thread
from ingest.github.repository import look_up
from ingest.jobs.explaining import survey
from ingest.settings import Settings
from ingest.store.queries import comment_ids, pull_updates, read_imports, stored_repos
from ingest.store.reading import open_stored, read_sources
from ingest.text import counted

_ORIGINS = {"files": "imported files", "sample": "the bundled sample"}
_NEWEST, _BUSIEST, _SAMPLED = 5, 5, 25  # even without a token, an hour's quota covers them


def describe(db: Path, settings: Settings | None, most: int | None) -> Iterator[str]:
    """Yields lines about each repository, with at most the last `most` imports and warnings."""
    sources = read_sources(db, settings)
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
        yield f"\n{source.repo}"
        yield (
            f"  {counted(stored.pulls.height, 'pull request')}, {commits}{counted(runs.height, 'run')} "
            f"({empty:,} empty), {counted(measurements, 'measurement')} of "
            f"{counted(stored.benchmarks.height, 'benchmark')}"
        )
        if isinstance(latest := runs["posted_at"].max(), datetime):
            yield f"  Latest dated run: {_when(latest)}"
        if source.fetched_at:
            yield f"  Last fetched: {_when(source.fetched_at)}"
            yield "  The history is complete." if source.complete else f"  Incomplete. {source.problem}"
        else:
            yield f"  Source: {_ORIGINS.get(source.origin, source.origin)}."
        yield from _last([f"  {each}" for each in read_imports(db) if each.repo == source.repo], most)
        yield from (f"  {line}" for line in survey(db, settings, source.repo))
        warnings = stored.warnings.join(runs, on="run_id", maintain_order="left")
        yield f"  {counted(warnings.height, 'warning')}"
        yield from _last(list(map(_warning, warnings.iter_rows(named=True))), most)


def _last(lines: list[str], most: int | None) -> list[str]:
    if most and len(lines) > most:
        return [f"  The last {most} of {len(lines):,} follow; --all lists every one.", *lines[-most:]]
    return lines


def _warning(row: payloads.Json) -> str:
    owner = f"Commit {row['commit'][:7]}" if row["on_branch"] else f"PR {row['pr']}"
    return f"    {owner}, run {row['run']}, line {row['line_number']}: {row['reason']}\n      {row['line']}"


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC ({naturaltime(datetime.now(UTC) - moment)})"


def spot_check(db: Path, api_url: str) -> Iterator[str]:
    """Compares the database with GitHub, for `status --verify`, and yields the lines to print.

    It counts the pull requests, and checks the comments of a sample. If any are missing, it ends by raising.
    """
    if not (fetched := {repo.repo: repo.fetched_at for repo in stored_repos(db) if repo.fetched_at}):
        raise SpeedstatsError("Nothing here was fetched from GitHub. Run `speedstats ingest` first.")
    is_whole = True
    with connect(api_url) as hub:
        for repo, fetched_at in fetched.items():
            look_up(hub, repo)  # raises a clear error if this server does not have the repository
            updated, ids = pull_updates(db, repo), comment_ids(db, repo)
            total = _count_pulls(hub, repo, fetched_at, stored=set(updated))
            yield f"\n{repo}, against GitHub's counts"
            on_github = "an unknown number" if total is None else f"{total:,}"
            yield f"  Pull requests: {len(updated):,} stored, {on_github} on GitHub."
            sample, missing = _sample(updated, ids), 0
            for pr in sample:
                thread = read_thread(hub, repo, pr) or ()
                # Only a comment that was last written before the fetch is sure to have been stored.
                due = {each.github_id for each in thread if each.updated_at and each.updated_at < fetched_at}
                if lost := len(due.difference(ids.get(pr, ()))):
                    missing += lost
                    yield f"  #{pr} lacks {counted(lost, 'comment')}."
            checked = f"{len(sample):,} of {counted(len(updated), 'pull request')}"
            yield f"  Comments: {missing or 'none'} missing in {checked}. Reviews and edits are not checked."
            is_whole &= not missing and len(updated) >= (total or 0)
    if not is_whole:
        raise SpeedstatsError("The history is incomplete. `speedstats ingest --full` reads everything again.")


def _count_pulls(hub: GitHub, repo: str, fetched_at: datetime, stored: set[int]) -> int | None:
    """Returns how many pull requests GitHub has, less those that were opened too late to be stored."""
    path = f"/repos/{repo}/pulls"
    first = next(hub.pages(hub.url(path, state="all", per_page=1)))  # so the last page's number is the count
    total = query_of(first.last_url or "").get("page", "") if first.next_url else str(len(first.items))
    too_late = 0
    for page in hub.pages(hub.url(path, state="all", sort="created", direction="desc")):
        pulls = (payloads.pull(item, repo) for item in page.items)
        later = {pull.pr for pull in pulls if pull.created_at and pull.created_at >= fetched_at}
        too_late += len(later - stored)
        if len(later) < len(page.items):
            break
    return int(total) - too_late if total.isdecimal() else None


def _sample(updated: dict[int, datetime], ids: dict[int, list[int]]) -> list[int]:
    """Picks the pull requests to check, some of them at random.

    It includes the newest, which a broken fetch would lose, and those with the most comments, which a mistake
    in paging would lose.
    """
    newest = sorted(updated, key=updated.__getitem__)[-_NEWEST:]
    busiest = sorted(updated, key=lambda pr: len(ids.get(pr, ())))[-_BUSIEST:]
    at_random = random.sample(list(updated), len(updated))
    return sorted(list(dict.fromkeys(newest + busiest + at_random))[:_SAMPLED])
