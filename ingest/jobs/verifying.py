"""Spot-checks a fetched history against GitHub's own counts, which no walk of its lists can bend."""

import random
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from ingest import payloads
from ingest.errors import SpeedstatsError
from ingest.github.auth import connect
from ingest.github.client import GONE, GitHub, RefusedError
from ingest.github.comments import listed
from ingest.github.repository import look_up
from ingest.settings import Settings
from ingest.store.queries import comment_ids, pull_updates
from ingest.store.reading import read_sources
from ingest.text import counted

_NEWEST, _BUSIEST, _AT_RANDOM = 5, 5, 15  # even without a token, an hour's quota covers them
_REMEDY = "`speedstats ingest --full` reads everything again."


def spot_check(db: Path, settings: Settings | None, api_url: str) -> Iterator[str]:
    """Gives what it finds, line by line. It ends with an error unless all that it asked about is stored."""
    fetched = {each.repo: each.fetched_at for each in read_sources(db, settings) if each.origin == "github"}
    if not fetched:
        raise SpeedstatsError("Nothing here was fetched from GitHub. Run `speedstats ingest` first.")
    whole = True
    with connect(api_url) as hub:
        for repo, fetched_at in fetched.items():
            look_up(hub, repo)  # which says so if this is another server's
            yield ""
            yield f"{repo}, against GitHub's counts"
            updated, ids = pull_updates(db, repo), comment_ids(db, repo)
            for is_whole, line in _findings(hub, repo, fetched_at, updated, ids):
                whole &= is_whole
                yield f"  {line}"
    if not whole:
        raise SpeedstatsError(f"The stored history is incomplete. {_REMEDY}")


def _findings(
    hub: GitHub,
    repo: str,
    fetched_at: datetime | None,
    updated: dict[int, datetime],
    ids: dict[int, list[int]],
) -> Iterator[tuple[bool, str]]:
    def is_due(at: datetime | None) -> bool:
        """Says whether the last fetch could have seen it."""
        return not at or not fetched_at or at < fetched_at

    total, later = _count_pulls(hub, repo), 0
    for page in hub.pages(hub.url(f"/repos/{repo}/pulls", state="all", sort="created", direction="desc")):
        new = [pull for item in page.items if not is_due((pull := payloads.pull(item, repo)).created_at)]
        later += sum(pull.pr not in updated for pull in new)
        if len(new) < len(page.items):
            break
    if total is None:
        yield True, "GitHub does not say how many pull requests it has."
    else:
        yield (
            len(updated) >= total - later,
            f"Pull requests: {len(updated):,} stored, {total - later:,} on GitHub.",
        )

    sample, missing = _sample(updated, ids), 0
    for pr in sample:
        stored = set(ids.get(pr, ()))
        if _count_comments(hub, repo, pr) in (None, len(stored)):
            continue
        there = listed(hub, f"issues/{pr}/comments", repo, pr) or []
        if lost := sum(each.github_id not in stored and is_due(each.updated_at) for each in there):
            missing += lost
            yield False, f"#{pr} lacks {counted(lost, 'comment')}."
        if deleted := len(stored - {each.github_id for each in there}):
            yield True, f"#{pr} keeps {counted(deleted, 'comment')} that GitHub has deleted."
    checked = f"{len(sample):,} of {counted(len(updated), 'pull request')}"
    yield True, f"Comments: {missing or 'none'} missing in {checked}. Reviews and edits are not checked."


def _sample(updated: dict[int, datetime], ids: dict[int, list[int]]) -> list[int]:
    """Picks the newest, which a broken fetch loses; the busiest, which paging loses; and some at random."""
    chosen = {
        *sorted(updated, key=updated.__getitem__)[-_NEWEST:],
        *sorted(updated, key=lambda pr: len(ids.get(pr, ())))[-_BUSIEST:],
    }
    rest = sorted(updated.keys() - chosen)
    return sorted([*chosen, *random.sample(rest, min(len(rest), _AT_RANDOM))])


def _count_pulls(hub: GitHub, repo: str) -> int | None:
    """Asks for one to a page, so that the number of the last page is their count."""
    page = hub.page(hub.url(f"/repos/{repo}/pulls", state="all", per_page=1))
    if not page.next_url:
        return len(page.items)
    last = dict(parse_qsl(urlsplit(page.last_url or "").query)).get("page", "")
    return int(last) if last.isdecimal() else None


def _count_comments(hub: GitHub, repo: str, pr: int) -> int | None:
    """Gives None if the pull request has been removed."""
    try:
        return int(hub.object(f"/repos/{repo}/pulls/{pr}").get("comments", -1))
    except RefusedError as error:
        if error.status in GONE:
            return None
        raise
